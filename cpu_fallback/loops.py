"""Compiles the serial loops of file formats, such as run-length decoders, which a GPU could not speed up.

Numba compiles a loop once. Its machine code is kept, and from then on llvmlite alone loads it: that takes 0.05 s,
where importing Numba and reading its own cache takes 0.4 s.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, get_args

from xxhash import xxh3_128_digest, xxh3_128_hexdigest

# In a loop these are bare pointers, so it must check its own bounds. A caller gives bytes or a contiguous array.
Bytes = Annotated[Any, "uint8"]
Words = Annotated[Any, "uint32"]
Longs = Annotated[Any, "int64"]

_ENTRY = "loop"
_loading = Lock()


def _address(array: Any) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except TypeError:  # it is read-only; this way takes three times as long
        if not array.flags.c_contiguous:
            raise
        return int(array.ctypes.data)


@cache
def _processor() -> tuple[str, str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with suppress(RuntimeError):  # LLVM cannot tell on every system
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _target_machine() -> Any:
    """Set up as Numba's own is."""
    import llvmlite.binding as llvm

    triple, name, features = _processor()
    relocation = "static" if triple.startswith("x86") else "default"
    return llvm.Target.from_triple(triple).create_target_machine(name, features, 3, relocation, jit=True)


def _cache_folders(source: Path) -> Iterator[Path]:
    """Numba's choices, in its order."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield source.parent / "__pycache__"
    yield Path(os.environ.get("LOCALAPPDATA") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))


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
                values[at] = _address(values[at])
        return (self._function or self._load())(*values)

    def _compile(self) -> bytes:
        import llvmlite.binding as llvm
        from numba import cfunc, types

        parameters = [types.CPointer(getattr(types, name)) if name else types.int64 for name in self.elements]
        compiled = cfunc(types.int64(*parameters), error_model="numpy")(self.body)
        module = llvm.parse_assembly(compiled.inspect_llvm())
        module.get_function(compiled.native_name).name = _ENTRY
        # Optimised as a whole program, it loses the code that would report an exception, and so needs no library.
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name != _ENTRY:
                symbol.linkage = "internal"
        machine = _target_machine()
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
        passes.getModulePassManager().run(module, passes)
        if needed := [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]:
            raise TypeError(f"{self.body.__name__} can raise, or needs Numba's runtime: {', '.join(needed)}")
        code: bytes = machine.emit_object(module)
        return code

    def _machine_code(self) -> bytes:
        source = Path(sys.modules[self.body.__module__].__file__ or "")
        key = xxh3_128_hexdigest(
            b"".join([source.read_bytes(), Path(__file__).read_bytes(), *map(str.encode, _processor())])
        )
        paths = [folder / "gpubake" / f"{self.body.__name__}-{key}.o" for folder in _cache_folders(source)]
        for path in paths:
            with suppress(OSError):
                if xxh3_128_digest((kept := path.read_bytes())[16:]) == kept[:16]:  # else it is half written
                    return kept[16:]
        code = self._compile()
        for path in paths:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(xxh3_128_digest(code) + code)
                break
        return code

    def _load(self) -> Callable[..., int]:
        with _loading:
            if not self._function:
                import llvmlite.binding as llvm

                self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
                self._engine.add_object_file(llvm.ObjectFileRef.from_data(self._machine_code()))
                self._engine.finalize_object()
                parameters = [ctypes.c_void_p if element else ctypes.c_int64 for element in self.elements]
                self._function = ctypes.CFUNCTYPE(ctypes.c_int64, *parameters)(
                    self._engine.get_function_address(_ENTRY)
                )
            return self._function
