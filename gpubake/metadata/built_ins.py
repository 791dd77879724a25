"""The built-ins: what the engine and the game's native code declare before any script does.

`exports` parses them from the C++ sources, and `engine_sources` caches them as JSON. That JSON is an array of the
fields of `BuiltIns`, in order. Each record inside is an array too, and a property is `[side, type, name, *flags]`.
"""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpubake.metadata.types import PRIMITIVES, SIDES, ScriptType


class PropertySpec(NamedTuple):
    """A property as its `///@` tag in a source declares it, with its type and flags still as text."""

    side: str  # Common, Server or Client
    type_text: str  # T, T[], K=>T or K=>T[]
    name: str
    flag_words: Sequence[str]  # such as ["Persistent", "Group", "=", "Stats"]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "PropertySpec":
        """Read the flat form in which properties are stored: the side, the type and the name, and then the flags."""
        side, type_text, name = words[:3]
        return cls(side, type_text, name, words[3:])

    def to_words(self) -> list[str]:
        """The flat form in which properties are stored: the side, the type and the name, and then the flags."""
        return [self.side, self.type_text, self.name, *self.flag_words]


class BuiltInSetting(NamedTuple):
    """One of the engine's own settings."""

    side: str  # Common, Server, Client or Mapper
    cpp_type: str  # such as `vector<string>`


class BuiltIns(NamedTuple):
    """All that the native sources declare. Several bakers share one of these, so copy a part before changing it."""

    enums: dict[str, dict[str, int]]  # by enum, its members' values; each entity's `<Entity>Property` is among them
    types: dict[str, dict[str, ScriptType]]  # by side and name
    value_type_fields: dict[str, list[str]]  # by value type, the names of its fields' types
    properties: dict[str, list[PropertySpec]]  # by entity, in the order in which they are numbered
    script_entity_properties: list[PropertySpec]  # those that every entity which a script declares starts with
    settings: dict[str, BuiltInSetting]  # by `<Group>.<Name>`
    automatic_settings: list[str]  # the settings that the engine sets itself, so that no config needs to
    migration_records: list[list[str]]  # the engine's rules for old names, such as [kind, owner, old, new]
    has_migration_actions: bool | None  # whether a rule says Rename, Transform or Remove; None if not known

    @classmethod
    def empty(cls) -> "BuiltIns":
        """New built-ins that declare nothing."""
        return cls(
            enums={},
            types={side: {} for side in SIDES},
            value_type_fields={},
            properties={},
            script_entity_properties=[],
            settings={},
            automatic_settings=[],
            migration_records=[],
            has_migration_actions=None,
        )

    def types_on(self, side: str) -> dict[str, ScriptType]:
        """A new table of the types that a side has before any script's tag, by name. It includes the primitives."""
        return PRIMITIVES | self.types[side]


def encode_built_ins(built_ins: BuiltIns) -> str:
    """The built-ins as JSON. Keys are sorted, so equal built-ins give equal text."""
    fields = built_ins._asdict()
    fields["properties"] = {entity: _encode_specs(specs) for entity, specs in built_ins.properties.items()}
    fields["script_entity_properties"] = _encode_specs(built_ins.script_entity_properties)
    return json.dumps(list(fields.values()), sort_keys=True)


@lru_cache(1)  # several bakers decode the same text, even in a bake with nothing to do
def decode_built_ins(text: str) -> BuiltIns:
    """The built-ins from the JSON that `encode_built_ins` made."""
    fields = dict(zip(BuiltIns._fields, json.loads(text), strict=True))
    for types in fields["types"].values():
        for name, stored in types.items():
            types[name] = ScriptType._make(stored)
    fields["properties"] = {entity: _decode_specs(stored) for entity, stored in fields["properties"].items()}
    fields["script_entity_properties"] = _decode_specs(fields["script_entity_properties"])
    fields["settings"] = {name: BuiltInSetting._make(stored) for name, stored in fields["settings"].items()}
    return BuiltIns(**fields)


def _encode_specs(specs: Iterable[PropertySpec]) -> list[list[str]]:
    return [spec.to_words() for spec in specs]


def _decode_specs(stored: Iterable[list[str]]) -> list[PropertySpec]:
    return [PropertySpec.from_words(words) for words in stored]
