r"""What each prototype inherits from its `$Parent`s.

A prototype has the entries of its parents from left to right, and then its own; the later of two with one key wins.
Engines differ about an ancestor that is reached twice:

         Base           `$Parent = Left Right` applies
        /    \
     Left    Right      Base, Left, Base, Right, Child    if Base applies each time, and so undoes what Left changed
        \    /
        Child           Base, Left, Right, Child          if Base applies once

`sort_by_ancestry` puts each prototype after its ancestors, by a depth-first search. `inherit_entries` then needs only
one pass.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from gpubake.bakers.data.faults import FaultLog, FaultSite

_Key = TypeVar("_Key")
_T = TypeVar("_T")

MAX_GENERATIONS = 200


class DeclaredPrototype(NamedTuple):
    """Where a prototype is declared, and what it descends from."""

    site: FaultSite  # of its section
    parents: list[str]  # their names, from left to right


Pedigree = dict[str, DeclaredPrototype]
"""Some prototypes of one type, by name: a *family*, or a part of one."""


class InheritanceRules(NamedTuple):
    """What happens when a prototype reaches one ancestor through several parents."""

    ancestor_applies_once: bool  # only where it is first reached; or else each time
    ancestor_may_repeat: bool  # or else it is a fault. This counts only if an ancestor applies once


def sort_by_ancestry(type_name: str, family: Pedigree, faults: FaultLog) -> Pedigree:
    """The prototypes of a family, each after all of its ancestors.

    A parent that is missing, closes a cycle, or makes more than `MAX_GENERATIONS` is a fault. It is removed from its
    child's `parents`, so that the bake can go on to find other faults.
    """
    search = _AncestrySearch(type_name, family, faults)
    for name in family:
        if name not in search.ordered:
            search.add_with_ancestors(name)
    if search.first_too_deep is not None:
        faults.add(search.first_too_deep.at_key("$Parent"), f"it has more than {MAX_GENERATIONS} generations")
    return search.ordered


class _AncestrySearch:
    """The state of the depth-first search of `sort_by_ancestry`."""

    def __init__(self, type_name: str, family: Pedigree, faults: FaultLog) -> None:
        self._type_name = type_name
        self._family = family
        self._faults = faults
        self._generations: dict[str, int] = {}  # of each prototype in `ordered`; one without parents has 1
        self.ordered: Pedigree = {}
        self.first_too_deep: FaultSite | None = None  # only one is reported, since all its descendants are too deep

    def add_with_ancestors(self, start: str) -> None:
        """Append a prototype to `ordered`, after those of its ancestors that are not there yet."""
        # The stack: from `start` up to the ancestor at hand, each with its parents that are still to be visited.
        path = {start: self._parents_to_visit(start)}
        while path:
            name = next(reversed(path))
            parent = next(path[name], None)
            if parent is None:
                del path[name]
                self._append(name)
            elif len(path) > MAX_GENERATIONS:
                self._cut_ancestry(name, blamed=start)
                path[name] = iter(())
            elif parent not in self._family:
                self._drop_parent(name, parent, f"the pack has no {self._type_name} {parent}")
            elif parent in path:
                names = list(path)
                cycle = [*names[names.index(parent) :], parent]
                self._drop_parent(name, parent, f"the parents make a ring: {' -> '.join(cycle)}")
            elif parent not in self.ordered:
                path[parent] = self._parents_to_visit(parent)

    def _parents_to_visit(self, name: str) -> Iterator[str]:
        return iter(self._family[name].parents.copy())  # a copy, since faulty parents are removed on the way

    def _append(self, name: str) -> None:
        """Append a prototype to `ordered`, where all of its parents are by now."""
        prototype = self._family[name]
        generations = 1 + max([self._generations[parent] for parent in prototype.parents], default=0)
        if generations > MAX_GENERATIONS:
            self._cut_ancestry(name, blamed=name)
            generations = 1
        self._generations[name] = generations
        self.ordered[name] = prototype

    def _drop_parent(self, name: str, parent: str, cause: str) -> None:
        prototype = self._family[name]
        self._faults.add(prototype.site.at_key("$Parent"), cause)
        prototype.parents.remove(parent)

    def _cut_ancestry(self, name: str, blamed: str) -> None:
        """Take all parents from the prototype `name`, because the prototype `blamed` has too many generations."""
        self._family[name].parents.clear()
        if self.first_too_deep is None:
            self.first_too_deep = self._family[blamed].site


def inherit_entries(
    family: Pedigree, declared: Mapping[str, dict[_Key, _T]], rules: InheritanceRules, faults: FaultLog
) -> dict[str, dict[_Key, _T]]:
    """For each prototype of a family that is sorted by ancestry, all of its entries: inherited and declared.

    `declared` has each prototype's entries by key, in whatever form the caller has compiled them.
    """
    complete: dict[str, dict[_Key, _T]] = {}
    lineages: dict[str, list[str]] = {}  # each prototype's distinct ancestors in the order they apply, and then itself
    for name, prototype in family.items():
        layers = [complete[parent] for parent in prototype.parents]

        if rules.ancestor_applies_once:
            reached = [ancestor for parent in prototype.parents for ancestor in lineages[parent]]
            ancestors = list(dict.fromkeys(reached))
            lineages[name] = [*ancestors, name]
            if len(ancestors) < len(reached):  # the parents' complete entries would apply an ancestor twice
                layers = [declared[ancestor] for ancestor in ancestors]
                if not rules.ancestor_may_repeat:
                    faults.add(prototype.site.at_key("$Parent"), _repeated_ancestor_fault(reached))

        entries: dict[_Key, _T] = {}
        for layer in layers:
            entries.update(layer)
        entries.update(declared[name])
        complete[name] = entries
    return complete


def _repeated_ancestor_fault(reached: list[str]) -> str:
    repeated = next(ancestor for ancestor in reached if reached.count(ancestor) > 1)
    return f"{repeated} is reached twice, and Baking.AllowRepeatedProtoParents is off"
