"""One bake, from the plan to the report."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from gpubake import __version__
from gpubake.bakers.base import Job
from gpubake.bakers.tally import Tally
from gpubake.devices import check_device, usable_cores
from gpubake.errors import BakeError, Cancelled, ConfigError
from gpubake.pipeline.activity import Activity
from gpubake.pipeline.freshness import Earlier, stale_jobs
from gpubake.pipeline.guard import check_inputs, check_sources
from gpubake.pipeline.index import settle_index
from gpubake.pipeline.marker import Marker
from gpubake.pipeline.plan import Plan, Step, make_plan
from gpubake.pipeline.report import Json, Scope, measurements
from gpubake.pipeline.request import Request, Result
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.sweep import sweep
from gpubake.pipeline.targets import select_jobs, spellings
from gpubake.pipeline.tree import ENGINE_CACHE, Tree, describe
from gpubake.project.model import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import REPORT, STATE_FOLDER, Mounts

if TYPE_CHECKING:
    from gpubake.pipeline.workers import Workers

_THREADS = 12  # the most by default: a quarter of a bake holds the GIL, so more would add memory and little speed
_FORCED = {"requested": "the bake is forced", "build_hash_changed": "the build hash changed"}


class _Bake:
    def __init__(self, project: Project, request: Request, plan: Plan, tree: Tree, started: float) -> None:
        self._project, self._request, self._plan, self._tree, self._started = project, request, plan, tree, started
        self._stages = {"plan": time.perf_counter() - started, "sweep": 0.0, "check": 0.0, "bake": 0.0, "engine": 0.0}
        self._single = project.settings.flag("Baking.SingleThreadBaking")
        self._threads = request.jobs or (1 if self._single else min(usable_cores(), _THREADS))
        self._workers: Workers | None = None
        self._duties = duties = plan.roster.duties
        self._own = [Activity(step.pack, step.name, step.baker) for step in plan.steps]
        self._others = [Activity(duty.pack.name, name) for duty in duties for name in (*duty.handed, *duty.idle)]
        self._overlays: dict[str, Json] = {}
        self._partial = bool(request.targets or any(duty.idle for duty in duties))
        self._marker = Marker(tree, request.build_hash)
        self._reason = self._marker.rebuild_reason(request.force)
        # Without a journal every job is stale anyway, each for a reason of its own.
        unmarked = self._reason == "missing_build_hash" and tree.journal.records
        self._forced = "the tree has no build hash" if unmarked else _FORCED.get(self._reason)
        self.failures = list(plan.failures)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stages[name] += time.perf_counter() - started

    def begin(self) -> None:
        with self._stage("sweep"):
            self._tree.claim(self._project.path.resolve().name, [pack.name for pack in self._project.packs])
            (self._tree.root / REPORT).unlink(missing_ok=True)

    def run(self) -> None:
        steps, tree, targets = self._plan.steps, self._tree, self._request.targets
        jobs, unmatched = select_jobs(steps, targets, tree) if targets else ([step.jobs for step in steps], [])
        hands_over = any(duty.handed for duty in self._duties) and (unmatched or not targets)
        if unmatched and not hands_over:
            self._refuse_targets(unmatched)
        self._marker.begin(self._partial)
        expected = {path for step in steps for path in step.outputs()}
        if not targets:
            self.failures += self._plan.roster.unbaked
            self._sweep(expected, handed_done=False)

        work = [task for task in zip(steps, jobs, self._own, strict=True) if task[1] or not targets]
        orders, engines_marker = sorted({step.order for step in steps}), None
        for order in (order for order in orders if order <= LAST_ORDER):
            self._run_order(order, work)
        if hands_over:
            engines_marker = self._hand_over(expected, unmatched)
        for order in (order for order in orders if order > LAST_ORDER):
            self._run_order(order, work)

        tree.journal.compact(tree.replace)
        if not self._all_failures():
            self._marker.finish(engines_marker, self._partial)

    def _refuse_targets(self, targets: list[str]) -> None:
        causes = [*self._plan.roster.unbaked, *(failure for step in self._plan.steps for failure in step.failures)]
        raise ConfigError("\n".join([f"--target {targets[0]} is no source or output of a baker that runs", *causes]))

    def _sweep(self, expected: set[str], handed_done: bool) -> None:
        with self._stage("sweep"):
            waiting: dict[str, set[str]] = {ENGINE_CACHE: set()}
            for duty in self._duties:
                for folder in (duty.pack.name, ENGINE_CACHE):
                    waiting.setdefault(folder, set()).update(duty.idle, () if handed_done else duty.handed)
            sweep(self._tree, expected, waiting)
            self._tree.disown(waiting)
            for duty in self._duties:
                if duty.native or duty.handed:  # the game expects the folder, even if it is empty
                    self._tree.make_folder(duty.pack.name)

    def _run_order(self, order: int, work: list[tuple[Step, list[Job], Activity]]) -> None:
        tree, earlier, tasks = self._tree, Earlier(self._tree, order), []
        work = [task for task in work if task[0].order == order]
        with self._stage("check"):
            for step, jobs, activity in work:
                self._request.check_cancel()
                started = time.perf_counter()
                stale = dict.fromkeys(jobs, self._forced) if self._forced else stale_jobs(step, jobs, tree, earlier)
                activity.ran, activity.seconds = True, time.perf_counter() - started
                activity.failures += () if self._request.targets else step.failures
                activity.scheduled = {job.output: reason for job, reason in stale.items()}
                activity.up_to_date = [job.output for job in jobs if job.output not in activity.scheduled]
                tasks += [(step, stale, activity)] if stale else []
        with self._stage("bake"):
            if tasks:
                from gpubake.pipeline.workers import Task, Workers

                self._workers = self._workers or Workers(tree, self._request, self._threads)
                self._workers.run(list(map(Task._make, tasks)), earlier)
            for step, _, activity in work:
                settle_index(step, activity, tree, self._forced)

    def _hand_over(self, native: set[str], targets: list[str]) -> bytes | None:
        """Returns the engine's build hash."""
        from gpubake.pipeline.handover import Handover

        with self._stage("engine"):
            handover = Handover(self._project, self._request, self._plan, self._tree, self._others)
            handover.run(native, self._forced)
        self._overlays = handover.overlays
        self.failures += handover.failures
        if handover.failures:
            return None
        if not self._request.targets:
            self._sweep(native | handover.outputs.keys(), handed_done=True)
        made = [path.partition("/") for path in handover.outputs]
        for target in targets:
            if not any(f"/{n}/".startswith(spellings(target, pack, [self._tree.root / pack])) for pack, _, n in made):
                self._refuse_targets([target])
        return handover.build_hash

    def _all_failures(self) -> list[str]:
        return sorted({*self.failures, *(failure for activity in self._own for failure in activity.failures)})

    def _report(self, device: str, failures: list[str]) -> Json:
        inputs: dict[str, dict[str, int]] = {duty.pack.name: {} for duty in self._duties}
        for duty, files in zip(self._duties, self._plan.files, strict=False):
            inputs[duty.pack.name] |= {name: stat[0] for name, stat in files.stats.items()}
        full = self._reason != "incremental" and not self._partial
        activities = self._own + self._others
        scope = Scope(inputs, activities, self._plan.roster.orders, self._overlays, self._tree.removed, full)
        return {
            "schemaVersion": 1,
            "status": "failed" if failures else "success",
            "failureMessage": "\n".join(failures),
            "buildHash": self._marker.text,
            "bakeOutput": self._project.output.as_posix(),
            "durationMs": round(1000 * (time.perf_counter() - self._started)),
            "mode": {
                "forceRequested": self._request.force,
                "fullRebuild": full,
                "rebuildReason": self._reason,
                "singleThread": self._single,
            },
            **measurements(scope),
            "gpubake": {
                "version": __version__,
                "device": device,
                "engineProfile": self._project.profile.name,
                "stages": [{"name": name, "durationMs": round(1000 * s)} for name, s in self._stages.items()],
                **self._tree.deed(),
            },
        }

    def finish(self) -> Result:
        """Write the report."""
        device = self._workers.device.name if self._workers and self._workers.device else "CPU"
        failures, activities = self._all_failures(), self._own + self._others
        report = self._report(device, failures)
        text = json.dumps(report, indent=2).encode() + b"\n"
        try:
            for name in [REPORT] + ["Baking.full.report.json"] * (report["mode"]["fullRebuild"] and not failures):
                self._tree.replace(str(self._tree.root / name), text)
        except OSError as error:
            failures.append(describe(error))

        tallies = {activity.baker: Tally() for activity in self._own if activity.baker}
        for activity in self._own:
            tallies[activity.baker].add(activity.tally)  # type: ignore[index]
        notes = [note for baker, tally in tallies.items() if (note := baker.summary(tally))]
        baked = {
            f"{activity.pack}/{name}": reason
            for activity in activities
            for name, reason in activity.scheduled.items()
            if name in activity.changed or name in activity.unchanged
        }
        fresh, removed = sum(len(activity.up_to_date) for activity in activities), self._tree.removed
        return Result(self._project.output, baked, fresh, removed, failures, device, self._threads, notes, report)


def _prepare(project: Project, request: Request, closing: ExitStack) -> tuple[Plan, Tree, ConfigError | None]:
    """The plan, and the locked tree. An error in planning is returned, if there is a tree to report it in."""
    check_device(request.device)
    check_inputs(project)
    roster, tree = make_roster(project, request), None
    while True:
        error = None
        try:
            plan = make_plan(project, roster, Mounts(closing))
        except ConfigError as refusal:
            if os.path.exists(project.output) and not os.path.isdir(project.output / STATE_FOLDER):
                raise
            duties = [duty._replace(native=[], handed=[], idle=duty.pack.bakers) for duty in roster.duties]
            plan, error = Plan(roster._replace(duties=duties), [], [], []), refusal
        check_sources(project, plan)
        if tree:
            return plan, tree, error
        tree = Tree(project.output, closing, request.check_cancel)
        if not tree.lock.waited:  # else the sources are listed once more
            return plan, tree, error


def bake(project: Project, request: Request) -> Result:
    """Bake all that is stale. What could not be baked is in the result's `failures`."""
    started = time.perf_counter()
    request = request._replace(force=request.force or project.settings.flag("Baking.ForceBaking"))
    with ExitStack() as closing:
        plan, tree, error = _prepare(project, request, closing)
        run = _Bake(project, request, plan, tree, started)
        try:
            run.begin()
            if error:
                raise error
            run.run()
        except OSError as failure:
            run.failures.append(describe(failure))
        except BakeError as failure:
            run.failures.append(str(failure))
        except BaseException as failure:
            run.failures.append("interrupted" if isinstance(failure, KeyboardInterrupt | Cancelled) else str(failure))
            with suppress(Exception):
                run.finish()
            raise
        return run.finish()
