"""Baked prototypes, `.fopro-bin-<side>`: the strings that their hashes stand for, and then the records of each type."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.property_record import sized

MAX_NAME = 0xFFFF


class Prototypes(NamedTuple):
    strings: Sequence[bytes]
    records: Mapping[str, Mapping[str, bytes]]  # by type and name


def encode_strings(strings: Sequence[bytes]) -> bytes:
    return b"".join([struct.pack("<I", len(strings)), *map(sized, strings)])


def read_strings(cursor: Cursor) -> list[bytes]:
    strings = [cursor.take(cursor.count()) for _ in range(cursor.count())]
    require(all(strings) and len(set(strings)) == len(strings), "one of its strings is empty, or there twice")
    return strings


def _short(name: str) -> bytes:
    return len(data := to_bytes(name)).to_bytes(2, "little") + data


def encode_prototypes(prototypes: Prototypes) -> bytes:
    parts = [encode_strings(prototypes.strings), struct.pack("<I", len(prototypes.records))]
    for kind, records in prototypes.records.items():
        parts += struct.pack("<I", len(records)), _short(kind)
        for name, record in records.items():
            parts += _short(name), sized(record)
    return b"".join(parts)


def read_prototypes(data: bytes) -> Prototypes:
    """The records are left for `decode_record`."""
    cursor, kinds = Cursor(data), dict[str, dict[str, bytes]]()

    def new_name(taken: Mapping[str, object]) -> str:
        name = from_bytes(cursor.take(cursor.read("H")[0]))
        require(name and name not in taken, "one of its names is empty, or there twice")
        return name

    strings = read_strings(cursor)
    for _ in range(cursor.count()):
        count = cursor.count()
        records = kinds.setdefault(new_name(kinds), {})
        for _ in range(count):
            name = new_name(records)
            records[name] = cursor.take(cursor.count())
    cursor.finish()
    return Prototypes(strings, kinds)
