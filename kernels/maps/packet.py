"""Up to 64 rays from one origin, and what it means for one of them to hit a leaf's triangle.

`hemisphere` traces a packet's rays together, which suits the CPU, and `single` one at a time, which suits a GPU. They
visit different leaves, and agree because a hit is so defined that a leaf which either of them skips cannot hold one:

- The ray passes the slab test of the leaf's box, and the hit is no nearer than where it enters that box. Rounding is
  monotonic, so it then passes the tests of all the boxes round that one too.
- The triangle reaches above the packet's horizon.

Exact arithmetic would imply both. They matter for a ray that lies almost in the plane of a triangle. The tables of
`hemisphere` round otherwise than the slab test, but only at the rim of a box's padding, where no true hit lies.
"""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import FloatPointer, device_function
from gpubake.kernels.float4 import Float4, Mask4, component, load, make_float4, mask_bits, maximum, minimum, where
from gpubake.kernels.maps.layout import FAR, SIZES, TOLERANCE
from gpubake.kernels.maps.meet import edge_planes, triangles_from, vectors_at
from gpubake.kernels.maps.space import ONE, ZERO, Vector, dot, scale, sub

RAYS = 64
"""The most in a packet: a bit each in a word."""


class Packet(NamedTuple):
    pattern: FloatPointer  # directions about z, of which the packet takes every `step`th
    step: int
    size: int  # how many rays
    axes: tuple[Vector, Vector, Vector]  # what x, y and z are turned to; the last is "up", away from the horizon
    turn: int  # how far x and y are turned about z, in TURNS
    origin: Vector
    reach: Any


class Triangles(NamedTuple):
    """The four of a leaf, as an origin sees them. Each is turned to face away from it."""

    facing: Vector
    heights: Float4  # of their planes over the origin, times the length of `facing`
    edges: tuple[Vector, Vector, Vector]  # from `edge_planes`
    possible: Mask4  # whether a ray can hit each at all


@device_function
def turned(local: Vector, axes: tuple[Vector, Vector, Vector]) -> Vector:
    """A direction of the pattern, or four of them in float4s, in the space of the meshes."""
    x, y, z = axes
    return dot(local, (x[0], y[0], z[0])), dot(local, (x[1], y[1], z[1])), dot(local, (x[2], y[2], z[2]))


@device_function
def above_horizon(leaf: FloatPointer, packet: Packet) -> Mask4:
    """For each triangle. Those round the origin often lie wholly below."""
    up = packet.axes[2]
    rise = maximum(maximum(dot(vectors_at(leaf, 3), up), dot(vectors_at(leaf, 6), up)), ZERO)
    return dot(sub(vectors_at(leaf, 0), packet.origin), up) + rise * load(leaf, SIZES) > -TOLERANCE


@device_function
def set_up_triangles(leaf: FloatPointer, origin: Vector, above: Mask4) -> Triangles:
    corner, facing = triangles_from(leaf, origin)
    heights = dot(corner, facing)
    signs = where(heights < ZERO, make_float4(-ONE, -ONE, -ONE, -ONE), ONE)
    facing = scale(facing, signs)
    edges = edge_planes(leaf, scale(corner, signs), facing)
    return Triangles(facing, abs(heights), edges, above & (abs(heights) > ZERO))


@device_function
def within_edges(triangles: Triangles, direction: Vector) -> Mask4:
    """For each triangle, whether a ray passes inside its edges, or within TOLERANCE of that."""
    first, second, third = triangles.edges
    margin = minimum(minimum(dot(first, direction), dot(second, direction)), dot(third, direction))
    return (margin >= -TOLERANCE) & triangles.possible


@device_function
def any_plane_within(triangles: Triangles, direction: Vector, chosen: Mask4, reach: Any) -> bool:
    """Whether a ray meets the plane of any of the chosen triangles within `reach`."""
    return mask_bits(chosen & (triangles.heights <= dot(triangles.facing, direction) * reach)) != 0


@device_function
def nearest_plane(triangles: Triangles, direction: Vector, chosen: Mask4) -> Any:
    """How far a ray goes to the nearest plane of the chosen triangles, or FAR if it meets none."""
    slopes = dot(triangles.facing, direction)
    meets = chosen & (slopes > ZERO)
    distances = where(meets, triangles.heights, FAR) / where(meets, slopes, ONE)
    pairs = minimum(
        distances,
        make_float4(component(distances, 2), component(distances, 3), component(distances, 0), component(distances, 1)),
    )
    return component(pairs, 0) if component(pairs, 0) < component(pairs, 1) else component(pairs, 1)
