"""A map's placements, for the server and the client."""

import struct
from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.bakers.data.faults import Faults, Spot
from gpubake.bakers.data.folding import Folded
from gpubake.bakers.data.placements import KINDS, find_placements, repair_ids
from gpubake.bakers.data.proto import References, read_changes
from gpubake.bakers.data.prototypes import check_keys
from gpubake.bakers.data.views import Records
from gpubake.errors import BakeError
from gpubake.formats.coded_text import to_bytes, whole_number
from gpubake.formats.fomap import encode_map
from gpubake.formats.ini import read_entries
from gpubake.formats.property_record import Values, decode_record, encode_records, flatten
from gpubake.formats.spelling import Spellings
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.properties.entries import PROTOTYPE, Reference, Setter, Translator
from gpubake.properties.schema import Schema
from gpubake.properties.types import hash_of

_SIDES = "Server", "Client"
_KEYS = Spellings(["$Id", "$Proto"])
_PAIR = struct.Struct("<hh")
_WORTH_KEEPING, _MOST_KEPT = 200, 1 << 16  # characters of a section; sections


class _CompiledPlacement(NamedTuple):
    flats: tuple[bytes, bytes]  # for the server and the client; empty if that does not get it
    hashes: tuple[Sequence[int], Sequence[int]]
    references: list[Reference]
    id: int | None  # as its text has it
    takes_hex: bool  # one that is not in its text
    hex: tuple[int, int] | None  # as its text or its prototype has it. None for an item in a container or an inventory


class _Prototype(NamedTuple):
    reference: Reference
    label: bytes
    server: Values
    client: Values | None  # only a static item has these
    is_shown: bool


class MapSource(NamedTuple):
    file: str
    faults: Faults
    references: References
    size: tuple[int, int] | None  # of the map, in hexes, if its prototype is baked


def _pair(value: bytes | bytearray) -> tuple[int, int] | None:
    """A hex or a map's size. None unless it is of the usual type."""
    return _PAIR.unpack(value) if len(value) == _PAIR.size else None


def _is_outside(hex: tuple[int, int], size: tuple[int, int]) -> bool:
    return not (0 <= hex[0] < size[0] and 0 <= hex[1] < size[1])


def _check_positions(source: MapSource, kind: str, compiled: Mapping[int, _CompiledPlacement]) -> None:
    """The server refuses to start with a placement outside its map."""
    if source.size is None:
        return
    if source.size == (0, 0) and any(one.hex for one in compiled.values()):
        source.faults.add(Spot(source.file, min(compiled) + 1, kind), "is placed on a map that has no Size")
        return
    outside = {hex for hex in {one.hex for one in compiled.values()} if hex and _is_outside(hex, source.size)}
    for number, one in compiled.items() if outside else ():
        if one.hex and one.hex in outside:
            cause = "{} {} is outside the map, whose Size is {} {}".format(*one.hex, *source.size)
            source.faults.add(Spot(source.file, number + 1, kind, "Hex"), cause)


def _spot_of_hex(setter: Setter) -> int:
    """-1 unless it is of the usual type."""
    prop = setter.owner.properties.get("Hex")
    return prop.place if prop and prop.shape.is_plain and prop.shape.base.is_hex and "Persistent" in prop.flags else -1


class _Placer:
    """For one kind of placement. It keeps what it has compiled for later maps."""

    def __init__(self, kind: str, schemas: Mapping[str, Schema], records: Records) -> None:
        self.kind, self._schema, self._records = kind, schemas["Server"], records
        self.translator = Translator([schemas[side] for side in _SIDES], kind)
        self.setters = [Setter(schemas[side].owner(kind)) for side in _SIDES]
        self.spots = [*map(_spot_of_hex, self.setters)]
        self._prototypes, self.kept = dict[str, _Prototype](), dict[str, _CompiledPlacement]()

    def _values(self, at: int, key: str) -> Values:
        if not (record := self._records.record(_SIDES[at], key)):
            raise BakeError("there is no such prototype")
        values, owner = decode_record(record), self.setters[at].owner
        if (len(values.plain), values.slot_count) != (owner.size, owner.slot_count):
            raise BakeError("its prototype was baked with other metadata; bake that again")
        return values

    def _prototype(self, written: str) -> _Prototype:
        if not written:
            raise BakeError("is missing")
        name = self._schema.current("Proto", self.kind, written)
        server = self._values(0, key := f"{self.kind} {name}")
        is_static, is_hidden = (any(self.setters[0].plain_value(server, flag)) for flag in ("Static", "Hidden"))
        client = self._values(1, key) if is_static and self.kind == "Item" else None
        made = _Prototype(Reference(PROTOTYPE, key), hash_of(name).to_bytes(8, "little"), server, client, not is_hidden)
        return self._prototypes.setdefault(written, made)

    def compile(self, body: str, number: int, source: MapSource) -> _CompiledPlacement | None:
        (file, faults, references, _), entries, (on_server, on_client) = source, read_entries(body), self.setters
        name, told, ident = entries.get("$Proto", ""), len(faults), None
        check_keys(entries, file, number, faults, _KEYS)
        spot = Spot(file, number, f"{self.kind} {name}".rstrip())
        try:
            reference, label, server, client, is_shown = self._prototypes.get(name) or self._prototype(name)
        except BakeError as error:
            if name or len(faults) == told:  # else its key is misspelt, which has been told
                faults.add(spot._replace(key="$Proto"), error)
            return None
        try:
            ident = whole_number(entries["$Id"] or "0", high=2**62) if "$Id" in entries else None
        except BakeError as error:
            faults.add(Spot(file, number, self.kind, "$Id"), error)
        changes = self.translator.in_order(read_changes(self.translator, entries, spot, faults, references))
        server, client = on_server.changed(server, changes), client and on_client.changed(client, changes)
        compiled = _CompiledPlacement(
            (flatten(server, label), flatten(client, label) if client and is_shown else b""),
            (on_server.hashes(server), on_client.hashes(client) if client else ()),
            [reference, *[one for _, _, own in changes for one in own]],
            ident,
            min(self.spots) >= 0 and "Hex" not in [change[0] for change in changes],
            None if any(on_server.plain_value(server, "Ownership")) else _pair(on_server.plain_value(server, "Hex")),
        )
        if len(body) < _WORTH_KEEPING and len(self.kept) < _MOST_KEPT and len(faults) == told:
            self.kept[body] = compiled
        return compiled


def _fits(folded: Folded, compiled: Mapping[int, _CompiledPlacement]) -> bool:
    """Whether no section still has an id or a hex besides the one that was taken out of it."""
    odd = {number: one for number, one in compiled.items() if one.id is not None or not one.takes_hex}
    return not odd or not any(
        (ident >= 0 and odd[number].id is not None) or (place >= 0 and not odd[number].takes_hex)
        for number, ident, place in zip(folded.numbers, folded.ids, folded.hexes, strict=True)
        if number in odd
    )


def _ids(folded: Folded, kinds: Sequence[Mapping[int, _CompiledPlacement]]) -> "array[int]":
    """Critters come first. Usually every placement has an id of its own, and only the map's section has none."""
    ids = folded.ids
    if 0 < len(set(ids)) == len(ids) and ids[0] < 0 and 0 not in ids and not any(0 in own for own in kinds):
        return ids
    rows = [(row, own[number]) for own in kinds for row, number in enumerate(folded.numbers) if number in own]
    for (row, _), ident in zip(rows, repair_ids([max(ids[row], one.id or 0) for row, one in rows]), strict=True):
        ids[row] = ident
    return ids


class Mapper:
    """Serves all the maps of a bake."""

    def __init__(self, schemas: Mapping[str, Schema], records: Records, version: int) -> None:
        self._version, self._placers = version, [_Placer(kind, schemas, records) for kind in KINDS]
        self._records = records
        self._server = schemas["Server"]
        texts = list({text for side in _SIDES for text in records.side(side).strings})
        self._strings = dict(zip(hash_spans(*spans_of(texts)), texts, strict=True))

    def _strings_of(self, codes: set[int]) -> list[bytes]:
        met = self._placers[0].translator.strings
        return [self._strings.get(code) or to_bytes(met[code]) for code in sorted(codes) if code]

    def size_of(self, name: str) -> tuple[int, int] | None:
        """A map's width and height in hexes, by its prototype. None if that is not baked."""
        record = self._records.record("Server", f"Map {name}")
        return _pair(Setter(self._server.owner("Map")).plain_value(decode_record(record), "Size")) if record else None

    def compile(self, source: MapSource, folded: Folded, name: str, folds: bool) -> dict[str, bytes] | None:
        """By side. Folding is quicker, but it may not fit, which gives None, and it tells faults at the wrong lines."""
        if folds and source.size and _is_outside(folded.farthest, source.size):
            return None
        kinds = list[dict[int, _CompiledPlacement]]()
        for placer, placed in zip(
            self._placers, find_placements(source.file, folded.sections, name, source.faults), strict=True
        ):
            kept = placer.kept if folds else {}
            found = ((number, kept.get(body) or placer.compile(body, number + 1, source)) for number, body in placed)
            kinds.append({number: one for number, one in found if one})
            _check_positions(source, placer.kind, kinds[-1])
        if not all(_fits(folded, own) for own in kinds):
            return None
        for reference in {reference for own in kinds for one in own.values() for reference in one.references}:
            source.references.setdefault(reference, [Spot(source.file, 0)])
        ids, lists, codes = _ids(folded, kinds), (list[bytes](), list[bytes]()), (set[int](), set[int]())
        for placer, own in zip(self._placers, kinds, strict=True):
            for at, setter in enumerate(placer.setters):
                codes[at].update(*{one.hashes[at] for one in own.values()})
                flats = [own[number].flats[at] if number in own else b"" for number in range(len(folded.sections))]
                lists[at].append(
                    encode_records(flats, folded.numbers, ids, folded.hexes, setter.owner.size, placer.spots[at])
                )
        server, client = map(self._strings_of, codes)
        client = sorted({*client, *server}) if self._version else client
        return {
            "server": encode_map(self._version, server, lists[0]),
            "client": encode_map(self._version, client, lists[1][1:]),
        }
