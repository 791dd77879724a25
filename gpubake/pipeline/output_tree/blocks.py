"""Plain data in checked blocks, of which the files of gpubake's state are made.

    u32 version | u64 size | u64 XXH3 of the body | the body: a pickle of lists, tuples, dicts, strings and numbers

All is little-endian. JSON took three times as long to read.
"""

import io
import pickle
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from xxhash import xxh3_64_intdigest

_HEADER = struct.Struct("<IQQ")
_PICKLE_PROTOCOL = 5


class CheckedBlock(NamedTuple):
    """One block that has passed its check."""

    version: int
    data: Any
    end: int  # the offset after it


class _PlainUnpickler(pickle.Unpickler):
    """An unpickler that can import nothing, so that a file from elsewhere can run nothing."""

    def find_class(self, module: str, name: str) -> NoReturn:
        """Refuse every class and function."""
        raise pickle.UnpicklingError(name)


def encode_block(version: int, data: object) -> bytes:
    """One block. `data` may hold no named tuple, nor any other class."""
    body = pickle.dumps(data, _PICKLE_PROTOCOL)
    return _HEADER.pack(version, len(body), xxh3_64_intdigest(body)) + body


def read_blocks(content: bytes) -> Iterator[CheckedBlock]:
    """Yield the blocks of a file, up to the first that is torn or damaged."""
    offset = 0
    while offset + _HEADER.size <= len(content):
        version, size, digest = _HEADER.unpack_from(content, offset)
        start = offset + _HEADER.size
        offset = start + size
        body = content[start:offset]
        if xxh3_64_intdigest(body) != digest:
            return
        try:
            data = _PlainUnpickler(io.BytesIO(body)).load()
        except pickle.UnpicklingError:
            return
        yield CheckedBlock(version, data, offset)
