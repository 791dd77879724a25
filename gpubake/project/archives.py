"""The archives of InputFiles, read in place: ZIP (also named .bos) and Fallout 2 DAT."""

import logging
import os
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_not_lfs_pointer, misnaming

_ESCAPES = re.compile(r"^/|:|(^|/)[. ]+(/|$)")
_IS_UTF_8 = 0x800
_TRAILER = struct.Struct("<II")
_MEMBER = struct.Struct("<?III")


def _tidy(name: str) -> str:
    name = name.replace("\\", "/")
    is_tidy = "/." not in f"/{name}" and "//" not in f"/{name}/"  # as nearly all are, and `normpath` is slow
    return name if is_tidy else posixpath.normpath(name)


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if _ESCAPES.search(name):
            raise BakeError(f"its member {name!r} has a path that leads out of the pack")


def _name_of(member: zipfile.ZipInfo) -> str:
    """Many programs write names in UTF-8 without saying so, and the engine takes a name's bytes as they are."""
    if member.filename.isascii():
        return member.filename
    if member.flag_bits & _IS_UTF_8 or member.filename != member.orig_filename.replace(os.sep, "/"):
        return member.filename  # the second is a name that newer Pythons take from Info-ZIP's extra field
    with suppress(UnicodeError):
        return member.filename.encode("cp437").decode("utf-8")
    return member.filename


def _is_from_finder(name: str) -> bool:
    """macOS adds a file of attributes for each file that it archives."""
    return name.startswith("__MACOSX/") or name.rpartition("/")[2].startswith("._")


class Zip:
    """Of two members with one name the first counts, as in the engine."""

    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self.guessed: list[str] = []  # the names in an old code page, of which the archive does not say which
        for member in self._archive.infolist():
            name = _tidy(_name_of(member))
            if not member.filename.endswith(("/", "\\")) and not _is_from_finder(name):
                self._members.setdefault(name, member)
                if not name.isascii() and not member.flag_bits & _IS_UTF_8 and name == _tidy(member.orig_filename):
                    self.guessed.append(name)
        self.sizes = {name: member.file_size for name, member in self._members.items()}

    def read(self, name: str) -> bytes:
        try:
            return self._archive.read(self._members[name])
        except MemoryError:
            raise
        except Exception as error:  # each of zipfile's codecs has errors of its own
            raise BakeError(f"cannot be unpacked: {error}") from None


class Dat:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, Lock()
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TRAILER.size, 0))
        tree_size, stated = _TRAILER.unpack(file.read())
        if stated != size or tree_size > size - _TRAILER.size:
            raise BakeError(f"is cut short, or not a Fallout 2 DAT: it has {size} bytes, but its trailer says {stated}")
        file.seek(size - _TRAILER.size - tree_size)
        tree, at = file.read(tree_size), 4
        self._members: dict[str, tuple[int, ...]] = {}
        for _ in range(int.from_bytes(tree[:4], "little")):
            end = at + 4 + int.from_bytes(tree[at : at + 4], "little")
            name = _tidy(tree[at + 4 : end].decode("utf-8", "surrogateescape"))
            self._members.setdefault(name, _MEMBER.unpack_from(tree, end))
            at = end + _MEMBER.size
        self.sizes = {name: member[1] for name, member in self._members.items()}

    def read(self, name: str) -> bytes:
        packed, size, stored, offset = self._members[name]
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(stored if packed else size)
        try:
            data = zlib.decompressobj().decompress(data, size + 1) if packed else data
        except zlib.error as error:
            raise BakeError(f"cannot be unpacked: {error}") from None
        if len(data) != size:
            raise BakeError(f"cannot be unpacked: it does not have the {size} bytes that the archive lists")
        return data


def open_archive(path: Path, file: BinaryIO) -> Zip | Dat:
    head = file.read(64)
    try:
        if path.suffix.lower() not in (".zip", ".bos", ".dat"):
            raise BakeError("InputFiles can name .zip, .bos and .dat archives")
        check_not_lfs_pointer(head)
        archive = Dat(file) if path.suffix.lower() == ".dat" else Zip(file)
        _check_names(archive.sizes)
    except (zipfile.BadZipFile, struct.error, ValueError, NotImplementedError) as error:
        cause = misnaming(head, "zip") or f"is cut short or damaged: {error}"
        raise BakeError(f"{path}: {cause}") from None
    except BakeError as error:
        raise BakeError(f"{path}: {error}") from None
    if isinstance(archive, Zip) and archive.guessed:
        message = "warning: %s: does not say which code page its names are in; they are read as DOS Latin, as in %s"
        logging.getLogger("gpubake").warning(message, path, archive.guessed[0])
    return archive
