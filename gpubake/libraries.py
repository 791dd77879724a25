"""Finds installed libraries and their versions, without importing them.

Asking `importlib.metadata` would take longer than a whole bake with nothing to do.
"""

import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from xxhash import xxh3_64_hexdigest

_DISTRIBUTION_BY_MODULE = {"PIL": "pillow"}  # where the name to install is not the name to import


def folder_of(module: str) -> Path | None:
    """The folder that a top-level module is installed in, such as site-packages. None if it is not installed."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return None
    parent = Path(spec.origin).parent
    is_package = spec.submodule_search_locations is not None  # its origin is then the `__init__.py` inside it
    return parent.parent if is_package else parent


@cache
def _installer_records(folder: Path) -> list[str]:
    """The names of the records that installers have left in a folder, such as "pillow-12.0.0.dist-info"."""
    try:
        return sorted(name.lower() for name in os.listdir(folder) if name.endswith("-info"))
    except OSError:
        return []


def _digest_of_version_files(folder: Path, module: str) -> str:
    """A digest of the files in which a library that is installed in `folder` is likely to state its version."""
    content = b""
    for name in (f"{module}.py", f"{module}/__init__.py", f"{module}/_version.py"):
        with suppress(OSError):
            content += (folder / name).read_bytes()
    return xxh3_64_hexdigest(content)


@cache
def version_of(module: str) -> str:
    """A text that changes whenever the library with this top-level module is upgraded. Empty if it is not installed.

    The text names the installer's record, which has the version, and is the same on every system. For a library that
    was copied into place without an installer, it is a digest.
    """
    folder = folder_of(module)
    if folder is None:
        return ""
    distribution = _DISTRIBUTION_BY_MODULE.get(module, module)
    prefix = f"{distribution}-"
    records = [name for name in _installer_records(folder) if name.startswith(prefix)]
    return " ".join(records) or _digest_of_version_files(folder, module)
