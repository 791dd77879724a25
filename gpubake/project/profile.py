"""What differs between the engine revisions that gpubake writes for, and between builds of one revision."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError

_CONSTANT = re.compile(rb"constexpr \w+ (\w+_VERSION) *= *(\d+)")
_GEOMETRY = re.compile(rb'^[^#\n]*\bFO_GEOMETRY\s+"?(HEXAGONAL|SQUARE)', re.MULTILINE)
_SAME_VERSIONS = {"SPRITE_RESOURCE_VERSION": 2, "SPRITE_INFO_VERSION": 1}


class Limits(NamedTuple):
    """What is fixed when the engine is compiled. In upper case and after `FO_`, these are its CMake variables."""

    geometry: str = "HEXAGONAL"
    model_max_bones: int = 54
    model_bones_per_vertex: int = 4
    model_layers_count: int = 30
    model_max_textures: int = 8
    render_32bit_index: int = 0

    @property
    def directions(self) -> int:
        return 8 if self.geometry == "SQUARE" else 6


class Profile(NamedTuple):
    name: str
    baker_orders: Mapping[str, int]  # every baker of the engine; those of one order run as listed
    raw_copy_extensions: str  # the default of Baking.RawCopyFileExtensions
    loose_settings: bool  # a setting answers to its name without the group, and its value may be in quotes
    ignores_input_dirs: bool  # the engine's baker knows Baking.IgnoreInputDirs
    versions: Mapping[str, int]  # of its formats, by the names of the engine's constants
    declared: Mapping[str, int] = {}  # the same, as the project's own engine sources have them
    limits: Limits = Limits()

    def mismatch(self, constants: Iterable[str]) -> str | None:
        """How the project's engine differs from this profile in one of these versions, if it does."""
        for name in constants:
            if self.declared.get(name, self.versions[name]) != self.versions[name]:
                return f"the engine's {name} is {self.declared[name]}, and gpubake writes {self.versions[name]}"
        return None


_ORDERS = {
    "Metadata": 1, "Config": 2, "Managed": 3, "RawCopy": 4, "Image": 4, "Audio": 4, "Effect": 4, "Text": 4,
    "ModelMesh": 4, "AngelScript": 4, "Particle": 5, "ProtoText": 6, "ModelInfo": 6, "Proto": 7, "Map": 8,
}  # fmt: skip
LAST_ORDER = max(_ORDERS.values())

PROFILES = {
    "2026.10": Profile(
        "2026.10",
        _ORDERS,
        "fofnt bmfc fnt ogv json ini",
        loose_settings=False,
        ignores_input_dirs=True,
        versions={**_SAME_VERSIONS, "METADATA_FILE_VERSION": 5, "MODEL_DESCRIPTION_SCHEMA_VERSION": 3},
    ),
    "2026.08": Profile(
        "2026.08",
        {name: order for name, order in _ORDERS.items() if name not in ("Managed", "Audio")},
        "fofnt bmfc fnt acm ogg wav ogv json ini",
        loose_settings=True,
        ignores_input_dirs=False,
        versions={**_SAME_VERSIONS, "METADATA_FILE_VERSION": 1, "MODEL_DESCRIPTION_SCHEMA_VERSION": 1},
    ),
}


def _declared_versions(engine: Path) -> dict[str, int]:
    headers = engine.glob("Source/Common/*.h")
    return {name.decode(): int(value) for header in headers for name, value in _CONSTANT.findall(header.read_bytes())}


def _read_limits(build_script: Path, overrides: Iterable[tuple[str, str]]) -> Limits:
    names = {f"FO_{field.upper()}": field for field in Limits._fields}
    limits = Limits()._asdict()
    if build_script.is_file() and (geometry := _GEOMETRY.search(build_script.read_bytes())):
        limits["geometry"] = geometry[1].decode()
    for name, value in overrides:
        if name not in names:
            raise ConfigError(f"unknown engine limit {name!r}; the limits are {', '.join(names)}")
        if not re.fullmatch("HEXAGONAL|SQUARE" if name == "FO_GEOMETRY" else "[0-9]{1,9}", value):
            wanted = "HEXAGONAL or SQUARE" if name == "FO_GEOMETRY" else "a whole number"
            raise ConfigError(f"the engine limit {name} is {value!r}; it must be {wanted}")
        limits[names[name]] = int(value) if value.isdecimal() else value
    return Limits(**limits)


def choose_profile(name: str | None, folder: Path, engine: Path | None, limits: Iterable[tuple[str, str]]) -> Profile:
    """For the project in `folder`: the profile named, else the one whose versions its engine's sources agree with."""
    try:
        declared = _declared_versions(engine or folder / "Engine")
        chosen_limits = _read_limits(folder / "CMakeLists.txt", limits)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    if engine and not declared:
        raise ConfigError(f"{engine} is not the engine's folder: no header in its Source/Common declares a version")
    nearest = max(PROFILES.values(), key=lambda profile: len(profile.versions.items() & declared.items()))
    name = name or os.environ.get("GPUBAKE_ENGINE_PROFILE") or nearest.name
    if name not in PROFILES:
        raise ConfigError(f"unknown engine profile {name!r}; the profiles are {' and '.join(PROFILES)}")
    return PROFILES[name]._replace(declared=declared, limits=chosen_limits)
