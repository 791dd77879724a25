"""What one side knows of properties, from the built-ins and its baked metadata: their order, types and places."""

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.fometa import Sections
from gpubake.formats.spelling import Spellings
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.declarations import KINDS
from gpubake.metadata.flags import read_flags
from gpubake.metadata.types import PRIMITIVES, Type, entity_types
from gpubake.properties.types import Base, PropertyShape

_LEFT_OUT = {"Server": "Client", "Client": "Server"}  # the mapper has both
_BLOCKS = ("PublicSync", "OwnerSync", "")
_ACTIONS = ("Rename", "Transform", "Remove")


class Property(NamedTuple):
    name: str
    shape: PropertyShape
    flags: dict[str, str]
    is_here: bool  # on this side
    place: int  # its offset in the plain block, or its slot; -1 if it has none


def _first_fit(taken: bytearray, size: int) -> int:
    """At a multiple of the size, which need not be a power of two. The block grows by eights."""
    offset = len(taken) if (free := taken.find(0)) < 0 else free
    offset += -offset % size
    while any(taken[offset : offset + size]):
        offset += size
    taken += bytes(max(-(-(offset + size) // 8) * 8 - len(taken), 0))
    taken[offset : offset + size] = b"\1" * size
    return offset


class Owner:
    """An entity, a fixed type or a reference type.

    Plain values lie in three blocks, one after another: those that all clients see, those the owner sees, and the rest.
    """

    def __init__(self, name: str, declared: Sequence[Property]) -> None:
        self.name, self.slot_count, blocks = name, 0, [bytearray() for _ in _BLOCKS]
        placed = []
        for prop in declared:
            block, place = -1, -1
            if prop.is_here and "Virtual" not in prop.flags:
                if prop.shape.is_plain:
                    block = next(at for at, flag in enumerate(_BLOCKS) if not flag or flag in prop.flags)
                    place = _first_fit(blocks[block], prop.shape.base.size)
                else:
                    place, self.slot_count = self.slot_count, self.slot_count + 1
            placed.append((prop, block, place))
        self.size = sum(map(len, blocks))
        self.properties = {
            prop.name: prop._replace(place=place + sum(map(len, blocks[: max(block, 0)])))
            for prop, block, place in placed
        }

    @cached_property
    def plain_hashes(self) -> struct.Struct:
        """Reads them from the plain block."""
        layout, done = "<", 0
        for place in sorted(p.place for p in self.stored if p.shape.is_plain and p.shape.base.is_hash):
            layout, done = f"{layout}{place - done}xQ", place + 8
        return struct.Struct(layout)

    @cached_property
    def slot_shapes(self) -> list[PropertyShape]:
        return [prop.shape for prop in self.stored if not prop.shape.is_plain]

    @property
    def stored(self) -> list[Property]:
        return [prop for prop in self.properties.values() if prop.place >= 0]


class Schema:
    def __init__(self, side: str, built_ins: BuiltIns, sections: Sections) -> None:
        if unknown := sections.keys() - {"Target", *KINDS}:
            raise BakeError(f"has the unknown section {min(unknown)}")
        self.side, self.sections, self._built_ins = side, sections, built_ins
        self._types = PRIMITIVES | {name: Type(*fields) for name, fields in built_ins.types[side].items()}
        self._layouts = {**built_ins.layouts, **{row[0]: row[2::2] for row in sections.get("ValueType", ())}}
        self._types |= {name: Type("wrapper" if len(own) == 1 else "struct") for name, own in self._layouts.items()}
        self._enums = {enum: dict(members) for enum, members in built_ins.enums.items()}
        for enum, underlying, *pairs in sections.get("Enum", ()):
            self._enums.setdefault(enum, {}).update(zip(pairs[::2], map(int, pairs[1::2]), strict=True))
            self._types |= {enum: Type("enum", PRIMITIVES[underlying].size)} if underlying else {}
        self._declared = {owner: list(records) for owner, records in built_ins.properties.items()}
        self._declare(sections)
        self._rules = {(kind, owner, rest[1]): rest for kind, owner, *rest in self._migrations()}
        self._owners: dict[str, Owner] = {}
        self.strings: dict[int, str] = {0: ""}
        """The name that each hash stands for, as far as any were met."""

    def _migrations(self) -> Iterator[list[str]]:
        """Each with an action."""
        for kind, owner, *rest in (*self._built_ins.migrations, *self.sections.get("MigrationRule", ())):
            acts = self._built_ins.migration_actions and kind in ("Property", "Proto") and rest[0] in _ACTIONS
            yield [kind, owner, *([] if acts else ["Rename"]), *rest]

    def _declare(self, sections: Sections) -> None:
        for name, *flags in sections.get("Entity", ()):
            self._types |= entity_types(name, flags)
            self._declared[name] = list(self._built_ins.implied)
        for (name,) in sections.get("FixedType", ()):
            self._types[name], self._declared[name] = Type("fixed"), []
        added = [
            [holder, "Server", "ident[]", f"{entry}Ids", "CoreProperty", *{"Persistent"}.intersection(flags)]
            for _, holder, _, entry, *flags in sections.get("EntityHolder", ())
        ]
        for owner in self._declared.keys() - self._built_ins.properties.keys():
            self._types[f"{owner}Property"], self._enums[f"{owner}Property"] = Type("enum", 2), {"None": 0}
        for owner, *record in (*added, *sections.get("Property", ())):
            self._declared[owner].append(record)
            self._enums[f"{owner}Property"][record[2].replace(".", "_")] = len(self._declared[owner])
        for name, *rest in sections.get("RefType", ()):
            self._types[name], self._declared[name] = Type("ref"), []
            while rest:
                field, written, count, *rest = rest
                self._declared[name].append(["Common", written, field])
                rest = rest[int(count) :]

    def _base(self, name: str) -> Base:
        if name not in self._types:
            raise BakeError(f"the metadata has a property of the unknown type {name}")
        kind, size = self._types[name]
        if fields := tuple(map(self._base, self._layouts.get(name, ()))):
            size = sum(field.size for field in fields)
        return Base(name, kind, 8 if kind in ("proto", "fixed") else size, fields, self._enums.get(name, {}))

    def _property(self, side: str, written: str, name: str, *words: str) -> Property:
        *key, base = map(self._base, written.removesuffix("[]").split("=>"))
        shape = PropertyShape(key[0] if key else None, base, written.endswith("[]"))
        return Property(name, shape, read_flags(words), side != _LEFT_OUT.get(self.side), -1)

    def owner(self, name: str) -> Owner:
        if name not in self._owners:
            if name not in self._declared:
                raise BakeError(f"{name} has no properties that can be set")
            self._owners[name] = Owner(name, [self._property(*record) for record in self._declared[name]])
        return self._owners[name]

    def type_of_section(self, header: str) -> str | None:
        """`ProtoItem` declares an Item, and a fixed type goes by its own name."""
        kind, name = self._types.get(header, Type("")).kind, header.removeprefix("Proto") or header
        return name if kind == "proto" or self._types.get(name, Type("")).kind == "fixed" else None

    @cached_property
    def headers(self) -> Spellings:
        """Of the sections that declare prototypes."""
        return Spellings(filter(self.type_of_section, [*self._types, *(f"Proto{name}" for name in self._types)]))

    def is_fixed(self, name: str) -> bool:
        return self._types[name].kind == "fixed"

    def current(self, kind: str, owner: str, name: str) -> str:
        """What the migration rules have made of a name."""
        while rule := self._rules.get((kind, owner, name)):
            if rule[0] != "Rename":
                raise BakeError(f"{name} has a MigrationRule to {rule[0].lower()} it, so write what replaced it")
            name = rule[2]
        return name
