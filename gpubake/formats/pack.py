"""What the two kinds of resource pack, `.fores` and ZIP, have in common."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from mmap import mmap
from typing import BinaryIO, NamedTuple, Protocol

from gpubake.errors import BakeError
from gpubake.formats.cursor import DEFLATE_RATIO

MAX_FILE = 2**31 - 1

Data = bytes | mmap

_BAD_PATH = re.compile(r"[\\:\0\ud800-\udfff]|/\.{0,2}/")


class Member(NamedTuple):
    """A file on its way into a pack."""

    path: str
    size: int
    check: int  # the format's hash of the content
    stored: bytes
    deflated: bool


class PackEntry(NamedTuple):
    """A file in a pack."""

    path: str
    offset: int
    stored: int
    size: int
    deflated: bool
    check: int


class Format(Protocol):
    """A module. `squeeze`, `unpack` and `hash_each` do nearly all the work, and threads may call them side by side."""

    def squeeze(self, content: bytes, level: int, gain: int) -> tuple[bytes, bool]: ...
    def write(self, file: BinaryIO, members: Iterable[Member], level: int, gain: int) -> None: ...
    def read_entries(self, data: Data) -> list[PackEntry]: ...
    def unpack(self, data: Data, entry: PackEntry) -> bytes: ...
    def hash_each(self, contents: Sequence[bytes], /) -> list[int]: ...
    def check_whole(self, data: Data) -> dict[str, str]: ...


def check_paths(paths: Sequence[str]) -> None:
    for path in paths:
        if _BAD_PATH.search(f"/{path}/"):
            raise BakeError(f"the path {path!r} cannot be in a pack: it must be UTF-8, and plain names without : or \\")
    for before, path in pairwise(paths):
        if path <= before:
            raise BakeError(f"the path {path!r} is there twice, or out of order")


def check_sizes(entry: PackEntry) -> None:
    """Refuse a size before any memory is spent on it."""
    if entry.size > entry.stored * (DEFLATE_RATIO if entry.deflated else 1):
        raise BakeError(f"is damaged: {entry.path} cannot have {entry.size} bytes in {entry.stored}")
    if entry.size > MAX_FILE:
        raise BakeError(f"{entry.path} has {entry.size:,} bytes, past the limit of {MAX_FILE:,}")
