"""FBX and OBJ, through the models' reader."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpubake.bakers.model.libraries import MISSING
from gpubake.bakers.model.scene import attribute, check_rotations
from gpubake.errors import BakeError
from gpubake.fbx.parsers import Parsers
from gpubake.geometry.triangulate import triangulate
from gpubake.libraries import folder_of
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, by_corner, transformed


def _convert(name: str, mesh: dict[str, Any]) -> InputMesh:
    def part(what: str, size: int) -> FloatArray:
        """A triangle that lacks it at one corner lacks it at all."""
        values, indices = attribute(mesh, what, size)
        own, none = indices[corners].reshape(-1, 3), len(values) - 1
        own[np.flatnonzero(own == none) // 3] = none
        return by_corner(values, own)

    points, point_of = attribute(mesh, "position", 3)
    faces = np.frombuffer(mesh["faces"], np.uint32).reshape(-1, 2).astype(np.intp)
    corners = triangulate(faces, np.nan_to_num(points), point_of)
    known, slots = mesh["materials"]
    materials = np.full(len(corners) // 3, -1, np.int32)
    if known and slots:
        slot_of = np.repeat(np.frombuffer(slots, np.uint32), faces[:, 1])[corners[::3]]
        materials = np.array(known, np.int32).take(slot_of, mode="clip")
    normals, tangents = part("normal", 3) if mesh["has_shading"] else None, None
    if normals is not None and "tangent" in mesh and "bitangent" in mesh:
        along = part("tangent", 3)
        is_mirrored = (np.cross(normals, along) * part("bitangent", 3)).sum(axis=2, keepdims=True) < 0
        tangents = np.concatenate([along, 1 - 2 * is_mirrored.astype(np.float32)], axis=2)
    triangles = point_of[corners].astype(np.int32).reshape(-1, 3)
    return InputMesh(
        name, points[:-1], triangles, materials, normals, part("uv", 2) if "uv" in mesh else None, tangents
    )


def read(path: Path, data: bytes) -> Iterator[InputMesh]:
    is_obj = path.suffix.lower() == ".obj"
    if not folder_of("ufbx"):
        raise BakeError(f"{MISSING['ufbx']}; or export it as glTF")
    (nodes, matrices, meshes, _), _ = Parsers(clamps=False).parse(data, is_obj, clips=False)
    check_rotations(nodes)
    for (name, _, _, mesh, *_), (*_, to_world) in zip(nodes, np.frombuffer(matrices).reshape(-1, 4, 4, 3), strict=True):
        if mesh >= 0:
            yield transformed(_convert(name, meshes[mesh]), to_world)._replace(
                metres=1 if is_obj else meshes[mesh]["metres"] or 1
            )
