"""Gathers the preview page's Report tab: the output tree's sizes, and the bake's report, as bar charts.

The report's keys are described in docs/report.md. It is read from the disk, so it may be missing or of any shape.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypedDict

from gpubake.files.stamps import FileStat
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.state import FULL_REPORT, read_json
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.project.mounts import REPORT


class ChartBar(NamedTuple):
    """One bar of a chart. The page reads the fields by their order."""

    label: str
    value: float


class FrameBar(NamedTuple):
    """A bar that stands for one frame of a sprite, which a click on it opens. The page reads the fields by order."""

    label: str
    value: float
    sprite_name: str
    direction: int
    frame_index: int


class BarChart(TypedDict):
    """One chart. None of its bars is zero."""

    title: str
    bars: list[ChartBar | FrameBar]


class ChartGroup(TypedDict):
    """The charts under one heading. Each of them has a bar."""

    title: str
    charts: list[BarChart]


class ReportTab(TypedDict):
    """What the page shows of the last bake."""

    groups: list[ChartGroup]
    failures: list[str]  # the lines of the bake's failure, or why its report cannot be shown


class _TopListChart(NamedTuple):
    """How one of the report's top lists of frames is charted."""

    title: str
    value_key: str  # the key in each row that gives the length of its bar


_MAX_HISTOGRAM_BARS = 16

# By their keys in the report's `spriteMesh`.
_MESH_HISTOGRAM_TITLES = {
    "triangleHistogram": "Meshes by triangles",
    "vertexHistogram": "Meshes by vertices",
    "sourceComponentHistogram": "Frames by islands",
    "selectionOrigins": "Meshes by shape",
    "quadReasons": "Quads by reason",
}
_MESH_TOP_LISTS = {
    "largestMissedSavings": _TopListChart("Quads with most clear pixels", "potentialTransparentPixels"),
    "mostComplexMeshes": _TopListChart("Most triangles", "triangles"),
    "largestCroppingSavings": _TopListChart("Most pixels cropped", "croppingSavedPixels"),
    "largestPaddingOverhead": _TopListChart("Most pixels of padding", "paddingAddedPixels"),
}


def describe_bake(output_tree: Path, tree_files: Mapping[str, FileStat]) -> ReportTab | None:
    """Chart an output tree, whose files are `tree_files` by `<Pack>/<path>`, and its reports. None if it is empty."""
    if not tree_files:
        return None
    last_report = read_json(output_tree / REPORT)
    full_report = read_json(output_tree / FULL_REPORT)

    groups = [_chart_tree(tree_files)]
    try:
        groups += [_chart_totals(last_report), _chart_latest_details(last_report, full_report)]
        failures = last_report["failureMessage"].splitlines()
    except (LookupError, TypeError, AttributeError):  # the tree's own charts can still be shown
        failures = [f"{REPORT} is missing, or is no report of schema 1"]
    return {"groups": groups, "failures": failures}


# The groups of charts.


def _chart_tree(tree_files: Mapping[str, FileStat]) -> ChartGroup:
    """Chart the bytes and the files in each pack's folder."""
    bytes_by_pack = Counter[str]()
    files_by_pack = Counter[str]()
    for path, stat in tree_files.items():
        pack = pack_of(path)
        bytes_by_pack[pack] += max(stat.size, 0)  # what is not a plain file has the size -1
        files_by_pack[pack] += 1
    charts = [_ranking("Bytes by pack", bytes_by_pack), _ranking("Files by pack", files_by_pack)]
    return _group("The tree", charts)


def _chart_totals(report: Json) -> ChartGroup:
    """Chart each baker's time, and how many files it baked."""
    milliseconds = {baker["name"]: baker["durationMs"] for baker in report["bakers"]}
    file_counts = {baker["name"]: baker["outputs"]["scheduled"]["count"] for baker in report["bakers"]}
    charts = [_ranking("Milliseconds by baker", milliseconds), _ranking("Files baked by baker", file_counts)]
    return _group(f"The last bake: {report['status']}, in {report['durationMs'] / 1000:.2f} s", charts)


def _chart_latest_details(last_report: Json, full_report: Json) -> ChartGroup:
    """Chart the bakers' details. An incremental bake reports only the files that it made, so a full one is preferred.

    `full_report` is that of the last full bake, and is empty if there is none.
    """
    if full_report and not last_report["mode"]["fullRebuild"]:
        return _group("As of the last full bake; later edits are not in these", _chart_details(full_report))
    return _group("Of the files that the last bake made", _chart_details(last_report))


def _chart_details(report: Json) -> list[BarChart]:
    """Chart the histograms, top lists and counters of every baker in a report."""
    charts = []
    for baker in report.get("bakers", ()):
        details = baker.get("details", {})
        if details.get("spriteMesh"):
            charts += _chart_sprite_meshes(details["spriteMesh"])
        for name, rows in details.get("histograms", {}).items():
            charts.append(_histogram(f"{baker['name']}: {name}", rows))
        charts.append(_ranking(f"{baker['name']}: counters", details.get("counters", {})))
    return charts


def _chart_sprite_meshes(sprite_mesh: Json) -> list[BarChart]:
    """Chart the `spriteMesh` part of a report."""
    form_bars = [ChartBar(form, sprite_mesh["frames"][form]["count"]) for form in ("mesh", "quad", "empty")]
    charts = [_bar_chart("Frames by form", form_bars)]
    for key, title in _MESH_HISTOGRAM_TITLES.items():
        charts.append(_histogram(title, sprite_mesh[key]))
    for key, top_list in _MESH_TOP_LISTS.items():
        charts.append(_top_frames(top_list, sprite_mesh[key]))
    return charts


# The types of chart.


def _group(title: str, charts: Iterable[BarChart]) -> ChartGroup:
    """A group of those charts that have any bars."""
    return {"title": title, "charts": [chart for chart in charts if chart["bars"]]}


def _bar_chart(title: str, bars: Iterable[ChartBar | FrameBar]) -> BarChart:
    """A chart of those bars that are not zero."""
    return {"title": title, "bars": [bar for bar in bars if bar.value]}


def _ranking(title: str, values_by_label: Mapping[str, float]) -> BarChart:
    """A chart with the longest bar first."""
    return _bar_chart(title, [ChartBar(label, value) for label, value in Counter(values_by_label).most_common()])


def _histogram(title: str, rows: list[Json]) -> BarChart:
    """A chart of a report's histogram, in its order. Rows past `_MAX_HISTOGRAM_BARS` are summed in one last bar."""
    bars = []
    for row in rows:
        label_key = next(iter(row), "")  # the first key, which differs from one histogram to another
        bars.append(ChartBar(str(row[label_key]), row["count"]))
    overflow = ChartBar("more", sum(bar.value for bar in bars[_MAX_HISTOGRAM_BARS:]))
    return _bar_chart(title, [*bars[:_MAX_HISTOGRAM_BARS], overflow])


def _top_frames(top_list: _TopListChart, rows: list[Json]) -> BarChart:
    """A chart of a report's top list, whose rows are frames of sprites."""
    bars = []
    for row in rows:
        label = f"{row['outputPath']} {row['direction']}:{row['frame']}"
        bars.append(FrameBar(label, row[top_list.value_key], row["outputPath"], row["direction"], row["frame"]))
    return _bar_chart(top_list.title, bars)
