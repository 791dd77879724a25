"""The format of a cache entry, which is little-endian:

    16 bytes    XXH3 of the entry's key and of all that follows
    u32         the size of the header
    header      JSON: {"sizes": [[plain, stored], ...], "fields": whatever the entry's maker needs}
    contents    each output in turn, as a raw Deflate stream

The digest reveals an entry that is damaged, half written, or under another's key. So nobody takes a lock.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import deflate
from xxhash import xxh3_128

from gpubake.formats.cursor import MAX_DEFLATE_RATIO

_DIGEST_BYTES = 16
_SIZE_BYTES = 4
_COMPRESSION_LEVEL = 1  # makes sprites a seventh of their size, which counts on a network


class _CompressedOutput(NamedTuple):
    plain_size: int
    stream: memoryview


class CacheEntry:
    """An entry that has passed its check. Making one raises `ValueError` for any other bytes."""

    def __init__(self, key: str, data: bytes) -> None:
        body = memoryview(data)[_DIGEST_BYTES:]
        if _digest(key, [body]) != data[:_DIGEST_BYTES]:
            raise ValueError("it has the wrong digest")
        position = _SIZE_BYTES + int.from_bytes(body[:_SIZE_BYTES], "little")
        self._contents: list[_CompressedOutput] = []
        try:
            header = json.loads(bytes(body[_SIZE_BYTES:position]))
            self.fields: Any = header["fields"]
            for plain_size, stored_size in header["sizes"]:
                stream = body[position : position + stored_size]
                if not 0 <= plain_size <= MAX_DEFLATE_RATIO * len(stream):
                    raise ValueError("it claims an impossible size")
                self._contents.append(_CompressedOutput(plain_size, stream))
                position += stored_size
        except (LookupError, TypeError, RecursionError) as error:
            raise ValueError(error) from None

    def contents(self) -> list[bytes]:
        """Its outputs. Raises `ValueError`."""
        try:
            return [deflate.deflate_decompress(stream, size) if size else b"" for size, stream in self._contents]
        except deflate.DeflateError as error:
            raise ValueError(error) from None


def _digest(key: str, parts: Sequence[bytes | memoryview]) -> bytes:
    hasher = xxh3_128(key.encode())
    for part in parts:
        hasher.update(part)
    return hasher.digest()


def encode_entry(key: str, fields: object, contents: Sequence[bytes]) -> bytes:
    """The entry with these outputs. `fields` is any value that suits JSON."""
    streams = [deflate.deflate_compress(content, _COMPRESSION_LEVEL) for content in contents]
    sizes = [(len(content), len(stream)) for content, stream in zip(contents, streams, strict=True)]
    header = json.dumps({"sizes": sizes, "fields": fields}, separators=(",", ":")).encode()
    parts = [len(header).to_bytes(_SIZE_BYTES, "little"), header, *streams]
    return b"".join([_digest(key, parts), *parts])
