"""Migration rules, which must give each old name one way on, and never lead back to it."""

from collections.abc import Iterable, Sequence

from gpubake.errors import BakeError

Name = tuple[str, str, str]  # with the rule's kind and owner


class Migrations:
    """A rule is given as its record."""

    def __init__(self, built_in: Iterable[Sequence[str]], actions: bool) -> None:
        self._actions = actions
        self._later: dict[Name, Name | None] = {}  # any name further along the chain; None where it ends in nothing
        for rule in built_in:
            self.add(rule)

    def _end_of(self, name: Name) -> Name:
        passed = []
        while later := self._later.get(name):
            passed.append(name)
            name = later
        self._later.update(dict.fromkeys(passed, name))
        return name

    def add(self, rule: Sequence[str]) -> None:
        kind, owner, *names = rule
        action = names.pop(0) if self._actions and kind in ("Property", "Proto") else "Rename"
        old = kind, owner, names[0]
        if old in self._later:
            raise BakeError(f"{owner} already has a {kind} rule for {names[0]}")
        end = self._end_of((kind, owner, names[1])) if action == "Rename" else None
        if end == old:
            raise BakeError(f"the {kind} rules of {owner} lead from {names[0]} back to itself")
        self._later[old] = end
