r"""What a vertex takes from the triangles round it: missing normals, averaged normals, tangents and curvature.

A *corner* is one triangle's use of a vertex: triangle t has the corners 3t, 3t + 1 and 3t + 2. Each kernel sums
something over a *fan*: the corners at one vertex, or for tangents those of them that share a tangent.

A corner is seen through its two edges, which both start at the vertex:

    previous corner
            \       /  next corner
      to_previous  to_next
              \   /
               \ /
             vertex

A lane takes one fan, adds its corners in rising order, and writes only what belongs to that fan. So threads cannot
change a result. These kernels run on the CPU. Normals are weighted by the corner's angle, so that they do not depend on
how a polygon was triangulated (Thürmer and Wüthrich, "Computing Vertex Normals from Polygonal Facets", 1998).
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, device_function, sqrt
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.vector_math import (
    HALF,
    TINY,
    Z_AXIS,
    ZERO,
    ZERO_VECTOR,
    Float32,
    Vector,
    add,
    angle_between,
    cross,
    dot,
    length,
    load_vector,
    normalize,
    scale,
    store_vector,
    sub,
)
from gpubake.kernels.per_lane import per_lane

_MAX_COMPARED_FACES = 64  # in a larger fan, comparing each face with each would take too long

NORMAL_SCRATCH_WORDS = 3 * _MAX_COMPARED_FACES
"""The scratch of `complete_normals`: two float32 vectors, which fill three int64 words, for each face."""

_CREASE_COSINE = np.float32(0.49)  # a little over 60 degrees, so that a hexagonal prism does not hang on rounding
_HALF_CREASE_COSINE = np.float32(0.866)  # 30 degrees
_MIN_AGREEMENT = np.float32(0.05)  # a mean normal replaces a corner's own only if their dot product is above this
_SLIVER_SINE_SQUARED = np.float32(1e-10)  # of a corner's angle, below which its cotangents are noise
_QUARTER = np.float32(0.25)
_EIGHTH = np.float32(0.125)


class FanArgs(NamedTuple):
    """The arguments of every kernel here. Their item is a fan."""

    mesh: WeldedMesh
    starts: Any  # (fans + 1,) int32: where each fan starts in `corners`, and where the last ends
    corners: Any  # (corners,) int32: those of one fan after another
    uvs: Any  # (corners, 2) float32. Only `make_tangents` reads it
    results: Any  # float32, in the shape that the kernel states


@device_function
def _adjacent_corners(corner: int) -> tuple[int, int]:
    """Return the next corner of the same triangle, and the previous one."""
    index_in_triangle = corner % 3
    next_corner = corner + (1 if index_in_triangle < 2 else -2)
    previous_corner = corner + (-1 if index_in_triangle > 0 else 2)
    return next_corner, previous_corner


@device_function
def _corner_edges(mesh: WeldedMesh, corner: int) -> tuple[Vector, Vector]:
    """Return the vectors from a corner to the next corner of its triangle, and to the previous one."""
    next_corner, previous_corner = _adjacent_corners(corner)
    position = load_vector(mesh.positions, mesh.corner_vertices[corner])
    to_next = sub(load_vector(mesh.positions, mesh.corner_vertices[next_corner]), position)
    to_previous = sub(load_vector(mesh.positions, mesh.corner_vertices[previous_corner]), position)
    return to_next, to_previous


@device_function
def _face_normal(to_next: Vector, to_previous: Vector) -> Vector:
    """The unit normal of a triangle, from the edges of one corner. It is 0 if the triangle has no area."""
    return normalize(cross(normalize(to_next, ZERO_VECTOR), normalize(to_previous, ZERO_VECTOR)), ZERO_VECTOR)


@device_function
def _list_face_normals(args: FanArgs, first: int, end: int, faces_out: FloatPointer) -> Vector:
    """Return the unit mean, by angle, of the face normals of the fan from `first` up to `end` in `args.corners`.

    faces_out: (_MAX_COMPARED_FACES, 2, 3). Each face's normal is written, and then that normal times its angle. For a
               larger fan, what is written is of no use.
    """
    total = ZERO_VECTOR
    for index in range(first, end):
        to_next, to_previous = _corner_edges(args.mesh, args.corners[index])
        normal = _face_normal(to_next, to_previous)
        weighted_normal = scale(normal, angle_between(to_next, to_previous))
        face = min(index - first, _MAX_COMPARED_FACES - 1)
        store_vector(faces_out, 2 * face, normal)
        store_vector(faces_out, 2 * face + 1, weighted_normal)
        total = add(total, weighted_normal)
    return normalize(total, Z_AXIS)


@device_function
def _sum_within_crease(faces: FloatPointer, face_count: int, face: int) -> Vector:
    """Sum the weighted normals of all faces within 60 degrees of `face`. `faces` is from `_list_face_normals`."""
    normal = load_vector(faces, 2 * face)
    total = ZERO_VECTOR
    for other in range(face_count):
        if dot(normal, load_vector(faces, 2 * other)) >= _CREASE_COSINE:
            total = add(total, load_vector(faces, 2 * other + 1))
    return total


@per_lane
def complete_normals(vertex: int, scratch: IntPointer, args: FanArgs) -> None:
    """Bring the mesh's normals at one vertex to unit length, in place, and make up those that are 0.

    A missing normal becomes the mean of the faces within 60 degrees of its own. Where very many faces meet, it is the
    mean of them all if that is within 30 degrees, and else its own face's normal. The scratch has NORMAL_SCRATCH_WORDS.
    """
    first = args.starts[vertex]
    end = args.starts[vertex + 1]
    faces = as_floats(scratch)
    are_faces_listed = False  # most meshes have all their normals, so this is put off until one is missing
    fan_normal = ZERO_VECTOR
    for index in range(first, end):
        corner = args.corners[index]
        normal = normalize(load_vector(args.mesh.normals, corner), ZERO_VECTOR)
        if dot(normal, normal) == ZERO:
            if not are_faces_listed:
                fan_normal = _list_face_normals(args, first, end, faces)
                are_faces_listed = True

            if end - first > _MAX_COMPARED_FACES:
                to_next, to_previous = _corner_edges(args.mesh, corner)
                face_normal = _face_normal(to_next, to_previous)
                normal = face_normal if dot(face_normal, fan_normal) < _HALF_CREASE_COSINE else fan_normal
            else:
                normal = _sum_within_crease(faces, end - first, index - first)
            normal = normalize(normal, fan_normal)  # a face with no area has no normal of its own
        store_vector(args.mesh.normals, corner, normal)


@per_lane
def average_normals(vertex: int, _: IntPointer, args: FanArgs) -> None:
    """Give each corner at one vertex the unit mean of all their normals, across hard edges too. Results: (corners, 3).

    A corner keeps its own normal where the mean would not point to its side, as on a sheet with faces on both sides.
    """
    first = args.starts[vertex]
    end = args.starts[vertex + 1]
    total = ZERO_VECTOR
    total_angle = ZERO
    for index in range(first, end):
        corner = args.corners[index]
        to_next, to_previous = _corner_edges(args.mesh, corner)
        angle = angle_between(to_next, to_previous)
        total = add(total, scale(load_vector(args.mesh.normals, corner), angle))
        total_angle += angle

    for index in range(first, end):
        corner = args.corners[index]
        normal = load_vector(args.mesh.normals, corner)
        if dot(total, normal) > _MIN_AGREEMENT * total_angle:
            normal = normalize(total, normal)
        store_vector(args.results, corner, normal)


@device_function
def _in_tangent_plane(vector: Vector, normal: Vector) -> Vector:
    """A vector without its part along the unit vector `normal`."""
    return sub(vector, scale(normal, dot(vector, normal)))


@device_function
def _uv_edge(uvs: FloatPointer, start: int, end: int) -> tuple[Float32, Float32]:
    """The change in u and in v from one corner to another."""
    return uvs[2 * end] - uvs[2 * start], uvs[2 * end + 1] - uvs[2 * start + 1]


@per_lane
def make_tangents(fan: int, _: IntPointer, args: FanArgs) -> None:
    """Give all corners of one fan their common unit tangent, or 0 if none has an area in UV. Results: (corners, 3).

    It is MikkTSpace's (Mikkelsen, "Simulation of Wrinkled Surfaces Revisited", 2008): the mean, by angle, of the
    directions in which u grows, all taken in the plane at right angles to the normal.
    """
    first = args.starts[fan]
    end = args.starts[fan + 1]
    total = ZERO_VECTOR
    for index in range(first, end):
        corner = args.corners[index]
        to_next, to_previous = _corner_edges(args.mesh, corner)
        normal = load_vector(args.mesh.normals, corner)
        next_corner, previous_corner = _adjacent_corners(corner)
        next_u, next_v = _uv_edge(args.uvs, corner, next_corner)
        previous_u, previous_v = _uv_edge(args.uvs, corner, previous_corner)
        uv_area = next_u * previous_v - previous_u * next_v
        if uv_area != ZERO:
            # Along this mix of the edges, v stays the same. u grows, or falls if the UVs are mirrored.
            along_u = normalize(sub(scale(to_next, previous_v), scale(to_previous, next_v)), ZERO_VECTOR)
            tangent = normalize(_in_tangent_plane(along_u, normal), ZERO_VECTOR)
            angle = angle_between(_in_tangent_plane(to_next, normal), _in_tangent_plane(to_previous, normal))
            total = add(total, scale(tangent, angle if uv_area > ZERO else -angle))

    for index in range(first, end):
        store_vector(args.results, args.corners[index], normalize(total, ZERO_VECTOR))


@per_lane
def measure_curvature(vertex: int, _: IntPointer, args: FanArgs) -> None:
    """Write the mean curvature at one vertex, which is positive where the mesh is convex. Results: (vertices,).

    It is the cotangent Laplacian over the mixed Voronoi area, from Meyer et al., "Discrete Differential-Geometry
    Operators for Triangulated 2-Manifolds" (2003). On a boundary of the mesh it means nothing.
    """
    laplacian = ZERO_VECTOR  # the edges, each times the cotangents of the angles opposite it. It points into a bulge
    outwards = ZERO_VECTOR
    mixed_area = ZERO
    for index in range(args.starts[vertex], args.starts[vertex + 1]):
        to_next, to_previous = _corner_edges(args.mesh, args.corners[index])
        normal = cross(to_next, to_previous)
        next_squared = dot(to_next, to_next)
        previous_squared = dot(to_previous, to_previous)
        edges_dot = dot(to_next, to_previous)
        normal_squared = dot(normal, normal)
        has_area = normal_squared > _SLIVER_SINE_SQUARED * next_squared * previous_squared and normal_squared > TINY
        if not has_area:
            continue

        double_area = sqrt(normal_squared)
        cotangent_at_previous = (previous_squared - edges_dot) / double_area
        cotangent_at_next = (next_squared - edges_dot) / double_area
        laplacian = add(laplacian, add(scale(to_next, cotangent_at_previous), scale(to_previous, cotangent_at_next)))
        outwards = add(outwards, normal)

        if edges_dot < ZERO:  # obtuse at this corner, which gets half of the triangle
            mixed_area += double_area * _QUARTER
        elif cotangent_at_previous < ZERO or cotangent_at_next < ZERO:  # obtuse at another, so this gets a quarter
            mixed_area += double_area * _EIGHTH
        else:  # the corner's Voronoi region
            mixed_area += (next_squared * cotangent_at_previous + previous_squared * cotangent_at_next) * _EIGHTH

    curvature = length(laplacian) * HALF * HALF / mixed_area if mixed_area > ZERO else ZERO
    is_concave = dot(laplacian, outwards) > ZERO
    args.results[vertex] = -curvature if is_concave else curvature
