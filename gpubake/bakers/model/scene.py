"""A model file's nodes and skins, checked against the engine's limits, for the bakers ModelMesh and ModelInfo.

A *point* is a position that a triangle uses, a *corner* is one vertex of one face, and a *slot* is an index into a
skin's list of bones. All matrices are (4, 4) float32, and are indexed by column, then row.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.model.floats import fits_float32, to_float32, to_matrices
from gpubake.errors import BakeError, within
from gpubake.fbx.arrays import decode_attribute, decode_faces, decode_influences, decode_node_matrices
from gpubake.fbx.records import FbxMesh, FbxNode, FbxScene, FbxSkin
from gpubake.formats.model_mesh import MAX_DEPTH, MAX_NODES, Float32Array
from gpubake.geometry.triangulate import Corners, triangulate
from gpubake.project.profile import EngineLimits


class Skin(NamedTuple):
    """The points of one node's mesh, and how bones move them.

    A mesh that has no skin in its file gets one: a single slot for the mesh's own node, with the weight 1.
    """

    positions: Float32Array  # (points, 3)
    slots: NDArray[np.uint16]  # (points, bones per vertex): indices into `bones`, the heaviest first
    weights: Float32Array  # (points, bones per vertex): each row adds up to 1
    bones: list[str]  # the name of each slot's node; "" for the mesh's own
    bind_matrices: Float32Array  # (slots, 4, 4): from the mesh's space to each bone's
    texture: str  # the diffuse texture's file name, without folders; empty if there is none
    corner_count: int  # three for each triangle


class Scene(NamedTuple):
    """A model file's tree, depth first: each node is followed by all that are below it. Nodes are known by index."""

    names: list[str]
    parents: list[int]  # -1 for the root
    local_matrices: Float32Array  # (nodes, 4, 4): from each node's space to its parent's, at rest
    world_matrices: Float32Array  # (nodes, 4, 4): from each node's space to the world, at rest
    skins: dict[int, Skin]  # by node, for those that have triangles to draw


class MeshTriangles(NamedTuple):
    """The rest of a mesh, beside its skin. Only ModelMesh needs it, so it is not kept for the whole bake."""

    mesh_id: int  # the same for nodes that share a mesh
    mesh: FbxMesh
    corners: Corners  # (3 * triangles,): the corners of `mesh` that make each triangle
    points: Corners  # (3 * triangles,): the skin's point at each of those corners


class _MeshGeometry(NamedTuple):
    """What is worked out once for a mesh, however many nodes have it. Its arrays are as in `Skin`."""

    positions: Float32Array
    slots: NDArray[np.uint16]
    weights: Float32Array
    bones: list[str | None]  # None stands for the node that has the mesh
    bind_matrices: Float32Array | None  # None if the file gives the mesh no skin
    triangles: MeshTriangles


class _NodeTransforms(NamedTuple):
    local: Float32Array  # (nodes, 4, 4), as in `Scene`
    world: Float32Array
    geometry_to_node: Float32Array
    is_mirrored: NDArray[np.bool_]  # (nodes,): the way from its geometry to the world turns faces inside out


def read_scene(parsed: FbxScene, limits: EngineLimits) -> tuple[Scene, dict[int, MeshTriangles]]:
    """Check and convert a parsed scene. Returns it, and the triangles of each node that has a skin.

    Raises `BakeError` for whatever the engine could not load, or would draw wrongly.
    """
    _check_tree(parsed.nodes)
    parsed.check_rotations()
    transforms = _read_transforms(parsed)

    geometries: dict[int, _MeshGeometry | None] = {}  # by mesh id
    skins = {}
    triangles = {}
    for index, node in enumerate(parsed.nodes):
        if node.mesh_id is None:
            continue
        with within(f"the mesh {node.name!r}"):
            if node.mesh_id not in geometries:
                geometries[node.mesh_id] = _read_mesh(node.mesh_id, parsed.meshes[node.mesh_id], limits)
            geometry = geometries[node.mesh_id]
            if geometry is None:
                continue
            if transforms.is_mirrored[index]:
                raise BakeError(
                    "it is mirrored by a negative scale, so it would be lit from inside; freeze its transform"
                )
        skins[index] = _make_skin(node, geometry, transforms.geometry_to_node[index])
        triangles[index] = geometry.triangles

    names = [node.name for node in parsed.nodes]
    parents = [node.parent for node in parsed.nodes]
    return Scene(names, parents, transforms.local, transforms.world, skins), triangles


def _check_tree(nodes: list[FbxNode]) -> None:
    """Raise `BakeError` if the tree is larger or deeper than the engine allows."""
    if len(nodes) > MAX_NODES:
        raise BakeError(f"has {len(nodes):,} nodes with its root, past the engine's limit of {MAX_NODES:,}")
    depths: list[int] = []
    for node in nodes:
        depth = depths[node.parent] + 1 if node.parent >= 0 else 1
        if depth > MAX_DEPTH:
            raise BakeError(f"the node {node.name!r} lies deeper than the engine's limit of {MAX_DEPTH} with the root")
        depths.append(depth)


def _read_transforms(parsed: FbxScene) -> _NodeTransforms:
    """Convert the nodes' matrices. Raises `BakeError`, and names the first node, if some do not fit 32-bit floats."""
    try:
        return _convert_transforms(parsed.matrices)
    except BakeError as error:
        matrices = decode_node_matrices(parsed.matrices)
        converted = np.hstack([matrices.node_to_parent, matrices.node_to_world, matrices.geometry_to_node])
        first_misfit = fits_float32(converted).all(axis=1).argmin()
        raise BakeError(f"the node {parsed.nodes[first_misfit].name!r}: {error}") from None


@lru_cache(16)  # the nodes of an OBJ file, and of many props, are all at the origin
def _convert_transforms(data: bytes) -> _NodeTransforms:
    """Convert `FbxScene.matrices`. Scenes may share the result, so it must not be changed."""
    matrices = decode_node_matrices(data)
    axes_in_world = np.nan_to_num(matrices.geometry_to_world[:, :9]).reshape(-1, 3, 3)
    return _NodeTransforms(
        local=to_matrices(matrices.node_to_parent, "the matrix of node"),
        world=to_matrices(matrices.node_to_world, "the matrix of node"),
        geometry_to_node=to_matrices(matrices.geometry_to_node, "the matrix of node"),
        is_mirrored=np.linalg.det(axes_in_world) < 0,
    )


def _read_mesh(mesh_id: int, mesh: FbxMesh, limits: EngineLimits) -> _MeshGeometry | None:
    """Triangulate a mesh, and find its points and their weights. Returns None if no face gives a triangle."""
    exact_positions, position_of_corner = decode_attribute(mesh.attributes["position"])
    positions = to_float32(exact_positions, "the position", used=position_of_corner)
    faces = decode_faces(mesh).take(np.frombuffer(mesh.faces_by_material, np.uint32), axis=0)
    corners = triangulate(faces.astype(np.intp), exact_positions, position_of_corner)
    if not len(corners):
        return None

    corner_positions = position_of_corner[corners].astype(np.intp)
    is_used = np.zeros(len(positions), bool)
    is_used[corner_positions] = True
    position_of_point = np.flatnonzero(is_used)
    point_of_position = is_used.cumsum() - 1
    triangles = MeshTriangles(mesh_id, mesh, corners, point_of_position[corner_positions])

    if mesh.skin is None:
        slots = np.zeros((len(position_of_point), limits.model_bones_per_vertex), np.uint16)
        weights = np.zeros(slots.shape, np.float32)
        weights[:, 0] = 1
        bones = []
        bind_matrices = None
    else:
        bones = mesh.skin.bones
        if not 0 < len(bones) <= limits.model_max_bones:
            raise BakeError(f"its skin has {len(bones)} bones; the engine takes 1 to {limits.model_max_bones} a mesh")
        slots, weights = _heaviest_influences(mesh.skin, position_of_point, limits.model_bones_per_vertex)
        bind_matrices = to_matrices(np.frombuffer(mesh.skin.bind_matrices).reshape(-1, 12), "the bind matrix of bone")
    return _MeshGeometry(positions.take(position_of_point, axis=0), slots, weights, bones, bind_matrices, triangles)


def _heaviest_influences(
    skin: FbxSkin, position_of_point: NDArray[np.intp], bones_per_vertex: int
) -> tuple[NDArray[np.uint16], Float32Array]:
    """The slots and the weights of each point's heaviest bones, both (points, bones_per_vertex).

    A point's weights are scaled to add up to 1, and `BakeError` is raised if they cannot be. A point with fewer bones
    is padded with slot 0 at the weight 0.
    """
    all_spans, influences = decode_influences(skin)
    spans = all_spans[position_of_point]
    if not spans["count"].all():
        raise BakeError(f"no bone has a weight on its vertex {position_of_point[spans['count'].argmin()]}")

    ranks = np.arange(bones_per_vertex)
    padding = -1  # the last influence is all zeros
    chosen = np.where(ranks < spans["count"][:, None], spans["first"][:, None] + ranks, padding)
    weights = to_float32(influences["weight"], "the skin's weight", used=chosen)[chosen]

    with np.errstate(over="ignore"):
        totals = np.cumsum(weights, axis=1)[:, -1]  # unlike `sum`, this adds in a fixed order
    can_be_scaled = (totals > 0) & (totals < np.inf) & (weights.min(axis=1) >= 0)
    if not can_be_scaled.all():
        vertex = position_of_point[can_be_scaled.argmin()]
        raise BakeError(f"the weights of its vertex {vertex} cannot be made to add up to 1")
    return influences["slot"][chosen].astype(np.uint16), weights / totals[:, None]


def _make_skin(node: FbxNode, geometry: _MeshGeometry, geometry_to_node: Float32Array) -> Skin:
    """Join a mesh's geometry with what depends on the node that has it: the bones and the texture."""
    if geometry.bind_matrices is None:
        bones = [""]
        bind_matrices = geometry_to_node[None]
    else:
        bones = [node.name if bone is None else bone for bone in geometry.bones]
        bind_matrices = geometry.bind_matrices
    texture = node.texture.replace("\\", "/").rpartition("/")[2]
    corner_count = len(geometry.triangles.corners)
    return Skin(geometry.positions, geometry.slots, geometry.weights, bones, bind_matrices, texture, corner_count)
