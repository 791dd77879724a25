"""`Baking.report.json`, in the engine's schema 1. docs/report.md says where gpubake's differs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

from gpubake.bakers.tally import TOP, Tally, percent
from gpubake.pipeline.activity import Activity
from gpubake.project.sources import extension

Json = dict[str, Any]
_NO_EXTENSION = "<none>"


class Scope(NamedTuple):
    """What a report is about."""

    inputs: Mapping[str, Mapping[str, int]]  # by pack, the size of each file
    activities: Sequence[Activity]
    orders: Mapping[str, int]
    overlays: Mapping[str, Json]  # the engine's own entries, by `<Pack>/<baker>`; by `/<baker>` for all packs
    removed: Sequence[str]
    complete: bool  # every job ran


def _kinds(names: Iterable[str]) -> Counter[str]:
    return Counter(map(extension, names))


def _names(kinds: Counter[str]) -> Json:
    total = kinds.total()
    rows = sorted((kind or _NO_EXTENSION, count) for kind, count in kinds.items())
    return {
        "count": total,
        "byExtension": [{"extension": k, "count": n, "percent": percent(n, total)} for k, n in rows],
    }


class _Files:
    """Sizes of files, summed up."""

    def __init__(self, sizes: Mapping[str, int] = {}) -> None:
        by_kind = defaultdict[str, list[int]](list)
        for name, size in sizes.items():
            by_kind[extension(name)].append(size)
        self.counts = Counter({kind: len(own) for kind, own in by_kind.items()})
        self.bytes = Counter({kind: sum(own) for kind, own in by_kind.items()})
        least = nlargest(TOP, sizes.values())[-1] if sizes else 0
        self.largest = sorted([(-size, name) for name, size in sizes.items() if size >= least])[:TOP]

    @classmethod
    def of(cls, parts: Iterable[tuple[str, "_Files"]]) -> "_Files":
        """Several together, each with what to put before its paths."""
        whole = cls()
        for prefix, part in parts:
            whole.counts.update(part.counts)
            whole.bytes.update(part.bytes)
            whole.largest = sorted(whole.largest + [(size, prefix + name) for size, name in part.largest])[:TOP]
        return whole

    def json(self) -> Json:
        count, size = self.counts.total(), self.bytes.total()
        return {
            "count": count,
            "bytes": size,
            "byExtension": [
                {
                    "extension": kind or _NO_EXTENSION,
                    "count": self.counts[kind],
                    "countPercent": percent(self.counts[kind], count),
                    "bytes": self.bytes[kind],
                    "bytesPercent": percent(self.bytes[kind], size),
                }
                for kind in sorted(self.counts, key=lambda kind: kind or _NO_EXTENSION)
            ],
            "largest": [{"path": name, "bytes": -size} for size, name in self.largest],
        }


class _Run(NamedTuple):
    """An activity with its lists of files summed up, which is done once for both views of it."""

    activity: Activity
    inputs: _Files
    scheduled: Counter[str]
    up_to_date: Counter[str]
    changed: _Files
    unchanged: _Files


def _outputs(runs: Sequence[_Run], whole_project: bool) -> Json:
    prefixes = [f"{run.activity.pack}/" if whole_project else "" for run in runs]
    scheduled, fresh = (sum(kinds, Counter[str]()) for kinds in zip(*(run[2:4] for run in runs), strict=True))
    changed = _Files.of(zip(prefixes, (run.changed for run in runs), strict=True))
    unchanged = _Files.of(zip(prefixes, (run.unchanged for run in runs), strict=True))
    submitted, checks = _Files.of([("", changed), ("", unchanged)]), scheduled.total() + fresh.total()
    return {
        "checkCalls": checks,
        "scheduledCheckCalls": scheduled.total(),
        "upToDateCheckCalls": fresh.total(),
        "checked": _names(scheduled + fresh),
        "scheduled": _names(scheduled),
        "upToDate": _names(fresh),
        "cacheHitPercent": percent(fresh.total(), checks),
        "submitCalls": submitted.counts.total(),
        "submittedBytesAcrossCalls": submitted.bytes.total(),
        "submitted": submitted.json(),
        "changed": changed.json(),
        "unchanged": unchanged.json(),
    }


def _overlay(ours: Json, theirs: Mapping[str, Any]) -> Json:
    nested = {key: _overlay(ours[key], theirs[key]) for key in ours.keys() & theirs if isinstance(ours[key], dict)}
    return {**ours, **theirs, **nested}


def _baker(runs: Sequence[_Run], scope: Scope, whole_project: bool) -> Json:
    first, ran, tally = runs[0].activity, [run for run in runs if run.activity.ran], Tally()
    for run in runs:
        tally.add(run.activity.tally)
    failed = sum(bool(run.activity.failures) for run in ran)
    baker = next((run.activity.baker for run in ran if run.activity.baker), None)
    entry = {
        "name": first.name,
        "order": scope.orders[first.name],
        "status": "failed" if failed else "success" if ran else "not_run",
        "invocations": len(ran),
        "successfulInvocations": len(ran) - failed,
        "failedInvocations": failed,
        "failureMessages": [
            f"{run.activity.pack}: {message}" if whole_project else message
            for run in ran
            for message in sorted(run.activity.failures)
        ],
        "durationMs": round(1000 * sum(run.activity.seconds for run in runs)),
        "availableInputFiles": sum(run.inputs.counts.total() for run in ran),
        "availableInputBytes": sum(run.inputs.bytes.total() for run in ran),
        "measurementScope": {
            "availableInputs": "complete_corpus",
            "outputsAndDetails": "this_run",
            "completeCorpusDetails": scope.complete,
        },
        "outputs": _outputs(runs, whole_project),
        "details": baker.details(tally, whole_project, scope.complete) if baker else {"counters": {}, "histograms": {}},
    }
    return _overlay(entry, scope.overlays.get(f"{'' if whole_project else first.pack}/{first.name}", {}))


def _pack(name: str, inputs: _Files, runs: Sequence[_Run], scope: Scope) -> Json:
    names = sorted({run.activity.name for run in runs})
    bakers = [_baker([run for run in runs if run.activity.name == baker], scope, False) for baker in names]
    return {
        "name": name,
        "durationMs": sum(baker["durationMs"] for baker in bakers),
        "inputs": inputs.json(),
        "outputs": {
            "changed": _Files.of(("", run.changed) for run in runs).json(),
            "unchanged": _Files.of(("", run.unchanged) for run in runs).json(),
            "outdatedFilesDeleted": sum(path.startswith(f"{name}/") for path in scope.removed),
        },
        "bakers": bakers,
    }


def _totals(bakers: Sequence[Json], packs: Sequence[Json], removed: int) -> Json:
    outputs, written = [baker["outputs"] for baker in bakers], [pack["outputs"] for pack in packs]
    return {
        "packs": len(packs),
        "bakers": len(bakers),
        "bakerRuns": sum(baker["invocations"] for baker in bakers),
        "inputFiles": sum(pack["inputs"]["count"] for pack in packs),
        "inputBytes": sum(pack["inputs"]["bytes"] for pack in packs),
        "outputCheckCalls": sum(own["checkCalls"] for own in outputs),
        "scheduledOutputCheckCalls": sum(own["scheduledCheckCalls"] for own in outputs),
        "upToDateOutputCheckCalls": sum(own["upToDateCheckCalls"] for own in outputs),
        "outputsScheduled": sum(own["scheduled"]["count"] for own in outputs),
        "outputsUpToDate": sum(own["upToDate"]["count"] for own in outputs),
        "outputsSubmitted": sum(own["submitted"]["count"] for own in outputs),
        "submittedBytes": sum(own["submitted"]["bytes"] for own in outputs),
        "filesChanged": sum(own["changed"]["count"] for own in written),
        "changedBytes": sum(own["changed"]["bytes"] for own in written),
        "filesUnchanged": sum(own["unchanged"]["count"] for own in written),
        "unchangedBytes": sum(own["unchanged"]["bytes"] for own in written),
        "outdatedFilesDeleted": removed,
    }


def measurements(scope: Scope) -> Json:
    """The report from `measurementScope` on."""
    inputs = {pack: _Files(scope.inputs[pack]) for pack in sorted(scope.inputs)}
    runs = [
        _Run(a, inputs[a.pack], _kinds(a.scheduled), _kinds(a.up_to_date), _Files(a.changed), _Files(a.unchanged))
        for a in sorted(scope.activities, key=lambda activity: activity.pack)
    ]
    names = sorted({activity.name for activity in scope.activities})
    bakers = [_baker([run for run in runs if run.activity.name == name], scope, True) for name in names]
    packs = [_pack(name, inputs[name], [run for run in runs if run.activity.pack == name], scope) for name in inputs]
    return {
        "measurementScope": {
            "availableInputs": "complete_corpus",
            "outputActivity": "this_run",
            "bakerDetails": "rebuilt_this_run",
            "completeCorpusDetails": scope.complete,
        },
        "totals": _totals(bakers, packs, len(scope.removed)),
        "bakers": bakers,
        "packs": packs,
    }
