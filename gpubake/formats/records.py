"""Writes and reads the engine's positional records, whose layout is given by type annotations.

`int` is an i32, `float` an f32 and `bool` a byte. A `str` or a `list` follows its u32 length, and `T | None` a byte
that says whether it is there. A tuple or a dataclass is its fields in order, but for those that `omitted` names.
"""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import cache
from itertools import starmap
from typing import Any, TypeVar, get_args, get_origin

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor

_T = TypeVar("_T")
_CODES = {int: "i", float: "f"}


def pack_text(text: str) -> bytes:
    data = text.encode("utf-8", "surrogateescape")
    return len(data).to_bytes(4, "little") + data


def read_text(cursor: Cursor) -> str:
    return cursor.take(cursor.count()).decode("utf-8", "surrogateescape")


def read_flag(cursor: Cursor) -> bool:
    if (flag := cursor.take(1)[0]) > 1:
        raise BakeError(f"is damaged: the flag at byte {cursor.at - 1} is {flag}")
    return flag == 1


@cache
def _numbers(kind: Any) -> struct.Struct | None:
    """The layout of a tuple that holds nothing but numbers."""
    plain = get_origin(kind) is tuple and all(part in _CODES for part in get_args(kind))
    return struct.Struct("<" + "".join(_CODES[part] for part in get_args(kind))) if plain else None


def _fields(kind: Any, omitted: frozenset[str]) -> Iterator[tuple[str, Any]]:
    return ((name, part) for name, part in kind.__annotations__.items() if name not in omitted)


@cache
def _packer(kind: Any, omitted: frozenset[str]) -> Callable[[Any], bytes]:
    if kind is str:
        return pack_text
    if kind in (int, float, bool):
        return struct.Struct("<" + _CODES.get(kind, "?")).pack
    if is_dataclass(kind):
        fields = [(name, _packer(part, omitted)) for name, part in _fields(kind, omitted)]
        return lambda record: b"".join([field(getattr(record, name)) for name, field in fields])
    if get_origin(kind) is tuple:
        parts = [_packer(part, omitted) for part in get_args(kind)]
        return lambda values: b"".join([part(value) for part, value in zip(parts, values, strict=True)])
    item, row = _packer(get_args(kind)[0], omitted), _numbers(get_args(kind)[0])
    if get_origin(kind) is list:
        return lambda values: b"".join(
            [len(values).to_bytes(4, "little"), *(starmap(row.pack, values) if row else map(item, values))]
        )
    return lambda value: b"\0" if value is None else b"\1" + item(value)


def pack_record(record: object, omitted: frozenset[str]) -> bytes:
    return _packer(type(record), omitted)(record)  # type: ignore[arg-type]


def _read(cursor: Cursor, kind: Any, omitted: frozenset[str]) -> Any:
    if kind in (str, bool):
        return read_text(cursor) if kind is str else read_flag(cursor)
    if kind in _CODES:
        if not math.isfinite(number := cursor.read(_CODES[kind])[0]):
            raise BakeError(f"is damaged: the number at byte {cursor.at - 4} is {number}")
        return number
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _read(cursor, part, omitted) for name, part in _fields(kind, omitted)})
    if get_origin(kind) is tuple:
        return tuple(_read(cursor, part, omitted) for part in get_args(kind))
    if get_origin(kind) is list:
        return [_read(cursor, get_args(kind)[0], omitted) for _ in range(cursor.count())]
    return _read(cursor, get_args(kind)[0], omitted) if read_flag(cursor) else None


def read_record(cursor: Cursor, kind: type[_T], omitted: frozenset[str]) -> _T:
    record: _T = _read(cursor, kind, omitted)
    return record
