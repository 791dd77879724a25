"""Compiles a pack's prototypes into a record of properties for each prototype and side.

A *record* here is the binary form of one prototype's property values. A *schema* is the types and properties that one
side knows, and a *family* is all of a pack's prototypes of one type. The steps, for each family:

1. `family_values` turns each distinct entry, such as `Price = 15`, into bytes, once for all sides.
2. `heritage` finds which entry, of its own or of an ancestor, gives each property of a prototype its value.
3. `prototype_records` writes those values as each side lays them out.

`gpubake.formats.fopro` has the layout of the output.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.bakers.data.declarations import PrototypeFamily
from gpubake.bakers.data.family_values import FamilyValues
from gpubake.bakers.data.faults import FaultLog
from gpubake.bakers.data.heritage import EntryLists, choose_entries, find_heritages
from gpubake.bakers.data.inheritance import InheritanceRules
from gpubake.bakers.data.prototype_records import FamilyRows, write_records
from gpubake.bakers.data.references import find_broken_references
from gpubake.bakers.reader import Reader
from gpubake.formats.coded_text import to_bytes
from gpubake.formats.fopro import EncodedFamily, encode_prototypes
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.properties.entries import EntryTranslator
from gpubake.properties.schema import Schema


class SidePrototypes(NamedTuple):
    """What one side gets of a pack's prototypes."""

    strings: dict[int, str]  # by hash, the strings that the records hold as hashes. 0 is the empty one
    families: list[EncodedFamily]

    def encode(self) -> bytes:
        """The content of a `.fopro-bin-<side>`. Its strings are in the order of their hashes, without the empty one."""
        strings = [to_bytes(self.strings[string_hash]) for string_hash in sorted(self.strings) if string_hash]
        return encode_prototypes(strings, self.families)


class _CheckedFamily(NamedTuple):
    family: PrototypeFamily
    translator: EntryTranslator
    values: FamilyValues
    heritages: EntryLists


def compile_prototypes(
    schemas: Sequence[Schema],
    families: Mapping[str, PrototypeFamily],
    rules: InheritanceRules,
    reader: Reader,
    faults: FaultLog,
) -> dict[str, SidePrototypes]:
    """The prototypes of each schema's side, by the side's name in lower case. `families` is by the names of types.

    Types, and the prototypes of each type, are in the order of their names' hashes. Mistakes in the sources are added
    to `faults`, and with any the result is empty. What the values refer to becomes a dependency of the reader's job.
    """
    checked = []
    for type_name in _sorted_by_hash(list(families)):
        family = families[type_name]
        heritages = find_heritages(family, rules, faults)
        fault = _missing_type_fault(type_name, schemas)
        if fault:
            for section in family.sections.values():
                faults.add(family.site_of(section), fault)
        else:
            translator = EntryTranslator(schemas, type_name)
            checked.append(_CheckedFamily(family, translator, FamilyValues(family, translator, faults), heritages))

    def has_prototype(key: str) -> bool:
        type_name, _, name = key.partition(" ")
        return type_name in families and name in families[type_name].sections

    references = {reference for one in checked for reference in one.values.references()}
    broken = find_broken_references(reader, references, has_prototype)
    if broken:
        for one in checked:
            one.values.add_reference_faults(broken, faults)
    if faults:
        return {}

    sides = {schema.side.lower(): SidePrototypes(strings={}, families=[]) for schema in schemas}
    for one in checked:
        _add_family(one, schemas, sides)
    return sides


def _add_family(checked: _CheckedFamily, schemas: Sequence[Schema], sides: Mapping[str, SidePrototypes]) -> None:
    family, translator, values, heritages = checked
    names = _sorted_by_hash(list(family.sections))
    sections = list(map(family.sections.__getitem__, names))
    chosen = choose_entries(family, sections, heritages, values.property_of_key)
    rows = FamilyRows(family.table.columns, values, spans_of(_encode_names(names)), chosen)

    for schema in schemas:
        side = sides[schema.side.lower()]
        records = write_records(rows, schema.owner(family.type_name))
        side.families.append(EncodedFamily(family.type_name, len(names), records.parts))
        side.strings.update((string_hash, translator.strings[string_hash]) for string_hash in records.string_hashes)


def _missing_type_fault(type_name: str, schemas: Sequence[Schema]) -> str | None:
    """The fault of having prototypes of a type that one of the sides lacks. None if all have it."""
    for schema in schemas:
        if not schema.type_of_section(f"Proto{type_name}"):
            return f"the {schema.side.lower()} has no {type_name}; only a Common type can have prototypes"
    return None


def _encode_names(names: Sequence[str]) -> list[bytes]:
    """The bytes of each name. No name has a line feed."""
    return to_bytes("\n".join(names)).split(b"\n") if names else []


def _sorted_by_hash(names: Sequence[str]) -> list[str]:
    hashes = hash_spans(*spans_of(_encode_names(names))).tolist()
    return list(map(names.__getitem__, sorted(range(len(names)), key=hashes.__getitem__)))
