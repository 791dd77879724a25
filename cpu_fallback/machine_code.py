"""Compiles a function with Numba once, and keeps its machine code in the cache as an object file.

From then on llvmlite alone loads it. That takes 0.05 s, where importing Numba and reading Numba's own cache takes
0.4 s. Both are imported only when they are needed, since a bake with nothing to do needs neither.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.libraries import version_of

loading_lock = Lock()
"""To be held around `load_function`, and around the caller's check of whether it has loaded that function before."""

_ENTRY_SYMBOL = "entry"  # the one function that a cached object file exports
_OPTIMISATION_LEVEL = 3

_jit_engines: list[Any] = []  # each owns a function's machine code, which would be freed with it


class LlvmProgram(NamedTuple):
    """What Numba has made of a function."""

    assembly: str  # an LLVM module, as text
    entry_name: str  # of the function in it that is to be called


class _HostProcessor(NamedTuple):
    """This machine, in LLVM's terms."""

    triple: str
    cpu_name: str
    features: str


def address_of(array: Any) -> int:
    """The address of the first byte of a contiguous NumPy array or writable buffer, or 0 if it is empty."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):  # it is read-only, empty or not contiguous
        if not memoryview(array).nbytes:
            return 0
        if not array.flags.c_contiguous:
            raise
        return int(array.ctypes.data)  # not tried first, as it takes three times as long


@cache
def _host_processor() -> _HostProcessor:
    """Set LLVM up for this machine, and describe the machine."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with suppress(RuntimeError):  # LLVM cannot tell on every system
        features = llvm.get_host_cpu_features().flatten()
    return _HostProcessor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _create_target_machine() -> Any:
    """An LLVM code generator for this machine, with the settings that Numba gives its own."""
    import llvmlite.binding as llvm

    processor = _host_processor()
    relocation = "static" if processor.triple.startswith("x86") else "default"
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(
        processor.cpu_name, processor.features, _OPTIMISATION_LEVEL, relocation, jit=True
    )


def _emit_object_file(function_name: str, program: LlvmProgram) -> bytes:
    """Optimise a program, and turn it into machine code that needs no library. Raises `TypeError` if it needs one."""
    import llvmlite.binding as llvm

    module = llvm.parse_assembly(program.assembly)
    module.get_function(program.entry_name).name = _ENTRY_SYMBOL

    # With all else hidden, LLVM can prove that nothing raises, and drops the code that would report it to Python.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != _ENTRY_SYMBOL:
            symbol.linkage = "internal"
    machine = _create_target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(_OPTIMISATION_LEVEL))
    passes.getModulePassManager().run(module, passes)

    undefined = [function.name for function in module.functions if function.is_declaration]
    library_calls = [name for name in undefined if not name.startswith("llvm.")]
    if library_calls:
        raise TypeError(f"{function_name} can raise, or needs Numba's runtime: {', '.join(library_calls)}")

    object_file: bytes = machine.emit_object(module)
    return object_file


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


def _read_or_compile(
    function: Callable[..., Any], cache_key: bytes, compile_to_llvm: Callable[[], LlvmProgram]
) -> bytes:
    """A function's object file: from the cache, or else compiled and then cached."""
    source_file = Path(sys.modules[function.__module__].__file__ or "")
    tools = (*_host_processor(), version_of("numba"), version_of("llvmlite"), sys.version)
    key_parts = [source_file.read_bytes(), cache_key, Path(__file__).read_bytes(), *map(str.encode, tools)]
    name = f"{function.__name__}-{xxh3_128_hexdigest(b''.join(key_parts))}.o"

    object_file = read_cached(source_file, name)
    if object_file is None:
        with _jit_enabled():
            object_file = _emit_object_file(function.__name__, compile_to_llvm())
        write_cached(source_file, name, object_file)
    return object_file


def load_function(
    function: Callable[..., Any],
    cache_key: bytes,
    compile_to_llvm: Callable[[], LlvmProgram],
    result_type: Any,
    parameter_types: Sequence[Any],
) -> Callable[..., int]:
    """Load the machine code of a Python function, as a ctypes function, which runs without the GIL.

    `compile_to_llvm` is called only if the code is not cached. `cache_key` stands for all that the code depends on,
    besides the tools and the file that defines `function`. The two types are those of ctypes.
    """
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
    _jit_engines.append(engine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(_read_or_compile(function, cache_key, compile_to_llvm)))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(result_type, *parameter_types)(engine.get_function_address(_ENTRY_SYMBOL))
