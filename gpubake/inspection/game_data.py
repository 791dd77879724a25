"""Sums up baked metadata, prototypes, maps, configs and texts for `gpubake inspect`.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged. It imports its own reader,
so that inspecting a file loads no other.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.cursor import require
from gpubake.inspection.plain_data import Summary, SummaryRow, name_value_rows

if TYPE_CHECKING:
    from gpubake.formats.property_record import PropertyValues

MAP_KIND = "map"
"""The `kind` in the summary of a map."""


def summarize_metadata(data: bytes) -> Summary:
    """List the records of one side's metadata, section by section."""
    from gpubake.formats.fometa import read_metadata

    metadata = read_metadata(data)
    return {"kind": "metadata", "fileVersion": metadata.file_version, "version": metadata.version, **metadata.sections}


# Prototypes and maps.


def _property_sizes(values: "PropertyValues") -> SummaryRow:
    """The columns for the bytes that an entity's properties take: those of a fixed size (plain), and the others.

    Without the metadata, their values cannot be told.
    """
    return {"plainBytes": len(values.plain), "otherBytes": sum(map(len, values.slots.values()))}


def _sorted_strings(strings: Iterable[bytes]) -> list[str]:
    return sorted(map(from_bytes, strings))


def _spell_hash(name_hash: int) -> str:
    return f"{name_hash:016x}"


def summarize_prototypes(data: bytes) -> Summary:
    """List each prototype in a file with the size of its properties, and the file's strings."""
    from gpubake.formats.fopro import read_prototypes
    from gpubake.formats.property_record import decode_record

    prototypes = read_prototypes(data)
    rows = []
    for type_name, records_by_name in prototypes.records.items():
        for name, record in sorted(records_by_name.items()):
            rows.append({"type": type_name, "name": name, **_property_sizes(decode_record(record))})
    return {"kind": "prototypes", "prototypes": rows, "strings": _sorted_strings(prototypes.strings)}


def summarize_server_map(data: bytes) -> Summary:
    """List the critters and the items in the server's file of a map, each with the hash of its prototype's name."""
    return _summarize_map(data, list_names=("critters", "items"))


def summarize_client_map(data: bytes) -> Summary:
    """List the items in the client's file of a map, each with the hash of its prototype's name."""
    return _summarize_map(data, list_names=("items",))


def _summarize_map(data: bytes, list_names: Sequence[str]) -> Summary:
    """Sum up a map that has one list of placements for each of `list_names`, in that order."""
    from gpubake.formats.fomap import read_map

    baked_map = read_map(data, len(list_names))
    summary: Summary = {"kind": MAP_KIND, "version": baked_map.version}
    for list_name, placements in zip(list_names, baked_map.lists, strict=True):
        summary[list_name] = [
            {"id": entity_id, "prototype": _spell_hash(prototype_hash), **_property_sizes(values)}
            for entity_id, prototype_hash, values in placements
        ]
    summary["strings"] = _sorted_strings(baked_map.strings)
    return summary


def name_prototypes(map_summary: Summary, output_tree: Path) -> None:
    """Replace the hashes of prototypes in a map's summary by their names, where a pack of the output tree has them."""
    names_by_hash = _find_prototype_names(output_tree)
    for row in (*map_summary.get("critters", ()), *map_summary["items"]):
        spelled_hash = row["prototype"]
        row["prototype"] = names_by_hash.get(spelled_hash, spelled_hash)


def _find_prototype_names(output_tree: Path) -> dict[str, str]:
    """The names of the client's prototypes in all packs, by their spelled hashes. Unreadable files are passed over."""
    from gpubake.formats.fopro import read_prototypes
    from gpubake.formats.string_hash import hash_spans, spans_of

    names_by_hash = {}
    for path in output_tree.glob("*/*.fopro-bin-client"):
        with suppress(BakeError, OSError):
            for records_by_name in read_prototypes(path.read_bytes()).records.values():
                names = list(records_by_name)
                spans = spans_of([to_bytes(name) for name in names])
                for name_hash, name in zip(hash_spans(*spans), names, strict=True):
                    names_by_hash[_spell_hash(name_hash)] = name
    return names_by_hash


# Configs and texts.


def summarize_config(data: bytes) -> Summary:
    """List the settings of a baked config, and then its packs, each of which has a `[ResourcePack]` section."""
    require(data.endswith(b"\n") or not data, "its last line is not ended")
    settings_text, *pack_texts = from_bytes(data).split("[ResourcePack]\n")
    return {
        "kind": "config",
        "settings": name_value_rows(_parse_assignments(settings_text)),
        "packs": [_parse_assignments(text) for text in pack_texts],
    }


def _parse_assignments(text: str) -> dict[str, str]:
    """The values of lines of the form `name=value`, by their names."""
    values = {}
    for line in text.split("\n"):
        if line:
            name, _, value = line.partition("=")
            values[name] = value
    return values


def summarize_texts(data: bytes) -> Summary:
    """List the entries of a baked text pack, each with its three keys."""
    from gpubake.formats.text_pack import read_texts

    rows = []
    for entry in read_texts(data):
        keys = [from_bytes(entry.first_key), from_bytes(entry.second_key), from_bytes(entry.third_key)]
        rows.append({"pack": from_bytes(entry.text_pack), "keys": keys, "text": from_bytes(entry.text)})
    return {"kind": "texts", "texts": rows}
