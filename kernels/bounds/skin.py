"""Grows a box round a shape in one pose, on the device, and skins as few of its vertices as it can.

A *shape* is some skinned vertices that get one box together. A *node* is a bone that moves them, and a *pose* is the
matrices of all nodes at one time. Each lane has a pose and a box of its own.

The shape's BVH has three levels of *groups*: small ones of BRANCHING vertices, medium ones of as many small groups, and
large ones of as many medium groups. A *cell* is a vertex or a group, and has an *entry* for each node that moves it.

A skinned vertex is a weighted mean of the places where each of its nodes would put it, and a mean of points inside a
box is inside that box. A group of the shape's BVH has a box for each node that moves any of its vertices. So if all of
those land inside the box found so far, no vertex of the group can grow it, and the group is skipped.

    +-- the box found so far -----------+
    |   +-----+                         |      A and B are one group's boxes, each moved by its node.
    |   |  A  | . . . +-----+           |      The group's vertices (.) lie in or between them.
    |   +-----+ . . . |  B  |           |
    |                 +-----+           |
    +-----------------------------------+

The box always ends up exactly as if every vertex had been skinned, in whatever order the poses come. The method is
gpubake's own.
"""

from typing import NamedTuple

from gpubake.kernels.bounds.layout import (
    BRANCHING,
    ENTRY_FLOATS,
    ROUNDING_SLACK,
    ZERO,
    Scalar,
    ScalarTriple,
    ShapeView,
    read_int,
    read_triple,
)
from gpubake.kernels.bounds.pose import LanePose, WorldMatrix, load_world_matrix, transform_point, transform_vector
from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, pointer_at
from gpubake.kernels.float3 import (
    Float3,
    absolute,
    add,
    both_at_most,
    load,
    make_float3,
    maximum,
    minimum,
    multiply,
    store,
    subtract,
)

# The two float3s of a box in scratch.
_LOW = 0
_HIGH = 1

_SEED_STEP = 2 * BRANCHING  # seeding takes one vertex of every other small group


class _PosedShape(NamedTuple):
    """A shape in one lane's pose, and that lane's box round it."""

    cell_starts: IntPointer  # each cell's first entry, then the entry count
    entry_nodes: IntPointer
    entries: FloatPointer
    pose: LanePose
    box: FloatPointer  # the box found so far: two float3s, with the stride of `pose`


class _CellCounts(NamedTuple):
    """How many cells of each kind a shape has, in their stored order. Without a BVH it has no groups."""

    vertices: int
    small_groups: int
    medium_groups: int
    large_groups: int


class _VertexEntry(NamedTuple):
    """One node's influence on a vertex."""

    weighted_point: ScalarTriple  # the vertex in the node's space, times the weight
    weight: Scalar


class _GroupEntry(NamedTuple):
    """The box round those vertices of a group that one node moves, in that node's space."""

    centre: ScalarTriple
    half_size: ScalarTriple


@device_function
def _read_vertex_entry(shape: _PosedShape, entry: int) -> _VertexEntry:
    """Read an entry whose cell is a vertex."""
    floats = pointer_at(shape.entries, ENTRY_FLOATS * entry)
    return _VertexEntry(read_triple(floats, 0), floats[3])


@device_function
def _read_group_entry(shape: _PosedShape, entry: int) -> _GroupEntry:
    """Read an entry whose cell is a group."""
    floats = pointer_at(shape.entries, ENTRY_FLOATS * entry)
    return _GroupEntry(read_triple(floats, 0), read_triple(floats, 3))


@device_function
def _world_half_size(matrix: WorldMatrix, half_size: ScalarTriple) -> Float3:
    """Half the size of the AABB round a box that a matrix has moved, with slack for the rounding of the translation."""
    magnitudes = WorldMatrix(
        absolute(matrix.x_axis), absolute(matrix.y_axis), absolute(matrix.z_axis), absolute(matrix.translation)
    )
    return add(transform_vector(magnitudes, half_size), multiply(magnitudes.translation, ROUNDING_SLACK))


@device_function
def _is_group_inside(shape: _PosedShape, cell: int) -> bool:
    """Whether all boxes of the group in `cell` land inside the box found so far. It is False if any number is NaN."""
    low = load(shape.box, _LOW, shape.pose.stride)
    high = load(shape.box, _HIGH, shape.pose.stride)
    for entry in range(shape.cell_starts[cell], shape.cell_starts[cell + 1]):
        matrix = load_world_matrix(shape.pose, read_int(shape.entry_nodes, entry))
        local_box = _read_group_entry(shape, entry)
        centre = transform_point(matrix, local_box.centre)
        half_size = _world_half_size(matrix, local_box.half_size)
        if not both_at_most(low, subtract(centre, half_size), add(centre, half_size), high):
            return False
    return True


@device_function
def _grow_by_vertices(shape: _PosedShape, first_vertex: int, end_vertex: int, step: int) -> None:
    """Skin the vertices in `range(first_vertex, end_vertex, step)`, and grow the box round them.

    A vertex that is not finite leaves NaN in the box's high corner for good, which tells the host of it.
    """
    low = load(shape.box, _LOW, shape.pose.stride)
    high = load(shape.box, _HIGH, shape.pose.stride)
    zero_or_nan = make_float3(ZERO, ZERO, ZERO)

    vertex = first_vertex
    while vertex < end_vertex:  # a `range` with a step would cost a division
        point = make_float3(ZERO, ZERO, ZERO)
        for entry in range(shape.cell_starts[vertex], shape.cell_starts[vertex + 1]):
            matrix = load_world_matrix(shape.pose, read_int(shape.entry_nodes, entry))
            weighted_point, weight = _read_vertex_entry(shape, entry)
            point = add(point, add(transform_vector(matrix, weighted_point), multiply(matrix.translation, weight)))
        low = minimum(point, low)
        high = maximum(point, high)
        zero_or_nan = add(zero_or_nan, subtract(point, point))  # x - x is NaN unless x is finite
        vertex += step

    store(shape.box, _LOW, shape.pose.stride, low)
    store(shape.box, _HIGH, shape.pose.stride, add(high, zero_or_nan))


@device_function
def _count_groups(member_count: int) -> int:
    """How many groups the BVH makes of so many vertices, or of so many groups of the next smaller size."""
    return (member_count + BRANCHING - 1) // BRANCHING


@device_function
def _end_of_group(group: int, member_count: int) -> int:
    """One past the last member of a group, whose first is `group * BRANCHING`. The last group may not be full."""
    return min(group * BRANCHING + BRANCHING, member_count)


@device_function
def _count_cells(shape: ShapeView) -> _CellCounts:
    """Work out the size of each level of a shape's BVH."""
    small_groups = _count_groups(shape.vertex_count) if shape.has_bvh else 0
    medium_groups = _count_groups(small_groups)
    return _CellCounts(shape.vertex_count, small_groups, medium_groups, _count_groups(medium_groups))


@device_function
def _grow_through_bvh(shape: _PosedShape, counts: _CellCounts) -> None:
    """Walk down a shape's BVH, and grow the box by the vertices of each small group that may stick out of it."""
    first_small_cell = counts.vertices
    first_medium_cell = first_small_cell + counts.small_groups
    first_large_cell = first_medium_cell + counts.medium_groups

    # Where a whole level is a single group, the group above it has the same boxes, and is not worth a test.
    for large in range(counts.large_groups):
        if counts.medium_groups > 1 and _is_group_inside(shape, first_large_cell + large):
            continue
        for medium in range(large * BRANCHING, _end_of_group(large, counts.medium_groups)):
            if counts.small_groups > 1 and _is_group_inside(shape, first_medium_cell + medium):
                continue
            for small in range(medium * BRANCHING, _end_of_group(medium, counts.small_groups)):
                if not _is_group_inside(shape, first_small_cell + small):
                    _grow_by_vertices(shape, small * BRANCHING, _end_of_group(small, counts.vertices), 1)


@device_function
def grow_box(shape: ShapeView, pose: LanePose, box: FloatPointer, is_seeding: bool) -> None:
    """Grow a lane's box round a shape in that lane's pose. `box` is two float3s, with the stride of `pose`.

    With `is_seeding`, only a few vertices from all over the shape are taken. That cheaply gives an empty box nearly
    its full size, so that even the first pose skips most groups. A shape without a BVH has no use for it.
    """
    counts = _count_cells(shape)
    cell_count = counts.vertices + counts.small_groups + counts.medium_groups + counts.large_groups
    entry_nodes = pointer_at(shape.cell_starts, cell_count + 1)
    posed = _PosedShape(shape.cell_starts, entry_nodes, shape.entries, pose, box)

    has_groups = counts.small_groups != 0
    if is_seeding:
        _grow_by_vertices(posed, 0, counts.vertices if has_groups else 0, _SEED_STEP)
    elif has_groups:
        _grow_through_bvh(posed, counts)
    else:
        _grow_by_vertices(posed, 0, counts.vertices, 1)
