"""FOFRM: a text that lists other images as the frames and directions of one sprite."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.coded_text import shown
from gpubake.formats.ini import IniEntry, Section, idle_lines, parse_number, parse_strict_ini
from gpubake.formats.spelling import Spellings

_MOST_DOUBTS = 20
_NUMBERED = re.compile(r"(.*_)(\d+)")
_HEADERS = Spellings(["dir_", "Dir_"])
_KEYS = Spellings(["fps", "Fps", "count", "Count", "offs_x", "OffsetX", "offs_y", "OffsetY", "frm", "Frm"])
_FRAME_KEYS = Spellings(["frm_", "Frm_", "next_x_", "NextX_", "next_y_", "NextY_"])


class FrameReference(NamedTuple):
    name: str  # relative to the FOFRM's folder
    line: int
    step: tuple[int, int]  # added to that of each frame


class Direction(NamedTuple):
    offset: tuple[int, int]
    references: list[FrameReference]


class Fofrm(NamedTuple):
    duration: int
    directions: list[Direction]
    doubts: list[str]  # about the lines that mean nothing


def _number(entries: dict[str, IniEntry], old_key: str, key: str, default: int) -> int:
    """A key has two spellings. Where both are given, the newer counts."""
    key = key if key in entries else old_key
    if key not in entries:
        return default
    try:
        return int(parse_number(entries[key].value))
    except ValueError:
        raise BakeError(
            f"line {entries[key].line}: {key} is {shown(entries[key].value)}, which is not a number"
        ) from None


def _offset(entries: dict[str, IniEntry], inherited: tuple[int, int]) -> tuple[int, int]:
    return _number(entries, "offs_x", "OffsetX", inherited[0]), _number(entries, "offs_y", "OffsetY", inherited[1])


def _reference(entries: dict[str, IniEntry], index: int) -> FrameReference | None:
    for key in (f"frm_{index}", f"Frm_{index}", *(("frm", "Frm") if index == 0 else ())):
        if key in entries and entries[key].value:
            step_x = _number(entries, f"next_x_{index}", f"NextX_{index}", 0)
            step_y = _number(entries, f"next_y_{index}", f"NextY_{index}", 0)
            return FrameReference(*entries[key], (step_x, step_y))
    return None


def _proofread(section: Section) -> Iterator[str]:
    """Raises `BakeError` for a known word that is misspelt. Yields a warning for whatever else the engine ignores."""
    if section.name:
        header = _NUMBERED.fullmatch(section.name)
        word, form = (header[1], f"[{{}}{header[2]}]") if header else (section.name, "[{}]")
        if header and (fault := _HEADERS.fault(word, form)):
            raise BakeError(f"line {section.line}: {fault}")
        if word not in _HEADERS or not header:
            yield f"line {section.line}: {shown(section.name)} is no section of a FOFRM, which has [dir_0] and so on"
            return
    for key, entry in section.entries.items():
        numbered = _NUMBERED.fullmatch(key)
        known, word, form = (_FRAME_KEYS, numbered[1], f"{{}}{numbered[2]}") if numbered else (_KEYS, key, "{}")
        if fault := known.fault(word, form) or known.near_miss(word, form):
            raise BakeError(f"line {entry.line}: {fault}")
        if word not in known:
            yield f"line {entry.line}: {shown(key)} is no key of a FOFRM, and changes nothing"
    for text, line in idle_lines(section):
        yield f"line {line}: {shown(text)} has no key and =, so it sets nothing"


def parse_fofrm(data: bytes, all_directions: int) -> Fofrm:
    parsed = parse_strict_ini(data)
    doubts = [doubt for section in parsed for doubt in _proofread(section)]
    sections = {section.name: section.entries for section in reversed(parsed)}  # the first of a name counts
    root = sections[""]
    rate, count = _number(root, "fps", "Fps", 10), _number(root, "count", "Count", 1)
    if count < 1 or rate < 0:
        raise BakeError(f"has count {count} and fps {rate}; count must be at least 1, and fps at least 0")

    directions: list[Direction] = []
    offset = _offset(root, (0, 0))
    for number in range(all_directions):
        entries = sections.get(f"dir_{number}", sections.get(f"Dir_{number}", {} if number else root))
        if number == 1 and _reference(entries, 0) is None:
            break
        offset, references = _offset(entries, offset), []
        for index in range(count):
            if (reference := _reference(entries, index)) is None:
                raise BakeError(
                    f"has count {count}, but no frm_{index} for direction {number}"
                    + ("" if entries or not number else f"; it needs 1 or {all_directions} directions")
                )
            references.append(reference)
        directions.append(Direction(offset, references))
    return Fofrm(1000 * count // rate if rate else 0, directions, doubts[:_MOST_DOUBTS])
