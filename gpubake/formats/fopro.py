"""`.fopro-bin-<side>`: the baked prototypes of a pack. A prototype is a named set of an entity's property values.

    u32  the number of strings; and for each: u32 size, the bytes
    u32  the number of entity types; and for each:
        u32  the number of its prototypes
        u16  size, the type's name
        for each prototype: u16 size, its name; u32 size, its record

All numbers are little-endian. A *record* here is the binary form of one prototype's values, which the module
`property_record` describes. Where a value is a hashed string, the record holds only the hash, and the *string table* at
the start of the file lets the game turn that back into text.
"""

import struct
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.property_record import with_size_prefix

MAX_NAME_BYTES = 0xFFFF
"""The longest name of a type or a prototype, in bytes."""


class Prototypes(NamedTuple):
    """The content of one file of baked prototypes."""

    strings: Sequence[bytes]
    records: Mapping[str, Mapping[str, bytes]]  # by the entity type, and then by the prototype's name


class EncodedFamily(NamedTuple):
    """The prototypes of one entity type, as a file has them."""

    entity_type: str
    prototype_count: int
    parts: Sequence[bytes]  # when joined, the name and the record of each prototype


def encode_prototypes(strings: Sequence[bytes], families: Sequence[EncodedFamily]) -> bytes:
    """Write a file of prototypes, in the order given."""
    parts = [encode_strings(strings), struct.pack("<I", len(families))]
    for family in families:
        parts += struct.pack("<I", family.prototype_count), _encode_name(family.entity_type), *family.parts
    return b"".join(parts)


def read_prototypes(data: bytes) -> Prototypes:
    """Read a file of prototypes, but leave its records for `decode_record`. Raises `BakeError` if it is damaged."""
    cursor = Cursor(data)
    strings = read_strings(cursor)

    records_by_type: dict[str, dict[str, bytes]] = {}
    for _ in range(cursor.read_u32()):
        prototype_count = cursor.read_u32()
        entity_type = _read_new_name(cursor, records_by_type)
        records: dict[str, bytes] = {}
        for _ in range(prototype_count):
            name = _read_new_name(cursor, records)
            records[name] = cursor.take(cursor.read_u32())
        records_by_type[entity_type] = records

    cursor.expect_end()
    return Prototypes(strings, records_by_type)


def encode_strings(strings: Sequence[bytes]) -> bytes:
    """Write a string table, with which both prototypes and maps start."""
    return b"".join([struct.pack("<I", len(strings)), *map(with_size_prefix, strings)])


def read_strings(cursor: Cursor) -> list[bytes]:
    """Read a string table. Raises `BakeError` if it is cut short, or if a string is empty or repeated."""
    strings = [cursor.take(cursor.read_u32()) for _ in range(cursor.read_u32())]
    require(all(strings) and len(set(strings)) == len(strings), "one of its strings is empty, or there twice")
    return strings


def _encode_name(name: str) -> bytes:
    data = to_bytes(name)
    return len(data).to_bytes(2, "little") + data


def _read_new_name(cursor: Cursor, earlier_names: Container[str]) -> str:
    """Read a name, which may be neither empty nor among the earlier ones."""
    [size] = cursor.read("H")
    name = from_bytes(cursor.take(size))
    require(name and name not in earlier_names, "one of its names is empty, or there twice")
    return name
