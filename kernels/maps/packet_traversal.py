"""Traces all rays of a packet through the BVH together. This is the CPU's tracer.

A *packet* is up to 64 rays from one origin, all as long as its *reach*. Their directions are rows of a *pattern* on a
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
    PACKET_RAYS,
    PacketResult,
    RayPacket,
    above_horizon,
    any_plane_within,
    nearest_plane,
    set_up_triangles,
    to_mesh_space,
    within_edges,
)
from gpubake.kernels.maps.vector_math import ONE, ZERO, ZERO_VECTOR, Float32, Vector, add, load_vector

_MAX_SLAB_TEST_RAYS = 12  # up to so many rays, slab tests are quicker than the angle tables
_BATCH_ENTRIES = 12  # are taken off the stack together, so that the waits for their memory overlap
_ENTRY_WORDS = 2  # a link and a ray mask
_CACHE_LINE_FLOATS = 16

# The parts of the scratch, in int64 words, each of which holds two floats.
_DIRECTIONS = 0
_INVERSE_DIRECTIONS = _DIRECTIONS + 3 * PACKET_RAYS // 2
_LIMITS = _INVERSE_DIRECTIONS + 3 * PACKET_RAYS // 2
_ANGLE_SCRATCH = _LIMITS + PACKET_RAYS // 2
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
    """How far each ray goes, (PACKET_RAYS,): the packet's reach, or to the nearest hit so far."""
    return as_floats(pointer_at(scratch, _LIMITS))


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
        directions = to_mesh_space(in_pattern, packet.axes)
        for axis in range(3):
            index = axis * (PACKET_RAYS // 4) + group
            store(_directions(scratch), index, directions[axis])
            store(_inverse_directions(scratch), index, ones / (directions[axis] + NUDGE))
        store(_limits(scratch), group, ones * packet.reach)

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
def _intersect_leaf(leaf: FloatPointer, packet: RayPacket, rays: int, wants_nearest: bool, scratch: IntPointer) -> int:
    """Test the ray mask `rays` against a leaf's triangles, and return the mask of those that need go no further.

    Those are the rays that hit. With `wants_nearest` there are none: a hit only shortens its ray's limit.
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
        if wants_nearest:
            distance = nearest_plane(triangles, direction, candidates)
            distance = distance if distance > to_entry else to_entry
            _limits(scratch)[ray] = distance if enters_aabb & (distance <= limit) else limit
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
def _traverse(bvh: BVH, packet: RayPacket, wants_nearest: bool, scratch: IntPointer) -> int:
    """Trace the rays that are set up in the scratch from the BVH's first root. Return the mask of those that escape.

    With `wants_nearest` the result is all rays, and each ray's limit ends as the distance to its nearest hit.
    """
    stack = pointer_at(scratch, _STACK)
    batch = pointer_at(scratch, _BATCH)
    active_rays = -1 if packet.ray_count == PACKET_RAYS else ~(-1 << packet.ray_count)  # a shift by 64 is undefined
    stack[0] = 0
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
                active_rays &= ~_intersect_leaf(leaf_at(bvh, link), packet, rays, wants_nearest, scratch)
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
    bvh: BVH,
    scratch: IntPointer,
    packet: RayPacket,
    wants_thickness: bool,
    wants_direction_sum: bool,
    thickness_sum: Float32,
) -> PacketResult:
    """Trace a packet from the BVH's first root. `scratch` has `packet_scratch_words`, and is 16-byte aligned.

    With `wants_thickness`, find each ray's nearest hit, and add its distance to `thickness_sum`, as a share of the
    reach; a ray without a hit adds 1. Otherwise, find which rays *escape* (hit nothing), and pass `thickness_sum`
    through. With `wants_direction_sum`, the directions of those rays are summed too.
    """
    _set_up_rays(packet, scratch)
    escaped = _traverse(bvh, packet, wants_thickness, scratch)

    if wants_thickness:
        for ray in range(packet.ray_count):
            thickness_sum += _limits(scratch)[ray] / packet.reach
        return PacketResult(0, ZERO_VECTOR, thickness_sum)

    direction_sum = ZERO_VECTOR
    rays_to_add = escaped if wants_direction_sum else 0
    while rays_to_add:
        ray = lowest_set_bit(rays_to_add)
        rays_to_add ^= single_bit(ray)
        direction_sum = add(direction_sum, _vector_of_ray(_directions(scratch), ray))
    return PacketResult(escaped, direction_sum, thickness_sum)
