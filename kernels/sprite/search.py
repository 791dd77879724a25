r"""Kernel 3 of 4: finds a frame's candidate meshes, by deciding which islands share a ring and which holes to cut.

The *cost* of some rings is their area, plus for each triangle its *price*: the area that it must save to be worth
drawing. The *islands*, which are the connected components of the pixels to cover, are merged into *clusters*, nearest
first, until one cluster has them all. Each cluster is covered by the cheaper of one ring round all of it, or the covers
of its *halves*, the two clusters that it was merged from:

                 ABC                  cover(ABC) = the cheaper of ring(ABC) and cover(AB) + cover(C)
                /   \
              AB     \                cover(AB)  = the cheaper of ring(AB) and cover(A) + cover(B)
             /  \     \
            A    B     C              cover(A)   = ring(A)

This is dynamic programming over the tree of a single-linkage clustering, and is gpubake's own. Throughout, the mesh
that is being built has the cover of every present cluster that has one, and each ring's owner is its cluster.

That is done first for the outermost islands, which gives two candidates: WHOLE, the one ring round them all, and
PIECES, their best cover. Then it is done for each hole together with the islands in it, which gives HOLED. A hole's
area is negative, so cutting it out pays if its cover costs less than 0.

If the *budget* of triangles has stood in the way, the whole search is repeated at a higher price, which makes all rings
coarser alike. Each of the three candidates has a *slot*, which keeps the cheapest mesh that is *offered* to it, at the
frame's true price.

A *contour* is the border of an island or of a hole. The contours that are clustered together are *members*, and a
*bridge* is the link between two members that merges their clusters. A cluster goes by the index of its lowest member.
Areas are doubled. A frame is *overdue* once it has had its time on a GPU, and is then left to the CPU.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import (
    INFINITE,
    Warp,
    barrier,
    broadcast,
    device_function,
    is_overdue,
    is_overdue_alone,
    pointer_at,
)
from gpubake.kernels.sprite.candidates import append_ring, clear_mesh, offer_mesh, offer_ring, start_candidates
from gpubake.kernels.sprite.clusters import (
    NO_CLUSTER,
    Cluster,
    ClusterTables,
    build_bridge,
    list_members,
    member_at,
    plan_bridges,
    shortest_bridge,
)
from gpubake.kernels.sprite.fit import fit_ring
from gpubake.kernels.sprite.geometry import encloses_ring, measure_mesh, ring_area, ring_triangles, rings_touch
from gpubake.kernels.sprite.layout import (
    ABANDONED,
    CONTOUR_COUNT,
    HOLED,
    NO_CONTOUR,
    ORIGIN,
    PIECES,
    WHOLE,
    FrameView,
    MeshView,
    Ring,
    SpriteBatch,
    contour_at,
    cost_of_area,
    frame_at,
    needs_search,
    ring_at,
)
from gpubake.kernels.sprite.workspace import SearchWorkspace, lay_out_workspace

_FEW_PARTS = 16  # a ring is fitted to every cluster with at most so many parts, but only to some larger ones
_GAP_DIVISOR = 8  # islands can have separate rings only if their squared distance is above a triangle's price over this


class _SearchRegion(NamedTuple):
    """The contours that are clustered together, and the terms on which they are covered."""

    hole: int  # the contour of a hole, for it and the islands in it; or NO_CONTOUR, for the outermost islands
    first_ring: int  # the mesh's rings before this one belong to earlier regions
    triangle_price: int
    triangle_budget: int  # what those earlier rings have left


# Choosing the cover of one cluster. Lane 0 does this alone.


@device_function
def _covers_clash(mesh: MeshView, first_ring: int, cluster: int, absorbed: int) -> bool:
    """Whether the rings of two clusters touch, or are nested wrongly.

    Only `cluster` can have a hole, as the hole is member 0. Each ring of `absorbed` must be inside that hole, and lie
    beside all other rings.
    """
    for i in range(first_ring, mesh.ring_count[0]):
        if mesh.owners[i] != absorbed:
            continue
        for j in range(first_ring, mesh.ring_count[0]):
            if mesh.owners[j] != cluster:
                continue
            newcomer = ring_at(mesh, i)
            resident = ring_at(mesh, j)
            if encloses_ring(newcomer, resident) or encloses_ring(resident, newcomer) != (ring_area(resident) < 0):
                return True
            if rings_touch(newcomer, resident):
                return True
    return False


@device_function
def _merge_covers(mesh: MeshView, first_ring: int, cluster: int, absorbed: int, keeps_rings: bool) -> None:
    """Give the rings of two merged clusters to `cluster`, or else remove them from the mesh and close the gaps."""
    old_count = mesh.ring_count[0]
    start = mesh.starts[first_ring]
    mesh.ring_count[0] = first_ring
    for index in range(first_ring, old_count):
        end = mesh.starts[index + 1]  # `ring_at` would not do, since the ring's start may have been overwritten
        ring = Ring(pointer_at(mesh.x, start), pointer_at(mesh.y, start), end - start)
        owner = mesh.owners[index]
        if owner != cluster and owner != absorbed:
            append_ring(mesh, ring, owner)
        elif keeps_rings:
            append_ring(mesh, ring, cluster)
        start = end


@device_function
def _choose_cover(work: SearchWorkspace, region: _SearchRegion, cluster: int, absorbed: int, ring: Ring) -> bool:
    """Cover a cluster with the ring just fitted to it, or with the covers that its two halves have if those cost less.

    `cluster` has just absorbed the cluster `absorbed`, unless that is NO_CLUSTER. `ring` has no vertices if there is
    none. Returns whether the cheaper cover had to be refused for having too many triangles.
    """
    mesh = work.mesh
    head = member_at(work.clusters, cluster)
    area = ring_area(ring)
    triangle_count = ring_triangles(ring.size, area)
    cost = cost_of_area(area) + region.triangle_price * triangle_count if ring.size else INFINITE

    is_over_budget = False
    keeps_halves = False
    if absorbed != NO_CLUSTER:
        other = member_at(work.clusters, absorbed)
        halves_cost_less = max(head.cost[0], other.cost[0]) < INFINITE and head.cost[0] + other.cost[0] < cost
        if halves_cost_less and not _covers_clash(mesh, region.first_ring, cluster, absorbed):
            is_over_budget = head.triangle_count[0] + other.triangle_count[0] > region.triangle_budget
            keeps_halves = not is_over_budget
        if keeps_halves:
            cost = head.cost[0] + other.cost[0]
            triangle_count = head.triangle_count[0] + other.triangle_count[0]
        _merge_covers(mesh, region.first_ring, cluster, absorbed, keeps_halves)

    if ring.size and not keeps_halves:
        ring_count = mesh.ring_count[0]
        if ring_count < work.mesh_capacity and mesh.starts[ring_count] + ring.size <= 3 * work.mesh_capacity:
            append_ring(mesh, ring, cluster)
        else:
            cost = INFINITE
            is_over_budget = True

    head.cost[0] = cost
    head.triangle_count[0] = triangle_count
    return is_over_budget


# Merging clusters. Lane 0 does this alone.


@device_function
def _form_parts(frame: FrameView, warp: Warp, clusters: ClusterTables, region: _SearchRegion, member_count: int) -> int:
    """Merge the members that are too close for separate rings to pay, and more while the budget lacks a triangle each.

    The clusters that remain are the region's *parts*: the smallest that a ring is fitted to. Returns their number.
    """
    part_count = member_count
    while part_count > 1 and not is_overdue_alone(warp):
        member = shortest_bridge(clusters, member_count)
        gap_cost = cost_of_area(member_at(clusters, member).squared_gap[0])
        if part_count <= region.triangle_budget and _GAP_DIVISOR * gap_cost > region.triangle_price:
            break
        build_bridge(frame, clusters, member_count, member)
        part_count -= 1
    return part_count


@device_function
def _add_up_parts(clusters: ClusterTables, cluster: int, absorbed: int, all_parts: int) -> bool:
    """Note how many parts a cluster has after absorbing another. Returns whether a ring should be fitted to it.

    A large cluster gets a ring only each time that it doubles, and when it has all parts. Otherwise the time would grow
    with the square of their number.
    """
    head = member_at(clusters, cluster)
    other = member_at(clusters, absorbed)
    larger_half = max(head.part_count[0], other.part_count[0])
    part_count = head.part_count[0] + other.part_count[0]
    head.part_count[0] = part_count
    has_reached_power_of_two = (part_count ^ larger_half) > larger_half  # its highest bit is a new one
    return part_count <= _FEW_PARTS or part_count == all_parts or has_reached_power_of_two


# The search, which all lanes make together.


@device_function
def _cover_clusters(
    frame: FrameView, warp: Warp, work: SearchWorkspace, region: _SearchRegion, member_count: int, part_count: int
) -> int:
    """Cover each part of a region, and then each merger of two clusters, until cluster 0 has all members.

    Returns 1 if the budget stood in the way, else 0. It stops short if the frame is overdue. One loop serves for parts
    and mergers alike, so that the large `fit_ring` is compiled in only once.
    """
    clusters = work.clusters
    last_step = 2 * part_count - 2
    is_over_budget = 0
    cluster = NO_CLUSTER
    for step in range(last_step + 1):
        if is_overdue(warp):
            return 0

        absorbed = NO_CLUSTER  # only lane 0 learns it
        needs_ring = 1
        if step < part_count:
            cluster += 1
            while member_at(clusters, cluster).cluster[0] != cluster:
                cluster += 1
            if warp.lane == 0:
                member_at(clusters, cluster).part_count[0] = 1
        else:
            if warp.lane == 0:
                cluster, absorbed = build_bridge(frame, clusters, member_count, shortest_bridge(clusters, member_count))
                needs_ring = int(_add_up_parts(clusters, cluster, absorbed, part_count))
            cluster = broadcast(warp, cluster)
            needs_ring = broadcast(warp, needs_ring)
        if is_over_budget and part_count > _FEW_PARTS and step < last_step:
            needs_ring = 0  # the search will be repeated anyway

        is_hole = region.hole != NO_CONTOUR and cluster == 0
        # A hole of n vertices adds n + 2 triangles to a mesh, and an outer ring n - 2.
        max_vertices = region.triangle_budget - 2 if is_hole else region.triangle_budget + 2
        size = 0
        if needs_ring and max_vertices >= 3:
            target = Cluster(cluster, member_count, is_hole)
            size = fit_ring(frame, warp, work, target, region.triangle_price, max_vertices)

        if warp.lane == 0:
            ring = Ring(work.best_x, work.best_y, size)
            if region.hole == NO_CONTOUR and size and step == last_step:
                offer_ring(frame, WHOLE, ring)
            is_over_budget |= int(_choose_cover(work, region, cluster, absorbed, ring))
            # A hole gets what the outer rings have left. If it takes all that, or cannot have three vertices, they may
            # have taken too much.
            is_over_budget |= int(is_hole and max(size, 2) >= max_vertices)
        is_over_budget = broadcast(warp, is_over_budget)

    if warp.lane == 0:
        _finish_region(frame, work, region)
    barrier()
    return is_over_budget


@device_function
def _finish_region(frame: FrameView, work: SearchWorkspace, region: _SearchRegion) -> None:
    """Offer the rings of the outermost islands as PIECES; or take a hole's rings out again, if they do not pay."""
    if region.hole == NO_CONTOUR:
        if work.mesh.ring_count[0] > 1:
            offer_mesh(frame, PIECES, work.mesh)
        return

    pays = member_at(work.clusters, 0).cost[0] < 0
    work.is_cut_out[region.hole] = int(pays)
    if not pays:
        work.mesh.ring_count[0] = region.first_ring


@device_function
def _cover_region(frame: FrameView, warp: Warp, work: SearchWorkspace, hole: int, triangle_price: int) -> int:
    """Add rings to the mesh for a hole and the islands in it, if they pay; or, for NO_CONTOUR, the outermost islands.

    Returns 1 if the budget stood in the way, else 0.
    """
    triangles_left = frame.triangle_budget - measure_mesh(work.mesh).triangle_count
    region = _SearchRegion(hole, work.mesh.ring_count[0], triangle_price, triangles_left)

    member_count = 0
    if warp.lane == 0:
        member_count = list_members(frame, work.clusters, hole)
        plan_bridges(frame, warp, work.clusters, member_count)
    member_count = broadcast(warp, member_count)

    part_count = 0
    if warp.lane == 0:
        part_count = _form_parts(frame, warp, work.clusters, region, member_count)
    part_count = broadcast(warp, part_count)

    return _cover_clusters(frame, warp, work, region, member_count, part_count)


@device_function
def _search_at_price(frame: FrameView, warp: Warp, work: SearchWorkspace, triangle_price: int) -> bool:
    """Build a mesh from the outside in, and offer candidates on the way. Returns whether a higher price may help.

    A frame that is overdue is marked ABANDONED.
    """
    if warp.lane == 0:
        clear_mesh(work.mesh)
    barrier()

    is_over_budget = 0
    has_holes = False
    for hole in range(NO_CONTOUR, frame.facts[CONTOUR_COUNT]):  # a contour comes after those that go round it
        if hole != NO_CONTOUR:
            contour = contour_at(frame, hole)
            if contour.area > 0 or work.mesh.ring_count[0] == 0:
                continue  # it is an island, or there is nothing to cut it from
            outer_hole = contour_at(frame, contour.parent).parent
            if outer_hole != NO_CONTOUR and not work.is_cut_out[outer_hole]:
                if warp.lane == 0:
                    work.is_cut_out[hole] = 0  # it lies in a hole that stays covered
                barrier()
                continue

        is_over_budget |= _cover_region(frame, warp, work, hole, triangle_price)
        if is_overdue(warp):  # which may have cut that search short
            if warp.lane == 0:
                frame.facts[ORIGIN] = ABANDONED
            return False
        has_holes |= hole != NO_CONTOUR and work.is_cut_out[hole] != 0

    if warp.lane == 0 and has_holes:
        offer_mesh(frame, HOLED, work.mesh)
    barrier()
    return is_over_budget != 0


@device_function
def search_frame(frame_index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill a frame's candidate slots from its contours. The warp's scratch must have room for `workspace_words`."""
    frame = frame_at(batch, frame_index)
    if not needs_search(frame):
        return
    work = lay_out_workspace(warp.scratch, frame.width, frame.height, frame.triangle_budget)
    if warp.lane == 0:
        start_candidates(frame)

    frame_cost = cost_of_area(2 * frame.width * frame.height)
    price = frame.triangle_price
    while True:
        is_over_budget = _search_at_price(frame, warp, work, price)
        if not is_over_budget or price > frame_cost:
            return
        # Tripling a tiny price would take many rounds, so go at once to one that suits the frame's area and budget.
        price = max(3 * price, frame_cost // (16 * frame.triangle_budget * frame.triangle_budget))
