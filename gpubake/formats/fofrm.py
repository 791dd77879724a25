"""FOFRM: an INI text that lists other images as the frames and directions of one sprite.

    fps = 8              frames a second; 10 by default
    count = 2            images in each direction; 1 by default
    [dir_0]              a section for each direction. With only one, its keys may stand above, without a section
    offs_x = 3           the direction's offset, with offs_y. A direction keeps the last offset given
    frm_0 = walk/0.png   an image, from the FOFRM's folder. `frm` means `frm_0`
    frm_1 = walk/1.png
    next_x_1 = 3         with next_y_1: added to the step of each frame of that image

A *direction* is one of the ways in which the sprite can face. A frame's *offset* shifts it where it is drawn, and its
*step* is how far the animation moves at that frame. Both are in pixels.

Each name has a capitalised spelling too: Fps, Count, Dir_0, OffsetX, Frm_0, NextX_1. The engine ignores any other.
"""

import re
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.coded_text import quote_for_message
from gpubake.formats.ini import IniEntry, Section, idle_lines, parse_number, parse_strict_ini
from gpubake.formats.spelling import Spellings

_DEFAULT_FPS = 10
_MAX_WARNINGS = 20

_NUMBERED_NAME = re.compile(r"(.*_)(\d+)")  # a prefix such as `frm_`, and its number
_SECTION_PREFIXES = Spellings(["dir_", "Dir_"])
_KEY_PREFIXES = Spellings(["frm_", "Frm_", "next_x_", "NextX_", "next_y_", "NextY_"])
_PLAIN_KEYS = Spellings(["fps", "Fps", "count", "Count", "offs_x", "OffsetX", "offs_y", "OffsetY", "frm", "Frm"])


class FrameReference(NamedTuple):
    """A line that names an image. The image gives one frame, or several if it is an animation."""

    name: str  # relative to the FOFRM's folder
    line: int
    step: tuple[int, int]  # x and y in pixels, added to the step of each frame


class FofrmDirection(NamedTuple):
    """The images that one direction of a FOFRM plays, in order."""

    offset: tuple[int, int]  # x and y in pixels, for all its frames
    references: list[FrameReference]


class Fofrm(NamedTuple):
    """A parsed FOFRM, whose images are yet to be loaded."""

    duration_ms: int  # of the whole animation, in milliseconds
    directions: list[FofrmDirection]
    warnings: list[str]  # about the lines that mean nothing


def parse_fofrm(data: bytes, direction_count: int) -> Fofrm:
    """Parse a FOFRM, which must have either one direction or all `direction_count` of the engine's.

    Raises `BakeError` for a misspelt name, a bad number or a missing image line.
    """
    sections = parse_strict_ini(data)
    warnings = [warning for section in sections for warning in _proofread(section)]

    # Of two sections with one name, the first counts. The name "" stands for the lines above the first header.
    entries_by_section = {section.name: section.entries for section in reversed(sections)}
    top_entries = entries_by_section[""]
    fps = _read_number(top_entries, "fps", "Fps", default=_DEFAULT_FPS)
    image_count = _read_number(top_entries, "count", "Count", default=1)
    if image_count < 1 or fps < 0:
        raise BakeError(f"has count {image_count} and fps {fps}; count must be at least 1, and fps at least 0")

    directions = _read_directions(entries_by_section, direction_count, image_count)
    duration_ms = 1000 * image_count // fps if fps else 0
    return Fofrm(duration_ms, directions, warnings[:_MAX_WARNINGS])


def _read_directions(
    entries_by_section: dict[str, dict[str, IniEntry]], direction_count: int, image_count: int
) -> list[FofrmDirection]:
    """Read direction 0, and all the others if direction 1 has a first image."""
    directions: list[FofrmDirection] = []
    offset = _read_offset(entries_by_section[""], inherited=(0, 0))
    for direction in range(direction_count):
        entries = _entries_of_direction(entries_by_section, direction)
        if direction == 1 and _read_reference(entries, 0) is None:
            break
        offset = _read_offset(entries, inherited=offset)

        references = []
        for index in range(image_count):
            reference = _read_reference(entries, index)
            if reference is None:
                fault = f"has count {image_count}, but no frm_{index} for direction {direction}"
                if direction > 0 and not entries:
                    fault += f"; it needs 1 or {direction_count} directions"
                raise BakeError(fault)
            references.append(reference)
        directions.append(FofrmDirection(offset, references))
    return directions


def _entries_of_direction(entries_by_section: dict[str, dict[str, IniEntry]], direction: int) -> dict[str, IniEntry]:
    """The keys of a direction's section. Without a section, direction 0 has the top lines, and any other has none."""
    for name in (f"dir_{direction}", f"Dir_{direction}"):
        if name in entries_by_section:
            return entries_by_section[name]
    return entries_by_section[""] if direction == 0 else {}


def _read_reference(entries: dict[str, IniEntry], index: int) -> FrameReference | None:
    """Read the image of this index in a direction, with its step. Returns None if no line names one."""
    keys = [f"frm_{index}", f"Frm_{index}"]
    if index == 0:
        keys += ["frm", "Frm"]
    for key in keys:
        entry = entries.get(key)
        if entry and entry.value:
            step_x = _read_number(entries, f"next_x_{index}", f"NextX_{index}", default=0)
            step_y = _read_number(entries, f"next_y_{index}", f"NextY_{index}", default=0)
            return FrameReference(entry.value, entry.line, (step_x, step_y))
    return None


def _read_offset(entries: dict[str, IniEntry], inherited: tuple[int, int]) -> tuple[int, int]:
    inherited_x, inherited_y = inherited
    x = _read_number(entries, "offs_x", "OffsetX", default=inherited_x)
    y = _read_number(entries, "offs_y", "OffsetY", default=inherited_y)
    return x, y


def _read_number(entries: dict[str, IniEntry], lower_key: str, capitalised_key: str, default: int) -> int:
    """Read a whole number whose key has two spellings. Where both are given, the capitalised one counts."""
    key = capitalised_key if capitalised_key in entries else lower_key
    if key not in entries:
        return default
    entry = entries[key]
    try:
        return int(parse_number(entry.value))
    except ValueError:
        raise BakeError(
            f"line {entry.line}: {key} is {quote_for_message(entry.value)}, which is not a number"
        ) from None


def _proofread(section: Section) -> list[str]:
    """Warnings about what the engine would ignore in a section. Raises `BakeError` for a misspelt name."""
    if section.name and not _check_section_name(section):
        return [
            f"line {section.line}: {quote_for_message(section.name)} is no section of a FOFRM, "
            "which has [dir_0] and so on"
        ]

    warnings = []
    for key, entry in section.entries.items():
        if not _check_key(key, entry.line):
            warnings.append(f"line {entry.line}: {quote_for_message(key)} is no key of a FOFRM, and changes nothing")
    for text, line in idle_lines(section):
        warnings.append(f"line {line}: {quote_for_message(text)} has no key and =, so it sets nothing")
    return warnings


def _check_section_name(section: Section) -> bool:
    """Return whether a section is a direction's. Raises `BakeError` if it would be in another letter case."""
    numbered = _NUMBERED_NAME.fullmatch(section.name)
    if not numbered:
        return False
    prefix, number = numbered.groups()
    fault = _SECTION_PREFIXES.letter_case_fault(prefix, "[{}" + number + "]")
    if fault:
        raise BakeError(f"line {section.line}: {fault}")
    return prefix in _SECTION_PREFIXES


def _check_key(key: str, line: int) -> bool:
    """Return whether a key is known. Raises `BakeError` if it is a known one with a typo or in another letter case."""
    numbered = _NUMBERED_NAME.fullmatch(key)
    word, number = numbered.groups() if numbered else (key, "")
    known_words = _KEY_PREFIXES if numbered else _PLAIN_KEYS
    template = "{}" + number  # shows a word in a message as it stands in the file
    fault = known_words.letter_case_fault(word, template) or known_words.typo_fault(word, template)
    if fault:
        raise BakeError(f"line {line}: {fault}")
    return word in known_words
