"""Traces up to 64 rays from one origin together, each a bit in a word. It is what the CPU does.

Seen along an axis from that origin, a box fills a range of angles, and a ray meets the box only if it is in that range
for all three axes. So the rays are sorted into tables by angle, and six look-ups say which of them enter a box. Where
few rays are left, each has the usual slab test. A leaf's triangles are set up once for all its rays.

On 585,600 triangles, tables made it 1.3 times as fast as slab tests alone, and tables alone were half as fast.
"""

from typing import Any

import numpy as np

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
from gpubake.kernels.float4 import Float4, load, make_float4, mask_bits, maximum, minimum, store, store_truncated, where
from gpubake.kernels.maps.layout import BVH, LEAF, LINKS, NODE
from gpubake.kernels.maps.meet import box_gaps, box_spans, boxes_from, leaf_span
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

_FEW = 12  # rays, up to which slab tests are quicker than the tables
_AT_ONCE = 12  # entries taken off the stack together, so that the waits for their memory overlap
_BINS = 128
_TABLE = _BINS + 2
_QUARTER, _THREE_QUARTERS, _TURN = np.float32(_BINS / 4), np.float32(3 * _BINS / 4), np.float32(_BINS)

# The scratch, in words. There are RAYS floats for each of x, y and z, for 1 over each, and for how far the ray goes.
_INVERSES, _LIMITS, _ANGLES, _TAKEN = 96, 192, 224, 236
_TABLES = _TAKEN + 2 * _AT_ONCE
STACK = _TABLES + 3 * _TABLE


def scratch_words(depth: int) -> int:
    """The stack stays sorted by depth, and holds at each no more than the children of one taking."""
    return STACK + 2 * (4 * _AT_ONCE * depth + 1)


@device_function
def direction_of(own: IntPointer, ray: int) -> Vector:
    parts = pointer_at(as_floats(own), ray)
    return parts[0], parts[RAYS], parts[2 * RAYS]


@device_function
def limit_of(own: IntPointer, ray: int) -> Any:
    return as_floats(pointer_at(own, _LIMITS))[ray]


@device_function
def _angles(x: Float4, y: Float4) -> Float4:
    """From 0 to _BINS, anticlockwise, along a diamond."""
    share = y / (abs(x) + abs(y) + NUDGE) * _QUARTER
    return where(x < ZERO, abs(share - _THREE_QUARTERS), share + _QUARTER)


@device_function
def _sort_by_angle(own: IntPointer, count: int) -> None:
    """An entry of a table holds the rays in all bins before it."""
    floats, angles, tables = as_floats(own), as_ints(pointer_at(own, _ANGLES)), pointer_at(own, _TABLES)
    for at in range(3 * _TABLE):
        tables[at] = 0
    for group in range(count + 3 >> 2):
        x, y, z = load(floats, group), load(floats, RAYS // 4 + group), load(floats, RAYS // 2 + group)
        store_truncated(angles, 0, _angles(x, y))
        store_truncated(angles, 1, _angles(y, z))
        store_truncated(angles, 2, _angles(z, x))
        for place in range(4):
            for plane in range(3):
                tables[plane * _TABLE + 1 + angles[4 * plane + place]] |= single_bit(4 * group + place)
    first = second = third = 0
    for at in range(_TABLE):
        first, second, third = first | tables[at], second | tables[_TABLE + at], third | tables[2 * _TABLE + at]
        tables[at], tables[_TABLE + at], tables[2 * _TABLE + at] = first, second, third


@device_function
def _aim(own: IntPointer, packet: Packet) -> None:
    """Put the rays' directions, their inverses and their limits in the scratch."""
    pattern, step, count = packet.pattern, packet.step, packet.size
    floats, ones, last = as_floats(own), make_float4(ONE, ONE, ONE, ONE), count - 1
    for group in range(count + 3 >> 2):
        a, b = get(pattern, step * 4 * group), get(pattern, step * min(4 * group + 1, last))
        c, d = get(pattern, step * min(4 * group + 2, last)), get(pattern, step * min(4 * group + 3, last))
        local = (
            make_float4(a[0], b[0], c[0], d[0]),
            make_float4(a[1], b[1], c[1], d[1]),
            make_float4(a[2], b[2], c[2], d[2]),
        )
        directions = turned(local, packet.axes)
        for axis in range(3):
            store(floats, axis * RAYS // 4 + group, directions[axis])
            store(floats, (3 + axis) * RAYS // 4 + group, ones / (directions[axis] + NUDGE))
        store(floats, 6 * RAYS // 4 + group, ones * packet.reach)
    if count > _FEW:
        _sort_by_angle(own, count)


@device_function
def _note_angles(x0: Float4, x1: Float4, y0: Float4, y1: Float4, angles_out: IntPointer) -> None:
    """The first and the last bin that four rectangles reach."""
    right, left, above, below = x0 > ZERO, x1 < ZERO, y0 > ZERO, y1 < ZERO
    x, y, is_apart = where(right, x0, x1), where(above, y0, y1), right | left | above | below
    first = _angles(where(above, x1, where(below, x0, x)), where(right, y0, where(left, y1, y)))
    last = _angles(where(above, x0, where(below, x1, x)), where(right, y1, where(left, y0, y)))
    store_truncated(angles_out, 0, where(is_apart, first, ZERO))
    store_truncated(angles_out, 1, where(is_apart, last, _TURN))


@device_function
def _look_up(own: IntPointer, child: int, rays: int, near: int) -> int:
    angles, tables = as_ints(pointer_at(own, _ANGLES)), pointer_at(own, _TABLES)
    for plane in range(3):
        first, last = angles[8 * plane + child], angles[8 * plane + 4 + child]
        rays &= tables[plane * _TABLE + first] ^ tables[plane * _TABLE + last + 1] ^ last - first >> 63
    return rays & -(near >> child & 1)


@device_function
def _enter_many(own: IntPointer, low: Vector, high: Vector, rays: int, reach: Any) -> tuple[int, int, int, int]:
    angles, near = as_ints(pointer_at(own, _ANGLES)), mask_bits(box_gaps(low, high) <= reach * reach)
    _note_angles(low[0], high[0], low[1], high[1], angles)
    _note_angles(low[1], high[1], low[2], high[2], pointer_at(angles, 8))
    _note_angles(low[2], high[2], low[0], high[0], pointer_at(angles, 16))
    return (
        _look_up(own, 0, rays, near),
        _look_up(own, 1, rays, near),
        _look_up(own, 2, rays, near),
        _look_up(own, 3, rays, near),
    )


@device_function
def _enter_few(own: IntPointer, low: Vector, high: Vector, rays: int) -> tuple[int, int, int, int]:
    a = b = c = d = 0
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        enters, leaves = box_spans(low, high, direction_of(pointer_at(own, _INVERSES), ray))
        met = mask_bits(maximum(enters, ZERO) <= minimum(leaves, limit_of(own, ray)))
        a, b = a | -(met & 1) & single_bit(ray), b | -(met >> 1 & 1) & single_bit(ray)
        c, d = c | -(met >> 2 & 1) & single_bit(ray), d | -(met >> 3 & 1) & single_bit(ray)
    return a, b, c, d


@device_function
def _strike(own: IntPointer, leaf: FloatPointer, packet: Packet, rays: int, wants_nearest: bool) -> int:
    """Stop rays at a leaf's triangles. With `wants_nearest` it shortens them; else it gives those that are stopped."""
    above = above_horizon(leaf, packet)
    if not mask_bits(above):
        return 0
    triangles = set_up_triangles(leaf, packet.origin, above)
    struck = 0
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        direction = direction_of(own, ray)
        inside = within_edges(triangles, direction)
        if not mask_bits(inside):
            continue
        enters, leaves = leaf_span(leaf, packet.origin, direction_of(pointer_at(own, _INVERSES), ray))
        limit = limit_of(own, ray)
        is_in_box = (enters <= leaves) & (leaves >= ZERO) & (enters <= limit)
        if wants_nearest:
            distance = nearest_plane(triangles, direction, inside)
            distance = distance if distance > enters else enters
            as_floats(pointer_at(own, _LIMITS))[ray] = distance if is_in_box & (distance <= limit) else limit
        else:
            struck |= single_bit(ray) & -int(is_in_box & any_plane_within(triangles, direction, inside, limit))
    return struck


@device_function
def _trace(tree: BVH, own: IntPointer, packet: Packet, wants_nearest: bool) -> int:
    """Follow the rays that `_aim` made, from the tree's first root.

    Gives those that hit nothing. With `wants_nearest` it gives them all, and their limits are their distances.
    """
    origin, reach = packet.origin, packet.reach
    stack, taken, alive = (
        pointer_at(own, STACK),
        pointer_at(own, _TAKEN),
        -1 if packet.size == RAYS else ~(-1 << packet.size),
    )
    stack[0], stack[1], top = 0, alive, 2
    while top:
        size = min(top, 2 * _AT_ONCE)
        top -= size
        kept = 0
        for at in range(0, size, 2):
            link, rays = stack[top + at], stack[top + at + 1] & alive
            taken[kept], taken[kept + 1] = link, rays
            kept += 2 * int(rays != 0)  # without a branch, which would be mispredicted
            memory = pointer_at(tree.nodes, NODE * link) if link >= 0 else pointer_at(tree.leaves, LEAF * ~link)
            prefetch(memory)
            prefetch(pointer_at(memory, 0 if link >= 0 else 16))
            prefetch(pointer_at(memory, 0 if link >= 0 else 32))
        for at in range(0, kept, 2):
            link, rays = taken[at], taken[at + 1] & alive
            if not rays:
                continue
            if link < 0:
                alive &= ~_strike(own, pointer_at(tree.leaves, LEAF * ~link), packet, rays, wants_nearest)
                continue
            node = pointer_at(tree.nodes, NODE * link)
            low, high = boxes_from(node, origin)
            entered = (
                _enter_many(own, low, high, rays, reach) if popcount(rays) > _FEW else _enter_few(own, low, high, rays)
            )
            for child in range(4):
                link = as_ints(node)[LINKS + child]
                stack[top], stack[top + 1] = link, entered[child]
                top += 2 * int((entered[child] != 0) & (link != 0))
    return alive


@device_function
def trace_together(
    tree: BVH, own: IntPointer, packet: Packet, inwards: bool, wants_sum: bool, depth: Any
) -> tuple[int, Vector, Any]:
    """Trace a packet. `own` is scratch, of `scratch_words`.

    Outwards, it gives a bit for each ray that escapes, with `wants_sum` the sum of their directions, and `depth` as it
    is. Inwards, it gives no rays, and `depth` plus each ray's length over its reach.
    """
    _aim(own, packet)
    alive = _trace(tree, own, packet, inwards)
    if inwards:
        for ray in range(packet.size):
            depth += limit_of(own, ray) / packet.reach
        return 0, NOWHERE, depth
    directions = NOWHERE
    rest = alive if wants_sum else 0
    while rest:
        ray = lowest_set_bit(rest)
        rest ^= single_bit(ray)
        directions = add(directions, direction_of(own, ray))
    return alive, directions, depth
