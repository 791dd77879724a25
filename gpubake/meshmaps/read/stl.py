"""STL, through trimesh."""

from io import BytesIO
from pathlib import Path

import numpy as np
from trimesh.exchange.stl import load_stl

from gpubake.meshmaps.read.damage import reading, with_decimal_points
from gpubake.meshmaps.read.mesh import InputMesh

_HEADER, _TRIANGLE = 80, 50  # bytes, in a binary file


def _plain(data: bytes) -> bytes:
    """With all text in UTF-8, and points for decimal commas. For any other, trimesh wants a library that guesses."""
    if len(data) == _HEADER + 4 + _TRIANGLE * int.from_bytes(data[_HEADER : _HEADER + 4], "little"):
        return bytes(_HEADER) + data[_HEADER:]
    return with_decimal_points(data.decode("utf-8-sig", "replace").encode())


def read(path: Path, data: bytes) -> list[InputMesh]:
    with reading("STL"):
        loaded, meshes = load_stl(BytesIO(_plain(data))), []
        for solid in loaded["geometry"].values() if "geometry" in loaded else [loaded]:
            name, faces = solid["metadata"].get("name", ""), solid["faces"].astype(np.int32)
            meshes.append(InputMesh(name, solid["vertices"].astype(float), faces, np.full(len(faces), -1, np.int32)))
        return meshes
