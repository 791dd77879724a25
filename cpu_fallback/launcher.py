"""Runs a kernel body on the calling thread, as a team of one lane, without the GIL."""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from gpubake.cpu_fallback.machine_code import address, load, loading
from gpubake.kernels.device import Body, Device, Scratch, pack_arguments

if TYPE_CHECKING:  # a bake of texts alone needs a device, but not NumPy
    from numpy.typing import NDArray

_loaded: dict[Body, Callable[..., int]] = {}


def _load(body: Body, on_compile: Callable[[], None], memory: Any, arguments: Any) -> Callable[..., int]:
    """The body's entry point takes the fields of its arguments as words of 64 bits, each array as a bare pointer."""
    from gpubake.kernels.dsl import NEVER, Team, numba_type, register, source_digest

    def build() -> tuple[str, str]:
        on_compile()
        import numpy as np
        from numba import cfunc, types

        import gpubake.cpu_fallback.vectors  # noqa: F401

        def entry(items: int, board: Any, scratch: Any, args: Any) -> int:
            team = Team(np.int64(0), np.int64(1), board, scratch, np.int64(NEVER))  # type: ignore[arg-type]
            fields = args[0]
            for item in range(items):
                body(item, team, fields)
            return 0

        register()
        scratch, args = numba_type(memory), types.CPointer(numba_type(arguments))
        signature = types.int64(types.int64, types.CPointer(types.int64), scratch, args)
        compiled = cfunc(signature, error_model="numpy")(entry)
        return compiled.inspect_llvm(), compiled.native_name.removeprefix("cfunc.")

    # Inside its C wrapper, a function takes places for its result and for an exception, and returns a status.
    pointer = ctypes.c_void_p
    return load(body, source_digest().encode(), build, ctypes.c_int32, pointer, pointer, ctypes.c_int64, *[pointer] * 3)


class Cpu:
    """The CPU as a `Device`. Threads may share it: each runs its own batches."""

    name = "CPU"
    lanes = 1
    batch_pixels = 1 << 20
    host: Device | None = None

    def __init__(self, on_compile: Callable[[], None] = lambda: None) -> None:
        self._on_compile = on_compile

    def reserve(self) -> AbstractContextManager[int]:
        return nullcontext(8 << 20)

    def upload(self, array: "NDArray[Any]") -> "NDArray[Any]":
        return array

    def upload_joined(self, arrays: Sequence["NDArray[Any]"]) -> "NDArray[Any]":
        from gpubake.cpu_fallback.gather import join_arrays

        return self.upload(join_arrays(arrays))

    def empty(self, size: int, dtype: type) -> "NDArray[Any]":
        import numpy as np

        return np.empty(size, dtype)

    def download(self, array: "NDArray[Any]") -> "NDArray[Any]":
        return array

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        self.run(body, items, self.empty(scratch.size, scratch.dtype), args)

    def run(self, body: Body, items: int, scratch: "NDArray[Any]", args: tuple[Any, ...]) -> None:
        """A launch whose scratch is allocated."""
        with loading:
            if body not in _loaded:
                _loaded[body] = _load(body, self._on_compile, scratch, args)
        result, error, board = (ctypes.byref(ctypes.c_int64()) for _ in range(3))
        if _loaded[body](result, error, items, board, address(scratch), pack_arguments(args, address)):
            raise RuntimeError(f"the kernel {body.__name__} raised an exception")
