"""The files of a pack: its folders and archives laid over one another."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Protocol

from gpubake.errors import ConfigError
from gpubake.project.archives import open_archive
from gpubake.project.globs import path_filter
from gpubake.project.model import Pack

STATE_FOLDER = ".gpubake"
"""In a bake tree. Like the engine's report, it also tells a scan that the files around it are outputs."""


class Mount(Protocol):
    """A folder or archive."""

    path: Path
    sizes: dict[str, int]  # of its files, by their path inside it

    def read(self, name: str) -> bytes: ...


class Source(NamedTuple):
    mount: Mount
    name: str

    @property
    def size(self) -> int:
        return self.mount.sizes[self.name]

    def __str__(self) -> str:
        return f"{self.mount.path.as_posix()}/{self.name}".removeprefix("./")


def extension(name: str) -> str:
    """In lower case, without the dot."""
    _, dot, rest = name.rpartition("/")[2].rpartition(".")
    return rest.lower() if dot else ""


def _walk(root: Path) -> Iterator[tuple[str, int]]:
    """Files, but for hidden and backup names, folders that start with `_`, bake trees, and links that loop."""
    pending: list[tuple[str, str, tuple[str, ...]]] = [(os.path.realpath(root), "", ())]
    while pending:
        folder, prefix, above = pending.pop()
        with os.scandir(folder) as scan:
            entries = list(scan)
        if prefix and any(entry.name in (STATE_FOLDER, "Baking.report.json") for entry in entries):
            continue
        for entry in entries:
            if entry.name.startswith((".", "~")):
                continue
            if entry.is_dir():
                real = os.path.realpath(entry)
                if not entry.name.startswith("_") and real not in (*above, folder):
                    pending.append((real, f"{prefix}{entry.name}/", (*above, folder)))
            elif entry.is_file():
                yield prefix + entry.name, entry.stat().st_size
            elif not os.path.exists(entry):  # a broken link fails the job that reads it, if one does
                yield prefix + entry.name, 0


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes = dict(_walk(path))

    def read(self, name: str) -> bytes:
        with open(f"{self.path}/{name}", "rb", buffering=0) as file:
            return file.read()


class Mounts:
    """Lists each folder and archive once, however many packs share it."""

    def __init__(self, open_files: ExitStack) -> None:
        self._mounts: dict[Path, Mount] = {}
        self._open = open_files

    def files_of(self, pack: Pack) -> dict[str, Source]:
        """Where several inputs hold a path, the last wins, and archives come after folders."""
        files: dict[str, Source] = {}
        wanted = path_filter(pack.include, pack.exclude)
        for path in (*pack.folders, *pack.archives):
            if path not in self._mounts:
                try:
                    self._mounts[path] = Folder(path) if path in pack.folders else open_archive(path, self._open)
                except OSError as error:
                    raise ConfigError(f"{pack.place}: pack {pack.name}: {error.filename}: {error.strerror}") from None
            mount = self._mounts[path]
            files.update((name, Source(mount, name)) for name in mount.sizes if wanted(name))
        return files
