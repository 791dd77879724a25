"""Values that many tasks need, and that go to each helper process only once, when it first asks for them."""

import pickle
from collections.abc import Callable
from functools import partial
from itertools import count
from threading import Lock
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

_T = TypeVar("_T")
_Answer = TypeVar("_Answer")

_keys = count()
_offered: "WeakValueDictionary[int, Shared[Any]]" = WeakValueDictionary()  # in a parent, by key
_stand_ins: "dict[int, Shared[Any]]" = {}  # in a helper, by the parent's key


class Shared(Generic[_T]):
    """Holds a value, and is pickled as a mere key. The parent must keep it for as long as a helper may ask.

    Each helper gets a copy of the value, and keeps that for all its tasks.
    """

    def __init__(self, value: _T) -> None:
        self._value = value
        self._key = next(_keys)
        self._pickled: bytes | None = None
        self._lock = Lock()

    def get(self) -> _T:
        """The value."""
        return self._value

    def apply_to_original(self, function: Callable[[_T], _Answer]) -> _Answer:
        """Call a picklable function on the parent's own value, and not on a copy."""
        return function(self._value)

    def __reduce__(self) -> tuple[Callable[[int], "Shared[_T]"], tuple[int]]:
        _offered[self._key] = self
        return _find_stand_in, (self._key,)

    def pickled_value(self) -> bytes:
        """The value's pickle, which is made once for all helpers."""
        with self._lock:
            if self._pickled is None:
                self._pickled = pickle.dumps(self._value, pickle.HIGHEST_PROTOCOL)
            return self._pickled


class _StandIn(Shared[_T]):
    """What a `Shared` becomes in a helper."""

    def __init__(self, key: int) -> None:
        self._key = key
        self._has_value = False

    def get(self) -> _T:
        """The helper's copy of the value."""
        if not self._has_value:
            self._value = pickle.loads(_ask_parent(partial(_pickled_value, self._key)))
            self._has_value = True
        return self._value

    def apply_to_original(self, function: Callable[[_T], _Answer]) -> _Answer:
        """Have the parent do it."""
        return _ask_parent(partial(_apply_to_offered, self._key, function))


def _ask_parent(task: Callable[[], _Answer]) -> _Answer:
    from gpubake.workers.helper import call_in_parent  # a bake with nothing to do imports this module, and not that

    return call_in_parent(task)


def _find_stand_in(key: int) -> Shared[Any]:
    if key not in _stand_ins:
        _stand_ins[key] = _StandIn(key)
    return _stand_ins[key]


def _pickled_value(key: int) -> bytes:
    return _offered[key].pickled_value()


def _apply_to_offered(key: int, function: Callable[[Any], _Answer]) -> _Answer:
    return _offered[key].apply_to_original(function)
