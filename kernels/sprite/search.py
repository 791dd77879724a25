"""Stage 3: a frame's candidates. Its box, one ring round all of it, a ring for each cluster, and those with holes."""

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
from gpubake.kernels.sprite.clusters import Cluster, build_bridge, gather, member_at, shortest_bridge
from gpubake.kernels.sprite.fit import fit_ring
from gpubake.kernels.sprite.geometry import holds, measure, ring_area, ring_bounds, rings_touch
from gpubake.kernels.sprite.layout import (
    ABANDONED,
    BOX,
    CANDIDATES,
    CONTOURS,
    COUNT,
    FINE,
    FIRST,
    HOLED,
    ORIGIN,
    PARENT,
    PIECES,
    SIGNED_AREA,
    WHOLE,
    FrameView,
    MeshView,
    Ring,
    SpriteBatch,
    candidate_at,
    contour_at,
    frame_at,
    needs_search,
    ring_at,
)
from gpubake.kernels.sprite.workspace import CLUSTER, COST, GAP, PARTS, TRIANGLES, Clusters, Workspace, carve

_FEW_PARTS = 16
_WORTH_A_GAP = 8  # islands stay apart only if their squared distance is over this fraction of a triangle's price


@device_function
def _append(mesh: MeshView, ring: Ring, tag: int) -> None:
    """Add a ring, which may be one that lies further on in the same mesh."""
    index = mesh.rings[0]
    first = mesh.starts[index]
    for i in range(ring.size):
        mesh.x[first + i], mesh.y[first + i] = ring.x[i], ring.y[i]
    mesh.rings[0], mesh.starts[index + 1], mesh.tags[index] = index + 1, first + ring.size, tag


@device_function
def _make_way(frame: FrameView, slot: int, area: int, triangles: int) -> bool:
    """Empty a slot for a new candidate, if that is within budget and beats the one there."""
    candidate = candidate_at(frame, slot)
    old_area, old_triangles = measure(candidate, candidate.rings[0])
    better = old_triangles == 0 or (area - old_area << FINE) < (old_triangles - triangles) * frame.price
    if not better or triangles > frame.budget:
        return False
    candidate.rings[0] = 0
    return True


@device_function
def _offer(frame: FrameView, slot: int, mesh: MeshView) -> None:
    area, triangles = measure(mesh, mesh.rings[0])
    if _make_way(frame, slot, area, triangles):
        for index in range(mesh.rings[0]):
            _append(candidate_at(frame, slot), ring_at(mesh, index), 0)


@device_function
def _start_candidates(frame: FrameView) -> None:
    """Empty every slot, and fill in the bounding box."""
    for slot in range(CANDIDATES):
        candidate = candidate_at(frame, slot)
        candidate.rings[0] = candidate.starts[0] = 0
    if frame.budget >= 2:
        last = contour_at(frame, frame.facts[CONTOURS] - 1)
        left, top, right, bottom = ring_bounds(Ring(frame.x, frame.y, last[FIRST] + last[COUNT]))
        box = candidate_at(frame, BOX)
        box.rings[0], box.starts[1] = 1, 4
        box.x[0], box.x[1], box.x[2], box.x[3] = left, right, right, left
        box.y[0], box.y[1], box.y[2], box.y[3] = top, top, bottom, bottom


@device_function
def _clash(mesh: MeshView, base: int, one: int, other: int) -> bool:
    """Whether the rings of two clusters touch, or nest wrongly: a ring must be inside a hole and outside the rest."""
    for i in range(base, mesh.rings[0]):
        if mesh.tags[i] == other:
            for j in range(base, mesh.rings[0]):
                if mesh.tags[j] == one:
                    a, b = ring_at(mesh, i), ring_at(mesh, j)
                    if holds(a, b) or holds(b, a) != (ring_area(b) < 0) or rings_touch(a, b):
                        return True
    return False


@device_function
def _settle(work: Workspace, base: int, kept: int, gone: int, ring: Ring, price: int, budget: int) -> int:
    """Cover a cluster with the ring just fitted, or with the rings of its two parts if those cost less.

    `gone` is -1 for a cluster without parts. Returns 1 if the parts lost only for want of budget.
    """
    mesh, cluster, size = work.mesh, member_at(work.clusters, kept), ring.size
    area = ring_area(ring)
    triangles = size + (2 if area < 0 else -2)
    cost = (area << FINE) + price * triangles if size else INFINITE

    squeezed = apart = False
    if gone >= 0:
        part = member_at(work.clusters, gone)
        if max(cluster[COST], part[COST]) < INFINITE and cluster[COST] + part[COST] < cost:
            apart = not _clash(mesh, base, kept, gone)
            squeezed = apart and cluster[TRIANGLES] + part[TRIANGLES] > budget
        if apart and not squeezed:
            cost, triangles = cluster[COST] + part[COST], cluster[TRIANGLES] + part[TRIANGLES]
        rings, end = mesh.rings[0], mesh.starts[base]
        mesh.rings[0] = base
        for index in range(base, rings):
            old = Ring(pointer_at(mesh.x, end), pointer_at(mesh.y, end), mesh.starts[index + 1] - end)
            end, tag = mesh.starts[index + 1], mesh.tags[index]
            if tag != kept and tag != gone:
                _append(mesh, old, tag)
            elif apart and not squeezed:
                _append(mesh, old, kept)
    if size and (squeezed or not apart):
        if mesh.rings[0] < work.room and mesh.starts[mesh.rings[0]] + size <= 3 * work.room:
            _append(mesh, ring, kept)
        else:
            cost, squeezed = INFINITE, True
    cluster[COST], cluster[TRIANGLES] = cost, triangles
    return int(squeezed)


@device_function
def _join_close(frame: FrameView, warp: Warp, work: Workspace, count: int, price: int, budget: int) -> int:
    """Build the bridges that are too short to be worth a gap, or past the budget. Returns how many clusters remain."""
    left = count
    while left > 1 and not is_overdue_alone(warp):
        index = shortest_bridge(work.clusters, count)
        if left <= budget and (_WORTH_A_GAP * member_at(work.clusters, index)[GAP] << FINE) > price:
            break
        build_bridge(frame, work.clusters, count, index)
        left -= 1
    return left


@device_function
def _unite(clusters: Clusters, kept: int, gone: int, pieces: int) -> int:
    """Count a union's parts. Returns 1 if it gets a ring of its own.

    A large one does so only each time that it doubles, and when it is the whole; else time would be quadratic.
    """
    one, other = member_at(clusters, kept)[PARTS], member_at(clusters, gone)[PARTS]
    parts = member_at(clusters, kept)[PARTS] = one + other
    return int(parts <= _FEW_PARTS or parts == pieces or parts ^ max(one, other) > max(one, other))


@device_function
def _cover(frame: FrameView, warp: Warp, work: Workspace, hole: int, price: int) -> int:
    """Add rings for `hole` and the islands in it (-1: in no hole), if they pay. Returns 1 if the budget was short."""
    mesh, clusters, first_lane = work.mesh, work.clusters, warp.lane == 0
    base = mesh.rings[0]
    budget = frame.budget - measure(mesh, base)[1]
    count = broadcast(warp, gather(frame, warp, clusters, hole) if first_lane else 0)
    pieces = broadcast(warp, _join_close(frame, warp, work, count, price, budget) if first_lane else 0)

    # Fit each cluster, then each union of two, up to the whole.
    squeezed, kept = 0, -1
    for step in range(2 * pieces - 1):
        if is_overdue(warp):
            return 0
        gone, due = -1, 1
        if step < pieces:
            kept += 1
            while member_at(clusters, kept)[CLUSTER] != kept:
                kept += 1
            if first_lane:
                member_at(clusters, kept)[PARTS] = 1
        else:
            if first_lane:
                kept, gone = build_bridge(frame, clusters, count, shortest_bridge(clusters, count))
                due = _unite(clusters, kept, gone, pieces)
            kept, due = broadcast(warp, kept), broadcast(warp, due)
        is_hole = hole >= 0 and kept == 0
        most = budget - 2 if is_hole else budget + 2
        if squeezed and pieces > _FEW_PARTS and step < 2 * pieces - 2:
            due = 0  # the search will be repeated anyway
        size = fit_ring(frame, warp, work, Cluster(kept, count, is_hole), price, most) if due and most >= 3 else 0
        if first_lane:
            ring = Ring(work.best_x, work.best_y, size)
            if hole < 0 and size and step == 2 * pieces - 2 and _make_way(frame, WHOLE, ring_area(ring), size - 2):
                _append(candidate_at(frame, WHOLE), ring, 0)
            squeezed |= _settle(work, base, kept, gone, ring, price, budget) | int(is_hole and max(size, 2) >= most)
        squeezed = broadcast(warp, squeezed)

    if first_lane:
        if hole < 0 and mesh.rings[0] > 1:
            _offer(frame, PIECES, mesh)
        if hole >= 0:
            clusters.opened[hole] = int(member_at(clusters, 0)[COST] < 0)
            if not clusters.opened[hole]:
                mesh.rings[0] = base
    barrier()
    return squeezed


@device_function
def search_frame(index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill the frame's candidate slots.

    When the pieces want more triangles than the budget has, the search is repeated with dearer triangles, which
    shares the budget out among them.
    """
    frame = frame_at(batch, index)
    if not needs_search(frame):
        return
    work = carve(warp.scratch, frame.width, frame.height, frame.budget)
    if warp.lane == 0:
        _start_candidates(frame)
    whole = 2 * frame.width * frame.height << FINE
    price = frame.price
    while True:
        if warp.lane == 0:
            work.mesh.rings[0] = work.mesh.starts[0] = 0
        barrier()
        squeezed = holes = 0
        for hole in range(-1, frame.facts[CONTOURS]):
            if hole >= 0:
                contour = contour_at(frame, hole)
                if contour[SIGNED_AREA] > 0 or work.mesh.rings[0] == 0:
                    continue
                around = contour_at(frame, contour[PARENT])[PARENT]
                if around >= 0 and not work.clusters.opened[around]:
                    if warp.lane == 0:
                        work.clusters.opened[hole] = 0
                    barrier()
                    continue
            squeezed |= _cover(frame, warp, work, hole, price)
            if is_overdue(warp):  # which may have cut that search short
                if warp.lane == 0:
                    frame.facts[ORIGIN] = ABANDONED
                return
            holes += hole >= 0 and work.clusters.opened[hole] != 0
        if warp.lane == 0 and holes:
            _offer(frame, HOLED, work.mesh)
        barrier()
        if not squeezed or price > whole:
            return
        price = max(3 * price, whole // (16 * frame.budget * frame.budget))
