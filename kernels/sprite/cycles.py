"""Finds the cheapest rings round an outline, as shortest cycles in the graph of its chords.

An *outline* is a polygon round some of a sprite's mask. A *chord* is a line through two of its points, which an edge of
the ring can lie on, and a *joint* is a corner at which one chord can follow another. A ring costs the area that its
joints add to the outline's, plus for each vertex the *price* of a triangle: the area that a triangle must save to be
worth drawing. Both add up joint by joint, so one shortest path weighs all triangle counts, and convex and concave
rings, against one another at once. Approximating a polygon by a shortest path among its chords is after Imai and Iri
(1986).

The chords are numbered round the outline, and joints only lead forwards. So once a *start* is chosen, which is a chord
that the cycle must have, the graph has no cycles, and dynamic programming solves it in one pass. The chord at *step*
`s` is the one that is `s` after the start, and the last step is the start again. A few starts are tried, which are
spread round the outline.

A lane takes a start. The lanes go round side by side, each joining in when the walk comes to its start, so that all
read the same joints at the same time. Their paths are interleaved, with a row for each chord that the walk passes:

        chord     0  1  2  3  4  5  0  1  2  3  4
        lane 0    0  1  2  3  4  5  6
        lane 1          0  1  2  3  4  5  6               the steps of three starts among six chords
        lane 2                0  1  2  3  4  5  6

A path is one word, `cost << CHORD_BITS | the step before`. So `min` finds the cheapest, and breaks ties by index. A
joint is one word too, `cost << CHORD_BITS | stride`, where the *stride* is how many chords further on it leads. The
joints that leave a chord are sorted by stride.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import (
    INFINITE,
    IntPointer,
    Warp,
    assume_int32,
    barrier,
    device_function,
    pointer_at,
    unsigned_divide,
)
from gpubake.kernels.sprite.chords import CHORD_BITS, CHORD_MASK, ChordGraph, chord_at
from gpubake.kernels.sprite.joints import joint_capacity, joint_count_of, joints_of

MAX_STARTS = 12
"""The most starts that are tried. With 16, a frame would gain 0.001 of a triangle's price, for 5% more time."""

BELOW_ALL_COSTS = -1
"""Makes `next_cheapest_cycle` give the cheapest of all."""

_COST_MASK = ~CHORD_MASK  # of a path or a joint
_AREA_PENALTY = 4  # in a chord's `_promise`, how much its added area counts against its squared length


class CycleTables(NamedTuple):
    """The scratch memory of the search for cycles."""

    start_chords: IntPointer  # for each start, its chord
    paths: IntPointer  # for each start and step, the cheapest path to there, or INFINITE
    costs: IntPointer  # for each start, the cost of the cheapest cycle through it, or INFINITE
    traced_chords: IntPointer  # the chords of one cycle, in order


@device_function
def _promise(graph: ChordGraph, index: int) -> int:
    """A guess at how likely the best cycle has a chord. It is high for a long one that adds little area, and that many
    joints leave. A chord across a corner has none."""
    chord = chord_at(graph, index)
    if chord.end == chord.start:
        return 0
    squared_length = chord.dx * chord.dx + chord.dy * chord.dy
    return (squared_length - _AREA_PENALTY * chord.added_area) * joint_count_of(graph, index)


@device_function
def choose_starts(warp: Warp, graph: ChordGraph, cycles: CycleTables, chord_count: int) -> None:
    """Cut the chords into equal runs, and take the most promising of each as a start. A lane takes a run."""
    start_count = min(chord_count, MAX_STARTS)
    for start in range(warp.lane, start_count, warp.size):
        first = unsigned_divide(start * chord_count, start_count)
        end = unsigned_divide((start + 1) * chord_count, start_count)
        best = -INFINITE
        for index in range(first, end):
            best = max(best, (_promise(graph, index) << CHORD_BITS) | index)
        cycles.start_chords[start] = best & CHORD_MASK
    barrier()


@device_function
def _walking_lanes(warp: Warp) -> int:
    """How many lanes go round side by side, and so have their paths interleaved."""
    return min(warp.size, MAX_STARTS)


@device_function
def _paths_of(cycles: CycleTables, chord_count: int, start: int, lane_count: int) -> IntPointer:
    """The paths from one start. The path to step `s` is at `s * lane_count`, for `s` from 0 to `chord_count`."""
    lane = start % lane_count
    first_row = (start // lane_count) * (chord_count + 1) + cycles.start_chords[start]
    return pointer_at(cycles.paths, assume_int32(first_row * lane_count + lane))


@device_function
def find_cycles(warp: Warp, graph: ChordGraph, cycles: CycleTables, chord_count: int, triangle_price: int) -> None:
    """Find the cheapest cycle through each start, and leave it in `cycles.paths` and its cost in `cycles.costs`.

    A cost does not include the area of the outline itself.
    """
    lane_count = _walking_lanes(warp)
    start_count = min(chord_count, MAX_STARTS)
    capacity = joint_capacity(graph, chord_count)
    for first_start in range(0, start_count, lane_count):
        start = first_start + warp.lane
        if start >= start_count:
            continue
        paths = _paths_of(cycles, chord_count, start, lane_count)
        for step in range(chord_count + 1):
            paths[assume_int32(step * lane_count)] = INFINITE
        paths[0] = 0

        start_chord = cycles.start_chords[start]
        last_start = min(first_start + lane_count, start_count) - 1
        walk_end = cycles.start_chords[last_start] + chord_count
        for walked in range(cycles.start_chords[first_start], walk_end):
            step = assume_int32(walked - start_chord)
            # A path is worth extending only while it is cheaper than the best whole cycle so far.
            if 0 <= step < chord_count and paths[step * lane_count] < paths[chord_count * lane_count]:
                chord = assume_int32(walked if walked < chord_count else walked - chord_count)
                joints = joints_of(graph, chord, capacity)
                paths_ahead = pointer_at(paths, step * lane_count)
                path_from_here = (paths_ahead[0] & _COST_MASK) + (triangle_price << CHORD_BITS) + step
                for joint in range(joint_count_of(graph, chord)):
                    stride = joints[joint] & CHORD_MASK
                    if stride > assume_int32(chord_count - step):
                        break  # this joint, and all after it, would pass over the start
                    path = path_from_here + (joints[joint] & _COST_MASK)
                    paths_ahead[stride * lane_count] = min(paths_ahead[stride * lane_count], path)

        whole_cycle = paths[chord_count * lane_count]
        cycles.costs[start] = whole_cycle >> CHORD_BITS if whole_cycle < INFINITE else INFINITE
    barrier()


@device_function
def next_cheapest_cycle(cycles: CycleTables, chord_count: int, above: int) -> tuple[int, int]:
    """The start and the cost of the cheapest cycle found that costs more than `above`. The cost is INFINITE if none."""
    best_start = 0
    best_cost = INFINITE
    for start in range(min(chord_count, MAX_STARTS)):
        if above < cycles.costs[start] < best_cost:
            best_start = start
            best_cost = cycles.costs[start]
    return best_start, best_cost


@device_function
def trace_cycle(warp: Warp, cycles: CycleTables, chord_count: int, start: int) -> int:
    """Put the chords of the cycle that was found through a start into `cycles.traced_chords`. Returns how many.

    One lane calls this. Paths lead backwards, so it follows them once to count the chords, and again to store them.
    """
    lane_count = _walking_lanes(warp)
    paths = _paths_of(cycles, chord_count, start, lane_count)
    length = 0
    step = chord_count
    while step:
        step = paths[step * lane_count] & CHORD_MASK
        length += 1

    step = chord_count
    for place in range(length - 1, -1, -1):
        step = paths[step * lane_count] & CHORD_MASK
        chord = cycles.start_chords[start] + step
        cycles.traced_chords[place] = chord if chord < chord_count else chord - chord_count
    return length
