"""Keeps a reader or a writer of files inside one folder, even where a path goes up or passes through a link."""

import os
from pathlib import Path

from gpubake.errors import BakeError

OUTSIDE_MESSAGE = "lies outside the project, where the panel neither reads nor writes; use the command line for it"


def lies_inside(path: Path, folder: Path) -> bool:
    """Whether `path`, which need not exist, is under `folder` once all links are followed."""
    # A path of another drive or machine is refused as it is written, since following it would contact that machine.
    drive = os.path.normcase(Path(os.path.abspath(path)).drive)
    real_folder = Path(os.path.realpath(folder))
    if drive not in (os.path.normcase(real_folder.drive), os.path.normcase(Path(os.path.abspath(folder)).drive)):
        return False
    return Path(os.path.realpath(path)).is_relative_to(real_folder)


def require_inside(path: Path, folder: Path) -> None:
    """Raise `BakeError`, which names `path`, unless it `lies_inside` the folder."""
    if not lies_inside(path, folder):
        raise BakeError(f"{path}: {OUTSIDE_MESSAGE}")
