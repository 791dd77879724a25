"""Traces the rays of a packet through the BVH one at a time, nearest child first. This is a GPU's tracer.

A *packet* is up to 64 rays from one origin. Their directions are a fixed *pattern* in a hemisphere, whose base is the
*horizon*, and their length is the packet's *reach*. A node of the BVH has four *slots* for children. A child's *link*
is the index of a node, or a negative number for a leaf, which has up to four triangles.

This is the "while-while" traversal of Aila and Laine, "Understanding the Efficiency of Ray Traversal on GPUs" (2009):
all lanes of a warp go down to a leaf before any tests triangles, so that they run the same code at the same time.

The lanes of a warp have neighbouring texels, but each texel turns the ray pattern by an angle of its own. So each lane
takes its rays in an order that undoes its turn. Then all point nearly the same way at the same time, and go through
the same nodes. On an H100 that order makes it 1.2 to 1.5 times as fast.

Sums are made afterwards in the rays' own order, so the results are those of `packet_traversal`, to the last bit.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    as_floats,
    assume_int32,
    device_function,
    local_words,
    lowest_set_bit,
    pointer_at,
    single_bit,
)
from gpubake.kernels.float4 import Float4, component, mask_bits, maximum, minimum, where
from gpubake.kernels.maps.bvh import (
    BVH,
    NO_CHILD,
    child_link,
    leaf_at,
    node_at,
    set_stack_entry,
    stack_distance,
    stack_link,
)
from gpubake.kernels.maps.intersection import invert_direction, load_child_aabbs, slab_test
from gpubake.kernels.maps.layout import TURNS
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
from gpubake.kernels.maps.vector_math import FAR, ZERO, ZERO_VECTOR, Float32, Vector, add, load_vector

# The circle about the normal is divided into sectors, for ordering the rays.
_SECTOR_BITS = 4
_SECTORS = 1 << _SECTOR_BITS

_NOTHING_LEFT = -1  # in place of a link. It is negative as a leaf's is, and so ends the descent


class _ChildHit(NamedTuple):
    to_entry: Float32  # the distance at which the ray enters the child's AABB, or FAR if it does not
    link: int


@device_function
def _ray_direction(packet: RayPacket, ray: int) -> Vector:
    """The direction of one of a packet's rays, in the space of the meshes."""
    return to_mesh_space(load_vector(packet.pattern, assume_int32(packet.stride * ray)), packet.axes)


@device_function
def _ray_for_step(packet: RayPacket, step: int) -> int:
    """The ray to trace at some step, such that it points into the same sector whatever the packet's turn.

    In the pattern, each run of _SECTORS rays has one ray in each sector: the low bits of its index, reversed, are its
    sector. So the result keeps the step's high bits, and has the wanted sector's bits below them in reverse.
    """
    sector = step - packet.turn // (TURNS // _SECTORS)
    ray = step >> _SECTOR_BITS
    for bit in range(_SECTOR_BITS):
        ray = 2 * ray + ((sector >> bit) & 1)
    return assume_int32(ray)


@device_function
def _child_hit(node: FloatPointer, entries: Float4, slot: int) -> _ChildHit:
    """The child in a slot, with its component of `entries`. A ray never enters an empty slot."""
    link = child_link(node, slot)
    return _ChildHit(component(entries, slot) if link != NO_CHILD else FAR, link)


@device_function
def _nearer_first(a: _ChildHit, b: _ChildHit) -> tuple[_ChildHit, _ChildHit]:
    """Sort two children by where the ray enters them."""
    return (b, a) if b.to_entry < a.to_entry else (a, b)


@device_function
def _sorted_children(
    node: FloatPointer, origin: Vector, inverse_direction: Vector, limit: Float32
) -> tuple[_ChildHit, _ChildHit, _ChildHit, _ChildHit]:
    """Test a ray of length `limit` against a node's children, and return all four slots, nearest first."""
    entries, exits = slab_test(load_child_aabbs(node, origin), inverse_direction)
    entries = maximum(entries, ZERO)
    entries = where(entries <= minimum(exits, limit), entries, FAR)

    # A sorting network, which keeps everything in registers. The first slot is never empty.
    a, b = _nearer_first(_ChildHit(component(entries, 0), child_link(node, 0)), _child_hit(node, entries, 1))
    c, d = _nearer_first(_child_hit(node, entries, 2), _child_hit(node, entries, 3))
    a, c = _nearer_first(a, c)
    b, d = _nearer_first(b, d)
    b, c = _nearer_first(b, c)
    return a, b, c, d


@device_function
def _push(stack: IntPointer, top: int, child: _ChildHit) -> int:
    """Put a child on the stack, if the ray enters it. Return the new top."""
    if child.to_entry == FAR:
        return top
    set_stack_entry(stack, top, child.to_entry, child.link)
    return assume_int32(top + 1)


@device_function
def _pop(stack: IntPointer, top: int, limit: Float32) -> tuple[Float32, int, int]:
    """Pop until a child that the ray enters within `limit`. Return the distance to its entry, its link and the new top.

    If the stack runs out, the distance is FAR and the link is _NOTHING_LEFT.
    """
    while top:
        top = assume_int32(top - 1)
        if stack_distance(stack, top) <= limit:
            return stack_distance(stack, top), stack_link(stack, top), top
    return FAR, _NOTHING_LEFT, top


@device_function
def _trace_ray(bvh: BVH, packet: RayPacket, ray: int, stack: IntPointer, stops_at_any_hit: bool) -> Float32:
    """The distance to one ray's nearest hit within reach, or else FAR. With `stops_at_any_hit`, a hit gives 0."""
    direction = _ray_direction(packet, ray)
    inverse_direction = invert_direction(direction)
    nearest = FAR
    limit = packet.reach

    # The node or leaf in hand, which starts as the root, node 0.
    to_entry = ZERO
    link = 0
    top = 0
    while True:
        while link >= 0:
            children = _sorted_children(node_at(bvh, link), packet.origin, inverse_direction, limit)
            top = _push(stack, top, children[3])
            top = _push(stack, top, children[2])
            top = _push(stack, top, children[1])
            to_entry, link = children[0]
            if to_entry == FAR:
                to_entry, link, top = _pop(stack, top, limit)
        if to_entry == FAR:  # the stack has run out
            return nearest

        leaf = leaf_at(bvh, link)
        is_above_horizon = above_horizon(leaf, packet)
        if mask_bits(is_above_horizon):
            triangles = set_up_triangles(leaf, packet.origin, is_above_horizon)
            candidates = within_edges(triangles, direction)
            if stops_at_any_hit:
                if any_plane_within(triangles, direction, candidates, limit):
                    return ZERO
            elif mask_bits(candidates):
                distance = nearest_plane(triangles, direction, candidates)
                if distance <= limit:
                    nearest = distance if distance > to_entry else to_entry  # no hit is nearer than its leaf's AABB
                    limit = nearest

        to_entry, link, top = _pop(stack, top, limit)


@device_function
def trace_singly(
    bvh: BVH,
    _: IntPointer,
    packet: RayPacket,
    wants_thickness: bool,
    wants_direction_sum: bool,
    thickness_sum: Float32,
) -> PacketResult:
    """Trace a packet from the BVH's node 0. It works in local memory, and ignores the scratch that it is given.

    With `wants_thickness`, find each ray's nearest hit, and add the rays' lengths, as fractions of the reach, to
    `thickness_sum`. Otherwise, find which rays escape, as a bit for each, and pass `thickness_sum` through. With
    `wants_direction_sum`, also add up the directions of the rays that escape.
    """
    local_memory = local_words()
    ray_lengths = as_floats(local_memory)  # (PACKET_RAYS,)
    stack = pointer_at(local_memory, PACKET_RAYS // 2)  # after the lengths, of which two fit in a 64-bit word

    escaped = 0
    step_count = (packet.ray_count + _SECTORS - 1) & -_SECTORS  # rounded up to whole runs
    for step in range(step_count):
        ray = _ray_for_step(packet, step)
        if ray < packet.ray_count:
            distance = _trace_ray(bvh, packet, ray, stack, not wants_thickness)
            if wants_thickness:
                ray_lengths[ray] = packet.reach if distance == FAR else distance
            elif distance == FAR:
                escaped |= single_bit(ray)

    if wants_thickness:
        for ray in range(packet.ray_count):
            thickness_sum += ray_lengths[ray] / packet.reach

    direction_sum = ZERO_VECTOR
    rays_to_add = escaped if wants_direction_sum else 0
    while rays_to_add:
        ray = lowest_set_bit(rays_to_add)
        rays_to_add ^= single_bit(ray)
        direction_sum = add(direction_sum, _ray_direction(packet, ray))
    return PacketResult(escaped, direction_sum, thickness_sum)
