"""`<output>/.engine`, the tree that the engine's baker writes. Its sweep and its wiping never reach the real one.

The engine goes by dates alone. So what it must bake again is made old, and what is still old afterwards is outdated.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from gpubake.files.stamps import Stat, digest_of, read_file
from gpubake.pipeline.disk import NOT_A_FILE, list_tree, own_folder, pack_of, remove_all, subfolders
from gpubake.pipeline.tree import Tree

_OLD = 315_792_000 * 10**9  # early in 1980, before which FAT has no dates


class Stage:
    def __init__(self, tree: Tree) -> None:
        self._tree, self.root = tree, tree.root / ".engine"
        own_folder(tree.root, self.root.name)

    def files(self) -> dict[str, Stat]:
        return list_tree(str(self.root), subfolders(str(self.root)))[0]

    def digest(self, path: str) -> str:
        """Empty for a file that cannot be read."""
        try:
            return digest_of(read_file(f"{self.root}/{path}")[0])
        except OSError:
            return ""

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            remove_all(f"{self.root}/{path}")

    def remove_links(self) -> None:
        """The engine would follow them."""
        self.remove(entry.name for entry in self.root.iterdir() if entry.is_symlink())
        self.remove(path for path, stat in self.files().items() if stat is NOT_A_FILE)

    def age(self, packs: Collection[str]) -> None:
        for path in self.files():
            if pack_of(path) in packs:
                os.utime(f"{self.root}/{path}", ns=(_OLD, _OLD))

    def still_old(self) -> list[str]:
        return [path for path, stat in self.files().items() if stat[1] == _OLD]

    @contextmanager
    def showing(self, paths: Collection[str], remade: Collection[str]) -> Iterator[list[str]]:
        """Put outputs of the real tree in the stage for a while. Afterwards, the list has those the engine wrote to.

        Those that it may have `remade` are copies, and count only if it made other bytes.
        """
        tree, overwritten = self._tree, list[str]()
        for folder in {path.rpartition("/")[0] for path in paths}:
            os.makedirs(f"{self.root}/{folder}", exist_ok=True)
        try:
            for path in paths:
                with suppress(OSError):
                    if path not in remade:
                        os.link(f"{tree.root}/{path}", f"{self.root}/{path}")
                        continue
                shutil.copy2(f"{tree.root}/{path}", f"{self.root}/{path}")
            yield overwritten
        finally:
            # Linking changes a file's stamp. The journal gets the new one, which spares the next bake reading them all.
            records, restamped = tree.journal.records, {}
            for path in paths:
                with suppress(FileNotFoundError):
                    staged = os.lstat(f"{self.root}/{path}")
                    touched = (staged.st_size, staged.st_mtime_ns) != tree.found[path][:2]
                    if touched and not (path in remade and tree.holds(path, self.digest(path))):
                        overwritten.append(path)
                    os.remove(f"{self.root}/{path}")
                before = tree.found[path]
                tree.restat(path)
                if path in records and records[path].stamp == before[2] and before[:2] == tree.found[path][:2]:
                    restamped[path] = records[path]._replace(stamp=tree.found[path][2])
            tree.journal.commit(restamped)
