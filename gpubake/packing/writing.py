"""Writes one pack file, which is the `.fores` or `.zip` archive of a pack's outputs, and reads it back.

Threads read, compress and hash the outputs a batch at a time, while the calling thread writes the finished batches in
order. So the pack's bytes do not depend on the number of threads.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of, read_file
from gpubake.formats.pack import PackBytes, PackEntry, PackFormat, PackMember
from gpubake.packing.batches import split_into_batches
from gpubake.packing.contents import PlannedPack, ShippedOutput
from gpubake.packing.reading import FORMAT_BY_EXTENSION, map_pack_file

_BATCHES_AHEAD_PER_THREAD = 2  # enough to keep the threads busy, with only a few batches in memory


class StoredFile(NamedTuple):
    """What is compared, for one file of a pack, between writing the pack and reading it back."""

    size: int  # of the content, in bytes
    file_hash: int  # the format's hash of the content
    stored_digest: str  # a digest of the bytes that the pack stores, which may be compressed


StoredFiles = dict[str, StoredFile]
"""The files of a pack, by their paths in it."""


def _format_of(pack: PlannedPack) -> PackFormat:
    return FORMAT_BY_EXTENSION[pack.path.suffix.removeprefix(".")]


def _read_output(pack: PlannedPack, output: ShippedOutput) -> bytes:
    """The content of an output. Raises `BakeError` if it was edited since it was baked."""
    content = read_file(f"{pack.baked_folder}/{output.path}")  # joining as a `Path` is slow for many small files
    if digest_of(content) != output.digest:
        raise BakeError(f"{pack.baked_folder / output.path}: is not what gpubake wrote; bake the project again first")
    return content


def _prepare_batch(pack: PlannedPack, outputs: list[ShippedOutput], written: StoredFiles) -> list[PackMember]:
    """Read, compress and hash some outputs, and note each of them in `written`. It runs on a thread of the pool."""
    pack_format = _format_of(pack)
    contents = [_read_output(pack, output) for output in outputs]
    file_hashes = pack_format.hash_each(contents)

    members = []
    for output, content, file_hash in zip(outputs, contents, file_hashes, strict=True):
        stored = pack_format.compress(content, pack.level, pack.min_gain_percent)
        members.append(PackMember(output.path, len(content), file_hash, stored.data, stored.deflated))
        written[output.path] = StoredFile(len(content), file_hash, digest_of(stored.data))
    return members


def write_pack(pack: PlannedPack, draft: Path, pool: Executor, thread_count: int) -> StoredFiles:
    """Write a pack to the file `draft`, with the `thread_count` threads of `pool`.

    Returns the size and hashes of each file that was stored, for `read_back` to check the draft against.

    Raises `BakeError` if an output is not as it was baked, and `OSError` if a file cannot be read or written.
    """
    written: StoredFiles = {}

    def members_in_order() -> Iterator[PackMember]:
        pending = deque[Future[list[PackMember]]]()
        for outputs in split_into_batches(pack.outputs, size_of=lambda output: output.size):
            pending.append(pool.submit(_prepare_batch, pack, outputs, written))
            if len(pending) > _BATCHES_AHEAD_PER_THREAD * thread_count:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()

    with draft.open("wb") as file:
        _format_of(pack).write(file, members_in_order(), pack.level, pack.min_gain_percent)
    return written


def _read_back_batch(pack_format: PackFormat, data: PackBytes, entries: list[PackEntry]) -> StoredFiles:
    """Unpack some files of a pack, and describe them as they are found. It runs on a thread of the pool."""
    found = {}
    for entry in entries:
        content = pack_format.unpack(data, entry)
        stored_bytes = data[entry.offset : entry.offset + entry.stored_size]
        found[entry.path] = StoredFile(len(content), entry.file_hash, digest_of(stored_bytes))
    return found


def read_back(pack: PlannedPack, draft: Path, pool: Executor, written: StoredFiles) -> None:
    """Raise `BakeError` unless the file `draft` stores exactly the files that were `written`, and each unpacks.

    The format's hashes are slow, so they are not worked out again. The digests of the stored bytes stand in for them.
    """
    pack_format = _format_of(pack)
    with map_pack_file(draft) as data:
        batches = split_into_batches(pack_format.read_entries(data), size_of=lambda entry: entry.size)
        found: StoredFiles = {}
        for found_in_batch in pool.map(partial(_read_back_batch, pack_format, data), batches):
            found.update(found_in_batch)
        if found != written:
            raise BakeError("does not read back as it was written")
