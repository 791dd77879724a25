"""Checks the text of an OBJ file. ufbx passes over a line that it does not know, which shifts every later index."""

import re
from collections.abc import Iterator

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes
from gpubake.formats.spelling import Spellings, unseen_fault

_KEYWORDS = Spellings(["v", "vt", "vn", "f", "o", "g", "usemtl"])
_SUSPECT = b"VTNFOGU\xc2\xe2\xef"  # the capitals of keywords, and the first bytes of what only looks like a blank
_LONE_CR = re.compile(rb"\r(?!\r*+\n)")


def _lines_with(data: bytes, byte: int) -> Iterator[tuple[int, int]]:
    """Looking for one byte is many times as fast as any pattern."""
    end = 0
    while (at := data.find(byte, end)) >= 0:
        end = data.find(b"\n", at) % (len(data) + 1)
        yield data.rfind(b"\n", 0, at) + 1, end


def _fault(line: str) -> str:
    keyword, *rest = re.split(r"[ \t]+", line.partition("#")[0].strip(" \t\r"), maxsplit=1)
    if keyword in ("v", "vt", "vn", "f"):
        return unseen_fault("".join(rest))
    return _KEYWORDS.fault(keyword) or (unseen_fault(keyword) if rest or keyword.strip() else "")


def clean_obj(data: bytes) -> bytes:
    """With LF wherever CR alone ends a line."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = _LONE_CR.sub(b"\n", data)
    for start, end in sorted({span for byte in _SUSPECT for span in _lines_with(data, byte)}):
        if fault := _fault(from_bytes(data[start:end])):
            number = 1 + data.count(b"\n", 0, start)
            raise BakeError(f"line {number}: {fault}")
    return data
