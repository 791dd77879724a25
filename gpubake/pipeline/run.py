"""One bake, from the plan to the report."""

import logging
import os
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from gpubake.bakers.registry import BAKERS
from gpubake.devices import check_device, default_threads, run_on_device
from gpubake.errors import BakeError, Cancelled, ConfigError, UsageError
from gpubake.files.replacing import patiently
from gpubake.pipeline.account import Account
from gpubake.pipeline.activity import Task
from gpubake.pipeline.disk import pack_of
from gpubake.pipeline.freshness import Earlier, stale_jobs
from gpubake.pipeline.guard import check_inputs, check_sources
from gpubake.pipeline.index import settle_index
from gpubake.pipeline.marker import Marker
from gpubake.pipeline.plan import Plan, make_plan
from gpubake.pipeline.recipe import FAILED
from gpubake.pipeline.refusal import refusal_reported
from gpubake.pipeline.request import Request, Result
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.sweep import keep_as_last_good, sweep
from gpubake.pipeline.targets import is_among, select_jobs
from gpubake.pipeline.tree import ENGINE_CACHE, Tree, describe
from gpubake.project.model import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import REPORT, STATE_FOLDER, Mounts

if TYPE_CHECKING:
    from gpubake.pipeline.workers import Workers


class _Bake:
    def __init__(self, project: Project, request: Request, plan: Plan, tree: Tree, account: Account) -> None:
        self._project, self._request, self._plan, self._tree, self._account = project, request, plan, tree, account
        self._duties = plan.roster.duties
        self._jobs = [step.jobs for step in plan.steps]
        self._unmatched: list[str] = []  # the targets that no native baker has
        self.wrong_targets: list[str] = []  # those of them that the engine's bakers turned out not to have either
        self._workers: Workers | None = None
        self.marker = Marker(tree, request, bool(request.targets or any(duty.idle for duty in self._duties)))

    def select(self) -> None:
        """Choose the jobs that `--target` asks for. Raises `UsageError`, before anything is changed, if it is wrong."""
        if self._request.targets:
            self._jobs, self._unmatched = select_jobs(self._plan.steps, self._request.targets, self._tree)
        if self._unmatched and not any(duty.handed for duty in self._duties):
            raise self.wrong_target(self._unmatched[0])

    def wrong_target(self, target: str) -> UsageError:
        causes = [*self._plan.unbaked, *(failure for step in self._plan.steps for failure in step.failures)]
        return UsageError("\n".join([f"--target {target} is no source or output of a baker that runs", *causes]))

    def run(self) -> None:
        steps, tree, targets, account = self._plan.steps, self._tree, self._request.targets, self._account
        hands_over = any(duty.handed for duty in self._duties) and (self._unmatched or not targets)
        tree.trusts_stamps = not self._request.force
        with tree.attempt():
            self.marker.begin()
        expected = {path for step in steps for path in step.outputs()}
        last_good = self._outputs_of_dropped_jobs(expected)
        keep_as_last_good(tree, last_good)
        expected |= last_good
        if not targets:
            account.failures += self._plan.unbaked
            self._sweep(expected, handed_done=False)

        tasks = [
            task for task in map(Task, steps, self._jobs, account.own) if task.jobs or not targets or task.step.shadowed
        ]
        orders = sorted({step.order for step in steps})
        for order in (order for order in orders if order <= LAST_ORDER):
            self._run_order(order, tasks)
        engines_hash = self._hand_over(expected) if hands_over else None
        for order in (order for order in orders if order > LAST_ORDER):
            self._run_order(order, tasks)
        self._finish(engines_hash)

    def _outputs_of_dropped_jobs(self, expected: set[str]) -> set[str]:
        """Where a baker could not list all its jobs, nobody knows which of its old outputs are still wanted."""
        troubled = {(step.pack, step.name) for step in self._plan.steps if step.failures}
        records = self._tree.journal.records if troubled else {}
        return {path for path in records.keys() - expected if (pack_of(path), records[path].baker) in troubled}

    def _finish(self, engines_hash: bytes | None) -> None:
        tree = self._tree
        with tree.attempt():
            tree.journal.compact(tree.replace)
        failures = {*self._account.all_failures(), *tree.failures}
        has_source_failed = bool(failures.difference(self._plan.unbaked))
        if not has_source_failed and not self._request.targets:
            self._note_config()
        if has_source_failed or (self.marker.partial and self._has_earlier_failure()):
            self.marker.withhold()
        elif not failures:
            self.marker.finish(engines_hash)

    def _has_earlier_failure(self) -> bool:
        records = self._tree.journal.records
        return any(record.recipe == FAILED and pack_of(path) in self._tree.claimed for path, record in records.items())

    def _note_config(self) -> None:
        """For a later `pack` that cannot tell from the bakers themselves whether the config has changed."""
        listed = {name for duty in self._duties for name in duty.pack.bakers}
        idle = {name for duty in self._duties for name in duty.idle}
        self._tree.memory.configs |= dict.fromkeys(sorted(listed - idle), self._project.fingerprint())
        self._tree.save_state()

    def _sweep(self, expected: set[str], handed_done: bool) -> None:
        with self._account.stage("sweep"):
            waiting: dict[str, set[str]] = {}
            for duty in self._duties:
                for folder in (duty.pack.name, ENGINE_CACHE):
                    waiting.setdefault(folder, set()).update(duty.idle, () if handed_done else duty.handed)
            sweep(self._tree, expected, waiting)
            self._tree.disown({*waiting, *map(pack_of, self._tree.found if self._tree.failures else ())})
            for duty in self._duties:
                if duty.native or duty.handed:  # the engine makes the folder even for a pack without outputs
                    self._tree.make_folder(duty.pack.name)

    def _run_order(self, order: int, tasks: list[Task]) -> None:
        tree, forced = self._tree, self.marker.forced
        earlier = Earlier(self._plan, tree.root, tree.journal.records, tree.found, order)
        tasks, due = [task for task in tasks if task.step.order == order], []
        with self._account.stage("check"):
            for step, jobs, activity in tasks:
                self._request.check_cancel()
                started = time.perf_counter()
                stale = dict.fromkeys(jobs, forced) if forced else stale_jobs(step, jobs, tree, earlier)
                activity.ran, activity.seconds = True, time.perf_counter() - started
                activity.failures += () if self._request.targets else step.failures
                activity.scheduled = {job.output: reason for job, reason in stale.items()}
                activity.up_to_date = [job.output for job in jobs if job.output not in activity.scheduled]
                due += [Task(step, stale, activity)] if stale else []
        with self._account.stage("bake"):
            if due:
                from gpubake.pipeline.workers import Workers

                self._workers = self._workers or Workers(tree, self._request, self._account)
                self._workers.run(due, earlier)
            for step, _, activity in tasks:
                with tree.attempt():
                    settle_index(step, activity, tree, forced)

    def _hand_over(self, native: set[str]) -> bytes | None:
        """Returns the engine's build hash."""
        from gpubake.pipeline.handover.handover import Handover

        with self._account.stage("engine"):
            handover = Handover(self._project, self._request, self._plan, self._tree, self._account.others)
            handover.run(native, self.marker.forced)
        self._account.overlays = handover.overlays
        self._account.failures += handover.failures
        if handover.failures:
            return None
        if not self._request.targets:
            self._sweep(native | handover.outputs.keys(), handed_done=True)
        self.wrong_targets = [
            target for target in self._unmatched if not is_among(target, handover.outputs, self._plan, self._tree)
        ]
        return handover.build_hash


def _was_folder(tree: Tree, pack: str, source: str) -> bool:
    """Whether an earlier bake has read files below a path in a pack."""
    prefix = f"{source}/"
    for path, record in tree.journal.records.items():
        may_be_of_pack = pack_of(path) == pack or not record.recipe  # the engine's inputs are not recorded by name
        if may_be_of_pack and any(name.startswith(prefix) for name, _, _ in record.reads):
            return True
    return False


def _prepare(project: Project, request: Request, closing: ExitStack) -> tuple[Plan, Tree, ConfigError | None]:
    """The plan, and the locked tree. An error in planning is returned, if there is a tree to report it in."""
    check_device(request.device)
    check_inputs(project)
    roster, tree = make_roster(project, request), None
    while True:
        error = None
        mounts = Mounts(closing, partial(_was_folder, tree)) if tree else Mounts(closing)
        try:
            plan = make_plan(project, roster, mounts)
        except ConfigError as refusal:
            if os.path.exists(project.output) and not os.path.isdir(project.output / STATE_FOLDER):
                raise
            duties = [duty._replace(native=[], handed=[], idle=duty.pack.bakers) for duty in roster.duties]
            plan, error = Plan(roster._replace(duties=duties), [], [], [], mounts, [], []), refusal
        check_sources(project, plan)
        if tree:
            return plan, tree, error
        tree = Tree(project.output, closing, request.check_cancel)
        needs_journal = any(mount.broken_links for mount in mounts.opened.values())
        if not tree.lock.waited and not needs_journal:  # else the sources are listed once more
            return plan, tree, error


def _warn_of_broken_links(plan: Plan) -> None:
    """Those that fail no job and no pack."""
    sources = {job.source for step in plan.steps for job in step.jobs}
    for files in plan.files:
        for name in (name for mount in files.mounts for name in mount.broken_links):
            if name in files.stats and name not in sources:
                logging.getLogger("gpubake").warning("warning: %s: is a link that leads nowhere", files.place(name))


def bake(project: Project, request: Request) -> Result:
    """Bake all that is stale. What could not be baked is in the result's `failures`."""
    started, settings = time.perf_counter(), project.settings
    with ExitStack() as closing:
        with refusal_reported(project.path, lambda: [project.output]), ExitStack() as opening:
            request = request._replace(force=settings.flag("Baking.ForceBaking") or request.force)
            threads = 1 if settings.flag("Baking.SingleThreadBaking") else default_threads()
            plan, tree, error = _prepare(project, request, opening)
            closing.push(opening.pop_all())
        if any(mount.broken_links for mount in plan.mounts.opened.values()):
            _warn_of_broken_links(plan)
        account = Account(project, plan, request.jobs or threads, started)
        run = _Bake(project, request, plan, tree, account)
        try:
            with account.stage("sweep"):
                tree.claim(project.path.resolve().name, [pack.name for pack in project.packs])
            if error:
                raise error
            run.select()
            with tree.attempt("removed"):
                patiently(lambda: (tree.root / REPORT).unlink(missing_ok=True), tree.root / REPORT)
            run.run()
        except UsageError:
            raise
        except (OSError, BakeError) as failure:
            account.failures.append(describe(failure) if isinstance(failure, OSError) else str(failure))
        except BaseException as failure:
            account.failures.append(
                "interrupted" if isinstance(failure, KeyboardInterrupt | Cancelled) else str(failure) or repr(failure)
            )
            with suppress(Exception):  # the first failure is the one to tell
                account.close(tree, run.marker)
            raise
        result = account.close(tree, run.marker)
    if run.wrong_targets:
        raise run.wrong_target(run.wrong_targets[0])
    return result


def warm_up(project: Project, device: str) -> None:
    """Load what sprites need, so that the first edit is baked as soon as later ones."""
    if any("Image" in pack.bakers for pack in project.packs):
        baker = BAKERS["Image"](project.settings.copy())
        run_on_device(device if baker.uses_kernels else "cpu", "bakers", baker.warm_up)
