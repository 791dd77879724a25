"""The scratch memory for snapping a ring, which means moving its vertices to whole coordinates.

The ring goes round an *outline*, which is a border of the mask. Each vertex has a few *positions* to choose from. Each
edge has *obstacles*: the points of the outline that it must keep on its inner (right-hand) side. The module `positions`
fills these tables. The module `snap` makes the choice, as the *path* through one position of each vertex that gives the
ring the least area.

A word is one integer of the scratch memory, and an `IntCell` is a pointer to one word.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import IntPointer, assume_int32, device_function, pointer_at
from gpubake.kernels.sprite.layout import IntCell

MOVE_RADIUS = 2  # how far a vertex can move along each axis in one round
SQUARE_SIDE = 2 * MOVE_RADIUS + 1

MAX_POSITIONS = SQUARE_SIDE * SQUARE_SIDE - 4
"""The 21 places of a square without its corners. With 13, a frame's mesh would be worse by the worth of 0.013
triangles; with 49 it would be better by 0.005, and take twice the time."""

NO_SPLIT = -1
"""The `split` of a convex vertex."""


class SnapTables(NamedTuple):
    """The scratch memory for snapping one ring."""

    vertices: IntPointer  # VERTEX_WORDS for each vertex
    positions: IntPointer  # for each vertex, MAX_POSITIONS times POSITION_WORDS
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
    position_count: IntCell
    chosen_position: IntCell


class SnapPosition(NamedTuple):
    """A place that a vertex can take, with the two tangents from there to the obstacles of the edge that leaves it.

    The tangents are vectors to the outermost obstacle ahead and the outermost one behind. An edge that has both on its
    inner side has all obstacles there.
    """

    x: int
    y: int
    ahead_x: int
    ahead_y: int
    behind_x: int
    behind_y: int


VERTEX_WORDS = len(SnapVertex._fields)

_PATH_OFFSET = len(SnapPosition._fields)  # a position's row ends with the best path to it
POSITION_WORDS = _PATH_OFFSET + 1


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
        position_count=pointer_at(row, 5),
        chosen_position=pointer_at(row, 6),
    )


@device_function
def _position_row(tables: SnapTables, vertex_index: int, position_index: int) -> IntPointer:
    """The memory of one position of a vertex."""
    return pointer_at(tables.positions, assume_int32((vertex_index * MAX_POSITIONS + position_index) * POSITION_WORDS))


@device_function
def position_at(tables: SnapTables, vertex_index: int, position_index: int) -> SnapPosition:
    """Read one position of a vertex."""
    row = _position_row(tables, vertex_index, position_index)
    return SnapPosition(row[0], row[1], row[2], row[3], row[4], row[5])


@device_function
def store_position(tables: SnapTables, vertex_index: int, position_index: int, position: SnapPosition) -> None:
    """Write one position of a vertex."""
    row = _position_row(tables, vertex_index, position_index)
    row[0] = position.x
    row[1] = position.y
    row[2] = position.ahead_x
    row[3] = position.ahead_y
    row[4] = position.behind_x
    row[5] = position.behind_y


@device_function
def path_to(tables: SnapTables, vertex_index: int, position_index: int) -> IntCell:
    """The word that has the best path to one position of a vertex, or INFINITE if there is none.

    The path's area is in the high bits, and its position at the vertex before in the low bits.
    """
    return pointer_at(_position_row(tables, vertex_index, position_index), _PATH_OFFSET)
