"""Which packs a side gets, where they go, and which baked files each holds."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError, within
from gpubake.formats.pack import MAX_FILE_BYTES, check_paths
from gpubake.pipeline.output_tree.disk import NOT_A_FILE
from gpubake.pipeline.staleness.finished_bake import FinishedBake
from gpubake.project.loading import Project

EMBEDDED = "Embedded"  # goes inside the program, so it is a ZIP in every profile
# The endings of the names that a side never gets.
_FOREIGN = {"server": "client|mapper", "client": "server|mapper", "mapper": "server"}


class PackArchive(NamedTuple):
    path: Path
    root: Path  # the baked pack's folder
    sizes: dict[str, int]  # of its files, in the order of their paths
    digests: dict[str, str]  # of the same, as they were baked
    level: int
    gain: int


def _files_for(finished: FinishedBake, pack: str, side: str) -> tuple[dict[str, int], dict[str, str]]:
    """The sizes and the digests of the pack's outputs for a side. Whatever else lies in its folder is not shipped."""
    root, prefix = finished.root / pack, f"{pack}/"
    left_out = re.compile(rf"/\.|-({_FOREIGN[side]})({'/|' * finished.project.profile.has_side_folders}\Z)")
    sizes, digests = {}, {}
    for path in sorted(path for path in finished.records if path.startswith(prefix) and not left_out.search(path)):
        stat = finished.files.get(path, NOT_A_FILE)
        if stat is NOT_A_FILE:
            raise BakeError(f"{finished.root / path}: is missing, or is not a plain file; bake the project again first")
        if stat[0] > MAX_FILE_BYTES:
            raise BakeError(
                f"{finished.root / path}: is past the limit of {MAX_FILE_BYTES:,} bytes for a file in a pack"
            )
        name = path.removeprefix(prefix)
        sizes[name] = stat[0]
        digests[name] = finished.records[path].digest
    if not sizes:
        raise BakeError(f"{root}: the pack {pack} has no files for the {side}, and the game takes no empty pack")
    with within(str(root)):
        check_paths(list(sizes))
    return sizes, digests


def _subfolder(project: Project, side: str) -> str:
    setting = "Baking.ServerResources" if side == "server" else "Baking.ClientResources"
    name = os.path.normpath(project.settings.text(setting).strip('"').replace("\\", "/"))
    if Path(name).anchor or ".." in Path(name).parts:
        raise ConfigError(f"{project.settings.place(setting)}: {setting} must be a folder inside the game's package")
    return name


def _packs_for(project: Project, side: str) -> list[str]:
    wanted = {side, "client"} if side == "mapper" else {side}
    return list(dict.fromkeys(pack.name for pack in project.packs if wanted.intersection(pack.sides)))


def shipped_packs(project: Project, side: str) -> set[str]:
    """The names of those in a side's package. A server also has the client's packs, which it sends to players."""
    if side not in _FOREIGN:
        raise ConfigError(f"unknown side {side!r}; the sides are {', '.join(_FOREIGN)}")
    packs = {*_packs_for(project, side), *(_packs_for(project, "client") if side == "server" else ())}
    if not packs:
        raise ConfigError(f"{project.path}: no pack is for the {side}")
    return packs


def _archives_for(finished: FinishedBake, side: str, folder: Path, embedded: bool) -> Iterator[PackArchive]:
    project = finished.project
    settings, kind = project.settings, project.profile.pack_extension
    for pack in _packs_for(project, side):
        if pack == EMBEDDED and not embedded:
            continue
        path = folder / f"{pack}.zip" if pack == EMBEDDED else folder / _subfolder(project, side) / f"{pack}.{kind}"
        setting = "Zip" if kind == "zip" else "Bundle" if pack == EMBEDDED else "ResourcePack"
        level = settings.integer(f"Baking.{setting}CompressLevel", 0, 9)
        gain = settings.integer("Baking.ResourcePackMinCompressGain", 0, 100)
        yield PackArchive(path, project.output / pack, *_files_for(finished, pack, side), level, gain)


def _check_places(project: Project, archives: list[PackArchive]) -> None:
    inputs = {os.path.realpath(path) for pack in project.packs for path in pack.archives}
    baked = [os.path.realpath(project.output / pack.name) for pack in project.packs]
    places = set()
    for archive in archives:
        place = os.path.realpath(archive.path)
        if place in inputs or any(Path(place).is_relative_to(folder) for folder in baked):
            raise ConfigError(f"{archive.path} is an input, or in a baked pack; choose another folder with --to")
        if place.lower() in places:
            raise ConfigError(
                f"{archive.path} would be written twice; Baking.ServerResources and ClientResources must differ"
            )
        places.add(place.lower())


def plan_archives(finished: FinishedBake, side: str, folder: Path) -> list[PackArchive]:
    """One for each of the `shipped_packs`, or two for one that a server has both for itself and for its players."""
    archives = list(_archives_for(finished, side, folder, True))
    archives += _archives_for(finished, "client", folder, False) if side == "server" else ()
    _check_places(finished.project, archives)
    return archives
