"""Numba's CUDA simulator as a `Device`, for `NUMBA_ENABLE_CUDASIM=1`. It runs a body as Python, a thread a lane."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.cuda.entry import Work, make_worker
from gpubake.kernels.device import Body, Device, Scratch, join_arrays
from gpubake.kernels.dsl import tail

vars(np).setdefault("row_stack", lambda rows: np.vstack(rows))  # numba-cuda 0.30 needs what NumPy 2.5 removed

from numba import cuda  # noqa: E402

_TEAMS = 2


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
        return join_arrays(arrays)

    def empty(self, size: int, dtype: type) -> NDArray[Any]:
        return np.empty(size, dtype)

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy()

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        run_items = make_worker(body)
        lanes = self.lanes

        def kernel(parameters: tuple[Work, Any]) -> None:  # in a tuple, arrays reach the threads as they are
            board = tail(cuda.shared.array(lanes, np.int64), 0)
            run_items(*parameters, int(cuda.blockIdx.x), int(cuda.threadIdx.x), lanes, board)

        memory = self.empty(_TEAMS * scratch.size, scratch.dtype)
        limits = round(self.launch_seconds * 1e9), round(self.item_seconds * 1e9)
        finished = 0
        while finished < items:
            queue = np.zeros(2, np.int64)
            cuda.jit(kernel)[_TEAMS, lanes]((Work(queue, memory, scratch.size, finished, items, *limits), args))
            finished = min(finished + int(queue[0]), items)
            if done:
                done(finished)
