"""The staging tree, `<output>/.engine`, which the engine's baker writes in place of the real output tree.

That baker deletes files that it does not expect, and at times its whole tree. Here that cannot harm gpubake's outputs.
Those that it needs to read are *shown* to it: linked or copied into the staging tree for the length of a run.

The engine's baker goes by dates alone. So what it must bake again is *aged*: given a date far in the past. What still
has that date after a run was not baked again, and is outdated.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from gpubake.files.stamps import FileStat, digest_of, read_file
from gpubake.pipeline.output_tree.disk import (
    NOT_A_FILE,
    ensure_real_folder,
    list_tree,
    pack_of,
    parent_of,
    remove_all,
    subfolders,
)
from gpubake.pipeline.output_tree.tree import OutputTree

_AGED_DATE = 315_792_000 * 10**9  # in nanoseconds: early in 1980, before which FAT has no dates


class StagingTree:
    """The staging tree of one output tree. A path is `<Pack>/<path>` in either."""

    def __init__(self, tree: OutputTree, folder: str = ".engine") -> None:
        self._tree = tree
        self.root = tree.root / folder
        ensure_real_folder(tree.root, folder)

    def files(self) -> dict[str, FileStat]:
        """List the files in the staging tree's folders, by path, as they are now."""
        return list_tree(str(self.root), subfolders(str(self.root))).files

    def digest(self, path: str) -> str:
        """The digest of a staged file. Empty if it cannot be read."""
        try:
            return digest_of(read_file(f"{self.root}/{path}"))
        except OSError:
            return ""

    def remove(self, paths: Iterable[str]) -> None:
        """Remove staged files, or whole folders."""
        for path in paths:
            remove_all(f"{self.root}/{path}")

    def replace_all(self, contents: Mapping[str, bytes]) -> None:
        """Empty the staging tree, and write these files into it, by their paths."""
        self.remove(os.listdir(self.root))
        self.write(contents)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write some files, by their paths."""
        for path, content in contents.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content)

    def remove_links(self) -> None:
        """Remove every link, since the engine's baker would follow it."""
        self.remove(entry.name for entry in self.root.iterdir() if entry.is_symlink())
        self.remove(path for path, stat in self.files().items() if stat is NOT_A_FILE)

    def age(self, packs: Collection[str], spared: Collection[str] = ()) -> None:
        """Make the engine's baker take every staged file of some packs for stale, but for the `spared` paths."""
        for path in self.files():
            if pack_of(path) in packs and path not in spared:
                os.utime(f"{self.root}/{path}", ns=(_AGED_DATE, _AGED_DATE))

    def still_aged(self) -> list[str]:
        """The files that were aged, and have not been written since."""
        return [path for path, stat in self.files().items() if stat.modified == _AGED_DATE]

    def _show(self, path: str, as_copy: bool) -> None:
        """Put a real output into the staging tree: as a hard link, or as a copy if `as_copy` or if linking fails."""
        real = f"{self._tree.root}/{path}"
        staged = f"{self.root}/{path}"
        if not as_copy:
            with suppress(OSError):
                os.link(real, staged)
                return
        shutil.copy2(real, staged)

    def _take_back(self, path: str, may_be_remade: bool) -> bool:
        """Remove an output that was shown. Returns whether the engine's baker has put other bytes there."""
        staged = f"{self.root}/{path}"
        real_stat = self._tree.files[path]
        try:
            status = os.lstat(staged)
        except FileNotFoundError:
            return False
        was_written = status.st_size != real_stat.size or status.st_mtime_ns != real_stat.modified
        differs = was_written and not (may_be_remade and self._tree.has_content(path, self.digest(path)))
        os.remove(staged)
        return differs

    def _restamp(self, paths: Iterable[str]) -> None:
        """Give the journal the stamps that linking has changed, which spares the next bake reading those outputs."""
        tree = self._tree
        restamped = {}
        for path in paths:
            before = tree.files[path]
            tree.refresh_stat(path)
            after = tree.files[path]
            record = tree.journal.records.get(path)
            is_untouched = after.size == before.size and after.modified == before.modified
            if record and record.stamp == before.stamp and is_untouched:
                restamped[path] = record._replace(stamp=after.stamp)
        tree.journal.commit(restamped)

    @contextmanager
    def showing(self, paths: Collection[str], may_be_remade: Collection[str]) -> Iterator[list[str]]:
        """A context in which the real outputs at `paths` are in the staging tree too, for the engine's baker to read.

        The context gives a list, and on leaving fills it with the paths that the engine's baker has overwritten. A path
        in `may_be_remade` is shown as a copy, and counts as overwritten only if its bytes have changed.
        """
        overwritten: list[str] = []
        for folder in set(map(parent_of, paths)):
            os.makedirs(f"{self.root}/{folder}", exist_ok=True)
        try:
            for path in paths:
                self._show(path, as_copy=path in may_be_remade)
            yield overwritten
        finally:
            for path in paths:
                if self._take_back(path, path in may_be_remade):
                    overwritten.append(path)
            self._restamp(paths)
