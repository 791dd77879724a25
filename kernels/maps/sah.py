"""Divides a run of triangles in two by the binned surface area heuristic (SAH), for the BVH's builder.

A ray enters an AABB with a probability that grows with its surface area. So the best cut has the least sum, over its
two sides, of the AABB's area times the number of leaves inside. The triangles are dealt into equal bins along each
axis by the centres of their AABBs, and only the cuts between bins are tried:

    bin     0     1     2     3
         | . . |  .  |     | ... |        . is a triangle's centre
               ^     ^     ^              the cuts 1, 2 and 3

Neither side is ever empty. The method is from Wald, "On fast Construction of SAH-based Bounding Volume Hierarchies"
(2007). A *centre* here is `low + high`, which is twice the real one and sorts the same.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, as_ints, device_function, pointer_at
from gpubake.kernels.float4 import Float4, component, load, make_float4, maximum, minimum, store, store_truncated
from gpubake.kernels.maps.vector_math import FAR, TINY, ZERO, Float32

AABB_FLOATS = 8
"""A `BuildAABB` in memory: two float4s."""

_MAX_BINS = 16  # along one axis
_BIN_MARGIN = np.float32(0.01)  # in bins; it keeps the greatest centre inside the last one
_NO_AXIS = -1

# Where the arrays of `_SahBins` start in the scratch, in int64 words.
_AABBS = 0
_UPPER_COSTS = _AABBS + 3 * _MAX_BINS * AABB_FLOATS // 2
_TRIANGLE_BINS = _UPPER_COSTS + _MAX_BINS // 2
_COUNTS = _TRIANGLE_BINS + 2

SAH_SCRATCH_WORDS = _COUNTS + 3 * _MAX_BINS


class BuildAABB(NamedTuple):
    """An AABB while the BVH is built. Each corner is a float4 of x, y, z and 0."""

    low: Float4
    high: Float4


class TriangleOrder(NamedTuple):
    """The triangles of a BVH in the order that the builder has reached, in which every node owns a run of them."""

    triangles: IntPointer  # (triangles,) int32: indices in the mesh
    aabbs: FloatPointer  # (triangles, AABB_FLOATS) float32: moved along with them, so that they are read in sequence


class _SahBins(NamedTuple):
    """The bins of all three axes, in the scratch."""

    per_axis: int
    aabbs: FloatPointer  # (3, per_axis, AABB_FLOATS): round the triangles in each bin
    counts: IntPointer  # (3, per_axis): how many those are
    upper_costs: FloatPointer  # (per_axis,): for the axis in hand, the cost of the upper side of each cut
    triangle_bins: IntPointer  # (4,) int32: for the triangle in hand, its bin along x, y and z


@device_function
def empty_aabb() -> BuildAABB:
    """The AABB of nothing, which changes no other in a `union`."""
    return BuildAABB(make_float4(FAR, FAR, FAR, ZERO), make_float4(-FAR, -FAR, -FAR, ZERO))


@device_function
def load_aabb(memory: FloatPointer, index: int) -> BuildAABB:
    """Read row `index` of a (rows, AABB_FLOATS) array."""
    return BuildAABB(load(memory, 2 * index), load(memory, 2 * index + 1))


@device_function
def store_aabb(memory: FloatPointer, index: int, aabb: BuildAABB) -> None:
    """Write row `index` of a (rows, AABB_FLOATS) array."""
    store(memory, 2 * index, aabb.low)
    store(memory, 2 * index + 1, aabb.high)


@device_function
def union(a: BuildAABB, b: BuildAABB) -> BuildAABB:
    """The smallest AABB that contains two others."""
    return BuildAABB(minimum(a.low, b.low), maximum(a.high, b.high))


@device_function
def half_area(aabb: BuildAABB) -> Float32:
    """Half of an AABB's surface area, which compares as the whole would."""
    sides = aabb.high - aabb.low
    x = component(sides, 0)
    y = component(sides, 1)
    z = component(sides, 2)
    return x * y + y * z + z * x


@device_function
def _side_cost(aabb: BuildAABB, triangle_count: int) -> Float32:
    """The cost of one side of a cut. Triangles count by whole leaves of four, so that leaves come out full."""
    leaf_count = (triangle_count + 3) >> 2
    return half_area(aabb) * np.float32(leaf_count)


@device_function
def _fill_bins(aabbs: FloatPointer, first: int, end: int, origin: Float4, factors: Float4, bins: _SahBins) -> None:
    """Deal the AABBs from `first` up to `end` into bins. Along each axis, the bin is `(centre - origin) * factor`."""
    for bin_index in range(3 * bins.per_axis):
        store_aabb(bins.aabbs, bin_index, empty_aabb())
        bins.counts[bin_index] = 0

    for index in range(first, end):
        aabb = load_aabb(aabbs, index)
        store_truncated(bins.triangle_bins, 0, (aabb.low + aabb.high - origin) * factors)
        for axis in range(3):
            bin_index = axis * bins.per_axis + bins.triangle_bins[axis]
            store_aabb(bins.aabbs, bin_index, union(load_aabb(bins.aabbs, bin_index), aabb))
            bins.counts[bin_index] += 1


@device_function
def _cheapest_cut(bins: _SahBins, triangle_count: int) -> tuple[int, int]:
    """Return the axis of the best cut and the first bin above it. The axis is _NO_AXIS if no cut divides anything."""
    best_cost = FAR
    best_axis = _NO_AXIS
    best_cut = 0
    for axis in range(3):
        upper = empty_aabb()
        upper_count = 0
        for cut in range(bins.per_axis - 1, 0, -1):
            bin_above = axis * bins.per_axis + cut
            upper = union(upper, load_aabb(bins.aabbs, bin_above))
            upper_count += bins.counts[bin_above]
            bins.upper_costs[cut] = _side_cost(upper, upper_count)

        lower = empty_aabb()
        lower_count = 0
        for cut in range(1, bins.per_axis):
            bin_below = axis * bins.per_axis + cut - 1
            lower = union(lower, load_aabb(bins.aabbs, bin_below))
            lower_count += bins.counts[bin_below]
            cost = _side_cost(lower, lower_count) + bins.upper_costs[cut]
            if (cost < best_cost) & (lower_count > 0) & (lower_count < triangle_count):  # `and` would branch thrice
                best_cost = cost
                best_axis = axis
                best_cut = cut
    return best_axis, best_cut


@device_function
def _swap(order: TriangleOrder, index: int, other_index: int) -> None:
    """Exchange two triangles of the order, with their AABBs."""
    aabb = load_aabb(order.aabbs, index)
    store_aabb(order.aabbs, index, load_aabb(order.aabbs, other_index))
    store_aabb(order.aabbs, other_index, aabb)
    triangles = order.triangles
    triangles[index], triangles[other_index] = triangles[other_index], triangles[index]


@device_function
def partition_triangles(order: TriangleOrder, first: int, end: int, centres: BuildAABB, scratch: IntPointer) -> int:
    """Reorder the triangles from `first` up to `end` into the two sides of the best cut.

    Returns where the second side starts. `centres` is the AABB of the triangles' centres. `scratch` has
    SAH_SCRATCH_WORDS, and is 16-byte aligned.
    """
    triangle_count = end - first
    bins = _SahBins(
        per_axis=min(_MAX_BINS, 2 + (triangle_count >> 1)),
        aabbs=as_floats(pointer_at(scratch, _AABBS)),
        counts=pointer_at(scratch, _COUNTS),
        upper_costs=as_floats(pointer_at(scratch, _UPPER_COSTS)),
        triangle_bins=as_ints(pointer_at(scratch, _TRIANGLE_BINS)),
    )
    bin_range = np.float32(bins.per_axis) - _BIN_MARGIN
    factors = make_float4(bin_range, bin_range, bin_range, ZERO) / (centres.high - centres.low + TINY)
    _fill_bins(order.aabbs, first, end, centres.low, factors, bins)

    axis, cut = _cheapest_cut(bins, triangle_count)
    if axis == _NO_AXIS:  # all centres are the same, so any division is as good
        return (first + end) >> 1

    origin = component(centres.low, axis)
    factor = component(factors, axis)
    middle = first
    for index in range(first, end):
        low = order.aabbs[AABB_FLOATS * index + axis]
        high = order.aabbs[AABB_FLOATS * index + 4 + axis]
        is_below_cut = (low + high - origin) * factor < np.float32(cut)
        # Swapping two triangles of the upper side does no harm, and a branch would be mispredicted half the time.
        _swap(order, index, middle)
        middle += int(is_below_cut)
    return middle
