"""Tells whether a file has changed: by its stamp, which is cheap, and failing that by the digest of its content."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest


class FileStat(NamedTuple):
    """What a listing tells of a file, without opening it."""

    size: int  # in bytes
    modified: int  # in nanoseconds since 1970
    stamp: int  # equal stamps mean equal content, but NO_STAMP equals nothing


class FileStats(dict[str, FileStat]):
    """The stats of files, by name. They are pickled as plain columns, which is several times as quick."""

    def __reduce__(self) -> tuple[Callable[..., "FileStats"], tuple[list[str], list[tuple[int, ...]]]]:
        return _stats_from_columns, (list(self), list(zip(*self.values(), strict=True)))


def _stats_from_columns(names: list[str], columns: list[tuple[int, ...]]) -> FileStats:
    return FileStats(zip(names, map(_new_tuple, repeat(FileStat), zip(*columns, strict=True)), strict=True))


NO_STAMP = 0
ABSENT = FileStat(size=-1, modified=0, stamp=-1)
"""Stands for a file that is not there. Compare with `is`."""

O_BINARY = getattr(os, "O_BINARY", 0)  # without it, Windows translates line ends

digest_of: Callable[[bytes], str] = xxh3_128_hexdigest

# A stamp is the hash of these. The inode and the time of last change betray a date that was put back.
_identity = attrgetter("st_size", "st_mtime_ns", "st_ino", "st_ctime_ns")
_new_tuple = tuple.__new__  # makes a named tuple in half the time of its constructor, which counts for every file

_SECOND = 10**9  # in nanoseconds

# A *tick* is the step in which a disk's dates advance. Two changes within one tick get the same date.
_COARSE_TICK = 2 * _SECOND  # of disks that keep whole seconds
_FINE_TICK = _SECOND // 32  # longer than a tick of the clock that other disks use

if sys.platform == "win32":
    from gpubake.files import windows_status

    FileStatus = windows_status.WindowsStatus
    FolderEntry = windows_status.WindowsEntry
    status_of_path = windows_status.stat
    status_of_open_file = windows_status.fstat

    @contextmanager
    def list_folder(folder: str) -> Iterator[list[FolderEntry]]:
        """Give a folder's entries, whose `stat` has the time of last change."""
        yield windows_status.list_folder(folder)

else:
    FileStatus = os.stat_result
    FolderEntry = os.DirEntry[str]
    status_of_path = os.stat
    status_of_open_file = os.fstat

    @contextmanager
    def list_folder(folder: str) -> Iterator[list[FolderEntry]]:
        """Give a folder's entries. Their `stat` starts from the open folder, which takes a third less time."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_NONBLOCK)
        try:
            try:
                entries = list(os.scandir(descriptor))
            except OSError as error:
                raise OSError(error.errno, error.strerror, folder) from None
            yield entries
        finally:
            os.close(descriptor)


def output_stat(status: FileStatus) -> FileStat:
    """The size, date and stamp of a file that gpubake writes."""
    return _new_tuple(FileStat, (status.st_size, status.st_mtime_ns, hash(_identity(status))))


def source_stat(status: FileStatus, salt: int, now: int) -> FileStat:
    """The size, date and stamp of a file that people edit. `now` is in nanoseconds since 1970.

    `salt` is mixed into the stamp. It keeps apart files with one name, size and date in two folders of sources.

    A file gets NO_STAMP if it could change unseen: within the current tick of its disk's clock, or on a disk that keeps
    no time of last change.
    """
    identity = _identity(status)
    changed = identity[-1]
    age = now - changed
    has_settled = age > _COARSE_TICK or (age > _FINE_TICK and changed % _SECOND != 0)
    stamp = hash(identity) ^ salt if has_settled and changed else NO_STAMP
    return _new_tuple(FileStat, (status.st_size, status.st_mtime_ns, stamp))


def read_with_status(path: str) -> tuple[bytes, FileStatus]:
    """A file's content, and its status from just before it was read. It takes four system calls; `open` takes eight."""
    descriptor = os.open(path, os.O_RDONLY | O_BINARY)
    try:
        status = status_of_open_file(descriptor)
        content = os.read(descriptor, status.st_size + 1)
        if len(content) != status.st_size:  # it is growing, or too large for one call
            with open(descriptor, "rb", closefd=False) as rest:
                content += rest.read()
        return content, status
    finally:
        os.close(descriptor)


def read_file(path: str) -> bytes:
    """A file's content. For many small files it is quicker than `Path.read_bytes`."""
    content, _ = read_with_status(path)
    return content


def digest_of_file(path: Path) -> str:
    """The digest of a file's content, or an empty text if it is missing or cannot be read."""
    try:
        return digest_of(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""
