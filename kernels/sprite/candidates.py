"""Keeps a frame's candidate meshes. There is a slot for each kind of mesh, which has the cheapest found so far.

A mesh here is a list of rings that are not triangulated yet. Its *cost* is its area plus a *price* for each triangle:
the area that a triangle must save to be worth drawing. Areas are doubled, which keeps them integers, and costs and
prices are such areas in fixed point. No candidate has more triangles than the frame's *budget*, which is also what
makes it fit in its slot. Candidates are not validated here. Lane 0 calls these functions alone.
"""

from gpubake.kernels.dsl import device_function
from gpubake.kernels.sprite.geometry import MeshMeasure, measure_mesh, ring_area, ring_bounds
from gpubake.kernels.sprite.layout import (
    BOX,
    CONTOUR_COUNT,
    SLOT_COUNT,
    FrameView,
    MeshView,
    Ring,
    candidate_at,
    contour_at,
    cost_of_area,
    ring_at,
)

_NO_OWNER = 0  # a ring's *owner* is the outer ring that it belongs to, which validation works out later


@device_function
def clear_mesh(mesh: MeshView) -> None:
    """Make a mesh empty, whatever its memory holds."""
    mesh.ring_count[0] = 0
    mesh.starts[0] = 0


@device_function
def append_ring(mesh: MeshView, ring: Ring, owner: int) -> None:
    """Copy a ring to the end of a mesh, which must have room. The ring may lie further on in that mesh's own memory."""
    index = mesh.ring_count[0]
    first = mesh.starts[index]
    for i in range(ring.size):
        mesh.x[first + i] = ring.x[i]
        mesh.y[first + i] = ring.y[i]
    mesh.ring_count[0] = index + 1
    mesh.starts[index + 1] = first + ring.size
    mesh.owners[index] = owner


@device_function
def start_candidates(frame: FrameView) -> None:
    """Empty every slot, and then put the mask's bounding box into the slot BOX, if the budget has two triangles."""
    for slot in range(SLOT_COUNT):
        clear_mesh(candidate_at(frame, slot))
    if frame.triangle_budget < 2:
        return

    # The *contours* are the borders of the mask. Their corners lie in one array, so one pass bounds them all.
    last_contour = contour_at(frame, frame.facts[CONTOUR_COUNT] - 1)
    corner_count = last_contour.first_corner + last_contour.corner_count
    bounds = ring_bounds(Ring(frame.corner_x, frame.corner_y, corner_count))
    box = candidate_at(frame, BOX)
    box.ring_count[0] = 1
    box.starts[1] = 4
    for i in range(4):  # clockwise from the top left
        box.x[i] = bounds.right if i == 1 or i == 2 else bounds.left
        box.y[i] = bounds.bottom if i >= 2 else bounds.top


@device_function
def _deserves_slot(frame: FrameView, slot: int, new: MeshMeasure) -> bool:
    """Whether a mesh of this measure is within the budget, and the slot is empty or has one that costs more."""
    old = measure_mesh(candidate_at(frame, slot))
    price_saved = (old.triangle_count - new.triangle_count) * frame.triangle_price
    is_better = old.triangle_count == 0 or cost_of_area(new.area - old.area) < price_saved
    return is_better and new.triangle_count <= frame.triangle_budget


@device_function
def offer_ring(frame: FrameView, slot: int, ring: Ring) -> None:
    """Make one outer ring the candidate in a slot, if it is within the budget and beats the candidate there."""
    if _deserves_slot(frame, slot, MeshMeasure(ring_area(ring), ring.size - 2)):
        candidate = candidate_at(frame, slot)
        candidate.ring_count[0] = 0
        append_ring(candidate, ring, _NO_OWNER)


@device_function
def offer_mesh(frame: FrameView, slot: int, mesh: MeshView) -> None:
    """Copy a mesh into a slot, if it is within the budget and beats the candidate there."""
    if _deserves_slot(frame, slot, measure_mesh(mesh)):
        candidate = candidate_at(frame, slot)
        candidate.ring_count[0] = 0
        for index in range(mesh.ring_count[0]):
            append_ring(candidate, ring_at(mesh, index), _NO_OWNER)
