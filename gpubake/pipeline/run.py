"""One bake, from the plan to the report."""

import os
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, NoReturn

from gpubake.bakers import BAKERS
from gpubake.devices import check_device, default_threads, run_on_device
from gpubake.errors import BakeError, Cancelled, ConfigError
from gpubake.pipeline.account import Account
from gpubake.pipeline.activity import Task
from gpubake.pipeline.freshness import Earlier, stale_jobs
from gpubake.pipeline.guard import check_inputs, check_sources
from gpubake.pipeline.index import settle_index
from gpubake.pipeline.marker import Marker
from gpubake.pipeline.plan import Plan, make_plan
from gpubake.pipeline.request import Request, Result
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.sweep import sweep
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
        self._workers: Workers | None = None
        self.marker = Marker(tree, request, bool(request.targets or any(duty.idle for duty in self._duties)))

    def run(self) -> None:
        steps, tree, targets, account = self._plan.steps, self._tree, self._request.targets, self._account
        jobs, unmatched = select_jobs(steps, targets, tree) if targets else ([step.jobs for step in steps], [])
        hands_over = any(duty.handed for duty in self._duties) and (unmatched or not targets)
        if unmatched and not hands_over:
            self._refuse_target(unmatched[0])
        self.marker.begin()
        expected = {path for step in steps for path in step.outputs()}
        if not targets:
            account.failures += self._plan.roster.unbaked
            self._sweep(expected, handed_done=False)

        tasks = [task for task in map(Task, steps, jobs, account.own) if task.jobs or not targets]
        orders = sorted({step.order for step in steps})
        for order in (order for order in orders if order <= LAST_ORDER):
            self._run_order(order, tasks)
        engines_hash = self._hand_over(expected, unmatched) if hands_over else None
        for order in (order for order in orders if order > LAST_ORDER):
            self._run_order(order, tasks)

        tree.journal.compact(tree.replace)
        if not account.all_failures():
            self.marker.finish(engines_hash)

    def _refuse_target(self, target: str) -> NoReturn:
        causes = [*self._plan.roster.unbaked, *(failure for step in self._plan.steps for failure in step.failures)]
        raise ConfigError("\n".join([f"--target {target} is no source or output of a baker that runs", *causes]))

    def _sweep(self, expected: set[str], handed_done: bool) -> None:
        with self._account.stage("sweep"):
            waiting: dict[str, set[str]] = {}
            for duty in self._duties:
                for folder in (duty.pack.name, ENGINE_CACHE):
                    waiting.setdefault(folder, set()).update(duty.idle, () if handed_done else duty.handed)
            sweep(self._tree, expected, waiting)
            self._tree.disown(waiting)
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
                settle_index(step, activity, tree, forced)

    def _hand_over(self, native: set[str], targets: list[str]) -> bytes | None:
        """Returns the engine's build hash."""
        from gpubake.pipeline.handover import Handover

        with self._account.stage("engine"):
            handover = Handover(self._project, self._request, self._plan, self._tree, self._account.others)
            handover.run(native, self.marker.forced)
        self._account.overlays = handover.overlays
        self._account.failures += handover.failures
        if handover.failures:
            return None
        if not self._request.targets:
            self._sweep(native | handover.outputs.keys(), handed_done=True)
        for target in targets:
            if not is_among(target, handover.outputs, self._plan, self._tree):
                self._refuse_target(target)
        return handover.build_hash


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
            plan, error = Plan(roster._replace(duties=duties), [], [], [], Mounts(closing)), refusal
        check_sources(project, plan)
        if tree:
            return plan, tree, error
        tree = Tree(project.output, closing, request.check_cancel)
        if not tree.lock.waited:  # else the sources are listed once more
            return plan, tree, error


def bake(project: Project, request: Request) -> Result:
    """Bake all that is stale. What could not be baked is in the result's `failures`."""
    started, settings = time.perf_counter(), project.settings
    request = request._replace(force=settings.flag("Baking.ForceBaking") or request.force)
    threads = 1 if settings.flag("Baking.SingleThreadBaking") else default_threads()
    with ExitStack() as closing:
        plan, tree, error = _prepare(project, request, closing)
        account = Account(project, plan, request.jobs or threads, started)
        run = _Bake(project, request, plan, tree, account)
        try:
            with account.stage("sweep"):
                tree.claim(project.path.resolve().name, [pack.name for pack in project.packs])
                (tree.root / REPORT).unlink(missing_ok=True)
            if error:
                raise error
            run.run()
        except (OSError, BakeError) as failure:
            account.failures.append(describe(failure) if isinstance(failure, OSError) else str(failure))
        except BaseException as failure:
            account.failures.append(
                "interrupted" if isinstance(failure, KeyboardInterrupt | Cancelled) else str(failure)
            )
            with suppress(Exception):  # the first failure is the one to tell
                account.close(tree, run.marker)
            raise
        return account.close(tree, run.marker)


def warm_up(project: Project, device: str) -> None:
    """Load what sprites need, so that the first edit is baked as soon as later ones."""
    if any("Image" in pack.bakers for pack in project.packs):
        baker = BAKERS["Image"](project.settings.copy())
        run_on_device(device if baker.uses_kernels else "cpu", "bakers", baker.warm_up)
