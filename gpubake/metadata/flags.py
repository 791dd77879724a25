"""The flags of a property, and which go together."""

from functools import lru_cache

from gpubake.errors import BakeError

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


def _names(text: str) -> set[str]:
    """Words that the engine does not know mean nothing to it, and are allowed."""
    names, words = set(), iter(text.split(" ")[1:])
    for word in words:
        if word in _VALUED and (next(words, "") != "=" or not next(words, "")):
            raise BakeError(f"the flag {word} needs a value: {word} = <value>")
        if word in names and word in _SINGLE:
            raise BakeError(f"the flag {word} is given twice")
        names.add(word)
    return names


@lru_cache(1024)
def check_property_flags(side: str, text: str) -> frozenset[str]:
    """`text` has a space before each word. Returns the flags without their values."""
    flags = _names(text)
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
