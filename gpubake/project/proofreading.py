"""Finds the slips in a `.fomain` that the engine would pass over in silence.

A near miss of a known word is an error, since ignoring `ServerOlny` would ship a server's files to the players. Any
other unknown word may be meant for another tool, and gets a warning.

In this module a `place` is the file and line that a message starts with.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.formats.ini import Section, idle_lines
from gpubake.formats.spelling import Spellings, invisible_character_fault
from gpubake.project.globs import pattern_fault
from gpubake.project.settings import Settings

SIDE_BY_FLAG = {"ServerOnly": "server", "ClientOnly": "client", "MapperOnly": "mapper"}

_PATTERN_KEYS = ("IncludePatterns", "ExcludePatterns")
_WORD_LIST_KEYS = ("Bakers", "InputDirs", "InputFiles", *_PATTERN_KEYS)
_PACK_KEYS = Spellings(["Name", *_WORD_LIST_KEYS, *SIDE_BY_FLAG])
_SUB_CONFIG_KEYS = Spellings(["Name", "Parent"])
_SECTION_NAMES = Spellings(["ResourcePack", "SubConfig"])


def _warn(place: str, text: str) -> None:
    logging.getLogger("gpubake").warning("warning: %s: %s", place, text)


def _raise_if_fault(place: str, fault: str | None) -> None:
    if fault:
        raise ConfigError(f"{place}: {fault}")


def _check_no_false_blanks(place: str, key: str, value: str) -> None:
    """Refuse a list of words that has a no-break space or the like, which would run two words into one."""
    fault = invisible_character_fault(value)
    if fault:
        raise ConfigError(f"{place}: {key} {fault}")


def _check_lines_without_key(config: Path, section: Section, settings: Settings) -> None:
    """Warn of each line that sets nothing. One that starts with a known key has lost its `=`, and is an error."""
    for text, line in idle_lines(section):
        first_word = text.replace(":", " ").split()[0] if text.strip(":") else text  # `Key: value` is a likely slip
        is_key = first_word in _PACK_KEYS if section.name == "ResourcePack" else settings.is_known(first_word)
        if is_key:
            raise ConfigError(f"{config}:{line}: {first_word} has no = before its value")
        _warn(f"{config}:{line}", "this line has no key and =, so it sets nothing")


def _check_unknown_pack_key(place: str, key: str, settings: Settings) -> None:
    """Refuse a key in a `[ResourcePack]` that is a setting or nearly a pack's key, and warn of any other."""
    _raise_if_fault(place, _PACK_KEYS.letter_case_fault(key))
    if "." in key or settings.is_known(key):
        raise ConfigError(
            f"{place}: the setting {key} has no effect in a [ResourcePack]; move it above the first section"
        )
    _raise_if_fault(place, _PACK_KEYS.typo_fault(key))
    _warn(place, f"{key} is no key of a [ResourcePack], and changes nothing")


def _check_pack(config: Path, section: Section, settings: Settings) -> None:
    """Check the keys of a `[ResourcePack]`, and its lists of words and patterns."""
    for key, entry in section.entries.items():
        place = f"{config}:{entry.line}"
        if key not in _PACK_KEYS:
            _check_unknown_pack_key(place, key, settings)
        if key in _WORD_LIST_KEYS:
            _check_no_false_blanks(place, key, entry.value)
        if key in _PATTERN_KEYS:
            for pattern in entry.value.split():
                _raise_if_fault(f"{place}: {key}", pattern_fault(pattern))


def _check_sub_config_entry(place: str, key: str, value: str) -> None:
    """Refuse a key in a `[SubConfig]` that is a pack's, or is nearly `Name` or `Parent`. Any other is a setting."""
    if key in _PACK_KEYS and key != "Name":
        raise ConfigError(f"{place}: {key} belongs in a [ResourcePack], not in a [SubConfig]")
    _raise_if_fault(place, _SUB_CONFIG_KEYS.letter_case_fault(key))
    if "." not in key:
        _raise_if_fault(place, _SUB_CONFIG_KEYS.typo_fault(key))
    if key == "Parent":
        _check_no_false_blanks(place, key, value)


def _check_settings(
    config: Path, section: Section, settings: Settings, first_spellings: dict[str, tuple[str, int]]
) -> None:
    """Check the entries above the first section, or those of a `[SubConfig]`.

    A game's own settings are on no list, so a name is held to the letter case in which the file first has it.
    `first_spellings` gathers that spelling and its line, by the name in lower case.
    """
    for key, entry in section.entries.items():
        place = f"{config}:{entry.line}"
        if section.name == "SubConfig":
            _check_sub_config_entry(place, key, entry.value)
        settings.check_spelling(key, entry.value, place)

        first_key, first_line = first_spellings.setdefault(key.lower(), (key, entry.line))
        if first_key != key and "." in key:
            raise ConfigError(f"{place}: letter case counts, and {key} is {first_key} in line {first_line}")


def _check_unknown_section(config: Path, section: Section, settings: Settings) -> None:
    """Refuse a section whose name is nearly a known one. Warn of any other, and of each known setting that is in it."""
    place = f"{config}:{section.line}"
    _raise_if_fault(place, _SECTION_NAMES.letter_case_fault(section.name, "[{}]"))
    _raise_if_fault(place, _SECTION_NAMES.typo_fault(section.name, "[{}]"))
    for key, entry in section.entries.items():
        if "." in key and settings.is_known(key):
            _warn(f"{config}:{entry.line}", f"the setting {key} has no effect in [{section.name}]")
    _warn(place, f"the section [{section.name}] means nothing to the engine, which reads nothing in it")


def proofread(config: Path, sections: Iterable[Section], settings: Settings) -> None:
    """Raise `ConfigError` for the first sure mistake in the `.fomain` at `config`, and log a warning for each doubt.

    Every sub-config is checked, chosen or not, since the Config baker writes them all.
    """
    first_spellings: dict[str, tuple[str, int]] = {}
    for section in sections:
        if section.name and section.name not in _SECTION_NAMES:
            _check_unknown_section(config, section, settings)
            continue

        _check_lines_without_key(config, section, settings)
        if section.name == "ResourcePack":
            _check_pack(config, section, settings)
        else:
            _check_settings(config, section, settings, first_spellings)
