"""One bake, from the project to the result: it plans, locks the output tree, runs the `phases`, and always reports.

The *plan* lists the bake's steps and their jobs. The *phases* are the sweep, the native bakers, the handed-over bakers,
and the writing of the *build hash*, by which the engine knows the tree as complete. A *refusal* is a `ConfigError` that
ends the bake before any job runs. A *target* is a path to which the caller limits the bake; it is *wrong* if it matches
nothing. A *mount* is an input folder or archive of a pack.
"""

import logging
import os
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

from gpubake.bakers.dependencies import OWN_FILE_DEPENDENCIES
from gpubake.devices import check_device, default_threads, run_on_device
from gpubake.errors import BakeError, Cancelled, ConfigError, UsageError
from gpubake.files.replacing import patiently
from gpubake.pipeline.output_tree.build_hash import BuildHash
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.output_tree.writer import describe_write_error
from gpubake.pipeline.phases import BakePhases, wrong_target_error
from gpubake.pipeline.planning.assignments import Assignments, assign_bakers
from gpubake.pipeline.planning.listing import make_plan
from gpubake.pipeline.planning.output_folder import check_output_against_inputs, check_output_against_sources
from gpubake.pipeline.planning.plan import Plan, empty_plan
from gpubake.pipeline.planning.targets import select_jobs
from gpubake.pipeline.reporting.bake_log import BakeLog
from gpubake.pipeline.reporting.refusal import reporting_refusal
from gpubake.pipeline.request import BakeRequest, Result
from gpubake.project.loading import Project
from gpubake.project.mounts import REPORT, STATE_FOLDER, FolderMount
from gpubake.project.sources import Mounts


class _Planning(NamedTuple):
    """A plan. If the project was refused, the plan is empty, and the bake only reports that."""

    plan: Plan
    refusal: ConfigError | None = None


def _was_folder(tree: OutputTree, pack: str, name: str) -> bool:
    """Whether an earlier bake has read sources below a name in a pack, or has handed any over."""
    from gpubake.pipeline.output_tree.handover_record import read_handover_record  # few bakes need it

    sources = [
        dependency.name
        for path, record in tree.journal.records.items()
        if pack_of(path) == pack
        for dependency in record.dependencies
        if isinstance(dependency, OWN_FILE_DEPENDENCIES)
    ]
    handover = read_handover_record(tree.root)
    if handover:
        sources += (source for inputs in handover.inputs.packs.values() for source in inputs.sources)
    return any(source.startswith(f"{name}/") for source in sources)


def _plan(project: Project, assignments: Assignments, mounts: Mounts) -> _Planning:
    """Make the plan. A `ConfigError` is raised only if a report of it would go into a folder that is not gpubake's."""
    try:
        planning = _Planning(make_plan(project, assignments, mounts))
    except ConfigError as refusal:
        if os.path.exists(project.output) and not os.path.isdir(project.output / STATE_FOLDER):
            raise
        planning = _Planning(empty_plan(project, assignments, mounts), refusal)
    check_output_against_sources(planning.plan)
    return planning


def _plan_and_lock(project: Project, request: BakeRequest, closing: ExitStack) -> tuple[_Planning, OutputTree]:
    """Plan the bake, and then lock the output tree until `closing` closes.

    Planning comes first, so that no output folder is made in a place that is refused.
    """
    check_device(request.device)
    check_output_against_inputs(project)
    assignments = assign_bakers(project, request)
    planning = _plan(project, assignments, Mounts(closing))
    tree = OutputTree(project.output, closing, request.check_cancel)
    # After a wait the sources may have changed. And only the journal can tell whether a broken link was a folder.
    if tree.lock.waited or planning.plan.mounts.has_broken_links():
        planning = _plan(project, assignments, Mounts(closing, partial(_was_folder, tree)))
    return planning, tree


def _warn_of_broken_links(plan: Plan) -> None:
    """Name the broken links among the sources that fail no job and no pack."""
    if not plan.mounts.has_broken_links():
        return
    job_sources = {job.source for step in plan.steps for job in step.jobs}
    for files in plan.pack_files:
        for name in (name for mount in files.mounts for name in mount.broken_links):
            if name in files.stats and name not in job_sources:
                logging.getLogger("gpubake").warning("warning: %s: is a link that leads nowhere", files.place(name))


def _warn_of_unbaked_files(plan: Plan) -> None:
    """Name the files of a plain folder that are no images to the engine. A `.fomain` says itself what is baked."""
    if not plan.project.path.is_dir():
        return
    for step in plan.steps:
        mount = step.files.mounts[0]
        if isinstance(mount, FolderMount) and (len(step.jobs) < len(mount.stats) or mount.private_names):
            from gpubake.project.passed_over import warn_of_unbaked_files

            warn_of_unbaked_files(mount, [job.source for job in step.jobs], plan.project.output)


def _run_and_report(planning: _Planning, request: BakeRequest, tree: OutputTree, log: BakeLog) -> Result:
    """Run the phases, and write the report however they end. Only a wrong target leaves the old report."""
    plan = planning.plan
    # A pack's idle bakers are those that are left out, or cannot be run.
    is_partial = bool(request.targets) or any(assignment.idle for assignment in plan.assignments.packs)
    build_hash = BuildHash(tree, request, is_partial)
    phases = BakePhases(plan, request, tree, log, build_hash)
    try:
        with log.stage("sweep"):
            tree.claim(plan.project.path.resolve().name, [pack.name for pack in plan.project.packs])
        if planning.refusal:
            raise planning.refusal
        selection = select_jobs(plan, request.targets, tree)
        if selection.unmatched_targets and not plan.hands_over:
            raise wrong_target_error(selection.unmatched_targets[0], plan)
        with tree.attempt("removed"):  # so that a bake which is killed leaves no report of success
            patiently(lambda: (tree.root / REPORT).unlink(missing_ok=True), tree.root / REPORT)
        phases.run(selection)
    except UsageError:
        raise
    except OSError as error:
        log.failures.append(describe_write_error(error))
    except BakeError as error:
        log.failures.append(str(error))
    except BaseException as error:
        is_interruption = isinstance(error, KeyboardInterrupt | Cancelled)
        log.failures.append("interrupted" if is_interruption else str(error) or repr(error))
        with suppress(Exception):  # the first failure is the one to tell
            log.finish(tree, build_hash)
        raise
    result = log.finish(tree, build_hash)
    if phases.wrong_targets:
        raise wrong_target_error(phases.wrong_targets[0], plan)
    return result


def bake(project: Project, request: BakeRequest) -> Result:
    """Bake all that is stale. What could not be baked is in the result's `failures`.

    Raises `ConfigError` if the project, an option or the device is wrong, and `Cancelled`.
    """
    started = time.perf_counter()
    with ExitStack() as closing:
        # Reporting a refusal locks the tree, so `opening` must first let go of it if anything is raised.
        with reporting_refusal(project.path, lambda: [project.output]), ExitStack() as opening:
            request = request._replace(force=project.settings.flag("Baking.ForceBaking") or request.force)
            usual_threads = 1 if project.settings.flag("Baking.SingleThreadBaking") else default_threads()
            planning, tree = _plan_and_lock(project, request, opening)
            closing.push(opening.pop_all())
        _warn_of_broken_links(planning.plan)
        _warn_of_unbaked_files(planning.plan)
        log = BakeLog(planning.plan, request.jobs or usual_threads, started)
        return _run_and_report(planning, request, tree, log)


def warm_up(project: Project, device: str) -> None:
    """Load what sprites need, so that `--watch` bakes the first edit as quickly as later ones."""
    if any("Image" in pack.bakers for pack in project.packs):
        from gpubake.bakers.image.baker import ImageBaker

        baker = ImageBaker(project.settings.copy())
        run_on_device(device if baker.uses_kernels else "cpu", "bakers", baker.warm_up)
