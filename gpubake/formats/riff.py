"""RIFF, the container of a WAV file. It is little-endian.

    header       "RIFF", u32 size of the rest, "WAVE"
    each chunk   four letters of name, u32 size of the body, the body, and a byte of padding if that size is odd

This is apart from `wav` so that a sound can be checked without importing NumPy.
"""

import struct
from collections.abc import Iterator

_HEADER_BYTES = 12
_CHUNK_HEADER = struct.Struct("<4sI")


def is_wav(data: bytes) -> bool:
    """Whether a file starts with the header of a WAV."""
    return data.startswith(b"RIFF") and data.startswith(b"WAVE", 8)


def walk_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's name, the offset of its body, and the size that it claims, which may pass the file's end."""
    offset = _HEADER_BYTES
    while offset + _CHUNK_HEADER.size <= len(data):
        name, size = _CHUNK_HEADER.unpack_from(data, offset)
        body_offset = offset + _CHUNK_HEADER.size
        yield name, body_offset, size
        offset = body_offset + size + size % 2
