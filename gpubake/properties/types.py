"""The types that a property can have, and the hashes that stand for names."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from gpubake.formats.coded_text import to_bytes
from gpubake.formats.string_hash import string_hash

CODES = {
    "int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B", "uint16": "H", "uint32": "I",
    "float32": "f", "float64": "d",
}  # fmt: skip
"""As `struct` has them. The engine reads no uint64."""


class Base(NamedTuple):
    """`kind` is that of `metadata.types.Type`."""

    name: str
    kind: str
    size: int  # 0 if it varies
    fields: tuple["Base", ...] = ()  # of a value type
    members: Mapping[str, int] = {}  # of an enum

    @property
    def alignment(self) -> int:
        return min(self.size & -self.size, 8) if self.size else 8 if self.kind == "ref" else 4

    @property
    def is_hash(self) -> bool:
        return self.kind in ("hstring", "proto", "fixed")

    @property
    def is_hex(self) -> bool:
        """Two int16."""
        return len(self.fields) == 2 and self.fields[0].name == self.fields[1].name == "int16"

    @property
    def target(self) -> str:
        """The type of the prototypes that it refers to, if it does."""
        return self.name if self.kind == "fixed" else self.name.removeprefix("Proto") if self.kind == "proto" else ""


class PropertyShape(NamedTuple):
    """T, T[], K=>T or K=>T[]."""

    key: Base | None
    base: Base
    is_list: bool

    @property
    def is_single(self) -> bool:
        return not (self.key or self.is_list)

    @property
    def is_plain(self) -> bool:
        return self.is_single and self.base.kind not in ("string", "ref")

    @property
    def alignment(self) -> int:
        if self.is_single and self.base.kind == "string":
            return 1
        return max(self.base.alignment, self.key.alignment, 4 * self.is_list) if self.key else self.base.alignment


@lru_cache(1 << 17)
def hash_of(name: str) -> int:
    return string_hash(to_bytes(name))
