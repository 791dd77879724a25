"""Divides the low meshes into sets of maps and their tiles, by their texture coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, join_corner_values
from gpubake.meshmaps.surface import uv_areas

MAX_TILES = 100

_THINNEST = 2e-6  # of a UV triangle: twice what six decimals can tell
_SPILL = np.float32(5e-4)  # how far UVs may reach into the next tile without counting as in it


class Atlas(NamedTuple):
    """What one set of maps is baked for."""

    name: str
    meshes: list[str]
    drawn: NDArray[np.bool_]  # for each of their triangles, whether it has an area in UV
    tiles: dict[int, tuple[int, int]]  # each number's corner


def _tiles(low: NDArray[np.int32], high: NDArray[np.int32]) -> dict[int, tuple[int, int]]:
    """From the first and last column and row that each triangle reaches."""
    spans = np.unique(np.hstack([low.clip(0, (10, 100)), high.clip(-1, (9, 99)) + 1]) @ 101 ** np.arange(4))
    reached = np.zeros((100, 10), bool)
    for u, v, u_end, v_end in spans[:, None] // 101 ** np.arange(4) % 101:
        reached[v:v_end, u:u_end] = True
    if reached.sum() > MAX_TILES:
        raise BakeError(f"its UVs reach {reached.sum()} tiles, past the limit of {MAX_TILES}")
    return {1001 + at: (at % 10, at // 10) for at in np.flatnonzero(reached).tolist()}


def _make_atlas(name: str, meshes: Sequence[InputMesh], udim: bool, warnings: list[str]) -> Atlas:
    uvs: FloatArray = join_corner_values([mesh.uvs for mesh in meshes], meshes, 2)
    a, b, c = uvs.transpose(1, 0, 2)
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    drawn = abs(uv_areas(uvs)) > _THINNEST * np.hypot(*(high - low).T)
    if not drawn.any():
        raise BakeError("all its UV faces are collapsed to lines or points; unwrap it")
    low, high = np.floor(low[drawn] + _SPILL).astype(np.int32), np.floor(high[drawn] - _SPILL).astype(np.int32)
    most, where = ((9, 99), "the UDIM tiles") if udim else ((0, 0), "the square from 0 to 1")
    advice = "" if udim else "; move them in, or for several tiles give --udim"
    tiles = _tiles(low, high) if udim else {0: (0, 0)}
    if not tiles or ((high < 0) | (low > most)).any(axis=1).all():
        raise BakeError(f"all its UVs lie outside {where}{advice}")
    if collapsed := len(drawn) - drawn.sum():
        warnings.append(f"{name}: {collapsed:,} of {len(drawn):,} triangles have no area in UV, and get no texels")
    if outside := ((low < 0) | (high > most)).any(axis=1).sum():
        warnings.append(
            f"{name}: {outside:,} of {len(drawn):,} triangles reach outside {where}, and are cut off{advice}"
        )
    return Atlas(name, [mesh.name for mesh in meshes], drawn, tiles)


def make_atlases(low: Sequence[InputMesh], merged_name: str | None, udim: bool, warnings: list[str]) -> list[Atlas]:
    """One for each mesh with UVs that can be baked, or one for all. Raises `BakeError` if there is none."""
    mapped, atlases, faults = [mesh for mesh in low if mesh.uvs is not None], [], []
    for name, meshes in [(merged_name, mapped)] if merged_name else [(mesh.name, [mesh]) for mesh in mapped]:
        try:
            atlases.append(_make_atlas(name, meshes, udim, warnings))
        except BakeError as error:
            faults.append((name, str(error)))
    if not atlases:
        raise BakeError(f"the mesh {faults[0][0]!r}: {faults[0][1]}")
    faults += [(mesh.name, "it has no texture coordinates") for mesh in low if mesh.uvs is None]
    warnings += [f"{name} gets no maps: {fault}" for name, fault in faults]
    return atlases
