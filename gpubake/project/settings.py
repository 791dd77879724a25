"""Settings: layers of text, which get their type when they are read."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError
from gpubake.formats.ini import parse_number
from gpubake.project.profile import Profile

_log = logging.getLogger("gpubake")

_DIRECTIVE = re.compile(r"\$(ENV|FILE)\{([^}]*)(\}?)")
_WORD = re.compile(r'"([^"]*)"|([^ \t\r\n]+)')

_DEFAULTS = {
    "Baking.BakeOutput": "Baking",
    "Baking.IgnoreInputDirs": "",
    "Baking.SingleThreadBaking": "False",
    "SpriteMesh.AlphaThreshold": "0",
    "SpriteMesh.AreaSavingsWeight": "32",
    "SpriteMesh.Enabled": "False",
    "SpriteMesh.MaxTriangles": "4096",
}


class Layer(NamedTuple):
    """One value of a setting. A later layer replaces the earlier ones, unless it adds to them."""

    value: str
    place: str  # where it was written, for messages
    folder: Path  # what a relative path in it starts from


class Settings:
    def __init__(self, profile: Profile, folder: Path) -> None:
        self._loose = profile.loose_settings
        defaults = {**_DEFAULTS, "Baking.RawCopyFileExtensions": profile.raw_copy_extensions}
        self._layers = {name: [Layer(value, "the default", folder)] for name, value in defaults.items()}
        self._full_names = {name.partition(".")[2]: name for name in defaults} if self._loose else {}

    def apply(self, name: str, layer: Layer) -> None:
        """Set a value, or add it if it starts with `+`. `$ENV{}` and `$FILE{}` are resolved now."""

        def resolve(directive: re.Match[str]) -> str:
            kind, target, closed = directive.groups()
            if not closed:
                raise ConfigError(f"{layer.place}: {name} opens ${kind}{{ and never closes it")
            try:
                if kind == "ENV":
                    return os.environ[target]
                return (layer.folder / target).read_text("utf-8-sig", "surrogateescape").strip()
            except (KeyError, OSError):
                _log.warning("warning: %s: %s was not found, and stays as it is", layer.place, directive[0])
                return directive[0]

        name = self._full_names.get(name, name)
        if name.lower().startswith("spritemesh.") and name not in _DEFAULTS:
            _log.warning("warning: %s: %s is not a setting of the engine, and changes nothing", layer.place, name)
        earlier = self._layers.get(name, []) if layer.value.startswith("+") else []
        value = _DIRECTIVE.sub(resolve, layer.value.removeprefix("+").strip())
        self._layers[name] = [*earlier, layer._replace(value=value)]

    def place(self, name: str) -> str:
        return self._layers[name][-1].place

    def words(self, name: str) -> list[str]:
        text = " ".join(layer.value for layer in self._layers[name])
        return [quoted or plain for quoted, plain in _WORD.findall(text)] if self._loose else text.split()

    def path(self, name: str) -> Path:
        layers = self._layers[name]
        text = " ".join(layer.value for layer in layers if layer.value)
        if not text:
            raise ConfigError(f"{self.place(name)}: {name} is empty; it must name a folder")
        return relative_to(layers[-1].folder, text.strip('"') if self._loose else text)

    def paths(self, name: str) -> list[Path]:
        return [relative_to(layer.folder, word) for layer in self._layers[name] for word in layer.value.split()]

    def flag(self, name: str) -> bool:
        return any(list(self._numbers(name, "True or False")))

    def number(self, name: str, low: float, high: float) -> float:
        value = sum(self._numbers(name, "a number"))
        if not low <= value <= high:
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be from {low} to {high}")
        return value

    def integer(self, name: str, low: int, high: int) -> int:
        value = self.number(name, low, high)
        if value != int(value):
            raise ConfigError(f"{self.place(name)}: {name} is {value:g}; it must be a whole number")
        return int(value)

    def _numbers(self, name: str, expected: str) -> Iterator[float]:
        for layer in self._layers[name]:
            try:
                yield parse_number(layer.value)
            except ValueError:
                raise ConfigError(f"{layer.place}: {name} is {layer.value!r}; it must be {expected}") from None


def relative_to(folder: Path, written: str) -> Path:
    """A path from a config, where either slash separates."""
    return folder / written.replace("\\", "/")
