"""A CUDA card as a device. This process never opens the card: it sends requests to a *server* process, which does.

Data goes to and from the server through *staging* memory, which the two processes share. So does a *cubin*, which is a
kernel's machine code. A batch is a `with gpu.reserve()` block, and its arrays on the card live until that block ends.
"""

import struct
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpubake.errors import DeviceError, DeviceUnavailable, DeviceUntested
from gpubake.kernels.cuda.connection import ServerConnection, ServerProcess
from gpubake.kernels.cuda.cubins import CompileRequest, CubinStore
from gpubake.kernels.cuda.staging import STAGING_BYTES, open_staging
from gpubake.kernels.cuda.verdicts import CardIdentity
from gpubake.kernels.device import (
    GPU_WARP_SIZE,
    Device,
    ItemProgress,
    KernelArgs,
    Scratch,
    WarpKernel,
    pack_args,
    without_data,
)

_BATCH_DIVISOR = 64  # a batch gets this part of the free memory, so that the batches of 16 workers take a quarter

# The fields of `entry.LaunchQueue` after its two addresses: the elements of each warp's scratch (its working memory),
# the first item, the end of the items, and the time limits of the launch and of an item, in nanoseconds.
_QUEUE_NUMBERS = struct.Struct("5q")


@dataclass(frozen=True)
class CardArray:
    """A flat array in the card's memory. It is no tuple, as it would then be taken for a record of arguments."""

    address: int
    size: int  # in elements
    dtype: np.dtype[Any]

    def __getitem__(self, part: slice) -> "CardArray":
        first, end, _ = part.indices(self.size)
        return CardArray(self.address + first * self.dtype.itemsize, end - first, self.dtype)


class UploadSource(Protocol):
    """The bytes of many host arrays, to be copied piece by piece. `cpu_fallback.gather.JoinedArrays` is one."""

    byte_count: int

    def copy_to(self, out: NDArray[np.uint8], first_byte: int) -> int:
        """Copy the bytes from `first_byte` on, as many as there are and `out` holds. Returns how many that was."""


class _ServerChannel:
    """A connection to the server, with its staging memory. It stands for one CUDA stream.

    Making one waits until the card is open, and raises `DeviceUnavailable` if it cannot be opened.
    """

    def __init__(self, server: ServerProcess) -> None:
        self.connection = ServerConnection(server)
        self.request = self.connection.request
        try:
            identity_fields, self.free_bytes, staging_name = self.request("describe", activity="opening the card")
            self.staging = np.frombuffer(open_staging(staging_name), np.uint8)
        except (DeviceError, OSError) as error:
            raise DeviceUnavailable(str(error)) from None
        self.identity = CardIdentity(**identity_fields)
        self.loaded_kernels: set[WarpKernel] = set()

    def read(self, address: int, bytes_out: NDArray[np.uint8]) -> None:
        """Fill `bytes_out` from an address on the card, through the staging memory."""
        for first_byte in range(0, len(bytes_out), STAGING_BYTES):
            piece = bytes_out[first_byte : first_byte + STAGING_BYTES]
            self.request("read", address + first_byte, len(piece), activity="copying from the card")
            piece[:] = self.staging[: len(piece)]

    def write(self, address: int, source: UploadSource) -> None:
        """Copy all of `source` to an address on the card, through the staging memory."""
        for first_byte in range(0, source.byte_count, STAGING_BYTES):
            byte_count = source.copy_to(self.staging, first_byte)
            self.request("write", address + first_byte, byte_count, activity="copying to the card")


class _ReservedChannels(threading.local):
    """The channels of a thread's open `reserve` blocks, the innermost last."""

    def __init__(self) -> None:
        self.stack: list[_ServerChannel] = []


class Gpu(Device):
    """A CUDA card. Threads and processes may share one. Each batch has a stream of its own, so batches overlap.

    Nothing waits for the card to open until it is first used. Every use raises `DeviceError` if the card fails.
    `cpu` is the device for items that take too long here. `join_arrays` presents many host arrays as one run of bytes;
    it is passed in because it is compiled for the CPU, outside this package.
    """

    warp_size = GPU_WARP_SIZE
    batch_pixels = 16 << 20  # so many are worth gathering for one launch
    is_gpu = True

    launch_seconds = 0.15
    """After this long a launch begins no more items. The card measures it, so it holds for a slow card too."""

    item_seconds = 0.1
    """After this long an item is overdue. If it can, it gives up, and is left to `cpu_for_long_items`."""

    def __init__(
        self,
        server: ServerProcess,
        cubins: CubinStore,
        cpu: Device,
        join_arrays: Callable[[Sequence[NDArray[Any]]], UploadSource],
    ) -> None:
        self.server = server
        self.cpu_for_long_items = cpu
        self.cubins = cubins
        self._join_arrays = join_arrays
        self._allowed_cards: Collection[CardIdentity] | None = None  # None allows any
        self._idle_channels: list[_ServerChannel] = []
        self._reserved = _ReservedChannels()

    def __reduce__(self) -> tuple[type["Gpu"], tuple[object, ...], dict[str, object]]:
        """Another process opens channels of its own to the same server."""
        arguments = (self.server, self.cubins, self.cpu_for_long_items, self._join_arrays)
        return Gpu, arguments, {"_allowed_cards": self._allowed_cards}

    def restricted_to(self, cards: Collection[CardIdentity]) -> "Gpu":
        """A copy of this device whose every use raises `DeviceUntested` if its card turns out to be none of these."""
        restricted = object.__new__(Gpu)  # not `copy`, which would leave out the open channels, as a pickle does
        vars(restricted).update(vars(self), _allowed_cards=cards)
        return restricted

    @contextmanager
    def _borrow_channel(self) -> Iterator[_ServerChannel]:
        """Take an idle channel, or open a new one. Afterwards it is idle again, unless it has failed."""
        try:
            channel = self._idle_channels.pop()
        except IndexError:
            channel = _ServerChannel(self.server)

        try:
            if self._allowed_cards is not None and channel.identity not in self._allowed_cards:
                raise DeviceUntested(f"{channel.identity.name} has not been tested with this driver")
            yield channel
        finally:
            if channel.connection.is_open:
                self._idle_channels.append(channel)

    @property
    def _batch_channel(self) -> _ServerChannel:
        """The channel of this thread's innermost `reserve`."""
        return self._reserved.stack[-1]

    @property
    def identity(self) -> CardIdentity:
        """The card and its driver. Asking waits until the card is open."""
        with self._borrow_channel() as channel:
            return channel.identity

    @property
    def name(self) -> str:
        """The card's model. Asking waits until the card is open."""
        return self.identity.name

    @contextmanager
    def reserve(self) -> Iterator[int]:
        """Give this thread's batch a channel and a size in bytes, and free the batch's arrays at the end."""
        with self._borrow_channel() as channel:
            self._reserved.stack.append(channel)
            try:
                yield channel.free_bytes // _BATCH_DIVISOR
            except BaseException:
                channel.connection.close()  # which frees its memory too, without waiting for a card that may hang
                raise
            finally:
                self._reserved.stack.pop()
            channel.request("release", activity="freeing memory")

    def empty(self, size: int, dtype: DTypeLike) -> CardArray:
        """Allocate an array on the card, for this thread's batch."""
        element = np.dtype(dtype)
        address = self._batch_channel.request("allocate", int(size) * element.itemsize, activity="allocating memory")
        return CardArray(address, size, element)

    def upload(self, array: NDArray[Any]) -> CardArray:
        """Copy an array to the card, for this thread's batch."""
        return self.upload_joined([np.ascontiguousarray(array)])

    def upload_joined(self, arrays: Sequence[NDArray[Any]]) -> CardArray:
        """Copy many arrays into one on the card, without joining them on the host first."""
        source = self._join_arrays(arrays)
        on_card = self.empty(source.byte_count // arrays[0].itemsize, arrays[0].dtype)
        self._batch_channel.write(on_card.address, source)
        return on_card

    def download(self, array: CardArray) -> NDArray[Any]:
        """Copy an array from the card. A thread that has no batch of its own borrows a channel for it."""
        on_host = np.empty(array.size, array.dtype)
        if self._reserved.stack:
            self._batch_channel.read(array.address, on_host.view(np.uint8))
        else:
            with self._borrow_channel() as channel:
                channel.read(array.address, on_host.view(np.uint8))
        return on_host

    def _load_kernel(self, kernel: WarpKernel, args: KernelArgs, scratch: Scratch) -> None:
        """Have the server load a kernel, which is compiled first if it is not cached."""
        channel = self._batch_channel
        if kernel in channel.loaded_kernels:
            return

        request = CompileRequest(kernel, scratch.dtype, without_data(args), channel.identity.capability)
        compiled = self.cubins.get(request)
        cubin_bytes = len(compiled.cubin)
        channel.staging[:cubin_bytes] = np.frombuffer(compiled.cubin, np.uint8)
        activity = f"loading the kernel {kernel.__name__}"
        channel.request("load", kernel.__name__, cubin_bytes, compiled.symbol, activity=activity)
        channel.loaded_kernels.add(kernel)

    def _run_warps(
        self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: Scratch, on_progress: ItemProgress
    ) -> None:
        """Launch on the card again and again, each time for `launch_seconds`, until all items are finished."""
        self._load_kernel(kernel, args, scratch)
        scratch_bytes = scratch.size * np.dtype(scratch.dtype).itemsize
        time_limits = round(self.launch_seconds * 1e9), round(self.item_seconds * 1e9)
        packed_args = pack_args(args, attrgetter("address"))
        activity = f"running the kernel {kernel.__name__}"

        finished_items = 0
        while finished_items < item_count:
            parameters = _QUEUE_NUMBERS.pack(scratch.size, finished_items, item_count, *time_limits) + packed_args
            newly_finished = self._batch_channel.request(
                "launch", kernel.__name__, item_count - finished_items, scratch_bytes, parameters, activity=activity
            )
            if newly_finished < 1:
                raise DeviceError(f"the kernel {kernel.__name__} ended without having done anything")
            finished_items += newly_finished
            on_progress(finished_items)
