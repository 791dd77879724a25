"""Compiles a function with Numba once, and keeps its machine code.

From then on llvmlite alone loads it: that takes 0.05 s, where importing Numba and reading its own cache takes 0.4 s.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from xxhash import xxh3_128_hexdigest

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.libraries import version_of

loading = Lock()
"""To be held for `load`."""

CompileStep = Callable[[], tuple[str, str]]
"""Compiles with Numba. Gives the LLVM assembly, and the name in it of the function to call."""

_ENTRY = "entry"
_engines: list[Any] = []  # each owns a function's code


def address(array: Any) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):  # it is read-only, or empty; this way takes three times as long
        if not memoryview(array).nbytes:
            return 0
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


def _emit(name: str, assembly: str, entry: str) -> bytes:
    import llvmlite.binding as llvm

    module = llvm.parse_assembly(assembly)
    module.get_function(entry).name = _ENTRY
    # Optimised as a whole program, it loses the code that would report an exception, and so needs no library.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != _ENTRY:
            symbol.linkage = "internal"
    machine = _target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    if needed := [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]:
        raise TypeError(f"{name} can raise, or needs Numba's runtime: {', '.join(needed)}")
    code: bytes = machine.emit_object(module)
    return code


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """People set NUMBA_DISABLE_JIT to debug their own code. This code takes bare pointers, and cannot run without."""
    setting = os.environ.get("NUMBA_DISABLE_JIT")
    if setting is None:
        yield
        return
    os.environ["NUMBA_DISABLE_JIT"] = "0"
    from numba.core.config import reload_config

    reload_config()
    try:
        yield
    finally:
        os.environ["NUMBA_DISABLE_JIT"] = setting
        reload_config()


def _code_of(body: Callable[..., Any], version: bytes, build: CompileStep) -> bytes:
    source = Path(sys.modules[body.__module__].__file__ or "")
    tools = (*_processor(), version_of("numba"), version_of("llvmlite"), sys.version)
    parts = [source.read_bytes(), version, Path(__file__).read_bytes(), *map(str.encode, tools)]
    name = f"{body.__name__}-{xxh3_128_hexdigest(b''.join(parts))}.o"
    code = read_cached(source, name)
    if code is None:
        with _jit_enabled():
            code = _emit(body.__name__, *build())
        write_cached(source, name, code)
    return code


def load(body: Callable[..., Any], version: bytes, build: CompileStep, *signature: Any) -> Callable[..., int]:
    """What `build` makes of `body`, to be called without the GIL. `signature` is ctypes' result and parameters.

    `version` is all that its code depends on, besides the file that defines `body`.
    """
    import llvmlite.binding as llvm

    _engines.append(engine := llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine()))
    engine.add_object_file(llvm.ObjectFileRef.from_data(_code_of(body, version, build)))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(*signature)(engine.get_function_address(_ENTRY))
