"""Puts mesh maps and their settings into a project. A plan has the files, and `transaction.py` writes all or none.

A project here is a folder with `Assets/` in it. Other assets refer to a map by the GUID in the map's sidecar.
"""

import dataclasses
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gpubake.errors import BakeError, ConfigError
from gpubake.meshmaps.assets import stored_settings, transaction
from gpubake.meshmaps.assets.library import MeshMapAsset
from gpubake.meshmaps.assets.plan import AssetPlan, WriteOptions
from gpubake.meshmaps.assets.planned_files import PlannedFiles
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.settings import MeshMapSettings

_SomePlan = TypeVar("_SomePlan", bound=PlannedFiles)


class WrittenMeshMaps(NamedTuple):
    """What `write_mesh_maps` has put into a project."""

    maps: list[MeshMapAsset]
    warnings: list[str]  # those of the bake, and then those of the write
    saved_settings: bool  # whether the project's stored settings were changed


def write_mesh_maps(
    baked: BakedMeshMaps,
    project: str | os.PathLike[str] = ".",
    *,
    overwrite_painted: bool = False,
    save_settings: bool = False,
    drop_high: bool = False,
) -> WrittenMeshMaps:
    """Keep a bake's maps as the project's assets, and with `save_settings` its settings as the project's.

    Raises `BakeError`, with nothing changed, if a GUID cannot be read, if a file cannot be written, if an artist has
    painted on a map since its last bake and `overwrite_painted` is off, or if a set would lose its high mesh and
    `drop_high` is off.
    """
    folder = Path(project)
    options = WriteOptions(overwrite_painted, save_settings, drop_high)
    plan = commit_plan(folder, lambda: AssetPlan(baked, folder, options))
    saved_settings = folder / stored_settings.PATH in plan.files
    return WrittenMeshMaps(plan.assets, baked.warnings + plan.warnings, saved_settings)


def save_mesh_map_settings(project: str | os.PathLike[str] = ".", **changes: Any) -> MeshMapSettings:
    """Change some of a project's stored settings without baking, and return them all.

    `changes` are keywords of `MeshMapSettings`. They count as an edit of the project's file, so `rebake` applies them
    to every set. Raises `ConfigError` for a value that is not allowed, and `BakeError` if the file cannot be written.
    """
    folder = Path(project)
    if not folder.is_dir():
        raise ConfigError(f"the project {folder} is not a folder")

    def plan_settings() -> PlannedFiles:
        plan = PlannedFiles(folder)
        settings = dataclasses.replace(stored_settings.read_settings_file(folder).settings, **changes)
        content = stored_settings.updated_file(folder, settings, edited_fields=changes.keys())
        if content:
            plan.replace_yaml_file(folder / stored_settings.PATH, content)
        return plan

    if changes:
        for warning in commit_plan(folder, plan_settings).warnings:
            logging.getLogger("gpubake").warning("warning: %s", warning)
    return stored_settings.load_mesh_map_settings(folder)


def commit_plan(project: Path, make_plan: Callable[[], _SomePlan]) -> _SomePlan:
    """Lock a project, make a plan, and write its files. Raises `BakeError`, with nothing changed."""
    try:
        if not (project / transaction.LOCK_FILE).exists():
            # Locking would create that file, and a refused write must leave nothing behind. So make the checks first.
            transaction.recover(project)  # finishes or undoes an earlier write that was cut short
            make_plan()  # raises if the write must be refused
        with transaction.locked(project):
            plan = make_plan()
            transaction.commit(project, plan.files)
    except OSError as error:
        failed_path = error.filename2 or error.filename or project  # the second name is the target of a rename
        raise BakeError(f"{failed_path}: {error.strerror}; nothing was changed") from None
    return plan
