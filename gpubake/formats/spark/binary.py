"""Writes and reads `.spk` files.

Little-endian. The header is "SPK", a version byte of 0, the size of the rest and the count of objects. Each object is
its type's name, its size, its type's signature, and then each field of the type: a byte that says whether the field
is stored and, if so, its value. An array starts with its count, a string ends with a zero byte, and a reference is
the number of an object, counted from 1. The System comes first.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.particle_bounds import ParticleBounds
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.schema import OBJECT_TYPES, SparkField, default_values, type_signature
from gpubake.formats.spark.values import ValueKind

MAX_REFERENCE_DEPTH = 200

_MAGIC = b"SPK\0"
_HEADER = struct.Struct("<4sII")
_UINT = struct.Struct("<I")
_LAYOUTS = {
    ValueKind.BOOL: struct.Struct("<B"),
    ValueKind.INT: struct.Struct("<i"),
    ValueKind.UINT: _UINT,
    ValueKind.FLOAT: struct.Struct("<f"),
    ValueKind.VECTOR: struct.Struct("<3f"),
    ValueKind.COLOR: struct.Struct(">I"),
    ValueKind.REFERENCE: _UINT,
}


class SparkFile(NamedTuple):
    """The objects of a baked effect in stored order, the System first, and the effect's bounds."""

    objects: tuple[SparkObject, ...]
    bounds: ParticleBounds


def write_spark(system: SparkObject, bounds: ParticleBounds) -> bytes:
    """The file of a System and all that it refers to. Raises `BakeError` if a required reference is missing."""
    numbers = {item: number for number, item in enumerate(_stored_order(system), 1)}
    framed = SparkObject("System", system.values | {"bounds": (*bounds.low, *bounds.high, bounds.radius)})
    body = b"".join(_encode_object(framed if item is system else item, numbers) for item in numbers)
    return _HEADER.pack(_MAGIC, len(body), len(numbers)) + body


def _stored_order(system: SparkObject) -> list[SparkObject]:
    """Objects by the least depth at which a depth-first walk meets them, and then by when it first does."""
    depths: dict[SparkObject, int] = {}

    def visit(item: SparkObject, depth: int) -> None:
        if depth > MAX_REFERENCE_DEPTH:
            raise BakeError(f"{item}: is past the limit of {MAX_REFERENCE_DEPTH} references in a chain")
        is_new = item not in depths
        depths[item] = min(depth, depths.get(item, depth))
        if is_new:
            for _, target in _references(item):
                visit(target, depth + 1)

    visit(system, 0)
    return sorted(depths, key=depths.__getitem__)


def _references(item: SparkObject) -> Iterator[tuple[SparkField, Any]]:
    for field in OBJECT_TYPES[item.type_name].fields.values():
        if field.role and item[field.name] is not None:
            for target in item[field.name] if field.is_array else (item[field.name],):
                yield field, target


def _encode_object(item: SparkObject, numbers: dict[SparkObject, int]) -> bytes:
    body = bytearray(_UINT.pack(type_signature(item.type_name)))
    for field in OBJECT_TYPES[item.type_name].fields.values():
        is_stored = field.is_stored(item, field)
        body.append(is_stored)
        if not is_stored:
            continue
        value = item[field.name]
        if value is None:
            raise BakeError(f"{item}: has no {field.name!r}, without which the game cannot load the effect")
        if field.folds and value[0] == value[1]:
            value = value[:1]
        if field.is_array:
            body += _UINT.pack(len(value))
        for part in value if field.is_array else (value,):
            body += _encode_value(field.kind, numbers[part] if field.role else part)
    return item.type_name.encode() + b"\0" + _UINT.pack(len(body)) + body


def _encode_value(kind: ValueKind, value: Any) -> bytes:
    if kind is ValueKind.STRING:
        return str(value).encode() + b"\0"
    return _LAYOUTS[kind].pack(*value) if kind is ValueKind.VECTOR else _LAYOUTS[kind].pack(value)


def read_spark(data: bytes) -> SparkFile:
    """Read and check a whole file. A field that is not stored has its default. Raises `BakeError` on any damage."""
    cursor = _SparkCursor(data)
    magic, size, count = cursor.unpack(_HEADER)
    if magic != _MAGIC:
        raise BakeError("is not a SPARK binary of version 0")
    if size != len(data) - _HEADER.size:
        raise BakeError(f"declares {size:,} bytes after its header, but has {len(data) - _HEADER.size:,}")
    objects = tuple(cursor.read_object() for _ in range(count))
    if cursor.offset != len(data):
        raise BakeError(f"has {len(data) - cursor.offset:,} bytes after its last object")
    if [index for index, item in enumerate(objects) if item.type_name == "System"] != [0]:
        raise BakeError("needs exactly one System, as its first object")
    for item in objects:
        _resolve_references(item, objects)
    values = objects[0]["bounds"]
    if len(values) != 7 or values[6] < 0 or any(values[axis] > values[axis + 3] for axis in range(3)):
        raise BakeError(f"{objects[0]}: its bounds are not a box and a radius")
    return SparkFile(objects, ParticleBounds(values[0:3], values[3:6], values[6]))


def _resolve_references(item: SparkObject, objects: tuple[SparkObject, ...]) -> None:
    """Replace the object numbers in `item` by the objects."""
    resolved: dict[str, Any] = {}
    for field, number in _references(item):
        if not 1 <= number <= len(objects) or OBJECT_TYPES[objects[number - 1].type_name].role != field.role:
            raise BakeError(f"{item}: {field.name!r} refers to object {number}, which is no {field.role}")
        resolved.setdefault(field.name, []).append(objects[number - 1])
    for name, targets in resolved.items():
        item.values[name] = tuple(targets) if OBJECT_TYPES[item.type_name].fields[name].is_array else targets[0]


class _SparkCursor:
    """A position in a file, which refuses to read past the end."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        """The next fixed-size record."""
        if self.offset + layout.size > len(self.data):
            raise BakeError(f"is cut short at byte {self.offset}")
        self.offset += layout.size
        return layout.unpack_from(self.data, self.offset - layout.size)

    def read_object(self) -> SparkObject:
        """The next object, with numbers for its references."""
        start = self.offset
        type_name = self._read_string()
        if type_name not in OBJECT_TYPES:
            raise BakeError(f"{type_name[:40]!r} at byte {start} is not a type of SPARK object")
        item = SparkObject(type_name, default_values(type_name))
        size = self._read_value(ValueKind.UINT)
        end = self.offset + size
        if self._read_value(ValueKind.UINT) != type_signature(type_name):
            raise BakeError(f"{item} at byte {start}: has the signature of another layout")
        for field in OBJECT_TYPES[type_name].fields.values():
            if self._read_value(ValueKind.BOOL):
                item.values[field.name] = self._read_field(field)
        if self.offset != end:
            raise BakeError(f"{item} at byte {start}: its fields end at byte {self.offset}, not {end}")
        return item

    def _read_field(self, field: SparkField) -> Any:
        if not field.is_array:
            return self._read_value(field.kind)
        items = tuple(self._read_value(field.kind) for _ in range(self._read_value(ValueKind.UINT)))
        return items * 2 if field.folds and len(items) == 1 else items

    def _read_value(self, kind: ValueKind) -> Any:
        if kind is ValueKind.STRING:
            return self._read_string()
        start = self.offset
        parts = self.unpack(_LAYOUTS[kind])
        if not all(map(math.isfinite, parts)) or (kind is ValueKind.BOOL and parts[0] > 1):
            raise BakeError(f"has no valid {kind.name.lower()} at byte {start}")
        if kind is ValueKind.VECTOR:
            return parts
        return bool(parts[0]) if kind is ValueKind.BOOL else parts[0]

    def _read_string(self) -> str:
        end = self.data.find(b"\0", self.offset)
        if end < 0:
            raise BakeError(f"is cut short in the string at byte {self.offset}")
        text = self.data[self.offset : end].decode(errors="replace")
        self.offset = end + 1
        return text
