"""The output folder: what its pack folders hold, and every change to them."""

import errno
import json
import logging
import os
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any

from gpubake.errors import ConfigError
from gpubake.pipeline.disk import NOT_A_FILE, is_folder, list_tree, own_folder, parents, remove_all, subfolders
from gpubake.pipeline.journal import Journal
from gpubake.pipeline.lock import TreeLock
from gpubake.project.sources import REPORT, STATE_FOLDER
from gpubake.project.stamps import ABSENT, BINARY, Stat, digest_of, read_file, stat_of
from gpubake.replacing import replace_file

ENGINE_CACHE = ".baker-cache"
"""The engine's notes on its particle outputs. Like a pack, a folder of outputs."""

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY


def describe(error: OSError) -> str:
    return f"{error.filename} cannot be written: {error.strerror}"


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds a JSON object. Empty if there is none that can be read."""
    with suppress(OSError, ValueError):
        report = json.loads(path.read_text("utf-8", "surrogateescape"))
        if isinstance(report, dict):
            return report
    return {}


class Tree:
    """Holds the tree's lock until `closing` closes. Threads may share one. A file appears whole or not at all."""

    def __init__(self, root: Path, closing: ExitStack, check_cancel: Callable[[], None]) -> None:
        self.root, self.state, self._prefix = root, root / STATE_FOLDER, f"{root}/"
        self._drafts = f"{self.state}/drafts"
        try:
            root.mkdir(parents=True, exist_ok=True)
            own_folder(str(self.state))
            self.lock = TreeLock(self.state / "lock", check_cancel)
            closing.callback(self.lock.release)
            own_folder(self._drafts)
            for draft in os.listdir(self._drafts):
                remove_all(f"{self._drafts}/{draft}")
            self.owned, self._projects = self._read_deed()
            self.journal = Journal(self.state / "journal")
        except OSError as error:
            raise ConfigError(f"the output folder {root} cannot be used: {error.filename}: {error.strerror}") from None
        self.found: dict[str, Stat] = {}  # what the pack folders hold, kept true as they change
        self.folders: set[str] = set()
        self.claimed: set[str] = set()  # the packs of this project, now and before
        self.removed: list[str] = []

    def _read_deed(self) -> tuple[bool, dict[str, str]]:
        """Whether all in the pack folders is gpubake's to remove, and the project that baked each pack here.

        Our report holds the same, in case the state is deleted. Without that, it would pass for the engine's.
        """
        deed = read_json(self.state / "tree.json")
        if deed.get("ownsPackFolders"):
            return True, deed.get("packs", {})
        report = read_json(self.root / REPORT)
        engines = "gpubake" not in report and ("schemaVersion" in report if deed else (self.root / REPORT).is_file())
        deed = deed or report.get("gpubake", {})
        owned = deed.get("ownsPackFolders") or engines or os.listdir(self.root) == [STATE_FOLDER]
        return bool(owned), deed.get("packs", {})

    def deed(self) -> dict[str, Any]:
        return {"ownsPackFolders": self.owned, "packs": dict(sorted(self._projects.items()))}

    def _save_deed(self) -> None:
        self.settle(self.state / "tree.json", json.dumps(self.deed()).encode())

    def claim(self, project: str, packs: Collection[str]) -> None:
        """List the folders of the project's packs, and of those that it had before."""
        self._projects |= dict.fromkeys(packs, project)
        self._save_deed()
        self.claimed = {ENGINE_CACHE, *(pack for pack, owner in self._projects.items() if owner == project)}
        names = {name.lower() for name in self.claimed}
        self.found, self.folders = list_tree(self._prefix, [n for n in subfolders(self._prefix) if n.lower() in names])

    def disown(self, kept: Collection[str]) -> None:
        """Forget the project's other packs, once they are swept."""
        self._projects = {p: project for p, project in self._projects.items() if p in kept or p not in self.claimed}
        self._save_deed()

    def settle(self, path: Path, content: bytes) -> None:
        """`replace`, unless the file is that already."""
        if not path.is_file() or path.read_bytes() != content:
            self.replace(str(path), content)

    def replace(self, path: str, content: bytes) -> None:
        draft = f"{self._drafts}/{threading.get_native_id()}"
        try:
            handle = os.open(draft, _CREATE, 0o666)
            try:
                written = os.write(handle, content)
                while written < len(content):
                    written += os.write(handle, memoryview(content)[written:])
            finally:
                os.close(handle)
            replace_file(draft, path)
        except BaseException as error:
            with suppress(OSError):
                os.remove(draft)
            raise (OSError(error.errno, error.strerror, path) if isinstance(error, OSError) else error) from None

    def make_folder(self, folder: str) -> None:
        if folder and folder not in self.folders:
            self.make_folder(folder.rpartition("/")[0])
            try:
                os.mkdir(path := self._prefix + folder)
            except FileExistsError:
                if not is_folder(os.lstat(path)):
                    raise OSError(errno.ENOTDIR, "a link or a file is where a folder must be", path) from None
            self.folders.add(folder)

    def holds(self, path: str, digest: str) -> bool:
        """Whether an output has this content. It is read only if it is not as the journal last saw it."""
        stat, record = self.found.get(path, NOT_A_FILE), self.journal.records.get(path)
        if stat is NOT_A_FILE:
            return False
        if record and record.stamp == stat[2]:
            return record.digest == digest
        try:
            return digest_of(read_file(self._prefix + path)[0]) == digest
        except OSError:
            return False

    def put(self, path: str, content: bytes, newest: int) -> tuple[str, int, bool]:
        """Write an output, unless it is that already. Returns its digest, its stamp, and whether it was written."""
        digest = digest_of(content)
        changed = self.found.get(path, ABSENT)[0] != len(content) or not self.holds(path, digest)
        if changed:
            if not self.owned and path in self.found and path not in self.journal.records:
                self._displace(path)
            self.make_folder(path.rpartition("/")[0])
            self.replace(self._prefix + path, content)
            self.restat(path)
        return digest, self.keep_newer(path, newest), changed

    def _displace(self, path: str) -> None:
        """Outside a bake tree, a file that has an output's name may be somebody's only copy."""
        places = (f".displaced/{number}/{path}" for number in count(1))
        place = next(place for place in places if not os.path.lexists(self._prefix + place))
        self.make_folder(place.rpartition("/")[0])
        os.rename(self._prefix + path, self._prefix + place)
        message = "warning: %s was not gpubake's, and has made way for an output; it is now %s"
        logging.getLogger("gpubake").warning(message, self._prefix + path, self._prefix + place)

    def keep_newer(self, path: str, newest: int) -> int:
        """See that an output is no older than its newest source, since the engine goes by dates. Returns its stamp."""
        if self.found[path][1] < newest:
            os.utime(self._prefix + path)
            self.restat(path)
        if self.found[path][1] < newest:  # a source from the future; only a file's owner may give it such a date
            os.utime(self._prefix + path, ns=(newest, newest))
            self.restat(path)
        return self.found[path][2]

    def note(self, found: dict[str, Stat]) -> None:
        """Take in what was written through a copy of this tree."""
        self.found |= found
        self.folders |= parents(found)

    def restat(self, path: str) -> None:
        self.found[path] = stat_of(os.lstat(self._prefix + path))

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(self._prefix + path)
        del self.found[path]
        self.removed.append(path)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(self._prefix + folder)
            self.folders.discard(folder)

    def rename(self, old: str, new: str) -> None:
        """A file, or a folder with all that it holds."""
        self.make_folder(new.rpartition("/")[0])
        os.rename(self._prefix + old, self._prefix + new)
        if old in self.found:
            self.found[new] = self.found.pop(old)
            return
        self.folders = {new + f[len(old) :] if f"{f}/".startswith(f"{old}/") else f for f in self.folders}
        self.found = {new + p[len(old) :] if p.startswith(f"{old}/") else p: stat for p, stat in self.found.items()}
