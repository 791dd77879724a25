"""The names of sets and of their files."""

import re

from gpubake.meshmaps.settings import USAGES

MOST_SETS = 100
"""Of one name."""

_ILLEGAL = re.compile(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|\ud800-\udfff]')  # on any system, since a project is shared
_DEVICE = re.compile(r"^(?i:con|prn|aux|nul|com\d|lpt\d) *(?=\.)")  # Windows reserves these, whatever follows the dot
_LONGEST = 120  # bytes


def safe_name(mesh: str) -> str:
    return _ILLEGAL.sub("_", mesh.strip()).encode()[:_LONGEST].decode(errors="ignore").strip() or "Mesh"


def candidates(mesh: str) -> list[str]:
    name = safe_name(mesh)
    return [name, *(f"{name}_{number}" for number in range(2, MOST_SETS + 1))]


def tile_name(name: str, tile: int) -> str:
    return f"{name}.{tile}" if tile else name


def file_name(set_name: str, usage: str) -> str:
    return _DEVICE.sub(r"\g<0>_", f"{set_name}_{usage}.png")


def parse_file_name(name: str) -> tuple[str, str] | None:
    """The set and the usage. It is split at the last underscore."""
    stem, _, usage = name[:-4].rpartition("_")
    return (stem, usage) if name.lower().endswith(".png") and stem and usage in USAGES else None
