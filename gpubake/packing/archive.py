"""Writes one pack, or reads all of one, with the files shared out among threads."""

import mmap
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import NamedTuple, TypeVar

from gpubake.errors import BakeError
from gpubake.formats import fores, zip_pack
from gpubake.formats.pack import Data, Entry, Format, Member
from gpubake.packing.contents import Archive
from gpubake.project.stamps import read_file

_T = TypeVar("_T")
_FORMATS: dict[str, Format] = {"fores": fores, "zip": zip_pack}
_BATCH_BYTES, _FILE_BYTES = 1 << 20, 1024  # the second is what handling a file costs, however small it is


class Inventory(NamedTuple):
    kind: str
    hashes: dict[str, str]
    entries: list[Entry]


def _batches(sized: Iterable[tuple[_T, int]]) -> Iterator[list[_T]]:
    batch, total = [], 0
    for item, size in sized:
        batch.append(item)
        if (total := total + size + _FILE_BYTES) >= _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


def write_archive(archive: Archive, path: Path, pool: Executor, threads: int) -> None:
    kind, options = _FORMATS[archive.path.suffix[1:]], (archive.level, archive.gain)

    def prepare(names: list[str]) -> list[Member]:
        return [kind.prepare(name, read_file(f"{archive.root}/{name}")[0], *options) for name in names]

    def members() -> Iterator[Member]:
        """In order, with only a few batches in memory."""
        ahead = deque[Future[list[Member]]]()
        for names in _batches(archive.sizes.items()):
            ahead.append(pool.submit(prepare, names))
            if len(ahead) > 4 * threads:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()

    with path.open("wb") as file:
        kind.write(file, members(), *options)


def read_data(data: Data, pool: Executor) -> Inventory:
    """Refuses all that the engine would: on mounting the pack, on reading any file of it, or on verifying it."""
    if not (name := {fores.SIGNATURE: "fores", zip_pack.SIGNATURE: "zip"}.get(data[:4])):
        raise BakeError("is neither a .fores pack nor a ZIP")
    kind = _FORMATS[name]

    def check(entries: list[Entry]) -> None:
        for entry in entries:
            kind.read_content(data, entry)

    entries = kind.read_entries(data)
    hashes = pool.submit(kind.check_whole, data)
    list(pool.map(check, _batches((entry, entry.size) for entry in {entry[1:]: entry for entry in entries}.values())))
    return Inventory(name, hashes.result(), entries)


def read_archive(path: Path, pool: Executor) -> Inventory:
    try:
        if not path.stat().st_size:
            raise BakeError("is empty")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return read_data(data, pool)
    except (BakeError, OSError) as error:
        raise BakeError(f"{path}: {getattr(error, 'strerror', error)}") from None
