"""Telling whether a file has changed: by its stamp, which is cheap, and failing that by its content's digest."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter

from xxhash import xxh3_128_hexdigest

Stat = tuple[int, int, int]
"""Size, modification time in nanoseconds, and stamp. Equal stamps mean equal content; a stamp of 0 equals nothing."""

ABSENT: Stat = (-1, 0, -1)
BINARY = getattr(os, "O_BINARY", 0)

digest_of: Callable[[bytes], str] = xxh3_128_hexdigest

# A listing on Windows has no time of last change and no inode, which elsewhere betray a date that was put back.
_identity = attrgetter("st_size", "st_mtime_ns", *(() if os.name == "nt" else ("st_ino", "st_ctime_ns")))
_SECOND = 10**9


def stat_of(status: os.stat_result) -> Stat:
    identity = _identity(status)
    return identity[0], identity[1], hash(identity)


def source_stat(status: os.stat_result, salt: int, now: int) -> Stat:
    """A file that changed within the current tick of its disk's clock could change again unseen, so it has no stamp."""
    identity = _identity(status)
    changed = identity[-1]
    settled = now - changed > 2 * _SECOND or (now - changed > _SECOND // 32 and changed % _SECOND)
    return identity[0], identity[1], hash(identity) ^ salt if settled else 0


@contextmanager
def listing(folder: str) -> Iterator[list[os.DirEntry[str]]]:
    """A folder's entries. Where it can, their `stat` starts from the open folder, which takes a third less time."""
    with ExitStack() as closing:
        opened: str | int = folder
        if os.scandir in os.supports_fd:
            opened = os.open(folder, os.O_RDONLY | os.O_NONBLOCK)
            closing.callback(os.close, opened)
        try:
            entries = list(os.scandir(opened))
        except OSError as error:
            raise OSError(error.errno, error.strerror, folder) from None
        yield entries


def read_file(path: str) -> tuple[bytes, os.stat_result]:
    """The content, and the status from just before it was read. Takes four system calls, where `open` takes eight."""
    handle = os.open(path, os.O_RDONLY | BINARY)
    try:
        status = os.fstat(handle)
        data = os.read(handle, status.st_size + 1)
        if len(data) != status.st_size:
            with open(handle, "rb", closefd=False) as rest:
                data += rest.read()
        return data, status
    finally:
        os.close(handle)
