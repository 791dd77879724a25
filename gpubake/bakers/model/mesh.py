"""Makes a scene's indexed meshes, and encodes them as an `LFMODMSH`: the engine's file of a baked model.

A mesh comes as a `Skin`, which has its *points* (positions with bone weights), and as `MeshTriangles`, which has the
point at each corner and the other attributes.

Each corner of each triangle first gets a whole vertex of its own. Vertices that are equal bit for bit are then merged,
and meshoptimizer orders the triangles and vertices for the GPU's caches. A vertex is a structured NumPy item, but is
copied as a row of 32-bit words, which is much faster.
"""

from typing import Any, NamedTuple

import numpy as np
from meshopt import reorder_mesh
from numpy.typing import NDArray

from gpubake.bakers.model.floats import to_float32
from gpubake.bakers.model.scene import MeshTriangles, Scene, Skin
from gpubake.errors import BakeError, within
from gpubake.fbx.arrays import decode_attribute, decode_faces
from gpubake.formats.model_mesh import BakedMesh, ModelNode, encode_model_mesh, vertex_type
from gpubake.geometry.distinct_rows import distinct_rows
from gpubake.geometry.face_normals import face_normals
from gpubake.project.profile import EngineLimits

MAX_BAKED_BYTES = 1 << 30

_MAX_16_BIT_VERTICES = 0x10000

_GENERATED_NORMAL_STEPS = 2.0**24
"""Generated normals are rounded to so many steps a unit. Those of one plane differ in their last bits from face to
face, which would keep their vertices from being merged."""


class _IndexedMesh(NamedTuple):
    vertices: NDArray[np.void]  # (vertices,) of `vertex_type`
    indices: NDArray[np.unsignedinteger[Any]]  # (3 * triangles,), of the engine's index width


def encode_scene(scene: Scene, triangles_by_node: dict[int, MeshTriangles], limits: EngineLimits) -> bytes:
    """The `LFMODMSH` file of a scene. Raises `BakeError` if a mesh has a bad value, or is too large."""
    indexed_by_id: dict[int, _IndexedMesh] = {}  # nodes may share a mesh
    meshes = {}
    total_bytes = 0
    for node, skin in scene.skins.items():
        triangles = triangles_by_node[node]
        if triangles.mesh_id not in indexed_by_id:
            with within(f"the mesh {scene.names[node]!r}"):
                indexed_by_id[triangles.mesh_id] = _index_mesh(_corner_vertices(skin, triangles), limits)
        vertices, indices = indexed_by_id[triangles.mesh_id]
        meshes[node] = BakedMesh(vertices, indices, skin.texture, skin.bones, skin.bind_matrices)

        total_bytes += vertices.nbytes + indices.nbytes
        if total_bytes > MAX_BAKED_BYTES:
            raise BakeError(f"its baked meshes would be past the limit of {MAX_BAKED_BYTES:,} bytes")

    nodes = [
        ModelNode(name, scene.parents[node], scene.local_matrices[node], scene.world_matrices[node], meshes.get(node))
        for node, name in enumerate(scene.names)
    ]
    return encode_model_mesh(nodes)


def _as_words(vertices: NDArray[np.void]) -> NDArray[np.uint32]:
    """A view of vertices as (vertices, words per vertex)."""
    return vertices.view(np.uint32).reshape(len(vertices), -1)


def _take_vertices(vertices: NDArray[np.void], indices: NDArray[np.intp]) -> NDArray[np.void]:
    """A faster `vertices[indices]`."""
    return _as_words(vertices).take(indices, axis=0).view(vertices.dtype)[:, 0]


def _corner_vertices(skin: Skin, triangles: MeshTriangles) -> NDArray[np.void]:
    """A vertex for each corner, (3 * triangles,) of `vertex_type`. What the file does not give is 0."""
    bones_per_vertex = skin.slots.shape[1]
    points = np.zeros(len(skin.positions), vertex_type(bones_per_vertex))
    points["position"] = skin.positions
    points["weights"] = skin.weights
    points["slots"] = skin.slots
    vertices = _take_vertices(points, triangles.points)

    attributes = triangles.mesh.attributes
    for name in ("normal", "tangent", "bitangent", "uv", "color"):
        if name in attributes:
            vertices[name] = _corner_values(triangles, name)

    if "normal" not in attributes:
        vertices["normal"] = _flat_normals(triangles)
    _replace_zero_normals(vertices)
    if "uv" in attributes:
        vertices["uv"][:, 1] = 1 - vertices["uv"][:, 1]  # the engine's v runs down a texture, and the file's up
        vertices["base_uv"] = vertices["uv"]
    return vertices


def _corner_values(triangles: MeshTriangles, name: str) -> NDArray[Any]:
    """The attribute of this name at each corner, (3 * triangles, width): uint8 for the colour, and else float32."""
    values, value_of_corner = decode_attribute(triangles.mesh.attributes[name])
    used = value_of_corner[triangles.corners]
    if name == "color":
        return _color_bytes(values, used).take(used, axis=0)
    if name == "normal" and triangles.mesh.has_generated_normals:
        values = _round_normals(values)
    return to_float32(values, f"the {name}", used).take(used, axis=0)


def _round_normals(normals: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.rint(normals * _GENERATED_NORMAL_STEPS) / _GENERATED_NORMAL_STEPS + 0.0  # adding 0 turns -0 into 0


def _flat_normals(triangles: MeshTriangles) -> NDArray[np.float32]:
    """At each corner the normal of its face, (3 * triangles, 3). All triangles of a face get the same one."""
    positions, position_of_corner = decode_attribute(triangles.mesh.attributes["position"])
    face_sizes = decode_faces(triangles.mesh)[:, 1].astype(np.intp)
    normals = _round_normals(face_normals(positions.take(position_of_corner, axis=0), face_sizes))
    face_of_corner = np.arange(len(face_sizes)).repeat(face_sizes)
    return normals.astype(np.float32, order="C").take(face_of_corner[triangles.corners], axis=0)


def _color_bytes(colors: NDArray[np.float64], used: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Convert (colours, 4) to bytes. Raises `BakeError` if one at the indices `used` lies outside 0 to 1."""
    is_outside = ~((colors >= 0) & (colors <= 1))  # in this form, it is true of a NaN
    if is_outside[used].any():
        color = used[is_outside[used].any(axis=1).argmax()]
        component = is_outside[color].argmax()
        raise BakeError(f"the colour {color}, component {component} is {colors[color, component]:g}, not 0 to 1")
    return np.asarray(np.where(is_outside, 0, colors) * 255 + 0.5, np.uint8)


def _replace_zero_normals(corner_vertices: NDArray[np.void]) -> None:
    """Give each corner whose normal is zero, and so would be drawn black, the normal of its triangle."""
    normals = corner_vertices["normal"]
    corners = np.flatnonzero((normals[:, 0] == 0) & (normals[:, 1] == 0) & (normals[:, 2] == 0))
    if not len(corners):
        return

    first_corners = corners // 3 * 3
    a, b, c = (corner_vertices["position"][first_corners + offset].astype(float) for offset in range(3))
    directions = np.cross(b - a, c - a)
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    divisors = np.where(lengths > 0, lengths, 1)  # a triangle without area is never drawn, so it can keep its zero
    normals[corners] = directions / divisors + 0.0  # adding 0 turns -0 into 0


def _index_mesh(corner_vertices: NDArray[np.void], limits: EngineLimits) -> _IndexedMesh:
    """Merge equal vertices, and order the mesh for the GPU. Raises `BakeError` if the engine cannot index them all."""
    vertex_of_corner, first_corners = distinct_rows(_as_words(corner_vertices))
    vertex_count = len(first_corners)
    if vertex_count > _MAX_16_BIT_VERTICES and not limits.render_32bit_index:
        raise BakeError(f"it has {vertex_count:,} vertices, past the 65,536 of an engine without FO_RENDER_32BIT_INDEX")

    indices, new_index_of_vertex, _ = reorder_mesh(vertex_of_corner, triangles=True, optsize=False)
    corner_of_new_vertex = np.empty(vertex_count, np.intp)
    corner_of_new_vertex[new_index_of_vertex] = first_corners

    index_type = "<u4" if limits.render_32bit_index else "<u2"
    return _IndexedMesh(_take_vertices(corner_vertices, corner_of_new_vertex), indices.astype(index_type))
