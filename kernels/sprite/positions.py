r"""Lists the positions that each vertex of a ring can be moved to, without an edge cutting into the outline.

The *outline* is the polygon that the ring must enclose. Its points are stored three times over, so an index may run
past their count. Coordinates are in pixels, with y pointing down. *Snapping* moves a ring's vertices to whole ones.

The ring comes as a cycle of *chords*: lines that touch the outline at its points `start` and `end`, have the direction
(dx, dy), and meet at fractional coordinates. Each edge answers for a part of the outline, whose convex points are its
*obstacles*: it must keep them on its inner (right-hand) side. At a convex vertex the parts of the two edges overlap. At
a concave one they are divided, at a point called the *split*.

A *position* is a place with whole coordinates near a vertex. It has two tangents to the obstacles of the edge that
leaves it:

               position
                  o - - - - - - - - - - - - - - >   an edge that is outside both tangents
                 /  `--..__
         behind /          `--..__ ahead
               x   x    x     x   x                 obstacles
              # # # # # # # # # # # #

An edge from there clears all its obstacles if it clears those two. So `snap`, which tries every pair of positions of
neighbouring vertices, needs only two cross products for each. The method is gpubake's own.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import IntPointer, Warp, assume_int32, barrier, device_function, unsigned_divide
from gpubake.kernels.sprite.chords import Chord, ChordGraph, OutlinePoints, bend_at, chord_at
from gpubake.kernels.sprite.geometry import cross, index_after, index_before, turn
from gpubake.kernels.sprite.layout import FrameView
from gpubake.kernels.sprite.snap_tables import (
    MAX_POSITIONS,
    MOVE_RADIUS,
    NO_SPLIT,
    PADDED_POSITIONS,
    SQUARE_SIDE,
    UNUSABLE,
    SnapTables,
    SnapVertex,
    Tangents,
    edge_vector,
    positions_at,
    vertex_at,
)

_AMPLE_CLEARANCE = 1 << 24  # no move takes so much away, even in the largest frame, so more need not be stored

_Offset = tuple[int, int]


class ChordCycle(NamedTuple):
    """A ring before it is snapped. Vertex `i` is where edge `i` begins, and that edge lies on the chord `chords[i]`."""

    graph: ChordGraph
    point_count: int  # of the graph's outline
    chords: IntPointer
    size: int  # the number of edges, and of vertices


@device_function
def _chord_of_edge(cycle: ChordCycle, edge: int) -> Chord:
    """The chord that one edge of the ring lies on."""
    return chord_at(cycle.graph, cycle.chords[edge])


# The vertices and the obstacles


@device_function
def _depth(outline: OutlinePoints, chord: Chord, point: int) -> int:
    """How far a point of the outline lies on the inner side of a chord, times the length of the chord's (dx, dy)."""
    to_x = outline.x[point] - outline.x[chord.start]
    to_y = outline.y[point] - outline.y[chord.start]
    return cross(chord.dx, chord.dy, to_x, to_y)


@device_function
def _find_split(cycle: ChordCycle, incoming: Chord, outgoing: Chord) -> int:
    """Divide the outline between the two chords of a concave vertex. Returns the last point of the incoming one's part.

    That part goes on while the points lie deeper behind the incoming chord than behind the outgoing one.
    """
    outline = cycle.graph.outline
    incoming_length = abs(incoming.dx) + abs(incoming.dy)  # near enough, and it needs no square root
    outgoing_length = abs(outgoing.dx) + abs(outgoing.dy)
    point = incoming.end
    last_point = point + (outgoing.start - point) % cycle.point_count
    while point < last_point:
        incoming_depth = _depth(outline, incoming, point + 1) * outgoing_length
        outgoing_depth = _depth(outline, outgoing, point + 1) * incoming_length
        if incoming_depth <= outgoing_depth:
            break
        point += 1
    return point % cycle.point_count


@device_function
def place_vertices(warp: Warp, cycle: ChordCycle, tables: SnapTables) -> None:
    """Put each vertex where its chords meet, rounded to whole coordinates, and find its split.

    The lanes share out the vertices. A field of a vertex is a pointer to one cell, and so is indexed with 0.
    """
    outline = cycle.graph.outline
    for index in range(warp.lane, cycle.size, warp.size):
        incoming = _chord_of_edge(cycle, index_before(index, cycle.size))
        outgoing = _chord_of_edge(cycle, index)
        vertex = vertex_at(tables, index)

        # The chords meet `depth / bend` times the incoming one's (dx, dy) past its end. Adding a half rounds that.
        bend = incoming.dx * outgoing.dy - incoming.dy * outgoing.dx
        depth = _depth(outline, outgoing, incoming.end)
        vertex.x[0] = outline.x[incoming.end] + (2 * depth * incoming.dx + bend) // (2 * bend)
        vertex.y[0] = outline.y[incoming.end] + (2 * depth * incoming.dy + bend) // (2 * bend)
        vertex.split[0] = _find_split(cycle, incoming, outgoing) if bend < 0 else NO_SPLIT
    barrier()


@device_function
def _points_of_edge(cycle: ChordCycle, tables: SnapTables, edge: int) -> tuple[int, int]:
    """The first and the last point of the part of the outline that an edge answers for. The first is at least 1.

    At a concave vertex that part ends at the split. At a convex one it takes in the whole of the neighbouring chord.
    """
    next_edge = index_after(edge, cycle.size)
    start_split = vertex_at(tables, edge).split[0]
    end_split = vertex_at(tables, next_edge).split[0]
    starts_convex = start_split == NO_SPLIT
    ends_convex = end_split == NO_SPLIT
    first = _chord_of_edge(cycle, index_before(edge, cycle.size)).start if starts_convex else start_split + 1
    last = _chord_of_edge(cycle, next_edge).end if ends_convex else end_split

    first = (first - 1) % cycle.point_count + 1
    last = first + (last - first) % cycle.point_count
    if starts_convex and ends_convex and cycle.size == 3:
        last = first + cycle.point_count - 1  # a triangle's edge has the whole outline on its inner side
    return first, last


@device_function
def _is_sheltered(outline: OutlinePoints, chord: Chord, before: int, point: int, after: int) -> bool:
    """Whether a point lies between two others along a chord, and on the inner side of the line through them.

    An edge that clears those two then clears it too.
    """
    x = outline.x
    y = outline.y
    first_advance = chord.dx * (x[point] - x[before]) + chord.dy * (y[point] - y[before])
    second_advance = chord.dx * (x[after] - x[point]) + chord.dy * (y[after] - y[point])
    bend = turn(x[before], y[before], x[point], y[point], x[after], y[after])
    if first_advance > 0:
        return second_advance >= 0 and bend <= 0
    return first_advance < 0 and second_advance <= 0 and bend >= 0


@device_function
def list_obstacles(cycle: ChordCycle, tables: SnapTables) -> None:
    """Give each edge its obstacles: the two ends and the convex points of its part of the outline, unless they are on
    the outer side of its chord, or sheltered by others. One lane calls this."""
    outline = cycle.graph.outline
    obstacles = tables.obstacles
    # A point is an obstacle of three edges at most. Stopping there keeps a degenerate cycle within the table too.
    capacity = 3 * (cycle.point_count + cycle.size)
    obstacle_count = 0
    for edge in range(cycle.size):
        chord = _chord_of_edge(cycle, edge)
        vertex = vertex_at(tables, edge)
        first, last = _points_of_edge(cycle, tables, edge)

        vertex.first_obstacle[0] = obstacle_count
        for point in range(first, min(last + 1, first + capacity - obstacle_count)):
            can_be_touched = point == first or point == last or bend_at(outline, point) > 0
            if not can_be_touched or _depth(outline, chord, point) < 0:
                continue
            while obstacle_count >= vertex.first_obstacle[0] + 2:
                before = obstacles[obstacle_count - 2]
                latest = obstacles[obstacle_count - 1]
                if not _is_sheltered(outline, chord, before, latest, point):
                    break
                obstacle_count -= 1
            obstacles[obstacle_count] = point
            obstacle_count += 1
        vertex.end_obstacle[0] = obstacle_count


# The positions


@device_function
def _move_to(position: int) -> tuple[int, int]:
    """The x and y by which a vertex moves to take a position.

    The positions are numbered row by row. They fill a square that reaches MOVE_RADIUS, but for its four corners.
    """
    corners_passed = 1 + (position >= SQUARE_SIDE - 2) + (position >= MAX_POSITIONS - (SQUARE_SIDE - 2))
    place_in_square = assume_int32(position + corners_passed)
    row = unsigned_divide(place_in_square, SQUARE_SIDE)
    column = place_in_square - row * SQUARE_SIDE
    return assume_int32(column - MOVE_RADIUS), assume_int32(row - MOVE_RADIUS)


@device_function
def _find_tangents(
    outline: OutlinePoints, tables: SnapTables, vertex: SnapVertex, x: int, y: int, dx: int, dy: int
) -> tuple[_Offset, _Offset, bool]:
    """The tangents ahead of (x, y) and behind it, for a vertex whose edge leaves in about the direction (dx, dy).

    Also returns whether any such edge from there can keep all its obstacles on its inner side.
    """
    # Both tangents begin square to the chord, pointing inwards, and each obstacle can only turn one of them outwards.
    ahead_x = assume_int32(-dy)
    ahead_y = dx
    behind_x = ahead_x
    behind_y = ahead_y
    is_usable = True
    for obstacle in range(vertex.first_obstacle[0], vertex.end_obstacle[0]):
        point = tables.obstacles[obstacle]
        to_x = assume_int32(outline.x[point] - x)
        to_y = assume_int32(outline.y[point] - y)
        along = assume_int32(to_x * dx + to_y * dy)
        if along > 0 and cross(ahead_x, ahead_y, to_x, to_y) < 0:
            ahead_x = to_x
            ahead_y = to_y
        elif along < 0 and cross(behind_x, behind_y, to_x, to_y) > 0:
            behind_x = to_x
            behind_y = to_y
        elif along == 0 and cross(dx, dy, to_x, to_y) < 0:
            is_usable = False  # the obstacle is straight out on the outer side

    is_usable &= cross(ahead_x, ahead_y, behind_x, behind_y) >= 0  # the obstacles fill half a turn at most
    return (ahead_x, ahead_y), (behind_x, behind_y), is_usable


@device_function
def _clearance(edge: _Offset, tangent: _Offset) -> int:
    """How far a tangent is on the inner side of an edge, as a cross product that 32 bits have room for."""
    return min(cross(edge[0], edge[1], tangent[0], tangent[1]), _AMPLE_CLEARANCE)


@device_function
def _can_be_cleared(edge: _Offset, tangent: _Offset) -> bool:
    """Whether some move of an edge's end may bring a tangent to its inner side."""
    return _clearance(edge, tangent) + MOVE_RADIUS * (abs(tangent[0]) + abs(tangent[1])) >= 0


@device_function
def _store_tangent(tangents: Tangents, position: int, edge: _Offset, tangent: _Offset, is_usable: bool) -> None:
    """Write one tangent of a position. `edge` leads from there to the next vertex."""
    tangents.x[position] = tangent[0]
    tangents.y[position] = tangent[1]
    tangents.clearance[position] = _clearance(edge, tangent) if is_usable else UNUSABLE


@device_function
def list_positions(frame: FrameView, warp: Warp, cycle: ChordCycle, tables: SnapTables, vertex_index: int) -> None:
    """Give each position of a vertex its move and its two tangents. A lane takes a position."""
    outline = cycle.graph.outline
    vertex = vertex_at(tables, vertex_index)
    positions = positions_at(tables, vertex_index)
    chord = _chord_of_edge(cycle, vertex_index)
    dx = assume_int32(chord.dx)
    dy = assume_int32(chord.dy)
    edge_x, edge_y = edge_vector(tables, vertex_index, index_after(vertex_index, cycle.size))
    split = assume_int32(vertex.split[0])

    for position in range(warp.lane, PADDED_POSITIONS, warp.size):
        move_x, move_y = _move_to(position)
        x = assume_int32(vertex.x[0] + move_x)
        y = assume_int32(vertex.y[0] + move_y)
        margin = min(x, y, assume_int32(frame.width - x), assume_int32(frame.height - y))
        is_usable = position < MAX_POSITIONS and margin >= -frame.overhang
        if split != NO_SPLIT:
            # The outline's edge after the split is between two edges' obstacles, so the vertex must stay outside it.
            side = turn(outline.x[split], outline.y[split], outline.x[split + 1], outline.y[split + 1], x, y)
            is_usable &= side <= 0

        ahead = (dx, dy)  # these two matter only if the position is usable
        behind = (dx, dy)
        if is_usable:
            ahead, behind, is_usable = _find_tangents(outline, tables, vertex, x, y, dx, dy)
        edge = (edge_x - move_x, edge_y - move_y)
        is_usable &= _can_be_cleared(edge, ahead) & _can_be_cleared(edge, behind)

        positions.move_x[position] = move_x
        positions.move_y[position] = move_y
        _store_tangent(positions.ahead, position, edge, ahead, is_usable)
        _store_tangent(positions.behind, position, edge, behind, is_usable)
