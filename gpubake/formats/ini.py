"""The engine's key-value text, which configs, animations, prototypes and maps are written in."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.spelling import UNSEEN, unseen_fault

_SPACE = " \t\f\v"
_JOINT = re.compile(r"\\(?<=[ \t\n]\\)[ \t\f\v]*+\n")  # a line that ends in a blank and a backslash goes on
_USUAL_JOINT = re.compile(r" \\(?<=\S \\)\n (?=[^\s\\])")  # a large map has millions, and these need no trimming
_LOGICAL_LINE = re.compile(rf"((?:[^\n\\]++|{_JOINT.pattern}|\\)*+)\n")
_HEADER = re.compile(r"\n[ \t\f\v]*+\[([^\n]*+)")
_BEFORE_COMMENT = re.compile(r'(?:\\.|"(?:\\.|[^"])*+"?|[^#])*+')
_IDLE_LINE = re.compile(r"\n[ \t\f\v]*+(?:=|[^=#\[\s][^=#\n]*+(?!=))")  # it has no key and = before any comment
_NUMBER = re.compile(r"[-+]?(?:(0[xX][\da-fA-F]{1,16})|(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?f?)", re.ASCII)


class IniEntry(NamedTuple):
    value: str
    line: int


class Section(NamedTuple):
    name: str  # empty for what comes before the first header
    line: int
    entries: dict[str, IniEntry]
    lines: list[IniEntry]  # all that are not blank, comments included


def _text_of(data: bytes) -> str:
    """Every line ends in LF."""
    if b"\0" in data:
        raise BakeError("holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text")
    check_no_conflict(data)
    text = data.decode("utf-8-sig", "surrogateescape")
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text) + "\n\n"


def _joined(text: str) -> str:
    return (
        " ".join([piece.strip(_SPACE) for piece in _JOINT.split(_USUAL_JOINT.sub(" ", text))]) if "\\" in text else text
    )


def ends_unfinished(data: bytes) -> bool:
    """Whether its last line goes on in a next."""
    return data.rstrip(b" \t\f\v\r\n").endswith(b"\\")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Trimmed, and with their numbers."""
    number = 1
    for lines in _LOGICAL_LINE.findall(text):
        yield number, _joined(lines).strip(_SPACE)
        number += 1 + lines.count("\n")


def _name_in(header: str) -> str:
    """From what follows the bracket. Empty if it is no sound header."""
    name, closed, _ = header.partition("]")
    return name.strip(_SPACE) if closed else ""


def _take(line: str, parts: dict[str, list[str]]) -> str:
    """Note the value of a line, which `+=` adds to the earlier ones. Gives the key that it set, if any."""
    if "#" in line and (content := _BEFORE_COMMENT.match(line)):
        line = content[0]
    written, equals, value = line.partition("=")
    if not equals or not (key := written.removesuffix("+").strip(_SPACE)):
        return ""
    if written[-1] == "+" and key in parts:
        parts[key].append(value.strip(_SPACE))
    else:
        parts[key] = [value.strip(_SPACE)]
    return key


def _value_of(parts: list[str]) -> str:
    return " ".join(filter(None, parts))


def _edge_fault(line: str) -> str:
    """About the ends of a header, key or value. Within a value, or in a comment, any character may be meant."""
    content = match[0] if (match := _BEFORE_COMMENT.match(line)) else line
    if content.lstrip(_SPACE + "".join(UNSEEN)).startswith("["):
        parts = [("the header", part) for part in content.partition("]")[0].split("[", 1)]
    else:
        key, equals, value = content.partition("=")
        parts = [("the key", key.removesuffix("+")), ("the value", value.removesuffix("\\"))] if equals else []
    for what, part in parts:
        if fault := unseen_fault(part.strip(_SPACE)[:1] + part.strip(_SPACE)[-1:]):
            return f"{what} {fault}"
    return ""


def _check_edges(text: str, joined: str) -> None:
    if unseen_fault(joined) and any(_edge_fault(line) for line in joined.split("\n") if not line.isascii()):
        for number, line in _logical_lines(text):
            if fault := _edge_fault(line):
                raise BakeError(f"line {number}: {fault}")


def parse_strict_ini(data: bytes) -> list[Section]:
    """`parse_ini` for a file of keys alone. It refuses what only looks like a blank beside a header, key or value."""
    joined_text(data)
    return parse_ini(data)


def parse_ini(data: bytes) -> list[Section]:
    """Every section in order, the nameless one first. Lines that are neither header nor `key = value` mean nothing."""
    sections = [Section("", 1, {}, [])]
    parts: list[dict[str, list[str]]] = [{}]  # of each section's values
    for number, line in _logical_lines(_text_of(data)):
        if line.startswith("["):
            if not (name := _name_in(line[1:])):
                raise BakeError(f"line {number}: a section header must look like [Name]")
            sections.append(Section(name, number, {}, []))
            parts.append({})
        elif line:
            sections[-1].lines.append(IniEntry(line, number))
            if key := _take(line, parts[-1]):
                sections[-1].entries[key] = IniEntry(parts[-1][key][0], number)
    for section, own in zip(sections, parts, strict=True):
        for key in (key for key in own if len(own[key]) > 1):
            section.entries[key] = IniEntry(_value_of(own[key]), section.entries[key].line)
    return sections


def has_idle_line(text: str) -> bool:
    """Whether a `joined_text`, or a section's part of it, has a line that is no comment and yet sets nothing."""
    return _IDLE_LINE.search(f"\n{text}") is not None


def idle_lines(section: Section) -> list[IniEntry]:
    """Those that are no comment and yet set nothing, such as `Price 20`."""
    return [line for line in section.lines if has_idle_line(line.value)]


def header_fault(name: str) -> str:
    """Why the game would not read a section's name back as it is written. Else empty."""
    if "\n" in name or "\r" in name:
        return "a line break"
    return "a ]" if "]" in name else "a blank at its start or end" if name != name.strip(_SPACE) else ""


def value_fault(value: str) -> str:
    """Why the game would not read a value back as it is written. Else empty."""
    if "\n" in value or "\r" in value:
        return "a line break"
    if "#" in value and (content := _BEFORE_COMMENT.match(value)) and content[0] != value:
        return "a #, which starts a comment"
    return "a blank and a backslash at its end" if value.rstrip(_SPACE).endswith((" \\", "\t\\")) else ""


def joined_text(data: bytes) -> str:
    """With each line that goes on joined to the next, and checked as by `parse_strict_ini`."""
    text = _text_of(data)
    _check_edges(text, joined := _joined(text))
    return joined


def sections_in(text: str, data: bytes) -> list[tuple[str, str]]:
    """The named sections of `parse_ini`, sooner: each name, and its text for `read_entries`. `data` is the file."""
    parts = _HEADER.split(f"\n{text}")
    names = {header: _name_in(header) for header in set(parts[1::2])}
    if not all(names.values()):
        parse_ini(data)  # says where
    return list(zip(map(names.__getitem__, parts[1::2]), parts[2::2], strict=True))


def read_entries(text: str) -> dict[str, str]:
    if "#" in text or "+" in text:
        parts: dict[str, list[str]] = {}
        for line in text.split("\n"):
            _take(line, parts)
        return {key: own[0] if len(own) == 1 else _value_of(own) for key, own in parts.items()}
    values = {}  # most of a game's text is this plain, and takes half the time
    for line in text.split("\n"):
        key, equals, value = line.partition("=")
        if equals and (key := key.strip(_SPACE)):
            values[key] = value.strip(_SPACE)
    return values


def edit_ini(data: bytes, edits: Mapping[int, Mapping[str, str]]) -> bytes:
    """Set keys in the sections whose headers are on these lines; an empty value removes one. Other lines stay."""
    text = _text_of(data)
    lines, logical = text.split("\n")[:-2], list(_logical_lines(text))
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
