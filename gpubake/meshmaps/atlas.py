"""Decides from the low meshes' UVs which sets of maps there are, and which tiles each set has.

An *atlas* is the UV layout that one set of maps is baked for: that of one mesh, of several merged ones, or of one
material. Without UDIM it has one tile, the square from 0 to 1. With UDIM it has every unit square that the AABB of a
UV triangle reaches. UDIM tiles are numbered row by row, ten to a row:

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

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, ConfigError
from gpubake.kernels.maps.rasterize import INSIDE, sort_into_bands
from gpubake.kernels.maps.tile import allocate_strip, rasterize_strip
from gpubake.meshmaps.read.mesh import (
    FloatArray,
    InputMesh,
    MaterialLabels,
    join_corner_values,
    label_materials,
    uv_areas,
)
from gpubake.meshmaps.read.model_file import unique_names
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.topology import IndexArray, group_by_label, split_groups

MAX_TILES = 100  # in one atlas

_FIRST_UDIM_NUMBER = 1001
_UDIM_COLUMNS = 10
_UDIM_ROWS = 100

# A UV triangle that is thinner than this counts as a line. It is twice the precision of a file with six decimals.
_MIN_UV_THICKNESS = 2e-6

# UVs may reach this far over the edge of a tile without counting as in the next one.
_TILE_EDGE_TOLERANCE = np.float32(5e-4)

# Materials whose UVs overlap in more than this fraction of all that they cover have a texture each.
_MAX_MATERIAL_OVERLAP = 0.15
_OVERLAP_SAMPLES = 128  # along each side of a tile


class UvTile(NamedTuple):
    """A unit square of UV space, which gets one picture for each usage."""

    number: int  # its UDIM number, or 0 without UDIM
    origin: tuple[int, int]  # its lowest u and v


class Atlas(NamedTuple):
    """The triangles and tiles of one set of maps."""

    name: str  # of the set
    triangles: IndexArray  # their indices among those of all low meshes in turn; none that has no area in UV
    tiles: list[UvTile]  # in the order of their numbers
    warnings: list[str]


class ModelAtlases(NamedTuple):
    """A model's atlases, and a warning for each mesh or material that gets none."""

    atlases: list[Atlas]
    warnings: list[str]


class _TileRanges(NamedTuple):
    """The rectangle of tiles that each UV triangle's AABB reaches. Both ends are included, and may be off the grid."""

    first: NDArray[np.int32]  # (triangles, 2): column and row
    last: NDArray[np.int32]  # (triangles, 2)


class _TriangleGroup(NamedTuple):
    """The low triangles that are to get one set."""

    name: str
    triangles: IndexArray


def make_atlases(low_meshes: Sequence[InputMesh], recipe: MeshMapRecipe) -> ModelAtlases:
    """Divide the low meshes into sets as the recipe asks, and make an atlas for each. At least one mesh must have UVs.

    A mesh whose UVs are missing or unusable is left out with a warning. Raises `BakeError` if that leaves no atlas, and
    `ConfigError` if the recipe has one name for several meshes.
    """
    uvs = join_corner_values([mesh.uvs for mesh in low_meshes], low_meshes, width=2)
    mesh_ends = np.cumsum([len(mesh.triangles) for mesh in low_meshes])
    groups = [
        _TriangleGroup(mesh.name, np.arange(end - len(mesh.triangles), end, dtype=np.int32))
        for mesh, end in zip(low_meshes, mesh_ends, strict=True)
        if mesh.uvs is not None
    ]
    if recipe.merge or recipe.sets == "material":
        groups = [_TriangleGroup(recipe.low.stem, np.concatenate([group.triangles for group in groups]))]

    faults: list[tuple[str, str]] = []  # a name, and why it gets no maps
    if recipe.name is not None:
        usable_names = [atlas.name for atlas in _make_usable_atlases(groups, uvs, recipe.udim, faults)]
        if len(usable_names) > 1:
            raise ConfigError(
                f"{recipe.low} gives {len(usable_names)} sets of maps; to name one, add --mesh or --merge"
            )
        groups = [group._replace(name=recipe.name) for group in groups if group.name in usable_names]

    materials = label_materials(low_meshes)
    groups = [part for group in groups for part in _part_by_material(group, materials, uvs, recipe)]
    names = unique_names([group.name for group in groups])
    groups = [group._replace(name=name) for group, name in zip(groups, names, strict=True)]
    atlases = _make_usable_atlases(groups, uvs, recipe.udim, faults)

    faults += [(mesh.name, "it has no texture coordinates") for mesh in low_meshes if mesh.uvs is None]
    return ModelAtlases(atlases, [f"{name} gets no maps: {fault}" for name, fault in faults])


def _part_by_material(
    group: _TriangleGroup, materials: MaterialLabels, uvs: FloatArray, recipe: MeshMapRecipe
) -> list[_TriangleGroup]:
    """A group for each of a group's materials if the recipe calls for that, or else just the group itself."""
    used_labels, used_label_of_triangle = np.unique(materials.labels[group.triangles], return_inverse=True)
    parts = [group.triangles[part] for part in split_groups(group_by_label(used_label_of_triangle.astype(np.int32)))]
    if recipe.sets == "mesh" or (recipe.sets == "auto" and not _overlap(parts, uvs, recipe.udim)):
        return [group]

    prefix = "" if recipe.sets == "material" and recipe.name is None else f"{group.name}_"
    names = [materials.names[label] for label in used_labels]
    return [
        _TriangleGroup(prefix + name if name else group.name, part) for name, part in zip(names, parts, strict=True)
    ]


def _make_usable_atlases(
    groups: Sequence[_TriangleGroup], uvs: FloatArray, udim: bool, faults: list[tuple[str, str]]
) -> list[Atlas]:
    """Make an atlas of each group, or add its name and the reason to `faults`.

    Raises `BakeError` if all groups fail.
    """
    atlases = []
    for group in groups:
        try:
            atlases.append(_make_atlas(group, uvs[group.triangles], udim))
        except BakeError as error:
            faults.append((group.name, str(error)))
    if not atlases:
        name, fault = faults[0]
        raise BakeError(f"the mesh {name!r}: {fault}")
    return atlases


def _overlap(parts: Sequence[IndexArray], uvs: FloatArray, udim: bool) -> bool:
    """Whether some groups of triangles lie so much on one another in UV that they cannot share a picture."""
    if len(parts) < 2:
        return False
    cpu = Cpu()
    strip = allocate_strip(cpu, _OVERLAP_SAMPLES, _OVERLAP_SAMPLES)
    layer_counts: dict[UvTile, NDArray[np.int32]] = {}  # by tile, how many of the groups cover each sample
    for part in parts:
        part_uvs = uvs[part]
        try:
            atlas = _make_atlas(_TriangleGroup("", np.arange(len(part), dtype=np.int32)), part_uvs, udim)
        except BakeError:  # it covers no texel, and is reported with its set
            continue
        for tile in atlas.tiles:
            bands = sort_into_bands(part_uvs, atlas.triangles, tile.origin, _OVERLAP_SAMPLES, _OVERLAP_SAMPLES)
            rasterize_strip(cpu, cpu.upload_args(bands), strip, _OVERLAP_SAMPLES)
            layer_counts[tile] = layer_counts.get(tile, 0) + (strip.distances <= INSIDE).astype(np.int32)

    counts = np.array(list(layer_counts.values()))
    return bool(np.count_nonzero(counts > 1) > _MAX_MATERIAL_OVERLAP * np.count_nonzero(counts))


def _make_atlas(group: _TriangleGroup, uvs: FloatArray, udim: bool) -> Atlas:
    """Make the atlas of a group, whose triangles have these UVs. It warns of those that are left out or cut off.

    Raises `BakeError` if no triangle can be baked, or there are too many tiles.
    """
    name = group.name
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

    warnings = []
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
    return Atlas(name, group.triangles[has_uv_area], tiles, warnings)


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
