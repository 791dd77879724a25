"""Finds the critters and items of one map in its file."""

from collections.abc import Iterator, Sequence

from gpubake.bakers.data.faults import Faults, Spot
from gpubake.bakers.data.outline import ANCHOR, stem_of
from gpubake.bakers.data.prototypes import check_keys
from gpubake.formats.ini import read_entries
from gpubake.formats.spelling import Spellings

KINDS = "Critter", "Item"
_HEADERS = Spellings([ANCHOR, *(f"$Name/{kind}" for kind in KINDS)])

Placed = tuple[int, str]
"""A section's number from 0, and its text."""


def find_placements(file: str, sections: Sequence[tuple[str, str]], name: str, faults: Faults) -> list[list[Placed]]:
    """By kind. `[$Name/Item]` belongs to the map that was declared last, and `[Town/Item]` to Town."""
    anchor = None
    found, owners, names = {kind: list[Placed]() for kind in KINDS}, dict[str, int](), set[str]()
    lists: dict[str, list[Placed]] = {}  # where the sections of each header go, until the next anchor
    for number, (header, body) in enumerate(sections, 1):
        if header not in lists:
            owner, _, kind = header.partition("/")
            if fault := _HEADERS.fault(header, "[{}]"):
                faults.add(Spot(file, number), fault)
                if kind:
                    continue
            if header.lower() == ANCHOR.lower():
                check_keys(entries := read_entries(body), file, number, faults)
                names.add(anchor := entries.get("$Name", stem_of(file)))
                lists.clear()
                continue
            if kind not in KINDS or (owner == "$Name" and anchor is None):
                faults.add(
                    Spot(file, number), f"[{header}] must be [{ANCHOR}], or after that [$Name/Critter] or [$Name/Item]"
                )
                continue
            owners.setdefault(owner := anchor or "" if owner == "$Name" else owner, number)
            lists[header] = found[kind] if owner == name else []
        lists[header].append((number - 1, body))
    for owner in owners.keys() - names:
        faults.add(Spot(file, owners[owner]), f"the file declares no map {owner}")
    return list(found.values())


def repair_ids(given: Sequence[int]) -> Iterator[int]:
    """One that is not positive, or is taken, becomes the first that is free from the highest so far."""
    taken, highest = set[int](), 1
    for ident in given:
        if ident <= 0 or ident in taken:
            ident = highest + (highest in taken)
        taken.add(ident)
        highest = max(highest, ident)
        yield ident
