"""Traces a packet's rays one at a time, nearest box first (Aila and Laine, 2009). It is what a GPU does.

The lanes of a warp have neighbouring texels. Each takes its rays in such an order that all point nearly the same way
at the same time, and so go through the same boxes. On an H100 that order makes it 1.2 to 1.5 times as fast.
"""

from typing import Any

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    as_floats,
    as_ints,
    assume_int32,
    device_function,
    local_words,
    lowest_set_bit,
    pointer_at,
    single_bit,
)
from gpubake.kernels.float4 import component, mask_bits, maximum, minimum, where
from gpubake.kernels.maps.layout import BVH, FAR, LEAF, LINKS, NODE, TURNS
from gpubake.kernels.maps.meet import box_spans, boxes_from
from gpubake.kernels.maps.packet import (
    RAYS,
    Packet,
    above_horizon,
    any_plane_within,
    nearest_plane,
    set_up_triangles,
    turned,
    within_edges,
)
from gpubake.kernels.maps.search import NUDGE
from gpubake.kernels.maps.space import NOWHERE, ONE, ZERO, Vector, add, get

_SECTOR_BITS = 4
_SECTORS = 1 << _SECTOR_BITS

_ChildHit = tuple[Any, int]
"""Where a ray enters a box, or FAR if it does not, and the box's link."""


@device_function
def _direction(packet: Packet, ray: int) -> Vector:
    return turned(get(packet.pattern, assume_int32(packet.step * ray)), packet.axes)


@device_function
def _ray_at(packet: Packet, place: int) -> int:
    """The ray to take at some place in the order, which undoes the texel's turn.

    In the pattern, each run of _SECTORS rays goes once round the z axis, in the order of their reversed bits.
    """
    sector = place - packet.turn // (TURNS // _SECTORS)
    ray = place >> _SECTOR_BITS
    for digit in range(_SECTOR_BITS):
        ray = 2 * ray + (sector >> digit & 1)
    return assume_int32(ray)


@device_function
def _in_order(one: _ChildHit, other: _ChildHit) -> tuple[_ChildHit, _ChildHit]:
    return (other, one) if other[0] < one[0] else (one, other)


@device_function
def _children(
    node: FloatPointer, origin: Vector, inverse: Vector, limit: Any
) -> tuple[_ChildHit, _ChildHit, _ChildHit, _ChildHit]:
    """Nearest first. A node's spare places have the link 0."""
    low, high = boxes_from(node, origin)
    enters, leaves = box_spans(low, high, inverse)
    enters = maximum(enters, ZERO)
    enters = where(enters <= minimum(leaves, limit), enters, FAR)
    links = pointer_at(as_ints(node), LINKS)
    a, b = _in_order((component(enters, 0), links[0]), (component(enters, 1) if links[1] else FAR, links[1]))
    c, d = _in_order(
        (component(enters, 2) if links[2] else FAR, links[2]), (component(enters, 3) if links[3] else FAR, links[3])
    )
    a, c = _in_order(a, c)
    b, d = _in_order(b, d)
    b, c = _in_order(b, c)
    return a, b, c, d


@device_function
def _push(stack: IntPointer, top: int, child: _ChildHit) -> int:
    """Put a box on the stack, if the ray enters it. Returns the new top."""
    if child[0] == FAR:
        return top
    as_floats(stack)[2 * top], as_ints(stack)[2 * top + 1] = child
    return assume_int32(top + 1)


@device_function
def _pop(stack: IntPointer, top: int, limit: Any) -> tuple[Any, int, int]:
    """The latest `_ChildHit` that the ray enters within `limit`, and the new top. If there is none, FAR and -1."""
    while top:
        top = assume_int32(top - 1)
        if as_floats(stack)[2 * top] <= limit:
            return as_floats(stack)[2 * top], as_ints(stack)[2 * top + 1] + 0, top
    return FAR, -1, top


@device_function
def _distance(tree: BVH, packet: Packet, ray: int, stack: IntPointer, any_will_do: bool) -> Any:
    """To the nearest hit within reach, or FAR. With `any_will_do` it is 0 if there is any."""
    direction = _direction(packet, ray)
    inverse = ONE / (direction[0] + NUDGE), ONE / (direction[1] + NUDGE), ONE / (direction[2] + NUDGE)
    nearest = FAR
    limit = packet.reach
    enters = ZERO
    link = 0
    top = 0
    while True:
        # All lanes go down to a leaf before any tests triangles, so that they do the same thing at the same time.
        while link >= 0:
            first, second, third, fourth = _children(pointer_at(tree.nodes, NODE * link), packet.origin, inverse, limit)
            top = _push(stack, top, fourth)
            top = _push(stack, top, third)
            top = _push(stack, top, second)
            enters, link = first
            if enters == FAR:
                enters, link, top = _pop(stack, top, limit)
        if enters == FAR:
            return nearest

        leaf = pointer_at(tree.leaves, LEAF * ~link)
        above = above_horizon(leaf, packet)
        if mask_bits(above):
            triangles = set_up_triangles(leaf, packet.origin, above)
            inside = within_edges(triangles, direction)
            if any_will_do:
                if any_plane_within(triangles, direction, inside, limit):
                    return ZERO
            elif mask_bits(inside):
                distance = nearest_plane(triangles, direction, inside)
                if distance <= limit:
                    nearest = limit = distance if distance > enters else enters

        enters, link, top = _pop(stack, top, limit)


@device_function
def trace_singly(
    tree: BVH, _: IntPointer, packet: Packet, inwards: bool, wants_sum: bool, depth: Any
) -> tuple[int, Vector, Any]:
    """As `hemisphere.trace_together`."""
    private = local_words()
    distances = as_floats(private)
    stack = pointer_at(private, RAYS // 2)
    escaped = 0
    for place in range(packet.size + _SECTORS - 1 & -_SECTORS):
        ray = _ray_at(packet, place)
        if ray < packet.size:
            distance = _distance(tree, packet, ray, stack, not inwards)
            if inwards:
                distances[ray] = packet.reach if distance == FAR else distance
            elif distance == FAR:
                escaped |= single_bit(ray)

    # Floats are added in the rays' own order.
    for ray in range(packet.size if inwards else 0):
        depth += distances[ray] / packet.reach
    directions = NOWHERE
    rest = escaped if wants_sum else 0
    while rest:
        ray = lowest_set_bit(rest)
        rest ^= single_bit(ray)
        directions = add(directions, _direction(packet, ray))
    return escaped, directions, depth
