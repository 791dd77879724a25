"""Joins many arrays into one, without the GIL and without Python for each.

`np.concatenate` lets go of the GIL for each array and then queues for it again, and `bytes.join` holds it throughout.
"""

import ctypes
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop, Pointers
from gpubake.cpu_fallback.machine_code import address

_SMALL = 2 << 20  # bytes, below which `join` is done sooner than the loop is loaded


@Loop
def _copy_range(sources: Pointers, starts: Longs, number: int, first: int, end: int, out: Bytes) -> int:
    """`number` is the source that has the byte `first` of the whole, and `starts` where each begins in the whole."""
    at = first
    while at < end:
        source = sources[number]
        offset = at - starts[number]
        count = min(starts[number + 1], end) - at
        for index in range(count):
            out[at - first + index] = source[offset + index]
        at += count
        number += 1
    return 0


class Joined:
    """The bytes of contiguous arrays, one after another. They are read only when they are copied."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays  # which keeps the addresses valid
        self._starts = np.append(0, np.cumsum(np.fromiter(map(attrgetter("nbytes"), arrays), np.int64, len(arrays))))
        self.size = int(self._starts[-1])
        try:
            self._addresses = np.fromiter(map(ctypes.addressof, map(ctypes.c_char.from_buffer, arrays)), np.int64)
        except (TypeError, ValueError):  # one is read-only, or empty
            self._addresses = np.fromiter(map(address, arrays), np.int64)

    def copy(self, first: int, out: NDArray[np.uint8]) -> int:
        """Copy the bytes from `first` on, as many as `out` holds. Returns how many."""
        end = min(first + len(out), self.size)
        number = int(np.searchsorted(self._starts, first, side="right")) - 1
        _copy_range(self._addresses, self._starts, number, first, end, out)
        return end - first


def join_arrays(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One flat array of many contiguous ones, which all have the same type of element."""
    if sum(map(attrgetter("nbytes"), arrays)) < _SMALL:
        return np.frombuffer(bytearray().join(arrays), arrays[0].dtype)  # type: ignore[arg-type]
    joined = Joined(arrays)
    out = np.empty(joined.size, np.uint8)
    joined.copy(0, out)
    return out.view(arrays[0].dtype)
