"""Finds the prototypes that a pack's sections declare: the type, name and parents of each.

    [ProtoItem]                 the type is Item
    $Name = Lamp
    $Parent = Goods Burning
    Price = 15

An *entry* is a `key = value` line, and stays in the table. The Proto baker makes properties of the entries, and the
ProtoText baker takes the `$Text` ones. A game has tens of thousands of prototypes, so each check is first made for all
at once, and for one after another only if that has found something.
"""

from collections.abc import Collection, Iterable
from itertools import compress

from gpubake.bakers.data.entries import PROTOTYPE_KEYS, special_key_fault
from gpubake.bakers.data.faults import FaultLog, FaultSite
from gpubake.bakers.data.inheritance import DeclaredPrototype, Pedigree
from gpubake.bakers.data.outline import default_name, is_nested
from gpubake.bakers.data.section_table import SectionTable
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.fopro import MAX_NAME_BYTES
from gpubake.formats.ini_columns import ABSENT_VALUE
from gpubake.properties.schema import Schema

_MAX_NAME_CHARACTERS = MAX_NAME_BYTES // 4  # the format's limit is in bytes, and UTF-8 takes up to four for a character


class PrototypeFamily:
    """All of a pack's prototypes of one type. Names are the current ones, if migration rules have changed any."""

    def __init__(self, type_name: str, table: SectionTable, written_names: list[str], parent_texts: list[str]) -> None:
        """The lists have, for each section of the table, its name and its `$Parent` as they are written."""
        self.type_name = type_name
        self.table = table
        self.parent_texts = parent_texts
        self.sections: dict[str, int] = {}  # by the prototype's name
        self.parents_by_text: dict[str, list[str]] = {}  # for each distinct `$Parent`, the parents' names
        self._written_names = written_names

    def site_of(self, section: int) -> FaultSite:
        """Where one of the prototypes is declared."""
        return self.table.site_of(section, f"{self.type_name} {self._written_names[section]}")

    def pedigree(self, names: Iterable[str]) -> Pedigree:
        """Some of the prototypes, each with its parents, for `inheritance`."""
        sections = {name: self.sections[name] for name in names}
        return {
            name: DeclaredPrototype(self.site_of(section), self.parents_by_text[self.parent_texts[section]].copy())
            for name, section in sections.items()
        }

    def declare(self, sections: list[int], schema: Schema, reader: Reader, faults: FaultLog) -> None:
        """Add the prototype of each section. One with a faulty name or parent's name is added to `faults` instead."""
        old_names = schema.old_names("Proto", self.type_name)
        self.sections = dict(zip(map(self._written_names.__getitem__, sections), sections, strict=True))
        texts = dict.fromkeys(map(self.parent_texts.__getitem__, sections))
        self.parents_by_text = {text: _split_parents(text) for text in texts}
        if (
            len(self.sections) == len(sections)
            and _are_sound_names(self.sections)
            and self.sections.keys().isdisjoint(old_names)
            and all(map(old_names.isdisjoint, self.parents_by_text.values()))
        ):
            return

        self.sections = {}
        self.parents_by_text = {}
        for section in sections:
            try:
                self._declare_one(section, schema, reader)
            except BakeError as error:
                faults.add(self.site_of(section), error)

    def _declare_one(self, section: int, schema: Schema, reader: Reader) -> None:
        written_name = self._written_names[section]
        if not _are_sound_names([written_name]):
            raise BakeError(f"a name has 1 to {_MAX_NAME_CHARACTERS:,} characters, and no / or $")
        name = schema.current_name("Proto", self.type_name, written_name)
        if name in self.sections:
            raise BakeError(f"{reader.place(self.table.file_of(self.sections[name]))} declares {name} too")

        text = self.parent_texts[section]
        if text not in self.parents_by_text:
            parents = [schema.current_name("Proto", self.type_name, parent) for parent in _split_parents(text)]
            self.parents_by_text[text] = parents
        self.sections[name] = section


def _split_parents(text: str) -> list[str]:
    return [] if text == ABSENT_VALUE else text.split()


def _are_sound_names(names: Collection[str]) -> bool:
    joined = "".join(names)
    return "/" not in joined and "$" not in joined and "" not in names and max(map(len, names)) <= _MAX_NAME_CHARACTERS


def read_families(table: SectionTable, reader: Reader, schema: Schema, faults: FaultLog) -> dict[str, PrototypeFamily]:
    """The prototypes in a table, by the names of their types.

    Mistakes are added to `faults`, and a prototype whose type or name is faulty is left out.
    """
    written_names = table.columns.values_of("$Name")
    if ABSENT_VALUE in written_names:
        for section, name in enumerate(written_names):
            if name == ABSENT_VALUE:
                written_names[section] = default_name(table.file_of(section))
    parent_texts = table.columns.values_of("$Parent")
    _check_special_keys(table, faults)

    families = {}
    for type_name, sections in _sections_by_type(table, schema, faults).items():
        families[type_name] = PrototypeFamily(type_name, table, written_names, parent_texts)
        families[type_name].declare(sections, schema, reader, faults)
    return families


def _sections_by_type(table: SectionTable, schema: Schema, faults: FaultLog) -> dict[str, list[int]]:
    """The sections that declare prototypes, by their type. Any other that is not nested is a fault."""
    sections_by_type: dict[str, list[int]] = {}
    unknown: list[int] = []
    destinations = []  # for each distinct header, the list that its sections go into
    for header in table.columns.header_names:
        type_name = schema.type_of_section(header)
        if type_name:
            destinations.append(sections_by_type.setdefault(type_name, []))
        else:
            destinations.append([] if is_nested(header) else unknown)
    for section, number in enumerate(table.columns.headers):
        destinations[number].append(section)

    for section in unknown:
        header = table.columns.header_names[table.columns.headers[section]]
        wrong_case = schema.prototype_headers.letter_case_fault(header, "[{}]")
        unknown_type = f"[{header}] is neither a FixedType, nor Proto and an entity that HasProtos"
        faults.add(table.site_of(section), wrong_case or unknown_type)
    return sections_by_type


def _check_special_keys(table: SectionTable, faults: FaultLog) -> None:
    """Add a fault for each key, outside nested sections, that looks like a slip for `$Name` or the like."""
    columns = table.columns
    key_faults = [special_key_fault(key, PROTOTYPE_KEYS) for key in columns.key_names]
    if not any(key_faults):
        return
    is_top_level = [not is_nested(header) for header in columns.header_names]
    for section in compress(range(len(table)), map(is_top_level.__getitem__, columns.headers)):
        for key in columns.entries_of(section):
            fault = key_faults[key]
            if fault:
                faults.add(table.site_of(section).at_key(columns.key_names[key]), fault)
