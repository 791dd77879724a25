"""Turns a project into steps: which baker does which jobs, for which pack, in which order."""

import difflib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpubake.bakers import BAKERS
from gpubake.bakers.base import Baker, Job
from gpubake.errors import BakeError, ConfigError
from gpubake.project.model import Pack, Project
from gpubake.project.sources import Mounts, Source


class Step(NamedTuple):
    """One baker's work on one pack."""

    order: int
    pack: str
    files: Mapping[str, Source]
    baker: Baker
    jobs: list[Job]
    complete: bool = True  # no job was dropped, so its index can be written


class Plan(NamedTuple):
    steps: list[Step]
    failures: list[str]  # found before any job runs


def _unknown_baker(name: str, known: Collection[str]) -> str:
    spellings = {baker.lower(): baker for baker in known}
    close = difflib.get_close_matches(name.lower(), spellings, 1)
    hint = f" (did you mean {spellings[close[0]]}?)" if close else ""
    return f"unknown baker {name!r}{hint}; the engine's bakers are {', '.join(known)}"


def _select(project: Project, only: Collection[str], skip: Collection[str]) -> list[tuple[Pack, list[str]]]:
    """Each pack with the names of the bakers to run on it."""
    known = project.profile.baker_orders
    listed = {name for pack in project.packs for name in pack.bakers}
    for name in (*only, *skip):
        if name not in known and name not in listed:
            raise ConfigError(f"the command line: {_unknown_baker(name, known)}")
    selected = []
    for pack in project.packs:
        names = [name for name in pack.bakers if name not in skip and (name in only or not only)]
        for name in names:
            if name not in known:
                raise ConfigError(
                    f"{pack.place}: pack {pack.name}: {_unknown_baker(name, known)}. "
                    f"If it is the game's own, leave it out with --skip {name}"
                )
        selected.append((pack, [name for name in known if name in names]))
    return selected


def _check_output(project: Project) -> None:
    """Refuse a layout in which an output could replace a source."""
    inputs = {path: Path(os.path.realpath(path)) for pack in project.packs for path in (*pack.folders, *pack.archives)}
    for folder in (project.output, *(project.output / pack.name for pack in project.packs)):
        real = os.path.realpath(folder)
        for path, real_input in inputs.items():
            if real_input.is_relative_to(real):
                raise ConfigError(f"the output folder {folder} holds the input {path}; choose another with --output")


def _check_sources(project: Project, steps: list[Step]) -> None:
    """Refuse to make a bake tree of a folder of sources: later scans would pass over it."""
    output = Path(os.path.realpath(project.output))
    for step in steps:
        for mount in {step.files[job.source].mount for job in step.jobs}:
            if output.is_relative_to(root := os.path.realpath(mount.path)):
                inside = f"{output.relative_to(root).as_posix()}/"
                if source := next((job.source for job in step.jobs if job.source.startswith(inside)), None):
                    raise ConfigError(
                        f"the output folder {project.output} holds the source {step.files[source]}; "
                        "choose another with --output"
                    )
    if project.path.is_dir() and steps and not steps[0].jobs:
        raise ConfigError(f"{project.path.resolve()} holds neither a .fomain nor any images")


def _claims(step: Step) -> Iterator[tuple[str, Job | None]]:
    """Each output of a step, with its job or None for the index. In lower case, since Windows ignores case."""
    yield from ((f"{step.pack}/{job.output}".lower(), job) for job in step.jobs)
    if step.jobs and (index := step.baker.index_name(step.pack)):
        yield f"{step.pack}/{index}".lower(), None


def _drop_clashes(steps: list[Step], failures: list[str]) -> list[Step]:
    """Fail the jobs whose outputs have one name."""
    claimed = Counter(output for step in steps for output, _ in _claims(step))
    rivals: dict[str, list[str]] = {}
    kept = []
    for step in steps:
        lost = {job: output for output, job in _claims(step) if claimed[output] > 1}
        for job, output in lost.items():
            rivals.setdefault(output, []).append(str(step.files[job.source]) if job else f"the index of {step.pack}")
        kept.append(step._replace(jobs=[job for job in step.jobs if job not in lost], complete=not lost))
    for output, sources in rivals.items():
        failures.append(f"{' and '.join(sorted(sources))}: would be baked to one name, {output}; keep only one")
    return kept


def make_plan(project: Project, mounts: Mounts, only: Collection[str], skip: Collection[str]) -> Plan:
    """Raises `ConfigError` for whatever is wrong with the project as a whole. Writes nothing."""
    _check_output(project)
    selected = _select(project, only, skip)
    wanted = dict.fromkeys(name for _, names in selected for name in names)
    bakers = {name: BAKERS[name](project.settings) for name in wanted if name in BAKERS}

    failures = [
        f"{project.path}: gpubake has no {name} baker, so its files in "
        f"{', '.join(pack.name for pack, names in selected if name in names)} are not baked; "
        f"bake them with the engine's baker, and leave them out here with --skip {name}"
        for name in wanted
        if name not in bakers
    ]
    steps = []
    for pack, names in selected:
        if native := [name for name in names if name in bakers]:
            try:
                files = mounts.files_of(pack)
            except BakeError as error:
                failures.append(str(error))
                continue
            for name in native:
                order = project.profile.baker_orders[name]
                steps.append(Step(order, pack.name, files, bakers[name], list(bakers[name].jobs(files))))
    _check_sources(project, steps)
    steps = _drop_clashes(sorted(steps, key=lambda step: step.order), failures)
    return Plan(steps, failures)
