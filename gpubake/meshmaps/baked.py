"""What a bake of mesh maps gives, and a project takes."""

from pathlib import Path
from typing import NamedTuple

from gpubake.meshmaps.settings import MeshMapSettings


class MeshMap(NamedTuple):
    mesh: str  # as its file has it
    tile: int  # such as 1001, or 0 without UDIM
    usage: str
    png: bytes
    scale: float  # of a height or curvature map; else, or if that is flat, 0


class BakedMeshMaps(NamedTuple):
    model: Path  # the low mesh's file
    settings: MeshMapSettings
    maps: list[MeshMap]
    warnings: list[str]
    device: str
    meshes: list[str]  # all in the model, baked or not
    inputs: dict[str, str]  # for each usage, a digest of all that such a map would be out of date without
