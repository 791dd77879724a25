"""Runs a kernel body on the calling thread, as a team of one lane, without the GIL."""

import ctypes
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from gpubake.cpu_fallback.machine_code import address, load, loading
from gpubake.kernels.device import Body

if TYPE_CHECKING:  # a bake of texts alone needs a device, but not NumPy
    from numpy.typing import NDArray

_loaded: dict[Body, Callable[..., int]] = {}


def _load(body: Body, on_compile: Callable[[], None], memory: Any, arguments: Any) -> Callable[..., int]:
    """The body's entry point takes the fields of its arguments as words of 64 bits, each array as a bare pointer."""
    from gpubake.kernels.dsl import Team, register, source_digest

    def build() -> tuple[str, str]:
        on_compile()
        import numpy as np
        from numba import cfunc, typeof, types

        import gpubake.cpu_fallback.vectors  # noqa: F401

        def entry(items: int, board: Any, scratch: Any, args: Any) -> int:
            team = Team(np.int64(0), np.int64(1), board, scratch)  # type: ignore[arg-type]
            fields = args[0]
            for item in range(items):
                body(item, team, fields)
            return 0

        def kind_of(value: Any) -> Any:
            if isinstance(value, tuple):
                return types.BaseTuple.from_types([*map(kind_of, value)], type(value))
            return types.CPointer(kind.dtype) if isinstance(kind := typeof(value), types.Array) else kind

        register()
        scratch, args = kind_of(memory), types.CPointer(kind_of(arguments))
        signature = types.int64(types.int64, types.CPointer(types.int64), scratch, args)
        compiled = cfunc(signature, error_model="numpy")(entry)
        return compiled.inspect_llvm(), compiled.native_name.removeprefix("cfunc.")

    # Inside its C wrapper, a function takes places for its result and for an exception, and returns a status.
    pointer = ctypes.c_void_p
    return load(body, source_digest().encode(), build, ctypes.c_int32, pointer, pointer, ctypes.c_int64, *[pointer] * 3)


def _words(field: Any) -> bytes:
    if isinstance(field, tuple):
        return b"".join(map(_words, field))
    if isinstance(field, float):
        return struct.pack("d", field)
    return struct.pack("q", field if isinstance(field, int) else address(field))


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
        with loading:
            if body not in _loaded:
                _loaded[body] = _load(body, self._on_compile, scratch, args)
        result, error, board = (ctypes.byref(ctypes.c_int64()) for _ in range(3))
        if _loaded[body](result, error, items, board, address(scratch), _words(args)):
            raise RuntimeError(f"the kernel {body.__name__} raised an exception")

    def wait(self) -> None:
        """Nothing to wait for: a launch returns when it is done."""
