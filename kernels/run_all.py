"""Runs work on a pool of threads, in such a way that a failure or Ctrl-C stops all of it."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, wait
from threading import Event
from typing import TypeVar

from gpubake.kernels.device import should_stop, wait_for

_Input = TypeVar("_Input")
_Outcome = TypeVar("_Outcome")


def run_all(pool: Executor, work: Callable[[_Input], _Outcome], items: Iterable[_Input]) -> list[_Outcome]:
    """Like `pool.map`, but Ctrl-C ends the wait on Windows too, and no item is still running after a failure."""
    has_ended = Event()

    def work_until_ended(item: _Input) -> _Outcome:
        should_stop.set(has_ended.is_set)  # so that a long item can ask `check_stop`, and a wait for a GPU ends
        return work(item)

    futures = [pool.submit(work_until_ended, item) for item in items]
    try:
        return [wait_for(future) for future in futures]
    finally:
        has_ended.set()
        wait([future for future in futures if not future.cancel()])
