"""Folds the sections of a map's file together, so that each distinct one is compiled only once.

The file is INI text. A *top-level* section, such as `[ProtoMap]`, describes a map, and a *nested* one, whose header has
a slash, is a placement. Most placements differ from others only in their id and their *hex*, the x and y of the map's
cell that they stand on. With those two lines taken out, few sections are distinct. The method is gpubake's own.

    the file            distinct sections       a row for each section of the file
                                                index   id   hex
    [ProtoMap]          0: [ProtoMap]             0      -    -
    [$Name/Item]        1: [$Name/Item]           1      7   3 4
    $Id = 7                $Proto = Wall
    $Proto = Wall
    Hex = 3 4
    [$Name/Item]                                  1      8   5 4
    $Id = 8
    $Proto = Wall
    Hex = 5 4

Nothing is lost: a row's distinct section, with the row's id and hex put back, has the lines of the file's section.

A line is taken out only in the plain form `$Id = 7` or `Hex = 3 4`, only from a nested section, and only once a
section. Any other stays in the text. A top-level section may start a new map, which changes what `$Name` stands for.
So it stays whole, and no section after it is folded into one before it.
"""

from array import array
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.formats.byte_count import count_byte
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.distinct_spans import int64s
from gpubake.formats.ini import joined_text, split_sections

NOT_TAKEN = -1
"""In place of a row's id or hex: no such line was taken out of its section.

`property_record.encode_records` writes the hexes into the baked placements, and takes this number to mean no change.
"""

_LINE_FEED = ord("\n")
_SPACE = ord(" ")
_TAB = ord("\t")
_VERTICAL_TAB = ord("\v")
_FORM_FEED = ord("\f")
_OPEN_BRACKET = ord("[")
_CLOSE_BRACKET = ord("]")
_SLASH = ord("/")
_ZERO = ord("0")
_NINE = ord("9")

_ID_PREFIX = b"$Id = "
_HEX_PREFIX = b"Hex = "
_PREFIX_SIZE = 6  # of either
_MAX_ID_DIGITS = 18  # any such number is in the range of ids
_MAX_COORDINATE_DIGITS = 4  # any such number fits a signed coordinate
_COORDINATE_BITS = 16
_NO_NUMBER = -1

_HASH_MULTIPLIER = 31
_HASH_MASK = (1 << 40) - 1  # the hash never overflows, so it is the same compiled and as plain Python
_HASH_SHIFT = 19  # mixes the high bits into the low ones, which choose the slot
_EMPTY_SLOT = -1

# The cells of the loop's `summary_out`.
_COPY_SIZE = 0
_MAX_X = 1
_MAX_Y = 2
_SUMMARY_CELLS = 3


class FoldedMap(NamedTuple):
    """A map's file as distinct sections, and three int64 columns with a row for each section of the file."""

    sections: list[tuple[str, str]]  # the header and the body of each distinct section
    section_indices: "array[int]"  # into `sections`
    ids: "array[int]"  # or `NOT_TAKEN`
    hexes: "array[int]"  # x in the low 16 bits and y in the next 16, as a baked map has them; or `NOT_TAKEN`
    max_hex: tuple[int, int] = (0, 0)  # the highest x and the highest y among `hexes`


def fold(data: bytes) -> FoldedMap:
    """Fold the sections of a map's file. Raises `BakeError` if its text cannot be read."""
    text = to_bytes(joined_text(data))
    max_sections = count_byte(text, "[")
    slot_count = 2 << max_sections.bit_length()  # a power of two, and so many that the table stays half empty

    table = int64s(slot_count, _EMPTY_SLOT)
    starts = int64s(max_sections + 1)
    copy = bytearray(len(text))
    indices = int64s(max_sections + 1)
    ids = int64s(max_sections + 1, NOT_TAKEN)
    hexes = int64s(max_sections + 1, NOT_TAKEN)
    summary = int64s(_SUMMARY_CELLS)
    row_count = _fold(
        text, len(text), _ID_PREFIX, _HEX_PREFIX, table, slot_count, starts, copy, indices, ids, hexes, summary
    )

    sections = split_sections(from_bytes(bytes(copy[: summary[_COPY_SIZE]])), data)
    max_hex = (summary[_MAX_X], summary[_MAX_Y])
    return FoldedMap(sections, indices[:row_count], ids[:row_count], hexes[:row_count], max_hex)


def unfolded(data: bytes) -> FoldedMap:
    """A map's file in the form that `fold` gives, but with every section whole and counted as distinct."""
    sections = split_sections(joined_text(data), data)
    row_count = len(sections)
    indices = array("q", range(row_count))
    return FoldedMap(sections, indices, ids=int64s(row_count, NOT_TAKEN), hexes=int64s(row_count, NOT_TAKEN))


@Loop
def _fold(
    text: Uint8Pointer,
    text_size: int,
    id_prefix: Uint8Pointer,
    hex_prefix: Uint8Pointer,
    table: Int64Pointer,
    slot_count: int,
    starts: Int64Pointer,
    copy_out: Uint8Pointer,
    indices_out: Int64Pointer,
    ids_out: Int64Pointer,
    hexes_out: Int64Pointer,
    summary_out: Int64Pointer,
) -> int:
    """Copy the distinct sections of a text, and fill a row for each of its sections. Returns the number of rows.

    text:        (text_size,) uint8. It ends in a line feed, which stops every scan along a line.
    table:       (slot_count,) int64, all `_EMPTY_SLOT`. Scratch: a hash table of the indices of distinct sections.
    starts:      (sections + 1,) int64. Scratch: the offset of each distinct section in `copy_out`.
    copy_out:    (text_size,) uint8. What precedes the first section, and then the distinct sections.
    indices_out, ids_out, hexes_out: (sections,) int64, the columns of a `FoldedMap`. The last two start as `NOT_TAKEN`.
    summary_out: (`_SUMMARY_CELLS`,) int64, all 0.

    Each section is copied and hashed line by line. If it then turns out to equal an earlier one, its copy is dropped.
    The inner functions are compiled inline.
    """

    def skip_blanks(offset: int) -> int:
        """The offset of the first byte from `offset` on that is no blank, or else `text_size`."""
        while offset < text_size:
            byte = text[offset]
            if byte != _SPACE and byte != _TAB and byte != _VERTICAL_TAB and byte != _FORM_FEED:
                break
            offset += 1
        return offset

    def is_nested_header(offset: int) -> bool:
        """Whether the header that starts at `offset` has a slash."""
        while text[offset] != _SLASH and text[offset] != _CLOSE_BRACKET and text[offset] != _LINE_FEED:
            offset += 1
        return bool(text[offset] == _SLASH)

    def has_prefix(line: int, prefix: Uint8Pointer) -> bool:
        matched = 0
        while matched < _PREFIX_SIZE and text[line + matched] == prefix[matched]:
            matched += 1
        return matched == _PREFIX_SIZE

    def read_number(start: int, max_digits: int, terminator: int) -> tuple[int, int]:
        """The number at `start` and the offset after its terminator. `_NO_NUMBER` unless both are there."""
        number = 0
        end = start
        while _ZERO <= text[end] <= _NINE and end < start + max_digits:
            number = 10 * number + text[end] - _ZERO
            end += 1
        if end == start or text[end] != terminator:
            number = _NO_NUMBER
        return number, end + 1

    def take_id_or_hex(line: int, row: int) -> int:
        """Move the line at offset `line` into the row, if it can be. Returns the next line's offset, or else `line`."""
        if ids_out[row] == NOT_TAKEN and has_prefix(line, id_prefix):
            number, next_line = read_number(line + _PREFIX_SIZE, _MAX_ID_DIGITS, _LINE_FEED)
            if number != _NO_NUMBER:
                ids_out[row] = number
                return next_line
        elif hexes_out[row] == NOT_TAKEN and has_prefix(line, hex_prefix):
            x, y_start = read_number(line + _PREFIX_SIZE, _MAX_COORDINATE_DIGITS, _SPACE)
            if x == _NO_NUMBER:
                return line
            y, next_line = read_number(y_start, _MAX_COORDINATE_DIGITS, _LINE_FEED)
            if y != _NO_NUMBER:
                hexes_out[row] = x | (y << _COORDINATE_BITS)
                summary_out[_MAX_X] = max(summary_out[_MAX_X], x)
                summary_out[_MAX_Y] = max(summary_out[_MAX_Y], y)
                return next_line
        return line

    def equals_distinct(index: int, start: int, end: int) -> bool:
        """Whether `copy_out[start:end]` equals the distinct section `index`."""
        size = end - start
        if starts[index + 1] - starts[index] != size:
            return False
        matched = 0
        while matched < size and copy_out[starts[index] + matched] == copy_out[start + matched]:
            matched += 1
        return matched == size

    def find_or_insert(new_index: int, end: int, section_hash: int, first_candidate: int) -> int:
        """The index of a distinct section that equals the latest copy; or else `new_index`, which is then entered."""
        slot = section_hash & (slot_count - 1)
        while table[slot] != _EMPTY_SLOT:
            index: int = table[slot]
            if index >= first_candidate and equals_distinct(index, starts[new_index], end):
                return index
            slot = (slot + 1) & (slot_count - 1)
        table[slot] = new_index
        return new_index

    offset = 0  # of the line at hand in `text`
    copy_size = 0
    row_count = 0
    distinct_count = 0  # without the section at hand
    first_candidate = 0  # the first distinct section after the latest top-level one
    section_hash = 0
    is_nested = False
    while True:
        first_mark = skip_blanks(offset)
        is_at_end = first_mark == text_size
        if is_at_end or text[first_mark] == _OPEN_BRACKET:
            # Close the section at hand: keep its copy, or drop it for an equal one.
            if row_count > 0:
                if is_nested:
                    index = find_or_insert(distinct_count, copy_size, section_hash, first_candidate)
                else:
                    index = distinct_count
                    first_candidate = distinct_count + 1
                indices_out[row_count - 1] = index
                if index == distinct_count:
                    distinct_count += 1
                else:
                    copy_size = starts[distinct_count]
            if is_at_end:
                summary_out[_COPY_SIZE] = copy_size
                return row_count

            # Open the next.
            starts[distinct_count] = copy_size
            row_count += 1
            section_hash = 0
            is_nested = is_nested_header(first_mark)
        elif is_nested:
            next_line = take_id_or_hex(offset, row_count - 1)
            if next_line != offset:
                offset = next_line
                continue

        # Copy and hash the line, with its line feed.
        while True:
            byte = text[offset]
            copy_out[copy_size] = byte
            section_hash = (section_hash * _HASH_MULTIPLIER + byte) & _HASH_MASK
            copy_size += 1
            offset += 1
            if byte == _LINE_FEED:
                break
        section_hash ^= section_hash >> _HASH_SHIFT
