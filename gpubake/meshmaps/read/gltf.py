"""Reads glTF 2.0 and GLB files, through trimesh.

A `.gltf` file is a JSON document. Its *scenes* list *nodes*, which form trees and may each place a *mesh*. A mesh is a
list of *primitives*, each with one material. A primitive's indices and attributes are *accessors*: typed arrays that
lie in *buffers*, which are other files or `data:` URIs. A `.glb` file packs the document and one buffer, little-endian:

    "glTF", uint32 version, uint32 length of the file
    uint32 length, "JSON", the document
    uint32 length, "BIN\\0", the buffer

trimesh drops tangents, and the UVs of a primitive without a material. But it passes on untouched the attributes that
glTF leaves to applications, whose names start with an underscore. So trimesh is given a simplified document, in which
each primitive is a mesh by itself and `NORMAL` is called `_NORMAL`, and so on. trimesh decodes the accessors and each
node's own matrix, and this module walks the scene.
"""

import json
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from trimesh.exchange.gltf import load_gltf

from gpubake.errors import BakeError, within
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.meshmaps.read.damage import reporting_damage
from gpubake.meshmaps.read.mesh import (
    NO_MATERIAL,
    FloatArray,
    InputMesh,
    check_triangle_count,
    gather_by_corner,
    join_meshes,
    transform_mesh,
)

_GltfObject = dict[str, Any]  # the JSON document, or an object in it

_GLB_HEADER_BYTES = 12
_CHUNK_HEADER_BYTES = 8
_USED_ATTRIBUTES = ("POSITION", "NORMAL", "TEXCOORD_0", "TANGENT")
_TRANSFORM_KEYS = ("matrix", "translation", "rotation", "scale")

# A primitive's modes: 0 to 3 are points and lines, and 5 is a strip of triangles.
_TRIANGLES_MODE = 4
_FAN_MODE = 6


class _PlacedGltfMesh(NamedTuple):
    """A node of the scene that has a mesh."""

    node: _GltfObject
    to_world: NDArray[np.float64]  # (4, 4), for column vectors


def _parse_container(data: bytes) -> tuple[_GltfObject, bytes]:
    """The JSON document of a `.gltf` or `.glb` file, and the buffer in a `.glb`. A `.gltf` has an empty one."""
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    (json_length,) = struct.unpack_from("<I", data, _GLB_HEADER_BYTES)
    json_start = _GLB_HEADER_BYTES + _CHUNK_HEADER_BYTES
    json_end = json_start + json_length
    return json.loads(data[json_start:json_end]), data[json_end + _CHUNK_HEADER_BYTES :]


def _triangle_primitives(document: _GltfObject) -> list[dict[str, _GltfObject]]:
    """For each mesh, its primitives that are not points or lines, by a name that is unique in the document."""
    return [
        {
            f"{mesh_index}.{primitive_index}": primitive
            for primitive_index, primitive in enumerate(mesh["primitives"])
            if primitive.get("mode", _TRIANGLES_MODE) >= _TRIANGLES_MODE
        }
        for mesh_index, mesh in enumerate(document.get("meshes", []))
    ]


def _check_not_compressed(document: _GltfObject) -> None:
    for extension in document.get("extensionsRequired", []):
        if "draco" in extension or "meshopt" in extension:
            raise BakeError(f"is compressed with {extension}; export it without compression")


def _read_buffer_file(folder: Path, uri: str) -> bytes:
    """Read a buffer that is a file of its own. It must lie in or below `folder`, which is that of the document."""
    path = (folder / unquote(uri)).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise BakeError(f"its buffer {uri!r} lies outside its folder; move it there, or export a .glb")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BakeError(f"its buffer {uri!r}: {error.strerror}") from None
    with within(f"its buffer {uri!r}"):
        check_not_lfs_pointer(data)
    return data


def _take_in_buffers(document: _GltfObject, folder: Path, glb_buffer: bytes) -> dict[str, bytes]:
    """Read the buffers, so that trimesh opens no file, and return them by new URIs, which are put into `document`.

    A buffer in a `data:` URI is left for trimesh to decode.
    """
    content_by_uri = {}
    for index, buffer in enumerate(document["buffers"]):
        if buffer.get("uri", "").startswith("data:"):
            continue
        content = _read_buffer_file(folder, buffer["uri"]) if "uri" in buffer else glb_buffer
        buffer["uri"] = str(index)
        content_by_uri[buffer["uri"]] = content
    return content_by_uri


def _simplify_primitive(document: _GltfObject, primitive: _GltfObject) -> _GltfObject:
    """A primitive without its material, and with an underscore before each attribute that a bake uses.

    Raises `BakeError` for a primitive that trimesh would read wrongly or leave out.
    """
    attributes = {name: primitive["attributes"][name] for name in _USED_ATTRIBUTES if name in primitive["attributes"]}
    simplified: _GltfObject = {key: primitive[key] for key in ("indices", "mode") if key in primitive}
    simplified["attributes"] = {"POSITION": attributes["POSITION"]}  # trimesh needs this one under its own name too
    simplified["attributes"] |= {f"_{name}": accessor_index for name, accessor_index in attributes.items()}

    accessors = [document["accessors"][accessor_index] for accessor_index in attributes.values()]
    if "indices" in primitive:
        accessors.append(document["accessors"][primitive["indices"]])
    are_plain_arrays = all("sparse" not in accessor and "bufferView" in accessor for accessor in accessors)
    if primitive.get("mode") == _FAN_MODE or not are_plain_arrays:
        raise BakeError("has a mesh that is compressed, sparse or made of fans; export it as plain triangles")
    return simplified


def _simplify_document(document: _GltfObject, primitives_by_mesh: list[dict[str, _GltfObject]]) -> _GltfObject:
    """The document for trimesh: each primitive is a mesh, and each node is a root that has only its transform."""
    nodes = [{key: node[key] for key in _TRANSFORM_KEYS if key in node} for node in document["nodes"]]
    return {
        "asset": document["asset"],
        "buffers": document["buffers"],
        "bufferViews": document["bufferViews"],
        # trimesh fills an accessor that has no view with zeros, however many it claims, so such a one is emptied.
        "accessors": [
            accessor if "bufferView" in accessor else {**accessor, "count": 0} for accessor in document["accessors"]
        ],
        "meshes": [
            {"name": name, "primitives": [_simplify_primitive(document, primitive)]}
            for primitives in primitives_by_mesh
            for name, primitive in primitives.items()
        ],
        "nodes": nodes,
        "scenes": [{"nodes": list(range(len(nodes)))}],
    }


def _root_nodes(document: _GltfObject) -> list[int]:
    """The roots of the scene that is shown. In a document without scenes, these are all nodes that have no parent."""
    if document.get("scenes"):
        roots: list[int] = document["scenes"][document.get("scene", 0)].get("nodes", [])
        return roots
    children = {child for node in document["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(document["nodes"])) if index not in children]


def _placed_meshes(document: _GltfObject, graph: list[dict[str, Any]]) -> Iterator[_PlacedGltfMesh]:
    """Walk the scene that is shown, depth first, and yield each node that has a mesh.

    `graph` is from trimesh, and has each node's matrix to its parent. trimesh names a nameless node by its index.
    """
    unvisited = {int(edge["frame_to"]): edge["matrix"] for edge in graph}
    stack = [(root, np.eye(4)) for root in reversed(_root_nodes(document))]
    while stack:
        index, parent_to_world = stack.pop()
        if index not in unvisited:
            raise BakeError(f"its node {index} is missing, or has two parents")
        to_world = parent_to_world @ unvisited.pop(index)
        node = document["nodes"][index]
        if "mesh" in node:
            yield _PlacedGltfMesh(node, to_world)
        stack += [(child, to_world) for child in reversed(node.get("children", []))]


def _flat_normals(points: NDArray[np.float64], triangles: NDArray[np.int32]) -> FloatArray:
    """Each triangle's own normal at its three corners, as (triangles, 3, 3). They are not of unit length."""
    a, b, c = points[triangles.T]
    normals = np.cross(b - a, c - a)
    normals = normals / abs(normals).max(axis=1)[:, None]  # so that a float32 holds them, whatever the mesh's size
    triangle_of_corner = np.arange(triangles.size) // 3
    return gather_by_corner(normals, triangle_of_corner)


def _convert_primitive(document: _GltfObject, primitive: _GltfObject, arrays: dict[str, Any]) -> InputMesh:
    """Make a nameless mesh, in its node's space, from a primitive and the `arrays` that trimesh has loaded for it."""

    def vertex_values(attribute: str) -> NDArray[Any]:
        values: NDArray[Any] = arrays["vertex_attributes"][f"_{attribute}"]
        accessor = document["accessors"][primitive["attributes"][attribute]]
        if accessor.get("normalized"):  # integers that stand for 0 to 1, or for -1 to 1 if they have a sign
            values = (values / np.iinfo(values.dtype).max).clip(-1)
        return values

    def corner_values(attribute: str) -> FloatArray | None:
        if attribute not in primitive["attributes"]:
            return None
        return gather_by_corner(vertex_values(attribute), triangles)

    points = vertex_values("POSITION").astype(float)
    triangles = arrays["faces"].astype(np.int32)
    normals = corner_values("NORMAL")
    uvs = corner_values("TEXCOORD_0")
    tangents = corner_values("TANGENT")

    if uvs is not None:
        uvs[..., 1] = 1 - uvs[..., 1]  # in glTF, v = 0 is the top of a picture
    if normals is None:  # the standard has such a mesh shaded flat, and its tangents ignored
        normals = _flat_normals(points, triangles)
        tangents = None

    materials = np.full(len(triangles), primitive.get("material", NO_MATERIAL), np.int32)
    return InputMesh("", points, triangles, materials, normals, uvs, tangents)


def _build_meshes(
    document: _GltfObject, primitives_by_mesh: list[dict[str, _GltfObject]], loaded: dict[str, Any]
) -> list[InputMesh]:
    """Make a mesh in world space for each node that places triangles, from what trimesh has `loaded`."""
    arrays_by_name = loaded["geometry"]
    placed = list(_placed_meshes(document, loaded["graph"]))

    # A small file can place a mesh very many times, so count before any copy is made.
    placed_names = (name for node, _ in placed for name in primitives_by_mesh[node["mesh"]])
    check_triangle_count(sum(len(arrays_by_name[name]["faces"]) for name in placed_names))

    meshes = []
    for node, to_world in placed:
        pieces = [
            _convert_primitive(document, primitive, arrays_by_name[name])
            for name, primitive in primitives_by_mesh[node["mesh"]].items()
        ]
        if pieces:
            mesh_name = node.get("name") or document["meshes"][node["mesh"]].get("name", "")
            meshes.append(transform_mesh(join_meshes(str(mesh_name), pieces), to_world[:3].T))
    return meshes


def read(path: Path, data: bytes) -> list[InputMesh]:
    """The meshes of the glTF or GLB file at `path`, whose content is `data`: one for each node that shows triangles.

    Raises `BakeError` if the file is damaged, compressed or sparse, or if a buffer cannot be read.
    """
    with reporting_damage("glTF"):
        document, glb_buffer = _parse_container(data)
        primitives_by_mesh = _triangle_primitives(document)
        if not any(primitives_by_mesh):
            return []
        _check_not_compressed(document)
        if "nodes" not in document:  # a bare library of meshes, each of which is then shown once
            document["nodes"] = [{"mesh": index} for index in range(len(primitives_by_mesh))]

        content_by_uri: Any = _take_in_buffers(document, path.parent, glb_buffer)  # serves trimesh as its resolver
        simplified = _simplify_document(document, primitives_by_mesh)
        loaded = load_gltf(BytesIO(json.dumps(simplified).encode()), content_by_uri, skip_materials=True)
        return _build_meshes(document, primitives_by_mesh, loaded)
