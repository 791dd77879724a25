"""What a reader of model files is given: the file, what is wanted of it, and a way to the files that it names."""

from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, within
from gpubake.files.confinement import OUTSIDE_MESSAGE, lies_inside
from gpubake.files.stamps import digest_of
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.meshmaps.read.materials import decode_texture

FileDigests = dict[Path, str]
"""The digest of each file that a bake has read. That of a file which was looked for in vain is empty."""


class ReadOptions(NamedTuple):
    """What to read of a model besides its shape."""

    uv_set: int | None = None  # counted from 0. None takes the one that the materials use, or else the first
    is_udim: bool = False  # UVs beyond the square from 0 to 1 are further tiles, and do not repeat a texture
    is_low: bool = False  # its UVs lay the maps out, so they must be sound
    wants_colors: bool = False  # those of vertices and of materials
    wants_textures: bool = False
    inside: Path | None = None  # a folder outside which no file may be read


class MeshFile:
    """One model file that is being read. Every file that is read through it is noted in `digests`."""

    def __init__(self, path: Path, options: ReadOptions, digests: FileDigests) -> None:
        self.path = path
        self.options = options
        self._digests = digests
        self._pixels_by_path: dict[Path, NDArray[np.uint8]] = {}

    def read_file(self, path: Path) -> bytes:
        """The content of the model, or of a file that belongs to it. Raises `BakeError`."""
        if self.options.inside and not lies_inside(path, self.options.inside):
            raise BakeError(OUTSIDE_MESSAGE)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise BakeError(error.strerror) from None
        check_not_lfs_pointer(data)
        self._digests[path] = digest_of(data)
        return data

    def find_file(self, name: str) -> Path | None:
        """Where the texture or material library is that the model names, or None if it is missing.

        A model often has a path of the machine that exported it. So an absolute path is never followed, and the file is
        also looked for by its bare name, in the usual places beside the model.
        """
        written = PureWindowsPath(name)  # takes both kinds of slash
        folder = self.path.parent
        places = [] if written.anchor else [folder.joinpath(*written.parts)]
        places += [folder / usual / written.name for usual in ("", "textures", "Textures", f"{self.path.stem}.fbm")]
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            self._digests[places[0]] = ""
        return found

    def read_texture(self, name: str) -> NDArray[np.uint8]:
        """The `Texture.pixels` of a picture that the model names. Raises `BakeError` if it is missing or damaged."""
        with within(f"its texture {name!r}"):
            path = self.find_file(name)
            if path is None:
                raise BakeError("is missing; put it beside the model")
            if path not in self._pixels_by_path:
                self._pixels_by_path[path] = decode_texture(self.read_file(path))
            return self._pixels_by_path[path]
