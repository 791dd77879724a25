"""One bake's use of the shared cache: opening it only if there is work, what may go into it, and the counts."""

import re
from collections.abc import Callable
from functools import cached_property

from gpubake.cache.options import CacheOptions
from gpubake.cache.shared import SharedCache
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.project.loading import Project
from gpubake.workers.pool import map_batches

Upload = Callable[[], int]
"""Stores one entry, and returns how many outputs that has, or 0 if it was not stored."""

_SERVER_ONLY_NAME = re.compile(r"-server(/|\Z)")


class CacheUse:
    """The cache of one bake. What the bake makes is stored at its end, so that no output waits for a network."""

    def __init__(self, options: CacheOptions, project: Project) -> None:
        self.uploads: list[Upload] = []
        self.fetched_count = 0  # of outputs
        self._options = options
        self._private_packs = {
            pack.name for pack in project.packs if pack.sides == ("server",) or "Config" in pack.bakers
        }

    @cached_property
    def cache(self) -> SharedCache:
        """The cache, which is opened when this is first read."""
        return SharedCache(self._options)

    def may_store(self, path: str) -> bool:
        """Whether the output `<Pack>/<path>` may be shared. What the players do not get may hold secrets."""
        is_private = pack_of(path) in self._private_packs or _SERVER_ONLY_NAME.search(path) is not None
        return self.cache.can_write and (self._options.private or not is_private)

    def finish(self, core_count: int) -> int:
        """Store what the bake has made, and close the cache. Returns how many outputs were stored."""
        if "cache" not in vars(self):
            return 0
        threads = self.cache.thread_count(core_count)
        counts = map_batches(lambda uploads: sum(upload() for upload in uploads), self.uploads, threads)
        self.cache.close()
        return sum(counts)
