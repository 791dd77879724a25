"""Makes a side's package from a finished bake: checks the bake, writes drafts of all packs, and puts them in place.

A *package* is the folder with all the pack files of one side. A *draft* is a pack file under a temporary name. The
*ledger* remembers which pack files gpubake has written, so that no other file is deleted or replaced.
"""

import os
import shutil
from collections.abc import Collection
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.packing.contents import PlannedPack, plan_package, shipped_pack_names
from gpubake.packing.ledger import Ledger, digest_file
from gpubake.packing.writing import StoredFiles, read_back, write_pack
from gpubake.pipeline.output_tree.build_hash import BUILD_HASH_FILE, read_build_hash
from gpubake.pipeline.staleness.finished_bake import FinishedBake, lock_output_tree, require_success
from gpubake.pipeline.staleness.whole_tree import Completeness
from gpubake.project.loading import Project


class Packed(NamedTuple):
    """A pack file that `gpubake.pack` has written."""

    path: Path
    files: int  # how many it holds
    content: int  # the bytes in those files, uncompressed
    size: int  # the bytes in the pack file


class _WrittenPack(NamedTuple):
    """A pack whose draft is written, and the files that the draft must have when it is read back."""

    pack: PlannedPack
    files: StoredFiles


def _draft_path(pack: PlannedPack) -> Path:
    """Where a pack is written first. It lies in the pack's own folder, so that a rename puts it in place."""
    return pack.path.with_name(f".{pack.path.name}.draft")


def _open_finished_bake(
    project: Project, side: str, build_hash: str | None, excused_bakers: Collection[str], closing: ExitStack
) -> FinishedBake:
    """Lock the output tree until `closing` closes. Raises `BakeError` unless its bake is fit for the side's package."""
    pack_names = shipped_pack_names(project, side)
    lock_output_tree(project, closing)
    require_success(project)

    tree = project.output
    if build_hash and read_build_hash(tree / BUILD_HASH_FILE) != os.fsencode(build_hash):
        raise BakeError(f"{tree} was not baked for the build {build_hash}; bake it again first, with that --build-hash")

    bake = FinishedBake(project, closing, Completeness(pack_names, excused_bakers))
    bake.require_current()
    return bake


def _find_twin(pack: PlannedPack, written: list[_WrittenPack]) -> _WrittenPack | None:
    """A pack with the same outputs that is written already. A server's package has most of the client's packs twice."""
    for other in written:
        if other.pack.baked_folder == pack.baked_folder and other.pack.outputs == pack.outputs:
            return other
    return None


def _write_drafts(packs: list[PlannedPack], pool: Executor, thread_count: int) -> list[str]:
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


def _describe(pack: PlannedPack) -> Packed:
    """The totals of a pack whose file is in place."""
    content_bytes = sum(output.size for output in pack.outputs)
    return Packed(pack.path, files=len(pack.outputs), content=content_bytes, size=pack.path.stat().st_size)


def make_package(
    project: Project,
    side: str,
    *,
    folder: Path,
    thread_count: int,
    build_hash: str | None,
    excused_bakers: Collection[str],
) -> list[Packed]:
    """Write a side's pack files into `folder`. None is replaced until all of them have been written and read back.

    build_hash:     the text that names a build of the engine. If it is given, the bake must be marked with it.
    excused_bakers: the names of the bakers that need not have run.

    Raises `BakeError` if the bake is unfinished or out of date, or a pack cannot be written; `ConfigError` if the side,
    the folder or a setting is wrong.
    """
    with ExitStack() as closing:
        try:
            bake = _open_finished_bake(project, side, build_hash, excused_bakers, closing)
            packs = plan_package(bake, side, folder)

            for pack in packs:
                pack.path.parent.mkdir(parents=True, exist_ok=True)
                closing.callback(_draft_path(pack).unlink, missing_ok=True)
            pool = ThreadPoolExecutor(thread_count)
            closing.callback(pool.shutdown, cancel_futures=True)  # the threads end before the drafts are removed
            digests = _write_drafts(packs, pool, thread_count)

            ledger = Ledger(project, side, folder)
            closing.callback(ledger.save)  # also if only some of the packs get into place
            ledger.remove_leftovers(packs)
            for pack, digest in zip(packs, digests, strict=True):
                ledger.put_in_place(_draft_path(pack), digest, pack.path)
            return [_describe(pack) for pack in packs]
        except OSError as error:
            path = error.filename2 or error.filename or folder  # for a rename, `filename2` is the destination
            raise BakeError(f"{path}: {error.strerror}") from None
