"""`ProjectSettings/MeshMapBake.vxsettings`: the settings that everyone in a project bakes with."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from yaml.nodes import Node, ScalarNode, SequenceNode

from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.assets import documents, transaction
from gpubake.meshmaps.settings import ALWAYS, MeshMapSettings

PATH = Path("ProjectSettings", "MeshMapBake.vxsettings")

_KEYS = {
    "resolution": "resolution",
    "gutter": "gutter",
    "search_radius": "searchRadius",
    "samples": "occlusionSamples",
    "occlusion_radius": "occlusionRadius",
    "maps": "maps",
    "space": "space",
    "green": "green",
    "bits": "bits",
    "supersampling": "supersampling",
}


def _value(key: str, node: Node, default: object) -> Any:
    items = node.value if isinstance(node, SequenceNode) else [node]
    try:
        if not all(isinstance(item, ScalarNode) for item in items):
            raise ValueError
        if isinstance(default, tuple):
            return [name for item in items for name in item.value.split(",") if name.strip()]
        (item,) = items
        return type(default)(item.value.lower())  # type: ignore[call-arg]
    except ValueError:
        kind = {int: "a whole number", float: "a number, with a point for decimals", str: "a word"}
        raise ValueError(f"{key} must be {kind.get(type(default), 'a list of maps')}") from None


def parse_settings(data: bytes) -> tuple[dict[str, Node], MeshMapSettings]:
    try:
        entries = documents.entries(documents.parse(data))
        defaults, nodes = asdict(MeshMapSettings()), {key.lower(): node for key, node in entries.items()}
        given = {
            name: _value(key, nodes[key.lower()], defaults[name]) for name, key in _KEYS.items() if key.lower() in nodes
        }
        return entries, MeshMapSettings(**given)
    except (ValueError, ConfigError) as error:
        raise BakeError(error) from None


def _read(project: Path) -> tuple[dict[str, Node], MeshMapSettings]:
    try:
        data = documents.read_bytes(project / PATH) or b""
        with within(str(project / PATH)):
            return parse_settings(data)
    except BakeError as error:
        raise ConfigError(error) from None


def load_mesh_map_settings(project: str | os.PathLike[str] = ".") -> MeshMapSettings:
    """A missing file or key means the default. Raises `ConfigError` for what cannot be read."""
    transaction.recover(Path(project))
    return _read(Path(project))[1]


def updated_file(project: Path, settings: MeshMapSettings) -> bytes | None:
    """With the keys that gpubake does not know. None if these are the project's settings already."""
    entries, stored = _read(project)
    if stored == settings:
        return None
    own: dict[str, Node] = {key: documents.plain(str(getattr(settings, name))) for name, key in _KEYS.items()}
    own["maps"] = documents.sequence([usage for usage in settings.maps if usage not in ALWAYS])
    others = {key: node for key, node in entries.items() if key.lower() not in map(str.lower, own)}
    return documents.dump(documents.mapping(own | others))
