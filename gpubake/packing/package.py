"""Makes a side's package from a finished bake: checks the bake, writes drafts of all packs, and puts them in place.

A *package* is the folder with all the pack files of one side. A *draft* is a pack file under a temporary name. The
*ledger* remembers which pack files gpubake has written, so that no other file is deleted or replaced.
"""

import os
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.packing.contents import PlannedPack, plan_package, shipped_pack_names
from gpubake.packing.ledger import Ledger
from gpubake.packing.receipt import Packed, Receipt
from gpubake.pipeline.output_tree.build_hash import BUILD_HASH_FILE, read_build_hash
from gpubake.pipeline.staleness.finished_bake import FinishedBake, lock_output_tree, require_success
from gpubake.pipeline.staleness.whole_tree import Completeness
from gpubake.project.loading import Project


def _lock_finished_bake(project: Project, build_hash: str | None, closing: ExitStack) -> None:
    """Lock the output tree until `closing` closes. Raises `BakeError` if its bake failed, or is of another build."""
    lock_output_tree(project, closing)
    require_success(project)
    tree = project.output
    if build_hash and read_build_hash(tree / BUILD_HASH_FILE) != os.fsencode(build_hash):
        raise BakeError(f"{tree} was not baked for the build {build_hash}; bake it again first, with that --build-hash")


def _describe(pack: PlannedPack, was_written: bool) -> Packed:
    """The totals of a pack whose file is in place."""
    content_bytes = sum(output.size for output in pack.outputs)
    return Packed(pack.path, len(pack.outputs), content_bytes, pack.path.stat().st_size, was_written)


def _update_package(bake: FinishedBake, side: str, folder: Path, thread_count: int) -> list[Packed]:
    """Write the pack files that are stale, and take out those that the side no longer gets."""
    packs = plan_package(bake, side, folder)
    ledger = Ledger(bake.project, side, folder)
    stale_packs = [pack for pack in packs if not ledger.is_current(pack)]
    with ExitStack() as closing:
        drafts = []
        if stale_packs:
            from gpubake.packing.drafts import write_drafts  # slow to import

            drafts = write_drafts(stale_packs, thread_count, closing)
        closing.callback(ledger.save)  # also if only some of the packs get into place
        ledger.remove_leftovers(packs)
        for draft in drafts:
            ledger.put_in_place(draft.path, draft.digest, draft.pack)
    written_paths = {pack.path for pack in stale_packs}
    return [_describe(pack, pack.path in written_paths) for pack in packs]


def make_package(
    project: Project,
    side: str,
    *,
    folder: Path,
    thread_count: int,
    build_hash: str | None,
    excused_bakers: Collection[str],
) -> list[Packed]:
    """Write a side's stale pack files into `folder`. None is replaced until all have been written and read back.

    build_hash:     the text that names a build of the engine. If it is given, the bake must be marked with it.
    excused_bakers: the names of the bakers that need not have run.

    Raises `BakeError` if the bake is unfinished or out of date, or a pack cannot be written; `ConfigError` if the side,
    the folder or a setting is wrong.
    """
    pack_names = shipped_pack_names(project, side)
    with ExitStack() as closing:
        try:
            _lock_finished_bake(project, build_hash, closing)
            receipt = Receipt(project, side, folder, excused_bakers)
            packs = receipt.packs_if_unchanged()
            if packs is None:
                bake = FinishedBake(project, closing, Completeness(pack_names, excused_bakers))
                bake.require_current()
                packs = _update_package(bake, side, folder, thread_count)
                receipt.save(bake.plan.assignments.native_classes, packs)
            return packs
        except OSError as error:
            path = error.filename2 or error.filename or folder  # for a rename, `filename2` is the destination
            raise BakeError(f"{path}: {error.strerror}") from None
