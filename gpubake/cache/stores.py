"""Keeps bytes by key, in a folder or behind a URL. A key is 32 hexadecimal digits.

Both kinds of store have one layout, so a folder can also be served as a URL:

    <location>/gpubake-1/<the key's first two digits>/<the key>

Only files of that form are ever listed or removed. Any method may raise whatever its file system raises.
"""

import os
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from gpubake.files.replacing import replace_file
from gpubake.files.stamps import read_with_status

_FORMAT_FOLDER = "gpubake-1"
_OWN_NAME = re.compile(r"[\da-f]{32}(\.[\da-f]{16}\.draft)?")  # an entry, or the draft of one that a kill has left
_DATE_REFRESH_NS = 3600 * 10**9  # an entry that is used gets a new date, but not more often than this

# The names that fsspec's file systems have for the date of a file.
_DATE_FIELDS = ("mtime", "LastModified", "last_modified", "updated", "modified", "modify", "created")


class ListedEntry(NamedTuple):
    """A file in a store."""

    date: Any  # of a type that the store chooses; an earlier one sorts first
    path: str
    size: int


class Store(Protocol):
    """Bytes by key. Threads and other machines may use it at the same time."""

    def read(self, key: str) -> bytes | None:
        """What is stored under a key, or None."""

    def write(self, key: str, data: bytes) -> None:
        """Store bytes under a key, in place of any that it has."""

    def list_entries(self) -> Iterator[ListedEntry]:
        """Yield all entries."""

    def remove(self, entry: ListedEntry) -> None:
        """Remove an entry. It may have gone already."""


class FolderStore:
    """A store in a folder or on a network share. With `notes_use`, reading an entry keeps it from being pruned."""

    def __init__(self, folder: str | os.PathLike[str], notes_use: bool) -> None:
        self._root = os.path.join(folder, _FORMAT_FOLDER)
        self._notes_use = notes_use

    def read(self, key: str) -> bytes | None:
        """What is stored under a key, or None."""
        path = f"{self._root}/{key[:2]}/{key}"
        try:
            data, status = read_with_status(path)
        except FileNotFoundError:
            return None
        if self._notes_use and time.time_ns() - status.st_mtime_ns > _DATE_REFRESH_NS:
            with suppress(OSError):  # it may be another user's
                os.utime(path)
        return data

    def write(self, key: str, data: bytes) -> None:
        """Write a draft and rename it, so that a reader sees the entry whole or not at all."""
        folder = f"{self._root}/{key[:2]}"
        draft = f"{folder}/{key}.{secrets.token_hex(8)}.draft"
        os.makedirs(folder, exist_ok=True)
        try:
            with open(draft, "xb") as file:
                file.write(data)
            with suppress(FileNotFoundError):  # a prune has taken the draft
                replace_file(draft, f"{folder}/{key}")
        except BaseException:
            with suppress(OSError):
                os.remove(draft)
            raise

    def list_entries(self) -> Iterator[ListedEntry]:
        """Yield all entries. A link to a folder is not followed."""
        if not os.path.lexists(self._root):
            return
        for folder in list(os.scandir(self._root)):
            if folder.is_dir(follow_symlinks=False):
                for entry in list(os.scandir(folder)):
                    if _OWN_NAME.fullmatch(entry.name):
                        with suppress(FileNotFoundError):
                            status = entry.stat(follow_symlinks=False)
                            yield ListedEntry(status.st_mtime_ns, entry.path, status.st_size)

    def remove(self, entry: ListedEntry) -> None:
        """Remove an entry. It may have gone already."""
        with suppress(FileNotFoundError):
            os.remove(entry.path)


class UrlStore:
    """A store on any file system of fsspec's, such as S3, SFTP or HTTP."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._of_thread = threading.local()
        self._made_folders: set[str] = set()

    def _open(self) -> tuple[Any, str]:
        """This thread's file system, as some have a single connection, and the store's folder on it."""
        if not hasattr(self._of_thread, "opened"):
            try:
                import fsspec
            except ImportError:
                raise ImportError("a URL needs fsspec; install gpubake with its cache extra") from None
            file_system, path = fsspec.core.url_to_fs(self._url, use_listings_cache=False)
            self._of_thread.opened = file_system, f"{path.rstrip('/')}/{_FORMAT_FOLDER}"
        opened: tuple[Any, str] = self._of_thread.opened
        return opened

    def read(self, key: str) -> bytes | None:
        """What is stored under a key, or None."""
        file_system, root = self._open()
        try:
            data: bytes = file_system.cat_file(f"{root}/{key[:2]}/{key}")
        except FileNotFoundError:
            return None
        return data

    def write(self, key: str, data: bytes) -> None:
        """Store bytes under a key. Not every file system does so in one step, but an entry's digest covers that."""
        file_system, root = self._open()
        folder = f"{root}/{key[:2]}"
        if folder not in self._made_folders:
            # Making the folders fails halfway if another writer has just made one. An object store needs none.
            for _ in range(folder.count("/") + 1):
                with suppress(Exception):
                    file_system.makedirs(folder, exist_ok=True)
                    break
            self._made_folders.add(folder)
        file_system.pipe_file(f"{folder}/{key}", data)

    def list_entries(self) -> Iterator[ListedEntry]:
        """Yield all entries."""
        file_system, root = self._open()
        for path, details in file_system.find(root, detail=True).items():
            if _OWN_NAME.fullmatch(path.rpartition("/")[2]):
                date = next((details[field] for field in _DATE_FIELDS if details.get(field) is not None), 0)
                yield ListedEntry(date, path, details.get("size") or 0)

    def remove(self, entry: ListedEntry) -> None:
        """Remove an entry. It may have gone already."""
        file_system, _ = self._open()
        with suppress(FileNotFoundError):
            file_system.rm_file(entry.path)
