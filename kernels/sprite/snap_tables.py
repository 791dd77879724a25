"""The scratch memory for snapping a ring, which means moving its vertices to whole coordinates.

The ring goes round an *outline*, which is a border of the mask. Each vertex has a few *positions* to choose from. Each
edge has *obstacles*: the points of the outline that it must keep on its inner (right-hand) side. The module `positions`
fills these tables. The module `snap` makes the choice, as the *path* through one position of each vertex that gives the
ring the least area.

A word is one integer of the scratch memory, and an `IntCell` is a pointer to one word.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import IntPointer, as_ints, assume_int32, device_function, pointer_at
from gpubake.kernels.sprite.layout import IntCell

MOVE_RADIUS = 2  # how far a vertex can move along each axis in one round
SQUARE_SIDE = 2 * MOVE_RADIUS + 1

MAX_POSITIONS = SQUARE_SIDE * SQUARE_SIDE - 4
"""The 21 places of a square without its corners. With 13, a frame's mesh would be worse by the worth of 0.013
triangles; with 49 it would be better by 0.005, and take twice the time. `snap` has five bits for a position."""

PADDED_POSITIONS = 24
"""MAX_POSITIONS, rounded up to fill whole vector registers. The positions past the real ones are UNUSABLE."""

UNUSABLE = -(1 << 30)
"""Both clearances of a position that no edge can leave."""

NO_SPLIT = -1
"""The `split` of a convex vertex."""


class SnapTables(NamedTuple):
    """The scratch memory for snapping one ring."""

    vertices: IntPointer  # VERTEX_WORDS for each vertex
    positions: IntPointer  # POSITION_WORDS for each vertex
    obstacles: IntPointer  # indices of outline points, edge after edge
    ring_x: IntPointer  # the result
    ring_y: IntPointer


class SnapVertex(NamedTuple):
    """A row of the table of vertices."""

    x: IntCell
    y: IntCell
    split: IntCell  # if the vertex is concave, the last outline point that can be an obstacle of the edge before it
    first_obstacle: IntCell  # of the edge that leaves the vertex
    end_obstacle: IntCell
    chosen_position: IntCell


class Tangents(NamedTuple):
    """For each position of a vertex, the vector to the outermost obstacle of its edge, either ahead or behind."""

    x: IntPointer
    y: IntPointer
    clearance: IntPointer  # the cross product of the way from there to the next vertex, and the tangent; or UNUSABLE


class Positions(NamedTuple):
    """The positions of one vertex. Each column has PADDED_POSITIONS 32-bit integers, so a CPU takes several at once.

    An edge that has both tangents of its position on its inner side has all its obstacles there.
    """

    move_x: IntPointer  # from the vertex to the position
    move_y: IntPointer
    path: IntPointer  # the best path to here, as `snap` encodes it
    previous: IntPointer  # that path's position at the vertex before
    ahead: Tangents
    behind: Tangents


_POSITION_COLUMNS = 10

VERTEX_WORDS = len(SnapVertex._fields)
POSITION_WORDS = _POSITION_COLUMNS * PADDED_POSITIONS // 2


@device_function
def vertex_at(tables: SnapTables, index: int) -> SnapVertex:
    """Pointers to the fields of one vertex."""
    row = pointer_at(tables.vertices, assume_int32(index * VERTEX_WORDS))
    return SnapVertex(
        x=row,
        y=pointer_at(row, 1),
        split=pointer_at(row, 2),
        first_obstacle=pointer_at(row, 3),
        end_obstacle=pointer_at(row, 4),
        chosen_position=pointer_at(row, 5),
    )


@device_function
def _tangents_in(columns: IntPointer) -> Tangents:
    """Three columns that follow one another."""
    return Tangents(columns, pointer_at(columns, PADDED_POSITIONS), pointer_at(columns, 2 * PADDED_POSITIONS))


@device_function
def positions_at(tables: SnapTables, vertex_index: int) -> Positions:
    """Pointers to the columns of one vertex's positions."""
    columns = as_ints(pointer_at(tables.positions, assume_int32(vertex_index * POSITION_WORDS)))
    return Positions(
        move_x=columns,
        move_y=pointer_at(columns, PADDED_POSITIONS),
        path=pointer_at(columns, 2 * PADDED_POSITIONS),
        previous=pointer_at(columns, 3 * PADDED_POSITIONS),
        ahead=_tangents_in(pointer_at(columns, 4 * PADDED_POSITIONS)),
        behind=_tangents_in(pointer_at(columns, 7 * PADDED_POSITIONS)),
    )


@device_function
def edge_vector(tables: SnapTables, vertex_index: int, next_index: int) -> tuple[int, int]:
    """The x and y of the way from one vertex to the next, before either moves."""
    vertex = vertex_at(tables, vertex_index)
    following = vertex_at(tables, next_index)
    return assume_int32(following.x[0] - vertex.x[0]), assume_int32(following.y[0] - vertex.y[0])
