"""`.fores` resource packs, version 2.0. This module implements `pack.PackFormat`. A pack is little-endian:

    header     80 bytes: the fields of `_ForesHeader`, then a u64 hash of those fields
    payloads   each file's stored bytes, in the order of the paths
    catalog    a `_CatalogRow` of 48 bytes for each file, then all the paths in UTF-8 without separators

Each payload, and the catalog as a whole, has a codec: 0 for plain bytes, or 1 for a zlib stream.

Every hash is FNV-1a of 64 bits. The *pack hash* covers all the bytes after the header. The *content hash* covers the
files' paths, sizes and hashes, so it is the same however they were compressed.
"""

import struct
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

import deflate

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.fnv import FNV_BASIS, fnv, fnv_each
from gpubake.formats.pack import PackBytes, PackEntry, PackMember, StoredContent, check_entry_size, check_paths

SIGNATURE = b"FORS"

_MAJOR_VERSION = 2
_MINOR_VERSION = 0
_PLAIN_CODEC = 0
_ZLIB_CODEC = 1
_CODECS = (_PLAIN_CODEC, _ZLIB_CODEC)
_BASE_HOLDER = 0  # the payload is in this file. Only the client's updater writes 1, for one in a patch
_MIN_DEFLATED_BYTES = 64  # the engine's packager stores a smaller file as it is
_HASHED_CHUNK_BYTES = 1 << 20  # slicing a mapped pack copies, so it is hashed in chunks


class _ForesHeader(NamedTuple):
    """The first 72 bytes of a pack, in their stored order."""

    signature: bytes
    major_version: int  # u16
    minor_version: int  # u16
    pack_hash: int  # u64
    catalog_offset: int  # u64
    catalog_stored_size: int  # u64
    catalog_size: int  # u64
    catalog_codec: int  # u32
    entry_count: int  # u32
    payloads_offset: int  # u64
    payloads_size: int  # u64
    content_hash: int  # u64


class _CatalogRow(NamedTuple):
    """What the catalog says of one file, in its stored order."""

    path_offset: int  # u32, from the start of the unpacked catalog
    path_size: int  # u32
    payload_offset: int  # u64, from the start of the pack
    stored_size: int  # u64
    size: int  # u64
    codec: int  # u32
    holder: int  # u32
    file_hash: int  # u64, of the unpacked content


_HEADER = struct.Struct("<4sHHQQQQIIQQQ")
_HEADER_HASH = struct.Struct("<Q")
_CATALOG_ROW = struct.Struct("<IIQQQIIQ")
_PAYLOADS_OFFSET = _HEADER.size + _HEADER_HASH.size


def hash_each(contents: Sequence[bytes]) -> list[int]:
    """The FNV-1a hash of each file's content."""
    return fnv_each(contents)


def _content_hash(entries: Sequence[PackEntry]) -> int:
    """The hash of the u32 count of files, then of each one's u32 path size, u64 size, u64 hash and path."""
    parts = [struct.pack("<I", len(entries))]
    for entry in entries:
        path = entry.path.encode()
        parts.append(struct.pack("<IQQ", len(path), entry.size, entry.file_hash) + path)
    return fnv(b"".join(parts))


def compress(content: bytes, level: int, min_gain_percent: int) -> StoredContent:
    """Deflate a file if that saves more than `min_gain_percent` of its size. Otherwise keep it as it is."""
    if len(content) >= _MIN_DEFLATED_BYTES:
        packed = deflate.zlib_compress(content, level)
        saved_bytes = len(content) - len(packed)
        if saved_bytes > len(content) * min_gain_percent // 100:
            return StoredContent(packed, True)
    return StoredContent(content, False)


def write(file: BinaryIO, members: Iterable[PackMember], level: int, min_gain_percent: int) -> None:
    """Write a pack to an empty, seekable file. `members` come in the order of their paths.

    The members are compressed already; `level` and `min_gain_percent` are for the catalog.
    """
    offset = file.write(bytes(_PAYLOADS_OFFSET))  # room for the header, which is known last
    pack_hash = FNV_BASIS
    entries = []
    for member in members:
        entries.append(
            PackEntry(member.path, offset, len(member.stored), member.size, member.deflated, member.file_hash)
        )
        offset += file.write(member.stored)
        pack_hash = fnv(member.stored, pack_hash)

    catalog = _encode_catalog(entries)
    stored_catalog = compress(catalog, level, min_gain_percent)
    file.write(stored_catalog.data)

    header = _ForesHeader(
        signature=SIGNATURE,
        major_version=_MAJOR_VERSION,
        minor_version=_MINOR_VERSION,
        pack_hash=fnv(stored_catalog.data, pack_hash),
        catalog_offset=offset,
        catalog_stored_size=len(stored_catalog.data),
        catalog_size=len(catalog),
        catalog_codec=_ZLIB_CODEC if stored_catalog.deflated else _PLAIN_CODEC,
        entry_count=len(entries),
        payloads_offset=_PAYLOADS_OFFSET,
        payloads_size=offset - _PAYLOADS_OFFSET,
        content_hash=_content_hash(entries),
    )
    header_bytes = _HEADER.pack(*header)
    file.seek(0)
    file.write(header_bytes + _HEADER_HASH.pack(fnv(header_bytes)))


def _encode_catalog(entries: Sequence[PackEntry]) -> bytes:
    """The uncompressed catalog: a row for each entry, then their paths."""
    rows = []
    paths = []
    path_offset = _CATALOG_ROW.size * len(entries)
    for entry in entries:
        path = entry.path.encode()
        codec = _ZLIB_CODEC if entry.deflated else _PLAIN_CODEC
        row = _CATALOG_ROW.pack(
            path_offset, len(path), entry.offset, entry.stored_size, entry.size, codec, _BASE_HOLDER, entry.file_hash
        )
        rows.append(row)
        paths.append(path)
        path_offset += len(path)
    return b"".join(rows + paths)


def read_entries(data: PackBytes) -> list[PackEntry]:
    """List a pack's files. Raises `BakeError` for all that the engine refuses when it mounts a pack."""
    header = _read_header(data)
    entries = _read_catalog(data, header)
    check_paths([entry.path for entry in entries])
    require(_content_hash(entries) == header.content_hash, "the content hash is wrong")
    return entries


def _read_header(data: PackBytes) -> _ForesHeader:
    """Read the header, and check its hash, its version, and that the parts it names fill the pack exactly."""
    require(len(data) >= _PAYLOADS_OFFSET and data[:4] == SIGNATURE, "it does not start with a whole header")
    header = _ForesHeader._make(_HEADER.unpack_from(data))
    (header_hash,) = _HEADER_HASH.unpack_from(data, _HEADER.size)
    require(fnv(data[: _HEADER.size]) == header_hash, "the header's hash is wrong")
    if (header.major_version, header.minor_version) != (_MAJOR_VERSION, _MINOR_VERSION):
        raise BakeError(f"is a pack of version {header.major_version}.{header.minor_version}; gpubake reads 2.0")

    parts_fill_pack = (
        header.payloads_offset == _PAYLOADS_OFFSET
        and header.catalog_offset == header.payloads_offset + header.payloads_size
        and len(data) == header.catalog_offset + header.catalog_stored_size
    )
    require(parts_fill_pack, "it is cut short, or its parts misplaced")
    return header


def _read_catalog(data: PackBytes, header: _ForesHeader) -> list[PackEntry]:
    """Unpack the catalog, and check that each row's path lies among the paths, and its bytes among the payloads."""
    rows_size = header.entry_count * _CATALOG_ROW.size
    require(
        header.catalog_codec in _CODECS and rows_size <= header.catalog_size,
        "the catalog has an unknown codec, or too few bytes",
    )
    catalog_entry = PackEntry(
        path="the catalog",  # for messages
        offset=header.catalog_offset,
        stored_size=header.catalog_stored_size,
        size=header.catalog_size,
        deflated=header.catalog_codec == _ZLIB_CODEC,
        file_hash=0,
    )
    catalog = unpack(data, catalog_entry)

    entries = []
    unclaimed_path_bytes = len(catalog) - rows_size  # rows that all named one long path could exhaust the memory
    for index, row in enumerate(map(_CatalogRow._make, _CATALOG_ROW.iter_unpack(catalog[:rows_size]))):
        path_end = row.path_offset + row.path_size
        unclaimed_path_bytes -= row.path_size
        if row.path_offset < rows_size or path_end > len(catalog) or unclaimed_path_bytes < 0:
            raise BakeError(f"is damaged: the path of entry {index} is misplaced")

        is_among_payloads = _PAYLOADS_OFFSET <= row.payload_offset <= header.catalog_offset - row.stored_size
        if row.codec not in _CODECS or row.holder != _BASE_HOLDER or not is_among_payloads:
            raise BakeError(f"is damaged: the bytes of entry {index} are misplaced")

        path = catalog[row.path_offset : path_end].decode("utf-8", "surrogateescape")
        deflated = row.codec == _ZLIB_CODEC
        entries.append(PackEntry(path, row.payload_offset, row.stored_size, row.size, deflated, row.file_hash))
    return entries


def unpack(data: PackBytes, entry: PackEntry) -> bytes:
    """The content of one file. Raises `BakeError` for a bad stream or size; the caller checks the file's hash."""
    check_entry_size(entry)
    stored = data[entry.offset : entry.offset + entry.stored_size]
    content = _inflate(stored, entry.size) if entry.deflated else stored
    if content is None:
        raise BakeError(f"is damaged: {entry.path} is not one whole zlib stream")
    if len(content) != entry.size:
        raise BakeError(f"is damaged: {entry.path} does not have its {entry.size} bytes")
    return content


def _inflate(stream: bytes, max_size: int) -> bytes | None:
    """Unpack a zlib stream. Returns None if it is damaged, or if other bytes follow it."""
    try:
        content: bytes = deflate.zlib_decompress(stream, max_size)
    except deflate.DeflateError:
        return None
    # libdeflate ignores what follows a stream. If nothing does, the last four bytes are the stream's checksum.
    ends_with_checksum = deflate.adler32(content) == int.from_bytes(stream[-4:], "big")
    return content if ends_with_checksum else None


def check_whole(data: PackBytes) -> dict[str, str]:
    """Check the pack hash of a pack whose header is sound. Returns the two hashes by which the game knows a pack."""
    header = _ForesHeader._make(_HEADER.unpack_from(data))
    pack_hash = FNV_BASIS
    for offset in range(_PAYLOADS_OFFSET, len(data), _HASHED_CHUNK_BYTES):
        pack_hash = fnv(data[offset : offset + _HASHED_CHUNK_BYTES], pack_hash)
    require(pack_hash == header.pack_hash, "the pack's hash is wrong")
    return {"packHash": f"{header.pack_hash:016x}", "contentHash": f"{header.content_hash:016x}"}
