"""The flat arrays in which the host hands tasks to the bounds kernel, and the kernel's views of them.

The kernel finds the AABBs round skinned vertices while an animation plays. A *task* has three *parts*:

- An *armature* is a tree of nodes with the *shapes* that they move. A shape is some vertices that get one box together.
- A *clip* is an animation. It has three *tracks* of keys for each node that it moves: translation, rotation and scale.
- A *sampling* says which tracks move each node, and has the *samples*: the times at which to pose the armature.

Each part is a run of int32 and a run of float32.

                int32                                            float32
    armature    the number of nodes, the number of shapes        each node's rest matrix, as 4 columns of 3
                each node's parent, or NO_PARENT
                for each shape, where its ints and its floats
                  start, counted from the armature's own
                the shapes                                       the shapes

    shape       the number of vertices; 1 if it has a BVH        ENTRY_FLOATS for each entry
                each cell's first entry, then the entry count
                each entry's node

    clip        the number of keys                               each key's time, in seconds
                each track's first key, then the key count       each key's value, as KEY_FLOATS

    sampling    each node's first track, or NO_TRACK             each sample's time, in seconds

A shape's *cells* are its vertices, and then the small, the medium and the large groups of its BVH (see `shape.py`). A
cell has an *entry* for each node that moves it, in that node's space:

    of a vertex    x, y and z, each times the weight; the weight; two floats that are not used
    of a group     the centre of a box; half of its size
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, pointer_at

Scalar = Any
"""A 32-bit float in a kernel."""

ScalarTriple = tuple[Scalar, Scalar, Scalar]
"""An x, y and z that are used one by one. A `Float3` is for those that are computed at once."""

# A constant of another type would widen the arithmetic, and differently in the Python that simulates a GPU.
ZERO = np.float32(0)
ONE = np.float32(1)
TWO = np.float32(2)
INFINITY = np.float32(np.inf)

ROUNDING_SLACK = np.float32(1e-5)
"""A BVH's box is grown by this fraction of its coordinates, which is far more than rounding can move a vertex."""

BRANCHING = 8
"""How many vertices make a small group of the BVH, and how many groups make one of the next size."""

NO_PARENT = -1
NO_TRACK = -1

ARMATURE_HEADER_INTS = 2  # the numbers of nodes and of shapes
REST_MATRIX_FLOATS = 12
ENTRY_FLOATS = 6
KEY_FLOATS = 4  # a quaternion's x, y, z and w. A translation or a scale leaves the last unused
BOX_FLOATS = 6  # of a result: the least x, y and z, and then the greatest

# In a lane's working memory, boxes and matrices are float3s, each of which takes four floats.
SCRATCH_BOX_FLOATS = 2 * 4
SCRATCH_MATRIX_FLOATS = 4 * 4


class BoundsBatch(NamedTuple):
    """The arguments of one launch of the bounds kernel. All are flat device arrays."""

    items: Any  # int64: the fields of a `BoundsItem` for each item
    ints: Any  # int32: those of all parts, one part after another
    floats: Any  # float32: those of all parts, one part after another
    boxes_out: Any  # float32: BOX_FLOATS for each shape of each item


class BoundsItem(NamedTuple):
    """The work of one warp: a range of the samples of one task.

    In the kernel each field is an integer. On the host it is a column, with that integer for every item of a batch.
    """

    # Where the task's parts start in `BoundsBatch.ints` and `BoundsBatch.floats`.
    armature_ints: Any
    armature_floats: Any
    clip_ints: Any
    clip_floats: Any
    sampling_ints: Any
    sampling_floats: Any

    first_sample: Any
    end_sample: Any  # one past the last
    first_output: Any  # where its boxes start in `BoundsBatch.boxes_out`
    overshoot: Any  # 1 or 0, as in `ClipView`


_ITEM_INTS = len(BoundsItem._fields)


class ArmatureView(NamedTuple):
    """An armature in device memory."""

    ints: IntPointer
    floats: FloatPointer


class ShapeView(NamedTuple):
    """A shape in device memory."""

    vertex_count: int
    has_bvh: int  # 1 or 0
    cell_starts: IntPointer  # each cell's first entry, then the entry count. The entries' nodes follow
    entries: FloatPointer


class ClipView(NamedTuple):
    """A clip in device memory, and the way to interpolate it."""

    track_starts: IntPointer  # each track's first key, then the key count
    key_times: FloatPointer
    key_values: FloatPointer
    overshoot: int  # 1 to extrapolate past the later key, as the 2026.08 engine's baker does a reversed clip; else 0


@device_function
def read_int(ints: IntPointer, index: int) -> int:
    """Read an int32 as an int64, so that Numba need not compile the functions that are given it for both types."""
    return ints[index] + 0


@device_function
def read_triple(floats: FloatPointer, offset: int) -> ScalarTriple:
    """Read the three floats from `offset` on."""
    return floats[offset], floats[offset + 1], floats[offset + 2]


@device_function
def read_item(batch: BoundsBatch, index: int) -> BoundsItem:
    """Read one row of a batch's table of items."""
    row = pointer_at(batch.items, index * _ITEM_INTS)
    return BoundsItem(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9])


@device_function
def view_armature(batch: BoundsBatch, item: BoundsItem) -> ArmatureView:
    """Find an item's armature in its batch."""
    return ArmatureView(pointer_at(batch.ints, item.armature_ints), pointer_at(batch.floats, item.armature_floats))


@device_function
def view_clip(batch: BoundsBatch, item: BoundsItem) -> ClipView:
    """Find an item's clip in its batch."""
    ints = pointer_at(batch.ints, item.clip_ints)
    key_times = pointer_at(batch.floats, item.clip_floats)
    key_count = read_int(ints, 0)
    return ClipView(pointer_at(ints, 1), key_times, pointer_at(key_times, key_count), item.overshoot)


@device_function
def count_nodes(armature: ArmatureView) -> int:
    """The number of nodes in an armature."""
    return read_int(armature.ints, 0)


@device_function
def count_shapes(armature: ArmatureView) -> int:
    """The number of shapes in an armature."""
    return read_int(armature.ints, 1)


@device_function
def parent_of(armature: ArmatureView, node: int) -> int:
    """The parent of a node, which is always an earlier node, or NO_PARENT."""
    return read_int(armature.ints, ARMATURE_HEADER_INTS + node)


@device_function
def view_shape(armature: ArmatureView, shape_index: int) -> ShapeView:
    """Find one of an armature's shapes."""
    offsets = pointer_at(armature.ints, ARMATURE_HEADER_INTS + count_nodes(armature) + 2 * shape_index)
    ints = pointer_at(armature.ints, read_int(offsets, 0))
    floats = pointer_at(armature.floats, read_int(offsets, 1))
    return ShapeView(vertex_count=read_int(ints, 0), has_bvh=ints[1], cell_starts=pointer_at(ints, 2), entries=floats)
