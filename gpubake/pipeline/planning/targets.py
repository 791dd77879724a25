"""`--target`, which narrows a bake to some outputs.

A target is a source, an output or a folder of them. It may be written as a path inside its pack, as `<Pack>/<path>`,
or as a path on the disk.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gpubake.bakers.base import Job
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Plan, Step
from gpubake.project.sources import PackFiles


class JobSelection(NamedTuple):
    """The jobs that a bake is to look at."""

    jobs_by_step: list[list[Job]]  # for each of the plan's steps
    unmatched_targets: list[str]  # those that are no native job's source or output


class _TargetInPack:
    """A target, as the paths inside one pack that it may mean."""

    def __init__(self, target: str, pack: str, files: PackFiles, tree: OutputTree) -> None:
        written = Path(target.replace("\\", "/")).as_posix()
        names = [written, f"{written}/".removeprefix(f"{pack}/")]
        on_disk = Path(os.path.realpath(target))
        # The target may be in the pack's baked folder, or in a *mount*: a folder or archive that has its sources.
        for folder in map(os.path.realpath, [tree.root / pack, *(mount.path for mount in files.mounts)]):
            if on_disk.is_relative_to(folder):
                names.append("/".join(on_disk.relative_to(folder).parts))
        # With a slash at both ends, a name is a prefix of just itself and of what lies below it.
        self._prefixes = tuple(f"/{name}/".replace("//", "/") for name in names)

    def covers(self, name: str) -> bool:
        """Whether a path inside the pack is the target, or lies below it."""
        return f"/{name}/".startswith(self._prefixes)

    def is_exactly(self, name: str) -> bool:
        """Whether a path inside the pack is the target itself."""
        return f"/{name}/" in self._prefixes


def _jobs_for_target(step: Step, target: str, tree: OutputTree) -> list[Job]:
    in_pack = _TargetInPack(target, step.pack, step.files, tree)
    if step.index_name and in_pack.is_exactly(step.index_name):
        return step.jobs
    return [job for job in step.jobs if in_pack.covers(job.source) or in_pack.covers(job.output)]


def select_jobs(plan: Plan, targets: Collection[str], tree: OutputTree) -> JobSelection:
    """Choose the jobs that some targets need. Without any target, that is all of them."""
    if not targets:
        return JobSelection([step.jobs for step in plan.steps], [])

    matched_targets = set()
    jobs_by_step = []
    for step in plan.steps:
        jobs = []
        for target in targets:
            found = _jobs_for_target(step, target, tree)
            jobs += found
            if found:
                matched_targets.add(target)
        if jobs and step.index_path in tree.files:  # to stay true, the index needs an entry of every job
            jobs += [job for job in step.jobs if step.path_of(job) not in tree.journal.records]
        jobs_by_step.append(list(dict.fromkeys(jobs)))
    unmatched = [target for target in targets if target not in matched_targets]

    # A baker may read any output of a lower order, so the steps of lower orders run whole. An unmatched target may
    # belong to the engine's baker, which may read any native output, so then every step runs whole.
    orders = [step.order for step, jobs in zip(plan.steps, jobs_by_step, strict=True) if jobs]
    for number, step in enumerate(plan.steps):
        if unmatched or (orders and step.order < max(orders)):
            jobs_by_step[number] = step.jobs
    return JobSelection(jobs_by_step, unmatched)


def is_engines_target(target: str, engine_outputs: Collection[str], plan: Plan, tree: OutputTree) -> bool:
    """Whether a target is among the outputs of the engine's baker, or the sources of a pack that it works on."""
    for assignment, files in zip(plan.assignments.packs, plan.pack_files, strict=True):
        if assignment.handed:
            prefix = f"{assignment.pack.name}/"
            outputs = [path.removeprefix(prefix) for path in engine_outputs if path.startswith(prefix)]
            in_pack = _TargetInPack(target, assignment.pack.name, files, tree)
            if any(map(in_pack.covers, [*files.stats, *outputs])):
                return True
    return False
