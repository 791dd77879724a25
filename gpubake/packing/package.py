"""Puts a baked tree into the resource packs that one of the game's programs loads."""

import os
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.packing.archive import Written, read_back, write_archive
from gpubake.packing.contents import PackArchive, plan_archives, shipped_packs
from gpubake.packing.ledger import Ledger, digest_file
from gpubake.pipeline.output_tree.build_hash import BUILD_HASH_FILE, read_build_hash
from gpubake.pipeline.staleness.finished_bake import FinishedBake, lock_output_tree, require_success
from gpubake.pipeline.staleness.whole_tree import Completeness
from gpubake.project.loading import Project


class Packed(NamedTuple):
    path: Path
    files: int
    content: int  # bytes in those files
    size: int


def _draft_of(archive: PackArchive) -> Path:
    return archive.path.with_name(f".{archive.path.name}.draft")


def _hold_finished_bake(
    project: Project, side: str, build_hash: str | None, skip: Collection[str], closing: ExitStack
) -> FinishedBake:
    packs = shipped_packs(project, side)
    lock_output_tree(project, closing)
    require_success(project)
    tree = project.output
    if build_hash and read_build_hash(tree / BUILD_HASH_FILE) != os.fsencode(build_hash):
        raise BakeError(f"{tree} was not baked for the build {build_hash}; bake it again first, with that --build-hash")
    finished = FinishedBake(project, closing, Completeness(packs, skip))
    finished.require_current()
    return finished


def make_packs(
    project: Project, side: str, folder: Path, threads: int, build_hash: str | None, skip: Collection[str]
) -> list[Packed]:
    """No pack is replaced until all of them have been written and read back."""
    with ExitStack() as closing:
        try:
            finished = _hold_finished_bake(project, side, build_hash, skip, closing)
            archives, done = plan_archives(finished, side, folder), dict[object, tuple[Path, Written]]()
            for archive in archives:
                archive.path.parent.mkdir(parents=True, exist_ok=True)
                closing.callback(_draft_of(archive).unlink, missing_ok=True)
            pool = ThreadPoolExecutor(threads)
            closing.callback(pool.shutdown, cancel_futures=True)
            digests = []
            for archive in archives:
                draft, key = _draft_of(archive), (archive.root, *archive.sizes)
                if key in done:  # a server has most of the client's packs twice
                    shutil.copyfile(done[key][0], draft)
                else:
                    done[key] = draft, write_archive(archive, draft, pool, threads)
                digests.append(pool.submit(digest_file, draft))
                read_back(archive, draft, pool, done[key][1])
            ledger = Ledger(project, side, folder)
            closing.callback(ledger.save)
            ledger.remove_stale(archives)
            for archive, digest in zip(archives, digests, strict=True):
                ledger.put(_draft_of(archive), digest.result(), archive.path)
            return [Packed(a.path, len(a.sizes), sum(a.sizes.values()), a.path.stat().st_size) for a in archives]
        except OSError as error:
            raise BakeError(f"{error.filename2 or error.filename or folder}: {error.strerror}") from None
