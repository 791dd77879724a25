"""The card as the server's threads use it: its memory, its loaded kernels, and a stream for each client.

The *server* is the helper process that owns the GPU, and its *clients* are the threads and processes that bake. Every
copy to or from the card passes through *staging* memory, which the server shares with one client.

A launch has a time limit. Until then each warp takes its next item by drawing a *ticket* from an atomic counter, so
afterwards that counter tells how many items are finished.

The server has no site-packages and must start quickly. So this module repeats a few facts from `entry` and `device` in
place of importing them.
"""

import ctypes
import struct
from threading import Lock, Semaphore
from typing import NamedTuple

from gpubake.kernels.cuda.driver import Driver
from gpubake.kernels.cuda.staging import create_staging

WARPS_PER_BLOCK = 2
"""Warps never wait for each other. They are paired since some cards hold only 16 blocks on a multiprocessor."""

_THREADS_PER_BLOCK = 32 * WARPS_PER_BLOCK
_COUNTERS_BYTES = 16  # of `entry.LaunchQueue.counters`, whose first int64 is the number of tickets drawn

_CONCURRENT_LAUNCHES = 8  # as many as a card has hardware queues
_SCRATCH_DIVISOR = 4 * _CONCURRENT_LAUNCHES  # so that all launches together take at most a quarter of the free memory
_SPARE_DIVISOR = 4  # spare allocations are freed once they take more than a quarter of the free memory


class _CardAllocation(NamedTuple):
    """A piece of the card's memory. Allocations sort by their size."""

    byte_count: int
    address: int


class _LoadedKernel(NamedTuple):
    """A kernel whose cubin is on the card."""

    handle: int  # the driver's
    resident_blocks: int  # how many of its thread blocks the whole card can run at once


class Card:
    """What all clients share. Freed memory is kept for the next batch, since giving it back waits for every stream."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.free_bytes = driver.free_bytes()  # when the card was opened
        self.kernels: dict[str, _LoadedKernel] = {}  # by name
        self.launch_slots = Semaphore(_CONCURRENT_LAUNCHES)
        self._spare: list[_CardAllocation] = []
        self._was_used = False  # since `free_idle_memory` last looked
        self._lock = Lock()

    def allocate(self, byte_count: int) -> _CardAllocation:
        """Take a spare allocation of up to twice `byte_count`, or else a new one. Raises `MemoryError`."""
        byte_count = max(byte_count, 1)
        with self._lock:
            self._was_used = True
            fitting = [spare for spare in self._spare if byte_count <= spare.byte_count <= 2 * byte_count]
            if fitting:
                smallest = min(fitting)
                self._spare.remove(smallest)
                return smallest
            if sum(spare.byte_count for spare in self._spare) > self.free_bytes // _SPARE_DIVISOR:
                self._free_spare()

        try:
            address = self.driver.allocate(byte_count)
        except MemoryError:
            with self._lock:
                self._free_spare()
            address = self.driver.allocate(byte_count)
        return _CardAllocation(byte_count, address)

    def recycle(self, allocations: list[_CardAllocation]) -> None:
        """Keep allocations that are no longer used as spares for `allocate`."""
        with self._lock:
            self._spare += allocations

    def free_idle_memory(self) -> None:
        """Free the spare memory if nothing was allocated since the last call.

        The server calls this now and then, so that a program which keeps running leaves the memory to others.
        """
        with self._lock:
            if not self._was_used:
                self._free_spare()
            self._was_used = False

    def _free_spare(self) -> None:
        while self._spare:
            self.driver.free(self._spare.pop().address)


class ClientStream:
    """One client's work on the card: a CUDA stream, staging memory, and the client's allocations.

    Its public methods are the requests that a client can send. Each returns when the card has carried it out. Their
    arguments and results are plain values, since they travel by `marshal`.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._driver = card.driver
        self._stream = self._driver.create_stream()
        self._staging, self._staging_name = create_staging()
        self._staging_address = ctypes.addressof(ctypes.c_char.from_buffer(self._staging))
        self._driver.pin(self._staging_address, len(self._staging))
        self._counters_address = card.allocate(_COUNTERS_BYTES).address
        self._allocations: list[_CardAllocation] = []

    def describe(self) -> tuple[dict[str, object], int, str]:
        """Return the fields of `CardIdentity`, the card's free bytes when it was opened, and the staging's name."""
        identity: dict[str, object] = {
            "name": self._driver.name(),
            "uuid": self._driver.uuid(),
            "capability": self._driver.capability(),
            "cuda_version": self._driver.cuda_version(),
            "driver_build": self._driver.describe_build(),
        }
        return identity, self._card.free_bytes, self._staging_name

    def allocate(self, byte_count: int) -> int:
        """Return the address of so many bytes on the card, which are the client's until `release`."""
        allocation = self._card.allocate(byte_count)
        self._allocations.append(allocation)
        return allocation.address

    def release(self) -> None:
        """Give up all that the client has allocated."""
        self._card.recycle(self._allocations)
        self._allocations = []

    def write(self, address: int, byte_count: int) -> None:
        """Copy the first bytes of the staging memory to an address on the card."""
        self._driver.copy_to_card(self._stream, address, self._staging_address, byte_count)
        self._driver.wait(self._stream)

    def read(self, address: int, byte_count: int) -> None:
        """Copy from an address on the card to the start of the staging memory."""
        self._driver.copy_to_host(self._stream, self._staging_address, address, byte_count)
        self._driver.wait(self._stream)

    def load(self, kernel_name: str, cubin_bytes: int, symbol: str) -> None:
        """Load a kernel from the cubin at the start of the staging memory, unless another client has loaded it."""
        if kernel_name in self._card.kernels:
            return
        handle = self._driver.load_function(self._staging[:cubin_bytes], symbol)
        blocks_per_multiprocessor = self._driver.resident_blocks(handle, _THREADS_PER_BLOCK)
        resident_blocks = blocks_per_multiprocessor * self._driver.multiprocessor_count()
        self._card.kernels[kernel_name] = _LoadedKernel(handle, resident_blocks)

    def launch(self, kernel_name: str, item_count: int, warp_scratch_bytes: int, parameters: bytes) -> int:
        """Run a loaded kernel until its time is up, and return how many of the items it has finished.

        `parameters` are the kernel's, packed, but for the first two: the addresses of the counters and of the scratch.
        """
        kernel = self._card.kernels[kernel_name]
        block_scratch_bytes = WARPS_PER_BLOCK * warp_scratch_bytes
        useful_blocks = (item_count + WARPS_PER_BLOCK - 1) // WARPS_PER_BLOCK
        affordable_blocks = self._card.free_bytes // _SCRATCH_DIVISOR // max(block_scratch_bytes, 1)
        block_count = max(min(useful_blocks, kernel.resident_blocks, affordable_blocks), 1)

        with self._card.launch_slots:
            scratch = self._card.allocate(block_count * block_scratch_bytes)
            addresses = struct.pack("QQ", self._counters_address, scratch.address)
            self._driver.clear(self._stream, self._counters_address, _COUNTERS_BYTES)
            self._driver.launch(self._stream, kernel.handle, block_count, _THREADS_PER_BLOCK, addresses + parameters)
            self.read(self._counters_address, _COUNTERS_BYTES)  # which waits for the kernel
            self._card.recycle([scratch])

        tickets_drawn: int = struct.unpack_from("q", self._staging)[0]
        return min(tickets_drawn, item_count)  # a warp may draw a ticket only to find that no item is left
