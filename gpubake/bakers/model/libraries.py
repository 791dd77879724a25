"""Finds the libraries that read and reorder meshes, without importing them."""

from importlib.util import find_spec
from pathlib import Path

MISSING = {
    "ufbx": "ufbx is not installed: use Python 3.13, for which it has wheels, or pip install ufbx==0.0.5 with a C "
    "compiler at hand",
    "meshopt": "meshopt is not installed: pip install meshopt",
}


def folder_of(name: str) -> Path | None:
    """The one that it is installed in."""
    spec = find_spec(name)
    return Path(spec.origin).parents[1] if spec and spec.origin else None


def version_of(name: str) -> str:
    """Asking `importlib.metadata` would take longer than a whole bake with nothing to do."""
    folder = folder_of(name)
    return " ".join(path.stem for path in folder.glob(f"{name}-*.dist-info")) if folder else ""
