"""Puts baked mesh maps into a project: `plan.py` works out the files, and `transaction.py` writes all or none.

A project here is a folder with `Assets/` in it. Other assets refer to a map by the GUID in the map's sidecar.
"""

import os
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import stored_settings, transaction
from gpubake.meshmaps.assets.library import MeshMapAsset
from gpubake.meshmaps.assets.plan import AssetPlan, WriteOptions
from gpubake.meshmaps.baked import BakedMeshMaps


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
    try:
        if not (folder / transaction.LOCK_FILE).exists():
            # Locking would create that file, and a refused bake must leave nothing behind. So make the checks first.
            transaction.recover(folder)  # finishes or undoes an earlier write that was cut short
            AssetPlan(baked, folder, options)  # raises if the bake must be refused
        with transaction.locked(folder):
            plan = AssetPlan(baked, folder, options)
            transaction.commit(folder, plan.files)
    except OSError as error:
        failed_path = error.filename2 or error.filename or folder  # the second name is the target of a rename
        raise BakeError(f"{failed_path}: {error.strerror}; nothing was changed") from None

    saved_settings = folder / stored_settings.PATH in plan.files
    return WrittenMeshMaps(plan.assets, baked.warnings + plan.warnings, saved_settings)
