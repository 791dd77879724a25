"""Compiles a project's settings, under one sub-config, into the text that the server and the client get.

The *root config* is the entries above the `.fomain`'s first section, and a *sub-config* is a named set of entries that
overrides them. A setting's full name is `Group.Name`. Under a profile with *loose* settings, the name alone will do.

A baked config has a line for each setting that is not empty, 0 or false, in the order of the names' bytes:

    Sound.Volume=3
    World.Size=10
    [ResourcePack]      only in a lean config: a section for each pack
    Name=Configs
    ServerOnly=1        if the pack is for one side alone

A *built-in* setting is declared by the engine's C++, with a type. A *game setting* is declared by a script's `Setting`
tag, and stays text. A config is *lean* under a profile whose metadata has the values of the game settings: it then has
only those that differ.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, cast

from gpubake.bakers.data.setting_values import (
    SettingScalar,
    SettingValue,
    add_to_setting,
    format_setting,
    parse_setting,
)
from gpubake.errors import BakeError, ConfigError
from gpubake.formats.coded_text import quote_for_message, to_bytes
from gpubake.formats.ini import IniEntry, value_fault
from gpubake.metadata.built_ins import BuiltIns
from gpubake.project.directives import expand_directives
from gpubake.project.profile import EngineProfile
from gpubake.project.settings import ConfigFile

# By side, the setting that lists its packs, in an engine that has such settings.
_PACK_LIST_SETTINGS = {side: f"Baking.{side.title()}ResourceEntries" for side in ("server", "client", "mapper")}

_ZERO_TEXTS = ("", "0", "false")  # a setting has such a value until it is given another, so no line is needed
_DIGIT_OF_TRUTH = {"true": "1", "false": "0"}


class GameSettings(NamedTuple):
    """The settings that the scripts declare. The last two fields are empty unless configs are lean."""

    of_server: set[str]
    of_client: set[str]
    bootstrap: set[str]  # `Baking.BootstrapGameSettings`: those that a lean config treats like any built-in setting
    metadata_values: Mapping[str, str]  # by name, the text that a setting has in this bake, and so in its metadata


class _RootSettings(NamedTuple):
    """What the root config gives before any sub-config is applied."""

    values: dict[str, SettingValue]
    faults: list[str]


class ConfigCompiler:
    """Compiles the root config or any sub-config of one `.fomain`. The root's entries are read only once."""

    def __init__(
        self, config: ConfigFile, profile: EngineProfile, built_ins: BuiltIns, game_settings: GameSettings
    ) -> None:
        self._config = config
        self._profile = profile
        self._game_settings = game_settings

        self._built_in_types = {name: setting.cpp_type for name, setting in built_ins.settings.items()}
        self._automatic_names = self._built_in_types.keys() & built_ins.automatic_settings  # no config need give these
        self._full_names: dict[str, str] = {}  # of the built-in settings, by their names without the group
        if profile.has_loose_settings:
            self._full_names = {name.partition(".")[2]: name for name in self._built_in_types}

        self._game_names = game_settings.of_server | game_settings.of_client
        self._server_names = game_settings.of_server | _built_in_names(built_ins, "Server")
        self._client_names = game_settings.of_client | _built_in_names(built_ins, "Client")
        self._names_in_metadata: set[str] = set()
        if profile.has_lean_configs:
            self._names_in_metadata = self._game_names - self._built_in_types.keys() - game_settings.bootstrap

    def compile(self, sub_config: str | None, faults: list[str]) -> dict[str, bytes]:
        """The baked config of "server" and of "client", under a sub-config or, for None, the root alone.

        A whole message is added to `faults` for each thing that is wrong. The result is then of no use.
        """
        texts = self._setting_texts(sub_config, faults)
        self._check_names(texts, faults)

        server_lines = []
        client_lines = []
        for name in sorted(texts, key=to_bytes):
            text = texts[name]
            if not self._needs_line(name, text):
                continue
            self._check_value(name, text, faults)
            line = f"{name}={_DIGIT_OF_TRUTH.get(text.strip().lower(), text)}\n"
            server_lines.append(line)
            if name in self._client_names:
                client_lines.append(line)

        pack_lines = list(self._pack_lines()) if self._profile.has_lean_configs else []
        return {
            "server": to_bytes("".join(server_lines + pack_lines)),
            "client": to_bytes("".join(client_lines + pack_lines)),
        }

    def _setting_texts(self, sub_config: str | None, faults: list[str]) -> dict[str, str]:
        """By name, the final text of each setting that is given or automatic.

        A key without its group changes a built-in setting's value, but only the full name counts as giving it.
        """
        values = dict(self._root.values)
        faults.extend(self._root.faults)
        keys = set(self._config.root_entries)
        if sub_config is not None:
            entries = self._config.sub_configs[sub_config]
            self._apply_entries(entries, values, faults)
            keys.update(entries)

        given_names = keys - self._full_names.keys()
        return {name: format_setting(values.get(name, "")) for name in given_names | self._automatic_names}

    @cached_property
    def _root(self) -> _RootSettings:
        """The root config's values, with each side's packs added to the setting that lists them."""
        root = _RootSettings(values={}, faults=[])
        self._apply_entries(self._config.root_entries, root.values, root.faults)
        for side, name in _PACK_LIST_SETTINGS.items():
            if name in self._built_in_types:
                listed = cast(list[SettingScalar], root.values.get(name, []))
                root.values[name] = listed + [pack.name for pack in self._config.packs if side in pack.sides]
        return root

    def _apply_entries(
        self, entries: Mapping[str, IniEntry], values: dict[str, SettingValue], faults: list[str]
    ) -> None:
        """Change `values` by the entries of the root or of a sub-config, in the order of their keys.

        A value that starts with `+` is added to a built-in setting's earlier value, instead of replacing it.
        """
        for key, entry in sorted(entries.items()):
            place = f"{self._config.path}:{entry.line}"
            name = self._full_names.get(key, key)
            earlier = values.get(name) if entry.value.startswith("+") else None
            try:
                text = expand_directives(
                    entry.value.removeprefix("+"), self._config.path.parent, place, key, warns=False
                )
                values[name] = self._new_value(name, text, earlier)
            except BakeError as error:
                faults.append(f"{place}: {key}: {error}")
            except ConfigError as error:  # it has its place already
                faults.append(str(error))

    def _new_value(self, name: str, text: str, earlier: SettingValue | None) -> SettingValue:
        """The value that a text gives a setting. A built-in setting's is added to `earlier`, unless that is None."""
        type_name = self._built_in_types.get(name)
        if type_name is None:
            return text
        value = parse_setting(type_name, text, has_quoting=self._profile.has_loose_settings)
        return value if earlier is None else add_to_setting(type_name, earlier, value)

    def _needs_line(self, name: str, text: str) -> bool:
        """Whether a setting's text differs from the value that the game would have without a line for it."""
        if name in self._names_in_metadata:
            return text != self._game_settings.metadata_values.get(name)
        return text.lower() not in _ZERO_TEXTS

    def _check_names(self, texts: Mapping[str, str], faults: list[str]) -> None:
        """Add a fault for each declared setting without a value, and for each bootstrap setting without a tag."""
        path = self._config.path
        for name in sorted((self._server_names | self._client_names) - texts.keys()):
            faults.append(f"{path}: the setting {name} has no value; the engine wants one for each")
        for name in sorted(self._game_settings.bootstrap - self._game_names):
            faults.append(f"{path}: Baking.BootstrapGameSettings: no Setting tag declares {quote_for_message(name)}")

    def _check_value(self, name: str, text: str, faults: list[str]) -> None:
        """Add a fault if the game would not read a setting's line back as it is written."""
        fault = value_fault(text)
        if fault:
            faults.append(
                f"{self._config.path}: the value of {name} has {fault}, so the game would misread it; "
                "correct it, or the $FILE{} or $ENV{} that it is from"
            )

    def _pack_lines(self) -> Iterator[str]:
        """The `[ResourcePack]` sections that end a lean config."""
        for pack in self._config.packs:
            yield "[ResourcePack]\n"
            yield f"Name={pack.name}\n"
            if len(pack.sides) == 1:
                yield f"{pack.sides[0].title()}Only=1\n"


def _built_in_names(built_ins: BuiltIns, side: str) -> set[str]:
    """The built-in settings that "Server" or "Client" knows."""
    return {name for name, setting in built_ins.settings.items() if setting.side in (side, "Common")}
