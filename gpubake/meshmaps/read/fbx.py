"""Reads the meshes of an FBX or OBJ file for mesh maps. `gpubake.fbx` parses it, with the library ufbx."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, within
from gpubake.fbx.arrays import decode_attribute, decode_faces, decode_node_matrices
from gpubake.fbx.library import UFBX_MISSING
from gpubake.fbx.parsers import ParserPool
from gpubake.fbx.records import FbxAttribute, FbxMesh, FbxScene, FbxTexture
from gpubake.geometry.triangulate import Corners, triangulate
from gpubake.libraries import folder_of
from gpubake.meshmaps.read.materials import IDENTITY_UV_TRANSFORM, Material, Texture, color_from_srgb, decode_texture
from gpubake.meshmaps.read.mesh import (
    NO_MATERIAL,
    FloatArray,
    InputMesh,
    gather_by_corner,
    transform_mesh,
    vertex_colors_from_srgb,
)
from gpubake.meshmaps.read.mtl import read_obj_materials
from gpubake.meshmaps.read.source import MeshFile, ReadOptions


def read(source: MeshFile, data: bytes) -> Iterator[InputMesh]:
    """Yield a mesh in world space for each node that has one. `data` is the content of the file.

    Raises `BakeError` if the file cannot be read, or ufbx is not installed.
    """
    if not folder_of("ufbx"):
        raise BakeError(f"{UFBX_MISSING}; or export it as glTF")
    is_obj = source.path.suffix.lower() == ".obj"
    with closing(ParserPool(clamps_indices=False)) as parsers:
        scene = parsers.parse(data, is_obj=is_obj, wants_clips=False, wants_materials=True).scene
    scene.check_rotations()
    materials = _read_materials(source, scene, data if is_obj else None)

    states_unit = not is_obj and scene.metres_per_unit != 0
    metres_per_unit = scene.metres_per_unit if states_unit else 1
    to_world = decode_node_matrices(scene.matrices).geometry_to_world
    for node, matrix in zip(scene.nodes, to_world, strict=True):
        if node.mesh_id is not None:
            mesh = _convert_mesh(node.name, scene, scene.meshes[node.mesh_id], source.options)
            mesh = mesh._replace(material_by_number=materials)
            yield transform_mesh(mesh, matrix.reshape(4, 3))._replace(metres_per_unit=metres_per_unit)


def _read_texture(source: MeshFile, texture: FbxTexture) -> Texture:
    """Decode a texture from its embedded picture, or else from its file."""
    if texture.content:
        with within(f"its texture {texture.path!r}"):
            pixels = decode_texture(texture.content)
    else:
        pixels = source.read_texture(texture.path)

    wrap_u, wrap_v = ("clamp" if is_clamped else "repeat" for is_clamped in texture.is_clamped)
    uv_transform = IDENTITY_UV_TRANSFORM
    if texture.uv_transform is not None:
        uv_transform = np.reshape(texture.uv_transform, (4, 3))[[0, 1, 3], :2]  # without the z axis
    return Texture(pixels, (wrap_u, wrap_v), uv_transform)


def _read_materials(source: MeshFile, scene: FbxScene, obj_text: bytes | None) -> dict[int, Material]:
    """By id, the materials that the scene's meshes have. `obj_text` is the file's content, if it is an OBJ."""
    used = {number: scene.materials[number] for mesh in scene.meshes.values() for number in mesh.material_ids}
    if not source.options.wants_colors:
        return {number: Material(material.name) for number, material in used.items()}
    if obj_text is not None:
        defined = read_obj_materials(source, obj_text, {material.name for material in used.values()})
        return {number: defined.get(material.name, Material(material.name)) for number, material in used.items()}

    materials = {}
    for number, material in used.items():
        color = color_from_srgb(*material.color) if material.color else None
        texture = (
            _read_texture(source, material.texture) if material.texture and source.options.wants_textures else None
        )
        materials[number] = Material(material.name, color, texture)
    return materials


def _attribute_of_uv_set(mesh: FbxMesh, name: str, uv_set: int | None) -> FbxAttribute | None:
    """The "uv", "tangent" or "bitangent" of a UV set, or None if the mesh lacks it. None stands for the first set."""
    return mesh.attributes.get(f"{name}{uv_set or ''}")


def _color_uvs(scene: FbxScene, mesh: FbxMesh, corners: Corners, materials: NDArray[np.int32]) -> FloatArray:
    """The (triangles, 3, 2) UVs of the set that each material's texture names, or else of the first set."""
    color_uvs = np.zeros((len(materials), 3, 2), np.float32)
    for number in mesh.material_ids:
        texture = scene.materials[number].texture
        names_a_set = texture is not None and texture.uv_set in mesh.uv_set_names
        uv_set = mesh.uv_set_names.index(texture.uv_set) if texture and names_a_set else 0
        attribute = _attribute_of_uv_set(mesh, "uv", uv_set)
        if attribute is not None:
            has_material = materials == number
            color_uvs[has_material] = _corner_values(attribute, corners.reshape(-1, 3)[has_material].ravel())
    return color_uvs


def _convert_mesh(name: str, scene: FbxScene, mesh: FbxMesh, options: ReadOptions) -> InputMesh:
    """Triangulate a mesh in its own space. It gets no normals if the file has none, and no hint of smoothness."""
    attributes = mesh.attributes
    points, point_of_corner = decode_attribute(attributes["position"])
    faces = decode_faces(mesh).astype(np.intp)
    corners = triangulate(faces, np.nan_to_num(points), point_of_corner)
    triangles = point_of_corner[corners].astype(np.int32).reshape(-1, 3)
    materials = _triangle_materials(mesh, faces, corners)

    uv, tangent, bitangent = (
        _attribute_of_uv_set(mesh, kind, options.uv_set) for kind in ("uv", "tangent", "bitangent")
    )
    normals = _corner_values(attributes["normal"], corners) if mesh.has_shading else None
    uvs = _corner_values(uv, corners) if uv else None
    tangents = None
    if normals is not None and tangent and bitangent:
        tangents = _signed_tangents(normals, _corner_values(tangent, corners), _corner_values(bitangent, corners))

    colors = None
    if options.wants_colors and "color" in attributes:
        rgba, color_of_corner = decode_attribute(attributes["color"])
        colors = gather_by_corner(vertex_colors_from_srgb(rgba[:, :3]), color_of_corner[corners])
    color_uvs = _color_uvs(scene, mesh, corners, materials) if options.wants_textures else None

    # Without the point that `decode_attribute` added, a corner with a bad index is out of range, and is refused later.
    return InputMesh(
        name, points[:-1], triangles, materials, normals, uvs, tangents, colors=colors, color_uvs=color_uvs
    )


def _corner_values(attribute: FbxAttribute, corners: Corners) -> FloatArray:
    """An attribute at the triangles' corners, (triangles, 3, width). A triangle that lacks it at one has 0 at all."""
    values, value_of_corner = decode_attribute(attribute)
    missing = len(values) - 1  # `decode_attribute` adds a last value of zeros, for corners without a valid index
    indices = value_of_corner[corners].reshape(-1, 3)
    incomplete_triangles = np.flatnonzero(indices == missing) // 3
    indices[incomplete_triangles] = missing
    return gather_by_corner(values, indices)


def _signed_tangents(normals: FloatArray, tangents: FloatArray, bitangents: FloatArray) -> FloatArray:
    """(triangles, 3, 4): each corner's tangent, and then -1 if its bitangent opposes normal x tangent, or else 1."""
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
