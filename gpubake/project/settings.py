"""A project's settings: layers of text, which get their type only when they are read.

Values are applied in order: the defaults, the `.fomain`, each chosen sub-config, and the command line. A value replaces
the earlier ones, unless it starts with `+`. Then it is a further *layer*, and the way in which the setting is read
decides how its layers combine: texts and lists are joined, numbers add up, and flags are or-ed.

A *sub-config* is a named section of the `.fomain` with values of its own. A setting's *full name* is `Group.Name`, and
its *short name* lacks the group. A value may hold the *directives* `$ENV{NAME}` and `$FILE{path}`, which are replaced
by an environment variable and by a file's content when the value is applied.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpubake.errors import ConfigError
from gpubake.formats.ini import IniEntry, parse_number
from gpubake.formats.spelling import Spellings, invisible_character_fault
from gpubake.project.directives import expand_directives
from gpubake.project.options import StoredOptions
from gpubake.project.profile import EngineProfile
from gpubake.project.setting_names import (
    DEFAULT_VALUES,
    FULL_NAME_BY_SHORT_NAME,
    is_unknown_in_known_group,
    setting_name_fault,
)

DEFAULT_PLACE = "the default"  # the place of a value that nobody wrote

_log = logging.getLogger("gpubake")
_T = TypeVar("_T")

_DIRECTIVE_IN_ANY_CASE = re.compile(r"\$(ENV|FILE)\{", re.IGNORECASE | re.ASCII)
_DIRECTIVE_KEYWORDS = Spellings(["ENV", "FILE"])
_QUOTED_OR_BARE_WORD = re.compile(r'"([^"]*)"|([^ \t\r\n]+)')


class SettingLayer(NamedTuple):
    """One value that was given for a setting."""

    value: str
    place: str  # where it was written, for messages
    folder: Path  # what a relative path in it starts from


class ProjectFolders(NamedTuple):
    """Where a project lies. No output may depend on these paths, only on what is read there."""

    project: Path
    engine: Path  # the engine's sources, which need not be there
    output: Path  # the output tree


class DeclaredPack(NamedTuple):
    """What the Config baker needs to know of a pack: its name, and the sides that load it."""

    name: str
    sides: tuple[str, ...]


class ConfigFile(NamedTuple):
    """A `.fomain` as it is written, with nothing applied. For a plain folder of images, it has only that path."""

    path: Path
    root_entries: Mapping[str, IniEntry] = {}  # the entries above the first section
    sub_configs: Mapping[str, Mapping[str, IniEntry]] = {}  # by name, each with the entries of its parents
    packs: Sequence[DeclaredPack] = ()


def path_from_config(folder: Path, written: str) -> Path:
    """The path that a config means by `written`, where either slash separates. A relative one starts from `folder`."""
    return folder / written.replace("\\", "/")


class Settings:
    """The values of a project's settings, by full name, together with its engine profile, folders, config and options.

    The getters, `text` to `integer`, raise `ConfigError` for a setting that has no value or an unfit one. They note
    each value in `values_read`, which goes into a baker's recipe. So outputs depend on just those settings.
    """

    def __init__(
        self,
        profile: EngineProfile,
        layers: dict[str, list[SettingLayer]],
        folders: ProjectFolders,
        config: ConfigFile,
        options: StoredOptions,
    ) -> None:
        self.profile = profile
        self.folders = folders
        self.config = config
        self.options = options
        self.values_read: dict[str, object] = {}
        self._layers = layers  # by full name, earliest first; never an empty list

    @classmethod
    def defaults(cls, profile: EngineProfile, folder: Path, options: StoredOptions | None = None) -> "Settings":
        """The settings of a project in `folder` before anything is applied."""
        values = {**DEFAULT_VALUES, "Baking.RawCopyFileExtensions": profile.raw_copy_extensions}
        layers = {name: [SettingLayer(value, DEFAULT_PLACE, folder)] for name, value in values.items()}
        folders = ProjectFolders(folder, folder / "Engine", folder / "Baking")
        return cls(profile, layers, folders, ConfigFile(folder), options or StoredOptions(folder))

    def copy(self, defaults: Mapping[str, str] = {}) -> "Settings":
        """A copy with empty `values_read` of its own: what is read from the copy does not count as read here.

        `defaults` has the values of a baker's own settings, for those that the project does not set. Raises
        `ConfigError` if the project sets one of them in another letter case.
        """
        if defaults:
            default_names = Spellings(defaults)
            for name, layers in self._layers.items():
                fault = default_names.letter_case_fault(name)
                if fault:
                    raise ConfigError(f"{layers[-1].place}: {fault}")
        default_layers = {name: [SettingLayer(value, DEFAULT_PLACE, Path())] for name, value in defaults.items()}
        return Settings(self.profile, default_layers | self._layers, self.folders, self.config, self.options)

    def full_name(self, name: str) -> str:
        """A name with its group put before it, if it is a known short name and the engine profile allows those."""
        return FULL_NAME_BY_SHORT_NAME.get(name, name) if self.profile.has_loose_settings else name

    def is_known(self, name: str) -> bool:
        """Whether a name is that of a setting which gpubake reads."""
        return self.full_name(name) in DEFAULT_VALUES

    def check_spelling(self, name: str, value: str, place: str) -> None:
        """Raise `ConfigError` for a name that is nearly a known one, or a directive in the wrong letter case."""
        fault = setting_name_fault(name, allows_short_names=self.profile.has_loose_settings)
        for keyword in _DIRECTIVE_IN_ANY_CASE.findall(value):
            fault = fault or _DIRECTIVE_KEYWORDS.letter_case_fault(keyword, "${}")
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
        value = expand_directives(layer.value.removeprefix("+").strip(), layer.folder, layer.place, name)
        self._layers[name] = [*kept_layers, layer._replace(value=value)]  # a new list, since copies share the old one

    def configured(self) -> dict[str, list[str]]:
        """The layers of each setting that a config or the command line gives. They are not noted in `values_read`."""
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
            fault = invisible_character_fault(layer.value)
            if fault:
                raise ConfigError(f"{layer.place}: {name} {fault}")

        if self.profile.has_loose_settings:
            return self._note_read(name, [quoted or bare for quoted, bare in _QUOTED_OR_BARE_WORD.findall(text)])
        return self._note_read(name, text.split())

    def path(self, name: str, start: Path | None = None) -> Path:
        """A setting as the path of a folder. A relative one is from `start`, or else from its last layer's folder."""
        text = self.text(name)
        if not text:
            raise ConfigError(f"{self.place(name)}: {name} is empty; it must name a folder")
        if self.profile.has_loose_settings:
            text = text.strip('"')
        return path_from_config(start or self._layers[name][-1].folder, text)

    def paths(self, name: str) -> list[Path]:
        """A setting as a list of paths, split at blanks. A relative one is from the folder of its own layer."""
        self.text(name)  # the text is what is noted as read, since no recipe may depend on where the project lies
        return [path_from_config(layer.folder, word) for layer in self._layers[name] for word in layer.value.split()]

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
        self.values_read[name] = value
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
