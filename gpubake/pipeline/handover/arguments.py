"""Spells the engine's command line so that the engine reads what was meant.

The engine takes any argument that starts with `-` for an option. A 2026.08 engine undoes the escapes in every string,
so paths get forward slashes. On Windows it gets its arguments in the system's code page, and takes them for UTF-8.

In a setting's value, `$FILE{name}` stands for the text of a file, and a leading `+` adds to the value so far.
"""

import os
from collections.abc import Callable
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.project.loading import Project

ONLY_ASCII = os.name == "nt"
"""Whether other characters cannot reach the engine in an argument."""


def _arrives_intact(text: str) -> bool:
    return text.isascii() or not ONLY_ASCII


def _checked_name(name: str) -> str:
    """The name of a setting or a sub-config. Raises `ConfigError` if it cannot be an argument."""
    if not _arrives_intact(name) or name.startswith("-"):
        raise ConfigError(
            f"the name {name!r} cannot be passed to the engine's baker; use Latin letters, and no - first"
        )
    return name


def _spell_value(project: Project, name: str, value: str, write_scratch_file: Callable[[str], str]) -> str:
    """The argument that gives a setting a value. If the value would not arrive intact, it goes through a file."""
    if _arrives_intact(value):
        return f" {value}" if value.startswith("-") else value  # the engine trims it after it has looked for the dash
    if value.startswith("+"):  # the engine cannot add a file's text to a setting, so it gets the whole
        value = " ".join(project.settings.configured()[project.settings.full_name(name)])
    return f"$FILE{{{write_scratch_file(value)}}}"


def engine_arguments(
    project: Project,
    config: Path,
    output: Path,
    overrides: list[tuple[str, str]],
    write_scratch_file: Callable[[str], str],
) -> list[str]:
    """The arguments for an engine's baker that runs in the folder of `config`.

    `output` is absolute, or starts from that folder. `write_scratch_file(text)` writes a text to a new file there, and
    returns the file's name. `overrides` are the names and values of settings that take the place of the config's.
    """
    arguments = ["-ApplyConfig", config.as_posix() if _arrives_intact(str(config)) else f"./{config.name}"]
    for name in project.sub_configs:
        arguments += ["-ApplySubConfig", _checked_name(name)]
    for name, value in (*overrides, ("Baking.BakeOutput", output.as_posix()), ("Baking.ForceBaking", "False")):
        arguments += [f"-{_checked_name(name)}", _spell_value(project, name, value, write_scratch_file)]
    return arguments
