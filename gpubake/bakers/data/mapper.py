"""A map's placements, for the server and the client.

Most placements differ from others only in their id and hex. So those two are taken out of a section's text, and what is
left is compiled once.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.bakers.data.faults import Faults, Spot
from gpubake.bakers.data.placements import KINDS, Placed, repair_ids
from gpubake.bakers.data.proto import References, read_changes
from gpubake.bakers.data.prototypes import check_keys
from gpubake.bakers.data.views import Records
from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes, to_bytes, whole_number
from gpubake.formats.fomap import encode_map
from gpubake.formats.ini import Spellings, read_entries
from gpubake.formats.property_record import Values, decode_record, encode_records, flatten
from gpubake.properties.entries import PROTOTYPE, Reference, Setter, plain_value
from gpubake.properties.schema import Schema
from gpubake.properties.types import hash_of

_SIDES = "Server", "Client"
_KEYS = Spellings(["$Id", "$Proto"])
_USUAL = re.compile(
    r"\n\$Id = (\d{1,18})(?=\n)((?:\n(?!Hex = )[^\n]*+)*+)(?:\nHex = (\d{1,4}) (\d{1,4})(?![^\n]))?", re.ASCII
)
_WORTH_KEEPING, _MOST_KEPT = 200, 1 << 16  # characters of a section; sections


class _Compiled(NamedTuple):
    flats: tuple[bytes, bytes]  # for the server and the client; empty if that does not get it
    hashes: tuple[Sequence[int], Sequence[int]]
    prototype: Reference
    id: str  # as its text has it, if at all
    sets_hex: bool


class _Prototype(NamedTuple):
    reference: Reference
    label: bytes
    server: Values
    client: Values | None  # only a static item has these
    is_shown: bool


class _Source(NamedTuple):
    file: str
    faults: Faults
    references: References


def _spot_of_hex(setter: Setter) -> int:
    """-1 unless it is of the usual type."""
    prop = setter.owner.properties.get("Hex")
    return prop.place if prop and prop.shape.is_plain and prop.shape.base.is_hex and "Persistent" in prop.flags else -1


class _Placer:
    """For one kind of placement. It keeps what it has compiled for later maps."""

    def __init__(self, kind: str, schemas: Mapping[str, Schema], records: Records) -> None:
        self.kind, self._schema, self._records = kind, schemas["Server"], records
        self.setters = [Setter(schemas[side], kind) for side in _SIDES]
        self.spots = [*map(_spot_of_hex, self.setters)]
        self._prototypes, self._compiled = dict[str, _Prototype](), dict[str, _Compiled]()

    def _values(self, at: int, key: str) -> Values:
        if not (record := self._records.record(_SIDES[at], key)):
            raise BakeError("there is no such prototype")
        values, owner = decode_record(record), self.setters[at].owner
        if (len(values.plain), values.slot_count) != (owner.size, owner.slot_count):
            raise BakeError("its prototype was baked with other metadata; bake that again")
        return values

    def _prototype(self, written: str) -> _Prototype:
        name, owner = self._schema.current("Proto", self.kind, written), self.setters[0].owner
        server = self._values(0, key := f"{self.kind} {name}")
        is_static, is_hidden = (any(plain_value(owner, server, flag)) for flag in ("Static", "Hidden"))
        client = self._values(1, key) if is_static and self.kind == "Item" else None
        made = _Prototype(Reference(PROTOTYPE, key), hash_of(name).to_bytes(8, "little"), server, client, not is_hidden)
        return self._prototypes.setdefault(written, made)

    def _compile(self, body: str, number: int, source: _Source) -> _Compiled | None:
        (file, faults, references), entries, (on_server, on_client) = source, read_entries(body), self.setters
        name, told = entries.get("$Proto", ""), len(faults)
        check_keys(entries, file, number, faults, _KEYS)
        if not name and len(faults) > told:
            return None
        spot = Spot(file, number, f"{self.kind} {name}".rstrip())
        try:
            if not name:
                raise BakeError("is missing")
            reference, label, server, client, is_shown = self._prototypes.get(name) or self._prototype(name)
        except BakeError as error:
            faults.add(spot._replace(key="$Proto"), error)
            return None
        changes = read_changes(on_server, entries, spot, faults, references)
        server = on_server.changed(server, changes)
        client = client and on_client.changed(client, read_changes(on_client, entries, spot, faults, references))
        compiled = _Compiled(
            (flatten(server, label), flatten(client, label) if client and is_shown else b""),
            (on_server.hashes(server), on_client.hashes(client) if client else ()),
            reference,
            entries.get("$Id", ""),
            "Hex" in [change.name for change in changes.values()],
        )
        # One that refers to something is compiled wherever it stands, so that a fault is told with each line.
        is_worth = len(body) < _WORTH_KEEPING and len(self._compiled) < _MOST_KEPT and len(faults) == told
        if is_worth and on_server.referring.isdisjoint(entries) and on_client.referring.isdisjoint(entries):
            self._compiled[body] = compiled
        return compiled

    def place(self, placed: Sequence[Placed], source: _Source) -> list[tuple[_Compiled, int, int]]:
        """Each with the id that it asks for, and its hex or -1."""
        rows, kept, can_patch = [], self._compiled, min(self.spots) >= 0
        for number, body in placed:
            if can_patch and (usual := _USUAL.match(body)):
                ident, before, x, y = usual.groups()
                rest = before + body[usual.end() :]
                if not (compiled := kept.get(rest) or self._compile(rest, number, source)):
                    continue
                if not (compiled.id or compiled.sets_hex):
                    rows.append((compiled, int(ident), int(x) | int(y) << 16 if x else -1))
                    continue
            if compiled := self._compile(body, number, source):
                try:
                    rows.append((compiled, whole_number(compiled.id or "0", high=2**62), -1))
                except BakeError as error:
                    source.faults.add(Spot(source.file, number, self.kind, "$Id"), error)
        return rows


class Mapper:
    """Serves all the maps of a bake."""

    def __init__(self, schemas: Mapping[str, Schema], records: Records, version: int) -> None:
        self._schemas, self._version = schemas, version
        self._placers = [_Placer(kind, schemas, records) for kind in KINDS]
        texts = {text for side in _SIDES for text in records.side(side).strings}
        self._strings = {hash_of(from_bytes(text)): text for text in texts}

    def _strings_of(self, side: str, codes: set[int]) -> list[bytes]:
        met = self._schemas[side].strings
        return [self._strings.get(code) or to_bytes(met[code]) for code in sorted(codes) if code]

    def compile(
        self, file: str, placed: Mapping[str, Sequence[Placed]], faults: Faults, references: References
    ) -> dict[str, bytes]:
        """By side."""
        rows = [placer.place(placed[placer.kind], _Source(file, faults, references)) for placer in self._placers]
        ids = repair_ids([ident for own in rows for _, ident, _ in own])
        lists: list[list[tuple[int, bytes]]] = [[], []]
        codes = set[int](), set[int]()
        for placer, own in zip(self._placers, rows, strict=True):
            distinct = list({id(compiled): compiled for compiled, _, _ in own}.values())
            numbers = {id(compiled): number for number, compiled in enumerate(distinct)}
            numbered = [(numbers[id(one)], ident, patch) for (one, _, patch), ident in zip(own, ids, strict=False)]
            for compiled in distinct:
                references.setdefault(compiled.prototype, [])
            for at, setter in enumerate(placer.setters):
                codes[at].update(*[compiled.hashes[at] for compiled in distinct])
                flats = [compiled.flats[at] for compiled in distinct]
                shown = [row for row in numbered if flats[row[0]]]
                lists[at].append((len(shown), encode_records(flats, shown, setter.owner.size, placer.spots[at])))
        server, client = map(self._strings_of, _SIDES, codes)
        client = sorted({*client, *server}) if self._version else client
        return {
            "server": encode_map(self._version, server, lists[0]),
            "client": encode_map(self._version, client, lists[1][1:]),
        }
