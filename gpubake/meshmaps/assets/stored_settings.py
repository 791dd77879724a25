"""`ProjectSettings/MeshMapBake.vxsettings`: the settings that everyone in a project bakes mesh maps with.

The file is a YAML mapping. Its keys are read in any letter case, and those that gpubake does not know are kept.

    resolution: 1024
    searchRadius: 0.05
    maps: [ao, curvature]       also as a block list, or as one text with commas
    givenToOneBake:             the values above that a bake saved, because they were on its command line
      resolution: 1024

A value that was given to one bake is the default for later bakes, but unlike an edit of the file, it is no reason to
bake other sets again.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from yaml.nodes import Node, ScalarNode, SequenceNode

from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.assets import transaction, yaml_nodes
from gpubake.meshmaps.settings import ALWAYS_BAKED_USAGES, MeshMapSettings

PATH = Path("ProjectSettings", "MeshMapBake.vxsettings")

_KEY_BY_FIELD = {  # for each field of `MeshMapSettings`, in the order in which the file is written
    "resolution": "resolution",
    "resolution_y": "resolutionY",
    "gutter": "gutter",
    "background": "background",
    "search_radius": "searchRadius",
    "samples": "occlusionSamples",
    "occlusion_radius": "occlusionRadius",
    "occlusion_falloff": "occlusionFalloff",
    "occlusion_cone": "occlusionCone",
    "maps": "maps",
    "space": "space",
    "green": "green",
    "format": "format",
    "bits": "bits",
    "dither": "dither",
    "supersampling": "supersampling",
    "shared_scale": "sharedScale",
    "curvature_scale": "curvatureScale",
    "thickness_scale": "thicknessScale",
}
_GIVEN_KEY = "givenToOneBake"
_FLAG_BY_WORD = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number, with a point for decimals",
    str: "a word",
    tuple: "a list of maps",
}


class MeshMapSettingsFile(NamedTuple):
    """The file of stored settings, parsed."""

    entries: dict[str, Node]  # all that it has, known or not
    settings: MeshMapSettings
    given: dict[str, str]  # by field, the `setting_text` that a bake has saved. It may since have been edited


def setting_text(settings: MeshMapSettings, field: str) -> str:
    """One setting's value as a single word, such as `1024`, `true` or `normal,height,ao`."""
    value = getattr(settings, field)
    return ",".join(value) if isinstance(value, tuple) else str(value).lower()


def _parse_value(key: str, node: Node, value_type: type) -> Any:
    """The value of one setting, whose default is of `value_type`. Raises `ValueError` if the node is no such value."""
    wrong_type = ValueError(f"{key} must be {_TYPE_DESCRIPTIONS[value_type]}")
    items = node.value if isinstance(node, SequenceNode) else [node]
    if not all(isinstance(item, ScalarNode) for item in items):
        raise wrong_type

    if value_type is tuple:
        return [name for item in items for name in item.value.split(",") if name.strip()]
    if len(items) != 1:
        raise wrong_type
    try:
        word = items[0].value.lower()
        return _FLAG_BY_WORD[word] if value_type is bool else value_type(word)
    except (KeyError, ValueError):
        raise wrong_type from None


def parse_settings(data: bytes) -> MeshMapSettingsFile:
    """Parse the file of stored settings. A missing key means the default. Raises `BakeError` for what is wrong."""
    defaults = MeshMapSettings()
    try:
        entries = yaml_nodes.entries_of(yaml_nodes.parse(data))
        node_by_lower_key = {key.lower(): node for key, node in entries.items()}
        values = {
            field: _parse_value(key, node_by_lower_key[key.lower()], type(getattr(defaults, field)))
            for field, key in _KEY_BY_FIELD.items()
            if key.lower() in node_by_lower_key
        }
        given_by_key = yaml_nodes.scalars_of(node_by_lower_key.get(_GIVEN_KEY.lower()))
        given = {field: given_by_key[key] for field, key in _KEY_BY_FIELD.items() if key in given_by_key}
        return MeshMapSettingsFile(entries, MeshMapSettings(**values), given)
    except (ValueError, ConfigError) as error:
        raise BakeError(error) from None


def read_settings_file(project: Path) -> MeshMapSettingsFile:
    """Read a project's stored settings; a missing file counts as empty. Raises `ConfigError`, which names the file."""
    path = project / PATH
    try:
        data = yaml_nodes.read_file(path) or b""
        with within(str(path)):
            return parse_settings(data)
    except BakeError as error:
        raise ConfigError(error) from None


def load_mesh_map_settings(project: str | os.PathLike[str] = ".") -> MeshMapSettings:
    """The settings that a project has stored for its mesh maps. A missing file or key means the default.

    Raises `ConfigError` if the file cannot be read, or has a value that is not allowed. If an earlier write to the
    project was cut short, that is first finished or undone, and `BakeError` is raised if it cannot be.
    """
    transaction.recover(Path(project))
    return read_settings_file(Path(project)).settings


def updated_file(project: Path, settings: MeshMapSettings, edited_fields: Collection[str] = ()) -> bytes | None:
    """The new content of a project's file with `settings` stored in it, or None if it needs no change.

    A value that changes counts as given to one bake, unless its field is among `edited_fields`.
    """
    stored = read_settings_file(project)
    if stored.settings == settings and stored.given.keys().isdisjoint(edited_fields):
        return None

    entries: dict[str, Node] = {}
    given: dict[str, Node] = {}
    for field, key in _KEY_BY_FIELD.items():
        text = setting_text(settings, field)
        entries[key] = yaml_nodes.plain(text)
        is_given = text != setting_text(stored.settings, field) or text == stored.given.get(field)
        if is_given and field not in edited_fields:
            given[key] = yaml_nodes.plain(text)
    entries["maps"] = yaml_nodes.sequence([usage for usage in settings.maps if usage not in ALWAYS_BAKED_USAGES])
    entries[_GIVEN_KEY] = yaml_nodes.mapping(given)

    known_keys = {key.lower() for key in entries}
    unknown_entries = {key: node for key, node in stored.entries.items() if key.lower() not in known_keys}
    return yaml_nodes.serialize(yaml_nodes.mapping(entries | unknown_entries))
