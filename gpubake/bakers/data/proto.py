"""A pack's prototypes, for each side."""

from collections.abc import Mapping
from typing import NamedTuple

from gpubake.bakers.data.faults import Faults, Spot
from gpubake.bakers.data.prototypes import Family, Inheritance
from gpubake.errors import BakeError
from gpubake.formats.coded_text import to_bytes
from gpubake.formats.cursor import Cursor
from gpubake.formats.fopro import Prototypes, encode_prototypes
from gpubake.formats.property_record import encode_records, flatten
from gpubake.properties.entries import Change, Reference, Setter
from gpubake.properties.schema import Schema
from gpubake.properties.types import hash_of

References = dict[Reference, list[Spot]]


class Side(NamedTuple):
    strings: dict[int, str]
    records: dict[str, dict[str, bytes]]

    def encode(self) -> bytes:
        strings = [to_bytes(self.strings[code]) for code in sorted(self.strings) if code]
        return encode_prototypes(Prototypes(strings, self.records))


def read_changes(
    setter: Setter, entries: Mapping[str, str], spot: Spot, faults: Faults, references: References
) -> dict[str, Change]:
    changes = {}
    for key, text in entries.items():
        try:
            if key[0] not in "$_" and (change := setter.change(key, text)):
                changes[key] = change
                for reference in change.references:
                    references.setdefault(reference, []).append(Spot(*spot[:3], key))
        except BakeError as error:
            faults.add(spot._replace(key=key), error)
    return changes


def compile_side(
    schema: Schema, families: Mapping[str, Family], inheritance: Inheritance, faults: Faults, references: References
) -> Side:
    """Types, and the prototypes of each, are in the order of their names' hashes."""
    side = Side({}, {})
    for kind in sorted(families, key=hash_of):
        family = families[kind]
        if not schema.type_of_section(f"Proto{kind}"):
            for declared in family.values():
                faults.add(
                    declared.spot, f"the {schema.side.lower()} has no {kind}; only a Common type can have prototypes"
                )
            continue
        setter, names, flats, codes = Setter(schema, kind), sorted(family, key=hash_of), [], set()
        own = {
            name: read_changes(setter, entries, spot, faults, references) for name, (spot, entries, _) in family.items()
        }
        merged = inheritance.merge(family, own, faults)
        for name in names:
            flats.append(flatten(values := setter.changed(setter.blank, merged[name])))
            codes.update(setter.hashes(values))
        cursor = Cursor(encode_records(flats, [(at, 0, -1) for at in range(len(flats))], setter.owner.size))
        side.records[kind] = {name: cursor.take(cursor.read("16xI")[0]) for name in names}
        side.strings.update((code, schema.strings[code]) for code in codes)
    return side
