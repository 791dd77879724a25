"""Decides from the low meshes' UVs which sets of maps there are, and which tiles each set has.

An *atlas* is the UV layout that one set of maps is baked for: that of one mesh, or of several merged ones. Without
UDIM it has one tile, the square from 0 to 1. With UDIM it has every unit square that the AABB of a UV triangle
reaches. UDIM tiles are numbered row by row, ten to a row:

    v
    2 +------+------+-   -+------+
      | 1011 | 1012 | ... | 1020 |
    1 +------+------+-   -+------+
      | 1001 | 1002 | ... | 1010 |
    0 +------+------+-   -+------+
      0      1      2     9      10  u
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, join_corner_values
from gpubake.meshmaps.surface import uv_areas

MAX_TILES = 100  # in one atlas

_FIRST_UDIM_NUMBER = 1001
_UDIM_COLUMNS = 10
_UDIM_ROWS = 100

# A UV triangle that is thinner than this counts as a line. It is twice the precision of a file with six decimals.
_MIN_UV_THICKNESS = 2e-6

# UVs may reach this far over the edge of a tile without counting as in the next one.
_TILE_EDGE_TOLERANCE = np.float32(5e-4)


class UvTile(NamedTuple):
    """A unit square of UV space, which gets one picture for each usage."""

    number: int  # its UDIM number, or 0 without UDIM
    origin: tuple[int, int]  # its lowest u and v


class Atlas(NamedTuple):
    """The meshes and tiles of one set of maps."""

    name: str  # of the set
    mesh_names: list[str]
    has_uv_area: NDArray[np.bool_]  # (triangles,) of those meshes in turn; a triangle without area gets no texels
    tiles: list[UvTile]  # in the order of their numbers


class ModelAtlases(NamedTuple):
    """A model's atlases, and the warnings about its UVs."""

    atlases: list[Atlas]
    warnings: list[str]


class _TileRanges(NamedTuple):
    """The rectangle of tiles that each UV triangle's AABB reaches. Both ends are included, and may be off the grid."""

    first: NDArray[np.int32]  # (triangles, 2): column and row
    last: NDArray[np.int32]  # (triangles, 2)


def make_atlases(low_meshes: Sequence[InputMesh], merged_name: str | None, udim: bool) -> ModelAtlases:
    """Make an atlas for each mesh with usable UVs or, given `merged_name`, one of that name for all of them.

    At least one of the meshes must have UVs. A mesh whose UVs are missing or unusable is left out with a warning.
    Raises `BakeError` if that leaves no atlas.
    """
    unwrapped_meshes = [mesh for mesh in low_meshes if mesh.uvs is not None]
    meshes_by_atlas = {mesh.name: [mesh] for mesh in unwrapped_meshes}
    if merged_name:
        meshes_by_atlas = {merged_name: unwrapped_meshes}

    atlases = []
    warnings: list[str] = []
    faults = []  # a name, and why it gets no maps
    for name, meshes in meshes_by_atlas.items():
        try:
            atlases.append(_make_atlas(name, meshes, udim, warnings))
        except BakeError as error:
            faults.append((name, str(error)))

    if not atlases:
        name, fault = faults[0]
        raise BakeError(f"the mesh {name!r}: {fault}")

    faults += [(mesh.name, "it has no texture coordinates") for mesh in low_meshes if mesh.uvs is None]
    warnings += [f"{name} gets no maps: {fault}" for name, fault in faults]
    return ModelAtlases(atlases, warnings)


def _make_atlas(name: str, meshes: Sequence[InputMesh], udim: bool, warnings: list[str]) -> Atlas:
    """Make one atlas of `meshes`, and add to `warnings` if some triangles will be missing from it or cut off.

    Raises `BakeError` if no triangle can be baked, or there are too many tiles.
    """
    uvs = join_corner_values([mesh.uvs for mesh in meshes], meshes, width=2)
    uv_min, uv_max = _triangle_aabbs(uvs)

    # Twice a triangle's area, divided by its length, is its thickness. The AABB's diagonal stands in for the length.
    widths, heights = (uv_max - uv_min).T
    has_uv_area = abs(uv_areas(uvs)) > _MIN_UV_THICKNESS * np.hypot(widths, heights)
    if not has_uv_area.any():
        raise BakeError("all its UV faces are collapsed to lines or points; unwrap it")

    ranges = _TileRanges(
        first=np.floor(uv_min[has_uv_area] + _TILE_EDGE_TOLERANCE).astype(np.int32),
        last=np.floor(uv_max[has_uv_area] - _TILE_EDGE_TOLERANCE).astype(np.int32),
    )
    if udim:
        tiles = _reached_udim_tiles(ranges)
        grid_size = (_UDIM_COLUMNS, _UDIM_ROWS)
        grid_name = "the UDIM tiles"
        advice = ""
    else:
        tiles = [UvTile(number=0, origin=(0, 0))]
        grid_size = (1, 1)
        grid_name = "the square from 0 to 1"
        advice = "; move them in, or for several tiles give --udim"

    is_wholly_outside = ((ranges.last < 0) | (ranges.first >= grid_size)).any(axis=1)
    if not tiles or is_wholly_outside.all():
        raise BakeError(f"all its UVs lie outside {grid_name}{advice}")

    triangle_count = len(uvs)
    collapsed_count = triangle_count - has_uv_area.sum()
    if collapsed_count:
        warnings.append(
            f"{name}: {collapsed_count:,} of {triangle_count:,} triangles have no area in UV, and get no texels"
        )

    cut_off_count = ((ranges.first < 0) | (ranges.last >= grid_size)).any(axis=1).sum()
    if cut_off_count:
        warnings.append(
            f"{name}: {cut_off_count:,} of {triangle_count:,} triangles reach outside {grid_name}, "
            f"and are cut off{advice}"
        )
    return Atlas(name, [mesh.name for mesh in meshes], has_uv_area, tiles)


def _triangle_aabbs(uvs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The least and the greatest u and v of each triangle, each (triangles, 2), from its (triangles, 3, 2) UVs."""
    a, b, c = uvs.transpose(1, 0, 2)  # `uvs.min(axis=1)` is slow over so short an axis
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def _reached_udim_tiles(ranges: _TileRanges) -> list[UvTile]:
    """The UDIM tiles that are in any of the ranges, by number. Raises `BakeError` if there are too many."""
    grid_size = (_UDIM_COLUMNS, _UDIM_ROWS)
    starts = ranges.first.clip(0, grid_size)
    ends = (ranges.last + 1).clip(0, grid_size)

    # There can be millions of triangles, but few distinct rectangles. Those are found fastest as one integer each.
    value_counts = (_UDIM_COLUMNS + 1, _UDIM_ROWS + 1) * 2
    distinct_keys = np.unique(np.ravel_multi_index((*starts.T, *ends.T), value_counts))
    rectangles = np.column_stack(np.unravel_index(distinct_keys, value_counts)).reshape(-1, 2, 2)

    is_reached = np.zeros((_UDIM_ROWS, _UDIM_COLUMNS), bool)
    for (start_column, start_row), (end_column, end_row) in rectangles:
        is_reached[start_row:end_row, start_column:end_column] = True

    tile_count = is_reached.sum()
    if tile_count > MAX_TILES:
        raise BakeError(f"its UVs reach {tile_count} tiles, past the limit of {MAX_TILES}")
    return [
        UvTile(_FIRST_UDIM_NUMBER + row * _UDIM_COLUMNS + column, origin=(column, row))
        for row, column in np.argwhere(is_reached).tolist()
    ]
