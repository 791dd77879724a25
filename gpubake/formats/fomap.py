"""Baked maps, `.fomap-bin-<side>`: strings, then lists of critters (for the server only) and of items."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.fopro import encode_strings, read_strings
from gpubake.formats.property_record import Values, decode_record

MAGIC = b"FOMB"


class Placement(NamedTuple):
    id: int
    prototype: int  # the hash of its name
    values: Values


class BakedMap(NamedTuple):
    version: int  # 0 has no header
    strings: list[bytes]
    lists: list[list[Placement]]


def encode_map(version: int, strings: Sequence[bytes], lists: Sequence[bytes]) -> bytes:
    """A list is what `encode_records` made."""
    return b"".join([MAGIC + struct.pack("<I", version) if version else b"", encode_strings(strings), *lists])


def _read_placement(cursor: Cursor) -> Placement:
    ident, prototype, size = cursor.read("qQI")
    return Placement(ident, prototype, decode_record(cursor.take(size)))


def read_map(data: bytes, lists: int) -> BakedMap:
    cursor, version = Cursor(data), 0
    if data.startswith(MAGIC):
        cursor.expect(MAGIC)
        if (version := cursor.count()) != 1:
            raise BakeError(f"is a map of version {version}; gpubake reads 1")
    strings = read_strings(cursor)
    found = [[_read_placement(cursor) for _ in range(cursor.count())] for _ in range(lists)]
    cursor.finish()
    ids = [placement.id for placements in found for placement in placements]
    require(len(set(ids)) == len(ids) and min(ids, default=1) > 0, "an id is not positive, or there twice")
    return BakedMap(version, strings, found)
