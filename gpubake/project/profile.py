"""Engine profiles: the facts that differ between revisions of the engine, and between builds of one revision.

A revision is told by the versions of its file formats, which are constants in its headers, `Source/Common/*.h`. The
limits of a build are CMake variables, which a game sets in its `CMakeLists.txt`. A profile is named after the year
and month of its revision.
"""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError, UsageError
from gpubake.project.options import StoredOptions

_UNVERSIONED = 0  # stands for the version of a format in an engine that has no constant for it yet


class EngineLimits(NamedTuple):
    """What is fixed when the engine is compiled. A field's CMake variable is `FO_` and its name in upper case."""

    geometry: str = "HEXAGONAL"  # of the maps' cells; or SQUARE
    model_max_bones: int = 54
    model_bones_per_vertex: int = 4
    model_layers_count: int = 30
    model_max_textures: int = 8
    render_32bit_index: int = 0  # a switch, 0 or 1
    enable_3d: int = 1  # a switch, 0 or 1
    effect_script_values: int = 16
    effect_max_passes: int = 6
    spark_particles: int = 1  # a switch, 0 or 1
    effekseer_particles: int = 1  # likewise

    @property
    def direction_count(self) -> int:
        """In how many directions a sprite can face."""
        return 8 if self.geometry == "SQUARE" else 6


class EngineProfile(NamedTuple):
    """What gpubake must know of one revision of the engine, and of the project's own copy and build of it."""

    name: str
    baker_orders: Mapping[str, int]  # by the name of each engine baker; bakers of one order run as they are listed
    raw_copy_extensions: str  # the default of Baking.RawCopyFileExtensions
    has_loose_settings: bool  # a setting answers to its name without the group, and its value may be in quotes
    ignores_input_dirs: bool  # the engine's baker knows Baking.IgnoreInputDirs
    direct3d_flavor: str  # the form in which shaders are baked for Direct3D
    pack_extension: str  # of a resource pack's file
    has_side_folders: bool  # a folder whose name ends in -server, say, keeps its files from the other sides
    has_envelope_bounds: bool  # the engine knows Baking.PreciseModelBounds, and checks the whole extent of each model
    overshoots_reversed_clips: bool  # the engine's baker samples a reversed clip beyond its keys
    has_lean_configs: bool  # a baked config lists the packs, and omits game settings that the baked metadata has
    applies_ancestors_once: bool  # a prototype's ancestor applies only where it is first reached
    shares_strings: bool  # the client's file of baked prototypes carries the strings of the server's file too
    bakes_fixed_type_texts: bool  # texts are baked for fixed types too, which have prototypes but no instances
    written_versions: Mapping[str, int]  # of the formats that gpubake writes, by the names of the engine's constants
    declared_versions: Mapping[str, int] = {}  # the versions in the project's own engine sources; empty without those
    limits: EngineLimits = EngineLimits()

    def version_mismatch(self, constants: Iterable[str]) -> str | None:
        """How the project's engine differs from this profile in the first of these format versions that differs.

        Returns None if all agree. A version that the engine's sources do not tell is taken to agree.
        """
        for name in constants:
            written = self.written_versions[name]
            declared = self.declared_versions.get(name, written)
            if declared == written:
                continue
            if declared == _UNVERSIONED:
                return f"the engine is from before {name}, and gpubake writes version {written}"
            return f"the engine's {name} is {declared}, and gpubake writes {written}"
        return None

    @property
    def predates_format_versions(self) -> bool:
        """Whether the engine is from before any format had a version, so that no change in a format can be told."""
        return self.declared_versions.get("SPRITE_RESOURCE_VERSION") == _UNVERSIONED


_BAKER_ORDERS = {
    "Metadata": 1,
    "Config": 2,
    "Managed": 3,
    "RawCopy": 4,
    "Image": 4,
    "Audio": 4,
    "Effect": 4,
    "Text": 4,
    "ModelMesh": 4,
    "AngelScript": 4,
    "Particle": 5,
    "ProtoText": 6,
    "ModelInfo": 6,
    "Proto": 7,
    "Map": 8,
}
LAST_ORDER = max(_BAKER_ORDERS.values())

_VERSIONS_IN_ALL_PROFILES = {
    "SPRITE_RESOURCE_VERSION": 2,
    "SPRITE_INFO_VERSION": 1,
    "MODEL_MESH_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_ARCHIVE_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_RIG_DATA_SCHEMA_VERSION": 1,
    "MODEL_ANIMATION_JOINT_REMAP_SCHEMA_VERSION": 1,
    "MODEL_BOUNDS_VERSION": 2,
}

PROFILES = {  # newest first, since the first wins where the engine's sources do not decide
    "2026.10": EngineProfile(
        name="2026.10",
        baker_orders=_BAKER_ORDERS,
        raw_copy_extensions="fofnt bmfc fnt ogv json ini",
        has_loose_settings=False,
        ignores_input_dirs=True,
        direct3d_flavor="dxbc",
        pack_extension="fores",
        has_side_folders=True,
        has_envelope_bounds=True,
        overshoots_reversed_clips=False,
        has_lean_configs=True,
        applies_ancestors_once=True,
        shares_strings=True,
        bakes_fixed_type_texts=True,
        written_versions={
            **_VERSIONS_IN_ALL_PROFILES,
            "METADATA_FILE_VERSION": 5,
            "MODEL_DESCRIPTION_SCHEMA_VERSION": 3,
            "BAKED_MAP_FILE_VERSION": 1,
        },
    ),
    "2026.08": EngineProfile(
        name="2026.08",
        baker_orders={name: order for name, order in _BAKER_ORDERS.items() if name not in ("Managed", "Audio")},
        raw_copy_extensions="fofnt bmfc fnt acm ogg wav ogv json ini",
        has_loose_settings=True,
        ignores_input_dirs=False,
        direct3d_flavor="hlsl",
        pack_extension="zip",
        has_side_folders=False,
        has_envelope_bounds=False,
        overshoots_reversed_clips=True,
        has_lean_configs=False,
        applies_ancestors_once=False,
        shares_strings=False,
        bakes_fixed_type_texts=False,
        written_versions={
            **_VERSIONS_IN_ALL_PROFILES,
            "METADATA_FILE_VERSION": 1,
            "MODEL_DESCRIPTION_SCHEMA_VERSION": 1,
            "BAKED_MAP_FILE_VERSION": _UNVERSIONED,  # its maps have no header
        },
    ),
}

# If a header is present and no header has one of its constants, the engine is from before that constant.
_CONSTANTS_EXPECTED_WITH_HEADER = {
    "Common.h": list(PROFILES["2026.10"].written_versions),  # where this one is, the sources are taken to be complete
    "MetadataRegistration.h": ["METADATA_FILE_VERSION"],
    "MapLoader.h": ["BAKED_MAP_FILE_VERSION"],
}
_VERSION_CONSTANT = re.compile(rb"constexpr \w+ (\w+_VERSION) *= *(\d+)")

FEATURE_SWITCHES = ("FO_ENABLE_3D", "FO_SPARK_PARTICLES", "FO_EFFEKSEER_PARTICLES")
"""The limits that decide whether a kind of output is baked at all. The engine has them off by default."""

LIMIT_BY_VARIABLE = {f"FO_{field.upper()}": field for field in EngineLimits._fields}
_CMAKE_VARIABLE_AND_VALUE = re.compile(r'\b(FO_\w+)\s+"?(\w+)')
_CMAKE_BOOLEANS = {"ON": 1, "TRUE": 1, "YES": 1, "OFF": 0, "FALSE": 0, "NO": 0}


def _read_declared_versions(engine: Path) -> dict[str, int]:
    """The format versions in the headers of the engine's sources, by constant. It is empty if there are no sources."""
    headers = list(engine.glob("Source/Common/*.h"))
    versions: dict[str, int] = {}
    for header in headers:
        versions |= dict.fromkeys(_CONSTANTS_EXPECTED_WITH_HEADER.get(header.name, ()), _UNVERSIONED)
    for header in headers:
        for name, value in _VERSION_CONSTANT.findall(header.read_bytes()):
            versions[name.decode()] = int(value)
    return versions


def parse_limit(variable: str, text: str) -> str | int | None:
    """The value that `text` gives the limit with that CMake variable, or None if it is no value of that limit."""
    if variable == "FO_GEOMETRY":
        return text if text in ("HEXAGONAL", "SQUARE") else None
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    return _CMAKE_BOOLEANS.get(text.upper())


def variables_in_build_script(build_script: Path) -> dict[str, str]:
    """By the name of each of the engine's variables, the first literal word that follows it in a `CMakeLists.txt`.

    A word that is no value of a limit is passed over for that limit.
    """
    if not build_script.is_file():
        return {}
    without_comments = re.sub("#.*", "", build_script.read_text("latin-1"))
    values: dict[str, str] = {}
    for variable, text in _CMAKE_VARIABLE_AND_VALUE.findall(without_comments):
        if variable not in LIMIT_BY_VARIABLE or parse_limit(variable, text) is not None:
            values.setdefault(variable, text)
    return values


def _limits_in_build_script(build_script: Path) -> dict[str, str | int]:
    """The limits that a game's `CMakeLists.txt` sets, by field of `EngineLimits`.

    The `FEATURE_SWITCHES` are not among them. Builds often switch those on from outside, and too many outputs do less
    harm than too few. `gpubake init` looks at the builds, and stores them.
    """
    variables = variables_in_build_script(build_script)
    limits = variables.keys() & LIMIT_BY_VARIABLE.keys() - set(FEATURE_SWITCHES)
    return _parse_limit_overrides((variable, variables[variable]) for variable in limits)


def _parse_limit_overrides(overrides: Iterable[tuple[str, str]]) -> dict[str, str | int]:
    """By field of `EngineLimits`, the value of each (CMake variable, text). Raises `UsageError` for a bad one."""
    values = {}
    for variable, text in overrides:
        if variable not in LIMIT_BY_VARIABLE:
            raise UsageError(f"unknown engine limit {variable!r}; the limits are {', '.join(LIMIT_BY_VARIABLE)}")
        value = parse_limit(variable, text)
        if value is None:
            expected = "HEXAGONAL or SQUARE" if variable == "FO_GEOMETRY" else "a whole number, ON or OFF"
            raise UsageError(f"the engine limit {variable} is {text!r}; it must be {expected}")
        values[LIMIT_BY_VARIABLE[variable]] = value
    return values


def _nearest_profile(declared: Mapping[str, int]) -> EngineProfile:
    """The profile that agrees with the most of the versions which an engine's sources declare."""
    return max(PROFILES.values(), key=lambda profile: len(profile.written_versions.items() & declared.items()))


def _stored_limits(options: StoredOptions) -> dict[str, str | int]:
    """The limits in a project's options, by field of `EngineLimits`. Raises `ConfigError` for a bad one."""
    try:
        return _parse_limit_overrides(options.engine_limits.items())
    except UsageError as error:
        raise ConfigError(f"{options.file_by_key['engine-limits']}: {error}") from None


def _warn_of_other_limits(stored: Mapping[str, object], given: Mapping[str, object]) -> None:
    """Bakes that differ in a limit undo each other's work, so say how to make them agree."""
    for variable, field in LIMIT_BY_VARIABLE.items():
        if field in stored and given.get(field, stored[field]) != stored[field]:
            logging.getLogger("gpubake").warning(
                "warning: %s is %s for this bake, but the project stores %s; `gpubake init` stores that of your build",
                variable,
                given[field],
                stored[field],
            )


def choose_profile(
    name: str | None, options: StoredOptions, engine: Path | None, limit_overrides: Iterable[tuple[str, str]]
) -> EngineProfile:
    """The engine profile of a project, with the versions and limits of the project's engine filled in.

    The profile is the one called `name`, else the one that the environment's `GPUBAKE_ENGINE_PROFILE` names, else the
    stored one, else the nearest to the engine's sources. Those are in `engine`, else in the stored folder, or else in
    `Engine`. `limit_overrides` are pairs of a CMake variable and its value. Raises `UsageError` for a wrong argument,
    and `ConfigError` for a file that is wrong or unreadable.
    """
    folder = options.folder
    limits = EngineLimits()._asdict()
    try:
        declared = _read_declared_versions(engine or options.path(options.engine_dir) or folder / "Engine")
        limits |= _limits_in_build_script(folder / "CMakeLists.txt")
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    stored_limits = _stored_limits(options)
    given_limits = _parse_limit_overrides(limit_overrides)
    _warn_of_other_limits(stored_limits, given_limits)
    limits |= stored_limits | given_limits
    if engine and not declared:
        raise UsageError(f"{engine} is not the engine's folder: no header in its Source/Common declares a version")

    known_profiles = f"the profiles are {' and '.join(PROFILES)}"
    if options.engine_profile not in ("", *PROFILES):
        place = options.file_by_key["engine-profile"]
        raise ConfigError(f"{place}: unknown engine profile {options.engine_profile!r}; {known_profiles}")
    name = name or os.environ.get("GPUBAKE_ENGINE_PROFILE") or options.engine_profile or _nearest_profile(declared).name
    if name not in PROFILES:
        raise UsageError(f"unknown engine profile {name!r}; {known_profiles}")
    return PROFILES[name]._replace(declared_versions=declared, limits=EngineLimits(**limits))
