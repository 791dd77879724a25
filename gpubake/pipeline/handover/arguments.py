"""Spells the engine's command line so that the engine reads what was meant.

It takes any argument that starts with `-` for an option, and a 2026.08 engine undoes the escapes in every string. On
Windows it gets its arguments in the system's code page, and takes them for UTF-8.
"""

import os
from collections.abc import Callable
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.project.model import Project

ONLY_ASCII = os.name == "nt"
"""Whether other characters cannot reach the engine in an argument."""


def _survives(text: str) -> bool:
    return text.isascii() or not ONLY_ASCII


def _name(text: str) -> str:
    if not _survives(text) or text.startswith("-"):
        raise ConfigError(
            f"the name {text!r} cannot be passed to the engine's baker; use Latin letters, and no - first"
        )
    return text


def _value(project: Project, name: str, value: str, keep_in_file: Callable[[str], str]) -> str:
    if _survives(value):
        return f" {value}" if value.startswith("-") else value  # the engine trims it after it has looked for the dash
    if value.startswith("+"):  # the engine cannot add a file's text to a setting, so it gets the whole
        value = " ".join(project.settings.configured()[project.settings.full_name(name)])
    return f"$FILE{{{keep_in_file(value)}}}"


def engine_arguments(
    project: Project, config: Path, output: Path, overrides: list[tuple[str, str]], keep_in_file: Callable[[str], str]
) -> list[str]:
    """For an engine that runs in the folder of `config`. `output` is absolute, or starts from there.

    `keep_in_file(text)` writes a text to a file in that folder, and gives the file's name.
    """
    folder = output.as_posix()
    arguments = ["-ApplyConfig", config.as_posix() if _survives(str(config)) else f"./{config.name}"]
    for name in project.sub_configs:
        arguments += "-ApplySubConfig", _name(name)
    for name, value in (*overrides, ("Baking.BakeOutput", folder), ("Baking.ForceBaking", "False")):
        arguments += f"-{_name(name)}", _value(project, name, value, keep_in_file)
    return arguments
