"""An entity's properties, as baked prototypes and maps hold them.

A record is the size of the plain block; a 0; runs of that block, each an offset, a size and the bytes; two more zeros;
the number of slots; and each slot's size and bytes. Numbers are of 32 bits, but for the first 0, which is a byte.
"""

import struct
from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require

MAX_PLAIN = 1 << 22

_RUN = struct.Struct("<II")


class Values(NamedTuple):
    plain: bytes | bytearray  # all that has a fixed size
    slots: dict[int, bytes]  # the others, by number; empty ones may be left out. It may be shared
    slot_count: int


def sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data


def flatten(values: Values, label: bytes = bytes(8)) -> bytes:
    """For `encode_records`. The `label` is 8 bytes."""
    parts, done = [label, values.plain, values.slot_count.to_bytes(4, "little")], 0
    for number in sorted(values.slots):
        parts += len(data := values.slots[number]).to_bytes(4, "little").rjust(4 * (number + 1 - done), b"\0"), data
        done = number + 1
    parts.append(bytes(4 * (values.slot_count - done)))
    return b"".join(parts)


@Loop
def _write_records(
    pool: Bytes, starts: Longs, rows: Longs, count: int, size: int, spot: int, block: Bytes, out: Bytes
) -> int:
    """A run starts at a byte that is not 0, and goes on in steps of four bytes until it lands on one that is."""
    at, written = 4, 0
    for row in range(count):
        label, end, ident, patch = starts[rows[row]], starts[rows[row] + 1], rows[count + row], rows[2 * count + row]
        if label == end:
            continue
        start, written = label, written + 1
        for byte in range(size):
            block[byte] = pool[start + 8 + byte]
        for byte in range(4 if patch >= 0 else 0):
            block[spot + byte] = patch >> 8 * byte & 255
        head, at, first = at, at + 25, 0
        while first < size:
            last = first
            while last < size and block[last]:
                last += 4
            if last > first:
                last = min(last, size)
                for byte in range(4):
                    out[at + byte], out[at + 4 + byte] = first >> 8 * byte & 255, last - first >> 8 * byte & 255
                for byte in range(last - first):
                    out[at + 8 + byte] = block[first + byte]
                at += 8 + last - first
            first = last + 1
        start, at = start + 8 + size, at + 8
        for byte in range(end - start):
            out[at + byte] = pool[start + byte]
        at += end - start
        for byte in range(8):
            out[head + byte], out[head + 8 + byte] = ident >> 8 * byte & 255, pool[label + byte]
        for byte in range(4):
            out[head + 16 + byte], out[head + 20 + byte] = at - head - 20 >> 8 * byte & 255, size >> 8 * byte & 255
    for byte in range(4):
        out[byte] = written >> 8 * byte & 255
    return at


def encode_records(
    flats: Sequence[bytes], numbers: "array[int]", ids: "array[int]", patches: "array[int]", size: int, spot: int = 0
) -> bytes:
    """A count; and for each row its id, its label, and its record with the size first.

    A row is a number among `flats`, an id, and four bytes to put at `spot` in the plain block of `size` bytes, or -1.
    One whose flat is empty is left out.
    """
    if not any(flats):
        return bytes(4)
    starts, most = array("q", accumulate(map(len, flats), initial=0)), 40 + 8 * (size // 5)
    out = bytearray(4 + sum(map([len(flat) and len(flat) + most for flat in flats].__getitem__, numbers)))
    rows, block = numbers + ids + patches, bytearray(size + 1)
    return bytes(memoryview(out)[: _write_records(b"".join(flats), starts, rows, len(ids), size, spot, block, out)])


def split_records(data: bytes) -> list[bytes]:
    """Of what `encode_records` has just made."""
    records, at = [], 4
    while at < len(data):
        start, at = at + 20, at + 20 + int.from_bytes(data[at + 16 : at + 20], "little")
        records.append(data[start:at])
    return records


@lru_cache(256)  # most placements have those of their prototype
def _read_slots(data: bytes) -> tuple[dict[int, bytes], int]:
    cursor = Cursor(data)
    count, slots, number = cursor.count(), {}, 0
    while number < count:
        rest = data[cursor.at : cursor.at + 4 * (count - number)]
        number += (empty := (len(rest) - len(rest.lstrip(b"\0"))) // 4)
        cursor.skip(4 * empty)
        if number < count:
            slots[number] = cursor.take(cursor.count())
            number += 1
    cursor.finish()
    return slots, count


def decode_record(data: bytes) -> Values:
    size, at, done = int.from_bytes(data[:4], "little"), 5, 0
    require(size <= MAX_PLAIN and data[4:5] == b"\0", "a record of properties has a wrong header")
    plain, last = bytearray(size), len(data) - _RUN.size
    while at <= last:
        (first, length), at = _RUN.unpack_from(data, at), at + _RUN.size
        if not (first or length):
            return Values(bytes(plain), *_read_slots(data[at:]))
        if not done <= first < (done := first + length) <= size:
            break
        plain[first:done], at = data[at : at + length], at + length
    raise BakeError("is damaged: a run of properties is cut short, outside its block, or out of order")
