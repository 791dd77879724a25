"""The grammar of the tags in scripts, and every check that needs no other tag.

A tag's words are joined by single spaces, and must then match the pattern of their kind.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.ini import parse_number
from gpubake.metadata.flags import SYNC, check_property_flags
from gpubake.metadata.tags import NAME, Tag

_DATA = rf"{NAME}(?: = > {NAME})?(?: \[ \])?"
_PASSED = rf"{_DATA}(?: &)?"
_ARGUMENT = rf"(callback \( {_DATA}(?: , {_PASSED})* \)|{_PASSED})( \?)? ({NAME})"
_DOTTED = rf"{NAME}(?: \. {NAME})*+"
_TWO_SIDES, _ANY_SIDE = "(Common|Server|Client)", "(Common|Server|Client|Mapper)"
_REST = "((?: .+)?)"
_LIMITS = ("MaxBytes", "MaxCollectionSize")
_LARGEST_LIMIT = 2**53


class Dialect(NamedTuple):
    """What differs between engines."""

    file_version: int
    migration_actions: bool | None  # rules for properties and prototypes name an action; None if it is not known


class Declaration(NamedTuple):
    tag: Tag
    side: str  # Common, Server, Client or Mapper
    name: str
    owner: str = ""  # the enum, entity or type that it belongs to
    types: tuple[str, ...] = ()  # the names of those it mentions
    parts: tuple[str, ...] = ()  # what its record has after the name
    flags: frozenset[str] = frozenset()
    value: int | None = None


def _match(pattern: str, text: str, form: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, text)):
        raise BakeError(f"the tag must look like: ///@ {form}")
    return match.groups("")


def _words(text: str) -> list[str]:
    return text.split(" ")[1:]


def _whole_number(word: str, low: int, high: int) -> int:
    try:
        if low <= (value := parse_number(word)) <= high and word[-1:].isalnum() and word.lstrip("-")[0].isdigit():
            return int(value)
    except ValueError:
        pass
    raise BakeError(f"{word!r} must be a whole number from {low} to {high}")


def _enum(tag: Tag, text: str, _: Dialect) -> Declaration:
    enum, name, sign, digits = _match(
        rf"({NAME}) ({NAME})(?: = (?:(-) )?({NAME})|(?! =))(?: .+)?", text, "Enum <enum> <name> [= <number>]"
    )
    value = _whole_number(sign + digits, -(2**31), 2**31 - 1) if digits else None
    return Declaration(tag, "Common", name, enum, value=value)


def _entity(tag: Tag, text: str, _: Dialect) -> Declaration:
    side, name, flags = _match(rf"{_ANY_SIDE} ({NAME}){_REST}", text, "Entity Common|Server|Client <name> [flags]")
    if name.startswith(("Proto", "Abstract", "Static")):
        raise BakeError(f"the entity {name} must not start with Proto, Abstract or Static")
    return Declaration(tag, side, name, parts=tuple(_words(flags)))


def _holder(tag: Tag, text: str, _: Dialect) -> Declaration:
    form = "EntityHolder Common|Server|Client <holder> <held entity> <entry> [flags]"
    side, holder, held, name, rest = _match(rf"{_ANY_SIDE} ({NAME}) ({NAME}) ({NAME}){_REST}", text, form)
    modes = len(SYNC.intersection(flags := _words(rest)))
    if modes and side == "Server":
        raise BakeError(f"the Server entry {name} cannot have a sync flag")
    if modes > 1 or (side == "Common" and not modes):
        raise BakeError(f"the {side} entry {name} needs just one of OwnerSync, PublicSync and NoSync")
    return Declaration(tag, side, name, holder, (held,), tuple(flags))


def _fixed_type(tag: Tag, text: str, _: Dialect) -> Declaration:
    side, name = _match(f"{_ANY_SIDE} ({NAME})", text, "FixedType Common|Server|Client <name>")
    return Declaration(tag, side, name)


def _value_type(tag: Tag, text: str, _: Dialect) -> Declaration:
    form = "ValueType Common|Server|Client <name> Layout = <type>-<field> [+ <type>-<field>]..."
    field = f"{NAME} - {NAME}"
    side, name, layout = _match(rf"{_TWO_SIDES} ({NAME}) Layout =( {field}(?: \+ {field})*)(?: \+)?", text, form)
    types, names = _words(layout)[::4], _words(layout)[2::4]
    if len(set(names)) < len(names):
        raise BakeError(f"two fields of {name} have one name")
    parts = tuple(part for pair in zip(names, types, strict=True) for part in pair)
    return Declaration(tag, side, name, types=tuple(types), parts=parts)


def _ref_type(tag: Tag, text: str, _: Dialect) -> Declaration:
    side, name = _match(f"{_TWO_SIDES} ({NAME})", text, "RefType Common|Server|Client <name>")
    return Declaration(tag, side, name)


_PROPERTY = rf"({NAME}) {_TWO_SIDES} ({_DATA}) ({NAME}(?: \. {NAME})?){_REST}"


def _property(tag: Tag, text: str, _: Dialect) -> Declaration:
    """Its parts start with the type."""
    form = "Property <owner> Common|Server|Client <type> <name> [flags], with a type like T, T[], K=>T or K=>T[]"
    owner, side, spaced, dotted, rest = _match(_PROPERTY, text, form)
    name, written = dotted.replace(" ", ""), spaced.replace(" ", "")
    flags = check_property_flags(side, rest)
    if "Component" in flags and ("." in name or written != "bool"):
        raise BakeError(f"the component {name} must be a plain bool, outside any other component")
    types = tuple(written.removesuffix("[]").split("=>"))
    return Declaration(tag, side, name, owner, types, (written, *_words(rest)), flags)


@lru_cache(1024)
def _arguments(text: str, form: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The types that are mentioned; and each argument's type, mark for nullable, and name."""
    _match(f"(?: {_ARGUMENT}(?: , {_ARGUMENT})*+)?", text, form)
    types, parts = list[str](), list[str]()
    for written, nullable, name in re.findall(f"(?:^| ,) {_ARGUMENT}", text):
        types += re.findall(NAME, re.sub(r"^callback \( (void )?", "", written))
        parts += written, nullable.strip(), name
    return tuple(types), tuple(parts)


def _split_marks(text: str) -> str:
    return re.sub(r"(?<=[^ ])\?(?= |$)", " ?", text) if "?" in text else text


_BRACKETS = r"\(((?: [^ ()]++| \((?: [^ ()]++)*+ \))*+) \)"


def _event(tag: Tag, text: str, _: Dialect) -> Declaration:
    form = "Event Common|Server|Client <entity> <name>(<type> <name>, ...)"
    side, entity, name, arguments = _match(f"{_ANY_SIDE} ({NAME}) ({NAME}) {_BRACKETS}", _split_marks(text), form)
    return Declaration(tag, side, name, entity, *_arguments(arguments, form))


def _remote_call(tag: Tag, text: str, dialect: Dialect) -> Declaration:
    form = "RemoteCall Server|Client <name>(<type> <name>, ...)"
    side, name, arguments, rest = _match(f"(Server|Client) ({NAME}) {_BRACKETS}{_REST}", _split_marks(text), form)
    types, parts = _arguments(arguments, form)
    if dialect.file_version > 1:
        words = _words(rest.replace("- ", "-"))
        limits = dict(zip(words[::2], words[1::2], strict=False))
        if 2 * len(limits) != len(words) or not limits.keys() <= set(_LIMITS):
            raise BakeError("only MaxBytes <n> and MaxCollectionSize <n> may follow the arguments, each once")
        parts += "Limits", *(str(_whole_number(limits.get(key, "0"), 0, _LARGEST_LIMIT)) for key in _LIMITS)
    return Declaration(tag, side, name, "", types, parts)


def _setting(tag: Tag, text: str, dialect: Dialect) -> Declaration:
    form = "Setting Common|Server|Client <type> <Group>.<Name>"
    side, written, dotted = _match(rf"{_TWO_SIDES} ({NAME}) ({NAME}(?: (?:\. )?{NAME})*+)", text, form)
    name = dotted.replace(" . ", ".").replace(" ", ".")
    if dialect.file_version > 1 and "." not in name:
        raise BakeError(f"the setting {name} needs its group: <Group>.{name}")
    return Declaration(tag, side, name, types=(written,))


def _migration(tag: Tag, text: str, dialect: Dialect) -> Declaration:
    """Its name is the old one, its flags have the action if there is one, and its parts are the whole record."""
    acts = dialect.migration_actions if text.startswith(("Property ", "Proto ")) else False
    if acts is None:
        raise BakeError(
            "engines of this file version differ in the form of this rule, and only the engine's "
            "Source/Tools/MetadataBaker.cpp tells which; give --engine-dir, or --hand-over Metadata"
        )
    if acts:
        form = "MigrationRule <kind> <owner> Rename <old> <new> | Transform <old> <function> | Remove <old>"
        function = rf"{NAME}(?: (?:\.|: :) {NAME})*+"
        rule = f"(Rename) ({_DOTTED}) ({_DOTTED})|(Transform) ({_DOTTED}) ({function})|(Remove) ({_DOTTED})"
    else:
        form, rule = "MigrationRule <kind> <owner> <old> <new>", f"({_DOTTED}) ({_DOTTED})"
    parts = tuple(part.replace(" ", "") for part in _match(f"({NAME}) ({NAME}) (?:{rule})", text, form) if part)
    action = frozenset(parts[2:3] if acts else ())
    return Declaration(tag, "Common", parts[2 + acts], parts[1], parts=parts, flags=action)


_GRAMMAR: dict[str, Callable[[Tag, str, Dialect], Declaration]] = {
    "Enum": _enum,
    "Entity": _entity,
    "EntityHolder": _holder,
    "FixedType": _fixed_type,
    "ValueType": _value_type,
    "RefType": _ref_type,
    "Property": _property,
    "Event": _event,
    "RemoteCall": _remote_call,
    "Setting": _setting,
    "MigrationRule": _migration,
}
KINDS = tuple(_GRAMMAR)
"""In the order in which they take effect: a tag can refer to what those of earlier kinds declare."""


def declare(tag: Tag, dialect: Dialect) -> Declaration:
    if tag.kind not in _GRAMMAR:
        raise BakeError(f"unknown tag {tag.kind!r}; the tags are {', '.join(KINDS)}")
    return _GRAMMAR[tag.kind](tag, " ".join(tag.words), dialect)
