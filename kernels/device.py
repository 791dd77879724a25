"""What host code needs from a place to run kernels. Imports nothing heavy."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

Body = Callable[..., None]


class Launch(NamedTuple):
    """A batch on a device, as `Device.launch` takes it."""

    items: int
    scratch: Any
    teams: int
    batch: Any


class Device(Protocol):
    name: str
    lanes: int  # in one team
    teams: int  # the most that are worth running at once
    batch_pixels: int  # how much work is worth gathering for one launch

    def reserve(self) -> AbstractContextManager[int]:
        """Hold the device for one batch. Gives the bytes of memory that the batch may use."""

    def upload(self, array: "NDArray[Any]") -> Any: ...

    def empty(self, size: int, dtype: type) -> Any: ...

    def download(self, array: Any) -> "NDArray[Any]": ...

    def launch(self, body: Body, items: int, scratch: Any, teams: int, args: tuple[Any, ...]) -> None:
        """Run `body(item, team, args)` for every item. The teams divide the array `scratch` evenly.

        `args` is a named tuple of flat arrays, integers, floats and such tuples, of the same types in every launch.
        """

    def wait(self) -> None:
        """Return when every launch has ended."""
