"""Finds the triangle on the other side of each edge, and how sharply the surface turns there. It runs on the CPU.

A *corner* is one triangle's use of a vertex, and also stands for the edge from it to the triangle's next corner. Its
*twin* is the corner of the neighbouring triangle that stands for the same edge, which it runs along the other way:

          corner ------------> next corner          one triangle
     next corner <------------ twin                 its neighbour

An edge has two angles. Its *bend* is that between the two faces, and its *split* is that between the shading normals on
its two sides. Both are in radians, and positive where the surface is convex.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.vector_math import (
    HALF,
    ZERO,
    ZERO_VECTOR,
    Float32,
    Vector,
    angle_between,
    cross,
    dot,
    length,
    load_vector,
    normalize,
    sub,
)
from gpubake.kernels.maps.vertex_attributes import adjacent_corners, corner_edges
from gpubake.kernels.per_lane import per_lane

NO_TWIN = -1

_MAX_SEARCHED_CORNERS = 256  # only a pile of faces on one edge has more at both its ends
_SLIGHT_BEND_COSINE = np.float32(0.866)  # 30 degrees. No caller asks about slighter bends, so they are not worked out
_ROUNDING_ANGLE = np.float32(1e-3)  # normals that differ by less are equal but for the digits of their file
_SMALL_ANGLE = np.float32(0.1)  # up to here, the chord is nearer to the angle than a 32-bit arc cosine


class EdgeArgs(NamedTuple):
    """The arguments of `measure_edge`, whose item is a corner."""

    mesh: WeldedMesh
    fan_starts: Any  # (vertices + 1,) int32: where the corners of each vertex start in `fan_corners`
    fan_corners: Any  # (corners,) int32
    twins: Any  # (corners,) int32, written: NO_TWIN for an open edge
    bends: Any  # (corners,) float32, written: 0 for less than 30 degrees
    splits: Any  # (corners,) float32, written


@device_function
def _face_normal(mesh: WeldedMesh, corner: int) -> Vector:
    """The unit normal of a corner's triangle, or 0 if it has no area."""
    to_next, to_previous = corner_edges(mesh, corner)
    return normalize(cross(to_next, to_previous), ZERO_VECTOR)


@device_function
def _signed_angle(normal: Vector, other_normal: Vector, edge: Vector) -> Float32:
    """The angle between the unit normals on the two sides of an edge. `edge` runs as it does on the first side."""
    chord = length(sub(normal, other_normal))
    if chord < _ROUNDING_ANGLE:
        return ZERO
    angle = chord if chord < _SMALL_ANGLE else angle_between(normal, other_normal)
    return -angle if dot(cross(normal, other_normal), edge) < ZERO else angle


@device_function
def _find_twin(args: EdgeArgs, corner: int, normal: Vector) -> tuple[int, Vector]:
    """Return a corner's twin and that one's face normal. Of several, it is the one that continues the face best."""
    vertices = args.mesh.corner_vertices
    start = vertices[corner]
    end = vertices[adjacent_corners(corner)[0]]

    # Searching the smaller of the two fans keeps the time linear, even round the tip of a cone.
    starts = args.fan_starts
    searches_start = starts[start + 1] - starts[start] < starts[end + 1] - starts[end]
    vertex = start if searches_start else end
    twin = NO_TWIN
    twin_normal = ZERO_VECTOR
    for index in range(starts[vertex], min(starts[vertex + 1], starts[vertex] + _MAX_SEARCHED_CORNERS)):
        candidate = args.fan_corners[index] + 0  # adding 0 makes Numba widen it to int64
        if searches_start:
            candidate = adjacent_corners(candidate)[1]
        if vertices[candidate] != end or vertices[adjacent_corners(candidate)[0]] != start:
            continue
        candidate_normal = _face_normal(args.mesh, candidate)
        is_better = twin == NO_TWIN or dot(candidate_normal, normal) > dot(twin_normal, normal)
        if is_better and dot(candidate_normal, candidate_normal) > ZERO:
            twin = candidate
            twin_normal = candidate_normal
    return twin, twin_normal


@per_lane
def measure_edge(corner: int, _: IntPointer, args: EdgeArgs) -> None:
    """Write the twin, the bend and the split of one corner's edge. A triangle without area has only open edges."""
    args.twins[corner] = NO_TWIN
    args.bends[corner] = ZERO
    args.splits[corner] = ZERO
    normal = _face_normal(args.mesh, corner)
    twin, twin_normal = _find_twin(args, corner, normal)
    if twin == NO_TWIN or dot(normal, normal) == ZERO:
        return

    edge = corner_edges(args.mesh, corner)[0]
    args.twins[corner] = twin
    if dot(normal, twin_normal) < _SLIGHT_BEND_COSINE:
        args.bends[corner] = _signed_angle(normal, twin_normal, edge)

    normals = args.mesh.normals
    at_start = _signed_angle(load_vector(normals, corner), load_vector(normals, adjacent_corners(twin)[0]), edge)
    at_end = _signed_angle(load_vector(normals, adjacent_corners(corner)[0]), load_vector(normals, twin), edge)
    args.splits[corner] = (at_start + at_end) * HALF
