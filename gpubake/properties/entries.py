"""Turns the entries of a prototype or a placement into changes of an entity's values, and notes what they refer to."""

from collections.abc import Mapping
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


class Change(NamedTuple):
    name: str
    place: slice | int  # in the plain block, or a slot
    data: bytes
    references: tuple[Reference, ...]


class Setter:
    """For one type on one side."""

    def __init__(self, schema: Schema, name: str) -> None:
        self._schema, self.owner = schema, schema.owner(name)
        self.blank = Values(bytes(self.owner.size), {}, self.owner.slot_count)
        self._known: dict[tuple[str, str], Change] = {}
        self._properties: dict[str, Property] = {}  # by the keys that may be set
        self._has_old_names = False
        self.referring: set[str] = set()
        """The keys whose values have been found to refer to something."""
        self._hashed = {
            slot: shape
            for slot, shape in enumerate(self.owner.slot_shapes)
            if shape.base.is_hash or (shape.key and shape.key.kind == "hstring")
        }

    def _references(self, prop: Property, data: bytes) -> tuple[Reference, ...]:
        shape, function = prop.shape, prop.flags.get("ScriptFuncType")
        if ("Resource" in prop.flags and shape.key) or (function and not shape.is_single):
            raise BakeError("the engine takes no Resource in a dictionary, and no ScriptFuncType in any collection")
        prefixes = {
            RESOURCE: "" if "Resource" in prop.flags else None,
            FUNCTION: f"{function} " if function and self._schema.side == "Server" else None,
            PROTOTYPE: f"{shape.base.target} " if shape.base.target else None,
        }
        names = [self._schema.strings[code] for code in hashes_in(shape, data)[1] if code]
        return tuple(Reference(kind, at + name) for kind, at in prefixes.items() if at is not None for name in names)

    def _property(self, key: str) -> Property:
        prop = find_property(self._schema, self.owner, key)
        if prop.is_here and "Virtual" in prop.flags:
            raise BakeError("is Virtual, so it has no value to set")
        if (
            prop.is_here
            and "Persistent" not in prop.flags
            and ("Mutable" in prop.flags or "CoreProperty" in prop.flags)
        ):
            raise BakeError("is temporary: what is Mutable or built in can be set only if it is also Persistent")
        self._has_old_names |= prop.name != key
        return self._properties.setdefault(key, prop)

    def change(self, key: str, text: str) -> Change | None:
        """None for another side's property."""
        if change := self._known.get((key, text)):
            return change
        if not (prop := self._properties.get(key) or self._property(key)).is_here:
            return None
        data = encode_value(self._schema, prop, text)
        place = slice(prop.place, prop.place + len(data)) if prop.shape.is_plain else prop.place
        change = Change(prop.name, place, data, self._references(prop, data) if prop.shape.base.is_hash else ())
        if change.references:
            self.referring.add(key)
        if len(text) < _WORTH_KEEPING:
            self._known[key, text] = change
        return change

    def hashes(self, values: Values) -> list[int]:
        """Of the strings that go with them. 0 may be among them."""
        found = [*self.owner.plain_hashes.unpack_from(values.plain)]
        for slot in values.slots.keys() & self._hashed.keys():
            found += (code for part in hashes_in(self._hashed[slot], values.slots[slot]) for code in part)
        return found

    def changed(self, values: Values, changes: Mapping[str, Change]) -> Values:
        """Where a property is set by an old name too, the key that is last in the alphabet wins."""
        plain, slots = bytearray(values.plain), values.slots
        for key in sorted(changes) if self._has_old_names else changes:
            _, place, data, _ = changes[key]
            if isinstance(place, slice):
                plain[place] = data
            else:
                slots = {**slots, place: data}
        return Values(plain, slots, values.slot_count)


def plain_value(owner: Owner, values: Values, name: str) -> bytes | bytearray:
    """Empty if it has no such property."""
    prop = owner.properties.get(name)
    return values.plain[prop.place : prop.place + prop.shape.base.size] if prop and prop.place >= 0 else b""
