"""A stand-in for a GPU, for `NUMBA_ENABLE_CUDASIM=1`. It runs a body as plain Python, with a thread for each lane.

It shows whether lanes cooperate rightly, and that no index leaves its array. Numba's own simulator does the same, but
polls its barriers, which makes the sprite search over ten times as slow.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Barrier, BrokenBarrierError, RLock, Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.cuda.entry import LaunchQueue, make_worker
from gpubake.kernels.device import Body, Device, Scratch

_TEAMS = 2


class _Lane(Thread):
    """`dsl.barrier` calls its `syncthreads`."""

    def __init__(self, team: Barrier, body: Body, *arguments: Any) -> None:
        super().__init__(daemon=True)
        self.syncthreads = team.wait
        self.error: Exception | None = None
        self._team = team
        self._body = body
        self._arguments = arguments

    def run(self) -> None:
        try:
            make_worker(self._body)(*self._arguments)
        except BrokenBarrierError:  # another lane has the cause
            return
        except Exception as error:
            self.error = error
            self._team.abort()


class Simulator:
    """Threads may share it: it takes one batch at a time."""

    name = "the CUDA simulator"
    lanes = 4
    batch_pixels = 16 << 20
    launch_seconds = 0.15
    item_seconds = 3600.0

    def __init__(self, host: Device) -> None:
        self.host: Device | None = host
        self._lock = RLock()

    @contextmanager
    def reserve(self) -> Iterator[int]:
        with self._lock:
            yield 64 << 20

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy()

    def upload_joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(arrays, axis=None)

    def empty(self, size: int, dtype: type) -> NDArray[Any]:
        return np.empty(size, dtype)

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy()

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        memory = self.empty(_TEAMS * scratch.size, scratch.dtype)
        limits = round(self.launch_seconds * 1e9), round(self.item_seconds * 1e9)
        finished = 0
        while finished < items:
            queue = np.zeros(2, np.int64)
            self._run_teams(body, LaunchQueue(queue, memory, scratch.size, finished, items, *limits), args)
            finished = min(finished + int(queue[0]), items)
            if done:
                done(finished)

    def _run_teams(self, body: Body, work: LaunchQueue, args: tuple[Any, ...]) -> None:
        threads = []
        for number in range(_TEAMS):
            team = Barrier(self.lanes)
            board = [0] * self.lanes
            threads += [_Lane(team, body, work, args, number, lane, self.lanes, board) for lane in range(self.lanes)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for thread in threads:
            if thread.error:
                raise thread.error
