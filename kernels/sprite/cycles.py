"""The cheapest ways round an outline: shortest cycles in the graph of its lines.

A cover's cost is its area plus a price for each vertex, and both add up corner by corner. So one pass of dynamic
programming weighs every triangle count, convex or concave, at once.
"""

from gpubake.kernels.dsl import NEVER, Ints, Team, barrier, device, tail
from gpubake.kernels.sprite.lines import joints_of, line_at
from gpubake.kernels.sprite.workspace import JOINTS, LINE_BITS, STARTS, Lines

LINE_MASK = (1 << LINE_BITS) - 1


@device
def _lap(lines: Lines, count: int, start: int, price: int, paths: Ints) -> int:
    """The cost of the cheapest cycle through the line `start`, or NEVER."""
    for step in range(count + 1):
        paths[step] = NEVER
    paths[0] = 0
    for step in range(count):
        if paths[step] < paths[count]:
            index = start + step if start + step < count else start + step - count
            joints = joints_of(lines, count, index)
            so_far = (paths[step] & ~LINE_MASK) + (price << LINE_BITS) + step
            for joint in range(line_at(lines, index)[JOINTS]):
                to = step + (joints[joint] & LINE_MASK)
                if to > count:
                    break
                paths[to] = min(paths[to], so_far + (joints[joint] & ~LINE_MASK))
    return paths[count] >> LINE_BITS if paths[count] < NEVER else NEVER


@device
def trace_cycle(lines: Lines, count: int, start: int, price: int) -> int:
    """Put the cheapest cycle through `start` into `cycle`. Returns its length; 0 if there is none."""
    if _lap(lines, count, start, price, lines.paths) == NEVER:
        return 0
    length, step = 0, count
    while step:
        step = lines.paths[step] & LINE_MASK
        length += 1
    step = count
    for at in range(length - 1, -1, -1):
        step = lines.paths[step] & LINE_MASK
        lines.cycle[at] = (start + step) % count
    return length


@device
def rank_cycles(team: Team, lines: Lines, count: int, price: int) -> None:
    """Fill `laps` with the cost of the cheapest cycle through each of some evenly spread lines. A lane a start."""
    paths = tail(lines.paths, team.lane * (count + 1))
    for at in range(team.lane, min(count, STARTS), team.lanes):
        lines.laps[at] = _lap(lines, count, at * count // min(count, STARTS), price, paths)
    barrier()


@device
def next_cheapest(lines: Lines, count: int, above: int) -> tuple[int, int]:
    """The start and cost of the cheapest ranked cycle that costs more than `above`. The cost is NEVER if none does."""
    start, cost = 0, NEVER
    for at in range(min(count, STARTS)):
        if above < lines.laps[at] < cost:
            start, cost = at * count // min(count, STARTS), lines.laps[at]
    return start, cost
