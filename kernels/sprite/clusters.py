"""Joins neighbouring contours into ever fewer outlines, nearest first (single linkage), by bridges of no width."""

from typing import NamedTuple

from gpubake.kernels.dsl import INFINITE, IntPointer, Warp, device_function, is_overdue_alone, pointer_at
from gpubake.kernels.sprite.geometry import encloses, turn
from gpubake.kernels.sprite.layout import (
    CONTOURS,
    COUNT,
    FIRST,
    MAX_X,
    MAX_Y,
    MIN_X,
    MIN_Y,
    PARENT,
    SIGNED_AREA,
    FrameView,
    Ring,
    contour_at,
    corner_limit,
)
from gpubake.kernels.sprite.workspace import (
    CLUSTER,
    CONTOUR,
    FAR,
    GAP,
    MEMBER_COLUMNS,
    NEAR,
    PARTNER,
    Clusters,
    Lines,
)

_SAMPLES = 128  # the corners of a contour that are tried as the end of a bridge


class Cluster(NamedTuple):
    first: int  # its lowest member, which names it
    members: int  # in all clusters
    hole: bool  # whether it has the hole that the islands lie in


@device_function
def member_at(clusters: Clusters, index: int) -> IntPointer:
    return pointer_at(clusters.members, index * MEMBER_COLUMNS)


@device_function
def _try_bridge(frame: FrameView, clusters: Clusters, index: int, partner: int) -> None:
    """Give a member a bridge to `partner`, if that is shorter than the one it has."""
    member = member_at(clusters, index)
    near, far = contour_at(frame, member[CONTOUR]), contour_at(frame, member_at(clusters, partner)[CONTOUR])
    dx = max(near[MIN_X] - far[MAX_X], far[MIN_X] - near[MAX_X], 0)
    dy = max(near[MIN_Y] - far[MAX_Y], far[MIN_Y] - near[MAX_Y], 0)
    if dx * dx + dy * dy >= member[GAP]:
        return
    for i in range(near[FIRST], near[FIRST] + near[COUNT], 1 + near[COUNT] // _SAMPLES):
        for j in range(far[FIRST], far[FIRST] + far[COUNT], 1 + far[COUNT] // _SAMPLES):
            dx, dy = frame.x[i] - frame.x[j], frame.y[i] - frame.y[j]
            if dx * dx + dy * dy < member[GAP]:
                member[GAP], member[NEAR], member[FAR], member[PARTNER] = dx * dx + dy * dy, i, j, partner


@device_function
def gather(frame: FrameView, warp: Warp, clusters: Clusters, hole: int) -> int:
    """Make a cluster of `hole` and of each island in it (-1: in no hole). Returns how many.

    Each member but the first gets a bridge; together they are a minimum spanning tree (Prim).
    The first lane calls it, and gives up when overdue.
    """
    count = 0
    for index in range(max(hole, 0), frame.facts[CONTOURS]):
        contour = contour_at(frame, index)
        if index == hole or contour[PARENT] == hole:
            member = member_at(clusters, count)
            member[CONTOUR], member[CLUSTER], member[GAP] = index, -1, INFINITE
            copy = corner_limit(frame.width, frame.height) + 2 * count
            clusters.corner[copy] = clusters.corner[copy + 1] = -1
            count += 1
            for node in range(contour[FIRST], contour[FIRST] + contour[COUNT]):
                clusters.corner[node], clusters.successor[node] = node, node + 1
            clusters.successor[contour[FIRST] + contour[COUNT] - 1] = contour[FIRST]

    newest = 0
    for _ in range(count):
        member_at(clusters, newest)[CLUSTER] = newest
        nearest, gap = 0, INFINITE
        for index in range(count):
            if member_at(clusters, index)[CLUSTER] < 0:
                if is_overdue_alone(warp):
                    return count
                _try_bridge(frame, clusters, index, newest)
                if member_at(clusters, index)[GAP] < gap:
                    nearest, gap = index, member_at(clusters, index)[GAP]
        newest = nearest
    return count


@device_function
def shortest_bridge(clusters: Clusters, count: int) -> int:
    """The member whose bridge is the shortest of those not built yet."""
    shortest = 0
    for index in range(1, count):
        if member_at(clusters, index)[GAP] < member_at(clusters, shortest)[GAP]:
            shortest = index
    return shortest


@device_function
def _facing(frame: FrameView, clusters: Clusters, count: int, corner: int, towards: int) -> int:
    """The node at which a bridge can leave `corner` without crossing the bridges that are there already.

    That is the one whose outgoing edge comes first, turning inwards from the bridge.
    """
    x, y, copies = frame.x[corner], frame.y[corner], corner_limit(frame.width, frame.height)
    best = corner
    for node in range(copies + 2, copies + 2 * count):
        if clusters.corner[node] == corner:
            a, b = clusters.corner[clusters.successor[best]], clusters.corner[clusters.successor[node]]
            a_soon = turn(x, y, frame.x[towards], frame.y[towards], frame.x[a], frame.y[a]) > 0
            b_soon = turn(x, y, frame.x[towards], frame.y[towards], frame.x[b], frame.y[b]) > 0
            if b_soon if a_soon != b_soon else turn(x, y, frame.x[b], frame.y[b], frame.x[a], frame.y[a]) > 0:
                best = node
    return best


@device_function
def build_bridge(frame: FrameView, clusters: Clusters, count: int, index: int) -> tuple[int, int]:
    """Join the clusters at the ends of a member's bridge. Returns both: the lower, which remains, first."""
    member = member_at(clusters, index)
    near = _facing(frame, clusters, count, member[NEAR], member[FAR])
    far = _facing(frame, clusters, count, member[FAR], member[NEAR])
    copy = corner_limit(frame.width, frame.height) + 2 * index
    clusters.corner[copy], clusters.successor[copy] = member[NEAR], clusters.successor[near]
    clusters.corner[copy + 1], clusters.successor[copy + 1] = member[FAR], clusters.successor[far]
    clusters.successor[near], clusters.successor[far] = copy + 1, copy
    member[GAP] = INFINITE

    one, other = member[CLUSTER], member_at(clusters, member[PARTNER])[CLUSTER]
    kept, gone = min(one, other), max(one, other)
    for at in range(gone, count):
        if member_at(clusters, at)[CLUSTER] == gone:
            member_at(clusters, at)[CLUSTER] = kept
    return kept, gone


@device_function
def load_outline(frame: FrameView, clusters: Clusters, cluster: int, lines: Lines) -> int:
    """Copy a cluster's outline to `lines`. Returns its size."""
    first = contour_at(frame, member_at(clusters, cluster)[CONTOUR])[FIRST]
    node, size = first, 0
    while size == 0 or node != first:
        lines.x[size], lines.y[size] = frame.x[clusters.corner[node]], frame.y[clusters.corner[node]]
        node = clusters.successor[node]
        size += 1
    return size


@device_function
def covers_cluster(frame: FrameView, clusters: Clusters, cluster: Cluster, ring: Ring) -> bool:
    """Whether a ring that cuts no cell has every island of the cluster on its inner side."""
    for index in range(cluster.first, cluster.members):
        contour = contour_at(frame, member_at(clusters, index)[CONTOUR])
        if member_at(clusters, index)[CLUSTER] == cluster.first and contour[SIGNED_AREA] > 0:
            corner = contour[FIRST]  # the top left of the island's first cell
            if encloses(ring, 2 * frame.x[corner] + 1, 2 * frame.y[corner] + 1) == cluster.hole:
                return False
    return True
