"""Writes one pack, or reads all of one, with the files shared out among threads."""

import mmap
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of, read_file
from gpubake.formats import fores, zip_pack
from gpubake.formats.pack import PackBytes, PackEntry, PackFormat, PackMember
from gpubake.packing.contents import PackArchive

_T = TypeVar("_T")
_FORMATS: dict[str, PackFormat] = {"fores": fores, "zip": zip_pack}
_BATCH_BYTES = 1 << 21, 1 << 24
_FILE_BYTES = 2048  # what handling a file costs, however small it is

Written = dict[str, tuple[int, int, str]]
"""By path, a file's size, the pack's hash of it, and the digest of its stored bytes."""


class Inventory(NamedTuple):
    kind: str
    hashes: dict[str, str]
    entries: list[PackEntry]


def _batches(sized: Iterable[tuple[_T, int]]) -> Iterator[list[_T]]:
    """Four times as large as their largest file, since four are hashed side by side; but within `_BATCH_BYTES`."""
    (least, most), batch, total, largest = _BATCH_BYTES, [], 0, 0
    for item, size in sized:
        batch.append(item)
        total, largest = total + size + _FILE_BYTES, max(largest, size)
        if total >= min(max(4 * largest, least), most):
            yield batch
            batch, total, largest = [], 0, 0
    yield batch


def write_archive(archive: PackArchive, path: Path, pool: Executor, threads: int) -> Written:
    kind, options = _FORMATS[archive.path.suffix[1:]], (archive.level, archive.gain)
    written: Written = {}

    def prepare(names: list[str]) -> list[PackMember]:
        contents = [read_file(f"{archive.root}/{name}") for name in names]
        for name, content in zip(names, contents, strict=True):
            if digest_of(content) != archive.digests[name]:
                raise BakeError(f"{archive.root / name}: is not what gpubake wrote; bake the project again first")
        squeezed, checks = [kind.compress(content, *options) for content in contents], kind.hash_each(contents)
        members = [PackMember(names[at], len(contents[at]), checks[at], *squeezed[at]) for at in range(len(names))]
        written.update((member.path, (member.size, member.file_hash, digest_of(member.stored))) for member in members)
        return members

    def members() -> Iterator[PackMember]:
        """In order, with only a few batches in memory."""
        ahead = deque[Future[list[PackMember]]]()
        for names in _batches(archive.sizes.items()):
            ahead.append(pool.submit(prepare, names))
            if len(ahead) > 2 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()

    with path.open("wb") as file:
        kind.write(file, members(), *options)
    return written


def _check_files(kind: PackFormat, data: PackBytes, entries: list[PackEntry]) -> None:
    for entry, check in zip(entries, kind.hash_each([kind.unpack(data, entry) for entry in entries]), strict=True):
        if check != entry.file_hash:
            raise BakeError(f"is damaged: {entry.path} does not match its hash")


def read_data(data: PackBytes, pool: Executor) -> Inventory:
    """Refuses all that the engine would: on mounting the pack, on reading any file of it, or on verifying it."""
    if not (name := {fores.SIGNATURE: "fores", zip_pack.SIGNATURE: "zip"}.get(data[:4])):
        raise BakeError("is neither a .fores pack nor a ZIP")
    kind = _FORMATS[name]
    entries, hashes = kind.read_entries(data), pool.submit(kind.check_whole, data)
    distinct = {entry[1:]: entry for entry in entries}.values()  # entries may share their bytes
    list(pool.map(partial(_check_files, kind, data), _batches((entry, entry.size) for entry in distinct)))
    return Inventory(name, hashes.result(), entries)


@contextmanager
def _mapped(path: Path) -> Iterator[PackBytes]:
    try:
        if not path.stat().st_size:
            raise BakeError("is empty")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except (BakeError, OSError) as error:
        raise BakeError(f"{path}: {getattr(error, 'strerror', error)}") from None


def read_archive(path: Path, pool: Executor) -> Inventory:
    with _mapped(path) as data:
        return read_data(data, pool)


def read_back(archive: PackArchive, path: Path, pool: Executor, written: Written) -> None:
    """Every file must be stored as it was written, and unpack with the right checksum."""
    kind = _FORMATS[archive.path.suffix[1:]]
    with _mapped(path) as data:

        def look(entries: list[PackEntry]) -> Written:
            return {
                e.path: (len(kind.unpack(data, e)), e.file_hash, digest_of(data[e.offset : e.offset + e.stored_size]))
                for e in entries
            }

        parts = pool.map(look, _batches((entry, entry.size) for entry in kind.read_entries(data)))
        if {name: found for part in parts for name, found in part.items()} != written:
            raise BakeError("does not read back as it was written")
