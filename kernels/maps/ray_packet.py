r"""A ray packet is up to 64 rays from one origin. This module defines when one of them hits a leaf's triangle.

            \  |  /     up
          `. \ | / .'    ^
    . . . . . `o' . . . .|. . . .    the horizon: no ray goes below it

A leaf of the BVH has up to four triangles, each stored as a corner and two edges. The edges are divided by the length
of the longer one, which is the triangle's *size*. A ray's *reach* is its greatest length.

`packet_traversal` traces a packet's rays together, which suits the CPU, and `single_ray_traversal` one at a time, which
suits a GPU. They visit different leaves, and yet must agree to the last bit. So a hit is defined such that a leaf which
either of them skips cannot hold one. Besides passing inside the triangle's edges and meeting its plane within reach:

- The ray passes the slab test of the leaf's AABB, and the hit counts as no nearer than where it enters that AABB.
  Rounding is monotonic, so the ray then passes the tests of all the AABBs above that one too.
- The triangle reaches above the packet's horizon.

Exact arithmetic would imply both. They matter for a ray that lies almost in the plane of a triangle. `angle_tables`,
by which the CPU finds the rays that may enter an AABB, rounds otherwise than the slab test, but only at the outside of
an AABB's padding, where no true hit lies.

A *crossing* is a hit that also says whether the ray enters or leaves a solid there. A ray's crossings are ordered by
distance and then by triangle, so that they can be found one after another, and none is lost where two faces coincide.

This definition is gpubake's own.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, lowest_set_bit
from gpubake.kernels.float4 import Float4, Mask4, component, make_float4, mask_bits, maximum, minimum, where
from gpubake.kernels.maps.bvh import (
    LEAF_CORNERS,
    LEAF_FIRST_EDGES,
    LEAF_SECOND_EDGES,
    leaf_sizes,
    leaf_triangle,
    leaf_vectors,
)
from gpubake.kernels.maps.intersection import EDGE_TOLERANCE, EdgePlanes, edge_planes, load_triangles
from gpubake.kernels.maps.vector_math import HALF, ONE, ZERO, Float32, Vector, VectorTriple, add, dot, scale, sub

PACKET_RAYS = 64
"""The most rays in a packet. A *ray mask* is an int64 with a bit for each, of which ray 0 has the lowest."""

NO_FADE = -1
NO_CROSSING = 0x7FFF_FFFF
"""The code of a crossing that was not found. It is above all others."""

EXIT_DELAY = np.float32(5e-4)
"""An exit counts as this much farther away.

So a ray enters a solid that nearly touches its own before it leaves that.
"""

_FADE_STEPS = 1024
_FADE_STRIDE = 633  # the golden section of the steps, which spreads any run of rays evenly over them


class RayPacket(NamedTuple):
    """Rays from one origin. Ray i has the direction in row `i * stride` of the pattern, rotated by `axes`."""

    pattern: FloatPointer  # (rows, 3): unit directions in the hemisphere about z
    stride: int
    ray_count: int  # from 1 to PACKET_RAYS
    axes: VectorTriple  # where the pattern's x, y and z point in the meshes' space
    up: Vector  # the unit normal of the horizon. A ray that would dip below it is mirrored
    turn: int  # how far `axes` are turned about z, where `layout.TURNS` is a full circle. It only affects the speed
    origin: Vector
    reach: Float32
    fade_phase: int  # NO_FADE if all rays have the full reach. Else it decides which ray gets which part of it
    root: int  # the node of the BVH at which the rays start


class Crossing(NamedTuple):
    """Where a ray passes through a triangle."""

    distance: Float32
    code: int  # twice the triangle's index, plus 1 if the ray leaves a solid there; or NO_CROSSING


class RayCrossings(NamedTuple):
    """A `Crossing` for each ray of a packet."""

    distances: FloatPointer  # (PACKET_RAYS,)
    codes: IntPointer  # (PACKET_RAYS,) int32


class LeafTriangles(NamedTuple):
    """The four triangles of a leaf as a packet's origin sees them, in float4s. Each is flipped to face away from it."""

    normals: Vector  # not of unit length
    heights: Float4  # the distance from the origin to each triangle's plane, times the length of its normal
    edges: EdgePlanes
    can_be_hit: Mask4
    signs: Float4  # -1 for a triangle that was flipped, whose front the origin sees; else 1


@device_function
def to_mesh_space(direction: Vector, axes: VectorTriple) -> Vector:
    """Rotate a direction of the pattern, or four of them in float4s, into the space of the meshes."""
    x, y, z = axes
    return dot(direction, (x[0], y[0], z[0])), dot(direction, (x[1], y[1], z[1])), dot(direction, (x[2], y[2], z[2]))


@device_function
def ray_direction(packet: RayPacket, in_pattern: Vector) -> Vector:
    """Where a direction of the pattern, or four of them in float4s, points in the meshes' space.

    The pattern stands on the shading normal, which may lean away from the face. A ray that would therefore go into the
    face is mirrored in it. Otherwise a smoothly shaded convex mesh would shadow itself.
    """
    direction = to_mesh_space(in_pattern, packet.axes)
    rise = dot(direction, packet.up)
    lift = abs(rise) - rise
    return add(direction, (lift * packet.up[0], lift * packet.up[1], lift * packet.up[2]))


@device_function
def ray_reach(packet: RayPacket, ray: int) -> Float32:
    """How far one ray goes.

    In a packet that fades, the lengths are spread evenly up to the full reach. The share of rays that a face stops then
    falls linearly with its distance, and no ray has to look for its nearest hit.
    """
    if packet.fade_phase == NO_FADE:
        return packet.reach
    step = (packet.fade_phase + ray * _FADE_STRIDE) % _FADE_STEPS
    return packet.reach * (np.float32(step) + HALF) / np.float32(_FADE_STEPS)


@device_function
def all_rays(packet: RayPacket) -> int:
    """The ray mask of all rays of a packet."""
    return -1 if packet.ray_count == PACKET_RAYS else ~(-1 << packet.ray_count)  # a shift by 64 is undefined


@device_function
def above_horizon(leaf: FloatPointer, packet: RayPacket) -> Mask4:
    """Which of a leaf's triangles have a corner above the packet's horizon. Near the origin, often none has."""
    up = packet.up
    first_rise = dot(leaf_vectors(leaf, LEAF_FIRST_EDGES), up)
    second_rise = dot(leaf_vectors(leaf, LEAF_SECOND_EDGES), up)
    greatest_rise = maximum(maximum(first_rise, second_rise), ZERO)
    first_corner_height = dot(sub(leaf_vectors(leaf, LEAF_CORNERS), packet.origin), up)
    return first_corner_height + greatest_rise * leaf_sizes(leaf) > -EDGE_TOLERANCE


@device_function
def set_up_triangles(leaf: FloatPointer, origin: Vector, is_above_horizon: Mask4) -> LeafTriangles:
    """Do the part of the intersection tests that all rays from `origin` share."""
    corners, normals = load_triangles(leaf, origin)
    heights = dot(corners, normals)
    signs = where(heights < ZERO, make_float4(-ONE, -ONE, -ONE, -ONE), ONE)
    normals = scale(normals, signs)
    edges = edge_planes(leaf, scale(corners, signs), normals)

    # The height is 0 in a spare slot, and for a triangle that the origin sees exactly edge-on.
    return LeafTriangles(normals, abs(heights), edges, is_above_horizon & (abs(heights) > ZERO), signs)


@device_function
def within_edges(triangles: LeafTriangles, direction: Vector) -> Mask4:
    """Which triangles a ray passes through, or misses by no more than EDGE_TOLERANCE, if it goes on without end."""
    edges = triangles.edges
    margin = minimum(minimum(dot(edges.u, direction), dot(edges.v, direction)), dot(edges.w, direction))
    return (margin >= -EDGE_TOLERANCE) & triangles.can_be_hit


@device_function
def any_plane_within(triangles: LeafTriangles, direction: Vector, candidates: Mask4, reach: Float32) -> bool:
    """Whether a ray meets the plane of any of the candidate triangles within `reach`. It needs no division."""
    return mask_bits(candidates & (triangles.heights <= dot(triangles.normals, direction) * reach)) != 0


@device_function
def crossing_of_ray(crossings: RayCrossings, ray: int) -> Crossing:
    """Read one ray's crossing."""
    return Crossing(crossings.distances[ray], crossings.codes[ray] + 0)  # adding 0 makes Numba widen it to int64


@device_function
def _comes_before(one: Crossing, other: Crossing) -> bool:
    """Whether `one` is the earlier of two crossings of a ray."""
    return bool(one.distance < other.distance or (one.distance == other.distance and one.code < other.code))


@device_function
def first_crossing_between(
    leaf: FloatPointer,
    triangles: LeafTriangles,
    direction: Vector,
    candidates: Mask4,
    to_entry: Float32,
    after: Crossing,
    before: Crossing,
) -> Crossing:
    """A ray's first crossing of the candidate triangles that lies between `after` and `before`, or else `before`.

    `to_entry` is the distance at which the ray enters the leaf's AABB.
    """
    slopes = dot(triangles.normals, direction)
    slot_bits = mask_bits(candidates & (slopes > ZERO))
    while slot_bits:
        slot = lowest_set_bit(slot_bits)
        slot_bits &= slot_bits - 1  # clears that bit
        distance = component(triangles.heights, slot) / component(slopes, slot)
        distance = distance if distance > to_entry else to_entry
        is_exit = component(triangles.signs, slot) > ZERO
        crossing = Crossing(
            distance + EXIT_DELAY if is_exit else distance, 2 * leaf_triangle(leaf, slot) + int(is_exit)
        )
        if _comes_before(after, crossing) and _comes_before(crossing, before):
            before = crossing
    return before
