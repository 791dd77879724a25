"""Gathers what is wrong with prototypes and placements, so that one run tells it all, each with its line."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from gpubake.bakers.data.views import Functions, Records, ResourceNames
from gpubake.bakers.reader import Reader
from gpubake.bakers.views import View
from gpubake.formats.coded_text import from_bytes, shown
from gpubake.formats.ini import Section, idle_lines, parse_ini
from gpubake.properties.entries import FUNCTION, PROTOTYPE, RESOURCE, Reference

MOST_TOLD = 200
"""For one output."""


def tell_idle_lines(reader: Reader, file: str, is_nested: bool) -> None:
    """Warn of each line that sets nothing: in a file's placements, or else in the rest of it."""
    sections = [section for section in parse_ini(reader.read(file)) if ("/" in section.name) == is_nested]
    for text, line in [line for section in sections for line in idle_lines(section)][:MOST_TOLD]:
        reader.warn(file, f"line {line}: {shown(text)} has no key and =, so it sets nothing")


class Spot(NamedTuple):
    file: str
    section: int  # counted from 1; 0 is the whole file
    subject: str = ""  # such as "Item Knife"
    key: str = ""


class Faults(dict[tuple[Spot, str], None]):
    def add(self, spot: Spot, cause: object) -> None:
        self[spot, str(cause)] = None

    def check(
        self, reader: Reader, references: Mapping[Reference, Iterable[Spot]], own: set[str] | None = None
    ) -> None:
        """Prototypes must be among `own`, if that is given; or else among the baked ones."""
        views: dict[str, type[View]] = {RESOURCE: ResourceNames, FUNCTION: Functions, PROTOTYPE: Records}
        for kind, maker in views.items():
            if not (keys := [key for own_kind, key in references if own_kind == kind]):
                continue
            if kind == PROTOTYPE:
                known = own if own is not None else {*filter(reader.consult(maker, keys).content, keys)}
                causes = {key: f"there is no {key}" for key in keys if key not in known}
            else:
                view = reader.consult(maker, keys)
                causes = {key: from_bytes(said) for key in keys if (said := view.content(key))}
                causes = {key: f"{shown(key)}: {cause}" if kind == RESOURCE else cause for key, cause in causes.items()}
            for key, cause in causes.items():
                for spot in references[Reference(kind, key)]:
                    self.add(spot, cause)

    def messages(self, source: str, reader: Reader) -> Iterator[str]:
        @cache
        def sections(file: str) -> list[Section]:
            return parse_ini(reader.read(file))

        for (file, number, subject, key), cause in sorted(self)[:MOST_TOLD]:
            section = sections(file)[number] if number and number < len(sections(file)) else None
            line = section and (section.entries[key].line if key in section.entries else section.line)
            yield ": ".join(filter(None, [f"{reader.place(file)}{f':{line}' * bool(line)}", subject, key, cause]))
        if len(self) > MOST_TOLD:
            yield f"{reader.place(source)}: and {len(self) - MOST_TOLD:,} more faults"
