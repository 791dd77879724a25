"""Puts a finished file in its place."""

import os
import time

PAUSES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2) if os.name == "nt" else ()
"""Windows refuses while any program has either file open, as virus scanners and viewers do for a moment."""


def replace_file(draft: str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    for pause in PAUSES:
        try:
            return os.replace(draft, path)
        except PermissionError:
            time.sleep(pause)
    try:
        return os.replace(draft, path)
    except PermissionError as error:
        hint = "; another program may have it open" * bool(PAUSES)
        raise PermissionError(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None
