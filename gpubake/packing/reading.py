"""Reads a whole pack file of either format, and checks every file in it, on several threads."""

import mmap
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats import fores, zip_pack
from gpubake.formats.pack import PackBytes, PackEntry, PackFormat
from gpubake.packing.batches import split_into_batches

FORMAT_BY_EXTENSION: dict[str, PackFormat] = {"fores": fores, "zip": zip_pack}

_EXTENSION_BY_SIGNATURE = {fores.SIGNATURE: "fores", zip_pack.SIGNATURE: "zip"}
_SIGNATURE_BYTES = 4


class PackInventory(NamedTuple):
    """What a sound pack file holds."""

    format_name: str  # its format: "fores" or "zip"
    hashes: dict[str, str]  # those of the whole pack, in hex, by name
    entries: list[PackEntry]  # its files, in the order of their paths


@contextmanager
def map_pack_file(path: Path) -> Iterator[PackBytes]:
    """A context that maps a pack file into memory, and gives its bytes.

    A `BakeError` or `OSError`, from here or from inside the context, is raised as a `BakeError` that names the file.
    """
    try:
        if path.stat().st_size == 0:  # which cannot be mapped
            raise BakeError("is empty")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except BakeError as error:
        raise BakeError(f"{path}: {error}") from None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


def _without_shared_bytes(entries: list[PackEntry]) -> list[PackEntry]:
    """One of each group of entries that differ only in their paths, so that no bytes are unpacked twice."""
    entry_by_content = {
        (entry.offset, entry.stored_size, entry.size, entry.deflated, entry.file_hash): entry for entry in entries
    }
    return list(entry_by_content.values())


def _check_files(pack_format: PackFormat, data: PackBytes, entries: list[PackEntry]) -> None:
    """Unpack some files of a pack. Raises `BakeError` unless each has the hash that its entry states."""
    contents = [pack_format.unpack(data, entry) for entry in entries]
    for entry, file_hash in zip(entries, pack_format.hash_each(contents), strict=True):
        if file_hash != entry.file_hash:
            raise BakeError(f"is damaged: {entry.path} does not match its hash")


def read_pack_bytes(data: PackBytes, pool: Executor) -> PackInventory:
    """Check the bytes of a pack file on the threads of `pool`, and list what it holds.

    Raises `BakeError` for all that the engine would refuse: on mounting the pack, on reading any file of it, or on
    verifying it.
    """
    extension = _EXTENSION_BY_SIGNATURE.get(data[:_SIGNATURE_BYTES])
    if extension is None:
        raise BakeError("is neither a .fores pack nor a ZIP")
    pack_format = FORMAT_BY_EXTENSION[extension]

    entries = pack_format.read_entries(data)
    whole_pack_hashes = pool.submit(pack_format.check_whole, data)
    batches = split_into_batches(_without_shared_bytes(entries), size_of=lambda entry: entry.size)
    checks = pool.map(partial(_check_files, pack_format, data), batches)
    list(checks)  # waits for all of them, and raises the first error
    return PackInventory(extension, whole_pack_hashes.result(), entries)


def read_pack_file(path: Path, pool: Executor) -> PackInventory:
    """Check the pack file at `path`, and list what it holds. Raises `BakeError` if it is damaged or cannot be read."""
    with map_pack_file(path) as data:
        return read_pack_bytes(data, pool)
