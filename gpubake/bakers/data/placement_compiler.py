"""Compiles one placement of a map: its prototype's values, changed by its entries, for the server and the client.

    [$Name/Item]
    $Id = 1
    $Proto = Lamp       the baked prototype to start from
    Hex = 10 20         a change of a property

A *hex* is the x and y of a map's cell. The map's file comes *folded*: the `$Id` and `Hex` lines are taken out of its
sections where possible, and each section of the file is a *row*, with an id, a hex and the index of a distinct section.

A *record* here is the binary form of a placement's properties. Those of a fixed size lie in its *plain block*, and each
of the others has a *slot*. A *template* is what the records of all rows with one distinct section are written from.
Most sections change only *numbers*, which here are the properties in the plain block that name nothing. Such a section
gets a copy of its prototype's template, with those bytes replaced.

The server gets every placement. The client gets only items whose prototype is `Static` and not `Hidden`.
`PlacementCompiler.compile` runs for each distinct section of each map, so it takes most of the Map baker's time.
"""

import struct
from array import array
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpubake.bakers.data.entries import PLACEMENT_KEYS, check_special_keys, read_changes
from gpubake.bakers.data.faults import FaultLog, FaultSite
from gpubake.bakers.data.folding import FoldedMap
from gpubake.bakers.data.references import ReferenceSites
from gpubake.bakers.data.views import BakedPrototypes
from gpubake.errors import BakeError
from gpubake.formats.coded_text import parse_integer
from gpubake.formats.ini import read_entries
from gpubake.formats.property_record import (
    PropertyValues,
    decode_record,
    encode_records,
    make_record_template,
    span_in_template,
)
from gpubake.properties.entries import PROTOTYPE, EntryTranslator, PropertyChange, Reference, ValueSetter
from gpubake.properties.layout import NOT_STORED, Owner
from gpubake.properties.schema import Schema
from gpubake.properties.types import hash_name

HexPair = tuple[int, int]
"""The x and y of a hex, or the width and height of a map in hexes."""

_HEX_PAIR = struct.Struct("<hh")
_MAX_ID = 2**62  # leaves room in 64 bits for the higher ids that placements without a usable one are given

_MOVING_PROPERTIES = {"Hex", "Ownership"}  # those that decide where on the map a placement is

_MAX_CACHED_BODY_CHARACTERS = 200  # a longer section seldom comes twice
_MAX_CACHED_PLACEMENTS = 1 << 16


def unpack_hex_pair(value: bytes | bytearray) -> HexPair | None:
    """The value of a property such as `Hex` or `Size`. None unless it is of the usual type, two 16-bit integers."""
    return _HEX_PAIR.unpack(value) if len(value) == _HEX_PAIR.size else None


class MapAttempt(NamedTuple):
    """One attempt to compile a map: which map it is, and where the findings go."""

    file: str
    map_name: str
    map_size: HexPair | None  # None if the map's prototype is not baked, or has no such property
    faults: FaultLog
    references: ReferenceSites  # the prototypes and other things that the map names, to be checked later


class CompiledPlacement(NamedTuple):
    """All that a section's body says of a placement. It has nothing of the map, so other maps can use it too."""

    server_template: bytes  # of its properties, as `make_record_template` makes it
    client_template: bytes  # empty if the client does not get the placement
    server_string_hashes: tuple[int, ...]  # of the strings in its values
    client_string_hashes: tuple[int, ...]  # a hidden static item has these too, though it has no template
    references: list[Reference]  # to its prototype, and those of its changes
    written_id: int | None  # None if the body has no `$Id`
    accepts_folded_hex: bool  # whether a hex that was taken out of the section can be written into the records
    hex: HexPair | None  # by the body, or else by the prototype. None for an item in a container or an inventory


class _PlacedPrototype(NamedTuple):
    """What the placements of one prototype start from."""

    reference: Reference
    name_hash: bytes  # 8 bytes, which stand for the prototype in a baked map
    server_values: PropertyValues
    client_values: PropertyValues | None  # only a static item has these
    is_hidden: bool
    hex: HexPair | None  # as in `CompiledPlacement`


class PlacementLayout:
    """The records of one type of placement on one side."""

    def __init__(self, schema: Schema, type_name: str) -> None:
        self._side = schema.side
        self._owner = schema.owner(type_name)
        self.setter = ValueSetter(self._owner)
        self.hex_offset = _hex_offset(self._owner)
        self.number_spans = {  # by property, its bytes in a template
            prop.name: span_in_template(prop.place, prop.shape.base.size)
            for prop in self._owner.stored_properties
            if prop.shape.is_plain and not prop.shape.base.is_hash
        }

    def replace_numbers(self, template: bytes, changes: Collection[PropertyChange]) -> bytes:
        """A template with some of its numbers changed. One that this side does not store is passed over."""
        if not template:
            return template
        copy = bytearray(template)
        for change in changes:
            if change.name in self.number_spans:
                copy[self.number_spans[change.name]] = change.data
        return bytes(copy)

    def read_prototype(self, prototypes: BakedPrototypes, key: str) -> PropertyValues:
        """This side's values of a baked prototype, such as "Item Lamp". Raises `BakeError` if there are none to use."""
        record = prototypes.property_record(self._side, key)
        if not record:
            raise BakeError("there is no such prototype")
        values = decode_record(record)
        if len(values.plain) != self._owner.plain_size or values.slot_count != self._owner.slot_count:
            raise BakeError("its prototype was baked with other metadata; bake that again")
        return values

    def encode_list(self, templates: Mapping[int, bytes], folded: FoldedMap, ids: "array[int]") -> bytes:
        """A baked map's list of placements: one for each row of `folded` whose section's template is not empty.

        `templates` is by the index of the section, and `ids` by row. Each row's hex is written into its record.
        """
        template_of_section = [b""] * len(folded.sections)
        for index, template in templates.items():
            template_of_section[index] = template
        hex_offset = self.hex_offset or 0  # without an offset, no row has a hex to write
        return encode_records(
            template_of_section, folded.section_indices, ids, folded.hexes, self._owner.plain_size, hex_offset
        )


def _hex_offset(owner: Owner) -> int | None:
    """The offset of `Hex` in a record's plain block. None unless it is stored, of the usual type, and can be set."""
    prop = owner.properties.get("Hex")
    if prop is None or prop.place == NOT_STORED:
        return None
    is_usual = prop.shape.is_plain and prop.shape.base.is_hex and "Persistent" in prop.flags
    return prop.place if is_usual else None


class PlacementCompiler:
    """Compiles the placements of one type, "Critter" or "Item", for all the maps of a bake."""

    def __init__(self, type_name: str, server: Schema, client: Schema, prototypes: BakedPrototypes) -> None:
        self.type_name = type_name
        self.server = PlacementLayout(server, type_name)
        self.client = PlacementLayout(client, type_name)
        self.translator = EntryTranslator([server, client], type_name)
        self.cache: dict[str, CompiledPlacement] = {}  # by body, short placements that were compiled without a fault

        self._server_schema = server
        self._baked_prototypes = prototypes
        self._prototypes: dict[str, _PlacedPrototype] = {}  # by the name that is written after `$Proto`
        self._unchanged_placements: dict[str, CompiledPlacement] = {}  # likewise
        self._numbers = {*self.server.number_spans, *self.client.number_spans} - _MOVING_PROPERTIES
        self._has_hex_offsets = self.server.hex_offset is not None and self.client.hex_offset is not None

    def compile(self, body: str, section_number: int, attempt: MapAttempt) -> CompiledPlacement | None:
        """Compile a section's body, and add its faults and references to the attempt. None if it has no prototype."""
        faults = attempt.faults
        earlier_fault_count = len(faults)

        entries = read_entries(body)
        prototype_name = entries.pop("$Proto", "")
        id_text = entries.pop("$Id", None)
        check_special_keys(entries, PLACEMENT_KEYS, attempt.file, section_number, faults)

        site = FaultSite(attempt.file, section_number, f"{self.type_name} {prototype_name}".rstrip())
        if not prototype_name:
            has_misspelt_key = len(faults) > earlier_fault_count  # which is likely `$Proto`, and is fault enough
            if not has_misspelt_key:
                faults.add(site.at_key("$Proto"), "is missing")
            return None
        try:
            prototype = self._prototypes.get(prototype_name) or self._load_prototype(prototype_name)
        except BakeError as error:
            faults.add(site.at_key("$Proto"), error)
            return None

        written_id = None
        if id_text is not None:
            try:
                written_id = parse_integer(id_text or "0", high=_MAX_ID)
            except BakeError as error:
                faults.add(FaultSite(attempt.file, section_number, self.type_name, "$Id"), error)

        changes = self.translator.in_order(read_changes(self.translator, entries, site, faults, attempt.references))
        if self._numbers.issuperset([change.name for change in changes]):
            placement = self._replace_numbers(self._unchanged_placements[prototype_name], changes, written_id)
        else:
            placement = self._apply_changes(prototype, changes, written_id)

        is_worth_caching = len(body) < _MAX_CACHED_BODY_CHARACTERS and len(self.cache) < _MAX_CACHED_PLACEMENTS
        if is_worth_caching and len(faults) == earlier_fault_count:
            self.cache[body] = placement
        return placement

    def _replace_numbers(
        self, unchanged: CompiledPlacement, changes: list[PropertyChange], written_id: int | None
    ) -> CompiledPlacement:
        """A quicker `_apply_changes`, for changes of numbers that do not move the placement."""
        return CompiledPlacement(
            self.server.replace_numbers(unchanged.server_template, changes),
            self.client.replace_numbers(unchanged.client_template, changes),
            unchanged.server_string_hashes,
            unchanged.client_string_hashes,
            unchanged.references,
            written_id,
            unchanged.accepts_folded_hex,
            unchanged.hex,
        )

    def _apply_changes(
        self, prototype: _PlacedPrototype, changes: list[PropertyChange], written_id: int | None
    ) -> CompiledPlacement:
        """The placement that has a prototype's values with these changes."""
        references = [prototype.reference]
        changed_properties = []
        for change in changes:
            changed_properties.append(change.name)
            references += change.references

        server_values = self.server.setter.apply_changes(prototype.server_values, changes)
        server_template = make_record_template(server_values, prototype.name_hash)
        server_string_hashes = self.server.setter.hashes(server_values)

        client_template = b""
        client_string_hashes: tuple[int, ...] = ()
        if prototype.client_values is not None:
            client_values = self.client.setter.apply_changes(prototype.client_values, changes)
            client_string_hashes = self.client.setter.hashes(client_values)
            if not prototype.is_hidden:
                client_template = make_record_template(client_values, prototype.name_hash)

        # Folding has taken the hex out of nearly every section, so the prototype's hex usually stands.
        sets_hex = "Hex" in changed_properties
        is_moved = not _MOVING_PROPERTIES.isdisjoint(changed_properties)
        hex = self._hex_on_map(server_values) if is_moved else prototype.hex
        accepts_folded_hex = self._has_hex_offsets and not sets_hex

        return CompiledPlacement(
            server_template,
            client_template,
            server_string_hashes,
            client_string_hashes,
            references,
            written_id,
            accepts_folded_hex,
            hex,
        )

    def _load_prototype(self, written_name: str) -> _PlacedPrototype:
        """Decode a baked prototype, and keep it for later placements. Raises `BakeError` if it cannot be placed."""
        name = self._server_schema.current_name("Proto", self.type_name, written_name)  # it may have been renamed
        key = f"{self.type_name} {name}"
        server_values = self.server.read_prototype(self._baked_prototypes, key)

        client_values = None
        if self.type_name == "Item" and self._is_nonzero(server_values, "Static"):
            client_values = self.client.read_prototype(self._baked_prototypes, key)

        prototype = _PlacedPrototype(
            reference=Reference(PROTOTYPE, key),
            name_hash=hash_name(name).to_bytes(8, "little"),
            server_values=server_values,
            client_values=client_values,
            is_hidden=self._is_nonzero(server_values, "Hidden"),
            hex=self._hex_on_map(server_values),
        )
        self._unchanged_placements[written_name] = self._apply_changes(prototype, [], None)
        self._prototypes[written_name] = prototype  # last, since other threads look here first
        return prototype

    def _hex_on_map(self, server_values: PropertyValues) -> HexPair | None:
        """The hex that these values put a placement on. None if it is not on the ground, or has no usual `Hex`."""
        if self._is_nonzero(server_values, "Ownership"):  # the engine's `ItemOwnership.MapHex` is 0
            return None
        return unpack_hex_pair(self.server.setter.plain_value(server_values, "Hex"))

    def _is_nonzero(self, server_values: PropertyValues, property_name: str) -> bool:
        """Whether the type has a property, and these values have something other than 0 or false for it."""
        return any(self.server.setter.plain_value(server_values, property_name))
