"""The archives of InputFiles, read in place: ZIP (also named .bos) and Fallout 2 DAT."""

import os
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from gpubake.errors import BakeError

_ESCAPES = re.compile(r"^/|:|(^|/)[. ]+(/|$)")
_TRAILER = struct.Struct("<II")
_MEMBER = struct.Struct("<?III")


def _tidy(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if _ESCAPES.search(name):
            raise BakeError(f"its member {name!r} has a path that leads out of the pack")


class Zip:
    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        files = (member for member in self._archive.infolist() if not member.filename.endswith(("/", "\\")))
        self._members = {_tidy(member.filename): member for member in files}
        self.sizes = {name: member.file_size for name, member in self._members.items()}

    def read(self, name: str) -> bytes:
        try:
            return self._archive.read(self._members[name])
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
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
            self._members[name] = _MEMBER.unpack_from(tree, end)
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
    try:
        if path.suffix.lower() not in (".zip", ".bos", ".dat"):
            raise BakeError("InputFiles can name .zip, .bos and .dat archives")
        archive = Dat(file) if path.suffix.lower() == ".dat" else Zip(file)
        _check_names(archive.sizes)
    except (zipfile.BadZipFile, struct.error, UnicodeError, NotImplementedError) as error:
        raise BakeError(f"{path}: is cut short or damaged: {error}") from None
    except BakeError as error:
        raise BakeError(f"{path}: {error}") from None
    return archive
