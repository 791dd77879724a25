"""Moves a cycle's corners to whole coordinates, all at once, so that the cover stays sound and is smallest.

Rounding corner by corner would cost a small sprite about half a triangle. Here each vertex has a few spots to choose
from, and a shortest path round the ring picks one for each. The spots then move with the result, while it improves.
"""

from gpubake.kernels.dsl import (
    INFINITE,
    IntPointer,
    Warp,
    assume_int32,
    ballot,
    barrier,
    broadcast,
    device_function,
    pointer_at,
    popcount,
    unsigned_divide,
    warp_sum,
)
from gpubake.kernels.sprite.geometry import cross, turn
from gpubake.kernels.sprite.layout import FINE, PADDING, FrameView
from gpubake.kernels.sprite.lines import bend_at, line_at
from gpubake.kernels.sprite.workspace import (
    AFT_X,
    AFT_Y,
    AT_X,
    AT_Y,
    CHOSEN,
    DX,
    DY,
    END,
    FORE_X,
    FORE_Y,
    PATH,
    SPLIT,
    SPOT_COLUMNS,
    SPOT_COUNT,
    SPOT_X,
    SPOT_Y,
    SPOTS,
    START,
    VERTEX_COLUMNS,
    WALL_END,
    WALL_FIRST,
    Lattice,
    Lines,
)

_SPOT_BITS = 5
_REACH = 2
_SIDE = 2 * _REACH + 1
_OPEN = INFINITE + 1
_WORTH_A_ROUND = 32  # the spots move on while a round saves this fraction of a triangle's price


@device_function
def _vertex_at(lattice: Lattice, index: int) -> IntPointer:
    return pointer_at(lattice.vertices, assume_int32(index * VERTEX_COLUMNS))


@device_function
def _spot_at(lattice: Lattice, vertex: int, index: int) -> IntPointer:
    return pointer_at(lattice.spots, assume_int32((vertex * SPOTS + index) * SPOT_COLUMNS))


@device_function
def _depth(lines: Lines, line: IntPointer, point: int) -> int:
    """How far an outline point lies on the inner side of a line, times the line's length."""
    return cross(line[DX], line[DY], lines.x[point] - lines.x[line[START]], lines.y[point] - lines.y[line[START]])


@device_function
def _round_corners(warp: Warp, lines: Lines, lattice: Lattice, size: int, edges: int) -> None:
    """Put each vertex at its corner, rounded. Vertex `i` is where the edge on `cycle[i]` begins. A lane a vertex.

    At a convex corner both edges answer for the outline around it. At a concave one they divide it at `SPLIT`.
    """
    for index in range(warp.lane, edges, warp.size):
        before, line = line_at(lines, lines.cycle[(index or edges) - 1]), line_at(lines, lines.cycle[index])
        vertex, bend = _vertex_at(lattice, index), before[DX] * line[DY] - before[DY] * line[DX]
        along = _depth(lines, line, before[END])
        vertex[AT_X] = lines.x[before[END]] + (2 * along * before[DX] + bend) // (2 * bend)
        vertex[AT_Y] = lines.y[before[END]] + (2 * along * before[DY] + bend) // (2 * bend)
        vertex[SPLIT] = -1
        if bend < 0:
            point = before[END]
            last = point + (line[START] - point) % size
            length, before_length = abs(line[DX]) + abs(line[DY]), abs(before[DX]) + abs(before[DY])
            while point < last and (
                _depth(lines, before, point + 1) * length > _depth(lines, line, point + 1) * before_length
            ):
                point += 1
            vertex[SPLIT] = point % size
    barrier()


@device_function
def _list_walls(lines: Lines, lattice: Lattice, size: int, edges: int) -> None:
    """Give each edge the outline points that it must keep on its inner side."""
    walls = 0
    for index in range(edges):
        following = index + 1 if index + 1 < edges else 0
        line, vertex = line_at(lines, lines.cycle[index]), _vertex_at(lattice, index)
        first = vertex[SPLIT] + 1
        if vertex[SPLIT] < 0:
            first = line_at(lines, lines.cycle[(index or edges) - 1])[START]
        last = split = _vertex_at(lattice, following)[SPLIT]
        if split < 0:
            last = line_at(lines, lines.cycle[following])[END]
        first = (first - 1) % size + 1
        last = first + (last - first) % size
        if vertex[SPLIT] < 0 and split < 0 and edges == 3:
            last = first + size - 1
        vertex[WALL_FIRST] = walls
        # Each point is a wall of three edges at most. The bound keeps a degenerate cycle within `walls` too.
        for point in range(first, min(last + 1, first + 3 * (size + edges) - walls)):
            if (point == first or point == last or bend_at(lines, point) > 0) and _depth(lines, line, point) >= 0:
                lattice.walls[walls] = point
                walls += 1
        vertex[WALL_END] = walls


@device_function
def _list_spots(frame: FrameView, warp: Warp, lines: Lines, lattice: Lattice, index: int) -> None:
    """List a vertex's spots. A lane a spot.

    The edge that leaves a spot must pass outside `FORE` and, looking back, `AFT`.
    """
    vertex, line = _vertex_at(lattice, index), line_at(lines, lines.cycle[index])
    dx, dy, split = assume_int32(line[DX]), assume_int32(line[DY]), assume_int32(vertex[SPLIT])
    count = 0
    for first in range(0, SPOTS, warp.size):
        number = first + warp.lane
        cell = assume_int32(
            number + 1 + (number >= _SIDE - 2) + (number >= SPOTS - _SIDE + 2)
        )  # passes over the corners
        row = unsigned_divide(cell, _SIDE)
        x = assume_int32(vertex[AT_X] + cell - row * _SIDE - _REACH)
        y = assume_int32(vertex[AT_Y] + row - _REACH)
        is_free = (
            number < SPOTS and min(x, y, assume_int32(frame.width - x), assume_int32(frame.height - y)) >= -PADDING
        )
        if split >= 0 and turn(lines.x[split], lines.y[split], lines.x[split + 1], lines.y[split + 1], x, y) > 0:
            is_free = False
        fore_x, fore_y, aft_x, aft_y = assume_int32(-dy), dx, assume_int32(-dy), dx
        for wall in range(vertex[WALL_FIRST], vertex[WALL_END] if is_free else 0):
            to_x, to_y = assume_int32(lines.x[lattice.walls[wall]] - x), assume_int32(lines.y[lattice.walls[wall]] - y)
            along = assume_int32(to_x * dx + to_y * dy)
            if along > 0 and cross(fore_x, fore_y, to_x, to_y) < 0:
                fore_x, fore_y = to_x, to_y
            elif along < 0 and cross(aft_x, aft_y, to_x, to_y) > 0:
                aft_x, aft_y = to_x, to_y
            elif along == 0 and cross(dx, dy, to_x, to_y) < 0:
                is_free = False
        is_free &= cross(fore_x, fore_y, aft_x, aft_y) >= 0
        free_lanes = ballot(warp, is_free)
        if is_free:
            spot = _spot_at(lattice, index, count + popcount(free_lanes & (1 << warp.lane) - 1))
            spot[SPOT_X], spot[SPOT_Y] = x, y
            spot[FORE_X], spot[FORE_Y], spot[AFT_X], spot[AFT_Y] = fore_x, fore_y, aft_x, aft_y
        count += popcount(free_lanes)
    if warp.lane == 0:
        vertex[SPOT_COUNT] = count


@device_function
def _walk_back(lattice: Lattice, edges: int, start: int) -> int:
    """Mark the spots of the best path as `CHOSEN`. Returns its area; `_OPEN` if its ends differ; NEVER for no path."""
    last, best = 0, INFINITE
    for spot in range(_vertex_at(lattice, start)[SPOT_COUNT]):
        if _spot_at(lattice, start, spot)[PATH] < best:
            last, best = spot, _spot_at(lattice, start, spot)[PATH]
    if best == INFINITE:
        return INFINITE
    vertex, chosen = start, last
    for _ in range(edges):
        chosen = _spot_at(lattice, vertex, chosen)[PATH] & (1 << _SPOT_BITS) - 1
        vertex = (vertex or edges) - 1
        _vertex_at(lattice, vertex)[CHOSEN] = chosen
    return best >> _SPOT_BITS if chosen == last else _OPEN


@device_function
def _lap(warp: Warp, lattice: Lattice, edges: int, start: int, fixed: int) -> int:
    """Choose a spot for every vertex, going round from `start`. A lane a spot. Returns the area, or NEVER.

    With `fixed` at -1 the path need not close, which gives a good guess for the vertices far from `start`.
    """
    first = _vertex_at(lattice, start)
    origin_x, origin_y = first[AT_X], first[AT_Y]
    for spot in range(warp.lane, first[SPOT_COUNT], warp.size):
        _spot_at(lattice, start, spot)[PATH] = 0 if fixed < 0 or spot == fixed else INFINITE
    barrier()
    source = start
    for _ in range(edges):
        target = source + 1 if source + 1 < edges else 0
        for spot in range(warp.lane, _vertex_at(lattice, target)[SPOT_COUNT], warp.size):
            to = _spot_at(lattice, target, spot)
            best = INFINITE
            if target != start or fixed < 0 or spot == fixed:
                x, y = to[SPOT_X], to[SPOT_Y]
                for index in range(_vertex_at(lattice, source)[SPOT_COUNT]):
                    at = _spot_at(lattice, source, index)
                    dx, dy = x - at[SPOT_X], y - at[SPOT_Y]
                    clear = (cross(dx, dy, at[FORE_X], at[FORE_Y]) >= 0) & (cross(dx, dy, at[AFT_X], at[AFT_Y]) >= 0)
                    area = cross(x - origin_x, y - origin_y, dx, dy)
                    path = ((at[PATH] >> _SPOT_BITS) + area << _SPOT_BITS) + index
                    best = min(best, path if clear & (at[PATH] < INFINITE) else INFINITE)
            to[PATH] = best
        barrier()
        source = target

    return broadcast(warp, _walk_back(lattice, edges, start) if warp.lane == 0 else 0)


@device_function
def _collect(lattice: Lattice, edges: int) -> int:
    """Copy the vertices to `x` and `y`, without those at which the ring does not turn. Returns how many."""
    kept = 0
    for index in range(edges):
        before = _vertex_at(lattice, edges - 1)
        x, y = (lattice.x[kept - 1], lattice.y[kept - 1]) if kept else (before[AT_X], before[AT_Y])
        vertex, after = _vertex_at(lattice, index), _vertex_at(lattice, index + 1 if index + 1 < edges else 0)
        if turn(x, y, vertex[AT_X], vertex[AT_Y], after[AT_X], after[AT_Y]):
            lattice.x[kept], lattice.y[kept] = vertex[AT_X], vertex[AT_Y]
            kept += 1
    return kept


@device_function
def snap_cycle(frame: FrameView, warp: Warp, lines: Lines, lattice: Lattice, size: int, edges: int, price: int) -> int:
    """Turn `lines.cycle` into a ring in `lattice.x` and `y`. Returns its size; 0 if no spots fit."""
    _round_corners(warp, lines, lattice, size, edges)
    if warp.lane == 0:
        _list_walls(lines, lattice, size, edges)
    barrier()
    best, start = INFINITE, 0
    while True:
        for index in range(edges):
            _list_spots(frame, warp, lines, lattice, index)
        barrier()
        area = _lap(warp, lattice, edges, start, -1)
        if area == _OPEN:
            start = (start + edges // 2) % edges
            area = _lap(warp, lattice, edges, start, _vertex_at(lattice, start)[CHOSEN])
        if area >= best:
            break
        stretched = 0
        for index in range(warp.lane, edges, warp.size):
            vertex = _vertex_at(lattice, index)
            spot = _spot_at(lattice, index, vertex[CHOSEN])
            stretched += max(abs(vertex[AT_X] - spot[SPOT_X]), abs(vertex[AT_Y] - spot[SPOT_Y])) == _REACH
            vertex[AT_X], vertex[AT_Y] = spot[SPOT_X], spot[SPOT_Y]
        gain, best = best - area, area
        if warp_sum(warp, stretched) == 0 or gain <= (price >> FINE) // _WORTH_A_ROUND:
            break
    return broadcast(warp, _collect(lattice, edges) if warp.lane == 0 and best < INFINITE else 0)
