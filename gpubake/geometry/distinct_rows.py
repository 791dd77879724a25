"""Groups the equal rows of a table, for example to merge equal vertices.

Each row is looked up in a hash table with open addressing and linear probing, which is less than half full. Rows are
compared bit for bit. Groups are numbered in the order of their first rows, so the result does not depend on the hash.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Uint32Pointer

_MULTIPLIER = 0x2545F4914F6CDD1D  # that of the xorshift64* generator: odd, and with well-mixed bits


class RowGroups(NamedTuple):
    """The groups of equal rows in a table."""

    group_of_row: NDArray[np.uint32]  # (rows,)
    first_rows: NDArray[np.uint32]  # (groups,): the index of each group's first row, so these rise


@Loop
def _group_rows(
    rows: Uint32Pointer,
    row_count: int,
    width: int,
    table: Uint32Pointer,
    table_size: int,
    group_of_row: Uint32Pointer,
    first_rows: Uint32Pointer,
) -> int:
    """Give equal rows the same group number, and return the number of groups.

    rows:         (row_count, width).
    table:        (table_size,) scratch, all zeros. Its size is a power of two above `row_count`.
                  A bucket that is taken holds a group's number plus 1.
    group_of_row: (row_count,), written.
    first_rows:   (row_count,), of which one entry is written for each group.
    """
    group_count = 0
    for row in range(row_count):
        row_hash = 0
        factor = 1
        for column in range(width):
            factor *= _MULTIPLIER
            row_hash += rows[row * width + column] * factor

        # A product's low bits depend only on its factors' low bits, so bring the high ones down.
        folded = row_hash ^ (row_hash >> 32)
        probe = (folded * _MULTIPLIER) >> 24

        while True:
            bucket = probe & (table_size - 1)
            if not table[bucket]:  # the row starts a new group, which the comparison below then matches
                first_rows[group_count] = row
                group_count += 1
                table[bucket] = group_count

            group = table[bucket] - 1
            first_row = first_rows[group]
            differences = 0
            for column in range(width):
                differences += rows[row * width + column] != rows[first_row * width + column]
            if not differences:
                group_of_row[row] = group
                break
            probe += 1
    return group_count


def distinct_rows(rows: NDArray[np.uint32]) -> RowGroups:
    """Group the equal rows of a contiguous (rows, width) array."""
    row_count, width = rows.shape
    table_size = 2 << row_count.bit_length()  # a power of two above twice the number of rows
    table = np.zeros(table_size, np.uint32)
    group_of_row = np.empty(row_count, np.uint32)
    first_rows = np.empty(row_count, np.uint32)

    group_count = _group_rows(rows, row_count, width, table, table_size, group_of_row, first_rows)
    return RowGroups(group_of_row, first_rows[:group_count])
