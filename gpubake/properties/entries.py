"""From the entries of a prototype or a placement, such as `Price = 15`, to an entity's values.

An `EntryTranslator` turns each entry into a `PropertyChange`, once for all sides. A `ValueSetter` for each side
then applies the changes to that side's values, and passes over those of properties that the side does not store.

A *schema* is the types and properties that one side knows, and an *owner* is a type that has properties. Of an owner's
values, those of a fixed size lie in one *plain block* of bytes, and each other has a numbered *slot*. A value that is a
name is stored as that name's hash.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.property_record import PropertyValues
from gpubake.properties.hashes import has_listed_hashes, hashes_in
from gpubake.properties.layout import Owner, Property
from gpubake.properties.schema import Schema
from gpubake.properties.values import encode_value

# The kinds of `Reference`.
RESOURCE = "resource"
FUNCTION = "function"
PROTOTYPE = "prototype"

_CACHED_TEXT_LIMIT = 80  # in characters; a text of this length or more seldom occurs twice


class Reference(NamedTuple):
    """Something that a value names, and whose existence is checked once all entries have been read."""

    kind: str  # RESOURCE, FUNCTION or PROTOTYPE
    key: str  # a resource's path; or `<type> <name>` for the others, such as "ItemInit Door::Init" or "Item Lamp"


class PropertyChange(NamedTuple):
    """A new value for one property."""

    name: str  # the property's current name, even if the entry used an old one
    data: bytes
    references: tuple[Reference, ...]


class _ResolvedKey(NamedTuple):
    """What an entry's key stands for, with the changes that have been made for it so far."""

    schema: Schema | None  # that of the first side which has the property; None if no side has it
    prop: Property
    changes_by_text: dict[str, PropertyChange]


class EntryTranslator:
    """Turns the entries for one entity or fixed type into changes, and caches them, since most entries repeat.

    A value has the same bytes on every side, so it is encoded by the first side that has its property.

    strings: by its hash, each name that any of the sides has encoded so far.
    """

    def __init__(self, schemas: Sequence[Schema], owner_name: str) -> None:
        """`schemas` has one for each side that is baked. Raises `BakeError` if a side has no such owner."""
        self.strings = ChainMap(*(schema.strings for schema in schemas))
        self._owners_by_side = [(schema, schema.owner(owner_name)) for schema in schemas]
        self._resolved_keys: dict[str, _ResolvedKey] = {}
        self._has_seen_old_name = False

    def translate(self, key: str, text: str) -> PropertyChange | None:
        """The change that the entry `key = text` makes. None if its property is on none of the translator's sides.

        Raises `BakeError` if there is no such property, if it cannot be set, or if the text does not suit its type.
        """
        resolved = self._resolved_keys.get(key) or self._resolve_key(key)
        change = resolved.changes_by_text.get(text)
        if change is not None or resolved.schema is None:
            return change

        prop = resolved.prop
        data = encode_value(resolved.schema, prop, text)
        references = _find_references(resolved.schema, prop, data) if prop.shape.base.is_hash else ()
        change = PropertyChange(prop.name, data, references)
        if len(text) < _CACHED_TEXT_LIMIT:
            resolved.changes_by_text[text] = change
        return change

    def string_property(self, key: str) -> str | None:
        """The property that a key sets, if that is one string. A text without quotes or escapes is then its bytes."""
        if not any(key in owner.properties for _, owner in self._owners_by_side):
            return None  # quickly, since the error for an unknown key is slow to word
        try:
            schema, prop, _ = self._resolved_keys.get(key) or self._resolve_key(key)
        except BakeError:
            return None
        return prop.name if schema and prop.shape.is_single and prop.shape.base.category == "string" else None

    def in_order(self, changes: Mapping[str, PropertyChange]) -> list[PropertyChange]:
        """Put changes, given by their entries' keys, in the order in which to apply them.

        The order matters only if an old name and the current one set the same property. Then the key that is last in
        the alphabet wins. So the sort is skipped until an old name has been seen.
        """
        if self._has_seen_old_name:
            return [changes[key] for key in sorted(changes)]
        return list(changes.values())

    def _resolve_key(self, key: str) -> _ResolvedKey:
        """Find the property that a key names, and the first side that has it. Every side must know the key."""
        found = [(schema, schema.find_property(owner, key)) for schema, owner in self._owners_by_side]
        for schema, prop in found:
            if prop.is_on_this_side:
                _check_can_be_set(prop)
                resolved = _ResolvedKey(schema, prop, {})
                break
        else:
            _, prop = found[0]
            resolved = _ResolvedKey(None, prop, {})

        if prop.name != key:
            self._has_seen_old_name = True
        return self._resolved_keys.setdefault(key, resolved)  # another thread may have been first


def _check_can_be_set(prop: Property) -> None:
    """Raise `BakeError` if a prototype or a placement may not give this property a value."""
    if "Virtual" in prop.flags:
        raise BakeError("is Virtual, so it has no value to set")
    is_mutable_or_built_in = "Mutable" in prop.flags or "CoreProperty" in prop.flags
    if is_mutable_or_built_in and "Persistent" not in prop.flags:
        raise BakeError("is temporary: what is Mutable or built in can be set only if it is also Persistent")


def _find_references(schema: Schema, prop: Property, data: bytes) -> tuple[Reference, ...]:
    """The resources, script functions and prototypes that are named in the value of a property that holds hashes."""
    shape = prop.shape
    is_resource = "Resource" in prop.flags
    function_type = prop.flags.get("ScriptFuncType")
    prototype_owner = shape.base.prototype_owner
    if (is_resource and shape.key) or (function_type and not shape.is_single):
        raise BakeError("the engine takes no Resource in a dictionary, and no ScriptFuncType in any collection")

    names = [schema.strings[name_hash] for name_hash in hashes_in(shape, data).of_items if name_hash]
    references = []
    if is_resource:
        references += [Reference(RESOURCE, name) for name in names]
    if function_type and schema.side == "Server":  # only the server's functions are checked
        references += [Reference(FUNCTION, f"{function_type} {name}") for name in names]
    if prototype_owner:
        references += [Reference(PROTOTYPE, f"{prototype_owner} {name}") for name in names]
    return tuple(references)


class ValueSetter:
    """Reads and changes the values of one entity or fixed type, as one side lays them out.

    owner: that layout.
    blank: the values in which nothing is set.
    """

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self.blank = PropertyValues(bytes(owner.plain_size), {}, owner.slot_count)

        self._plain_spans: dict[str, slice] = {}  # by property, its bytes in the plain block
        self._slots: dict[str, int] = {}  # by property
        for prop in owner.stored_properties:
            if prop.shape.is_plain:
                self._plain_spans[prop.name] = slice(prop.place, prop.place + prop.shape.base.size)
            else:
                self._slots[prop.name] = prop.place
        self._shapes_of_hashed_slots = {
            slot: shape for slot, shape in enumerate(owner.slot_shapes) if has_listed_hashes(shape)
        }

    def apply_changes(self, values: PropertyValues, changes: Sequence[PropertyChange]) -> PropertyValues:
        """A copy of `values` with the changes applied in order. One that this side does not store is passed over."""
        plain = bytearray(values.plain)
        slots = values.slots.copy()
        plain_spans = self._plain_spans
        for change in changes:
            name = change.name
            if name in plain_spans:
                plain[plain_spans[name]] = change.data
            elif name in self._slots:
                slots[self._slots[name]] = change.data
        return PropertyValues(plain, slots, values.slot_count)

    def hashes(self, values: PropertyValues) -> tuple[int, ...]:
        """The hashes in `values` whose strings a baked file must list. They may repeat, and 0 may be among them."""
        found = self.owner.plain_hashes.unpack_from(values.plain)
        for slot in values.slots:
            if slot in self._shapes_of_hashed_slots:
                in_slot = hashes_in(self._shapes_of_hashed_slots[slot], values.slots[slot])
                found = (*found, *in_slot.of_keys, *in_slot.of_items)
        return found

    def plain_value(self, values: PropertyValues, name: str) -> bytes | bytearray:
        """The bytes of the plain property of this name. Empty if this side stores no such property."""
        return values.plain[self._plain_spans.get(name, slice(0))]
