"""The lines that an edge of a tight cover can lie on, and what it costs to go from one to another.

An edge that touches its outline at one point only can nearly always be turned to save area. So a good cover is made
of chords between two outline points, each a tangent point or the bottom of a dent, prolonged until they meet.
"""

from gpubake.kernels.dsl import NEVER, Ints, Team, barrier, device, tail
from gpubake.kernels.sprite.geometry import turn
from gpubake.kernels.sprite.layout import FINE, PADDING, Frame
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


@device
def line_at(lines: Lines, index: int) -> Ints:
    return tail(lines.table, index * LINE_COLUMNS)


@device
def bend_at(lines: Lines, point: int) -> int:
    """Positive where the outline is convex. `point` is at least 1."""
    x, y = lines.x, lines.y
    return turn(x[point - 1], y[point - 1], x[point], y[point], x[point + 1], y[point + 1])


@device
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


@device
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


@device
def _add_line(lines: Lines, count: int, start: int, end: int, dx: int, dy: int) -> int:
    if count < lines.limit:
        line = line_at(lines, count)
        line[START], line[END], line[DX], line[DY] = start, end, dx, dy
        line[ADDED] = lines.x[start] * lines.y[end] - lines.y[start] * lines.x[end]
        line[ADDED] += lines.swept[start] - lines.swept[end]
    return count + 1


@device
def list_lines(lines: Lines, size: int, tolerance: int) -> int:
    """List the lines in the order of their first point, which is from 1 to `size`. Past `limit`, only counts them."""
    x, y = lines.x, lines.y
    lines.swept[0] = 0
    for i in range(2 * size):
        x[size + i], y[size + i] = x[i], y[i]
        lines.swept[i + 1] = lines.swept[i] + x[i] * y[i + 1] - y[i] * x[i + 1]

    count, anchor, skipped = 0, 0, 0
    for i in range(1, size + 1):
        in_x, in_y, dx, dy = x[i] - x[i - 1], y[i] - y[i - 1], x[i + 1] - x[i], y[i + 1] - y[i]
        bend = in_x * dy - in_y * dx
        if bend > max(in_x * dx + in_y * dy, 0):  # a corner of over 45 degrees can also be cut across
            count = _add_line(lines, count, i, i, in_x + dx, in_y + dy)

        # On a fine convex arc, a few edges stand for all.
        skipped += abs(turn(x[anchor], y[anchor], x[i], y[i], x[i + 1], y[i + 1]))
        if (
            _ARC_DETAIL * skipped >= tolerance
            or dx * dx + dy * dy >= tolerance
            or bend <= 0
            or bend_at(lines, i + 1) <= 0
        ):
            count = _add_line(lines, count, i, i + 1, dx, dy)
            anchor, skipped = i, 0

        # A later point is in sight when the outline swings outwards past all that came before it.
        last_x, last_y = dx, dy
        for j in range(i + 2, i + size - 1):
            to_x, to_y = x[j] - x[i], y[j] - y[i]
            if dx * to_y <= dy * to_x and dx * last_y >= dy * last_x and last_x * to_y < last_y * to_x:
                dx, dy = to_x, to_y
                if (in_x * dy < in_y * dx) == (bend > 0):
                    break
                if dx * (y[j + 1] - y[j]) > dy * (x[j + 1] - x[j]) or bend_at(lines, j) < 0:
                    count = _add_line(lines, count, i, j, dx, dy)
            last_x, last_y = to_x, to_y
        if count > lines.limit:
            break
    return count


@device
def _room(at: int, step: int, size: int) -> int:
    """How far a coordinate can move by `step` before it leaves the padded frame."""
    if step == 0:
        return NEVER
    return ((size + PADDING - at if step > 0 else at + PADDING) << ALONG) // abs(step)


@device
def _measure_reach(frame: Frame, lines: Lines, size: int, line: Ints) -> None:
    """Find how far a line runs free beyond each end. A line that is blocked between its ends gets -1.

    Its `HORIZON` is the last point at which a following line can start: the farthest on its outer side if it runs into
    the outline, else the farthest on its inner side.
    """
    x, y, dx, dy, end = lines.x, lines.y, line[DX], line[DY], line[END]
    ax, ay = x[line[START]], y[line[START]]
    length = int(end > line[START]) << ALONG
    ahead = behind = NEVER
    before = inner = outer = innermost = outermost = 0
    for i in range(end, end + size):
        side = dx * (y[i + 1] - ay) - dy * (x[i + 1] - ax)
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
    line[HORIZON] = end if ahead == 0 else innermost if ahead == NEVER else outermost
    line[AHEAD] = line[BEHIND] = -1
    if ahead >= 0 and line[ADDED] >= 0:
        line[AHEAD] = min(ahead, _room(x[end], dx, frame.width), _room(y[end], dy, frame.height))
        line[BEHIND] = min(behind, _room(ax, -dx, frame.width), _room(ay, -dy, frame.height))


@device
def joints_of(lines: Lines, count: int, index: int) -> Ints:
    return tail(lines.joints, index * min(count, lines.limit * JOINTS_A_LINE // count))


@device
def _list_joints(lines: Lines, size: int, count: int, index: int) -> int:
    """List the lines that this one can turn into, each with the area that the corner and that line add."""
    line, joints = line_at(lines, index), joints_of(lines, count, index)
    end, dx, dy, ahead, horizon = line[END], line[DX], line[DY], line[AHEAD], line[HORIZON]
    px, py = lines.x[end], lines.y[end]
    found, room = 0, lines.limit * JOINTS_A_LINE // count
    for step in range(1, count if ahead >= 0 else 0):
        lap = index + step >= count
        other = line_at(lines, index + step - count * lap)
        start = other[START] + size * lap
        if start > horizon or found == room:
            break
        if start < end or (start > end and other[BEHIND] <= 0):
            continue
        qx, qy = lines.x[start], lines.y[start]
        bend = dx * other[DY] - dy * other[DX]
        forward, side = (qx - px) * other[DY] - (qy - py) * other[DX], dx * (qy - py) - dy * (qx - px)
        if bend == 0 or min(forward, side, bend) < 0 < max(forward, side, bend):
            continue
        along = (forward << ALONG) // bend
        if along > ahead or (side << ALONG) // bend > other[BEHIND]:
            continue
        chord = px * qy - py * qx + lines.swept[end] - lines.swept[start]
        added = (chord << FINE) + (along * side >> ALONG - FINE)
        if added >= -1 << FINE:  # less means that the corner goes round the wrong side of the outline
            joints[found] = (max(added, 0) + (other[ADDED] << FINE)) << LINE_BITS | step
            found += 1
    return found


@device
def join_lines(frame: Frame, team: Team, lines: Lines, size: int, count: int) -> None:
    """Build the graph whose cycles are covers. A lane a line."""
    for index in range(team.lane, count, team.lanes):
        _measure_reach(frame, lines, size, line_at(lines, index))
    barrier()
    for index in range(team.lane, count, team.lanes):
        line_at(lines, index)[JOINTS] = _list_joints(lines, size, count, index)
    barrier()
