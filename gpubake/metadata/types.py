"""The types that tags can name."""

from typing import NamedTuple

SIDES = ("Server", "Client", "Mapper")


class Type(NamedTuple):
    """`kind` is one of: number, bool, string, hstring, enum, wrapper (a value type of one field), struct (of more),
    ref, entity, proto, fixed."""

    kind: str
    size: int = 0  # in bytes, of what a value type can hold


_WIDTHS = (8, 16, 32, 64)

PRIMITIVES = {
    **{f"{sign}int{bits}": Type("number", bits // 8) for sign in ("", "u") for bits in _WIDTHS},
    "float32": Type("number", 4),
    "float64": Type("number", 8),
    "bool": Type("bool", 1),
    "string": Type("string"),
    "any": Type("string"),
    "hstring": Type("hstring", 8),
    "Entity": Type("entity"),
}


def entity_types(name: str, flags: list[str]) -> dict[str, Type]:
    """An entity's own type, and those that its flags add."""
    forms = (("HasProtos", "Proto", "proto"), ("HasStatics", "Static", "entity"), ("HasAbstract", "Abstract", "entity"))
    return {name: Type("entity")} | {prefix + name: Type(kind) for flag, prefix, kind in forms if flag in flags}


def value_type(fields: list[Type]) -> Type:
    return Type("wrapper" if len(fields) == 1 else "struct", sum(field.size for field in fields))
