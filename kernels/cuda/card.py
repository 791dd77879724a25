"""The card as the server's threads use it: its memory, its loaded kernels, and a stream for each client."""

import ctypes
import struct
from threading import Lock, Semaphore
from typing import NamedTuple

from gpubake.kernels.cuda.driver import Driver
from gpubake.kernels.cuda.staging import create_staging

LANES = 32
"""In a team, which is one warp."""

TEAMS_A_BLOCK = 2
"""Teams never wait for each other. They are paired since some cards hold only 16 blocks on a multiprocessor."""

_LAUNCHES_AT_ONCE = 8  # as many as a card has hardware queues
_SCRATCH_FRACTION = 4 * _LAUNCHES_AT_ONCE  # so that all launches together take a quarter of the free memory at most
_QUEUE_BYTES = 16  # of `entry.Work.queue`


class _Block(NamedTuple):
    size: int  # in bytes
    address: int


class _Function(NamedTuple):
    handle: int
    resident_blocks: int  # on the whole card


class Card:
    """What all clients share. Freed memory is kept for the next batch, since giving it back waits for every stream."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.free_bytes = driver.free_bytes()
        self.functions: dict[str, _Function] = {}
        self.launching = Semaphore(_LAUNCHES_AT_ONCE)
        self._spare: list[_Block] = []
        self._was_used = False  # since `free_idle_memory` last looked
        self._lock = Lock()

    def take(self, size: int) -> _Block:
        """A block of at least `size` bytes. Raises `MemoryError`."""
        size = max(size, 1)
        with self._lock:
            self._was_used = True
            fitting = [block for block in self._spare if size <= block.size <= 2 * size]
            if fitting:
                self._spare.remove(min(fitting))
                return min(fitting)
            if sum(block.size for block in self._spare) > self.free_bytes // 4:
                self._free_spare()
        try:
            return _Block(size, self.driver.allocate(size))
        except MemoryError:
            with self._lock:
                self._free_spare()
            return _Block(size, self.driver.allocate(size))

    def give_back(self, blocks: list[_Block]) -> None:
        with self._lock:
            self._spare += blocks

    def free_idle_memory(self) -> None:
        """Called now and then, so that a program which stays running leaves the memory to others between bakes."""
        with self._lock:
            if not self._was_used:
                self._free_spare()
            self._was_used = False

    def _free_spare(self) -> None:
        while self._spare:
            self.driver.free(self._spare.pop().address)


class Stream:
    """One client's work on the card. Its public methods are the requests; each returns when the card has done it."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._driver = card.driver
        self._stream = self._driver.create_stream()
        self._staging, self._staging_name = create_staging()
        self._staging_address = ctypes.addressof(ctypes.c_char.from_buffer(self._staging))
        self._driver.pin(self._staging_address, len(self._staging))
        self._queue = card.take(_QUEUE_BYTES).address
        self._allocated: list[_Block] = []

    def describe(self) -> tuple[dict[str, object], int, str]:
        """The fields of `CardIdentity`, the bytes that were free when the card was opened, and the staging's name."""
        driver = self._driver
        identity: dict[str, object] = {
            "name": driver.name(),
            "uuid": driver.uuid(),
            "capability": driver.capability(),
            "cuda_version": driver.cuda_version(),
            "driver_build": driver.build(),
        }
        return identity, self._card.free_bytes, self._staging_name

    def allocate(self, size: int) -> int:
        """The address of so many bytes, which are the client's until `release`."""
        self._allocated.append(self._card.take(size))
        return self._allocated[-1].address

    def release(self) -> None:
        self._card.give_back(self._allocated)
        self._allocated = []

    def write(self, address: int, size: int) -> None:
        """Copy the first bytes of the staging memory to the card."""
        self._driver.copy_to_card(self._stream, address, self._staging_address, size)
        self._driver.wait(self._stream)

    def read(self, address: int, size: int) -> None:
        """Copy from the card to the start of the staging memory."""
        self._driver.copy_to_host(self._stream, self._staging_address, address, size)
        self._driver.wait(self._stream)

    def load(self, kernel: str, size: int, symbol: str) -> None:
        """Load the cubin that the staging memory starts with, unless another client has."""
        if kernel not in self._card.functions:
            handle = self._driver.load_function(self._staging[:size], symbol)
            resident = self._driver.resident_blocks(handle, LANES * TEAMS_A_BLOCK) * self._driver.multiprocessors()
            self._card.functions[kernel] = _Function(handle, resident)

    def launch(self, kernel: str, items: int, scratch_bytes: int, parameters: bytes) -> int:
        """Run a loaded kernel until its time is up, and return how many of the `items` it has done.

        `scratch_bytes` are for each team. `parameters` are the kernel's, from the third field of `entry.Work` on.
        """
        function = self._card.functions[kernel]
        block_bytes = TEAMS_A_BLOCK * scratch_bytes
        affordable = self._card.free_bytes // _SCRATCH_FRACTION // max(block_bytes, 1)
        blocks = max(min(-(-items // TEAMS_A_BLOCK), function.resident_blocks, affordable), 1)
        with self._card.launching:
            scratch = self._card.take(blocks * block_bytes)
            parameters = struct.pack("QQ", self._queue, scratch.address) + parameters
            self._driver.clear(self._stream, self._queue, _QUEUE_BYTES)
            self._driver.launch(self._stream, function.handle, blocks, LANES * TEAMS_A_BLOCK, parameters)
            self.read(self._queue, _QUEUE_BYTES)
            self._card.give_back([scratch])
        tickets: int = struct.unpack_from("q", self._staging)[0]
        return min(tickets, items)
