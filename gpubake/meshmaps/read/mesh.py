"""A mesh as every reader gives it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError

MAX_TRIANGLES = 50_000_000
_LARGEST_POSITION, _LARGEST_UV = 1e30, 1e6

FloatArray = NDArray[np.float32]


class InputMesh(NamedTuple):
    """In its file's world. What is given by corner is (triangles, 3, n), and 0 where the file has nothing."""

    name: str
    points: NDArray[np.float64]  # (points, 3)
    triangles: NDArray[np.int32]  # (triangles, 3), anticlockwise from outside
    materials: NDArray[np.int32]  # by triangle; -1 is none
    normals: FloatArray | None = None
    uvs: FloatArray | None = None  # v = 1 is the top of a picture
    tangents: FloatArray | None = None  # x, y, z, and the sign of the bitangent
    metres: float = 1  # in a unit of its file, if that says


def check_count(triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise BakeError(f"has more than the limit of {MAX_TRIANGLES:,} triangles")


def by_corner(values: NDArray[Any], indices: NDArray[Any]) -> FloatArray:
    return values.astype(np.float32).take(indices.reshape(-1, 3), axis=0)


def joined(parts: Sequence[FloatArray | None], meshes: Sequence[InputMesh], width: int) -> FloatArray:
    """Something that is given by corner, for several meshes."""
    pairs = zip(parts, meshes, strict=True)
    return np.concatenate([np.zeros((len(m.triangles), 3, width), np.float32) if p is None else p for p, m in pairs])


def join(name: str, meshes: Sequence[InputMesh]) -> InputMesh:
    if len(meshes) == 1:
        return meshes[0]._replace(name=name)
    _, points, triangles, materials, *by_corners, _ = zip(*meshes, strict=True)
    firsts = np.cumsum([0, *map(len, points)], dtype=np.int32)
    shifted = np.concatenate([part + first for part, first in zip(triangles, firsts, strict=False)])
    normals, uvs, tangents = (
        joined(parts, meshes, width) if any(part is not None for part in parts) else None
        for parts, width in zip(by_corners, (3, 2, 4), strict=True)
    )
    return InputMesh(name, np.concatenate(points), shifted, np.concatenate(materials), normals, uvs, tangents)


def _times(vectors: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """Not by `@`, whose rounding depends on the processor."""
    rows = matrix.astype(vectors.dtype)
    product: NDArray[Any] = vectors[..., :1] * rows[0] + vectors[..., 1:2] * rows[1] + vectors[..., 2:3] * rows[2]
    return product


def transformed(mesh: InputMesh, columns: NDArray[np.float64]) -> InputMesh:
    """`columns` is (4, 3). A mirror image is wound the other way, so that its outside stays outside."""
    if (columns == np.eye(4, 3)).all():
        return mesh
    turn = columns[:3] / (abs(columns[:3]).max() or 1)
    cofactors = np.cross(turn[[1, 2, 0]], turn[[2, 0, 1]])
    sign = np.float32(-1 if (cofactors[0] * turn[0]).sum() < 0 else 1)
    order = slice(None, None, int(sign))
    normals, uvs, tangents = (
        part if part is None else part[:, order] for part in (mesh.normals, mesh.uvs, mesh.tangents)
    )
    return InputMesh(
        mesh.name,
        _times(mesh.points, columns) + columns[3],
        mesh.triangles[:, order],
        mesh.materials,
        None if normals is None else _times(normals, cofactors * sign),
        uvs,
        None if tangents is None else np.concatenate([_times(tangents, turn), tangents[..., 3:] * sign], axis=2),
    )


def _require_below(values: NDArray[Any], largest: float, what: str) -> None:
    if not -largest <= values.min() <= values.max() <= largest:
        wrong = values[~(abs(values) <= largest)]
        raise BakeError(f"{what} holds {wrong[0]:g}, where a number up to {largest:g} must be; repair the mesh")


def checked(mesh: InputMesh) -> InputMesh:
    """Without the points that no triangle uses. A normal or tangent that is no number counts as missing."""
    if not 0 <= mesh.triangles.min() <= mesh.triangles.max() < len(mesh.points):
        raise BakeError(f"a face names a vertex that is not among its {len(mesh.points):,}")
    used = np.zeros(len(mesh.points), bool)
    used[mesh.triangles] = True
    if not used.all():
        mesh = mesh._replace(points=mesh.points[used], triangles=(np.cumsum(used, dtype=np.int32) - 1)[mesh.triangles])
    _require_below(mesh.points, _LARGEST_POSITION, "a position")
    if mesh.uvs is not None:
        _require_below(mesh.uvs, _LARGEST_UV, "a texture coordinate")
    for part in (mesh.normals, mesh.tangents):
        if part is not None and not -1e15 <= part.min() <= part.max() <= 1e15:
            part[~(abs(part) <= 1e15).all(axis=2)] = 0
    return mesh
