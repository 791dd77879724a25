"""What differs between the engine revisions that gpubake writes for, and between builds of one revision."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError, UsageError

_CONSTANT = re.compile(rb"constexpr \w+ (\w+_VERSION) *= *(\d+)")
_OPTION = re.compile(r'\b(FO_\w+)\s+"?(\w+)')
_SWITCHES = dict.fromkeys(("ON", "TRUE", "YES"), "1") | dict.fromkeys(("OFF", "FALSE", "NO"), "0")
_MAPS = "BAKED_MAP_FILE_VERSION"  # 0 where maps have no header, and the constant is not there
_SAME_VERSIONS = {
    "SPRITE_RESOURCE_VERSION": 2,
    "SPRITE_INFO_VERSION": 1,
    "MODEL_MESH_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_ARCHIVE_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_RIG_DATA_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_JOINT_REMAP_SCHEMA_VERSION": 1,
    "MODEL_BOUNDS_VERSION": 2,
}
_VERSIONED_IN = {  # where the first header is there, all are
    "Common.h": [*_SAME_VERSIONS, "METADATA_FILE_VERSION", "MODEL_DESCRIPTION_SCHEMA_VERSION", _MAPS],
    "MetadataRegistration.h": ["METADATA_FILE_VERSION"],
    "MapLoader.h": [_MAPS],
}


class Limits(NamedTuple):
    """What is fixed when the engine is compiled. In upper case and after `FO_`, these are its CMake variables."""

    geometry: str = "HEXAGONAL"
    model_max_bones: int = 54
    model_bones_per_vertex: int = 4
    model_layers_count: int = 30
    model_max_textures: int = 8
    render_32bit_index: int = 0
    enable_3d: int = 1
    effect_script_values: int = 16
    effect_max_passes: int = 6

    @property
    def directions(self) -> int:
        return 8 if self.geometry == "SQUARE" else 6


class Profile(NamedTuple):
    name: str
    baker_orders: Mapping[str, int]  # every baker of the engine; those of one order run as listed
    raw_copy_extensions: str  # the default of Baking.RawCopyFileExtensions
    loose_settings: bool  # a setting answers to its name without the group, and its value may be in quotes
    ignores_input_dirs: bool  # the engine's baker knows Baking.IgnoreInputDirs
    direct3d_flavor: str  # of shaders
    pack_extension: str
    sided_folders: bool  # a folder whose name ends in -server, say, keeps its files from the other sides
    envelope_bounds: bool  # it knows Baking.PreciseModelBounds, and checks the whole extent of each model
    overshoots_reversed: bool  # its baker samples a reversed clip beyond its keys
    lean_configs: bool  # a baked config lists the packs, and leaves out the game's settings that the metadata has
    parents_once: bool  # a prototype's ancestor applies only where it is first reached
    shares_strings: bool  # the client's prototypes carry the server's strings too
    fixed_type_texts: bool  # the texts of fixed types are baked
    versions: Mapping[str, int]  # of its formats, by the names of the engine's constants
    declared: Mapping[str, int] = {}  # the same, as the project's own engine sources have them
    limits: Limits = Limits()

    def mismatch(self, constants: Iterable[str]) -> str | None:
        """How the project's engine differs from this profile in one of these versions, if it does."""
        for name in constants:
            declared, written = self.declared.get(name, self.versions[name]), self.versions[name]
            if declared == 0 != written:
                return f"the engine is from before {name}, and gpubake writes version {written}"
            if declared != written:
                return f"the engine's {name} is {declared}, and gpubake writes {written}"
        return None

    @property
    def is_too_old(self) -> bool:
        """Whether the engine is from before any format had a version, so that no change in one can be told."""
        return self.declared.get("SPRITE_RESOURCE_VERSION") == 0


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
        direct3d_flavor="dxbc",
        pack_extension="fores",
        sided_folders=True,
        envelope_bounds=True,
        overshoots_reversed=False,
        lean_configs=True,
        parents_once=True,
        shares_strings=True,
        fixed_type_texts=True,
        versions={**_SAME_VERSIONS, "METADATA_FILE_VERSION": 5, "MODEL_DESCRIPTION_SCHEMA_VERSION": 3, _MAPS: 1},
    ),
    "2026.08": Profile(
        "2026.08",
        {name: order for name, order in _ORDERS.items() if name not in ("Managed", "Audio")},
        "fofnt bmfc fnt acm ogg wav ogv json ini",
        loose_settings=True,
        ignores_input_dirs=False,
        direct3d_flavor="hlsl",
        pack_extension="zip",
        sided_folders=False,
        envelope_bounds=False,
        overshoots_reversed=True,
        lean_configs=False,
        parents_once=False,
        shares_strings=False,
        fixed_type_texts=False,
        versions={**_SAME_VERSIONS, "METADATA_FILE_VERSION": 1, "MODEL_DESCRIPTION_SCHEMA_VERSION": 1, _MAPS: 0},
    ),
}


def _declared_versions(engine: Path) -> dict[str, int]:
    """A format that is older than its version number has 0."""
    headers = list(engine.glob("Source/Common/*.h"))
    found = {name.decode(): int(value) for header in headers for name, value in _CONSTANT.findall(header.read_bytes())}
    present = {header.name for header in headers}
    absent = [name for header, names in _VERSIONED_IN.items() if header in present for name in names]
    return dict.fromkeys(absent, 0) | found


def _limit_value(name: str, text: str) -> str | int | None:
    if name == "FO_GEOMETRY":
        return text if text in ("HEXAGONAL", "SQUARE") else None
    text = _SWITCHES.get(text.upper(), text)
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None


def _read_limits(build_script: Path, overrides: Iterable[tuple[str, str]]) -> Limits:
    """The first plain value that the game's build gives each, unless it is overridden.

    Builds switch 3D on from outside, and files too many do less harm than too few. So that one is not looked for.
    """
    names = {f"FO_{field.upper()}": field for field in Limits._fields}
    limits = Limits()._asdict()
    script = re.sub("#.*", "", build_script.read_text("latin-1")) if build_script.is_file() else ""
    for name, text in reversed(_OPTION.findall(script)):
        if name in names.keys() - {"FO_ENABLE_3D"} and (value := _limit_value(name, text)) is not None:
            limits[names[name]] = value
    for name, text in overrides:
        if name not in names:
            raise UsageError(f"unknown engine limit {name!r}; the limits are {', '.join(names)}")
        if (value := _limit_value(name, text)) is None:
            wanted = "HEXAGONAL or SQUARE" if name == "FO_GEOMETRY" else "a whole number, ON or OFF"
            raise UsageError(f"the engine limit {name} is {text!r}; it must be {wanted}")
        limits[names[name]] = value
    return Limits(**limits)


def choose_profile(name: str | None, folder: Path, engine: Path | None, limits: Iterable[tuple[str, str]]) -> Profile:
    """For the project in `folder`: the profile named, else the one whose versions its engine's sources agree with."""
    try:
        declared = _declared_versions(engine or folder / "Engine")
        chosen_limits = _read_limits(folder / "CMakeLists.txt", limits)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    if engine and not declared:
        raise UsageError(f"{engine} is not the engine's folder: no header in its Source/Common declares a version")
    nearest = max(PROFILES.values(), key=lambda profile: len(profile.versions.items() & declared.items()))
    name = name or os.environ.get("GPUBAKE_ENGINE_PROFILE") or nearest.name
    if name not in PROFILES:
        raise UsageError(f"unknown engine profile {name!r}; the profiles are {' and '.join(PROFILES)}")
    return PROFILES[name]._replace(declared=declared, limits=chosen_limits)
