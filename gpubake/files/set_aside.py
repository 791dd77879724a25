"""Sets aside a file that is in gpubake's way, and that may be somebody's only copy."""

import logging
import os
from itertools import count
from pathlib import Path

DISPLACED = ".displaced"


def _is_copy(path: Path, place: Path) -> bool:
    from filecmp import cmp

    is_plain = not path.is_symlink() and not place.is_symlink()
    return is_plain and cmp(path, place, shallow=False)


def _move(path: Path, folder: Path, name: str) -> Path:
    """Move `path` to the first free `<folder>/<number>/<name>`, and return that place.

    If one of the taken places has the same bytes, `path` is deleted instead, and that place is returned.
    """
    from shutil import move

    folder.mkdir(exist_ok=True)
    for number in count(1):
        place = folder / str(number) / name
        if os.path.lexists(place):
            if _is_copy(path, place):
                path.unlink()
                break
            continue
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):  # an earlier file has the name of one of these folders
            continue
        if place.parent.stat().st_dev == path.parent.stat().st_dev:
            os.rename(path, place)
        else:
            move(path, place)
        break
    return place


def set_aside(path: Path, root: Path, name: str) -> None:
    """Move a file or link to `<root>/.displaced/<number>/<name>`, with the first free number, and log a warning.

    `name` is a relative path, which may have folders. A file with the same name and bytes is kept only once.
    """
    place = _move(path, root / DISPLACED, name)
    message = "warning: %s is not known to be gpubake's work, so it was set aside; it is now %s"
    logging.getLogger("gpubake").warning(message, path, place)
