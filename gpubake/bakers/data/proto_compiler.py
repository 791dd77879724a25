"""Compiles a pack's prototypes into a record of properties for each prototype and side.

A *record* here is the binary form of one prototype's property values. A *schema* is the types and properties that one
side knows, and a *family* is all of a pack's prototypes of one type, by name.

An *entry* of a source, such as `Price = 15`, is turned into bytes only once, as a *change* of a property. Inheritance
merges those changes, and each side applies the ones whose properties it has to a blank record. `gpubake.formats.fopro`
has the layout of the output.
"""

from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpubake.bakers.data.entries import read_changes
from gpubake.bakers.data.faults import FaultLog
from gpubake.bakers.data.inheritance import InheritanceRules, PrototypeFamily, inherit_entries
from gpubake.bakers.data.references import ReferenceSites
from gpubake.formats.coded_text import to_bytes
from gpubake.formats.fopro import Prototypes, encode_prototypes
from gpubake.formats.property_record import encode_records, make_record_template, split_records
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.properties.entries import EntryTranslator, PropertyChange, ValueSetter
from gpubake.properties.schema import Schema

_NO_PATCH = -1  # for `encode_records`: the record is written as it is


class SidePrototypes(NamedTuple):
    """What one side gets of a pack's prototypes."""

    strings: dict[int, str]  # by hash, the strings that the records hold as hashes. 0 is the empty one
    records: dict[str, dict[str, bytes]]  # by the names of the type and of the prototype

    def encode(self) -> bytes:
        """The content of a `.fopro-bin-<side>`. Its strings are in the order of their hashes, without the empty one."""
        strings = [to_bytes(self.strings[string_hash]) for string_hash in sorted(self.strings) if string_hash]
        return encode_prototypes(Prototypes(strings, self.records))


def compile_prototypes(
    schemas: Sequence[Schema],
    families: Mapping[str, PrototypeFamily],
    rules: InheritanceRules,
    faults: FaultLog,
    references: ReferenceSites,
) -> dict[str, SidePrototypes]:
    """The prototypes of each schema's side, by the side's name in lower case. `families` is by the names of types.

    Types, and the prototypes of each type, are in the order of their names' hashes. Mistakes in the sources are added
    to `faults`, and the names that values refer to are added to `references`.
    """
    sides = {schema.side.lower(): SidePrototypes(strings={}, records={}) for schema in schemas}
    for type_name in _sorted_by_hash(families):
        family = families[type_name]
        fault = _missing_type_fault(type_name, schemas)
        if fault:
            for prototype in family.values():
                faults.add(prototype.site, fault)
            continue

        translator = EntryTranslator(schemas, type_name)
        declared = {}
        for name, prototype in family.items():
            declared[name] = read_changes(translator, prototype.entries, prototype.site, faults, references)
        complete = inherit_entries(family, declared, rules, faults)
        changes = {name: translator.in_order(complete[name]) for name in _sorted_by_hash(family)}

        for schema in schemas:
            side = sides[schema.side.lower()]
            records, string_hashes = _encode_family(ValueSetter(schema.owner(type_name)), changes)
            side.records[type_name] = records
            side.strings.update((string_hash, translator.strings[string_hash]) for string_hash in string_hashes)
    return sides


def _missing_type_fault(type_name: str, schemas: Sequence[Schema]) -> str | None:
    """The fault of having prototypes of a type that one of the sides lacks. None if all have it."""
    for schema in schemas:
        if not schema.type_of_section(f"Proto{type_name}"):
            return f"the {schema.side.lower()} has no {type_name}; only a Common type can have prototypes"
    return None


def _sorted_by_hash(names: Collection[str]) -> list[str]:
    hashes = hash_spans(*spans_of([to_bytes(name) for name in names]))
    return [name for _, name in sorted(zip(hashes, names, strict=True))]


def _encode_family(
    setter: ValueSetter, changes_by_name: Mapping[str, Sequence[PropertyChange]]
) -> tuple[dict[str, bytes], set[int]]:
    """The record of each prototype on the setter's side, by name; and the hashes of all strings in those records."""
    templates = []
    string_hashes: set[int] = set()
    for changes in changes_by_name.values():
        values = setter.apply_changes(setter.blank, changes)
        templates.append(make_record_template(values))
        string_hashes.update(setter.hashes(values))

    # `encode_records` writes a map's list of placements. Each prototype passes for one, and only its record is kept.
    indices = array("q", range(len(templates)))
    unused_ids = indices
    patches = array("q", [_NO_PATCH]) * len(templates)
    records = split_records(encode_records(templates, indices, unused_ids, patches, setter.owner.plain_size))
    return dict(zip(changes_by_name, records, strict=True)), string_hashes
