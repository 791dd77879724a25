"""`.fometa-<side>`: baked metadata, which is what a game's scripts declare: its enums, entities, properties and so on.

    "FMDF"
    u16     the file's version, 1 or 5
    string  the version of the declarations
    u16     the number of sections; and for each, in the order of their names:
        string  its name, such as "Enum"
        u32     the number of its records; and for each:
            u32  the number of its parts, and each part as a string

A string is a u16 size and UTF-8 bytes. All numbers are little-endian. A record is one declaration; the package
`gpubake.metadata` knows what its parts mean.

Only the reader needs `Cursor`, so it imports that itself, to keep start-up short.
"""

import struct
from functools import cache
from typing import NamedTuple

from gpubake.errors import BakeError

MAGIC = b"FMDF"
MAX_PART_BYTES = 0xFFFF
"""The longest string, in bytes."""

MetadataSections = dict[str, list[list[str]]]
"""By the name of a section, its records, each a list of parts."""


class Metadata(NamedTuple):
    """The content of one side's file of metadata."""

    file_version: int
    version: str  # of the declarations; a client and its server must have the same
    sections: MetadataSections


class _MetadataRecordShape(NamedTuple):
    """The parts of a section's records: a fixed number, and then any number of groups, such as an enum's members."""

    fixed_parts: int
    group_size: int  # 0 if nothing may follow the fixed parts

    def allows(self, part_count: int) -> bool:
        """Whether a record may have so many parts."""
        extra_parts = part_count - self.fixed_parts
        if not self.group_size:
            return extra_parts == 0
        return extra_parts >= 0 and extra_parts % self.group_size == 0


_ANY_SHAPE = _MetadataRecordShape(fixed_parts=0, group_size=1)  # of a section that is not listed below
_VERSION_1_SHAPES = {
    "Target": _MetadataRecordShape(1, 0),
    "Enum": _MetadataRecordShape(2, 2),
    "Entity": _MetadataRecordShape(1, 1),
    "EntityHolder": _MetadataRecordShape(4, 1),
    "FixedType": _MetadataRecordShape(1, 0),
    "ValueType": _MetadataRecordShape(3, 2),
    "RefType": _MetadataRecordShape(4, 1),
    "Property": _MetadataRecordShape(4, 1),
    "Event": _MetadataRecordShape(2, 3),
    "RemoteCall": _MetadataRecordShape(3, 3),
    "Setting": _MetadataRecordShape(2, 0),
    "MigrationRule": _MetadataRecordShape(4, 0),
}
_VERSION_5_SHAPES = _VERSION_1_SHAPES | {
    "RemoteCall": _MetadataRecordShape(6, 3),
    "Setting": _MetadataRecordShape(3, 0),
    "MigrationRule": _MetadataRecordShape(4, 1),
}
_SHAPES_BY_FILE_VERSION = {1: _VERSION_1_SHAPES, 5: _VERSION_5_SHAPES}


def encode_metadata(metadata: Metadata) -> bytes:
    """Write a file of metadata. Raises `BakeError` if a string is longer than `MAX_PART_BYTES` bytes."""
    encode_string = cache(_encode_string)  # the same names of types and flags come again and again

    pieces = [
        MAGIC,
        struct.pack("<H", metadata.file_version),
        encode_string(metadata.version),
        struct.pack("<H", len(metadata.sections)),
    ]
    for name, records in sorted(metadata.sections.items()):
        pieces += encode_string(name), struct.pack("<I", len(records))
        for record in records:
            pieces.append(len(record).to_bytes(4, "little"))
            pieces += map(encode_string, record)
    return b"".join(pieces)


def _encode_string(text: str) -> bytes:
    data = text.encode("utf-8", "surrogateescape")
    if len(data) > MAX_PART_BYTES:
        raise BakeError(f"{text[:40]!r}... has {len(data):,} bytes, past the limit of {MAX_PART_BYTES:,}")
    return len(data).to_bytes(2, "little") + data


def read_metadata(data: bytes) -> Metadata:
    """Read a file of metadata. Raises `BakeError` if it is damaged, or of an unknown version."""
    from gpubake.formats.cursor import Cursor, require

    cursor = Cursor(data)

    def read_string() -> str:
        [size] = cursor.read("H")
        return cursor.take(size).decode("utf-8", "surrogateescape")

    def read_records(section: str, shape: _MetadataRecordShape) -> list[list[str]]:
        records = []
        for _ in range(cursor.read_u32()):
            offset = cursor.offset
            record = [read_string() for _ in range(cursor.read_u32())]
            if not shape.allows(len(record)):
                raise BakeError(f"is damaged: the {section} record at byte {offset} has {len(record)} parts")
            records.append(record)
        return records

    cursor.expect(MAGIC)
    [file_version] = cursor.read("H")
    if file_version not in _SHAPES_BY_FILE_VERSION:
        raise BakeError(f"is metadata of file version {file_version}; gpubake reads 1 and 5")
    shapes = _SHAPES_BY_FILE_VERSION[file_version]
    version = read_string()
    require(version, "its version is empty")

    sections: MetadataSections = {}
    [section_count] = cursor.read("H")
    for _ in range(section_count):
        name = read_string()
        require(name not in sections, f"it has the section {name!r} twice")
        sections[name] = read_records(name, shapes.get(name, _ANY_SHAPE))

    cursor.expect_end()
    return Metadata(file_version, version, sections)
