"""Reads STL files, through trimesh. They have neither UVs nor materials, and their normals are not used.

A binary file is little-endian, and holds one nameless mesh:

    80 bytes    a header of free text
    uint32      the number of triangles
    50 bytes    for each triangle: its normal and three corners as 12 float32, then 2 spare bytes

A text file holds one or more named meshes:

    solid NAME
      facet normal X Y Z        (one facet for each triangle)
        outer loop
          vertex X Y Z          (three times)
        endloop
      endfacet
    endsolid
"""

from io import BytesIO
from typing import Any

import numpy as np
from trimesh.exchange.stl import load_stl

from gpubake.meshmaps.read.damage import reporting_damage, with_decimal_points
from gpubake.meshmaps.read.mesh import NO_MATERIAL, InputMesh
from gpubake.meshmaps.read.source import MeshFile

_HEADER_BYTES = 80
_FIRST_TRIANGLE_OFFSET = 84
_TRIANGLE_BYTES = 50


def _is_binary(data: bytes) -> bool:
    """Whether the file is just as long as a binary one would be. A binary header too may start with `solid`."""
    triangle_count = int.from_bytes(data[_HEADER_BYTES:_FIRST_TRIANGLE_OFFSET], "little")
    return len(data) == _FIRST_TRIANGLE_OFFSET + _TRIANGLE_BYTES * triangle_count


def _with_clean_text(data: bytes) -> bytes:
    """The file with all its text in UTF-8, and with decimal points. A binary file's header is blanked.

    For text in any other encoding, trimesh would need a further library that guesses encodings.
    """
    if _is_binary(data):
        return bytes(_HEADER_BYTES) + data[_HEADER_BYTES:]
    return with_decimal_points(data.decode("utf-8-sig", "replace").encode())


def _convert_solid(solid: dict[str, Any]) -> InputMesh:
    """Make a mesh from one solid as trimesh has loaded it."""
    return InputMesh(
        name=solid["metadata"].get("name", ""),
        points=solid["vertices"].astype(float),
        triangles=solid["faces"].astype(np.int32),
        materials=np.full(len(solid["faces"]), NO_MATERIAL, np.int32),
    )


def read(source: MeshFile, data: bytes) -> list[InputMesh]:
    """The meshes of the STL file whose content is `data`, one for each solid. Raises `BakeError` if it is damaged.

    `path` is not used. The readers of all formats take the same arguments.
    """
    with reporting_damage("STL"):
        loaded = load_stl(BytesIO(_with_clean_text(data)))
        # trimesh returns a lone solid as it is, and any other number of them under "geometry".
        solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
        return [_convert_solid(solid) for solid in solids]
