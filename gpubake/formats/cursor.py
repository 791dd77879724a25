"""Reads a binary file from front to back, and says where it falls short.

NumPy is imported only by `Cursor.read_array`, so that the formats without arrays do not pay for it.
"""

import struct
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import deflate

from gpubake.errors import BakeError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

MAX_DEFLATE_RATIO = 1032
"""The most that Deflate can compress: two bits can stand for a match of 258 bytes."""

_MAX_INFLATED_BYTES = 512 << 20


@lru_cache(64)
def _little_endian(layout: str) -> struct.Struct:
    return struct.Struct(f"<{layout}")


def require(condition: object, fault: str) -> None:
    """Raise `BakeError`, saying that the file is damaged by `fault`, unless the condition holds."""
    if not condition:
        raise BakeError(f"is damaged: {fault}")


class Cursor:
    """A position in a file's bytes, which moves past whatever is read. Reading past the end raises `BakeError`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0  # the offset of the next unread byte; a caller may set it, to seek

    def skip(self, size: int) -> int:
        """Move past `size` bytes, and return the offset of the first of them."""
        start = self.offset
        self.offset = start + size
        if self.offset > len(self.data):
            raise BakeError(self._describe_shortage(start, size))
        return start

    def _describe_shortage(self, start: int, size: int) -> str:
        return f"is cut short or damaged: {size} bytes are needed at byte {start} of {len(self.data)}"

    def take(self, size: int) -> bytes:
        """Read the next `size` bytes, as a copy."""
        start = self.skip(size)
        return self.data[start : self.offset]

    def read(self, layout: str) -> tuple[Any, ...]:
        """Read little-endian fields. `layout` is a format of `struct`, without the sign of its byte order."""
        fields = _little_endian(layout)
        return fields.unpack_from(self.data, self.skip(fields.size))

    def read_u32(self) -> int:
        """Read a little-endian u32, which is how most formats store a count or a length."""
        start = self.skip(4)
        return int.from_bytes(self.data[start : self.offset], "little")

    def read_array(self, element: "DTypeLike", count: int) -> "NDArray[Any]":
        """Read `count` values of the dtype `element`, as a flat array that is a view of the file's bytes."""
        import numpy as np

        start = self.skip(np.dtype(element).itemsize * count)
        return np.frombuffer(self.data, element, count, start)

    def inflate(self, size: int) -> bytes:
        """Unpack the zlib stream that starts at the cursor, which must give exactly `size` bytes. The cursor stays."""
        if size > _MAX_INFLATED_BYTES:
            raise BakeError(f"claims to unpack to {size:,} bytes, past the limit of {_MAX_INFLATED_BYTES:,}")

        packed = memoryview(self.data)[self.offset :]
        unpacked = b""
        if 0 < size <= MAX_DEFLATE_RATIO * len(packed):  # no memory is spent on a size that cannot be true
            with suppress(deflate.DeflateError):
                unpacked = deflate.zlib_decompress(packed, size)
        if len(unpacked) != size:
            raise BakeError(
                f"is cut short or damaged: the stream at byte {self.offset} does not unpack to {size} bytes"
            )
        return bytes(unpacked)

    def expect(self, signature: bytes) -> None:
        """Move past `signature`, or raise `BakeError` if something else comes next."""
        if not self.data.startswith(signature, self.offset):
            name = "".join(filter(str.isprintable, signature.decode()))
            raise BakeError(f"lacks the signature {name} at byte {self.offset}")
        self.offset += len(signature)

    def seek_past(self, signature: bytes) -> None:
        """Search ahead for `signature`, and move to the byte after it. Raises `BakeError` if there is none."""
        start = self.data.find(signature, self.offset)
        if start < 0:
            raise BakeError(f"is cut short or damaged: no {signature!r} follows byte {self.offset}")
        self.offset = start + len(signature)

    def read_schema_header(self, signature: bytes, *schemas: int) -> int:
        """Read the header of one of the engine's model files: `signature`, a u16 schema, and u16 flags.

        Returns the schema. Raises `BakeError` unless it is one of `schemas` and the flags are 0.
        """
        self.expect(signature)
        schema, flags = self.read("HH")
        if schema not in schemas or flags:
            raise BakeError(f"is {signature.decode()} of the unknown schema {schema}, with flags {flags}")
        return int(schema)

    def expect_end(self) -> None:
        """Raise `BakeError` if any bytes are left unread."""
        require(
            self.offset == len(self.data), f"{len(self.data) - self.offset} bytes follow the end at byte {self.offset}"
        )
