"""The CPU as a device. A warp has one lane, and a kernel runs as machine code, without the GIL.

A kernel is called as `kernel(item, warp, args)`. Its *scratch* is an array of working memory, which each item uses
afresh. A `PerLaneKernel` is a kernel that on a GPU gives each lane an item of its own.

A bake of texts alone has a device too, but needs neither NumPy nor Numba. So each is imported only where it is used.
"""

import copy
import ctypes
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from gpubake.cpu_fallback.machine_code import MachineCode, address_of
from gpubake.kernels.cache import source_digest
from gpubake.kernels.device import (
    Device,
    ItemProgress,
    KernelArgs,
    Scratch,
    WarpKernel,
    check_stop,
    pack_args,
    without_data,
)

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.typing import DTypeLike, NDArray

_BATCH_BYTES = 8 << 20  # for the arrays of one thread's batch

# This is Numba's own calling convention, in which a function returns a status that is 0 unless it has raised.
_ENTRY_PARAMETER_TYPES = (
    ctypes.c_void_p,  # a place for the result
    ctypes.c_void_p,  # a place for an exception
    ctypes.c_int64,  # from here on, the parameters of `run_all_items`
    ctypes.c_void_p,
    ctypes.c_void_p,
    ctypes.c_void_p,
)

_entry_points: dict[WarpKernel, Callable[..., int]] = {}  # of the kernels that are loaded


def _compile(kernel: WarpKernel, scratch: "NDArray[Any]", args: KernelArgs) -> bytes:
    from gpubake.cpu_fallback.compiler import compile_for_cpu  # which few bakes need

    return compile_for_cpu(kernel, scratch, args)


def _machine_code_of(kernel: WarpKernel, scratch: "NDArray[Any]", args: KernelArgs) -> MachineCode:
    compile_object_file = partial(_compile, kernel, without_data(scratch), without_data(args))
    return MachineCode(kernel, source_digest().encode(), compile_object_file)


def load_kernel(kernel: WarpKernel, scratch: "NDArray[Any]", args: KernelArgs) -> None:
    """Make a kernel ready for `call_kernel`, compiled for the types of `scratch` and `args`, unless it is ready."""
    if kernel not in _entry_points:
        _entry_points[kernel] = _machine_code_of(kernel, scratch, args).load(ctypes.c_int32, _ENTRY_PARAMETER_TYPES)


def call_kernel(kernel: WarpKernel, item_count: int, scratch_address: int, packed_args: bytes) -> None:
    """Run a loaded kernel for every item, on this thread. `packed_args` has 64 bits for each number and address."""
    result, exception, shuffle_buffer = (ctypes.byref(ctypes.c_int64()) for _ in range(3))
    status = _entry_points[kernel](result, exception, item_count, shuffle_buffer, scratch_address, packed_args)
    if status != 0:
        raise RuntimeError(f"the kernel {kernel.__name__} raised an exception")


class Cpu(Device):
    """The CPU as a device. Its arrays are the host's own, so uploading and downloading copy nothing.

    A launch runs on the calling thread, since a bake's workers each launch their own batches. After `with_threads`,
    the items of a `PerLaneKernel` are spread over a pool.
    """

    warp_size = 1
    batch_pixels = 1 << 20  # so many are worth gathering for one launch
    is_gpu = False

    _pool: "Executor | None" = None

    @property
    def name(self) -> str:
        """Always "CPU"."""
        return "CPU"

    def with_threads(self, pool: "Executor") -> "Cpu":
        """A copy of this device that spreads the items of a `PerLaneKernel` over the pool's threads."""
        threaded = copy.copy(self)
        threaded._pool = pool
        return threaded

    def reserve(self) -> AbstractContextManager[int]:
        """Give the size of a batch in bytes. There is nothing to hold: NumPy frees the arrays."""
        return nullcontext(_BATCH_BYTES)

    def empty(self, size: int, dtype: "DTypeLike") -> "NDArray[Any]":
        """A new NumPy array, which is not initialised."""
        import numpy as np

        return np.empty(size, dtype)

    def upload(self, array: "NDArray[Any]") -> "NDArray[Any]":
        """Return the array itself."""
        return array

    def upload_joined(self, arrays: Sequence["NDArray[Any]"]) -> "NDArray[Any]":
        """Copy the arrays into a new one."""
        from gpubake.cpu_fallback.gather import join_arrays

        return self.upload(join_arrays(arrays))

    def download(self, array: "NDArray[Any]") -> "NDArray[Any]":
        """Return the array itself."""
        return array

    def prepare(self, launches: Sequence[tuple[WarpKernel, KernelArgs, Scratch]]) -> None:
        """Compile side by side those of some kernels that are not cached."""
        missing = []
        for kernel, args, scratch in launches:
            if kernel not in _entry_points:
                code = _machine_code_of(kernel, self.empty(0, scratch.dtype), args)
                if not code.is_cached():
                    missing.append(code)
        if len(missing) < 2:
            return

        from concurrent.futures import ThreadPoolExecutor

        from gpubake.kernels.run_all import run_all

        with ThreadPoolExecutor(2) as threads:
            run_all(threads, MachineCode.object_file, missing)

    def _spread_items(
        self, run_items: Callable[..., None], item_count: int, batch_size: int | None, on_progress: ItemProgress
    ) -> None:
        """Run the items in batches, on the pool if there is one. Progress is reported after each batch, in order."""
        step = max(item_count if batch_size is None else batch_size, 1)
        batches = [range(first, min(first + step, item_count)) for first in range(0, item_count, step)]
        if self._pool is None or len(batches) < 2:
            for batch in batches:
                run_items(batch)
                on_progress(batch.stop)
            return

        from concurrent.futures import wait

        futures = [self._pool.submit(run_items, batch) for batch in batches]
        try:
            for batch, future in zip(batches, futures, strict=True):
                check_stop()
                future.result()
                on_progress(batch.stop)
        finally:
            # After a failure, no batch may go on writing to arrays that the caller is about to drop.
            for future in futures:
                future.cancel()
            wait([future for future in futures if not future.cancelled()])

    def _run_warps(
        self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: Scratch, on_progress: ItemProgress
    ) -> None:
        self._run_in_scratch(kernel, item_count, args, self.empty(scratch.size, scratch.dtype))

    def _run_in_scratch(self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: "NDArray[Any]") -> None:
        """Run every item on this thread, one after another in the same scratch."""
        load_kernel(kernel, scratch, args)
        call_kernel(kernel, item_count, address_of(scratch), pack_args(args, address_of))
