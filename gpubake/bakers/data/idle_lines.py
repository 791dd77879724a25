"""Warns of *idle lines* in prototype files: those that are no comment and yet set nothing, such as `Price 20`.

The engine passes over such a line in silence. A quick search says whether a file may have one, and only then is it
parsed line by line. The Proto baker warns for top-level sections and the Map baker for nested ones, so that they do
not both warn of one line. A *nested* section has a slash in its header, and is a placement.
"""

from collections.abc import Iterable

from gpubake.bakers.data.faults import MAX_MESSAGES
from gpubake.bakers.data.outline import is_nested
from gpubake.bakers.reader import Reader
from gpubake.formats.coded_text import quote_for_message
from gpubake.formats.ini import has_idle_line, idle_lines, parse_ini


def warn_of_idle_lines_in_prototypes(reader: Reader, files: Iterable[str]) -> None:
    """Warn of the idle lines outside nested sections, in some files that may have one."""
    for file in files:
        _warn_of_idle_lines(reader, file, in_nested_sections=False)


def warn_of_idle_lines_in_placements(reader: Reader, file: str, bodies: Iterable[str]) -> None:
    """Warn of the idle lines in the nested sections of a map's file. `bodies` has the text of its distinct sections."""
    if has_idle_line("\n".join(bodies)):
        _warn_of_idle_lines(reader, file, in_nested_sections=True)


def _warn_of_idle_lines(reader: Reader, file: str, in_nested_sections: bool) -> None:
    sections = [section for section in parse_ini(reader.read(file)) if is_nested(section.name) == in_nested_sections]
    entries = [entry for section in sections for entry in idle_lines(section)]
    for entry in entries[:MAX_MESSAGES]:
        reader.warn(file, f"line {entry.line}: {quote_for_message(entry.value)} has no key and =, so it sets nothing")
