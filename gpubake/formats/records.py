"""Writes and reads the engine's positional records, whose layout is given by Python's type annotations.

    annotation     stored as, little-endian
    int            i32
    float          f32
    bool           u8, 0 or 1
    str            u32 length in bytes, then UTF-8
    list[T]        u32 count, then the items
    T | None       u8, 1 if a T follows and 0 if not
    tuple[A, B]    its items in order
    a NamedTuple   its fields in order
    a dataclass    its fields in order

No names are stored. Where a version of a format lacks some fields, the caller names them in `omitted`, and they are
left out of every dataclass in the record, however deep.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from itertools import starmap
from typing import Any, TypeVar, get_args, get_origin

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor

_T = TypeVar("_T")
_ValuePacker = Callable[[Any], bytes]

_NUMBER_CODES = {int: "i", float: "f"}  # as `struct` names them


def pack_text(text: str) -> bytes:
    """Encode a string as its u32 length in bytes, then its UTF-8."""
    data = text.encode("utf-8", "surrogateescape")
    return len(data).to_bytes(4, "little") + data


def read_text(cursor: Cursor) -> str:
    """Read a u32 length and that much UTF-8. Bytes that are not UTF-8 are kept, as surrogates."""
    length = cursor.read_u32()
    return cursor.take(length).decode("utf-8", "surrogateescape")


def read_flag(cursor: Cursor) -> bool:
    """Read a bool of one byte. Raises `BakeError` unless the byte is 0 or 1."""
    (flag,) = cursor.take(1)
    if flag > 1:
        raise BakeError(f"is damaged: the flag at byte {cursor.offset - 1} is {flag}")
    return flag == 1


def pack_record(record: object, omitted: frozenset[str]) -> bytes:
    """Encode an instance of a dataclass, without the fields that `omitted` names."""
    record_type: Any = type(record)
    return _make_packer(record_type, omitted)(record)


def read_record(cursor: Cursor, record_type: type[_T], omitted: frozenset[str]) -> _T:
    """Read an instance of a dataclass. The fields that `omitted` names are not read, and keep their defaults.

    Raises `BakeError` if the data ends early, or holds a bad flag or a float that is not finite.
    """
    record: _T = _read_value(cursor, record_type, omitted)
    return record


def _stored_fields(record_type: Any, omitted: frozenset[str]) -> list[tuple[str, Any]]:
    """The name and annotation of each field of a dataclass that is stored, in order."""
    return [(name, annotation) for name, annotation in record_type.__annotations__.items() if name not in omitted]


def _is_named_tuple(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def _tuple_item_types(annotation: Any) -> tuple[Any, ...] | None:
    """The annotations of the items of a `tuple[...]` or a NamedTuple, or None for any other type."""
    if get_origin(annotation) is tuple:
        return get_args(annotation)
    if _is_named_tuple(annotation):
        return tuple(annotation.__annotations__.values())
    return None


@cache
def _make_packer(annotation: Any, omitted: frozenset[str]) -> _ValuePacker:
    """Build the function that encodes values of a type, so that its annotations are taken apart only once."""
    if annotation is str:
        return pack_text
    if annotation is bool:
        return struct.Struct("<?").pack
    if annotation in _NUMBER_CODES:
        return struct.Struct("<" + _NUMBER_CODES[annotation]).pack
    if is_dataclass(annotation):
        return _make_dataclass_packer(annotation, omitted)

    item_types = _tuple_item_types(annotation)
    if item_types:
        return _make_tuple_packer(item_types, omitted)

    inner_types = get_args(annotation)
    if get_origin(annotation) is list:
        return _make_list_packer(inner_types[0], omitted)
    return _make_optional_packer(inner_types[0], omitted)


def _make_dataclass_packer(record_type: Any, omitted: frozenset[str]) -> _ValuePacker:
    packers = [(name, _make_packer(annotation, omitted)) for name, annotation in _stored_fields(record_type, omitted)]
    return lambda record: b"".join([pack(getattr(record, name)) for name, pack in packers])


def _make_tuple_packer(item_types: tuple[Any, ...], omitted: frozenset[str]) -> _ValuePacker:
    packers = [_make_packer(item_type, omitted) for item_type in item_types]
    return lambda items: b"".join([pack(item) for pack, item in zip(packers, items, strict=True)])


def _make_list_packer(item_type: Any, omitted: frozenset[str]) -> _ValuePacker:
    """Build the function that encodes a list. An item that is a tuple of numbers takes just one call of `struct`."""
    pack_item = _make_packer(item_type, omitted)
    row_layout = _layout_of_numbers(item_type)

    def pack_list(items: list[Any]) -> bytes:
        packed_items = starmap(row_layout.pack, items) if row_layout else map(pack_item, items)
        return b"".join([len(items).to_bytes(4, "little"), *packed_items])

    return pack_list


def _make_optional_packer(value_type: Any, omitted: frozenset[str]) -> _ValuePacker:
    pack_value = _make_packer(value_type, omitted)
    return lambda value: b"\0" if value is None else b"\1" + pack_value(value)


def _layout_of_numbers(annotation: Any) -> struct.Struct | None:
    """The layout of a tuple type that holds nothing but numbers, or None for any other type."""
    item_types = _tuple_item_types(annotation)
    if item_types and all(item_type in _NUMBER_CODES for item_type in item_types):
        return struct.Struct("<" + "".join(_NUMBER_CODES[item_type] for item_type in item_types))
    return None


def _read_value(cursor: Cursor, annotation: Any, omitted: frozenset[str]) -> Any:
    """Read one value of the type that `annotation` gives."""
    if annotation is str:
        return read_text(cursor)
    if annotation is bool:
        return read_flag(cursor)
    if annotation in _NUMBER_CODES:
        (number,) = cursor.read(_NUMBER_CODES[annotation])
        if not math.isfinite(number):
            raise BakeError(f"is damaged: the number at byte {cursor.offset - 4} is {number}")
        return number

    if isinstance(annotation, type) and is_dataclass(annotation):
        fields = _stored_fields(annotation, omitted)
        return annotation(**{name: _read_value(cursor, field_type, omitted) for name, field_type in fields})

    item_types = _tuple_item_types(annotation)
    if item_types:
        items = [_read_value(cursor, item_type, omitted) for item_type in item_types]
        return annotation(*items) if _is_named_tuple(annotation) else tuple(items)

    inner_types = get_args(annotation)
    if get_origin(annotation) is list:
        item_count = cursor.read_u32()
        return [_read_value(cursor, inner_types[0], omitted) for _ in range(item_count)]

    is_present = read_flag(cursor)  # only `T | None` is left
    return _read_value(cursor, inner_types[0], omitted) if is_present else None
