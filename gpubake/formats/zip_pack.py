"""ZIP resource packs. `zipfile` writes and reads their records; libdeflate, on any number of threads, their content."""

import io
import struct
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO, BinaryIO, cast

import deflate

from gpubake.errors import BakeError
from gpubake.formats.pack import Data, Member, PackEntry, check_paths, check_sizes

SIGNATURE = b"PK\3\4"

_LOCAL = struct.Struct("<4s22xHH")  # a file's own header, up to the sizes of the name and extra field that end it


def hash_each(contents: Sequence[bytes]) -> list[int]:
    return list(map(deflate.crc32, contents))


def squeeze(content: bytes, level: int, gain: int) -> tuple[bytes, bool]:
    """Every file is deflated, whatever that gains, as by the engine's packager."""
    return deflate.deflate_compress(content, level), True


def write(file: BinaryIO, members: Iterable[Member], level: int, gain: int) -> None:
    records = []
    for member in members:
        records.append(record := zipfile.ZipInfo(member.path))  # dated 1980-01-01
        record.create_system, record.external_attr, record.compress_type = 3, 0o644 << 16, zipfile.ZIP_DEFLATED
        record.file_size, record.compress_size, record.CRC = member.size, len(member.stored), member.check
        record.header_offset = file.tell()
        file.writelines([record.FileHeader(), member.stored])
    with zipfile.ZipFile(file, "w") as archive:  # on closing, it adds the directory
        archive.filelist += records


def _entry(data: Data, record: zipfile.ZipInfo) -> PackEntry:
    signature, name, extra = _LOCAL.unpack_from(data, max(record.header_offset, 0))
    start = record.header_offset + _LOCAL.size + name + extra
    if signature != SIGNATURE or not 0 <= start <= len(data) - record.compress_size:
        raise BakeError(f"is damaged: {record.filename} is not where the directory says")
    if record.flag_bits & 1 or record.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BakeError(f"{record.filename} is encrypted, or compressed by other means than Deflate")
    return PackEntry(
        record.filename, start, record.compress_size, record.file_size, bool(record.compress_type), record.CRC
    )


def read_entries(data: Data) -> list[PackEntry]:
    try:
        with zipfile.ZipFile(io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)) as archive:
            entries = sorted(_entry(data, record) for record in archive.infolist() if not record.filename.endswith("/"))
    except (zipfile.BadZipFile, struct.error, ValueError, NotImplementedError, OverflowError) as error:
        raise BakeError(f"is cut short or damaged: {error}") from None
    check_paths([entry.path for entry in entries])
    return entries


def unpack(data: Data, entry: PackEntry) -> bytes:
    check_sizes(entry)
    content = data[entry.offset : entry.offset + entry.stored]
    if entry.deflated:
        stored, content = content, b""
        with suppress(deflate.DeflateError):
            content = deflate.deflate_decompress(stored, entry.size) if entry.size else b""
    if (len(content), deflate.crc32(content)) != (entry.size, entry.check):
        raise BakeError(f"is damaged: {entry.path} does not match its checksum")
    return content


def check_whole(data: Data) -> dict[str, str]:
    """A ZIP has no hash of the whole."""
    return {}
