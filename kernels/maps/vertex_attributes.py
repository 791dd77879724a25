r"""What a vertex takes from the triangles round it: missing normals, tangents, and the directions of a cage.

A *corner* is one triangle's use of a vertex: triangle t has the corners 3t, 3t + 1 and 3t + 2. Each kernel sums
something over a *fan*: the corners at one vertex, or those of them that share a tangent or a normal.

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

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, device_function
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.vector_math import (
    ONE,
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
    transform,
)
from gpubake.kernels.per_lane import per_lane

_MAX_COMPARED_FACES = 64  # in a larger fan, comparing each face with each would take too long

NORMAL_SCRATCH_WORDS = 3 * _MAX_COMPARED_FACES
"""The scratch of `complete_normals`: two float32 vectors, which fill three int64 words, for each face."""

_CREASE_COSINE = np.float32(0.49)  # a little over 60 degrees, so that a hexagonal prism does not hang on rounding
_HALF_CREASE_COSINE = np.float32(0.866)  # 30 degrees
_MIN_AGREEMENT = np.float32(0.05)  # a mean normal replaces a corner's own only if their dot product is above this

_MITRE_STIFFNESS = np.float32(1e-3)  # how firmly a mitre keeps to the mean normal where its faces leave it free
_MAX_MITRE_LENGTH = np.float32(3)


class FanArgs(NamedTuple):
    """The arguments of every kernel here. Their item is a fan."""

    mesh: WeldedMesh
    starts: Any  # (fans + 1,) int32: where each fan starts in `corners`, and where the last ends
    corners: Any  # (corners,) int32: those of one fan after another
    uvs: Any  # (corners, 2) float32. Only `make_tangents` reads it
    results: Any  # float32, in the shape that the kernel states


@device_function
def adjacent_corners(corner: int) -> tuple[int, int]:
    """Return the next corner of the same triangle, and the previous one."""
    index_in_triangle = corner % 3
    next_corner = corner + (1 if index_in_triangle < 2 else -2)
    previous_corner = corner + (-1 if index_in_triangle > 0 else 2)
    return next_corner, previous_corner


@device_function
def corner_edges(mesh: WeldedMesh, corner: int) -> tuple[Vector, Vector]:
    """Return the vectors from a corner to the next corner of its triangle, and to the previous one."""
    next_corner, previous_corner = adjacent_corners(corner)
    position = load_vector(mesh.positions, mesh.corner_vertices[corner])
    to_next = sub(load_vector(mesh.positions, mesh.corner_vertices[next_corner]), position)
    to_previous = sub(load_vector(mesh.positions, mesh.corner_vertices[previous_corner]), position)
    return to_next, to_previous


@device_function
def unit_face_normal(to_next: Vector, to_previous: Vector) -> Vector:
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
        to_next, to_previous = corner_edges(args.mesh, args.corners[index])
        normal = unit_face_normal(to_next, to_previous)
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
                to_next, to_previous = corner_edges(args.mesh, corner)
                face_normal = unit_face_normal(to_next, to_previous)
                normal = face_normal if dot(face_normal, fan_normal) < _HALF_CREASE_COSINE else fan_normal
            else:
                normal = _sum_within_crease(faces, end - first, index - first)
            normal = normalize(normal, fan_normal)  # a face with no area has no normal of its own
        store_vector(args.mesh.normals, corner, normal)


@per_lane
def smooth_face_normals(fan: int, _: IntPointer, args: FanArgs) -> None:
    """Give all corners of one fan the unit mean of its faces' normals, whatever the file's are. Results: (corners, 3).

    The faces are weighted by area as well as by angle, so that a narrow bevel does not tilt the large face beside it.
    """
    first = args.starts[fan]
    end = args.starts[fan + 1]
    total = ZERO_VECTOR
    for index in range(first, end):
        to_next, to_previous = corner_edges(args.mesh, args.corners[index])
        total = add(total, scale(cross(to_next, to_previous), angle_between(to_next, to_previous)))

    for index in range(first, end):
        corner = args.corners[index]
        store_vector(args.results, corner, normalize(total, load_vector(args.mesh.normals, corner)))


@per_lane
def make_mitres(vertex: int, _: IntPointer, args: FanArgs) -> None:
    """Give the corners at one vertex its *mitre*: where it goes if all its faces move out by 1. Results: (corners, 3).

    That is the least-squares solution of `dot(normal, mitre) = 1` for the faces. At a spike it would be too long, and
    the mean normal stands in. A corner keeps its face's normal if neither points to its side, as on a two-sided card.
    """
    first = args.starts[vertex]
    end = args.starts[vertex + 1]
    x_row = ZERO_VECTOR  # the rows of the normal equations' symmetric matrix
    y_row = ZERO_VECTOR
    z_row = ZERO_VECTOR
    normal_sum = ZERO_VECTOR
    angle_sum = ZERO
    for index in range(first, end):
        to_next, to_previous = corner_edges(args.mesh, args.corners[index])
        normal = unit_face_normal(to_next, to_previous)
        angle = angle_between(to_next, to_previous)
        x_row = add(x_row, scale(normal, normal[0] * angle))
        y_row = add(y_row, scale(normal, normal[1] * angle))
        z_row = add(z_row, scale(normal, normal[2] * angle))
        normal_sum = add(normal_sum, scale(normal, angle))
        angle_sum += angle

    # Faces in one or two planes leave directions free, so a small pull to the mean is added. Cramer's rule solves it.
    mean = normalize(normal_sum, ZERO_VECTOR)
    pull = _MITRE_STIFFNESS * angle_sum
    x_row = add(x_row, (pull, ZERO, ZERO))
    y_row = add(y_row, (ZERO, pull, ZERO))
    z_row = add(z_row, (ZERO, ZERO, pull))
    adjugate = (cross(y_row, z_row), cross(z_row, x_row), cross(x_row, y_row))
    determinant = dot(x_row, adjugate[0])
    mitre = scale(transform(adjugate, add(normal_sum, scale(mean, pull))), ONE / (determinant + TINY))
    mitre = mitre if length(mitre) < _MAX_MITRE_LENGTH else mean
    faces_cancel = dot(normal_sum, mean) <= _MIN_AGREEMENT * angle_sum

    for index in range(first, end):
        corner = args.corners[index]
        to_next, to_previous = corner_edges(args.mesh, corner)
        normal = unit_face_normal(to_next, to_previous)
        agrees = dot(mitre, normal) > _MIN_AGREEMENT and not faces_cancel
        store_vector(args.results, corner, mitre if agrees else normal)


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
        to_next, to_previous = corner_edges(args.mesh, corner)
        normal = load_vector(args.mesh.normals, corner)
        next_corner, previous_corner = adjacent_corners(corner)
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
