"""Baked metadata, `.fometa-<side>`: a version of the game's declarations, and sections of records of strings."""

import struct
from functools import cache
from typing import NamedTuple

from gpubake.errors import BakeError

MAGIC = b"FMDF"
MAX_PART = 0xFFFF

_FILE_VERSIONS = (1, 5)

Sections = dict[str, list[list[str]]]


class Metadata(NamedTuple):
    file_version: int
    version: str  # a client and a server must have the same
    sections: Sections


def _is_whole(section: str, parts: int, file_version: int) -> bool:
    """Whether a record can have so many parts: a fixed number, and then any number of groups."""
    later = file_version > 1
    fixed, group = {
        "Target": (1, 0),
        "Enum": (2, 2),
        "Entity": (1, 1),
        "EntityHolder": (4, 1),
        "FixedType": (1, 0),
        "ValueType": (3, 2),
        "RefType": (4, 1),
        "Property": (4, 1),
        "Event": (2, 3),
        "RemoteCall": (6 if later else 3, 3),
        "Setting": (3 if later else 2, 0),
        "MigrationRule": (4, int(later)),
    }.get(section, (0, 1))
    return parts == fixed or (parts > fixed and group > 0 and (parts - fixed) % group == 0)


def encode_metadata(metadata: Metadata) -> bytes:
    @cache
    def string(text: str) -> bytes:
        if len(data := text.encode("utf-8", "surrogateescape")) > MAX_PART:
            raise BakeError(f"{text[:40]!r}... has {len(data):,} bytes, past the limit of {MAX_PART:,}")
        return len(data).to_bytes(2, "little") + data

    pieces = [MAGIC, struct.pack("<H", metadata.file_version), string(metadata.version)]
    pieces.append(struct.pack("<H", len(metadata.sections)))
    for name, records in sorted(metadata.sections.items()):
        pieces += string(name), struct.pack("<I", len(records))
        for record in records:
            pieces.append(len(record).to_bytes(4, "little"))
            pieces += map(string, record)
    return b"".join(pieces)


def read_metadata(data: bytes) -> Metadata:
    from gpubake.formats.cursor import Cursor, require

    cursor = Cursor(data)

    def string() -> str:
        return cursor.take(cursor.read("H")[0]).decode("utf-8", "surrogateescape")

    cursor.expect(MAGIC)
    [file_version] = cursor.read("H")
    if file_version not in _FILE_VERSIONS:
        raise BakeError(f"is metadata of file version {file_version}; gpubake reads 1 and 5")
    require(version := string(), "its version is empty")
    sections: Sections = {}
    for _ in range(cursor.read("H")[0]):
        name = string()
        require(name not in sections, f"it has the section {name!r} twice")
        records = sections[name] = []
        for _ in range(cursor.count()):
            start = cursor.at
            records.append([string() for _ in range(cursor.count())])
            if not _is_whole(name, len(records[-1]), file_version):
                raise BakeError(f"is damaged: the {name} record at byte {start} has {len(records[-1])} parts")
    cursor.finish()
    return Metadata(file_version, version, sections)
