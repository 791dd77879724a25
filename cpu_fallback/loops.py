"""Compiles the serial loops of file formats, such as run-length decoders, which a GPU could not speed up."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args

from gpubake.cpu_fallback.machine_code import address, load, loading

# In a loop these are bare pointers, so it must check its own bounds. A caller gives bytes or a contiguous array.
Bytes = Annotated[Any, "uint8"]
Words = Annotated[Any, "uint32"]
Longs = Annotated[Any, "int64"]
Hashes = Annotated[Any, "uint64"]
Doubles = Annotated[Any, "float64"]
Pointers = Annotated[Any, "pointer"]  # to bytes, given as addresses of 64 bits


class Loop:
    """A function of pointers and integers that returns an integer. It calls nothing, and runs without the GIL."""

    def __init__(self, body: Callable[..., int]) -> None:
        self.body = body
        *hints, _ = body.__annotations__.values()
        self.elements: list[str | None] = [None if hint is int else get_args(hint)[1] for hint in hints]
        self._pointers = [at for at, element in enumerate(self.elements) if element]
        self._function: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        values = list(arguments)
        for at in self._pointers:
            if type(values[at]) is not bytes:
                values[at] = address(values[at])
        return (self._function or self._load())(*values)

    def _compile(self) -> tuple[str, str]:
        from numba import cfunc, types

        kinds = vars(types) | {"pointer": types.CPointer(types.uint8)}
        parameters = [types.CPointer(kinds[name]) if name else types.int64 for name in self.elements]
        compiled = cfunc(types.int64(*parameters), error_model="numpy")(self.body)
        return compiled.inspect_llvm(), compiled.native_name

    def _load(self) -> Callable[..., int]:
        with loading:
            if not self._function:
                parameters = [ctypes.c_void_p if element else ctypes.c_int64 for element in self.elements]
                self._function = load(
                    self.body, Path(__file__).read_bytes(), self._compile, ctypes.c_int64, *parameters
                )
            return self._function
