"""What the CPU's tracer knows of each ray of a packet, and the tests of those rays against a node or a leaf.

A *packet* is up to 64 rays from one origin, and a *ray mask* has a bit for each. A ray's *limit* is how far it still
needs to go: its reach, or to the first crossing that has been found. All of it lies at the start of the tracer's
scratch.

Nodes and leaves may be tested in any order, since the results do not depend on it. To keep that so despite rounding, a
hit counts only if the ray passes the slab test of the leaf's AABB, and as no nearer than where it enters that AABB.
"""

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    as_floats,
    as_ints,
    device_function,
    lowest_set_bit,
    pointer_at,
    single_bit,
)
from gpubake.kernels.float4 import make_float4, mask_bits, maximum, minimum, store
from gpubake.kernels.maps.intersection import MAGNIFICATION, NUDGE, ChildAABBs, leaf_slab_test, slab_test
from gpubake.kernels.maps.ray_packet import (
    NO_FADE,
    PACKET_RAYS,
    RayCrossings,
    RayPacket,
    above_horizon,
    any_plane_within,
    crossing_of_ray,
    first_crossing_between,
    ray_direction,
    ray_reach,
    set_up_triangles,
    within_edges,
)
from gpubake.kernels.maps.vector_math import ONE, ZERO, Vector, load_vector

# The parts of the scratch, in int64 words, each of which holds two floats.
_DIRECTIONS = 0
_INVERSE_DIRECTIONS = _DIRECTIONS + 3 * PACKET_RAYS // 2
_LIMITS = _INVERSE_DIRECTIONS + 3 * PACKET_RAYS // 2
_CODES = _LIMITS + PACKET_RAYS // 2

RAY_STATE_WORDS = _CODES + PACKET_RAYS // 2


@device_function
def ray_directions(scratch: IntPointer) -> FloatPointer:
    """The rays' directions in the meshes' space, (3, PACKET_RAYS)."""
    return as_floats(pointer_at(scratch, _DIRECTIONS))


@device_function
def _inverse_directions(scratch: IntPointer) -> FloatPointer:
    """1 over each component of the rays' directions, (3, PACKET_RAYS)."""
    return as_floats(pointer_at(scratch, _INVERSE_DIRECTIONS))


@device_function
def _limits(scratch: IntPointer) -> FloatPointer:
    """How far each ray goes, (PACKET_RAYS,): its reach, or to the first crossing so far."""
    return as_floats(pointer_at(scratch, _LIMITS))


@device_function
def first_crossings(scratch: IntPointer) -> RayCrossings:
    """Each ray's first crossing so far. Its distance is the ray's limit."""
    return RayCrossings(_limits(scratch), as_ints(pointer_at(scratch, _CODES)))


@device_function
def _vector_of_ray(vectors: FloatPointer, ray: int) -> Vector:
    """One ray's column of a (3, PACKET_RAYS) array."""
    column = pointer_at(vectors, ray)
    return column[0], column[PACKET_RAYS], column[2 * PACKET_RAYS]


@device_function
def set_up_rays(packet: RayPacket, scratch: IntPointer) -> None:
    """Write the rays' directions, inverse directions and limits, four at a time."""
    ones = make_float4(ONE, ONE, ONE, ONE)
    last_ray = packet.ray_count - 1  # is repeated to fill the last group
    for group in range((packet.ray_count + 3) >> 2):
        a = load_vector(packet.pattern, packet.stride * 4 * group)
        b = load_vector(packet.pattern, packet.stride * min(4 * group + 1, last_ray))
        c = load_vector(packet.pattern, packet.stride * min(4 * group + 2, last_ray))
        d = load_vector(packet.pattern, packet.stride * min(4 * group + 3, last_ray))
        in_pattern = (
            make_float4(a[0], b[0], c[0], d[0]),
            make_float4(a[1], b[1], c[1], d[1]),
            make_float4(a[2], b[2], c[2], d[2]),
        )
        directions = ray_direction(packet, in_pattern)
        for axis in range(3):
            index = axis * (PACKET_RAYS // 4) + group
            store(ray_directions(scratch), index, directions[axis])
            store(_inverse_directions(scratch), index, ones / (directions[axis] + NUDGE))
        store(_limits(scratch), group, ones * packet.reach)

    if packet.fade_phase != NO_FADE:
        for ray in range(packet.ray_count):
            _limits(scratch)[ray] = ray_reach(packet, ray)


@device_function
def mask_of_ray_if(ray: int, flag: int) -> int:
    """The ray mask of one ray if `flag` is 1, and an empty one if it is 0, without a branch."""
    return -flag & single_bit(ray)


@device_function
def slots_entered(aabbs: ChildAABBs, ray: int, scratch: IntPointer) -> int:
    """A bit for each AABB of `load_magnified_aabbs`, which is set if the ray enters it within its limit."""
    entries, exits = slab_test(aabbs, _vector_of_ray(_inverse_directions(scratch), ray))
    return mask_bits(maximum(entries, ZERO) <= minimum(exits, MAGNIFICATION * _limits(scratch)[ray]))


@device_function
def intersect_leaf(
    leaf: FloatPointer, packet: RayPacket, rays: int, wants_crossings: bool, after: RayCrossings, scratch: IntPointer
) -> int:
    """Test the ray mask `rays` against a leaf's triangles, and return the mask of those that need go no further.

    Those are the rays that hit. With `wants_crossings` there are none: a hit that follows the ray's crossing in
    `after` only shortens its limit.
    """
    is_above_horizon = above_horizon(leaf, packet)
    if not mask_bits(is_above_horizon):
        return 0

    triangles = set_up_triangles(leaf, packet.origin, is_above_horizon)
    finished = 0
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        direction = _vector_of_ray(ray_directions(scratch), ray)
        candidates = within_edges(triangles, direction)
        if not mask_bits(candidates):
            continue

        # The angle tables may have let the ray in, so the slab test that a hit requires is made here.
        to_entry, to_exit = leaf_slab_test(leaf, packet.origin, _vector_of_ray(_inverse_directions(scratch), ray))
        limit = _limits(scratch)[ray]
        enters_aabb = (to_entry <= to_exit) & (to_exit >= ZERO) & (to_entry <= limit)
        if wants_crossings:
            if enters_aabb:
                firsts = first_crossings(scratch)
                first = first_crossing_between(
                    leaf,
                    triangles,
                    direction,
                    candidates,
                    to_entry,
                    crossing_of_ray(after, ray),
                    crossing_of_ray(firsts, ray),
                )
                firsts.distances[ray] = first.distance
                firsts.codes[ray] = first.code
        else:
            is_hit = enters_aabb & any_plane_within(triangles, direction, candidates, limit)
            finished |= mask_of_ray_if(ray, int(is_hit))
    return finished
