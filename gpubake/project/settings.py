"""Settings: layers of text, which get their type when they are read."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpubake.errors import ConfigError
from gpubake.formats.ini import IniEntry, parse_number
from gpubake.formats.spelling import Spellings, unseen_fault
from gpubake.project.profile import Profile

_log = logging.getLogger("gpubake")
_T = TypeVar("_T")

_DIRECTIVE = re.compile(r"\$(ENV|FILE)\{([^}]*)(\}?)")
_ANY_CASE_DIRECTIVE = re.compile(r"\$(ENV|FILE)\{", re.IGNORECASE | re.ASCII)
_DIRECTIVES = Spellings(["ENV", "FILE"])
_WORD = re.compile(r'"([^"]*)"|([^ \t\r\n]+)')

_DEFAULTS = {
    "Baking.AllowRepeatedProtoParents": "True",
    "Baking.AudioVorbisQuality": "0.5",
    "Baking.BakeLanguages": "engl",
    "Baking.BakeOutput": "Baking",
    "Baking.BootstrapGameSettings": "",
    "Baking.BundleCompressLevel": "1",
    "Baking.ClientResources": "Resources",
    "Baking.Direct3DLevel9Shaders": "False",
    "Baking.ForceBaking": "False",
    "Baking.IgnoreInputDirs": "",
    "Baking.ModelAttachmentMaxExtent": "50",
    "Baking.ModelAttachmentMinExtent": "0.01",
    "Baking.PreciseModelBounds": "False",
    "Baking.ProtoFileExtensions": "fopro",
    "Baking.RawCopyFileExtensions": "",  # by profile
    "Baking.ResourcePackCompressLevel": "1",
    "Baking.ResourcePackMinCompressGain": "5",
    "Baking.ServerResources": "ServerResources",
    "Baking.SingleThreadBaking": "False",
    "Baking.ZipCompressLevel": "1",
    "Gpubake.SkipShaderFlavors": "",
    "SpriteMesh.AlphaThreshold": "0",
    "SpriteMesh.AreaSavingsWeight": "32",
    "SpriteMesh.Enabled": "False",
    "SpriteMesh.MaxTriangles": "4096",
}
DEFAULT = "the default"  # the place of a value that nobody wrote
_FULL_NAMES = {name.partition(".")[2]: name for name in _DEFAULTS}
_NAMES, _LOOSE_NAMES = Spellings(_DEFAULTS), Spellings([*_DEFAULTS, *_FULL_NAMES])
_SHORT_NAMES = Spellings(_FULL_NAMES)
_GROUPS = Spellings(name.partition(".")[0] for name in _DEFAULTS)
_ENGINES_OTHERS = {  # of those groups, the settings that gpubake has no use for
    f"Baking.{name}"
    for name in (
        "CacheResources", "ClientResourceEntries", "IgnoreMissingBakerWarning", "MapperResourceEntries",
        "PlatformBinaries", "PrebakeOnStartup", "ServerResourceEntries",
    )
}  # fmt: skip


class SettingLayer(NamedTuple):
    """One value of a setting. A later layer replaces the earlier ones, unless it adds to them."""

    value: str
    place: str  # where it was written, for messages
    folder: Path  # what a relative path in it starts from


class Folders(NamedTuple):
    """Where a project lies. No output may depend on these paths, only on what is read there."""

    project: Path
    engine: Path  # its sources, which need not be there
    output: Path


class ConfigFile(NamedTuple):
    """A `.fomain` as it is written, with nothing applied."""

    path: Path
    root: Mapping[str, IniEntry] = {}
    sub_configs: Mapping[str, Mapping[str, IniEntry]] = {}  # each with the entries of its parents
    packs: Sequence[tuple[str, tuple[str, ...]]] = ()  # names and sides


def _look_up(directive: re.Match[str], folder: Path) -> str | None:
    try:
        if directive[1] == "ENV":
            return os.environ[directive[2]]
        return (folder / directive[2]).read_text("utf-8-sig", "surrogateescape").strip()
    except (KeyError, OSError, ValueError):
        return None


def outside_values(text: str, folder: Path) -> list[str | None]:
    """What each `$ENV{}` and `$FILE{}` in a text stands for."""
    return [_look_up(directive, folder) for directive in _DIRECTIVE.finditer(text)]


def outside_values_by_name(text: str, folder: Path) -> dict[str, str]:
    """Those of `outside_values` that are found, by how they are written."""
    values = {directive[0]: _look_up(directive, folder) for directive in _DIRECTIVE.finditer(text)}
    return {name: value for name, value in values.items() if value is not None}


def outside_files(text: str, folder: Path) -> list[Path]:
    return [folder / name for kind, name, _ in _DIRECTIVE.findall(text) if kind == "FILE"]


def resolved(text: str, folder: Path, place: str, name: str, warns: bool = True) -> str:
    """With what each `$ENV{}` and `$FILE{}` stands for. One that is not found stays as it is."""

    def resolve(directive: re.Match[str]) -> str:
        if not directive[3]:
            raise ConfigError(f"{place}: {name} opens ${directive[1]}{{ and never closes it")
        if (value := _look_up(directive, folder)) is None and warns:
            _log.warning("warning: %s: %s was not found, and stays as it is", place, directive[0])
        return directive[0] if value is None else value

    return _DIRECTIVE.sub(resolve, text)


def _typo_in(name: str) -> str:
    """Empty, unless it is nearly the name of a setting that gpubake reads. A game may have any settings of its own."""
    group, _, rest = name.partition(".")
    if name in _DEFAULTS or name in _ENGINES_OTHERS:
        return ""
    if group in _GROUPS:
        right = _SHORT_NAMES.nearest(rest) or rest
    elif rest in _FULL_NAMES and _GROUPS.nearest(group):
        right = rest
    else:
        return ""
    return f"{name} is unknown; did you mean {_FULL_NAMES[right]}?" if right in _FULL_NAMES else ""


class Settings:
    """Notes in `reads` each value that it gives out, so that a baker's outputs can depend on just those."""

    def __init__(
        self, profile: Profile, layers: dict[str, list[SettingLayer]], folders: Folders, config: ConfigFile
    ) -> None:
        self.profile, self._layers, self.folders, self.config = profile, layers, folders, config
        self.reads: dict[str, object] = {}

    @classmethod
    def defaults(cls, profile: Profile, folder: Path) -> "Settings":
        values = {**_DEFAULTS, "Baking.RawCopyFileExtensions": profile.raw_copy_extensions}
        layers = {name: [SettingLayer(value, DEFAULT, folder)] for name, value in values.items()}
        return cls(profile, layers, Folders(folder, folder / "Engine", folder / "Baking"), ConfigFile(folder))

    def copy(self, defaults: Mapping[str, str] = {}) -> "Settings":
        """With `reads` of its own: what is read from the copy does not count as read here."""
        own = Spellings(defaults)
        for name, layers in self._layers.items() if defaults else ():
            if fault := own.fault(name):
                raise ConfigError(f"{layers[-1].place}: {fault}")
        below = {name: [SettingLayer(value, DEFAULT, Path())] for name, value in defaults.items()}
        return Settings(self.profile, below | self._layers, self.folders, self.config)

    def full_name(self, name: str) -> str:
        return _FULL_NAMES.get(name, name) if self.profile.loose_settings else name

    def is_known(self, name: str) -> bool:
        """Whether it is one of the settings that gpubake reads."""
        return self.full_name(name) in _DEFAULTS

    def check_spelling(self, name: str, value: str, place: str) -> None:
        faults = [(_LOOSE_NAMES if self.profile.loose_settings else _NAMES).fault(name), _typo_in(name)]
        faults += (_DIRECTIVES.fault(word, "${}") for word in _ANY_CASE_DIRECTIVE.findall(value))
        for fault in filter(None, faults):
            raise ConfigError(f"{place}: {fault}")

    def apply(self, name: str, layer: SettingLayer) -> None:
        """Set a value, or add it if it starts with `+`. `$ENV{}` and `$FILE{}` are resolved now."""
        self.check_spelling(name, layer.value, layer.place)
        name = self.full_name(name)
        is_for_a_baker = name.startswith("Gpubake.") and name.endswith("Extensions")
        is_unknown = name not in _DEFAULTS and name not in _ENGINES_OTHERS and not is_for_a_baker
        if is_unknown and name.lower().startswith(("baking.", "gpubake.", "spritemesh.")):
            _log.warning("warning: %s: %s is not a setting that gpubake knows, and it ignores it", layer.place, name)
        earlier = self._layers.get(name, []) if layer.value.startswith("+") else []
        value = resolved(layer.value.removeprefix("+").strip(), layer.folder, layer.place, name)
        self._layers[name] = [*earlier, layer._replace(value=value)]

    def configured(self) -> dict[str, list[str]]:
        """The values that a config or the command line gives, layer by layer. They are not noted in `reads`."""
        return {
            name: [layer.value for layer in layers]
            for name, layers in self._layers.items()
            if layers[-1].place != DEFAULT
        }

    def place(self, name: str) -> str:
        return self._layers_of(name)[-1].place

    def text(self, name: str) -> str:
        return self._note(name, " ".join(layer.value for layer in self._layers_of(name) if layer.value))

    def words(self, name: str) -> list[str]:
        text = self.text(name)
        for layer in self._layers[name]:
            if fault := unseen_fault(layer.value):
                raise ConfigError(f"{layer.place}: {name} {fault}")
        loose = self.profile.loose_settings
        return self._note(name, [quoted or plain for quoted, plain in _WORD.findall(text)] if loose else text.split())

    def path(self, name: str, start: Path | None = None) -> Path:
        """A relative one is from `start`, or else from the folder of whatever set it."""
        if not (text := self.text(name)):
            raise ConfigError(f"{self.place(name)}: {name} is empty; it must name a folder")
        return relative_to(
            start or self._layers[name][-1].folder, text.strip('"') if self.profile.loose_settings else text
        )

    def paths(self, name: str) -> list[Path]:
        self.text(name)
        return [relative_to(layer.folder, word) for layer in self._layers[name] for word in layer.value.split()]

    def flag(self, name: str) -> bool:
        return self._note(name, any(list(self._numbers(name, "True or False"))))

    def number(self, name: str, low: float, high: float) -> float:
        value = sum(self._numbers(name, "a number"))
        if not low <= value <= high:
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be from {low} to {high}")
        return self._note(name, value)

    def integer(self, name: str, low: int, high: int) -> int:
        value = self.number(name, low, high)
        if value != int(value):
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be a whole number")
        return self._note(name, int(value))

    def _note(self, name: str, value: _T) -> _T:
        self.reads[name] = value
        return value

    def _layers_of(self, name: str) -> list[SettingLayer]:
        if name not in self._layers:
            raise ConfigError(f"the setting {name} is needed, but has no value")
        return self._layers[name]

    def _numbers(self, name: str, expected: str) -> Iterator[float]:
        for layer in self._layers_of(name):
            try:
                yield parse_number(layer.value)
            except ValueError:
                raise ConfigError(f"{layer.place}: {name} is {layer.value!r}; it must be {expected}") from None


def relative_to(folder: Path, written: str) -> Path:
    """A path from a config, where either slash separates."""
    return folder / written.replace("\\", "/")
