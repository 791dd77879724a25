"""Describes the meshes of a set for `mesh_view.js`, and its UV outline and missed texels for `map_view.js`.

Each array is a resource of little-endian numbers. Positions are from the centre of the high mesh's AABB, in diagonals
of that. A *corner* is one triangle's use of a vertex, and the *cage* is the shell from which the rays start.
"""

import json
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.png import encode_png
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.scene.cache import SceneCache
from gpubake.meshmaps.survey import ProjectionSurvey
from gpubake.meshmaps.topology import IndexArray, at_next_corner, label_rows, next_corners
from gpubake.web.set_view import Publish

MAX_LOW_TRIANGLES = 500_000

_FIRST_CELLS_PER_DIAGONAL = 1024  # of the finest grid that a high mesh is simplified on
_CELL_GROWTH = 1.4
_MISSED_COLOR = (255, 32, 160, 255)


class LowMeshView(TypedDict):
    """All low meshes of a bake, corner by corner, as float32."""

    positions: str  # (corners, 3)
    normals: str  # (corners, 3)
    tangents: str  # (corners, 4): the last is the sign of the bitangent
    uvs: str  # (corners, 2)
    isInSet: str  # (corners,): 1 if the maps belong on its triangle, and else 0


class HighMeshView(TypedDict):
    """The high meshes of a bake."""

    positions: str  # (vertices, 3) float32
    normals: str | None  # (vertices, 3) int8, from -127 to 127; None if it was simplified, and is to be shaded flat
    indices: str  # (triangles, 3) uint32
    triangleCount: int  # before it was simplified


class MissedTexelsView(TypedDict):
    """The texels whose rays missed the high mesh."""

    picture: str  # a PNG that is clear but for those texels
    count: int
    size: tuple[int, int]  # of the picture, which may have fewer texels than the maps


class ShapeForPage(TypedDict):
    """The geometry of one set. The last three are None if it has no high mesh."""

    low: LowMeshView
    outline: str  # (edges, 2, 2) float32: the UVs at both ends of each edge round a UV chart
    high: HighMeshView | None
    cage: str | None  # (low corners, 3) float32
    missed: MissedTexelsView | None


class _DrawnMesh(NamedTuple):
    positions: FloatArray  # (vertices, 3)
    normals: NDArray[np.int8] | None  # (vertices, 3)
    indices: IndexArray  # (triangles, 3)


def encode_shape(survey: ProjectionSurvey, cache: SceneCache, max_high_triangles: int, publish: Publish) -> bytes:
    """The `ShapeForPage` of a survey, as JSON. `cache` is that of its meshes. Raises `BakeError` if it is too large."""
    triangle_count = len(survey.uvs)
    if triangle_count > MAX_LOW_TRIANGLES:
        raise BakeError(
            f"the low mesh has {triangle_count:,} triangles, and no more than {MAX_LOW_TRIANGLES:,} are shown"
        )

    def publish_array(array: NDArray[Any], dtype: str = "<f4") -> str:
        return publish(array.astype(dtype, copy=False).tobytes())

    low = survey.low
    is_in_set = np.zeros((triangle_count, 3), bool)
    is_in_set[survey.triangles] = True
    view = ShapeForPage(
        low=LowMeshView(
            positions=publish_array(low.mesh.positions[low.mesh.corner_vertices]),
            normals=publish_array(low.mesh.normals),
            tangents=publish_array(np.column_stack([low.tangents.reshape(-1, 3), low.bitangent_signs.repeat(3)])),
            uvs=publish_array(survey.uvs),
            isInSet=publish_array(is_in_set),
        ),
        outline=publish_array(_chart_outline(survey)),
        high=None,
        cage=None if survey.cage_points is None else publish_array(survey.cage_points),
        missed=None if survey.is_missed is None else _describe_missed_texels(survey.is_missed, publish),
    )

    high = survey.high
    if high is not None:
        indexed = cache.get("high view", lambda: _index_mesh(high, max_high_triangles), inputs=max_high_triangles)
        view["high"] = HighMeshView(
            positions=publish_array(indexed.positions),
            normals=None if indexed.normals is None else publish_array(indexed.normals, "i1"),
            indices=publish_array(indexed.indices, "<u4"),
            triangleCount=len(high.corner_vertices) // 3,
        )
    return json.dumps(view).encode()


def encode_missing_shape(reason: str) -> bytes:
    """The JSON that stands in for the `ShapeForPage` of a set whose meshes cannot be shown."""
    return json.dumps({"fault": reason}).encode()


def _describe_missed_texels(is_missed: NDArray[np.bool_], publish: Publish) -> MissedTexelsView:
    height, width = is_missed.shape
    pixels = np.zeros((height, width, 4), np.uint8)
    pixels[is_missed[::-1]] = _MISSED_COLOR  # a picture starts with its top row
    return MissedTexelsView(picture=publish(encode_png(pixels)), count=int(is_missed.sum()), size=(width, height))


def _chart_outline(survey: ProjectionSurvey) -> FloatArray:
    """The edges of the set's triangles that no other of them shares both on the mesh and in UV. (edges, 2, 2)."""
    uvs: FloatArray = survey.uvs[survey.triangles].reshape(-1, 2)
    vertices = survey.low.mesh.corner_vertices.reshape(-1, 3)[survey.triangles].ravel()
    starts = label_rows(vertices, uvs).labels
    ends = at_next_corner(starts)
    edges = label_rows(np.minimum(starts, ends), np.maximum(starts, ends))
    corners = edges.first_rows[np.bincount(edges.labels) == 1]
    return np.stack([uvs[corners], uvs[next_corners(corners)]], axis=1)


def _index_mesh(mesh: WeldedMesh, max_triangles: int) -> _DrawnMesh:
    """A mesh with one normal for each vertex, or a simplified one if it has too many triangles."""
    if len(mesh.corner_vertices) > 3 * max_triangles:
        return _simplify(mesh, max_triangles)

    packed_normals = np.zeros((len(mesh.normals), 4), np.int8)
    packed_normals[:, :3] = np.rint(127 * mesh.normals)
    vertices = label_rows(mesh.corner_vertices, packed_normals.view(np.int32))
    positions = mesh.positions[mesh.corner_vertices[vertices.first_rows]]
    return _DrawnMesh(positions, packed_normals[vertices.first_rows, :3], vertices.labels.reshape(-1, 3))


def _simplify(mesh: WeldedMesh, max_triangles: int) -> _DrawnMesh:
    """Vertex clustering: merge the vertices in each cell of a grid, which grows coarser until few triangles remain."""
    cells_per_diagonal = float(_FIRST_CELLS_PER_DIAGONAL)
    positions = mesh.positions
    triangles = mesh.corner_vertices.reshape(-1, 3)
    while len(triangles) > max_triangles:
        cells = label_rows(np.rint(positions * cells_per_diagonal).astype(np.int32)).labels
        sums = np.column_stack([np.bincount(cells, weights=coordinates) for coordinates in positions.T])
        positions = (sums / np.bincount(cells)[:, None]).astype(np.float32)

        triangles = cells[triangles]
        a, b, c = triangles.T
        triangles = triangles[(a != b) & (b != c) & (c != a)]
        cells_per_diagonal /= _CELL_GROWTH
    return _DrawnMesh(positions, None, triangles)
