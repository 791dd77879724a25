"""The engine's key-value text, which `.fomain` and `.fofrm` files are written in."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gpubake.errors import BakeError

_SPACE = " \t\f\v"
_LINE_END = re.compile(r"\r\n|\r|\n")
_BEFORE_COMMENT = re.compile(r'(?:\\.|"(?:\\.|[^"])*+"?|[^#])*+')
_NUMBER = re.compile(r"[-+]?(?:(0[xX][\da-fA-F]{1,16})|(?:\d{1,30}\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?f?)", re.ASCII)


class Entry(NamedTuple):
    value: str
    line: int


class Section(NamedTuple):
    name: str  # empty for what comes before the first header
    line: int
    entries: dict[str, Entry]
    lines: list[Entry]  # all that are not blank, comments included


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Trimmed lines with their numbers. One that ends in a blank and a backslash goes on in the next."""
    parts: list[str] = []
    for number, line in enumerate([*_LINE_END.split(text), ""], 1):
        line = line.strip(_SPACE)
        if line.endswith((" \\", "\t\\")) or (parts and line == "\\"):
            parts.append(line[:-1].rstrip(_SPACE))
        else:
            yield number - len(parts), " ".join([*parts, line]).strip(_SPACE)
            parts.clear()


def parse_ini(data: bytes) -> list[Section]:
    """Every section in order, the nameless one first. Lines that are neither header nor `key = value` mean nothing."""
    if b"\0" in data:
        raise BakeError("holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text")
    sections = [Section("", 1, {}, [])]
    for number, line in _logical_lines(data.decode("utf-8-sig", "surrogateescape")):
        if line.startswith("["):
            name, closed, _ = line[1:].partition("]")
            if not closed or not name.strip(_SPACE):
                raise BakeError(f"line {number}: a section header must look like [Name]")
            sections.append(Section(name.strip(_SPACE), number, {}, []))
            continue
        if line:
            sections[-1].lines.append(Entry(line, number))
        if "#" in line and (content := _BEFORE_COMMENT.match(line)):
            line = content[0]
        key, equals, value = line.partition("=")
        adds, entries = key.endswith("+"), sections[-1].entries
        key, value = key.removesuffix("+").strip(_SPACE), value.strip(_SPACE)
        if equals and key:
            if adds and key in entries:
                value = f"{entries[key].value} {value}".strip(_SPACE)
            entries[key] = Entry(value, number)
    return sections


def edit_ini(data: bytes, edits: Mapping[int, Mapping[str, str]]) -> bytes:
    """Set keys in the sections whose headers are on these lines; an empty value removes one. Other lines stay."""
    text = data.decode("utf-8-sig", "surrogateescape")
    lines, logical = _LINE_END.split(text), list(_logical_lines(text))
    result: list[str] = []
    values: Mapping[str, str] = {}
    for (first, line), (end, _) in pairwise([*logical, (len(lines) + 1, "")]):
        if line.partition("=")[0].removesuffix("+").strip(_SPACE) not in values:
            result += lines[first - 1 : end - 1]
        if line.startswith("["):
            values = edits.get(first, {})
            result += (f"{key} = {value}" for key, value in values.items() if value)
    return "\n".join(result).encode("utf-8", "surrogateescape")


def parse_number(text: str) -> float:
    """A decimal or hexadecimal number, or True or False. Nothing at all is 0."""
    if text.lower() in ("", "false", "true"):
        return float(text.lower() == "true")
    if not (match := _NUMBER.fullmatch(text)):
        raise ValueError(text)
    return float(int(text, 16)) if match[1] else float(text.removesuffix("f"))
