"""Finds the first crossings of rays that have parted from the rest of their packet. It is part of the CPU's tracer.

Inward rays cross the whole model, so each soon has the nodes that it enters to itself. Then there is nothing to share,
and ray masks only cost time. Here a *visit* is one ray and one link, in a single word. Visits wait on a stack and are
made in batches, first those to nodes and then those to leaves, so that the loop over the nodes has no branch to
mispredict and the memory of the next batch can arrive during this one.
"""

from gpubake.kernels.dsl import IntPointer, device_function, lowest_set_bit, pointer_at, single_bit
from gpubake.kernels.maps.bvh import BVH, MAX_DEPTH, NO_CHILD, child_links, leaf_at, node_at, prefetch_link
from gpubake.kernels.maps.intersection import load_magnified_aabbs
from gpubake.kernels.maps.ray_packet import PACKET_RAYS, RayCrossings, RayPacket
from gpubake.kernels.maps.ray_state import RAY_STATE_WORDS, intersect_leaf, slots_entered

MAX_LONE_RAYS = 6
"""Up to so many rays that enter a node or leaf together are quicker to trace apart."""

MAX_WAITING_VISITS = 200
"""`make_visits` must be called before visits are added to more than these."""

_BATCH_VISITS = 12  # a larger batch hides more waiting, but goes on past more hits that it has not found yet

# The parts of the scratch, in int64 words. Above the waiting visits, the stack stays sorted by how far below them an
# entry is, and holds no more of one such level than the children of one batch.
_NODE_VISITS = RAY_STATE_WORDS
_LEAF_VISITS = _NODE_VISITS + _BATCH_VISITS
_STACK = _LEAF_VISITS + _BATCH_VISITS

LONE_RAYS_END = _STACK + MAX_WAITING_VISITS + MAX_LONE_RAYS + 4 * _BATCH_VISITS * (MAX_DEPTH + 1)
"""The first word of the scratch that this module leaves alone. It is even, and so 16-byte aligned."""


@device_function
def _visit(link: int, ray: int) -> int:
    """The word of a visit. Like its link, it is negative for a leaf."""
    return link * PACKET_RAYS + ray


@device_function
def _link_of(visit: int) -> int:
    """The node or leaf of a visit."""
    return visit // PACKET_RAYS


@device_function
def _ray_of(visit: int) -> int:
    """The ray of a visit."""
    return visit & (PACKET_RAYS - 1)


@device_function
def add_visits(link: int, rays: int, top: int, scratch: IntPointer) -> int:
    """Push a visit to a link for each ray of a mask of up to MAX_LONE_RAYS. Return the stack's new top."""
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        scratch[_STACK + top] = _visit(link, ray)
        top += 1
    return top


@device_function
def _visit_node(bvh: BVH, packet: RayPacket, visit: int, top: int, scratch: IntPointer) -> int:
    """Push a visit to each child of a node that the ray enters. Return the stack's new top."""
    ray = _ray_of(visit)
    node = node_at(bvh, _link_of(visit))
    slot_bits = slots_entered(load_magnified_aabbs(node, packet.origin), ray, scratch)
    links = child_links(node)
    for slot in range(4):
        scratch[_STACK + top] = _visit(links[slot], ray)
        top += (slot_bits >> slot) & int(links[slot] != NO_CHILD)  # else it is overwritten
    return top


@device_function
def make_visits(bvh: BVH, packet: RayPacket, top: int, after: RayCrossings, scratch: IntPointer) -> None:
    """Empty the stack. Each ray's state is left with its first crossing so far that follows the one in `after`."""
    stack = pointer_at(scratch, _STACK)
    node_visits = pointer_at(scratch, _NODE_VISITS)
    leaf_visits = pointer_at(scratch, _LEAF_VISITS)
    while top:
        batch_start = max(top - _BATCH_VISITS, 0)
        node_count = 0
        leaf_count = 0
        for index in range(batch_start, top):
            visit = stack[index]
            node_visits[node_count] = visit  # and the next overwrites it in the list where it does not belong
            leaf_visits[leaf_count] = visit
            node_count += int(visit >= 0)
            leaf_count += int(visit < 0)

        top = batch_start
        for index in range(node_count):
            top = _visit_node(bvh, packet, node_visits[index], top, scratch)
        for index in range(batch_start, top):
            prefetch_link(bvh, _link_of(stack[index]))
        for index in range(leaf_count):
            visit = leaf_visits[index]
            intersect_leaf(leaf_at(bvh, _link_of(visit)), packet, single_bit(_ray_of(visit)), True, after, scratch)
