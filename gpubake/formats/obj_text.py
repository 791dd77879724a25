"""Checks and repairs the text of a Wavefront OBJ file before ufbx, the library that reads models, gets it.

An OBJ has one statement a line: a keyword and its arguments, such as `v 0 1.5 2` for a position or `f 1 2 3` for a
face. Faces refer to positions by their number. ufbx skips a line that it does not understand, which would shift every
later number without a word. So each such line is repaired here, or refused.
"""

import re
from collections.abc import Iterator

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.spelling import Spellings, invisible_character_fault

_NUMERIC_KEYWORDS = ("v", "vt", "vn", "f")  # a position, a UV, a normal and a face
_KEYWORDS = Spellings([*_NUMERIC_KEYWORDS, "o", "g", "usemtl"])

# Only lines with one of these bytes are looked at. An ordinary line of numbers has none.
_SUSPECT_BYTES = (
    b"VTNFOGU"  # the capitals of keywords
    b"\xc2\xe2\xef"  # the first bytes of the invisible characters in UTF-8
    b"aiI#"  # with the N above, a byte of every match of `_NOT_FINITE`; the # also finds comments
    b","
)

_NOT_FINITE = re.compile(r"nan|inf|\d\.#", re.IGNORECASE)  # as C libraries print it; Microsoft's older one has 1.#QNAN
_LONE_CR = re.compile(rb"\r(?!\r*+\n)")

# A `v`, `vt` or `vn` line whose numbers have no points, and at most a decimal comma each.
_LINE_WITH_DECIMAL_COMMAS = re.compile(
    rb"^[ \t]*+v[tn]?(?:[ \t]++[-+]?\d++(?:,\d++)?+(?:[eE][-+]?\d++)?+)++[ \t\r]*+(?=#|$)", re.MULTILINE
)


def clean_obj(data: bytes) -> bytes:
    """Return an OBJ file with LF for each lone CR, points for decimal commas, and no line that ufbx would misread.

    Raises `BakeError`, with the line's number, for a line that cannot be repaired.
    """
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = _LONE_CR.sub(b"\n", data)
    check_no_conflict(data)
    if b"," in data:
        data = _LINE_WITH_DECIMAL_COMMAS.sub(lambda line: line[0].replace(b",", b"."), data)
    return _repair_suspect_lines(data)


def _repair_suspect_lines(data: bytes) -> bytes:
    """Pass each line that has a suspect byte through `_repair_line`. The file is copied only if a line changes."""
    suspect_lines = {span for byte in _SUSPECT_BYTES for span in _lines_containing(data, byte)}

    pieces: list[bytes] = []
    copied_to = 0
    for start, end in sorted(suspect_lines):
        line = from_bytes(data[start:end])
        try:
            repaired = _repair_line(line)
        except BakeError as error:
            line_number = 1 + data.count(b"\n", 0, start)
            raise BakeError(f"line {line_number}: {error}") from None
        if repaired != line:
            pieces.append(data[copied_to:start])
            pieces.append(to_bytes(repaired))
            copied_to = end

    if not pieces:
        return data
    return b"".join([*pieces, data[copied_to:]])


def _lines_containing(data: bytes, byte: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each line that has this byte, without its LF.

    A search for one byte is many times as fast as any pattern.
    """
    end = 0
    while (offset := data.find(byte, end)) >= 0:
        start = data.rfind(b"\n", 0, offset) + 1
        end = data.find(b"\n", offset)
        if end < 0:
            end = len(data)
        yield start, end


def _repair_line(line: str) -> str:
    """Return a line in a form that ufbx reads as it was meant. Raises `BakeError` if there is no such form."""
    statement, comment_mark, comment = line.partition("#")
    keyword, *arguments = re.split(r"[ \t]+", statement.strip(" \t\r"), maxsplit=1)

    if keyword in _NUMERIC_KEYWORDS:
        if "," in statement:
            raise BakeError("has commas, which an OBJ takes neither between numbers nor beside decimal points")
        if keyword != "f" and _NOT_FINITE.search(statement + comment_mark):  # the mark may be that of 1.#QNAN
            return _respell_not_finite(keyword, line)
        fault = invisible_character_fault("".join(arguments))
    elif arguments or keyword.strip():
        fault = _KEYWORDS.letter_case_fault(keyword) or invisible_character_fault(keyword)
    else:
        fault = None  # a line that only looks blank does no harm
    if fault:
        raise BakeError(fault)

    if comment.rstrip().endswith("\\"):
        return statement  # ufbx would take the next line for the rest of the comment
    return line


def _respell_not_finite(keyword: str, line: str) -> str:
    """Rewrite a `v`, `vt` or `vn` line that has an infinity or a NaN."""
    if keyword == "vn":
        return "vn 0 0 0"  # a zero normal is generated anew later

    # "nan" is the spelling that ufbx reads. It becomes an error later, but only if a face uses it.
    words = re.split(r"\s#", line)[0].split()
    return " ".join("nan" if _NOT_FINITE.search(word) else word for word in words)
