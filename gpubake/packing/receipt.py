"""Spares packing a package again when nothing at all has changed.

To find that a bake is current takes a plan of the whole project, which opens every archive and lists every job. But the
answer follows from things that are quick to look at: the options, the bakers' recipes, and the stamps of the sources,
the outputs and the bake's records. A *receipt* keeps a digest of those, and of the package, from the last time. If that
differs, `pack` goes the long way. The receipts of an output tree are in its `.gpubake/receipts.json`.
"""

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError
from gpubake.files.code_digest import digest_of_package
from gpubake.files.stamps import NO_STAMP, FileStat, digest_of, output_stat, source_stat, status_of_path
from gpubake.libraries import version_of
from gpubake.pipeline.output_tree.state import read_json
from gpubake.pipeline.planning.assignments import assign_bakers
from gpubake.pipeline.planning.listing import make_recipes
from gpubake.pipeline.request import BakeRequest
from gpubake.pipeline.staleness.finished_bake import list_pack_folders
from gpubake.project.loading import Project
from gpubake.project.mounts import STATE_FOLDER, FolderMount

_RECORDS_OF_BAKE = ("journal", "handover", "tree.json")


class Packed(NamedTuple):
    """A pack file of the package that `gpubake.pack` has made."""

    path: Path
    files: int  # how many it holds
    content: int  # the bytes in those files, uncompressed
    size: int  # the bytes in the pack file
    was_written: bool = True  # False if it was up to date


def _digest_of_listing(files: Mapping[str, FileStat]) -> str:
    return digest_of(os.fsencode("\0".join(files)) + repr([stat.stamp for stat in files.values()]).encode())


def _stamps_of(paths: Iterable[Path]) -> list[tuple[str, int]]:
    """The name and stamp of each of these files that is there."""
    return [(path.name, output_stat(status_of_path(str(path))).stamp) for path in paths if path.is_file()]


def _list_input(path: Path) -> Mapping[str, FileStat]:
    """The files of an input folder, or an archive by itself."""
    if path.is_dir():
        return FolderMount(path).stats
    return {path.name: source_stat(status_of_path(str(path)), 0, time.time_ns())}


def _digest_of_inputs(project: Project, excused_bakers: Collection[str]) -> str | None:
    """A digest of the options, the sources and the output tree. None if a source could change unseen."""
    inputs = dict.fromkeys(path for pack in project.packs for path in (*pack.folders, *pack.archives))
    try:
        listings = {str(path): _list_input(path) for path in inputs if os.path.lexists(path)}
    except OSError:
        return None
    if any(stat.stamp == NO_STAMP for listing in listings.values() for stat in listing.values()):
        return None
    parts = [
        [digest_of_package("gpubake"), version_of("deflate")],
        [project.fingerprint(), project.overrides, project.profile, sorted(excused_bakers)],
        [project.settings.options.hand_over, project.settings.options.extensions],
        {path: _digest_of_listing(listing) for path, listing in listings.items()},
        _digest_of_listing(list_pack_folders(project)),
        _stamps_of(project.output / STATE_FOLDER / name for name in _RECORDS_OF_BAKE),
    ]
    return digest_of(json.dumps(parts).encode())


class Receipt:
    """The receipt of one side's package. Make it before the bake is checked, so that a change meanwhile shows."""

    def __init__(self, project: Project, side: str, folder: Path, excused_bakers: Collection[str]) -> None:
        self._project = project
        self._folder = folder
        self._path = project.output / STATE_FOLDER / "receipts.json"
        self._key = f"{side} {os.path.realpath(folder)}"
        self._inputs = _digest_of_inputs(project, excused_bakers)

    def _digest(self, native_bakers: Collection[str], pack_paths: Sequence[Path]) -> str:
        """A digest of the inputs, of these bakers' recipes, and of all files in the folders of these pack files."""
        project = self._project
        skipped = {name for pack in project.packs for name in pack.bakers}.difference(native_bakers)
        recipes = make_recipes(project, assign_bakers(project, BakeRequest(skip=skipped)))
        folders = dict.fromkeys([self._folder, *(path.parent for path in pack_paths)])
        package = [_stamps_of(sorted(folder.iterdir())) for folder in folders]
        texts = {name: recipe.text() for name, recipe in recipes.items()}
        return digest_of(json.dumps([self._inputs, texts, package]).encode())

    def packs_if_unchanged(self) -> list[Packed] | None:
        """The package's pack files, if all is as it was when they were last found to be current."""
        with suppress(LookupError, TypeError, ValueError, OSError, BakeError, ConfigError):  # the long way tells why
            stored = read_json(self._path)[self._key]
            packs = [
                Packed(self._folder / name, files, content, size, was_written=False)
                for name, files, content, size in stored["packs"]
            ]
            if self._inputs and stored["digest"] == self._digest(stored["bakers"], [pack.path for pack in packs]):
                return packs
        return None

    def save(self, native_bakers: Collection[str], packs: Sequence[Packed]) -> None:
        """Note a package that is current. A read-only output tree gets no receipt."""
        if not self._inputs:
            return
        with suppress(OSError):
            receipt = {
                "digest": self._digest(native_bakers, [pack.path for pack in packs]),
                "bakers": list(native_bakers),
                "packs": [
                    [str(pack.path.relative_to(self._folder)), pack.files, pack.content, pack.size] for pack in packs
                ],
            }
            text = json.dumps(read_json(self._path) | {self._key: receipt})
            self._path.unlink(missing_ok=True)  # if it is a link, do not write through it
            self._path.write_text(text, "ascii")
