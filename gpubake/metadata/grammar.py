"""Parses a script's tag into a declaration, and makes every check that needs no other tag.

A *tag* is a comment that starts with `///@` and goes on in one of these forms. A *dialect* says which variants of them
one revision of the engine accepts.

    Enum <enum> <name> [= <number>]
    Entity <side> <name> [flags]
    EntityHolder <side> <holder> <held entity> <entry> [flags]
    FixedType <side> <name>
    ValueType <side> <name> Layout = <type>-<field> [+ <type>-<field>]...
    RefType <side> <name>
    Property <owner> <side> <type> <name> [flags]
    Event <side> <entity> <name>(<type> <name>, ...)
    RemoteCall Server|Client <name>(<type> <name>, ...) [MaxBytes <n>] [MaxCollectionSize <n>]
    Setting <side> <type> <Group>.<Name>
    MigrationRule <kind> <owner> [<action>] <old> [<new>]

An *entity* is a kind of game object. A *holder* is an entity that contains others, in a list called its *entry*.
A `RefType` is passed by reference, and a `ValueType` by value. A `MigrationRule` renames or removes a name in saved
data. The side `Common` stands for all sides.

A tag's words are joined by single spaces, and that text is matched against a pattern. Each symbol is a word, so in the
text, and in the patterns here, `int32=>bool[]` is `int32 = > bool [ ]`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from gpubake.errors import BakeError
from gpubake.formats.ini import parse_number
from gpubake.metadata.declarations import (
    CallArguments,
    Declaration,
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
    ValueTypeDeclaration,
)
from gpubake.metadata.dialect import SCRIPT_TAG_KINDS, Dialect, is_after_2026_08
from gpubake.metadata.flags import SYNC_FLAGS, check_property_flags
from gpubake.metadata.migrations import RULE_KINDS_WITH_ACTIONS
from gpubake.metadata.tags import NAME, Tag

_SIDE = "(?P<side>Common|Server|Client)"
_SIDE_OR_MAPPER = "(?P<side>Common|Server|Client|Mapper)"
_REST = "(?: (?P<rest>.+))?"  # whatever follows, if anything does
_DOTTED_NAME = rf"{NAME}(?: \. {NAME})*+"
_FUNCTION_NAME = rf"{NAME}(?: (?:\.|: :) {NAME})*+"  # its parts are joined by `.` or `::`

_DATA_TYPE = rf"{NAME}(?: = > {NAME})?(?: \[ \])?"  # T, T[], K=>T or K=>T[]
_PASSED_TYPE = rf"{_DATA_TYPE}(?: &)?"
_CALLBACK_TYPE = rf"callback \( {_DATA_TYPE}(?: , {_PASSED_TYPE})* \)"  # the result's type comes first
_ARGUMENT = rf"({_CALLBACK_TYPE}|{_PASSED_TYPE})( \?)? ({NAME})"  # the groups: type, nullable mark, name
_ARGUMENT_LIST = r"\((?P<arguments>(?: [^ ()]++| \((?: [^ ()]++)*+ \))*+) \)"  # brackets, with one more level inside

_PROPERTY = rf"(?P<owner>{NAME}) {_SIDE} (?P<type>{_DATA_TYPE}) (?P<name>{NAME}(?: \. {NAME})?){_REST}"

_INT32_MIN = -(2**31)
_INT32_MAX = 2**31 - 1
_CALL_LIMIT_NAMES = ("MaxBytes", "MaxCollectionSize")
_MAX_CALL_LIMIT = 2**53  # numbers are parsed as floats, which hold every integer up to this


def parse_tag(tag: Tag, dialect: Dialect) -> Declaration:
    """The declaration that a script's tag makes. Raises `BakeError` if the tag is unknown or is wrong in itself."""
    parse = _PARSERS.get(tag.kind)
    if parse is None:
        raise BakeError(f"unknown tag {tag.kind!r}; the tags are {', '.join(SCRIPT_TAG_KINDS)}")
    return parse(tag, dialect)


def _parse_enum(tag: Tag, _: Dialect) -> EnumMemberDeclaration:
    """Parse an `Enum` tag. Any words after the member's name or number are ignored."""
    number_or_no_equals_sign = rf"(?: = (?P<number>(?:- )?{NAME})|(?! =))"
    pattern = rf"(?P<enum>{NAME}) (?P<name>{NAME}){number_or_no_equals_sign}{_REST}"
    match = _match(pattern, _text_of(tag), "Enum <enum> <name> [= <number>]")

    value = None
    if match["number"]:
        value = _parse_integer(_without_spaces(match["number"]), _INT32_MIN, _INT32_MAX)
    return EnumMemberDeclaration(tag, match["enum"], match["name"], value)


def _parse_entity(tag: Tag, _: Dialect) -> EntityDeclaration:
    """Parse an `Entity` tag. Its name must not look like one of the types that an entity's flags add."""
    usage = "Entity Common|Server|Client <name> [flags]"
    match = _match(rf"{_SIDE_OR_MAPPER} (?P<name>{NAME}){_REST}", _text_of(tag), usage)

    name = match["name"]
    if name.startswith(("Proto", "Abstract", "Static")):
        raise BakeError(f"the entity {name} must not start with Proto, Abstract or Static")
    return EntityDeclaration(tag, match["side"], name, _words_in(match["rest"]))


def _parse_holder(tag: Tag, _: Dialect) -> HolderDeclaration:
    """Parse an `EntityHolder` tag, and check that its sync flags suit its side."""
    usage = "EntityHolder Common|Server|Client <holder> <held entity> <entry> [flags]"
    pattern = rf"{_SIDE_OR_MAPPER} (?P<holder>{NAME}) (?P<held>{NAME}) (?P<entry>{NAME}){_REST}"
    match = _match(pattern, _text_of(tag), usage)
    side = match["side"]
    entry = match["entry"]
    flags = _words_in(match["rest"])

    sync_flags = SYNC_FLAGS.intersection(flags)
    if sync_flags and side == "Server":
        raise BakeError(f"the Server entry {entry} cannot have a sync flag")
    if len(sync_flags) > 1 or (side == "Common" and not sync_flags):
        raise BakeError(f"the {side} entry {entry} needs just one of OwnerSync, PublicSync and NoSync")
    return HolderDeclaration(tag, side, match["holder"], match["held"], entry, flags)


def _parse_fixed_type(tag: Tag, _: Dialect) -> FixedTypeDeclaration:
    match = _match(f"{_SIDE_OR_MAPPER} (?P<name>{NAME})", _text_of(tag), "FixedType Common|Server|Client <name>")
    return FixedTypeDeclaration(tag, match["side"], match["name"])


def _parse_value_type(tag: Tag, _: Dialect) -> ValueTypeDeclaration:
    """Parse a `ValueType` tag. Its layout may end in a stray `+`."""
    usage = "ValueType Common|Server|Client <name> Layout = <type>-<field> [+ <type>-<field>]..."
    field_pattern = f"{NAME} - {NAME}"
    pattern = rf"{_SIDE} (?P<name>{NAME}) Layout = (?P<layout>{field_pattern}(?: \+ {field_pattern})*)(?: \+)?"
    match = _match(pattern, _text_of(tag), usage)

    field_types = {}
    for field in match["layout"].split(" + "):
        type_name, field_name = field.split(" - ")
        if field_name in field_types:
            raise BakeError(f"two fields of {match['name']} have one name")
        field_types[field_name] = type_name
    return ValueTypeDeclaration(tag, match["side"], match["name"], field_types)


def _parse_ref_type(tag: Tag, _: Dialect) -> RefTypeDeclaration:
    match = _match(f"{_SIDE} (?P<name>{NAME})", _text_of(tag), "RefType Common|Server|Client <name>")
    return RefTypeDeclaration(tag, match["side"], match["name"])


def _parse_property(tag: Tag, _: Dialect) -> PropertyDeclaration:
    """Parse a `Property` tag, and check its flags against one another."""
    usage = "Property <owner> Common|Server|Client <type> <name> [flags], with a type like T, T[], K=>T or K=>T[]"
    match = _match(_PROPERTY, _text_of(tag), usage)
    side = match["side"]
    name = _without_spaces(match["name"])
    type_text = _without_spaces(match["type"])
    flag_words = tuple(_words_in(match["rest"]))

    flags = check_property_flags(side, flag_words)
    if "Component" in flags and ("." in name or type_text != "bool"):
        raise BakeError(f"the component {name} must be a plain bool, outside any other component")
    return PropertyDeclaration(tag, match["owner"], side, type_text, name, flag_words, flags)


def _parse_event(tag: Tag, _: Dialect) -> EventDeclaration:
    usage = "Event Common|Server|Client <entity> <name>(<type> <name>, ...)"
    pattern = f"{_SIDE_OR_MAPPER} (?P<entity>{NAME}) (?P<name>{NAME}) {_ARGUMENT_LIST}"
    match = _match(pattern, _detach_nullable_marks(_text_of(tag)), usage)
    arguments = _parse_arguments(match["arguments"], usage)
    return EventDeclaration(tag, match["side"], match["entity"], match["name"], arguments)


def _parse_remote_call(tag: Tag, dialect: Dialect) -> RemoteCallDeclaration:
    """Parse a `RemoteCall` tag. The 2026.08 engine ignores what follows the arguments; later ones read limits there."""
    usage = "RemoteCall Server|Client <name>(<type> <name>, ...)"
    pattern = f"(?P<side>Server|Client) (?P<name>{NAME}) {_ARGUMENT_LIST}{_REST}"
    match = _match(pattern, _detach_nullable_marks(_text_of(tag)), usage)

    arguments = _parse_arguments(match["arguments"], usage)
    limits = _parse_call_limits(match["rest"] or "") if is_after_2026_08(dialect.file_version) else None
    return RemoteCallDeclaration(tag, match["side"], match["name"], arguments, limits)


def _detach_nullable_marks(text: str) -> str:
    """Turn `Item?` into `Item ?`. The mark is not among the symbols that are words by themselves."""
    return re.sub(r"(?<=[^ ])\?(?= |$)", " ?", text) if "?" in text else text


@lru_cache(1024)  # many events and calls have the same arguments
def _parse_arguments(text: str, usage: str) -> CallArguments:
    """Parse what stands between the brackets of an event or a remote call. `text` has a space before each word."""
    _match(f"(?: {_ARGUMENT}(?: , {_ARGUMENT})*+)?", text, usage)

    type_names: list[str] = []
    record_parts: list[str] = []
    for type_text, nullable_mark, name in re.findall(f"(?:^| ,) {_ARGUMENT}", text):
        without_keywords = re.sub(r"^callback \( (void )?", "", type_text)
        type_names += re.findall(NAME, without_keywords)
        record_parts += [type_text, nullable_mark.strip(), name]
    return CallArguments(tuple(type_names), tuple(record_parts))


def _parse_call_limits(text: str) -> list[int]:
    """The values of `_CALL_LIMIT_NAMES`, from what follows a remote call's arguments. One that is not given is 0."""
    words = _words_in(text.replace("- ", "-"))  # so that a negative number is reported as one
    given = dict(zip(words[::2], words[1::2], strict=False))
    is_distinct_pairs = 2 * len(given) == len(words)
    if not is_distinct_pairs or not given.keys() <= set(_CALL_LIMIT_NAMES):
        raise BakeError("only MaxBytes <n> and MaxCollectionSize <n> may follow the arguments, each once")
    return [_parse_integer(given.get(name, "0"), 0, _MAX_CALL_LIMIT) for name in _CALL_LIMIT_NAMES]


def _parse_setting(tag: Tag, dialect: Dialect) -> SettingDeclaration:
    """Parse a `Setting` tag. A blank between the parts of its name counts as a dot."""
    usage = "Setting Common|Server|Client <type> <Group>.<Name>"
    match = _match(rf"{_SIDE} (?P<type>{NAME}) (?P<name>{NAME}(?: (?:\. )?{NAME})*+)", _text_of(tag), usage)

    name = match["name"].replace(" . ", ".").replace(" ", ".")
    if "." not in name and is_after_2026_08(dialect.file_version):
        raise BakeError(f"the setting {name} needs its group: <Group>.{name}")
    return SettingDeclaration(tag, match["side"], match["type"], name)


def parse_migration_rule(tag: Tag, dialect: Dialect) -> MigrationDeclaration:
    """Parse a `MigrationRule` tag of a script or a native source.

    Raises `BakeError` if the tag has the wrong form, or if the dialect does not tell which form is right.
    """
    may_have_action = len(tag.words) > 1 and tag.words[0] in RULE_KINDS_WITH_ACTIONS
    if may_have_action and dialect.has_migration_actions is None:
        raise BakeError(
            "engines of this file version differ in the form of this rule, and only the engine's "
            "Source/Tools/MetadataBaker.cpp tells which; give --engine-dir, or --hand-over Metadata"
        )

    has_action = may_have_action and bool(dialect.has_migration_actions)
    if has_action:
        usage = "MigrationRule <kind> <owner> Rename <old> <new> | Transform <old> <function> | Remove <old>"
        forms = (
            f"(Rename) ({_DOTTED_NAME}) ({_DOTTED_NAME})"
            f"|(Transform) ({_DOTTED_NAME}) ({_FUNCTION_NAME})"
            f"|(Remove) ({_DOTTED_NAME})"
        )
    else:
        usage = "MigrationRule <kind> <owner> <old> <new>"
        forms = f"({_DOTTED_NAME}) ({_DOTTED_NAME})"

    # Each group that takes part in the match is one part of the record.
    match = _match(f"({NAME}) (?P<owner>{NAME}) (?:{forms})", _text_of(tag), usage)
    record = [_without_spaces(group) for group in match.groups() if group]
    return MigrationDeclaration(tag, match["owner"], has_action, record)


_PARSERS: dict[str, Callable[[Tag, Dialect], Declaration]] = {
    "Enum": _parse_enum,
    "Entity": _parse_entity,
    "EntityHolder": _parse_holder,
    "FixedType": _parse_fixed_type,
    "ValueType": _parse_value_type,
    "RefType": _parse_ref_type,
    "Property": _parse_property,
    "Event": _parse_event,
    "RemoteCall": _parse_remote_call,
    "Setting": _parse_setting,
    "MigrationRule": parse_migration_rule,
}


def _text_of(tag: Tag) -> str:
    return " ".join(tag.words)


def _words_in(text: str | None) -> list[str]:
    return text.split(" ") if text else []


def _without_spaces(text: str) -> str:
    return text.replace(" ", "")


def _match(pattern: str, text: str, usage: str) -> re.Match[str]:
    """Match the whole text, or raise a `BakeError` that shows `usage`, the tag's proper form."""
    match = re.fullmatch(pattern, text)
    if match is None:
        raise BakeError(f"the tag must look like: ///@ {usage}")
    return match


def _parse_integer(word: str, low: int, high: int) -> int:
    """Read a decimal or hexadecimal number. Raises `BakeError` unless it is from `low` to `high`, inclusive."""
    starts_with_digit = word.lstrip("-")[:1].isdigit()  # `parse_number` would also take True and False
    if starts_with_digit and word[-1].isalnum():
        with suppress(ValueError):
            value = parse_number(word)
            if low <= value <= high:
                return int(value)
    raise BakeError(f"{word!r} must be a whole number from {low} to {high}")
