"""Finds the slips in a `.fomain` that the engine would pass over in silence.

A near miss of a known word is an error, since ignoring `ServerOlny` would ship a server's files to the players. Any
other unknown word may be meant for another tool, and gets a warning.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.formats.ini import IniEntry, Section, idle_lines
from gpubake.formats.spelling import Spellings, unseen_fault
from gpubake.project.globs import pattern_fault
from gpubake.project.settings import Settings

SIDE_FLAGS = {"ServerOnly": "server", "ClientOnly": "client", "MapperOnly": "mapper"}

_PATTERN_LISTS = "IncludePatterns", "ExcludePatterns"
_PACK_LISTS = "Bakers", "InputDirs", "InputFiles", *_PATTERN_LISTS
_PACK_KEYS = Spellings(["Name", *_PACK_LISTS, *SIDE_FLAGS])
_SUB_CONFIG_KEYS = Spellings(["Name", "Parent"])
_HEADERS = Spellings(["ResourcePack", "SubConfig"])


def _warn(place: str, text: str) -> None:
    logging.getLogger("gpubake").warning("warning: %s: %s", place, text)


def _check_idle_lines(config: Path, section: Section, settings: Settings) -> None:
    for text, line in idle_lines(section):
        word = text.replace(":", " ").split()[0] if text.strip(":") else text
        if word in _PACK_KEYS if section.name == "ResourcePack" else settings.is_known(word):
            raise ConfigError(f"{config}:{line}: {word} has no = before its value")
        _warn(f"{config}:{line}", "this line has no key and =, so it sets nothing")


def _check_pack_entry(place: str, key: str, entry: IniEntry, settings: Settings) -> None:
    if fault := _PACK_KEYS.fault(key):
        raise ConfigError(f"{place}: {fault}")
    if key in _PACK_LISTS and (fault := unseen_fault(entry.value)):
        raise ConfigError(f"{place}: {key} {fault}")
    for pattern in entry.value.split() if key in _PATTERN_LISTS else ():
        if fault := pattern_fault(pattern):
            raise ConfigError(f"{place}: {key}: {fault}")
    if key in _PACK_KEYS:
        return
    if "." in key or settings.is_known(key):
        raise ConfigError(
            f"{place}: the setting {key} has no effect in a [ResourcePack]; move it above the first section"
        )
    if fault := _PACK_KEYS.near_miss(key):
        raise ConfigError(f"{place}: {fault}")
    _warn(place, f"{key} is no key of a [ResourcePack], and changes nothing")


def _check_sub_config_entry(place: str, key: str, entry: IniEntry) -> None:
    """Any key but its own two is a setting."""
    if key in _PACK_KEYS and key != "Name":
        raise ConfigError(f"{place}: {key} belongs in a [ResourcePack], not in a [SubConfig]")
    if fault := _SUB_CONFIG_KEYS.fault(key) or ("." not in key and _SUB_CONFIG_KEYS.near_miss(key)):
        raise ConfigError(f"{place}: {fault}")
    if key == "Parent" and (fault := unseen_fault(entry.value)):
        raise ConfigError(f"{place}: {key} {fault}")


def _check_unknown_section(config: Path, section: Section, settings: Settings) -> None:
    place = f"{config}:{section.line}"
    if fault := _HEADERS.fault(section.name, "[{}]") or _HEADERS.near_miss(section.name, "[{}]"):
        raise ConfigError(f"{place}: {fault}")
    for key, entry in section.entries.items():
        if "." in key and settings.is_known(key):
            _warn(f"{config}:{entry.line}", f"the setting {key} has no effect in [{section.name}]")
    _warn(place, f"the section [{section.name}] means nothing to the engine, which reads nothing in it")


def proofread(config: Path, sections: Iterable[Section], settings: Settings) -> None:
    """Raise `ConfigError` for the first sure mistake. Every sub-config counts, as the Config baker writes them all."""
    firsts: dict[str, tuple[str, int]] = {}  # a game's own settings are known only from where they are first set
    for section in sections:
        if section.name and section.name not in _HEADERS:
            _check_unknown_section(config, section, settings)
            continue
        _check_idle_lines(config, section, settings)
        for key, entry in section.entries.items():
            place = f"{config}:{entry.line}"
            if section.name == "ResourcePack":
                _check_pack_entry(place, key, entry, settings)
                continue
            if section.name == "SubConfig":
                _check_sub_config_entry(place, key, entry)
            settings.check_spelling(key, entry.value, place)
            first, first_line = firsts.setdefault(key.lower(), (key, entry.line))
            if first != key and "." in key:
                raise ConfigError(f"{place}: letter case counts, and {key} is {first} in line {first_line}")
