"""Stage 2: the 4-connected components of the guarded mask, with their outlines and holes.

Components are labelled by following their borders, after Suzuki and Abe, "Topological structural analysis of
digitized binary images by border following" (1985): each has exactly one outer contour.
"""

from gpubake.kernels.dsl import (
    Warp,
    barrier,
    broadcast,
    device_function,
    is_overdue,
    is_overdue_alone,
    pointer_at,
    popcount,
)
from gpubake.kernels.sprite.geometry import encloses, ring_area, ring_bounds
from gpubake.kernels.sprite.layout import (
    ABANDONED,
    COMPONENTS,
    CONTOURS,
    COUNT,
    FINE,
    FIRST,
    MAX_X,
    MAX_Y,
    MIN_X,
    MIN_Y,
    ORIGIN,
    PARENT,
    SIGNED_AREA,
    FrameView,
    Ring,
    SpriteBatch,
    contour_at,
    contour_limit,
    corner_limit,
    frame_at,
    needs_search,
)
from gpubake.kernels.sprite.mask import FULL_WORD

HOLE_TRIANGLES = 5
"""What the simplest hole adds to a mesh."""


@device_function
def _guarded(frame: FrameView, x: int, y: int) -> bool:
    return x >= 0 and 0 <= y < frame.height and frame.guard[y * frame.words + (x >> 5)] >> (x & 31) & 1 != 0


@device_function
def _follow(frame: FrameView, x: int, y: int, first: int) -> int:
    """Follow the border through the left side of a cell, storing its corners from `first` on. 0 if they do not fit."""
    dx, dy = 0, -1
    if not _guarded(frame, x, y):
        y, dy = y + 1, 1
    start_x, start_y, start_dy = x, y, dy
    at, limit = first, corner_limit(frame.width, frame.height)
    while True:
        bend = 0
        if not _guarded(frame, x + (dx - dy - 1 >> 1), y + (dy + dx - 1 >> 1)):
            bend = 1  # tried first, so that cells which meet only at a corner stay apart
        elif _guarded(frame, x + (dx + dy - 1 >> 1), y + (dy - dx - 1 >> 1)):
            bend = -1
        if bend:
            if at == limit:
                return 0
            frame.x[at], frame.y[at] = x, y
            at += 1
            dx, dy = -dy * bend, dx * bend
        if dy:
            frame.marks[min(y, y + dy) * frame.words + (x >> 5)] |= 1 << (x & 31)
        x, y = x + dx, y + dy
        if x == start_x and y == start_y and dy == start_dy:
            return at - first


@device_function
def _innermost(frame: FrameView, contours: int, x: int, y: int) -> int:
    """The last contour so far that goes round the cell (x, y), or -1."""
    for index in range(contours - 1, -1, -1):
        contour = contour_at(frame, index)
        if contour[MIN_X] <= x < contour[MAX_X] and contour[MIN_Y] <= y < contour[MAX_Y]:
            ring = Ring(pointer_at(frame.x, contour[FIRST]), pointer_at(frame.y, contour[FIRST]), contour[COUNT])
            if encloses(ring, 2 * x + 1, 2 * y + 1):
                return index
    return -1


@device_function
def _trace(frame: FrameView, warp: Warp) -> int:
    """Store the contours, parents first. A hole too small to pay for itself is left out, with all that it holds.

    Returns the number of components, or 0 if they do not fit or time is up.
    """
    contours = corners = components = 0
    limit = contour_limit(frame.width, frame.height)
    for y in range(frame.height):
        carry = 0
        for word in range(frame.words):
            at = y * frame.words + word
            bits = frame.guard[at]
            sides = (bits ^ (bits << 1 | carry)) & FULL_WORD
            carry = bits >> 31
            while sides & ~frame.marks[at]:
                fresh = sides & ~frame.marks[at]
                x = word * 32 + popcount((fresh & -fresh) - 1)
                ring = Ring(pointer_at(frame.x, corners), pointer_at(frame.y, corners), _follow(frame, x, y, corners))
                if ring.size == 0 or max(contours, components) == limit or is_overdue_alone(warp):
                    return 0
                area = ring_area(ring)
                if area < 0 and -area << FINE <= HOLE_TRIANGLES * frame.price:
                    continue
                parent = _innermost(frame, contours, x, y)
                components += area > 0
                if area > 0 and parent >= 0 and contour_at(frame, parent)[SIGNED_AREA] > 0:
                    continue
                contour = contour_at(frame, contours)
                contour[FIRST], contour[COUNT], contour[SIGNED_AREA], contour[PARENT] = corners, ring.size, area, parent
                contour[MIN_X], contour[MIN_Y], contour[MAX_X], contour[MAX_Y] = ring_bounds(ring)
                contours += 1
                corners += ring.size
    frame.facts[CONTOURS] = contours
    return components


@device_function
def _weld(frame: FrameView, warp: Warp) -> int:
    """Guard one more cell wherever two meet only at a corner, since rings may not touch. Returns how many."""
    welds, before = 0, -1
    while welds > before:
        if welds and is_overdue_alone(warp):  # the next trace gives the frame up
            break
        before = welds
        for at in range(frame.words * (frame.height - 1)):
            upper, lower = frame.guard[at], frame.guard[at + frame.words]
            if upper != lower:
                upper_right, lower_right = upper >> 1, lower >> 1
                if (upper ^ lower) >> 31:  # never in a row's last word, which ends in a spare cell
                    upper_right |= (frame.guard[at + 1] & 1) << 31
                    lower_right |= (frame.guard[at + 1 + frame.words] & 1) << 31
                pinches = (upper ^ lower) & (upper ^ upper_right) & (lower ^ lower_right)
                frame.guard[at], frame.guard[at + frame.words] = upper | pinches, lower | pinches
                welds += popcount(pinches)
    return welds


@device_function
def _coarsen(frame: FrameView, warp: Warp, block: int) -> None:
    """Guard the whole of every `block` x `block` square that has a guarded cell. A lane a row of squares."""
    span, stride = min(block, 32), max(block // 32, 1)
    for top in range(warp.lane * block, frame.height, warp.size * block):
        bottom = min(top + block, frame.height)
        for first in range(0, frame.words, stride):
            last = min(first + stride, frame.words)
            bits = 0
            for y in range(top, bottom):
                for word in range(first, last):
                    bits |= frame.guard[y * frame.words + word]
            for shift in range(0, 32, span):
                if bits >> shift & (1 << span) - 1:
                    bits |= (1 << span) - 1 << shift
            for y in range(top, bottom):
                for word in range(first, last):
                    frame.guard[y * frame.words + word] |= bits & FULL_WORD >> max(word * 32 + 32 - frame.width, 0)


@device_function
def outline_frame(index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Trace the mask. One that is too intricate for the frame's store, such as noise, is grown until it fits."""
    frame = frame_at(batch, index)
    block, exact = 1, True
    while needs_search(frame):
        for at in range(warp.lane, frame.words * frame.height, warp.size):
            frame.marks[at] = 0
        barrier()
        components = broadcast(warp, _trace(frame, warp) if warp.lane == 0 else 0)
        if is_overdue(warp):
            if warp.lane == 0:
                frame.facts[ORIGIN] = ABANDONED
            return
        if exact and warp.lane == 0:
            frame.facts[COMPONENTS] = components
        exact = False
        if components == 0:
            block *= 2
            _coarsen(frame, warp, block)
        elif not broadcast(warp, _weld(frame, warp) if warp.lane == 0 else 0):
            return
