"""Compiles an Effekseer project, and finds the files that it refers to in its pack."""

import posixpath
import re
import struct
from functools import cache

from gpubake.bakers.particle.effekseer_bounds.measure import measure_effect
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.formats.effekseer.binary import write_effect
from gpubake.formats.effekseer.project import read_project
from gpubake.project.sources import extension

_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:")
_TGA_HEAD_BYTES = 18
_TGA_FOOTER = b"TRUEVISION-XFILE.\0"


def _size_in_header(data: bytes, name: str) -> tuple[int, int] | None:
    """The width and height of a PNG, DDS or TGA picture. None for anything else."""
    width = height = 0
    if data.startswith(b"\x89PNG\r\n\x1a\n") and len(data) >= 24:
        width, height = struct.unpack_from(">2I", data, 16)
    elif data.startswith(b"DDS") and len(data) >= 20:
        height, width = struct.unpack_from("<2I", data, 12)
    elif (extension(name) == "tga" or data.endswith(_TGA_FOOTER)) and len(data) >= _TGA_HEAD_BYTES:
        width, height = struct.unpack_from("<2H", data, 12)
    return (width, height) if width and height else None


class _ReferredFiles:
    """The files of one effect, by the paths that its project has. Each becomes a dependency of the job."""

    def __init__(self, source: str, reader: Reader) -> None:
        self._source = source
        self._reader = reader
        self.texture_size = cache(self._read_texture_size)
        self.check = cache(self._check)
        self.read = cache(self._read)

    def _name_in_pack(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self._source), path.replace("\\", "/")))

    def _check(self, path: str) -> None:
        """Raise `BakeError` for a path that the game could not follow, and warn of a file that is not there."""
        name = self._name_in_pack(path)
        if _ABSOLUTE_PATH.match(path.replace("\\", "/")):
            raise BakeError(f"the path {path!r} must be relative to the effect")
        if name.partition("/")[0] == "..":
            raise BakeError(f"the path {path!r} leads out of the pack's input folder")
        if re.search(r"[\t\r\n]", path):
            raise BakeError(f"the path {path!r} has a tab or a line break")
        if self.read(path) is None:
            self._reader.warn(self._source, f"refers to {path!r}, but the pack has no {name}")

    def _read(self, path: str) -> bytes | None:
        """A file's content, or None if the pack lacks it."""
        name = self._name_in_pack(path)
        with within(name):
            return self._reader.read(name) if path and self._reader.find(name) else None

    def _read_texture_size(self, path: str) -> tuple[int, int] | None:
        data = self.read(path)
        size = None if data is None else _size_in_header(data, path)
        if data is not None and size is None:
            self._reader.warn(self._source, f"its texture {path!r} is no PNG, DDS or TGA, so it is drawn without")
        return size


def compile_effekseer(source: str, reader: Reader) -> bytes:
    """The `.efk` of the `.efkproj` with a name in the reader's pack. Raises `BakeError`."""
    files = _ReferredFiles(source, reader)
    effect = read_project(reader.read(source), files.texture_size, files.check)
    return write_effect(effect, measure_effect(effect, files.read))
