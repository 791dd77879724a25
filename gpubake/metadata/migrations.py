"""Migration rules, which say what has become of an old name: how they are stored, and the check of their chains.

In the baked metadata, a rule is a *record*, which here is a list of words. It has one of these forms:

    <kind> <owner> <old> <new>                      a rename
    <kind> <owner> Rename <old> <new>               these three are for the kinds Property and Proto,
    <kind> <owner> Transform <old> <function>       in an engine whose rules name such an *action*
    <kind> <owner> Remove <old>

The kind says what was renamed, such as a Property, a Proto or a member of an Enum, and the owner is its type.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError

RULE_KINDS_WITH_ACTIONS = ("Property", "Proto")
_ACTIONS = ("Rename", "Transform", "Remove")

MigratedName = tuple[str, str, str]
"""A key that identifies a name among all rules: the rule's kind, its owner, and the name."""


class MigrationRule(NamedTuple):
    """What has become of one old name."""

    kind: str
    owner: str
    action: str  # Rename, Transform or Remove
    old_name: str
    replacement: str  # the new name of a Rename, or the function of a Transform; empty for a Remove

    @property
    def key(self) -> MigratedName:
        """The old name, qualified by the rule's kind and owner."""
        return self.kind, self.owner, self.old_name


def read_rule(record: Sequence[str], has_actions: bool) -> MigrationRule:
    """The rule that a record holds. `has_actions` says whether the engine has the forms with an action."""
    kind, owner, *names = record
    action = "Rename"
    if has_actions and kind in RULE_KINDS_WITH_ACTIONS and names[0] in _ACTIONS:
        action = names.pop(0)
    replacement = names[1] if len(names) > 1 else ""
    return MigrationRule(kind, owner, action, names[0], replacement)


class MigrationChains:
    """Checks that each old name has one rule, and that no chain of renames leads back to where it started.

    Renames form trees, each with a current name at its root. A new rename closes a circle if the root above its new
    name is its old name. Roots are found with path compression, as in a union-find, so long chains stay cheap.
    """

    def __init__(self, built_in_records: Iterable[Sequence[str]], has_actions: bool) -> None:
        self._has_actions = has_actions
        # For each old name, some name further along its chain. None if its rule is not a rename.
        self._later_names: dict[MigratedName, MigratedName | None] = {}
        for record in built_in_records:
            self.add(record)

    def add(self, record: Sequence[str]) -> None:
        """Add the rule in a record. Raises `BakeError` if its old name already has a rule, or it closes a circle."""
        rule = read_rule(record, self._has_actions)
        if rule.key in self._later_names:
            raise BakeError(f"{rule.owner} already has a {rule.kind} rule for {rule.old_name}")

        chain_end = None
        if rule.action == "Rename":
            chain_end = self._find_chain_end((rule.kind, rule.owner, rule.replacement))
        if chain_end == rule.key:
            raise BakeError(f"the {rule.kind} rules of {rule.owner} lead from {rule.old_name} back to itself")
        self._later_names[rule.key] = chain_end

    def _find_chain_end(self, name: MigratedName) -> MigratedName:
        """Follow the renames from a name to the last one, and point each name on the way straight at that."""
        passed = []
        while later_name := self._later_names.get(name):
            passed.append(name)
            name = later_name
        self._later_names.update(dict.fromkeys(passed, name))
        return name
