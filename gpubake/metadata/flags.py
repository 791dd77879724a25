"""The flags of a property, and which go together."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from gpubake.errors import BakeError
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.types import PRIMITIVES

SYNC = frozenset({"OwnerSync", "PublicSync", "NoSync"})

KINDS_FOR = {
    "Resource": ("hstring",),
    "ScriptFuncType": ("hstring",),
    "Min": ("number",),
    "Max": ("number",),
    "Nullable": ("proto", "fixed"),
}
"""The flags that suit only some kinds of type."""

_VALUED = {"Group", "ScriptFuncType", "Min", "Max", "Quest"}
_NEEDS = {  # one of these
    **dict.fromkeys(sorted(SYNC), ("Mutable",)),
    "Persistent": ("Mutable",),
    "ModifiableByClient": ("OwnerSync", "PublicSync"),
    "ModifiableByAnyClient": ("PublicSync",),
    "NullGetterForProto": ("Virtual",),
}
_SINGLE = {*_NEEDS, "Mutable", "Virtual", "Component", "CoreProperty", "Historical", "Resource", "Nullable"}


def read_flags(words: Iterable[str]) -> dict[str, str]:
    """Each with its value, if it takes one. Words that the engine does not know mean nothing to it, and are allowed."""
    flags, rest = {}, iter(words)
    for word in rest:
        if word in flags and word in _SINGLE:
            raise BakeError(f"the flag {word} is given twice")
        flags[word] = next(rest, "") if word in _VALUED and next(rest, "") == "=" else ""
        if word in _VALUED and not flags[word]:
            raise BakeError(f"the flag {word} needs a value: {word} = <value>")
    return flags


def unknown_properties(built_ins: BuiltIns) -> Iterator[str]:
    """What would make the place of a built-in property a guess."""
    types = PRIMITIVES.keys() | built_ins.types["Server"].keys()
    for owner, records in (*built_ins.properties.items(), ("an entity of the scripts", built_ins.implied)):
        for _, written, name, *words in records:
            if not types >= set(written.removesuffix("[]").split("=>")):
                yield f"the built-in property {name} of {owner} has the unknown type {written}"
            for flag in sorted(read_flags(words).keys() - _SINGLE - _VALUED - {"SharedProperty"}):
                if flag.isidentifier():  # else it is part of a value, as in Group = Stats ^ 2
                    yield f"the built-in property {name} of {owner} has the unknown flag {flag}"


@lru_cache(1024)
def check_property_flags(side: str, text: str) -> frozenset[str]:
    """`text` has a space before each word. Returns the flags without their values."""
    flags = set(read_flags(text.split(" ")[1:]))
    for flag, needed in _NEEDS.items():
        if flag in flags and flags.isdisjoint(needed):
            raise BakeError(f"a property that is {flag} must also be {' or '.join(needed)}")
    stored = "Virtual" not in flags
    if side == "Common" and "Mutable" in flags and stored:
        if len(flags & SYNC) != 1:
            raise BakeError("a Common, Mutable property needs just one of OwnerSync, PublicSync and NoSync")
    elif flags & SYNC:
        raise BakeError(f"a {side if stored else 'Virtual'} property cannot be {min(flags & SYNC)}")
    if "Persistent" in flags and (side == "Client" or not stored):
        raise BakeError(f"a {side if stored else 'Virtual'} property cannot be Persistent")
    return frozenset(flags)
