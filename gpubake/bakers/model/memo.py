"""Results that the jobs of a bake share."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from gpubake.errors import BakeError

_T = TypeVar("_T")


class Memo:
    """Works each thing out once, however many threads ask. A `BakeError` is remembered too."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key not in self._known:
            with self._locks.setdefault(key, Lock()):
                if key not in self._known:
                    try:
                        self._known[key] = make()
                    except BakeError as error:
                        self._known[key] = BakeError(str(error))  # without the frames, and all that they hold
            self._locks.pop(key, None)
        if isinstance(known := self._known[key], BakeError):
            raise BakeError(str(known))
        found: _T = known
        return found
