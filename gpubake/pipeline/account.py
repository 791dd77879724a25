"""The running account of one bake, from which its report and its result are drawn."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gpubake.bakers.base import Baker
from gpubake.bakers.tally import Tally
from gpubake.pipeline.activity import Activity
from gpubake.pipeline.marker import Marker
from gpubake.pipeline.plan import Plan
from gpubake.pipeline.report import Json, Scope, measurements
from gpubake.pipeline.request import Result
from gpubake.pipeline.state import FULL_REPORT
from gpubake.pipeline.tree import Tree, describe
from gpubake.project.model import Project
from gpubake.project.sources import REPORT
from gpubake.version import __version__


class Account:
    def __init__(self, project: Project, plan: Plan, threads: int, started: float) -> None:
        self._project, self._plan, self._started = project, plan, started
        self._stages = {"plan": time.perf_counter() - started, "sweep": 0.0, "check": 0.0, "bake": 0.0, "engine": 0.0}
        self.own = [Activity(step.pack, step.name, step.baker) for step in plan.steps]  # one a step
        self.others = [Activity(d.pack.name, name) for d in plan.roster.duties for name in (*d.handed, *d.idle)]
        self.overlays: dict[str, Json] = {}
        self.failures = list(plan.failures)  # those that are no one step's
        self.device, self.threads = "CPU", threads

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stages[name] += time.perf_counter() - started

    def all_failures(self) -> list[str]:
        """By file and line."""
        failures = sorted({*self.failures, *(failure for activity in self.own for failure in activity.failures)})
        return sorted(failures, key=lambda text: re.sub(r"\d+", lambda number: number[0].zfill(12), text))

    def _report(self, tree: Tree, marker: Marker, failures: list[str]) -> Json:
        project, roster = self._project, self._plan.roster
        inputs: dict[str, dict[str, int]] = {pack.name: {} for pack in project.packs}
        for pack, files in zip(project.packs, self._plan.files, strict=False):
            inputs[pack.name] |= {name: stat[0] for name, stat in files.stats.items()}
        full = marker.reason != "incremental" and not marker.partial
        measured = measurements(Scope(inputs, self.own + self.others, roster.orders, self.overlays, tree.removed, full))
        return {
            "schemaVersion": 1,
            "status": "failed" if failures else "success",
            "failureMessage": "\n".join(failures),
            "buildHash": marker.text,
            "bakeOutput": project.output.as_posix(),
            "durationMs": round(1000 * (time.perf_counter() - self._started)),
            "mode": {
                "forceRequested": marker.reason == "requested",
                "fullRebuild": full,
                "rebuildReason": marker.reason,
                "singleThread": project.settings.flag("Baking.SingleThreadBaking"),
            },
            **measured,
            "gpubake": {
                "version": __version__,
                "device": self.device,
                "engineProfile": project.profile.name,
                "stages": [{"name": name, "durationMs": round(1000 * s)} for name, s in self._stages.items()],
                **tree.memory.ownership(),
            },
        }

    def close(self, tree: Tree, marker: Marker) -> Result:
        """Write the report."""
        self.failures += tree.failures
        failures, activities = self.all_failures(), self.own + self.others
        report = self._report(tree, marker, failures)
        text = json.dumps(report, indent=2).encode() + b"\n"
        try:
            tree.replace(str(tree.root / REPORT), text)
            if report["mode"]["fullRebuild"] and not failures:
                tree.replace(str(tree.root / FULL_REPORT), text)
        except OSError as error:
            failures.append(describe(error))

        tallies = defaultdict[Baker, Tally](Tally)
        for step, activity in zip(self._plan.steps, self.own, strict=True):
            tallies[step.baker].add(activity.tally)
        notes = [note for baker, tally in tallies.items() if (note := baker.summary(tally))]
        baked = {
            f"{activity.pack}/{name}": reason
            for activity in activities
            for name, reason in activity.scheduled.items()
            if name in activity.changed or name in activity.unchanged
        }
        fresh = sum(len(activity.up_to_date) for activity in activities)
        return Result(tree.root, baked, fresh, tree.removed, failures, self.device, self.threads, notes, report)
