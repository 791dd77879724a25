"""Moves a ring's vertices to whole coordinates, all at once, so that it still covers its outline and grows least.

The *outline* is a polygon round the pixels to cover. Areas are doubled, which keeps them integers, and a triangle's
*price* is the area that it must save to be worth drawing.

The ring comes as a cycle of *chords*: lines that touch the outline, and meet at fractional coordinates. Rounding each
corner outwards by itself would cost a small sprite as much area as half a triangle's price. Instead, each vertex has
up to 21 *positions* to choose from, round its present place:

          o o o
        o o o o o
        o o X o o
        o o o o o
          o o o

Each edge has *obstacles*: the points of the outline that it must keep on its inner (right-hand) side. A step from a
position of one vertex to a position of the next is allowed if it does so, and costs its term of the shoelace formula.
The shortest path round the ring, found as in Viterbi's algorithm, then picks the positions with the least area. The
vertices move there, and that is repeated while it helps.

Only an edge's own obstacles are tested, so the caller must still validate the ring. The method is gpubake's own.
"""

from gpubake.kernels.dsl import INFINITE, Warp, barrier, broadcast, device_function, warp_sum
from gpubake.kernels.sprite.geometry import cross, index_after, index_before, turn
from gpubake.kernels.sprite.layout import FrameView, Ring, area_of_cost
from gpubake.kernels.sprite.positions import ChordCycle, list_obstacles, list_positions, place_vertices
from gpubake.kernels.sprite.snap_tables import MOVE_RADIUS, SnapTables, path_to, position_at, vertex_at

# A path is one word, `area << _POSITION_BITS | the position before`. So `min` finds the best, and breaks ties by index.
_POSITION_BITS = 5
_POSITION_MASK = (1 << _POSITION_BITS) - 1

_ANY_POSITION = -1
_NOT_CLOSED = INFINITE + 1  # in place of the area of a path that ends at another position than it began at
_MIN_GAIN_DIVISOR = 32  # another round follows only if the last saved more than a triangle's price divided by this


@device_function
def _best_path_to(tables: SnapTables, source_vertex: int, x: int, y: int, origin_x: int, origin_y: int) -> int:
    """The best path to (x, y) by way of any position of `source_vertex`, or INFINITE. Areas are about the origin.

    Each position has the vectors to the outermost obstacle `ahead` of it and the outermost one `behind`. An edge that
    has those two on its inner side has all its obstacles there.
    """
    best_path = INFINITE
    for index in range(vertex_at(tables, source_vertex).position_count[0]):
        source = position_at(tables, source_vertex, index)
        source_path = path_to(tables, source_vertex, index)[0]
        dx = x - source.x
        dy = y - source.y
        area = (source_path >> _POSITION_BITS) + cross(x - origin_x, y - origin_y, dx, dy)
        path = (area << _POSITION_BITS) + index

        # This is the hottest loop of snapping, so it uses `&`, which needs no branches, in place of `and`.
        clears_ahead = cross(dx, dy, source.ahead_x, source.ahead_y) >= 0
        clears_behind = cross(dx, dy, source.behind_x, source.behind_y) >= 0
        is_allowed = clears_ahead & clears_behind & (source_path < INFINITE)
        best_path = min(best_path, path if is_allowed else INFINITE)
    return best_path


@device_function
def _trace_best_path(tables: SnapTables, vertex_count: int, start_vertex: int) -> int:
    """Follow the best path back from its end at `start_vertex`, and note each vertex's `chosen_position`.

    One lane calls this. Returns the ring's doubled area, or _NOT_CLOSED, or INFINITE if there is no path.
    """
    end_position = 0
    best_path = INFINITE
    for index in range(vertex_at(tables, start_vertex).position_count[0]):
        path = path_to(tables, start_vertex, index)[0]
        if path < best_path:
            end_position = index
            best_path = path
    if best_path == INFINITE:
        return INFINITE

    vertex_index = start_vertex
    position = end_position
    for _ in range(vertex_count):
        position = path_to(tables, vertex_index, position)[0] & _POSITION_MASK
        vertex_index = index_before(vertex_index, vertex_count)
        vertex_at(tables, vertex_index).chosen_position[0] = position
    return best_path >> _POSITION_BITS if position == end_position else _NOT_CLOSED


@device_function
def _choose_positions(warp: Warp, tables: SnapTables, vertex_count: int, start_vertex: int, start_position: int) -> int:
    """Choose a position for every vertex, by a shortest path from `start_vertex` round to it. A lane takes a position.

    The path begins and ends at `start_position`. If that is _ANY_POSITION, its two ends may differ. Returns the ring's
    doubled area, or _NOT_CLOSED if they do, or INFINITE if there is no path.
    """
    start = vertex_at(tables, start_vertex)
    origin_x = start.x[0]
    origin_y = start.y[0]
    is_start_free = start_position == _ANY_POSITION
    for index in range(warp.lane, start.position_count[0], warp.size):
        path_to(tables, start_vertex, index)[0] = 0 if is_start_free or index == start_position else INFINITE
    barrier()

    source_vertex = start_vertex
    for _ in range(vertex_count):
        target_vertex = index_after(source_vertex, vertex_count)
        for index in range(warp.lane, vertex_at(tables, target_vertex).position_count[0], warp.size):
            path = INFINITE
            if target_vertex != start_vertex or is_start_free or index == start_position:
                target = position_at(tables, target_vertex, index)
                path = _best_path_to(tables, source_vertex, target.x, target.y, origin_x, origin_y)
            path_to(tables, target_vertex, index)[0] = path
        barrier()
        source_vertex = target_vertex

    area = 0
    if warp.lane == 0:
        area = _trace_best_path(tables, vertex_count, start_vertex)
    return broadcast(warp, area)


@device_function
def _move_vertices(warp: Warp, tables: SnapTables, vertex_count: int) -> bool:
    """Move each vertex to its chosen position. Returns whether any went as far as one round allows."""
    at_limit_count = 0
    for index in range(warp.lane, vertex_count, warp.size):
        vertex = vertex_at(tables, index)
        chosen = position_at(tables, index, vertex.chosen_position[0])
        at_limit_count += max(abs(vertex.x[0] - chosen.x), abs(vertex.y[0] - chosen.y)) == MOVE_RADIUS
        vertex.x[0] = chosen.x
        vertex.y[0] = chosen.y
    return warp_sum(warp, at_limit_count) != 0


@device_function
def _write_ring(tables: SnapTables, vertex_count: int) -> int:
    """Copy the vertices to `ring_x` and `ring_y`, without those at which the ring does not turn. Returns how many."""
    last = vertex_at(tables, vertex_count - 1)
    previous_x = last.x[0]
    previous_y = last.y[0]
    size = 0
    for index in range(vertex_count):
        vertex = vertex_at(tables, index)
        following = vertex_at(tables, index_after(index, vertex_count))
        if turn(previous_x, previous_y, vertex.x[0], vertex.y[0], following.x[0], following.y[0]) != 0:
            previous_x = vertex.x[0]
            previous_y = vertex.y[0]
            tables.ring_x[size] = previous_x
            tables.ring_y[size] = previous_y
            size += 1
    return size


@device_function
def snap_cycle(frame: FrameView, warp: Warp, cycle: ChordCycle, tables: SnapTables, triangle_price: int) -> Ring:
    """Turn a cycle of chords into a ring with whole coordinates, which has no vertices if no positions fit.

    `triangle_price` is in the fixed point of costs, and says how small a gain in area is worth another round. The ring
    lies in `tables`, so it lasts until the next call.
    """
    place_vertices(warp, cycle, tables)
    if warp.lane == 0:
        list_obstacles(cycle, tables)
    barrier()

    best_area = INFINITE
    start_vertex = 0
    while True:
        for index in range(cycle.size):
            list_positions(frame, warp, cycle, tables, index)
        barrier()

        area = _choose_positions(warp, tables, cycle.size, start_vertex, _ANY_POSITION)
        if area == _NOT_CLOSED:
            # That path is still a good guess far from its ends. So fix the opposite vertex, and go round from there.
            start_vertex = (start_vertex + cycle.size // 2) % cycle.size
            start_position = vertex_at(tables, start_vertex).chosen_position[0]
            area = _choose_positions(warp, tables, cycle.size, start_vertex, start_position)
        if area >= best_area:
            break

        may_go_on = _move_vertices(warp, tables, cycle.size)
        gain = best_area - area
        best_area = area
        if not may_go_on or gain <= area_of_cost(triangle_price) // _MIN_GAIN_DIVISOR:
            break

    size = 0
    if warp.lane == 0 and best_area < INFINITE:
        size = _write_ring(tables, cycle.size)
    return Ring(tables.ring_x, tables.ring_y, broadcast(warp, size))
