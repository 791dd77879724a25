r"""Fits one ring round one outline: the border of an island of the mask, of a hole, or of a cluster of them.

An *island* is a connected piece of the mask. A *cluster* is one or more neighbouring borders, joined into one outline.

A ring's *cost* is its area, plus for each vertex the *price* of a triangle, which is the area that a triangle must save
to be worth drawing. So a dent is followed only if it is large enough to pay for its vertices:

        +---------------+           +---+       +---+
        | # # #   # # # |           | # #\     /# # |
        | # # # # # # # |           | # # \   / # # |
        | # # # # # # # |           | # # #\ /# # # |
        | # # # # # # # |           | # # # + # # # |
        +---------------+           +---------------+

An attempt has five steps, each with a module of its own:

1. `simplify` fills the dents that are far too small to matter.
2. `chords` lists the *chords*: the lines through two points of the outline that an edge can lie on.
3. `joints` finds the corners at which one chord can follow another, which makes a graph.
4. `cycles` finds the cheapest cycles in that graph. If the best has too many vertices, the price is raised until it
   fits, which is Lagrangian relaxation.
5. `snap` moves a cycle's corners to whole coordinates.

Those steps only look at the outline nearby, so each ring is then checked exactly. A ring that is returned is *sound*:
it does not touch itself, and passes through no pixel of the mask, which is the set of pixels to cover. It also has the
cluster's islands on its inner (right-hand) side. The method is gpubake's own.
"""

from gpubake.kernels.dsl import INFINITE, Warp, assume_int32, barrier, broadcast, device_function, is_overdue, warp_sum
from gpubake.kernels.sprite.chords import ChordGraph, list_chords
from gpubake.kernels.sprite.clusters import Cluster, copy_outline, covers_cluster
from gpubake.kernels.sprite.coverage import check_edge
from gpubake.kernels.sprite.cycles import BELOW_ALL_COSTS, choose_starts, find_cycles, next_cheapest_cycle, trace_cycle
from gpubake.kernels.sprite.geometry import ring_area
from gpubake.kernels.sprite.joints import join_chords
from gpubake.kernels.sprite.layout import PADDING, FrameView, Ring, area_of_cost, cost_of_area
from gpubake.kernels.sprite.positions import ChordCycle
from gpubake.kernels.sprite.simplify import fill_dents, replace_with_hull
from gpubake.kernels.sprite.snap import snap_cycle
from gpubake.kernels.sprite.workspace import SearchWorkspace

# A dent smaller than a triangle's price over this is filled. 12 is 30% faster, and adds 0.03 prices to a frame's cost.
_DENT_DIVISOR = 24
_SNAP_LOSS_DIVISOR = 12  # snapping nearly always adds more area than a triangle's price over this
_PRICE_PRECISION = 32  # the bisection of the price ends when it is known to one part in this many

_MAX_POINTS = 768  # in an outline that still has dents, since the time grows with their square
_MAX_SNAPPED_CYCLES = 4  # in one attempt

# Tolerances, as doubled areas.
_FILLS_ALL_DENTS = 1 << 32
_HOPELESS_TOLERANCE = 1 << 40

# Attempt 0 is at the given price, and attempt 1 at a third of it. Attempts 2 to 5 each triple the highest price so far.
# Attempt 6 is at the given price again, round the convex hull.
_FINER_ATTEMPT = 1
_HULL_ATTEMPT = 6


@device_function
def _simplify_and_list_chords(warp: Warp, graph: ChordGraph, point_count: int, tolerance: int) -> tuple[int, int]:
    """Fill the outline's dents up to a doubled area of `tolerance`, and list its chords. While there are too many
    points or chords, double the tolerance.

    Only lane 0 need know `point_count`. Returns the new point count, and the number of chords, which is 0 on failure.
    """
    while True:
        if warp.lane == 0:
            # Small dents go first, so that the bottom of a large one stays: a 16th of the tolerance, a quarter, all.
            for shift in range(4, -1, -2):
                pass_tolerance = max(tolerance >> shift, min(tolerance, 1))
                point_count = fill_dents(graph.outline.x, graph.outline.y, point_count, pass_tolerance)
        point_count = assume_int32(broadcast(warp, point_count))
        if point_count < 3:
            return point_count, 0

        if point_count <= _MAX_POINTS or tolerance > _FILLS_ALL_DENTS:
            chord_count = list_chords(warp, graph, point_count, tolerance)
            if chord_count <= graph.capacity:
                return point_count, assume_int32(chord_count)
        if tolerance > _HOPELESS_TOLERANCE:
            return point_count, 0
        tolerance = 2 * tolerance + 1


@device_function
def _find_cycles_within_budget(
    warp: Warp, work: SearchWorkspace, chord_count: int, min_price: int, max_price: int, max_vertices: int
) -> int:
    """Find the cycles at about the lowest price, from `min_price` up, at which the best has at most `max_vertices`.

    Returns that price. It gives up past `max_price`, or when the frame is overdue, which means that it has used up its
    time on a GPU. The best cycle may then be too long.
    """
    too_low = min_price
    high_enough = INFINITE
    price = min_price
    while True:
        find_cycles(warp, work.graph, work.cycles, chord_count, price)
        start, cost = next_cheapest_cycle(work.cycles, chord_count, BELOW_ALL_COSTS)
        vertex_count = 0
        if warp.lane == 0 and cost < INFINITE:
            vertex_count = trace_cycle(warp, work.cycles, chord_count, start)
        vertex_count = broadcast(warp, vertex_count)

        is_lowest_left = price == min_price or price == high_enough
        is_settled = vertex_count == max_vertices or (vertex_count < max_vertices and is_lowest_left)
        if is_settled or price > max_price or is_overdue(warp):
            return price

        if vertex_count > max_vertices:
            too_low = price
        else:
            high_enough = price

        if high_enough == INFINITE:
            price = 4 * too_low
        elif high_enough - too_low > 1 + too_low // _PRICE_PRECISION:
            price = (too_low + high_enough) // 2
        else:
            price = high_enough  # once more, since later trials may have overwritten its cycles


@device_function
def _is_sound(frame: FrameView, warp: Warp, ring: Ring, is_hole: bool) -> bool:
    """Whether a ring runs the right way round, does not touch itself, and passes through no pixel of the mask."""
    fault_count = int((ring_area(ring) < 0) != is_hole)
    for edge in range(warp.lane, ring.size, warp.size):
        # `check_edge` also counts the pixels between a column and the edge. From `frame.width`, that is no work.
        fault_count += not check_edge(frame, ring, edge, frame.width).is_sound
    return warp_sum(warp, fault_count) == 0


@device_function
def _snap_best_cycles(
    frame: FrameView,
    warp: Warp,
    work: SearchWorkspace,
    cluster: Cluster,
    point_count: int,
    chord_count: int,
    triangle_price: int,
    max_vertices: int,
) -> int:
    """Snap the cheapest cycles, and keep the best sound ring in `work.best_x` and `best_y`. Returns its size, or 0.

    Snapping adds a different area to each cycle, so the next ones are tried while they might still win.
    """
    best_size = 0
    best_cost = INFINITE
    cycle_cost = BELOW_ALL_COSTS
    for _ in range(_MAX_SNAPPED_CYCLES):
        start, cycle_cost = next_cheapest_cycle(work.cycles, chord_count, cycle_cost)
        if cycle_cost == INFINITE:
            break
        outline_cost = cost_of_area(work.graph.outline.shoelace_sums[point_count])
        if cycle_cost + outline_cost + triangle_price // _SNAP_LOSS_DIVISOR >= best_cost:
            break

        vertex_count = 0
        if warp.lane == 0:
            vertex_count = trace_cycle(warp, work.cycles, chord_count, start)
        vertex_count = broadcast(warp, vertex_count)
        if not 3 <= vertex_count <= max_vertices:
            continue

        cycle = ChordCycle(work.graph, point_count, work.cycles.traced_chords, vertex_count)
        ring = snap_cycle(frame, warp, cycle, work.snapping, triangle_price)
        ring_cost = cost_of_area(ring_area(ring)) + triangle_price * ring.size
        if ring.size < 3 or ring_cost >= best_cost:
            continue
        if covers_cluster(frame, work.clusters, cluster, ring) and _is_sound(frame, warp, ring, cluster.is_hole):
            best_size = ring.size
            best_cost = ring_cost
            for i in range(warp.lane, ring.size, warp.size):
                work.best_x[i] = ring.x[i]
                work.best_y[i] = ring.y[i]
    barrier()
    return best_size


@device_function
def fit_ring(
    frame: FrameView, warp: Warp, work: SearchWorkspace, cluster: Cluster, triangle_price: int, max_vertices: int
) -> int:
    """Find a cheap, sound ring round a cluster, and leave it in `work.best_x` and `best_y`. Returns its size, or 0.

    The size is the number of vertices. `triangle_price` is a doubled area in fixed point, as `cost_of_area` makes it.

    The best cycles can cross themselves in a narrow place. Then finer ones are tried, then ever coarser ones, and at
    last those round the convex hull, unless the ring is a hole.
    """
    outline = work.graph.outline
    max_price = cost_of_area(2 * (frame.width + PADDING) * (frame.height + PADDING))
    highest_price_tried = triangle_price
    for attempt in range(_HULL_ATTEMPT if cluster.is_hole else _HULL_ATTEMPT + 1):
        price = triangle_price
        if attempt == _FINER_ATTEMPT:
            price = triangle_price // 3 + 1
        elif _FINER_ATTEMPT < attempt < _HULL_ATTEMPT:
            price = 3 * highest_price_tried
            if price > max_price // 8:
                continue  # so coarse a ring is left to the hull

        point_count = 0
        if warp.lane == 0:
            point_count = copy_outline(frame, work.clusters, cluster, outline.x, outline.y)
            if attempt == _HULL_ATTEMPT:
                point_count = replace_with_hull(outline.x, outline.y, point_count)
        tolerance = area_of_cost(price) // _DENT_DIVISOR
        point_count, chord_count = _simplify_and_list_chords(warp, work.graph, point_count, tolerance)
        if chord_count < 3:
            continue

        join_chords(frame, warp, work.graph, point_count, chord_count)
        choose_starts(warp, work.graph, work.cycles, chord_count)
        price = _find_cycles_within_budget(warp, work, chord_count, price, max_price, max_vertices)
        highest_price_tried = max(highest_price_tried, price)

        size = _snap_best_cycles(frame, warp, work, cluster, point_count, chord_count, triangle_price, max_vertices)
        if size or is_overdue(warp):
            return size
    return 0
