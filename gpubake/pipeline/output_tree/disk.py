"""Lists and clears folders of outputs. Nothing here follows a link, which could lead to a user's files.

A path in an output tree is `<Pack>/<path>`, with forward slashes.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import NO_STAMP, FileStat, FileStatus, list_folder, output_stat

NOT_A_FILE = FileStat(size=-1, modified=0, stamp=NO_STAMP)
"""Stands for a link, or anything else that is neither file nor folder. No file has its size."""

_NAME_SURROGATE = 0x20000000  # the bit in a reparse tag by which Windows marks a link or a junction


class TreeListing(NamedTuple):
    """What some folders hold, at any depth."""

    files: dict[str, FileStat]
    folders: set[str]


def is_folder(status: os.stat_result | FileStatus) -> bool:
    """Whether a status that did not follow links is a real folder's. A junction passes for one in all but its tag."""
    is_junction = getattr(status, "st_reparse_tag", 0) & _NAME_SURROGATE
    return stat.S_ISDIR(status.st_mode) and not is_junction


def pack_of(path: str) -> str:
    """The first folder of a path in an output tree."""
    return path.partition("/")[0]


def parent_of(path: str) -> str:
    """The folder that holds a path in an output tree. Empty for the root."""
    return path.rpartition("/")[0]


def ancestors_of(paths: Iterable[str]) -> set[str]:
    """Every folder above any of the paths, but for the root."""
    ancestors: set[str] = set()
    while paths := set(map(parent_of, paths)) - ancestors - {""}:
        ancestors |= paths
    return ancestors


def list_tree(root: str, top_folders: list[str]) -> TreeListing:
    """List the named folders of `root` with all that they hold. Paths start from `root`."""
    files: dict[str, FileStat] = {}
    folders = set(top_folders)
    pending = list(top_folders)
    while pending:
        prefix = f"{pending.pop()}/"
        with list_folder(f"{root}/{prefix}") as entries:
            for entry in entries:
                path = prefix + entry.name
                if entry.is_file(follow_symlinks=False):
                    files[path] = output_stat(entry.stat())
                elif is_folder(entry.stat(follow_symlinks=False)):
                    folders.add(path)
                    pending.append(path)
                else:
                    files[path] = NOT_A_FILE
    return TreeListing(files, folders)


def subfolders(root: str) -> list[str]:
    """The names of the real folders directly inside `root`."""
    with os.scandir(root) as entries:
        return [entry.name for entry in entries if is_folder(entry.stat(follow_symlinks=False))]


def ensure_real_folder(root: Path, name: str) -> None:
    """Make the folder `root / name`, unless it is there. A link or a file in its place goes to `.displaced`."""
    path = root / name
    with suppress(FileNotFoundError):
        if is_folder(os.lstat(path)):
            return
        set_aside(path, root, name)
    with suppress(FileExistsError):
        os.mkdir(path)


def remove_all(path: str) -> None:
    """Remove a file, a link, or a folder with all that it holds. It need not be there."""
    with suppress(FileNotFoundError):
        if is_folder(os.lstat(path)):
            import shutil  # slow to import, and seldom needed

            shutil.rmtree(path)
        else:
            os.remove(path)
