"""Reads the files of a bake, and decides which meshes are its low meshes, its high meshes and its cage.

A low mesh is *projected* on high meshes: rays from its surface find the points of theirs that its texels show. A *cage*
is an optional blown-up copy of the low meshes, from which those rays start.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.bounds import bounds_of
from gpubake.meshmaps.cage_file import match_cage_corners
from gpubake.meshmaps.mesh_names import match_by_name, parse_mesh_name, quote_names
from gpubake.meshmaps.read.mesh import InputMesh, wind_along_normals
from gpubake.meshmaps.read.model_file import read_meshes, with_unique_names
from gpubake.meshmaps.read.source import FileDigests, ReadOptions
from gpubake.meshmaps.recipe import MeshMapRecipe

_SIMILAR_SIZE_RATIO = 2  # two lengths are similar if they are within this factor of each other


class Pairing(NamedTuple):
    """The meshes of one bake, and which of them go together."""

    low: list[InputMesh]  # those that the bake takes; at least one has UVs
    high: list[InputMesh] | None = None  # None in a self-bake, which measures the low meshes themselves
    other_low: Sequence[InputMesh] = ()  # the low meshes of the file that the bake leaves out
    # By a low mesh's name, the names of the high meshes that it is projected on. Empty if each is projected on all.
    high_names_by_low: Mapping[str, tuple[str, ...]] = {}
    cage_corners: NDArray[np.float64] | None = None  # (triangles, 3, 3): the cage's point for each corner of `low`
    files: Mapping[Path, str] = {}  # the digest of each file that was read

    @property
    def measured(self) -> list[InputMesh]:
        """The high meshes or, in a self-bake, the low ones."""
        return self.high or self.low


def color_options(recipe: MeshMapRecipe) -> ReadOptions:
    """What a bake needs of the measured meshes besides their shape."""
    wants_textures = "color" in recipe.settings.maps
    wants_colors = wants_textures or ("id" in recipe.settings.maps and recipe.ids.endswith("-color"))
    return ReadOptions(wants_colors=wants_colors, wants_textures=wants_textures)


def read_pairing(recipe: MeshMapRecipe, inside: Path | None = None) -> Pairing:
    """Read the meshes of a bake. With `inside`, a file that lies outside that folder is refused.

    If the recipe matches names but has no separate high file, the high meshes are those of the low file with a name
    such as `lid_high`. Raises `BakeError` if a file cannot be read or used, and `ConfigError` if an option does not fit
    the files.
    """
    digests: FileDigests = {}
    shape_options = ReadOptions(inside=inside)
    high_options = color_options(recipe)._replace(inside=inside)
    has_separate_high = not all(_is_same_file(path, recipe.low) for path in recipe.high)
    low_options = shape_options if has_separate_high else high_options
    low_options = low_options._replace(uv_set=recipe.uv_set, is_udim=recipe.udim, is_low=True)
    all_low_meshes = read_meshes(recipe.low, low_options, digests)

    high_meshes = None
    if has_separate_high:
        by_file = [
            _read_in_units_of(all_low_meshes, path, high_options, digests) for path in dict.fromkeys(recipe.high)
        ]
        high_meshes = with_unique_names([mesh for meshes in by_file for mesh in meshes], default_name="")
    elif recipe.match_names:
        high_meshes = [mesh for mesh in all_low_meshes if parse_mesh_name(mesh.name).is_high]
        all_low_meshes = [mesh for mesh in all_low_meshes if not parse_mesh_name(mesh.name).is_high]
    if recipe.cage and high_meshes is None:
        raise ConfigError("a cage is for projecting on a high mesh, and there is none")

    low_meshes = _choose_meshes(all_low_meshes, recipe.meshes, recipe.low)
    with within(str(recipe.low)):
        if all(mesh.uvs is None for mesh in low_meshes):
            if recipe.uv_set:
                raise BakeError(f"has no low mesh with the UV set {recipe.uv_set}; the first set is 0")
            raise BakeError("has no low mesh with texture coordinates; unwrap it, and export it with its UVs")
        partners = match_by_name(low_meshes, high_meshes or []) if recipe.match_names else {}

    cage_corners = None
    if recipe.cage:
        cages = _read_in_units_of(all_low_meshes, recipe.cage, shape_options, digests)
        with within(str(recipe.cage)):
            cage_corners = match_cage_corners(cages, all_low_meshes, low_meshes)
    else:  # a cage's points are matched by corner, so with one the corners must keep their order
        low_meshes = [wind_along_normals(mesh) for mesh in low_meshes]

    chosen_names = {mesh.name for mesh in low_meshes}
    return Pairing(
        low=low_meshes,
        high=None if high_meshes is None else [wind_along_normals(mesh) for mesh in high_meshes],
        other_low=[wind_along_normals(mesh) for mesh in all_low_meshes if mesh.name not in chosen_names],
        high_names_by_low=partners,
        cage_corners=cage_corners,
        files=digests,
    )


def _is_same_file(path: Path, other_path: Path) -> bool:
    return path.exists() and other_path.exists() and path.samefile(other_path)


def _choose_meshes(meshes: Sequence[InputMesh], chosen_names: Collection[str], path: Path) -> list[InputMesh]:
    """The meshes with the chosen names, or all if none is chosen. Raises `ConfigError` for a name that none has."""
    names = [mesh.name for mesh in meshes]
    unknown_names = [name for name in chosen_names if name not in names]
    if unknown_names:
        raise ConfigError(f"{path} has no mesh called {quote_names(unknown_names)}; it has {quote_names(names)}")
    return [mesh for mesh in meshes if not chosen_names or mesh.name in chosen_names]


def _read_in_units_of(
    low_meshes: Sequence[InputMesh], path: Path, options: ReadOptions, digests: FileDigests
) -> list[InputMesh]:
    """Read a high mesh's or a cage's file, and convert it to the low meshes' unit if that makes the sizes agree.

    Blender, for one, writes FBX in centimetres and OBJ in metres. But a file may have no unit or the wrong one, so
    the units alone do not decide.
    """
    meshes = read_meshes(path, options, digests)
    unit_ratio = meshes[0].metres_per_unit / low_meshes[0].metres_per_unit
    if 1 / _SIMILAR_SIZE_RATIO <= unit_ratio <= _SIMILAR_SIZE_RATIO:
        return meshes

    size = bounds_of(meshes).diagonal
    low_size = bounds_of(low_meshes).diagonal
    # One of several high files may be just a small part, so the sizes need not be alike. The nearer reading is taken.
    if _mismatch(size * unit_ratio, low_size) < _mismatch(size, low_size):
        return [mesh._replace(points=mesh.points * unit_ratio) for mesh in meshes]
    return meshes


def _mismatch(size: float, low_size: float) -> float:
    """How badly a size fits the low meshes'. A part can be smaller than those, but hardly larger."""
    if size > _SIMILAR_SIZE_RATIO * low_size or size == 0:
        return math.inf
    return max(size, low_size) / min(size, low_size)
