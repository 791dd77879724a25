"""Renames and removes files, with the patience that Windows needs."""

import os
import time
from collections.abc import Callable

PAUSES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2) if os.name == "nt" else ()
"""Seconds between tries. Windows refuses while any program has the file open, as virus scanners do for a moment."""


def patiently(change: Callable[[], object], path: str | os.PathLike[str]) -> None:
    """Rename or remove the file at `path` by calling `change`, several times if need be."""
    for pause in PAUSES:
        try:
            change()
            return
        except PermissionError:
            time.sleep(pause)
    try:
        change()
    except PermissionError as error:
        hint = "; another program may have it open" if PAUSES else ""
        raise PermissionError(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None


def replace_file(draft: str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """Rename a finished draft to `path`, in one step, whatever file is there."""
    patiently(lambda: os.replace(draft, path), path)
