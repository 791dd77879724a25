"""`.fotxt`, the source of a *text pack*: the strings that a game shows in one language, which it looks up by keys.

    A line without braces is a comment.
    {first key}{second key}{The text, which alone
    may go on over several lines.} The rest of this line is ignored.

An entry is three *fields* in braces, which all open on one line. A field ends at its first `}`, and whatever stands
between fields is ignored. The first key must not be empty. Nothing is decoded: the bytes pass through unchanged.
"""

import re
from array import array
from collections.abc import Callable

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.formats.byte_count import count_byte
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.text_pack import Texts

_UTF16_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")
_ENTRY_AFTER_LONE_CR = re.compile(rb"\}[^\r\n}]*+\r[^\n{}]*+\{")

_OPEN_BRACE = ord("{")
_CLOSE_BRACE = ord("}")
_LF = ord("\n")
_BLANK = ord(" ")
_TAB = ord("\t")

_FIELDS_PER_ENTRY = 3
_TEXT_FIELD = 2

# `Texts` gives an entry as four *spans*, or ranges of the file's bytes: three keys and the text. This format has no
# third key, so that span stays empty.
_SPANS_PER_ENTRY = 4
_TEXT_SPAN = 3

# What `_scan_entries` keeps between calls, as indices into its `state`.
_RESUME_OFFSET = 0
_SPAN_COUNT = 1
_LAST_ENTRY_OFFSET = 2

# What `_scan_entries` returns.
_NO_PROBLEM = 0
_STRAY_BRACE = 1
_SWALLOWED_ENTRY = 2
_TOO_FEW_FIELDS = 3
_UNCLOSED_TEXT = 4
_EMPTY_KEY = 5

_WARNINGS = {
    _STRAY_BRACE: "a brace is opened and not closed, so the line is taken for a comment",
    _SWALLOWED_ENTRY: "the text seems to lack its closing brace, and swallows the next entry",
}
_ERRORS = {
    _TOO_FEW_FIELDS: "an entry must look like {key}{second key}{text}",
    _UNCLOSED_TEXT: "the text has no closing brace",
    _EMPTY_KEY: "the first key is empty",
}


def parse_fotxt(data: bytes, warn: Callable[[str], None]) -> Texts:
    """Find the entries of a `.fotxt` file.

    `warn` gets a message, which starts with the line's number, for each entry that is legal but probably a mistake.
    Raises `BakeError` for a malformed entry, and for a file that is no plain text.
    """
    if b"\0" in data or data.startswith(_UTF16_BYTE_ORDER_MARKS):
        raise BakeError("is UTF-16 or binary; save it as UTF-8 text")
    check_no_conflict(data)
    _check_line_ends(data)

    max_entries = count_byte(data, "}") // _FIELDS_PER_ENTRY + 1  # one more, for the fields of an unfinished entry
    starts = array("q", [0]) * (_SPANS_PER_ENTRY * max_entries)
    ends = array("q", [0]) * (_SPANS_PER_ENTRY * max_entries)
    state = array("q", [0, 0, 0])

    line_number = 1
    lines_counted_to = 0
    while problem := _scan_entries(data, len(data), state, starts, ends):
        line_number += data.count(b"\n", lines_counted_to, state[_LAST_ENTRY_OFFSET])
        lines_counted_to = state[_LAST_ENTRY_OFFSET]
        if problem in _ERRORS:
            raise BakeError(f"line {line_number}: {_ERRORS[problem]}")
        warn(f"line {line_number}: {_WARNINGS[problem]}")

    span_count = state[_SPAN_COUNT]
    return Texts(data, starts[:span_count], ends[:span_count])


def _check_line_ends(data: bytes) -> None:
    """Raise `BakeError` if a CR without an LF would hide entries, since only LF ends a line."""
    has_lone_cr = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    if not has_lone_cr:
        return

    content = data.rstrip()
    if b"\r" in content and b"\n" not in content:
        raise BakeError("ends its lines with CR alone, so it would be read as one line; save it with LF or CRLF")

    hidden_entry = _ENTRY_AFTER_LONE_CR.search(data)
    if hidden_entry:
        line_number = 1 + data.count(b"\n", 0, hidden_entry.start())
        raise BakeError(f"line {line_number}: an entry follows CR alone, so it would be lost; save it with LF or CRLF")


@Loop
def _scan_entries(
    data: Uint8Pointer, size: int, state: Int64Pointer, starts_out: Int64Pointer, ends_out: Int64Pointer
) -> int:
    """Read entries up to the end of `data`, or up to and including the first that has a problem. Returns that problem.

    state:                (3,), zero at first. A further call goes on where this one stopped.
    starts_out, ends_out: (entries, 4), zero at first. They get the offsets of the keys and texts.
    """
    offset = state[_RESUME_OFFSET]
    problem = _NO_PROBLEM
    while offset < size and problem == _NO_PROBLEM:
        if data[offset] != _OPEN_BRACE:
            offset += 1
            continue

        state[_LAST_ENTRY_OFFSET] = offset
        first_span = state[_SPAN_COUNT]
        field = 0
        while field < _FIELDS_PER_ENTRY and offset < size and data[offset] == _OPEN_BRACE:
            is_text = field == _TEXT_FIELD
            offset += 1
            start = offset

            # Find the closing brace. A line of a text that starts with a brace is probably the next entry.
            while offset < size and data[offset] != _CLOSE_BRACE and data[offset] != _LF:  # most fields end here
                offset += 1
            is_in_indent = False
            while offset < size and data[offset] != _CLOSE_BRACE and (is_text or data[offset] != _LF):
                byte = data[offset]
                if is_in_indent and byte == _OPEN_BRACE:
                    problem = _SWALLOWED_ENTRY
                if byte == _LF:
                    is_in_indent = True
                elif byte != _BLANK and byte != _TAB:
                    is_in_indent = False
                offset += 1
            if offset == size or data[offset] != _CLOSE_BRACE:
                if is_text:
                    problem = _UNCLOSED_TEXT
                break

            span = first_span + (_TEXT_SPAN if is_text else field)
            starts_out[span] = start
            ends_out[span] = offset
            field += 1

            # Skip to the next field of this line, or after the text to the end of the line.
            while offset < size and data[offset] != _LF and (is_text or data[offset] != _OPEN_BRACE):
                offset += 1

        if field == _FIELDS_PER_ENTRY:
            if starts_out[first_span] == ends_out[first_span]:
                problem = _EMPTY_KEY
            else:
                state[_SPAN_COUNT] += _SPANS_PER_ENTRY
        elif problem == _NO_PROBLEM:
            problem = _TOO_FEW_FIELDS if field else _STRAY_BRACE

    state[_RESUME_OFFSET] = offset
    return problem
