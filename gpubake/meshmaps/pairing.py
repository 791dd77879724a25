"""Reads the files of a bake, and decides which meshes are its low meshes, its high meshes and its cage.

A low mesh is *projected* on high meshes: rays from its surface find the points of theirs that its texels show. A *cage*
is an optional blown-up copy of the low meshes, from which those rays start.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.cage import match_cage_corners
from gpubake.meshmaps.mesh_names import match_by_name, parse_mesh_name, quote_names
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.read.model_file import read_meshes
from gpubake.meshmaps.surface import bounds_of

_SIMILAR_SIZE_RATIO = 2  # two lengths are similar if they are within this factor of each other


class Pairing(NamedTuple):
    """The meshes of one bake, and which of them go together."""

    all_low_names: list[str]  # of all the low meshes in the file, also those that the bake leaves out
    low: list[InputMesh]  # those that the bake takes; at least one has UVs
    high: list[InputMesh] | None  # None in a self-bake, which measures the low meshes themselves
    # By a low mesh's name, the names of the high meshes that it is projected on. Empty if each is projected on all.
    high_names_by_low: dict[str, tuple[str, ...]]
    cage_corners: NDArray[np.float64] | None  # (triangles, 3, 3): the cage's point for each corner of the `low` meshes


def read_pairing(
    low_path: Path, high_path: Path | None, cage_path: Path | None, chosen_names: Collection[str], match_names: bool
) -> Pairing:
    """Read the meshes of a bake. It takes the low meshes in `chosen_names`, or all if that is empty.

    With `match_names`, a low mesh is projected only on the high meshes that its name matches. If there is then no
    separate high file, the high meshes are those of `low_path` with a name such as `lid_high`.

    Raises `BakeError` if a file cannot be read or used, and `ConfigError` if an option does not fit the files.
    """
    all_low_meshes = read_meshes(low_path)
    high_meshes = None
    if high_path is not None and not _is_same_file(high_path, low_path):
        high_meshes = _read_in_units_of(all_low_meshes, high_path)
    elif match_names:
        high_meshes = [mesh for mesh in all_low_meshes if parse_mesh_name(mesh.name).is_high]
        all_low_meshes = [mesh for mesh in all_low_meshes if not parse_mesh_name(mesh.name).is_high]
    if cage_path and high_meshes is None:
        raise ConfigError("a cage is for projecting on a high mesh, and there is none")

    low_meshes = _choose_meshes(all_low_meshes, chosen_names, low_path)
    with within(str(low_path)):
        if all(mesh.uvs is None for mesh in low_meshes):
            raise BakeError("has no low mesh with texture coordinates; unwrap it, and export it with its UVs")
        partners = match_by_name(low_meshes, high_meshes or []) if match_names else {}

    cage_corners = None
    if cage_path:
        cages = _read_in_units_of(all_low_meshes, cage_path)
        with within(str(cage_path)):
            cage_corners = match_cage_corners(cages, all_low_meshes, low_meshes)

    return Pairing([mesh.name for mesh in all_low_meshes], low_meshes, high_meshes, partners, cage_corners)


def _is_same_file(path: Path, existing_path: Path) -> bool:
    return path.exists() and path.samefile(existing_path)


def _choose_meshes(meshes: Sequence[InputMesh], chosen_names: Collection[str], path: Path) -> list[InputMesh]:
    """The meshes with the chosen names, or all if none is chosen. Raises `ConfigError` for a name that none has."""
    names = [mesh.name for mesh in meshes]
    unknown_names = [name for name in chosen_names if name not in names]
    if unknown_names:
        raise ConfigError(f"{path} has no mesh called {quote_names(unknown_names)}; it has {quote_names(names)}")
    return [mesh for mesh in meshes if not chosen_names or mesh.name in chosen_names]


def _read_in_units_of(low_meshes: Sequence[InputMesh], path: Path) -> list[InputMesh]:
    """Read a high mesh's or a cage's file, and convert it to the low meshes' unit if that makes the sizes agree.

    Blender, for one, writes FBX in centimetres and OBJ in metres. But a file may have no unit or the wrong one, so
    the units alone do not decide.
    """
    meshes = read_meshes(path)
    unit_ratio = meshes[0].metres_per_unit / low_meshes[0].metres_per_unit
    if 1 / _SIMILAR_SIZE_RATIO <= unit_ratio <= _SIMILAR_SIZE_RATIO:
        return meshes

    size = bounds_of(meshes).diagonal
    low_size = bounds_of(low_meshes).diagonal
    if _is_similar(size * unit_ratio, low_size) and not _is_similar(size, low_size):
        return [mesh._replace(points=mesh.points * unit_ratio) for mesh in meshes]
    return meshes


def _is_similar(size: float, other_size: float) -> bool:
    return other_size / _SIMILAR_SIZE_RATIO < size < other_size * _SIMILAR_SIZE_RATIO
