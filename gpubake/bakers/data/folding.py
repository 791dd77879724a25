"""Most placements of a map differ from others only in their id and hex. Without those, few sections are distinct."""

from array import array
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.ini import joined_text, sections_in

_LF, _OPEN, _CLOSE, _SLASH, _ZERO, _BLANK, _TAB, _FEED, _LIFT = b"\n[]/0 \t\f\v"
_KEYS = b"$Id = Hex = "


class Folded(NamedTuple):
    """The sections, and three numbers for each time that one stands in the file."""

    sections: list[tuple[str, str]]
    numbers: "array[int]"  # among `sections`
    ids: "array[int]"  # -1 unless it was taken out of the text
    hexes: "array[int]"  # likewise; two 16-bit numbers
    farthest: tuple[int, int] = (0, 0)  # the highest x and the highest y among those


@Loop
def _fold(text: Bytes, size: int, keys: Bytes, out: Bytes, rows: Longs, most: int, table: Longs, mask: int) -> int:
    """Copies each distinct section to `out`. The text ends in LF. Gives the number of rows.

    `rows` has four columns of `most`: numbers, ids, hexes, and where each distinct section starts in `out`. The size
    of the copy follows, then the highest x and y of any hex. A section that is not nested may start a map, so it stays
    whole, and none is matched across it.
    """
    at, written, count, distinct, floor, digest, is_nested = 0, 0, 0, 0, 0, 0, False
    starts = 3 * most
    while at <= size:
        first = at
        while first < size and (text[first] == _BLANK or text[first] == _TAB or _LIFT <= text[first] <= _FEED):
            first += 1
        if first == size or text[first] == _OPEN:
            if count:  # the section before this one is complete
                start, slot, found = rows[starts + distinct], digest & mask, -1
                while is_nested and found < 0 and table[slot]:
                    other, slot = table[slot] - 1, slot + 1 & mask
                    there, same = rows[starts + other], 0
                    if other >= floor and rows[starts + other + 1] - there == written - start:
                        while start + same < written and out[there + same] == out[start + same]:
                            same += 1
                        found = other if start + same == written else -1
                if found < 0 and is_nested:
                    table[slot] = distinct + 1
                floor = floor if is_nested else distinct + 1
                rows[count - 1], written, distinct = (
                    (distinct, written, distinct + 1) if found < 0 else (found, start, distinct)
                )
            rows[starts + distinct] = written
            if first == size:
                rows[4 * most] = written
                return count
            rows[most + count] = rows[2 * most + count] = -1
            count, digest, is_nested = count + 1, 0, False
            while text[first] != _LF and text[first] != _CLOSE:
                is_nested, first = is_nested or text[first] == _SLASH, first + 1
        elif is_nested:
            column, length = 1 if text[at] == keys[0] else 2, 0
            while length < 6 and text[at + length] == keys[6 * column - 6 + length]:
                length += 1
            end, value = at + 6, 0 if length == 6 and rows[column * most + count - 1] < 0 else -1
            for part in range(column if value == 0 else 0):
                number, first = 0, end
                while _ZERO <= text[end] <= _ZERO + 9 and end < first + (18 if column == 1 else 4):
                    number, end = 10 * number + text[end] - _ZERO, end + 1
                if end == first or text[end] != (_LF if part == column - 1 else _BLANK):
                    value = -1
                    break
                value, end = value | number << 16 * part, end + 1
            if value >= 0:
                rows[column * most + count - 1], at = value, end
                if column == 2:
                    rows[4 * most + 1] = max(rows[4 * most + 1], value & 0xFFFF)
                    rows[4 * most + 2] = max(rows[4 * most + 2], value >> 16)
                continue
        while True:
            out[written], digest, written, at = text[at], (digest * 31 + text[at]) & 0xFFFFFFFFFF, written + 1, at + 1
            if text[at - 1] == _LF:
                break
        digest ^= digest >> 19
    return count


def fold(data: bytes) -> Folded:
    text = to_bytes(joined_text(data))
    most, out = text.count(b"[") + 1, bytearray(len(text))
    rows, table = array("q", bytes(32 * most + 24)), array("q", bytes(8 << most.bit_length() + 1))
    count = _fold(text, len(text), _KEYS, out, rows, most, table, len(table) - 1)
    sections = sections_in(from_bytes(bytes(out[: rows[-3]])), data)
    numbers, ids, hexes = (rows[column * most : column * most + count] for column in range(3))
    return Folded(sections, numbers, ids, hexes, (rows[-2], rows[-1]))


def unfolded(data: bytes) -> Folded:
    """Every section as it is."""
    sections = sections_in(joined_text(data), data)
    none = array("q", [-1]) * len(sections)
    return Folded(sections, array("q", range(len(sections))), none, none[:])
