"""The cache as a bake uses it. Whatever is wrong with it costs time, and never changes or fails the bake."""

import json
import logging
import os
import time
from collections.abc import Callable, Sequence
from threading import Lock, Thread
from typing import NamedTuple, TypeVar

from xxhash import xxh3_128_hexdigest

from gpubake.cache.entries import CacheEntry, encode_entry
from gpubake.cache.options import CacheOptions, without_secrets
from gpubake.cache.stores import FolderStore, Store, UrlStore
from gpubake.errors import BakeError

FIRST_ANSWER_SECONDS = 10.0
"""How long a store may take over its first answer. A machine that is down can keep a program waiting for minutes."""

MALFORMED_ENTRY = (ValueError, TypeError, LookupError, AttributeError)
"""What reading the fields of an entry raises if those are not as gpubake writes them. It counts as a miss."""

_NEAR_ANSWER_SECONDS = 0.002  # a store that answers more slowly is on a network
_NETWORK_REQUESTS = 16  # are made at once, since each is mostly waiting
_UNUSED_KEY = "0" * 32

_T = TypeVar("_T")


class PrunedCache(NamedTuple):
    """What `prune_cache` has removed and left."""

    removed_entries: int
    removed_bytes: int
    entries: int
    bytes: int


def make_key(*parts: object) -> str:
    """The key of an entry, from values that suit JSON."""
    return xxh3_128_hexdigest(json.dumps(parts).encode())


def _open_store(options: CacheOptions) -> Store:
    if options.is_url:
        return UrlStore(str(options.location))
    return FolderStore(options.location, notes_use=not options.read_only)


def _describe_failure(options: CacheOptions, action: str, error: Exception) -> str:
    cause = (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__
    return without_secrets(f"the cache {os.fspath(options.location)} cannot be {action}: {cause}")


def prune(options: CacheOptions, max_bytes: int | None) -> PrunedCache:
    """Remove the entries that were used longest ago, until no more than `max_bytes` remain. Raises `BakeError`."""
    store = _open_store(options)
    try:
        entries = sorted(store.list_entries())
        total_bytes = sum(entry.size for entry in entries)
        bytes_left = total_bytes
        removed_count = 0
        while max_bytes is not None and bytes_left > max_bytes:
            store.remove(entries[removed_count])
            bytes_left -= entries[removed_count].size
            removed_count += 1
    except Exception as error:  # each of fsspec's file systems has errors of its own
        raise BakeError(_describe_failure(options, "pruned", error)) from None
    return PrunedCache(removed_count, total_bytes - bytes_left, len(entries) - removed_count, bytes_left)


class SharedCache:
    """One bake's use of a cache. Threads may share it.

    After the first failure to read, it warns and leaves the store alone. After one to write, it only reads.
    """

    def __init__(self, options: CacheOptions) -> None:
        """Wait for the store's first answer, but no longer than `FIRST_ANSWER_SECONDS`."""
        self.options = options
        self.can_read = True
        self.can_write = not options.read_only
        self._store = _open_store(options)
        self._lock = Lock()
        self._has_written = False
        self._damaged_count = 0

        started = time.perf_counter()
        first_read = Thread(target=self.get, args=(_UNUSED_KEY,), daemon=True)
        first_read.start()
        first_read.join(FIRST_ANSWER_SECONDS)
        if first_read.is_alive():
            self._give_up("read", TimeoutError(f"it gave no answer in {FIRST_ANSWER_SECONDS:g} s"))
        self._is_on_network = options.is_url or time.perf_counter() - started > _NEAR_ANSWER_SECONDS

    def thread_count(self, core_count: int) -> int:
        """How many threads should fetch or store at once."""
        return max(core_count, _NETWORK_REQUESTS) if self._is_on_network else core_count

    def get(self, key: str) -> CacheEntry | None:
        """The entry with a key. None if there is none, or it is damaged."""
        data = self._attempt("read", lambda: self._store.read(key)) if self.can_read else None
        if data is None:
            return None
        try:
            return CacheEntry(key, data)
        except ValueError:
            self.note_damage()
            return None

    def put(self, key: str, fields: object, contents: Sequence[bytes]) -> bool:
        """Store an entry, as `encode_entry` takes it. Returns whether that was done."""
        if self.can_write:
            data = encode_entry(key, fields, contents)
            self._attempt("written", lambda: self._store.write(key, data))
            self._has_written |= self.can_write
        return self.can_write

    def note_damage(self) -> None:
        """Count an entry that could not be used."""
        with self._lock:
            self._damaged_count += 1

    def close(self) -> None:
        """Tell of damaged entries, and keep the cache within its size."""
        log = logging.getLogger("gpubake")
        if self._damaged_count:
            log.warning("warning: damaged entries of the cache were passed over: %d", self._damaged_count)
        if self._has_written and self.options.max_bytes is not None:
            try:
                prune(self.options, self.options.max_bytes)
            except BakeError as error:
                log.warning("warning: %s", error)

    def _attempt(self, action: str, use_store: Callable[[], _T]) -> _T | None:
        try:
            return use_store()
        except Exception as error:  # each of fsspec's file systems has errors of its own
            self._give_up(action, error)
            return None

    def _give_up(self, action: str, error: Exception) -> None:
        with self._lock:
            is_news = self.can_read if action == "read" else self.can_write
            self.can_write = False
            self.can_read &= action != "read"
        if is_news:
            message = _describe_failure(self.options, action, error)
            logging.getLogger("gpubake").warning("warning: %s; the bake goes on without that", message)
