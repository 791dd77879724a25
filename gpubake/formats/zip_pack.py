"""ZIP resource packs, as in PKWARE's APPNOTE.TXT. This module implements `pack.PackFormat`.

    for each file   a local header, which ends in the file's name and an extra field; then its stored bytes
    directory       for each file: its name, sizes, CRC-32, method, and the offset of its local header

`zipfile` writes and reads the headers and the directory. The content goes through libdeflate instead, which any
number of threads can use at once.
"""

import io
import struct
import zipfile
from collections.abc import Iterable, Sequence
from typing import IO, BinaryIO, cast

import deflate

from gpubake.errors import BakeError
from gpubake.formats.pack import PackBytes, PackEntry, PackMember, StoredContent, check_entry_size, check_paths

SIGNATURE = b"PK\3\4"
"""The start of a local header, and so of a ZIP."""

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the sizes of the name and the extra field that follow
_ENCRYPTED_FLAG = 1

# Every file is marked as made on Unix with the mode rw-r--r--, so that a pack is the same on every system.
_UNIX_SYSTEM = 3
_UNIX_ATTRIBUTES = 0o644 << 16


def hash_each(contents: Sequence[bytes]) -> list[int]:
    """The CRC-32 of each file's content."""
    return list(map(deflate.crc32, contents))


def compress(content: bytes, level: int, min_gain_percent: int) -> StoredContent:
    """Deflate a file, however little that saves, as the engine's packager does for a ZIP."""
    return StoredContent(deflate.deflate_compress(content, level), True)


def write(file: BinaryIO, members: Iterable[PackMember], level: int, min_gain_percent: int) -> None:
    """Write a ZIP of deflated members to an empty file. The last two arguments are unused: the directory is plain."""
    directory = []
    for member in members:
        info = zipfile.ZipInfo(member.path)  # dated 1980-01-01
        info.create_system = _UNIX_SYSTEM
        info.external_attr = _UNIX_ATTRIBUTES
        info.compress_type = zipfile.ZIP_DEFLATED
        info.file_size = member.size
        info.compress_size = len(member.stored)
        info.CRC = member.file_hash
        info.header_offset = file.tell()
        file.writelines([info.FileHeader(), member.stored])
        directory.append(info)

    with zipfile.ZipFile(file, "w") as archive:  # on closing, it writes the directory
        archive.filelist += directory


def read_entries(data: PackBytes) -> list[PackEntry]:
    """List a ZIP's files in the order of their paths, without its folders. Raises `BakeError` for damage."""
    file = io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = sorted(_read_entry(data, info) for info in archive.infolist() if not info.filename.endswith("/"))
    except (zipfile.BadZipFile, struct.error, ValueError, NotImplementedError, OverflowError) as error:
        raise BakeError(f"is cut short or damaged: {error}") from None
    check_paths([entry.path for entry in entries])
    return entries


def _read_entry(data: PackBytes, info: zipfile.ZipInfo) -> PackEntry:
    """Find the stored bytes of a file in the directory. Only its local header says exactly where they start."""
    signature, name_size, extra_size = _LOCAL_HEADER.unpack_from(data, max(info.header_offset, 0))
    offset = info.header_offset + _LOCAL_HEADER.size + name_size + extra_size
    if signature != SIGNATURE or not 0 <= offset <= len(data) - info.compress_size:
        raise BakeError(f"is damaged: {info.filename} is not where the directory says")
    if info.flag_bits & _ENCRYPTED_FLAG or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BakeError(f"{info.filename} is encrypted, or compressed by other means than Deflate")

    deflated = info.compress_type == zipfile.ZIP_DEFLATED
    return PackEntry(info.filename, offset, info.compress_size, info.file_size, deflated, info.CRC)


def unpack(data: PackBytes, entry: PackEntry) -> bytes:
    """The content of one file. Raises `BakeError` unless it has the entry's size and CRC-32."""
    check_entry_size(entry)
    stored = data[entry.offset : entry.offset + entry.stored_size]
    content = _inflate(stored, entry.size) if entry.deflated else stored
    if len(content) != entry.size or deflate.crc32(content) != entry.file_hash:
        raise BakeError(f"is damaged: {entry.path} does not match its checksum")
    return content


def _inflate(stream: bytes, max_size: int) -> bytes:
    """Unpack a raw Deflate stream. A damaged one gives no bytes."""
    if max_size == 0:
        return b""
    try:
        content: bytes = deflate.deflate_decompress(stream, max_size)
    except deflate.DeflateError:
        return b""
    return content


def check_whole(data: PackBytes) -> dict[str, str]:
    """Return no hashes, since a ZIP has none of the whole."""
    return {}
