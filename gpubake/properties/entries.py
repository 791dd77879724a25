"""Turns the entries of a prototype or a placement into changes of an entity's values, and notes what they refer to."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.property_record import Values
from gpubake.properties.schema import Owner, Property, Schema
from gpubake.properties.values import encode_value, find_property, hashes_in

RESOURCE, FUNCTION, PROTOTYPE = "resource", "function", "prototype"

_WORTH_KEEPING = 80  # characters; longer values seldom come twice


class Reference(NamedTuple):
    kind: str
    key: str  # a path; or the type of the function or prototype, a space, and its name


PropertyChange = tuple[str, bytes, tuple[Reference, ...]]
"""A property's name, its bytes, and what those refer to."""


def _references(schema: Schema, prop: Property, data: bytes) -> tuple[Reference, ...]:
    shape, function = prop.shape, prop.flags.get("ScriptFuncType")
    if ("Resource" in prop.flags and shape.key) or (function and not shape.is_single):
        raise BakeError("the engine takes no Resource in a dictionary, and no ScriptFuncType in any collection")
    prefixes = {
        RESOURCE: "" if "Resource" in prop.flags else None,
        FUNCTION: f"{function} " if function and schema.side == "Server" else None,
        PROTOTYPE: f"{shape.base.target} " if shape.base.target else None,
    }
    names = [schema.strings[code] for code in hashes_in(shape, data)[1] if code]
    return tuple(Reference(kind, at + name) for kind, at in prefixes.items() if at is not None for name in names)


class Translator:
    """For one type. A value has the same bytes on every side, so the first side that has its property reads it."""

    def __init__(self, schemas: Sequence[Schema], name: str) -> None:
        self._sides = [(schema, schema.owner(name)) for schema in schemas]
        self._keys: dict[str, tuple[Schema | None, Property, dict[str, PropertyChange]]] = {}  # with the values met
        self.strings = ChainMap(*(schema.strings for schema in schemas))
        self.has_old_names = False

    def _look_up(self, key: str) -> tuple[Schema | None, Property, dict[str, PropertyChange]]:
        found = [(schema, find_property(schema, owner, key)) for schema, owner in self._sides]
        schema, prop = next((pair for pair in found if pair[1].is_here), (None, found[0][1]))
        if schema and "Virtual" in prop.flags:
            raise BakeError("is Virtual, so it has no value to set")
        if schema and "Persistent" not in prop.flags and ("Mutable" in prop.flags or "CoreProperty" in prop.flags):
            raise BakeError("is temporary: what is Mutable or built in can be set only if it is also Persistent")
        self.has_old_names |= prop.name != key
        return self._keys.setdefault(key, (schema, prop, {}))

    def change(self, key: str, text: str) -> PropertyChange | None:
        """None for a property of none of its sides."""
        schema, prop, known = self._keys.get(key) or self._look_up(key)
        if (change := known.get(text)) or not schema:
            return change
        data = encode_value(schema, prop, text)
        change = prop.name, data, _references(schema, prop, data) if prop.shape.base.is_hash else ()
        if len(text) < _WORTH_KEEPING:
            known[text] = change
        return change

    def in_order(self, changes: Mapping[str, PropertyChange]) -> list[PropertyChange]:
        """Where a property is set by an old name too, the key that is last in the alphabet wins."""
        return [changes[key] for key in sorted(changes)] if self.has_old_names else [*changes.values()]


class Setter:
    """For one type on one side."""

    def __init__(self, owner: Owner) -> None:
        self.owner, self.blank = owner, Values(bytes(owner.size), {}, owner.slot_count)
        self._spans = {p.name: slice(p.place, p.place + p.shape.base.size) for p in owner.stored if p.shape.is_plain}
        self._slots = {prop.name: prop.place for prop in owner.stored if not prop.shape.is_plain}
        self._hashed = {
            slot: shape
            for slot, shape in enumerate(owner.slot_shapes)
            if shape.base.is_hash or (shape.key and shape.key.kind == "hstring")
        }

    def hashes(self, values: Values) -> tuple[int, ...]:
        """Of the strings that go with them. 0 may be among them."""
        found = self.owner.plain_hashes.unpack_from(values.plain)
        for slot in values.slots:
            if slot in self._hashed:
                found += tuple(code for part in hashes_in(self._hashed[slot], values.slots[slot]) for code in part)
        return found

    def changed(self, values: Values, changes: Sequence[PropertyChange]) -> Values:
        plain, slots, spans = bytearray(values.plain), {**values.slots}, self._spans
        for name, data, _ in changes:
            if name in spans:
                plain[spans[name]] = data
            elif name in self._slots:
                slots[self._slots[name]] = data
        return Values(plain, slots, values.slot_count)

    def plain_value(self, values: Values, name: str) -> bytes | bytearray:
        """Empty if it has no such property."""
        return values.plain[self._spans.get(name, slice(0))]
