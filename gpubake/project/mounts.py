"""Lists and reads one input of a pack. A *mount* is such an input: a folder, or an archive that is read in place."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from gpubake.errors import BakeError
from gpubake.files.stamps import (
    NO_STAMP,
    FileStat,
    FileStats,
    FolderEntry,
    list_folder,
    read_with_status,
    source_stat,
    status_of_open_file,
)

# A folder with either of these is an output tree, and holds no sources.
STATE_FOLDER = ".gpubake"
REPORT = "Baking.report.json"

MAX_MEMBER_BYTES = (1 << 31) - 1


class Mount(Protocol):
    """A folder or an archive. Its files are named by their paths inside it, with forward slashes."""

    path: Path
    stats: dict[str, FileStat]
    link_targets: list[str]  # the real paths to which the links in it lead
    broken_links: dict[str, str]  # by name, why it leads nowhere. They are in `stats` too, as files that cannot be read

    def read(self, name: str) -> tuple[bytes, int]:
        """A file's content, and the stamp that goes with that content."""


def _salt(path: Path) -> int:
    """A number that keeps apart the stamps of files which have one name, size and date in two mounts."""
    return xxh3_64_intdigest(os.fsencode(os.path.abspath(path))) >> 1


class _Subfolder(NamedTuple):
    real_path: str
    prefix: str  # of the names of its files: empty, or ending in a slash
    ancestors: tuple[str, ...]  # the real paths of the folders that lead to it


class FolderMount:
    """An input folder, listed once, with its links followed.

    It passes over names that start with `.` or `~`, folders that start with `_`, output trees, and links that loop.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stats: dict[str, FileStat] = FileStats()
        self.link_targets: list[str] = []
        self.broken_links: dict[str, str] = {}
        self.private_names: list[str] = []  # those passed over for their `~` or `_`. A folder's ends in a slash
        self._path_prefix = f"{path}/"
        self._salt = _salt(path)
        self._listed_at = time.time_ns()
        pending = [_Subfolder(os.path.realpath(path), "", ())]
        while pending:
            pending += self._list(pending.pop())

    def _list(self, folder: _Subfolder) -> list[_Subfolder]:
        """Add a folder's files, and return the subfolders that are still to be listed."""
        with list_folder(folder.real_path) as entries:
            is_output_tree = not {STATE_FOLDER, REPORT}.isdisjoint([entry.name for entry in entries])
            if folder.prefix and is_output_tree:
                return []
            names = list(self._add_files(folder, entries))
        ancestors = (*folder.ancestors, folder.real_path)
        subfolders = []
        for name in names:
            if name.startswith("_"):
                self.private_names.append(f"{folder.prefix}{name}/")
                continue
            real_path = os.path.realpath(f"{folder.real_path}/{name}")
            if real_path in ancestors:
                continue
            if os.path.dirname(real_path) != folder.real_path:
                self.link_targets.append(real_path)
            subfolders.append(_Subfolder(real_path, f"{folder.prefix}{name}/", ancestors))
        return subfolders

    def _add_files(self, folder: _Subfolder, entries: list[FolderEntry]) -> Iterator[str]:
        """Put the entries that are files into `stats`, and yield the names of those that are folders."""
        prefix = folder.prefix
        for entry in entries:
            name = entry.name
            if name[0] in ".~":
                if name[0] == "~":
                    self.private_names.append(prefix + name)
                continue
            try:
                if entry.is_file():
                    self.stats[prefix + name] = source_stat(entry.stat(), self._salt, self._listed_at)
                    if entry.is_symlink():
                        self.link_targets.append(os.path.realpath(f"{folder.real_path}/{name}"))
                elif stat.S_ISDIR(entry.stat().st_mode):
                    yield name
            except OSError as error:
                self._add_unreachable(f"{folder.real_path}/{name}", prefix + name, error)

    def _add_unreachable(self, path: str, name: str, error: OSError) -> None:
        """Note a broken link, and pass over a file that has just gone.

        Anything else raises `OSError`, so that a source which cannot be reached is not taken for a deleted one.
        """
        try:
            os.lstat(path)
        except FileNotFoundError:  # it was an editor's temporary file
            return
        self.stats[name] = FileStat(size=0, modified=0, stamp=NO_STAMP)
        self.link_targets.append(os.path.realpath(path))
        self.broken_links[name] = str(error.strerror)

    def read(self, name: str) -> tuple[bytes, int]:
        """A file's content, and the stamp that goes with that content."""
        content, status = read_with_status(self._path_prefix + name)
        return content, source_stat(status, self._salt, self._listed_at).stamp


class ArchiveMount:
    """An input archive, which stays open until `open_files` closes. Each member has the archive's date and stamp."""

    def __init__(self, path: Path, open_files: ExitStack) -> None:
        self.path = path
        self.link_targets: list[str] = []
        self.broken_links: dict[str, str] = {}
        self._open_files: ExitStack | None = open_files
        self._open()
        _, modified, stamp = self._stat
        self.stats: dict[str, FileStat] = FileStats(
            (name, FileStat(size, modified, stamp)) for name, size in self._archive.sizes.items()
        )

    def __getstate__(self) -> dict[str, object]:
        """A helper process gets the listing. It opens the archive when it first reads, and never closes it."""
        return vars(self) | {"_open_files": None, "_archive": None}

    def _open(self) -> None:
        from gpubake.project.archives import open_archive  # most projects have no archive, and need no zipfile

        self._open_files = self._open_files or ExitStack()
        file = self._open_files.enter_context(self.path.open("rb"))
        self._stat = source_stat(status_of_open_file(file.fileno()), _salt(self.path), time.time_ns())
        self._archive = open_archive(self.path, file)

    def read(self, name: str) -> tuple[bytes, int]:
        """A member's content, and the archive's stamp."""
        if self._archive is None:
            self._open()
        if name not in self._archive.sizes:
            raise BakeError("has just been taken out of its archive")
        if self._archive.sizes[name] > MAX_MEMBER_BYTES:
            raise BakeError(f"is past the limit of {MAX_MEMBER_BYTES:,} bytes for a file in an archive")
        return self._archive.read(name), self._stat.stamp
