"""Finds what gpubake must know to bake a game whole, from its config, its CMake files and its C++. Nothing is run.

What the game's own files say holds for everyone, and is *shared*. What only this user's build says is *local*.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.bakers.registry import BAKERS, added_names
from gpubake.errors import ConfigError
from gpubake.formats.spelling import Spellings
from gpubake.project.loading import Project
from gpubake.project.profile import (
    FEATURE_SWITCHES,
    LIMIT_BY_VARIABLE,
    EngineLimits,
    parse_limit,
    variables_in_build_script,
)
from gpubake.project.stored_engine import find_program

_MAX_BUILD_DEPTH = 3  # of a build's folder below the game's, as in `out/build/x64`
_MAX_SOURCE_DEPTH = 4
_CPP_SUFFIXES = (".h", ".hpp", ".cpp", ".cc", ".cxx")

_ENGINE_INCLUDE = re.compile(r'^[^#\n]*?include\s*\(\s*"?(?:\$\{\w+\}/)?([^"$()\n]+)/BuildTools/Init\.cmake', re.M)
_CACHE_VARIABLE = re.compile(r"^(\w+):\w+=(.*?)\r?$", re.MULTILINE)

# How a baker's C++ picks its sources, and how it could open one with another extension.
_EXTENSION_TEST = re.compile(r'(?:get_file_extension\(\)\s*[!=]=|FilterFiles\()\s*"(\w+)"')
_ANY_EXTENSION_USE = re.compile(r"get_file_extension\(|FilterFiles\(")
_TARGET_EXTENSION = "strex(target_path).get_file_extension()"  # of the one file asked for; it picks no source
_OTHER_FILE_LOOKUP = re.compile(r"FindFileBy\w+\((?!target_path\))|ReadFile|fs_read|fstream|fopen")


class FoundOptions(NamedTuple):
    """Values by the keys of `gpubake.toml`, and remarks for the user."""

    shared: dict[str, Any]
    local: dict[str, Any]
    remarks: list[str]


def path_as_option(path: Path, folder: Path) -> str:
    """A path as an option has it: from the project's folder if it lies inside, and else absolute."""
    absolute = Path(os.path.abspath(path))
    base = os.path.abspath(folder)
    return (absolute.relative_to(base) if absolute.is_relative_to(base) else absolute).as_posix()


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except OSError:
        return ""


def _walk(folder: Path, max_depth: int, left_out: set[str]) -> Iterator[Path]:
    """Yield the files of a folder and of some levels below. `left_out` has the absolute paths of folders to skip."""
    for parent, subfolders, names in os.walk(folder):
        yield from (Path(parent, name) for name in sorted(names))
        is_deepest = len(Path(parent).relative_to(folder).parts) >= max_depth
        is_build = "CMakeCache.txt" in names and Path(parent) != folder
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not (is_deepest or is_build or name.startswith(".") or os.path.abspath(Path(parent, name)) in left_out)
        ]


def find_engine_folder(folder: Path) -> Path | None:
    """The engine's sources: where the game's `CMakeLists.txt` takes them from, or else in a folder near the top."""
    included = _ENGINE_INCLUDE.findall(_read_text(folder / "CMakeLists.txt"))
    headers = [folder / name / "Source/Common/Common.h" for name in (*included, "Engine")]
    for pattern in ("*", "*/*"):
        headers += sorted(folder.glob(f"{pattern}/Source/Common/Common.h"))
    return next((header.parents[2] for header in headers if header.is_file()), None)


def _latest_build(folder: Path, left_out: set[str]) -> dict[str, str]:
    """The variables of the game's most recently configured build, if it has one in its folder."""
    caches = [path for path in _walk(folder, _MAX_BUILD_DEPTH, left_out) if path.name == "CMakeCache.txt"]
    for cache in sorted(caches, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        variables = dict(_CACHE_VARIABLE.findall(_read_text(cache)))
        if os.path.realpath(variables.get("CMAKE_HOME_DIRECTORY") or "/") == os.path.realpath(folder):
            return variables
    return {}


def _add_limits(found: FoundOptions, script: Mapping[str, str], build: Mapping[str, str]) -> None:
    """Every bake reads the limits in `CMakeLists.txt` itself, but for the switches. A build may override any."""
    is_games_script = "FO_MAIN_CONFIG" in script
    shared = {name: script.get(name, "OFF") for name in FEATURE_SWITCHES if name in script or is_games_script}
    if shared:
        found.shared["engine-limits"] = shared

    for variable, field in LIMIT_BY_VARIABLE.items():
        written = shared.get(variable, script.get(variable))
        usual = getattr(EngineLimits(), field) if written is None else parse_limit(variable, written)
        if parse_limit(variable, build.get(variable, "")) not in (None, usual):
            found.local.setdefault("engine-limits", {})[variable] = build[variable]


def _games_own_bakers(project: Project) -> list[str]:
    """The bakers that the packs list, and that neither the engine nor a Python package has."""
    known = [*project.profile.baker_orders, *BAKERS, *added_names()]
    return list(dict.fromkeys(name for pack in project.packs for name in pack.bakers if name not in known))


def _extensions_in_source(code: str) -> list[str]:
    """The extensions of the files that a baker's C++ reads. Empty unless it plainly reads no others."""
    code = code.replace(_TARGET_EXTENSION, "")
    extensions = _EXTENSION_TEST.findall(code)
    is_plain = len(extensions) == len(_ANY_EXTENSION_USE.findall(code)) and not _OTHER_FILE_LOOKUP.search(code)
    return sorted(set(extensions)) if is_plain else []


def _add_own_bakers(found: FoundOptions, project: Project, left_out: set[str]) -> None:
    names = _games_own_bakers(project)
    if not names:
        return
    found.shared["hand-over"] = names
    code_by_unit: dict[Path, str] = {}  # a header and its source file together
    for path in _walk(project.settings.folders.project, _MAX_SOURCE_DEPTH, left_out):
        if path.suffix in _CPP_SUFFIXES:
            code_by_unit[path.with_suffix("")] = code_by_unit.get(path.with_suffix(""), "") + _read_text(path)

    engine_bakers = Spellings(project.profile.baker_orders)
    for name in names:
        units = [code for code in code_by_unit.values() if f'"{name}"' in code and "BaseBaker" in code]
        typo = engine_bakers.letter_case_fault(name) or engine_bakers.typo_fault(name)
        if typo and not units:
            raise ConfigError(f"{project.path}: {typo}")
        extensions = _extensions_in_source("".join(units))
        if extensions:
            found.shared.setdefault("extensions", {})[name] = extensions
        else:
            found.remarks.append(
                f"Any edit in its pack starts the {name} baker. Under [extensions], say what it reads."
            )


def _add_engine_baker(found: FoundOptions, folder: Path, script: Mapping[str, str], build: Mapping[str, str]) -> None:
    """The engine puts its programs under `Binaries` in the build's output path, in a folder for each platform."""
    dev_name = script.get("FO_DEV_NAME")
    pattern = f"Binaries/Baker-*/{dev_name or '*'}_Baker"
    program = find_program(folder, pattern)
    if dev_name or program:
        found.shared["engine-baker"] = pattern

    output_root = path_as_option(folder / build.get("FO_OUTPUT_PATH", "."), folder)
    if output_root != ".":
        found.local["output-root"] = output_root
        found.local["engine-baker"] = f"{output_root}/{pattern}"
    elif program is None:
        elsewhere = (find_program(folder, f"{'*/' * depth}{dev_name or '*'}_Baker") for depth in range(5))
        program = next(filter(None, elsewhere), None)
        if program:
            found.local["engine-baker"] = path_as_option(program, folder)


def discover_options(project: Project) -> FoundOptions:
    """The options that a project's tree shows. Raises `ConfigError` for a baker whose name looks like a typo."""
    folders = project.settings.folders
    found = FoundOptions({}, {}, [])
    if not project.config:
        return found
    engine = path_as_option(folders.engine, folders.project)
    if engine != "Engine":
        (found.local if Path(engine).is_absolute() else found.shared)["engine-dir"] = engine
    if not project.profile.declared_versions:
        found.remarks.append("The engine's sources were not found. Give --engine-dir if the game has scripts or maps.")

    left_out = {os.path.abspath(path) for path in (folders.engine, project.output)}
    script = variables_in_build_script(folders.project / "CMakeLists.txt")
    build = _latest_build(folders.project, left_out)
    _add_engine_baker(found, folders.project, script, build)
    _add_own_bakers(found, project, left_out)
    _add_limits(found, script, build)
    return found
