"""What a script's tags declare, once parsed: one record for each kind of tag.

A *tag* is a comment in a game's script that declares something to the engine: `///@ Property Item Common int32 Price`.
Its first word is its kind. The module `grammar` makes these records, and `registry` checks them against one another.

An *entity* is a type of object in the game's world, such as Item. A `side` is Server, Client or Mapper, or Common for
all three.
"""

from collections import defaultdict
from typing import NamedTuple, TypeVar, cast

from gpubake.metadata.tags import Tag


class EnumMemberDeclaration(NamedTuple):
    """An `Enum` tag, which adds one member to an enum. The first such tag creates an enum that is not built in."""

    tag: Tag
    enum: str
    name: str
    value: int | None  # None if the tag gives no number


class EntityDeclaration(NamedTuple):
    """An `Entity` tag, which adds a type of object to the game's world."""

    tag: Tag
    side: str
    name: str
    flags: list[str]  # such as HasProtos


class HolderDeclaration(NamedTuple):
    """An `EntityHolder` tag, which lets one entity hold others in a named entry, as an Item's Shelf holds Books."""

    tag: Tag
    side: str
    holder: str
    held_entity: str
    entry: str
    flags: list[str]


class FixedTypeDeclaration(NamedTuple):
    """A `FixedType` tag, which adds a type that has properties and prototypes, but no instances."""

    tag: Tag
    side: str
    name: str


class ValueTypeDeclaration(NamedTuple):
    """A `ValueType` tag, which adds a type of a fixed size."""

    tag: Tag
    side: str
    name: str
    field_types: dict[str, str]  # by each field's name, in order, the name of its type


class RefTypeDeclaration(NamedTuple):
    """A `RefType` tag, which adds a type whose fields are declared by `Property` tags."""

    tag: Tag
    side: str
    name: str


class PropertyDeclaration(NamedTuple):
    """A `Property` tag, which adds a property to an entity or a fixed type, or a field to a reference type."""

    tag: Tag
    owner: str
    side: str
    type_text: str  # T, T[], K=>T or K=>T[]
    name: str  # `<Component>.<Name>` if it belongs to a component, which is a bool property flagged Component
    flag_words: tuple[str, ...]  # as written, with their values
    flags: frozenset[str]  # without their values


class CallArguments(NamedTuple):
    """The arguments of an event or a remote call."""

    type_names: tuple[str, ...]  # every type that they mention, inside callbacks and collections too
    record_parts: tuple[str, ...]  # three for each argument: its type, "?" if it is nullable or else "", and its name


class EventDeclaration(NamedTuple):
    """An `Event` tag, which adds an event to an entity."""

    tag: Tag
    side: str
    entity: str
    name: str
    arguments: CallArguments


class RemoteCallDeclaration(NamedTuple):
    """A `RemoteCall` tag, which adds a function that is called over the network."""

    tag: Tag
    side: str  # the one that receives the call
    name: str
    arguments: CallArguments
    limits: list[int] | None  # MaxBytes and MaxCollectionSize, each 0 if not given; None if the engine has no limits


class SettingDeclaration(NamedTuple):
    """A `Setting` tag, which adds a setting of the game, or lets scripts use one of the engine's."""

    tag: Tag
    side: str
    type_name: str
    name: str  # `<Group>.<Name>`; the 2026.08 engine also takes a name without its group


class MigrationDeclaration(NamedTuple):
    """A `MigrationRule` tag, which says what has become of an old name."""

    tag: Tag
    owner: str
    has_action: bool  # it has one of the forms with Rename, Transform or Remove
    record: list[str]  # the rule's words as they are stored, such as <kind> <owner> <old> <new>; see `migrations`


Declaration = (
    EnumMemberDeclaration
    | EntityDeclaration
    | HolderDeclaration
    | FixedTypeDeclaration
    | ValueTypeDeclaration
    | RefTypeDeclaration
    | PropertyDeclaration
    | EventDeclaration
    | RemoteCallDeclaration
    | SettingDeclaration
    | MigrationDeclaration
)
SomeDeclaration = TypeVar("SomeDeclaration", bound=Declaration)


class Declarations:
    """The declarations of one pack's scripts, grouped by their class."""

    def __init__(self) -> None:
        self._by_class: defaultdict[type, list[Declaration]] = defaultdict(list)

    def add(self, declaration: Declaration) -> None:
        """Put a declaration at the end of its group."""
        self._by_class[type(declaration)].append(declaration)

    def of_class(self, wanted: type[SomeDeclaration]) -> list[SomeDeclaration]:
        """The declarations of one class, in the order in which they were added."""
        return cast("list[SomeDeclaration]", self._by_class[wanted])
