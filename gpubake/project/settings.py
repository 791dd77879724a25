"""A project's settings: layers of text, which get their type only when they are read.

Values are applied in order: the defaults, the `.fomain`, each chosen sub-config, and the command line. A value replaces
the earlier ones, unless it starts with `+`. Then it is a further *layer*, and the way in which the setting is read
decides how its layers combine: texts and lists are joined, numbers add up, and flags are or-ed.

A value may hold *directives*, which stand for text from outside the config: `$ENV{NAME}` for an environment variable,
and `$FILE{path}` for a file's content.
"""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpubake.errors import ConfigError
from gpubake.formats.ini import IniEntry, parse_number
from gpubake.formats.spelling import Spellings, unseen_fault
from gpubake.project.profile import Profile
from gpubake.project.setting_names import (
    DEFAULT_VALUES,
    FULL_NAME_BY_SHORT_NAME,
    is_unknown_in_known_group,
    setting_name_fault,
)

DEFAULT_PLACE = "the default"  # the place of a value that nobody wrote

_log = logging.getLogger("gpubake")
_T = TypeVar("_T")

_DIRECTIVE = re.compile(r"\$(?P<keyword>ENV|FILE)\{(?P<argument>[^}]*)(?P<closing_brace>\}?)")
_DIRECTIVE_IN_ANY_CASE = re.compile(r"\$(ENV|FILE)\{", re.IGNORECASE | re.ASCII)
_DIRECTIVE_KEYWORDS = Spellings(["ENV", "FILE"])
_QUOTED_OR_BARE_WORD = re.compile(r'"([^"]*)"|([^ \t\r\n]+)')


class SettingLayer(NamedTuple):
    """One value that was given for a setting."""

    value: str
    place: str  # where it was written, for messages
    folder: Path  # what a relative path in it starts from


class Folders(NamedTuple):
    """Where a project lies. No output may depend on these paths, only on what is read there."""

    project: Path
    engine: Path  # the engine's sources, which need not be there
    output: Path  # the output tree


class DeclaredPack(NamedTuple):
    """What a baked config needs to know of a pack."""

    name: str
    sides: tuple[str, ...]


class ConfigFile(NamedTuple):
    """A `.fomain` as it is written, with nothing applied. For a plain folder of images, it has only that path."""

    path: Path
    root: Mapping[str, IniEntry] = {}  # the entries above the first section
    sub_configs: Mapping[str, Mapping[str, IniEntry]] = {}  # by name, each with the entries of its parents
    packs: Sequence[DeclaredPack] = ()


def relative_to(folder: Path, written: str) -> Path:
    """The path that a config means by `written`, where either slash separates. A relative one starts from `folder`."""
    return folder / written.replace("\\", "/")


def _directive_value(directive: re.Match[str], folder: Path) -> str | None:
    """What a directive stands for, or None if its variable is not set or its file cannot be read."""
    try:
        if directive["keyword"] == "ENV":
            return os.environ[directive["argument"]]
        return (folder / directive["argument"]).read_text("utf-8-sig", "surrogateescape").strip()
    except (KeyError, OSError, ValueError):
        return None


def outside_values(text: str, folder: Path) -> list[str | None]:
    """What each directive in a text stands for, in order, or None where it is not found. Files start from `folder`."""
    return [_directive_value(directive, folder) for directive in _DIRECTIVE.finditer(text)]


def values_by_directive(text: str, folder: Path) -> dict[str, str]:
    """For each directive in a text that is found, as it is written, what it stands for. Files start from `folder`."""
    values = {directive[0]: _directive_value(directive, folder) for directive in _DIRECTIVE.finditer(text)}
    return {written: value for written, value in values.items() if value is not None}


def outside_files(text: str, folder: Path) -> list[Path]:
    """The files that the `$FILE{}` directives in a text name, starting from `folder`. They need not exist."""
    return [folder / directive["argument"] for directive in _DIRECTIVE.finditer(text) if directive["keyword"] == "FILE"]


def resolved(text: str, folder: Path, place: str, name: str, warns: bool = True) -> str:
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


class Settings:
    """The values of a project's settings, by full name, together with its engine profile, folders and config.

    The getters, `text` to `integer`, raise `ConfigError` for a setting that has no value or an unfit one. They note
    each value in `reads`, which goes into a baker's recipe. So outputs depend on just the settings that were read.
    """

    def __init__(
        self, profile: Profile, layers: dict[str, list[SettingLayer]], folders: Folders, config: ConfigFile
    ) -> None:
        self.profile = profile
        self.folders = folders
        self.config = config
        self.reads: dict[str, object] = {}
        self._layers = layers  # by full name, earliest first; never an empty list

    @classmethod
    def defaults(cls, profile: Profile, folder: Path) -> "Settings":
        """The settings of a project in `folder` before anything is applied."""
        values = {**DEFAULT_VALUES, "Baking.RawCopyFileExtensions": profile.raw_copy_extensions}
        layers = {name: [SettingLayer(value, DEFAULT_PLACE, folder)] for name, value in values.items()}
        return cls(profile, layers, Folders(folder, folder / "Engine", folder / "Baking"), ConfigFile(folder))

    def copy(self, defaults: Mapping[str, str] = {}) -> "Settings":
        """A copy with empty `reads` of its own: what is read from the copy does not count as read here.

        `defaults` has the values of a baker's own settings, for those that the project does not set. Raises
        `ConfigError` if the project sets one of them in another letter case.
        """
        if defaults:
            default_names = Spellings(defaults)
            for name, layers in self._layers.items():
                fault = default_names.fault(name)
                if fault:
                    raise ConfigError(f"{layers[-1].place}: {fault}")
        default_layers = {name: [SettingLayer(value, DEFAULT_PLACE, Path())] for name, value in defaults.items()}
        return Settings(self.profile, default_layers | self._layers, self.folders, self.config)

    def full_name(self, name: str) -> str:
        """A name with its group put before it, if it is a known short name and the engine profile allows those."""
        return FULL_NAME_BY_SHORT_NAME.get(name, name) if self.profile.loose_settings else name

    def is_known(self, name: str) -> bool:
        """Whether a name is that of a setting which gpubake reads."""
        return self.full_name(name) in DEFAULT_VALUES

    def check_spelling(self, name: str, value: str, place: str) -> None:
        """Raise `ConfigError` for a name that is nearly a known one, or a directive in the wrong letter case."""
        fault = setting_name_fault(name, allows_short_names=self.profile.loose_settings)
        for keyword in _DIRECTIVE_IN_ANY_CASE.findall(value):
            fault = fault or _DIRECTIVE_KEYWORDS.fault(keyword, "${}")
        if fault:
            raise ConfigError(f"{place}: {fault}")

    def apply(self, name: str, layer: SettingLayer) -> None:
        """Set a value, or add it as a further layer if it starts with `+`. Its directives are replaced now.

        Raises `ConfigError` for a misspelt name or a malformed directive.
        """
        self.check_spelling(name, layer.value, layer.place)
        name = self.full_name(name)
        if is_unknown_in_known_group(name):
            _log.warning("warning: %s: %s is not a setting that gpubake knows, and it ignores it", layer.place, name)

        kept_layers = self._layers.get(name, []) if layer.value.startswith("+") else []
        value = resolved(layer.value.removeprefix("+").strip(), layer.folder, layer.place, name)
        self._layers[name] = [*kept_layers, layer._replace(value=value)]  # a new list, since copies share the old one

    def configured(self) -> dict[str, list[str]]:
        """The layers of each setting that a config or the command line gives. They are not noted in `reads`."""
        return {
            name: [layer.value for layer in layers]
            for name, layers in self._layers.items()
            if layers[-1].place != DEFAULT_PLACE
        }

    def place(self, name: str) -> str:
        """Where a setting was last given a value, for messages: a file and line, the command line, or the default."""
        return self._layers_of(name)[-1].place

    def text(self, name: str) -> str:
        """A setting as text, with a blank between its layers."""
        return self._note_read(name, " ".join(layer.value for layer in self._layers_of(name) if layer.value))

    def words(self, name: str) -> list[str]:
        """A setting as a list, split at blanks. Where the engine profile allows it, quotes keep a word together."""
        text = self.text(name)
        for layer in self._layers[name]:
            fault = unseen_fault(layer.value)
            if fault:
                raise ConfigError(f"{layer.place}: {name} {fault}")

        if self.profile.loose_settings:
            return self._note_read(name, [quoted or bare for quoted, bare in _QUOTED_OR_BARE_WORD.findall(text)])
        return self._note_read(name, text.split())

    def path(self, name: str, start: Path | None = None) -> Path:
        """A setting as the path of a folder. A relative one is from `start`, or else from its last layer's folder."""
        text = self.text(name)
        if not text:
            raise ConfigError(f"{self.place(name)}: {name} is empty; it must name a folder")
        if self.profile.loose_settings:
            text = text.strip('"')
        return relative_to(start or self._layers[name][-1].folder, text)

    def paths(self, name: str) -> list[Path]:
        """A setting as a list of paths, split at blanks. A relative one is from the folder of its own layer."""
        self.text(name)  # the text is what is noted as read, since no recipe may depend on where the project lies
        return [relative_to(layer.folder, word) for layer in self._layers[name] for word in layer.value.split()]

    def flag(self, name: str) -> bool:
        """A setting as a switch, which is on if any of its layers is `True` or a number other than 0."""
        return self._note_read(name, any(self._parse_numbers(name, expected="True or False")))

    def number(self, name: str, low: float, high: float) -> float:
        """A setting as the sum of its layers, which must be from `low` to `high`."""
        value = sum(self._parse_numbers(name, expected="a number"))
        if not low <= value <= high:
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be from {low} to {high}")
        return self._note_read(name, value)

    def integer(self, name: str, low: int, high: int) -> int:
        """A setting as the sum of its layers, which must be a whole number from `low` to `high`."""
        value = self.number(name, low, high)
        if value != int(value):
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be a whole number")
        return self._note_read(name, int(value))

    def _note_read(self, name: str, value: _T) -> _T:
        self.reads[name] = value
        return value

    def _layers_of(self, name: str) -> list[SettingLayer]:
        if name not in self._layers:
            raise ConfigError(f"the setting {name} is needed, but has no value")
        return self._layers[name]

    def _parse_numbers(self, name: str, expected: str) -> list[float]:
        """The number in each layer of a setting. `expected` says in the error what a layer must be."""
        numbers = []
        for layer in self._layers_of(name):
            try:
                numbers.append(parse_number(layer.value))
            except ValueError:
                raise ConfigError(f"{layer.place}: {name} is {layer.value!r}; it must be {expected}") from None
        return numbers
