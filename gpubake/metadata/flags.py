"""The flags of a property: which ones the engine knows, and which go together.

A *property* is a field of a game object, declared by a `///@` comment (a *tag*) in a script or, if it is *built-in*, in
the engine's C++. Flags are the words after its name. Most stand alone, and a few take a value:

    Mutable OwnerSync Persistent Group = Stats Max = 100
"""

from collections.abc import Iterable, Iterator, Set
from functools import lru_cache

from gpubake.errors import BakeError
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.types import type_names_in

SYNC_FLAGS = frozenset({"OwnerSync", "PublicSync", "NoSync"})
"""The flags that say who is sent a change of the value: the owner's client, all clients, or none."""

TYPE_CATEGORIES_BY_FLAG = {
    "Resource": ("hstring",),
    "ScriptFuncType": ("hstring",),
    "Min": ("number",),
    "Max": ("number",),
    "Nullable": ("proto", "fixed"),
}
"""The flags that suit only some types, with the categories of those types."""

# A property with one of these flags must also have one of the flags listed for it.
_PREREQUISITES = {
    "NoSync": ("Mutable",),
    "OwnerSync": ("Mutable",),
    "PublicSync": ("Mutable",),
    "Persistent": ("Mutable",),
    "ModifiableByClient": ("OwnerSync", "PublicSync"),
    "ModifiableByAnyClient": ("PublicSync",),
    "NullGetterForProto": ("Virtual",),
}
_FLAGS_WITH_VALUE = {"Group", "ScriptFuncType", "Min", "Max", "Quest"}
_UNREPEATABLE_FLAGS = {
    *_PREREQUISITES,
    "Mutable",
    "Virtual",
    "Component",
    "CoreProperty",
    "Historical",
    "Resource",
    "Nullable",
}
_KNOWN_FLAGS = {*_FLAGS_WITH_VALUE, *_UNREPEATABLE_FLAGS, "SharedProperty"}


def read_flags(words: Iterable[str]) -> dict[str, str]:
    """The flags among these words, each with its value, which is empty for a flag that takes none.

    A word that the engine does not know means nothing to it, so it is allowed, and counts as a flag without a value.
    Raises `BakeError` if a flag is repeated where it must not be, or lacks its value.
    """
    flags: dict[str, str] = {}
    remaining_words = iter(words)
    for word in remaining_words:
        if word in flags and word in _UNREPEATABLE_FLAGS:
            raise BakeError(f"the flag {word} is given twice")

        value = ""
        if word in _FLAGS_WITH_VALUE:
            equals_sign = next(remaining_words, "")
            value = next(remaining_words, "")
            if equals_sign != "=" or not value:
                raise BakeError(f"the flag {word} needs a value: {word} = <value>")
        flags[word] = value
    return flags


@lru_cache(1024)  # most of a game's properties share a few combinations
def check_property_flags(side: str, flag_words: tuple[str, ...]) -> frozenset[str]:
    """Check the flags of a script's `Property` tag, and return their names without the values.

    `side` is Common, Server or Client. Raises `BakeError` if the flags do not go together, or not with that side.
    """
    flags = frozenset(read_flags(flag_words))
    for flag, prerequisites in _PREREQUISITES.items():
        if flag in flags and flags.isdisjoint(prerequisites):
            raise BakeError(f"a property that is {flag} must also be {' or '.join(prerequisites)}")
    _check_sync_and_persistence(side, flags)
    return flags


def _check_sync_and_persistence(side: str, flags: Set[str]) -> None:
    """Only a stored value that both sides have can be sent, and only one that the server stores can be saved."""
    is_virtual = "Virtual" in flags
    adjective = "Virtual" if is_virtual else side

    sync_flags = flags & SYNC_FLAGS
    if side == "Common" and "Mutable" in flags and not is_virtual:
        if len(sync_flags) != 1:
            raise BakeError("a Common, Mutable property needs just one of OwnerSync, PublicSync and NoSync")
    elif sync_flags:
        raise BakeError(f"a {adjective} property cannot be {min(sync_flags)}")

    if "Persistent" in flags and (side == "Client" or is_virtual):
        raise BakeError(f"a {adjective} property cannot be Persistent")


def describe_unknown_properties(built_ins: BuiltIns) -> Iterator[str]:
    """Yield a message for each type or flag of a built-in property that gpubake does not know.

    Either might change where the engine stores the property, so baking prototypes or maps would be guesswork.
    """
    known_types = set(built_ins.types_on("Server"))
    owners = {**built_ins.properties, "an entity of the scripts": built_ins.script_entity_properties}
    for owner, specs in owners.items():
        for spec in specs:
            if not known_types.issuperset(type_names_in(spec.type_text)):
                yield f"the built-in property {spec.name} of {owner} has the unknown type {spec.type_text}"
            for flag in sorted(read_flags(spec.flag_words).keys() - _KNOWN_FLAGS):
                if flag.isidentifier():  # any other word is the rest of a value, as in `Group = Stats ^ 2`
                    yield f"the built-in property {spec.name} of {owner} has the unknown flag {flag}"
