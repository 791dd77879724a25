"""Turns the entries of a family of prototypes into bytes, each distinct entry only once.

A *family* is all of a pack's prototypes of one type, and an *entry* is a `key = value` line in their table. The bytes
that an entry gives its property are a *change*. A string without quotes or escapes needs none, since it is stored
*verbatim*, and such strings are most of the values that do not repeat.
"""

from array import array
from collections.abc import Mapping

from gpubake.bakers.data.declarations import PrototypeFamily
from gpubake.bakers.data.faults import FaultLog
from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.formats.distinct_spans import LEFT_OUT, int64s, number_distinct_spans
from gpubake.properties.entries import EntryTranslator, PropertyChange, Reference

# What to do with the entries of a key.
_IGNORE = 0
_TRANSLATE = 1
_KEEP_IF_VERBATIM = 2

_QUOTE = ord('"')
_BACKSLASH = ord("\\")


class FamilyValues:
    """The values in one family's entries.

    changes:         the distinct ones. None for one that is faulty, or of a property that no side has.
    change_of_entry: for each entry of the table, an index into those. LEFT_OUT for one that is verbatim or not used.
    property_of_key: by key, the name of the property that it sets, if any.
    """

    def __init__(self, family: PrototypeFamily, translator: EntryTranslator, faults: FaultLog) -> None:
        """Each entry that cannot be read is added to `faults`."""
        self._family = family
        self.property_of_key: dict[int, str] = {}
        columns = family.table.columns
        handling = bytearray(len(columns.key_names))
        for key, key_name in enumerate(columns.key_names):
            string_property = translator.string_property(key_name)
            if string_property:
                self.property_of_key[key] = string_property
            if key_name[0] not in "$_":
                handling[key] = _KEEP_IF_VERBATIM if string_property else _TRANSLATE

        sections = array("q", family.sections.values())
        tags = int64s(len(columns.keys), LEFT_OUT)
        spans = (columns.text, columns.value_starts, columns.value_ends)
        latest_sections = int64s(len(handling), -1)
        _tag_entries(
            *spans, columns.first_entries, columns.keys, handling, sections, len(sections), latest_sections, tags
        )
        self.change_of_entry, first_entries = number_distinct_spans(*spans, tags)

        self.changes: list[PropertyChange | None] = []
        causes = {}
        for entry in first_entries:
            key = columns.keys[entry]
            try:
                change = translator.translate(columns.key_names[key], columns.value(entry))
            except BakeError as error:
                causes[len(self.changes)] = [str(error)]
                change = None
            if change:
                self.property_of_key[key] = change.name
            self.changes.append(change)
        self._add_faults(causes, faults)

    def references(self) -> set[Reference]:
        """All that the values refer to."""
        return {reference for change in self.changes if change for reference in change.references}

    def add_reference_faults(self, causes: Mapping[Reference, str], faults: FaultLog) -> None:
        """Add a fault for each entry that has one of some broken references."""
        causes_by_change = {
            number: [causes[reference] for reference in change.references if reference in causes]
            for number, change in enumerate(self.changes)
            if change and not causes.keys().isdisjoint(change.references)
        }
        self._add_faults(causes_by_change, faults)

    def _add_faults(self, causes_by_change: Mapping[int, list[str]], faults: FaultLog) -> None:
        """Add the faults of some changes, at every entry that makes one of them."""
        if not causes_by_change:
            return
        columns = self._family.table.columns
        for section in self._family.sections.values():
            for key, entry in columns.entries_of(section).items():
                for cause in causes_by_change.get(self.change_of_entry[entry], ()):
                    faults.add(self._family.site_of(section).at_key(columns.key_names[key]), cause)


@Loop
def _tag_entries(
    text: Uint8Pointer,
    value_starts: Int64Pointer,
    value_ends: Int64Pointer,
    first_entries: Int64Pointer,
    keys: Int64Pointer,
    handling: Uint8Pointer,
    sections: Int64Pointer,
    section_count: int,
    latest_sections: Int64Pointer,
    tags_out: Int64Pointer,
) -> int:
    """Give each entry of some sections its key as its tag, if it must be translated. The first five are `IniColumns`.

    handling:        (keys,): what to do with each key's entries.
    latest_sections: (keys,), all -1. Scratch: where each key was last seen, as only its last entry in a section counts.
    """

    def is_verbatim(entry: int) -> bool:
        offset = value_starts[entry]
        end = value_ends[entry]
        has_marks = offset < end and text[offset] == _QUOTE
        for at in range(offset, end):
            has_marks |= text[at] == _BACKSLASH
        return not has_marks

    for row in range(section_count):
        section = sections[row]
        for entry in range(first_entries[section + 1] - 1, first_entries[section] - 1, -1):
            key = keys[entry]
            if handling[key] == _IGNORE or latest_sections[key] == section:
                continue
            latest_sections[key] = section
            if handling[key] == _TRANSLATE or not is_verbatim(entry):
                tags_out[entry] = key
    return 0
