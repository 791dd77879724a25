r"""Finds which rays of a packet point at an AABB, by six look-ups in place of a slab test for each ray.

A *packet* is up to 64 rays from one origin, and a *ray mask* is an int64 with a bit for each of them. The AABBs come
four at a time, from the four *slots* for the children of a BVH node.

Seen along one axis, the rays leave one point, and an AABB is a rectangle that fills a range of angles from there:

       last  +--------+
           / |        |
          /  +--------+  first
         /      . '
        /  . '
    origin

A ray meets the AABB only if it is in that range in all three *views*: xy, yz and zx. So the rays are dealt into bins by
their angle in each view. Entry k of a view's table is the ray mask of all bins before k, and the rays from bin `first`
to bin `last` are `table[first] ^ table[last + 1]`.

The test is conservative. It may pass a ray that shares a bin with the edge of the range, but never drops one that hits
a triangle in the AABB. The method is gpubake's own.
"""

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_ints, device_function, pointer_at, single_bit
from gpubake.kernels.float4 import Float4, load, mask_bits, store_truncated, where
from gpubake.kernels.maps.intersection import MAGNIFICATION, NUDGE, ChildAABBs, squared_distances
from gpubake.kernels.maps.ray_packet import PACKET_RAYS
from gpubake.kernels.maps.vector_math import ZERO, Float32

ChildRayMasks = tuple[int, int, int, int]
"""For each of a node's four slots, the ray mask of the rays that may enter that child."""

_BINS = 128  # in a full turn. An angle of exactly one turn has a further bin to itself
_TABLE_WORDS = _BINS + 2

_BINS_PER_QUARTER = np.float32(_BINS / 4)

# As `_pseudo_angles` measures them.
_QUARTER_TURN = np.float32(1)
_THREE_QUARTER_TURNS = np.float32(3)
_FULL_TURN = np.float32(4)

# The scratch starts with int32 bins, since only memory can turn a float4 into integers. For each view there is room for
# the first bins of four AABBs, and then their last bins. The three tables follow.
_VIEW_BINS = 8
_TABLES = 3 * _VIEW_BINS // 2  # in int64 words

ANGLE_SCRATCH_WORDS = _TABLES + 3 * _TABLE_WORDS


@device_function
def _pseudo_angles(x: Float4, y: Float4) -> Float4:
    """For four 2D directions, a number from 0 to 4 that grows with the angle, anticlockwise from -y.

    It is measured along the diamond |x| + |y| = 1, which needs no arc tangent. The tiny NUDGE avoids a division by 0.
    """
    height = y / (abs(x) + abs(y) + NUDGE)
    return where(x < ZERO, abs(height - _THREE_QUARTER_TURNS), height + _QUARTER_TURN)


@device_function
def _store_bins(bins_out: IntPointer, index: int, pseudo_angles: Float4) -> None:
    """Write the bins of four angles, as the group of four int32 at `index`."""
    store_truncated(bins_out, index, pseudo_angles * _BINS_PER_QUARTER)  # a processor may do both in one instruction


@device_function
def build_angle_tables(directions: FloatPointer, ray_count: int, scratch: IntPointer) -> None:
    """Fill the tables for a packet's rays.

    directions: (3, PACKET_RAYS) float32, filled up to a multiple of four rays.
    scratch:    ANGLE_SCRATCH_WORDS, 16-byte aligned. It holds the tables from now on.
    """
    bins = as_ints(scratch)
    tables = pointer_at(scratch, _TABLES)
    for entry in range(3 * _TABLE_WORDS):
        tables[entry] = 0

    # Put each ray in the entry after its bin, four rays at a time.
    for group in range((ray_count + 3) >> 2):
        x = load(directions, group)
        y = load(pointer_at(directions, PACKET_RAYS), group)
        z = load(pointer_at(directions, 2 * PACKET_RAYS), group)
        _store_bins(bins, 0, _pseudo_angles(x, y))
        _store_bins(bins, 1, _pseudo_angles(y, z))
        _store_bins(bins, 2, _pseudo_angles(z, x))
        for member in range(4):
            for view in range(3):
                tables[view * _TABLE_WORDS + 1 + bins[4 * view + member]] |= single_bit(4 * group + member)

    # Let each entry include all before it. The views share one loop, so that their chains of steps overlap.
    xy_rays = 0
    yz_rays = 0
    zx_rays = 0
    for entry in range(_TABLE_WORDS):
        xy_rays |= tables[entry]
        yz_rays |= tables[_TABLE_WORDS + entry]
        zx_rays |= tables[2 * _TABLE_WORDS + entry]
        tables[entry] = xy_rays
        tables[_TABLE_WORDS + entry] = yz_rays
        tables[2 * _TABLE_WORDS + entry] = zx_rays


@device_function
def _store_bin_ranges(x0: Float4, x1: Float4, y0: Float4, y1: Float4, bins_out: IntPointer) -> None:
    """Write the first bins of four rectangles from (x0, y0) to (x1, y1), and then their last bins, as 8 int32.

    A range goes anticlockwise, between the two corners that make the rectangle's silhouette from the origin.
    """
    is_right = x0 > ZERO
    is_left = x1 < ZERO
    is_above = y0 > ZERO
    is_below = y1 < ZERO

    # For a rectangle that lies across an axis, both corners are on its side that is nearest the origin.
    near_x = where(is_right, x0, x1)
    near_y = where(is_above, y0, y1)
    first_x = where(is_above, x1, where(is_below, x0, near_x))
    first_y = where(is_right, y0, where(is_left, y1, near_y))
    last_x = where(is_above, x0, where(is_below, x1, near_x))
    last_y = where(is_right, y1, where(is_left, y0, near_y))
    first = _pseudo_angles(first_x, first_y)
    last = _pseudo_angles(last_x, last_y)

    # A rectangle that contains the origin fills the whole turn.
    is_apart = is_right | is_left | is_above | is_below
    _store_bins(bins_out, 0, where(is_apart, first, ZERO))
    _store_bins(bins_out, 1, where(is_apart, last, _FULL_TURN))


@device_function
def _look_up_child(scratch: IntPointer, slot: int, rays: int, slots_in_reach: int) -> int:
    """Those of `rays` that are in one child's stored range of bins in every view, or none if it is out of reach."""
    bins = as_ints(scratch)
    tables = pointer_at(scratch, _TABLES)
    for view in range(3):
        first = bins[_VIEW_BINS * view + slot]
        last = bins[_VIEW_BINS * view + 4 + slot]
        between = tables[view * _TABLE_WORDS + first] ^ tables[view * _TABLE_WORDS + last + 1]
        # A range that passes the end of the turn has last < first. Then `between` is just the rays outside it.
        all_ones_if_wrapped = (last - first) >> 63
        rays &= between ^ all_ones_if_wrapped

    all_ones_if_in_reach = -((slots_in_reach >> slot) & 1)
    return rays & all_ones_if_in_reach


@device_function
def cull_by_angle(aabbs: ChildAABBs, rays: int, reach: Float32, scratch: IntPointer) -> ChildRayMasks:
    """Which of the ray mask `rays` may enter each AABB of `load_magnified_aabbs` for the rays' origin.

    `reach` is the rays' length. `scratch` is as `build_angle_tables` left it.
    """
    low, high = aabbs
    bins = as_ints(scratch)
    magnified_reach = MAGNIFICATION * reach
    slots_in_reach = mask_bits(squared_distances(aabbs) <= magnified_reach * magnified_reach)
    _store_bin_ranges(low[0], high[0], low[1], high[1], bins)
    _store_bin_ranges(low[1], high[1], low[2], high[2], pointer_at(bins, _VIEW_BINS))
    _store_bin_ranges(low[2], high[2], low[0], high[0], pointer_at(bins, 2 * _VIEW_BINS))
    return (
        _look_up_child(scratch, 0, rays, slots_in_reach),
        _look_up_child(scratch, 1, rays, slots_in_reach),
        _look_up_child(scratch, 2, rays, slots_in_reach),
        _look_up_child(scratch, 3, rays, slots_in_reach),
    )
