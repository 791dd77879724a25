"""Remembers which pack files gpubake has written, so that it deletes or replaces no others.

A *pack file* is a shipped pack: a `.fores` or a ZIP. A *package* is the folder with all the pack files of one side. Any
other file that is in the way may be somebody's only copy, and so is *set aside*: moved to `.displaced` in the output
tree. The ledger is `.gpubake/packages.json` in that tree, and covers all packages that were made from it:

    {"<real path of a pack file>": {<the fields of `_LedgerEntry`>}, ...}

It also tells which pack files are *current*: untouched, and made from just what they would be made from now.
"""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from gpubake.files.replacing import patiently, replace_file
from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import output_stat, status_of_path
from gpubake.packing.contents import EMBEDDED_PACK, PlannedPack
from gpubake.pipeline.output_tree.state import read_json
from gpubake.project.loading import Project
from gpubake.project.mounts import STATE_FOLDER
from gpubake.project.profile import PROFILES

_PACK_SUFFIXES = {f".{profile.pack_extension}" for profile in PROFILES.values()}


class _LedgerEntry(NamedTuple):
    """A pack file that gpubake has written. A field that a damaged ledger lacks is None, and so matches nothing."""

    side: str | None
    folder: str | None  # the real path of the package
    digest: str | None  # of the file, as it was written
    stamp: int | None  # likewise
    inputs: str | None  # the `PlannedPack.inputs` that it was made from


def digest_file(path: Path) -> str:
    """The digest by which the ledger knows a pack file. The file is read in pieces, since it can be large."""
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


def _stamp_of(path: Path) -> int:
    return output_stat(status_of_path(str(path))).stamp


def _read_entries(ledger_path: Path) -> dict[str, _LedgerEntry]:
    """The ledger's entries for the pack files that still exist, by real path."""
    return {
        path: _LedgerEntry(*map(stored.get, _LedgerEntry._fields))
        for path, stored in read_json(ledger_path).items()
        if isinstance(stored, dict) and os.path.isfile(path)
    }


class Ledger:
    """Puts pack files into one side's package, and takes old ones out. The caller has locked the output tree."""

    def __init__(self, project: Project, side: str, package_folder: Path) -> None:
        self._project = project
        self._side = side
        self._package_folder = Path(os.path.realpath(package_folder))
        self._ledger_path = project.output / STATE_FOLDER / "packages.json"
        self._entries = _read_entries(self._ledger_path)

    def is_current(self, pack: PlannedPack) -> bool:
        """Whether a pack's file need not be written again."""
        entry = self._entries.get(os.path.realpath(pack.path))
        if entry is None or entry != self._entry_for(pack, entry.digest)._replace(stamp=entry.stamp):
            return False
        return entry.stamp == _stamp_of(pack.path) or self._is_as_written(pack.path)

    def remove_leftovers(self, planned: Sequence[PlannedPack]) -> None:
        """Take out of the package the pack files that are not `planned`, and that the side must not load any more.

        A file that is neither in the ledger nor named after a pack of the project stays. So does an archive that a pack
        takes its sources from.
        """
        pack_names = {pack.name.lower() for pack in self._project.packs}
        input_archives = [archive for pack in self._project.packs for archive in pack.archives]
        planned_paths = [pack.path for pack in planned]
        to_keep = [path for path in (*planned_paths, *input_archives) if path.exists()]
        # Only the folder is resolved: if the file is a link, it is the link that goes.
        candidates = {Path(os.path.realpath(path.parent), path.name) for path in self._possible_leftovers(planned)}

        for path in sorted(candidates):
            if any(path.samefile(kept) for kept in to_keep):
                continue
            if self._is_as_written(path):
                patiently(path.unlink, path)
            elif path.stem.lower() in pack_names or str(path) in self._entries:
                self._set_aside(path)
            elif path.suffix == ".fores":  # a ZIP gets no warning, since it need not be a pack at all
                logging.getLogger("gpubake").warning("warning: %s is no pack of this project, and stays as it is", path)
            self._entries.pop(str(path), None)

    def put_in_place(self, draft: Path, draft_digest: str, pack: PlannedPack) -> None:
        """Rename `draft`, a finished file under a temporary name, to the pack's path, and enter it in the ledger.

        A file at that path is set aside first, if replacing it could lose anything.
        """
        path = pack.path
        if path.is_file() and not self._is_as_written(path) and digest_file(path) != draft_digest:
            self._set_aside(path)
        replace_file(draft, path)
        self._entries[os.path.realpath(path)] = self._entry_for(pack, draft_digest)

    def save(self) -> None:
        """Write the ledger, if the output tree can be written to.

        A read-only tree can be packed too. Its old pack files are then set aside, where they would have been deleted.
        """
        stored = {path: entry._asdict() for path, entry in self._entries.items()}
        with suppress(OSError):
            self._ledger_path.unlink(missing_ok=True)  # if it is a link, do not write through it
            self._ledger_path.write_text(json.dumps(stored), "ascii")

    def _entry_for(self, pack: PlannedPack, digest: str | None) -> _LedgerEntry:
        return _LedgerEntry(self._side, str(self._package_folder), digest, _stamp_of(pack.path), pack.inputs)

    def _is_as_written(self, path: Path) -> bool:
        """Whether gpubake wrote this file, and nobody has changed it since."""
        entry = self._entries.get(os.path.realpath(path))
        return entry is not None and entry.digest == digest_file(path)

    def _set_aside(self, path: Path) -> None:
        """Move a file into the output tree's folder of displaced files. Anywhere in the package it would be shipped."""
        name = f"{self._package_folder.name}/{path.name}"
        patiently(lambda: set_aside(path, self._project.output, name), path)

    def _possible_leftovers(self, planned: Sequence[PlannedPack]) -> Iterator[Path]:
        """Yield the files that were written for this package, and all others that lie where the side loads packs."""
        for path, entry in self._entries.items():
            if entry.side == self._side and entry.folder == str(self._package_folder):
                yield Path(path)

        resource_folders = {pack.path.parent for pack in planned if pack.path.stem != EMBEDDED_PACK}
        for folder in resource_folders:
            yield from (path for path in folder.iterdir() if path.suffix in _PACK_SUFFIXES and path.is_file())

        # The pack that goes inside the program lies at the top of the package, where other ZIPs are no packs.
        embedded_path = self._package_folder / f"{EMBEDDED_PACK}.zip"
        if any(pack.name == EMBEDDED_PACK for pack in self._project.packs) and embedded_path.is_file():
            yield embedded_path
