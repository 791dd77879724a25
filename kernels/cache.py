"""Keeps compiled code, and the self-test's verdicts on it, between runs.

A cached file is the 16-byte XXH3 digest of its content, followed by that content. The digest reveals a file that is
damaged or only half written, so neither readers nor writers take a lock. Entries are never invalidated: the caller
puts a digest of all that the content depends on into the entry's name.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from xxhash import xxh3_64_hexdigest, xxh3_128_digest

_DIGEST_BYTES = 16

_log = logging.getLogger("gpubake")
_announcers: dict[str, object] = {}  # by target, a token of the first call of `announce_compiling`


def _candidate_paths(source_file: Path, name: str) -> list[Path]:
    """Where an entry may lie, best place first. These are the folders that Numba would use for its own cache."""
    chosen_folder = os.environ.get("NUMBA_CACHE_DIR")
    if chosen_folder:
        return [Path(chosen_folder, "gpubake", name)]

    user_folder = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [Path(source_file.parent, "__pycache__", "gpubake", name), Path(user_folder, "gpubake", name)]


def read_cached(source_file: Path, name: str) -> bytes | None:
    """What `write_cached` stored under this name for this source file, or None if it is missing or damaged."""
    for path in _candidate_paths(source_file, name):
        with suppress(OSError):
            stored = path.read_bytes()
            content = stored[_DIGEST_BYTES:]
            if xxh3_128_digest(content) == stored[:_DIGEST_BYTES]:
                return content
    return None


def write_cached(source_file: Path, name: str, content: bytes) -> None:
    """Store an entry in the first cache folder that can be written. If none can, the next run only compiles again."""
    for path in _candidate_paths(source_file, name):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(xxh3_128_digest(content) + content)
            return


def _read_sources(folder: str) -> Iterator[bytes]:
    """Yield the content of each Python file in and below a folder, in a fixed order. `pathlib` takes twice as long."""
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        if name.endswith(".py"):
            with open(path, "rb", buffering=0) as file:
                yield file.read()
        elif name != "__pycache__" and os.path.isdir(path):
            yield from _read_sources(path)


@cache
def source_digest() -> str:
    """A digest of all the source that compiled kernels depend on: every file of `kernels` and of `cpu_fallback`."""
    kernels = Path(__file__).parent
    # The two are siblings in every layout: installed, linked into a checkout's package, and at the top of a checkout.
    folders = kernels, kernels.with_name("cpu_fallback")
    return xxh3_64_hexdigest(b"".join(source for folder in folders for source in _read_sources(str(folder))))


def announce_compiling(target: str) -> None:
    """Tell the user that kernels are missing from the cache. It is said once for each target, such as "CUDA"."""
    token = object()
    is_first_call = _announcers.setdefault(target, token) is token  # atomic, as several threads may come here at once
    if is_first_call:
        _log.info("Compiling the kernels for %s. This takes up to half a minute, and only the first time.", target)
