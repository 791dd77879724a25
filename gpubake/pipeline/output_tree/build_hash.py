"""The file `Resources.build-hash`, by which the engine knows an output tree as complete, and as baked for its build.

A wrong hash makes the engine delete the whole tree. So the file only ever holds what the caller or the engine's baker
gave. While it must not be seen, it lies in gpubake's state folder:

    Resources.build-hash --begin, if a hash is given--> pending  --finish--> Resources.build-hash
    Resources.build-hash --withhold, after a failure--> withheld --finish--> Resources.build-hash
"""

import logging
import os
from pathlib import Path

from gpubake.files.replacing import replace_file
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.request import BakeRequest

BUILD_HASH_FILE = "Resources.build-hash"


def read_build_hash(path: Path) -> bytes | None:
    """The content of a build hash file. None if it is not there."""
    return path.read_bytes() if path.is_file() else None


class BuildHash:
    """An output tree's build hash during one bake, and whether that bake is a full rebuild."""

    def __init__(self, tree: OutputTree, request: BakeRequest, is_partial: bool) -> None:
        """`is_partial` says that the bake leaves out some bakers or files."""
        self.is_partial = is_partial
        self._tree = tree
        self._path = tree.root / BUILD_HASH_FILE
        self._pending = tree.state_folder / BUILD_HASH_FILE
        self._withheld = tree.state_folder / f"withheld-{BUILD_HASH_FILE}"
        self._given = os.fsencode(request.build_hash) if request.build_hash else None
        self._before = read_build_hash(self._path) or read_build_hash(self._pending) or read_build_hash(self._withheld)
        self.text = os.fsdecode(self._given or self._before or b"")  # for the report

        self.rebuild_reason = "incremental"  # in the report's words
        self.why_forced: str | None = None  # why every job must run, stale or not, for `--explain`
        if request.force:
            self.rebuild_reason = "requested"
            self.why_forced = "the bake is forced"
        elif not tree.journal.records:  # every job is stale anyway
            self.rebuild_reason = "missing_build_hash"

        # No native output depends on the hash. Those of the engine depend on its baker, which is compared by itself.
        has_changed = self._given and self._before not in (None, self._given)
        self.previous_text = os.fsdecode(self._before or b"") if has_changed else None  # for the report

    def _may_become(self, build_hash: bytes) -> bool:
        """Whether the tree may get a hash. A partial bake must not pass off what another build baked as this one's."""
        return not self.is_partial or self._before in (None, build_hash)

    def begin(self) -> None:
        """Before the first change to the tree: if a hash is given, hide the file, so that a kill leaves none."""
        if not self._given or not self._may_become(self._given):
            return
        if read_build_hash(self._path) == self._given:
            replace_file(self._path, self._pending)
        else:
            self._tree.write_if_changed(self._pending, self._given)
            self._path.unlink(missing_ok=True)

    def withhold(self) -> None:
        """After a bake in which a source failed: hide the file until all is well again."""
        if self._path.is_file():
            replace_file(self._path, self._withheld)

    def finish(self, engines_hash: bytes | None) -> None:
        """After a bake without failures: put the file in place. `engines_hash` is from the engine's baker, if any."""
        if self._given:
            if engines_hash and engines_hash != self._given:
                logging.getLogger("gpubake").warning(
                    "warning: the engine's baker is of the build %s, not %s; run by itself, it will delete this tree",
                    os.fsdecode(engines_hash),
                    self.text,
                )
            if self._may_become(self._given):
                replace_file(self._pending, self._path)
        elif engines_hash and self._may_become(engines_hash):
            self._tree.write_if_changed(self._path, engines_hash)
            self._pending.unlink(missing_ok=True)
            self.text = os.fsdecode(engines_hash)

        if self._withheld.is_file():
            if self._path.exists() or self._pending.exists():
                self._withheld.unlink()
            else:
                replace_file(self._withheld, self._path)
