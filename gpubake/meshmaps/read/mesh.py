"""The mesh that every reader of model files gives, and the steps that the readers share: join, transform and check.

A *point* is a position, which triangles may share. A *corner* is one of a triangle's three uses of a point. Normals,
UVs and tangents are stored by corner, since they can differ between the triangles that meet at a point.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.srgb import srgb_to_linear
from gpubake.meshmaps.read.materials import Material

MAX_TRIANGLES = 50_000_000  # in one file
NO_MATERIAL = -1

_LARGEST_POSITION = 1e30
_LARGEST_UV = 1e6
_LARGEST_DIRECTION = 1e15  # of a component of a normal or tangent, whose square must fit in a float32
_BRIGHTEST_UNIT_COLOR = 2  # a file whose colours go up to 1 may overshoot a little
_WINDING_SAMPLE_TRIANGLES = 2000
_MAX_REVERSED_FRACTION = 0.02  # a sculpt has a few folded triangles, which are not a fault of its export

FloatArray = NDArray[np.float32]


class InputMesh(NamedTuple):
    """A triangle mesh in the world space of its file.

    Normals, UVs and tangents are None if the file gives the mesh none, and zero at the corners that lack them.
    """

    name: str
    points: NDArray[np.float64]  # (points, 3)
    triangles: NDArray[np.int32]  # (triangles, 3) indices of points, anticlockwise as seen from outside
    materials: NDArray[np.int32]  # (triangles,) numbers of the file's materials, or NO_MATERIAL
    normals: FloatArray | None = None  # (triangles, 3, 3)
    uvs: FloatArray | None = None  # (triangles, 3, 2); v = 1 is the top of a picture
    tangents: FloatArray | None = None  # (triangles, 3, 4): x, y, z, and the sign of the bitangent
    metres_per_unit: float = 1  # the length of the file's unit in metres, where the file says
    material_by_number: Mapping[int, Material] = {}  # has at least the numbers in `materials`, but for NO_MATERIAL
    colors: FloatArray | None = None  # (triangles, 3, 3): vertex colours, in linear light
    color_uvs: FloatArray | None = None  # (triangles, 3, 2): those that look up the materials' textures, if not `uvs`

    def material(self, number: int) -> Material:
        """The material with one of the numbers in `materials`. That of NO_MATERIAL has an empty name."""
        return self.material_by_number.get(number, Material(""))


class MaterialLabels(NamedTuple):
    """The materials of some meshes, numbered by name, so that the order in their files does not matter."""

    names: list[str]  # sorted. That of triangles without a material is empty
    labels: NDArray[np.int32]  # (triangles,) of all the meshes in turn: indices into `names`


def label_materials(meshes: Sequence[InputMesh]) -> MaterialLabels:
    """Number the materials that the meshes' triangles have. Those of one name are one, even in different files."""
    used_numbers = [np.unique(mesh.materials) for mesh in meshes]
    used_names = [[mesh.material(n).name for n in numbers] for mesh, numbers in zip(meshes, used_numbers, strict=True)]
    all_names = sorted({name for names in used_names for name in names})
    label_by_name = {name: label for label, name in enumerate(all_names)}

    labels = []
    for mesh, numbers, names in zip(meshes, used_numbers, used_names, strict=True):
        used_labels = np.array([label_by_name[name] for name in names], np.int32)
        labels.append(used_labels[np.searchsorted(numbers, mesh.materials)])
    return MaterialLabels(all_names, np.concatenate(labels))


def check_triangle_count(triangle_count: int) -> None:
    """Raise `BakeError` if a file with so many triangles is past the limit."""
    if triangle_count > MAX_TRIANGLES:
        raise BakeError(f"has more than the limit of {MAX_TRIANGLES:,} triangles")


def gather_by_corner(values: NDArray[Any], indices: NDArray[Any]) -> FloatArray:
    """Look up a row of `values`, (rows, width), for each corner. The result is (triangles, 3, width) float32.

    `indices` has three row numbers for each triangle, either flat or as (triangles, 3).
    """
    return values.astype(np.float32).take(indices.reshape(-1, 3), axis=0)


def vertex_colors_from_srgb(values: NDArray[Any]) -> FloatArray:
    """Decode (rows, 3) sRGB colours. Integers span their type's range. Floats go up to 1, or else to 255."""
    if values.dtype.kind in "iu":
        white = 65535 if values.dtype.itemsize == 2 else 255
    else:
        white = 255 if values.max(initial=0) > _BRIGHTEST_UNIT_COLOR else 1
    return srgb_to_linear(np.nan_to_num(values / white))


def uv_areas(uvs: FloatArray) -> FloatArray:
    """Twice the area of each triangle of the (triangles, 3, 2) `uvs`. It is negative where the UVs are mirrored."""
    u1, v1 = (uvs[:, 1] - uvs[:, 0]).T
    u2, v2 = (uvs[:, 2] - uvs[:, 0]).T
    areas: FloatArray = u1 * v2 - u2 * v1
    return areas


def join_corner_values(parts: Sequence[FloatArray | None], meshes: Sequence[InputMesh], width: int) -> FloatArray:
    """Concatenate the normals, UVs or tangents of several meshes into one (triangles, 3, width) array.

    `parts` has an array for each of `meshes`, or None for a mesh that lacks the attribute. Such a mesh gets zeros.
    """
    filled = [
        np.zeros((len(mesh.triangles), 3, width), np.float32) if part is None else part
        for part, mesh in zip(parts, meshes, strict=True)
    ]
    return np.concatenate(filled)


def join_meshes(name: str, meshes: Sequence[InputMesh]) -> InputMesh:
    """Make one mesh of several, in their order. No points are welded."""
    if len(meshes) == 1:
        return meshes[0]._replace(name=name)

    def join_if_any(parts: Sequence[FloatArray | None], width: int) -> FloatArray | None:
        if all(part is None for part in parts):
            return None
        return join_corner_values(parts, meshes, width)

    triangles = []
    first_point = 0
    for mesh in meshes:
        triangles.append(mesh.triangles + first_point)
        first_point += len(mesh.points)

    colors = None
    if any(mesh.colors is not None for mesh in meshes):  # white tints nothing
        colors = np.concatenate(
            [
                np.ones((len(mesh.triangles), 3, 3), np.float32) if mesh.colors is None else mesh.colors
                for mesh in meshes
            ]
        )

    return InputMesh(
        name,
        points=np.concatenate([mesh.points for mesh in meshes]),
        triangles=np.concatenate(triangles),
        materials=np.concatenate([mesh.materials for mesh in meshes]),
        normals=join_if_any([mesh.normals for mesh in meshes], width=3),
        uvs=join_if_any([mesh.uvs for mesh in meshes], width=2),
        tangents=join_if_any([mesh.tangents for mesh in meshes], width=4),
        material_by_number={number: one for mesh in meshes for number, one in mesh.material_by_number.items()},
        colors=colors,
        color_uvs=join_if_any([mesh.color_uvs for mesh in meshes], width=2),
    )


def _apply_axes(vectors: NDArray[Any], axes: NDArray[Any]) -> NDArray[Any]:
    """`vectors[..., :3] @ axes`, in the vectors' dtype. It is spelt out, as the rounding of `@` depends on the CPU."""
    x_axis, y_axis, z_axis = axes.astype(vectors.dtype)
    product: NDArray[Any] = vectors[..., :1] * x_axis + vectors[..., 1:2] * y_axis + vectors[..., 2:3] * z_axis
    return product


def transform_mesh(mesh: InputMesh, columns: NDArray[np.float64]) -> InputMesh:
    """The mesh after an affine transform. Its normals and tangents are turned, but not made unit length.

    `columns` is (4, 3): what the x, y and z axes become, and then the translation. If the transform mirrors the mesh,
    the triangles are wound the other way, so that their outside stays outside.
    """
    is_identity = (columns == np.eye(4, 3)).all()
    if is_identity:
        return mesh

    axes = columns[:3]
    translation = columns[3]
    # The length of a direction does not matter, so take out a scale that could overflow or underflow a float32.
    direction_axes = axes / (abs(axes).max() or 1)
    # Normals need the inverse transpose. The cofactors are that times the determinant, and need no division.
    cofactors = np.cross(direction_axes[[1, 2, 0]], direction_axes[[2, 0, 1]])
    determinant = (cofactors[0] * direction_axes[0]).sum()
    is_mirrored = determinant < 0
    sign = np.float32(-1 if is_mirrored else 1)
    corner_order = slice(None, None, -1 if is_mirrored else 1)

    mesh = mesh._replace(points=_apply_axes(mesh.points, axes) + translation, triangles=mesh.triangles[:, corner_order])
    if mesh.normals is not None:
        mesh = mesh._replace(normals=_apply_axes(mesh.normals[:, corner_order], cofactors * sign))
    for attribute in ("uvs", "colors", "color_uvs"):
        values = getattr(mesh, attribute)
        if values is not None:
            mesh = mesh._replace(**{attribute: values[:, corner_order]})
    if mesh.tangents is not None:
        tangents = mesh.tangents[:, corner_order]
        bitangent_signs = tangents[..., 3:] * sign
        mesh = mesh._replace(tangents=np.concatenate([_apply_axes(tangents, direction_axes), bitangent_signs], axis=2))
    return mesh


def _opposes_normals(points: NDArray[np.float64], triangles: NDArray[np.int32], normals: FloatArray) -> NDArray[Any]:
    """For each triangle, whether the normals of all three corners point to its back. (triangles,) bool."""
    a, b, c = points[triangles.T]
    fronts = np.cross(b - a, c - a)
    is_opposed: NDArray[Any] = ((normals * fronts[:, None]).sum(axis=2) < 0).all(axis=1)
    return is_opposed


def wind_along_normals(mesh: InputMesh) -> InputMesh:
    """The mesh with those triangles turned round whose normals point to their back, as after a mirrored export.

    Projection and thickness tell outside from inside by the order of a triangle's corners.
    """
    if mesh.normals is None:
        return mesh
    sample = slice(None, None, len(mesh.triangles) // _WINDING_SAMPLE_TRIANGLES + 1)
    if _opposes_normals(mesh.points, mesh.triangles[sample], mesh.normals[sample]).mean() <= _MAX_REVERSED_FRACTION:
        return mesh

    is_reversed = _opposes_normals(mesh.points, mesh.triangles, mesh.normals)
    for attribute in ("triangles", "normals", "uvs", "tangents", "colors", "color_uvs"):
        values = getattr(mesh, attribute)
        if values is not None:
            values = values.copy()
            values[is_reversed] = values[is_reversed, ::-1]
            mesh = mesh._replace(**{attribute: values})
    return mesh


def _is_within(values: NDArray[Any], largest: float) -> bool:
    """Whether no value is NaN or further than `largest` from zero."""
    return bool(-largest <= values.min() <= values.max() <= largest)


def _check_within(values: NDArray[Any], largest: float, subject: str) -> None:
    """Raise `BakeError` for the first value that is NaN or further than `largest` from zero."""
    if not _is_within(values, largest):
        wrong = values[~(abs(values) <= largest)]  # `>` would miss NaN
        raise BakeError(f"{subject} holds {wrong[0]:g}, where a number up to {largest:g} must be; repair the mesh")


def _without_unused_points(mesh: InputMesh) -> InputMesh:
    is_used = np.zeros(len(mesh.points), bool)
    is_used[mesh.triangles] = True
    if is_used.all():
        return mesh
    new_indices = np.cumsum(is_used, dtype=np.int32) - 1
    return mesh._replace(points=mesh.points[is_used], triangles=new_indices[mesh.triangles])


def check_and_clean(mesh: InputMesh) -> InputMesh:
    """Check a mesh that has triangles, and return it without the points that none of them uses.

    A normal or tangent that is NaN or huge is set to zero in place, so that it counts as missing. Raises `BakeError`
    for an index that names no point, and for a position or UV that is NaN or huge.
    """
    if not 0 <= mesh.triangles.min() <= mesh.triangles.max() < len(mesh.points):
        raise BakeError(f"a face names a vertex that is not among its {len(mesh.points):,}")
    mesh = _without_unused_points(mesh)

    _check_within(mesh.points, _LARGEST_POSITION, "a position")
    for uvs in (mesh.uvs, mesh.color_uvs):
        if uvs is not None:
            _check_within(uvs, _LARGEST_UV, "a texture coordinate")

    for directions in (mesh.normals, mesh.tangents):
        if directions is not None and not _is_within(directions, _LARGEST_DIRECTION):
            is_usable = (abs(directions) <= _LARGEST_DIRECTION).all(axis=2)
            directions[~is_usable] = 0
    return mesh
