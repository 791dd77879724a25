"""Refuses an output folder in which a bake could replace or remove a source."""

import os
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.pipeline.plan import Plan
from gpubake.project.model import Project
from gpubake.project.sources import STATE_FOLDER


def _refuse(project: Project, what: str) -> ConfigError:
    return ConfigError(f"the output folder {project.output} holds {what}; choose another with --output")


def check_inputs(project: Project) -> None:
    output = Path(os.path.realpath(project.output))
    for pack in project.packs:
        for path in (*pack.folders, *pack.archives, *pack.ignored):
            if Path(os.path.realpath(path)).is_relative_to(output):
                raise _refuse(project, f"the input {path}")
    if output in Path(os.path.realpath(project.path)).parent.parents:
        raise _refuse(project, f"the project {project.path}")


def check_sources(project: Project, plan: Plan) -> None:
    """The same for what only a listing shows: links into the output, and an output folder among the sources."""
    output = Path(os.path.realpath(project.output))
    for mount in {mount for files in plan.files for mount in files.mounts}:
        for link in mount.links:
            if Path(link).is_relative_to(output) and Path(link) != output:
                raise _refuse(project, f"{link}, to which a link in the input {mount.path} leads")
        if output.is_relative_to(root := os.path.realpath(mount.path)):
            inside = f"{output.relative_to(root).as_posix()}/"
            for step in (step for step in plan.steps if mount in step.files.mounts):
                if source := next((job.source for job in step.jobs if job.source.startswith(inside)), None):
                    raise _refuse(project, f"the source {step.files.place(source)}")
    if project.path.is_dir() and plan.steps and not plan.steps[0].jobs and not (output / STATE_FOLDER).is_dir():
        raise ConfigError(f"{project.path.resolve()} holds neither a .fomain nor any images")
