"""Puts a baked tree into the resource packs that one of the game's programs loads."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError
from gpubake.packing.archive import Written, read_back, write_archive
from gpubake.packing.contents import Archive, plan_archives
from gpubake.pipeline.marker import MARKER, read_marker
from gpubake.pipeline.readiness import Finished, hold_tree, require_success
from gpubake.project.model import Project
from gpubake.replacing import replace_file


class Packed(NamedTuple):
    path: Path
    files: int
    content: int  # bytes in those files
    size: int


def _draft_of(archive: Archive) -> Path:
    return archive.path.with_name(f".{archive.path.name}.draft")


def _hold_finished_bake(project: Project, build_hash: str | None, closing: ExitStack) -> None:
    hold_tree(project, closing)
    is_ours, tree = require_success(project), project.output
    if build_hash and read_marker(tree / MARKER) != os.fsencode(build_hash):
        raise BakeError(f"{tree} was not baked for the build {build_hash}; bake it again first, with that --build-hash")
    with suppress(ConfigError):  # a machine that only packs need not have the sources
        if is_ours:
            Finished(project, closing).require_current(with_settings=False)


def make_packs(project: Project, side: str, folder: Path, threads: int, build_hash: str | None) -> list[Packed]:
    """No pack is replaced until all of them have been written and read back."""
    with ExitStack() as closing:
        try:
            _hold_finished_bake(project, build_hash, closing)
            archives, done = plan_archives(project, side, folder), dict[object, tuple[Path, Written]]()
            for archive in archives:
                archive.path.parent.mkdir(parents=True, exist_ok=True)
                closing.callback(_draft_of(archive).unlink, missing_ok=True)
            pool = ThreadPoolExecutor(threads)
            closing.callback(pool.shutdown, cancel_futures=True)
            for archive in archives:
                draft, key = _draft_of(archive), (archive.root, *archive.sizes)
                if key in done:  # a server has most of the client's packs twice
                    shutil.copyfile(done[key][0], draft)
                else:
                    done[key] = draft, write_archive(archive, draft, pool, threads)
                read_back(archive, draft, pool, done[key][1])
            for archive in archives:
                replace_file(_draft_of(archive), archive.path)
            return [Packed(a.path, len(a.sizes), sum(a.sizes.values()), a.path.stat().st_size) for a in archives]
        except OSError as error:
            raise BakeError(f"{error.filename2 or error.filename or folder}: {error.strerror}") from None
