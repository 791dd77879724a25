"""A model file's nodes and skins, checked: all that both bakers need of its geometry."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, within
from gpubake.formats.model_mesh import MAX_DEPTH, MAX_NODES, Float32Array
from gpubake.geometry.triangulate import Corners, triangulate
from gpubake.project.profile import Limits

_LARGEST = float(np.finfo(np.float32).max)
_SPAN = np.dtype([("first", "u4"), ("count", "u4"), ("", "f8")])
_WEIGHT = np.dtype({"names": ["slot", "weight"], "formats": ["u4", "f8"], "offsets": [0, 8]})
_NO_MATRICES = np.zeros((0, 4, 4), np.float32)


class Skin(NamedTuple):
    """A mesh's points that its triangles use. One without a skin hangs on its own node with the weight 1."""

    positions: Float32Array  # (points, 3)
    slots: NDArray[np.uint16]  # (points, influences), the heaviest first
    weights: Float32Array  # likewise
    bones: list[str]  # as in `model_mesh.Mesh`
    offsets: Float32Array
    texture: str
    corners: int = 0  # three for each triangle


class Scene(NamedTuple):
    """Each node is followed by all that is below it. Matrices are indexed by column, then row."""

    names: list[str]
    parents: list[int]
    local: Float32Array
    world: Float32Array
    skins: dict[int, Skin]  # by node


class CornerData(NamedTuple):
    """What only a baked mesh needs."""

    corners: Corners  # three a triangle, as the file's attributes count them
    points: Corners  # the skin's, for each of them
    attributes: dict[str, Any]  # as `fbx_worker` sends them


def single(values: NDArray[np.float64], what: str, used: Any = ...) -> Float32Array:
    """As 32-bit floats. The first axis counts the elements, of which only those at `used` need to be sound."""
    if not abs(values).max(initial=0) <= _LARGEST:
        values, given = np.zeros_like(values), values
        values[used] = given[used]
        if len(wrong := np.argwhere(~(abs(values) <= _LARGEST))):
            place = ", component ".join(map(str, wrong[0]))
            raise BakeError(f"{what} {place} is {values[tuple(wrong[0])]:g}, which is no finite 32-bit float")
    return values.astype(np.float32)


def attribute(attributes: dict[str, Any], name: str, size: int) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """Its values, and which each corner has. A corner that lacks one has the last, which is 0."""
    data, indices = attributes[name]
    values = np.frombuffer(data + bytes(8 * size)).reshape(-1, size)
    return values, np.minimum(np.frombuffer(indices, np.uint32), len(values) - 1)


def _matrices(columns: NDArray[np.float64], what: str) -> Float32Array:
    matrices = np.zeros((len(columns), 4, 4), np.float32)
    matrices[:, :, :3], matrices[:, 3, 3] = single(columns, what).reshape(-1, 4, 3), 1
    return matrices


def _heaviest(spans: bytes, table: bytes, points: Corners, most: int) -> tuple[NDArray[np.uint16], Float32Array]:
    """ufbx has sorted each point's influences, and dropped those that are not above 0."""
    own, places = np.frombuffer(spans, _SPAN)[points], np.arange(most)
    if not own["count"].all():
        raise BakeError(f"no bone has a weight on its vertex {points[own['count'].argmin()]}")
    influences = np.frombuffer(table + bytes(_WEIGHT.itemsize), _WEIGHT)
    rows = np.where(places < own["count"][:, None], own["first"][:, None] + places, -1)
    weights = single(influences["weight"], "the skin's weight", rows)[rows]
    with np.errstate(over="ignore"):
        totals = np.cumsum(weights, axis=1)[:, -1:]
    if not (sound := (totals[:, 0] > 0) & (totals[:, 0] < np.inf) & (weights.min(axis=1) >= 0)).all():
        raise BakeError(f"the weights of its vertex {points[sound.argmin()]} cannot be made to add up to 1")
    return influences["slot"][rows].astype(np.uint16), weights / totals


def _read_mesh(mesh: dict[str, Any], limits: Limits) -> tuple[Skin, CornerData] | None:
    """Without its texture; and without its bones, if it has no skin."""
    values, position_of = attribute(mesh, "position", 3)
    drawn = np.zeros(len(values), bool)
    faces = np.frombuffer(mesh["faces"], np.uint32).reshape(-1, 2).take(np.frombuffer(mesh["order"], np.uint32), 0)
    positions = single(values, "the position", position_of)
    if not len(corners := triangulate(faces.astype(np.intp), values, position_of)):
        return None
    drawn[used := position_of[corners].astype(np.intp)] = True
    points = np.flatnonzero(drawn)
    if "skin" in mesh:
        bones, offsets, spans, table = mesh["skin"]
        if not 0 < len(bones) <= limits.model_max_bones:
            raise BakeError(f"its skin has {len(bones)} bones; the engine takes 1 to {limits.model_max_bones} a mesh")
        slots, weights = _heaviest(spans + bytes(_SPAN.itemsize), table, points, limits.model_bones_per_vertex)
        matrices = _matrices(np.frombuffer(offsets).reshape(-1, 12), "the bind matrix of bone")
    else:
        bones, matrices = [], _NO_MATRICES
        slots = np.zeros((len(points), limits.model_bones_per_vertex), np.uint16)
        weights = np.zeros(slots.shape, np.float32)
        weights[:, 0] = 1
    surface = CornerData(corners, (drawn.cumsum() - 1)[used], mesh)
    return Skin(positions.take(points, 0), slots, weights, bones, matrices, "", len(corners)), surface


def check_rotations(nodes: list[Any]) -> None:
    for name, *_, has_idle_rotation in nodes:
        if has_idle_rotation:
            raise BakeError(
                f"the node {name!r} has a rotation order, or a pre- or post-rotation, that RotationActive or "
                "RotationSpaceForLimitOnly switches off; gpubake would apply it, so reset it or switch it on"
            )


def _check_tree(nodes: list[Any]) -> None:
    if len(nodes) > MAX_NODES:
        raise BakeError(f"has {len(nodes):,} nodes with its root, past the engine's limit of {MAX_NODES:,}")
    depths: list[int] = []
    for name, parent, *_ in nodes:
        depths.append(depths[parent] + 1 if parent >= 0 else 1)
        if depths[-1] > MAX_DEPTH:
            raise BakeError(f"the node {name!r} lies deeper than the engine's limit of {MAX_DEPTH} with the root")
    check_rotations(nodes)


@lru_cache(16)  # the nodes of an OBJ file, and of many props, are all at the origin
def _placements(data: bytes) -> tuple[Float32Array, Float32Array, Float32Array, NDArray[np.bool_]]:
    """Each node's matrix to its parent, to the world and from its geometry; and whether that is mirrored."""
    columns = np.frombuffer(data).reshape(-1, 4, 12)
    local, world, geometry = (_matrices(columns[:, kind], "the matrix of node") for kind in range(3))
    return local, world, geometry, np.linalg.det(np.nan_to_num(columns[:, 3, :9]).reshape(-1, 3, 3)) < 0


def read_scene(answer: tuple[Any, ...], limits: Limits) -> tuple[Scene, dict[int, CornerData]]:
    """From `fbx_worker`'s answer."""
    nodes, data, meshes, _ = answer
    _check_tree(nodes)
    names, parents = [node[0] for node in nodes], [node[1] for node in nodes]
    try:
        local, world, geometry, mirrored = _placements(data)
    except BakeError as error:
        name = names[(abs(np.frombuffer(data).reshape(-1, 4, 12)[:, :3]) <= _LARGEST).all(axis=(1, 2)).argmin()]
        raise BakeError(f"the node {name!r}: {error}") from None
    scene, surfaces, read = Scene(names, parents, local, world, {}), {}, {}
    for number, (name, _, _, mesh, texture, _) in enumerate(nodes):
        with within(f"the mesh {name!r}"):
            if mesh >= 0 and mesh not in read:
                read[mesh] = _read_mesh(meshes[mesh], limits)
            if not (found := read.get(mesh)):
                continue
            if mirrored[number]:
                raise BakeError(
                    "it is mirrored by a negative scale, so it would be lit from inside; freeze its transform"
                )
        skin, surfaces[number] = found
        scene.skins[number] = skin._replace(
            bones=[name if bone is None else bone for bone in skin.bones] or [""],
            offsets=skin.offsets if skin.bones else geometry[number : number + 1],
            texture=texture.replace("\\", "/").rpartition("/")[2],
        )
    return scene, surfaces
