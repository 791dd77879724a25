"""Metadata, prototypes, maps, configs and texts."""

from contextlib import suppress
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.formats.coded_text import from_bytes, to_bytes
from gpubake.formats.cursor import require
from gpubake.formats.fomap import read_map
from gpubake.formats.fometa import read_metadata
from gpubake.formats.fopro import read_prototypes
from gpubake.formats.property_record import PropertyValues, decode_record
from gpubake.formats.string_hash import hash_spans, spans_of
from gpubake.formats.text_pack import read_texts
from gpubake.inspection.summary import Summary


def metadata(data: bytes) -> Summary:
    file_version, version, sections = read_metadata(data)
    return {"kind": "metadata", "fileVersion": file_version, "version": version, **sections}


def _sizes(values: PropertyValues) -> Summary:
    return {"plainBytes": len(values.plain), "otherBytes": sum(map(len, values.slots.values()))}


def prototypes(data: bytes) -> Summary:
    strings, records = read_prototypes(data)
    rows = [
        {"type": kind, "name": name, **_sizes(decode_record(record))}
        for kind, named in records.items()
        for name, record in sorted(named.items())
    ]
    return {"kind": "prototypes", "prototypes": rows, "strings": sorted(map(from_bytes, strings))}


def _map(data: bytes, *kinds: str) -> Summary:
    version, strings, lists = read_map(data, len(kinds))
    rows = {
        kind: [{"id": ident, "prototype": f"{code:016x}", **_sizes(values)} for ident, code, values in placements]
        for kind, placements in zip(kinds, lists, strict=True)
    }
    return {"kind": "map", "version": version, **rows, "strings": sorted(map(from_bytes, strings))}


def server_map(data: bytes) -> Summary:
    return _map(data, "critters", "items")


def client_map(data: bytes) -> Summary:
    return _map(data, "items")


def name_prototypes(summary: Summary, tree: Path) -> None:
    """A map has only the hashes of their names. Those that the tree's packs have are put in their place."""
    names = dict[str, str]()
    for path in tree.glob("*/*.fopro-bin-client"):
        with suppress(BakeError, OSError):
            for named in read_prototypes(path.read_bytes()).records.values():
                codes = hash_spans(*spans_of([*map(to_bytes, named)]))
                names |= {f"{code:016x}": name for code, name in zip(codes, named, strict=True)}
    for row in (*summary.get("critters", ()), *summary["items"]):
        row["prototype"] = names.get(row["prototype"], row["prototype"])


def config(data: bytes) -> Summary:
    require(data.endswith(b"\n") or not data, "its last line is not ended")
    settings, *packs = (
        dict(line.partition("=")[::2] for line in part.split("\n") if line)
        for part in from_bytes(data).split("[ResourcePack]\n")
    )
    rows = [{"name": name, "value": value} for name, value in settings.items()]
    return {"kind": "config", "settings": rows, "packs": packs}


def texts(data: bytes) -> Summary:
    entries = ([*map(from_bytes, entry)] for entry in read_texts(data))
    return {"kind": "texts", "texts": [{"pack": pack, "keys": keys, "text": text} for pack, *keys, text in entries]}
