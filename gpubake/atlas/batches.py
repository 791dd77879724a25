"""Cuts an atlas's work into batches for threads. The work is mostly compiled code, which runs without the GIL."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

_Piece = TypeVar("_Piece")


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
