"""Which packs a side gets, where they go, and which baked files each holds."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError, within
from gpubake.formats.pack import MAX_FILE, check_paths
from gpubake.pipeline.disk import NOT_A_FILE, list_tree
from gpubake.project.model import Project

_EMBEDDED = "Embedded"  # goes inside the program, so it is a ZIP in every profile
# The endings of the names that a side never gets.
_FOREIGN = {"server": "client|mapper", "client": "server|mapper", "mapper": "server"}


class Archive(NamedTuple):
    path: Path
    root: Path  # the baked pack's folder
    sizes: dict[str, int]  # of its files, in the order of their paths
    level: int
    gain: int


def _files_for(project: Project, pack: str, side: str) -> dict[str, int]:
    root = project.output / pack
    if not root.is_dir():
        raise BakeError(f"{root} is not there: the pack {pack} has not been baked")
    left_out = re.compile(rf"/\.|-({_FOREIGN[side]})({'/|' * project.profile.sided_folders}\Z)")
    found = {
        path: stat for path, stat in list_tree(str(project.output), [pack])[0].items() if not left_out.search(path)
    }
    for path, stat in found.items():
        if stat is NOT_A_FILE:
            raise BakeError(f"{project.output / path}: is a link or a device, which no bake makes; remove it")
        if stat[0] > MAX_FILE:
            raise BakeError(f"{project.output / path}: is past the limit of {MAX_FILE:,} bytes for a file in a pack")
    if not found:
        raise BakeError(f"{root}: the pack {pack} has no files for the {side}, and the game takes no empty pack")
    sizes = {path.partition("/")[2]: found[path][0] for path in sorted(found)}
    with within(str(root)):
        check_paths(list(sizes))
    return sizes


def _subfolder(project: Project, side: str) -> str:
    setting = "Baking.ServerResources" if side == "server" else "Baking.ClientResources"
    name = os.path.normpath(project.settings.text(setting).strip('"').replace("\\", "/"))
    if Path(name).anchor or ".." in Path(name).parts:
        raise ConfigError(f"{project.settings.place(setting)}: {setting} must be a folder inside the game's package")
    return name


def _archives_for(project: Project, side: str, folder: Path, embedded: bool) -> Iterator[Archive]:
    settings, kind = project.settings, project.profile.pack_extension
    wanted = {side, "client"} if side == "mapper" else {side}
    for pack in dict.fromkeys(pack.name for pack in project.packs if wanted.intersection(pack.sides)):
        if pack == _EMBEDDED and not embedded:
            continue
        path = folder / f"{pack}.zip" if pack == _EMBEDDED else folder / _subfolder(project, side) / f"{pack}.{kind}"
        setting = "Zip" if kind == "zip" else "Bundle" if pack == _EMBEDDED else "ResourcePack"
        level = settings.integer(f"Baking.{setting}CompressLevel", 0, 9)
        gain = settings.integer("Baking.ResourcePackMinCompressGain", 0, 100)
        yield Archive(path, project.output / pack, _files_for(project, pack, side), level, gain)


def _check_places(project: Project, archives: list[Archive]) -> None:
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


def plan_archives(project: Project, side: str, folder: Path) -> list[Archive]:
    """A server also has the client's packs, which it sends to players."""
    if side not in _FOREIGN:
        raise ConfigError(f"unknown side {side!r}; the sides are {', '.join(_FOREIGN)}")
    archives = list(_archives_for(project, side, folder, True))
    archives += _archives_for(project, "client", folder, False) if side == "server" else ()
    if not archives:
        raise ConfigError(f"{project.path}: no pack is for the {side}")
    _check_places(project, archives)
    return archives
