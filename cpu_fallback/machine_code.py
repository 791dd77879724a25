"""Compiles a function with Numba once, and keeps its machine code in the cache as an object file.

From then on llvmlite alone loads it. That takes 0.05 s, where importing Numba and reading Numba's own cache takes
0.4 s. Both are imported only when they are needed, since a bake with nothing to do needs neither.
"""

import ctypes
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from gpubake.kernels.cache import read_cached, write_cached
from gpubake.libraries import version_of
from gpubake.workers.helper import call_in_parent

_ENTRY_SYMBOL = "entry"  # the one function that a cached object file exports
_OPTIMISATION_LEVEL = 3

_loading_lock = Lock()
_compiling_locks: dict[str, Lock] = {}  # by the name in the cache
_compiled: dict[str, bytes] = {}  # likewise: the object files that this process has compiled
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


def emit_object_file(function_name: str, program: LlvmProgram) -> bytes:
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


def _compile_once(source_file: Path, name: str, compile_object_file: Callable[[], bytes]) -> bytes:
    """Compile and cache an object file, however many threads and helper processes ask for it at once."""
    with _compiling_locks.setdefault(name, Lock()):
        if name not in _compiled:
            _compiled[name] = compile_object_file()
            write_cached(source_file, name, _compiled[name])
        return _compiled[name]


class MachineCode:
    """The machine code of one Python function."""

    def __init__(
        self, function: Callable[..., Any], cache_key: bytes, compile_object_file: Callable[[], bytes]
    ) -> None:
        """`cache_key` stands for all that the code depends on, besides the tools and the file that defines `function`.

        `compile_object_file` is called only if the code is not cached. It must be picklable.
        """
        self._source_file = Path(sys.modules[function.__module__].__file__ or "")
        self._compile_object_file = compile_object_file
        with _loading_lock:
            tools = (*_host_processor(), version_of("numba"), version_of("llvmlite"), sys.version)
        key_parts = [self._source_file.read_bytes(), cache_key, Path(__file__).read_bytes(), *map(str.encode, tools)]
        self._name = f"{function.__name__}-{xxh3_128_hexdigest(b''.join(key_parts))}.o"

    def is_cached(self) -> bool:
        """Whether it can be loaded without compiling."""
        return read_cached(self._source_file, self._name) is not None

    def object_file(self) -> bytes:
        """The code from the cache, or else compiled. A helper process leaves that to its parent."""
        cached = read_cached(self._source_file, self._name)
        return cached or call_in_parent(
            partial(_compile_once, self._source_file, self._name, self._compile_object_file)
        )

    def load(self, result_type: Any, parameter_types: Sequence[Any]) -> Callable[..., int]:
        """The code as a ctypes function of these types, which runs without the GIL."""
        import llvmlite.binding as llvm

        object_file = self.object_file()
        with _loading_lock:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
            _jit_engines.append(engine)
            engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
            engine.finalize_object()
            return ctypes.CFUNCTYPE(result_type, *parameter_types)(engine.get_function_address(_ENTRY_SYMBOL))
