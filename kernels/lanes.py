"""Kernels whose lanes work alone, each on an element of its own, and what spreads them over threads or launches."""

from collections.abc import Callable
from concurrent.futures import Executor, wait
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpubake.kernels.device import Body, Device, Scratch
from gpubake.kernels.dsl import Ints, Team, device, tail

_Held = TypeVar("_Held", bound=tuple[Any, ...])

GROUP = 32
"""Elements in an item: one for each lane of a warp."""


class _ElementRange(NamedTuple):
    first: int
    end: int
    words: int  # of scratch, for each lane
    args: Any


def per_lane(task: Callable[[int, Ints, Any], None]) -> Body:
    """Make a body of `task(element, scratch, args)`. The scratch is the lane's own, and 16 bytes aligned."""
    device(task)

    def body(item: int, team: Team, work: _ElementRange) -> None:
        own, first = tail(team.scratch, team.lane * work.words), work.first + item * GROUP
        for element in range(first + team.lane, min(first + GROUP, work.end), team.lanes):
            task(element, own, work.args)

    body.__name__ = body.__qualname__ = task.__name__  # so that it can be pickled, for CUDA's compiler
    body.__module__ = task.__module__
    return device(body)


class Runner(NamedTuple):
    """Runs `per_lane` kernels on a device that is reserved."""

    device: Device
    pool: Executor
    check_cancel: Callable[[], None] = lambda: None

    def upload(self, held: _Held) -> _Held:
        """A named tuple with its arrays, at any depth, flat on the device. One that occurs twice goes there once."""
        known: dict[int, Any] = {}

        def move(thing: Any) -> Any:
            if isinstance(thing, tuple):
                return type(thing)(*map(move, thing))
            if isinstance(thing, np.ndarray) and id(thing) not in known:
                known[id(thing)] = self.device.upload(thing.ravel())
            return known.get(id(thing), thing)

        return type(held)(*map(move, held))

    def _launch(self, body: Body, work: _ElementRange, done: Callable[[int], None] | None = None) -> None:
        self.check_cancel()
        items = -((work.first - work.end) // GROUP)
        self.device.launch(body, items, Scratch(np.int64, work.words * self.device.lanes), work, done)

    def run(
        self,
        body: Body,
        count: int,
        args: Any,
        grain: int,
        words: int = 2,
        done: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`grain` elements should take a core some 10 ms. `done` is told, on this thread, how many are finished."""
        words += words % 2
        if self.device.host:  # a GPU divides the work among launches by itself

            def after_launch(items: int) -> None:
                done(min(items * GROUP, count))
                self.check_cancel()

            self._launch(body, _ElementRange(0, count, words, args), after_launch)
            return
        step = max(grain, 1)
        shares = [_ElementRange(first, min(first + step, count), words, args) for first in range(0, count, step)]
        futures = [self.pool.submit(self._launch, body, work) for work in shares] if shares[1:] else []
        try:
            for at, work in enumerate(shares):
                futures[at].result() if futures else self._launch(body, work)
                done(work.end)
        finally:
            wait([future for future in futures if not future.cancel()])
