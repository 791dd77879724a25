"""Kernel 2 of 4: traces the borders of the mask, which is the bitmap of the pixels that a mesh must cover.

A *contour* is a closed border along the sides of pixels, stored as its corners. Each *island* (4-connected component)
has one outer contour, which runs clockwise, and one for each of its holes, which runs anticlockwise:

        +---------->----------+
        | # # # # # # # # # # |
        ^ # # +----<----+ # # v        The mask is always on the right-hand side, which is called the inner side.
        | # # +---->----+ # # |
        | # # # # # # # # # # |
        +----------<----------+

The rows are scanned for a border that has not been traced yet, which is then followed all the way round. This is after
Suzuki and Abe, "Topological structural analysis of digitized binary images by border following" (1985).

Afterwards the contours fit in the frame's store, each comes after the one that goes round it, and no two touch. To
make that so the mask may grow, but it never loses a pixel. Lane 0 does the tracing alone.

The *store* is a frame's memory on the device, and its *facts* are its results for the host. Areas are doubled, and a
hole's is negative. A triangle's *price* is the area that it must save to be worth drawing. A frame is *overdue* once it
has had its time on a GPU, and is then left to the CPU.
"""

from gpubake.kernels.dsl import (
    Warp,
    barrier,
    broadcast,
    device_function,
    is_overdue,
    is_overdue_alone,
    lowest_set_bit,
    pointer_at,
    popcount,
)
from gpubake.kernels.sprite.geometry import encloses_pixel, ring_area, ring_bounds
from gpubake.kernels.sprite.layout import (
    ABANDONED,
    CONTOUR_COUNT,
    FULL_WORD,
    ISLAND_COUNT,
    NO_CONTOUR,
    ORIGIN,
    Contour,
    FrameView,
    Ring,
    SpriteBatch,
    contour_at,
    cost_of_area,
    frame_at,
    max_contours,
    max_corners,
    needs_search,
    store_contour,
)

_HOLE_TRIANGLES = 5  # what the simplest hole adds to a mesh: one for each of its three vertices, and two more

# The ways in which a border can go on from a pixel's corner. Each is the sine of its angle.
_STRAIGHT = 0
_INWARDS = 1
_OUTWARDS = -1


@device_function
def _is_in_mask(frame: FrameView, x: int, y: int) -> bool:
    """Whether the mask has a pixel, which may be one step outside the frame. A row ends in a spare, clear bit."""
    return x >= 0 and 0 <= y < frame.height and (frame.mask[y * frame.row_words + (x >> 5)] >> (x & 31)) & 1 != 0


@device_function
def _is_diagonal_in_mask(frame: FrameView, x: int, y: int, dx: int, dy: int) -> bool:
    """Whether the mask has the pixel that lies in the direction (dx, dy) from the corner (x, y). Both are 1 or -1."""
    return _is_in_mask(frame, x + ((dx - 1) >> 1), y + ((dy - 1) >> 1))


@device_function
def _corners_as_ring(frame: FrameView, first_corner: int, corner_count: int) -> Ring:
    """A run of the frame's corners as a polygon."""
    return Ring(pointer_at(frame.corner_x, first_corner), pointer_at(frame.corner_y, first_corner), corner_count)


@device_function
def _follow_border(frame: FrameView, x: int, y: int, first_corner: int) -> int:
    """Follow the border along the left side of the pixel (x, y), and store its corners from `first_corner` on.

    Each pixel whose left side it passes is marked in the spare bitmap. Returns the number of corners, or 0 if they do
    not fit.
    """
    # Start at the end of that side. To keep the mask on the right, it runs up if the pixel is in the mask, else down.
    dx = 0
    dy = -1
    if not _is_in_mask(frame, x, y):
        y += 1
        dy = 1
    start_x = x
    start_y = y
    start_dy = dy

    corner = first_corner
    corner_limit = max_corners(frame.width, frame.height)
    while True:
        # Look at the two pixels ahead. The inner one comes first, so that pixels which meet at a corner stay apart.
        bend = _STRAIGHT
        if not _is_diagonal_in_mask(frame, x, y, dx - dy, dy + dx):
            bend = _INWARDS
        elif _is_diagonal_in_mask(frame, x, y, dx + dy, dy - dx):
            bend = _OUTWARDS

        if bend != _STRAIGHT:
            if corner == corner_limit:
                return 0
            frame.corner_x[corner] = x
            frame.corner_y[corner] = y
            corner += 1
            old_dx = dx
            dx = -dy * bend
            dy = old_dx * bend

        if dy:
            row = min(y, y + dy)
            frame.spare_bitmap[row * frame.row_words + (x >> 5)] |= 1 << (x & 31)
        x += dx
        y += dy
        if x == start_x and y == start_y and dy == start_dy:
            return corner - first_corner


@device_function
def _innermost_contour(frame: FrameView, contour_count: int, x: int, y: int) -> int:
    """Of the first `contour_count` contours, the innermost that goes round the pixel (x, y), or NO_CONTOUR."""
    for index in range(contour_count - 1, -1, -1):
        contour = contour_at(frame, index)
        if contour.left <= x < contour.right and contour.top <= y < contour.bottom:
            ring = _corners_as_ring(frame, contour.first_corner, contour.corner_count)
            if encloses_pixel(ring, x, y):
                return index
    return NO_CONTOUR


@device_function
def _trace_contours(frame: FrameView, warp: Warp) -> int:
    """Store the mask's contours. A hole that is too small to pay for its triangles is left out, with all that is in it.

    Lane 0 calls this alone, with a clear spare bitmap. Returns the number of islands, also counting those that are left
    out; or 0 if the contours do not fit, or the frame is overdue.
    """
    contour_count = 0
    corner_count = 0
    island_count = 0
    contour_limit = max_contours(frame.width, frame.height)
    traced = frame.spare_bitmap

    for y in range(frame.height):
        carry = 0  # the last pixel of the word before
        for word in range(frame.row_words):
            offset = y * frame.row_words + word
            pixels = frame.mask[offset]
            left_neighbours = (pixels << 1) | carry
            borders = (pixels ^ left_neighbours) & FULL_WORD  # the pixels that have a border on their left side
            carry = pixels >> 31

            while borders & ~traced[offset]:
                x = word * 32 + lowest_set_bit(borders & ~traced[offset])
                ring = _corners_as_ring(frame, corner_count, _follow_border(frame, x, y, corner_count))
                if ring.size == 0 or max(contour_count, island_count) == contour_limit or is_overdue_alone(warp):
                    return 0

                area = ring_area(ring)
                if area < 0 and cost_of_area(-area) <= _HOLE_TRIANGLES * frame.triangle_price:
                    continue  # cutting this hole out would cost more in triangles than it saves in area
                parent = _innermost_contour(frame, contour_count, x, y)
                is_island = area > 0
                island_count += is_island
                if is_island and parent != NO_CONTOUR and contour_at(frame, parent).area > 0:
                    continue  # it lies in a hole that was left out, so the island round it covers it

                box = ring_bounds(ring)
                contour = Contour(corner_count, ring.size, area, parent, box.left, box.top, box.right, box.bottom)
                store_contour(frame, contour_count, contour)
                contour_count += 1
                corner_count += ring.size

    frame.facts[CONTOUR_COUNT] = contour_count
    return island_count


@device_function
def _weld_diagonals(frame: FrameView, warp: Warp) -> int:
    """Add a pixel to the mask wherever two meet only at a corner, since rings may not touch. Returns how many it added.

        # .       # .           . #       # #
        . #  -->  # #           # .  -->  # .

    A new pixel can make another such place, so the scan is repeated until it finds none. Lane 0 calls this alone.
    """
    weld_count = 0
    count_before_scan = -1
    while weld_count > count_before_scan:
        if weld_count and is_overdue_alone(warp):
            break  # the next trace gives the frame up
        count_before_scan = weld_count

        for offset in range(frame.row_words * (frame.height - 1)):
            offset_below = offset + frame.row_words
            upper = frame.mask[offset]
            lower = frame.mask[offset_below]
            if upper == lower:
                continue
            upper_right = upper >> 1
            lower_right = lower >> 1
            if (upper ^ lower) >> 31:  # never so in a row's last word, which ends in a spare bit
                upper_right |= (frame.mask[offset + 1] & 1) << 31
                lower_right |= (frame.mask[offset_below + 1] & 1) << 31

            chequered = (upper ^ lower) & (upper ^ upper_right) & (lower ^ lower_right)
            frame.mask[offset] = upper | chequered
            frame.mask[offset_below] = lower | chequered
            weld_count += popcount(chequered)
    return weld_count


@device_function
def _coarsen_mask(frame: FrameView, warp: Warp, block_side: int) -> None:
    """Cut the frame into square blocks, and fill each that has a pixel of the mask. A lane takes a row of blocks.

    `block_side` is a power of two, so a block is either a part of a word or a run of whole words.
    """
    block_bits = min(block_side, 32)
    block_words = max(block_side // 32, 1)
    leftmost_block = (1 << block_bits) - 1
    for top in range(warp.lane * block_side, frame.height, warp.size * block_side):
        bottom = min(top + block_side, frame.height)
        for first_word in range(0, frame.row_words, block_words):
            end_word = min(first_word + block_words, frame.row_words)

            filled = 0
            for y in range(top, bottom):
                for word in range(first_word, end_word):
                    filled |= frame.mask[y * frame.row_words + word]

            for shift in range(0, 32, block_bits):
                if (filled >> shift) & leftmost_block:
                    filled |= leftmost_block << shift

            for y in range(top, bottom):
                for word in range(first_word, end_word):
                    in_frame = FULL_WORD >> max(word * 32 + 32 - frame.width, 0)
                    frame.mask[y * frame.row_words + word] |= filled & in_frame


@device_function
def outline_frame(frame_index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill a frame's contours from its mask, and note in its facts how many islands the mask had to begin with.

    A mask that is too intricate for the store, such as noise, is coarsened in ever larger blocks until it fits. Each
    change of the mask is followed by a new trace. A frame that is overdue is marked ABANDONED.
    """
    frame = frame_at(batch, frame_index)
    block_side = 1
    is_first_trace = True
    while needs_search(frame):
        for offset in range(warp.lane, frame.row_words * frame.height, warp.size):
            frame.spare_bitmap[offset] = 0
        barrier()

        island_count = 0
        if warp.lane == 0:
            island_count = _trace_contours(frame, warp)
        island_count = broadcast(warp, island_count)
        if is_overdue(warp):
            if warp.lane == 0:
                frame.facts[ORIGIN] = ABANDONED
            return
        if is_first_trace and warp.lane == 0:
            frame.facts[ISLAND_COUNT] = island_count
        is_first_trace = False

        if island_count == 0:  # the contours did not fit
            block_side *= 2
            _coarsen_mask(frame, warp, block_side)
            continue

        weld_count = 0
        if warp.lane == 0:
            weld_count = _weld_diagonals(frame, warp)
        if broadcast(warp, weld_count) == 0:
            return
