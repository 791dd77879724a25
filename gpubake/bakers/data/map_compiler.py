"""Compiles a map's placements into the baked map of the server and of the client.

Each placement is a section of the map's file, with an id and a *hex*, which is its cell on the map's grid. *Folding*
takes those two lines out of every section, after which few sections are distinct. A `FoldedMap` has the distinct
sections, and a *row* for each section of the file: the index of its distinct section, its id and its hex. A *template*
is a distinct section's encoded properties, into which each row's hex is written.

A map is compiled in up to two attempts, which give the same bytes.

1. The *folded* attempt compiles each distinct section once, or finds it in a cache from earlier maps. It is fast, but
   a distinct section is no one place in the file, so it cannot say where a fault is. It gives up at any fault, and
   where an id or a hex that was taken out of a section cannot be put back.
2. The *unfolded* attempt compiles every section as it is written, and reports each fault at its own site.

`gpubake.bakers.data.folding` does the folding, and `gpubake.formats.fomap` has the layout of the output.
"""

from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from gpubake.bakers.data.faults import WHOLE_FILE, FaultLog, FaultSite
from gpubake.bakers.data.folding import NOT_TAKEN, FoldedMap, fold, unfolded
from gpubake.bakers.data.idle_lines import warn_of_idle_lines_in_placements
from gpubake.bakers.data.placement_compiler import (
    CompiledPlacement,
    HexPair,
    MapAttempt,
    PlacementCompiler,
    unpack_hex_pair,
)
from gpubake.bakers.data.placements import PlacementBodies, find_placements, repair_ids
from gpubake.bakers.data.references import check_references
from gpubake.bakers.data.views import BakedPrototypes
from gpubake.bakers.reader import Reader
from gpubake.formats.coded_text import to_bytes
from gpubake.formats.fomap import encode_map
from gpubake.formats.property_record import decode_record
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.properties.entries import Reference, ValueSetter
from gpubake.properties.schema import Schema

_T = TypeVar("_T")


class _PlacementColumns(NamedTuple):
    """The fields of a map's `CompiledPlacement`s of one type. Those lie all over memory, so each is read only once."""

    sections: Sequence[int]  # the index of each one's section in a `FoldedMap`
    server_templates: Sequence[bytes] = ()
    client_templates: Sequence[bytes] = ()
    server_string_hashes: Sequence[tuple[int, ...]] = ()
    client_string_hashes: Sequence[tuple[int, ...]] = ()
    references: Sequence[list[Reference]] = ()
    written_ids: Sequence[int | None] = ()
    accept_folded_hexes: Sequence[bool] = ()
    hexes: Sequence[HexPair | None] = ()

    def by_section(self, column: Sequence[_T]) -> dict[int, _T]:
        """One of the columns, by the index of the section."""
        return dict(zip(self.sections, column, strict=True))


class _MapPlacements(NamedTuple):
    """A map's compiled placements."""

    critters: _PlacementColumns
    items: _PlacementColumns


class MapCompiler:
    """Compiles all the maps of a bake, so that they share the prototypes and placements that were compiled before."""

    def __init__(self, server: Schema, client: Schema, prototypes: BakedPrototypes, file_version: int) -> None:
        self._server_schema = server
        self._prototypes = prototypes
        self._file_version = file_version  # 0 for an engine whose maps have no header
        self._critter_compiler = PlacementCompiler("Critter", server, client, prototypes)
        self._item_compiler = PlacementCompiler("Item", server, client, prototypes)

        strings = list({*prototypes.side("Server").strings, *prototypes.side("Client").strings})
        self._prototype_strings = dict(zip(hash_spans(*spans_of(strings)), strings, strict=True))  # by hash

    def compile(self, reader: Reader, file: str, data: bytes, map_name: str, faults: FaultLog) -> dict[str, bytes]:
        """The baked map of "server" and of "client", from the `data` of its file. Empty if `faults` were added.

        The map's prototype and all that its placements refer to become dependencies of the reader's job.
        Raises `BakeError` if the file's text cannot be read.
        """
        map_size = self._read_map_size(reader, map_name)
        folded = fold(data)
        warn_of_idle_lines_in_placements(reader, file, [body for _, body in folded.sections])

        attempt = MapAttempt(file, map_name, map_size, FaultLog(), references={})
        content_by_side = self._try_folded(reader, folded, attempt)
        if content_by_side is not None:
            return content_by_side

        attempt = MapAttempt(file, map_name, map_size, faults, references={})
        return self._compile_unfolded(reader, unfolded(data), attempt)

    def _read_map_size(self, reader: Reader, map_name: str) -> HexPair | None:
        """The `Size` of a map's prototype. None if that is not baked, or has no such property."""
        key = f"Map {map_name}"
        record = reader.consult(BakedPrototypes, [key]).property_record("Server", key)
        if not record:
            return None
        return unpack_hex_pair(self._map_setter.plain_value(decode_record(record), "Size"))

    @cached_property
    def _map_setter(self) -> ValueSetter:
        return ValueSetter(self._server_schema.owner("Map"))

    def _try_folded(self, reader: Reader, folded: FoldedMap, attempt: MapAttempt) -> dict[str, bytes] | None:
        """The baked map by side, or None if the map has to be compiled unfolded."""
        if attempt.map_size is not None and _is_outside(folded.max_hex, attempt.map_size):
            return None
        placements = self._compile_placements(folded, attempt, uses_cache=True)
        if attempt.faults or not _can_put_lines_back(folded, placements):
            return None
        _check_references(reader, placements, attempt)
        return None if attempt.faults else self._encode(folded, placements)

    def _compile_unfolded(self, reader: Reader, whole_sections: FoldedMap, attempt: MapAttempt) -> dict[str, bytes]:
        """The baked map by side, or nothing if the attempt has found faults."""
        # The cache does not know which entries refer to what, so a broken reference would have no site.
        placements = self._compile_placements(whole_sections, attempt, uses_cache=False)
        _check_references(reader, placements, attempt)
        return {} if attempt.faults else self._encode(whole_sections, placements)

    def _compile_placements(self, folded: FoldedMap, attempt: MapAttempt, uses_cache: bool) -> _MapPlacements:
        bodies = find_placements(attempt.file, folded.sections, attempt.map_name, attempt.faults)
        return _MapPlacements(
            critters=_compile_bodies(self._critter_compiler, bodies["Critter"], attempt, uses_cache),
            items=_compile_bodies(self._item_compiler, bodies["Item"], attempt, uses_cache),
        )

    def _encode(self, folded: FoldedMap, placements: _MapPlacements) -> dict[str, bytes]:
        """The baked map by side. The server's has a list of critters and one of items; the client's has only items."""
        critters, items = placements
        ids = _assign_ids(folded, placements)

        critter_templates = critters.by_section(critters.server_templates)
        server_item_templates = items.by_section(items.server_templates)
        client_item_templates = items.by_section(items.client_templates)
        critter_list = self._critter_compiler.server.encode_list(critter_templates, folded, ids)
        server_item_list = self._item_compiler.server.encode_list(server_item_templates, folded, ids)
        client_item_list = self._item_compiler.client.encode_list(client_item_templates, folded, ids)

        server_strings = self._strings_of({*critters.server_string_hashes, *items.server_string_hashes})
        client_strings = self._strings_of(set(items.client_string_hashes))
        if self._file_version:  # an engine whose maps have a header gives the client all strings, sorted as bytes
            client_strings = sorted({*client_strings, *server_strings})

        return {
            "server": encode_map(self._file_version, server_strings, [critter_list, server_item_list]),
            "client": encode_map(self._file_version, client_strings, [client_item_list]),
        }

    def _strings_of(self, hashes_of_placements: set[tuple[int, ...]]) -> list[bytes]:
        """The distinct strings that these hashes stand for, in the order of their hashes, without the empty one."""
        hashes = set[int]().union(*hashes_of_placements)
        written_strings = self._item_compiler.translator.strings  # the schemas keep them, so critters' are there too
        return [
            self._prototype_strings.get(string_hash) or to_bytes(written_strings[string_hash])
            for string_hash in sorted(hashes)
            if string_hash
        ]


def _compile_bodies(
    compiler: PlacementCompiler, bodies: PlacementBodies, attempt: MapAttempt, uses_cache: bool
) -> _PlacementColumns:
    """Compile and check a map's placements of one type. One that has no prototype is left out."""
    cache = compiler.cache if uses_cache else {}
    placements: dict[int, CompiledPlacement] = {}
    for index, body in bodies.items():
        placement = cache.get(body) or compiler.compile(body, index + 1, attempt)
        if placement is not None:
            placements[index] = placement
    columns = _PlacementColumns(list(placements), *zip(*placements.values(), strict=True))
    _check_hexes(compiler.type_name, columns, attempt)
    return columns


def _is_outside(hex: HexPair, map_size: HexPair) -> bool:
    x, y = hex
    width, height = map_size
    return not (0 <= x < width and 0 <= y < height)


def _check_hexes(type_name: str, placements: _PlacementColumns, attempt: MapAttempt) -> None:
    """Add a fault for each placement outside the map, since the server refuses to start with one."""
    if attempt.map_size is None:
        return
    hexes = set(placements.hexes)  # very few, once a map is folded
    outside = {hex for hex in hexes if hex is not None and _is_outside(hex, attempt.map_size)}
    if not outside:
        return

    if attempt.map_size == (0, 0):  # all are outside, and one fault says why
        first_site = FaultSite(attempt.file, min(placements.sections) + 1, type_name)
        attempt.faults.add(first_site, "is placed on a map that has no Size")
        return

    width, height = attempt.map_size
    for index, hex in placements.by_section(placements.hexes).items():
        if hex is not None and hex in outside:
            x, y = hex
            site = FaultSite(attempt.file, index + 1, type_name, "Hex")
            attempt.faults.add(site, f"{x} {y} is outside the map, whose Size is {width} {height}")


def _check_references(reader: Reader, placements: _MapPlacements, attempt: MapAttempt) -> None:
    """Check all that a map's placements refer to, which also makes it a dependency."""
    # The attempt has only the references of the entries that it has read: not those of `$Proto`, or from the cache.
    references = set[Reference]().union(*placements.critters.references, *placements.items.references)
    whole_file = FaultSite(attempt.file, WHOLE_FILE)
    for reference in references:
        attempt.references.setdefault(reference, [whole_file])
    check_references(reader, attempt.references, attempt.faults)


def _can_put_lines_back(folded: FoldedMap, placements: _MapPlacements) -> bool:
    """Whether every id and hex that was taken out of a section can be put back.

    It cannot if the section has a second `$Id` or `Hex`, since only the file's text tells which of the two counts.
    """
    with_own_id = set()
    with_own_hex = set()
    for of_type in placements:
        if set(of_type.written_ids) - {None} or not all(of_type.accept_folded_hexes):
            written_ids = of_type.by_section(of_type.written_ids)
            accept_folded_hexes = of_type.by_section(of_type.accept_folded_hexes)
            with_own_id |= {index for index, written_id in written_ids.items() if written_id is not None}
            with_own_hex |= {index for index, accepts in accept_folded_hexes.items() if not accepts}
    if not with_own_id and not with_own_hex:
        return True

    for index, folded_id, folded_hex in zip(folded.section_indices, folded.ids, folded.hexes, strict=True):
        if (folded_id != NOT_TAKEN and index in with_own_id) or (folded_hex != NOT_TAKEN and index in with_own_hex):
            return False
    return True


def _assign_ids(folded: FoldedMap, placements: _MapPlacements) -> "array[int]":
    """By row of `folded`, the final id of each of the map's placements. Those of other rows mean nothing."""
    if _are_ids_sound(folded.ids, placements):
        return folded.ids

    rows = []
    written_ids = []
    for of_type in placements:  # critters first, so a critter keeps an id that an item has too
        written_id_of_section = of_type.by_section(of_type.written_ids)
        for row, index in enumerate(folded.section_indices):
            if index in written_id_of_section:
                rows.append(row)
                written_id = written_id_of_section[index]
                written_ids.append(folded.ids[row] if written_id is None else written_id)

    ids = folded.ids[:]
    for row, placement_id in zip(rows, repair_ids(written_ids), strict=True):
        ids[row] = placement_id
    return ids


def _are_ids_sound(ids: "array[int]", placements: _MapPlacements) -> bool:
    """Whether this is the usual case: the first row is no placement, and each other has a distinct positive id."""
    if not ids or ids[0] != NOT_TAKEN or any(0 in of_type.sections for of_type in placements):
        return False
    distinct_ids = set(ids)
    return len(distinct_ids) == len(ids) and 0 not in distinct_ids
