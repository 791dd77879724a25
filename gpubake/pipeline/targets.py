"""`--target`: narrows a bake to some outputs."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from gpubake.bakers.base import Job
from gpubake.pipeline.plan import Plan, Step
from gpubake.pipeline.tree import Tree


def _spellings(target: str, pack: str, folders: Collection[Path]) -> tuple[str, ...]:
    """The paths inside a pack that `target` may mean, each with a slash at both ends."""

    def relative() -> Iterator[str]:
        yield (plain := Path(target.replace("\\", "/")).as_posix())
        yield f"{plain}/".removeprefix(f"{pack}/")
        for folder in map(os.path.realpath, folders):
            if (real := Path(os.path.realpath(target))).is_relative_to(folder):
                yield "/".join(real.relative_to(folder).parts)

    return tuple(f"/{path}/".replace("//", "/") for path in relative())


def select_jobs(steps: list[Step], targets: Collection[str], tree: Tree) -> tuple[list[list[Job]], list[str]]:
    """The jobs of each step that the targets need, and the targets that are no job's source or output."""
    chosen, unmatched = [], list(targets)
    for step in steps:
        jobs: dict[Job, None] = {}
        for target in targets:
            paths = _spellings(target, step.pack, [tree.root / step.pack, *(mount.path for mount in step.files.mounts)])
            own = [j for j in step.jobs if f"/{j.source}/".startswith(paths) or f"/{j.output}/".startswith(paths)]
            own = step.jobs if f"/{step.index_name}/" in paths else own
            jobs |= dict.fromkeys(own)
            unmatched = [other for other in unmatched if other != target or not own]
        if jobs and f"{step.pack}/{step.index_name}" in tree.found:  # to stay true, the index needs every entry
            jobs |= {job: None for job in step.jobs if f"{step.pack}/{job.output}" not in tree.journal.records}
        chosen.append(list(jobs))
    last = max((step.order for step, jobs in zip(steps, chosen, strict=True) if jobs), default=None)
    needed = [bool(unmatched) or (last is not None and step.order < last) for step in steps]  # a later baker may read
    return [step.jobs if whole else jobs for step, jobs, whole in zip(steps, chosen, needed, strict=True)], unmatched


def is_among(target: str, outputs: Collection[str], plan: Plan, tree: Tree) -> bool:
    """Whether a target is one of the engine's `outputs`, or an input of a pack with bakers that are handed over."""
    for duty, files in zip(plan.roster.duties, plan.files, strict=True):
        pack = duty.pack.name
        paths = _spellings(target, pack, [tree.root / pack, *(mount.path for mount in files.mounts)])
        names = [*files.stats, *(path.removeprefix(f"{pack}/") for path in outputs if path.startswith(f"{pack}/"))]
        if duty.handed and any(f"/{name}/".startswith(paths) for name in names):
            return True
    return False
