"""Reads a binary file from front to back, and says where it falls short."""

import struct
from typing import Any

from gpubake.errors import BakeError


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise BakeError(f"is cut short or damaged: {size} bytes are needed at byte {start} of {len(self.data)}")
        return self.data[start : self.at]

    def read(self, layout: str) -> tuple[Any, ...]:
        """Little-endian fields, as `struct` names them."""
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def count(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def expect(self, signature: bytes) -> None:
        if not self.data.startswith(signature, self.at):
            raise BakeError(f"lacks the signature {signature.rstrip(bytes(1)).decode()} at byte {self.at}")
        self.at += len(signature)

    def pass_over(self, signature: bytes) -> None:
        """Go on to just after the next one."""
        if (found := self.data.find(signature, self.at)) < 0:
            raise BakeError(f"is cut short or damaged: no {signature!r} follows byte {self.at}")
        self.at = found + len(signature)
