"""Runs a kernel body on the calling thread, as a team of one lane, without the GIL."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from gpubake.kernels.device import Body

if TYPE_CHECKING:  # a bake of texts alone needs a device, but not NumPy
    from numpy.typing import NDArray

_compiled: dict[Body, Any] = {}
_compiling = Lock()


def _compile(body: Body, on_compile: Callable[[], None], example: tuple[Any, ...]) -> Any:
    import numpy as np
    from numba import njit
    from numba.core import event

    from gpubake.kernels.dsl import Team, compile_cached, compiler_notice, tail

    def entry(items: int, board: Any, scratch: Any, args: Any) -> None:
        team = Team(np.int64(0), np.int64(1), tail(board, 0), tail(scratch, 0))  # type: ignore[arg-type]
        for item in range(items):
            body(item, team, args)

    # Kernels allocate nothing, so they need no reference counts.
    kernel = compile_cached(partial(njit, nogil=True, error_model="numpy", _nrt=False), entry, body)
    with compiler_notice(event, "numba:compile", on_compile):
        kernel(0, *example)
    return kernel


class Cpu:
    """The CPU as a `Device`. Threads may share it: each runs its own batches."""

    name = "CPU"
    lanes = 1
    teams = 1
    batch_pixels = 1 << 20

    def __init__(self, on_compile: Callable[[], None] = lambda: None) -> None:
        self._on_compile = on_compile

    def reserve(self) -> AbstractContextManager[int]:
        return nullcontext(16 << 20)

    def upload(self, array: "NDArray[Any]") -> "NDArray[Any]":
        return array

    def empty(self, size: int, dtype: type) -> "NDArray[Any]":
        import numpy as np

        return np.empty(size, dtype)

    def download(self, array: "NDArray[Any]") -> "NDArray[Any]":
        return array

    def launch(self, body: Body, items: int, scratch: Any, teams: int, args: tuple[Any, ...]) -> None:
        arguments = (self.empty(1, scratch.dtype), scratch, args)
        with _compiling:
            if body not in _compiled:
                _compiled[body] = _compile(body, self._on_compile, arguments)
        _compiled[body](items, *arguments)

    def wait(self) -> None:
        """Nothing to wait for: a launch returns when it is done."""
