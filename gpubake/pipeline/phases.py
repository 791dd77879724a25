"""Leads a planned bake through its phases: the sweep, the native bakers by order, the handover, and the build hash.

The words that this module uses:

    handover      the run of the engine's baker, for the bakers that are handed over
    build hash    the file by which the engine knows an output tree as complete, and as baked for its build
    target        a source or an output that `--target` names. With targets, only their jobs run, and no sweep runs
    idle          said of a baker that nobody runs in a pack
    last good     said of an old output whose job has failed since. It stays in the tree, but is stale
    activity      the notes on one step that go into the report
"""

import logging
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from gpubake.bakers.base import Job
from gpubake.errors import UsageError
from gpubake.pipeline.baking.index import update_index
from gpubake.pipeline.output_tree.build_hash import BuildHash
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.sweep import keep_as_last_good, sweep
from gpubake.pipeline.output_tree.tree import ENGINE_CACHE, OutputTree
from gpubake.pipeline.planning.plan import Plan, Step
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.planning.targets import JobSelection, is_engines_target
from gpubake.pipeline.reporting.activity import StepWork
from gpubake.pipeline.reporting.bake_log import BakeLog
from gpubake.pipeline.request import BakeRequest
from gpubake.pipeline.staleness.jobs import StalenessCheck
from gpubake.project.profile import LAST_ORDER

if TYPE_CHECKING:
    from gpubake.bakers.views import Views
    from gpubake.pipeline.baking.cache_use import CacheUse
    from gpubake.pipeline.baking.scheduler import Scheduler
    from gpubake.pipeline.handover.head_start import HeadStart


def wrong_target_error(target: str, plan: Plan) -> UsageError:
    """The error for a `--target` that matches nothing. It also has the failures that may have hidden the target."""
    message = f"--target {target} is no source or output of a baker that runs"
    return UsageError("\n".join([message, *plan.unbaked, *plan.listing_failures()]))


def _explain(step: Step, job: Job, reason: str) -> str:
    """Why a job runs, for `--explain`, with whatever a user has chosen for that job alone."""
    remark = step.baker.describe_argument(step.pack, job)
    return f"{reason} ({remark})" if remark else reason


class BakePhases:
    """The phases of one bake that change the output tree. What they do, and what fails, goes into the log."""

    def __init__(self, plan: Plan, request: BakeRequest, tree: OutputTree, log: BakeLog, build_hash: BuildHash) -> None:
        self._plan = plan
        self._request = request
        self._tree = tree
        self._log = log
        self._build_hash = build_hash
        self._cache_use: CacheUse | None = None  # made, and imported, when there is first something to bake
        self._scheduler: Scheduler | None = None  # likewise
        self._head_start: HeadStart | None = None
        self._may_start_scripts = plan.hands_over and not request.targets
        self._closing = ExitStack()
        self.wrong_targets: list[str] = []  # the targets that not even the engine's bakers turned out to have

    def run(self, selection: JobSelection) -> None:
        """Bring the selected outputs up to date."""
        try:
            with self._closing:
                self._run_phases(selection)
        finally:
            self._scheduler = None  # it refers back to this object, which would keep the whole plan in memory

    def _run_phases(self, selection: JobSelection) -> None:
        has_targets = bool(self._request.targets)
        self._tree.trusts_stamps = not self._request.force
        with self._tree.attempt():
            self._build_hash.begin()

        native_outputs = self._outputs_to_keep()
        if not has_targets:
            self._report_unbaked()
            self._sweep(native_outputs, engine_has_run=False)

        works = map(StepWork, self._plan.steps, selection.jobs_by_step, self._log.step_activities)
        # With targets, a step without selected jobs is left out, unless its index lists what other steps bake.
        selected = [work for work in works if work.jobs or work.step.hidden_steps or not has_targets]
        self._run_orders([work for work in selected if work.step.order <= LAST_ORDER])
        engines_hash = None
        if self._plan.hands_over and (selection.unmatched_targets or not has_targets):
            engines_hash = self._hand_over(native_outputs, selection.unmatched_targets)
        self._run_orders([work for work in selected if work.step.order > LAST_ORDER])  # those that packages add

        with self._tree.attempt():
            self._tree.journal.compact(self._tree.write_file)
        self._settle_build_hash(engines_hash)
        self._fill_cache()

    def _report_unbaked(self) -> None:
        """Fail the bakers that have nobody to run them. If a tool is missing, say so before any long work too."""
        self._log.failures += self._plan.unbaked
        if self._plan.blocked_steps and any(step.jobs for step in self._plan.steps):
            for message in self._plan.unbaked:
                logging.getLogger("gpubake").warning("warning: %s", message)

    def _outputs_to_keep(self) -> set[str]:
        """The planned outputs, and the last good ones of each step that could not list all its jobs.

        Nobody knows which of such a step's old outputs are still wanted.
        """
        planned = {path for step in self._plan.steps for path in step.outputs()}
        troubled = {(step.pack, step.baker_name) for step in self._plan.steps if step.failures}
        if not troubled:
            return planned
        records = self._tree.journal.records
        last_good = {path for path in records.keys() - planned if (pack_of(path), records[path].baker) in troubled}
        keep_as_last_good(self._tree, last_good)
        return planned | last_good

    def _sweep(self, expected: set[str], engine_has_run: bool) -> None:
        """Sweep the tree of all but the expected outputs, and those of the bakers that have not run."""
        with self._log.stage("sweep"):
            bakers_not_run: dict[str, set[str]] = {}
            for assignment in self._plan.assignments.packs:
                bakers = assignment.idle if engine_has_run else assignment.idle + assignment.handed
                for folder in (assignment.pack.name, ENGINE_CACHE):
                    bakers_not_run.setdefault(folder, set()).update(bakers)
            sweep(self._tree, expected, bakers_not_run)

            packs = set(bakers_not_run)
            if self._tree.failures:  # a pack that the config has lost may still have a file that could not be removed
                packs.update(map(pack_of, self._tree.files))
            self._tree.disown_packs_except(packs)

            for assignment in self._plan.assignments.packs:
                # The engine makes the folder even for a pack without outputs.
                if assignment.native or assignment.handed:
                    self._tree.make_folder(assignment.pack.name)

    def _run_orders(self, works: list[StepWork]) -> None:
        """Check and bake some steps, one order after another, since a job may read the outputs of lower orders."""
        for order in sorted({work.step.order for work in works}):
            of_order = [work for work in works if work.step.order == order]
            views = BakedResources(self._plan, self._tree.journal.records, self._tree.files, order).views
            with self._log.stage("check"):
                stale_parts = [self._stale_part(work, views) for work in of_order]
            with self._log.stage("bake"):
                self._bake([work for work in stale_parts if work.jobs], views)
                for work in of_order:
                    with self._tree.attempt():
                        update_index(work.step, work.activity, self._tree, self._build_hash.why_forced)

    def _stale_part(self, work: StepWork, views: "Views") -> StepWork:
        """The jobs of a step that must run. Its activity is told which those are, and why."""
        self._request.check_cancel()
        started = time.perf_counter()
        if self._build_hash.why_forced:
            reasons = dict.fromkeys(work.jobs, self._build_hash.why_forced)
        else:
            reasons = StalenessCheck(work.step, self._tree, views).stale_jobs(work.jobs)

        activity = work.activity
        activity.has_run = True
        activity.seconds = time.perf_counter() - started
        activity.scheduled = {job.output: _explain(work.step, job, reason) for job, reason in reasons.items()}
        activity.up_to_date = [job.output for job in work.jobs if job.output not in activity.scheduled]
        if not self._request.targets:
            activity.failures += work.step.failures
        return work._replace(jobs=reasons)

    def _use_cache(self) -> "CacheUse | None":
        """The bake's use of the shared cache, if it has one."""
        if self._request.cache and not self._cache_use:
            from gpubake.pipeline.baking.cache_use import CacheUse

            self._cache_use = CacheUse(self._request.cache, self._plan.project)
        return self._cache_use

    def _fill_cache(self) -> None:
        """Store in the shared cache what it lacked."""
        if self._request.cache:
            with self._log.stage("cache"):
                use = self._cache_use
                counts = {"fetched": use.fetched_count, "stored": use.finish(self._log.threads)} if use else {}
                self._log.cache_counts = {"fetched": 0, "stored": 0, **counts}

    def _make_scheduler(self) -> "Scheduler":
        from gpubake.pipeline.baking.scheduler import Scheduler

        cached_jobs = None
        cache_use = self._use_cache()
        if cache_use:
            from gpubake.pipeline.baking.cached_jobs import CachedJobs

            cached_jobs = CachedJobs(cache_use, self._tree, is_forced=self._request.force)
        scheduler = Scheduler(
            self._tree, self._request, self._log, cached_jobs, self._start_scripts, self._is_compiling
        )
        return self._closing.enter_context(closing(scheduler))

    def _is_compiling(self) -> bool:
        """Whether the scripts' head start is still running."""
        return self._head_start is not None and self._head_start.is_running

    def _start_scripts(self, order: int) -> None:
        """Give stale scripts a head start, now that the native bakers of an order have long work before them."""
        if not self._may_start_scripts or order <= self._plan.assignments.orders["Metadata"]:
            return
        from gpubake.pipeline.handover.handover import Handover
        from gpubake.pipeline.handover.head_start import HeadStart, can_have_head_start

        self._may_start_scripts = False
        if can_have_head_start(self._plan):
            handover = Handover(self._plan, self._request, self._tree, [])
            metadata = handover.metadata_for_stale_scripts(self._build_hash.why_forced)
            if metadata:
                self._head_start = HeadStart(self._plan, self._request, self._tree, metadata)
                self._closing.callback(self._head_start.close)

    def _bake(self, works: list[StepWork], views: "Views") -> None:
        if works:
            self._scheduler = self._scheduler or self._make_scheduler()
            self._scheduler.run(works, views)

    def _hand_over(self, native_outputs: set[str], unmatched_targets: list[str]) -> bytes | None:
        """Run the handover phase. Returns the build hash of the engine's baker, if all went well."""
        from gpubake.pipeline.handover.handover import Handover

        self._may_start_scripts = False
        with self._log.stage("engine"):
            handover = Handover(self._plan, self._request, self._tree, self._log.foreign_activities)
            finish_head_start = self._head_start.finish if self._head_start else None
            handover.run(native_outputs, self._build_hash.why_forced, self._use_cache, finish_head_start)
        self._log.engine_entries = handover.report_entries
        self._log.failures += handover.failures
        if handover.failures:
            return None
        if not self._request.targets:
            self._sweep(native_outputs | handover.outputs.keys(), engine_has_run=True)
        self.wrong_targets = [
            target
            for target in unmatched_targets
            if not is_engines_target(target, handover.outputs, self._plan, self._tree)
        ]
        return handover.build_hash

    def _settle_build_hash(self, engines_hash: bytes | None) -> None:
        """Mark the tree as complete, or as failed. A baker that has nobody to run it makes it neither."""
        failures = {*self._log.all_failures(), *self._tree.failures}
        has_source_failed = bool(failures.difference(self._plan.unbaked))
        if not has_source_failed and not self._request.targets:
            self._record_config()
        if has_source_failed or (self._build_hash.is_partial and self._has_last_good_outputs()):
            self._build_hash.withhold()
        elif not failures:
            self._build_hash.finish(engines_hash)

    def _has_last_good_outputs(self) -> bool:
        """Whether a job has failed in an earlier bake, and has not succeeded since."""
        records = self._tree.journal.records
        return any(record.has_failed and pack_of(path) in self._tree.claimed_packs for path, record in records.items())

    def _record_config(self) -> None:
        """Note the config for each baker that ran in all its packs. `pack` compares it where it cannot ask a baker."""
        assignments = self._plan.assignments.packs
        listed = {name for assignment in assignments for name in assignment.pack.bakers}
        idle = {name for assignment in assignments for name in assignment.idle}
        self._tree.state.config_of_baker |= dict.fromkeys(sorted(listed - idle), self._plan.project.fingerprint())
        self._tree.save_state()
