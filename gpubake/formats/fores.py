"""`.fores` resource packs, version 2.0: a header, the files' bytes, and a catalog. docs/packs.md has the layout."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import BinaryIO

import deflate

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.fnv import BASIS, fnv, fnv_each
from gpubake.formats.pack import Data, Member, PackEntry, check_paths, check_sizes

SIGNATURE = b"FORS"

_HEADER = struct.Struct("<4sHHQQQQIIQQQ")  # then its own hash
_ENTRY = struct.Struct("<IIQQQIIQ")
_START = _HEADER.size + 8
_SMALLEST_DEFLATED = 64
_CHUNK = 1 << 20

hash_each = fnv_each


def _content_hash(entries: Sequence[PackEntry]) -> int:
    paths = (entry.path.encode() for entry in entries)
    rows = (struct.pack("<IQQ", len(path), e.size, e.check) + path for path, e in zip(paths, entries, strict=True))
    return fnv(struct.pack("<I", len(entries)) + b"".join(rows))


def squeeze(content: bytes, level: int, gain: int) -> tuple[bytes, bool]:
    """It is deflated only if that saves more than `gain` percent."""
    packed = deflate.zlib_compress(content, level) if len(content) >= _SMALLEST_DEFLATED else content
    return (packed, True) if len(packed) < len(content) - len(content) * gain // 100 else (content, False)


def write(file: BinaryIO, members: Iterable[Member], level: int, gain: int) -> None:
    """`members` come in the order of their paths."""
    entries, at, pack_hash = [], file.write(bytes(_START)), BASIS
    for path, size, check, stored, deflated in members:
        entries.append(PackEntry(path, at, len(stored), size, deflated, check))
        at, pack_hash = at + file.write(stored), fnv(stored, pack_hash)

    rows, paths, path_at = [], [entry.path.encode() for entry in entries], _ENTRY.size * len(entries)
    for name, (_, *place, check) in zip(paths, entries, strict=True):
        rows.append(_ENTRY.pack(path_at, len(name), *place, 0, check))
        path_at += len(name)
    catalog, deflated = squeeze(b"".join(rows + paths), level, gain)
    file.write(catalog)
    about_catalog = at, len(catalog), path_at, deflated, len(entries)
    header = _HEADER.pack(
        SIGNATURE, 2, 0, fnv(catalog, pack_hash), *about_catalog, _START, at - _START, _content_hash(entries)
    )
    file.seek(0)
    file.write(header + struct.pack("<Q", fnv(header)))


def unpack(data: Data, entry: PackEntry) -> bytes:
    check_sizes(entry)
    content = stored = data[entry.offset : entry.offset + entry.stored]
    if entry.deflated:
        with suppress(deflate.DeflateError):
            content = deflate.zlib_decompress(stored, entry.size)
        ends_there = content is not stored and deflate.adler32(content) == int.from_bytes(stored[-4:])
        require(ends_there, f"{entry.path} is not one whole zlib stream")
    require(len(content) == entry.size, f"{entry.path} does not have its {entry.size} bytes")
    return content


def read_entries(data: Data) -> list[PackEntry]:
    """Checks all that the engine does when it mounts a pack."""
    require(len(data) >= _START and data[:4] == SIGNATURE, "it does not start with a whole header")
    _, major, minor, _, at, stored, size, codec, count, start, payloads, content_hash = _HEADER.unpack_from(data)
    require(
        fnv(data[: _HEADER.size]) == int.from_bytes(data[_HEADER.size : _START], "little"), "the header's hash is wrong"
    )
    if (major, minor) != (2, 0):
        raise BakeError(f"is a pack of version {major}.{minor}; gpubake reads 2.0")
    require(
        (start, at, len(data)) == (_START, start + payloads, at + stored), "it is cut short, or its parts misplaced"
    )
    require(codec < 2 and count * _ENTRY.size <= size, "the catalog has an unknown codec, or too few bytes")
    catalog, entries = unpack(data, PackEntry("the catalog", at, stored, size, bool(codec), 0)), list[PackEntry]()
    room = size - count * _ENTRY.size
    for path_at, length, offset, stored, own_size, codec, holder, check in _ENTRY.iter_unpack(catalog[: size - room]):
        number, room = len(entries), room - length
        require(
            count * _ENTRY.size <= path_at <= size - length and room >= 0, f"the path of entry {number} is misplaced"
        )
        require(
            codec < 2 and not holder and _START <= offset <= at - stored, f"the bytes of entry {number} are misplaced"
        )
        path = catalog[path_at : path_at + length].decode("utf-8", "surrogateescape")
        entries.append(PackEntry(path, offset, stored, own_size, bool(codec), check))
    check_paths([entry.path for entry in entries])
    require(_content_hash(entries) == content_hash, "the content hash is wrong")
    return entries


def check_whole(data: Data) -> dict[str, str]:
    """Checks the hash of all that follows the header. Returns the two hashes by which the game knows a pack."""
    _, _, _, pack_hash, *_, content_hash = _HEADER.unpack_from(data)
    state = BASIS
    for at in range(_START, len(data), _CHUNK):
        state = fnv(data[at : at + _CHUNK], state)
    require(state == pack_hash, "the pack's hash is wrong")
    return {"packHash": f"{pack_hash:016x}", "contentHash": f"{content_hash:016x}"}
