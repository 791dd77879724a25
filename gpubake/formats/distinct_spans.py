"""Gives equal spans of a text the same number, so that Python need look at each distinct one only once.

Spans are looked up in a hash table with open addressing, and compared byte by byte. They are numbered in the order in
which they first occur, so the result does not depend on the hash. NumPy is not used, as the bakers of texts start
sooner without it.
"""

from array import array
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer, Uint32Pointer

LEFT_OUT = -1
"""The tag, and then the number, of a span that is not to be looked at."""

_HASH_MULTIPLIER = 1_000_003
_HASH_MASK = (1 << 40) - 1  # the hash never overflows, so it is the same compiled and as plain Python
_HASH_SHIFT = 17  # mixes the high bits into the low ones, which choose the slot


class DistinctSpans(NamedTuple):
    """Which spans are equal. Both arrays are int64."""

    numbers: "array[int]"  # for each span
    firsts: "array[int]"  # for each number, the first span that has it


def int64s(count: int, value: int = 0) -> "array[int]":
    """An array of so many equal integers."""
    return array("q", [value]) * count


def number_distinct_spans(text: bytes, starts: "array[int]", ends: "array[int]", tags: "array[int]") -> DistinctSpans:
    """Number a span `text[starts[i]:ends[i]]` for each of `tags`. Two are equal if their bytes and their tags are."""
    numbers = int64s(len(tags))
    slot_count = 1 << 10  # most texts have few distinct spans, and a small table stays in the processor's cache
    while True:
        firsts = int64s(slot_count // 2)
        table = array("I", [0]) * slot_count
        distinct_count = _number_spans(text, starts, ends, tags, len(tags), table, slot_count, numbers, firsts)
        if distinct_count >= 0:
            return DistinctSpans(numbers, firsts[:distinct_count])
        slot_count *= 16


@Loop
def _number_spans(
    text: Uint8Pointer,
    starts: Int64Pointer,
    ends: Int64Pointer,
    tags: Int64Pointer,
    span_count: int,
    table: Uint32Pointer,
    slot_count: int,
    numbers_out: Int64Pointer,
    firsts_out: Int64Pointer,
) -> int:
    """Fill the arrays of a `DistinctSpans`. Returns how many are distinct, or -1 if they would fill half the table.

    table: (slot_count,) zeros, for a power of two. A slot that is taken holds a span's number plus 1.
    """

    def are_equal(span: int, other: int) -> bool:
        size = ends[span] - starts[span]
        if tags[span] != tags[other] or size != ends[other] - starts[other]:
            return False
        matched = 0
        while matched < size and text[starts[span] + matched] == text[starts[other] + matched]:
            matched += 1
        return bool(matched == size)

    distinct_count = 0
    for span in range(span_count):
        if tags[span] == LEFT_OUT:
            numbers_out[span] = LEFT_OUT
            continue

        span_hash = tags[span] & _HASH_MASK
        for offset in range(starts[span], ends[span]):
            span_hash = ((span_hash + text[offset]) * _HASH_MULTIPLIER) & _HASH_MASK
        slot = (span_hash ^ (span_hash >> _HASH_SHIFT)) & (slot_count - 1)
        while table[slot] and not are_equal(span, firsts_out[table[slot] - 1]):
            slot = (slot + 1) & (slot_count - 1)

        if not table[slot]:
            if 2 * distinct_count == slot_count:
                return -1
            firsts_out[distinct_count] = span
            distinct_count += 1
            table[slot] = distinct_count
        numbers_out[span] = table[slot] - 1
    return distinct_count
