"""Compiles the serial loops of file formats, such as run-length decoders, which a GPU could not speed up.

    @Loop
    def count_zeros(data: Uint8Pointer, size: int) -> int: ...

The annotations give the compiler the types. In a loop each array is a bare pointer, so the loop must check its own
bounds. Its caller passes `bytes`, a `bytearray` or a contiguous NumPy array. Numba is imported only to compile.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, get_args

from gpubake.cpu_fallback.machine_code import LlvmProgram, MachineCode, address_of, emit_object_file

# The annotations for a loop's arrays, each with the name of its element type.
Uint8Pointer = Annotated[Any, "uint8"]
Uint32Pointer = Annotated[Any, "uint32"]
Int64Pointer = Annotated[Any, "int64"]
Uint64Pointer = Annotated[Any, "uint64"]
Float64Pointer = Annotated[Any, "float64"]

# The annotations for a list of arrays. Pass an int64 array of their addresses.
Uint8Pointers = Annotated[Any, "uint8*"]
Uint32Pointers = Annotated[Any, "uint32*"]

_compiling_lock = Lock()


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Override NUMBA_DISABLE_JIT, which people set to debug their own code. Bare pointers work only when compiled."""
    user_setting = os.environ.get("NUMBA_DISABLE_JIT")
    if user_setting is None:
        yield
        return

    os.environ["NUMBA_DISABLE_JIT"] = "0"
    from numba.core.config import reload_config

    reload_config()
    try:
        yield
    finally:
        os.environ["NUMBA_DISABLE_JIT"] = user_setting
        reload_config()


class Loop:
    """Decorates a function of arrays and integers that returns an integer, so that it runs as machine code.

    The function may call only its own inner functions and simple built-ins such as `min`, and must not be able to
    raise. At its first call it is compiled, or loaded from a cache on disk. It runs without the GIL.
    """

    def __init__(self, body: Callable[..., int]) -> None:
        self.function = body
        self.__module__ = body.__module__
        *annotations, _result_annotation = body.__annotations__.values()
        # For each parameter, the name of its element type, or None for an integer.
        self.element_types: list[str | None] = [None if hint is int else get_args(hint)[1] for hint in annotations]
        self._array_positions = [position for position, element in enumerate(self.element_types) if element]
        self._compiled: Callable[..., int] | None = None
        self._loading_lock = Lock()

    def __call__(self, *arguments: Any) -> int:
        """Run the loop, compiling it first if need be. Each pointer is given as bytes or a contiguous array."""
        values = list(arguments)
        for position in self._array_positions:
            if type(values[position]) is not bytes:  # ctypes finds the address of `bytes` by itself, and faster
                values[position] = address_of(values[position])
        compiled = self._compiled or self._load()
        return compiled(*values)

    def __reduce__(self) -> str:
        """A loop is pickled by its name, as a function is."""
        return self.function.__qualname__

    def _compile(self) -> bytes:
        from gpubake.cpu_fallback.compiler import turn_to_compile

        with _compiling_lock, turn_to_compile(), _jit_enabled():
            return emit_object_file(self.function.__name__, self._compile_to_llvm())

    def _compile_to_llvm(self) -> LlvmProgram:
        from numba import cfunc, types

        def numba_type(element: str | None) -> Any:
            if element is None:
                return types.int64
            if element.endswith("*"):
                return types.CPointer(numba_type(element.removesuffix("*")))
            return types.CPointer(getattr(types, element))

        signature = types.int64(*map(numba_type, self.element_types))
        # NumPy's error model divides by zero without raising, which a loop cannot do.
        compiled = cfunc(signature, error_model="numpy")(self.function)
        return LlvmProgram(compiled.inspect_llvm(), compiled.native_name)

    def _load(self) -> Callable[..., int]:
        parameter_types = [ctypes.c_void_p if element else ctypes.c_int64 for element in self.element_types]
        cache_key = Path(__file__).read_bytes()  # so that a change to this module compiles every loop again
        with self._loading_lock:
            if self._compiled is None:
                code = MachineCode(self.function, cache_key, self._compile)
                self._compiled = code.load(ctypes.c_int64, parameter_types)
            return self._compiled
