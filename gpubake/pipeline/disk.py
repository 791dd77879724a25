"""Listing and clearing folders of outputs. Nothing here follows a link."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import Stat, Status, listing, stat_of

NOT_A_FILE: Stat = (-1, 0, 0)
"""A link, or anything else that is neither file nor folder."""


def is_folder(status: os.stat_result | Status) -> bool:
    """From a status that did not follow links. On Windows, a junction passes for a folder in all but its tag."""
    return stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0) & 0x20000000


def pack_of(path: str) -> str:
    return path.partition("/")[0]


def parents(paths: Iterable[str]) -> set[str]:
    """Every folder above any of them."""
    folders: set[str] = set()
    while paths := {path.rpartition("/")[0] for path in paths} - folders - {""}:
        folders |= paths
    return folders


def list_tree(root: str, tops: list[str]) -> tuple[dict[str, Stat], set[str]]:
    """The files and the folders in those of `root`'s folders that are named, by their paths from `root`."""
    files: dict[str, Stat] = {}
    folders, pending = set(tops), list(tops)
    while pending:
        prefix = f"{pending.pop()}/"
        with listing(f"{root}/{prefix}") as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    files[prefix + entry.name] = stat_of(entry.stat())
                elif is_folder(entry.stat(follow_symlinks=False)):
                    folders.add(prefix + entry.name)
                    pending.append(prefix + entry.name)
                else:
                    files[prefix + entry.name] = NOT_A_FILE
    return files, folders


def subfolders(root: str) -> list[str]:
    with os.scandir(root) as scan:
        return [entry.name for entry in scan if is_folder(entry.stat(follow_symlinks=False))]


def own_folder(root: Path, name: str) -> None:
    """Make sure of a real folder in the output folder, in place of any link or file."""
    path = root / name
    with suppress(FileNotFoundError):
        if is_folder(os.lstat(path)):
            return
        set_aside(path, root, name)
    with suppress(FileExistsError):
        os.mkdir(path)


def remove_all(path: str) -> None:
    with suppress(FileNotFoundError):
        if is_folder(os.lstat(path)):
            import shutil

            shutil.rmtree(path)
        else:
            os.remove(path)
