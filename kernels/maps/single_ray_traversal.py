"""Traces the rays of a packet through the BVH one at a time, nearest child first. This is a GPU's tracer.

A *packet* is up to 64 rays from one origin. Their directions are a fixed *pattern* in a hemisphere, whose base is the
*horizon*, and none is longer than its *reach*. A node of the BVH has four *slots* for children. A child's *link*
is the index of a node, or a negative number for a leaf, which has up to four triangles.

This is the "while-while" traversal of Aila and Laine, "Understanding the Efficiency of Ray Traversal on GPUs" (2009):
all lanes of a warp go down to a leaf before any tests triangles, so that they run the same code at the same time.

The lanes of a warp have neighbouring texels, but each texel turns the ray pattern by an angle of its own. So each lane
takes its rays in an order that undoes its turn. Then all point nearly the same way at the same time, and go through
the same nodes. On an H100 that order makes it 1.2 to 1.5 times as fast.

The results are those of `packet_traversal`, to the last bit.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import FloatPointer, IntPointer, assume_int32, device_function, local_words, single_bit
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
    NO_CROSSING,
    Crossing,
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
from gpubake.kernels.maps.vector_math import FAR, ZERO, Float32, Vector, load_vector

# The circle about the normal is divided into sectors, for ordering the rays.
_SECTOR_BITS = 4
_SECTORS = 1 << _SECTOR_BITS

_NOTHING_LEFT = -1  # in place of a link. It is negative as a leaf's is, and so ends the descent


class _ChildHit(NamedTuple):
    to_entry: Float32  # the distance at which the ray enters the child's AABB, or FAR if it does not
    link: int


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
def _trace_ray(
    bvh: BVH, packet: RayPacket, ray: int, stack: IntPointer, wants_crossing: bool, after: Crossing
) -> Crossing:
    """One ray's first crossing after `after`.

    Without `wants_crossing`, any hit ends the search, and gives the code 0.
    """
    direction = ray_direction(packet, load_vector(packet.pattern, assume_int32(packet.stride * ray)))
    inverse_direction = invert_direction(direction)
    first = Crossing(ray_reach(packet, ray), NO_CROSSING)

    # The node or leaf in hand, which starts as the root.
    to_entry = ZERO
    link = packet.root
    top = 0
    while True:
        while link >= 0:
            children = _sorted_children(node_at(bvh, link), packet.origin, inverse_direction, first.distance)
            top = _push(stack, top, children[3])
            top = _push(stack, top, children[2])
            top = _push(stack, top, children[1])
            to_entry, link = children[0]
            if to_entry == FAR:
                to_entry, link, top = _pop(stack, top, first.distance)
        if to_entry == FAR:  # the stack has run out
            return first

        leaf = leaf_at(bvh, link)
        is_above_horizon = above_horizon(leaf, packet)
        if mask_bits(is_above_horizon):
            triangles = set_up_triangles(leaf, packet.origin, is_above_horizon)
            candidates = within_edges(triangles, direction)
            if wants_crossing:
                first = first_crossing_between(leaf, triangles, direction, candidates, to_entry, after, first)
            elif any_plane_within(triangles, direction, candidates, first.distance):
                return Crossing(ZERO, 0)

        to_entry, link, top = _pop(stack, top, first.distance)


@device_function
def trace_singly(
    bvh: BVH, _: IntPointer, packet: RayPacket, rays: int, wants_crossings: bool, crossings: RayCrossings
) -> int:
    """Trace the ray mask `rays` of a packet. It works in local memory, and ignores the scratch that it is given.

    With `wants_crossings`, replace each of those rays' `crossings` by the one that follows it, and return 0. Otherwise
    leave `crossings` alone, and return the mask of the rays that *escape*: that hit nothing.
    """
    stack = local_words()
    escaped = 0
    step_count = (packet.ray_count + _SECTORS - 1) & -_SECTORS  # rounded up to whole runs
    for step in range(step_count):
        ray = _ray_for_step(packet, step)
        if not rays & single_bit(ray):
            continue
        after = crossing_of_ray(crossings, ray) if wants_crossings else Crossing(ZERO, 0)
        first = _trace_ray(bvh, packet, ray, stack, wants_crossings, after)
        if wants_crossings:
            crossings.distances[ray] = first.distance
            crossings.codes[ray] = first.code
        elif first.code == NO_CROSSING:
            escaped |= single_bit(ray)
    return escaped
