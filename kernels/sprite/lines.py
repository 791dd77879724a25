"""The lines that an edge of a tight cover can lie on, and what it costs to go from one to another.

An edge that touches its outline at one point only can nearly always be turned to save area. So a good cover is made
of chords between two outline points, each a tangent point or the bottom of a dent, prolonged until they meet.
"""

from gpubake.kernels.dsl import (
    INFINITE,
    IntPointer,
    Warp,
    assume_int32,
    barrier,
    device_function,
    pointer_at,
    shuffle,
    unsigned_divide,
    warp_prefix_sum,
)
from gpubake.kernels.sprite.geometry import cross, turn
from gpubake.kernels.sprite.layout import FINE, PADDING, FrameView
from gpubake.kernels.sprite.workspace import (
    ADDED,
    AHEAD,
    BEHIND,
    DX,
    DY,
    END,
    HORIZON,
    JOINTS,
    JOINTS_A_LINE,
    LINE_BITS,
    LINE_COLUMNS,
    START,
    Lines,
)

ALONG = 24
"""Distances along a line are multiples of its direction, with this many fractional bits."""

_ARC_DETAIL = 32


@device_function
def line_at(lines: Lines, index: int) -> IntPointer:
    return pointer_at(lines.table, assume_int32(index * LINE_COLUMNS))


@device_function
def bend_at(lines: Lines, point: int) -> int:
    """Positive where the outline is convex. `point` is at least 1."""
    x, y = lines.x, lines.y
    return turn(x[point - 1], y[point - 1], x[point], y[point], x[point + 1], y[point + 1])


@device_function
def fill_dents(lines: Lines, size: int, tolerance: int) -> int:
    """Drop each concave point whose removal adds at most `tolerance` of area, until none is left. Returns the size."""
    x, y = lines.x, lines.y
    first = kept = 0
    for i in range(size):
        while kept > 1 and -tolerance <= turn(x[kept - 2], y[kept - 2], x[kept - 1], y[kept - 1], x[i], y[i]) <= 0:
            kept -= 1
        x[kept], y[kept] = x[i], y[i]
        kept += 1
    while kept - first > 3:  # across the seam
        last = kept - 1
        if -tolerance <= turn(x[last - 1], y[last - 1], x[last], y[last], x[first], y[first]) <= 0:
            kept -= 1
        elif -tolerance <= turn(x[last], y[last], x[first], y[first], x[first + 1], y[first + 1]) <= 0:
            first += 1
        else:
            break
    for i in range(first, kept):
        x[i - first], y[i - first] = x[i], y[i]
    return kept - first


@device_function
def wrap_hull(lines: Lines, size: int) -> int:
    """Replace the outline by its convex hull (gift wrapping). Returns the size."""
    x, y = lines.x, lines.y
    first = 0
    for i in range(size):
        if y[i] < y[first] or (y[i] == y[first] and x[i] < x[first]):
            first = i
    at, kept = first, 0
    while kept == 0 or x[at] != x[first] or y[at] != y[first]:
        x[size + kept], y[size + kept] = x[at], y[at]
        kept += 1
        best = at
        for i in range(size):
            side = turn(x[at], y[at], x[best], y[best], x[i], y[i])
            farther = abs(x[i] - x[at]) + abs(y[i] - y[at]) > abs(x[best] - x[at]) + abs(y[best] - y[at])
            if side < 0 or (side == 0 and farther):
                best = i
        at = best
    for i in range(kept):
        x[i], y[i] = x[size + i], y[size + i]
    return kept


@device_function
def _add_line(lines: Lines, count: int, start: int, end: int, dx: int, dy: int) -> int:
    """Store a line as number `count`, unless the table is full. Returns the next number."""
    if count < lines.limit:
        line = line_at(lines, count)
        line[START], line[END], line[DX], line[DY] = start, end, dx, dy
        line[ADDED] = cross(lines.x[start], lines.y[start], lines.x[end], lines.y[end])
        line[ADDED] += lines.swept[start] - lines.swept[end]
    return count + 1


@device_function
def _add_lines_from(lines: Lines, size: int, i: int, has_edge: bool, count: int) -> int:
    """`_add_line` for each that starts at the point `i`. The outline's own edge is one only with `has_edge`."""
    x, y = lines.x, lines.y
    in_x, in_y = assume_int32(x[i] - x[i - 1]), assume_int32(y[i] - y[i - 1])
    dx, dy = assume_int32(x[i + 1] - x[i]), assume_int32(y[i + 1] - y[i])
    bend = cross(in_x, in_y, dx, dy)
    if bend > max(assume_int32(in_x * dx + in_y * dy), 0):  # a corner of over 45 degrees can also be cut across
        count = _add_line(lines, count, i, i, in_x + dx, in_y + dy)
    if has_edge:
        count = _add_line(lines, count, i, i + 1, dx, dy)

    # A later point is in sight when the outline swings outwards past all that came before it.
    last_x, last_y = dx, dy
    for j in range(i + 2, i + size - 1):
        to_x, to_y = assume_int32(x[j] - x[i]), assume_int32(y[j] - y[i])
        if (
            cross(dx, dy, to_x, to_y) <= 0
            and cross(dx, dy, last_x, last_y) >= 0
            and cross(last_x, last_y, to_x, to_y) < 0
        ):
            dx, dy = to_x, to_y
            if (cross(in_x, in_y, dx, dy) < 0) == (bend > 0):
                break
            if cross(dx, dy, x[j + 1] - x[j], y[j + 1] - y[j]) > 0 or bend_at(lines, j) < 0:
                count = _add_line(lines, count, i, j, dx, dy)
        last_x, last_y = to_x, to_y
    return count


@device_function
def list_lines(warp: Warp, lines: Lines, size: int, tolerance: int) -> int:
    """List the lines in the order of their first point, which is from 1 to `size`. A lane a point.

    Returns how many there are, or some number above `limit`.
    """
    x, y = lines.x, lines.y
    for i in range(warp.lane, size, warp.size):
        x[size + i] = x[2 * size + i] = x[i]
        y[size + i] = y[2 * size + i] = y[i]
    barrier()
    if warp.lane == 0:
        swept = lines.swept[0] = 0
        for i in range(2 * size):
            swept += cross(x[i], y[i], x[i + 1], y[i + 1])
            lines.swept[i + 1] = swept
    barrier()

    count = anchor = skipped = 0
    for first in range(1, size + 1, warp.size):
        # On a fine convex arc, a few edges stand for all. Which ones depends on those before, so every lane looks.
        own = first + warp.lane
        has_edge = False
        for i in range(first, min(first + warp.size, size + 1)):
            dx, dy = assume_int32(x[i + 1] - x[i]), assume_int32(y[i + 1] - y[i])
            skipped += abs(turn(x[anchor], y[anchor], x[i], y[i], x[i + 1], y[i + 1]))
            is_coarse = _ARC_DETAIL * skipped >= tolerance or assume_int32(dx * dx + dy * dy) >= tolerance
            if is_coarse or bend_at(lines, i) <= 0 or bend_at(lines, i + 1) <= 0:
                has_edge |= i == own
                anchor, skipped = i, 0

        # Lanes side by side must count their lines before they know where to put them.
        place = count
        if warp.size > 1:
            found = _add_lines_from(lines, size, own, has_edge, lines.limit) - lines.limit if own <= size else 0
            place += warp_prefix_sum(warp, found)[0]
        end = _add_lines_from(lines, size, own, has_edge, place) if own <= size else place
        count = shuffle(warp, end, warp.size - 1)
        if count > lines.limit:
            break
    return count


@device_function
def _room(at: int, step: int, size: int) -> int:
    """How far a coordinate can move by `step` before it leaves the padded frame."""
    if step == 0:
        return INFINITE
    return unsigned_divide((size + PADDING - at if step > 0 else at + PADDING) << ALONG, abs(step))


@device_function
def _measure_reach(frame: FrameView, lines: Lines, size: int, line: IntPointer) -> None:
    """Find how far a line runs free beyond each end. A line that is blocked between its ends gets -1.

    Its `HORIZON` is the last point at which a following line can start: the farthest on its outer side if it runs into
    the outline, else the farthest on its inner side.
    """
    x, y, dx, dy, end = lines.x, lines.y, line[DX], line[DY], line[END]
    ax, ay = x[line[START]], y[line[START]]
    length = int(end > line[START]) << ALONG
    ahead = behind = INFINITE
    before = inner = outer = innermost = outermost = 0
    for i in range(end, end + size):
        side = cross(dx, dy, x[i + 1] - ax, y[i + 1] - ay)
        if side >= inner:
            inner, innermost = side, i + 1
        if side <= outer:
            outer, outermost = side, i + 1
        if (side ^ before) < 0:
            along = (turn(ax, ay, x[i], y[i], x[i + 1], y[i + 1]) << ALONG) // (side - before)
            # It stops just short of the outline, so that no corner comes to lie on a bridge.
            if along >= length:
                ahead = min(ahead, max(along - length - 1, 0))
            elif along <= 0:
                behind = min(behind, max(-along - 1, 0))
            else:
                ahead = -1
        before = side
    line[HORIZON] = end if ahead == 0 else innermost if ahead == INFINITE else outermost
    line[AHEAD] = line[BEHIND] = -1
    if ahead >= 0 and line[ADDED] >= 0:
        line[AHEAD] = min(ahead, _room(x[end], dx, frame.width), _room(y[end], dy, frame.height))
        line[BEHIND] = min(behind, _room(ax, -dx, frame.width), _room(ay, -dy, frame.height))


@device_function
def joint_room(lines: Lines, count: int) -> int:
    """How many joints each of `count` lines has room for in `joints`."""
    return min(count, unsigned_divide(lines.limit * JOINTS_A_LINE, count))


@device_function
def _list_joints(lines: Lines, size: int, count: int, room: int, index: int) -> int:
    """List the lines that this one can turn into, each with the area that the corner and that line add."""
    line, joints = line_at(lines, index), pointer_at(lines.joints, assume_int32(index * room))
    end, dx, dy, ahead, horizon = assume_int32(line[END]), line[DX], line[DY], line[AHEAD], assume_int32(line[HORIZON])
    px, py = lines.x[end], lines.y[end]
    found = 0
    for step in range(1, count if ahead >= 0 else 0):
        is_next_lap = index + step >= count
        other = line_at(lines, index + step - (count if is_next_lap else 0))
        start = assume_int32(other[START] + (size if is_next_lap else 0))
        if start > horizon or found == room:
            break
        if start < end or (start > end and other[BEHIND] <= 0):
            continue

        # The lines meet `forward / bend` beyond this one's end, and `side / bend` before the other's start.
        qx, qy = lines.x[start], lines.y[start]
        bend = cross(dx, dy, other[DX], other[DY])
        sign = -1 if bend < 0 else 1
        forward = assume_int32(sign * cross(qx - px, qy - py, other[DX], other[DY]))
        side = cross(dx, dy, qx - px, qy - py)
        bend = assume_int32(sign * bend)
        if bend == 0 or forward < 0 or assume_int32(sign * side) < 0:
            continue
        if forward << ALONG >= (ahead + 1) * bend or assume_int32(sign * side) << ALONG >= (other[BEHIND] + 1) * bend:
            continue
        along = unsigned_divide(forward << ALONG, bend)
        chord = cross(px, py, qx, qy) + lines.swept[end] - lines.swept[start]
        added = (chord << FINE) + (along * side >> ALONG - FINE)
        if added >= -1 << FINE:  # less means that the corner goes round the wrong side of the outline
            joints[found] = (max(added, 0) + (other[ADDED] << FINE)) << LINE_BITS | step
            found += 1
    return found


@device_function
def join_lines(frame: FrameView, warp: Warp, lines: Lines, size: int, count: int) -> None:
    """Build the graph whose cycles are covers. A lane a line."""
    for index in range(warp.lane, count, warp.size):
        _measure_reach(frame, lines, size, line_at(lines, index))
    barrier()
    room = joint_room(lines, count)
    for index in range(warp.lane, count, warp.size):
        line_at(lines, index)[JOINTS] = _list_joints(lines, size, count, room, index)
    barrier()
