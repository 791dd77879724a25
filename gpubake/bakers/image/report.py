"""The Image baker's `details` in the report, made from the counters and histograms that `sprite_tally` fills.

The keys are those of the engine's report, which has words of its own:

    collection, resource   a sprite
    slot                   a frame or a repeat of one. A *unique* frame is no repeat, and a *shared reference* is one
    submitted              drawn by the game, as a mesh or as a quad
    baseline               what the game would draw if every frame were a quad
    double area            an area in pixels, times two
    selection origin       a mesh's family, which says what shape it has
    rejected candidate     the best mesh that lost to a frame's quad
    component              a connected set of visible pixels. It is *dilated* if their guard band counts too
    padding                the most pixels by which a mesh reaches out of its source frame
    score                  what meshes are chosen by: weight x share of the frame's area that is saved - triangles
"""

from collections import Counter
from typing import Any

from gpubake.bakers.image.frame_facts import EMPTY_FORM, MESH_FORM, QUAD_FORM
from gpubake.bakers.image.mesh_choice import QUAD_TRIANGLES, QUAD_VERTICES, MeshSettings
from gpubake.bakers.image.sprite_tally import SCORE_SCALE
from gpubake.bakers.image.top_frames import DILATION, SIMPLIFY_TOLERANCE, TOP_LISTS, describe_ranked_frame
from gpubake.bakers.tally import Tally, distribution, percent

_MAX_PADDING = 20  # pixels. The kernels have it too, but a bake with nothing to do must not wait to import them
_QUAD_SCORE = -float(QUAD_TRIANGLES)  # it saves no area
_BYTES_PER_PIXEL = 4


def describe_sprites(
    tally: Tally, settings: MeshSettings, *, makes_meshes: bool, whole_project: bool, complete: bool
) -> dict[str, Any]:
    """The report's `details`, for one pack or for the `whole_project`. `complete` says that every job ran."""
    sprite_mesh = {
        "measurementScope": {"frames": "rebuilt_this_run", "completeCorpus": complete},
        "settings": _describe_settings(settings, makes_meshes),
        **_describe_measurements(tally),
    }
    for name in TOP_LISTS:
        rows = tally.tops[name]
        sprite_mesh[name] = [
            describe_ranked_frame(row, settings.area_savings_weight, names_pack=whole_project) for row in rows
        ]

    if not tally.counters["sprites"]:
        return {"counters": {}, "histograms": {}, "spriteMesh": sprite_mesh}
    return {
        "counters": _describe_counters(tally),
        "histograms": {"sourceFormats": distribution(tally.histograms["source formats"], "value")},
        "spriteMesh": sprite_mesh,
    }


def summarize_meshes(tally: Tally) -> str | None:
    """Two sentences on the area that meshes save and the triangles that they cost. None if all frames are quads."""
    frame_count = tally.counters["frames"]
    if tally.histograms["forms"][QUAD_FORM] == frame_count:
        return None

    area = _describe_area(tally)
    geometry = _describe_geometry(tally)
    return (
        f"Meshes save {area['savedFrameAreaPercent']:.1f}% of the area drawn. Frames: {frame_count:,}; "
        f"triangles: {geometry['submittedTriangles']:,} ({geometry['triangleDelta']:+,} against quads)."
    )


def _describe_counters(tally: Tally) -> dict[str, int]:
    """The baker's plain `counters`, which stand outside `spriteMesh`."""
    counters = tally.counters
    return {
        "collections": counters["sprites"],
        "directions": counters["directions"],
        "frameSlots": counters["frame slots"],
        "sharedFrameReferences": counters["frame slots"] - counters["frames"],
        "uniqueFrames": counters["frames"],
    }


def _describe_settings(settings: MeshSettings, makes_meshes: bool) -> dict[str, Any]:
    """The settings of this bake, and two limits of the search that no setting changes."""
    return {
        "enabled": makes_meshes,
        "alphaThreshold": settings.alpha_threshold,
        "maxTriangles": settings.max_triangles,
        "areaSavingsWeight": float(settings.area_savings_weight),
        "baseDilation": DILATION,
        "maximumPadding": _MAX_PADDING,
    }


def _describe_measurements(tally: Tally) -> dict[str, Any]:
    """The keys of `spriteMesh` that lie between its settings and its top lists."""
    histograms = tally.histograms
    mesh_count = histograms["forms"][MESH_FORM]
    return {
        "frames": _describe_frame_counts(tally),
        "triangleHistogram": _describe_triangle_counts(tally),
        "vertexHistogram": distribution(histograms["mesh vertices"], "vertices"),
        "sourceComponentHistogram": distribution(histograms["components"], "components"),
        "dilatedComponentHistogram": distribution(histograms["dilated components"], "components"),
        "selectedSimplifyToleranceHistogram": _distribution_of_one(SIMPLIFY_TOLERANCE, mesh_count, "tolerance"),
        "selectedActualDilationHistogram": _distribution_of_one(DILATION, mesh_count, "dilation"),
        "selectionOrigins": distribution(histograms["mesh families"], "origin"),
        "quadReasons": distribution(histograms["quad reasons"], "reason"),
        "bestRejectedCandidates": _describe_rejected_candidates(tally),
        "geometry": _describe_geometry(tally),
        "area": _describe_area(tally),
        "padding": _describe_padding(tally),
        "cropping": _describe_cropping(tally),
        "selectionScore": {**_describe_scores(tally, "mesh"), "quadScore": _QUAD_SCORE},
        "resources": {
            "count": tally.counters["sprites"],
            "classifications": distribution(histograms["sprite classifications"], "classification"),
        },
    }


def _describe_frame_counts(tally: Tally) -> dict[str, Any]:
    """How many frames there are, with and without the repeats, and how many have each form."""
    slot_count = tally.counters["frame slots"]
    frame_count = tally.counters["frames"]
    counts: dict[str, Any] = {"slots": slot_count, "unique": frame_count, "sharedReferences": slot_count - frame_count}
    for form in (MESH_FORM, QUAD_FORM, EMPTY_FORM):
        count = tally.histograms["forms"][form]
        counts[form] = {"count": count, "percent": percent(count, frame_count)}
    return counts


def _describe_triangle_counts(tally: Tally) -> list[dict[str, Any]]:
    """For each number of triangles, how many meshes have it."""
    mesh_count = tally.histograms["forms"][MESH_FORM]
    return [
        {
            "triangles": triangle_count,
            "count": count,
            "percentOfMeshes": percent(count, mesh_count),
            "percentOfUniqueFrames": percent(count, tally.counters["frames"]),
        }
        for triangle_count, count in sorted(tally.histograms["mesh triangles"].items())
    ]


def _describe_rejected_candidates(tally: Tally) -> dict[str, Any]:
    """What it would save and cost if each frame whose quad beat a mesh had that mesh after all."""
    triangle_histogram = tally.histograms["rejected triangles"]
    candidate_count = triangle_histogram.total()

    candidate_triangles = _sum_of_values(triangle_histogram)
    quad_triangles = QUAD_TRIANGLES * candidate_count
    extra_triangles = candidate_triangles - quad_triangles

    doubled_quad_area = 2 * tally.counters["rejected source pixels"]
    doubled_candidate_area = tally.counters["rejected doubled area"]
    doubled_saving = max(doubled_quad_area - doubled_candidate_area, 0)

    return {
        "count": candidate_count,
        "selectionOrigins": distribution(tally.histograms["rejected families"], "origin"),
        "triangleHistogram": distribution(triangle_histogram, "triangles"),
        "simplifyToleranceHistogram": _distribution_of_one(SIMPLIFY_TOLERANCE, candidate_count, "tolerance"),
        "actualDilationHistogram": _distribution_of_one(DILATION, candidate_count, "dilation"),
        "score": _describe_scores(tally, "rejected"),
        "geometry": {
            "candidateTriangles": candidate_triangles,
            "quadTriangles": quad_triangles,
            "additionalTriangles": extra_triangles,
        },
        "area": {
            "referenceQuadDoubleArea": doubled_quad_area,
            "candidateDoubleArea": doubled_candidate_area,
            "savedDoubleArea": doubled_saving,
            "savedFrameAreaPercent": percent(doubled_saving, doubled_quad_area),
            "savedAreaPixelsPerAdditionalTriangle": _ratio(doubled_saving / 2, extra_triangles),
        },
    }


def _describe_geometry(tally: Tally) -> dict[str, Any]:
    """The vertices and triangles that the game draws, against those of quads for all frames."""
    forms = tally.histograms["forms"]
    mesh_vertices = _sum_of_values(tally.histograms["mesh vertices"])
    mesh_triangles = _sum_of_values(tally.histograms["mesh triangles"])
    drawn_triangles = mesh_triangles + QUAD_TRIANGLES * forms[QUAD_FORM]
    baseline_triangles = QUAD_TRIANGLES * forms.total()
    return {
        "submittedVertices": mesh_vertices + QUAD_VERTICES * forms[QUAD_FORM],
        "meshVertices": mesh_vertices,
        "submittedTriangles": drawn_triangles,
        "meshTriangles": mesh_triangles,
        "allQuadBaselineVertices": QUAD_VERTICES * forms.total(),
        "allQuadBaselineTriangles": baseline_triangles,
        "triangleDelta": drawn_triangles - baseline_triangles,
        "averageVerticesPerMesh": _ratio(mesh_vertices, forms[MESH_FORM]),
        "averageTrianglesPerMesh": _ratio(mesh_triangles, forms[MESH_FORM]),
    }


def _describe_area(tally: Tally) -> dict[str, Any]:
    """The area that the game draws, against that of quads for all frames, and that of the visible pixels alone."""
    doubled_baseline = 2 * tally.counters["source pixels"]
    doubled_drawn = tally.counters["doubled drawn area"]
    doubled_visible = 2 * tally.counters["visible pixels"]
    doubled_saving = doubled_baseline - doubled_drawn  # all of it is clear, since meshes cover every visible pixel
    doubled_clear_baseline = doubled_baseline - doubled_visible
    return {
        "baselineQuadDoubleArea": doubled_baseline,
        "submittedGeometryDoubleArea": doubled_drawn,
        "visibleDoubleArea": doubled_visible,
        "baselineQuadAreaPixels": doubled_baseline / 2,
        "submittedGeometryAreaPixels": doubled_drawn / 2,
        "visiblePixels": tally.counters["visible pixels"],
        "savedDoubleArea": doubled_saving,
        "savedFrameAreaPercent": percent(doubled_saving, doubled_baseline),
        "baselineTransparentDoubleArea": doubled_clear_baseline,
        "remainingTransparentDoubleArea": doubled_drawn - doubled_visible,
        "savedTransparentDoubleArea": doubled_saving,
        "savedTransparentPercent": percent(doubled_saving, doubled_clear_baseline),
    }


def _describe_padding(tally: Tally) -> dict[str, Any]:
    """The frames whose meshes reach out of them. Fewer are *expanded*, since they may be cropped on another side."""
    counters = tally.counters
    frames_by_padding = tally.histograms["padding"]
    return {
        "framesPadded": counters["frames"] - frames_by_padding[0],
        "maximum": max(frames_by_padding, default=0),
        "serializedTexturePixels": counters["stored pixels"],
        "framesExpanded": counters["grown frames"],
        "addedTexturePixels": counters["padded pixels"],
        "addedTextureBytesRgba": _BYTES_PER_PIXEL * counters["padded pixels"],
        "histogram": distribution(frames_by_padding, "padding"),
    }


def _describe_cropping(tally: Tally) -> dict[str, Any]:
    counters = tally.counters
    return {
        "framesCropped": counters["shrunk frames"],
        "savedTexturePixels": counters["cropped pixels"],
        "savedTextureBytesRgba": _BYTES_PER_PIXEL * counters["cropped pixels"],
    }


def _describe_scores(tally: Tally, group: str) -> dict[str, Any]:
    """The mean and the range of the scores of the chosen meshes (`group` is "mesh") or the "rejected" ones."""
    count = tally.histograms[f"{group} families"].total()
    return {
        "count": count,
        "average": _ratio(tally.counters[f"{group} scaled scores"], SCORE_SCALE * count),
        "minimum": tally.tops[f"{group} lowest score"][0] if count else None,
        "maximum": -tally.tops[f"{group} negated highest score"][0] if count else None,
    }


def _ratio(numerator: float, denominator: float) -> float:
    """The quotient, or 0 unless the denominator is positive."""
    return numerator / denominator if denominator > 0 else 0.0


def _sum_of_values(histogram: Counter[int]) -> int:
    """The sum of a histogram's values, each taken as often as it was seen."""
    return sum(value * count for value, count in histogram.items())


def _distribution_of_one(value: float, count: int, label: str) -> list[dict[str, Any]]:
    """The `distribution` of a value that was the same all `count` times."""
    return distribution(Counter({value: count}), label) if count else []
