"""Finds the placements of one map among the sections of its file, and gives them their ids.

A *placement* is a critter or an item on a map. It is a nested section, whose header names the map and the type:

    [ProtoMap]          declares a map. A file may declare several
    [$Name/Item]        an item on the map that was declared last
    [Town/Critter]      a critter on the map Town, which the file declares before or after it
"""

from collections.abc import Iterable, Iterator, Sequence

from gpubake.bakers.data.entries import PROTOTYPE_KEYS, check_special_keys
from gpubake.bakers.data.faults import FaultLog, FaultSite
from gpubake.bakers.data.outline import MAP_HEADER, is_map_header, prototype_name
from gpubake.formats.ini import read_entries
from gpubake.formats.spelling import Spellings

_PLACED_TYPES = ("Critter", "Item")
_LATEST_MAP = "$Name"  # in a header, in place of a map's name
_USUAL_HEADERS = Spellings([MAP_HEADER, *(f"{_LATEST_MAP}/{type_name}" for type_name in _PLACED_TYPES)])

PlacementBodies = dict[int, str]
"""The bodies of the sections that place something, by their indices among the sections."""


def find_placements(
    file: str, sections: Sequence[tuple[str, str]], map_name: str, faults: FaultLog
) -> dict[str, PlacementBodies]:
    """The placements of one map, under "Critter" and "Item". `sections` has the file's headers and bodies.

    The headers of all sections are checked, also those of the file's other maps.
    """
    placements: dict[str, PlacementBodies] = {type_name: {} for type_name in _PLACED_TYPES}
    latest_map: str | None = None
    declared_maps: set[str] = set()
    first_site_of_map: dict[str, FaultSite] = {}  # of each map that a placement names

    # Where the sections of each sound header go. A file has thousands of sections and few headers, so each header is
    # looked into only once, until the next map changes its meaning.
    destinations: dict[str, PlacementBodies] = {}

    for index, (header, body) in enumerate(sections):
        if header in destinations:
            destinations[header][index] = body
            continue

        site = FaultSite(file, index + 1)
        named_map, _, type_name = header.partition("/")
        wrong_case = _USUAL_HEADERS.letter_case_fault(header, "[{}]")
        if wrong_case:
            faults.add(site, wrong_case)

        if is_map_header(header):
            entries = read_entries(body)
            check_special_keys(entries, PROTOTYPE_KEYS, file, site.section_number, faults)
            latest_map = prototype_name(file, entries)
            declared_maps.add(latest_map)
            destinations.clear()
        elif not wrong_case:
            its_map = latest_map if named_map == _LATEST_MAP else named_map
            if its_map is None or type_name not in _PLACED_TYPES:
                faults.add(site, f"[{header}] must be [{MAP_HEADER}], or after that [$Name/Critter] or [$Name/Item]")
                continue
            first_site_of_map.setdefault(its_map, site)
            destinations[header] = placements[type_name] if its_map == map_name else {}
            destinations[header][index] = body

    for name in first_site_of_map.keys() - declared_maps:
        faults.add(first_site_of_map[name], f"the file declares no map {name}")
    return placements


def repair_ids(written_ids: Iterable[int]) -> Iterator[int]:
    """Distinct positive ids for a map's placements, in the order of the ids that are written for them.

    An id is kept if it is positive and not yet taken. Any other becomes the next after the highest so far.
    """
    taken: set[int] = set()
    highest = 0
    for written_id in written_ids:
        is_usable = written_id > 0 and written_id not in taken
        placement_id = written_id if is_usable else highest + 1
        taken.add(placement_id)
        highest = max(highest, placement_id)
        yield placement_id
