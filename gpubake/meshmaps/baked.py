"""The result of a mesh-map bake: PNG files in memory, and what `write_mesh_maps` needs to put them into a project."""

from pathlib import Path
from typing import NamedTuple

from gpubake.meshmaps.settings import MeshMapSettings


class MeshMap(NamedTuple):
    """One baked picture.

    In a `height` or `curvature` map, a sample s from 0 to 1 stands for (2 s - 1) times `scale`. A height is in the
    model's units, and a curvature in 1 / those units.
    """

    mesh: str  # its set's name: the one given to the bake, or else the low mesh's, or for merged meshes their file's
    tile: int  # the number of its UDIM tile, such as 1001, or 0 without UDIM
    usage: str  # what it shows, such as "ao"
    png: bytes
    scale: float  # 0 for the other usages, and for a map that is flat


class BakedMeshMaps(NamedTuple):
    """All the maps of one bake."""

    model: Path  # the low mesh's file
    settings: MeshMapSettings
    maps: list[MeshMap]  # by mesh, then by tile, then in the order of `settings.maps`
    warnings: list[str]
    device: str  # the name of the device that ran the kernels
    meshes: list[str]  # the names of all the low meshes in the model, baked or not
    inputs: dict[str, str]  # by usage, baked or not: a digest that changes when such a map becomes out of date
