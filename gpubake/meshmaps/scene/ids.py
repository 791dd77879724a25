"""Labels the triangles of the high mesh for the id map, and gives each label its colour.

Labels go by name or by place, never by the order in a file, so that a new export keeps its colours. A *shell* is a
connected piece of one mesh.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.srgb import linear_to_srgb
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, label_materials
from gpubake.meshmaps.scene.surface import Surface, triangle_shells
from gpubake.meshmaps.topology import IndexArray, group_by_label, label_rows

_HUE_STEP = np.float32(0.6180339887)  # in turns; steps of the golden ratio keep any number of hues well apart
_SATURATION = np.float32(0.65)
_BRIGHTNESS = np.float32(0.95)

_PLACE_STEP = 0.001237  # in diagonals. Places are rounded to this, which no round number lies at the edge of
_CHANNEL_SHIFTS = np.array([16, 8, 0], np.int32)  # of red, green and blue in a packed colour


class TriangleIds(NamedTuple):
    """What the id map shows."""

    labels: IndexArray  # (triangles,): from 0
    palette: FloatArray  # (3, labels): red, green and blue as they are stored, from 0 to 1


def choose_id_source(meshes: Sequence[InputMesh], wanted: str) -> str:
    """What the ids stand for. "auto" takes the first of materials, objects and shells of which there are several.

    Raises `BakeError` if the meshes lack the colours that are wanted.
    """
    if wanted == "vertex-color" and all(mesh.colors is None for mesh in meshes):
        raise BakeError("has no vertex colours, which --ids vertex-color needs")
    has_material_color = any(one.color for mesh in meshes for one in mesh.material_by_number.values())
    if wanted == "material-color" and not has_material_color:
        raise BakeError("has no material with a colour, which --ids material-color needs; an OBJ has those in its MTL")
    if wanted != "auto":
        return wanted
    if len(label_materials(meshes).names) > 1:
        return "material"
    return "object" if len(meshes) > 1 else "shell"


def _hues(count: int) -> FloatArray:
    """So many colours that are easy to tell apart, as (3, count)."""
    hues = np.arange(count, dtype=np.float32) * _HUE_STEP % 1

    # HSV to RGB. Round the six sectors of the hue circle, each channel fades out for one, stays dim for two, fades in
    # for one and stays bright for two. The offsets say where red, green and blue are in that cycle at the hue 0.
    channel_offsets = np.array([[5], [3], [1]], np.float32)
    sectors = (channel_offsets + 6 * hues) % 6
    dimming = np.minimum(sectors, 4 - sectors).clip(0, 1)
    colors: FloatArray = _BRIGHTNESS * (1 - _SATURATION * dimming)
    return colors


def _object_labels(high: Surface) -> IndexArray:
    """Number the triangles by the sorted names of their meshes."""
    label_by_name = {name: label for label, name in enumerate(sorted(mesh.name for mesh in high.meshes))}
    return np.array([label_by_name[mesh.name] for mesh in high.meshes], np.int32)[high.triangle_meshes]


def _shell_labels(high: Surface) -> IndexArray:
    """Number the shells by the names of their meshes, and then by the corners of their AABBs."""
    objects = _object_labels(high)
    vertices = high.welded.corner_vertices
    if len(high.meshes) > 1:  # undo the welding between meshes, so that two which touch are still two shells
        shells = label_rows(triangle_shells(label_rows(vertices, objects.repeat(3)).labels))
    else:
        shells = label_rows(high.shells)

    corners = group_by_label(shells.labels.repeat(3))
    keys = [objects[shells.first_rows]]
    for coordinates in high.welded.positions.T:
        by_shell = coordinates[vertices[corners.members]]
        keys += [np.rint(end.reduceat(by_shell, corners.starts[:-1]) / _PLACE_STEP) for end in (np.minimum, np.maximum)]
    ranks: IndexArray = np.argsort(np.lexsort(keys[::-1])).astype(np.int32)
    return ranks[shells.labels]


def _packed_srgb(colors: FloatArray) -> IndexArray:
    """Linear (..., 3) colours as integers with a byte of sRGB for each channel."""
    channels = np.rint(255 * linear_to_srgb(colors)).astype(np.int32)
    packed: IndexArray = (channels << _CHANNEL_SHIFTS).sum(axis=-1, dtype=np.int32)
    return packed


def _triangle_colors(mesh: InputMesh, source: str) -> IndexArray:
    """A packed colour for each triangle: its material's, or that of most of its corners, or else white."""
    if source == "vertex-color" and mesh.colors is not None:
        first, second, third = _packed_srgb(mesh.colors).T
        majority: IndexArray = np.where(second == third, second, first)
        return majority

    numbers, number_of_triangle = np.unique(mesh.materials, return_inverse=True)
    colors = [(mesh.material(number).color if source == "material-color" else None) or (1, 1, 1) for number in numbers]
    return _packed_srgb(np.nan_to_num(np.array(colors, np.float32)))[number_of_triangle]


def make_ids(high: Surface, source: str) -> TriangleIds:
    """Label the triangles by a `source` that `choose_id_source` has given."""
    if source.endswith("-color"):
        triangle_colors = np.concatenate([_triangle_colors(mesh, source) for mesh in high.meshes])
        packed, color_labels = np.unique(triangle_colors, return_inverse=True)
        palette = ((packed >> _CHANNEL_SHIFTS[:, None]) & 255) / 255
        return TriangleIds(color_labels.astype(np.int32), palette.astype(np.float32))

    if source == "material":
        labels = label_materials(high.meshes).labels
    else:
        labels = _object_labels(high) if source == "object" else _shell_labels(high)
    return TriangleIds(labels, _hues(int(labels.max()) + 1))
