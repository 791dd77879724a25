"""The `.meta` file beside an asset."""

import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from yaml.nodes import Node

from gpubake.errors import BakeError
from gpubake.formats.spelling import Spellings
from gpubake.meshmaps.assets import documents
from gpubake.meshmaps.assets.documents import entries, mapping, plain, string

PREFIX = "meshMap."
_OWN_KEYS = {
    f"{PREFIX}{key}" for key in ("usage", "mesh", "model", "scale", "digest", "source", "file", "tile", "inputs")
}

_KEYS = Spellings(["guid", "metaVersion", "extensions", *_OWN_KEYS])
_LINE = re.compile(rb"^(guid|metaVersion):(.*)", re.MULTILINE)
_DIGEST = re.compile(rb"meshMap\.digest\W*(sha256:[\da-f]{64})", re.IGNORECASE)
_GUID = re.compile(r"[\da-f]{32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_IMPORT = {
    "compression": "None",
    "generateMips": "false",
    "alphaIsTransparency": "false",
    "maxSize": "0",
    "spriteMode": "None",
    "pixelsPerUnit": "100",
}


class Sidecar(NamedTuple):
    guid: str | None
    fault: str  # why it may not be written again, if so
    entries: dict[str, Node]  # none if only its GUID can be read
    facts: dict[str, str]  # its keys that start with PREFIX, without it
    damage: str = ""  # why it has no entries, if it is no sound YAML


def beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.meta")


def new_guid() -> str:
    return uuid.uuid4().hex


def as_guid(text: str) -> str | None:
    """All zeros means none."""
    text = text.strip().strip("'\"").lower()
    return text.replace("-", "") if _GUID.fullmatch(text) and text.strip("0-") else None


def parse_sidecar(data: bytes) -> Sidecar:
    """The GUID and the version are read by line, as the editor's scan does, so they outlive damage to the rest."""
    found = _LINE.findall(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n"))
    lines = [(key, value.decode(errors="replace").partition(" #")[0].strip()) for key, value in found]
    guids, fault = {as_guid(value) for key, value in lines if key == b"guid"}, ""
    if (guid := next(iter(guids)) if len(guids) == 1 else None) is None:
        fault = "its GUID cannot be read, and a new one would break every reference to it; restore or delete the file"
    elif newer := [
        value for key, value in lines if key == b"metaVersion" and re.fullmatch(r"0*([2-9]|[1-9]\d+)", value)
    ]:
        fault = f"its metaVersion is {newer[0]}, and gpubake knows only 1"
    try:
        root = entries(documents.parse(data))
    except ValueError as error:
        facts = {"digest": digest[1].decode()} if (digest := _DIGEST.search(data)) else {}
        return Sidecar(guid, fault if guid else f"{fault} ({error})", {}, facts, str(error))
    facts = documents.texts(root.get("extensions"))
    fault = next(filter(None, map(_KEYS.fault, [*root, *facts])), fault)
    return Sidecar(guid, fault, root, {key.removeprefix(PREFIX): facts[key] for key in facts.keys() & _OWN_KEYS})


def read_sidecar(asset: Path) -> Sidecar | None:
    """Raises `BakeError` for one that may not be written again."""
    data = documents.read_bytes(beside(asset))
    if (sidecar := None if data is None else parse_sidecar(data)) and sidecar.fault:
        raise BakeError(f"{beside(asset)}: {sidecar.fault}")
    return sidecar


def _head(guid: str) -> dict[str, Node]:
    return {"guid": plain(guid), "metaVersion": plain("1")}


def bare_sidecar(guid: str) -> bytes:
    """As the editor's scan makes for a new file."""
    return documents.dump(mapping(_head(guid)))


def map_sidecar(guid: str, old: Mapping[str, Node], is_normal_map: bool, facts: Mapping[str, str]) -> bytes:
    """Keeps all of `old` but its importer and gpubake's own keys."""
    settings = {"version": "1", "content": "NormalMap" if is_normal_map else "Linear", **_IMPORT}
    importer = {**{key: plain(value) for key, value in settings.items()}, "sprites": documents.sequence([])}
    extensions = {key: value for key, value in entries(old.get("extensions")).items() if key not in _OWN_KEYS}
    own = {
        **_head(guid),
        "importer": mapping(importer, "!TextureImporter"),
        "addressable": old.get("addressable", plain("null")),
        "subAssets": old.get("subAssets", documents.sequence([])),
        "extensions": mapping(extensions | {PREFIX + key: string(value) for key, value in facts.items() if value}),
    }
    return documents.dump(mapping(own | {key: value for key, value in old.items() if key not in own}))
