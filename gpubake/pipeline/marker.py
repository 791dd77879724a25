"""`Resources.build-hash`, by which the engine knows a tree as complete, and as baked for its own build.

A wrong one makes the engine delete the whole tree. So it is only ever what the caller or the engine's baker gave.
"""

import logging
import os
from pathlib import Path

from gpubake.pipeline.tree import Tree

MARKER = "Resources.build-hash"


def read_marker(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


class Marker:
    """With a hash given, the tree has no marker while it is being baked. That hash waits among the state meanwhile."""

    def __init__(self, tree: Tree, given: str | None) -> None:
        self._tree, self._path, self._waiting = tree, tree.root / MARKER, tree.state / MARKER
        self._given = os.fsencode(given) if given else None
        self._before = read_marker(self._path) or read_marker(self._waiting)
        self._frozen = False
        self.text = os.fsdecode(self._given or self._before or b"")

    def rebuild_reason(self, force: bool) -> str:
        if force:
            return "requested"
        if self._given and self._before not in (None, self._given):
            return "build_hash_changed"
        unmarked = self._given and not self._before
        return "missing_build_hash" if unmarked or not self._tree.journal.records else "incremental"

    def begin(self, partial: bool) -> None:
        """A bake that leaves things out must not pass off what another build baked as this one's."""
        self._frozen = partial and self._before not in (None, self._given)
        if self._given and not self._frozen:
            if read_marker(self._path) == self._given:
                os.replace(self._path, self._waiting)
            else:
                self._tree.settle(self._waiting, self._given)
                self._path.unlink(missing_ok=True)

    def finish(self, engines: bytes | None, partial: bool) -> None:
        """After a bake without failures."""
        if self._given and engines and engines != self._given:
            message = "warning: the engine's baker is of the build %s, not %s; run by itself, it will delete this tree"
            logging.getLogger("gpubake").warning(message, os.fsdecode(engines), self.text)
        if self._given and not self._frozen:
            os.replace(self._waiting, self._path)
        elif engines and not self._given and not (partial and self._before not in (None, engines)):
            self._tree.settle(self._path, engines)
            self._waiting.unlink(missing_ok=True)
            self.text = os.fsdecode(engines)
