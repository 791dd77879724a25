"""All that one side knows. Declarations are checked against it and added to it, and each leaves its record."""

from collections.abc import Callable, Iterator, Mapping

from gpubake.errors import BakeError
from gpubake.formats.fometa import Sections
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.declarations import KINDS, Declaration
from gpubake.metadata.flags import KINDS_FOR
from gpubake.metadata.migrations import Migrations
from gpubake.metadata.types import PRIMITIVES, Type, entity_types, value_type

_MAX_PROPERTIES = 0xFFFF
_MAX_VALUE = 2**31 - 1

Declarations = Mapping[str, list[Declaration]]
"""By kind, in the order of the files' names and then of their lines."""


class NeedsSources(BakeError):
    """Only the built-ins could settle it."""


class _Members:
    """The entries of an enum."""

    def __init__(self, enum: str, values: Mapping[str, int]) -> None:
        self._enum, self.values = enum, dict(values)
        self._names = {value: name for name, value in values.items()}

    def add(self, name: str, value: int) -> None:
        if name in self.values:
            raise BakeError(f"{self._enum} already has {name}")
        if value in self._names:
            raise BakeError(f"{name} would be {value}, which in {self._enum} is already {self._names[value]}")
        self.values[name], self._names[value] = value, name


class Registry:
    def __init__(self, side: str, built_ins: BuiltIns | None, configured: Callable[[str], str] | None) -> None:
        """`configured` gives a setting's value, if records have those."""
        self._side, self._complete, self._configured = side, built_ins is not None, configured
        known = self._built_ins = built_ins or BuiltIns.none()
        self._types = PRIMITIVES | {name: Type(*fields) for name, fields in known.types[side].items()}
        self._enums = {enum: _Members(enum, values) for enum, values in known.enums.items()}
        self._properties = {owner: {own[2] for own in records} for owner, records in known.properties.items()}
        self._elsewhere: set[str] = set()  # the entities and fixed types of other sides
        self._fields: dict[str, list[str]] = {}  # the record of each ref type
        self._components: dict[tuple[str, str], str] = {}  # the side of each, by owner and name
        self._declared: set[tuple[str, str]] = set()
        self._migrations = Migrations(known.migrations, bool(known.migration_actions))
        self.sections: Sections = {"Target": [[side]]} | {kind: [] for kind in KINDS if kind != "RefType"}

    def register(self, declarations: Declarations) -> Iterator[tuple[Declaration, BakeError]]:
        """Yields those that are refused."""
        adders: dict[str, Callable[[Declaration], list[str] | None]] = {
            "Entity": self._add_entity,
            "EntityHolder": self._add_holder,
            "FixedType": self._add_fixed_type,
            "ValueType": self._add_value_type,
            "RefType": self._add_ref_type,
            "Property": self._add_property,
            "Event": self._add_event,
            "RemoteCall": self._add_remote_call,
            "Setting": self._add_setting,
            "MigrationRule": self._add_migration,
        }
        self._components = {(d.owner, d.name): d.side for d in declarations["Property"] if "Component" in d.flags}
        yield from self._add_enums(declarations["Enum"])
        for kind, add in adders.items():
            for declaration in declarations[kind]:
                try:
                    if record := add(declaration):
                        self.sections.setdefault(kind, []).append(record)
                except BakeError as error:
                    yield declaration, error
        owners = {declaration.owner for declaration in declarations["Property"]}
        for empty in (declaration for declaration in declarations["RefType"] if declaration.name not in owners):
            yield empty, BakeError(f"{empty.name} needs a field: a Property tag with it as the owner")

    def _is_here(self, declaration: Declaration) -> bool:
        return declaration.side in ("Common", self._side)

    def _type(self, name: str, wanted: str = "type") -> Type:
        if name in self._types:
            return self._types[name]
        if not self._complete:
            raise NeedsSources(f"the scripts declare no {wanted} {name}, so it can only be built in")
        raise BakeError(f"unknown {wanted} {name}")

    def _check_entity(self, name: str) -> None:
        if self._type(name, "entity").kind != "entity" or name not in self._properties:
            raise BakeError(f"{name} is no entity")

    def _new_types(self, types: Mapping[str, Type]) -> None:
        for name in types:
            if name in self._types or name == "void":
                raise BakeError(f"the name {name} is already that of a type")
        self._types |= types

    def _once(self, what: str, name: str) -> None:
        if (what, name) in self._declared:
            raise BakeError(f"the {what} {name} is declared twice")
        self._declared.add((what, name))

    def _add_enums(self, declarations: list[Declaration]) -> Iterator[tuple[Declaration, BakeError]]:
        groups: dict[str, list[Declaration]] = {}
        for declaration in declarations:
            groups.setdefault(declaration.owner, []).append(declaration)
        for enum, entries in sorted(groups.items()):
            built_in = enum in self._enums
            members = self._enums.setdefault(enum, _Members(enum, {}))
            last = max([-1, *members.values.values(), *(entry.value for entry in entries if entry.value is not None)])
            record = [enum, ""]
            for entry in entries:
                if (value := entry.value) is None:
                    value = last = last + 1
                try:
                    if value > _MAX_VALUE or (entry.name == "None" and value > 0 and not built_in):
                        limit = 0 if entry.name == "None" else _MAX_VALUE
                        raise BakeError(f"{entry.name} would be {value}, and must be {limit} at most")
                    members.add(entry.name, value)
                    record += entry.name, str(value)
                except BakeError as error:
                    yield entry, error
            if not built_in:
                low, high = min(members.values.values(), default=0), max(members.values.values(), default=0)
                record[1] = "int32" if low < 0 or high > 0xFFFF else "uint16" if high > 0xFF else "uint8"
                try:
                    self._new_types({enum: Type("enum", PRIMITIVES[record[1]].size)})
                except BakeError as error:
                    yield entries[0], error
            if not self._complete:
                yield entries[0], NeedsSources(f"the record of the enum {enum} depends on whether it is built in")
            self.sections["Enum"].append(record)

    def _add_owner(self, declaration: Declaration, types: dict[str, Type], properties: list[str]) -> list[str] | None:
        name, enum = declaration.name, f"{declaration.name}Property"
        if not self._is_here(declaration):
            self._elsewhere.add(name)
            return None
        self._new_types(types | {enum: Type("enum", 2)})
        self._enums[enum], self._properties[name] = _Members(enum, {"None": 0}), set(properties)
        return [name, *declaration.parts]

    def _add_entity(self, entity: Declaration) -> list[str] | None:
        return self._add_owner(
            entity, entity_types(entity.name, list(entity.parts)), [own[2] for own in self._built_ins.implied]
        )

    def _add_fixed_type(self, fixed: Declaration) -> list[str] | None:
        return self._add_owner(fixed, {fixed.name: Type("fixed")}, [])

    def _number_property(self, owner: str, name: str) -> None:
        names = self._properties[owner]
        if name in names:
            raise BakeError(f"{owner} already has the property {name}")
        if len(names) == _MAX_PROPERTIES:
            raise BakeError(f"{owner} has more than {_MAX_PROPERTIES:,} properties")
        if owner not in self._fields:
            self._enums[f"{owner}Property"].add(name.replace(".", "_"), len(names) + 1)
        names.add(name)

    def _add_holder(self, entry: Declaration) -> list[str]:
        """Other sides get a stub, so that properties have the same numbers everywhere."""
        self._check_entity(entry.owner)
        self._number_property(entry.owner, f"{entry.name}Ids")
        if not self._is_here(entry):
            return ["Stub", entry.owner, "", entry.name, *entry.parts]
        self._check_entity(held := entry.types[0])
        if held in self._built_ins.properties:
            raise BakeError(f"{held} is built in, and only an entity of the scripts can be held")
        return [entry.side, entry.owner, held, entry.name, *entry.parts]

    def _add_value_type(self, layout: Declaration) -> list[str] | None:
        if not self._is_here(layout):
            return None
        fields, offset = list(map(self._type, layout.types)), 0
        self._new_types({layout.name: value_type(fields)})
        for name, written, field in zip(layout.parts[::2], layout.types, fields, strict=True):
            if field.kind not in ("number", "bool", "hstring", "enum", "wrapper") or not field.size:
                raise BakeError(f"{written} cannot be a field of a value type")
            if offset % field.size:
                raise BakeError(f"the field {name} is at byte {offset}, which is no multiple of its size, {field.size}")
            offset += field.size
        return [layout.name, *layout.parts]

    def _add_ref_type(self, ref: Declaration) -> list[str]:
        """Every side gets it. Its record grows with each field."""
        self._new_types({ref.name: Type("ref")})
        self._properties[ref.name], self._components[ref.name, ""] = set(), ref.side
        return self._fields.setdefault(ref.name, [ref.name])

    def _add_property(self, prop: Declaration) -> list[str] | None:
        """Every side that has the owner gets it."""
        _, side, name, owner, types, (written, *words), flags, _ = prop
        if owner in self._elsewhere:
            return None
        if owner not in self._properties:
            self._type(owner, "entity")
            raise BakeError(f"{owner} cannot have properties; an entity, a FixedType or a RefType of the scripts can")
        kind = self._type(types[-1]).kind
        if kind == "entity":
            raise BakeError(f"a property cannot hold the entity {types[-1]}; use its ident")
        if len(types) > 1 and self._type(types[0]).kind in ("entity", "proto", "ref"):
            raise BakeError(f"{types[0]} cannot be a key")
        for flag in sorted(flags & KINDS_FOR.keys()):
            if kind not in KINDS_FOR[flag]:
                raise BakeError(f"the flag {flag} does not suit the type {types[-1]}")
        if "." in name:
            component = name.partition(".")[0]
            if (allowed := self._components.get((owner, component))) is None:
                raise BakeError(f"{owner} has no component {component}; declare a bool property with that flag")
            if allowed not in ("Common", side):
                raise BakeError(f"{name} must be a {allowed} property, as its component is")
        self._number_property(owner, name)
        if owner not in self._fields:
            return [owner, side, written, name, *words]
        if side != self._components[owner, ""] or words not in ([], ["Component"]):
            raise BakeError(f"a field of {owner} must be {self._components[owner, '']}, with no flag but Component")
        self._fields[owner] += name, written, str(len(words)), *words
        return None

    def _add_event(self, event: Declaration) -> list[str] | None:
        if not self._is_here(event):
            return None
        self._check_entity(event.owner)
        for name in event.types:
            self._type(name)
        return [event.owner, event.name, *event.parts]

    def _add_remote_call(self, call: Declaration) -> list[str]:
        """Every side gets it."""
        for name in call.types:
            self._type(name)
        self._once(f"{call.side} call", call.name)
        return [call.name, call.tag.file.rpartition("/")[2], "In" if call.side == self._side else "Out", *call.parts]

    def _add_setting(self, setting: Declaration) -> list[str] | None:
        if not self._is_here(setting):
            return None
        name, [written] = setting.name, setting.types
        if self._type(written).kind not in ("number", "bool", "string", "enum"):
            raise BakeError(f"a setting cannot be of the type {written}; it is a number, bool, string, any or enum")
        if "." not in name:
            if not self._complete:
                raise NeedsSources(f"the setting {name} has no group, so it may be a built-in one")
            sides, known = ("Common", "Server" if self._side == "Server" else "Client"), self._built_ins.setting_types
            groups = [
                full.partition(".")[0]
                for full, (side, _) in known.items()
                if side in sides and full.endswith(f".{name}")
            ]
            if len(groups) > 1:
                raise BakeError(f"the setting {name} needs its group: {' or '.join(groups)}")
            name = ".".join([*groups, name])
        self._once("setting", name)
        return [name, written, *([self._configured(name)] if self._configured else [])]

    def _add_migration(self, rule: Declaration) -> list[str] | None:
        if rule.flags and rule.owner in self._elsewhere:
            return None
        self._migrations.add(rule.parts)
        return list(rule.parts)
