"""The sweep, which takes out of the output tree what a clean bake would not have put there.

A path is `<Pack>/<path>`. Only a file that is just as the journal records it is deleted. Any other may be somebody's
work. If gpubake *owns* the pack folders, which means that they are for outputs alone, such a file is *set aside*: moved
out of its pack, with a word to the user. Otherwise it is left where it is.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from gpubake.pipeline.output_tree.disk import ancestors_of, pack_of, parent_of
from gpubake.pipeline.output_tree.tree import ENGINE_CACHE, OutputTree

_PRIVATE = re.compile(r"/[.~]|/_[^/]*/")  # what the engine's own sweep spares, such as .gitkeep


def _pair_by_letter_case(present: Collection[str], wanted: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each present path that differs from a missing wanted one in letter case alone, with that wanted one."""
    missing = {path.lower(): path for path in wanted.difference(present)}
    if not missing:
        return
    for path in sorted(set(present) - wanted):
        if path.lower() in missing:
            yield path, missing.pop(path.lower())


def _repair_case_of_folders(tree: OutputTree, expected: set[str], kept: set[str]) -> None:
    """Rename folders to the letter case of the `expected` outputs, from the top down.

    Where the disk tells cases apart, both spellings can be in use. Then a folder with a `kept` file stays as it is.
    """
    wanted = ancestors_of(expected)
    in_use = ancestors_of(kept)
    deepest = max((folder.count("/") for folder in wanted - tree.folders), default=-1)
    for depth in range(deepest + 1):
        wanted_at_depth = {folder for folder in wanted if folder.count("/") == depth}
        for old, new in list(_pair_by_letter_case(tree.folders, wanted_at_depth)):
            if parent_of(old) != parent_of(new):
                continue
            disk_ignores_case = (tree.root / new).exists()
            if disk_ignores_case or old not in in_use:
                with tree.attempt("renamed"):
                    tree.rename(old, new)


def _repair_case_of_files(tree: OutputTree, expected: set[str], kept: set[str]) -> None:
    """Rename outputs to the `expected` letter case. Where the disk ignores it, a write would keep the old name."""
    records = tree.journal.records
    for old, new in list(_pair_by_letter_case(tree.files, expected)):
        is_output = tree.is_as_recorded(old, records.get(old) or records.get(new)) or tree.was_written_by_engine(old)
        disk_ignores_case = (tree.root / new).exists()
        if disk_ignores_case or (is_output and old not in kept):
            with tree.attempt("renamed"):
                tree.rename(old, new)


def _discard(tree: OutputTree, paths: Collection[str]) -> None:
    """Remove outputs, their records, and the folders inside packs that this leaves empty. Other files are set aside."""
    records = tree.journal.records
    forgotten = []
    for path in paths:
        with tree.attempt("removed"):
            if path in tree.files and tree.is_as_recorded(path, records.get(path)):
                tree.remove(path)
            elif path in tree.files and tree.state.owns_pack_folders:
                tree.set_aside(path)
            if path in records:
                forgotten.append(path)
    tree.journal.commit({}, forget=forgotten)
    for folder in sorted(ancestors_of(paths) & tree.folders, reverse=True):
        if "/" in folder:
            tree.remove_if_empty(folder)


def sweep(tree: OutputTree, expected: set[str], bakers_not_run: Mapping[str, set[str]]) -> None:
    """Leave only the `expected` outputs, and those of the bakers that have not run.

    `bakers_not_run` has the names of those bakers, for each of the project's packs. A file that the journal does not
    know is kept if its pack has such a baker, which may have made it, or if gpubake does not own the pack folders.
    """
    records = tree.journal.records
    owns_pack_folders = tree.state.owns_pack_folders

    def is_kept(path: str) -> bool:
        bakers = bakers_not_run.get(pack_of(path), set())
        if path in records:
            return not bakers.isdisjoint(records[path].bakers)
        return bool(bakers or not owns_pack_folders or _PRIVATE.search(path))

    unexpected = tree.files.keys() - expected
    if unexpected:
        kept = set(filter(is_kept, unexpected))
        _repair_case_of_folders(tree, expected, kept)
        _repair_case_of_files(tree, expected, kept)
        unexpected = tree.files.keys() - expected

    unwanted_files = [path for path in sorted(unexpected) if not is_kept(path)]
    unwanted_records = [
        path
        for path in records.keys() - expected
        if path not in tree.files and pack_of(path) in tree.claimed_packs and not is_kept(path)
    ]
    _discard(tree, unwanted_files + unwanted_records)

    if owns_pack_folders:
        maybe_empty = tree.folders - ancestors_of(tree.files)
    else:
        maybe_empty = tree.folders & ancestors_of(unwanted_files)
    pack_folders = bakers_not_run.keys() - {ENGINE_CACHE}
    for folder in sorted(maybe_empty - pack_folders, reverse=True):
        if not _PRIVATE.search(f"{folder}/"):
            tree.remove_if_empty(folder)


def keep_as_last_good(tree: OutputTree, paths: Iterable[str]) -> None:
    """Mark the outputs of jobs that failed. They stay, but are stale, hidden from later bakers, and never packed."""
    records = tree.journal.records
    unmarked = (path for path in paths if path in records and not records[path].has_failed)
    tree.journal.commit({path: records[path]._replace(has_failed=True) for path in unmarked})
