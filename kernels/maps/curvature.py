r"""The mean curvature of the high mesh, in 1 / diagonals of its AABB. It is positive where the mesh is convex.

It is the sum of two parts:

- The *smooth part* is half the divergence of the shading normal. It is constant on each triangle, and is then blended
  at the vertices so that the triangles do not show. The CPU works it out once, for every corner.
- A *hard edge*, where the normal jumps by an angle, has a curvature of half that angle for each unit of its length.
  That is spread to both sides by a bell-shaped weight, so the faces of a box stay flat and its edges show as lines:

                  .-.                   curvature
       __________/   \__________
       ------------+                    the surface
                   |

A bevel that is narrower than a few texels would fall between them, and show as a dashed line. So a triangle that is so
tightly curved hands its curvature over to an edge along its middle. That is spread too, but over those few texels only,
so that a dense sculpt keeps its detail, and each of its triangles is visited by few texels.

See Cohen-Steiner and Morvan, "Restricted Delaunay Triangulations and Normal Cycle" (2003), for the part of the edges.
A *fan* is the corners at one vertex that no hard edge parts, and a *shell* is a connected piece of a mesh.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function, sqrt
from gpubake.kernels.float4 import mask_bits
from gpubake.kernels.maps.barycentric import SurfacePoint
from gpubake.kernels.maps.bvh import filled_slot_count, leaf_at, leaf_triangle, node_at, set_stack_entry, stack_link
from gpubake.kernels.maps.bvh_queries import push_children
from gpubake.kernels.maps.intersection import load_child_aabbs, squared_distances
from gpubake.kernels.maps.layout import NO_ROOT, Curvature, SetLengths, WeldedMesh, triangle_positions
from gpubake.kernels.maps.vector_math import (
    HALF,
    ONE,
    TINY,
    ZERO,
    Float32,
    Vector,
    clamp,
    cross,
    dot,
    length,
    load_vector,
    scale,
    sub,
)
from gpubake.kernels.per_lane import per_lane

_FLAT_SQUARED = np.float32(2e-4**2)  # normals that differ by less are equal but for the digits of their file
_SLIVER_SINE_SQUARED = np.float32(1e-11)  # of a corner's angle, below which a triangle's gradient is noise
_MAX_BLENDED_CORNERS = 256  # in a larger fan, comparing each triangle with each would take too long

# Triangles are blended in full up to the first of these ratios of their areas, and not at all from the second on. That
# keeps the curvature of a narrow bevel out of the large face beside it.
_FULL_BLEND_RATIO = np.float32(4)
_NO_BLEND_RATIO = np.float32(10)

TIGHT_CURVATURE = np.float32(0.4)
"""In 1 / the bell's radius. From here to twice as much, a triangle's curvature goes over to its edge."""

_BELL_FACTOR = np.float32(3 / math.pi)  # makes the volume under (1 - r^2)^2 equal to 1
_TWO_THIRDS = np.float32(2 / 3)
_FIFTH = np.float32(1 / 5)


class SmoothCurvatureArgs(NamedTuple):
    """The arguments of the two kernels that work out the smooth part."""

    mesh: WeldedMesh
    fan_starts: Any  # (fans + 1,) int32: where each fan starts in `fan_corners`
    fan_corners: Any  # (corners,) int32
    of_triangles: Any  # (triangles,) float32: written by the first kernel; exactly 0 for a flat triangle
    areas: Any  # (triangles,) float32: likewise. Twice the triangle's area, or 0 for a sliver
    at_corners: Any  # (corners,) float32: written by the second kernel


@per_lane
def measure_triangle_curvature(triangle: int, _: IntPointer, args: SmoothCurvatureArgs) -> None:
    """Write the area of one triangle, and half the divergence of the normal that is interpolated across it."""
    a, b, c = triangle_positions(args.mesh, triangle)
    ab = sub(b, a)
    ac = sub(c, a)
    face = cross(ab, ac)
    face_squared = dot(face, face)
    first_normal = load_vector(args.mesh.normals, 3 * triangle)
    change_to_b = sub(load_vector(args.mesh.normals, 3 * triangle + 1), first_normal)
    change_to_c = sub(load_vector(args.mesh.normals, 3 * triangle + 2), first_normal)

    is_flat = dot(change_to_b, change_to_b) + dot(change_to_c, change_to_c) < _FLAT_SQUARED
    is_sliver = not face_squared > _SLIVER_SINE_SQUARED * dot(ab, ab) * dot(ac, ac) + TINY
    args.areas[triangle] = ZERO if is_sliver else sqrt(face_squared)
    args.of_triangles[triangle] = ZERO
    if not (is_flat or is_sliver):
        # Each cross product, over `face_squared`, is the gradient of one corner's barycentric weight.
        divergence = dot(change_to_b, cross(ac, face)) + dot(change_to_c, cross(face, ab))
        args.of_triangles[triangle] = HALF * divergence / face_squared


@device_function
def _likeness(own_area: Float32, other_area: Float32) -> Float32:
    """How much of another triangle's curvature a triangle takes in, from 0 to 1."""
    if own_area == ZERO:
        return ONE
    ratio = other_area / own_area if other_area > own_area else own_area / other_area
    return clamp((_NO_BLEND_RATIO - ratio) / (_NO_BLEND_RATIO - _FULL_BLEND_RATIO), ZERO, ONE)


@per_lane
def blend_curvature(fan: int, _: IntPointer, args: SmoothCurvatureArgs) -> None:
    """Give each corner of one fan the mean, by area, of the fan's curved triangles of about its own size.

    A flat triangle stays flat. A sliver has no curvature of its own, and takes the mean of all.
    """
    first = args.fan_starts[fan]
    end = args.fan_starts[fan + 1]
    for index in range(first, end):
        corner = args.fan_corners[index]
        curvature = args.of_triangles[corner // 3]
        own_area = args.areas[corner // 3]
        if (curvature != ZERO or own_area == ZERO) and end - first <= _MAX_BLENDED_CORNERS:
            weighted_sum = ZERO
            weight_sum = TINY
            for other_index in range(first, end):
                other = args.fan_corners[other_index] // 3
                if args.of_triangles[other] != ZERO:
                    weight = args.areas[other] * _likeness(own_area, args.areas[other])
                    weighted_sum += weight * args.of_triangles[other]
                    weight_sum += weight
            curvature = weighted_sum / weight_sum
        args.at_corners[corner] = curvature


@device_function
def _spread_share(tightness: Float32, radius: Float32) -> Float32:
    """How much of a curvature of this size is spread from an edge, from 0 to 1."""
    return clamp(tightness * radius / TIGHT_CURVATURE - ONE, ZERO, ONE)


@device_function
def _bell_antiderivative(along: Float32, half_chord_squared: Float32) -> Float32:
    """The integral of (half_chord_squared - t^2)^2, for t from 0 to `along`."""
    squared = along * along
    return along * (half_chord_squared * (half_chord_squared - _TWO_THIRDS * squared) + _FIFTH * squared * squared)


@device_function
def _bell_along_edge(start: Vector, end: Vector) -> Float32:
    """The integral along an edge of (1 - r^2)^2, where r is the distance from the origin, up to 1."""
    edge = sub(end, start)
    edge_length = length(edge) + TINY
    direction = scale(edge, ONE / edge_length)
    start_along = dot(start, direction)  # measured from the foot of the perpendicular
    foot = sub(start, scale(direction, start_along))
    half_chord_squared = ONE - dot(foot, foot)
    if not half_chord_squared > ZERO:
        return ZERO
    half_chord = sqrt(half_chord_squared)
    to_end = _bell_antiderivative(clamp(start_along + edge_length, -half_chord, half_chord), half_chord_squared)
    return to_end - _bell_antiderivative(clamp(start_along, -half_chord, half_chord), half_chord_squared)


@device_function
def _edge_curvature(
    curvature: Curvature, root: int, position: Vector, normal: Vector, shell: int, radius: Float32, stack: IntPointer
) -> Float32:
    """What the edges below `root` and within `radius` add at a point.

    Those of other shells, and of a wall's far side, do not count.
    """
    if root == NO_ROOT:
        return ZERO
    bvh = curvature.edges.bvh
    to_radii = ONE / radius
    angle_sum = ZERO
    set_stack_entry(stack, 0, ZERO, root)
    top = 1
    while top:
        top -= 1
        link = stack_link(stack, top)
        if link >= 0:
            node = node_at(bvh, link)
            distances = squared_distances(load_child_aabbs(node, position))
            top = push_children(stack, top, node, distances, mask_bits(distances <= radius * radius))
            continue

        leaf = leaf_at(bvh, link)
        for slot in range(filled_slot_count(leaf)):
            edge = leaf_triangle(leaf, slot)
            if curvature.edge_shells[edge] == shell and dot(load_vector(curvature.edge_normals, edge), normal) > ZERO:
                start, end, _ = triangle_positions(curvature.edges.mesh, edge)
                weight = _bell_along_edge(scale(sub(start, position), to_radii), scale(sub(end, position), to_radii))
                weight *= _spread_share(curvature.edge_tightness[edge], radius)
                angle_sum += curvature.edge_angles[edge] * weight
    return HALF * angle_sum * _BELL_FACTOR * to_radii


@device_function
def curvature_at(
    curvature: Curvature,
    point: SurfacePoint,
    position: Vector,
    normal: Vector,
    shell: int,
    lengths: SetLengths,
    stack: IntPointer,
) -> Float32:
    """The curvature at a point of the high mesh, which has this position, normal and shell.

    `stack` is for a BVH search.
    """
    a = curvature.at_corners[3 * point.triangle]
    b = curvature.at_corners[3 * point.triangle + 1]
    c = curvature.at_corners[3 * point.triangle + 2]
    smooth_part = a + (b - a) * point.u + (c - a) * point.v
    edge_radius = np.float32(lengths.edge_radius)
    bevel_radius = np.float32(lengths.bevel_radius)
    if curvature.bevel_root != NO_ROOT:
        smooth_part *= ONE - _spread_share(abs(smooth_part), bevel_radius)
    of_bevels = _edge_curvature(curvature, curvature.bevel_root, position, normal, shell, bevel_radius, stack)
    of_hard_edges = _edge_curvature(curvature, curvature.hard_root, position, normal, shell, edge_radius, stack)
    return smooth_part + of_bevels + of_hard_edges
