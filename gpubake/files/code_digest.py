"""Tells whether a Python package's code has changed, by a digest of all its modules.

Reading gpubake's own modules would be a twentieth of a bake that has nothing to do. So a digest is kept in the kernels'
cache, with the stamps of the files that it was made from, and is made again only when one of those differs.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gpubake.cpu_fallback
import gpubake.kernels
from gpubake.files.stamps import NO_STAMP, digest_of, list_folder, read_file, source_stat
from gpubake.kernels.cache import read_cached, write_cached

_MODULE_SUFFIXES = (".py", ".so", ".pyd")


class _ModuleFile(NamedTuple):
    path: str
    stamp: int


def _list_modules(folder: str, now: int) -> Iterator[_ModuleFile]:
    """Yield every module in and below a folder, in a fixed order. `now` is in nanoseconds since 1970."""
    subfolders = []
    with list_folder(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            name = entry.name
            if name.endswith(_MODULE_SUFFIXES) and entry.is_file():
                yield _ModuleFile(f"{folder}/{name}", source_stat(entry.stat(), 0, now).stamp)
            elif name.isidentifier() and name != "__pycache__" and entry.is_dir() and not entry.is_symlink():
                subfolders.append(f"{folder}/{name}")
    for subfolder in subfolders:
        yield from _list_modules(subfolder, now)


def digest_of_folders(folders: Sequence[str]) -> str:
    """A digest of the content of all modules in and below some folders. Links to folders are not followed."""
    now = time.time_ns()
    modules = [module for folder in folders for module in _list_modules(folder, now)]
    stamps = digest_of(repr([module.stamp for module in modules]).encode())
    can_trust_stamps = all(module.stamp != NO_STAMP for module in modules)

    cache_owner = Path(__file__)
    cache_name = f"code-{digest_of(repr(folders).encode())}"
    cached_stamps, _, cached_digest = (read_cached(cache_owner, cache_name) or b"").decode().partition(" ")
    if can_trust_stamps and cached_stamps == stamps:
        return cached_digest

    digest = digest_of(b"".join(read_file(module.path) for module in modules))
    if can_trust_stamps:
        write_cached(cache_owner, cache_name, f"{stamps} {digest}".encode())
    return digest


@cache
def digest_of_package(package: str) -> str:
    """A digest of all of an imported top-level package or module. Empty for a module that has no file."""
    module = sys.modules[package]
    if package == "gpubake":  # in a checkout two of its packages lie beside it, and are only linked into it
        return digest_of_folders([module.__path__[0], gpubake.cpu_fallback.__path__[0], gpubake.kernels.__path__[0]])
    if hasattr(module, "__path__"):
        return digest_of_folders([folder for folder in module.__path__ if Path(folder).is_dir()])
    path = Path(getattr(module, "__file__", None) or "")
    return digest_of(path.read_bytes()) if path.is_file() else ""
