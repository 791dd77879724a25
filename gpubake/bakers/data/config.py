"""A project's settings under one sub-config, as the server and the client get them."""

import struct
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from gpubake.errors import BakeError, ConfigError
from gpubake.formats.coded_text import decoded, real_number, shown, to_bytes, truth, whole_number, words_of
from gpubake.formats.ini import IniEntry, value_fault
from gpubake.metadata.built_ins import BuiltIns
from gpubake.project.profile import Profile
from gpubake.project.settings import ConfigFile, resolved

_RANGES = {
    f"{'u' * plus}int{bits}_t": ((plus - 1) << bits - 1, (1 << bits - 1 + plus) - 1)
    for plus in (0, 1)
    for bits in (8, 16, 32, 64)
}
_SCALARS = {"bool", "string", "float32_t", *_RANGES}
TYPES = _SCALARS | {f"vector<{name}>" for name in _SCALARS - {"float32_t"}}

_PACK_LISTS = {side: f"Baking.{side.title()}ResourceEntries" for side in ("server", "client", "mapper")}


def _single(value: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        raise BakeError(f"{value:g} is too large for a 32-bit float") from None


def _float_text(value: float) -> str:
    """As C++ formats one: the fewest digits that give it back, with an exponent only where that is shorter."""
    scientific = next(text for places in range(9) if _single(float(text := f"{value:.{places}e}")) == value)
    digits, _, exponent = scientific.partition("e")
    plain = f"{value:.{max(len(digits.partition('.')[2]) - int(exponent), 0)}f}"
    return plain if len(plain) <= len(scientific) else scientific


def _scalar(kind: str, text: str, is_literal: bool) -> Any:
    if kind == "string":
        return text if is_literal else decoded(text)
    if kind == "float32_t":
        return _single(whole_number(text) if "x" in text.lower() else real_number(text))
    return truth(text) if kind == "bool" else whole_number(text, *_RANGES[kind])


def _combined(kind: str, old: Any, text: str, is_literal: bool) -> Any:
    """`old` is None unless the text adds to it."""
    if kind.startswith("vector<"):
        words = text.split() if is_literal else words_of(text)
        return [*(old or ()), *(_scalar(kind[7:-1], word, is_literal) for word in words)]
    value = _scalar(kind, text, is_literal)
    if not old or kind in ("bool", "string"):
        return value if not old else old if kind == "bool" else f"{old} {value}"
    return _single(old + value) if kind == "float32_t" else whole_number(str(old + value), *_RANGES[kind])


def _text_of(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return _float_text(value) if isinstance(value, float) else str(value)


def _shortened(text: str) -> str:
    return {"true": "1", "false": "0"}.get(text.strip().lower(), text)


class Configs:
    """`declared` has the names in the `Setting` tags of the server and of the client."""

    def __init__(
        self, config: ConfigFile, profile: Profile, built_ins: BuiltIns, declared: Mapping[str, set[str]]
    ) -> None:
        self._config, self._profile, self._built_ins, self._declared = config, profile, built_ins, declared
        self._types = built_ins.setting_types
        self._aliases = {name.partition(".")[2]: name for name in self._types} if profile.loose_settings else {}

    def _apply(self, entries: Mapping[str, IniEntry], values: dict[str, Any], faults: list[str]) -> None:
        for key, (text, line) in sorted(entries.items()):
            place, name = f"{self._config.path}:{line}", self._aliases.get(key, key)
            try:
                value = resolved(text.removeprefix("+"), self._config.path.parent, place, key, warns=False)
                old = values.get(name) if text.startswith("+") else None
                is_literal = not self._profile.loose_settings
                values[name] = _combined(self._types[name][1], old, value, is_literal) if name in self._types else value
            except BakeError as error:
                faults.append(f"{place}: {key}: {error}")
            except ConfigError as error:
                faults.append(str(error))

    @cached_property
    def _root(self) -> tuple[dict[str, Any], list[str]]:
        """Its values and faults."""
        values, faults = dict[str, Any](), list[str]()
        self._apply(self._config.root, values, faults)
        for side, name in _PACK_LISTS.items():
            if name in self._types:
                values[name] = values.get(name, []) + [pack for pack, sides in self._config.packs if side in sides]
        return values, faults

    def _texts(self, sub_config: str | None, faults: list[str]) -> dict[str, str]:
        """Of all that is set. An engine's setting counts only by its full name."""
        values, layers = dict(self._root[0]), [self._config.root]
        faults += self._root[1]
        if sub_config is not None:
            layers.append(self._config.sub_configs[sub_config])
            self._apply(layers[-1], values, faults)
        names = {key for layer in layers for key in layer if key not in self._aliases}
        return {
            name: _text_of(values.get(name, "")) for name in names | (self._types.keys() & self._built_ins.automatic)
        }

    def _trailer(self) -> Iterator[str]:
        for name, sides in self._config.packs:
            yield from (
                "[ResourcePack]",
                f"Name={name}",
                *(f"{side.title()}Only=1" for side in sides if len(sides) == 1),
            )

    def compile(
        self, sub_config: str | None, baked_with: Mapping[str, str], bootstrap: set[str], faults: list[str]
    ) -> dict[str, bytes]:
        """By side. `baked_with` has the text of each setting in this bake."""
        texts, game = self._texts(sub_config, faults), self._declared["Server"] | self._declared["Client"]
        wanted = {
            side: own | {name for name, (of, _) in self._types.items() if of in (side, "Common")}
            for side, own in self._declared.items()
        }
        for name in sorted((wanted["Server"] | wanted["Client"]) - texts.keys()):
            faults.append(f"{self._config.path}: the setting {name} has no value; the engine wants one for each")
        faults += (
            f"{self._config.path}: Baking.BootstrapGameSettings: no Setting tag declares {shown(name)}"
            for name in sorted(bootstrap - game)
        )
        in_metadata = game - self._types.keys() - bootstrap if self._profile.lean_configs else set()
        lines: dict[str, list[str]] = {"server": [], "client": []}
        for name, text in sorted(texts.items(), key=lambda pair: to_bytes(pair[0])):
            if text != baked_with.get(name) if name in in_metadata else text.lower() not in ("", "0", "false"):
                if fault := value_fault(text):
                    faults.append(
                        f"{self._config.path}: the value of {name} has {fault}, so the game would misread it; "
                        "correct it, or the $FILE{} or $ENV{} that it is from"
                    )
                for side in ("server", "client") if name in wanted["Client"] else ("server",):
                    lines[side].append(f"{name}={_shortened(text)}")
        trailer = list(self._trailer()) if self._profile.lean_configs else []
        return {side: to_bytes("".join(f"{line}\n" for line in own + trailer)) for side, own in lines.items()}
