"""Measures all maps at a texel. A lane writes only its own texel, so the order of the lanes does not matter.

A texel has one *sample*, or with supersampling a square of them. For each of the texel's samples, the kernel

1. takes the point of the low mesh that `rasterize` found,
2. projects it on the high mesh,
3. reads the normal, height, position, curvature, id and colour there, and
4. traces the sample's part of the rays from there, for occlusion, the bent normal and thickness.

The texel gets the mean over its samples, or for the id map the commonest value.

A GPU must not spend long on one item, so the host may launch the kernel several times, each with a *window* of the
rays. Between those launches, the planes of the three ray maps hold the sums so far. The last launch writes every map.

    tile    the rectangle of texels that one picture covers
    strip   some whole rows of a tile's samples, each with its triangle of the low mesh and its place in that triangle
    plane   one float for each texel of a tile. A map has one or three planes, and `first_planes` says where they start
    marks   a texel's warning bits: MISSED if a projection hit nothing, OVERLAPPED if UV triangles overlap there

Lengths are in diagonals of the high mesh's AABB.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at
from gpubake.kernels.maps.barycentric import (
    NO_TRIANGLE,
    SurfacePoint,
    interpolate,
    interpolate_attribute,
    keep_off_edges,
)
from gpubake.kernels.maps.bvh import AABB_PADDING
from gpubake.kernels.maps.color import color_at
from gpubake.kernels.maps.curvature import curvature_at
from gpubake.kernels.maps.layout import (
    EMPTY,
    NO_PROJECTION,
    OVERLAPPED,
    HighMesh,
    MapPlanes,
    MapRules,
    MapScene,
    SetLengths,
    WeldedMesh,
    is_wanted,
    read_scalar_map,
    read_vector_map,
    triangle_positions,
    write_scalar_map,
    write_vector_map,
)
from gpubake.kernels.maps.projection import project
from gpubake.kernels.maps.rasterize import INSIDE, SampleStrip
from gpubake.kernels.maps.rays import RaySource, RaySums, RayWindow, rays_before, trace_sample
from gpubake.kernels.maps.vector_math import (
    ONE,
    Z_AXIS,
    ZERO,
    ZERO_VECTOR,
    Float32,
    Vector,
    VectorTriple,
    add,
    cross,
    dot,
    length,
    load_vector,
    normalize,
    orthonormal_basis,
    scale,
    sub,
    transform,
)
from gpubake.kernels.per_lane import per_lane

BLOCK_SIDE = 32
"""Consecutive items fill square blocks of texels with this side, whose rays find the same nodes in the cache."""

_MAX_SAMPLES = 8 * 8  # of a texel, at the greatest supersampling

SAMPLE_SCRATCH_WORDS = 2 * _MAX_SAMPLES
"""The start of a lane's scratch: each sample's index in the strip, and then each one's id. Traversals use the rest."""

_ROUNDING_NOISE = AABB_PADDING  # a length that rounding alone may cause

# How far a sample is kept from its triangle's edges before it is projected, or it could land on the next face.
_RIM_MARGIN_TEXELS = np.float32(1 / 8)  # for a sample that only touches the triangle
_MIN_MARGIN = np.float32(4e-6)  # for any, in diagonals


class MeasureArgs(NamedTuple):
    """The arguments of `measure_texel`."""

    scene: MapScene
    strip: SampleStrip  # the samples of this launch's texels
    planes: MapPlanes  # are written
    window: RayWindow
    lengths: SetLengths


class _SurfaceSums(NamedTuple):
    """Sums over a texel's samples, for the maps that need no rays."""

    normal: Vector  # in the map's space
    world: Vector  # the same normal in the meshes' space
    position: Vector  # from 0 to 1 across the high mesh's AABB
    height: Float32
    curvature: Float32
    color: Vector


@device_function
def _texel_of_item(item: int, width: int) -> tuple[int, int]:
    """The x and y of an item's texel in a strip that is `width` texels wide. It may lie beyond the tile's edge.

    Blocks go row by row. Within a block, the item's ten low bits are dealt to x and y, so that 32 consecutive items,
    which a warp takes, cover 8 by 4 texels:

        bit of the item    9   8   7   6   5   4   3   2   1   0
        becomes            y4  x4  y3  x3  y2  y1  y0  x2  x1  x0
    """
    block = item // (BLOCK_SIDE * BLOCK_SIDE)
    blocks_per_row = (width + BLOCK_SIDE - 1) // BLOCK_SIDE
    x = block % blocks_per_row * BLOCK_SIDE + (item & 7) + ((item >> 3) & 8) + ((item >> 4) & 16)
    y = block // blocks_per_row * BLOCK_SIDE + ((item >> 3) & 7) + ((item >> 4) & 8) + ((item >> 5) & 16)
    return x, y


@device_function
def _gather_samples(strip: SampleStrip, x: int, y: int, supersampling: int, samples_out: IntPointer) -> tuple[int, int]:
    """List the samples that count for the tile's texel (x, y), as indices in the strip. Return their count and marks.

    They are those whose centres lie in a triangle, or if there is none, those that a triangle touches.
    """
    count = 0
    marks = 0
    any_inside = False
    for row in range(y * supersampling - strip.first_row, (y + 1) * supersampling - strip.first_row):
        row_start = row * strip.width
        for sample in range(row_start + x * supersampling, row_start + (x + 1) * supersampling):
            is_inside = strip.distances[sample] <= INSIDE
            if is_inside and not any_inside:
                count = 0  # drops the samples so far, which were only touched
                any_inside = True
            if is_inside == any_inside and strip.triangles[sample] > NO_TRIANGLE:
                samples_out[count] = sample
                count += 1
                marks |= OVERLAPPED if strip.distances[sample] < INSIDE else 0
    return count, marks


@device_function
def _has_rays_in_window(sample: int, sample_count: int, ray_count: int, window: RayWindow) -> bool:
    """Whether any ray of one of a texel's samples is in the window."""
    starts_before_end = rays_before(sample, sample_count, ray_count) < window.end
    return starts_before_end and window.first < rays_before(sample + 1, sample_count, ray_count)


@device_function
def _point_on_low_mesh(args: MeasureArgs, index: int) -> SurfacePoint:
    """The point of the low mesh that stands for the sample at `index` in the strip."""
    strip = args.strip
    triangle = int(strip.triangles[index]) + 0  # adding 0 makes Numba widen it to int64
    point = SurfacePoint(triangle, strip.barycentrics[2 * index], strip.barycentrics[2 * index + 1])
    if args.scene.rules.projection == NO_PROJECTION:
        return point

    margin = _MIN_MARGIN
    if strip.distances[index] > INSIDE:
        margin += np.float32(args.lengths.texel) * _RIM_MARGIN_TEXELS
    a, b, c = triangle_positions(args.scene.low.mesh, triangle)
    return keep_off_edges(a, b, c, point, margin)


@device_function
def _position_and_normal(mesh: WeldedMesh, point: SurfacePoint) -> tuple[Vector, Vector]:
    """Interpolate a mesh's position and normal at a point. The normal is not brought back to unit length."""
    a, b, c = triangle_positions(mesh, point.triangle)
    return interpolate(a, b, c, point.u, point.v), interpolate_attribute(mesh.normals, point)


@device_function
def _map_space_matrix(scene: MapScene, on_low: SurfacePoint, normal: Vector) -> VectorTriple:
    """The rows of the matrix that takes a direction from the meshes' space to the map's, at a point of the low mesh.

    For tangent space, it is the inverse of what a MikkTSpace shader does. That leaves the tangent and the normal as
    they are interpolated, and takes their cross product as the bitangent. So the three are not orthonormal, and the
    transpose would not do.
    """
    if not scene.rules.is_tangent_space:
        return (ONE, ZERO, ZERO), (ZERO, ONE, ZERO), (ZERO, ZERO, ONE)

    tangent = interpolate_attribute(scene.low.tangents, on_low)
    bitangent = cross(normal, tangent)
    if not dot(bitangent, bitangent) > _ROUNDING_NOISE * _ROUNDING_NOISE:  # there is no usable tangent
        normal = normalize(normal, Z_AXIS)
        tangent, bitangent = orthonormal_basis(normal)

    inverse_determinant = ONE / dot(bitangent, bitangent)
    return (
        scale(cross(bitangent, normal), inverse_determinant),
        scale(bitangent, inverse_determinant * scene.low.bitangent_signs[on_low.triangle]),
        scale(cross(tangent, bitangent), inverse_determinant),
    )


@device_function
def _signed_height(low_to_high: Vector, low_normal: Vector) -> Float32:
    """The length of the offset from the low mesh to the high one. It is negative if that goes against the normal."""
    distance = length(low_to_high)
    if distance < _ROUNDING_NOISE:  # the map is scaled to its greatest height, which would blow the noise up
        return ZERO
    return distance if dot(low_to_high, low_normal) >= ZERO else -distance


@device_function
def _position_in_aabb(high: HighMesh, position: Vector) -> Vector:
    """A position as fractions of the high mesh's AABB, from 0 to 1."""
    x, y, z = sub(position, load_vector(high.position_range, 0))
    inverse_sides = load_vector(high.position_range, 1)
    return x * inverse_sides[0], y * inverse_sides[1], z * inverse_sides[2]


@device_function
def _commonest(values: IntPointer, count: int) -> int:
    """The value that occurs most often among the first `count`. Of those that tie, it is the one that comes first."""
    best_value = 0
    best_votes = 0
    index = 0
    while best_votes < count - index:  # else too few are left to win
        votes = 0
        for other in range(index, count):
            votes += int(values[other] == values[index])
        if votes > best_votes:
            best_value = values[index]
            best_votes = votes
        index += 1
    return best_value


@device_function
def _load_ray_sums(planes: MapPlanes, texel: int) -> RaySums:
    """The sums that the launch for the previous window has left in the planes."""
    first_planes = planes.first_planes
    bent = read_vector_map(planes, first_planes.bent, texel) if is_wanted(first_planes.bent) else ZERO_VECTOR
    escaped = read_scalar_map(planes, first_planes.ao, texel)
    return RaySums(escaped, bent, read_scalar_map(planes, first_planes.thickness, texel))


@device_function
def _store_ray_sums(planes: MapPlanes, texel: int, sums: RaySums) -> None:
    """Leave the sums in the planes, for the launch with the next window."""
    write_scalar_map(planes, planes.first_planes.ao, texel, sums.escaped)
    write_vector_map(planes, planes.first_planes.bent, texel, sums.bent)
    write_scalar_map(planes, planes.first_planes.thickness, texel, sums.thickness)


@device_function
def _write_means(
    planes: MapPlanes, texel: int, surface: _SurfaceSums, sample_count: int, rays: RaySums, rules: MapRules
) -> None:
    """Write a texel's final values in all wanted maps but the id map. Without samples, they are all 0."""
    first_planes = planes.first_planes
    sample_weight = ONE / np.float32(max(sample_count, 1))
    normal = normalize(surface.normal, ZERO_VECTOR)
    write_vector_map(planes, first_planes.normal, texel, normal)
    write_scalar_map(planes, first_planes.height, texel, surface.height * sample_weight)
    write_scalar_map(planes, first_planes.ao, texel, rays.escaped / np.float32(rules.ray_count))
    write_vector_map(planes, first_planes.bent, texel, normalize(rays.bent, normal))
    write_scalar_map(planes, first_planes.curvature, texel, surface.curvature * sample_weight)
    write_scalar_map(planes, first_planes.thickness, texel, rays.thickness / np.float32(rules.thickness_ray_count))
    write_vector_map(planes, first_planes.position, texel, scale(surface.position, sample_weight))
    write_vector_map(planes, first_planes.world, texel, normalize(surface.world, ZERO_VECTOR))
    write_vector_map(planes, first_planes.color, texel, scale(surface.color, sample_weight))


@per_lane
def measure_texel(item: int, scratch: IntPointer, args: MeasureArgs) -> None:
    """Measure one texel of a strip. The scratch has SAMPLE_SCRATCH_WORDS, and then enough for rays or any search."""
    scene = args.scene
    low, high, rules = scene
    planes = args.planes
    x, y = _texel_of_item(item, planes.width)
    y += args.strip.first_row // rules.supersampling
    if x >= planes.width or y >= planes.first_row + planes.height:
        return

    texel = (y - planes.first_row) * planes.width + x
    first_planes = planes.first_planes
    has_rays = is_wanted(first_planes.ao) or is_wanted(first_planes.bent) or is_wanted(first_planes.thickness)
    strip_indices = scratch
    ids = pointer_at(scratch, _MAX_SAMPLES)
    traversal_scratch = pointer_at(scratch, SAMPLE_SCRATCH_WORDS)
    sample_count, marks = _gather_samples(args.strip, x, y, rules.supersampling, strip_indices)
    is_last_window = args.window.end >= rules.ray_count
    ray_sums = _load_ray_sums(planes, texel) if args.window.first else RaySums(ZERO, ZERO_VECTOR, ZERO)
    sums = _SurfaceSums(ZERO_VECTOR, ZERO_VECTOR, ZERO_VECTOR, ZERO, ZERO, ZERO_VECTOR)

    for sample in range(sample_count):
        if not _has_rays_in_window(sample, sample_count, rules.ray_count, args.window) and not is_last_window:
            continue

        # Go from the low mesh to the high one.
        on_low = _point_on_low_mesh(args, strip_indices[sample])
        low_position, low_normal = _position_and_normal(low.mesh, on_low)
        on_high = on_low
        if rules.projection != NO_PROJECTION:
            on_high, projection_marks = project(scene, on_low, low_position, low_normal, traversal_scratch)
            marks |= projection_marks

        # Read the surface there. Where its normals cancel out, the triangle's first one stands in.
        position, normal = _position_and_normal(high.mesh, on_high)
        to_map_space = _map_space_matrix(scene, on_low, low_normal)
        normal = normalize(normal, load_vector(high.mesh.normals, 3 * on_high.triangle))
        curvature = ZERO
        if is_wanted(first_planes.curvature):
            shell = high.shells[on_high.triangle]
            curvature = curvature_at(high.curvature, on_high, position, normal, shell, args.lengths, traversal_scratch)
        color = color_at(high.colors, on_high) if is_wanted(first_planes.color) else ZERO_VECTOR
        sums = _SurfaceSums(
            normal=add(sums.normal, normalize(transform(to_map_space, normal), ZERO_VECTOR)),
            world=add(sums.world, normal),
            position=add(sums.position, _position_in_aabb(high, position)),
            height=sums.height + _signed_height(sub(position, low_position), low_normal),
            curvature=sums.curvature + curvature,
            color=add(sums.color, color),
        )
        ids[sample] = int(high.ids[on_high.triangle]) if is_wanted(first_planes.id) else 0

        if has_rays:
            texel_of_tile = y * planes.width + x
            source = RaySource(texel_of_tile, sample, sample_count, on_high.triangle, position, normal, to_map_space)
            ray_sums = trace_sample(high, rules, first_planes, traversal_scratch, source, args.window, ray_sums)

    if not is_last_window:
        _store_ray_sums(planes, texel, ray_sums)
        return

    planes.dilation_rounds[texel] = 0 if sample_count else EMPTY  # dilation may fill an EMPTY one from its neighbours
    planes.marks[texel] = marks
    _write_means(planes, texel, sums, sample_count, ray_sums, rules)
    stored_id = np.float32(_commonest(ids, sample_count) + 1) if sample_count else ZERO  # 0 means no id
    write_scalar_map(planes, first_planes.id, texel, stored_id)
