"""What host code needs from a place to run kernels. Imports nothing heavy."""

import struct
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from gpubake.errors import Cancelled

if TYPE_CHECKING:
    from concurrent.futures import Future

    from numpy.typing import NDArray

Body = Callable[..., None]
_T = TypeVar("_T")

POLL_SECONDS = 0.05
"""How long any wait goes on without asking `should_stop`. Windows also holds back Ctrl-C during a wait for a lock."""

should_stop: ContextVar[Callable[[], object]] = ContextVar("should_stop", default=lambda: False)
"""Asked while this thread waits for a GPU. Once it gives a true value, the wait raises `Cancelled`."""


class Scratch(NamedTuple):
    """The memory that each team of a launch gets for itself."""

    dtype: type
    size: int  # in elements


class Launch(NamedTuple):
    """A batch on a device, as `Device.launch` takes it."""

    items: int
    scratch: Scratch
    batch: Any


class Device(Protocol):
    """Threads may share one. Its arrays are flat, can be sliced, and live until their `reserve` ends."""

    lanes: int  # in one team
    batch_pixels: int  # how much work is worth gathering for one launch
    host: "Device | None"  # for a GPU, the CPU, which takes the items that would keep one warp busy for too long

    @property
    def name(self) -> str: ...

    def reserve(self) -> AbstractContextManager[int]:
        """Begin a batch on this thread, perhaps inside another. Gives the bytes that its arrays should keep to."""

    def upload(self, array: "NDArray[Any]") -> Any: ...

    def upload_joined(self, arrays: Sequence["NDArray[Any]"]) -> Any:
        """One array of many contiguous ones, which all have the same type of element."""

    def empty(self, size: int, dtype: type) -> Any: ...

    def download(self, array: Any) -> "NDArray[Any]":
        """Any thread may call this, and while another launches."""

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        """Run `body(item, team, args)` for every item, and return when all are finished.

        `args` is a named tuple of flat arrays, integers, floats and such tuples, of the same types in every launch.
        `done` may be told now and then how many items are finished.
        """


def check_stop() -> None:
    """Raise `Cancelled` if this thread has been told to stop waiting."""
    if should_stop.get()():
        raise Cancelled


def wait_for(future: "Future[_T]") -> _T:
    """Its result, by a wait that Ctrl-C and `should_stop` can end."""
    while not future.done():
        check_stop()
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
    return future.result()


def pack_arguments(field: Any, address_of: Callable[[Any], int]) -> bytes:
    """A launch's arguments as compiled code takes them: a word of 64 bits each, with an array as a bare pointer."""
    if isinstance(field, tuple):
        return b"".join([pack_arguments(part, address_of) for part in field])
    if isinstance(field, float):
        return struct.pack("d", field)
    return struct.pack("q", field if isinstance(field, int) else address_of(field))
