"""Plans a package: which packs a side gets, where their files go, and which outputs each holds.

A *package* is the folder with all the pack files of one side. A `.fores` is the engine's own format of pack file. With
the default settings, a server's package is laid out so:

    Embedded.zip                    the pack that goes inside the program
    ServerResources/<Pack>.fores    the server's own packs
    Resources/<Pack>.fores          the client's packs, which the server sends to its players

A client's or a mapper's package has only `Embedded.zip` and `Resources`. In an older engine profile all packs are ZIPs.
"""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError, within
from gpubake.files.code_digest import digest_of_package
from gpubake.files.stamps import digest_of
from gpubake.formats.pack import MAX_FILE_BYTES, check_paths
from gpubake.libraries import version_of
from gpubake.pipeline.output_tree.disk import NOT_A_FILE
from gpubake.pipeline.staleness.finished_bake import FinishedBake
from gpubake.project.loading import Project

EMBEDDED_PACK = "Embedded"
"""The name of the pack that goes inside the program. It is a ZIP in every engine profile."""

# By side, the endings of the names of the outputs that it never gets. A mapper is a client too.
_EXCLUDED_ENDINGS = {"server": ("-client", "-mapper"), "client": ("-server", "-mapper"), "mapper": ("-server",)}


class ShippedOutput(NamedTuple):
    """An output that goes into a pack file."""

    path: str  # inside the pack
    size: int  # in bytes
    digest: str  # as it was baked


class PlannedPack(NamedTuple):
    """A pack file that is to be written."""

    path: Path  # where it goes; the extension says which format it has
    baked_folder: Path  # the pack's folder in the output tree
    outputs: list[ShippedOutput]  # in the order of their paths
    level: int  # of Deflate, 0 to 9
    min_gain_percent: int  # a .fores stores a file uncompressed unless Deflate saves more than this
    inputs: str  # a digest of all that decides the file's bytes, and of the outputs' stamps, which show any edit


def _pack_names_for(project: Project, side: str) -> list[str]:
    """The names of the packs that a side loads, in the config's order. A mapper also loads the client's."""
    sides = {"mapper", "client"} if side == "mapper" else {side}
    return list(dict.fromkeys(pack.name for pack in project.packs if sides.intersection(pack.sides)))


def shipped_pack_names(project: Project, side: str) -> set[str]:
    """The names of the packs in a side's package. Raises `ConfigError` if the side is unknown, or gets no pack."""
    if side not in _EXCLUDED_ENDINGS:
        raise ConfigError(f"unknown side {side!r}; the sides are {', '.join(_EXCLUDED_ENDINGS)}")
    names = set(_pack_names_for(project, side))
    if side == "server":
        names.update(_pack_names_for(project, "client"))
    if not names:
        raise ConfigError(f"{project.path}: no pack is for the {side}")
    return names


def _exclusion_pattern(project: Project, side: str) -> re.Pattern[str]:
    """A pattern that is found in the `<Pack>/<path>` of each output that a side does not get."""
    hidden_name = r"/\."
    endings = "|".join(_EXCLUDED_ENDINGS[side])
    end_of_name = r"/|\Z" if project.profile.has_side_folders else r"\Z"  # a folder's name may count too
    return re.compile(f"{hidden_name}|(?:{endings})(?:{end_of_name})")


def _shipped_outputs(bake: FinishedBake, pack_name: str, side: str) -> list[ShippedOutput]:
    """The outputs of a pack that a side gets. They come from the journal, so a stray file is never shipped.

    Raises `BakeError` if there are none, or if one is missing or cannot be in a pack.
    """
    prefix = f"{pack_name}/"
    exclusion = _exclusion_pattern(bake.project, side)
    paths = sorted(path for path in bake.records if path.startswith(prefix) and not exclusion.search(path))

    outputs = []
    for path in paths:
        stat = bake.files.get(path, NOT_A_FILE)
        if stat is NOT_A_FILE:
            raise BakeError(f"{bake.root / path}: is missing, or is not a plain file; bake the project again first")
        if stat.size > MAX_FILE_BYTES:
            raise BakeError(f"{bake.root / path}: is past the limit of {MAX_FILE_BYTES:,} bytes for a file in a pack")
        outputs.append(ShippedOutput(path.removeprefix(prefix), stat.size, bake.records[path].digest))

    folder = bake.root / pack_name
    if not outputs:
        raise BakeError(f"{folder}: the pack {pack_name} has no files for the {side}, and the game takes no empty pack")
    with within(str(folder)):
        check_paths([output.path for output in outputs])
    return outputs


def _resources_subfolder(project: Project, side: str) -> str:
    """The folder of a package in which a side looks for its packs. Raises `ConfigError` if it leads outside."""
    setting = "Baking.ServerResources" if side == "server" else "Baking.ClientResources"
    subfolder = os.path.normpath(project.settings.text(setting).strip('"').replace("\\", "/"))
    if Path(subfolder).anchor or ".." in Path(subfolder).parts:
        raise ConfigError(f"{project.settings.place(setting)}: {setting} must be a folder inside the game's package")
    return subfolder


def _level_setting(project: Project, pack_name: str) -> str:
    """The name of the setting that has a pack's level of compression."""
    if project.profile.pack_extension == "zip":
        return "Baking.ZipCompressLevel"
    if pack_name == EMBEDDED_PACK:
        return "Baking.BundleCompressLevel"
    return "Baking.ResourcePackCompressLevel"


def _plan_pack(bake: FinishedBake, pack_name: str, side: str, package_folder: Path) -> PlannedPack:
    """Plan the file of one pack, as one side loads it."""
    project = bake.project
    if pack_name == EMBEDDED_PACK:
        path = package_folder / f"{pack_name}.zip"
    else:
        path = package_folder / _resources_subfolder(project, side) / f"{pack_name}.{project.profile.pack_extension}"
    level = project.settings.integer(_level_setting(project, pack_name), 0, 9)
    min_gain_percent = project.settings.integer("Baking.ResourcePackMinCompressGain", 0, 100)
    outputs = _shipped_outputs(bake, pack_name, side)

    stamps = [bake.files[f"{pack_name}/{output.path}"].stamp for output in outputs]
    tools = [digest_of_package("gpubake"), version_of("deflate")]
    inputs = digest_of(json.dumps([tools, level, min_gain_percent, outputs, stamps]).encode())
    return PlannedPack(path, project.output / pack_name, outputs, level, min_gain_percent, inputs)


def _check_destinations(project: Project, packs: list[PlannedPack]) -> None:
    """Raise `ConfigError` if a pack file would replace an input or another pack file, or lie among the outputs."""
    input_archives = {os.path.realpath(archive) for pack in project.packs for archive in pack.archives}
    baked_folders = [os.path.realpath(project.output / pack.name) for pack in project.packs]
    taken = set()  # in lower case, since some file systems ignore case
    for pack in packs:
        destination = os.path.realpath(pack.path)
        is_among_outputs = any(Path(destination).is_relative_to(folder) for folder in baked_folders)
        if destination in input_archives or is_among_outputs:
            raise ConfigError(f"{pack.path} is an input, or in a baked pack; choose another folder with --to")
        if destination.lower() in taken:
            raise ConfigError(
                f"{pack.path} would be written twice; Baking.ServerResources and ClientResources must differ"
            )
        taken.add(destination.lower())


def plan_package(bake: FinishedBake, side: str, folder: Path) -> list[PlannedPack]:
    """Plan the pack files of a side's package in `folder`. A server has two for a pack that the client loads too.

    Raises `BakeError` if a pack's outputs cannot be shipped, and `ConfigError` if a setting or the folder is unfit.
    """
    project = bake.project
    packs = [_plan_pack(bake, name, side, folder) for name in _pack_names_for(project, side)]
    if side == "server":
        for name in _pack_names_for(project, "client"):
            if name != EMBEDDED_PACK:  # the players have that inside their own program
                packs.append(_plan_pack(bake, name, "client", folder))
    _check_destinations(project, packs)
    return packs
