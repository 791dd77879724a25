"""A stand-in for a GPU, for `NUMBA_ENABLE_CUDASIM=1`. It runs a kernel as plain Python, with a thread for each lane.

It shows whether the lanes cooperate correctly, and that no index leaves its array. Numba's own simulator does the same,
but polls its barriers, which makes the sprite search over ten times as slow.

As on a card, a launch has a time limit, and is repeated for the items that are left. A warp takes its next item by
drawing a *ticket* from a counter, which afterwards tells how many items are finished.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Barrier, BrokenBarrierError, RLock, Thread
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpubake.kernels.cuda.entry import COUNTER_COUNT, TICKETS_DRAWN, LaunchQueue, make_item_loop
from gpubake.kernels.device import Device, ItemProgress, KernelArgs, Scratch, WarpKernel

_WARP_COUNT = 2  # in a launch: the fewest that can get in each other's way
_BATCH_BYTES = 64 << 20


class _SimulatedLane(Thread):
    """A thread that runs one lane, and keeps the exception that ends it."""

    def __init__(self, warp_barrier: Barrier, run_lane: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self.wait_for_warp = warp_barrier.wait  # `dsl.barrier` looks for this on the current thread
        self.error: Exception | None = None
        self._warp_barrier = warp_barrier
        self._run_lane = run_lane

    def run(self) -> None:
        """Run the lane. If it fails, the rest of its warp is released from the barrier."""
        try:
            self._run_lane()
        except BrokenBarrierError:  # another lane has failed, and keeps the cause
            return
        except Exception as error:
            self.error = error
            self._warp_barrier.abort()


class Simulator(Device):
    """The simulated GPU. Threads may share it, but it takes one batch at a time."""

    warp_size = 4
    batch_pixels = 16 << 20
    is_gpu = True

    launch_seconds = 0.15
    """After this long a launch begins no more items."""

    item_seconds = 3600.0
    """After this long an item is left to the CPU. Plain Python is so slow that a card's limit would leave them all."""

    def __init__(self, cpu: Device) -> None:
        self.cpu_for_long_items = cpu
        self._batch_lock = RLock()

    @property
    def name(self) -> str:
        """Always "the CUDA simulator"."""
        return "the CUDA simulator"

    @contextmanager
    def reserve(self) -> Iterator[int]:
        """Keep other threads' batches out, and give the size of a batch in bytes."""
        with self._batch_lock:
            yield _BATCH_BYTES

    def empty(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        """A new NumPy array, which is not initialised."""
        return np.empty(size, dtype)

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        """Copy the array, so that the host and the device share no memory, as with a real card."""
        return array.copy()

    def upload_joined(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Copy the arrays into a new, flat one."""
        return np.concatenate(arrays, axis=None)

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        """Copy the array, so that the host and the device share no memory, as with a real card."""
        return array.copy()

    def _run_warps(
        self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: Scratch, on_progress: ItemProgress
    ) -> None:
        all_scratch = self.empty(_WARP_COUNT * scratch.size, scratch.dtype)
        finished_items = 0
        while finished_items < item_count:
            queue = LaunchQueue(
                counters=np.zeros(COUNTER_COUNT, np.int64),
                scratch=all_scratch,
                scratch_size=scratch.size,
                first_item=finished_items,
                end_item=item_count,
                launch_nanoseconds=round(self.launch_seconds * 1e9),
                item_nanoseconds=round(self.item_seconds * 1e9),
            )
            self._run_until_time_is_up(kernel, queue, args)
            finished_items = min(finished_items + int(queue.counters[TICKETS_DRAWN]), item_count)
            on_progress(finished_items)

    def _run_until_time_is_up(self, kernel: WarpKernel, queue: LaunchQueue, args: KernelArgs) -> None:
        """Simulate one launch on a card, and raise the first exception of any of its lanes."""
        run_items = make_item_loop(kernel)
        threads = []
        for warp_index in range(_WARP_COUNT):
            warp_barrier = Barrier(self.warp_size)
            shuffle_buffer = [0] * self.warp_size
            for lane in range(self.warp_size):
                run_lane = partial(run_items, queue, args, warp_index, lane, self.warp_size, shuffle_buffer)
                threads.append(_SimulatedLane(warp_barrier, run_lane))

        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for thread in threads:
            if thread.error:
                raise thread.error
