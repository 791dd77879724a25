"""Puts baked maps into a project: all of them, or none."""

import os
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import stored_settings, transaction
from gpubake.meshmaps.assets.library import MeshMapAsset
from gpubake.meshmaps.assets.plan import AssetPlan
from gpubake.meshmaps.baked import BakedMeshMaps


class WrittenMeshMaps(NamedTuple):
    maps: list[MeshMapAsset]
    warnings: list[str]  # the bake's too
    saved_settings: bool  # whether the project's changed


def write_mesh_maps(
    baked: BakedMeshMaps,
    project: str | os.PathLike[str] = ".",
    *,
    overwrite_painted: bool = False,
    save_settings: bool = False,
) -> WrittenMeshMaps:
    """Keep a bake's maps as the project's assets, and with `save_settings` its settings as the project's.

    Raises `BakeError`, with nothing changed, if a map was painted on, a GUID cannot be read, or a file not written.
    """
    folder = Path(project)
    try:
        if not (folder / transaction.LOCK).exists():  # a refusal leaves not even this
            transaction.recover(folder)
            AssetPlan(baked, folder, overwrite_painted, save_settings)
        with transaction.locked(folder):
            plan = AssetPlan(baked, folder, overwrite_painted, save_settings)
            transaction.commit(folder, plan.files)
    except OSError as error:
        raise BakeError(
            f"{error.filename2 or error.filename or folder}: {error.strerror}; nothing was changed"
        ) from None
    return WrittenMeshMaps(plan.assets, baked.warnings + plan.warnings, folder / stored_settings.PATH in plan.files)
