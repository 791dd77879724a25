"""A pack's prototypes, for each side."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpubake.bakers.data.faults import Faults, Spot
from gpubake.bakers.data.prototypes import Family, Inheritance
from gpubake.errors import BakeError
from gpubake.formats.coded_text import to_bytes
from gpubake.formats.fopro import Prototypes, encode_prototypes
from gpubake.formats.property_record import encode_records, flatten, split_records
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.properties.entries import PropertyChange, Reference, Setter, Translator
from gpubake.properties.schema import Schema

References = dict[Reference, list[Spot]]


class Side(NamedTuple):
    strings: dict[int, str]
    records: dict[str, dict[str, bytes]]

    def encode(self) -> bytes:
        strings = [to_bytes(self.strings[code]) for code in sorted(self.strings) if code]
        return encode_prototypes(Prototypes(strings, self.records))


def read_changes(
    translator: Translator, entries: Mapping[str, str], spot: Spot, faults: Faults, references: References
) -> dict[str, PropertyChange]:
    changes = {}
    for key, text in entries.items():
        try:
            if key[0] not in "$_" and (change := translator.change(key, text)):
                changes[key] = change
                for reference in change[2]:
                    references.setdefault(reference, []).append(Spot(*spot[:3], key))
        except BakeError as error:
            faults.add(spot._replace(key=key), error)
    return changes


def _by_hash(names: Collection[str]) -> list[str]:
    return [name for _, name in sorted(zip(hash_spans(*spans_of([*map(to_bytes, names)])), names, strict=True))]


def _records(setter: Setter, changes: Sequence[Sequence[PropertyChange]]) -> tuple[list[bytes], set[int]]:
    """And the hashes of their strings."""
    flats, codes, rows = [], set[int](), array("q", range(len(changes)))
    for own in changes:
        flats.append(flatten(values := setter.changed(setter.blank, own)))
        codes.update(setter.hashes(values))
    return split_records(encode_records(flats, rows, rows, array("q", [-1]) * len(rows), setter.owner.size)), codes


def compile_sides(
    schemas: Sequence[Schema],
    families: Mapping[str, Family],
    inheritance: Inheritance,
    faults: Faults,
    references: References,
) -> list[Side]:
    """Types, and the prototypes of each, are in the order of their names' hashes."""
    sides = [Side({}, {}) for _ in schemas]
    for kind in _by_hash(families):
        family = families[kind]
        if lacking := [schema.side.lower() for schema in schemas if not schema.type_of_section(f"Proto{kind}")]:
            for declared in family.values():
                faults.add(declared.spot, f"the {lacking[0]} has no {kind}; only a Common type can have prototypes")
            continue
        translator, names = Translator(schemas, kind), _by_hash(family)
        own = {
            name: read_changes(translator, entries, spot, faults, references)
            for name, (spot, entries, _) in family.items()
        }
        changes = [*map(translator.in_order, map(inheritance.merge(family, own, faults).__getitem__, names))]
        for schema, side in zip(schemas, sides, strict=True):
            records, codes = _records(Setter(schema.owner(kind)), changes)
            side.records[kind] = dict(zip(names, records, strict=True))
            side.strings.update((code, translator.strings[code]) for code in codes)
    return sides
