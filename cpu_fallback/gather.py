"""Joins many arrays into one, without holding the GIL and without running Python code for each array.

`np.concatenate` lets go of the GIL for each array and then queues for it again, and `bytes.join` holds it throughout.
A batch has thousands of small arrays, which is also why this module uses `map` in place of comprehensions.
"""

import ctypes
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer, Uint8Pointers
from gpubake.cpu_fallback.machine_code import address_of

_LOOP_WORTHWHILE_BYTES = 2 << 20  # below this, `bytes.join` is done sooner than the loop is loaded

_byte_count = attrgetter("nbytes")


@Loop
def _copy_range(
    arrays: Uint8Pointers, starts: Int64Pointer, array_index: int, first: int, end: int, out: Uint8Pointer
) -> int:
    """Copy the bytes from `first` up to `end` of the joined arrays to the start of `out`. Returns 0.

    `starts` has each array's offset in the joined bytes, and then their size. `array_index` is that of the array which
    holds the byte `first`.
    """
    position = first
    while position < end:
        array = arrays[array_index]
        offset_in_array = position - starts[array_index]
        count = min(starts[array_index + 1], end) - position
        for index in range(count):
            out[position - first + index] = array[offset_in_array + index]
        position += count
        array_index += 1
    return 0


def _addresses_of(arrays: Sequence[Any]) -> NDArray[np.int64]:
    try:
        return np.fromiter(map(ctypes.addressof, map(ctypes.c_char.from_buffer, arrays)), np.int64)
    except (TypeError, ValueError):  # some array is read-only or empty, which takes the slower way
        return np.fromiter(map(address_of, arrays), np.int64)


class JoinedArrays:
    """The bytes of contiguous arrays, as if they lay one after another. They are read only when they are copied."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays  # holding them keeps their addresses valid
        self._addresses = _addresses_of(arrays)
        byte_counts = np.fromiter(map(_byte_count, arrays), np.int64, len(arrays))
        self._starts = np.append(0, np.cumsum(byte_counts))
        self.byte_count = int(self._starts[-1])

    def copy_to(self, out: NDArray[np.uint8], first_byte: int) -> int:
        """Copy the bytes from `first_byte` on, as many as there are and `out` holds. Returns how many that was."""
        end_byte = min(first_byte + len(out), self.byte_count)
        array_index = int(np.searchsorted(self._starts, first_byte, side="right")) - 1
        _copy_range(self._addresses, self._starts, array_index, first_byte, end_byte, out)
        return end_byte - first_byte


def join_arrays(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One flat, writable array with the elements of many contiguous arrays, which all have the same dtype."""
    dtype = arrays[0].dtype
    if sum(map(_byte_count, arrays)) < _LOOP_WORTHWHILE_BYTES:
        return np.frombuffer(bytearray().join(arrays), dtype)  # type: ignore[arg-type]

    joined = JoinedArrays(arrays)
    out = np.empty(joined.byte_count, np.uint8)
    joined.copy_to(out, first_byte=0)
    return out.view(dtype)
