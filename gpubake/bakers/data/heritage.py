"""Finds the entries that count for each prototype of a family: its own, and those that it inherits.

A *family* is all of a pack's prototypes of one type, and an *entry* is a `key = value` line in their table. Many
prototypes have the same `$Parent`, and few are parents themselves. So `inheritance` works out only what each distinct
`$Parent` hands down, its *heritage*. A loop then lays each prototype's own entries over that.
"""

from array import array
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from gpubake.bakers.data.declarations import PrototypeFamily
from gpubake.bakers.data.faults import WHOLE_FILE, FaultLog, FaultSite
from gpubake.bakers.data.inheritance import DeclaredPrototype, InheritanceRules, inherit_entries, sort_by_ancestry
from gpubake.cpu_fallback.loops import Int64Pointer, Loop
from gpubake.formats.distinct_spans import int64s

_NONE = -1


class EntryLists(NamedTuple):
    """Several lists of entries, one after another. Both arrays are int64."""

    firsts: "array[int]"  # where each list starts in `entries`, and then where the last ends
    entries: "array[int]"


def find_heritages(family: PrototypeFamily, rules: InheritanceRules, faults: FaultLog) -> EntryLists:
    """The heritage of each of a family's `parents_by_text`. A faulty ancestry is added to `faults`."""
    parents = family.sections.keys() & chain.from_iterable(family.parents_by_text.values())
    pedigree = family.pedigree(parents)
    entries = {name: family.table.columns.entries_of(family.sections[name]) for name in parents}

    # An heir without entries stands for all prototypes with one `$Parent`. No prototype's name has a slash.
    heirs = [f"/{text}" for text in family.parents_by_text]
    for heir, its_parents in zip(heirs, family.parents_by_text.values(), strict=True):
        pedigree[heir] = DeclaredPrototype(FaultSite("", WHOLE_FILE), its_parents.copy())
        entries[heir] = {}
    faults_of_few = FaultLog()
    complete = inherit_entries(
        sort_by_ancestry(family.type_name, pedigree, faults_of_few), entries, rules, faults_of_few
    )

    if faults_of_few:  # each prototype that has such a fault is to be named
        everyone = sort_by_ancestry(family.type_name, family.pedigree(family.sections), faults)
        inherit_entries(everyone, {name: dict[int, int]() for name in everyone}, rules, faults)

    heritages = [complete[heir].values() for heir in heirs]
    return EntryLists(array("q", accumulate(map(len, heritages), initial=0)), array("q", chain(*heritages)))


def choose_entries(
    family: PrototypeFamily, sections: Sequence[int], heritages: EntryLists, property_of_key: Mapping[int, str]
) -> EntryLists:
    """For each of some of a family's sections, the one entry that gives each property its value.

    If an old name and the current one both set a property, the key that is last in the alphabet wins.
    """
    columns = family.table.columns
    property_numbers = {name: number for number, name in enumerate(set(property_of_key.values()))}
    properties = int64s(len(columns.key_names), _NONE)
    ranks = int64s(len(columns.key_names))
    for rank, key in enumerate(sorted(property_of_key, key=columns.key_names.__getitem__)):
        properties[key] = property_numbers[property_of_key[key]]
        ranks[key] = rank

    heritage_numbers = {text: number for number, text in enumerate(family.parents_by_text)}
    heritage_of_row = array("q", map(heritage_numbers.__getitem__, map(family.parent_texts.__getitem__, sections)))
    heritage_sizes = [end - first for first, end in zip(heritages.firsts, heritages.firsts[1:], strict=False)]
    max_entries = len(columns.keys) + sum(map(heritage_sizes.__getitem__, heritage_of_row))
    chosen = EntryLists(int64s(len(sections) + 1), int64s(max_entries))
    _choose_entries(
        array("q", sections),
        heritage_of_row,
        len(sections),
        *heritages,
        columns.first_entries,
        columns.keys,
        properties,
        ranks,
        int64s(len(property_numbers), _NONE),
        *chosen,
    )
    return chosen


@Loop
def _choose_entries(
    sections: Int64Pointer,
    heritage_of_row: Int64Pointer,
    row_count: int,
    heritage_firsts: Int64Pointer,
    heritage_entries: Int64Pointer,
    first_entries: Int64Pointer,
    keys: Int64Pointer,
    properties: Int64Pointer,
    ranks: Int64Pointer,
    places: Int64Pointer,
    firsts_out: Int64Pointer,
    entries_out: Int64Pointer,
) -> int:
    """Fill the `EntryLists` of `choose_entries`. `first_entries` and `keys` are those of `IniColumns`.

    properties, ranks: (keys,): the number of each key's property, or -1; and its place in the alphabet.
    places:            (properties,), all -1. Scratch: where in `entries_out` each property was last put.
    """
    size = 0
    for row in range(row_count):
        firsts_out[row] = size
        first_inherited = heritage_firsts[heritage_of_row[row]]
        inherited_count = heritage_firsts[heritage_of_row[row] + 1] - first_inherited
        first_own = first_entries[sections[row]]
        own_count = first_entries[sections[row] + 1] - first_own

        for index in range(inherited_count + own_count):
            is_inherited = index < inherited_count
            entry = heritage_entries[first_inherited + index] if is_inherited else first_own + index - inherited_count
            number = properties[keys[entry]]
            if number == _NONE:
                continue
            if places[number] < firsts_out[row]:  # this row has not set the property yet
                places[number] = size
                entries_out[size] = entry
                size += 1
            elif ranks[keys[entry]] >= ranks[keys[entries_out[places[number]]]]:
                entries_out[places[number]] = entry
    firsts_out[row_count] = size
    return size
