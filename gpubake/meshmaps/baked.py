"""The result of a mesh-map bake: picture files in memory, and what is needed to put them into a project."""

from pathlib import Path
from typing import NamedTuple

from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import MeshMapSettings

FROM_CACHE = "the cache"


class MeshMap(NamedTuple):
    """One baked picture.

    In a `height` or `curvature` map, a sample s from 0 to 1 stands for (2 s - 1) times `scale`. In a `thickness` map it
    stands for s times `depth`. Heights and depths are in the model's units, and curvatures in 1 / those units.
    """

    mesh: str  # its set's name: the one given to the bake, or else that of its mesh, its file or its material
    tile: int  # the number of its UDIM tile, such as 1001, or 0 without UDIM
    usage: str  # what it shows, such as "ao"
    data: bytes  # the file, in the format of the bake's settings
    scale: float = 0  # 0 for the other usages, and for a map that is flat
    depth: float = 0  # likewise

    @property
    def png(self) -> bytes:
        """The file, which is a PNG unless the settings ask for another format."""
        return self.data


class BakedMeshMaps(NamedTuple):
    """All the maps of one bake."""

    recipe: MeshMapRecipe
    maps: list[MeshMap]  # by set, then by tile, then in the order of `settings.maps`
    warnings_by_set: dict[str, list[str]]  # a warning about the whole model is in every set's list
    device: str  # the name of the device that ran the kernels, or FROM_CACHE
    meshes: list[str]  # the names of all the low meshes in the model, baked or not
    inputs: dict[str, str]  # by usage, baked or not: a digest that changes when such a map becomes out of date
    files: dict[Path, str]  # the digest of every file that was read; empty for one that was looked for in vain

    @property
    def settings(self) -> MeshMapSettings:
        """The settings that the maps were baked with."""
        return self.recipe.settings

    @property
    def warnings(self) -> list[str]:
        """The warnings of all sets, each once."""
        return list(dict.fromkeys(warning for warnings in self.warnings_by_set.values() for warning in warnings))
