"""`.fomap-bin-<side>`: a baked map, which lists the critters and items that are placed on it.

    "FOMB", u32 version     only from version 1 on; version 0 has no header
    the string table        the texts of the hashes that the map uses, laid out as in the module `fopro`
    the list of critters    only for the server
    the list of items

A list is a u32 count, and for each placement: i64 id, u64 hash of its prototype's name, u32 size, and the record of its
properties. The module `property_record` describes a record, and writes these lists. All numbers are little-endian.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.fopro import encode_strings, read_strings
from gpubake.formats.property_record import PropertyValues, decode_record

MAGIC = b"FOMB"


class Placement(NamedTuple):
    """One critter or item on a map."""

    id: int  # positive, and unique within the map
    prototype_hash: int  # the hash of the prototype's name
    values: PropertyValues


class BakedMap(NamedTuple):
    """The content of one side's file of a map."""

    version: int
    strings: list[bytes]  # the texts of the hashes that the game must know
    lists: list[list[Placement]]  # the critters and the items, or only the items


def encode_map(version: int, strings: Sequence[bytes], lists: Sequence[bytes]) -> bytes:
    """Write a map. Each of `lists` is a result of `property_record.encode_records`."""
    header = MAGIC + struct.pack("<I", version) if version else b""
    return b"".join([header, encode_strings(strings), *lists])


def read_map(data: bytes, list_count: int) -> BakedMap:
    """Read a map. The file does not state its `list_count`, which is 2 for the server and 1 for the client.

    Raises `BakeError` if it is damaged, or of an unknown version.
    """
    cursor = Cursor(data)
    version = 0
    if data.startswith(MAGIC):
        cursor.expect(MAGIC)
        version = cursor.read_u32()
        if version != 1:
            raise BakeError(f"is a map of version {version}; gpubake reads 1")

    strings = read_strings(cursor)
    lists = [_read_placements(cursor) for _ in range(list_count)]
    cursor.expect_end()

    ids = [placement.id for placements in lists for placement in placements]
    require(len(set(ids)) == len(ids) and min(ids, default=1) > 0, "an id is not positive, or there twice")
    return BakedMap(version, strings, lists)


def _read_placements(cursor: Cursor) -> list[Placement]:
    placements = []
    for _ in range(cursor.read_u32()):
        entity_id, prototype_hash, record_size = cursor.read("qQI")
        placements.append(Placement(entity_id, prototype_hash, decode_record(cursor.take(record_size))))
    return placements
