"""A cache for results that the jobs of a bake share."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from gpubake.errors import BakeError

_T = TypeVar("_T")


class Memo:
    """Computes the result for each key once, however many threads ask for it. Nothing is ever evicted."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._failures: dict[Hashable, str] = {}  # only the text, as an exception holds its frames and their arrays
        self._locks: dict[Hashable, Lock] = {}  # of the keys that are being computed

    def get(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """The result for `key`. The first caller runs `compute`, and others wait for it.

        If `compute` raises a `BakeError`, then this and every later call for the key raises one with the same text.
        """
        if key not in self._results:
            self._compute_once(key, compute)
            if key in self._failures:
                raise BakeError(self._failures[key])
        result: _T = self._results[key]
        return result

    def put(self, key: Hashable, result: object) -> None:
        """Give a key its result, unless it has one."""
        self._results.setdefault(key, result)

    def _compute_once(self, key: Hashable, compute: Callable[[], object]) -> None:
        """Store the key's result or failure, unless another thread has done so by the time that its lock is free."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._results and key not in self._failures:
                try:
                    self._results[key] = compute()
                except BakeError as error:
                    self._failures[key] = str(error)
        self._locks.pop(key, None)
