"""What the two formats of resource pack, `.fores` and ZIP, have in common: their records, interface and checks."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from mmap import mmap
from typing import BinaryIO, NamedTuple, Protocol

from gpubake.errors import BakeError
from gpubake.formats.cursor import MAX_DEFLATE_RATIO

MAX_FILE_BYTES = 2**31 - 1
"""The most bytes that one file in a pack can have."""

PackBytes = bytes | mmap
"""The bytes of a whole pack, in memory or mapped from its file."""

# Searched in "/path/". It finds a forbidden character, a surrogate (which stands for a byte that is not UTF-8), or a
# component that is empty, "." or "..".
_BAD_PATH = re.compile(r"[\\:\0\ud800-\udfff]|/\.{0,2}/")


class StoredContent(NamedTuple):
    """A file's content in the form that a pack stores."""

    data: bytes
    deflated: bool


class PackMember(NamedTuple):
    """A file on its way into a pack."""

    path: str
    size: int  # of the content, in bytes
    file_hash: int  # the format's hash of the content
    stored: bytes  # the content as the pack will store it
    deflated: bool


class PackEntry(NamedTuple):
    """A file in a pack, as the pack's catalog describes it."""

    path: str
    offset: int  # of its stored bytes, from the start of the pack
    stored_size: int  # how many bytes are stored there
    size: int  # of the content, in bytes
    deflated: bool
    file_hash: int  # the format's hash of the content


class PackFormat(Protocol):
    """The functions that the modules `fores` and `zip_pack` both have. Those that read raise `BakeError` for damage.

    `compress`, `unpack` and `hash_each` do nearly all the work, and threads may call them side by side.
    """

    def hash_each(self, contents: Sequence[bytes], /) -> list[int]:
        """The hash by which the format checks a file, for each of these contents."""

    def compress(self, content: bytes, level: int, min_gain_percent: int) -> StoredContent:
        """Compress a file at a Deflate `level`.

        A format may leave the file as it is, unless more than `min_gain_percent` of its size would be saved.
        """

    def write(self, file: BinaryIO, members: Iterable[PackMember], level: int, min_gain_percent: int) -> None:
        """Write a pack to an empty, seekable file. `members` come in the order of their paths.

        They are compressed already. `level` and `min_gain_percent` are for the catalog, if the format compresses it.
        """

    def read_entries(self, data: PackBytes) -> list[PackEntry]:
        """List a pack's files in the order of their paths, without unpacking them."""

    def unpack(self, data: PackBytes, entry: PackEntry) -> bytes:
        """The content of one file of a pack."""

    def check_whole(self, data: PackBytes) -> dict[str, str]:
        """Check the hash of the whole pack, if the format has one. Returns the pack's hashes in hex, by name."""


def check_paths(paths: Sequence[str]) -> None:
    """Raise `BakeError` unless these paths can be in a pack, and are distinct and sorted."""
    for path in paths:
        if _BAD_PATH.search(f"/{path}/"):
            raise BakeError(f"the path {path!r} cannot be in a pack: it must be UTF-8, and plain names without : or \\")
    for previous_path, path in pairwise(paths):
        if path <= previous_path:
            raise BakeError(f"the path {path!r} is there twice, or out of order")


def check_entry_size(entry: PackEntry) -> None:
    """Raise `BakeError` if an entry claims an impossible or excessive size, before any memory is spent on it."""
    largest_possible = entry.stored_size * MAX_DEFLATE_RATIO if entry.deflated else entry.stored_size
    if entry.size > largest_possible:
        raise BakeError(f"is damaged: {entry.path} cannot have {entry.size} bytes in {entry.stored_size}")
    if entry.size > MAX_FILE_BYTES:
        raise BakeError(f"{entry.path} has {entry.size:,} bytes, past the limit of {MAX_FILE_BYTES:,}")
