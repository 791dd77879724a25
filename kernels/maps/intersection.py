r"""Intersection tests of one line with the four AABBs of a BVH node, or the four triangles of a leaf, at once.

Everything is first moved so that the line starts at the origin. What then does not depend on its direction can be
shared by all rays from that point. Distances along the line are in lengths of its direction.

A node stores each bound of an AABB as an int16, in units of GRID_STEP. A leaf stores a triangle a b c as its corner a,
its *size*, which is the length of the longer of b - a and c - a, and those two edges divided by the size. So the edge
tests come out as lengths, and one tolerance suits triangles of any size.

An AABB takes the slab test (Kay and Kajiya, "Ray Tracing Complex Scenes", 1986). The line is inside the AABB where it
is between the two planes of all three axes: from the last entry to the first exit.

A triangle takes three signed volumes. The origin and each edge span a plane, and the line goes through the triangle if
its direction is on the same side of all three planes:

                    . b
              . '     | \
    origin -----------|-x-\-------> direction        the dotted lines and the edge ab lie in one of the planes
              ` .     |     \
                    ` a ----- c

The tests are watertight. A line that passes within EDGE_TOLERANCE of an edge counts as a hit, and rounding moves it by
less than that, so no line slips between two triangles.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, device_function
from gpubake.kernels.float4 import Float4, component, load_halves, make_float4, maximum, minimum
from gpubake.kernels.maps.bvh import (
    GRID_STEP,
    LEAF_AABB,
    LEAF_CORNERS,
    LEAF_FIRST_EDGES,
    LEAF_SECOND_EDGES,
    leaf_sizes,
    leaf_vectors,
)
from gpubake.kernels.maps.vector_math import ONE, ZERO, Float32, Vector, cross, dot, scale, sub

EDGE_TOLERANCE = np.float32(6e-7)
"""A line that passes this near an edge hits the triangle. The unit is the diagonal of the high mesh's AABB."""

NUDGE = np.float32(1e-20)
"""Is added to a component of a direction before dividing by it, since it may be 0."""

MAGNIFICATION = np.float32(65536 / GRID_STEP)
"""By this factor `load_halves` gives a node's bounds too large. It is a power of two, and so changes no rounding."""

_BOUND_UNIT = ONE / MAGNIFICATION


class ChildAABBs(NamedTuple):
    """The AABBs of a node's four children, relative to some origin. Each x, y and z is a float4."""

    low: Vector
    high: Vector


class EdgePlanes(NamedTuple):
    """For each of a leaf's triangles, the normals of the planes through the origin and its edges, in float4s.

    Each is named for the barycentric weight of the corner opposite its edge, where w = 1 - u - v. Where a line meets
    the triangle's plane, that weight is `dot(edge plane, direction) / dot(triangle's normal, direction)`.
    """

    u: Vector
    v: Vector
    w: Vector


@device_function
def invert_direction(direction: Vector) -> Vector:
    """1 over each component of a direction, as the slab test needs it."""
    return ONE / (direction[0] + NUDGE), ONE / (direction[1] + NUDGE), ONE / (direction[2] + NUDGE)


@device_function
def load_magnified_aabbs(node: FloatPointer, origin: Vector) -> ChildAABBs:
    """As `load_child_aabbs`, but times MAGNIFICATION, which spares six multiplications."""
    low_x, high_x = load_halves(node, 0)
    low_y, high_y = load_halves(node, 1)
    low_z, high_z = load_halves(node, 2)
    magnified_origin = scale(origin, MAGNIFICATION)
    return ChildAABBs(sub((low_x, low_y, low_z), magnified_origin), sub((high_x, high_y, high_z), magnified_origin))


@device_function
def load_child_aabbs(node: FloatPointer, origin: Vector) -> ChildAABBs:
    """Unpack the AABBs of a node's children, relative to `origin`. That of an empty slot means nothing."""
    low, high = load_magnified_aabbs(node, origin)
    return ChildAABBs(scale(low, _BOUND_UNIT), scale(high, _BOUND_UNIT))


@device_function
def squared_distances(aabbs: ChildAABBs) -> Float4:
    """The squared distance from the origin to each of four AABBs. It is 0 for one that contains the origin."""
    low, high = aabbs
    closest = (
        maximum(low[0], minimum(high[0], ZERO)),
        maximum(low[1], minimum(high[1], ZERO)),
        maximum(low[2], minimum(high[2], ZERO)),
    )
    return dot(closest, closest)


@device_function
def slab_test(aabbs: ChildAABBs, inverse_direction: Vector) -> tuple[Float4, Float4]:
    """Return the distances at which a line enters and exits each of four AABBs. If it misses one, it exits first."""
    low, high = aabbs
    x0 = low[0] * inverse_direction[0]
    y0 = low[1] * inverse_direction[1]
    z0 = low[2] * inverse_direction[2]
    x1 = high[0] * inverse_direction[0]
    y1 = high[1] * inverse_direction[1]
    z1 = high[2] * inverse_direction[2]
    entries = maximum(maximum(minimum(x0, x1), minimum(y0, y1)), minimum(z0, z1))
    exits = minimum(minimum(maximum(x0, x1), maximum(y0, y1)), maximum(z0, z1))
    return entries, exits


@device_function
def leaf_slab_test(leaf: FloatPointer, origin: Vector, inverse_direction: Vector) -> tuple[Float32, Float32]:
    """Return the distances at which a line enters and exits one leaf's AABB: those of `slab_test`, to the last bit.

    Here the components of a float4 are the three axes, and not four AABBs.
    """
    low, high = load_halves(leaf, LEAF_AABB)
    start = make_float4(origin[0], origin[1], origin[2], ZERO)
    factors = make_float4(inverse_direction[0], inverse_direction[1], inverse_direction[2], ZERO)
    to_low = (low * _BOUND_UNIT - start) * factors
    to_high = (high * _BOUND_UNIT - start) * factors
    entries = minimum(to_low, to_high)
    exits = maximum(to_low, to_high)

    # Gather the last entry and the first exit in component 0.
    entries = maximum(maximum(entries, component(entries, 1)), component(entries, 2))
    exits = minimum(minimum(exits, component(exits, 1)), component(exits, 2))
    return component(entries, 0), component(exits, 0)


@device_function
def load_triangles(leaf: FloatPointer, origin: Vector) -> tuple[Vector, Vector]:
    """Return the first corner of each of a leaf's triangles, relative to `origin`, and its normal, in float4s.

    A normal's length is twice the triangle's area over its size, and 0 in a spare slot. A line meets the triangle's
    plane at the distance `dot(corner, normal) / dot(direction, normal)`.
    """
    corners = sub(leaf_vectors(leaf, LEAF_CORNERS), origin)
    normals = cross(leaf_vectors(leaf, LEAF_FIRST_EDGES), leaf_vectors(leaf, LEAF_SECOND_EDGES))
    return corners, scale(normals, leaf_sizes(leaf))


@device_function
def edge_planes(leaf: FloatPointer, corners: Vector, normals: Vector) -> EdgePlanes:
    """The edge planes of a leaf's triangles, from the results of `load_triangles`. Negating both negates the planes."""
    u = cross(leaf_vectors(leaf, LEAF_SECOND_EDGES), corners)
    v = cross(corners, leaf_vectors(leaf, LEAF_FIRST_EDGES))
    return EdgePlanes(u, v, sub(sub(normals, u), v))
