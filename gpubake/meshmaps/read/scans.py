"""PLY and STL, through trimesh."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from trimesh.exchange.ply import load_ply
from trimesh.exchange.stl import load_stl

from gpubake.bakers.model.triangles import triangulate
from gpubake.errors import BakeError
from gpubake.meshmaps.read.damage import reading
from gpubake.meshmaps.read.mesh import Mesh, by_corner

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def _columns(element: dict[str, Any], names: tuple[str, ...]) -> Any:
    return np.column_stack([element["data"][n] for n in names]) if set(names) <= set(element["properties"]) else None


def _lists(element: dict[str, Any], name: str) -> tuple[Any, Any]:
    """All their items, and the length of each."""
    lists = element["data"][name]
    lists = lists["f1"] if lists.dtype.names else lists
    if lists.dtype == object:
        return np.concatenate(lists), np.array([*map(len, lists)])
    lists = np.atleast_2d(lists)
    return lists.ravel(), np.full(len(lists), lists.shape[1])


def _read_ply(data: bytes) -> Iterator[Mesh]:
    """From its elements: what trimesh makes of them loses normals or texture coordinates."""
    elements = load_ply(BytesIO(data), fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"]
    if not elements.get("face", {}).get("length"):
        return
    vertex, face = elements["vertex"], elements["face"]
    point_of, sizes = _lists(face, "vertex_index" if "vertex_index" in face["properties"] else "vertex_indices")
    points = _columns(vertex, ("x", "y", "z")).astype(float)
    if (len(points), len(sizes)) != (vertex["length"], face["length"]):
        raise BakeError("has fewer vertices or faces than its header says; it is cut short")
    corners = triangulate(np.column_stack([np.cumsum(sizes) - sizes, sizes]), np.nan_to_num(points), point_of)
    triangles = point_of[corners].astype(np.int32).reshape(-1, 3)
    given = [_columns(vertex, names) for names in (("nx", "ny", "nz"), *_UV_NAMES)]
    normals, *uvs = (values if values is None else by_corner(values, triangles) for values in given)
    if "texcoord" in face["properties"]:
        uvs.insert(0, by_corner(_lists(face, "texcoord")[0].reshape(-1, 2), corners))
    materials = np.full(len(triangles), -1, np.int32)
    yield Mesh("", points, triangles, materials, normals, next((uv for uv in uvs if uv is not None), None))


def _read_stl(data: bytes) -> Iterator[Mesh]:
    loaded = load_stl(BytesIO(data))
    for solid in loaded["geometry"].values() if "geometry" in loaded else [loaded]:
        name, faces = solid["metadata"].get("name", ""), solid["faces"].astype(np.int32)
        yield Mesh(name, solid["vertices"].astype(float), faces, np.full(len(faces), -1, np.int32))


def read(path: Path, data: bytes) -> list[Mesh]:
    with np.errstate(all="ignore"):
        if path.suffix.lower() == ".stl":
            with reading("STL"):
                return list(_read_stl(data))
        with reading("PLY", "export it again, and if it is binary, with only triangles or only quads"):
            return list(_read_ply(data))
