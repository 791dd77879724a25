"""Finds the native sources whose tags the engine's build reads: those that it lists, and those that the game adds."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.stamps import read_file

SOURCE_LIST = "BuildTools/cmake/stages/EngineSources.cmake"

_PROJECT_ROOT = r"\$\{(CMAKE_SOURCE_DIR|PROJECT_SOURCE_DIR|FO_CONTRIBUTION_DIR)\}"
_THIS_FOLDER = r"\$\{CMAKE_CURRENT_(LIST|SOURCE)_DIR\}"


class Natives(NamedTuple):
    tagged: dict[str, bytes]  # by path, in the order of the build, which numbers the properties
    registry: bytes  # the code that gives properties to an entity of the scripts
    baker: bytes  # the engine's own Metadata baker; like those round it, empty if it is not there
    settings: bytes  # the code that names the settings which the engine gives itself


def has_sources(engine: Path) -> bool:
    return os.path.isfile(engine / SOURCE_LIST)


def _read(path: str | Path) -> bytes:
    try:
        return read_file(os.fspath(path))
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


def _commands(script: Path, names: str) -> Iterator[tuple[str, list[str]]]:
    """A CMake script's calls of some commands, in lower case and with their arguments. Conditions are passed over."""
    text = re.sub(r"(?s:#\[\[.*?\]\])|#.*", "", _read(script).decode("utf-8-sig", "surrogateescape"))
    for name, arguments in re.findall(rf"(?im)^[ \t]*+({names})[ \t]*+\(([^()]*+)\)", text):
        yield name.lower(), [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', arguments)]


def _plain(script: Path, path: str) -> str:
    if "$" in path:
        raise BakeError(f"{script}: only CMake could tell which sources {path} names; write the path out")
    return path


def _of_engine(engine: Path) -> Iterator[str]:
    script = engine / SOURCE_LIST
    lists = [words[1:] for _, words in _commands(script, "AppendList") if words[:1] == ["FO_SOURCE_META_FILES"]]
    if not lists:
        raise BakeError(f"{script}: does not list FO_SOURCE_META_FILES")
    for path in (path for paths in lists for path in paths):
        yield f"{engine}/{_plain(script, path.removeprefix('${FO_ENGINE_ROOT}/'))}"


def _of_game(project: Path, engine: Path) -> Iterator[str]:
    """By its `CMakeLists.txt`, and the scripts of its own that this includes by plain paths."""
    pending, seen = [project / "CMakeLists.txt"], {os.path.realpath(engine)}
    while pending:
        real = Path(os.path.realpath(script := pending.pop()))
        if not seen.isdisjoint(map(str, (real, *real.parents))) or not os.path.isfile(real):
            continue
        seen.add(str(real))
        for command, words in _commands(script, "AddEngineSources?|include"):
            if command == "include":
                for word in words[:1]:
                    start = script.parent if re.match(_THIS_FOLDER, word) else project
                    pending.append(start / re.sub(f"^({_THIS_FOLDER}|{_PROJECT_ROOT})/", "", word))
                continue
            from glob import glob

            plain = [_plain(script, word) for word in words]
            for pattern in plain[1::2] if command == "addenginesources" else plain[1:]:  # the others are roles
                yield from filter(os.path.isfile, (f"{project / path}" for path in glob(pattern, root_dir=project)))


def read_natives(engine: Path, project: Path) -> Natives:
    paths = {
        os.path.abspath(path).replace(os.sep, "/"): path for path in (*_of_engine(engine), *_of_game(project, engine))
    }
    others = ("Common/EngineBase.cpp", "Tools/MetadataBaker.cpp", "Common/Settings.cpp")
    texts = (_read(path) if os.path.isfile(path := engine / "Source" / name) else b"" for name in others)
    return Natives({paths[key]: _read(paths[key]) for key in sorted(paths)}, *texts)
