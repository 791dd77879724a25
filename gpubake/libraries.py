"""Finds installed libraries and their versions, without importing them.

Asking `importlib.metadata` would take longer than a whole bake with nothing to do.
"""

import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from xxhash import xxh3_64_hexdigest

_DISTRIBUTIONS = {"PIL": "pillow"}  # where the name to install is not the name to import


def folder_of(module: str) -> Path | None:
    """The folder that a top-level module is installed in, such as site-packages. None if it is not installed."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return None
    is_package = spec.submodule_search_locations is not None
    return Path(spec.origin).parents[1 if is_package else 0]


@cache
def _installer_records(folder: Path) -> list[str]:
    """Names such as "pillow-12.0.0.dist-info"."""
    with suppress(OSError):
        return sorted(name.lower() for name in os.listdir(folder) if name.endswith("-info"))
    return []


@cache
def version_of(module: str) -> str:
    """A text that changes whenever a library is upgraded. Empty if it is not installed.

    It has the version that the installer noted, and for a copy without such a note, a digest of the files in which
    libraries state their versions.
    """
    folder = folder_of(module)
    if folder is None:
        return ""
    prefix = f"{_DISTRIBUTIONS.get(module, module)}-"
    records = [name for name in _installer_records(folder) if name.startswith(prefix)]
    stated = b""
    for name in (f"{module}.py", f"{module}/__init__.py", f"{module}/_version.py"):
        with suppress(OSError):
            stated += (folder / name).read_bytes()
    return " ".join([*records, xxh3_64_hexdigest(stated)])
