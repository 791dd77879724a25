"""Joins neighbouring contours into ever fewer outlines, so that one ring can be fitted round several islands.

An *island* is a 4-connected piece of the mask. A *contour* is the border of an island or of a hole in one, as a polygon
along the sides of pixels. The vertices of all contours are the frame's *corners*, which are numbered in one list.

The *members* are the contours that lie side by side: either all outermost islands, or one hole and the islands in it.
A *cluster* is a set of members that have been joined by *bridges*. A bridge has no width, and the cluster's *outline*
runs along it once in each direction:

        +-->--+           +-->--+            +-->--+-----><----+-->--+
        |     |           |     |    -->     |     |           |     |
        +--<--+           +--<--+            +--<--+           +--<--+

So a cluster always has one closed outline, with all its islands on the inner (right-hand) side. The bridges are the
edges of a minimum spanning tree (Prim, 1957). Building them shortest first is single-linkage clustering (Gower and
Ross, 1969). A cluster goes by the index of its lowest member.

An outline is a circular linked list of *nodes*. Node `i` stands for the frame's corner `i`. After those come two nodes
for each member, which stand for the second visit to each end of its bridge.

Lane 0 alone calls the functions that change the tables.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import INFINITE, IntPointer, Warp, device_function, is_overdue_alone, pointer_at
from gpubake.kernels.sprite.geometry import encloses_pixel, turn
from gpubake.kernels.sprite.layout import CONTOUR_COUNT, FrameView, IntCell, Ring, contour_at, max_corners

NO_CLUSTER = -1
"""In place of a cluster's index."""

_NO_CORNER = -1  # of the two nodes of a bridge that is not built
_MAX_BRIDGE_ENDS = 128  # of a contour's corners, at most so many are tried as the end of a bridge, evenly spread


class ClusterTables(NamedTuple):
    """The scratch memory of the clustering."""

    members: IntPointer  # a table that `member_at` reads
    node_corner: IntPointer  # for each node, the frame's corner that it stands for
    next_node: IntPointer


class ClusterMember(NamedTuple):
    """A row of the table of members. Each field points to one integer, which is read and written as `field[0]`."""

    contour: IntCell
    cluster: IntCell  # the lowest member of the cluster that this one is in

    # The mesh search (`search.py`) keeps these three in the lowest member of each cluster.
    part_count: IntCell  # how many of the clusters that it began with have been merged into this one
    cost: IntCell  # the covering rings' area plus a price for each triangle; INFINITE if there are no rings
    triangle_count: IntCell  # of those rings

    # The member's bridge towards the root of the spanning tree, which is member 0.
    squared_gap: IntCell  # the bridge's squared length. INFINITE if there is none, or once it is built
    near_corner: IntCell  # its end on this member
    far_corner: IntCell
    far_member: IntCell


MEMBER_WORDS = len(ClusterMember._fields)


class Cluster(NamedTuple):
    """A cluster that a ring is to be fitted to."""

    first_member: int  # its lowest member, which is also the cluster's index
    end_member: int  # the number of members in all clusters
    is_hole: bool  # whether the hole is among its members, so that its ring is a hole too


@device_function
def member_at(clusters: ClusterTables, index: int) -> ClusterMember:
    """Pointers to the fields of one member."""
    row = pointer_at(clusters.members, index * MEMBER_WORDS)
    return ClusterMember(
        contour=row,
        cluster=pointer_at(row, 1),
        part_count=pointer_at(row, 2),
        cost=pointer_at(row, 3),
        triangle_count=pointer_at(row, 4),
        squared_gap=pointer_at(row, 5),
        near_corner=pointer_at(row, 6),
        far_corner=pointer_at(row, 7),
        far_member=pointer_at(row, 8),
    )


@device_function
def _first_bridge_node(frame: FrameView, member_index: int) -> int:
    """The first of the two nodes that a member's bridge adds to an outline."""
    return max_corners(frame.width, frame.height) + 2 * member_index


@device_function
def list_members(frame: FrameView, clusters: ClusterTables, hole: int) -> int:
    """Make members of a hole's contour and of the islands directly in it, each with its own outline. Returns how many.

    The hole becomes member 0. If `hole` is NO_CONTOUR, the members are the outermost islands.
    """
    member_count = 0
    for index in range(max(hole, 0), frame.facts[CONTOUR_COUNT]):
        contour = contour_at(frame, index)
        if index != hole and contour.parent != hole:
            continue

        member = member_at(clusters, member_count)
        member.contour[0] = index
        member.cluster[0] = NO_CLUSTER
        member.squared_gap[0] = INFINITE
        bridge_node = _first_bridge_node(frame, member_count)
        clusters.node_corner[bridge_node] = _NO_CORNER
        clusters.node_corner[bridge_node + 1] = _NO_CORNER
        member_count += 1

        end_corner = contour.first_corner + contour.corner_count
        for node in range(contour.first_corner, end_corner):
            clusters.node_corner[node] = node
            clusters.next_node[node] = node + 1
        clusters.next_node[end_corner - 1] = contour.first_corner
    return member_count


@device_function
def _try_bridge(frame: FrameView, clusters: ClusterTables, member: ClusterMember, far_member: int) -> None:
    """Plan a member's bridge to go to `far_member`, if that is shorter than the bridge that it has."""
    near = contour_at(frame, member.contour[0])
    far = contour_at(frame, member_at(clusters, far_member).contour[0])
    box_gap_x = max(near.left - far.right, far.left - near.right, 0)
    box_gap_y = max(near.top - far.bottom, far.top - near.bottom, 0)
    if box_gap_x * box_gap_x + box_gap_y * box_gap_y >= member.squared_gap[0]:
        return

    near_step = 1 + near.corner_count // _MAX_BRIDGE_ENDS
    far_step = 1 + far.corner_count // _MAX_BRIDGE_ENDS
    for near_corner in range(near.first_corner, near.first_corner + near.corner_count, near_step):
        for far_corner in range(far.first_corner, far.first_corner + far.corner_count, far_step):
            dx = frame.corner_x[near_corner] - frame.corner_x[far_corner]
            dy = frame.corner_y[near_corner] - frame.corner_y[far_corner]
            squared_gap = dx * dx + dy * dy
            if squared_gap < member.squared_gap[0]:
                member.squared_gap[0] = squared_gap
                member.near_corner[0] = near_corner
                member.far_corner[0] = far_corner
                member.far_member[0] = far_member


@device_function
def plan_bridges(frame: FrameView, warp: Warp, clusters: ClusterTables, member_count: int) -> None:
    """Give each member but the first a bridge, by Prim's algorithm, and make each a cluster of its own.

    A member is in NO_CLUSTER until the spanning tree has reached it. The work stops short if the frame has used up
    its time on a GPU.
    """
    newest = 0
    for _ in range(member_count):
        member_at(clusters, newest).cluster[0] = newest
        nearest = 0
        nearest_gap = INFINITE
        for index in range(member_count):
            member = member_at(clusters, index)
            if member.cluster[0] == NO_CLUSTER:
                if is_overdue_alone(warp):
                    return
                _try_bridge(frame, clusters, member, newest)
                if member.squared_gap[0] < nearest_gap:
                    nearest = index
                    nearest_gap = member.squared_gap[0]
        newest = nearest


@device_function
def shortest_bridge(clusters: ClusterTables, member_count: int) -> int:
    """The member whose bridge is the shortest of those not built yet."""
    shortest = 0
    for index in range(1, member_count):
        if member_at(clusters, index).squared_gap[0] < member_at(clusters, shortest).squared_gap[0]:
            shortest = index
    return shortest


@device_function
def _turn_at_corners(frame: FrameView, a: int, b: int, c: int) -> int:
    """`turn` for three of the frame's corners: positive when c is on the inner side of the line from a to b."""
    x = frame.corner_x
    y = frame.corner_y
    return turn(x[a], y[a], x[b], y[b], x[c], y[c])


@device_function
def _node_for_bridge(frame: FrameView, clusters: ClusterTables, member_count: int, corner: int, target: int) -> int:
    """The node at which a bridge from `corner` to the corner `target` can leave without crossing another bridge.

    An outline visits a corner once more for each bridge there. The right visit is the one whose outgoing edge is met
    first by a ray that starts along the new bridge and turns inwards.
    """
    best_node = corner
    for node in range(_first_bridge_node(frame, 1), _first_bridge_node(frame, member_count)):
        if clusters.node_corner[node] != corner:
            continue
        best_heads_for = clusters.node_corner[clusters.next_node[best_node]]
        node_heads_for = clusters.node_corner[clusters.next_node[node]]
        best_is_in_first_half_turn = _turn_at_corners(frame, corner, target, best_heads_for) > 0
        node_is_in_first_half_turn = _turn_at_corners(frame, corner, target, node_heads_for) > 0

        if node_is_in_first_half_turn != best_is_in_first_half_turn:
            is_met_sooner = node_is_in_first_half_turn
        else:
            is_met_sooner = _turn_at_corners(frame, corner, node_heads_for, best_heads_for) > 0
        if is_met_sooner:
            best_node = node
    return best_node


@device_function
def build_bridge(frame: FrameView, clusters: ClusterTables, member_count: int, member_index: int) -> tuple[int, int]:
    """Merge the clusters at the ends of a member's bridge. Returns the one that remains, and the absorbed one."""
    member = member_at(clusters, member_index)
    near_node = _node_for_bridge(frame, clusters, member_count, member.near_corner[0], member.far_corner[0])
    far_node = _node_for_bridge(frame, clusters, member_count, member.far_corner[0], member.near_corner[0])

    # Each end's node now leads across the bridge, to a copy of the other end's node that goes on as that one did.
    near_copy = _first_bridge_node(frame, member_index)
    far_copy = near_copy + 1
    clusters.node_corner[near_copy] = member.near_corner[0]
    clusters.next_node[near_copy] = clusters.next_node[near_node]
    clusters.node_corner[far_copy] = member.far_corner[0]
    clusters.next_node[far_copy] = clusters.next_node[far_node]
    clusters.next_node[near_node] = far_copy
    clusters.next_node[far_node] = near_copy
    member.squared_gap[0] = INFINITE

    near_cluster = member.cluster[0]
    far_cluster = member_at(clusters, member.far_member[0]).cluster[0]
    remaining = min(near_cluster, far_cluster)
    absorbed = max(near_cluster, far_cluster)
    for index in range(absorbed, member_count):
        other = member_at(clusters, index)
        if other.cluster[0] == absorbed:
            other.cluster[0] = remaining
    return remaining, absorbed


@device_function
def copy_outline(frame: FrameView, clusters: ClusterTables, cluster: Cluster, x: IntPointer, y: IntPointer) -> int:
    """Write the points of a cluster's outline to `x` and `y`. Returns how many there are."""
    first_node = contour_at(frame, member_at(clusters, cluster.first_member).contour[0]).first_corner
    node = first_node
    point_count = 0
    while point_count == 0 or node != first_node:
        corner = clusters.node_corner[node]
        x[point_count] = frame.corner_x[corner]
        y[point_count] = frame.corner_y[corner]
        node = clusters.next_node[node]
        point_count += 1
    return point_count


@device_function
def covers_cluster(frame: FrameView, clusters: ClusterTables, cluster: Cluster, ring: Ring) -> bool:
    """Whether a ring has every island of a cluster on its inner side: inside it, or outside it if the ring is a hole.

    One pixel of each island is tested, so the answer holds only for a ring that passes through no pixel of the mask.
    """
    for index in range(cluster.first_member, cluster.end_member):
        member = member_at(clusters, index)
        contour = contour_at(frame, member.contour[0])
        if member.cluster[0] == cluster.first_member and contour.area > 0:  # a hole's area is negative
            corner = contour.first_corner  # the top left of the island's first pixel
            if encloses_pixel(ring, frame.corner_x[corner], frame.corner_y[corner]) == cluster.is_hole:
                return False
    return True
