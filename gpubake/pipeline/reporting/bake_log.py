"""Collects what each phase of a bake does, and at the end turns that into the report and the `Result`.

The *report* is a JSON file in the output tree. An *activity* is the outcome of one baker's work on one pack.
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gpubake.bakers.base import Baker
from gpubake.bakers.tally import Tally
from gpubake.pipeline.output_tree.build_hash import BuildHash
from gpubake.pipeline.output_tree.state import FULL_REPORT
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.output_tree.writer import describe_write_error
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.reporting.activity import Activity
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.pipeline.reporting.measurements import ReportData, describe_measurements
from gpubake.pipeline.request import Result
from gpubake.project.mounts import REPORT
from gpubake.version import __version__


def encode_report(report: Json) -> bytes:
    """The content of a report's file."""
    return json.dumps(report, indent=2).encode() + b"\n"


def _with_padded_numbers(text: str) -> str:
    """A sort key by which line 9 comes before line 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), text)


class BakeLog:
    """The activities, failures and times of one bake."""

    def __init__(self, plan: Plan, threads: int, started: float) -> None:
        """`started` is when the bake began, by `time.perf_counter`. The time until now counts as planning."""
        self._plan = plan
        self._started = started
        self._stage_seconds = dict.fromkeys(("plan", "sweep", "check", "bake", "engine", "cache"), 0.0)
        self._stage_seconds["plan"] = time.perf_counter() - started
        self.threads = threads
        self.device = "CPU"  # the name of the GPU, once one has been used
        self.failures = list(plan.pack_failures)  # those that are no one step's
        self.cache_counts: dict[str, int] | None = None  # of the outputs `fetched` and `stored`; None without a cache
        self.engine_entries: dict[str, Json] = {}  # from the report of the engine's baker, by `<Pack>/<baker>`

        self.step_activities = [Activity(step.pack, step.baker_name, step.baker) for step in plan.steps]
        """One for each of the plan's steps."""

        self.foreign_activities = [
            Activity(assignment.pack.name, name)
            for assignment in plan.assignments.packs
            for name in (*assignment.handed, *assignment.idle)
        ]
        """One for each baker of each pack that is handed over, or that nobody runs."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """A context whose time counts for one of the report's stages."""
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stage_seconds[name] += time.perf_counter() - started

    def all_failures(self) -> list[str]:
        """Every failure so far, once each, by file and line."""
        failures = {*self.failures, *(failure for activity in self.step_activities for failure in activity.failures)}
        return sorted(sorted(failures), key=_with_padded_numbers)

    def _source_sizes(self) -> dict[str, dict[str, int]]:
        packs = self._plan.project.packs
        sizes: dict[str, dict[str, int]] = {pack.name: {} for pack in packs}
        for pack, files in zip(packs, self._plan.pack_files, strict=True):
            sizes[pack.name] |= {name: stat.size for name, stat in files.stats.items()}
        return sizes

    def _make_report(self, tree: OutputTree, build_hash: BuildHash, failures: list[str]) -> Json:
        project = self._plan.project
        is_full_rebuild = build_hash.rebuild_reason != "incremental" and not build_hash.is_partial
        data = ReportData(
            source_sizes=self._source_sizes(),
            activities=self.step_activities + self.foreign_activities,
            orders=self._plan.assignments.orders,
            engine_entries=self.engine_entries,
            removed=tree.removed,
            is_full_rebuild=is_full_rebuild,
        )
        measurements = describe_measurements(data)
        stages = [{"name": name, "durationMs": round(1000 * seconds)} for name, seconds in self._stage_seconds.items()]
        return {
            "schemaVersion": 1,
            "status": "failed" if failures else "success",
            "failureMessage": "\n".join(failures),
            "buildHash": build_hash.text,
            "bakeOutput": project.output.as_posix(),
            "durationMs": round(1000 * (time.perf_counter() - self._started)),
            "mode": {
                "forceRequested": build_hash.rebuild_reason == "requested",
                "fullRebuild": is_full_rebuild,
                "rebuildReason": build_hash.rebuild_reason,
                "singleThread": project.settings.flag("Baking.SingleThreadBaking"),
            },
            **measurements,
            "gpubake": {
                "version": __version__,
                "device": self.device,
                "engineProfile": project.profile.name,
                "previousBuildHash": build_hash.previous_text,
                "cache": self.cache_counts,
                "stages": stages,
                **tree.state.ownership(),
            },
        }

    def _summaries(self) -> list[str]:
        """What each native baker has to say of its work on all packs."""
        tallies = defaultdict[Baker, Tally](Tally)
        for step, activity in zip(self._plan.steps, self.step_activities, strict=True):
            tallies[step.baker].add(activity.tally)
        summaries = (baker.summary(tally) for baker, tally in tallies.items())
        return [summary for summary in summaries if summary]

    def finish(self, tree: OutputTree, build_hash: BuildHash) -> Result:
        """Write the report into the tree, and return the bake's result.

        `build_hash` tells which build of the engine the tree is baked for, and why it was rebuilt in full, if it was.
        """
        self.failures += tree.failures
        failures = self.all_failures()
        report = self._make_report(tree, build_hash, failures)
        content = encode_report(report)
        try:
            tree.write_file(tree.root / REPORT, content)
            if report["mode"]["fullRebuild"] and not failures:
                tree.write_file(tree.root / FULL_REPORT, content)
        except OSError as error:
            failures.append(describe_write_error(error))

        activities = self.step_activities + self.foreign_activities
        baked = {
            f"{activity.pack}/{name}": reason
            for activity in activities
            for name, reason in activity.scheduled.items()
            if name in activity.changed or name in activity.unchanged
        }
        return Result(
            output=tree.root,
            baked=baked,
            up_to_date=sum(len(activity.up_to_date) for activity in activities),
            removed=tree.removed,
            failures=failures,
            device=self.device,
            threads=self.threads,
            notes=self._summaries(),
            report=report,
            from_cache=self.cache_counts["fetched"] if self.cache_counts else 0,
        )
