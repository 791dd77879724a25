"""Traces all rays of a packet through the BVH together. This is the CPU's tracer.

A *packet* is up to 64 rays from one origin, none longer than its *reach*. Their directions are rows of a *pattern* on a
hemisphere, rotated into place; the *horizon* is that hemisphere's base. A *ray mask* has a bit for each ray. A node of
the BVH has up to four children, and a leaf up to four triangles. A *link* is a node's index, or `~index` for a leaf.

An entry of the stack is a link, with a ray mask of the rays that may enter it. So each node is read once for the whole
packet, and a leaf's triangles are set up once for all its rays:

    root 11111111 --+-- node 11110000 --+-- leaf 11000000
                    |                   +-- leaf 01110000
                    +-- leaf 00011100

Where many rays reach a node, `angle_tables` divides them among its children. Where few do, each has a slab test. On
585,600 triangles that was 1.3 times as fast as slab tests alone, and tables alone were half as fast.

Children are visited in no special order, since the results do not depend on it. To keep that so despite rounding, a hit
counts only if the ray passes the slab test of the leaf's AABB, and as no nearer than where the ray enters that AABB.
Packet traversal goes back to Wald et al., "Interactive Rendering with Coherent Ray Tracing" (2001).

Whether a ray hits is as good as random, so the inner loops use masks where a branch would be mispredicted.
"""

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    as_floats,
    as_ints,
    device_function,
    lowest_set_bit,
    pointer_at,
    popcount,
    prefetch,
    single_bit,
)
from gpubake.kernels.float4 import make_float4, mask_bits, maximum, minimum, store
from gpubake.kernels.maps.angle_tables import ANGLE_SCRATCH_WORDS, ChildRayMasks, build_angle_tables, cull_by_angle
from gpubake.kernels.maps.bvh import BVH, NO_CHILD, child_link, leaf_at, node_at
from gpubake.kernels.maps.intersection import NUDGE, ChildAABBs, leaf_slab_test, load_child_aabbs, slab_test
from gpubake.kernels.maps.ray_packet import (
    NO_CROSSING,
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

_MAX_SLAB_TEST_RAYS = 12  # up to so many rays, slab tests are quicker than the angle tables
_BATCH_ENTRIES = 12  # are taken off the stack together, so that the waits for their memory overlap
_ENTRY_WORDS = 2  # a link and a ray mask
_CACHE_LINE_FLOATS = 16

# The parts of the scratch, in int64 words, each of which holds two floats.
_DIRECTIONS = 0
_INVERSE_DIRECTIONS = _DIRECTIONS + 3 * PACKET_RAYS // 2
_LIMITS = _INVERSE_DIRECTIONS + 3 * PACKET_RAYS // 2
_CODES = _LIMITS + PACKET_RAYS // 2
_ANGLE_SCRATCH = _CODES + PACKET_RAYS // 2
_BATCH = _ANGLE_SCRATCH + ANGLE_SCRATCH_WORDS
_STACK = _BATCH + _ENTRY_WORDS * _BATCH_ENTRIES


def packet_scratch_words(depth: int) -> int:
    """How many int64 words of scratch `trace_together` needs for a BVH of this depth.

    The stack stays sorted by level, and holds no more of one level than the children of one batch.
    """
    return _STACK + _ENTRY_WORDS * (4 * _BATCH_ENTRIES * depth + 1)


@device_function
def _directions(scratch: IntPointer) -> FloatPointer:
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
def _first_crossings(scratch: IntPointer) -> RayCrossings:
    """Each ray's first crossing so far. Its distance is the ray's limit."""
    return RayCrossings(_limits(scratch), as_ints(pointer_at(scratch, _CODES)))


@device_function
def _vector_of_ray(vectors: FloatPointer, ray: int) -> Vector:
    """One ray's column of a (3, PACKET_RAYS) array."""
    column = pointer_at(vectors, ray)
    return column[0], column[PACKET_RAYS], column[2 * PACKET_RAYS]


@device_function
def _set_up_rays(packet: RayPacket, scratch: IntPointer) -> None:
    """Write the rays' directions, inverse directions and limits, four at a time, and the angle tables if needed."""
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
            store(_directions(scratch), index, directions[axis])
            store(_inverse_directions(scratch), index, ones / (directions[axis] + NUDGE))
        store(_limits(scratch), group, ones * packet.reach)

    if packet.fade_phase != NO_FADE:
        for ray in range(packet.ray_count):
            _limits(scratch)[ray] = ray_reach(packet, ray)
    if packet.ray_count > _MAX_SLAB_TEST_RAYS:
        build_angle_tables(_directions(scratch), packet.ray_count, pointer_at(scratch, _ANGLE_SCRATCH))


@device_function
def _mask_of_ray_if(ray: int, flag: int) -> int:
    """The ray mask of one ray if `flag` is 1, and an empty one if it is 0, without a branch."""
    return -flag & single_bit(ray)


@device_function
def _cull_by_slab_tests(aabbs: ChildAABBs, rays: int, scratch: IntPointer) -> ChildRayMasks:
    """Which of the ray mask `rays` enter each of four AABBs within their limits, by testing one ray after another."""
    first = 0
    second = 0
    third = 0
    fourth = 0
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        entries, exits = slab_test(aabbs, _vector_of_ray(_inverse_directions(scratch), ray))
        slot_bits = mask_bits(maximum(entries, ZERO) <= minimum(exits, _limits(scratch)[ray]))
        first |= _mask_of_ray_if(ray, slot_bits & 1)
        second |= _mask_of_ray_if(ray, (slot_bits >> 1) & 1)
        third |= _mask_of_ray_if(ray, (slot_bits >> 2) & 1)
        fourth |= _mask_of_ray_if(ray, (slot_bits >> 3) & 1)
    return first, second, third, fourth


@device_function
def _intersect_leaf(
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
        direction = _vector_of_ray(_directions(scratch), ray)
        candidates = within_edges(triangles, direction)
        if not mask_bits(candidates):
            continue

        # The angle tables may have let the ray in, so the slab test that a hit requires is made here.
        to_entry, to_exit = leaf_slab_test(leaf, packet.origin, _vector_of_ray(_inverse_directions(scratch), ray))
        limit = _limits(scratch)[ray]
        enters_aabb = (to_entry <= to_exit) & (to_exit >= ZERO) & (to_entry <= limit)
        if wants_crossings:
            if enters_aabb:
                firsts = _first_crossings(scratch)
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
            finished |= _mask_of_ray_if(ray, int(is_hit))
    return finished


@device_function
def _prefetch_link(bvh: BVH, link: int) -> None:
    """Start to load a leaf's three cache lines, or a node's one. Asking for that thrice is cheaper than a branch."""
    is_node = link >= 0
    memory = node_at(bvh, link) if is_node else leaf_at(bvh, link)
    prefetch(memory)
    prefetch(pointer_at(memory, 0 if is_node else _CACHE_LINE_FLOATS))
    prefetch(pointer_at(memory, 0 if is_node else 2 * _CACHE_LINE_FLOATS))


@device_function
def _take_batch(bvh: BVH, entries: IntPointer, word_count: int, active_rays: int, batch_out: IntPointer) -> int:
    """Prefetch what some stack entries name, and copy those that still have an active ray. Return the words copied."""
    batch_words = 0
    for offset in range(0, word_count, _ENTRY_WORDS):
        link = entries[offset]
        rays = entries[offset + 1] & active_rays
        batch_out[batch_words] = link
        batch_out[batch_words + 1] = rays
        batch_words += _ENTRY_WORDS * int(rays != 0)  # else the next entry overwrites this one
        _prefetch_link(bvh, link)
    return batch_words


@device_function
def _push_children(stack: IntPointer, top: int, node: FloatPointer, child_rays: ChildRayMasks) -> int:
    """Push each child of a node that some ray may enter. Return the new top, which counts words."""
    for slot in range(4):
        link = child_link(node, slot)
        stack[top] = link
        stack[top + 1] = child_rays[slot]
        top += _ENTRY_WORDS * int((child_rays[slot] != 0) & (link != NO_CHILD))  # else it is overwritten
    return top


@device_function
def _traverse(
    bvh: BVH, packet: RayPacket, active_rays: int, wants_crossings: bool, after: RayCrossings, scratch: IntPointer
) -> int:
    """Trace the ray mask `active_rays`, which are set up in the scratch. Return the mask of those that hit nothing.

    With `wants_crossings` that is all of them, and the scratch is given each one's first crossing after `after`.
    """
    stack = pointer_at(scratch, _STACK)
    batch = pointer_at(scratch, _BATCH)
    stack[0] = packet.root
    stack[1] = active_rays
    top = _ENTRY_WORDS
    while top:
        popped_words = min(top, _ENTRY_WORDS * _BATCH_ENTRIES)
        top -= popped_words
        batch_words = _take_batch(bvh, pointer_at(stack, top), popped_words, active_rays, batch)

        for offset in range(0, batch_words, _ENTRY_WORDS):
            link = batch[offset]
            rays = batch[offset + 1] & active_rays
            if not rays:
                continue
            if link < 0:
                active_rays &= ~_intersect_leaf(leaf_at(bvh, link), packet, rays, wants_crossings, after, scratch)
                continue

            node = node_at(bvh, link)
            aabbs = load_child_aabbs(node, packet.origin)
            if popcount(rays) > _MAX_SLAB_TEST_RAYS:
                child_rays = cull_by_angle(aabbs, rays, packet.reach, pointer_at(scratch, _ANGLE_SCRATCH))
            else:
                child_rays = _cull_by_slab_tests(aabbs, rays, scratch)
            top = _push_children(stack, top, node, child_rays)
    return active_rays


@device_function
def trace_together(
    bvh: BVH, scratch: IntPointer, packet: RayPacket, rays: int, wants_crossings: bool, crossings: RayCrossings
) -> int:
    """Trace the ray mask `rays` of a packet. `scratch` has `packet_scratch_words`, and is 16-byte aligned.

    With `wants_crossings`, replace each of those rays' `crossings` by the one that follows it, and return 0. Otherwise
    leave `crossings` alone, and return the mask of the rays that *escape*: that hit nothing.
    """
    _set_up_rays(packet, scratch)
    if not wants_crossings:
        return _traverse(bvh, packet, rays, wants_crossings, crossings, scratch)

    firsts = _first_crossings(scratch)
    for ray in range(packet.ray_count):
        firsts.codes[ray] = NO_CROSSING
    _traverse(bvh, packet, rays, wants_crossings, crossings, scratch)
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        crossings.distances[ray] = firsts.distances[ray]
        crossings.codes[ray] = firsts.codes[ray]
    return 0
