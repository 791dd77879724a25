"""Reads the meshes that a glTF 2.0 or GLB file shows.

The file's *scenes* list *nodes*, which form trees and may each place a *mesh*: once, or with EXT_mesh_gpu_instancing as
many *instances*. A mesh is a list of *primitives*, each with one material. `gltf_data` decodes the primitives' arrays,
and `gltf_materials` their materials and UVs.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.meshmaps.read.damage import reporting_damage
from gpubake.meshmaps.read.gltf_data import GltfData, GltfObject
from gpubake.meshmaps.read.gltf_materials import GltfMaterials, choose_layout, color_uvs
from gpubake.meshmaps.read.mesh import (
    NO_MATERIAL,
    FloatArray,
    InputMesh,
    check_triangle_count,
    gather_by_corner,
    join_meshes,
    transform_mesh,
)
from gpubake.meshmaps.read.source import MeshFile, ReadOptions

MAX_INSTANCES = 200_000  # in one file

# A primitive's modes. Those from 0 to 3 are points and lines.
_TRIANGLES_MODE = 4
_STRIP_MODE = 5

Matrix = NDArray[np.float64]
"""A (4, 4) affine transform, for column vectors."""


class _PlacedGltfMesh(NamedTuple):
    """A node of the scene that has a mesh."""

    node: GltfObject
    to_world: Matrix


def _compose(parts: dict[str, Any]) -> Matrix:
    """The matrix that applies a "scale", then a "rotation" (a quaternion), then a "translation". Any may be missing."""
    x, y, z, w = map(float, parts.get("rotation", (0, 0, 0, 1)))
    factor = 2 / (x * x + y * y + z * z + w * w or 1)
    rotation = np.eye(3) + factor * np.array(
        [
            [-y * y - z * z, x * y - z * w, x * z + y * w],
            [x * y + z * w, -x * x - z * z, y * z - x * w],
            [x * z - y * w, y * z + x * w, -x * x - y * y],
        ]
    )
    matrix = np.eye(4)
    matrix[:3, :3] = rotation * parts.get("scale", 1)
    matrix[:3, 3] = parts.get("translation", 0)
    return matrix


def _multiply(outer: Matrix, inner: Matrix) -> Matrix:
    """`outer @ inner`. It is spelt out, as the rounding of `@` depends on the CPU."""
    product: Matrix = (outer[:, :, None] * inner).sum(axis=1)
    return product


def _root_nodes(document: GltfObject) -> list[int]:
    """The roots of the scene that is shown. In a document without scenes, these are all nodes that have no parent."""
    if document.get("scenes"):
        roots: list[int] = document["scenes"][document.get("scene", 0)].get("nodes", [])
        return roots
    children = {child for node in document["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(document["nodes"])) if index not in children]


def _placed_meshes(document: GltfObject) -> Iterator[_PlacedGltfMesh]:
    """Walk the scene that is shown, depth first, and yield each node that has a mesh."""
    unvisited = dict(enumerate(document["nodes"]))
    stack = [(root, np.eye(4)) for root in reversed(_root_nodes(document))]
    while stack:
        index, parent_to_world = stack.pop()
        if index not in unvisited:
            raise BakeError(f"its node {index} is missing, or has two parents")
        node = unvisited.pop(index)
        to_parent = np.array(node["matrix"], float).reshape(4, 4).T if "matrix" in node else _compose(node)
        to_world = _multiply(parent_to_world, to_parent)
        if "mesh" in node:
            yield _PlacedGltfMesh(node, to_world)
        stack += [(child, to_world) for child in reversed(node.get("children", []))]


def _instance_accessors(node: GltfObject) -> dict[str, int]:
    """The accessors of the "translation", "rotation" and "scale" of a node's instances. Empty if it has none."""
    attributes = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
    return {name.lower(): index for name, index in attributes.items() if name in ("TRANSLATION", "ROTATION", "SCALE")}


def _instance_count(document: GltfObject, node: GltfObject) -> int:
    return max((document["accessors"][index]["count"] for index in _instance_accessors(node).values()), default=1)


def _instance_matrices(gltf: GltfData, placed: _PlacedGltfMesh) -> Iterator[Matrix]:
    """Yield the matrix to world space of each copy of its mesh that a node shows."""
    arrays = {name: gltf.accessor(index) for name, index in _instance_accessors(placed.node).items()}
    for instance in range(_instance_count(gltf.document, placed.node)):
        yield _multiply(placed.to_world, _compose({name: rows[instance] for name, rows in arrays.items()}))


def _triangles(indices: NDArray[Any], mode: int) -> NDArray[np.int32]:
    """The (triangles, 3) vertices of a list, a strip or a fan of triangles."""
    indices = indices.astype(np.int32)
    if mode == _TRIANGLES_MODE:
        return indices.reshape(-1, 3)
    triangles = np.column_stack([indices[:-2], indices[1:-1], indices[2:]])
    if mode == _STRIP_MODE:
        triangles[1::2] = triangles[1::2, ::-1]  # every second triangle of a strip is listed clockwise
    else:
        triangles[:, 0] = indices[:1]
    return triangles


def _flat_normals(points: NDArray[np.float64], triangles: NDArray[np.int32]) -> FloatArray:
    """Each triangle's own normal at its three corners, as (triangles, 3, 3). They are not of unit length."""
    a, b, c = points[triangles.T]
    normals = np.cross(b - a, c - a)
    normals = normals / abs(normals).max(axis=1)[:, None]  # so that a float32 holds them, whatever the mesh's size
    triangle_of_corner = np.arange(triangles.size) // 3
    return gather_by_corner(normals, triangle_of_corner)


def _read_primitive(gltf: GltfData, materials: GltfMaterials, options: ReadOptions, primitive: GltfObject) -> InputMesh:
    """Make a nameless mesh of a primitive, in its node's space."""
    indices, attributes = gltf.primitive(primitive)
    points = attributes["POSITION"].astype(float)
    triangles = _triangles(indices, primitive.get("mode", _TRIANGLES_MODE))

    def by_corner(values: NDArray[Any] | None) -> FloatArray | None:
        return None if values is None else gather_by_corner(values, triangles)

    number = primitive.get("material", NO_MATERIAL)
    layout = choose_layout(materials.definition(number), attributes, options)
    normals = by_corner(attributes.get("NORMAL"))
    tangents = by_corner(attributes.get("TANGENT")) if layout.fits_tangents else None
    if normals is None:  # the standard has such a mesh shaded flat, and its tangents ignored
        normals = _flat_normals(points, triangles)
        tangents = None

    has_colors = options.wants_colors and "COLOR_0" in attributes
    return InputMesh(
        "",
        points,
        triangles,
        np.full(len(triangles), number, np.int32),
        normals,
        by_corner(layout.uvs),
        tangents,
        material_by_number={} if number == NO_MATERIAL else {number: materials.read(number)},
        colors=by_corner(np.nan_to_num(attributes["COLOR_0"][:, :3]).clip(0, 1)) if has_colors else None,
        color_uvs=by_corner(color_uvs(materials.definition(number), attributes)) if options.wants_textures else None,
    )


def _read_mesh(gltf: GltfData, materials: GltfMaterials, options: ReadOptions, index: int) -> InputMesh | None:
    """One of the document's meshes, in its own space. None if it has only points and lines."""
    definition = gltf.document["meshes"][index]
    pieces = []
    triangle_count = 0
    for primitive in definition["primitives"]:
        if primitive.get("mode", _TRIANGLES_MODE) >= _TRIANGLES_MODE:
            pieces.append(_read_primitive(gltf, materials, options, primitive))
            triangle_count += len(pieces[-1].triangles)
            check_triangle_count(triangle_count)
    return join_meshes(str(definition.get("name", "")), pieces) if pieces else None


def read(source: MeshFile, data: bytes) -> list[InputMesh]:
    """The meshes of a glTF or GLB file whose content is `data`: one for each node that shows triangles.

    Raises `BakeError` if the file is damaged, or if a file that it needs cannot be read.
    """
    with reporting_damage("glTF"):
        gltf = GltfData(source, data)
        document = gltf.document
        if "nodes" not in document:  # a bare library of meshes, each of which is then shown once
            document["nodes"] = [{"mesh": index} for index in range(len(document.get("meshes", [])))]
        read_mesh = cache(partial(_read_mesh, gltf, GltfMaterials(source, gltf), source.options))

        # A small file can place a mesh very many times, so count before any copy is made.
        shown = []
        instance_count = 0
        triangle_count = 0
        for placed in _placed_meshes(document):
            mesh = read_mesh(placed.node["mesh"])
            copies = _instance_count(document, placed.node)
            if mesh is not None and copies > 0:
                shown.append((placed, mesh))
                instance_count += copies
                triangle_count += copies * len(mesh.triangles)
                check_triangle_count(triangle_count)
        if instance_count > MAX_INSTANCES:
            raise BakeError(f"shows {instance_count:,} copies of its meshes, past the limit of {MAX_INSTANCES:,}")

        meshes = []
        for placed, mesh in shown:
            instances = [transform_mesh(mesh, matrix[:3].T) for matrix in _instance_matrices(gltf, placed)]
            meshes.append(join_meshes(str(placed.node.get("name") or mesh.name), instances))
        return meshes
