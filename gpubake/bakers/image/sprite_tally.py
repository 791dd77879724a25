"""Adds up the facts of baked sprites into a `Tally`, from which `report` makes the Image baker's details.

Each batch of jobs gets a tally of its own, and the pipeline joins those in any order. So a tally holds only what comes
out the same in any order: sums of integers, histograms, and the first rows of sorted lists.

A frame's *form* is how it is drawn: as a mesh, as a quad, or not at all. A *candidate* is a mesh that was considered
for a frame. Its *score* is `weight` times the share of the frame's area that it saves, less its number of triangles.
A *component* is a connected set of a frame's visible pixels; a *dilated* one includes their guard band. Areas are in
pixels, and are doubled to keep them whole.

The names in a tally are private to this module and `report`. Those about candidates start with the name of a group:
"mesh" for the meshes that frames got, and "rejected" for the best ones that lost to a quad.
"""

from collections.abc import Sequence
from itertools import compress
from operator import sub
from typing import Any, NamedTuple

from gpubake.bakers.image.frame_facts import FrameFacts, SpriteFacts
from gpubake.bakers.image.mesh_choice import MeshCandidate, score_of
from gpubake.bakers.image.top_frames import LIST_OF_QUADS, TOP_LISTS, rank_frames
from gpubake.bakers.tally import Tally
from gpubake.project.sources import extension

SCORE_SCALE = 1 << 60
"""Scores are multiplied by this and summed as integers, since a sum of floats would depend on their order."""


class _FrameColumns(NamedTuple):
    """The fields of many frames' `FrameFacts` and `FrameOutcome`, which add up without Python for each."""

    source_pixels: Sequence[int]
    visible_pixels: Sequence[int]
    component_counts: Sequence[int]
    forms: Sequence[str]
    stored_pixels: Sequence[int]
    doubled_drawn_areas: Sequence[int]
    dilated_component_counts: Sequence[int | None]
    meshes: Sequence[Any]  # each a `MeshCandidate`, or None
    paddings: Sequence[int]
    quad_reasons: Sequence[str | None]
    rejected: Sequence[Any]  # likewise

    @classmethod
    def of(cls, frames: Sequence[FrameFacts]) -> "_FrameColumns":
        """The columns of one or more frames."""
        *_, source_pixels, visible_pixels, component_counts, outcomes = zip(*frames, strict=True)
        return cls(source_pixels, visible_pixels, component_counts, *zip(*outcomes, strict=True))


def tally_sprites(pack: str, sprites: Sequence[SpriteFacts], weight: float) -> Tally:
    """The tally of some sprites of one pack. `weight` is the setting by which their meshes were scored."""
    tally = Tally()
    frames = [frame for sprite in sprites for frame in sprite.frames]
    if not frames:
        return tally

    _tally_whole_sprites(tally, sprites)
    columns = _FrameColumns.of(frames)
    _tally_frames(tally, columns)
    _tally_cropping_and_padding(tally, columns)

    meshes = list(compress(zip(columns.meshes, columns.source_pixels, strict=True), columns.meshes))
    rejected = list(compress(zip(columns.rejected, columns.source_pixels, strict=True), columns.rejected))
    _tally_candidates(tally, "mesh", meshes, weight)
    _tally_candidates(tally, "rejected", rejected, weight)

    has_candidates = meshes or rejected  # else each frame is stored as it is, and only a quad's list can have any
    for name, measure in TOP_LISTS.items():
        tally.tops[name] = rank_frames(pack, frames, measure) if has_candidates or name == LIST_OF_QUADS else []
    return tally


def _tally_whole_sprites(tally: Tally, sprites: Sequence[SpriteFacts]) -> None:
    tally.counters["sprites"] = len(sprites)
    tally.counters["directions"] = sum(sprite.direction_count for sprite in sprites)
    tally.counters["frame slots"] = sum(sprite.slot_count for sprite in sprites)
    tally.histograms["source formats"].update(extension(sprite.frames[0].source) for sprite in sprites)
    tally.histograms["sprite classifications"].update(map(_classification, sprites))


def _classification(sprite: SpriteFacts) -> str:
    """The report's word for the forms of a sprite's frames: "mesh_only", "quad_only", "empty_only" or "mixed"."""
    forms = {frame.outcome.form for frame in sprite.frames}
    return "mixed" if len(forms) > 1 else f"{forms.pop()}_only"


def _tally_frames(tally: Tally, columns: _FrameColumns) -> None:
    """Count the frames, their pixels and their areas, and how often each form and number of components occurs."""
    counters = tally.counters
    counters["frames"] = len(columns.forms)
    counters["source pixels"] = sum(columns.source_pixels)
    counters["visible pixels"] = sum(columns.visible_pixels)
    counters["stored pixels"] = sum(columns.stored_pixels)
    counters["doubled drawn area"] = sum(columns.doubled_drawn_areas)

    histograms = tally.histograms
    histograms["forms"].update(columns.forms)
    histograms["quad reasons"].update(filter(None, columns.quad_reasons))
    histograms["components"].update(columns.component_counts)
    histograms["dilated components"].update(columns.dilated_component_counts)
    del histograms["dilated components"][None]  # the frames where they were not counted


def _tally_cropping_and_padding(tally: Tally, columns: _FrameColumns) -> None:
    """Count the frames that are stored smaller than their source and those that are stored larger, and by how much."""
    growths = list(filter(None, map(sub, columns.stored_pixels, columns.source_pixels)))
    savings = [-growth for growth in growths if growth < 0]
    tally.counters["shrunk frames"] = len(savings)
    tally.counters["cropped pixels"] = sum(savings)

    additions = [growth for growth in growths if growth > 0]
    tally.counters["grown frames"] = len(additions)
    tally.counters["padded pixels"] = sum(additions)

    tally.histograms["padding"].update(columns.paddings)


def _tally_candidates(tally: Tally, group: str, candidates: Sequence[tuple[MeshCandidate, int]], weight: float) -> None:
    """Tally the group "mesh" or "rejected". Each candidate comes with the number of pixels in its source frame."""
    if not candidates:
        return

    tally.histograms[f"{group} families"].update(candidate.family for candidate, _ in candidates)
    tally.histograms[f"{group} triangles"].update(candidate.triangle_count for candidate, _ in candidates)
    tally.histograms[f"{group} vertices"].update(candidate.vertex_count for candidate, _ in candidates)
    tally.counters[f"{group} doubled area"] = sum(candidate.doubled_area for candidate, _ in candidates)
    tally.counters[f"{group} source pixels"] = sum(source_pixels for _, source_pixels in candidates)

    scores = [score_of(candidate, source_pixels, weight) for candidate, source_pixels in candidates]
    tally.counters[f"{group} scaled scores"] = sum(int(score * SCORE_SCALE) for score in scores)

    # Joined top lists are sorted, so the first row of these two stays the least of all batches.
    tally.tops[f"{group} lowest score"] = [min(scores)]
    tally.tops[f"{group} negated highest score"] = [-max(scores)]
