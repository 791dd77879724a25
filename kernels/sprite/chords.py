r"""Lists the chords of an outline, which are the lines that an edge of a tight ring round it can lie on.

An *outline* is a closed polygon with the pixels to cover on its inner (right-hand) side. An edge that touches it at one
point only can nearly always be turned about that point to save area. So a good ring is made of *chords*, prolonged
until they meet. A chord runs from one point of the outline to a later one, and leaves those between on its inner side.
At each end it is tangent to the outline, or it stops at the bottom of a dent (a concave point):

               start            end
        - - - - - o--------------o - - - - -
                 / \    added   / \
                / # \___area___/ # \
               / # # # # # # # # # # \

The outline's own edges are chords too. A sharp convex corner also gets a chord of no length, which cuts across it.

The chords are the nodes of a graph. Its arcs, which the module `joints` adds, are the *joints*: the places where one
prolonged chord meets a later one. Chords are numbered in the order of their starts, whatever the number of lanes.
Coordinates are whole pixels, with y down, and areas are doubled to keep them integers. The method is gpubake's own.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import (
    IntPointer,
    Warp,
    assume_int32,
    barrier,
    device_function,
    pointer_at,
    shuffle,
    warp_prefix_sum,
)
from gpubake.kernels.sprite.geometry import cross, turn

CHORD_BITS = 12
"""A chord's number fits in so many bits, which lets it share a word with a cost."""

CHORD_MASK = (1 << CHORD_BITS) - 1

_CURVE_DETAIL = 32  # on a convex curve, an edge is listed once the area passed over is tolerance / _CURVE_DETAIL


class OutlinePoints(NamedTuple):
    """The outline that is being fitted. `list_chords` repeats its points twice more, so that no index need wrap."""

    x: IntPointer
    y: IntPointer
    shoelace_sums: IntPointer  # for each point of the first two laps, the shoelace formula's terms before it, summed


class ChordGraph(NamedTuple):
    """The scratch memory for an outline's chords, and for the joints between them."""

    outline: OutlinePoints
    capacity: int  # the most chords
    rows: IntPointer  # CHORD_WORDS for each chord
    joints: IntPointer  # see `joints.joints_of`


class Chord(NamedTuple):
    """A directed line through two points of an outline."""

    start: int  # a point's index, from 1 to the number of points, so that the point before it has an index too
    end: int  # a later point's, which may be in the second lap; or `start` for a chord that cuts across a corner
    dx: int  # the vector from start to end; or, across a corner, the sum of the two edges there
    dy: int
    added_area: int  # between the chord and the outline, doubled


CHORD_WORDS = len(Chord._fields) + 4
"""The size of a chord's row: its `Chord`, and then four words that `joints` fills in."""


@device_function
def chord_row(graph: ChordGraph, index: int) -> IntPointer:
    """The memory of one chord."""
    return pointer_at(graph.rows, assume_int32(index * CHORD_WORDS))


@device_function
def chord_at(graph: ChordGraph, index: int) -> Chord:
    """Read one chord of the graph."""
    row = chord_row(graph, index)
    return Chord(row[0], row[1], row[2], row[3], row[4])


@device_function
def bend_at(outline: OutlinePoints, point: int) -> int:
    """How the outline turns at a point, from 1 on: positive where it is convex, and negative in a dent."""
    x = outline.x
    y = outline.y
    return turn(x[point - 1], y[point - 1], x[point], y[point], x[point + 1], y[point + 1])


@device_function
def shortcut_area(outline: OutlinePoints, start: int, end: int) -> int:
    """The doubled area that is added by going straight from one point of the outline to a later one."""
    straight = cross(outline.x[start], outline.y[start], outline.x[end], outline.y[end])
    return straight + outline.shoelace_sums[start] - outline.shoelace_sums[end]


@device_function
def _add_chord(graph: ChordGraph, index: int, start: int, end: int, dx: int, dy: int) -> int:
    """Store a chord as number `index`, unless that is past the table's end. Either way, return the next number."""
    if index < graph.capacity:
        row = chord_row(graph, index)
        row[0] = start
        row[1] = end
        row[2] = dx
        row[3] = dy
        row[4] = shortcut_area(graph.outline, start, end)
    return index + 1


@device_function
def _add_chords_from(graph: ChordGraph, point_count: int, start: int, lists_edge: bool, index: int) -> int:
    """Add the chords that start at one point, numbered from `index` on, and return the next number.

    The outline's own edge from that point is among them only if `lists_edge` is true.
    """
    x = graph.outline.x
    y = graph.outline.y
    in_x = assume_int32(x[start] - x[start - 1])
    in_y = assume_int32(y[start] - y[start - 1])
    out_x = assume_int32(x[start + 1] - x[start])
    out_y = assume_int32(y[start + 1] - y[start])
    bend = cross(in_x, in_y, out_x, out_y)
    is_sharp_corner = bend > max(assume_int32(in_x * out_x + in_y * out_y), 0)  # it turns inwards by over 45 degrees
    if is_sharp_corner:
        index = _add_chord(graph, index, start, start, in_x + out_x, in_y + out_y)
    if lists_edge:
        index = _add_chord(graph, index, start, start + 1, out_x, out_y)

    # A later point comes into sight when the outline swings outwards across the line of sight to all before it.
    sight_x = out_x
    sight_y = out_y
    previous_x = out_x
    previous_y = out_y
    for end in range(start + 2, start + point_count - 1):
        to_x = assume_int32(x[end] - x[start])
        to_y = assume_int32(y[end] - y[start])
        if (
            cross(sight_x, sight_y, to_x, to_y) <= 0  # this point is on the line of sight, or outside it
            and cross(sight_x, sight_y, previous_x, previous_y) >= 0  # the one before was not outside it
            and cross(previous_x, previous_y, to_x, to_y) < 0  # and the outline has swung outwards between them
        ):
            sight_x = to_x
            sight_y = to_y
            # Once the line of sight has swung across the line of the incoming edge, no more chords start here. At a
            # convex point they would not be tangent, and in a dent they would lead into the mask.
            if (cross(in_x, in_y, to_x, to_y) < 0) == (bend > 0):
                break
            is_tangent_at_end = cross(to_x, to_y, x[end + 1] - x[end], y[end + 1] - y[end]) > 0
            if is_tangent_at_end or bend_at(graph.outline, end) < 0:
                index = _add_chord(graph, index, start, end, to_x, to_y)
        previous_x = to_x
        previous_y = to_y
    return index


@device_function
def _unroll_outline(warp: Warp, outline: OutlinePoints, point_count: int) -> None:
    """Repeat an outline's points for two more laps, and fill in its shoelace sums."""
    x = outline.x
    y = outline.y
    for point in range(warp.lane, point_count, warp.size):
        point_x = x[point]
        x[point_count + point] = point_x
        x[2 * point_count + point] = point_x
        point_y = y[point]
        y[point_count + point] = point_y
        y[2 * point_count + point] = point_y
    barrier()

    if warp.lane == 0:
        total = 0
        outline.shoelace_sums[0] = 0
        for point in range(2 * point_count):
            total += cross(x[point], y[point], x[point + 1], y[point + 1])
            outline.shoelace_sums[point + 1] = total
    barrier()


@device_function
def list_chords(warp: Warp, graph: ChordGraph, point_count: int, tolerance: int) -> int:
    """Fill the graph with the chords of its outline. A lane takes a start.

    `tolerance` is a doubled area: the larger it is, the more short edges on convex curves are passed over. Returns the
    number of chords, or some number above the graph's capacity if they do not fit.
    """
    outline = graph.outline
    x = outline.x
    y = outline.y
    _unroll_outline(warp, outline, point_count)

    chord_count = 0
    last_listed = 0  # the start of the latest edge that is a chord
    area_passed = 0  # between the outline since then and the straight way
    for first_start in range(1, point_count + 1, warp.size):
        start = first_start + warp.lane

        # On a fine convex curve a few edges stand for all. Which ones depends on those before, so each lane goes
        # through the edges of all lanes.
        lists_edge = False
        for i in range(first_start, min(first_start + warp.size, point_count + 1)):
            dx = assume_int32(x[i + 1] - x[i])
            dy = assume_int32(y[i + 1] - y[i])
            area_passed += abs(turn(x[last_listed], y[last_listed], x[i], y[i], x[i + 1], y[i + 1]))
            is_significant = _CURVE_DETAIL * area_passed >= tolerance or assume_int32(dx * dx + dy * dy) >= tolerance
            if is_significant or bend_at(outline, i) <= 0 or bend_at(outline, i + 1) <= 0:
                lists_edge |= i == start
                last_listed = i
                area_passed = 0

        # A lane's chords go after those of the lanes before it. So each first counts its own, by adding them past the
        # table's end, where nothing is stored.
        index = chord_count
        if warp.size > 1:
            lane_total = 0
            if start <= point_count:
                lane_total = _add_chords_from(graph, point_count, start, lists_edge, graph.capacity) - graph.capacity
            chords_before, _ = warp_prefix_sum(warp, lane_total)
            index += chords_before
        if start <= point_count:
            index = _add_chords_from(graph, point_count, start, lists_edge, index)

        chord_count = shuffle(warp, index, warp.size - 1)
        if chord_count > graph.capacity:
            break
    return chord_count
