"""Writes pack files under temporary names, as *drafts*, and reads them back."""

import shutil
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from gpubake.packing.contents import PlannedPack
from gpubake.packing.ledger import digest_file
from gpubake.packing.writing import StoredFiles, read_back, write_pack


class Draft(NamedTuple):
    """A pack file that is ready to be put in place."""

    pack: PlannedPack
    path: Path
    digest: str


class _WrittenPack(NamedTuple):
    """A pack whose draft is written, and the files that the draft must have when it is read back."""

    pack: PlannedPack
    files: StoredFiles


def _draft_path(pack: PlannedPack) -> Path:
    """Where a pack is written first. It lies in the pack's own folder, so that a rename puts it in place."""
    return pack.path.with_name(f".{pack.path.name}.draft")


def _find_twin(pack: PlannedPack, written: list[_WrittenPack]) -> _WrittenPack | None:
    """A pack with the same outputs that is written already. A server's package has most of the client's packs twice."""
    for other in written:
        if other.pack.baked_folder == pack.baked_folder and other.pack.outputs == pack.outputs:
            return other
    return None


def _write_all(packs: list[PlannedPack], pool: Executor, thread_count: int) -> list[str]:
    """Write the draft of each pack, and read it back. Returns the drafts' digests, in the same order."""
    written: list[_WrittenPack] = []
    digests = []
    for pack in packs:
        draft = _draft_path(pack)
        twin = _find_twin(pack, written)
        if twin:
            shutil.copyfile(_draft_path(twin.pack), draft)
            files = twin.files
        else:
            files = write_pack(pack, draft, pool, thread_count)
            written.append(_WrittenPack(pack, files))
        digests.append(pool.submit(digest_file, draft))
        read_back(pack, draft, pool, files)
    return [digest.result() for digest in digests]


def write_drafts(packs: list[PlannedPack], thread_count: int, closing: ExitStack) -> list[Draft]:
    """Write and check the draft of each pack. Those that are still there when `closing` closes are removed."""
    for pack in packs:
        pack.path.parent.mkdir(parents=True, exist_ok=True)
        closing.callback(_draft_path(pack).unlink, missing_ok=True)
    pool = ThreadPoolExecutor(thread_count)
    closing.callback(pool.shutdown, cancel_futures=True)  # the threads end before the drafts are removed
    digests = _write_all(packs, pool, thread_count)
    return [Draft(pack, _draft_path(pack), digest) for pack, digest in zip(packs, digests, strict=True)]
