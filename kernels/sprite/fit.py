"""Fits one ring round one outline."""

from gpubake.kernels.dsl import INFINITE, Warp, assume_int32, barrier, broadcast, device_function, is_overdue, warp_sum
from gpubake.kernels.sprite.clusters import Cluster, covers_cluster, load_outline
from gpubake.kernels.sprite.cycles import next_cheapest, rank_cycles, trace_cycle
from gpubake.kernels.sprite.geometry import ring_area, sweep_edge
from gpubake.kernels.sprite.layout import FINE, PADDING, FrameView, Ring
from gpubake.kernels.sprite.lines import fill_dents, join_lines, list_lines, wrap_hull
from gpubake.kernels.sprite.snap import snap_cycle
from gpubake.kernels.sprite.workspace import Lines, Workspace

# As fractions of a triangle's price:
_DENT = 24  # a dent smaller than this is filled before the search. 12 is 30% faster and loses 0.03 points a frame
_SNAP_LOSS = 12  # snapping nearly always adds more than this

_MOST_POINTS = 768  # in an outline that still has dents; the search takes time in their square
_CYCLES = 3  # the most that are snapped in one attempt
_FINER, _HULL = 1, 6  # attempts; those between them are ever coarser


@device_function
def _simplify(warp: Warp, lines: Lines, size: int, tolerance: int) -> tuple[int, int]:
    """Fill dents, ever larger ones until the lines fit. Returns the outline's size, and the number of lines or 0.

    Only the first lane need know `size`.
    """
    while True:
        if warp.lane == 0:
            for shift in range(4, -1, -2):  # small dents first, so that the bottom of a large one stays
                size = fill_dents(lines, size, max(tolerance >> shift, min(tolerance, 1)))
        size = assume_int32(broadcast(warp, size))
        if size < 3:
            return size, 0
        count = list_lines(warp, lines, size, tolerance) if size <= _MOST_POINTS or tolerance > 1 << 32 else INFINITE
        if count <= lines.limit:
            return size, assume_int32(count)
        if tolerance > 1 << 40:
            return size, 0
        tolerance = 2 * tolerance + 1


@device_function
def _rank_within(warp: Warp, lines: Lines, count: int, price: int, dearest: int, most: int) -> int:
    """Rank cycles at the lowest price, from `price` up, at which the best has at most `most` edges. Returns it."""
    low, high, trial = price, INFINITE, price
    while True:
        rank_cycles(warp, lines, count, trial)
        start, cost = next_cheapest(lines, count, -1)
        edges = broadcast(
            warp, trace_cycle(lines, count, start, warp.size) if warp.lane == 0 and cost < INFINITE else 0
        )
        if edges == most or (edges < most and (trial == price or trial == high)) or trial > dearest or is_overdue(warp):
            return trial
        if edges > most:
            low = trial
        else:
            high = trial
        trial = 4 * low if high == INFINITE else (low + high) // 2 if high - low > 1 + low // 32 else high


@device_function
def _is_sound(frame: FrameView, warp: Warp, ring: Ring, hole: bool) -> bool:
    faults = int((ring_area(ring) < 0) != hole)
    for edge in range(warp.lane, ring.size, warp.size):
        faults += not sweep_edge(frame, ring, edge, frame.width)[0]
    return warp_sum(warp, faults) == 0


@device_function
def fit_ring(frame: FrameView, warp: Warp, work: Workspace, cluster: Cluster, price: int, most: int) -> int:
    """Find a cheap, sound ring of at most `most` vertices round a cluster.

    Leaves it in `work.best_x` and `best_y` and returns its size; 0 if none was found. The best cycles can cross
    themselves in a narrow place; then finer and coarser ones are tried, and at last those round the convex hull.
    """
    lines, lattice = work.lines, work.lattice
    best_size, best_cost = 0, INFINITE
    whole, coarse = 2 * (frame.width + PADDING) * (frame.height + PADDING) << FINE, price
    for attempt in range(_HULL if cluster.hole else _HULL + 1):
        asked = price // 3 + 1 if attempt == _FINER else price
        if _FINER < attempt < _HULL:
            asked = 3 * coarse
            if asked > whole // 8:
                continue
        size = 0
        if warp.lane == 0:
            size = load_outline(frame, work.clusters, cluster.first, lines)
            if attempt == _HULL:
                size = wrap_hull(lines, size)
        size, count = _simplify(warp, lines, size, (asked >> FINE) // _DENT)
        if count < 3:
            continue
        join_lines(frame, warp, lines, size, count)
        asked = _rank_within(warp, lines, count, asked, whole, most)
        coarse = max(coarse, asked)

        # Snapping costs each cycle a different amount, so try the next ones while they might still win.
        cost = -1
        for _ in range(_CYCLES):
            start, cost = next_cheapest(lines, count, cost)
            if cost == INFINITE or cost + (lines.swept[size] << FINE) + price // _SNAP_LOSS >= best_cost:
                break
            edges = broadcast(warp, trace_cycle(lines, count, start, warp.size) if warp.lane == 0 else 0)
            if not 3 <= edges <= most:
                continue
            ring = Ring(lattice.x, lattice.y, snap_cycle(frame, warp, lines, lattice, size, edges, price))
            ring_cost = (ring_area(ring) << FINE) + price * ring.size
            better = ring.size >= 3 and ring_cost < best_cost and covers_cluster(frame, work.clusters, cluster, ring)
            if better and _is_sound(frame, warp, ring, cluster.hole):
                best_size, best_cost = ring.size, ring_cost
                for i in range(warp.lane, ring.size, warp.size):
                    work.best_x[i], work.best_y[i] = ring.x[i], ring.y[i]
        barrier()
        if best_size or is_overdue(warp):
            break
    return best_size
