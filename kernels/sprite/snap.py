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
position of one vertex to a position of the next is allowed if it does so. It costs the area that the edge sweeps
over as its ends move. The shortest path round the ring, found as in Viterbi's algorithm, then picks the positions with
the least area. The vertices move there, and that is repeated while it helps.

Only an edge's own obstacles are tested, so the caller must still validate the ring. The method is gpubake's own.
"""

import numpy as np

from gpubake.kernels.dsl import INFINITE, Warp, assume_int32, barrier, broadcast, device_function, warp_sum
from gpubake.kernels.sprite.geometry import cross, index_after, index_before, turn
from gpubake.kernels.sprite.layout import FrameView, Ring, area_of_cost
from gpubake.kernels.sprite.positions import ChordCycle, list_obstacles, list_positions, place_vertices
from gpubake.kernels.sprite.snap_tables import (
    MOVE_RADIUS,
    PADDED_POSITIONS,
    UNUSABLE,
    Positions,
    SnapTables,
    Tangents,
    edge_vector,
    positions_at,
    vertex_at,
)

# A path is 32 bits, `swept area << _POSITION_BITS | the position at which it ends`. So `min` finds the best, and breaks
# ties by index. One edge changes a path by less than 2 ** 26, even in the largest frame.
_POSITION_BITS = 5
_POSITION_MASK = (1 << _POSITION_BITS) - 1
_PATH_LIMIT = 1 << 29  # a path above this counts as none, and none goes below its negative
_NO_PATH = 1 << 30

_ANY_POSITION = -1
_NOT_CLOSED = INFINITE + 1  # in place of the area of a path that ends at another position than it began at
_MIN_GAIN_DIVISOR = 32  # another round follows only if the last saved more than a triangle's price divided by this


@device_function
def _clears(tangents: Tangents, position: int, move_x: int, move_y: int) -> bool:
    """Whether the edge from a position has its tangent on the inner side, once the edge's end has made a move."""
    gained = cross(move_x, move_y, tangents.x[position], tangents.y[position])
    return bool(np.int32(tangents.clearance[position] + gained) >= 0)


@device_function
def _best_path_to(sources: Positions, edge_x: int, edge_y: int, move_x: int, move_y: int) -> int:
    """The best path that goes on from any of a vertex's positions to one position of the next vertex.

    The edge between the two vertices is (edge_x, edge_y), and that position moves its end by (move_x, move_y). The
    result ends in the source's position, and is above _PATH_LIMIT if no step is allowed.
    """
    # This is the hottest loop of snapping. It has a fixed length, no branch and 32 bits, and so becomes vector code.
    best_path = np.int32(_NO_PATH)
    for source in range(PADDED_POSITIONS):
        clears_ahead = _clears(sources.ahead, source, move_x, move_y)
        clears_behind = _clears(sources.behind, source, move_x, move_y)
        swept_area = cross(sources.move_x[source], sources.move_y[source], edge_x + move_x, edge_y + move_y)
        path = np.int32(sources.path[source] + (swept_area << _POSITION_BITS))
        best_path = min(best_path, path if clears_ahead & clears_behind else np.int32(_NO_PATH))
    return int(best_path) + (cross(move_x, move_y, edge_x, edge_y) << _POSITION_BITS)


@device_function
def _trace_best_path(tables: SnapTables, vertex_count: int, start_vertex: int) -> int:
    """Follow the best path back from its end at `start_vertex`, and note each vertex's `chosen_position`.

    One lane calls this. Returns the doubled area that the moves add, or _NOT_CLOSED, or INFINITE if there is no path.
    """
    best_path = _NO_PATH
    for position in range(PADDED_POSITIONS):
        best_path = min(best_path, positions_at(tables, start_vertex).path[position])
    if best_path == _NO_PATH:
        return INFINITE

    vertex_index = start_vertex
    end_position = best_path & _POSITION_MASK
    position = end_position
    for _ in range(vertex_count):
        position = positions_at(tables, vertex_index).previous[position]
        vertex_index = index_before(vertex_index, vertex_count)
        vertex_at(tables, vertex_index).chosen_position[0] = position
    return best_path >> _POSITION_BITS if position == end_position else _NOT_CLOSED


@device_function
def _choose_positions(warp: Warp, tables: SnapTables, vertex_count: int, start_vertex: int, start_position: int) -> int:
    """Choose a position for every vertex, by a shortest path from `start_vertex` round to it. A lane takes a position.

    The path begins and ends at `start_position`. If that is _ANY_POSITION, its two ends may differ. Returns the doubled
    area that the moves add to the ring, or _NOT_CLOSED if they do differ, or INFINITE if there is no path.
    """
    is_start_free = start_position == _ANY_POSITION
    for position in range(warp.lane, PADDED_POSITIONS, warp.size):
        may_start = is_start_free or position == start_position
        positions_at(tables, start_vertex).path[position] = position if may_start else _NO_PATH
    barrier()

    source_vertex = start_vertex
    for _ in range(vertex_count):
        target_vertex = index_after(source_vertex, vertex_count)
        sources = positions_at(tables, source_vertex)
        targets = positions_at(tables, target_vertex)
        edge_x, edge_y = edge_vector(tables, source_vertex, target_vertex)
        for position in range(warp.lane, PADDED_POSITIONS, warp.size):
            may_end = target_vertex != start_vertex or is_start_free or position == start_position
            path = _NO_PATH
            if may_end and targets.ahead.clearance[position] != UNUSABLE:
                move_x = assume_int32(targets.move_x[position])
                move_y = assume_int32(targets.move_y[position])
                path = max(_best_path_to(sources, edge_x, edge_y, move_x, move_y), -_PATH_LIMIT)
            targets.previous[position] = path & _POSITION_MASK
            targets.path[position] = (path & ~_POSITION_MASK) | position if path <= _PATH_LIMIT else _NO_PATH
        barrier()
        source_vertex = target_vertex

    added_area = 0
    if warp.lane == 0:
        added_area = _trace_best_path(tables, vertex_count, start_vertex)
    return broadcast(warp, added_area)


@device_function
def _move_vertices(warp: Warp, tables: SnapTables, vertex_count: int) -> bool:
    """Move each vertex to its chosen position. Returns whether any went as far as one round allows."""
    at_limit_count = 0
    for index in range(warp.lane, vertex_count, warp.size):
        vertex = vertex_at(tables, index)
        positions = positions_at(tables, index)
        move_x = positions.move_x[vertex.chosen_position[0]]
        move_y = positions.move_y[vertex.chosen_position[0]]
        at_limit_count += max(abs(move_x), abs(move_y)) == MOVE_RADIUS
        vertex.x[0] += move_x
        vertex.y[0] += move_y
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

    is_snapped = False
    start_vertex = 0
    while True:
        for index in range(cycle.size):
            list_positions(frame, warp, cycle, tables, index)
        barrier()

        added_area = _choose_positions(warp, tables, cycle.size, start_vertex, _ANY_POSITION)
        if added_area == _NOT_CLOSED:
            # That path is still a good guess far from its ends. So fix the opposite vertex, and go round from there.
            start_vertex = (start_vertex + cycle.size // 2) % cycle.size
            start_position = vertex_at(tables, start_vertex).chosen_position[0]
            added_area = _choose_positions(warp, tables, cycle.size, start_vertex, start_position)
        # The rounded corners may cut into the outline, so the first round is taken whatever it adds.
        saved_area = -added_area if is_snapped else INFINITE
        if added_area >= INFINITE or saved_area <= 0:
            break

        is_snapped = True
        may_go_on = _move_vertices(warp, tables, cycle.size)
        if not may_go_on or saved_area <= area_of_cost(triangle_price) // _MIN_GAIN_DIVISOR:
            break

    size = 0
    if warp.lane == 0 and is_snapped:
        size = _write_ring(tables, cycle.size)
    return Ring(tables.ring_x, tables.ring_y, broadcast(warp, size))
