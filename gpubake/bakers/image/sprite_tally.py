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

from gpubake.bakers.image.frame_facts import FrameFacts, SpriteFacts
from gpubake.bakers.image.mesh_choice import MeshCandidate, score_of
from gpubake.bakers.image.top_frames import TOP_LISTS, cropped_pixels, padded_pixels, rank_frames
from gpubake.bakers.tally import Tally
from gpubake.project.sources import extension

SCORE_SCALE = 1 << 60
"""Scores are multiplied by this and summed as integers, since a sum of floats would depend on their order."""


def tally_sprites(pack: str, sprites: Sequence[SpriteFacts], weight: float) -> Tally:
    """The tally of some sprites of one pack. `weight` is the setting by which their meshes were scored."""
    tally = Tally()
    frames = [frame for sprite in sprites for frame in sprite.frames]
    if not frames:
        return tally

    _tally_whole_sprites(tally, sprites)
    _tally_frames(tally, frames)
    _tally_cropping_and_padding(tally, frames)

    meshes = [(frame.outcome.mesh, frame.source_pixels) for frame in frames if frame.outcome.mesh]
    rejected = [(frame.outcome.rejected, frame.source_pixels) for frame in frames if frame.outcome.rejected]
    _tally_candidates(tally, "mesh", meshes, weight)
    _tally_candidates(tally, "rejected", rejected, weight)

    for name, measure in TOP_LISTS.items():
        tally.tops[name] = rank_frames(pack, frames, measure)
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


def _tally_frames(tally: Tally, frames: Sequence[FrameFacts]) -> None:
    """Count the frames, their pixels and their areas, and how often each form and number of components occurs."""
    outcomes = [frame.outcome for frame in frames]

    counters = tally.counters
    counters["frames"] = len(frames)
    counters["source pixels"] = sum(frame.source_pixels for frame in frames)
    counters["visible pixels"] = sum(frame.visible_pixels for frame in frames)
    counters["stored pixels"] = sum(outcome.stored_pixels for outcome in outcomes)
    counters["doubled drawn area"] = sum(outcome.doubled_drawn_area for outcome in outcomes)

    histograms = tally.histograms
    histograms["forms"].update(outcome.form for outcome in outcomes)
    histograms["quad reasons"].update(outcome.quad_reason for outcome in outcomes if outcome.quad_reason)
    histograms["components"].update(frame.component_count for frame in frames)
    dilated_counts = [outcome.dilated_component_count for outcome in outcomes]
    histograms["dilated components"].update(count for count in dilated_counts if count is not None)


def _tally_cropping_and_padding(tally: Tally, frames: Sequence[FrameFacts]) -> None:
    """Count the frames that are stored smaller than their source and those that are stored larger, and by how much."""
    savings = [pixels for pixels in map(cropped_pixels, frames) if pixels]
    tally.counters["shrunk frames"] = len(savings)
    tally.counters["cropped pixels"] = sum(savings)

    additions = [pixels for pixels in map(padded_pixels, frames) if pixels]
    tally.counters["grown frames"] = len(additions)
    tally.counters["padded pixels"] = sum(additions)

    tally.histograms["padding"].update(frame.outcome.padding for frame in frames)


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
