"""Builds a BVH from the top down, a level at a time, on the CPU.

The triangles are kept in one array, the *order*, of which every node owns a *run*, from `first` up to `end`. A node
cuts its run in two by the surface area heuristic (SAH), and goes on cutting the part with the largest AABB until it has
four. A part that needs only one more cut is preferred. One of up to four triangles becomes a leaf, and a longer one a
node of the next level:

    level 0    [              root               ]
    level 1    [  node  ][leaf][   node    ][leaf]
    level 2    [leaf][lf]      [lf][lf][lf]

The runs of one level do not overlap, and the host numbers their children in order. So the BVH is the same for any
number of threads. A function that is marked `@per_lane` is a kernel in which each lane takes one item.

A node has four *slots* for children. It is 16 int32: four each for x, y and z, which pack a child's high and low bound
as two int16 in units of GRID_STEP, and four *links*. A link is a node's index, `~index` for a leaf, or 0 for no child.
A leaf has a slot for each triangle. `bvh` draws both layouts.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Scratch
from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, as_ints, device_function, pointer_at, sqrt
from gpubake.kernels.float4 import Float4, component, make_float4, maximum, minimum
from gpubake.kernels.maps.bvh import (
    AABB_PADDING,
    BVH,
    GRID_STEP,
    LEAF_AABB,
    LEAF_CORNERS,
    LEAF_FIRST_EDGES,
    LEAF_FLOATS,
    LEAF_INDICES,
    LEAF_SECOND_EDGES,
    LEAF_SIZES,
    LEAF_TRIANGLE_COUNT,
    MAX_DEPTH,
    NODE_FLOATS,
    NODE_LINKS,
)
from gpubake.kernels.maps.layout import WeldedMesh, triangle_positions
from gpubake.kernels.maps.sah import (
    AABB_FLOATS,
    SAH_SCRATCH_WORDS,
    BuildAABB,
    TriangleOrder,
    empty_aabb,
    half_area,
    load_aabb,
    partition_triangles,
    store_aabb,
    union,
)
from gpubake.kernels.maps.vector_math import ONE, TINY, ZERO, Vector, clamp, cross, dot, scale, sub
from gpubake.kernels.per_lane import per_lane

_STEPS_PER_UNIT = np.float32(1 / GRID_STEP)
_GRID_LIMIT = np.float32(0.999)  # the bounds of an AABB are cut off here, so that they fit in an int16
_MIN_SQUARED_AREA = np.float32(1e-14)  # of the parallelogram of a triangle's two edges, once the longer has length 1
_NO_SLOT = -1

# A child of only two leaves would be a node that is half empty. Its area counts so many times, so it is cut sooner.
_TWO_LEAVES_PRIORITY = np.float32(10)

# The scratch of `split_node`, in int64 words: two arrays of four AABBs, and then that of `partition_triangles`.
_CHILD_AABBS = 0
_CHILD_CENTRES = _CHILD_AABBS + 4 * AABB_FLOATS // 2
_SAH_SCRATCH = _CHILD_CENTRES + 4 * AABB_FLOATS // 2
_SPLIT_SCRATCH = Scratch(np.int64, _SAH_SCRATCH + SAH_SCRATCH_WORDS)

# What a thread takes at once.
_BOUND_BATCH_TRIANGLES = 1 << 19
_SPLIT_BATCH_TRIANGLES = 1 << 16
_FILL_BATCH_LEAVES = 1 << 16

_ALIGNMENT_BYTES = 128  # a pair of cache lines, which many CPUs fetch together


class _BoundTrianglesArgs(NamedTuple):
    mesh: WeldedMesh
    order: TriangleOrder


class _SplitNodesArgs(NamedTuple):
    order: TriangleOrder
    runs: Any  # (nodes, 2) int32: the first and the end of each node of this level
    capacity_below: int  # the most triangles of one child that the levels below are sure to have room for
    child_runs: Any  # (nodes, 4, 2) int32, zeroed beforehand: is given the run of each child
    nodes: Any  # (nodes, NODE_FLOATS) float32, zeroed beforehand: is given the AABB of each child


class _FillLeavesArgs(NamedTuple):
    mesh: WeldedMesh
    order: TriangleOrder
    runs: Any  # (leaves, 2) int32
    leaves: Any  # (leaves, LEAF_FLOATS) float32: is given all but each leaf's AABB


class _NodeChildren(NamedTuple):
    """The four slots of the node that is being split."""

    runs: IntPointer  # (4, 2) int32
    aabbs: FloatPointer  # (4, AABB_FLOATS): round each child's triangles
    centres: FloatPointer  # (4, AABB_FLOATS): round those triangles' doubled centres, `low + high` of each AABB


@device_function
def _as_float4(vector: Vector) -> Float4:
    """A float4 of x, y, z and 0."""
    return make_float4(vector[0], vector[1], vector[2], ZERO)


@per_lane
def bound_triangle(index: int, _: IntPointer, args: _BoundTrianglesArgs) -> None:
    """Write the AABB of the triangle at `index` in the order."""
    corners = triangle_positions(args.mesh, args.order.triangles[index])
    a = _as_float4(corners[0])
    b = _as_float4(corners[1])
    c = _as_float4(corners[2])
    aabb = BuildAABB(minimum(minimum(a, b), c), maximum(maximum(a, b), c))
    store_aabb(pointer_at(args.order.aabbs, 0), index, aabb)


@device_function
def _read_run(runs: IntPointer, index: int) -> tuple[int, int]:
    """Return the first and the end in row `index` of a (rows, 2) array."""
    return runs[2 * index] + 0, runs[2 * index + 1] + 0  # adding 0 makes Numba widen them to int64


@device_function
def _set_child(children: _NodeChildren, slot: int, order: TriangleOrder, first: int, end: int) -> None:
    """Make the triangles from `first` up to `end` the child in a slot, and work out its two AABBs."""
    aabb = empty_aabb()
    centres = empty_aabb()
    for index in range(first, end):
        triangle_aabb = load_aabb(order.aabbs, index)
        centre = triangle_aabb.low + triangle_aabb.high
        aabb = union(aabb, triangle_aabb)
        centres = union(centres, BuildAABB(centre, centre))

    children.runs[2 * slot] = first
    children.runs[2 * slot + 1] = end
    store_aabb(children.aabbs, slot, aabb)
    store_aabb(children.centres, slot, centres)


@device_function
def _largest_child(children: _NodeChildren, child_count: int, by_triangle_count: bool) -> int:
    """The slot of the child to cut next, by area or by triangle count. It is _NO_SLOT if each child fits in a leaf."""
    largest_size = -ONE
    largest_slot = _NO_SLOT
    for slot in range(child_count):
        first, end = _read_run(children.runs, slot)
        size = half_area(load_aabb(children.aabbs, slot))
        if by_triangle_count:
            size = np.float32(end - first)
        elif end - first <= 2 * LEAF_TRIANGLE_COUNT:
            size *= _TWO_LEAVES_PRIORITY
        if end - first > LEAF_TRIANGLE_COUNT and size > largest_size:
            largest_size = size
            largest_slot = slot
    return largest_slot


@device_function
def _write_child_aabb(children: _NodeChildren, slot: int, node_out: IntPointer) -> None:
    """Pad a child's AABB, round it outwards to the grid, and pack it into its node."""
    aabb = load_aabb(children.aabbs, slot)
    first, end = _read_run(children.runs, slot)

    # Traversal reads a high bound without masking off the low half of its word, and so up to a step too high. A node's
    # AABB needs one step more, to be sure that it contains those of its leaves as they are read.
    extra_step = int(end - first > LEAF_TRIANGLE_COUNT)
    for axis in range(3):
        # `int` rounds towards 0. Adding 1 first, and taking it off afterwards, makes it round down.
        least = clamp(component(aabb.low, axis), -_GRID_LIMIT, _GRID_LIMIT)
        greatest = clamp(component(aabb.high, axis), -_GRID_LIMIT, _GRID_LIMIT)
        low = int((least - AABB_PADDING + ONE) * _STEPS_PER_UNIT) - int(_STEPS_PER_UNIT)
        high = int((greatest + AABB_PADDING + ONE) * _STEPS_PER_UNIT) - int(_STEPS_PER_UNIT)
        high += 1 + extra_step
        node_out[4 * axis + slot] = (high << 16) | (low & 0xFFFF)


@per_lane
def split_node(node: int, scratch: IntPointer, args: _SplitNodesArgs) -> None:
    """Divide the run of one node among up to four children, and write their runs and AABBs. The host adds the links.

    Triangles of ever smaller sizes would make the SAH build a chain. So where a child could outgrow MAX_DEPTH, the run
    is cut into equal quarters instead.
    """
    order = TriangleOrder(pointer_at(args.order.triangles, 0), pointer_at(args.order.aabbs, 0))
    children = _NodeChildren(
        runs=pointer_at(args.child_runs, 4 * 2 * node),
        aabbs=as_floats(pointer_at(scratch, _CHILD_AABBS)),
        centres=as_floats(pointer_at(scratch, _CHILD_CENTRES)),
    )
    first, end = _read_run(args.runs, node)
    must_balance = end - first > args.capacity_below
    _set_child(children, 0, order, first, end)

    child_count = 1
    while child_count < 4:
        slot = _largest_child(children, child_count, must_balance)
        if slot == _NO_SLOT:
            break
        first, end = _read_run(children.runs, slot)
        if must_balance:
            middle = (first + end) >> 1
        else:
            centres = load_aabb(children.centres, slot)
            middle = partition_triangles(order, first, end, centres, pointer_at(scratch, _SAH_SCRATCH))
        _set_child(children, slot, order, first, middle)
        _set_child(children, child_count, order, middle, end)
        child_count += 1

    for slot in range(child_count):
        _write_child_aabb(children, slot, as_ints(pointer_at(args.nodes, NODE_FLOATS * node)))


@device_function
def _store_in_leaf(leaf: FloatPointer, part: int, slot: int, vector: Vector) -> None:
    """Write one triangle's vector into the three float4s of a leaf that start at `part`."""
    offset = 4 * part + slot
    leaf[offset], leaf[offset + 4], leaf[offset + 8] = vector


@per_lane
def fill_leaf(leaf_index: int, _: IntPointer, args: _FillLeavesArgs) -> None:
    """Write the triangles of one leaf, in the form that the intersection tests read.

    A triangle is its first corner, its two edges from there divided by its *size*, that size, and its index. The size
    is the length of the longer of the two edges. It is stored as 0 for a spare slot, or a triangle without area.
    """
    leaf = pointer_at(args.leaves, LEAF_FLOATS * leaf_index)
    first, end = _read_run(args.runs, leaf_index)
    for slot in range(LEAF_TRIANGLE_COUNT):
        triangle = args.order.triangles[min(first + slot, end - 1)]
        a, b, c = triangle_positions(args.mesh, triangle)
        ab = sub(b, a)
        ac = sub(c, a)
        size = sqrt(dot(ab, ab) if dot(ab, ab) > dot(ac, ac) else dot(ac, ac)) + TINY
        first_edge = scale(ab, ONE / size)
        second_edge = scale(ac, ONE / size)
        normal = cross(first_edge, second_edge)
        can_be_hit = first + slot < end and dot(normal, normal) > _MIN_SQUARED_AREA

        _store_in_leaf(leaf, LEAF_CORNERS, slot, a)
        _store_in_leaf(leaf, LEAF_FIRST_EDGES, slot, first_edge)
        _store_in_leaf(leaf, LEAF_SECOND_EDGES, slot, second_edge)
        leaf[4 * LEAF_SIZES + slot] = size if can_be_hit else ZERO
        as_ints(leaf)[4 * LEAF_INDICES + slot] = triangle


class _BVHLevel(NamedTuple):
    """A finished level of nodes, and its children in the order of their links."""

    nodes: NDArray[np.float32]  # (nodes * NODE_FLOATS,)
    next_runs: NDArray[np.int32]  # (nodes of the next level, 2)
    leaf_runs: NDArray[np.int32]  # (leaves, 2)
    leaf_aabbs: NDArray[np.int32]  # (leaves, 3): the x, y and z words that each leaf has in its parent


def _aligned_floats(count: int) -> NDArray[np.float32]:
    """An array that is not initialised, and starts at a multiple of _ALIGNMENT_BYTES."""
    memory = np.empty(count + _ALIGNMENT_BYTES // 4, np.float32)
    bytes_to_skip = -memory.ctypes.data % _ALIGNMENT_BYTES
    return memory[bytes_to_skip // 4 :][:count]


def realigned(bvh: BVH) -> BVH:
    """A copy of a BVH whose arrays have lost their alignment, as on the way to another process."""
    nodes = _aligned_floats(bvh.nodes.size)
    leaves = _aligned_floats(bvh.leaves.size)
    nodes[:] = bvh.nodes
    leaves[:] = bvh.leaves
    return BVH(nodes, leaves, bvh.depth)


def _build_level(
    cpu: Device, order: TriangleOrder, runs: NDArray[np.int32], capacity_below: int, next_node: int, next_leaf: int
) -> _BVHLevel:
    """Make a node of each of the (nodes, 2) `runs`. Its children are numbered from `next_node` and `next_leaf`."""
    child_runs = np.zeros((len(runs), 4, 2), np.int32)
    nodes = np.zeros((len(runs), NODE_FLOATS), np.float32)
    args = _SplitNodesArgs(order, runs.ravel(), capacity_below, child_runs.ravel(), nodes.ravel())
    batch_size = _SPLIT_BATCH_TRIANGLES * len(runs) // int(np.diff(runs).sum())
    cpu.launch(split_node, len(runs), args, _SPLIT_SCRATCH, batch_size=batch_size)

    triangle_counts = np.diff(child_runs)[..., 0]
    is_node = triangle_counts > LEAF_TRIANGLE_COUNT
    is_leaf = (triangle_counts > 0) & ~is_node
    next_runs = child_runs[is_node]
    leaf_runs = child_runs[is_leaf]

    words = nodes.view(np.int32)
    links = words[:, NODE_LINKS:]
    links[is_node] = np.arange(next_node, next_node + len(next_runs))
    links[is_leaf] = ~np.arange(next_leaf, next_leaf + len(leaf_runs))

    child_aabbs = words[:, :NODE_LINKS].reshape(-1, 3, 4).transpose(0, 2, 1)  # (nodes, slots, axes)
    return _BVHLevel(nodes.ravel(), next_runs, leaf_runs, child_aabbs[is_leaf])


def _build_leaves(
    cpu: Device, mesh: WeldedMesh, order: TriangleOrder, levels: Sequence[_BVHLevel]
) -> NDArray[np.float32]:
    """The array `BVH.leaves`, for the leaves of all levels."""
    runs = np.concatenate([level.leaf_runs for level in levels])
    leaves = _aligned_floats(LEAF_FLOATS * len(runs))
    cpu.launch(fill_leaf, len(runs), _FillLeavesArgs(mesh, order, runs.ravel(), leaves), batch_size=_FILL_BATCH_LEAVES)

    aabb_words = leaves.view(np.int32).reshape(-1, LEAF_FLOATS)[:, 4 * LEAF_AABB :]
    aabb_words[:, :3] = np.concatenate([level.leaf_aabbs for level in levels])
    aabb_words[:, 3] = 0
    return leaves


def build_bvh(cpu: Device, mesh: WeldedMesh, groups: Sequence[NDArray[np.int32]]) -> BVH:
    """Build a BVH in which node i is the root over the triangles whose indices are in `groups[i]`.

    No group may be empty. A search may overlook what lies beyond -1 to 1 on any axis, which the high mesh never does.
    """
    triangles = np.concatenate(groups)
    order = TriangleOrder(triangles, _aligned_floats(AABB_FLOATS * len(triangles)))
    cpu.launch(bound_triangle, len(triangles), _BoundTrianglesArgs(mesh, order), batch_size=_BOUND_BATCH_TRIANGLES)

    group_starts = np.cumsum([0, *map(len, groups)], dtype=np.int32)
    runs = np.column_stack([group_starts[:-1], group_starts[1:]])
    levels: list[_BVHLevel] = []
    node_count = 0
    leaf_count = 0
    while len(runs):
        node_count += len(runs)
        capacity_below = min(4 ** (MAX_DEPTH - len(levels)), len(triangles))
        level = _build_level(cpu, order, runs, capacity_below, next_node=node_count, next_leaf=leaf_count)
        levels.append(level)
        leaf_count += len(level.leaf_runs)
        runs = level.next_runs

    nodes = np.concatenate([level.nodes for level in levels], out=_aligned_floats(NODE_FLOATS * node_count))
    return BVH(nodes, _build_leaves(cpu, mesh, order, levels), depth=len(levels))
