"""Refuses an output folder in which a bake could replace or remove a source. Each check raises `ConfigError`."""

import os
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.pipeline.planning.plan import Plan
from gpubake.project.loading import Project
from gpubake.project.mounts import STATE_FOLDER, Mount


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _refusal(project: Project, what: str) -> ConfigError:
    return ConfigError(f"the output folder {project.output} holds {what}; choose another with --output")


def check_output_against_inputs(project: Project) -> None:
    """Refuse an output folder that holds an input folder, an archive, or the project's own folder."""
    output = _real(project.output)
    for pack in project.packs:
        for path in (*pack.folders, *pack.archives, *pack.ignored_folders):
            if _real(path).is_relative_to(output):
                raise _refusal(project, f"the input {path}")
    if output in _real(project.path).parent.parents:
        raise _refusal(project, f"the project {project.path}")


def _check_output_inside_mount(plan: Plan, output: Path, mount: Mount) -> None:
    """Refuse an output folder that lies inside `mount`, an input folder, and holds the source of any job."""
    if not output.is_relative_to(_real(mount.path)):
        return
    prefix = f"{output.relative_to(_real(mount.path)).as_posix()}/"
    for step in plan.steps:
        if mount in step.files.mounts:
            for job in step.jobs:
                if job.source.startswith(prefix):
                    raise _refusal(plan.project, f"the source {step.files.place(job.source)}")


def check_output_against_sources(plan: Plan) -> None:
    """Refuse an output folder that holds a source, or that a link among the sources leads into.

    It also refuses a first bake of a plain folder without images, which is most likely the wrong working folder.
    """
    project = plan.project
    output = _real(project.output)
    for mount in {mount for files in plan.pack_files for mount in files.mounts}:
        for target in map(Path, mount.link_targets):
            if target.is_relative_to(output) and target != output:
                raise _refusal(project, f"{target}, to which a link in the input {mount.path} leads")
        _check_output_inside_mount(plan, output, mount)

    is_plain_folder = project.path.is_dir()
    if is_plain_folder and plan.steps and not plan.steps[0].jobs and not (output / STATE_FOLDER).is_dir():
        from gpubake.project.passed_over import warn_of_unbaked_pictures

        warn_of_unbaked_pictures(project.path, plan.steps[0].files.stats)
        raise ConfigError(f"{project.path.resolve()} holds neither a .fomain nor any images")
