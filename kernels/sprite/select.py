"""Stage 4: scores the candidates, and hands the host the best one that is proved to cover the mask."""

from gpubake.kernels.dsl import INFINITE, IntPointer, Warp, barrier, device_function, pointer_at, popcount, warp_sum
from gpubake.kernels.sprite.geometry import holds, measure, ring_area, ring_bounds, rings_touch, sweep_edge, turn
from gpubake.kernels.sprite.layout import (
    ABANDONED,
    AREA,
    BANNED,
    BOTTOM,
    CANDIDATES,
    CLUSTERS,
    COMPONENTS,
    CONVEX,
    DETAILED,
    EMPTY,
    FAMILY,
    FILLED,
    GUARDED,
    ISLANDS,
    LEFT,
    NONE_VALID,
    ORIGIN,
    OUT_AT,
    PADDING,
    PLAN_COLUMNS,
    QUAD_WINS,
    QUADRILATERAL,
    RIGHT,
    RINGS,
    TOP,
    TRIANGLE,
    TRIANGLE_COUNT,
    VERTICES,
    WINNER,
    FrameView,
    MeshView,
    Ring,
    SpriteBatch,
    candidate_at,
    frame_at,
    needs_search,
    ring_at,
)

QUAD_SCORE = -2.0


@device_function
def _best_candidate(frame: FrameView, weight: float, banned: int) -> tuple[int, bool]:
    """The slot with the highest score, then the least area, or -1. And whether it beats the quad."""
    whole = 2 * frame.width * frame.height
    best, best_score, best_area = -1, QUAD_SCORE, whole
    for slot in range(CANDIDATES):
        mesh = candidate_at(frame, slot)
        if mesh.rings[0] and not banned >> slot & 1:
            area, triangles = measure(mesh, mesh.rings[0])
            score = (whole - area) / whole * weight - triangles
            if best < 0 or score > best_score or (score == best_score and area < best_area):
                best, best_score, best_area = slot, score, area
    return best, best_score > QUAD_SCORE or (best_score == QUAD_SCORE and best_area < whole)


@device_function
def _nest(mesh: MeshView, index: int) -> bool:
    """Tag a ring with the outer ring that it belongs to. False if it touches another, or is covered twice or less."""
    ring = ring_at(mesh, index)
    hole = ring_area(ring) < 0
    winding, owner, owner_area = 0, index, INFINITE
    for at in range(mesh.rings[0]):
        other = ring_at(mesh, at)
        if at < index and rings_touch(ring, other):
            return False
        if at != index and holds(other, ring):
            area = ring_area(other)
            winding += 1 if area > 0 else -1
            if hole and 0 < area < owner_area:
                owner, owner_area = at, area
    mesh.tags[index] = owner
    return winding == int(hole)


@device_function
def _is_valid(frame: FrameView, warp: Warp, mesh: MeshView) -> bool:
    """Whether the rings bound a region without overlap that holds the whole square of every guarded cell."""
    left, top, right, bottom = ring_bounds(Ring(mesh.x, mesh.y, mesh.starts[mesh.rings[0]]))
    faults = int(min(left, top, frame.width - right, frame.height - bottom) < -PADDING)
    uncovered = 0
    for at in range(warp.lane, frame.words * frame.height, warp.size):
        uncovered += popcount(frame.guard[at])
    for index in range(mesh.rings[0]):
        ring = ring_at(mesh, index)
        origin = ring_bounds(ring)[0]
        for edge in range(warp.lane, ring.size, warp.size):
            sound, cells = sweep_edge(frame, ring, edge, origin)
            faults += not sound
            uncovered -= cells
    for index in range(warp.lane, mesh.rings[0], warp.size):
        faults += not _nest(mesh, index)
    return warp_sum(warp, faults) == 0 and warp_sum(warp, uncovered) == 0


@device_function
def _family(frame: FrameView, mesh: MeshView) -> int:
    rings, size = mesh.rings[0], mesh.starts[1]
    for index in range(rings):
        if mesh.tags[index] != index:
            return DETAILED
    if rings > 1:
        return ISLANDS if rings == frame.facts[COMPONENTS] else CLUSTERS
    for i in range(size):
        j, k = (i + 1) % size, (i + 2) % size
        if turn(mesh.x[i], mesh.y[i], mesh.x[j], mesh.y[j], mesh.x[k], mesh.y[k]) < 0:
            return DETAILED
    return TRIANGLE if size == 3 else QUADRILATERAL if size == 4 else CONVEX


@device_function
def _publish(frame: FrameView, mesh: MeshView, out: IntPointer) -> None:
    """Write the rings, each outer one followed by its holes, measured from the corner of their bounds."""
    facts, rings = frame.facts, mesh.rings[0]
    vertices = mesh.starts[rings]
    facts[RINGS], facts[VERTICES] = rings, vertices
    facts[AREA], facts[TRIANGLE_COUNT] = measure(mesh, rings)
    facts[LEFT], facts[TOP], facts[RIGHT], facts[BOTTOM] = ring_bounds(Ring(mesh.x, mesh.y, vertices))
    written, ends = 0, 2 * vertices
    for outer in range(rings):
        for index in range(outer, rings):
            if mesh.tags[index] == outer:
                for i in range(mesh.starts[index], mesh.starts[index + 1]):
                    out[2 * written], out[2 * written + 1] = mesh.x[i] - facts[LEFT], mesh.y[i] - facts[TOP]
                    written += 1
                out[ends] = written if index == outer else -written
                ends += 1


@device_function
def select_frame(index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill in the frame's facts. A candidate that is banned by the host, or not valid, gives way to the next."""
    frame, plan = frame_at(batch, index), pointer_at(batch.plan, index * PLAN_COLUMNS)
    if frame.facts[ORIGIN] == ABANDONED:
        return
    origin, slot = FILLED if frame.facts[GUARDED] else EMPTY, -1
    banned = plan[BANNED]
    while needs_search(frame):
        slot, wins = _best_candidate(frame, batch.weight, banned)
        if slot < 0:
            origin = NONE_VALID
            break
        mesh = candidate_at(frame, slot)
        if _is_valid(frame, warp, mesh):
            family = _family(frame, mesh)
            origin = family if wins else QUAD_WINS
            if warp.lane == 0:
                frame.facts[FAMILY] = family
                _publish(frame, mesh, pointer_at(batch.out, plan[OUT_AT]))
            break
        banned |= 1 << slot
    barrier()  # all lanes have read the origin
    if warp.lane == 0:
        frame.facts[ORIGIN], frame.facts[WINNER] = origin, slot
