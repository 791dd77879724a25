"""Lets a parent and its helper processes reuse one another's results. The parent holds them all."""

import pickle
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from gpubake.workers.helper import call_in_parent, is_helper

_by_name: "WeakValueDictionary[Hashable, Exchange]" = WeakValueDictionary()


class Exchange:
    """Results by key. A helper's exchange stands for its parent's of the same name, as long as that has one."""

    def __init__(self, name: Hashable) -> None:
        self._name = name
        self._own: dict[Hashable, object] = {}
        self._pickled: dict[Hashable, bytes] = {}  # the helpers' results
        _by_name[name] = self

    def offer(self, results: Mapping[Any, object]) -> None:
        """Make some picklable results known to the other processes."""
        if is_helper():
            pickled = {key: pickle.dumps(result, pickle.HIGHEST_PROTOCOL) for key, result in results.items()}
            call_in_parent(partial(_take_offer, self._name, pickled))
        else:
            self._own.update(results)

    def fetch(self, key: Hashable) -> Any:
        """A copy of the result that another process has offered under a key, or else None."""
        pickled = call_in_parent(partial(_look_up, self._name, key)) if is_helper() else self._pickled.get(key)
        return pickle.loads(pickled) if pickled else None


def _take_offer(name: Hashable, pickled: Mapping[Hashable, bytes]) -> None:
    exchange = _by_name.get(name)
    if exchange:
        exchange._pickled.update(pickled)


def _look_up(name: Hashable, key: Hashable) -> bytes | None:
    exchange = _by_name.get(name)
    if exchange is None:
        return None
    if key in exchange._own:
        return pickle.dumps(exchange._own[key], pickle.HIGHEST_PROTOCOL)
    return exchange._pickled.get(key)
