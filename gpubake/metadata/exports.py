"""Parses the built-ins from the `Export` tags of the native sources, and from the C++ that follows each tag.

The *native sources* are the C++ of the engine and of the game, and the *built-ins* are the types, properties and
settings that they declare before any script does. A *tag* is a comment that starts with `///@`:

    ///@ ExportEnum
    enum class Facing : uint8_t { Left, Right = 4 };

    ///@ ExportValueType Name = ident Layout = int64-value
    using ident_t = ...;

    ///@ ExportRefType Client
    class Movie ...

    ///@ ExportEntity Item Item ItemView HasProtos          // the name, the server's class, the client's, and flags

    class ItemProperties ...                                // or EntityProperties, for what every entity has
        ///@ ExportProperty Common Persistent
        FO_ENTITY_PROPERTY(vector<ident_t>, Marks);

    ///@ ExportSettings Common
    SETTING_GROUP(...);
    FIXED_SETTING(int32_t, World, Size, 10);
    SETTING_GROUP_END();

    ///@ MigrationRule Property Item Old New                // as in a script

This is no C++ parser: it knows only these forms. Any other is reported, since a guess could misnumber the properties.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.metadata.built_ins import BuiltIns, BuiltInSetting, PropertySpec
from gpubake.metadata.dialect import Dialect, is_after_2026_08
from gpubake.metadata.flags import read_flags
from gpubake.metadata.grammar import parse_migration_rule
from gpubake.metadata.migrations import RULE_KINDS_WITH_ACTIONS, MigrationChains
from gpubake.metadata.native_sources import NativeSources
from gpubake.metadata.tags import Tag, read_tags
from gpubake.metadata.types import (
    PRIMITIVES,
    PROPERTY_ENUM_TYPE,
    SIDES,
    ScriptType,
    entity_types,
    property_enum_name,
    property_member_name,
    value_type,
)

# These declare nothing that a script's tag can refer to.
_IGNORED_TAG_KINDS = {"ExportMethod", "ExportEvent", "EngineHook", "CodeGen"}

# By the side in a tag, the sides that get its type. The mapper has all that the client has.
_SIDES_THAT_GET = {"Common": SIDES, "Server": ("Server",), "Client": ("Client", "Mapper"), "Mapper": ("Mapper",)}

_BLANKS_AND_COMMENTS = rb"(?:\s++|//[^\n]*+)*+"
_ENUM_BODY = rb"(?:[^}/]++|//[^\n]*+|/)*+"  # up to the first `}` that is outside a `//` comment
_ENUM = rb"enum\s+class\s+(\w+)\s*(?::\s*(\w+))?%s\{(%s)\}" % (_BLANKS_AND_COMMENTS, _ENUM_BODY)
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_INTEGER = r"-?(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|[1-9][0-9]{0,19}|0)"
_PROPERTY_MACRO = rb"\w+\(\s*([^()]*?)\s*,\s*([\w.]+)\s*\)"  # the groups: type, name
_SETTING_GROUP = rb"SETTING_GROUP\b(.*?)\n\s*SETTING_GROUP_END"
_SETTING_MACRO = r"(?m)^[ \t]*\w*SETTING\(\s*([^,\n]+),\s*(\w+),\s*(\w+)"  # the groups: type, group, name

# The words of an ExportValueType tag. The scripts' name for the type follows `Name =`, or comes first, or is left out.
_VALUE_TYPE_TAG = (
    r"(?:Name = (?P<name>\w+) |(?P<bare_name>\w+) (?:\w+ )?)??Layout = (?P<layout>\w+ - \w+(?: \+ \w+ - \w+)*)"
)


class _ExportedProperty(NamedTuple):
    """A property whose owner and type can be looked up only when all files have been read."""

    tag: Tag
    owner: str  # an entity, or "Entity" for all of them
    cpp_type: str
    name: str


class _ExportedValueType(NamedTuple):
    """A value type whose size is known only when all files have been read."""

    tag: Tag
    field_types: list[str]


def parse_exports(sources: NativeSources, file_version: int) -> BuiltIns:
    """The built-ins that the native sources declare, for an engine whose metadata files have `file_version`.

    Raises one `BakeError` that lists every fault, one a line.
    """
    dialect = Dialect(file_version, _has_migration_actions(sources.metadata_baker, file_version))
    parser = _ExportParser(dialect)
    for path, content in sources.tagged.items():
        parser.read_file(path, content)
    parser.resolve_properties()
    parser.resolve_value_types()
    if parser.faults:
        raise BakeError("".join(f"\n  {fault}" for fault in parser.faults))

    return parser.built_ins._replace(
        script_entity_properties=_find_script_entity_properties(sources.engine_base),
        automatic_settings=_find_automatic_settings(sources.settings),
        has_migration_actions=dialect.has_migration_actions,
    )


def _has_migration_actions(metadata_baker: bytes, file_version: int) -> bool | None:
    """Whether the engine's migration rules name an action, judged by its baker's source. None if that does not tell."""
    if not is_after_2026_08(file_version):
        return False
    if b"MigrationRule" not in metadata_baker:
        return None
    return b'"Transform"' in metadata_baker


def _find_script_entity_properties(engine_base: bytes) -> list[PropertySpec]:
    """Find each `RegisterProperty({"<side>", "<type>", "<name>", ..., "SharedProperty"` in EngineBase.cpp.

    These are the properties that the engine gives to each entity that a script declares.
    """
    specs = []
    for arguments in re.findall(r'RegisterProperty\(\{([^\n}]*"SharedProperty")', engine_base.decode("latin-1")):
        words = re.findall(r'"([^"]*)"', arguments)
        if len(words) < 4:
            raise BakeError("EngineBase.cpp: a SharedProperty must have its side, type and name in quotes")
        specs.append(PropertySpec.from_words(words))
    return specs


def _find_automatic_settings(settings: bytes) -> list[str]:
    """The settings that the engine gives itself: each `_appliedSettings.emplace("<name>")` or such in Settings.cpp."""
    return re.findall(r'_appliedSettings\.\w+\("([\w.]+)"\)', settings.decode("latin-1"))


class _ExportParser:
    """Gathers `built_ins` and `faults`, file by file. What may refer to a later file is resolved at the end.

    Each `_read_...` method takes a tag and the content of its file, and raises `BakeError` if it does not understand.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.built_ins = BuiltIns.empty()
        self.faults: list[str] = []
        self._dialect = dialect
        self._properties: list[_ExportedProperty] = []
        self._value_types: dict[str, _ExportedValueType] = {}  # by their names in scripts
        self._script_names: dict[str, str] = {}  # of value types, by their names in C++
        self._migrations = MigrationChains((), bool(dialect.has_migration_actions))
        self._readers: dict[str, Callable[[Tag, bytes], None]] = {
            "ExportEnum": self._read_enum,
            "ExportValueType": self._read_value_type,
            "ExportRefType": self._read_ref_type,
            "ExportEntity": self._read_entity,
            "ExportProperty": self._read_property,
            "ExportSettings": self._read_settings,
            "MigrationRule": self._read_migration_rule,
        }

    def read_file(self, path: str, content: bytes) -> None:
        """Read the tags of one native source. Only a tag that starts its line counts."""
        code = _with_plain_line_ends(content.removeprefix(BOM_UTF8))
        try:
            tags = list(read_tags(path, code))
        except BakeError as error:
            self.faults.append(f"{path}: {error}")
            return

        for tag in tags:
            if tag.kind in _IGNORED_TAG_KINDS or not _starts_line(tag, code):
                continue
            try:
                if tag.kind not in self._readers:
                    raise BakeError(f"unknown tag {tag.kind!r}")
                self._readers[tag.kind](tag, code)
            except BakeError as error:
                self.faults.append(f"{tag.place}: {error}")

    def _read_enum(self, tag: Tag, code: bytes) -> None:
        name, cpp_type, body = _match_after(tag, code, _ENUM, "enum class <name> [: <type>] { ... }")
        underlying_type = PRIMITIVES.get(cpp_type.removesuffix("_t") or "int32")
        if underlying_type is None:
            raise BakeError(f"the enum {name} has the unknown underlying type {cpp_type}")

        members = _parse_enum_body(name, body)
        self._add_type(name, ScriptType("enum", underlying_type.size))
        self.built_ins.enums[name] = members

    def _read_value_type(self, tag: Tag, code: bytes) -> None:
        match = re.fullmatch(_VALUE_TYPE_TAG, " ".join(tag.words))
        if match is None:
            raise BakeError("ExportValueType must go on with [Name = <name>] Layout = <type>-<field>+...")
        [cpp_name] = _match_after(tag, code, rb"(?:struct|class|using)\s+(\w+)", "a struct, class or using")

        name = match["name"] or match["bare_name"] or cpp_name
        field_types = [field.partition(" - ")[0] for field in match["layout"].split(" + ")]
        self._script_names[cpp_name] = name
        self._value_types[name] = _ExportedValueType(tag, field_types)

    def _read_ref_type(self, tag: Tag, code: bytes) -> None:
        [name] = _match_after(tag, code, rb"(?:struct|class)\s+(\w+)", "a struct or class")
        self._add_type(name, ScriptType("ref"), _side_of(tag))

    def _read_entity(self, tag: Tag, _: bytes) -> None:
        if len(tag.words) < 3:
            raise BakeError("ExportEntity must go on with <name> <server class> <client class>")
        entity = tag.words[0]
        flags = tag.words[3:]

        for name, script_type in entity_types(entity, flags).items():
            self._add_type(name, script_type)
        self._add_type(property_enum_name(entity), PROPERTY_ENUM_TYPE)
        self.built_ins.properties[entity] = []

    def _read_property(self, tag: Tag, code: bytes) -> None:
        cpp_type, name = _match_after(tag, code, _PROPERTY_MACRO, "<macro>(<type>, <name>)")
        enclosing_class_start = code.rfind(b"\nclass ", 0, tag.start) + 1
        enclosing_class = re.compile(rb"class (\w+)Properties\b").match(code, enclosing_class_start)
        if enclosing_class is None:
            raise BakeError("ExportProperty must be inside a class <entity>Properties")

        # These two are called for their checks, so that a fault is reported with its tag.
        _side_of(tag)
        read_flags(tag.words[1:])
        self._properties.append(_ExportedProperty(tag, enclosing_class[1].decode(), cpp_type, name))

    def _read_settings(self, tag: Tag, code: bytes) -> None:
        [body] = _match_after(tag, code, _SETTING_GROUP, "SETTING_GROUP ... _END")
        for cpp_type, group, name in re.findall(_SETTING_MACRO, body):
            self.built_ins.settings[f"{group}.{name}"] = BuiltInSetting(_side_of(tag), cpp_type.strip())

    def _read_migration_rule(self, tag: Tag, _: bytes) -> None:
        may_have_action = bool(tag.words) and tag.words[0] in RULE_KINDS_WITH_ACTIONS
        if may_have_action and self._dialect.has_migration_actions is None:
            return  # its form is unknown, which is a fault only if a script has such a rule too

        record = parse_migration_rule(tag, self._dialect).record
        self._migrations.add(record)
        self.built_ins.migration_records.append(record)

    def _add_type(self, name: str, script_type: ScriptType, tag_side: str = "Common") -> None:
        for side in _SIDES_THAT_GET[tag_side]:
            if name in self.built_ins.types[side] or name in PRIMITIVES:
                raise BakeError(f"the name {name} is already that of a type")
            self.built_ins.types[side][name] = script_type

    def resolve_properties(self) -> None:
        """Give each property to its entity, and each entity the enum that numbers its properties."""
        specs_by_entity = self.built_ins.properties
        for exported in self._properties:
            if exported.owner == "Entity":
                entities = list(specs_by_entity)
            elif exported.owner in specs_by_entity:
                entities = [exported.owner]
            else:
                self.faults.append(f"{exported.tag.place}: {exported.owner} is no exported entity")
                continue

            side, *flag_words = exported.tag.words
            spec = PropertySpec(side, self._type_text(exported.cpp_type), exported.name, [*flag_words, "CoreProperty"])
            for entity in entities:
                specs_by_entity[entity].append(spec)

        for entity, specs in specs_by_entity.items():
            members = ["None", *(property_member_name(spec.name) for spec in specs)]
            self.built_ins.enums[property_enum_name(entity)] = {name: number for number, name in enumerate(members)}

    def _type_text(self, cpp_type: str) -> str:
        """A C++ type as a script's tag would write it: `vector<int32_t>` is `int32[]`."""
        vector = re.fullmatch(r"vector<\s*(.*?)\s*>", cpp_type)
        if vector:
            return f"{self._type_text(vector[1])}[]"

        mapping = re.fullmatch(r"map<\s*(.*?)\s*,\s*(.*?)\s*>", cpp_type)
        if mapping:
            return f"{self._type_text(mapping[1])}=>{self._type_text(mapping[2])}"

        if cpp_type in self._script_names:
            return self._script_names[cpp_type]
        without_suffix = cpp_type.removesuffix("_t")
        return without_suffix if without_suffix in PRIMITIVES else cpp_type

    def resolve_value_types(self) -> None:
        """Give every side the value types. One may be a field of another, so each waits until its fields are known."""
        known_types = self.built_ins.types_on("Server")
        waiting = dict(self._value_types)
        while waiting:
            ready = [name for name, exported in waiting.items() if known_types.keys() >= set(exported.field_types)]
            if not ready:
                break
            for name in ready:
                field_types = waiting.pop(name).field_types
                known_types[name] = value_type([known_types[field_type] for field_type in field_types])
                self.built_ins.value_type_fields[name] = field_types
                for side in SIDES:
                    self.built_ins.types[side][name] = known_types[name]

        for name, exported in waiting.items():
            self.faults.append(f"{exported.tag.place}: a field of {name} is of no known type")


def _parse_enum_body(enum: str, body: str) -> dict[str, int]:
    """The members' values, from what stands between the braces of a C++ enum."""
    members = {}
    value = -1
    for piece in re.sub(_COMMENT, "", body).split(","):
        entry = piece.strip()
        if not entry:
            continue
        match = re.fullmatch(rf"(?P<name>\w+)(?:\s*=\s*(?P<number>{_INTEGER}))?", entry)
        if match is None:
            raise BakeError(f"the entry {entry[:80]!r} of {enum} must look like <name> [= <number>]")
        value = int(match["number"], 0) if match["number"] else value + 1
        members[match["name"]] = _wrap_to_int32(value)
    return members


def _wrap_to_int32(value: int) -> int:
    """The engine keeps every enum's values as int32, so 0xFFFFFFFF is -1."""
    return (value + 2**31) % 2**32 - 2**31


def _match_after(tag: Tag, code: bytes, pattern: bytes, description: str) -> list[str]:
    """Match the C++ that follows a tag, and return the pattern's groups; one that is not matched is empty.

    Raises `BakeError` with `description`, which says in words what the pattern expects.
    """
    match = re.compile(_BLANKS_AND_COMMENTS + pattern, re.DOTALL).match(code, tag.end)
    if match is None:
        raise BakeError(f"{description} must follow {tag.kind}")
    return [group.decode("utf-8", "surrogateescape") for group in match.groups(b"")]


def _side_of(tag: Tag) -> str:
    """The side that a tag's words start with. Raises `BakeError` if they start with none."""
    if not tag.words or tag.words[0] not in _SIDES_THAT_GET:
        raise BakeError(f"{tag.kind} must start with Common, Server, Client or Mapper")
    return tag.words[0]


def _starts_line(tag: Tag, code: bytes) -> bool:
    line_start = code.rfind(b"\n", 0, tag.start) + 1
    return not code[line_start : tag.start].strip(b" \t")


def _with_plain_line_ends(content: bytes) -> bytes:
    """The content with LF line ends, whether it has those, CR LF, or CR alone."""
    ends_lines_with_cr = b"\n" not in content
    return content.replace(b"\r", b"\n" if ends_lines_with_cr else b"")
