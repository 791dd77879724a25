"""Telling whether a file has changed: by its stamp, which is cheap, and failing that by its content's digest."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from xxhash import xxh3_128_hexdigest

Stat = tuple[int, int, int]
"""Size, modification time in nanoseconds, and stamp. Equal stamps mean equal content; a stamp of 0 equals nothing."""

ABSENT: Stat = (-1, 0, -1)
BINARY = getattr(os, "O_BINARY", 0)

digest_of: Callable[[bytes], str] = xxh3_128_hexdigest

# The inode and the time of last change betray a date that was put back.
_identity = attrgetter("st_size", "st_mtime_ns", "st_ino", "st_ctime_ns")
_SECOND = 10**9

if sys.platform == "win32":
    from gpubake.files import windows_status

    Status = windows_status.WindowsStatus
    Entry = windows_status.WindowsEntry
    status_of_path = windows_status.stat
    status_of_open_file = windows_status.fstat

    @contextmanager
    def listing(folder: str) -> Iterator[list[Entry]]:
        """A folder's entries."""
        yield windows_status.list_folder(folder)

else:
    Status = os.stat_result
    Entry = os.DirEntry[str]
    status_of_path = os.stat
    status_of_open_file = os.fstat

    @contextmanager
    def listing(folder: str) -> Iterator[list[Entry]]:
        """A folder's entries. Their `stat` starts from the open folder, which takes a third less time."""
        opened = os.open(folder, os.O_RDONLY | os.O_NONBLOCK)
        try:
            try:
                entries = list(os.scandir(opened))
            except OSError as error:
                raise OSError(error.errno, error.strerror, folder) from None
            yield entries
        finally:
            os.close(opened)


def stat_of(status: Status) -> Stat:
    identity = _identity(status)
    return identity[0], identity[1], hash(identity)


def source_stat(status: Status, salt: int, now: int) -> Stat:
    """A file has no stamp if it could change unseen: within the current tick of its disk's clock, or on a disk that
    keeps no time of last change.
    """
    identity = _identity(status)
    changed = identity[-1]
    settled = now - changed > 2 * _SECOND or (now - changed > _SECOND // 32 and changed % _SECOND)
    return identity[0], identity[1], hash(identity) ^ salt if settled and changed else 0


def read_file(path: str) -> tuple[bytes, Status]:
    """The content, and the status from just before it was read. Takes four system calls, where `open` takes eight."""
    handle = os.open(path, os.O_RDONLY | BINARY)
    try:
        status = status_of_open_file(handle)
        data = os.read(handle, status.st_size + 1)
        if len(data) != status.st_size:
            with open(handle, "rb", closefd=False) as rest:
                data += rest.read()
        return data, status
    finally:
        os.close(handle)
