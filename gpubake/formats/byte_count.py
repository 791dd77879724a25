"""Counts one byte in a text. `bytes.count` takes ten times as long, and holds the GIL."""

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer


def count_byte(data: bytes, character: str) -> int:
    """How often an ASCII character occurs."""
    return _count_byte(data, len(data), ord(character))


@Loop
def _count_byte(data: Uint8Pointer, size: int, byte: int) -> int:
    count = 0
    for offset in range(size):
        count += data[offset] == byte
    return count
