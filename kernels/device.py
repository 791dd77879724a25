"""The interface between host code and a device. `Device.launch` is the one way to run a kernel.

    with device.reserve():
        args = MyArgs(device.upload(inputs), device.empty(count, np.float32))
        device.launch(my_kernel, count, args)
        results = device.download(args.results)

Every bake imports this module, even one with nothing to do, so NumPy is imported only where it is needed.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gpubake.errors import Cancelled

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from numpy.typing import DTypeLike, NDArray

POLL_SECONDS = 0.05
"""How long any wait goes on without asking `should_stop`. Windows also holds back Ctrl-C during a wait for a lock."""

should_stop: ContextVar[Callable[[], object]] = ContextVar("should_stop", default=lambda: False)
"""Asked while this thread waits for a device. Once it returns a true value, the wait raises `Cancelled`."""

GPU_WARP_SIZE = 32
"""The lanes of a warp on every NVIDIA GPU."""

WarpKernel = Callable[..., None]
"""A `kernel(item, warp, args)`: all lanes of a warp work on each item together. `dsl` says how to write one."""

KernelArgs = tuple[Any, ...]
"""A named tuple of a device's flat arrays, integers, floats and more such tuples.

A kernel is compiled for the types of its first launch, so every later launch must have the same.
"""

ItemProgress = Callable[[int], None]
"""Is told how many items of a launch are finished."""

_T = TypeVar("_T")
_ARGS = TypeVar("_ARGS", bound=KernelArgs)


class PerLaneKernel(NamedTuple):
    """A kernel in which every lane works alone, on an item of its own. `@per_lane` makes one."""

    run_group: WarpKernel  # its item is a group of GPU_WARP_SIZE items, and its arguments are `PerLaneArgs`


class PerLaneArgs(NamedTuple):
    """The arguments of `PerLaneKernel.run_group`."""

    first_item: int
    end_item: int
    scratch_words: int  # for each lane
    args: Any  # those of the launch


class Scratch(NamedTuple):
    """The working memory of one item: a warp's, or in a `PerLaneKernel` a lane's. It starts full of rubbish."""

    dtype: "DTypeLike"  # always int64 for a `PerLaneKernel`
    size: int  # in elements


NO_SCRATCH = Scratch("int64", 1)
"""For a kernel that does not touch its scratch."""


def _ignore_progress(finished_items: int) -> None:
    pass


class Device(ABC):
    """A place to run kernels. Threads may share one.

    Its arrays are flat and can be sliced, but only `download` may read them. They live until their `reserve` ends.
    """

    warp_size: int
    """The lanes in a warp."""

    batch_pixels: int
    """How many pixels or samples are worth gathering for one launch."""

    is_gpu: bool
    """Whether kernels run their CUDA variants (see `dsl.by_target`), and leave the host's cores free meanwhile."""

    cpu_for_long_items: "Device | None" = None
    """Where to launch the items that would keep one warp busy for too long. None if this device takes any item."""

    @property
    def needs_short_items(self) -> bool:
        """Whether host code should cut its work into many items that each take a small fraction of a second."""
        return self.cpu_for_long_items is not None

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages and reports call this device."""

    def with_threads(self, pool: "Executor") -> "Device":
        """This device, with leave to spread the items of a launch over a pool's threads. A GPU has no use for them."""
        return self

    @abstractmethod
    def reserve(self) -> AbstractContextManager[int]:
        """Begin a batch on this thread, perhaps inside another. Gives the bytes that its arrays should keep within."""

    @abstractmethod
    def empty(self, size: int, dtype: "DTypeLike") -> Any:
        """A device array of `size` elements, which are not initialised."""

    @abstractmethod
    def upload(self, array: "NDArray[Any]") -> Any:
        """A device array with the elements of a flat host array. On the CPU it is that same array."""

    @abstractmethod
    def upload_joined(self, arrays: Sequence["NDArray[Any]"]) -> Any:
        """One device array with the elements of many contiguous host arrays, which all have the same dtype."""

    def upload_args(self, args: _ARGS) -> _ARGS:
        """A copy of a named tuple in which every host array, at any depth, is flattened and uploaded.

        An array that occurs twice is uploaded once.
        """
        import numpy as np

        uploaded: dict[int, Any] = {}  # by the `id` of the host array

        def upload_field(field: Any) -> Any:
            if isinstance(field, tuple):
                return type(field)(*map(upload_field, field))
            if not isinstance(field, np.ndarray):
                return field
            if id(field) not in uploaded:
                uploaded[id(field)] = self.upload(field.ravel())
            return uploaded[id(field)]

        return type(args)(*map(upload_field, args))

    @abstractmethod
    def download(self, array: Any) -> "NDArray[Any]":
        """A host array with the elements of a device array. Any thread may call this, also while another launches."""

    def prepare(self, launches: Sequence[tuple[WarpKernel, KernelArgs, Scratch]]) -> None:  # noqa: B027
        """A hint that these launches will follow. Name first the kernel that takes longest to compile."""

    def launch(
        self,
        kernel: WarpKernel | PerLaneKernel,
        item_count: int,
        args: KernelArgs,
        scratch: Scratch = NO_SCRATCH,
        *,
        batch_size: int | None = None,
        on_progress: ItemProgress = _ignore_progress,
    ) -> None:
        """Run a kernel for every item from 0 up to `item_count`, in any order, and return when all are finished.

        `batch_size` is a hint for a `PerLaneKernel`: so many items should take a core about 10 ms. The CPU deals such
        batches out to its threads. `on_progress` may be called now and then, always on this thread.

        Raises `DeviceError` if a GPU fails, and `Cancelled` if `should_stop` ends a wait or a `PerLaneKernel`.
        """
        if isinstance(kernel, PerLaneKernel):
            run_items = partial(self._run_lanes, kernel, args, scratch)
            self._spread_items(run_items, item_count, batch_size, on_progress)
        else:
            self._run_warps(kernel, item_count, args, scratch, on_progress)

    @abstractmethod
    def _run_warps(
        self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: Scratch, on_progress: ItemProgress
    ) -> None:
        """Run every item on a warp. Every launch comes down to this, which each kind of device does in its own way."""

    def _spread_items(
        self, run_items: Callable[..., None], item_count: int, batch_size: int | None, on_progress: ItemProgress
    ) -> None:
        """Call `run_items(items, on_progress)` for ranges that cover all items. A GPU takes them as a single range."""
        run_items(range(item_count), on_progress)

    def _run_lanes(
        self,
        kernel: PerLaneKernel,
        args: KernelArgs,
        scratch: Scratch,
        items: range,
        on_progress: ItemProgress = _ignore_progress,
    ) -> None:
        """Run a range of items, a lane each, by giving every warp a group of them."""

        def on_groups_finished(finished_groups: int) -> None:
            on_progress(min(items.start + finished_groups * GPU_WARP_SIZE, items.stop))
            check_stop()

        check_stop()
        lane_words = scratch.size + scratch.size % 2  # an even number keeps each lane's scratch aligned for a float4
        group_count = (len(items) + GPU_WARP_SIZE - 1) // GPU_WARP_SIZE
        group_args = PerLaneArgs(items.start, items.stop, lane_words, args)
        group_scratch = Scratch(scratch.dtype, lane_words * self.warp_size)
        self._run_warps(kernel.run_group, group_count, group_args, group_scratch, on_groups_finished)


def check_stop() -> None:
    """Raise `Cancelled` if this thread has been told to stop waiting."""
    if should_stop.get()():
        raise Cancelled


def wait_for(future: "Future[_T]") -> _T:
    """Return a future's result. Unlike `Future.result`, this wait can be ended by Ctrl-C and by `should_stop`."""
    while not future.done():
        check_stop()
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
    return future.result()


def pack_args(field: Any, address_of: Callable[[Any], int]) -> bytes:
    """`KernelArgs`, or one of their fields, as compiled code takes them: 64 bits for each number and array address."""
    if isinstance(field, tuple):
        return b"".join([pack_args(part, address_of) for part in field])
    if isinstance(field, float):
        return struct.pack("d", field)
    return struct.pack("q", field if isinstance(field, int) else address_of(field))


def without_data(field: Any) -> Any:
    """A launch's arguments, or one of their fields, with an empty NumPy array in place of each array."""
    import numpy as np

    if isinstance(field, tuple):
        return type(field)(*map(without_data, field))
    if isinstance(field, int | float):
        return field
    return np.empty(0, field.dtype)
