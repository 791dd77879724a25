"""glTF and GLB, through trimesh.

trimesh drops tangents, and the texture coordinates of a primitive without a material, but hands over an application's
own attributes untouched. So it gets a plainer document, in which each primitive is a mesh with such attributes.
"""

import json
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from trimesh.exchange.gltf import load_gltf

from gpubake.errors import BakeError, within
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.meshmaps.read.damage import reading
from gpubake.meshmaps.read.mesh import InputMesh, by_corner, check_count, join, transformed

_ATTRIBUTES = ("POSITION", "NORMAL", "TEXCOORD_0", "TANGENT")
_TRIANGLES, _FAN = 4, 6


def _split(data: bytes) -> tuple[dict[str, Any], bytes]:
    """The document, and a GLB's binary chunk."""
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[20:end]), data[end + 8 :]


def _buffer(folder: Path, uri: str) -> bytes:
    if not (path := (folder / unquote(uri)).resolve()).is_relative_to(folder.resolve()):
        raise BakeError(f"its buffer {uri!r} lies outside its folder; move it there, or export a .glb")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BakeError(f"its buffer {uri!r}: {error.strerror}") from None
    with within(f"its buffer {uri!r}"):
        check_not_lfs_pointer(data)
    return data


def _plain_primitive(document: dict[str, Any], primitive: dict[str, Any]) -> dict[str, Any]:
    given = {name: primitive["attributes"][name] for name in _ATTRIBUTES if name in primitive["attributes"]}
    kept: dict[str, Any] = {key: primitive[key] for key in ("indices", "mode") if key in primitive}
    accessors = [document["accessors"][at] for at in (*given.values(), primitive.get("indices", given["POSITION"]))]
    if kept.get("mode") == _FAN or any("sparse" in accessor or "bufferView" not in accessor for accessor in accessors):
        raise BakeError("has a mesh that is compressed, sparse or made of fans; export it as plain triangles")
    return {**kept, "attributes": {"POSITION": given["POSITION"], **{f"_{name}": at for name, at in given.items()}}}


def _load(path: Path, document: dict[str, Any], chunk: bytes, primitives: dict[str, Any]) -> dict[str, Any]:
    if packed := [name for name in document.get("extensionsRequired", []) if "draco" in name or "meshopt" in name]:
        raise BakeError(f"is compressed with {packed[0]}; export it without compression")
    buffers, files = document["buffers"], {}
    for number, buffer in enumerate(buffers):
        if not buffer.get("uri", "").startswith("data:"):
            files[str(number)] = _buffer(path.parent, buffer["uri"]) if "uri" in buffer else chunk
            buffer["uri"] = str(number)
    nodes = [
        {k: node[k] for k in ("matrix", "translation", "rotation", "scale") if k in node} for node in document["nodes"]
    ]
    plain = {
        **{key: document[key] for key in ("asset", "buffers", "bufferViews")},
        # One without a view would be filled with zeros, however many it claims.
        "accessors": [
            accessor if "bufferView" in accessor else {**accessor, "count": 0} for accessor in document["accessors"]
        ],
        "meshes": [{"name": name, "primitives": [_plain_primitive(document, p)]} for name, p in primitives.items()],
        "nodes": nodes,
        "scenes": [{"nodes": list(range(len(nodes)))}],
    }
    loaded: dict[str, Any] = load_gltf(BytesIO(json.dumps(plain).encode()), files, skip_materials=True)
    return loaded


def _convert(document: dict[str, Any], primitive: dict[str, Any], loaded: dict[str, Any]) -> InputMesh:
    def values(name: str) -> NDArray[Any]:
        array: NDArray[Any] = loaded["vertex_attributes"][f"_{name}"]
        is_normalized = document["accessors"][primitive["attributes"][name]].get("normalized")
        return (array / np.iinfo(array.dtype).max).clip(-1) if is_normalized else array

    points, triangles = values("POSITION").astype(float), loaded["faces"].astype(np.int32)
    normals, uvs, tangents = (
        by_corner(values(name), triangles) if name in primitive["attributes"] else None for name in _ATTRIBUTES[1:]
    )
    if uvs is not None:
        uvs[..., 1] = 1 - uvs[..., 1]
    if normals is None:  # the standard has such a mesh shaded flat, and its tangents ignored
        a, b, c = points[triangles.T]
        facing = np.cross(b - a, c - a)
        normals, tangents = by_corner(facing / abs(facing).max(axis=1)[:, None], np.arange(triangles.size) // 3), None
    return InputMesh(
        "", points, triangles, np.full(len(triangles), primitive.get("material", -1), np.int32), normals, uvs, tangents
    )


def _placed_nodes(document: dict[str, Any], graph: Any) -> Iterator[tuple[dict[str, Any], NDArray[np.float64]]]:
    """Those of the scene that is shown, in order, with their matrices to the world."""
    nodes, local = document["nodes"], {int(edge["frame_to"]): edge["matrix"] for edge in graph}
    orphans = sorted(local.keys() - {child for node in nodes for child in node.get("children", [])})
    roots = document["scenes"][document.get("scene", 0)].get("nodes", []) if document.get("scenes") else orphans
    pending = [(root, np.eye(4)) for root in reversed(roots)]
    while pending:
        number, above = pending.pop()
        if number not in local:
            raise BakeError(f"its node {number} is missing, or has two parents")
        world = above @ local.pop(number)
        yield nodes[number], world
        pending += [(child, world) for child in reversed(nodes[number].get("children", []))]


def read(path: Path, data: bytes) -> list[InputMesh]:
    with reading("glTF"):
        document, chunk = _split(data)
        parts = [
            {f"{number}.{at}": p for at, p in enumerate(mesh["primitives"]) if p.get("mode", _TRIANGLES) >= _TRIANGLES}
            for number, mesh in enumerate(document.get("meshes", []))
        ]
        if not any(parts):
            return []
        document.setdefault("nodes", [{"mesh": number} for number in range(len(parts))])
        loaded = _load(path, document, chunk, {name: p for own in parts for name, p in own.items()})
        placed = [(node, world) for node, world in _placed_nodes(document, loaded["graph"]) if "mesh" in node]
        check_count(sum(len(loaded["geometry"][name]["faces"]) for node, _ in placed for name in parts[node["mesh"]]))
        meshes = []
        for node, world in placed:
            if pieces := [_convert(document, p, loaded["geometry"][name]) for name, p in parts[node["mesh"]].items()]:
                name = node.get("name") or document["meshes"][node["mesh"]].get("name", "")
                meshes.append(transformed(join(str(name), pieces), world[:3].T))
        return meshes
