"""What a vertex takes from the triangles round it: normals, tangents and curvature. A lane takes one vertex."""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, device_function, sqrt
from gpubake.kernels.maps.layout import Shell
from gpubake.kernels.maps.space import (
    HALF,
    NOWHERE,
    TINY,
    UP,
    ZERO,
    Vector,
    add,
    angle,
    cross,
    dot,
    get,
    put,
    scale,
    sub,
    unit,
)
from gpubake.kernels.per_lane import per_lane

_MOST = 64  # triangles at a vertex, up to which each is compared with each
NORMAL_WORDS = 3 * _MOST
"""The scratch of `complete_normals`."""

_CREASE = np.float32(0.49)  # the cosine of a little over 60 degrees, so that a hexagon does not hang on rounding
_HALF_CREASE = np.float32(0.866)
_LEAST_LEAN = np.float32(0.05)
_SLIVER = np.float32(1e-10)  # a sine, squared
_QUARTER, _EIGHTH = np.float32(0.25), np.float32(0.125)


class Fans(NamedTuple):
    """The corners of a shell, sorted into groups."""

    shell: Shell
    starts: Any  # int32: of each group in `corners`, and the last's end
    corners: Any  # int32
    given: Any  # float32: what the kernel says
    out: Any  # float32


@device_function
def _neighbours(corner: int) -> tuple[int, int]:
    """The next corner of its triangle, and the one before."""
    place = corner % 3
    return corner + (1 if place < 2 else -2), corner + (-1 if place else 2)


@device_function
def _edges(shell: Shell, corner: int) -> tuple[Vector, Vector]:
    """To its neighbours."""
    (after, before), own = _neighbours(corner), get(shell.points, shell.vertices[corner])
    return sub(get(shell.points, shell.vertices[after]), own), sub(get(shell.points, shell.vertices[before]), own)


@device_function
def _facing(one: Vector, other: Vector) -> Vector:
    return unit(cross(unit(one, NOWHERE), unit(other, NOWHERE)), NOWHERE)


@device_function
def _flattened(a: Vector, normal: Vector) -> Vector:
    return sub(a, scale(normal, dot(a, normal)))


@device_function
def _note_faces(fans: Fans, first: int, end: int, faces_out: FloatPointer) -> Vector:
    """Each one's normal, and that times its angle; as far as there is room. Gives the unit sum of the latter."""
    total = NOWHERE
    for at in range(first, end):
        one, other = _edges(fans.shell, fans.corners[at])
        facing, place = _facing(one, other), 2 * min(at - first, _MOST - 1)
        put(faces_out, place, facing)
        put(faces_out, place + 1, scale(facing, angle(one, other)))
        total = add(total, get(faces_out, place + 1))
    return unit(total, UP)


@per_lane
def complete_normals(vertex: int, own: IntPointer, fans: Fans) -> None:
    """Make the shell's normals unit. One that is 0 becomes the mean, by angle, of the faces within 60 degrees.

    Where very many faces meet, it is the mean of them all if that is within 30 degrees, and else its own face's.
    """
    first, end, normals, faces = fans.starts[vertex], fans.starts[vertex + 1], fans.shell.normals, as_floats(own)
    mean, is_noted = NOWHERE, False
    for at in range(first, end):
        normal = unit(get(normals, fans.corners[at]), NOWHERE)
        if dot(normal, normal) == ZERO:
            if not is_noted:
                mean, is_noted = _note_faces(fans, first, end, faces), True
            if end - first > _MOST:
                one, other = _edges(fans.shell, fans.corners[at])
                facing = _facing(one, other)
                normal = facing if dot(facing, mean) < _HALF_CREASE else mean
            else:
                for face in range(end - first):
                    if dot(get(faces, 2 * (at - first)), get(faces, 2 * face)) >= _CREASE:
                        normal = add(normal, get(faces, 2 * face + 1))
            normal = unit(normal, mean)  # a face with no area has no normal of its own
        put(normals, fans.corners[at], normal)


@per_lane
def average_normals(vertex: int, _: IntPointer, fans: Fans) -> None:
    """For each corner, the mean normal at its position. Where that would not point outwards, as on a card, its own."""
    first, end, total, weight = fans.starts[vertex], fans.starts[vertex + 1], NOWHERE, ZERO
    for at in range(first, end):
        one, other = _edges(fans.shell, fans.corners[at])
        spread = angle(one, other)
        total, weight = add(total, scale(get(fans.shell.normals, fans.corners[at]), spread)), weight + spread
    for at in range(first, end):
        normal = get(fans.shell.normals, fans.corners[at])
        put(fans.out, fans.corners[at], unit(total, normal) if dot(total, normal) > _LEAST_LEAN * weight else normal)


@per_lane
def make_tangents(group: int, _: IntPointer, fans: Fans) -> None:
    """MikkTSpace's (Mikkelsen, 2008), for corners that share one. `given` is each corner's u and v."""
    first, end, total = fans.starts[group], fans.starts[group + 1], NOWHERE
    for at in range(first, end):
        corner = fans.corners[at]
        (one, other), normal = _edges(fans.shell, corner), get(fans.shell.normals, corner)
        (after, before), uvs = _neighbours(corner), fans.given
        u1, v1 = uvs[2 * after] - uvs[2 * corner], uvs[2 * after + 1] - uvs[2 * corner + 1]
        u2, v2 = uvs[2 * before] - uvs[2 * corner], uvs[2 * before + 1] - uvs[2 * corner + 1]
        area = u1 * v2 - u2 * v1
        if area != ZERO:
            along = unit(_flattened(unit(sub(scale(one, v2), scale(other, v1)), NOWHERE), normal), NOWHERE)
            spread = angle(_flattened(one, normal), _flattened(other, normal))
            total = add(total, scale(along, spread if area > ZERO else -spread))
    for at in range(first, end):
        put(fans.out, fans.corners[at], unit(total, NOWHERE))


@per_lane
def measure_curvature(vertex: int, _: IntPointer, fans: Fans) -> None:
    """The cotangent Laplacian over the mixed Voronoi area (Meyer et al., 2003). Convex is positive."""
    pull, outwards, area = NOWHERE, NOWHERE, ZERO
    for at in range(fans.starts[vertex], fans.starts[vertex + 1]):
        one, other = _edges(fans.shell, fans.corners[at])
        facing, first, second, both = cross(one, other), dot(one, one), dot(other, other), dot(one, other)
        square = dot(facing, facing)
        if not (square > _SLIVER * first * second and square > TINY):
            continue
        doubled = sqrt(square)
        across_one, across_other = (second - both) / doubled, (first - both) / doubled  # cotangents
        pull, outwards = add(pull, add(scale(one, across_one), scale(other, across_other))), add(outwards, facing)
        if both < ZERO:
            area += doubled * _QUARTER
        elif across_one < ZERO or across_other < ZERO:
            area += doubled * _EIGHTH
        else:
            area += (first * across_one + second * across_other) * _EIGHTH
    size = sqrt(dot(pull, pull)) * HALF * HALF / area if area > ZERO else ZERO
    fans.out[vertex] = -size if dot(pull, outwards) > ZERO else size
