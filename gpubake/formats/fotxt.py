"""`.fotxt`, the source of a text pack. Texts are bytes, and pass unchanged."""

import re
from array import array
from collections.abc import Callable

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop
from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.text_pack import Texts

_ENTRY_AFTER_CR = re.compile(rb"\}[^\r\n}]*+\r[^\n{}]*+\{")
_OPEN, _CLOSE, _LF, _BLANK, _TAB = b"{}\n \t"
_COMMENT, _SWALLOWS, _SHORT, _UNCLOSED, _KEYLESS = range(1, 6)
_SAID = {
    _COMMENT: "a brace is opened and not closed, so the line is taken for a comment",
    _SWALLOWS: "the text seems to lack its closing brace, and swallows the next entry",
    _SHORT: "an entry must look like {key}{second key}{text}",
    _UNCLOSED: "the text has no closing brace",
    _KEYLESS: "the first key is empty",
}


@Loop
def _scan(data: Bytes, size: int, state: Longs, starts: Longs, ends: Longs) -> int:
    """Reads entries up to one that is odd, and says how. Only the text may span lines.

    `state` is where to go on, the number of strings so far, and where the last entry began.
    """
    at, odd = state[0], 0
    while at < size and not odd:
        if data[at] != _OPEN:
            at += 1
            continue
        first, state[2], closed = state[1], at, 0
        while closed < 3 and at < size and data[at] == _OPEN:
            start = at = at + 1
            starts_line = False
            while at < size and data[at] != _CLOSE and (closed == 2 or data[at] != _LF):
                odd = _SWALLOWS if starts_line and data[at] == _OPEN else odd
                starts_line = data[at] == _LF or (starts_line and (data[at] == _BLANK or data[at] == _TAB))
                at += 1
            if at == size or data[at] != _CLOSE:
                odd = _UNCLOSED if closed == 2 else 0
                break
            starts[first + closed + closed // 2], ends[first + closed + closed // 2] = start, at
            closed += 1
            while at < size and data[at] != _LF and (closed == 3 or data[at] != _OPEN):
                at += 1
        if closed < 3:
            odd = odd or (_SHORT if closed else _COMMENT)
        elif starts[first] == ends[first]:
            odd = _KEYLESS
        else:
            state[1] += 4
    state[0] = at
    return odd


def parse_fotxt(data: bytes, warn: Callable[[str], None]) -> Texts:
    """A line without a brace group is a comment."""
    if b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BakeError("is UTF-16 or binary; save it as UTF-8 text")
    check_no_conflict(data)
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        if b"\n" not in data.rstrip() and b"\r" in data.rstrip():
            raise BakeError("ends its lines with CR alone, so it would be read as one line; save it with LF or CRLF")
        if hidden := _ENTRY_AFTER_CR.search(data):
            number = 1 + data.count(b"\n", 0, hidden.start())
            raise BakeError(f"line {number}: an entry follows CR alone, so it would be lost; save it with LF or CRLF")
    starts, ends = (array("q", bytes(32 * (data.count(b"}") // 3 + 1))) for _ in range(2))
    state, counted, line = array("q", [0, 0, 0]), 0, 1
    while odd := _scan(data, len(data), state, starts, ends):
        counted, line = state[2], line + data.count(b"\n", counted, state[2])
        if odd not in (_COMMENT, _SWALLOWS):
            raise BakeError(f"line {line}: {_SAID[odd]}")
        warn(f"line {line}: {_SAID[odd]}")
    return Texts(data, starts[: state[1]], ends[: state[1]])
