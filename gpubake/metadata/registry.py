"""Checks the scripts' declarations against the built-ins and one another, and makes one side's metadata of them.

A *tag* is a `///@` comment in a script, and a *declaration* is a parsed tag. The *built-ins* are what the C++ sources
of the engine and the game declare. A tag names a side, or `Common` for all of them. The words for what tags declare:

    entity          a type of object in the game's world, such as Item
    holder          an entity that holds others in a named *entry*, as an Item's Shelf holds Books
    fixed type      a type that has properties and prototypes, but no instances
    value type      a struct of a fixed size; with a single field, it is a *wrapper*
    reference type  a type whose fields are declared as properties
    owner           the entity, fixed type or reference type that a property belongs to
    component       a bool property, to which the properties named `<Component>.<Name>` belong
    migration rule  what has become of an old name

The metadata has a section for each kind of tag, and `Target`. A section is a list of *records*, which here are lists of
strings. Below, `(...)*` is a group that repeats, "?" marks a nullable argument, and 2026.08 is an engine profile:

    Target          side
    Enum            enum, underlying type or "" if it is built in, (member, value)*
    Entity          name, flag*
    EntityHolder    side, holder, held entity, entry, flag*; for another side's entry, "Stub", holder, "", entry, flag*
    FixedType       name
    ValueType       name, (field, type)*
    RefType         name, (field, type, count of flags, flag*)*; the section is left out if it has no record
    Property        owner, side, type, name, flag*
    Event           entity, name, (type, "?" or "", argument)*
    RemoteCall      name, script, "In" or "Out", (type, "?" or "", argument)*; after 2026.08, "Limits" and two numbers:
                    MaxBytes and MaxCollectionSize
    Setting         name, type; after 2026.08, its value
    MigrationRule   kind, owner, and the old and new names, in one of the forms that `migrations` lists
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.fometa import MetadataSections
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.declarations import (
    Declarations,
    EntityDeclaration,
    EnumMemberDeclaration,
    EventDeclaration,
    FixedTypeDeclaration,
    HolderDeclaration,
    MigrationDeclaration,
    PropertyDeclaration,
    RefTypeDeclaration,
    RemoteCallDeclaration,
    SettingDeclaration,
    SomeDeclaration,
    ValueTypeDeclaration,
)
from gpubake.metadata.dialect import SCRIPT_TAG_KINDS
from gpubake.metadata.enum_numbering import EnumMembers, check_member_value
from gpubake.metadata.flags import TYPE_CATEGORIES_BY_FLAG
from gpubake.metadata.migrations import MigrationChains
from gpubake.metadata.tags import Tag
from gpubake.metadata.types import (
    PRIMITIVES,
    PROPERTY_ENUM_TYPE,
    ScriptType,
    entity_types,
    holder_property_name,
    property_enum_name,
    property_member_name,
    type_names_in,
    value_type,
)

_MAX_PROPERTIES = 0xFFFF  # of one owner: they are numbered from 1, in a 16-bit enum

_VALUE_TYPE_FIELD_CATEGORIES = ("number", "bool", "hstring", "enum", "wrapper")
_SETTING_CATEGORIES = ("number", "bool", "string", "enum")
_FORBIDDEN_KEY_CATEGORIES = ("entity", "proto", "ref")


class NeedsSources(BakeError):
    """A tag may well be right, but only the built-ins could tell, and the engine's sources are absent."""


class RefusedTag(NamedTuple):
    """A tag that one side cannot accept, and why."""

    tag: Tag
    error: BakeError


class _RefTypeEntry(NamedTuple):
    """A reference type that the scripts declare."""

    side: str
    record: list[str]  # it is already in its section, and grows with each field


class SideRegistry:
    """All that one side knows. After `register`, `sections` has its metadata and `refused_tags` its faults.

    The `_add_...` methods each take in one declaration and write its record, or raise `BakeError`.
    """

    def __init__(self, side: str, built_ins: BuiltIns | None, setting_value: Callable[[str], str] | None) -> None:
        """Start with the built-ins alone, which are None if the engine's sources are absent.

        `setting_value` gives the configured value of a setting. It is None if the engine's records hold no values.
        """
        self.sections: MetadataSections = {kind: [] for kind in SCRIPT_TAG_KINDS if kind != "RefType"}
        self.sections["Target"] = [[side]]
        self.refused_tags: list[RefusedTag] = []

        self._side = side
        self._setting_value = setting_value
        self._has_built_ins = built_ins is not None
        self._built_ins = built_ins or BuiltIns.empty()

        self._types = self._built_ins.types_on(side)
        self._enums = {enum: EnumMembers(enum, values) for enum, values in self._built_ins.enums.items()}
        self._property_names = {  # by owner; whatever can have properties is here
            entity: {spec.name for spec in specs} for entity, specs in self._built_ins.properties.items()
        }
        self._owners_of_other_sides: set[str] = set()
        self._ref_types: dict[str, _RefTypeEntry] = {}
        self._component_sides: dict[tuple[str, str], str] = {}  # by owner and component
        self._claimed_names: set[tuple[str, str]] = set()  # pairs such as ("setting", name) and ("Server call", name)
        self._migrations = MigrationChains(
            self._built_ins.migration_records, bool(self._built_ins.has_migration_actions)
        )

    def register(self, declarations: Declarations) -> None:
        """Take in all of a pack's declarations, kind by kind. One that is refused does not stop the others."""
        ref_types = declarations.of_class(RefTypeDeclaration)
        properties = declarations.of_class(PropertyDeclaration)
        # A component may be declared after the properties that belong to it.
        self._component_sides = {(prop.owner, prop.name): prop.side for prop in properties if "Component" in prop.flags}

        self._register_enums(declarations.of_class(EnumMemberDeclaration))
        self._register_each(declarations.of_class(EntityDeclaration), self._add_entity)
        self._register_each(declarations.of_class(HolderDeclaration), self._add_holder)
        self._register_each(declarations.of_class(FixedTypeDeclaration), self._add_fixed_type)
        self._register_each(declarations.of_class(ValueTypeDeclaration), self._add_value_type)
        self._register_each(ref_types, self._add_ref_type)
        self._register_each(properties, self._add_property)
        self._register_each(declarations.of_class(EventDeclaration), self._add_event)
        self._register_each(declarations.of_class(RemoteCallDeclaration), self._add_remote_call)
        self._register_each(declarations.of_class(SettingDeclaration), self._add_setting)
        self._register_each(declarations.of_class(MigrationDeclaration), self._add_migration_rule)
        self._refuse_empty_ref_types(ref_types, properties)

    def _register_each(self, declarations: Iterable[SomeDeclaration], add: Callable[[SomeDeclaration], None]) -> None:
        for declaration in declarations:
            try:
                add(declaration)
            except BakeError as error:
                self._refuse(declaration.tag, error)

    def _refuse(self, tag: Tag, error: BakeError) -> None:
        self.refused_tags.append(RefusedTag(tag, error))

    # Enums

    def _register_enums(self, members: Iterable[EnumMemberDeclaration]) -> None:
        members_by_enum: dict[str, list[EnumMemberDeclaration]] = {}
        for member in members:
            members_by_enum.setdefault(member.enum, []).append(member)
        for enum in sorted(members_by_enum):
            self._register_enum(enum, members_by_enum[enum])

    def _register_enum(self, enum: str, new_members: list[EnumMemberDeclaration]) -> None:
        """Create or extend one enum. Its tags share one record, and the first is blamed for a fault of the whole."""
        is_built_in = enum in self._enums
        members = self._enums.setdefault(enum, EnumMembers(enum, {}))
        first_tag = new_members[0].tag

        names_and_values = []
        for member, value in members.assign_values(new_members):
            try:
                check_member_value(member.name, value, is_built_in)
                members.add(member.name, value)
                names_and_values += [member.name, str(value)]
            except BakeError as error:
                self._refuse(member.tag, error)

        underlying_type = ""
        if not is_built_in:
            underlying_type = members.underlying_type()
            try:
                self._define_types({enum: ScriptType("enum", PRIMITIVES[underlying_type].size)})
            except BakeError as error:
                self._refuse(first_tag, error)

        if not self._has_built_ins:
            self._refuse(first_tag, NeedsSources(f"the record of the enum {enum} depends on whether it is built in"))
        self.sections["Enum"].append([enum, underlying_type, *names_and_values])

    # Types

    def _add_entity(self, entity: EntityDeclaration) -> None:
        if not self._is_for_this_side(entity.side):
            self._owners_of_other_sides.add(entity.name)
            return
        first_properties = {spec.name for spec in self._built_ins.script_entity_properties}
        self._define_owner(entity.name, entity_types(entity.name, entity.flags), first_properties)
        self.sections["Entity"].append([entity.name, *entity.flags])

    def _add_fixed_type(self, fixed_type: FixedTypeDeclaration) -> None:
        if not self._is_for_this_side(fixed_type.side):
            self._owners_of_other_sides.add(fixed_type.name)
            return
        self._define_owner(fixed_type.name, {fixed_type.name: ScriptType("fixed")}, set())
        self.sections["FixedType"].append([fixed_type.name])

    def _define_owner(self, owner: str, types: dict[str, ScriptType], property_names: set[str]) -> None:
        """Define the types of a new entity or fixed type, and the enum that will number its properties."""
        enum = property_enum_name(owner)
        self._define_types(types | {enum: PROPERTY_ENUM_TYPE})
        self._enums[enum] = EnumMembers(enum, {"None": 0})
        self._property_names[owner] = property_names

    def _add_value_type(self, declared: ValueTypeDeclaration) -> None:
        """Add a value type. It gets no padding, so each field must start at a multiple of its own size."""
        if not self._is_for_this_side(declared.side):
            return
        # It is defined before its fields are checked, so that one fault does not bring another for each use of it.
        fields = [self._find_type(type_name) for type_name in declared.field_types.values()]
        self._define_types({declared.name: value_type(fields)})

        record = [declared.name]
        offset = 0
        for (name, type_name), field in zip(declared.field_types.items(), fields, strict=True):
            if field.category not in _VALUE_TYPE_FIELD_CATEGORIES or not field.size:
                raise BakeError(f"{type_name} cannot be a field of a value type")
            if offset % field.size:
                raise BakeError(f"the field {name} is at byte {offset}, which is no multiple of its size, {field.size}")
            offset += field.size
            record += [name, type_name]
        self.sections["ValueType"].append(record)

    def _add_ref_type(self, ref_type: RefTypeDeclaration) -> None:
        """Add a reference type, as yet without fields. Every side gets it, whichever side its tag names."""
        self._define_types({ref_type.name: ScriptType("ref")})
        record = [ref_type.name]
        self._property_names[ref_type.name] = set()
        self._ref_types[ref_type.name] = _RefTypeEntry(ref_type.side, record)
        self.sections.setdefault("RefType", []).append(record)

    def _refuse_empty_ref_types(
        self, ref_types: Iterable[RefTypeDeclaration], properties: Iterable[PropertyDeclaration]
    ) -> None:
        owners = {prop.owner for prop in properties}
        for ref_type in ref_types:
            if ref_type.name not in owners:
                error = BakeError(f"{ref_type.name} needs a field: a Property tag with it as the owner")
                self._refuse(ref_type.tag, error)

    # Properties

    def _add_holder(self, holding: HolderDeclaration) -> None:
        """Add a holder's entry. Other sides get a stub, so that properties have the same numbers everywhere."""
        self._check_is_entity(holding.holder)
        self._number_property(holding.holder, holder_property_name(holding.entry))

        if self._is_for_this_side(holding.side):
            self._check_is_entity(holding.held_entity)
            if holding.held_entity in self._built_ins.properties:
                raise BakeError(f"{holding.held_entity} is built in, and only an entity of the scripts can be held")
            record = [holding.side, holding.holder, holding.held_entity, holding.entry, *holding.flags]
        else:
            record = ["Stub", holding.holder, "", holding.entry, *holding.flags]
        self.sections["EntityHolder"].append(record)

    def _add_property(self, prop: PropertyDeclaration) -> None:
        """Add a property or a field. Every side that has the owner gets it, whichever side its tag names."""
        owner = prop.owner
        if owner in self._owners_of_other_sides:
            return
        if owner not in self._property_names:
            self._find_type(owner, "entity")  # an unknown name has a message of its own
            raise BakeError(f"{owner} cannot have properties; an entity, a FixedType or a RefType of the scripts can")

        self._check_property_type(prop)
        if "." in prop.name:
            self._check_component(prop)
        self._number_property(owner, prop.name)

        if owner in self._ref_types:
            self._append_field(self._ref_types[owner], prop)
        else:
            self.sections["Property"].append([owner, prop.side, prop.type_text, prop.name, *prop.flag_words])

    def _check_property_type(self, prop: PropertyDeclaration) -> None:
        """Raise `BakeError` unless a property can have its type, and its flags suit that."""
        type_names = type_names_in(prop.type_text)
        base_name = type_names[-1]
        category = self._find_type(base_name).category
        if category == "entity":
            raise BakeError(f"a property cannot hold the entity {base_name}; use its ident")

        is_dictionary = len(type_names) > 1
        if is_dictionary and self._find_type(type_names[0]).category in _FORBIDDEN_KEY_CATEGORIES:
            raise BakeError(f"{type_names[0]} cannot be a key")

        for flag in sorted(prop.flags.intersection(TYPE_CATEGORIES_BY_FLAG)):
            if category not in TYPE_CATEGORIES_BY_FLAG[flag]:
                raise BakeError(f"the flag {flag} does not suit the type {base_name}")

    def _check_component(self, prop: PropertyDeclaration) -> None:
        """Raise `BakeError` unless the component of `<Component>.<Name>` exists wherever that property does."""
        component, _, _ = prop.name.partition(".")
        component_side = self._component_sides.get((prop.owner, component))
        if component_side is None:
            raise BakeError(f"{prop.owner} has no component {component}; declare a bool property with that flag")
        if component_side not in ("Common", prop.side):
            raise BakeError(f"{prop.name} must be a {component_side} property, as its component is")

    def _number_property(self, owner: str, name: str) -> None:
        """Give a new property its owner's next number. Raises `BakeError` if its name is taken or none is left."""
        names = self._property_names[owner]
        if name in names:
            raise BakeError(f"{owner} already has the property {name}")
        if len(names) == _MAX_PROPERTIES:
            raise BakeError(f"{owner} has more than {_MAX_PROPERTIES:,} properties")
        if owner not in self._ref_types:  # a reference type has no enum of its fields
            self._enums[property_enum_name(owner)].add(property_member_name(name), len(names) + 1)
        names.add(name)

    @staticmethod
    def _append_field(ref_type: _RefTypeEntry, field: PropertyDeclaration) -> None:
        if field.side != ref_type.side or field.flag_words not in ((), ("Component",)):
            raise BakeError(f"a field of {field.owner} must be {ref_type.side}, with no flag but Component")
        ref_type.record.extend([field.name, field.type_text, str(len(field.flag_words)), *field.flag_words])

    # Events, remote calls, settings and migration rules

    def _add_event(self, event: EventDeclaration) -> None:
        if not self._is_for_this_side(event.side):
            return
        self._check_is_entity(event.entity)
        self._check_types_exist(event.arguments.type_names)
        self.sections["Event"].append([event.entity, event.name, *event.arguments.record_parts])

    def _add_remote_call(self, call: RemoteCallDeclaration) -> None:
        """Add a remote call. It is inbound for the side that its tag names, and outbound for the others."""
        self._check_types_exist(call.arguments.type_names)
        self._claim_name(f"{call.side} call", call.name)

        _, _, script_name = call.tag.file.rpartition("/")
        direction = "In" if call.side == self._side else "Out"
        record = [call.name, script_name, direction, *call.arguments.record_parts]
        if call.limits is not None:
            record += ["Limits", *map(str, call.limits)]
        self.sections["RemoteCall"].append(record)

    def _add_setting(self, setting: SettingDeclaration) -> None:
        if not self._is_for_this_side(setting.side):
            return
        type_name = setting.type_name
        if self._find_type(type_name).category not in _SETTING_CATEGORIES:
            raise BakeError(f"a setting cannot be of the type {type_name}; it is a number, bool, string, any or enum")
        name = setting.name if "." in setting.name else self._qualify_setting(setting.name)
        self._claim_name("setting", name)

        record = [name, type_name]
        if self._setting_value is not None:
            record.append(self._setting_value(name))
        self.sections["Setting"].append(record)

    def _qualify_setting(self, name: str) -> str:
        """The full name of the engine's setting that is called `name` in its group, or just `name` if there is none."""
        if not self._has_built_ins:
            raise NeedsSources(f"the setting {name} has no group, so it may be a built-in one")

        visible_sides = ("Common", "Server") if self._side == "Server" else ("Common", "Client")
        groups = [
            full_name.partition(".")[0]
            for full_name, setting in self._built_ins.settings.items()
            if setting.side in visible_sides and full_name.endswith(f".{name}")
        ]
        if len(groups) > 1:
            raise BakeError(f"the setting {name} needs its group: {' or '.join(groups)}")
        return f"{groups[0]}.{name}" if groups else name

    def _add_migration_rule(self, rule: MigrationDeclaration) -> None:
        if rule.has_action and rule.owner in self._owners_of_other_sides:
            return
        self._migrations.add(rule.record)
        self.sections["MigrationRule"].append(rule.record)

    # Look-ups and checks that several kinds of tag share

    def _is_for_this_side(self, tag_side: str) -> bool:
        return tag_side == "Common" or tag_side == self._side

    def _find_type(self, name: str, description: str = "type") -> ScriptType:
        """The type of this name. If there is none, the `BakeError` calls what was wanted by `description`."""
        if name in self._types:
            return self._types[name]
        if not self._has_built_ins:
            raise NeedsSources(f"the scripts declare no {description} {name}, so it can only be built in")
        raise BakeError(f"unknown {description} {name}")

    def _check_types_exist(self, names: Iterable[str]) -> None:
        for name in names:
            self._find_type(name)

    def _check_is_entity(self, name: str) -> None:
        """Raise `BakeError` unless this names a declared entity. `Entity` and `StaticItem` are only types."""
        if self._find_type(name, "entity").category != "entity" or name not in self._property_names:
            raise BakeError(f"{name} is no entity")

    def _define_types(self, types: Mapping[str, ScriptType]) -> None:
        """Define all these types, or raise `BakeError` and define none if a name is taken."""
        for name in types:
            if name in self._types or name == "void":
                raise BakeError(f"the name {name} is already that of a type")
        self._types |= types

    def _claim_name(self, description: str, name: str) -> None:
        """Raise `BakeError` if something of this description, such as "setting", already has this name."""
        if (description, name) in self._claimed_names:
            raise BakeError(f"the {description} {name} is declared twice")
        self._claimed_names.add((description, name))
