"""Holds the pictures and arrays that the panel's page may ask for, each under a key."""

import secrets
from collections.abc import Callable
from threading import Lock

from gpubake.files.stamps import digest_of

_MAX_BYTES = 256 << 20
_MAX_RESOURCES = 2000


class ResourceStore:
    """The latest resources. The oldest are dropped when there are too many. Threads may share it."""

    def __init__(self) -> None:
        self._resources: dict[str, bytes | Callable[[], bytes]] = {}  # oldest first
        self._lock = Lock()

    def publish(self, content: bytes) -> str:
        """Keep some bytes, and return their key. Equal contents have equal keys, so the page fetches them once."""
        return self._add(digest_of(content), content)

    def promise(self, make_content: Callable[[], bytes]) -> str:
        """Return a new key, whose bytes are made only if the page asks for them."""
        return self._add(secrets.token_hex(16), make_content)

    def get(self, key: str) -> bytes | None:
        """A resource's bytes, or None if it has been dropped. Raises what making them raises."""
        resource = self._resources.get(key)
        return resource() if callable(resource) else resource

    def _add(self, key: str, resource: bytes | Callable[[], bytes]) -> str:
        with self._lock:
            self._resources.pop(key, None)
            byte_count = sum(len(kept) for kept in self._resources.values() if isinstance(kept, bytes))
            while byte_count > _MAX_BYTES or len(self._resources) >= _MAX_RESOURCES:
                oldest = self._resources.pop(next(iter(self._resources)))
                byte_count -= len(oldest) if isinstance(oldest, bytes) else 0
            self._resources[key] = resource
        return key
