"""Reads a binary file from front to back, and says where it falls short."""

import struct
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import deflate

from gpubake.errors import BakeError

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

DEFLATE_RATIO = 1032
"""The most that Deflate can compress."""

_MAX_INFLATED = 1 << 29


@lru_cache(64)
def _little_endian(layout: str) -> struct.Struct:
    return struct.Struct(f"<{layout}")


def require(condition: object, fault: str) -> None:
    if not condition:
        raise BakeError(f"is damaged: {fault}")


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def skip(self, size: int) -> int:
        """Returns where it was."""
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise BakeError(f"is cut short or damaged: {size} bytes are needed at byte {start} of {len(self.data)}")
        return start

    def take(self, size: int) -> bytes:
        return self.data[self.skip(size) : self.at]

    def read(self, layout: str) -> tuple[Any, ...]:
        """Little-endian fields, as `struct` names them."""
        fields = _little_endian(layout)
        return fields.unpack_from(self.data, self.skip(fields.size))

    def array(self, element: "DTypeLike", count: int) -> "NDArray[Any]":
        import numpy as np

        return np.frombuffer(self.data, element, count, self.skip(np.dtype(element).itemsize * count))

    def inflate(self, size: int) -> bytes:
        """The `size` bytes of the zlib stream that starts here."""
        if size > _MAX_INFLATED:
            raise BakeError(f"claims to unpack to {size:,} bytes, past the limit of {_MAX_INFLATED:,}")
        packed, unpacked = memoryview(self.data)[self.at :], b""
        with suppress(deflate.DeflateError):
            unpacked = deflate.zlib_decompress(packed, size) if 0 < size <= DEFLATE_RATIO * len(packed) else b""
        if len(unpacked) != size:
            raise BakeError(f"is cut short or damaged: the stream at byte {self.at} does not unpack to {size} bytes")
        return bytes(unpacked)

    def count(self) -> int:
        return int.from_bytes(self.data[self.skip(4) : self.at], "little")

    def expect(self, signature: bytes) -> None:
        if not self.data.startswith(signature, self.at):
            raise BakeError(f"lacks the signature {signature.rstrip(bytes(1)).decode()} at byte {self.at}")
        self.at += len(signature)

    def header(self, signature: bytes, *schemas: int) -> int:
        """Read the signature, one of these schemas, and flags that are all 0."""
        self.expect(signature)
        schema, flags = self.read("HH")
        if schema not in schemas or flags:
            raise BakeError(f"is {signature.decode()} of the unknown schema {schema}, with flags {flags}")
        return int(schema)

    def finish(self) -> None:
        require(self.at == len(self.data), f"{len(self.data) - self.at} bytes follow the end at byte {self.at}")

    def pass_over(self, signature: bytes) -> None:
        """Go on to just after the next one."""
        if (found := self.data.find(signature, self.at)) < 0:
            raise BakeError(f"is cut short or damaged: no {signature!r} follows byte {self.at}")
        self.at = found + len(signature)
