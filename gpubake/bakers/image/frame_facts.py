"""What baking a sprite leaves for the report: the sizes of each frame, and what meshing made of it.

Sizes are numbers of pixels. Areas are in pixels too, but doubled, so that those of triangles are whole numbers.
A *component* is a set of pixels that hang together by their edges. The *guard band* is the margin of one pixel round
the visible ones, which a mesh must cover too.
"""

from typing import Any, NamedTuple

from gpubake.bakers.image.mesh_choice import MeshCandidate

# The forms in which the game draws a frame, as the report spells them.
MESH_FORM = "mesh"
QUAD_FORM = "quad"
EMPTY_FORM = "empty"  # the frame has no visible pixel, so nothing is drawn


class FrameOutcome(NamedTuple):
    """How a baked frame is stored and drawn."""

    form: str  # MESH_FORM, QUAD_FORM or EMPTY_FORM
    stored_pixels: int  # its width times its height, after cropping and padding
    doubled_drawn_area: int
    dilated_component_count: int | None = None  # of the visible pixels with their guard band; None if not counted

    # Only for a mesh:
    mesh: MeshCandidate | None = None
    padding: int = 0  # the most pixels by which it reaches out of the source frame, on any side

    # Only for a quad:
    quad_reason: str | None = None  # the report's word for why there is no mesh, such as "score_preferred_quad"
    rejected: MeshCandidate | None = None  # the best mesh that lost to the quad, if any did


class FrameFacts(NamedTuple):
    """One frame of a baked sprite. The first four fields identify it, so they decide how such records sort."""

    output: str
    source: str
    direction: int
    index_in_direction: int
    source_pixels: int  # its width times its height, as it was decoded
    visible_pixels: int
    component_count: int  # of the visible pixels
    outcome: FrameOutcome


class SpriteFacts(NamedTuple):
    """One baked sprite."""

    direction_count: int
    slot_count: int  # the frames of all directions, with those that only repeat an earlier one
    frames: list[FrameFacts]  # without the repeats; never empty


def _outcome_from_json(fields: list[Any]) -> FrameOutcome:
    form, stored_pixels, doubled_drawn_area, component_count, mesh, padding, quad_reason, rejected = fields
    return FrameOutcome(
        form,
        stored_pixels,
        doubled_drawn_area,
        component_count,
        mesh and MeshCandidate(*mesh),
        padding,
        quad_reason,
        rejected and MeshCandidate(*rejected),
    )


def sprite_facts_from_json(fields: list[Any]) -> SpriteFacts:
    """Put back the names that JSON has taken from a `SpriteFacts`, and from the records in it."""
    direction_count, slot_count, frames = fields
    frame_facts = [FrameFacts._make([*frame[:-1], _outcome_from_json(frame[-1])]) for frame in frames]
    return SpriteFacts(direction_count, slot_count, frame_facts)
