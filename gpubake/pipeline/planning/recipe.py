"""A baker's recipe: all that decides its outputs besides their dependencies.

That is its code, the libraries and compilers that it uses, the engine profile, and the settings that it has read. The
journal keeps a recipe as the text of a JSON object, whose keys are worded for `--explain`.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

import gpubake.cpu_fallback
import gpubake.kernels
from gpubake.bakers.base import Baker
from gpubake.files.stamps import digest_of, read_file
from gpubake.libraries import version_of
from gpubake.project.settings import Settings
from gpubake.version import __version__


def _read_code(folders: Iterable[str]) -> Iterator[bytes]:
    """Yield the content of every module in some packages' folders, in a fixed order."""
    for folder in folders:
        for parent, subfolders, names in os.walk(folder):
            subfolders[:] = sorted(name for name in subfolders if name != "__pycache__" and name.isidentifier())
            for name in sorted(names):
                if name.endswith((".py", ".so", ".pyd")):
                    yield read_file(f"{parent}/{name}")


@cache
def _digest_of_code(package: str) -> str:
    """A digest of all of a top-level package or module, so that no change in it can leave an old output."""
    module = sys.modules[package]
    if package == "gpubake":  # in a checkout two of its packages lie beside it, and the walk does not follow links
        folders = [module.__path__[0], gpubake.cpu_fallback.__path__[0], gpubake.kernels.__path__[0]]
        return digest_of(b"".join(_read_code(folders)))
    if hasattr(module, "__path__"):
        return digest_of(b"".join(_read_code(module.__path__)))
    path = Path(getattr(module, "__file__", None) or "")
    return digest_of(path.read_bytes()) if path.is_file() else ""


class Recipe:
    """The recipe of one baker."""

    def __init__(self, baker: Baker, settings: Settings) -> None:
        """`settings` is the copy that this baker alone reads from."""
        self.baker = baker
        self._settings = settings

    @cached_property
    def _fixed_part(self) -> dict[str, object]:
        baker = self.baker
        profile = self._settings.profile
        package = type(baker).__module__.partition(".")[0]
        return {
            **baker.tools(),
            **{name: version_of(name) for name in ("numpy", "numba", "llvmlite")},
            "Python": [sys.version_info.major, sys.version_info.minor],
            "gpubake": [__version__, _digest_of_code("gpubake")],
            "the baker's version": [baker.version, baker.order, _digest_of_code(package)],
            "the engine profile": [profile.name, *profile.limits] if baker.follows_profile else None,
        }

    def text(self) -> str:
        """The recipe with the settings that have been read so far.

        A baker that reads a setting while it bakes records a recipe that the next plan never has. So it always runs.
        """
        return json.dumps(self._fixed_part | self._settings.values_read, sort_keys=True)


def describe_recipe_change(old: str, new: str) -> str:
    """What differs between the texts of two recipes, as a phrase for `--explain`."""
    before = json.loads(old)
    after = json.loads(new)
    changed = [key for key in after | before if before.get(key) != after.get(key)]
    if "gpubake" in changed:  # another version has other keys too
        return "gpubake changed"
    return f"{' and '.join(changed)} changed"
