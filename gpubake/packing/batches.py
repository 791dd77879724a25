"""Divides the files of a pack into batches, of which a thread takes one at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")

_MIN_BATCH_BYTES = 2 * 1024 * 1024  # a smaller batch does not repay handing it to a thread
_MAX_BATCH_BYTES = 16 * 1024 * 1024  # this bounds the memory that each thread needs
_OVERHEAD_BYTES = 2048  # handling a file, however small, takes about as long as this many bytes do
_FILES_HASHED_TOGETHER = 4  # the pack's hash, `fnv_each`, is fastest on that many files of a like size at once


def split_into_batches(files: Iterable[_T], size_of: Callable[[_T], int]) -> Iterator[list[_T]]:
    """Yield the files in their order, in batches. `size_of` gives a file's size in bytes. The last batch may be empty.

    A batch is full when it is four times as large as its largest file, within a lower and an upper limit.
    """
    batch: list[_T] = []
    batch_bytes = 0
    largest_file_bytes = 0
    for file in files:
        size = size_of(file)
        batch.append(file)
        batch_bytes += size + _OVERHEAD_BYTES
        largest_file_bytes = max(largest_file_bytes, size)

        wanted_bytes = max(_FILES_HASHED_TOGETHER * largest_file_bytes, _MIN_BATCH_BYTES)
        if batch_bytes >= min(wanted_bytes, _MAX_BATCH_BYTES):
            yield batch
            batch = []
            batch_bytes = 0
            largest_file_bytes = 0
    yield batch
