"""Keeps compiled code, and what is known about it, between runs."""

import os
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_digest

_DIGEST_BYTES = 16


def _paths(source: Path, name: str) -> list[Path]:
    """The folder that the user chose; or else Numba's choices, in its order."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    users = os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [Path(chosen)] if chosen else [source.parent / "__pycache__", Path(users)]
    return [folder / "gpubake" / name for folder in folders]


def read_cached(source: Path, name: str) -> bytes | None:
    """What `write_cached` stored under this name for this source file. None if nothing was, or only half of it."""
    for path in _paths(source, name):
        with suppress(OSError):
            stored = path.read_bytes()
            content = stored[_DIGEST_BYTES:]
            if xxh3_128_digest(content) == stored[:_DIGEST_BYTES]:
                return content
    return None


def write_cached(source: Path, name: str, content: bytes) -> None:
    """Store it in the first folder that can be written. If none can, it is only made again by the next run."""
    for path in _paths(source, name):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(xxh3_128_digest(content) + content)
            return
