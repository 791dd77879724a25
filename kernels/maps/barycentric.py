r"""Points of a triangle in barycentric coordinates: interpolating at one, moving one inwards, and finding the closest.

In every mesh-map kernel, `u` is the weight of a triangle's second corner and `v` is that of its third:

    c  (u = 0, v = 1)
    | \
    |  \           point = a + u (b - a) + v (c - a)
    |   \
    a --- b  (u = 1, v = 0)
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, device_function
from gpubake.kernels.maps.vector_math import (
    HALF,
    ONE,
    TINY,
    ZERO,
    Float32,
    Vector,
    add,
    clamp,
    cross,
    dot,
    length,
    load_vector,
    scale,
    sub,
)

NO_TRIANGLE = -1

_THIRD = np.float32(1 / 3)


class SurfacePoint(NamedTuple):
    """A point on a mesh."""

    triangle: int  # or NO_TRIANGLE. Always an int64, since Numba cannot merge records whose fields differ in width
    u: Float32
    v: Float32


class ClosestPoint(NamedTuple):
    """The point of a triangle that is closest to some other point."""

    distance_squared: Float32
    u: Float32
    v: Float32


@device_function
def interpolate(a: Vector, b: Vector, c: Vector, u: Float32, v: Float32) -> Vector:
    """Interpolate between the vectors at a triangle's corners. If all three are equal, the result is exactly that."""
    return add(a, add(scale(sub(b, a), u), scale(sub(c, a), v)))


@device_function
def interpolate_attribute(corner_vectors: FloatPointer, point: SurfacePoint) -> Vector:
    """The value at `point` of an attribute that is stored as a (corners, 3) array, such as a mesh's normals."""
    a = load_vector(corner_vectors, 3 * point.triangle)
    b = load_vector(corner_vectors, 3 * point.triangle + 1)
    c = load_vector(corner_vectors, 3 * point.triangle + 2)
    return interpolate(a, b, c, point.u, point.v)


@device_function
def _limited_step(step: Float32, weight: Float32, rate: Float32) -> Float32:
    """Shorten a step, during which a weight changes at some rate, so that it keeps at least half of that weight."""
    return -HALF * weight / rate if weight * HALF + step * rate < ZERO else step


@device_function
def keep_off_edges(a: Vector, b: Vector, c: Vector, point: SurfacePoint, margin: Float32) -> SurfacePoint:
    """Move a point of the triangle a b c to `margin` inside its nearest edge, as far as there is room.

    A step towards the centroid gets it out of a corner. In a long, thin triangle that step runs almost along the edge,
    so a second one goes straight away from the edge.
    """
    across_a = sub(c, b)
    across_b = sub(a, c)
    across_c = sub(b, a)
    double_area = length(cross(across_b, across_c))
    u = point.u
    v = point.v

    # A corner's weight, over the length of the edge across from it, is the distance to that edge over twice the area.
    nearest_edge = across_a
    nearest = (ONE - u - v) / (length(across_a) + TINY)
    for edge, weight in ((across_b, u), (across_c, v)):
        distance = weight / (length(edge) + TINY)
        if distance < nearest:
            nearest_edge = edge
            nearest = distance
    shortfall = margin - nearest * double_area
    if not (shortfall > ZERO and double_area > TINY):
        return point

    to_centroid = length(sub(interpolate(a, b, c, _THIRD, _THIRD), interpolate(a, b, c, u, v)))
    fraction = shortfall / to_centroid if shortfall < to_centroid else ONE
    u += (_THIRD - u) * fraction
    v += (_THIRD - v) * fraction

    # The rates at which the weights change for each unit of length away from the edge.
    to_rate = ONE / (length(nearest_edge) * double_area + TINY)
    u_rate = dot(across_b, nearest_edge) * to_rate
    v_rate = dot(across_c, nearest_edge) * to_rate
    step = _limited_step(shortfall, clamp(u, ZERO, ONE), u_rate)
    step = _limited_step(step, clamp(v, ZERO, ONE), v_rate)
    step = _limited_step(step, clamp(ONE - u - v, ZERO, ONE), -u_rate - v_rate)
    return SurfacePoint(point.triangle, u + step * u_rate, v + step * v_rate)


@device_function
def _closest_on_edge(start: Vector, end: Vector) -> tuple[Float32, Float32]:
    """Return the squared distance from the origin to an edge, and how far along it the closest point is, 0 to 1."""
    edge = sub(end, start)
    fraction = clamp(-dot(start, edge) / (dot(edge, edge) + TINY), ZERO, ONE)
    point = add(start, scale(edge, fraction))
    return dot(point, point), fraction


@device_function
def closest_on_boundary(a: Vector, b: Vector, c: Vector) -> ClosestPoint:
    """The point on the three edges of a triangle that is closest to the origin."""
    to_ab, along_ab = _closest_on_edge(a, b)
    to_ac, along_ac = _closest_on_edge(a, c)
    to_bc, along_bc = _closest_on_edge(b, c)
    if to_bc < to_ab and to_bc < to_ac:
        return ClosestPoint(to_bc, ONE - along_bc, along_bc)
    if to_ac < to_ab:
        return ClosestPoint(to_ac, ZERO, along_ac)
    return ClosestPoint(to_ab, along_ab, ZERO)


@device_function
def closest_on_triangle(a: Vector, b: Vector, c: Vector, point: Vector) -> ClosestPoint:
    """The point of a triangle that is closest to `point`: the foot of the perpendicular, or else one on an edge."""
    ab = sub(b, a)
    ac = sub(c, a)
    to_a = sub(a, point)
    normal = cross(ab, ac)
    normal_squared = dot(normal, normal)
    if normal_squared > TINY:
        u = dot(cross(ac, to_a), normal) / normal_squared
        v = dot(cross(to_a, ab), normal) / normal_squared
        if u >= ZERO and v >= ZERO and u + v <= ONE:
            scaled_height = dot(to_a, normal)
            return ClosestPoint(scaled_height * scaled_height / normal_squared, u, v)
    return closest_on_boundary(to_a, sub(b, point), sub(c, point))
