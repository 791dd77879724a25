"""The report's totals, histograms and top lists, as bars."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gpubake.files.stamps import FileStat
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.state import FULL_REPORT, read_json
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.project.mounts import REPORT

_MOST_BARS = 16
_HISTOGRAMS = {
    "triangleHistogram": "Meshes by triangles",
    "vertexHistogram": "Meshes by vertices",
    "sourceComponentHistogram": "Frames by islands",
    "selectionOrigins": "Meshes by shape",
    "quadReasons": "Quads by reason",
}
_TOPS = {
    "largestMissedSavings": ("Quads with most clear pixels", "potentialTransparentPixels"),
    "mostComplexMeshes": ("Most triangles", "triangles"),
    "largestCroppingSavings": ("Most pixels cropped", "croppingSavedPixels"),
    "largestPaddingOverhead": ("Most pixels of padding", "paddingAddedPixels"),
}


def _chart(title: str, bars: Iterable[tuple[Any, ...]]) -> Json:
    """A bar is a label, a value, and perhaps a sprite, direction and frame."""
    return {"title": title, "bars": [bar for bar in bars if bar[1]]}


def _largest(title: str, values: Mapping[str, float]) -> Json:
    return _chart(title, Counter(values).most_common())


def _histogram(title: str, rows: list[Json]) -> Json:
    bars = [(str(next(iter(row.values()))), row["count"]) for row in rows]
    return _chart(title, [*bars[:_MOST_BARS], ("more", sum(count for _, count in bars[_MOST_BARS:]))])


def _top_list(title: str, measure: str, rows: list[Json]) -> Json:
    bars = [(row[measure], row["outputPath"], row["direction"], row["frame"]) for row in rows]
    return _chart(title, (("{1} {2}:{3}".format(*bar), *bar) for bar in bars))


def _details(report: Json) -> Iterator[Json]:
    for baker in report.get("bakers", ()):
        details = baker.get("details", {})
        if mesh := details.get("spriteMesh"):
            yield _chart(
                "Frames by form", ((form, mesh["frames"][form]["count"]) for form in ("mesh", "quad", "empty"))
            )
            yield from (_histogram(title, mesh[key]) for key, title in _HISTOGRAMS.items())
            yield from (_top_list(*described, mesh[key]) for key, described in _TOPS.items())
        for name, rows in details.get("histograms", {}).items():
            yield _histogram(f"{baker['name']}: {name}", rows)
        yield _largest(f"{baker['name']}: counters", details.get("counters", {}))


def _groups(last: Json, full: Json) -> Iterator[tuple[str, Iterable[Json]]]:
    bakers = last["bakers"]
    times = {baker["name"]: baker["durationMs"] for baker in bakers}
    baked = {baker["name"]: baker["outputs"]["scheduled"]["count"] for baker in bakers}
    title = f"The last bake: {last['status']}, in {last['durationMs'] / 1000:.2f} s"
    yield title, [_largest("Milliseconds by baker", times), _largest("Files baked by baker", baked)]
    if full and not last["mode"]["fullRebuild"]:
        yield "As of the last full bake; later edits are not in these", _details(full)
    else:
        yield "Of the files that the last bake made", _details(last)


def describe_bake(root: Path, found: Mapping[str, FileStat]) -> Json | None:
    if not found:
        return None
    last, sizes = read_json(root / REPORT), Counter[str]()
    for path, stat in found.items():
        sizes[pack_of(path)] += max(stat[0], 0)
    tree = [_largest("Bytes by pack", sizes), _largest("Files by pack", Counter(map(pack_of, found)))]
    groups, failures = [("The tree", tree)], [f"{REPORT} is missing, or is no report of schema 1"]
    try:
        groups += [(title, list(charts)) for title, charts in _groups(last, read_json(root / FULL_REPORT))]
        failures = last["failureMessage"].splitlines()
    except (LookupError, TypeError, AttributeError):
        pass  # the tree can still be shown
    shown = [{"title": title, "charts": [chart for chart in charts if chart["bars"]]} for title, charts in groups]
    return {"groups": shown, "failures": failures}
