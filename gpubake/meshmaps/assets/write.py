"""Puts baked maps into a project: all of them, or none."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import stored_settings
from gpubake.meshmaps.assets.library import MeshMapAsset
from gpubake.meshmaps.assets.plan import Plan
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.pipeline.lock import TreeLock
from gpubake.replacing import replace_file

_LOCK = Path("Library", "MeshMaps.lock")


class WrittenMeshMaps(NamedTuple):
    maps: list[MeshMapAsset]
    warnings: list[str]  # the bake's too
    saved_settings: bool  # whether the project's changed


def _attempt(action: Callable[..., object], *arguments: Path) -> None:
    with suppress(OSError):
        action(*arguments)


def _aside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}.tmp")


def _restore(path: Path, old: bytes | None) -> None:
    try:
        if old is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != old:
            replace_file(_aside(path, "old"), path)
    except OSError as error:
        _attempt(os.replace, _aside(path, "old"), kept := _aside(path, "kept"))
        raise BakeError(
            f"{path}: a write failed, and could not be undone ({error.strerror}); any old file is {kept}"
        ) from None


def _commit(files: Mapping[Path, bytes | None]) -> None:
    """Every new file is written aside before any takes its place, and every old one is kept until all have."""
    olds = {path: path.read_bytes() if path.exists() else None for path in files}
    changed = {path: content for path, content in files.items() if content != olds[path]}
    with ExitStack() as leftovers, ExitStack() as undo:
        for path, content in changed.items():
            for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                folder.mkdir()
                leftovers.callback(_attempt, os.rmdir, folder)  # which only an empty one allows
            for kind, data in (("new", content), ("old", olds[path])):
                if data is not None:
                    leftovers.callback(_attempt, os.remove, _aside(path, kind))
                    _aside(path, kind).write_bytes(data)
        for path, content in changed.items():
            undo.callback(_restore, path, olds[path])
            path.unlink() if content is None else replace_file(_aside(path, "new"), path)
        undo.pop_all()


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
        if not (folder / _LOCK).exists():  # a refusal leaves not even this
            Plan(baked, folder, overwrite_painted, save_settings)
            (folder / _LOCK).parent.mkdir(parents=True, exist_ok=True)
        lock = TreeLock(folder / _LOCK, lambda: None)
        try:
            _commit((plan := Plan(baked, folder, overwrite_painted, save_settings)).files)
        finally:
            lock.release()
    except OSError as error:
        raise BakeError(
            f"{error.filename2 or error.filename or folder}: {error.strerror}; nothing was changed"
        ) from None
    return WrittenMeshMaps(plan.assets, baked.warnings + plan.warnings, folder / stored_settings.PATH in plan.files)
