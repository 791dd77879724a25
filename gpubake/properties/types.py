"""The types that a property can have, with their sizes and alignments, and the hashes that stand for names.

A *property* is a typed field of an *entity*, which is an object of the game's world, such as an Item. Besides numbers,
bools, enums and strings, there are these categories of type:

    hstring           a name, stored as its hash
    proto, fixed      the name of a prototype: of an entity, or of a *fixed type*, which has prototypes but no instances
    wrapper, struct   a *value type*, of a fixed size, with one field or with several
    ref               a *reference type*: an object whose fields are properties, so that its size varies
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gpubake.formats.coded_text import to_bytes
from gpubake.formats.string_hash import string_hash
from gpubake.metadata.types import TypeCategory

HASH_SIZE = 8
"""The size in bytes of a name's hash, which is how an hstring, a prototype or a fixed type is stored."""

COUNT_SIZE = 4
"""The size in bytes of the count that precedes a list's items, or the bytes of a string or a reference type."""

_MAX_ALIGNMENT = 8


class BaseType(NamedTuple):
    """A type that is not a collection: the `T` or the `K` of a property's type."""

    name: str
    category: TypeCategory
    size: int  # in bytes; 0 for a string or a reference type, whose size varies
    fields: tuple["BaseType", ...] = ()  # of a value type
    members: Mapping[str, int] = {}  # of an enum

    @property
    def alignment(self) -> int:
        """In a collection, a value of this type starts at a multiple of this many bytes."""
        if self.size:
            largest_power_of_two_factor = self.size & -self.size
            return min(largest_power_of_two_factor, _MAX_ALIGNMENT)
        return _MAX_ALIGNMENT if self.category == "ref" else COUNT_SIZE

    @property
    def is_hash(self) -> bool:
        """Whether a value is a name, stored as its hash."""
        return self.category in ("hstring", "proto", "fixed")

    @property
    def is_hex(self) -> bool:
        """Whether this is a value type of two int16, as a position on a map's grid of hexes is."""
        return len(self.fields) == 2 and self.fields[0].name == self.fields[1].name == "int16"

    @property
    def prototype_owner(self) -> str | None:
        """The entity or fixed type whose prototypes the values name: Item for ProtoItem. None if they name none."""
        if self.category == "proto":
            return self.name.removeprefix("Proto")
        return self.name if self.category == "fixed" else None


class PropertyShape(NamedTuple):
    """The whole type of a property: a single value `T`, a list `T[]`, or a dictionary `K=>T` or `K=>T[]`."""

    key: BaseType | None  # the K of a dictionary
    base: BaseType  # the T
    is_list: bool  # T has `[]` after it

    @property
    def is_single(self) -> bool:
        """Whether the property holds one value, and not a list or a dictionary."""
        return not (self.key or self.is_list)

    @property
    def is_plain(self) -> bool:
        """Whether the value has a fixed size, so that its owner stores it in one block with all such values."""
        return self.is_single and self.base.category not in ("string", "ref")

    @property
    def alignment(self) -> int:
        """As a field of a reference type, the value starts at a multiple of this many bytes."""
        if self.key:
            count_alignment = COUNT_SIZE if self.is_list else 1
            return max(self.key.alignment, self.base.alignment, count_alignment)
        if self.base.category == "string" and not self.is_list:
            return 1  # a single string is only its text, with no count
        return self.base.alignment


@lru_cache(1 << 17)  # maps use the same names again and again
def hash_name(name: str) -> int:
    """The engine's 64-bit hash of a name. That of the empty name is 0."""
    return string_hash(to_bytes(name))
