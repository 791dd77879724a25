"""Finds the hashes of names in a property's bytes, whose layout `values` describes.

The engine stores a name as its 64-bit hash: an `hstring` (hashed string), or the name of a prototype. A property's type
is `T`, a list `T[]`, or a dictionary `K=>T` or `K=>T[]`. Each K is a *key*, and each T an *item*. A dictionary is a row
of (key, item) or of (key, u32 count, items), and each part is padded to start at a multiple of its alignment.

A baked file lists the string behind each hash that it uses. The engine lists those of whole keys and whole items, but
none that is a field inside an item, so those are not looked for here.
"""

import struct
from typing import NamedTuple

from gpubake.properties.types import COUNT_SIZE, HASH_SIZE, BaseType, PropertyShape


class PropertyHashes(NamedTuple):
    """The hashes in one property's value, in order. 0, for the empty name, may be among them."""

    of_keys: list[int]  # only those of a dictionary whose keys are hstrings
    of_items: list[int]  # a single value counts as one item


def hashes_in(shape: PropertyShape, data: bytes) -> PropertyHashes:
    """The hashes in the encoded value of a property of this type."""
    if shape.key:
        return _hashes_in_dictionary(shape.key, shape.base, shape.is_list, data)
    if shape.base.is_hash:
        return PropertyHashes([], [name_hash for (name_hash,) in struct.iter_unpack("<Q", data)])
    return PropertyHashes([], [])


def has_listed_hashes(shape: PropertyShape) -> bool:
    """Whether `hashes_in` can find anything in a value of this type."""
    return shape.base.is_hash or (shape.key is not None and shape.key.category == "hstring")


def _hashes_in_dictionary(key: BaseType, base: BaseType, has_lists: bool, data: bytes) -> PropertyHashes:
    """Walk a `K=>T`, or a `K=>T[]` if `has_lists`, and collect the keys and items that are hashes."""
    hashes = PropertyHashes([], [])
    has_hashed_keys = key.category == "hstring"
    has_hashed_items = base.is_hash
    if not (has_hashed_keys or has_hashed_items):
        return hashes

    cursor = _AlignedCursor(data)
    while cursor.offset < len(data):
        if has_hashed_keys:
            hashes.of_keys.append(cursor.read_unsigned(HASH_SIZE))
        else:
            cursor.skip_item(key)

        item_count = cursor.read_unsigned(COUNT_SIZE) if has_lists else 1
        for _ in range(item_count):
            if has_hashed_items:
                hashes.of_items.append(cursor.read_unsigned(HASH_SIZE))
            else:
                cursor.skip_item(base)
    return hashes


class _AlignedCursor:
    """Steps through an encoded dictionary, and over the padding before each of its parts."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.offset = 0

    def read_unsigned(self, size: int) -> int:
        """Read an integer of `size` bytes, which starts at the next multiple of that size."""
        padding = -self.offset % size
        start = self.offset + padding
        self.offset = start + size
        return int.from_bytes(self._data[start : self.offset], "little")

    def skip_item(self, base: BaseType) -> None:
        """Step over one key or item. If its type has no fixed size, it starts with a count of its bytes."""
        size = base.size or self.read_unsigned(COUNT_SIZE)
        if size:
            padding = -self.offset % base.alignment
            self.offset += padding + size
