"""A recipe is all that decides a set of mesh maps besides the content of its files: their paths, and its options."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.version import __version__

CHOICES_BY_OPTION = {
    "sets": ("auto", "mesh", "material"),
    "ids": ("auto", "material", "object", "shell", "vertex-color", "material-color"),
    "occluders": ("all", "own"),
    "ground": ("none", "x", "y", "z"),
}

_BAKING_PACKAGES = ("meshmaps", "fbx", "geometry", "formats")  # besides the kernels


class MeshMapRecipe(NamedTuple):
    """What one bake of mesh maps is asked to make: the arguments of `gpubake.bake_mesh_maps` that decide its maps."""

    low: Path  # the file of the low meshes
    high: tuple[Path, ...] = ()  # the files of the high meshes
    settings: MeshMapSettings = MeshMapSettings()
    cage: Path | None = None  # the file of a blown-up copy of the low meshes, from which the rays start
    meshes: tuple[str, ...] = ()  # the names of the low meshes to take; empty for all
    merge: bool = False  # the low meshes share their UV space, and so their sets
    name: str | None = None  # for the set, if there is only one
    match_names: bool = False  # project `lid_low` only on `lid_high`
    udim: bool = False  # bake every UDIM tile that the UVs reach, and not only the square from 0 to 1
    uv_set: int | None = None  # counted from 0; None for the one that the materials use, or else the first
    sets: str = "auto"  # whether each "mesh" or each "material" gets a set; "auto" parts materials whose UVs overlap
    ids: str = "auto"  # what the colours of the id map stand for
    occluders: str = "all"  # with "own", a part is shaded only by itself
    ground: str = "none"  # the axis that points up from a floor under the high mesh

    @property
    def is_projected(self) -> bool:
        """Whether there are high meshes, in files of their own or beside the low ones."""
        return bool(self.high) or self.match_names

    def check(self) -> None:
        """Raise `ConfigError` for an option whose value is not allowed."""
        for name, choices in CHOICES_BY_OPTION.items():
            if getattr(self, name) not in choices:
                raise ConfigError(f"{name} is {getattr(self, name)!r}; it must be one of {', '.join(choices)}")
        if self.uv_set is not None and not (type(self.uv_set) is int and self.uv_set >= 0):
            raise ConfigError(f"the UV set is {self.uv_set!r}; it must be a whole number from 0 up")


@cache
def baker_identity() -> str:
    """gpubake's version and a digest of the code that bakes mesh maps. Equal identities give equal maps."""
    import gpubake.kernels
    from gpubake.files.code_digest import digest_of_folders

    package = Path(__file__).parent.parent
    folders = [*(str(package / name) for name in _BAKING_PACKAGES), gpubake.kernels.__path__[0]]
    return f"{__version__}+{digest_of_folders(folders)[:12]}"
