"""The `key = value` entries of a section that declares a prototype or places one.

A key that starts with `$` is *special*: it says something about the section itself, as `$Name` does. A key that starts
with `_` means nothing. Any other key is the name of a property, and its entry is a *change* of that property's value.

A *fault* is a mistake in a source, which is collected to be reported, and its *site* is its file, section and key.
"""

from collections.abc import Iterable, Mapping

from gpubake.bakers.data.faults import FaultLog, FaultSite
from gpubake.bakers.data.references import ReferenceSites
from gpubake.errors import BakeError
from gpubake.formats.spelling import Spellings
from gpubake.properties.entries import EntryTranslator, PropertyChange

PROTOTYPE_KEYS = Spellings(["$Name", "$Parent", "$Text"])
PLACEMENT_KEYS = Spellings(["$Id", "$Proto"])


def check_special_keys(
    keys: Iterable[str], known_keys: Spellings, file: str, section_number: int, faults: FaultLog
) -> None:
    """Add the `special_key_fault` of each of a section's keys that has one."""
    for key in keys:
        fault = special_key_fault(key, known_keys)
        if fault:
            faults.add(FaultSite(file, section_number, key=key), fault)


def special_key_fault(key: str, known_keys: Spellings) -> str | None:
    """A message if a special key looks like a slip for a known one. Other unknown ones are allowed.

    Only a key's first word counts, since words may follow, as in `$Text engl`.
    """
    if key[0] != "$":
        return None
    word = key.split()[0]
    return known_keys.letter_case_fault(word) or known_keys.typo_fault(word)


def read_changes(
    translator: EntryTranslator,
    entries: Mapping[str, str],
    site: FaultSite,
    faults: FaultLog,
    references: ReferenceSites,
) -> dict[str, PropertyChange]:
    """By key, the changes of properties that the entries of the section at `site` make.

    An entry that cannot be read is added to `faults`, and what an entry refers to is added to `references`.
    """
    changes = {}
    for key, text in entries.items():
        if key[0] in "$_":
            continue
        try:
            change = translator.translate(key, text)
        except BakeError as error:
            faults.add(site.at_key(key), error)
            continue
        if change is None:  # the property is of a side that is not being compiled
            continue

        changes[key] = change
        for reference in change.references:
            references.setdefault(reference, []).append(site.at_key(key))
    return changes
