"""Which packs gpubake has written, so that it replaces and removes only those, and leaves no stale one in a package."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

from xxhash import xxh3_128

from gpubake.files.replacing import patiently, replace_file
from gpubake.files.set_aside import set_aside
from gpubake.packing.contents import EMBEDDED, PackArchive
from gpubake.pipeline.output_tree.state import read_json
from gpubake.project.loading import Project
from gpubake.project.mounts import STATE_FOLDER
from gpubake.project.profile import PROFILES

_PACK_SUFFIXES = {f".{profile.pack_extension}" for profile in PROFILES.values()}


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


class Ledger:
    """For one side's package in one folder. It is kept in the bake's state, which the caller has locked."""

    def __init__(self, project: Project, side: str, folder: Path) -> None:
        self._project = project
        self._side = side
        self._folder = Path(os.path.realpath(folder))
        self._path = project.output / STATE_FOLDER / "packages.json"
        self._entries = {  # by real path: the side, the package's folder, and the digest
            path: entry
            for path, entry in read_json(self._path).items()
            if isinstance(entry, dict) and os.path.isfile(path)
        }

    def _is_ours(self, path: Path) -> bool:
        entry = self._entries.get(os.path.realpath(path))
        return entry is not None and entry.get("digest") == digest_file(path)

    def _set_aside(self, path: Path) -> None:
        """Into the bake's folder, since all in the package's is shipped."""
        name = f"{self._folder.name}/{path.name}"
        patiently(lambda: set_aside(path, self._project.output, name), path)

    def _candidates(self, archives: Sequence[PackArchive]) -> Iterator[Path]:
        """The packs that may be left over: those written for this package, and all beside the wanted ones."""
        for path, entry in self._entries.items():
            if (entry.get("side"), entry.get("folder")) == (self._side, str(self._folder)):
                yield Path(path)
        for folder in {archive.path.parent for archive in archives if archive.path.stem != EMBEDDED}:
            yield from (path for path in folder.iterdir() if path.suffix in _PACK_SUFFIXES and path.is_file())
        if any(pack.name == EMBEDDED for pack in self._project.packs):
            yield from filter(Path.is_file, [self._folder / f"{EMBEDDED}.zip"])

    def remove_stale(self, archives: Sequence[PackArchive]) -> None:
        """Take out the packs that this side does not get any more."""
        packs = self._project.packs
        names = {pack.name.lower() for pack in packs}
        kept = [*(archive.path for archive in archives), *(path for pack in packs for path in pack.archives)]
        kept = [path for path in kept if path.exists()]
        for path in sorted({Path(os.path.realpath(path.parent), path.name) for path in self._candidates(archives)}):
            if any(map(path.samefile, kept)):
                continue
            if self._is_ours(path):
                patiently(path.unlink, path)
            elif path.stem.lower() in names or str(path) in self._entries:
                self._set_aside(path)
            elif path.suffix == ".fores":
                logging.getLogger("gpubake").warning("warning: %s is no pack of this project, and stays as it is", path)
            self._entries.pop(str(path), None)

    def put(self, draft: Path, digest: str, path: Path) -> None:
        """Rename a finished pack, which has this digest, to `path`."""
        if path.is_file() and not self._is_ours(path) and digest_file(path) != digest:
            self._set_aside(path)
        replace_file(draft, path)
        self._entries[os.path.realpath(path)] = {"side": self._side, "folder": str(self._folder), "digest": digest}

    def save(self) -> None:
        """A bake that is read-only can be packed too. Without the entries, an old pack is only set aside."""
        with suppress(OSError):
            self._path.unlink(missing_ok=True)  # it may be a link
            self._path.write_text(json.dumps(self._entries), "ascii")
