"""The files of a pack: its folders and archives laid over one another."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import Entry, Stat, digest_of, listing, read_file, source_stat, status_of_open_file
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.project.globs import path_filter
from gpubake.project.model import Pack

STATE_FOLDER = ".gpubake"
REPORT = "Baking.report.json"
MAX_MEMBER = (1 << 31) - 1  # bytes

ESCAPES = re.compile(r"/[. ]*/" + (r"|[:\\]" if os.name == "nt" else ""))
"""Finds, in a path with a slash put at each end, what could lead out of its folder."""


class Mount(Protocol):
    """A folder or archive."""

    path: Path
    stats: dict[str, Stat]  # of its files, by their path inside it
    links: list[str]  # where the links in it lead
    broken_links: dict[str, str]  # by path, why it leads nowhere. They are in `stats` too, as files that cannot be read

    def read(self, name: str) -> tuple[bytes, int]:
        """The content, and the stamp that goes with it."""


def extension(name: str) -> str:
    """In lower case, without the dot."""
    _, dot, rest = name.rpartition(".")
    return rest.lower() if dot and "/" not in rest else ""


def _salt(path: Path) -> int:
    """Keeps apart the stamps of files that have one name, size and date in two inputs."""
    return xxh3_64_intdigest(os.fsencode(os.path.abspath(path))) >> 1


class FolderMount:
    """Passes over hidden and backup names, folders that start with `_`, bake trees, and links that loop."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, f"{path}/"
        self.stats: dict[str, Stat] = {}
        self.links: list[str] = []
        self.broken_links: dict[str, str] = {}
        self._salt, self._listed = _salt(path), time.time_ns()
        pending: list[tuple[str, str, tuple[str, ...]]] = [(os.path.realpath(path), "", ())]
        while pending:
            folder, prefix, above = pending.pop()
            with listing(folder) as entries:
                if prefix and not {STATE_FOLDER, REPORT}.isdisjoint([entry.name for entry in entries]):
                    continue
                for name in self._add_files(folder, prefix, entries):
                    if name[0] != "_" and (real := os.path.realpath(f"{folder}/{name}")) not in (*above, folder):
                        self.links += [real] if os.path.dirname(real) != folder else []
                        pending.append((real, f"{prefix}{name}/", (*above, folder)))

    def _add_files(self, folder: str, prefix: str, entries: list[Entry]) -> Iterator[str]:
        """Yields the subfolders."""
        stats, salt, now = self.stats, self._salt, self._listed
        for entry in entries:
            if (name := entry.name)[0] in ".~":
                continue
            try:
                if entry.is_file():
                    stats[prefix + name] = source_stat(entry.stat(), salt, now)
                    if entry.is_symlink():
                        self.links.append(os.path.realpath(f"{folder}/{name}"))
                elif stat.S_ISDIR(entry.stat().st_mode):
                    yield name
            except OSError as error:
                self._add_unreachable(f"{folder}/{name}", prefix + name, error)

    def _add_unreachable(self, path: str, name: str, error: OSError) -> None:
        """Raises `OSError` unless it is a broken link, since a source that cannot be reached is not a deleted one."""
        try:
            os.lstat(path)
        except FileNotFoundError:  # it was an editor's temporary file
            return
        self.stats[name] = (0, 0, 0)
        self.links.append(os.path.realpath(path))
        self.broken_links[name] = str(error.strerror)

    def read(self, name: str) -> tuple[bytes, int]:
        data, status = read_file(self._root + name)
        return data, source_stat(status, self._salt, self._listed)[2]


class ArchiveMount:
    """An archive. Its members have its date and stamp."""

    def __init__(self, path: Path, open_files: ExitStack) -> None:
        self.path, self._open_files = path, open_files
        self.links: list[str] = []
        self.broken_links: dict[str, str] = {}
        modified = self._open()
        self.stats = {name: (size, modified, self._stamp) for name, size in self._archive.sizes.items()}

    def _open(self) -> int:
        from gpubake.project.archives import open_archive

        file = self._open_files.enter_context(self.path.open("rb"))
        _, modified, self._stamp = source_stat(status_of_open_file(file.fileno()), _salt(self.path), time.time_ns())
        self._archive, self._process = open_archive(self.path, file), os.getpid()
        return modified

    def read(self, name: str) -> tuple[bytes, int]:
        if self._process != os.getpid():  # a forked worker would share its place in the file with the others
            self._open()
        if name not in self._archive.sizes:
            raise BakeError("has just been taken out of its archive")
        if self._archive.sizes[name] > MAX_MEMBER:
            raise BakeError(f"is past the limit of {MAX_MEMBER:,} bytes for a file in an archive")
        return self._archive.read(name), self._stamp


class Kind(NamedTuple):
    """A pack's files of one extension."""

    names: list[str]  # in order
    newest: int
    stamp: int  # of them all


class PackFiles:
    """Where several inputs hold a path, the last wins."""

    def __init__(self, mounts: Sequence[Mount], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.mounts = mounts
        self.stats: dict[str, Stat] = {}
        for mount in mounts:
            self.stats |= mount.stats
        if include or exclude:
            self.stats = {name: self.stats[name] for name in filter(path_filter(include, exclude), self.stats)}
        self._digests: dict[str, tuple[int, str]] = {}
        self._kinds: dict[str, Kind] = {}

    @cached_property
    def _by_extension(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.stats:
            names.setdefault(name[name.rfind(".") :].lower(), []).append(name)
        return names

    def of_kind(self, extension: str) -> Kind:
        if extension not in self._kinds:
            names = sorted(self._by_extension.get(f".{extension}", ()))
            _, dates, stamps = zip((0, 0, 1), *map(self.stats.__getitem__, names), strict=True)
            stamp = hash((xxh3_64_intdigest("\0".join(names).encode("utf-8", "surrogatepass")), *stamps))
            self._kinds[extension] = Kind(names, max(dates), stamp if all(stamps) else 0)
        return self._kinds[extension]

    def mount_of(self, name: str) -> Mount:
        for mount in reversed(self.mounts):
            if name in mount.stats:
                return mount
        raise KeyError(name)

    def place(self, name: str) -> str:
        """Where a file lies, for messages."""
        return f"{self.mount_of(name).path.as_posix()}/{name}".removeprefix("./") if name in self.stats else name

    def read(self, name: str) -> tuple[bytes, int]:
        try:
            data, stamp = self.mount_of(name).read(name)
        except OSError as error:
            raise BakeError(f"cannot be read: {error.strerror}") from None
        check_not_lfs_pointer(data)
        return data, stamp

    def digest(self, name: str) -> tuple[int, str]:
        """A file's stamp and digest, worked out once. One that cannot be read has neither."""
        if name not in self._digests:
            try:
                data, stamp = self.read(name)
            except BakeError:
                return 0, ""
            self._digests[name] = stamp, digest_of(data)
        return self._digests[name]


class Mounts:
    """Lists each folder and archive once, however many packs share it."""

    def __init__(self, open_files: ExitStack, was_folder: Callable[[str, str], bool] = lambda *_: False) -> None:
        """`was_folder(pack, path)` says whether an earlier bake has read files below a path."""
        self.opened: dict[Path, Mount] = {}
        self._open = open_files
        self._was_folder = was_folder

    def files_of(self, pack: Pack) -> PackFiles:
        """Archives come after folders. Raises `BakeError` if a link to a folder of the pack leads nowhere."""
        paths = (*pack.folders, *pack.archives)
        for path in paths:
            if path not in self.opened:
                try:
                    self.opened[path] = FolderMount(path) if path in pack.folders else ArchiveMount(path, self._open)
                except OSError as error:
                    raise ConfigError(f"{pack.place}: pack {pack.name}: {error.filename}: {error.strerror}") from None
            self._check_links(pack, self.opened[path])
        return PackFiles([self.opened[path] for path in paths], pack.include, pack.exclude)

    def _check_links(self, pack: Pack, mount: Mount) -> None:
        """A broken link to a file fails only the job that reads it. One to a folder hides any number of sources."""
        for name, cause in mount.broken_links.items():
            is_passed_over = name.rpartition("/")[2].startswith("_") or not path_filter((), pack.exclude)(f"{name}/")
            if not is_passed_over and (not extension(name) or self._was_folder(pack.name, name)):
                raise BakeError(
                    f"{mount.path.as_posix()}/{name}: is a link that leads nowhere ({cause}), so the pack {pack.name} "
                    "is not baked; restore what it leads to, or delete it"
                )
