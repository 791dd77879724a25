"""Checks the text of an OBJ file. ufbx passes over a line that it does not know, which shifts every later index."""

import re
from collections.abc import Iterator

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.spelling import Spellings, unseen_fault

_KEYWORDS = Spellings(["v", "vt", "vn", "f", "o", "g", "usemtl"])
# The capitals of keywords; the first bytes of what only looks like a blank; and a byte of each way to write no number.
_SUSPECT = b"VTNFOGU\xc2\xe2\xefaiI#,"
_NO_NUMBER = re.compile(r"nan|inf|\d\.#", re.IGNORECASE)  # as C libraries print it; Microsoft's older one has 1.#QNAN
_DECIMAL_COMMAS = re.compile(
    rb"^[ \t]*+v[tn]?(?:[ \t]++[-+]?\d++(?:,\d++)?+(?:[eE][-+]?\d++)?+)++[ \t\r]*+(?=#|$)", re.M
)
_LONE_CR = re.compile(rb"\r(?!\r*+\n)")


def _lines_with(data: bytes, byte: int) -> Iterator[tuple[int, int]]:
    """Looking for one byte is many times as fast as any pattern."""
    end = 0
    while (at := data.find(byte, end)) >= 0:
        end = data.find(b"\n", at) % (len(data) + 1)
        yield data.rfind(b"\n", 0, at) + 1, end


def _cleaned(line: str) -> str:
    code, comment_mark, comment = line.partition("#")
    keyword, *rest = re.split(r"[ \t]+", code.strip(" \t\r"), maxsplit=1)
    if keyword in ("v", "vt", "vn", "f"):
        fault = unseen_fault("".join(rest))
        if "," in code:
            fault = "has commas, which an OBJ takes neither between numbers nor beside decimal points"
        elif keyword != "f" and _NO_NUMBER.search(code + comment_mark):
            if keyword == "vn":
                return "vn 0 0 0"  # which is generated anew
            words = ("nan" if _NO_NUMBER.search(word) else word for word in re.split(r"\s#", line)[0].split())
            return " ".join(words)  # the spelling that ufbx reads. It is an error if a face uses it
    else:
        fault = _KEYWORDS.fault(keyword) or (unseen_fault(keyword) if rest or keyword.strip() else "")
    if fault:
        raise BakeError(fault)
    return code if comment.rstrip().endswith("\\") else line  # ufbx would take the next line for the comment's rest


def clean_obj(data: bytes) -> bytes:
    """With LF wherever CR alone ends a line, points for decimal commas, and no line that ufbx would misread."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = _LONE_CR.sub(b"\n", data)
    check_no_conflict(data)
    if b"," in data:
        data = _DECIMAL_COMMAS.sub(lambda line: line[0].replace(b",", b"."), data)
    pieces: list[bytes] = []
    copied = 0
    for start, end in sorted({span for byte in _SUSPECT for span in _lines_with(data, byte)}):
        line = from_bytes(data[start:end])
        try:
            cleaned = _cleaned(line)
        except BakeError as error:
            number = 1 + data.count(b"\n", 0, start)
            raise BakeError(f"line {number}: {error}") from None
        if cleaned != line:
            pieces += data[copied:start], to_bytes(cleaned)
            copied = end
    return b"".join([*pieces, data[copied:]]) if pieces else data
