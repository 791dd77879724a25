"""Reads many files of the engine's key-value text at once, into columns of integers, with no Python for each line.

    text            [ProtoItem]|Price = 15|Tag = a|[ProtoItem]|Price = 20|          (| is a line feed)

    section         0                              1
    first_entries   0                              2            3
    entry                       0          1                   2
    keys                        0          1                   0                    key_names: Price, Tag

An *entry* is one `key = value` line, and its value is a span of the text. The module `ini` has the grammar. The loop
here knows only *plain* text: headers, entries, and comments that fill a line. `plain_text` rewrites any other file.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.formats.byte_count import count_byte
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.distinct_spans import int64s, number_distinct_spans
from gpubake.formats.ini import has_idle_line, joined_text, read_entries, section_name, split_sections

ABSENT_VALUE = "\0"
"""What `IniColumns.values_of` gives for a section without the key. No text holds this character."""

_LINE_FEED = ord("\n")
_SPACE = ord(" ")
_TAB = ord("\t")
_VERTICAL_TAB = ord("\v")
_FORM_FEED = ord("\f")
_OPEN_BRACKET = ord("[")
_EQUALS = ord("=")
_COMMENT_MARK = ord("#")
_IDLE_LINE = "idle\n"


def plain_text(data: bytes) -> bytes:
    """A file as `read_columns` takes it, with the same sections and values. Raises `BakeError` as `ini` does."""
    text = joined_text(data)
    has_comment_in_a_line = "#" in text and text.count("#") > f"\n{text}".count("\n#")
    if not has_comment_in_a_line and "+=" not in text:
        return to_bytes(text)

    lines = [_IDLE_LINE] if has_idle_line(text) else []
    for name, body in split_sections(text, data):
        lines.append(f"[{name}]\n")
        lines += [f"{key}={value}\n" for key, value in read_entries(body).items()]
    return to_bytes("".join(lines))


class IniColumns(NamedTuple):
    """The sections and entries of some files, in order. Each `array` is int64."""

    text: bytes  # of all the files
    first_sections: "array[int]"  # for each file, and then the number of sections
    may_have_idle_line: bytearray  # for each file, 1 or 0

    header_names: list[str]  # a name may be there twice. That of a malformed header is empty
    headers: "array[int]"  # for each section, an index into `header_names`
    first_entries: "array[int]"  # for each section, and then the number of entries

    key_names: list[str]
    keys: "array[int]"  # for each entry, an index into `key_names`. Of a section's entries with one key the last counts
    value_starts: "array[int]"
    value_ends: "array[int]"

    def entries_of(self, section: int) -> dict[int, int]:
        """By key, the entries that count in a section."""
        first = self.first_entries[section]
        end = self.first_entries[section + 1]
        return dict(zip(self.keys[first:end], range(first, end), strict=True))

    def value(self, entry: int) -> str:
        """The value of an entry."""
        return from_bytes(self.text[self.value_starts[entry] : self.value_ends[entry]])

    def values_of(self, key_name: str) -> list[str]:
        """For each section, the value of a key, or else ABSENT_VALUE."""
        section_count = len(self.headers)
        if key_name not in self.key_names:
            return [ABSENT_VALUE] * section_count
        columns = (self.text, self.first_entries, self.keys, self.value_starts, self.value_ends)
        key = self.key_names.index(key_name)
        lines = bytearray(_copy_values(*columns, section_count, key, bytearray(1), 0))
        _copy_values(*columns, section_count, key, lines, len(lines))
        return from_bytes(bytes(lines)).split("\n")[:-1]


def read_columns(plain_texts: Sequence[bytes]) -> IniColumns:
    """Read some results of `plain_text`. What comes before a file's first header is passed over."""
    text = b"".join(plain_texts)
    file_ends = array("q", accumulate(map(len, plain_texts)))
    first_sections = int64s(len(file_ends) + 1)
    may_have_idle_line = bytearray(len(file_ends))
    max_sections = count_byte(text, "[")
    header_starts, header_ends, first_entries = (int64s(max_sections + 1) for _ in range(3))
    max_entries = count_byte(text, "=")
    key_starts, key_ends, value_starts, value_ends = (int64s(max_entries) for _ in range(4))
    entry_count = _scan_lines(
        text,
        file_ends,
        len(file_ends),
        first_sections,
        may_have_idle_line,
        header_starts,
        header_ends,
        first_entries,
        key_starts,
        key_ends,
        value_starts,
        value_ends,
    )
    section_count = first_sections[-1]

    headers = number_distinct_spans(text, header_starts, header_ends, tags=int64s(section_count))
    keys = number_distinct_spans(text, key_starts, key_ends, tags=int64s(entry_count))
    return IniColumns(
        text,
        first_sections,
        may_have_idle_line,
        header_names=[section_name(from_bytes(text[header_starts[row] : header_ends[row]])) for row in headers.firsts],
        headers=headers.numbers,
        first_entries=first_entries[: section_count + 1],
        key_names=[from_bytes(text[key_starts[row] : key_ends[row]]) for row in keys.firsts],
        keys=keys.numbers,
        value_starts=value_starts,
        value_ends=value_ends,
    )


@Loop
def _scan_lines(
    text: Uint8Pointer,
    file_ends: Int64Pointer,
    file_count: int,
    first_sections: Int64Pointer,
    idle_flags: Uint8Pointer,
    header_starts: Int64Pointer,
    header_ends: Int64Pointer,
    first_entries: Int64Pointer,
    key_starts: Int64Pointer,
    key_ends: Int64Pointer,
    value_starts: Int64Pointer,
    value_ends: Int64Pointer,
) -> int:
    """Fill the columns, which are all that follow `file_count`, and return the number of entries.

    Each file ends in a line feed, which stops every scan along a line. A header's span is all that follows its bracket.
    """

    def is_blank(offset: int) -> bool:
        byte = text[offset]
        return bool(byte == _SPACE or byte == _TAB or byte == _VERTICAL_TAB or byte == _FORM_FEED)  # noqa: SIM109

    def skip_blanks(offset: int) -> int:
        while is_blank(offset):
            offset += 1
        return offset

    def trim_end(start: int, end: int) -> int:
        while end > start and is_blank(end - 1):
            end -= 1
        return end

    section_count = 0
    entry_count = 0
    offset = 0
    for file in range(file_count):
        first_sections[file] = section_count
        while offset < file_ends[file]:
            start = skip_blanks(offset)
            equals = start
            while text[equals] != _EQUALS and text[equals] != _LINE_FEED:
                equals += 1
            end = equals
            while text[end] != _LINE_FEED:
                end += 1
            offset = end + 1

            if start == end or text[start] == _COMMENT_MARK:
                continue
            if text[start] == _OPEN_BRACKET:
                header_starts[section_count] = start + 1
                header_ends[section_count] = end
                first_entries[section_count] = entry_count
                section_count += 1
            elif equals == start or equals == end:  # noqa: SIM109
                idle_flags[file] = 1
            elif section_count > first_sections[file]:
                key_starts[entry_count] = start
                key_ends[entry_count] = trim_end(start, equals)
                value_start = skip_blanks(equals + 1)
                value_starts[entry_count] = value_start
                value_ends[entry_count] = trim_end(value_start, end)
                entry_count += 1

    first_sections[file_count] = section_count
    first_entries[section_count] = entry_count
    return entry_count


@Loop
def _copy_values(
    text: Uint8Pointer,
    first_entries: Int64Pointer,
    keys: Int64Pointer,
    value_starts: Int64Pointer,
    value_ends: Int64Pointer,
    section_count: int,
    key: int,
    out: Uint8Pointer,
    capacity: int,
) -> int:
    """Write a line for each section: its value of `key`, or else one zero byte. Returns the size of all lines.

    `out` has `capacity` zeros. Lines that do not fit are only counted.
    """
    size = 0
    for section in range(section_count):
        entry = first_entries[section + 1] - 1
        while entry >= first_entries[section] and keys[entry] != key:
            entry -= 1
        is_absent = entry < first_entries[section]
        value_size = 1 if is_absent else value_ends[entry] - value_starts[entry]
        if size + value_size < capacity:
            if not is_absent:
                for byte in range(value_size):
                    out[size + byte] = text[value_starts[entry] + byte]
            out[size + value_size] = _LINE_FEED
        size += value_size + 1
    return size
