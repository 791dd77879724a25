r"""Finds which chords of an outline can follow one another in a ring, and what area each such step adds.

An *outline* is a closed polygon that has the pixels to cover on its inner (right-hand) side. Its points are stored for
several *laps*, so that no index need wrap. A *chord* is a directed line through two of its points, or a line of no
length that cuts across one of its corners.

Two chords have a *joint* if the first, prolonged ahead, meets the second, prolonged behind, before either runs into the
outline or leaves the *padded frame*, which is the frame and its overhang round it. The place where they meet can be a
vertex of the ring:

         start       end      joint
           o----------o - - - - +
          / # # # # #  \__ added \
                    # # # \ area  \
                      # # #\_______o  the next chord's start
                        # # # # # # \
                          # # # # #  o  its end

The chords are the nodes of a directed graph, and the joints are its arcs. A joint's cost is the area that its corner
and its second chord add to the outline's. So the joints of a cycle that goes once round add up to the area by which its
ring exceeds the outline. The ring may still cross itself, which `fit` checks later. The method is gpubake's own.

Areas are doubled, which keeps them integers, and a cost is such an area in fixed point.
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
from gpubake.kernels.sprite.chords import (
    CHORD_BITS,
    Chord,
    ChordGraph,
    OutlinePoints,
    chord_at,
    chord_row,
    shortcut_area,
)
from gpubake.kernels.sprite.geometry import cross, turn
from gpubake.kernels.sprite.layout import COST_FRACTION_BITS, FrameView, cost_of_area

JOINTS_PER_CHORD = 48
"""The room for each chord's joints when the table of chords is full. With fewer chords, each has more."""

_DISTANCE_BITS = 24  # a distance along a chord is a multiple of its (dx, dy), with so many fractional bits
_BLOCKED = -1  # the reach of a chord that cannot be used at all
_ROUNDING_SLACK = 1 << COST_FRACTION_BITS  # how far below 0 a corner's cost may come out, and still count as 0

# Where this module's words are in a chord's row.
_REACH_OFFSET = len(Chord._fields)
_JOINT_COUNT_OFFSET = _REACH_OFFSET + 3


class ChordReach(NamedTuple):
    """How far a chord can be prolonged. Both distances are _BLOCKED if it cuts through the outline."""

    ahead: int  # past its end
    behind: int  # before its start
    last_start: int  # the last point of the outline at which a chord that follows it can start


@device_function
def _reach_at(graph: ChordGraph, index: int) -> ChordReach:
    """Read a chord's reach."""
    words = pointer_at(chord_row(graph, index), _REACH_OFFSET)
    return ChordReach(words[0], words[1], words[2])


@device_function
def _store_reach(graph: ChordGraph, index: int, reach: ChordReach) -> None:
    """Write a chord's reach."""
    words = pointer_at(chord_row(graph, index), _REACH_OFFSET)
    words[0] = reach.ahead
    words[1] = reach.behind
    words[2] = reach.last_start


@device_function
def joint_capacity(graph: ChordGraph, chord_count: int) -> int:
    """How many joints each chord has room for, when they share the table equally."""
    return min(chord_count, unsigned_divide(graph.capacity * JOINTS_PER_CHORD, chord_count))


@device_function
def joints_of(graph: ChordGraph, index: int, capacity: int) -> IntPointer:
    """The joints that leave a chord, given the graph's `joint_capacity`.

    Each is one word, `cost << CHORD_BITS | stride`. The stride says how many chords further on it leads, and the joints
    are in the order of their strides.
    """
    return pointer_at(graph.joints, assume_int32(index * capacity))


@device_function
def joint_count_of(graph: ChordGraph, index: int) -> int:
    """How many joints leave a chord."""
    return assume_int32(chord_row(graph, index)[_JOINT_COUNT_OFFSET])


@device_function
def _distance_to_padding(coordinate: int, step: int, frame_side: int, overhang: int) -> int:
    """How many times, in fixed point, a coordinate can move by `step` before it leaves the padded frame."""
    if step == 0:
        return INFINITE
    pixels_left = frame_side + overhang - coordinate if step > 0 else coordinate + overhang
    return unsigned_divide(pixels_left << _DISTANCE_BITS, abs(step))


@device_function
def _measure_reach(frame: FrameView, graph: ChordGraph, point_count: int, chord: Chord) -> ChordReach:
    """Find how far a chord runs free beyond each end, by crossing its line with every edge of the outline."""
    x = graph.outline.x
    y = graph.outline.y
    start_x = x[chord.start]
    start_y = y[chord.start]
    length = int(chord.end > chord.start) << _DISTANCE_BITS  # 1 in fixed point, or 0 across a corner

    ahead = INFINITE
    behind = INFINITE
    previous_depth = 0  # a point's depth says how far it lies on the chord's inner side
    max_depth = 0
    min_depth = 0
    innermost_point = 0
    outermost_point = 0
    for i in range(chord.end, chord.end + point_count):
        depth = cross(chord.dx, chord.dy, x[i + 1] - start_x, y[i + 1] - start_y)
        if depth >= max_depth:
            max_depth = depth
            innermost_point = i + 1
        if depth <= min_depth:
            min_depth = depth
            outermost_point = i + 1

        edge_crosses_line = (depth ^ previous_depth) < 0  # just one of the two is negative
        if edge_crosses_line:
            edge_area = turn(start_x, start_y, x[i], y[i], x[i + 1], y[i + 1])
            distance = (edge_area << _DISTANCE_BITS) // (depth - previous_depth)  # from the chord's start
            # The reach stops just short of the outline, so that no vertex comes to lie on a bridge, the part of
            # an outline that joins two separate patches of the mask.
            if distance >= length:
                ahead = min(ahead, max(distance - length - 1, 0))
            elif distance <= 0:
                behind = min(behind, max(-distance - 1, 0))
            else:
                ahead = _BLOCKED
        previous_depth = depth

    if ahead == 0:
        last_start = chord.end
    elif ahead == INFINITE:
        last_start = innermost_point  # past it the outline heads back, and a tangent there meets this line behind
    else:
        last_start = outermost_point  # the chord runs into the outline, and the ring must turn outwards to get round

    if ahead < 0 or chord.added_area < 0:
        return ChordReach(_BLOCKED, _BLOCKED, last_start)
    ahead = min(ahead, _distance_to_padding(x[chord.end], chord.dx, frame.width, frame.overhang))
    ahead = min(ahead, _distance_to_padding(y[chord.end], chord.dy, frame.height, frame.overhang))
    behind = min(behind, _distance_to_padding(start_x, -chord.dx, frame.width, frame.overhang))
    behind = min(behind, _distance_to_padding(start_y, -chord.dy, frame.height, frame.overhang))
    return ChordReach(ahead, behind, last_start)


class _Meeting(NamedTuple):
    """Where the lines of two chords meet, by Cramer's rule. Distances are multiples of each chord's (dx, dy)."""

    ahead: int  # they meet `ahead / divisor` past the first chord's end
    behind: int  # and `behind / divisor` before the second one's start
    divisor: int  # 0 if they are parallel, and else positive
    depth: int  # how far the second one's start lies on the inner side of the first


@device_function
def _meeting_of(outline: OutlinePoints, chord: Chord, next_chord: Chord) -> _Meeting:
    """Where a chord meets a later one."""
    gap_x = outline.x[next_chord.start] - outline.x[chord.end]
    gap_y = outline.y[next_chord.start] - outline.y[chord.end]
    bend = cross(chord.dx, chord.dy, next_chord.dx, next_chord.dy)
    ahead = cross(gap_x, gap_y, next_chord.dx, next_chord.dy)
    depth = cross(chord.dx, chord.dy, gap_x, gap_y)
    return _Meeting(-ahead if bend < 0 else ahead, -depth if bend < 0 else depth, abs(bend), depth)


@device_function
def _chord_after(graph: ChordGraph, point_count: int, chord_count: int, index: int, stride: int) -> tuple[int, int]:
    """The index of the chord that is `stride` after another, and its start, which may be in the outline's next lap."""
    is_next_lap = index + stride >= chord_count
    next_index = index + stride - (chord_count if is_next_lap else 0)
    return next_index, assume_int32(chord_at(graph, next_index).start + (point_count if is_next_lap else 0))


@device_function
def _list_strides(graph: ChordGraph, point_count: int, chord_count: int, capacity: int, index: int) -> int:
    """Store, in place of a chord's joints, the strides to the later chords that it meets within the reach of both.

    They are nearest first, and at most `capacity`. Returns how many.
    """
    chord = chord_at(graph, index)
    reach = _reach_at(graph, index)
    strides = joints_of(graph, index, capacity)
    stride_count = 0
    for stride in range(1, chord_count):
        next_index, next_start = _chord_after(graph, point_count, chord_count, index, stride)
        if next_start > reach.last_start or stride_count == capacity:
            break
        next_reach = _reach_at(graph, next_index)
        if next_start < chord.end or (next_start > chord.end and next_reach.behind <= 0):
            continue

        # This is the hottest loop of the search, and from here on no branch could be predicted. So it does not divide,
        # uses `&` in place of `and`, and stores every stride, though it keeps only those that pass.
        meeting = _meeting_of(graph.outline, chord, chord_at(graph, next_index))
        meets_between = (meeting.ahead | meeting.behind) >= 0
        reaches_ahead = (meeting.ahead << _DISTANCE_BITS) < (reach.ahead + 1) * meeting.divisor
        reaches_behind = (meeting.behind << _DISTANCE_BITS) < (next_reach.behind + 1) * meeting.divisor
        strides[stride_count] = stride
        stride_count += meets_between & reaches_ahead & reaches_behind
    return stride_count


@device_function
def _list_joints(graph: ChordGraph, point_count: int, chord_count: int, capacity: int, index: int) -> int:
    """Store the joints that leave one chord, nearest first and at most `capacity` of them. Returns how many."""
    if _reach_at(graph, index).ahead < 0:
        return 0
    chord = chord_at(graph, index)
    joints = joints_of(graph, index, capacity)
    joint_count = 0
    for number in range(_list_strides(graph, point_count, chord_count, capacity, index)):
        stride = assume_int32(joints[number])
        next_index, next_start = _chord_after(graph, point_count, chord_count, index, stride)
        next_chord = chord_at(graph, next_index)
        meeting = _meeting_of(graph.outline, chord, next_chord)

        # The corner adds the area up to the straight way across the gap, and the signed triangle on top of that.
        distance = unsigned_divide(meeting.ahead << _DISTANCE_BITS, meeting.divisor)
        triangle_cost = (distance * meeting.depth) >> (_DISTANCE_BITS - COST_FRACTION_BITS)
        corner_cost = cost_of_area(shortcut_area(graph.outline, chord.end, next_start)) + triangle_cost
        if corner_cost >= -_ROUNDING_SLACK:  # less means that the corner goes round the wrong side of the outline
            cost = max(corner_cost, 0) + cost_of_area(next_chord.added_area)
            joints[joint_count] = (cost << CHORD_BITS) | stride
            joint_count += 1
    return joint_count


@device_function
def join_chords(frame: FrameView, warp: Warp, graph: ChordGraph, point_count: int, chord_count: int) -> None:
    """Add the joints to a graph whose chords are listed. A lane takes a chord."""
    for index in range(warp.lane, chord_count, warp.size):
        _store_reach(graph, index, _measure_reach(frame, graph, point_count, chord_at(graph, index)))
    barrier()

    capacity = joint_capacity(graph, chord_count)
    for index in range(warp.lane, chord_count, warp.size):
        chord_row(graph, index)[_JOINT_COUNT_OFFSET] = _list_joints(graph, point_count, chord_count, capacity, index)
    barrier()
