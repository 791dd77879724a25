"""Finds and reads the native (C++) sources whose tags the engine's build would read.

A *tag* is a `///@` comment that declares something to the scripts, such as an enum, a property or a setting. All that
the C++ sources declare is called the *built-ins*.

CMake is not run. Its scripts are searched for three commands, whatever conditions surround them:

    AppendList(FO_SOURCE_META_FILES <path>...)      the engine's sources, in its `SOURCE_LIST`
    AddEngineSources(<role> <pattern> ...)          the game's sources, in its `CMakeLists.txt`;
    AddEngineSource(<role> <pattern>...)            this form has one role for all its patterns
    include(<script>)                               another script of the game, which is searched too

`glob` is imported only for a game that has native sources, so that other bakes start sooner.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.stamps import read_file

SOURCE_LIST = "BuildTools/cmake/stages/EngineSources.cmake"
"""The script in which the engine lists its sources, as a path inside the engine's folder."""

_CMAKE_COMMENT = r"(?s:#\[\[.*?\]\])|#.*"
_CMAKE_ARGUMENT = r'"[^"]*"|\S+'
_PROJECT_FOLDER_VARIABLE = r"\$\{(CMAKE_SOURCE_DIR|PROJECT_SOURCE_DIR|FO_CONTRIBUTION_DIR)\}"
_SCRIPT_FOLDER_VARIABLE = r"\$\{CMAKE_CURRENT_(LIST|SOURCE)_DIR\}"


class NativeSources(NamedTuple):
    """The content of the files that decide the built-ins. Each of the last three is empty if its file is missing."""

    tagged: dict[str, bytes]  # the files with tags, by path, in the build's order, which numbers the properties
    engine_base: bytes  # EngineBase.cpp, which gives an entity of the scripts its first properties
    metadata_baker: bytes  # MetadataBaker.cpp, which shows the form of a migration rule
    settings: bytes  # Settings.cpp, which names the settings that the engine sets itself


def has_engine_sources(engine: Path) -> bool:
    """Whether this folder holds the engine's sources."""
    return os.path.isfile(engine / SOURCE_LIST)


def read_native_sources(engine: Path, project: Path) -> NativeSources:
    """Read the native sources of the engine and the game in these two folders.

    Raises `BakeError` if a listed file cannot be read, or if only CMake could tell which files are listed.
    """
    paths = [*_engine_source_paths(engine), *_game_source_paths(project, engine)]
    # The build reads each file once, in the order of the absolute paths.
    by_absolute_path = {os.path.abspath(path).replace(os.sep, "/"): path for path in paths}
    return NativeSources(
        tagged={path: _read(path) for _, path in sorted(by_absolute_path.items())},
        engine_base=_read_if_present(engine / "Source/Common/EngineBase.cpp"),
        metadata_baker=_read_if_present(engine / "Source/Tools/MetadataBaker.cpp"),
        settings=_read_if_present(engine / "Source/Common/Settings.cpp"),
    )


def _engine_source_paths(engine: Path) -> Iterator[str]:
    """Yield the paths that the engine's build lists as having tags."""
    script = engine / SOURCE_LIST
    path_lists = [
        arguments[1:]
        for _, arguments in _cmake_calls(script, "AppendList")
        if arguments[:1] == ["FO_SOURCE_META_FILES"]
    ]
    if not path_lists:
        raise BakeError(f"{script}: does not list FO_SOURCE_META_FILES")

    for paths in path_lists:
        for path in paths:
            relative_path = path.removeprefix("${FO_ENGINE_ROOT}/")
            _refuse_variables(script, relative_path)
            yield f"{engine}/{relative_path}"


def _game_source_paths(project: Path, engine: Path) -> Iterator[str]:
    """Yield the paths that the game's `CMakeLists.txt` adds, itself or through the game's scripts that it includes."""
    pending = [project / "CMakeLists.txt"]
    skipped = {os.path.realpath(engine)}  # real paths: the engine's whole folder, and each script once it is read
    while pending:
        script = pending.pop()
        real_path = Path(os.path.realpath(script))
        is_skipped = any(str(path) in skipped for path in (real_path, *real_path.parents))
        if is_skipped or not os.path.isfile(real_path):
            continue
        skipped.add(str(real_path))

        for command, arguments in _cmake_calls(script, "AddEngineSources?|include"):
            if command != "include":
                yield from _added_source_paths(project, script, command, arguments)
            elif arguments:
                pending.append(_included_script(project, script, arguments[0]))


def _included_script(project: Path, script: Path, argument: str) -> Path:
    """The path that `include(<argument>)` in `script` names. With an unknown variable it names no existing file."""
    folder = script.parent if re.match(_SCRIPT_FOLDER_VARIABLE, argument) else project
    return folder / re.sub(f"^({_SCRIPT_FOLDER_VARIABLE}|{_PROJECT_FOLDER_VARIABLE})/", "", argument)


def _added_source_paths(project: Path, script: Path, command: str, arguments: list[str]) -> Iterator[str]:
    """Yield the existing files that one call of `AddEngineSources` or `AddEngineSource` matches."""
    from glob import glob

    for argument in arguments:
        _refuse_variables(script, argument)

    has_role_before_each_pattern = command == "addenginesources"
    patterns = arguments[1::2] if has_role_before_each_pattern else arguments[1:]
    for pattern in patterns:
        for relative_path in glob(pattern, root_dir=project):
            path = str(project / relative_path)
            if os.path.isfile(path):
                yield path


def _cmake_calls(script: Path, command_pattern: str) -> Iterator[tuple[str, list[str]]]:
    """Yield a script's calls of the commands that match a pattern: the command in lower case, and its arguments."""
    text = re.sub(_CMAKE_COMMENT, "", _read(script).decode("utf-8-sig", "surrogateescape"))
    for command, arguments in re.findall(rf"(?im)^[ \t]*+({command_pattern})[ \t]*+\(([^()]*+)\)", text):
        yield command.lower(), [argument.strip('"') for argument in re.findall(_CMAKE_ARGUMENT, arguments)]


def _refuse_variables(script: Path, path: str) -> None:
    if "$" in path:
        raise BakeError(f"{script}: only CMake could tell which sources {path} names; write the path out")


def _read(path: str | Path) -> bytes:
    try:
        return read_file(os.fspath(path))
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


def _read_if_present(path: Path) -> bytes:
    return _read(path) if os.path.isfile(path) else b""
