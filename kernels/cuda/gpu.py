"""A card as a `Device`."""

import copy
import os
import struct
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.gather import Joined
from gpubake.errors import DeviceError, DeviceUnavailable, DeviceUntested
from gpubake.kernels.cuda.card import LANES
from gpubake.kernels.cuda.connection import Connection, ServerProcess
from gpubake.kernels.cuda.cubins import CompileRequest, Cubins
from gpubake.kernels.cuda.staging import STAGING_BYTES, open_staging
from gpubake.kernels.cuda.verdicts import CardIdentity
from gpubake.kernels.device import Body, Device, Scratch, pack_arguments

_BATCH_FRACTION = 64  # of the free memory, so that the batches of 16 workers take a quarter of it


@dataclass(frozen=True)
class CardArray:
    """A flat array in the card's memory."""

    address: int
    size: int  # in elements
    dtype: np.dtype[Any]

    def __getitem__(self, part: slice) -> "CardArray":
        first, end, _ = part.indices(self.size)
        return CardArray(self.address + first * self.dtype.itemsize, end - first, self.dtype)


class _Channel:
    """A connection to the server, with the memory that it shares."""

    def __init__(self, server: ServerProcess) -> None:
        self.connection = Connection(server)
        self.ask = self.connection.ask
        try:
            identity, self.free_bytes, staging_name = self.ask("opening the card", "describe")
            self.staging = np.frombuffer(open_staging(staging_name), np.uint8)
        except (DeviceError, OSError) as error:
            raise DeviceUnavailable(str(error)) from None
        self.identity = CardIdentity(**identity)
        self.loaded: set[Body] = set()


class _Reserved(threading.local):
    def __init__(self) -> None:
        self.channels: list[_Channel] = []  # of this thread's open `reserve`s, the innermost last


def without_data(field: Any) -> Any:
    """A launch's arguments, with an empty array in place of each array."""
    if isinstance(field, tuple):
        return type(field)(*map(without_data, field))
    return field if isinstance(field, int | float) else np.empty(0, field.dtype)


class Gpu:
    """Threads and forked processes may share one. Each batch has a stream of its own, so batches overlap.

    Nothing waits for the card to open until it is first used. Every use raises `DeviceError` if the card fails.
    """

    lanes = LANES
    batch_pixels = 16 << 20

    launch_seconds = 0.15
    """After this long a launch begins no more items. The card measures it, so it holds for a slow card too."""

    item_seconds = 0.1
    """After this long an item that can give up does so, and is left to `host`."""

    def __init__(self, server: ServerProcess, host: Device, on_compile: Callable[[], None]) -> None:
        self.server = server
        self.host: Device | None = host
        self.cubins = Cubins(on_compile)
        self._approved: Collection[CardIdentity] | None = None
        self._idle: dict[int, list[_Channel]] = {}  # by process, since a forked one must not use its parent's
        self._reserved = _Reserved()

    def only_if(self, approved: Collection[CardIdentity]) -> "Gpu":
        """The same GPU, but one that raises `DeviceUntested` if its card turns out to be none of these."""
        checked = copy.copy(self)
        checked._approved = approved
        return checked

    @contextmanager
    def _channel(self) -> Iterator[_Channel]:
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            channel = idle.pop()
        except IndexError:
            channel = _Channel(self.server)
        try:
            if self._approved is not None and channel.identity not in self._approved:
                raise DeviceUntested(f"{channel.identity.name} has not been tested with this driver")
            yield channel
        finally:
            if channel.connection.is_open:
                idle.append(channel)

    @property
    def identity(self) -> CardIdentity:
        with self._channel() as channel:
            return channel.identity

    @property
    def name(self) -> str:
        return self.identity.name

    @contextmanager
    def reserve(self) -> Iterator[int]:
        with self._channel() as channel:
            self._reserved.channels.append(channel)
            try:
                yield channel.free_bytes // _BATCH_FRACTION
            except BaseException:
                channel.connection.close()  # which frees its memory too, without waiting for a card that may hang
                raise
            finally:
                self._reserved.channels.pop()
            channel.ask("freeing memory", "release")

    def empty(self, size: int, dtype: Any) -> CardArray:
        dtype = np.dtype(dtype)
        address = self._reserved.channels[-1].ask("allocating memory", "allocate", int(size) * dtype.itemsize)
        return CardArray(address, size, dtype)

    def upload(self, array: NDArray[Any]) -> CardArray:
        return self.upload_joined([np.ascontiguousarray(array)])

    def upload_joined(self, arrays: Sequence[NDArray[Any]]) -> CardArray:
        channel = self._reserved.channels[-1]
        joined = Joined(arrays)
        on_card = self.empty(joined.size // arrays[0].itemsize, arrays[0].dtype)
        for first in range(0, joined.size, STAGING_BYTES):
            size = joined.copy(first, channel.staging)
            channel.ask("copying to the card", "write", on_card.address + first, size)
        return on_card

    def download(self, array: CardArray) -> NDArray[Any]:
        on_host = np.empty(array.size, array.dtype)
        if self._reserved.channels:
            self._read(self._reserved.channels[-1], array.address, on_host.view(np.uint8))
        else:
            with self._channel() as channel:
                self._read(channel, array.address, on_host.view(np.uint8))
        return on_host

    def _read(self, channel: _Channel, address: int, content_out: NDArray[np.uint8]) -> None:
        for first in range(0, len(content_out), STAGING_BYTES):
            piece = content_out[first : first + STAGING_BYTES]
            channel.ask("copying from the card", "read", address + first, len(piece))
            piece[:] = channel.staging[: len(piece)]

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        channel = self._reserved.channels[-1]
        kernel = body.__name__
        if body not in channel.loaded:
            compiled = self.cubins.get(
                CompileRequest(body, scratch.dtype, without_data(args), channel.identity.capability)
            )
            channel.staging[: len(compiled.cubin)] = np.frombuffer(compiled.cubin, np.uint8)
            channel.ask(f"loading the kernel {kernel}", "load", kernel, len(compiled.cubin), compiled.symbol)
            channel.loaded.add(body)
        scratch_bytes = scratch.size * np.dtype(scratch.dtype).itemsize
        limits = round(self.launch_seconds * 1e9), round(self.item_seconds * 1e9)
        arguments = pack_arguments(args, attrgetter("address"))
        finished = 0
        while finished < items:
            parameters = struct.pack("5q", scratch.size, finished, items, *limits) + arguments  # of `entry.Work`
            doing = f"running the kernel {kernel}"
            more = channel.ask(doing, "launch", kernel, items - finished, scratch_bytes, parameters)
            if more < 1:
                raise DeviceError(f"the kernel {kernel} ended without having done anything")
            finished += more
            if done:
                done(finished)
