"""`Resources.build-hash`, by which the engine knows a tree as complete, and as baked for its own build.

A wrong one makes the engine delete the whole tree. So it is only ever what the caller or the engine's baker gave.
"""

import logging
import os
from pathlib import Path

from gpubake.files.replacing import replace_file
from gpubake.pipeline.request import Request
from gpubake.pipeline.tree import Tree

MARKER = "Resources.build-hash"


def read_marker(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


class Marker:
    """With a hash given, the tree has no marker while it is being baked. That hash waits among the state meanwhile."""

    def __init__(self, tree: Tree, request: Request, partial: bool) -> None:
        self._tree, self._path, self._waiting = tree, tree.root / MARKER, tree.state / MARKER
        self._withheld = tree.state / f"withheld-{MARKER}"
        self._given = os.fsencode(request.build_hash) if request.build_hash else None
        self._before = read_marker(self._path) or read_marker(self._waiting) or read_marker(self._withheld)
        self.partial = partial  # some bakers or files are left out
        self.text = os.fsdecode(self._given or self._before or b"")

        self.reason = "incremental"  # as the report has it
        self.forced: str | None = None  # why every job must run, stale or not
        if request.force:
            self.reason, self.forced = "requested", "the bake is forced"
        elif self._given and self._before not in (None, self._given):
            self.reason, self.forced = "build_hash_changed", "the build hash changed"
        elif not tree.journal.records:  # every job is stale anyway
            self.reason = "missing_build_hash"
        elif self._given and not self._before:
            self.reason, self.forced = "missing_build_hash", "the tree has no build hash"

    def _may_become(self, build_hash: bytes) -> bool:
        """A bake that leaves things out must not pass off what another build baked as this one's."""
        return not self.partial or self._before in (None, build_hash)

    def begin(self) -> None:
        if self._given and self._may_become(self._given):
            if read_marker(self._path) == self._given:
                replace_file(self._path, self._waiting)
            else:
                self._tree.settle(self._waiting, self._given)
                self._path.unlink(missing_ok=True)

    def withhold(self) -> None:
        """After a bake in which a source failed. The marker comes back when all is well again."""
        if self._path.is_file():
            replace_file(self._path, self._withheld)

    def finish(self, engines: bytes | None) -> None:
        """After a bake without failures. `engines` is the hash of the engine's baker, if that took part."""
        if self._given and engines and engines != self._given:
            message = "warning: the engine's baker is of the build %s, not %s; run by itself, it will delete this tree"
            logging.getLogger("gpubake").warning(message, os.fsdecode(engines), self.text)
        if self._given and self._may_become(self._given):
            replace_file(self._waiting, self._path)
        elif engines and not self._given and self._may_become(engines):
            self._tree.settle(self._path, engines)
            self._waiting.unlink(missing_ok=True)
            self.text = os.fsdecode(engines)
        if self._withheld.is_file():
            if self._path.exists() or self._waiting.exists():
                self._withheld.unlink()
            else:
                replace_file(self._withheld, self._path)
