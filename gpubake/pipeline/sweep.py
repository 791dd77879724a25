"""Takes out of the tree what a clean bake would not have put there."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from gpubake.pipeline.disk import pack_of, parents
from gpubake.pipeline.recipe import FAILED
from gpubake.pipeline.tree import ENGINE_CACHE, Tree

_PRIVATE = re.compile(r"/[.~]|/_[^/]*/")  # what the engine's own sweep spares, such as .gitkeep


def _miscased(present: Collection[str], wanted: set[str]) -> Iterator[tuple[str, str]]:
    """Each path that is there under another letter case than the one wanted, with that one."""
    missing = {path.lower(): path for path in wanted.difference(present)}
    for path in sorted(set(present) - wanted) if missing else ():
        if path.lower() in missing:
            yield path, missing.pop(path.lower())


def _repair_case(tree: Tree, expected: set[str], kept: set[str]) -> None:
    """Where the disk ignores letter case, writing under the new name would leave the old one. Folders go first.

    Where it does not, both spellings can be in use, and a folder with a file that is `kept` stays as it is.
    """
    folders, in_use = parents(expected), parents(kept)
    for depth in range(max((folder.count("/") for folder in folders - tree.folders), default=-1) + 1):
        for old, new in list(_miscased(tree.folders, {folder for folder in folders if folder.count("/") == depth})):
            if old.rpartition("/")[0] == new.rpartition("/")[0] and (old not in in_use or (tree.root / new).exists()):
                with tree.attempt("renamed"):
                    tree.rename(old, new)
    records = tree.journal.records
    for old, new in list(_miscased(tree.found, expected)):
        is_baked = tree.is_ours(old, records.get(old) or records.get(new)) or tree.is_the_engines(old)
        if (is_baked and old not in kept) or (tree.root / new).exists():
            with tree.attempt("renamed"):
                tree.rename(old, new)


def sweep(tree: Tree, expected: set[str], waiting: Mapping[str, set[str]]) -> None:
    """Leave only the `expected` outputs, and those of the bakers that have not run, which are `waiting`, by pack.

    A file that the journal does not know may be of such a baker too. Outside a bake tree, it is never touched.
    """
    records, nobody = tree.journal.records, set[str]()
    is_bake_tree = tree.memory.is_bake_tree

    def is_kept(path: str) -> bool:
        bakers = waiting.get(pack_of(path), nobody)
        if path in records:
            return not bakers.isdisjoint(records[path].baker.split())
        return bool(bakers or not is_bake_tree or _PRIVATE.search(path))

    if strays := tree.found.keys() - expected:
        _repair_case(tree, expected, set(filter(is_kept, strays)))
        strays = tree.found.keys() - expected
    gone = [path for path in sorted(strays) if not is_kept(path)]
    lost = (path for path in records.keys() - expected if path not in tree.found and not is_kept(path))
    _discard(tree, gone + [path for path in lost if pack_of(path) in tree.claimed])
    emptied = tree.folders - parents(tree.found) if is_bake_tree else parents(gone) & tree.folders
    for folder in sorted(emptied - (waiting.keys() - {ENGINE_CACHE}), reverse=True):
        if not _PRIVATE.search(f"{folder}/"):
            tree.remove_if_empty(folder)


def _discard(tree: Tree, paths: Collection[str]) -> None:
    """Remove outputs, their records, and the folders inside packs that this leaves empty. Other files are set aside."""
    records = tree.journal.records
    forgotten: dict[str, None] = {}
    for path in paths:
        with tree.attempt("removed"):
            if path in tree.found and tree.is_ours(path, records.get(path)):
                tree.remove(path)
            elif path in tree.found and tree.memory.is_bake_tree:
                tree.displace(path)
            if path in records:
                forgotten[path] = None
    tree.journal.commit(forgotten)
    for folder in sorted(parents(paths) & tree.folders, reverse=True):
        if "/" in folder:
            tree.remove_if_empty(folder)


def keep_as_last_good(tree: Tree, paths: Iterable[str]) -> None:
    """Of the outputs of jobs that failed. They stay, but are stale, hidden from later bakers, and never packed."""
    records = tree.journal.records
    marked = {path: records[path]._replace(recipe=FAILED) for path in paths if path in records}
    tree.journal.commit({path: record for path, record in marked.items() if record != records[path]})
