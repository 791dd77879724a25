"""Finds the equal rows of a table, by hashing them."""

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Words

_MIXER = 0x2545F4914F6CDD1D


@Loop
def _number_rows(rows: Words, count: int, width: int, table: Words, size: int, numbers: Words, firsts: Words) -> int:
    """Give equal rows one number, and note the first row of each. `table` is zeroed, and `size` a power of two."""
    distinct = 0
    for row in range(count):
        digest, factor = 0, 1
        for word in range(width):
            factor *= _MIXER
            digest += rows[row * width + word] * factor
        digest = (digest ^ digest >> 32) * _MIXER >> 24
        while True:
            place = digest & (size - 1)
            if not table[place]:
                firsts[distinct] = row
                distinct += 1
                table[place] = distinct
            other, differences = firsts[table[place] - 1], 0
            for word in range(width):
                differences += rows[row * width + word] != rows[other * width + word]
            if not differences:
                numbers[row] = table[place] - 1
                break
            digest += 1
    return distinct


def distinct_rows(rows: NDArray[np.uint32]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """For each row the number of its kind, and for each kind its first row."""
    size, (numbers, firsts) = 2 << len(rows).bit_length(), np.empty((2, len(rows)), np.uint32)
    distinct = _number_rows(rows, *rows.shape, np.zeros(size, np.uint32), size, numbers, firsts)
    return numbers, firsts[:distinct]
