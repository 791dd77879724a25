"""Kernel 4 of 4: scores a frame's candidate meshes, and hands the host the best one that is proved to cover the mask.

The *mask* is the set of pixels that a mesh must cover. Each candidate lies in one of the frame's four *slots*, and the
frame's *facts* are its results for the host. Areas are doubled, and a hole's is negative. `weight` is how many
triangles the frame's whole area is worth:

    score = weight * (the share of the frame's area that the mesh saves) - triangles

Validation trusts nothing that the search has done, and is exact. A mesh is valid if:

1. every vertex is in the frame, or outside it by at most the frame's overhang;
2. no edge passes through a pixel of the mask, and no two edges touch, apart from neighbours at their shared vertex;
3. the rings are nested so that the winding number is 0 or 1 everywhere, which means that nothing is drawn twice;
4. the rings have as many pixels of the mask inside them as there are in all.

        +-----------------------+
        | 1   +-----------+     |
        |     | 0  +---+  |     |      0       Winding numbers: an outer ring adds 1, and a hole takes 1 away.
        |     |    | 1 |  |     |
        |     |    +---+  |     |
        |     +-----------+     |
        +-----------------------+

By 2 and 3, each pixel of the mask is covered wholly and once, or not at all. So 4 proves that none is left out.
"""

from gpubake.kernels.dsl import INFINITE, IntPointer, Warp, barrier, device_function, pointer_at, popcount, warp_sum
from gpubake.kernels.sprite import layout
from gpubake.kernels.sprite.coverage import check_edge
from gpubake.kernels.sprite.geometry import (
    RingBounds,
    encloses_ring,
    measure_mesh,
    ring_area,
    ring_bounds,
    rings_touch,
    turn,
)
from gpubake.kernels.sprite.layout import (
    FrameView,
    MeshView,
    Ring,
    SpriteBatch,
    candidate_at,
    frame_at,
    needs_search,
    plan_at,
    ring_at,
)

_QUAD_SCORE = -2.0  # it saves nothing, and has two triangles


@device_function
def _best_candidate(frame: FrameView, weight: float, banned_slots: int) -> tuple[int, bool]:
    """The slot with the highest score and then the least area, or NO_SLOT; and whether its mesh beats the quad.

    `banned_slots` has a bit for each slot that is to be passed over.
    """
    frame_area = 2 * frame.width * frame.height
    best_slot = layout.NO_SLOT
    best_score = _QUAD_SCORE
    best_area = frame_area
    for slot in range(layout.SLOT_COUNT):
        mesh = candidate_at(frame, slot)
        is_banned = (banned_slots >> slot) & 1
        if mesh.ring_count[0] == 0 or is_banned:
            continue
        area, triangle_count = measure_mesh(mesh)
        score = (frame_area - area) / frame_area * weight - triangle_count
        if best_slot == layout.NO_SLOT or score > best_score or (score == best_score and area < best_area):
            best_slot = slot
            best_score = score
            best_area = area

    beats_quad = best_score > _QUAD_SCORE or (best_score == _QUAD_SCORE and best_area < frame_area)
    return best_slot, beats_quad


@device_function
def _mesh_bounds(mesh: MeshView) -> RingBounds:
    """The AABB of all rings of a mesh."""
    return ring_bounds(Ring(mesh.x, mesh.y, mesh.starts[mesh.ring_count[0]]))


@device_function
def _check_nesting(mesh: MeshView, index: int) -> bool:
    """Whether a ring touches no earlier one, and the other rings wind round it once if it is a hole, else not at all.

    If so, its owner is set: for a hole the smallest outer ring round it, and for an outer ring itself.
    """
    ring = ring_at(mesh, index)
    is_hole = ring_area(ring) < 0
    winding_number = 0
    owner = index
    owner_area = INFINITE
    for other_index in range(mesh.ring_count[0]):
        other = ring_at(mesh, other_index)
        if other_index < index and rings_touch(ring, other):
            return False
        if other_index != index and encloses_ring(other, ring):
            area = ring_area(other)
            winding_number += 1 if area > 0 else -1
            if is_hole and 0 < area < owner_area:
                owner = other_index
                owner_area = area
    mesh.owners[index] = owner
    return winding_number == int(is_hole)


@device_function
def _validate(frame: FrameView, warp: Warp, mesh: MeshView) -> bool:
    """Whether a mesh meets this module's four conditions. If it does, its rings have their owners afterwards."""
    bounds = _mesh_bounds(mesh)
    margin = min(bounds.left, bounds.top, frame.width - bounds.right, frame.height - bounds.bottom)
    fault_count = int(margin < -frame.overhang)

    # The mask is counted afresh, since tracing may have added pixels to it.
    uncovered_count = 0
    for offset in range(warp.lane, frame.row_words * frame.height, warp.size):
        uncovered_count += popcount(frame.mask[offset])

    for index in range(mesh.ring_count[0]):
        ring = ring_at(mesh, index)
        left_column = ring_bounds(ring).left
        for edge in range(warp.lane, ring.size, warp.size):
            check = check_edge(frame, ring, edge, left_column)
            fault_count += not check.is_sound
            uncovered_count -= check.pixel_count

    for index in range(warp.lane, mesh.ring_count[0], warp.size):
        fault_count += not _check_nesting(mesh, index)
    return warp_sum(warp, fault_count) == 0 and warp_sum(warp, uncovered_count) == 0


@device_function
def _family_of(frame: FrameView, mesh: MeshView) -> int:
    """The kind of shape that the report counts a validated mesh as: one of the families in `layout`."""
    ring_count = mesh.ring_count[0]
    for index in range(ring_count):
        if mesh.owners[index] != index:
            return layout.DETAILED  # it has a hole
    if ring_count > 1:
        return layout.ISLANDS if ring_count == frame.facts[layout.ISLAND_COUNT] else layout.CLUSTERS

    size = mesh.starts[1]
    for i in range(size):
        j = (i + 1) % size
        k = (i + 2) % size
        if turn(mesh.x[i], mesh.y[i], mesh.x[j], mesh.y[j], mesh.x[k], mesh.y[k]) < 0:
            return layout.DETAILED  # it is concave
    if size == 3:
        return layout.TRIANGLE
    return layout.QUADRILATERAL if size == 4 else layout.CONVEX


@device_function
def _write_winner(frame: FrameView, mesh: MeshView, winner: IntPointer) -> None:
    """Describe a validated mesh in the frame's facts, and write it to the frame's part of `SpriteBatch.winners`.

    Each outer ring is followed by its holes. Coordinates are measured from the top left of the mesh's bounds.
    """
    ring_count = mesh.ring_count[0]
    vertex_count = mesh.starts[ring_count]
    measure = measure_mesh(mesh)
    bounds = _mesh_bounds(mesh)
    frame.facts[layout.RING_COUNT] = ring_count
    frame.facts[layout.VERTEX_COUNT] = vertex_count
    frame.facts[layout.AREA] = measure.area
    frame.facts[layout.TRIANGLE_COUNT] = measure.triangle_count
    frame.facts[layout.LEFT] = bounds.left
    frame.facts[layout.TOP] = bounds.top
    frame.facts[layout.RIGHT] = bounds.right
    frame.facts[layout.BOTTOM] = bounds.bottom

    vertices_written = 0
    ring_end_offset = 2 * vertex_count
    for outer_ring in range(ring_count):
        for index in range(outer_ring, ring_count):
            if mesh.owners[index] != outer_ring:
                continue
            for i in range(mesh.starts[index], mesh.starts[index + 1]):
                winner[2 * vertices_written] = mesh.x[i] - bounds.left
                winner[2 * vertices_written + 1] = mesh.y[i] - bounds.top
                vertices_written += 1
            winner[ring_end_offset] = vertices_written if index == outer_ring else -vertices_written
            ring_end_offset += 1


@device_function
def select_frame(frame_index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Choose a frame's mesh, and fill in its facts and its part of `winners`.

    A candidate that the host has banned, or that is not valid, gives way to the next. The best valid one is described
    even if the quad beats it, since the report names it. The fact ORIGIN gets the kind of mesh, or why there is none.
    """
    frame = frame_at(batch, frame_index)
    plan = plan_at(batch, frame_index)
    if frame.facts[layout.ORIGIN] == layout.ABANDONED:
        return

    origin = layout.FILLED if frame.facts[layout.MASK_PIXELS] else layout.EMPTY  # unless the frame needs a search
    slot = layout.NO_SLOT
    banned_slots = plan[layout.BANNED_SLOTS]
    while needs_search(frame):
        slot, beats_quad = _best_candidate(frame, batch.weight, banned_slots)
        if slot == layout.NO_SLOT:
            origin = layout.NONE_VALID
            break

        mesh = candidate_at(frame, slot)
        if _validate(frame, warp, mesh):
            family = _family_of(frame, mesh)
            origin = family if beats_quad else layout.QUAD_WINS
            if warp.lane == 0:
                frame.facts[layout.FAMILY] = family
                _write_winner(frame, mesh, pointer_at(batch.winners, plan[layout.WINNER_OFFSET]))
            break
        banned_slots |= 1 << slot

    barrier()  # every lane must have read the old origin before it changes
    if warp.lane == 0:
        frame.facts[layout.ORIGIN] = origin
        frame.facts[layout.WINNER] = slot
