"""The prototypes that a pack's files declare, and what each inherits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeVar

from gpubake.bakers.data.faults import Faults, Spot, tell_idle_lines
from gpubake.bakers.data.outline import has_idle_top_line, stem_of, top_sections
from gpubake.bakers.data.views import Outlines
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.fopro import MAX_NAME
from gpubake.formats.spelling import Spellings
from gpubake.properties.schema import Schema

_T = TypeVar("_T")

MAX_ANCESTRY = 200
"""Generations."""

_KEYS = Spellings(["$Name", "$Parent", "$Text"])


class Declared(NamedTuple):
    spot: Spot
    entries: dict[str, str]
    parents: list[str]


Family = dict[str, Declared]
"""All of one type, by name, each after its ancestors."""


def check_keys(keys: Iterable[str], file: str, number: int, faults: Faults, known: Spellings = _KEYS) -> None:
    """Those that start with `$`; any other is a property. Words may follow, as they do `$Text`."""
    for key in keys:
        if key[0] == "$" and (fault := known.fault(key.split()[0]) or known.near_miss(key.split()[0])):
            faults.add(Spot(file, number, key=key), fault)


def _sections(
    reader: Reader, extensions: Sequence[str], faults: Faults
) -> Iterator[tuple[str, int, str, dict[str, str]]]:
    for kind in extensions:
        for file, outline in reader.consult(Outlines, [kind]).outlines(kind).items():
            try:
                yield from ((file, *section) for section in top_sections(outline))
            except BakeError as error:
                faults.add(Spot(file, 0), error)


def warn_of_idle_lines(reader: Reader, extensions: Sequence[str]) -> None:
    for kind in extensions:
        for file, outline in reader.consult(Outlines, [kind]).outlines(kind).items():
            if has_idle_top_line(outline):
                tell_idle_lines(reader, file, is_nested=False)


def _by_ancestry(kind: str, family: Family, faults: Faults) -> Family:
    """A parent that is missing, leads back or has too many generations is dropped."""
    ordered, depths = Family(), dict[str, int]()
    too_deep: Spot | None = None  # the first that is; its descendants need not be told
    for first in family:
        path = {first: iter(list(family[first].parents))} if first not in ordered else {}
        while path:
            name = next(reversed(path))
            spot, _, parents = own = family[name]
            if (parent := next(path[name], None)) is None:
                del path[name]
                ordered[name], depths[name] = own, 1 + max(map(depths.__getitem__, parents), default=0)
                if depths[name] > MAX_ANCESTRY:
                    too_deep = too_deep or spot
                    parents.clear()
                    depths[name] = 1
            elif len(path) > MAX_ANCESTRY:
                too_deep = too_deep or family[first].spot
                parents.clear()
                path[name] = iter(())
            elif parent not in family or parent in path:
                ring = " -> ".join([*list(path)[list(path).index(parent) :], parent]) if parent in path else ""
                faults.add(
                    spot._replace(key="$Parent"),
                    f"the parents make a ring: {ring}" if ring else f"the pack has no {kind} {parent}",
                )
                parents.remove(parent)
            elif parent not in ordered:
                path[parent] = iter(list(family[parent].parents))
    if too_deep:
        faults.add(too_deep._replace(key="$Parent"), f"it has more than {MAX_ANCESTRY} generations")
    return ordered


def read_families(reader: Reader, extensions: Sequence[str], schema: Schema, faults: Faults) -> dict[str, Family]:
    """By type."""
    families: dict[str, Family] = {}
    for file, number, header, entries in _sections(reader, extensions, faults):
        check_keys(entries, file, number, faults)
        name = entries.get("$Name", stem_of(file))
        if not (kind := schema.type_of_section(header)):
            unknown = f"[{header}] is neither a FixedType, nor Proto and an entity that HasProtos"
            faults.add(Spot(file, number), schema.headers.fault(header, "[{}]") or unknown)
            continue
        spot, family = Spot(file, number, f"{kind} {name}"), families.setdefault(kind, {})
        try:
            if "/" in name or "$" in name or not 0 < 4 * len(name) <= MAX_NAME:
                raise BakeError(f"a name has 1 to {MAX_NAME // 4:,} characters, and no / or $")
            if (name := schema.current("Proto", kind, name)) in family:
                raise BakeError(f"{reader.place(family[name].spot.file)} declares {name} too")
            parents = [schema.current("Proto", kind, parent) for parent in entries.get("$Parent", "").split()]
            family[name] = Declared(spot, entries, parents)
        except BakeError as error:
            faults.add(spot, error)
    return {kind: _by_ancestry(kind, family, faults) for kind, family in families.items()}


class Inheritance(NamedTuple):
    """What an ancestor does that is reached by several ways."""

    applies_once: bool  # where it is first reached; else each time, so that it can undo a parent on its left
    may_repeat: bool

    def merge(self, family: Family, own: Mapping[str, dict[str, _T]], faults: Faults) -> dict[str, dict[str, _T]]:
        """For each prototype, its `own` over that of its parents, from left to right."""
        merged, lines = dict[str, dict[str, _T]](), dict[str, list[str]]()
        for name, (spot, _, parents) in family.items():
            layers = [merged[parent] for parent in parents]
            if self.applies_once:
                line = [ancestor for parent in parents for ancestor in lines[parent]]
                lines[name] = [*dict.fromkeys(line), name]
                if len(line) >= len(lines[name]):
                    layers = [own[ancestor] for ancestor in lines[name][:-1]]
                    if not self.may_repeat:
                        twice = next(ancestor for ancestor in line if line.count(ancestor) > 1)
                        faults.add(
                            spot._replace(key="$Parent"),
                            f"{twice} is reached twice, and Baking.AllowRepeatedProtoParents is off",
                        )
            merged[name] = reduce(or_, layers) | own[name] if layers else own[name]
        return merged
