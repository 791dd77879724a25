r"""The engine's key-value text, in which configs, animations, prototypes and maps are written.

    Key = value            # a comment runs to the end of the line
    [Section]              # several sections may have the same name
    Key = "a # in quotes"  # a # after a backslash starts no comment either
    Key += more            # adds a blank and "more" to the value; a second `=` would replace it
    Long = first \
           second

A line that ends in a blank and a backslash is continued on the next, and together they are one *logical line*. The
engine ignores a line that is neither a header nor `key = value`; unless it is blank or a comment, it is called *idle*.

There are two ways to read a file. `parse_ini` keeps the number of every line, for messages. Large files take the
faster way, which has no line numbers: `joined_text`, then `split_sections`, then `read_entries` for each section.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.spelling import INVISIBLE_CHARACTERS, invisible_character_fault

_BLANKS = " \t\f\v"
_BLANKS_AND_INVISIBLES = _BLANKS + "".join(INVISIBLE_CHARACTERS)

# Appended to a text, so that its last logical line ends in LF even if that line asks to be continued.
_FINAL_LINE_BREAKS = "\n\n"

# A backslash that follows a blank or starts a line, with the end of that line. Both patterns start with a fixed
# character and then look behind, because `re` searches for a fixed start much faster.
_CONTINUATION = re.compile(r"\\(?<![^ \t\n]\\)[ \t\f\v]*+\n")
# The usual form, with just one blank on either side. A large map has millions, and these need no trimming.
_PLAIN_CONTINUATION = re.compile(r" \\(?<=\S \\)\n (?=[^\s\\])")
_LOGICAL_LINE = re.compile(rf"((?:[^\n\\]++|{_CONTINUATION.pattern}|\\)*+)\n")

_HEADER = re.compile(r"\n[ \t\f\v]*+\[([^\n]*+)")  # the group is the rest of the line after the bracket
_BEFORE_COMMENT = re.compile(r'(?:\\.|"(?:\\.|[^"])*+"?|[^#])*+')  # escapes, quoted strings, and all else but #
_IDLE_LINE = re.compile(r"\n[ \t\f\v]*+(?:=|[^=#\[\s][^=#\n]*+(?!=))")  # no key before its =, or no = before its #
_NUMBER = re.compile(
    r"[-+]?(?:(?P<hexadecimal>0[xX][\da-fA-F]{1,16})|(?:\d{1,30}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d\d?)?f?)", re.ASCII
)

_ValueParts = dict[str, list[str]]
"""By key: its latest `=` value, and then each `+=` value. They are joined only at the end, to take linear time."""


class IniEntry(NamedTuple):
    """A value, or the text of a whole logical line, with the number of the line where it was last set."""

    value: str
    line: int


class Section(NamedTuple):
    """A `[Name]` header and all that follows it up to the next header."""

    name: str  # empty for what comes before the first header
    line: int  # the number of the header's line
    entries: dict[str, IniEntry]  # by key
    lines: list[IniEntry]  # every logical line that is not blank, comments included


# Reading with line numbers


def parse_ini(data: bytes) -> list[Section]:
    """Read a file into its sections, in order. The first is nameless, and holds what comes before any header.

    Raises `BakeError` for a malformed header, for a binary file, and for an unresolved merge conflict.
    """
    sections = [Section("", 1, {}, [])]
    parts_by_section: list[_ValueParts] = [{}]
    for line_number, line in _logical_lines(_decode(data)):
        if line.startswith("["):
            name = section_name(line[1:])
            if not name:
                raise BakeError(f"line {line_number}: a section header must look like [Name]")
            sections.append(Section(name, line_number, {}, []))
            parts_by_section.append({})
        elif line:
            section = sections[-1]
            parts = parts_by_section[-1]
            section.lines.append(IniEntry(line, line_number))
            key = _apply_assignment(line, parts)
            if key:
                section.entries[key] = IniEntry(parts[key][0], line_number)

    # So far each entry has only the first part of its value.
    for section, parts in zip(sections, parts_by_section, strict=True):
        for key, value_parts in parts.items():
            if len(value_parts) > 1:
                section.entries[key] = IniEntry(_join_value(value_parts), section.entries[key].line)
    return sections


def parse_strict_ini(data: bytes) -> list[Section]:
    """Read a file as `parse_ini` does, but refuse an invisible character at either end of a header, key or value.

    This suits a file that holds only keys and values, and no free text such as a shader's code.
    """
    text = _decode(data)
    _check_no_invisible_ends(text, _join_continuations(text))
    return parse_ini(data)


def idle_lines(section: Section) -> list[IniEntry]:
    """The lines of a section that are no comments and yet set nothing, such as `Price 20`."""
    return [line for line in section.lines if has_idle_line(line.value)]


# Reading fast, without line numbers


def joined_text(data: bytes) -> str:
    """Decode a file, and join each continued line to the next, so that every line of the result is a logical line.

    Raises `BakeError` for a binary file, for an unresolved merge conflict, and for an invisible character at either
    end of a header, key or value.
    """
    text = _decode(data)
    joined = _join_continuations(text)
    _check_no_invisible_ends(text, joined)
    return joined


def split_sections(text: str, data: bytes) -> list[tuple[str, str]]:
    """Split a `joined_text` into the name and the body of each section. What precedes the first header is dropped.

    `data` is the file itself. It is read only if a header is malformed, to raise a `BakeError` with the line's number.
    """
    pieces = _HEADER.split(f"\n{text}")
    headers = pieces[1::2]
    bodies = pieces[2::2]

    # A map has many thousands of sections but few different headers, so each of those is parsed once.
    names = {header: section_name(header) for header in set(headers)}
    if not all(names.values()):
        parse_ini(data)  # raises
    return list(zip(map(names.__getitem__, headers), bodies, strict=True))


def read_entries(text: str) -> dict[str, str]:
    """Read the values, by key, of a section's body as `split_sections` gives it."""
    if "#" in text or "+" in text:
        parts: _ValueParts = {}
        for line in text.split("\n"):
            _apply_assignment(line, parts)
        return {key: pieces[0] if len(pieces) == 1 else _join_value(pieces) for key, pieces in parts.items()}

    # Most of a game's sections have neither comments nor `+=`, and this loop reads them in half the time.
    values = {}
    for line in text.split("\n"):
        key, equals, value = line.partition("=")
        if equals:
            key = key.strip(_BLANKS)
            if key:
                values[key] = value.strip(_BLANKS)
    return values


def has_idle_line(text: str) -> bool:
    """Whether a `joined_text`, or a part of one, has a line that is no comment and yet sets nothing."""
    return _IDLE_LINE.search(f"\n{text}") is not None


def ends_in_continuation(data: bytes) -> bool:
    """Whether the last line of a text, blank lines apart, ends in a backslash and so may ask to be continued."""
    return data.rstrip(b" \t\f\v\r\n").endswith(b"\\")


def parse_number(text: str) -> float:
    """Read a decimal or hexadecimal number, or True or False as 1 or 0. An empty text is 0.

    Raises `ValueError` for anything else.
    """
    word = text.lower()
    if word == "true":
        return 1.0
    if word in ("", "false"):
        return 0.0

    match = _NUMBER.fullmatch(text)
    if not match:
        raise ValueError(text)
    if match["hexadecimal"]:
        return float(int(text, 16))
    return float(text.removesuffix("f"))


# Writing


def header_fault(name: str) -> str | None:
    """What a section's name has that would keep the game from reading it back as written, or else None."""
    if "\n" in name or "\r" in name:
        return "a line break"
    if "]" in name:
        return "a ]"
    if name != name.strip(_BLANKS):
        return "a blank at its start or end"
    return None


def value_fault(value: str) -> str | None:
    """What a value has that would keep the game from reading it back as written, or else None."""
    if "\n" in value or "\r" in value:
        return "a line break"
    if "#" in value and _without_comment(value) != value:
        return "a #, which starts a comment"
    if value.rstrip(_BLANKS).endswith((" \\", "\t\\")):
        return "a blank and a backslash at its end"
    return None


def edit_ini(data: bytes, edits: Mapping[int, Mapping[str, str]]) -> bytes:
    """Set or remove keys in some sections of a file, and keep all its other lines.

    `edits` maps the line number of a section's header to new values by key; an empty value removes its key. New values
    are written right below the header. The result's lines end in LF.
    """
    text = _decode(data)
    file_lines = text.removesuffix(_FINAL_LINE_BREAKS).split("\n")
    end_of_file = (len(file_lines) + 1, "")

    edited: list[str] = []
    new_values: Mapping[str, str] = {}  # of the current section
    for (line_number, line), (next_line_number, _) in pairwise([*_logical_lines(text), end_of_file]):
        key = line.partition("=")[0].removesuffix("+").strip(_BLANKS)
        if key not in new_values:
            edited += file_lines[line_number - 1 : next_line_number - 1]
        if line.startswith("["):
            new_values = edits.get(line_number, {})
            edited += [f"{new_key} = {value}" for new_key, value in new_values.items() if value]
    return "\n".join(edited).encode("utf-8", "surrogateescape")


# The parts of the grammar


def _decode(data: bytes) -> str:
    """Decode a file into a text whose every line ends in LF. Raises `BakeError` if it is binary or has a conflict."""
    if b"\0" in data:
        raise BakeError("holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text")
    check_no_conflict(data)

    text = data.decode("utf-8-sig", "surrogateescape")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text + _FINAL_LINE_BREAKS


def _join_continuations(text: str) -> str:
    """Replace each continuation, and the blanks around it, by one blank."""
    if "\\" not in text:
        return text

    # In most maps every continuation has one blank on either side, and then nothing is left to trim.
    joined = text.replace(" \\\n ", " ")
    if not any(leftover in joined for leftover in ("\\", "\t", "\f", "\v", "  ")):
        return joined

    pieces = _CONTINUATION.split(_PLAIN_CONTINUATION.sub(" ", text))
    return " ".join([piece.strip(_BLANKS) for piece in pieces])


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield for each logical line the number of its first line in the file, and its joined and trimmed text."""
    line_number = 1
    for unjoined in _LOGICAL_LINE.findall(text):
        yield line_number, _join_continuations(unjoined).strip(_BLANKS)
        line_number += 1 + unjoined.count("\n")


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line)
    return match[0] if match else line


def section_name(after_bracket: str) -> str:
    """The name in a header, given the text after its `[`. It is empty if the header is malformed."""
    name, closing_bracket, _ = after_bracket.partition("]")
    return name.strip(_BLANKS) if closing_bracket else ""


def _apply_assignment(line: str, parts: _ValueParts) -> str | None:
    """Put the value of a `key = value` or `key += value` line into `parts`. Returns the key; None for another line."""
    if "#" in line:
        line = _without_comment(line)
    before_equals, equals, value = line.partition("=")
    if not equals:
        return None
    key = before_equals.removesuffix("+").strip(_BLANKS)
    if not key:
        return None

    if before_equals[-1] == "+" and key in parts:
        parts[key].append(value.strip(_BLANKS))
    else:
        parts[key] = [value.strip(_BLANKS)]
    return key


def _join_value(value_parts: list[str]) -> str:
    return " ".join(filter(None, value_parts))


def _check_no_invisible_ends(text: str, joined: str) -> None:
    """Raise `BakeError` at the first header, key or value that starts or ends with an invisible character.

    `joined` is `text` with its continuations joined. Numbering the lines is slow, so two cheaper tests come first.
    """
    if not invisible_character_fault(joined):
        return
    if not any(_invisible_end_fault(line) for line in joined.split("\n") if not line.isascii()):
        return
    for line_number, line in _logical_lines(text):
        fault = _invisible_end_fault(line)
        if fault:
            raise BakeError(f"line {line_number}: {fault}")


def _invisible_end_fault(line: str) -> str | None:
    """A message if a line's header, key or value starts or ends with an invisible character, or else None.

    Inside a value, or in a comment, such a character may well be meant.
    """
    content = _without_comment(line)
    if content.lstrip(_BLANKS_AND_INVISIBLES).startswith("["):
        indent, _, name = content.partition("]")[0].partition("[")
        fields = [("the header", indent), ("the header", name)]
    elif "=" in content:
        key, _, value = content.partition("=")
        fields = [("the key", key.removesuffix("+")), ("the value", value.removesuffix("\\"))]
    else:
        return None

    for subject, field in fields:
        trimmed = field.strip(_BLANKS)
        fault = invisible_character_fault(trimmed[:1] + trimmed[-1:])
        if fault:
            return f"{subject} {fault}"
    return None
