"""Gathers the `$Text` entries of prototypes into a text pack for each language.

    $Text [language [second key [third key]]] = text

A *text pack* is a file of the strings that a game shows, in one language. Each of its texts has three keys, and the
first is the prototype's name. The language is by default the *base language*, the first in `Baking.BakeLanguages`, and
the other keys are by default empty. A prototype inherits its parents' texts, unless it has an entry of the same key.

A *family* is all of a pack's prototypes of one type, by name. A *site* is a place in a source, for messages.
"""

import logging
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from gpubake.bakers.data.declarations import PrototypeFamily
from gpubake.bakers.data.faults import FaultLog
from gpubake.bakers.data.inheritance import InheritanceRules, inherit_entries, sort_by_ancestry
from gpubake.errors import BakeError
from gpubake.formats.coded_text import parse_string, to_bytes
from gpubake.formats.spelling import Spellings
from gpubake.formats.string_hash import spans_of
from gpubake.formats.text_pack import Texts

_log = logging.getLogger("gpubake")

_MAX_KEY_WORDS = 3  # after `$Text`: the language and two keys


class _PrototypeText(NamedTuple):
    """One `$Text` entry. It has no first key, since every prototype that inherits it gives it its name."""

    language: str
    second_key: bytes
    third_key: bytes
    text: bytes


def compile_text_pack(
    families: Mapping[str, PrototypeFamily], languages: Sequence[str], rules: InheritanceRules, faults: FaultLog
) -> dict[str, Texts]:
    """By language, the texts of the families that make up one text pack. `families` is by the names of their types.

    The first of `languages` is the base language. Texts in a language that is not among them are left out, with a note.
    """
    strings: dict[str, list[bytes]] = {language: [] for language in languages}  # four for a text: its keys and itself
    unlisted_languages: dict[str, str] = {}  # each with the first prototype that has a text in it

    # Prototypes of two types may have the same name, and then their texts may have the same keys.
    keys_may_clash = len(families) > 1
    type_of_keys: dict[tuple[str, str, bytes, bytes], str] = {}

    for type_name, family in families.items():
        declared = _read_declared_texts(family, languages, faults)
        pedigree = sort_by_ancestry(type_name, family.pedigree(family.sections), faults)
        for name, texts in inherit_entries(pedigree, declared, rules, faults).items():
            site = pedigree[name].site
            for key, entry in sorted(texts.items()):
                if entry.language not in strings:
                    unlisted_languages.setdefault(entry.language, site.subject)
                    continue
                strings[entry.language] += [to_bytes(name), entry.second_key, entry.third_key, entry.text]

                if keys_may_clash:
                    text_keys = (entry.language, name, entry.second_key, entry.third_key)
                    first_type = type_of_keys.setdefault(text_keys, type_name)
                    if first_type != type_name:
                        faults.add(site.at_key(key), f"the {first_type} {name} has a text of the same keys")

    for language, subject in unlisted_languages.items():
        _log.info("note: texts in %s, as of %s, are left out: it is not in Baking.BakeLanguages", language, subject)
    return {language: Texts(*spans_of(strings[language])) for language in languages}


def _read_declared_texts(
    family: PrototypeFamily, languages: Sequence[str], faults: FaultLog
) -> dict[str, dict[str, _PrototypeText]]:
    """For each prototype, the texts that its section has, by their keys as they are written."""
    spellings = Spellings(languages)
    columns = family.table.columns
    text_keys = {key: name for key, name in enumerate(columns.key_names) if name.startswith("$Text")}
    parse_key = cache(partial(_parse_text_key, base_language=languages[0], languages=spellings))
    declared: dict[str, dict[str, _PrototypeText]] = {name: {} for name in family.sections}
    for name, section in family.sections.items():
        for key, entry in columns.entries_of(section).items():
            if key not in text_keys:
                continue
            try:
                language, second_key, third_key = parse_key(text_keys[key])
                text = to_bytes(parse_string(columns.value(entry)))
                declared[name][text_keys[key]] = _PrototypeText(language, second_key, third_key, text)
            except BakeError as error:
                faults.add(family.site_of(section).at_key(text_keys[key]), error)
    return declared


def _parse_text_key(key: str, base_language: str, languages: Spellings) -> tuple[str, bytes, bytes]:
    """The language and the two keys of a `$Text` entry. Raises `BakeError` for too many words, or the wrong case."""
    words = key.split()[1:]
    if len(words) > _MAX_KEY_WORDS:
        raise BakeError("a text has a language and two keys at most")
    language, second_key, third_key = words + [""] * (_MAX_KEY_WORDS - len(words))

    wrong_case = languages.letter_case_fault(language)
    if wrong_case:
        raise BakeError(f"{wrong_case}, as Baking.BakeLanguages does")
    return language or base_language, to_bytes(second_key), to_bytes(third_key)
