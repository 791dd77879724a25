"""An entity's properties, as baked prototypes and maps hold them.

A record is the size of the plain block; a 0; runs of that block, each an offset, a size and the bytes; two more zeros;
the number of slots; and each slot's size and bytes. Numbers are of 32 bits, but for the first 0, which is a byte.
"""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop
from gpubake.formats.cursor import Cursor, require

MAX_PLAIN = 1 << 24


class Values(NamedTuple):
    plain: bytes | bytearray  # all that has a fixed size
    slots: dict[int, bytes]  # the others, by number; empty ones may be left out
    slot_count: int


def sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data


def flatten(values: Values, label: bytes = bytes(8)) -> bytes:
    """For `encode_records`. The `label` is 8 bytes."""
    parts, done = [label, values.plain, values.slot_count.to_bytes(4, "little")], 0
    for number, data in sorted(values.slots.items()):
        parts += bytes(4 * (number - done)), sized(data)
        done = number + 1
    parts.append(bytes(4 * (values.slot_count - done)))
    return b"".join(parts)


@Loop
def _write_records(pool: Bytes, rows: Longs, count: int, size: int, spot: int, block: Bytes, out: Bytes) -> int:
    """A run starts at a byte that is not 0, and goes on in steps of four bytes until it lands on one that is."""
    at = 0
    for row in range(0, 4 * count, 4):
        start, end, patch = rows[row], rows[row + 1], rows[row + 3]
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
            out[head + byte], out[head + 8 + byte] = rows[row + 2] >> 8 * byte & 255, pool[rows[row] + byte]
        for byte in range(4):
            out[head + 16 + byte], out[head + 20 + byte] = at - head - 20 >> 8 * byte & 255, size >> 8 * byte & 255
    return at


def encode_records(flats: Sequence[bytes], rows: Sequence[tuple[int, int, int]], size: int, spot: int = 0) -> bytes:
    """For each row its id, its label, and its record with the size first.

    A row is one of `flats`, an id, and four bytes to put at `spot` in the plain block of `size` bytes, or -1.
    """
    if not rows:
        return b""
    starts, table = [0], array("q")
    for flat in flats:
        starts.append(starts[-1] + len(flat))
    for number, ident, patch in rows:
        table.extend((starts[number], starts[number + 1], ident, patch))
    out = bytearray(sum(table[1::4]) - sum(table[::4]) + len(rows) * (40 + 8 * (size // 5)))
    end = _write_records(b"".join(flats), table, len(rows), size, spot, bytearray(size + 1), out)
    return bytes(memoryview(out)[:end])


def decode_record(data: bytes) -> Values:
    cursor, done = Cursor(data), 0
    size, is_overlay = cursor.read("IB")
    require(size <= MAX_PLAIN and not is_overlay, "a record of properties has a wrong header")
    plain = bytearray(size)
    while (run := cursor.read("II")) != (0, 0):
        require(
            done <= run[0] < (done := sum(run)) <= size, "a run of properties lies outside its block, or out of order"
        )
        plain[run[0] : done] = cursor.take(run[1])
    count, slots, number = cursor.count(), {}, 0
    while number < count:
        rest = data[cursor.at : cursor.at + 4 * (count - number)]
        number += (empty := (len(rest) - len(rest.lstrip(b"\0"))) // 4)
        cursor.skip(4 * empty)
        if number < count:
            slots[number] = cursor.take(cursor.count())
            number += 1
    cursor.finish()
    return Values(bytes(plain), slots, count)
