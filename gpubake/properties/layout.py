"""Where the engine stores each property of an entity. A baked record is loaded as it is, so this must match exactly.

A value of a fixed size lies in the *plain block*, which has three parts. Any other value has a numbered *slot*.

    plain block   | PublicSync      | OwnerSync       | all others      |      each part is a multiple of 8 bytes
    slots         0: a string   1: a list   2: a dictionary   ...             in the order of declaration

The flags PublicSync and OwnerSync say which clients are sent a value: all that see the entity, or only its owner's.

Properties are placed in the order of their declaration. A plain one takes the first gap in its part that starts at a
multiple of its size. For `uint8 A`, `int64 B`, `int16 C` and `uint8 D`, that gives:

    offset   0   1   2   3   4   5   6   7   8 ... 15
             A   D   C   C   .   .   .   .   B ...  B
"""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from gpubake.properties.types import HASH_SIZE, PropertyShape

NOT_STORED = -1
"""The `place` of a property that has the flag Virtual, and so no stored value, or that belongs to another side."""

_PUBLIC_PART = 0
_OWNER_PART = 1
_PRIVATE_PART = 2
_PART_COUNT = 3
_PART_SIZE_STEP = 8  # in bytes


class Property(NamedTuple):
    """A property as one side knows it."""

    name: str
    shape: PropertyShape  # its whole type: T, T[], K=>T or K=>T[], where `base` is the T
    flags: dict[str, str]  # each with its value, which is empty for a flag that takes none
    is_on_this_side: bool
    place: int  # its byte offset in the plain block if `shape.is_plain`, or else its slot; or NOT_STORED


class Owner:
    """A type that has properties (an entity, a fixed type or a reference type), laid out for one side.

    properties: all of them by name, in the order of declaration, with those that are not stored.
    plain_size: the size of the plain block, in bytes.
    slot_count: how many stored properties are not plain.
    """

    def __init__(self, name: str, declared: Sequence[Property]) -> None:
        """Lay out the `declared` properties, each of which has NOT_STORED as its place so far."""
        self.name = name
        self.properties = {prop.name: prop for prop in declared}
        stored = [prop for prop in declared if prop.is_on_this_side and "Virtual" not in prop.flags]

        parts: list[list[Property]] = [[] for _ in range(_PART_COUNT)]
        self.slot_count = 0
        for prop in stored:
            if prop.shape.is_plain:
                parts[_part_of(prop)].append(prop)
            else:
                self.properties[prop.name] = prop._replace(place=self.slot_count)
                self.slot_count += 1

        self.plain_size = 0
        for part in parts:
            occupied = bytearray()
            for prop in part:
                offset_in_part = _occupy_first_gap(occupied, prop.shape.base.size)
                self.properties[prop.name] = prop._replace(place=self.plain_size + offset_in_part)
            self.plain_size += len(occupied)

    @property
    def stored_properties(self) -> list[Property]:
        """The properties that have a place on this side, in the order of declaration."""
        return [prop for prop in self.properties.values() if prop.place != NOT_STORED]

    @cached_property
    def slot_shapes(self) -> list[PropertyShape]:
        """The type of the value in each slot."""
        return [prop.shape for prop in self.stored_properties if not prop.shape.is_plain]

    @cached_property
    def plain_hashes(self) -> struct.Struct:
        """A struct that unpacks, in one call, each value of a plain block that is the 64-bit hash of a name."""
        offsets = sorted(
            prop.place for prop in self.stored_properties if prop.shape.is_plain and prop.shape.base.is_hash
        )
        struct_format = "<"
        previous_end = 0
        for offset in offsets:
            struct_format += f"{offset - previous_end}xQ"
            previous_end = offset + HASH_SIZE
        return struct.Struct(struct_format)


def _part_of(prop: Property) -> int:
    """The part of the plain block that a property lies in, which depends on the clients that see it."""
    if "PublicSync" in prop.flags:
        return _PUBLIC_PART
    return _OWNER_PART if "OwnerSync" in prop.flags else _PRIVATE_PART


def _occupy_first_gap(occupied: bytearray, size: int) -> int:
    """Take the first `size` free bytes that start at a multiple of `size`, and return their offset.

    `occupied` has a 1 for each byte of the part that is taken, and a 0 for each that is free. It grows as needed.
    The size need not be a power of two.
    """
    first_free = occupied.find(0)
    offset = _round_up(len(occupied) if first_free < 0 else first_free, size)
    while any(occupied[offset : offset + size]):
        offset += size

    missing_bytes = _round_up(offset + size, _PART_SIZE_STEP) - len(occupied)
    if missing_bytes > 0:
        occupied += bytes(missing_bytes)
    occupied[offset : offset + size] = b"\1" * size
    return offset


def _round_up(number: int, step: int) -> int:
    return number + -number % step
