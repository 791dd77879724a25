"""The report's five lists of the frames that stand out: how each list ranks frames, and what a row says of one.

The report is the JSON file about a bake. Areas are in pixels and *doubled*, which makes those of triangles whole
numbers. A mesh's *score* is `weight` times the share of the frame's area that it saves, less its triangles, where
`weight` is the setting `SpriteMesh.AreaSavingsWeight`. A frame's *rejected* mesh is the best one that lost to its quad.
"""

from collections.abc import Callable, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

from gpubake.bakers.image.frame_facts import QUAD_FORM, FrameFacts
from gpubake.bakers.image.mesh_choice import QUAD_TRIANGLES, MeshCandidate, score_of
from gpubake.bakers.tally import TOP, percent

# The engine's baker tries several values of these two for each frame, so its report has them in many places.
# gpubake fits every candidate to the exact guard band: the visible pixels, dilated by one and not simplified.
SIMPLIFY_TOLERANCE = 0.0
DILATION = 1

_VERTEX_COUNT_BITS = 32  # more than any number of vertices needs


class RankedFrame(NamedTuple):
    """A row of a top list, not yet formatted. Rows sort with the largest measure first, and then by their paths."""

    negated_measure: int
    pack_prefix: str  # the pack's name and a slash
    frame: FrameFacts


# The measures by which frames are ranked. A frame whose measure is 0 is not listed.
# They run for every frame, so the first two avoid `max`, whose call would double their time.


def cropped_pixels(frame: FrameFacts) -> int:
    """By how many pixels the stored frame is smaller than its source, or else 0."""
    saving = frame.source_pixels - frame.outcome.stored_pixels
    return saving if saving > 0 else 0


def padded_pixels(frame: FrameFacts) -> int:
    """By how many pixels the stored frame is larger than its source, or else 0."""
    addition = frame.outcome.stored_pixels - frame.source_pixels
    return addition if addition > 0 else 0


def _clear_pixels_under_quad(frame: FrameFacts) -> int:
    return frame.source_pixels - frame.visible_pixels if frame.outcome.form == QUAD_FORM else 0


def _doubled_area_that_rejected_would_save(frame: FrameFacts) -> int:
    rejected = frame.outcome.rejected
    return max(2 * frame.source_pixels - rejected.doubled_area, 0) if rejected else 0


def _mesh_complexity(frame: FrameFacts) -> int:
    """One number that orders meshes by their triangles, and those with equally many by their vertices."""
    mesh = frame.outcome.mesh
    return (mesh.triangle_count << _VERTEX_COUNT_BITS) | mesh.vertex_count if mesh else 0


LIST_OF_QUADS = "largestMissedSavings"

TOP_LISTS: dict[str, Callable[[FrameFacts], int]] = {
    LIST_OF_QUADS: _clear_pixels_under_quad,
    "largestRejectedCandidateSavings": _doubled_area_that_rejected_would_save,
    "mostComplexMeshes": _mesh_complexity,
    "largestCroppingSavings": cropped_pixels,
    "largestPaddingOverhead": padded_pixels,
}
"""The measure of each top list, by the list's key in the report."""


def rank_frames(pack: str, frames: Sequence[FrameFacts], measure: Callable[[FrameFacts], int]) -> list[RankedFrame]:
    """The `TOP` frames of a pack that have the largest measure above 0, in order."""
    # Every frame comes through here for each list, so only the winners are made into a `RankedFrame`.
    amounts = list(map(measure, frames))
    least_to_win = max(min(nlargest(TOP, amounts), default=0), 1)
    rows = sorted([(-amount, frame) for amount, frame in zip(amounts, frames, strict=True) if amount >= least_to_win])
    return [RankedFrame(negated_amount, f"{pack}/", frame) for negated_amount, frame in rows[:TOP]]


def describe_ranked_frame(row: RankedFrame, weight: float, names_pack: bool) -> dict[str, Any]:
    """A row of a top list, as the report has it. With `names_pack`, its paths start with their pack."""
    frame = row.frame
    outcome = frame.outcome
    mesh = outcome.mesh
    prefix = row.pack_prefix if names_pack else ""
    return {
        "sourcePath": prefix + frame.source,
        "outputPath": prefix + frame.output,
        "direction": frame.direction,
        "frame": frame.index_in_direction,
        "form": outcome.form,
        "selectionOrigin": mesh.family if mesh else "none",
        "quadReason": outcome.quad_reason or "none",
        "triangles": mesh.triangle_count if mesh else 0,
        "vertices": mesh.vertex_count if mesh else 0,
        "sourceComponents": frame.component_count,
        "padding": outcome.padding,
        "simplifyTolerance": SIMPLIFY_TOLERANCE,
        "actualDilation": DILATION if mesh else 0,
        "sourceFramePixels": frame.source_pixels,
        "bakedCanvasPixels": outcome.stored_pixels,
        "visiblePixels": frame.visible_pixels,
        "submittedGeometryDoubleArea": outcome.doubled_drawn_area,
        "submittedGeometryAreaPixels": outcome.doubled_drawn_area / 2,
        "potentialTransparentPixels": frame.source_pixels - frame.visible_pixels,
        "paddingAddedPixels": padded_pixels(frame),
        "croppingSavedPixels": cropped_pixels(frame),
        "dilatedComponents": outcome.dilated_component_count,
        "selectionScore": score_of(mesh, frame.source_pixels, weight) if mesh else None,
        "bestRejectedCandidate": _describe_rejected(outcome.rejected, frame, weight) if outcome.rejected else None,
    }


def _describe_rejected(rejected: MeshCandidate, frame: FrameFacts, weight: float) -> dict[str, Any]:
    """The best mesh that lost to a frame's quad, with what it would have saved and cost."""
    doubled_saving = _doubled_area_that_rejected_would_save(frame)
    doubled_quad_area = 2 * frame.source_pixels
    extra_triangles = rejected.triangle_count - QUAD_TRIANGLES

    break_even_weight = None  # the least weight at which it would score as much as the quad
    if doubled_saving:
        break_even_weight = max(extra_triangles, 0) * doubled_quad_area / doubled_saving

    return {
        "selectionOrigin": rejected.family,
        "triangles": rejected.triangle_count,
        "vertices": rejected.vertex_count,
        "submittedGeometryDoubleArea": rejected.doubled_area,
        "submittedGeometryAreaPixels": rejected.doubled_area / 2,
        "savedDoubleArea": doubled_saving,
        "savedFrameAreaPercent": percent(doubled_saving, doubled_quad_area),
        "additionalTrianglesVsQuad": extra_triangles,
        "score": score_of(rejected, frame.source_pixels, weight),
        "simplifyTolerance": SIMPLIFY_TOLERANCE,
        "actualDilation": DILATION,
        "breakEvenAreaSavingsWeight": break_even_weight,
    }
