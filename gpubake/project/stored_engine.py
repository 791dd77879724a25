"""Finds the engine's baker that a project's options name."""

import os
from pathlib import Path
from typing import NamedTuple

from gpubake.project.options import StoredOptions
from gpubake.project.trust import is_trusted

NO_ENGINE_ADVICE = "give the engine's baker with --engine-baker EXE"


class EngineChoice(NamedTuple):
    """The engine's baker for a bake. If there is none, `advice` says how to get one, as the middle of a sentence."""

    program: Path | None
    advice: str = NO_ENGINE_ADVICE


def find_program(folder: Path, pattern: str) -> Path | None:
    """The newest program that a path with `*` matches from `folder`, with or without `.exe`. It is absolute."""
    import glob  # a project without an engine's baker need not pay for it

    escaped = glob.escape(os.path.expanduser(pattern.replace("\\", "/"))).replace("[*]", "*")
    endings = ("", ".exe", ".bat", ".cmd") if os.name == "nt" else ("",)
    paths = [folder / name for ending in endings for name in glob.glob(escaped + ending, root_dir=folder)]
    programs = [path.absolute() for path in paths if path.is_file() and os.access(path, os.X_OK)]
    return max(programs, key=lambda path: (path.stat().st_mtime_ns, path), default=None)


def choose_stored_engine(options: StoredOptions) -> EngineChoice:
    """The stored engine's baker, if it is built and trusted. Without it a bake still does all that gpubake can."""
    if not options.engine_baker:
        return EngineChoice(None)
    naming = f"{options.file_by_key['engine-baker']} names the program {options.engine_baker!r}"
    if not is_trusted(options, "engine-baker"):
        return EngineChoice(None, f"{naming}, which is not started until you run `gpubake trust`; do that")
    program = find_program(options.folder, options.engine_baker)
    return EngineChoice(program, f"{naming}, which is not there; build it")
