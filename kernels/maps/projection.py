r"""Projection takes a point of the low mesh to the high mesh, along a ray that comes in from a *cage* round the mesh.

The ray takes the first face that looks at it. So it finds a bolt before the plate under it, and never the far side of a
thin sheet. If it hits nothing, it takes the closest point that faces the same way.

The *automatic cage* lies one search radius outside the low mesh, but only halfway to any low face in between. On flat
faces its rays are straight, so details are not skewed. Near a *crease*, which is a sharp edge, they lean towards the
*mitre*: the direction in which that edge moves if all faces move outwards. So both sides meet, and leave no gap:

        \  \  |  |  |  |  |  /  /       rays
         . . . . . . . . . . . .        the cage
           ~~~~~~~~~~/\~~~~~~~~         the high mesh
            +----------------+          the low mesh, with a crease at each end
            |                |

The method is gpubake's own. Lengths are in diagonals of the high mesh's AABB.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function
from gpubake.kernels.maps.barycentric import NO_TRIANGLE, SurfacePoint, interpolate_attribute
from gpubake.kernels.maps.bvh import AABB_PADDING, BVH
from gpubake.kernels.maps.bvh_queries import (
    BACK,
    FRONT,
    LineSegment,
    SurfaceHit,
    closest_point,
    faces_towards,
    first_hit,
)
from gpubake.kernels.maps.layout import (
    FROM_GIVEN_CAGE,
    MISSED,
    NO_ROOT,
    Cage,
    LowMesh,
    MapScene,
    Segments,
    WeldedMesh,
    triangle_positions,
)
from gpubake.kernels.maps.vector_math import (
    FAR,
    HALF,
    ONE,
    Z_AXIS,
    ZERO,
    ZERO_VECTOR,
    Float32,
    Vector,
    add,
    clamp,
    dot,
    length,
    load_vector,
    normalize,
    scale,
    store_vector,
    sub,
)
from gpubake.kernels.per_lane import per_lane

_TWO = np.float32(2)
_TOUCHING = np.float32(2e-5)  # faces that are this close are one surface, such as the two sides of a card

# A hit this far out, in search radii, may be on another part whose high mesh bulges into a ray that passes its low
# mesh. It is taken to be so if that low mesh is nearer to the hit than this share of the hit's own distance.
_FAR_HIT = np.float32(1 / 8)
_OTHER_PART_NEARNESS = np.float32(1 / 8)

# A mitre at the end of a crease also leans along that crease. That lean counts in full up to the first of these
# distances from the end, and not at all from the second on. Both are in search radii.
_FULL_LEAN_FROM_END = np.float32(0.7)
_NO_LEAN_FROM_END = np.float32(1.5)


class _CageRay(NamedTuple):
    """The line along which a point of the low mesh is projected, and how far it goes to either side."""

    outwards: Vector  # of unit length
    reach_outwards: Float32  # to the cage, unless another part of the low mesh is in the way
    reach_inwards: Float32


class CagePointArgs(NamedTuple):
    """The arguments of `find_cage_point`, whose item is a corner of the low mesh."""

    scene: MapScene
    points: Any  # (corners, 3) float32, written


@device_function
def _closest_segment(segments: Segments, root: int, origin: Vector, reach: Float32, stack: IntPointer) -> SurfaceHit:
    """The closest point within `reach` on the segments below `root`."""
    return closest_point(segments.bvh, root, segments.mesh, origin, reach, ZERO_VECTOR, stack)


@device_function
def _automatic_offset(cage: Cage, on_low: SurfacePoint, position: Vector, radius: Float32, stack: IntPointer) -> Vector:
    """The way from a point of the low mesh to the automatic cage, in search radii."""
    straight = normalize(interpolate_attribute(cage.offsets, on_low), Z_AXIS)
    root = cage.crease_roots[on_low.triangle] + 0  # adding 0 makes Numba widen it to int64
    if root == NO_ROOT:
        return straight
    crease = _closest_segment(cage.creases, root, position, radius, stack)
    if crease.point.triangle == NO_TRIANGLE:
        return straight

    # Without this, the details along a beam would all lean towards its ends.
    mitre = interpolate_attribute(cage.mitres, on_low)
    start, end, _ = triangle_positions(cage.creases.mesh, crease.point.triangle)
    along = normalize(sub(end, start), ZERO_VECTOR)
    to_end = _closest_segment(cage.creases, root + 1, position, radius * _NO_LEAN_FROM_END, stack).distance / radius
    removed = clamp((to_end - _FULL_LEAN_FROM_END) / (_NO_LEAN_FROM_END - _FULL_LEAN_FROM_END), ZERO, ONE)
    mitre = sub(mitre, scale(along, dot(mitre, along) * removed))

    nearness = ONE - crease.distance / radius
    return add(straight, scale(sub(mitre, straight), nearness * nearness))  # the square sets in without a kink


@device_function
def _distance_to_low_face_ahead(cage: Cage, own_root: int, outwards: LineSegment, stack: IntPointer) -> Float32:
    """How far a segment goes before it meets another part of the low meshes, or its `end` if it meets none.

    Of other meshes, only a face that looks back counts. One that looks away may be another level of detail.
    """
    distance = first_hit(cage.low_bvh, own_root, outwards, FRONT | BACK, stack).distance
    if cage.shared_root != NO_ROOT:
        to_other = first_hit(cage.low_bvh, cage.shared_root, outwards, FRONT, stack).distance
        distance = to_other if to_other < distance else distance
    return distance


@device_function
def _lies_on_other_part(low: LowMesh, own_root: int, hit_position: Vector, height: Float32, stack: IntPointer) -> bool:
    """Whether a hit that is `height` outside the low mesh is very much nearer to another place of that mesh."""
    reach = height * _OTHER_PART_NEARNESS
    nearby = closest_point(low.cage.low_bvh, own_root, low.mesh, hit_position, reach, ZERO_VECTOR, stack)
    return nearby.point.triangle != NO_TRIANGLE


@device_function
def _ends_at_part_behind(cage: Cage, own_root: int, inwards: LineSegment, stack: IntPointer) -> bool:
    """Whether a segment leaves its low mesh on the far side, and then gets more than halfway to another part."""
    leaving = first_hit(cage.low_bvh, own_root, inwards, BACK, stack)
    if leaving.point.triangle == NO_TRIANGLE:
        return False
    root = own_root if cage.shared_root == NO_ROOT else cage.shared_root
    onwards = LineSegment(inwards.origin, inwards.direction, leaving.distance, _TWO * inwards.end - leaving.distance)
    return first_hit(cage.low_bvh, root, onwards, FRONT, stack).point.triangle != NO_TRIANGLE


@device_function
def _closest_facing_point(
    bvh: BVH, root: int, mesh: WeldedMesh, origin: Vector, outwards: Vector, radius: Float32, stack: IntPointer
) -> SurfacePoint:
    """The closest point that faces outwards, unless that is two radii farther than the closest point of all."""
    closest = closest_point(bvh, root, mesh, origin, FAR, ZERO_VECTOR, stack)
    if faces_towards(mesh, closest.point.triangle, outwards):
        return closest.point
    facing = closest_point(bvh, root, mesh, origin, closest.distance + _TWO * radius, outwards, stack)
    return closest.point if facing.point.triangle == NO_TRIANGLE else facing.point


@device_function
def _cage_ray(scene: MapScene, on_low: SurfacePoint, position: Vector, normal: Vector, stack: IntPointer) -> _CageRay:
    """The ray of a point of the low mesh, which has this position and normal."""
    cage = scene.low.cage
    radius = np.float32(scene.rules.search_radius)
    if scene.rules.projection != FROM_GIVEN_CAGE:
        offset = _automatic_offset(cage, on_low, position, radius, stack)
        reach_outwards = radius * clamp(length(offset), ONE, _TWO)
        reach_inwards = reach_outwards
    else:
        offset = interpolate_attribute(cage.offsets, on_low)
        reach_outwards = length(offset) + AABB_PADDING  # rounding must not lose a face that lies on the cage
        reach_inwards = radius
    return _CageRay(normalize(offset, normalize(normal, Z_AXIS)), reach_outwards, reach_inwards)


@per_lane
def find_cage_point(corner: int, stack: IntPointer, args: CagePointArgs) -> None:
    """Write where the ray of one corner starts, so that the cage can be shown. `stack` has room for any search."""
    low = args.scene.low
    on_low = SurfacePoint(corner // 3, ONE if corner % 3 == 1 else ZERO, ONE if corner % 3 == 2 else ZERO)
    position = load_vector(low.mesh.positions, low.mesh.corner_vertices[corner])
    ray = _cage_ray(args.scene, on_low, position, load_vector(low.mesh.normals, corner), stack)

    reach = ray.reach_outwards
    if args.scene.rules.projection != FROM_GIVEN_CAGE:
        own_root = low.cage.own_roots[on_low.triangle] + 0  # adding 0 makes Numba widen it to int64
        ahead = LineSegment(position, ray.outwards, _TOUCHING, _TWO * reach)
        reach = HALF * _distance_to_low_face_ahead(low.cage, own_root, ahead, stack)
    store_vector(args.points, corner, add(position, scale(ray.outwards, reach)))


@device_function
def project(
    scene: MapScene, on_low: SurfacePoint, position: Vector, normal: Vector, stack: IntPointer
) -> tuple[SurfacePoint, int]:
    """Take a point of the low mesh, which has this position and normal, to the high mesh.

    Returns the point there, and MISSED if the ray hit nothing or else 0. `stack` has room for a search of any BVH.
    """
    cage = scene.low.cage
    radius = np.float32(scene.rules.search_radius)
    is_automatic = scene.rules.projection != FROM_GIVEN_CAGE
    outwards, reach_outwards, reach_inwards = _cage_ray(scene, on_low, position, normal, stack)
    inwards = scale(outwards, -ONE)

    # The ray's origin is on the low mesh, so a hit outside that has a negative distance.
    bvh = scene.high.bvh
    root = scene.low.bvh_roots[on_low.triangle] + 0  # adding 0 makes Numba widen it to int64
    hit = first_hit(bvh, root, LineSegment(position, inwards, -reach_outwards, reach_inwards), FRONT, stack)
    is_hit = hit.point.triangle != NO_TRIANGLE

    # The other parts are looked for only now, and only as far as they could matter for this hit.
    if is_automatic and is_hit:
        own_root = cage.own_roots[on_low.triangle] + 0
        if hit.distance < -_TOUCHING:
            height = -hit.distance
            ahead = LineSegment(position, outwards, _TOUCHING, _TWO * height)
            gap = _distance_to_low_face_ahead(cage, own_root, ahead, stack)
            if gap > height > _FAR_HIT * radius:
                hit_position = add(position, scale(outwards, height))
                gap = height if _lies_on_other_part(scene.low, own_root, hit_position, height, stack) else gap
            if gap < ahead.end:
                hit = first_hit(bvh, root, LineSegment(position, inwards, -gap * HALF, reach_inwards), FRONT, stack)
                is_hit = hit.point.triangle != NO_TRIANGLE
        if is_hit and hit.distance > _TOUCHING:
            behind = LineSegment(position, inwards, -_TOUCHING, hit.distance)
            is_hit = not _ends_at_part_behind(cage, own_root, behind, stack)

    if is_hit:
        return hit.point, 0
    return _closest_facing_point(bvh, root, scene.high.mesh, position, outwards, radius, stack), MISSED
