"""The sides and the types that tags can name, and the way that a property's type is written.

A *tag* is a `///@` comment in a script or a C++ source, which declares something to the engine. An *owner* is a type
that has properties.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

SIDES = ("Server", "Client", "Mapper")
"""As tags spell them. A tag may also say `Common`, which means all three."""

TypeCategory = Literal[
    "number",  # an integer or a float
    "bool",
    "string",  # `string` or `any`
    "hstring",  # a name, stored as its 64-bit hash
    "enum",
    "wrapper",  # a value type with one field
    "struct",  # a value type with several fields
    "ref",  # a reference type: an object whose fields are properties
    "entity",  # an object of the game's world, such as an Item
    "proto",  # the prototype of an entity, such as a ProtoItem
    "fixed",  # a fixed type, which has prototypes but no instances
]


class ScriptType(NamedTuple):
    """What the checks of tags need to know about a named type."""

    category: TypeCategory
    size: int = 0  # in bytes, as a field of a value type; 0 if it cannot be such a field


PRIMITIVES = {
    "int8": ScriptType("number", 1),
    "int16": ScriptType("number", 2),
    "int32": ScriptType("number", 4),
    "int64": ScriptType("number", 8),
    "uint8": ScriptType("number", 1),
    "uint16": ScriptType("number", 2),
    "uint32": ScriptType("number", 4),
    "uint64": ScriptType("number", 8),
    "float32": ScriptType("number", 4),
    "float64": ScriptType("number", 8),
    "bool": ScriptType("bool", 1),
    "string": ScriptType("string"),
    "any": ScriptType("string"),
    "hstring": ScriptType("hstring", 8),
    "Entity": ScriptType("entity"),
}
"""The types that exist without any tag, by name."""

PROPERTY_ENUM_TYPE = ScriptType("enum", 2)
"""The type of `<Owner>Property`, the enum in which the engine numbers an owner's properties from 1."""


def property_enum_name(owner: str) -> str:
    """The name of the enum that numbers the properties of an entity or a fixed type, such as `ItemProperty`."""
    return f"{owner}Property"


def property_member_name(property_name: str) -> str:
    """The name that a property has in its owner's enum: `Door.Locked` becomes `Door_Locked`."""
    return property_name.replace(".", "_")


def holder_property_name(entry: str) -> str:
    """The name of the property in which an entity keeps the ids of the entities that it holds.

    `entry` is what an `EntityHolder` tag calls that collection of held entities.
    """
    return f"{entry}Ids"


def entity_types(entity: str, flags: Collection[str]) -> dict[str, ScriptType]:
    """The types that declaring an entity creates, by name: the entity itself, and those that its flags ask for."""
    types = {entity: ScriptType("entity")}
    if "HasProtos" in flags:
        types[f"Proto{entity}"] = ScriptType("proto")
    if "HasStatics" in flags:
        types[f"Static{entity}"] = ScriptType("entity")
    if "HasAbstract" in flags:
        types[f"Abstract{entity}"] = ScriptType("entity")
    return types


def value_type_category(field_count: int) -> TypeCategory:
    """The category of a value type that has this many fields."""
    return "wrapper" if field_count == 1 else "struct"


def value_type(fields: Sequence[ScriptType]) -> ScriptType:
    """The value type that has these fields, with no padding between them."""
    return ScriptType(value_type_category(len(fields)), sum(field.size for field in fields))


def type_names_in(type_text: str) -> list[str]:
    """The names in a property's type: [T] for `T` and `T[]`, and [K, T] for `K=>T` and `K=>T[]`."""
    return type_text.removesuffix("[]").split("=>")
