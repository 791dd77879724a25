"""Reads the archives that a pack's InputFiles names, in place: ZIP (also named `.bos`) and Fallout 2 DAT.

ZIP is left to Python's `zipfile`. A DAT is little-endian, and is read from its end:

    the members' data, each either as it is or as a zlib stream
    the directory:
        uint32      the number of members
        for each member:
            uint32  the length of its name, and then the name, with backslashes
            uint8   whether it is compressed
            uint32  its size
            uint32  its size in the archive
            uint32  the offset of its data
    the trailer:
        uint32      the size of the directory
        uint32      the size of the whole file
"""

import logging
import os
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import BinaryIO, NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_not_lfs_pointer, wrong_extension_fault

# A root, a drive, or a part that has only dots and blanks, which Windows may take for `..`.
_LEADS_OUT_OF_FOLDER = re.compile(r"^/|:|(^|/)[. ]+(/|$)")
_SIGNATURE_BYTES = 64  # enough of a file's start to tell what kind it really is

_ZIP_UTF_8_FLAG = 0x800  # bit 11 of a member's flags

_DAT_COUNT_BYTES = 4  # of the number of members, and of the length of a name
_DAT_TRAILER = struct.Struct("<II")
_DAT_MEMBER = struct.Struct("<?III")
_DAT_MEMBER_SIZE = struct.Struct("<xI8x")  # picks the size out of those four fields


def _normalize_name(name: str) -> str:
    """A member's name with forward slashes, and with `.`, `..` and doubled slashes worked out."""
    name = name.replace("\\", "/")
    is_normal = "/." not in f"/{name}" and "//" not in f"/{name}/"  # nearly all are, and `normpath` is slow
    return name if is_normal else posixpath.normpath(name)


def _check_names_stay_inside(names: Iterable[str]) -> None:
    for name in names:
        is_plain = name[:1].isalnum() and ":" not in name and "/." not in name and "/ " not in name  # as nearly all are
        if not is_plain and _LEADS_OUT_OF_FOLDER.search(name):
            raise BakeError(f"its member {name!r} has a path that leads out of the pack")


def _decoded_name(member: zipfile.ZipInfo) -> str:
    """A ZIP member's name, read as UTF-8 wherever its bytes allow that.

    `zipfile` reads a name without the UTF-8 flag as code page 437. But many programs write UTF-8 without setting the
    flag, and the engine takes a name's bytes as they are.
    """
    if member.filename.isascii() or member.flag_bits & _ZIP_UTF_8_FLAG:
        return member.filename
    if member.filename != member.orig_filename.replace(os.sep, "/"):
        return member.filename  # a newer Python has taken it from Info-ZIP's extra field for Unicode names
    try:
        return member.filename.encode("cp437").decode("utf-8")
    except UnicodeError:
        return member.filename


def _is_macos_metadata(name: str) -> bool:
    """Whether a member is one of the files of attributes that macOS adds when it makes an archive."""
    return name.startswith("__MACOSX/") or name.rpartition("/")[2].startswith("._")


class InputZip:
    """An open ZIP archive. Of two members with one name the first counts, as in the engine.

    sizes:         each file's unpacked size in bytes, by its name.
    guessed_names: the names that are in an old code page. The archive does not say which, so 437 is assumed.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self.guessed_names: list[str] = []
        for member in self._archive.infolist():
            name = _normalize_name(_decoded_name(member))
            is_folder = member.filename.endswith(("/", "\\"))
            if is_folder or _is_macos_metadata(name):
                continue
            self._members.setdefault(name, member)

            is_unambiguous = name.isascii() or member.flag_bits & _ZIP_UTF_8_FLAG
            if not is_unambiguous and name == _normalize_name(member.orig_filename):  # still as code page 437 has it
                self.guessed_names.append(name)
        self.sizes = {name: member.file_size for name, member in self._members.items()}

    def read(self, name: str) -> bytes:
        """Unpack the member of that name. Raises `BakeError` if it is damaged, encrypted or of an unknown method."""
        try:
            return self._archive.read(self._members[name])
        except MemoryError:
            raise
        except Exception as error:  # each of zipfile's codecs has errors of its own
            raise BakeError(f"cannot be unpacked: {error}") from None


class _DatMember(NamedTuple):
    """What follows a member's name in the directory of a DAT."""

    is_compressed: bool
    size: int
    stored_size: int
    offset: int


def _read_dat_directory(file: BinaryIO) -> bytes:
    """The bytes of a DAT's directory. Raises `BakeError` if the trailer does not fit the file."""
    file_size = file.seek(0, os.SEEK_END)
    trailer_offset = file_size - _DAT_TRAILER.size
    file.seek(max(trailer_offset, 0))
    directory_size, stated_size = _DAT_TRAILER.unpack(file.read())
    if stated_size != file_size or directory_size > trailer_offset:
        raise BakeError(
            f"is cut short, or not a Fallout 2 DAT: it has {file_size} bytes, but its trailer says {stated_size}"
        )
    file.seek(trailer_offset - directory_size)
    return file.read(directory_size)


class InputDat:
    """An open Fallout 2 DAT archive, which several threads may read. Of two members with one name the first counts.

    sizes: each file's unpacked size in bytes, by its name.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._seek_lock = Lock()
        self._directory = _read_dat_directory(file)
        self._field_offsets: dict[str, int] = {}  # where in the directory each name's `_DatMember` lies
        self.sizes: dict[str, int] = {}
        self._list_members()

    def _list_members(self) -> None:
        """Note each member's name and size. A DAT has very many, so the other fields are decoded only for a read."""
        directory = self._directory
        member_count = int.from_bytes(directory[:_DAT_COUNT_BYTES], "little")
        offset = _DAT_COUNT_BYTES
        for _ in range(member_count):
            name_start = offset + _DAT_COUNT_BYTES
            name_end = name_start + int.from_bytes(directory[offset:name_start], "little")
            name = _normalize_name(directory[name_start:name_end].decode("utf-8", "surrogateescape"))
            (size,) = _DAT_MEMBER_SIZE.unpack_from(directory, name_end)
            if name not in self.sizes:
                self.sizes[name] = size
                self._field_offsets[name] = name_end
            offset = name_end + _DAT_MEMBER.size

    def read(self, name: str) -> bytes:
        """Unpack the member of that name. Raises `BakeError` if it is damaged."""
        member = _DatMember._make(_DAT_MEMBER.unpack_from(self._directory, self._field_offsets[name]))
        with self._seek_lock:
            self._file.seek(member.offset)
            data = self._file.read(member.stored_size if member.is_compressed else member.size)

        if member.is_compressed:
            try:
                # One byte more than is listed shows that a stream is too long, without unpacking all of it.
                data = zlib.decompressobj().decompress(data, member.size + 1)
            except zlib.error as error:
                raise BakeError(f"cannot be unpacked: {error}") from None
        if len(data) != member.size:
            raise BakeError(f"cannot be unpacked: it does not have the {member.size} bytes that the archive lists")
        return data


def open_archive(path: Path, file: BinaryIO) -> InputZip | InputDat:
    """List the archive at `path`, which is open as `file` and must stay open. Its extension decides its format.

    Raises `BakeError`, which names the archive, if it is damaged or has a member whose path leads out of the pack.
    """
    signature = file.read(_SIGNATURE_BYTES)
    extension = path.suffix.lower()
    try:
        if extension not in (".zip", ".bos", ".dat"):
            raise BakeError("InputFiles can name .zip, .bos and .dat archives")
        check_not_lfs_pointer(signature)
        archive = InputDat(file) if extension == ".dat" else InputZip(file)
        _check_names_stay_inside(archive.sizes)
    except (zipfile.BadZipFile, struct.error, ValueError, NotImplementedError) as error:
        cause = wrong_extension_fault(signature, "zip") or f"is cut short or damaged: {error}"
        raise BakeError(f"{path}: {cause}") from None
    except BakeError as error:
        raise BakeError(f"{path}: {error}") from None

    if isinstance(archive, InputZip) and archive.guessed_names:
        message = "warning: %s: does not say which code page its names are in; they are read as DOS Latin, as in %s"
        logging.getLogger("gpubake").warning(message, path, archive.guessed_names[0])
    return archive
