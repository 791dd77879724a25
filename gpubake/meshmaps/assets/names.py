"""The names of sets and of their maps' files.

A *set* is the maps of one mesh, and is named after that mesh. A map's *usage* says what it shows, such as `ao`. Its
file is `<set>_<usage>.png`, or `.tif` or `.exr`. With UDIM, each tile is a set of its own: `Barrel.1001`.

A project is shared between systems, so a name follows the rules of Windows everywhere.
"""

import os
import re
from typing import NamedTuple

from gpubake.meshmaps.settings import EXTENSION_BY_FORMAT, USAGES

MAX_SETS_OF_ONE_NAME = 100
_MAX_NAME_BYTES = 120  # in UTF-8; this leaves room for the suffixes within the 255 that file systems allow

_FORBIDDEN_CHARACTER = re.compile(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"^(?i:con|prn|aux|nul|com\d|lpt\d) *(?=\.)")  # reserved, whatever follows the dot


class MeshMapName(NamedTuple):
    """The two parts of the name of a map's file."""

    set: str
    usage: str


def safe_name(mesh_name: str) -> str:
    """A mesh's name made fit for a file: trimmed, cut to length, with `_` for each forbidden character, never empty."""
    allowed = _FORBIDDEN_CHARACTER.sub("_", mesh_name.strip())
    shortened = allowed.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")  # drops a character that the cut splits
    return shortened.strip() or "Mesh"


def candidate_set_names(mesh_name: str) -> list[str]:
    """The names that a mesh's set may have, best first: `Cube`, `Cube_2`, and so on up to `Cube_100`."""
    name = safe_name(mesh_name)
    return [name, *(f"{name}_{number}" for number in range(2, MAX_SETS_OF_ONE_NAME + 1))]


def tile_suffix(tile: int) -> str:
    """What a UDIM tile adds to the name of a set, such as `.1001`. Tile 0 stands for no UDIM, and adds nothing."""
    return f".{tile}" if tile else ""


def file_name(set_name: str, usage: str, extension: str) -> str:
    """The name of a new map's file. A start that Windows takes for a device gets an underscore: `con_.1001_ao.png`."""
    return _WINDOWS_DEVICE.sub(r"\g<0>_", f"{set_name}_{usage}{extension}")


def parse_mesh_map_name(path: str | os.PathLike[str]) -> MeshMapName | None:
    """Split the name `<set>_<usage>.png`, `.tif` or `.exr` at its last underscore. Any folders before it are ignored.

    Returns None for a name of any other form. It is for a reader that has only a name, since a map's sidecar decides.
    """
    stem, dot, extension = os.path.basename(path).rpartition(".")
    if dot + extension.lower() not in EXTENSION_BY_FORMAT.values():
        return None
    set_name, _, usage = stem.rpartition("_")
    if not set_name or usage not in USAGES:
        return None
    return MeshMapName(set_name, usage)
