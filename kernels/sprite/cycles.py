"""The cheapest ways round an outline: shortest cycles in the graph of its lines.

A cover's cost is its area plus a price for each vertex, and both add up corner by corner. So one pass of dynamic
programming weighs every triangle count, convex or concave, at once.

A lane takes a start. The lanes go round side by side, each joining in when the walk comes to its start, so that all
read the same joints at the same time. Their paths are interleaved, a row for each line that the walk passes.
"""

from gpubake.kernels.dsl import INFINITE, IntPointer, Warp, assume_int32, barrier, device_function, pointer_at
from gpubake.kernels.sprite.lines import joint_room, line_at
from gpubake.kernels.sprite.workspace import JOINTS, LINE_BITS, STARTS, Lines

LINE_MASK = (1 << LINE_BITS) - 1


@device_function
def _start_line(count: int, start: int) -> int:
    """The line of one of the starts, which are spread evenly over `count` lines."""
    return start if count <= STARTS else assume_int32(start * count) // STARTS


@device_function
def _paths_of(lines: Lines, count: int, start: int, lanes: int) -> IntPointer:
    """A start's paths, `lanes` apart. The first is that to its own line, and the `count`th that to it again."""
    lane = start % lanes
    rows = start // lanes * (count + 1) + _start_line(count, start)
    return pointer_at(lines.paths, assume_int32(rows * lanes + lane))


@device_function
def rank_cycles(warp: Warp, lines: Lines, count: int, price: int) -> None:
    """Fill `laps` with the cost of the cheapest cycle through each start, or NEVER, and `paths` with those cycles."""
    lanes = warp.size
    starts = min(count, STARTS)
    room = joint_room(lines, count)
    for first in range(0, starts, lanes):
        start = first + warp.lane
        if start >= starts:
            continue
        paths = _paths_of(lines, count, start, lanes)
        for step in range(count + 1):
            paths[assume_int32(step * lanes)] = INFINITE
        paths[0] = 0
        own_line = _start_line(count, start)
        last_line = _start_line(count, min(first + lanes, starts) - 1)
        for walked in range(_start_line(count, first), last_line + count):
            step = assume_int32(walked - own_line)
            if 0 <= step < count and paths[step * lanes] < paths[count * lanes]:
                index = assume_int32(walked if walked < count else walked - count)
                joints = pointer_at(lines.joints, assume_int32(index * room))
                onwards = pointer_at(paths, step * lanes)
                so_far = (onwards[0] & ~LINE_MASK) + (price << LINE_BITS) + step
                for joint in range(assume_int32(line_at(lines, index)[JOINTS])):
                    stride = joints[joint] & LINE_MASK
                    if stride > assume_int32(count - step):
                        break
                    onwards[stride * lanes] = min(onwards[stride * lanes], so_far + (joints[joint] & ~LINE_MASK))
        whole = paths[count * lanes]
        lines.laps[start] = whole >> LINE_BITS if whole < INFINITE else INFINITE
    barrier()


@device_function
def trace_cycle(lines: Lines, count: int, start: int, lanes: int) -> int:
    """Put the cycle that `rank_cycles` found through a start into `cycle`. Returns its length."""
    paths = _paths_of(lines, count, start, lanes)
    length = 0
    step = count
    while step:
        step = paths[step * lanes] & LINE_MASK
        length += 1
    step = count
    for at in range(length - 1, -1, -1):
        step = paths[step * lanes] & LINE_MASK
        index = _start_line(count, start) + step
        lines.cycle[at] = index if index < count else index - count
    return length


@device_function
def next_cheapest(lines: Lines, count: int, above: int) -> tuple[int, int]:
    """The start and cost of the cheapest ranked cycle that costs more than `above`. The cost is NEVER if none does."""
    start, cost = 0, INFINITE
    for at in range(min(count, STARTS)):
        if above < lines.laps[at] < cost:
            start, cost = at, lines.laps[at]
    return start, cost
