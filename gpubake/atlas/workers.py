"""Spreads an atlas's work over threads. The work is mostly compiled code, which runs without the GIL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, wait
from threading import Event
from typing import TypeVar

from gpubake.kernels.device import should_stop, wait_for

_Piece = TypeVar("_Piece")
_Outcome = TypeVar("_Outcome")


def run_all(pool: Executor, work: Callable[[_Piece], _Outcome], items: Iterable[_Piece]) -> list[_Outcome]:
    """Like `pool.map`, but Ctrl-C ends the wait on Windows too, and no item is still running after a failure."""
    has_ended = Event()

    def work_until_ended(item: _Piece) -> _Outcome:
        should_stop.set(has_ended.is_set)  # so that a long item can ask `check_stop`, and a wait for a GPU ends
        return work(item)

    futures = [pool.submit(work_until_ended, item) for item in items]
    try:
        return [wait_for(future) for future in futures]
    finally:
        has_ended.set()
        wait([future for future in futures if not future.cancel()])


def batches_of(items: Sequence[_Piece], costs: Sequence[int], budget: int) -> Iterator[list[_Piece]]:
    """Yield the items in batches that each just reach a budget, the dearest first so that the threads end together."""
    batch = []
    batch_cost = 0
    for index in sorted(range(len(items)), key=costs.__getitem__, reverse=True):
        batch.append(items[index])
        batch_cost += costs[index]
        if batch_cost >= budget:
            yield batch
            batch = []
            batch_cost = 0
    if batch:
        yield batch
