"""Measures a texel: takes each of its samples to the source, and reads and traces there. A lane takes one texel."""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at, sqrt
from gpubake.kernels.maps.layout import (
    CAGE,
    EMPTY,
    MISSED,
    OVERLAPPED,
    PADDING,
    SELF,
    HighMesh,
    MapScene,
    Planes,
    Shell,
    Strip,
    corners_of,
    get_grey,
    get_texel,
    put_grey,
    put_texel,
)
from gpubake.kernels.maps.rays import RaySums, Sample, Window, off_the_edge, rays_before, shoot
from gpubake.kernels.maps.search import Found, along_line, closest
from gpubake.kernels.maps.space import (
    NOWHERE,
    ONE,
    UP,
    ZERO,
    Vector,
    add,
    apply_rows,
    blend,
    blend_corners,
    cross,
    dot,
    frame,
    get,
    scale,
    sub,
    unit,
)
from gpubake.kernels.per_lane import per_lane

BLOCK = 32
"""Texels are taken in squares of this side, whose rays find the same boxes in the cache. A warp takes 8 by 4."""

OWN_WORDS = 128
"""Of scratch, before the hemisphere's: each sample's place in the strip, and its id."""


class Measure(NamedTuple):
    scene: MapScene
    strip: Strip
    planes: Planes
    window: Window  # the rays of this launch, for `shoot`. Until the last, the planes hold `RaySums`


@device_function
def _gather_samples(strip: Strip, x: int, y: int, side: int, samples_out: IntPointer) -> tuple[int, int]:
    """Those whose centres lie in a chart, or if there is none, those that touch one. Gives their count and marks."""
    count, marks, any_inside = 0, 0, False
    for row in range(y * side - strip.first_row, (y + 1) * side - strip.first_row):
        for sample in range(row * strip.width + x * side, row * strip.width + (x + 1) * side):
            is_inside = strip.gaps[sample] <= ZERO
            if is_inside and not any_inside:
                count, any_inside = 0, True
            if is_inside == any_inside and strip.owners[sample] >= 0:
                samples_out[count] = sample
                count += 1
                marks |= OVERLAPPED if strip.gaps[sample] < ZERO else 0
    return count, marks


@device_function
def _project(scene: MapScene, on_target: Found, point: Vector, normal: Vector, stack: IntPointer) -> tuple[Found, int]:
    (triangle, u, v), source, search = on_target, scene.source, np.float32(scene.rules.search)
    aimed, tree_root = blend_corners(scene.target.aims, triangle, u, v), int(scene.target.roots[triangle])
    origin, behind, ahead = point, search, search
    if scene.rules.projection == CAGE:
        origin, behind, ahead = add(point, aimed), search + sqrt(dot(aimed, aimed)), PADDING
    found = along_line(source.parts, tree_root, origin, unit(aimed, unit(normal, UP)), behind, ahead, stack)
    if found[0] >= 0:
        return found, 0
    return closest(source.parts, tree_root, source.shell, point, stack), MISSED


@device_function
def _decoder_inverse(scene: MapScene, on_target: Found, normal: Vector) -> tuple[Vector, Vector, Vector]:
    """The rows that undo a shader which leaves tangent and normal as interpolated, and makes the bitangent itself."""
    if not scene.rules.is_tangent_space:
        return (ONE, ZERO, ZERO), (ZERO, ONE, ZERO), (ZERO, ZERO, ONE)
    triangle, u, v = on_target
    tangent = blend_corners(scene.target.tangents, triangle, u, v)
    across = cross(normal, tangent)
    if not dot(across, across) > PADDING * PADDING:
        normal = unit(normal, UP)
        tangent, across = frame(normal)
    factor = ONE / dot(across, across)
    return (
        scale(cross(across, normal), factor),
        scale(across, factor * scene.target.signs[triangle]),
        scale(cross(tangent, across), factor),
    )


@device_function
def _commonest(ids: IntPointer, count: int) -> int:
    """Of equals, the first."""
    best, most, at = 0, 0, 0
    while most < count - at:
        votes = 0
        for other in range(at, count):
            votes += int(ids[other] == ids[at])
        if votes > most:
            best, most = ids[at], votes
        at += 1
    return best


@device_function
def _point_at(shell: Shell, found: Found) -> tuple[Vector, Vector]:
    """With its normal, as interpolated."""
    triangle, u, v = found
    a, b, c = corners_of(shell, triangle)
    return blend(a, b, c, u, v), blend_corners(shell.normals, triangle, u, v)


@device_function
def _height(way: Vector, normal: Vector) -> Any:
    distance = sqrt(dot(way, way))
    if distance < PADDING:  # that is rounding, which the map's scale would blow up
        return ZERO
    return distance if dot(way, normal) >= ZERO else -distance


@device_function
def _curvature_at(source: HighMesh, found: Found) -> Any:
    (triangle, u, v), values, vertices = found, source.curvatures, source.shell.vertices
    a, b, c = values[vertices[3 * triangle]], values[vertices[3 * triangle + 1]], values[vertices[3 * triangle + 2]]
    return a + (b - a) * u + (c - a) * v


@device_function
def _in_box(source: HighMesh, point: Vector) -> Vector:
    (x, y, z), factors = sub(point, get(source.box, 0)), get(source.box, 1)
    return x * factors[0], y * factors[1], z * factors[2]


@device_function
def _sums_so_far(planes: Planes, texel: int) -> RaySums:
    places = planes.places
    bent = get_texel(planes, places.bent, texel) if places.bent >= 0 else NOWHERE
    return RaySums(get_grey(planes, places.ao, texel), bent, get_grey(planes, places.thickness, texel))


@per_lane
def measure_texel(element: int, own: IntPointer, work: Measure) -> None:
    (target, source, rules), strip, planes, places = work.scene, work.strip, work.planes, work.planes.places
    block, across = element // (BLOCK * BLOCK), (planes.side + BLOCK - 1) // BLOCK
    x = block % across * BLOCK + (element & 7) + (element >> 3 & 8) + (element >> 4 & 16)
    y = block // across * BLOCK + (element >> 3 & 7) + (element >> 4 & 8) + (element >> 5 & 16)
    y += strip.first_row // rules.supersampling
    if x >= planes.side or y >= planes.side:
        return
    texel, ids, rest = y * planes.side + x, pointer_at(own, OWN_WORDS // 2), pointer_at(own, OWN_WORDS)
    count, marks = _gather_samples(strip, x, y, rules.supersampling, own)
    first_ray, end_ray = work.window
    sums = _sums_so_far(planes, texel) if first_ray else RaySums(ZERO, NOWHERE, ZERO)
    normal = position = world = NOWHERE
    height, curvature = ZERO, ZERO
    for at in range(count):
        has_rays = rays_before(rules.rays, count, at) < end_ray and first_ray < rays_before(rules.rays, count, at + 1)
        if not has_rays and end_ray < rules.rays:
            continue
        found = on_target = int(strip.owners[own[at]]), strip.weights[2 * own[at]], strip.weights[2 * own[at] + 1]
        start, shading = _point_at(target.shell, on_target)
        if rules.projection != SELF:
            found, missed = _project(work.scene, on_target, start, shading, rest)
            marks |= missed
        (point, there), rows = _point_at(source.shell, found), _decoder_inverse(work.scene, on_target, shading)
        there = unit(there, get(source.shell.normals, 3 * found[0]))
        normal, world = add(normal, unit(apply_rows(rows, there), NOWHERE)), add(world, there)
        position, height = add(position, _in_box(source, point)), height + _height(sub(point, start), shading)
        curvature += _curvature_at(source, found) if places.curvature >= 0 else ZERO
        ids[at] = int(source.ids[found[0]]) if places.id >= 0 else 0
        sample = Sample(texel, at, count, off_the_edge(source.shell, found[0], point), there, rows)
        sums = shoot(work.scene, places, rest, sample, work.window, sums)
    if end_ray < rules.rays:
        put_grey(planes, places.ao, texel, sums.escaped)
        put_texel(planes, places.bent, texel, sums.bent)
        put_grey(planes, places.thickness, texel, sums.depth)
        return
    share, normal = ONE / np.float32(max(count, 1)), unit(normal, NOWHERE)
    planes.rounds[texel], planes.marks[texel] = 0 if count else EMPTY, marks
    put_texel(planes, places.normal, texel, normal)
    put_grey(planes, places.height, texel, height * share)
    put_grey(planes, places.ao, texel, sums.escaped / np.float32(rules.rays))
    put_texel(planes, places.bent, texel, unit(sums.bent, normal))
    put_grey(planes, places.curvature, texel, curvature * share)
    put_grey(planes, places.thickness, texel, sums.depth / np.float32(rules.rays))
    put_texel(planes, places.position, texel, scale(position, share))
    put_texel(planes, places.world, texel, unit(world, NOWHERE))
    put_grey(planes, places.id, texel, np.float32(_commonest(ids, count) + 1) if count else ZERO)
