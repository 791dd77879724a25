"""All that decides a baker's outputs besides their sources: its code and tools, the engine profile, its settings."""

import json
import os
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

import gpubake
import gpubake.cpu_fallback
import gpubake.kernels
from gpubake.bakers.base import Baker
from gpubake.files.stamps import digest_of, read_file
from gpubake.libraries import version_of
from gpubake.project.settings import Settings

FAILED = "failed"
"""In a record, in place of the recipe: the output's job has failed since, so the output is only the last good one."""


def _sources_in(folder: str) -> Iterator[bytes]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "__pycache__" and name.isidentifier())
        for name in sorted(names):
            if name.endswith((".py", ".so", ".pyd")):
                yield read_file(f"{parent}/{name}")[0]


@cache
def _code_of(package: str) -> str:
    """A digest of all of a top-level package or module, so that no change can leave an old output."""
    module = sys.modules[package]
    folders = getattr(module, "__path__", None)
    if module is gpubake:  # in a checkout, two of its packages lie beside it
        folders = [own.__path__[0] for own in (gpubake, gpubake.cpu_fallback, gpubake.kernels)]
    if folders is not None:
        return digest_of(b"".join(source for folder in folders for source in _sources_in(folder)))
    path = Path(getattr(module, "__file__", None) or "")
    return digest_of(path.read_bytes()) if path.is_file() else ""


class Recipe:
    def __init__(self, baker: Baker, settings: Settings) -> None:
        self._baker, self._settings = baker, settings

    @cached_property
    def _fixed(self) -> dict[str, object]:
        baker, profile = self._baker, self._settings.profile
        package = type(baker).__module__.partition(".")[0]
        return {
            **baker.tools(),
            **{name: version_of(name) for name in ("numpy", "numba", "llvmlite")},
            "Python": [*sys.version_info[:2]],
            "gpubake": [gpubake.__version__, _code_of("gpubake")],
            "the baker's version": [baker.version, baker.order, _code_of(package)],
            "the engine profile": [profile.name, *profile.limits] if baker.follows_profile else None,
        }

    def text(self) -> str:
        """As of now: a baker that reads a setting while it bakes never matches, and so is never stale."""
        return json.dumps(self._fixed | self._settings.reads, sort_keys=True)


def difference(old: str, new: str) -> str:
    """Of two recipes' texts, for `--explain`."""
    if old == FAILED:
        return "its last bake failed"
    before, after = json.loads(old), json.loads(new)
    return f"{' and '.join(key for key in after | before if before.get(key) != after.get(key))} changed"
