"""What one side knows of types, properties and old names, from the built-ins and its baked metadata.

The *built-ins* are what the engine's C++ declares. The *metadata* is what the game's scripts add, as sections of
records, each of which is a list of words. An *entity* is a type of object in the game's world, and a *fixed type* has
prototypes but no instances. A *migration rule* says what has become of an old name.

The metadata's records are described in `gpubake.metadata.registry`. `difflib` is imported only to word an error.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from gpubake.errors import BakeError
from gpubake.formats.fometa import MetadataSections
from gpubake.formats.spelling import Spellings
from gpubake.metadata.built_ins import BuiltIns, PropertySpec
from gpubake.metadata.dialect import SCRIPT_TAG_KINDS
from gpubake.metadata.enums import merge_enums
from gpubake.metadata.flags import read_flags
from gpubake.metadata.migrations import read_rule
from gpubake.metadata.types import (
    PRIMITIVES,
    PROPERTY_ENUM_TYPE,
    ScriptType,
    TypeCategory,
    entity_types,
    holder_property_name,
    property_enum_name,
    property_member_name,
    type_names_in,
    value_type_category,
)
from gpubake.properties.layout import NOT_STORED, Owner, Property
from gpubake.properties.types import HASH_SIZE, BaseType, PropertyShape

# By side, the side whose properties it lacks. The mapper has those of both.
_OPPOSITE_SIDE = {"Server": "Client", "Client": "Server"}


class Schema:
    """The types and properties of one side. An *owner* is what has properties: an entity, fixed type or reference type.

    side:     Server, Client or Mapper.
    sections: that side's baked metadata.
    strings:  by its hash, each name that has been encoded with this schema so far. Encoding a value adds to it.
    """

    def __init__(self, side: str, built_ins: BuiltIns, sections: MetadataSections) -> None:
        """Raises `BakeError` for an unknown section, and `LookupError` or `ValueError` for an unfitting record."""
        unknown_sections = sections.keys() - {"Target", *SCRIPT_TAG_KINDS}
        if unknown_sections:
            raise BakeError(f"has the unknown section {min(unknown_sections)}")

        self.side = side
        self.sections = sections
        self.strings: dict[int, str] = {0: ""}

        self._types = built_ins.types_on(side)
        self._value_type_fields = dict(built_ins.value_type_fields)
        self._enums = merge_enums(built_ins, sections)
        self._specs_by_owner = {entity: list(specs) for entity, specs in built_ins.properties.items()}
        self._laid_out_owners: dict[str, Owner] = {}

        self._add_value_types()
        self._add_enum_types()
        self._add_entities_and_fixed_types(built_ins)
        self._add_properties()
        self._add_ref_types()

        rule_records = [*built_ins.migration_records, *sections.get("MigrationRule", ())]
        rules = [read_rule(record, bool(built_ins.has_migration_actions)) for record in rule_records]
        self._migration_rules = {rule.key: rule for rule in rules}

    def _add_value_types(self) -> None:
        """Add the scripts' value types. `_base_type` works out the size of every value type from its fields."""
        for name, *fields_and_types in self.sections.get("ValueType", ()):
            self._value_type_fields[name] = fields_and_types[1::2]
        for name, field_types in self._value_type_fields.items():
            self._types[name] = ScriptType(value_type_category(len(field_types)))

    def _add_enum_types(self) -> None:
        for enum, underlying_type, *_ in self.sections.get("Enum", ()):
            if underlying_type:  # without one, the record only adds members to a built-in enum
                self._types[enum] = ScriptType("enum", PRIMITIVES[underlying_type].size)

    def _add_entities_and_fixed_types(self, built_ins: BuiltIns) -> None:
        """Add the scripts' entities and fixed types, each with the enum that will number its properties."""
        for name, *flags in self.sections.get("Entity", ()):
            self._types |= entity_types(name, flags)
            self._specs_by_owner[name] = list(built_ins.script_entity_properties)
        for (name,) in self.sections.get("FixedType", ()):
            self._types[name] = ScriptType("fixed")
            self._specs_by_owner[name] = []

        for owner in self._specs_by_owner.keys() - built_ins.properties.keys():
            self._types[property_enum_name(owner)] = PROPERTY_ENUM_TYPE
            self._enums[property_enum_name(owner)] = {"None": 0}

    def _add_properties(self) -> None:
        """Add the scripts' properties in the order in which the engine numbers them.

        First come those of *holders*. A holder is an entity that holds others, in named collections called *entries*,
        and has a property with the ids in each.
        """
        for record in self.sections.get("EntityHolder", ()):
            holder, _, entry = record[1:4]  # after the side come the holder, the held entity, the entry and flags
            entry_flags = record[4:]
            flag_words = ["CoreProperty", "Persistent"] if "Persistent" in entry_flags else ["CoreProperty"]
            self._add_property(holder, PropertySpec("Server", "ident[]", holder_property_name(entry), flag_words))
        for owner, *words in self.sections.get("Property", ()):
            self._add_property(owner, PropertySpec.from_words(words))

    def _add_property(self, owner: str, spec: PropertySpec) -> None:
        specs = self._specs_by_owner[owner]
        specs.append(spec)
        self._enums[property_enum_name(owner)][property_member_name(spec.name)] = len(specs)

    def _add_ref_types(self) -> None:
        for name, *field_parts in self.sections.get("RefType", ()):
            self._types[name] = ScriptType("ref")
            self._specs_by_owner[name] = list(_read_ref_type_fields(field_parts))

    def owner(self, name: str) -> Owner:
        """The owner of this name. The places where its properties are stored are worked out on first use.

        Raises `BakeError` if there is none, or if one of its properties has an unknown type.
        """
        if name not in self._laid_out_owners:
            if name not in self._specs_by_owner:
                raise BakeError(f"{name} has no properties that can be set")
            properties = [self._make_property(spec) for spec in self._specs_by_owner[name]]
            self._laid_out_owners[name] = Owner(name, properties)
        return self._laid_out_owners[name]

    def _make_property(self, spec: PropertySpec) -> Property:
        """Resolve a property's type and flags. It has no place until its `Owner` gives it one."""
        base_types = [self._base_type(name) for name in type_names_in(spec.type_text)]
        key = base_types[0] if len(base_types) > 1 else None
        shape = PropertyShape(key, base_types[-1], is_list=spec.type_text.endswith("[]"))
        is_on_this_side = spec.side != _OPPOSITE_SIDE.get(self.side)
        return Property(spec.name, shape, read_flags(spec.flag_words), is_on_this_side, NOT_STORED)

    def _base_type(self, name: str) -> BaseType:
        if name not in self._types:
            raise BakeError(f"the metadata has a property of the unknown type {name}")
        category, size = self._types[name]
        fields = tuple(map(self._base_type, self._value_type_fields.get(name, ())))
        if category in ("proto", "fixed"):
            size = HASH_SIZE
        elif fields:
            size = sum(field.size for field in fields)
        return BaseType(name, category, size, fields, self._enums.get(name, {}))

    def find_property(self, owner: Owner, key: str, rule_owner: str | None = None) -> Property:
        """The owner's property that a key names, by its current name or an old one.

        `rule_owner` is the owner's name in migration rules, where that differs from its own.
        Raises `BakeError`, with a suggestion if possible, if there is no such property.
        """
        prop = owner.properties.get(self.current_name("Property", rule_owner or owner.name, key))
        if prop is None:
            raise BakeError(f"{owner.name} has no such property{_suggestion(key, list(owner.properties))}")
        return prop

    def current_name(self, kind: str, owner: str, name: str) -> str:
        """The name that the migration rules of one kind (Property, Proto or Enum) and owner have made of `name`.

        A name without a rule is returned as it is. Raises `BakeError` if the rules transform or remove it.
        """
        while rule := self._migration_rules.get((kind, owner, name)):
            if rule.action != "Rename":
                raise BakeError(f"{name} has a MigrationRule to {rule.action.lower()} it, so write what replaced it")
            name = rule.replacement
        return name

    def old_names(self, kind: str, owner: str) -> set[str]:
        """The names that `current_name` does not return as they are."""
        return {name for its_kind, its_owner, name in self._migration_rules if (its_kind, its_owner) == (kind, owner)}

    def type_of_section(self, header: str) -> str | None:
        """The type of the prototype that a section with this header declares. None if it declares none.

        `[ProtoItem]` declares an Item. For a fixed type Recipe, both `[Recipe]` and `[ProtoRecipe]` do.
        """
        name = header.removeprefix("Proto") or header
        if self._category_of(header) == "proto" or self._category_of(name) == "fixed":
            return name
        return None

    @cached_property
    def prototype_headers(self) -> Spellings:
        """The headers of all sections that declare prototypes, for telling a misspelt one."""
        candidates = [*self._types, *(f"Proto{name}" for name in self._types)]
        return Spellings(header for header in candidates if self.type_of_section(header))

    def is_fixed_type(self, name: str) -> bool:
        """Whether the known type of this name is a fixed type."""
        return self._types[name].category == "fixed"

    def _category_of(self, name: str) -> TypeCategory | None:
        script_type = self._types.get(name)
        return None if script_type is None else script_type.category


def _read_ref_type_fields(parts: Sequence[str]) -> Iterator[PropertySpec]:
    """Yield the fields in a `RefType` record. Each has a name, a type, a count of flags, and flags that are skipped."""
    while parts:
        name, type_text, flag_count = parts[:3]
        yield PropertySpec("Common", type_text, name, ())
        parts = parts[3:][int(flag_count) :]


def _suggestion(key: str, names: list[str]) -> str:
    """The end of a message, offering the name that differs from a key only in case, or else the closest one.

    It is empty if no name is close.
    """
    from difflib import get_close_matches

    candidates = [name for name in names if name.lower() == key.lower()] or get_close_matches(key, names, 1)
    return f" (did you mean {candidates[0]}?)" if candidates else ""
