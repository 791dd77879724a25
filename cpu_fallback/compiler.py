"""Compiles kernels for the CPU, in helper processes.

So several kernels compile side by side, Ctrl-C ends the wait at once, and Numba can be changed without harm to a host
program's own compiled code. A helper stays for a moment, since the next kernel often shares functions with the last.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from threading import Semaphore, Timer
from typing import TYPE_CHECKING, Any

from gpubake.cpu_fallback.cores import usable_cores
from gpubake.cpu_fallback.machine_code import LlvmProgram, emit_object_file
from gpubake.kernels.cache import announce_compiling
from gpubake.kernels.device import POLL_SECONDS, KernelArgs, WarpKernel, check_stop, wait_for
from gpubake.workers.process import HelperProcess

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_COMPILERS = 2  # each takes some 200 MB, and the largest kernel takes longer than all others together
_IDLE_SECONDS = 2.0
_MAX_BLOCKS_TO_OPTIMISE = 100  # in the code of one device function, with all that it calls

_turns = Semaphore(min(usable_cores(), _MAX_COMPILERS))
_idle_compilers: list[HelperProcess] = []


@cache
def _spare_numba_needless_work() -> None:
    """Keep Numba from doing three things for each device function, which take half of the time.

    It makes machine code that nobody runs, and announces every call of LLVM to listeners that nobody has. And it
    optimises the function, and then again with all that it calls, though `emit_object_file` optimises the whole kernel
    anyway. Small ones are still optimised once, as that saves time later.
    """
    from numba.core import event
    from numba.core.codegen import CPUCodeLibrary, JITCodeLibrary, JITCPUCodegen

    optimise = CPUCodeLibrary._optimize_final_module

    def optimise_if_small(library: Any) -> None:
        blocks = (block for function in library._final_module.functions for block in function.blocks)
        if len(list(islice(blocks, _MAX_BLOCKS_TO_OPTIMISE))) < _MAX_BLOCKS_TO_OPTIMISE:
            optimise(library)

    def link_without_address(library: Any, name: str) -> int:
        library._ensure_finalized()
        return 0

    def only_set_layout(library: Any, module: Any) -> None:
        module.data_layout = library._codegen._data_layout

    CPUCodeLibrary._optimize_functions = only_set_layout
    CPUCodeLibrary._optimize_final_module = optimise_if_small
    JITCodeLibrary._finalize_specific = lambda library: None
    JITCodeLibrary.get_pointer_to_function = link_without_address
    JITCPUCodegen.set_env = lambda *_: None
    JITCPUCodegen._add_module = lambda *_: None
    event.start_event = lambda *_, **__: None
    event.end_event = lambda *_, **__: None


def _compile_in_this_process(kernel: WarpKernel, scratch: "NDArray[Any]", args: KernelArgs) -> bytes:
    """The object file of a loop that runs the kernel for every item. Only the types of `scratch` and `args` matter."""
    _spare_numba_needless_work()
    import numpy as np
    from numba import cfunc, types

    from gpubake.cpu_fallback.vectors import register_vectors
    from gpubake.kernels.dsl import INFINITE, Warp
    from gpubake.kernels.lowering import numba_type, register_functions

    def run_all_items(item_count: int, shuffle_buffer: Any, warp_scratch: Any, args_pointer: Any) -> int:
        # Lane 0 of a warp of 1, with no deadline. Only the GPU simulator's warps use their shuffle buffer.
        warp = Warp(np.int64(0), np.int64(1), shuffle_buffer, warp_scratch, np.int64(INFINITE))  # type: ignore[arg-type]
        kernel_args = args_pointer[0]
        for item in range(item_count):
            kernel(item, warp, kernel_args)
        return 0

    register_vectors()
    register_functions()
    signature = types.int64(
        types.int64, types.CPointer(types.int64), numba_type(scratch), types.CPointer(numba_type(args))
    )
    compiled = cfunc(signature, error_model="numpy")(run_all_items)
    # Take the function inside the C wrapper, since the wrapper would need Python's library to report an exception.
    program = LlvmProgram(compiled.inspect_llvm(), compiled.native_name.removeprefix("cfunc."))
    return emit_object_file(kernel.__name__, program)


@contextmanager
def turn_to_compile() -> Iterator[None]:
    """Wait until one more compiler would not slow the others. Raises `Cancelled` if `should_stop` ends the wait."""
    while not _turns.acquire(timeout=POLL_SECONDS):
        check_stop()
    try:
        yield
    finally:
        _turns.release()


def _take_compiler() -> HelperProcess:
    try:
        return _idle_compilers.pop()  # looking first would race with other threads
    except IndexError:
        return HelperProcess({"NUMBA_DISABLE_JIT": "0"})  # which people set to debug their own code


def _close_if_idle(compiler: HelperProcess) -> None:
    try:
        _idle_compilers.remove(compiler)
    except ValueError:
        return
    compiler.close()


def compile_for_cpu(kernel: WarpKernel, scratch: "NDArray[Any]", args: KernelArgs) -> bytes:
    """A kernel's object file, for the types of `scratch` and `args`. Their arrays should be empty, as they are pickled.

    Raises `Cancelled` if `should_stop` ends the wait.
    """
    announce_compiling("the CPU")
    with turn_to_compile():
        compiler = _take_compiler()
        try:
            object_file = _call_interruptibly(compiler, partial(_compile_in_this_process, kernel, scratch, args))
        except BaseException:
            compiler.close()
            raise
        _idle_compilers.append(compiler)

    closing_timer = Timer(_IDLE_SECONDS, _close_if_idle, [compiler])
    closing_timer.daemon = True  # a helper ends with its parent anyway
    closing_timer.start()
    return object_file


def _call_interruptibly(compiler: HelperProcess, task: "partial[bytes]") -> bytes:
    with ThreadPoolExecutor(1) as thread:
        try:
            return wait_for(thread.submit(compiler.call, task))
        except BaseException:
            compiler.kill()
            raise
