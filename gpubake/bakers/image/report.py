"""The Image baker's part of the report: its counters, and the `spriteMesh` section."""

from collections import Counter
from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import Any

from gpubake.bakers.image.facts import FrameFacts, MeshSettings, SpriteFacts
from gpubake.bakers.tally import TOP, Tally, distribution, percent
from gpubake.project.sources import extension

_COUNTERS = ("collections", "directions", "frameSlots", "sharedFrameReferences", "uniqueFrames")
_TOLERANCE, _DILATION, _MOST_PADDING = 0.0, 1, 20  # every candidate is fitted to the exact guard band
_QUAD_SCORE = -2.0
_SCORE_UNIT = 1 << 60  # scores are summed as integers, so that their order does not matter

# Each top list's measure of a frame. A frame with none, or 0, is not listed.
_TOPS: dict[str, Callable[[FrameFacts], int | None]] = {
    "largestMissedSavings": lambda frame: frame.form == "quad" and frame.pixels - frame.visible,
    "largestRejectedCandidateSavings": lambda frame: frame.rejected and max(2 * frame.pixels - frame.rejected.area, 0),
    "mostComplexMeshes": lambda frame: frame.triangles << 32 | frame.vertices,
    "largestCroppingSavings": lambda frame: max(frame.pixels - frame.canvas, 0),
    "largestPaddingOverhead": lambda frame: max(frame.canvas - frame.pixels, 0),
}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0


def _score(pixels: int, area: int, triangles: int, weight: float) -> float:
    return (2 * pixels - area) / (2 * pixels) * weight - triangles


def _tally_covers(tally: Tally, kind: str, covers: Sequence[tuple[int, str, int, int, int]], weight: float) -> None:
    """Meshes, or rejected candidates: each as its frame's pixels, then origin, triangles, vertices and area."""
    if covers:
        pixels, origins, triangles, vertices, areas = zip(*covers, strict=True)
        scores = list(map(_score, pixels, areas, triangles, [weight] * len(covers)))
        for name, column in (("origins", origins), ("triangles", triangles), ("vertices", vertices)):
            tally.histograms[f"{kind} {name}"].update(column)
        tally.counters[f"{kind} pixels"], tally.counters[f"{kind} area"] = sum(pixels), sum(areas)
        tally.counters[f"{kind} score"] = sum(int(score * _SCORE_UNIT) for score in scores)
        tally.tops[f"{kind} lowest"], tally.tops[f"{kind} highest"] = [min(scores)], [-max(scores)]


def tally_sprites(pack: str, sprites: Sequence[SpriteFacts], weight: float) -> Tally:
    tally, frames = Tally(), [frame for sprite in sprites for frame in sprite.frames]
    if not frames:
        return tally
    column = dict(zip(FrameFacts._fields, zip(*frames, strict=True), strict=True))
    directions, slots, _ = zip(*sprites, strict=True)
    counts = (len(sprites), sum(directions), sum(slots), sum(slots) - len(frames), len(frames))
    tally.counters.update(dict(zip(_COUNTERS, counts, strict=True)))
    tally.counters.update({name: sum(column[name]) for name in ("pixels", "visible", "canvas", "area")})
    for name in ("form", "components", "dilated", "padding"):
        tally.histograms[name].update(column[name])
    tally.histograms["sourceFormats"].update(extension(sprite.frames[0].source) for sprite in sprites)
    tally.histograms["reasons"].update(frame.origin for frame in frames if frame.form == "quad")
    forms = ({frame.form for frame in sprite.frames} for sprite in sprites)
    tally.histograms["resources"].update("mixed" if len(own) > 1 else f"{own.pop()}_only" for own in forms)

    meshes = [(f.pixels, f.origin, f.triangles, f.vertices, f.area) for f in frames if f.triangles]
    _tally_covers(tally, "mesh", meshes, weight)
    _tally_covers(tally, "rejected", [(frame.pixels, *frame.rejected) for frame in frames if frame.rejected], weight)
    for name, measure in _TOPS.items():
        rows = [(-amount, f"{pack}/", frame) for frame in frames if (amount := measure(frame))]
        tally.counters[f"{name} frames"], tally.counters[name] = len(rows), -sum(row[0] for row in rows)
        tally.tops[name] = nsmallest(TOP, rows)
    return tally


def _describe_candidate(frame: FrameFacts, weight: float) -> dict[str, Any] | None:
    if frame.rejected is None:
        return None
    origin, triangles, vertices, area = frame.rejected
    saved = max(2 * frame.pixels - area, 0)
    return {
        "selectionOrigin": origin,
        "triangles": triangles,
        "vertices": vertices,
        "submittedGeometryDoubleArea": area,
        "submittedGeometryAreaPixels": area / 2,
        "savedDoubleArea": saved,
        "savedFrameAreaPercent": percent(saved, 2 * frame.pixels),
        "additionalTrianglesVsQuad": triangles - 2,
        "score": _score(frame.pixels, area, triangles, weight),
        "simplifyTolerance": _TOLERANCE,
        "actualDilation": _DILATION,
        "breakEvenAreaSavingsWeight": max(triangles - 2, 0) * 2 * frame.pixels / saved if saved else None,
    }


def _describe_frame(prefix: str, frame: FrameFacts, weight: float) -> dict[str, Any]:
    meshed = frame.form == "mesh"
    return {
        "sourcePath": prefix + frame.source,
        "outputPath": prefix + frame.output,
        "direction": frame.direction,
        "frame": frame.frame,
        "form": frame.form,
        "selectionOrigin": frame.origin if meshed else "none",
        "quadReason": frame.origin if frame.form == "quad" else "none",
        "triangles": frame.triangles,
        "vertices": frame.vertices,
        "sourceComponents": frame.components,
        "padding": frame.padding,
        "simplifyTolerance": _TOLERANCE,
        "actualDilation": _DILATION if meshed else 0,
        "sourceFramePixels": frame.pixels,
        "bakedCanvasPixels": frame.canvas,
        "visiblePixels": frame.visible,
        "submittedGeometryDoubleArea": frame.area,
        "submittedGeometryAreaPixels": frame.area / 2,
        "potentialTransparentPixels": frame.pixels - frame.visible,
        "paddingAddedPixels": max(frame.canvas - frame.pixels, 0),
        "croppingSavedPixels": max(frame.pixels - frame.canvas, 0),
        "dilatedComponents": frame.dilated,
        "selectionScore": _score(frame.pixels, frame.area, frame.triangles, weight) if meshed else None,
        "bestRejectedCandidate": _describe_candidate(frame, weight),
    }


def _sum(histogram: Counter[int]) -> int:
    return sum(value * count for value, count in histogram.items())


def _always(value: float, count: int, label: str) -> list[dict[str, Any]]:
    return distribution(+Counter({value: count}), label)


def _scores(tally: Tally, kind: str) -> dict[str, Any]:
    count = tally.histograms[f"{kind} origins"].total()
    return {
        "count": count,
        "average": _ratio(tally.counters[f"{kind} score"], _SCORE_UNIT * count),
        "minimum": tally.tops[f"{kind} lowest"][0] if count else None,
        "maximum": -tally.tops[f"{kind} highest"][0] if count else None,
    }


def _rejected(tally: Tally) -> dict[str, Any]:
    triangles = tally.histograms["rejected triangles"]
    count, whole, area = triangles.total(), 2 * tally.counters["rejected pixels"], tally.counters["rejected area"]
    saved, additional = max(whole - area, 0), _sum(triangles) - 2 * count
    return {
        "count": count,
        "selectionOrigins": distribution(tally.histograms["rejected origins"], "origin"),
        "triangleHistogram": distribution(triangles, "triangles"),
        "simplifyToleranceHistogram": _always(_TOLERANCE, count, "tolerance"),
        "actualDilationHistogram": _always(_DILATION, count, "dilation"),
        "score": _scores(tally, "rejected"),
        "geometry": {
            "candidateTriangles": _sum(triangles),
            "quadTriangles": 2 * count,
            "additionalTriangles": additional,
        },
        "area": {
            "referenceQuadDoubleArea": whole,
            "candidateDoubleArea": area,
            "savedDoubleArea": saved,
            "savedFrameAreaPercent": percent(saved, whole),
            "savedAreaPixelsPerAdditionalTriangle": _ratio(saved / 2, additional),
        },
    }


def _geometry(tally: Tally) -> dict[str, Any]:
    forms = tally.histograms["form"]
    vertices, triangles = _sum(tally.histograms["mesh vertices"]), _sum(tally.histograms["mesh triangles"])
    return {
        "submittedVertices": vertices + 4 * forms["quad"],
        "meshVertices": vertices,
        "submittedTriangles": triangles + 2 * forms["quad"],
        "meshTriangles": triangles,
        "allQuadBaselineVertices": 4 * forms.total(),
        "allQuadBaselineTriangles": 2 * forms.total(),
        "triangleDelta": triangles + 2 * (forms["quad"] - forms.total()),
        "averageVerticesPerMesh": _ratio(vertices, forms["mesh"]),
        "averageTrianglesPerMesh": _ratio(triangles, forms["mesh"]),
    }


def _area(tally: Tally) -> dict[str, Any]:
    whole, drawn, visible = 2 * tally.counters["pixels"], tally.counters["area"], 2 * tally.counters["visible"]
    return {
        "baselineQuadDoubleArea": whole,
        "submittedGeometryDoubleArea": drawn,
        "visibleDoubleArea": visible,
        "baselineQuadAreaPixels": whole / 2,
        "submittedGeometryAreaPixels": drawn / 2,
        "visiblePixels": visible // 2,
        "savedDoubleArea": whole - drawn,
        "savedFrameAreaPercent": percent(whole - drawn, whole),
        "baselineTransparentDoubleArea": whole - visible,
        "remainingTransparentDoubleArea": drawn - visible,
        "savedTransparentDoubleArea": whole - drawn,
        "savedTransparentPercent": percent(whole - drawn, whole - visible),
    }


def _sprite_mesh(tally: Tally) -> dict[str, Any]:
    counters, histograms = tally.counters, tally.histograms
    forms, unique, meshes = histograms["form"], counters["uniqueFrames"], histograms["form"]["mesh"]
    dilated = Counter({value: count for value, count in histograms["dilated"].items() if value is not None})
    return {
        "frames": {
            "slots": counters["frameSlots"],
            "unique": unique,
            "sharedReferences": counters["sharedFrameReferences"],
            **{f: {"count": forms[f], "percent": percent(forms[f], unique)} for f in ("mesh", "quad", "empty")},
        },
        "triangleHistogram": [
            {
                "triangles": triangles,
                "count": count,
                "percentOfMeshes": percent(count, meshes),
                "percentOfUniqueFrames": percent(count, unique),
            }
            for triangles, count in sorted(histograms["mesh triangles"].items())
        ],
        "vertexHistogram": distribution(histograms["mesh vertices"], "vertices"),
        "sourceComponentHistogram": distribution(histograms["components"], "components"),
        "dilatedComponentHistogram": distribution(dilated, "components"),
        "selectedSimplifyToleranceHistogram": _always(_TOLERANCE, meshes, "tolerance"),
        "selectedActualDilationHistogram": _always(_DILATION, meshes, "dilation"),
        "selectionOrigins": distribution(histograms["mesh origins"], "origin"),
        "quadReasons": distribution(histograms["reasons"], "reason"),
        "bestRejectedCandidates": _rejected(tally),
        "geometry": _geometry(tally),
        "area": _area(tally),
        "padding": {
            "framesPadded": unique - histograms["padding"][0],
            "maximum": max(histograms["padding"], default=0),
            "serializedTexturePixels": counters["canvas"],
            "framesExpanded": counters["largestPaddingOverhead frames"],
            "addedTexturePixels": counters["largestPaddingOverhead"],
            "addedTextureBytesRgba": 4 * counters["largestPaddingOverhead"],
            "histogram": distribution(histograms["padding"], "padding"),
        },
        "cropping": {
            "framesCropped": counters["largestCroppingSavings frames"],
            "savedTexturePixels": counters["largestCroppingSavings"],
            "savedTextureBytesRgba": 4 * counters["largestCroppingSavings"],
        },
        "selectionScore": {**_scores(tally, "mesh"), "quadScore": _QUAD_SCORE},
        "resources": {
            "count": counters["collections"],
            "classifications": distribution(histograms["resources"], "classification"),
        },
    }


def describe(
    tally: Tally, enabled: bool, settings: MeshSettings, whole_project: bool, complete: bool
) -> dict[str, Any]:
    """The report's `details`. For the whole project, paths start with their pack."""
    formats = tally.histograms["sourceFormats"]
    return {
        "counters": {name: tally.counters[name] for name in _COUNTERS if formats},
        "histograms": {"sourceFormats": distribution(formats, "value")} if formats else {},
        "spriteMesh": {
            "measurementScope": {"frames": "rebuilt_this_run", "completeCorpus": complete},
            "settings": {
                "enabled": enabled,
                "alphaThreshold": settings.threshold,
                "maxTriangles": settings.max_triangles,
                "areaSavingsWeight": float(settings.weight),
                "baseDilation": _DILATION,
                "maximumPadding": _MOST_PADDING,
            },
            **_sprite_mesh(tally),
            **{
                name: [
                    _describe_frame(pack if whole_project else "", frame, settings.weight)
                    for _, pack, frame in tally.tops[name]
                ]
                for name in _TOPS
            },
        },
    }


def summarize(tally: Tally) -> str | None:
    frames, geometry = tally.counters["uniqueFrames"], _geometry(tally)
    if tally.histograms["form"]["quad"] == frames:
        return None
    return (
        f"Meshes save {_area(tally)['savedFrameAreaPercent']:.1f}% of the area drawn. Frames: {frames:,}; "
        f"triangles: {geometry['submittedTriangles']:,} ({geometry['triangleDelta']:+,} against quads)."
    )
