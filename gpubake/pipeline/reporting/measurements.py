"""The body of `Baking.report.json`, in the engine's schema 1. docs/report.md describes it.

An *activity* is the outcome of one baker's work on one pack. Its outputs were either up to date or *scheduled*, which
means stale. Those that were then baked are *submitted*, and are either *changed* or came out *unchanged*.

The same activities are shown twice: under `bakers`, each baker over all packs, and under `packs`, by pack and baker.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpubake.bakers.tally import Tally, percent
from gpubake.pipeline.reporting.activity import Activity
from gpubake.pipeline.reporting.file_totals import FileTotals, Json, count_extensions, describe_counts


class ReportData(NamedTuple):
    """What a report is drawn from."""

    source_sizes: Mapping[str, Mapping[str, int]]  # by pack and name, in bytes
    activities: Sequence[Activity]
    orders: Mapping[str, int]  # by baker
    engine_entries: Mapping[str, Json]  # from the engine's report, by `<Pack>/<baker>`, or `/<baker>` for all packs
    removed: Sequence[str]  # the outputs that the sweep removed, as `<Pack>/<path>`
    is_full_rebuild: bool  # every job ran


class _ActivityTotals(NamedTuple):
    """An activity with its lists of files summed up, which is done once for both places where it is shown."""

    activity: Activity
    sources: FileTotals
    scheduled: Counter[str]  # by extension
    up_to_date: Counter[str]
    changed: FileTotals
    unchanged: FileTotals


def _sum_up(activity: Activity, sources: FileTotals) -> _ActivityTotals:
    return _ActivityTotals(
        activity,
        sources,
        scheduled=count_extensions(activity.scheduled),
        up_to_date=count_extensions(activity.up_to_date),
        changed=FileTotals(activity.changed),
        unchanged=FileTotals(activity.unchanged),
    )


def _describe_outputs(runs: Sequence[_ActivityTotals], whole_project: bool) -> Json:
    """The `outputs` of a baker's entry."""
    scheduled = Counter[str]()
    up_to_date = Counter[str]()
    changed = FileTotals()
    unchanged = FileTotals()
    for run in runs:
        prefix = f"{run.activity.pack}/" if whole_project else ""
        scheduled += run.scheduled
        up_to_date += run.up_to_date
        changed.add(run.changed, prefix)
        unchanged.add(run.unchanged, prefix)
    submitted = FileTotals()
    submitted.add(changed)
    submitted.add(unchanged)
    checks = scheduled.total() + up_to_date.total()
    return {
        "checkCalls": checks,
        "scheduledCheckCalls": scheduled.total(),
        "upToDateCheckCalls": up_to_date.total(),
        "checked": describe_counts(scheduled + up_to_date),
        "scheduled": describe_counts(scheduled),
        "upToDate": describe_counts(up_to_date),
        "cacheHitPercent": percent(up_to_date.total(), checks),
        "submitCalls": submitted.counts.total(),
        "submittedBytesAcrossCalls": submitted.bytes.total(),
        "submitted": submitted.describe(),
        "changed": changed.describe(),
        "unchanged": unchanged.describe(),
    }


def _overlay(ours: Json, theirs: Mapping[str, Any]) -> Json:
    """One JSON object with another laid over it, at every depth."""
    nested = {key: _overlay(ours[key], theirs[key]) for key in ours.keys() & theirs if isinstance(ours[key], dict)}
    return {**ours, **theirs, **nested}


def _describe_baker(runs: Sequence[_ActivityTotals], data: ReportData, whole_project: bool) -> Json:
    """The entry of one baker, from its activities in all packs, or in one."""
    first = runs[0].activity
    started = [run for run in runs if run.activity.has_run]
    failed_count = sum(bool(run.activity.failures) for run in started)
    status = "success" if started else "not_run"
    if failed_count:
        status = "failed"

    details: Json = {"counters": {}, "histograms": {}}
    baker = next((run.activity.baker for run in started if run.activity.baker), None)
    if baker:
        tally = Tally()
        for run in runs:
            tally.add(run.activity.tally)
        details = baker.details(tally, whole_project, data.is_full_rebuild)

    entry = {
        "name": first.baker_name,
        "order": data.orders[first.baker_name],
        "status": status,
        "invocations": len(started),
        "successfulInvocations": len(started) - failed_count,
        "failedInvocations": failed_count,
        "failureMessages": [
            f"{run.activity.pack}: {message}" if whole_project else message
            for run in started
            for message in sorted(run.activity.failures)
        ],
        "durationMs": round(1000 * sum(run.activity.seconds for run in runs)),
        "availableInputFiles": sum(run.sources.counts.total() for run in started),
        "availableInputBytes": sum(run.sources.bytes.total() for run in started),
        "measurementScope": {
            "availableInputs": "complete_corpus",
            "outputsAndDetails": "this_run",
            "completeCorpusDetails": data.is_full_rebuild,
        },
        "outputs": _describe_outputs(runs, whole_project),
        "details": details,
    }
    pack = "" if whole_project else first.pack
    return _overlay(entry, data.engine_entries.get(f"{pack}/{first.baker_name}", {}))


def _describe_bakers(runs: Sequence[_ActivityTotals], data: ReportData, whole_project: bool) -> list[Json]:
    """An entry for each baker among some activities, in the order of their names."""
    names = sorted({run.activity.baker_name for run in runs})
    return [
        _describe_baker([run for run in runs if run.activity.baker_name == name], data, whole_project) for name in names
    ]


def _describe_pack(name: str, sources: FileTotals, runs: Sequence[_ActivityTotals], data: ReportData) -> Json:
    """The entry of one pack, from its activities."""
    bakers = _describe_bakers(runs, data, whole_project=False)
    changed = FileTotals()
    unchanged = FileTotals()
    for run in runs:
        changed.add(run.changed)
        unchanged.add(run.unchanged)
    return {
        "name": name,
        "durationMs": sum(baker["durationMs"] for baker in bakers),
        "inputs": sources.describe(),
        "outputs": {
            "changed": changed.describe(),
            "unchanged": unchanged.describe(),
            "outdatedFilesDeleted": sum(path.startswith(f"{name}/") for path in data.removed),
        },
        "bakers": bakers,
    }


def _describe_totals(bakers: Sequence[Json], packs: Sequence[Json], removed_count: int) -> Json:
    """The report's `totals`. They are summed from the entries, so that the engine's own figures count too."""
    by_baker = [baker["outputs"] for baker in bakers]
    by_pack = [pack["outputs"] for pack in packs]
    return {
        "packs": len(packs),
        "bakers": len(bakers),
        "bakerRuns": sum(baker["invocations"] for baker in bakers),
        "inputFiles": sum(pack["inputs"]["count"] for pack in packs),
        "inputBytes": sum(pack["inputs"]["bytes"] for pack in packs),
        "outputCheckCalls": sum(outputs["checkCalls"] for outputs in by_baker),
        "scheduledOutputCheckCalls": sum(outputs["scheduledCheckCalls"] for outputs in by_baker),
        "upToDateOutputCheckCalls": sum(outputs["upToDateCheckCalls"] for outputs in by_baker),
        "outputsScheduled": sum(outputs["scheduled"]["count"] for outputs in by_baker),
        "outputsUpToDate": sum(outputs["upToDate"]["count"] for outputs in by_baker),
        "outputsSubmitted": sum(outputs["submitted"]["count"] for outputs in by_baker),
        "submittedBytes": sum(outputs["submitted"]["bytes"] for outputs in by_baker),
        "filesChanged": sum(outputs["changed"]["count"] for outputs in by_pack),
        "changedBytes": sum(outputs["changed"]["bytes"] for outputs in by_pack),
        "filesUnchanged": sum(outputs["unchanged"]["count"] for outputs in by_pack),
        "unchangedBytes": sum(outputs["unchanged"]["bytes"] for outputs in by_pack),
        "outdatedFilesDeleted": removed_count,
    }


def describe_measurements(data: ReportData) -> Json:
    """The report's keys `measurementScope`, `totals`, `bakers` and `packs`."""
    sources = {pack: FileTotals(data.source_sizes[pack]) for pack in sorted(data.source_sizes)}
    activities = sorted(data.activities, key=lambda activity: activity.pack)
    runs = [_sum_up(activity, sources[activity.pack]) for activity in activities]
    bakers = _describe_bakers(runs, data, whole_project=True)
    packs = [
        _describe_pack(name, sources[name], [run for run in runs if run.activity.pack == name], data)
        for name in sources
    ]
    return {
        "measurementScope": {
            "availableInputs": "complete_corpus",
            "outputActivity": "this_run",
            "bakerDetails": "rebuilt_this_run",
            "completeCorpusDetails": data.is_full_rebuild,
        },
        "totals": _describe_totals(bakers, packs, len(data.removed)),
        "bakers": bakers,
        "packs": packs,
    }
