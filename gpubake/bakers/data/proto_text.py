"""The `$Text` entries of a pack's prototypes, as text packs."""

import logging
from collections.abc import Collection, Mapping

from gpubake.bakers.data.faults import Faults
from gpubake.bakers.data.prototypes import Declared, Family, Inheritance
from gpubake.errors import BakeError
from gpubake.formats.coded_text import decoded, to_bytes
from gpubake.formats.spelling import Spellings
from gpubake.formats.string_hash import spans_of
from gpubake.formats.text_pack import Texts

_TextEntry = tuple[str, bytes, bytes, bytes]  # its language, its second and third key, and its text


def _own_texts(declared: Declared, base: str, languages: Spellings, faults: Faults) -> dict[str, _TextEntry]:
    texts = {}
    for key, value in declared.entries.items():
        if key.startswith("$Text"):
            try:
                if len(words := key.split()[1:]) > 3:
                    raise BakeError("a text has a language and two keys at most")
                language, second, third = [*words, "", "", ""][:3]
                if fault := languages.fault(language):
                    raise BakeError(f"{fault}, as Baking.BakeLanguages does")
                texts[key] = language or base, to_bytes(second), to_bytes(third), to_bytes(decoded(value))
            except BakeError as error:
                faults.add(declared.spot._replace(key=key), error)
    return texts


def compile_texts(
    families: Mapping[str, Family], languages: Collection[str], inheritance: Inheritance, faults: Faults
) -> dict[str, Texts]:
    """What each language has of one text pack."""
    found, owners = {language: list[bytes]() for language in languages}, dict[tuple[object, ...], str]()
    unlisted: dict[str, str] = {}
    base, spellings = next(iter(languages)), Spellings(languages)
    for kind, family in families.items():
        own = {name: _own_texts(declared, base, spellings, faults) for name, declared in family.items()}
        for name, entries in inheritance.merge(family, own, faults).items():
            for key, (language, second, third, text) in sorted(entries.items()):
                if language not in found:
                    unlisted.setdefault(language, family[name].spot.subject)
                    continue
                found[language] += to_bytes(name), second, third, text
                if len(families) > 1 and (other := owners.setdefault((language, name, second, third), kind)) != kind:
                    faults.add(family[name].spot._replace(key=key), f"the {other} {name} has a text of the same keys")
    for language, subject in unlisted.items():
        logging.getLogger("gpubake").info(
            "note: texts in %s, as of %s, are left out: it is not in Baking.BakeLanguages", language, subject
        )
    return {language: Texts(*spans_of(strings)) for language, strings in found.items()}
