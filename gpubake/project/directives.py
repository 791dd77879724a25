"""Directives in a setting's value, which stand for text from outside the config.

`$ENV{NAME}` stands for an environment variable, and `$FILE{path}` for a file's content.
"""

import logging
import os
import re
from pathlib import Path

from gpubake.errors import ConfigError

_log = logging.getLogger("gpubake")

_DIRECTIVE = re.compile(r"\$(?P<keyword>ENV|FILE)\{(?P<argument>[^}]*)(?P<closing_brace>\}?)")


def _directive_value(directive: re.Match[str], folder: Path) -> str | None:
    """What a directive stands for, or None if its variable is not set or its file cannot be read."""
    try:
        if directive["keyword"] == "ENV":
            return os.environ[directive["argument"]]
        return (folder / directive["argument"]).read_text("utf-8-sig", "surrogateescape").strip()
    except (KeyError, OSError, ValueError):
        return None


def directive_values(text: str, folder: Path) -> list[str | None]:
    """What each directive in a text stands for, in order, or None where it is not found. Files start from `folder`."""
    return [_directive_value(directive, folder) for directive in _DIRECTIVE.finditer(text)]


def values_by_directive(text: str, folder: Path) -> dict[str, str]:
    """For each directive in a text that is found, as it is written, what it stands for. Files start from `folder`."""
    values = {directive[0]: _directive_value(directive, folder) for directive in _DIRECTIVE.finditer(text)}
    return {written: value for written, value in values.items() if value is not None}


def directive_files(text: str, folder: Path) -> list[Path]:
    """The files that the `$FILE{}` directives in a text name, starting from `folder`. They need not exist."""
    return [folder / directive["argument"] for directive in _DIRECTIVE.finditer(text) if directive["keyword"] == "FILE"]


def expand_directives(text: str, folder: Path, place: str, name: str, warns: bool = True) -> str:
    """A setting's value with each directive replaced by what it stands for. Files start from `folder`.

    A directive that is not found stays as it is, and with `warns` is logged. One that is never closed raises
    `ConfigError`. The setting's `place` and `name` are for those messages.
    """

    def expand(directive: re.Match[str]) -> str:
        if not directive["closing_brace"]:
            raise ConfigError(f"{place}: {name} opens ${directive['keyword']}{{ and never closes it")
        value = _directive_value(directive, folder)
        if value is not None:
            return value
        if warns:
            _log.warning("warning: %s: %s was not found, and stays as it is", place, directive[0])
        return directive[0]

    return _DIRECTIVE.sub(expand, text)
