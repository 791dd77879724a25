"""Reads the built-ins from the `Export` tags of native sources, and from the C++ that follows each."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable

from gpubake.errors import BakeError
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.declarations import Dialect, declare
from gpubake.metadata.flags import read_flags
from gpubake.metadata.migrations import Migrations
from gpubake.metadata.natives import Natives
from gpubake.metadata.tags import Tag, read_tags
from gpubake.metadata.types import PRIMITIVES, SIDES, Type, entity_types, value_type

_NO_NAMES = {"ExportMethod", "ExportEvent", "EngineHook", "CodeGen"}  # the tags that scripts' tags cannot refer to
_GAP = rb"(?:\s++|//[^\n]*+)*+"
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_NUMBER = r"-?(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|[1-9][0-9]{0,19}|0)"


def _following(tag: Tag, data: bytes, pattern: bytes, wanted: str) -> list[str]:
    if not (match := re.compile(_GAP + pattern, re.DOTALL).match(data, tag.end)):
        raise BakeError(f"{wanted} must follow {tag.kind}")
    return [group.decode("utf-8", "surrogateescape") for group in match.groups(b"")]


def _side_of(tag: Tag) -> str:
    if not tag.words or tag.words[0] not in ("Common", *SIDES):
        raise BakeError(f"{tag.kind} must start with Common, Server, Client or Mapper")
    return tag.words[0]


class _Exports:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self.known = dialect, BuiltIns.none()
        self._layouts: dict[str, tuple[Tag, list[str]]] = {}
        self._properties: list[tuple[Tag, str, str, str]] = []
        self._script_names: dict[str, str] = {}  # of value types, by their names in C++
        self._migrations = Migrations((), bool(dialect.migration_actions))
        self.readers: dict[str, Callable[[Tag, bytes], None]] = {
            "ExportEnum": self._enum,
            "ExportValueType": self._value_type,
            "ExportRefType": self._ref_type,
            "ExportEntity": self._entity,
            "ExportProperty": self._property,
            "ExportSettings": self._settings,
            "MigrationRule": self._migration,
        }

    def _add_type(self, name: str, added: Type, side: str = "Common") -> None:
        """The mapper has what the client has."""
        for own in {"Common": SIDES, "Client": ("Client", "Mapper")}.get(side, (side,)):
            if name in self.known.types[own] or name in PRIMITIVES:
                raise BakeError(f"the name {name} is already that of a type")
            self.known.types[own][name] = added

    def _enum(self, tag: Tag, data: bytes) -> None:
        pattern = rb"enum\s+class\s+(\w+)\s*(?::\s*(\w+))?%s\{((?:[^}/]++|//[^\n]*+|/)*+)\}" % _GAP
        name, base, body = _following(tag, data, pattern, "enum class <name> [: <type>] { ... }")
        if (underlying := PRIMITIVES.get(base.removesuffix("_t") or "int32")) is None:
            raise BakeError(f"the enum {name} has the unknown underlying type {base}")
        values, value = {}, -1
        for entry in filter(None, map(str.strip, re.sub(_COMMENT, "", body).split(","))):
            if not (match := re.fullmatch(rf"(\w+)(?:\s*=\s*({_NUMBER}))?", entry)):
                raise BakeError(f"the entry {entry[:80]!r} of {name} must look like <name> [= <number>]")
            value = int(match[2], 0) if match[2] else value + 1
            values[match[1]] = (value + 2**31) % 2**32 - 2**31  # the engine keeps them as int32
        self._add_type(name, Type("enum", underlying.size))
        self.known.enums[name] = values

    def _value_type(self, tag: Tag, data: bytes) -> None:
        pattern = r"(?:Name = (\w+) |(\w+) (?:\w+ )?)??Layout = (\w+ - \w+(?: \+ \w+ - \w+)*)"
        if not (match := re.fullmatch(pattern, " ".join(tag.words))):
            raise BakeError("ExportValueType must go on with [Name = <name>] Layout = <type>-<field>+...")
        [native] = _following(tag, data, rb"(?:struct|class|using)\s+(\w+)", "a struct, class or using")
        self._script_names[native] = match[1] or match[2] or native
        self._layouts[self._script_names[native]] = tag, match[3].split()[::4]

    def _ref_type(self, tag: Tag, data: bytes) -> None:
        [name] = _following(tag, data, rb"(?:struct|class)\s+(\w+)", "a struct or class")
        self._add_type(name, Type("ref"), _side_of(tag))

    def _entity(self, tag: Tag, _: bytes) -> None:
        if len(tag.words) < 3:
            raise BakeError("ExportEntity must go on with <name> <server class> <client class>")
        for name, added in entity_types(tag.words[0], tag.words[3:]).items():
            self._add_type(name, added)
        self._add_type(f"{tag.words[0]}Property", Type("enum", 2))
        self.known.properties[tag.words[0]] = []

    def _property(self, tag: Tag, data: bytes) -> None:
        native, name = _following(tag, data, rb"\w+\(\s*([^()]*?)\s*,\s*([\w.]+)\s*\)", "<macro>(<type>, <name>)")
        if not (
            owner := re.compile(rb"class (\w+)Properties\b").match(data, data.rfind(b"\nclass ", 0, tag.start) + 1)
        ):
            raise BakeError("ExportProperty must be inside a class <entity>Properties")
        read_flags([_side_of(tag), *tag.words[1:]])
        self._properties.append((tag, owner[1].decode(), native, name))

    def _settings(self, tag: Tag, data: bytes) -> None:
        [body] = _following(tag, data, rb"SETTING_GROUP\b(.*?)\n\s*SETTING_GROUP_END", "SETTING_GROUP ... _END")
        for native, group, name in re.findall(r"(?m)^[ \t]*\w*SETTING\(\s*([^,\n]+),\s*(\w+),\s*(\w+)", body):
            self.known.setting_types[f"{group}.{name}"] = [_side_of(tag), native.strip()]

    def _written(self, native: str) -> str:
        """A type in C++, as a script's tag would have it."""
        if inner := re.fullmatch(r"vector<\s*(.*?)\s*>", native):
            return f"{self._written(inner[1])}[]"
        if pair := re.fullmatch(r"map<\s*(.*?)\s*,\s*(.*?)\s*>", native):
            return "=>".join(map(self._written, pair.groups()))
        return self._script_names.get(native) or (
            plain if (plain := native.removesuffix("_t")) in PRIMITIVES else native
        )

    def _migration(self, tag: Tag, _: bytes) -> None:
        if self._dialect.migration_actions is not None or tag.words[:1] not in (["Property"], ["Proto"]):
            rule = list(declare(tag, self._dialect).parts)
            self._migrations.add(rule)
            self.known.migrations.append(rule)

    def finish(self, faults: list[str]) -> None:
        """What may refer to a later file."""
        known = self.known
        for tag, owner, native, name in self._properties:
            if owner != "Entity" and owner not in known.properties:
                faults.append(f"{tag.place}: {owner} is no exported entity")
                continue
            for entity in known.properties if owner == "Entity" else [owner]:
                known.properties[entity].append(
                    [_side_of(tag), self._written(native), name, *tag.words[1:], "CoreProperty"]
                )
        for entity, records in known.properties.items():
            names = [record[2] for record in records]
            known.enums[f"{entity}Property"] = {name.replace(".", "_"): at for at, name in enumerate(["None", *names])}

        types = PRIMITIVES | {name: Type(*fields) for name, fields in known.types[SIDES[0]].items()}
        waiting = dict(self._layouts)
        known.layouts.update((name, fields) for name, (_, fields) in waiting.items())
        while ready := [name for name, (_, fields) in waiting.items() if types.keys() >= set(fields)]:
            for name in ready:
                types[name] = value_type([types[field] for field in waiting.pop(name)[1]])
                for side in SIDES:
                    known.types[side][name] = types[name]
        faults += (f"{tag.place}: a field of {name} is of no known type" for name, (tag, _) in waiting.items())


def _starts_line(tag: Tag, data: bytes) -> bool:
    return not data[data.rfind(b"\n", 0, tag.start) + 1 : tag.start].strip(b" \t")


def parse_exports(natives: Natives, file_version: int) -> BuiltIns:
    """Raises `BakeError` with every fault."""
    actions = file_version > 1 and (b'"Transform"' in natives.baker if b"MigrationRule" in natives.baker else None)
    exports, faults = _Exports(Dialect(file_version, actions)), []
    for path, saved in natives.tagged.items():
        data = saved.removeprefix(BOM_UTF8).replace(b"\r", b"" if b"\n" in saved else b"\n")
        try:
            tags = [tag for tag in read_tags(path, data) if tag.kind not in _NO_NAMES and _starts_line(tag, data)]
        except BakeError as error:
            faults.append(f"{path}: {error}")
            continue
        for tag in tags:
            try:
                if tag.kind not in exports.readers:
                    raise BakeError(f"unknown tag {tag.kind!r}")
                exports.readers[tag.kind](tag, data)
            except BakeError as error:
                faults.append(f"{tag.place}: {error}")
    exports.finish(faults)
    if faults:
        raise BakeError("".join(f"\n  {fault}" for fault in faults))
    shared = re.findall(r'RegisterProperty\(\{([^\n}]*"SharedProperty")', natives.registry.decode("latin-1"))
    automatic = re.findall(r'_appliedSettings\.\w+\("([\w.]+)"\)', natives.settings.decode("latin-1"))
    implied = [re.findall(r'"([^"]*)"', record) for record in shared]
    return exports.known._replace(implied=implied, automatic=automatic, migration_actions=actions)
