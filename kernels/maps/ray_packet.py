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

This definition is gpubake's own.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import FloatPointer, device_function
from gpubake.kernels.float4 import Float4, Mask4, component, make_float4, mask_bits, maximum, minimum, where
from gpubake.kernels.maps.bvh import LEAF_CORNERS, LEAF_FIRST_EDGES, LEAF_SECOND_EDGES, leaf_sizes, leaf_vectors
from gpubake.kernels.maps.intersection import EDGE_TOLERANCE, EdgePlanes, edge_planes, load_triangles
from gpubake.kernels.maps.vector_math import FAR, ONE, ZERO, Float32, Vector, VectorTriple, dot, scale, sub

PACKET_RAYS = 64
"""The most rays in a packet. A *ray mask* is an int64 with a bit for each, of which ray 0 has the lowest."""


class RayPacket(NamedTuple):
    """Rays from one origin. Ray i has the direction in row `i * stride` of the pattern, rotated by `axes`."""

    pattern: FloatPointer  # (rows, 3): unit directions in the hemisphere about z
    stride: int
    ray_count: int  # from 1 to PACKET_RAYS
    axes: VectorTriple  # where the pattern's x, y and z point in the meshes' space. The last is "up"
    turn: int  # how far `axes` are turned about "up", where `layout.TURNS` is a full circle. It only affects the speed
    origin: Vector
    reach: Float32


class PacketResult(NamedTuple):
    """What tracing a packet gives. Floats are added in the order of the rays, so that the tracers round alike."""

    escaped: int  # a ray mask of those that hit nothing. It is 0 when thickness is measured
    direction_sum: Vector  # of the escaped rays, if that was asked for; else 0
    thickness_sum: Float32  # the sum so far. Measuring thickness adds each ray's length over its reach


class LeafTriangles(NamedTuple):
    """The four triangles of a leaf as a packet's origin sees them, in float4s. Each is flipped to face away from it."""

    normals: Vector  # not of unit length
    heights: Float4  # the distance from the origin to each triangle's plane, times the length of its normal
    edges: EdgePlanes
    can_be_hit: Mask4


@device_function
def to_mesh_space(direction: Vector, axes: VectorTriple) -> Vector:
    """Rotate a direction of the pattern, or four of them in float4s, into the space of the meshes."""
    x, y, z = axes
    return dot(direction, (x[0], y[0], z[0])), dot(direction, (x[1], y[1], z[1])), dot(direction, (x[2], y[2], z[2]))


@device_function
def above_horizon(leaf: FloatPointer, packet: RayPacket) -> Mask4:
    """Which of a leaf's triangles have a corner above the packet's horizon. Near the origin, often none has."""
    up = packet.axes[2]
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
    return LeafTriangles(normals, abs(heights), edges, is_above_horizon & (abs(heights) > ZERO))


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
def nearest_plane(triangles: LeafTriangles, direction: Vector, candidates: Mask4) -> Float32:
    """How far a ray goes to the nearest plane of the candidate triangles, or FAR if it meets none."""
    slopes = dot(triangles.normals, direction)
    is_met = candidates & (slopes > ZERO)
    distances = where(is_met, triangles.heights, FAR) / where(is_met, slopes, ONE)

    # The least of four, in two steps: each half against the other, and then the two winners.
    halves_swapped = make_float4(
        component(distances, 2), component(distances, 3), component(distances, 0), component(distances, 1)
    )
    winners = minimum(distances, halves_swapped)
    return component(winners, 0) if component(winners, 0) < component(winners, 1) else component(winners, 1)
