"""The *sidecar* of an asset: the YAML file `<asset>.meta` beside it, in the layout of the Vixen engine's editor.

    guid: 0f3c...                   32 hex digits, by which other assets refer to this one
    metaVersion: 1
    importer: !TextureImporter      how the engine imports the picture
      ...
    addressable: null
    subAssets: []
    extensions:
      meshMap.usage: ao             gpubake's own keys; see `MapFacts`
      ...

A model's sidecar needs only the first two lines. A GUID must never change, so a sidecar whose GUID cannot be read is
never written again.
"""

import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from yaml.nodes import Node

from gpubake.errors import BakeError
from gpubake.formats.spelling import Spellings
from gpubake.meshmaps.assets import yaml_nodes

KEY_PREFIX = "meshMap."


class MapFacts(NamedTuple):
    """What gpubake notes about a map in its sidecar, as text. A key that the sidecar lacks is None.

    The fields are the stored format: each is written in this order, under its name with `KEY_PREFIX` before it.
    """

    usage: str | None = None  # what the map shows, such as `ao`
    mesh: str | None = None  # the name of the map's set
    model: str | None = None  # the GUID of the model that it was baked from
    scale: str | None = None  # of a height or curvature map
    digest: str | None = None  # of the picture as it was baked, to tell whether it has been painted on
    source: str | None = None  # the mesh's name as the model has it
    file: str | None = None  # for a model without a GUID, a digest of its path
    tile: str | None = None  # the UDIM tile
    inputs: str | None = None  # a digest of the meshes and settings, to tell when the map is out of date
    depth: str | None = None  # the thickness that is white in a thickness map
    recipe: str | None = None  # JSON: the files and options that it was baked with; see `stored_recipe.py`
    record: str | None = None  # JSON: the state of those files, and of the baker, at that time
    warnings: str | None = None  # JSON: a list of the warnings of that bake

    def items(self) -> list[tuple[str, str]]:
        """The name and value of each fact that is present."""
        return [(name, value) for name, value in self._asdict().items() if value is not None]


class Sidecar(NamedTuple):
    """As much as could be read from a sidecar.

    One with a `fault` must not be written again. One that only has `damage` may be, since its GUID is still known.
    """

    guid: str | None
    fault: str | None  # an unreadable GUID, a newer version, or a key in the wrong letter case
    entries: dict[str, Node]  # the top level of the YAML; empty if there is damage
    facts: MapFacts  # at most the digest, if there is damage
    damage: str | None = None  # why the file cannot be parsed as YAML


_FACT_KEYS = {KEY_PREFIX + name for name in MapFacts._fields}
_KNOWN_KEYS = Spellings(["guid", "metaVersion", "extensions", *_FACT_KEYS])

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_DIGEST_ENTRY = re.compile(rb"meshMap\.digest\W*(sha256:[\da-f]{64})", re.IGNORECASE)
_GUID = re.compile(r"[\da-f]{32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_NUMBER_ABOVE_ONE = re.compile(r"0*([2-9]|[1-9]\d+)")

_IMPORTER_SETTINGS = {  # a map is data, which the import must leave as it is
    "compression": "None",
    "generateMips": "false",
    "alphaIsTransparency": "false",
    "maxSize": "0",
    "spriteMode": "None",
    "pixelsPerUnit": "100",
}


def sidecar_path(asset: Path) -> Path:
    """Where the sidecar of the file `asset` belongs."""
    return asset.with_name(f"{asset.name}.meta")


def new_guid() -> str:
    """A random GUID, as 32 hex digits."""
    return uuid.uuid4().hex


def parse_guid(text: str) -> str | None:
    """A GUID as 32 hex digits in lower case. The text may have quotes and dashes.

    Returns None if the text is no GUID, or is all zeros, which stands for none.
    """
    text = text.strip().strip("'\"").lower()
    is_all_zeros = not text.strip("0-")
    if is_all_zeros or not _GUID.fullmatch(text):
        return None
    return text.replace("-", "")


def _scan_values(data: bytes, key: bytes) -> list[str]:
    """The value, without its comment, of each line that starts with `key` and a colon.

    The editor too scans lines in place of parsing YAML. What is read this way outlives damage to the rest of the file.
    """
    lines = data.removeprefix(_BYTE_ORDER_MARK).replace(b"\r", b"\n")
    values = re.findall(b"(?m)^" + key + b":(.*)", lines)
    return [value.decode(errors="replace").partition(" #")[0].strip() for value in values]


def _scan_guid(data: bytes) -> str | None:
    """A sidecar's GUID. It is None if there is none, or if there are several that differ, as after a bad merge."""
    guids = {parse_guid(value) for value in _scan_values(data, b"guid")}
    return guids.pop() if len(guids) == 1 else None


def _identity_fault(data: bytes, guid: str | None) -> str | None:
    """Why a sidecar's GUID or version forbids writing it again, if one of them does."""
    if guid is None:
        return "its GUID cannot be read, and a new one would break every reference to it; restore or delete the file"
    for version in _scan_values(data, b"metaVersion"):
        if _NUMBER_ABOVE_ONE.fullmatch(version):
            return f"its metaVersion is {version}, and gpubake knows only 1"
    return None


def _letter_case_fault(keys: list[str]) -> str | None:
    """The message for the first key that is one of gpubake's in another letter case, if there is such a key."""
    for key in keys:
        fault = _KNOWN_KEYS.letter_case_fault(key)
        if fault:
            return fault
    return None


def parse_sidecar(data: bytes) -> Sidecar:
    """Read all that can be read from a sidecar's bytes. What is wrong is in the result, and nothing is raised."""
    guid = _scan_guid(data)
    fault = _identity_fault(data, guid)

    try:
        entries = yaml_nodes.entries_of(yaml_nodes.parse(data))
    except ValueError as error:
        if guid is None:
            fault = f"{fault} ({error})"
        # The digest is worth rescuing, since it still tells whether the map was painted on.
        digest_entry = _DIGEST_ENTRY.search(data)
        digest = digest_entry[1].decode() if digest_entry else None
        return Sidecar(guid, fault, {}, MapFacts(digest=digest), damage=str(error))

    extensions = yaml_nodes.scalars_of(entries.get("extensions"))
    facts = MapFacts._make(extensions.get(KEY_PREFIX + name) for name in MapFacts._fields)
    return Sidecar(guid, _letter_case_fault([*entries, *extensions]) or fault, entries, facts)


def read_sidecar(asset: Path) -> Sidecar | None:
    """The sidecar of `asset`, faulty or not, or None if it has none. Raises `BakeError` if it cannot be read."""
    data = yaml_nodes.read_file(sidecar_path(asset))
    return None if data is None else parse_sidecar(data)


def read_faultless_sidecar(asset: Path) -> Sidecar | None:
    """The sidecar of `asset`, or None if it has none. Raises `BakeError` if it cannot be read or has a fault."""
    sidecar = read_sidecar(asset)
    if sidecar and sidecar.fault:
        raise BakeError(f"{sidecar_path(asset)}: {sidecar.fault}")
    return sidecar


def _identity_entries(guid: str) -> dict[str, Node]:
    return {"guid": yaml_nodes.plain(guid), "metaVersion": yaml_nodes.plain("1")}


def _importer_node(content: str) -> Node:
    settings = {"version": "1", "content": content, **_IMPORTER_SETTINGS}
    entries: dict[str, Node] = {key: yaml_nodes.plain(value) for key, value in settings.items()}
    entries["sprites"] = yaml_nodes.sequence([])
    return yaml_nodes.mapping(entries, tag="!TextureImporter")


def encode_model_sidecar(guid: str) -> bytes:
    """A sidecar that has only a GUID and a version, such as the editor makes when it finds a new file."""
    return yaml_nodes.serialize(yaml_nodes.mapping(_identity_entries(guid)))


def encode_map_sidecar(guid: str, old_entries: Mapping[str, Node], content: str, facts: MapFacts) -> bytes:
    """A map's sidecar. It keeps all of the old one's entries but the importer and gpubake's own keys.

    `content` is the importer's "Linear", "NormalMap" or "Colour". A fact that is empty is left out.
    """
    old_extensions = yaml_nodes.entries_of(old_entries.get("extensions"))
    extensions = {key: node for key, node in old_extensions.items() if key not in _FACT_KEYS}
    extensions |= {KEY_PREFIX + name: yaml_nodes.string(value) for name, value in facts.items() if value}

    entries = {
        **_identity_entries(guid),
        "importer": _importer_node(content),
        "addressable": old_entries.get("addressable", yaml_nodes.plain("null")),
        "subAssets": old_entries.get("subAssets", yaml_nodes.sequence([])),
        "extensions": yaml_nodes.mapping(extensions),
    }
    unknown_entries = {key: node for key, node in old_entries.items() if key not in entries}
    return yaml_nodes.serialize(yaml_nodes.mapping(entries | unknown_entries))
