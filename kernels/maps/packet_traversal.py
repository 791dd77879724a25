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

In a search for crossings, rays that are nearly alone in an entry are passed on to `lone_rays`. Children are visited in
no special order, since the results do not depend on it. Packet traversal goes back to Wald et al., "Interactive
Rendering with Coherent Ray Tracing" (2001).

Whether a ray hits is as good as random, so the inner loops use masks where a branch would be mispredicted.
"""

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    device_function,
    lowest_set_bit,
    pointer_at,
    popcount,
    single_bit,
)
from gpubake.kernels.maps.angle_tables import ANGLE_SCRATCH_WORDS, ChildRayMasks, build_angle_tables, cull_by_angle
from gpubake.kernels.maps.bvh import BVH, NO_CHILD, child_links, leaf_at, node_at, prefetch_link
from gpubake.kernels.maps.intersection import ChildAABBs, load_magnified_aabbs
from gpubake.kernels.maps.lone_rays import LONE_RAYS_END, MAX_LONE_RAYS, MAX_WAITING_VISITS, add_visits, make_visits
from gpubake.kernels.maps.ray_packet import NO_CROSSING, RayCrossings, RayPacket
from gpubake.kernels.maps.ray_state import (
    first_crossings,
    intersect_leaf,
    mask_of_ray_if,
    ray_directions,
    set_up_rays,
    slots_entered,
)

_MAX_SLAB_TEST_RAYS = 12  # up to so many rays, slab tests are quicker than the angle tables
_BATCH_ENTRIES = 12  # are taken off the stack together, so that the waits for their memory overlap
_ENTRY_WORDS = 2  # a link and a ray mask

# The parts of the scratch that follow the rays' state and the lone rays' visits, in int64 words.
_ANGLE_SCRATCH = LONE_RAYS_END
_BATCH = _ANGLE_SCRATCH + ANGLE_SCRATCH_WORDS
_STACK = _BATCH + _ENTRY_WORDS * _BATCH_ENTRIES


def packet_scratch_words(depth: int) -> int:
    """How many int64 words of scratch `trace_together` needs for a BVH of this depth.

    The stack stays sorted by level, and holds no more of one level than the children of one batch.
    """
    return _STACK + _ENTRY_WORDS * (4 * _BATCH_ENTRIES * depth + 1)


@device_function
def _cull_by_slab_tests(aabbs: ChildAABBs, rays: int, scratch: IntPointer) -> ChildRayMasks:
    """Which of the ray mask `rays` enter each of four magnified AABBs within their limits, one ray after another."""
    first = 0
    second = 0
    third = 0
    fourth = 0
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        slot_bits = slots_entered(aabbs, ray, scratch)
        first |= mask_of_ray_if(ray, slot_bits & 1)
        second |= mask_of_ray_if(ray, (slot_bits >> 1) & 1)
        third |= mask_of_ray_if(ray, (slot_bits >> 2) & 1)
        fourth |= mask_of_ray_if(ray, (slot_bits >> 3) & 1)
    return first, second, third, fourth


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
        prefetch_link(bvh, link)
    return batch_words


@device_function
def _push_children(stack: IntPointer, top: int, node: FloatPointer, child_rays: ChildRayMasks) -> int:
    """Push each child of a node that some ray may enter. Return the new top, which counts words."""
    links = child_links(node)
    for slot in range(4):
        link = links[slot]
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
    waiting_visits = 0
    while top:
        popped_words = min(top, _ENTRY_WORDS * _BATCH_ENTRIES)
        top -= popped_words
        batch_words = _take_batch(bvh, pointer_at(stack, top), popped_words, active_rays, batch)

        for offset in range(0, batch_words, _ENTRY_WORDS):
            link = batch[offset]
            rays = batch[offset + 1] & active_rays
            if not rays:
                continue
            if wants_crossings and popcount(rays) <= MAX_LONE_RAYS:
                waiting_visits = add_visits(link, rays, waiting_visits, scratch)
                if waiting_visits > MAX_WAITING_VISITS:
                    make_visits(bvh, packet, waiting_visits, after, scratch)
                    waiting_visits = 0
                continue
            if link < 0:
                active_rays &= ~intersect_leaf(leaf_at(bvh, link), packet, rays, wants_crossings, after, scratch)
                continue

            node = node_at(bvh, link)
            aabbs = load_magnified_aabbs(node, packet.origin)
            if popcount(rays) > _MAX_SLAB_TEST_RAYS:
                child_rays = cull_by_angle(aabbs, rays, packet.reach, pointer_at(scratch, _ANGLE_SCRATCH))
            else:
                child_rays = _cull_by_slab_tests(aabbs, rays, scratch)
            top = _push_children(stack, top, node, child_rays)
    if waiting_visits:
        make_visits(bvh, packet, waiting_visits, after, scratch)
    return active_rays


@device_function
def trace_together(
    bvh: BVH, scratch: IntPointer, packet: RayPacket, rays: int, wants_crossings: bool, crossings: RayCrossings
) -> int:
    """Trace the ray mask `rays` of a packet. `scratch` has `packet_scratch_words`, and is 16-byte aligned.

    With `wants_crossings`, replace each of those rays' `crossings` by the one that follows it, and return 0. Otherwise
    leave `crossings` alone, and return the mask of the rays that *escape*: that hit nothing.
    """
    set_up_rays(packet, scratch)
    if packet.ray_count > _MAX_SLAB_TEST_RAYS:
        build_angle_tables(ray_directions(scratch), packet.ray_count, pointer_at(scratch, _ANGLE_SCRATCH))
    if not wants_crossings:
        return _traverse(bvh, packet, rays, False, crossings, scratch)

    firsts = first_crossings(scratch)
    for ray in range(packet.ray_count):
        firsts.codes[ray] = NO_CROSSING
    _traverse(bvh, packet, rays, True, crossings, scratch)
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        crossings.distances[ray] = firsts.distances[ray]
        crossings.codes[ray] = firsts.codes[ray]
    return 0
