"""Makes a scene's indexed meshes: equal vertices merged, then ordered for the GPU's caches by meshoptimizer."""

import numpy as np
from meshopt import reorder_mesh
from numpy.typing import NDArray

from gpubake.bakers.model.scene import CornerData, Scene, Skin, attribute, single
from gpubake.errors import BakeError, within
from gpubake.formats.model_mesh import BakedMesh, Node, encode_model_mesh, vertex_type
from gpubake.geometry.distinct_rows import distinct_rows
from gpubake.project.profile import Limits

MAX_BYTES = 1 << 30

_NORMAL_STEPS = 2.0**24
"""Generated normals are rounded so, lest the last bits in which the faces of a plane differ keep vertices apart."""


def _colors(values: NDArray[np.float64], used: NDArray[np.uint32]) -> NDArray[np.uint8]:
    wrong = ~((values >= 0) & (values <= 1))
    if wrong[used].any():
        element = used[wrong[used].any(axis=1).argmax()]
        component = wrong[element].argmax()
        raise BakeError(f"the colour {element}, component {component} is {values[element, component]:g}, not 0 to 1")
    return np.asarray(np.where(wrong, 0, values) * 255 + 0.5, np.uint8)


def _mend_normals(vertices: NDArray[np.void]) -> None:
    """Give each corner whose normal is zero, and so would be drawn black, that of its triangle. Three make one."""
    normals = vertices["normal"]
    lacking = np.flatnonzero((normals[:, 0] == 0) & (normals[:, 1] == 0) & (normals[:, 2] == 0))
    if len(lacking):
        a, b, c = (vertices["position"][lacking // 3 * 3 + corner].astype(float) for corner in range(3))
        facing = np.cross(b - a, c - a)
        length = np.linalg.norm(facing, axis=1, keepdims=True)
        normals[lacking] = facing / np.where(length > 0, length, 1) + 0.0  # a triangle without area is never drawn


def _corner_vertices(skin: Skin, surface: CornerData) -> NDArray[np.void]:
    points = np.zeros(len(skin.positions), vertex_type(skin.slots.shape[1]))
    points["position"], points["weights"], points["slots"] = skin.positions, skin.weights, skin.slots
    vertices = points.view(np.uint32).reshape(len(points), -1).take(surface.points, 0).view(points.dtype)[:, 0]
    for name, size in (("normal", 3), ("tangent", 3), ("bitangent", 3), ("uv", 2), ("color", 4)):
        if name in surface.attributes:
            values, value_of = attribute(surface.attributes, name, size)
            used = value_of[surface.corners]
            if name == "normal" and surface.attributes["generated_normals"]:
                values = np.rint(values * _NORMAL_STEPS) / _NORMAL_STEPS + 0.0  # adding 0 turns -0 into 0
            checked = _colors(values, used) if name == "color" else single(values, f"the {name}", used)
            vertices[name] = checked.take(used, 0)
    _mend_normals(vertices)
    if "uv" in surface.attributes:
        vertices["uv"][:, 1] = 1 - vertices["uv"][:, 1]
        vertices["base_uv"] = vertices["uv"]
    return vertices


def _indexed(skin: Skin, surface: CornerData, limits: Limits) -> tuple[NDArray[np.void], NDArray[np.uint32]]:
    corners = _corner_vertices(skin, surface)
    numbers, firsts = distinct_rows(rows := corners.view(np.uint32).reshape(len(corners), -1))
    if (distinct := len(firsts)) > 0x10000 and not limits.render_32bit_index:
        raise BakeError(f"it has {distinct:,} vertices, past the 65,536 of an engine without FO_RENDER_32BIT_INDEX")
    indices, places, _ = reorder_mesh(numbers, True, False)
    order = np.empty(distinct, np.intp)
    order[places] = firsts
    indices = indices.astype("<u4" if limits.render_32bit_index else "<u2")
    return rows.take(order, 0).view(corners.dtype)[:, 0], indices


def encode_scene(scene: Scene, surfaces: dict[int, CornerData], limits: Limits) -> bytes:
    meshes, indexed, size = {}, {}, 0
    for number, skin in scene.skins.items():
        if id(surface := surfaces[number]) not in indexed:  # nodes may share a mesh
            with within(f"the mesh {scene.names[number]!r}"):
                indexed[id(surface)] = _indexed(skin, surface, limits)
        meshes[number] = mesh = BakedMesh(*indexed[id(surface)], skin.texture, skin.bones, skin.offsets)
        if (size := size + mesh.vertices.nbytes + mesh.indices.nbytes) > MAX_BYTES:
            raise BakeError(f"its baked meshes would be past the limit of {MAX_BYTES:,} bytes")
    rows = zip(scene.names, scene.parents, scene.local, scene.world, strict=True)
    return encode_model_mesh([Node(*row, meshes.get(number)) for number, row in enumerate(rows)])
