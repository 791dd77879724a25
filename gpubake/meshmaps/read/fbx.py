"""Reads the meshes of an FBX or OBJ file for mesh maps. `gpubake.fbx` parses it, with the library ufbx."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.fbx.arrays import decode_attribute, decode_faces, decode_node_matrices
from gpubake.fbx.library import UFBX_MISSING
from gpubake.fbx.parsers import ParserPool
from gpubake.fbx.records import FbxAttribute, FbxMesh
from gpubake.geometry.triangulate import Corners, triangulate
from gpubake.libraries import folder_of
from gpubake.meshmaps.read.mesh import NO_MATERIAL, FloatArray, InputMesh, gather_by_corner, transform_mesh


def read(path: Path, data: bytes) -> Iterator[InputMesh]:
    """Yield a mesh in world space for each node that has one. `path` only tells an OBJ file from an FBX file.

    Raises `BakeError` if the file cannot be read, or ufbx is not installed.
    """
    if not folder_of("ufbx"):
        raise BakeError(f"{UFBX_MISSING}; or export it as glTF")
    is_obj = path.suffix.lower() == ".obj"
    scene = ParserPool(clamps_indices=False).parse(data, is_obj=is_obj, wants_clips=False).scene
    scene.check_rotations()

    states_unit = not is_obj and scene.metres_per_unit != 0
    metres_per_unit = scene.metres_per_unit if states_unit else 1
    to_world = decode_node_matrices(scene.matrices).geometry_to_world
    for node, matrix in zip(scene.nodes, to_world, strict=True):
        if node.mesh_id is not None:
            mesh = _convert_mesh(node.name, scene.meshes[node.mesh_id])
            yield transform_mesh(mesh, matrix.reshape(4, 3))._replace(metres_per_unit=metres_per_unit)


def _convert_mesh(name: str, mesh: FbxMesh) -> InputMesh:
    """Triangulate a mesh in its own space. Normals that ufbx generated without any hint from the file are left out."""
    attributes = mesh.attributes
    points, point_of_corner = decode_attribute(attributes["position"])
    faces = decode_faces(mesh).astype(np.intp)
    corners = triangulate(faces, np.nan_to_num(points), point_of_corner)
    triangles = point_of_corner[corners].astype(np.int32).reshape(-1, 3)
    materials = _triangle_materials(mesh, faces, corners)

    normals = _corner_values(attributes["normal"], corners) if mesh.has_shading else None
    uvs = _corner_values(attributes["uv"], corners) if "uv" in attributes else None
    tangents = None
    if normals is not None and "tangent" in attributes and "bitangent" in attributes:
        tangents = _signed_tangents(mesh, normals, corners)

    # Without the point that `decode_attribute` added, a corner with a bad index is out of range, and is refused later.
    return InputMesh(name, points[:-1], triangles, materials, normals, uvs, tangents)


def _corner_values(attribute: FbxAttribute, corners: Corners) -> FloatArray:
    """An attribute at the triangles' corners, (triangles, 3, width). A triangle that lacks it at one has 0 at all."""
    values, value_of_corner = decode_attribute(attribute)
    missing = len(values) - 1  # `decode_attribute` adds a last value of zeros, for corners without a valid index
    indices = value_of_corner[corners].reshape(-1, 3)
    incomplete_triangles = np.flatnonzero(indices == missing) // 3
    indices[incomplete_triangles] = missing
    return gather_by_corner(values, indices)


def _signed_tangents(mesh: FbxMesh, normals: FloatArray, corners: Corners) -> FloatArray:
    """(triangles, 3, 4): each corner's tangent, and then -1 if its bitangent opposes normal x tangent, or else 1."""
    tangents = _corner_values(mesh.attributes["tangent"], corners)
    bitangents = _corner_values(mesh.attributes["bitangent"], corners)
    is_mirrored = (np.cross(normals, tangents) * bitangents).sum(axis=2, keepdims=True) < 0
    signs = 1 - 2 * is_mirrored.astype(np.float32)
    return np.concatenate([tangents, signs], axis=2)


def _triangle_materials(mesh: FbxMesh, faces: Corners, corners: Corners) -> NDArray[np.int32]:
    """The id of each triangle's material, (triangles,).

    `faces` is (faces, 2): the first corner of each, and its number of corners. `corners` has three for each triangle.
    """
    if not (mesh.material_ids and mesh.face_materials):
        return np.full(len(corners) // 3, NO_MATERIAL, np.int32)
    face_sizes = faces[:, 1]
    material_of_corner = np.repeat(np.frombuffer(mesh.face_materials, np.uint32), face_sizes)
    material_of_triangle = material_of_corner[corners[::3]]
    return np.array(mesh.material_ids, np.int32).take(material_of_triangle, mode="clip")
