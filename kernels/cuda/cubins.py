"""Gets each kernel's cubin, which is its machine code for a card: from the cache, or else from the compiler.

A cached cubin is the kernel's symbol, a newline, and the cubin itself. What only compiling needs is imported late.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from gpubake.errors import DeviceError, DeviceUnavailable
from gpubake.kernels.cache import read_cached, source_digest, write_cached
from gpubake.kernels.cuda.processes import DETACHED, IMPORT_ROOT
from gpubake.kernels.device import POLL_SECONDS, WarpKernel, check_stop

_COMPILE_TIMEOUT_SECONDS = 900  # for one kernel, which usually takes a few
_QUOTED_LOG_CHARACTERS = 300  # from the end of the compiler's output, for the message about a failure
_TOOL_PREFIXES = ("numba", "llvmlite", "nvidia_nvvm", "nvidia_nvjitlink", "nvidia_cuda_nvcc")  # of their distributions


class CompileRequest(NamedTuple):
    """All that the compiler needs to know of a kernel."""

    kernel: WarpKernel
    scratch_dtype: Any
    args: Any  # those of any launch, with empty NumPy arrays in place of the device's; only their types matter
    capability: tuple[int, int]  # the card's compute capability


class CompiledKernel(NamedTuple):
    """A kernel that is ready to be loaded onto a card."""

    symbol: str  # the kernel's name in the cubin
    cubin: bytes
    ptx: str = ""  # the assembly, for tests. The cache does not keep it


@cache
def tool_versions() -> list[str]:
    """The installed compilers, such as "numba-0.68.0". `importlib.metadata` would take 40 ms longer to say."""
    versions = set()
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.startswith(_TOOL_PREFIXES) and name.endswith(".dist-info"):
                    versions.add(name.removesuffix(".dist-info"))
    return sorted(versions)


@cache
def code_digest() -> str:
    """A digest of all that decides the cubins, apart from the card: the kernels' source and the compilers' versions."""
    return xxh3_64_hexdigest(" ".join([source_digest(), *tool_versions()]).encode())


def _run_compiler(request_file: IO[bytes], result_file: IO[bytes], log_file: IO[bytes]) -> int | None:
    """Run the compiler with these as its standard streams. Returns its exit code, or None if it took too long."""
    import_path = os.pathsep.join([IMPORT_ROOT, *filter(None, sys.path)])
    process: subprocess.Popen[bytes] = subprocess.Popen(
        [sys.executable, "-P", "-m", "gpubake.kernels.cuda.compiler"],
        stdin=request_file,
        stdout=result_file,
        stderr=log_file,
        env=os.environ | {"PYTHONPATH": import_path, "NUMBA_DISABLE_JIT": "0"},
        **DETACHED,  # or else Ctrl-C would be taken for a failure of the compiler
    )
    try:
        for _ in range(round(_COMPILE_TIMEOUT_SECONDS / POLL_SECONDS)):
            with suppress(subprocess.TimeoutExpired):
                return process.wait(POLL_SECONDS)
            check_stop()
        return None
    finally:
        process.kill()
        process.wait()


def _last_words(log_file: IO[bytes]) -> str:
    """The end of the compiler's log, on one line."""
    log_file.seek(0)
    words = log_file.read().decode(errors="replace").split()
    return " ".join(words)[-_QUOTED_LOG_CHARACTERS:]


def compile_kernel(request: CompileRequest) -> CompiledKernel:
    """Compile a kernel in a process of its own.

    Raises `DeviceError` if the compiler refuses it, and `DeviceUnavailable` for a mishap that may not happen again.
    """
    from tempfile import TemporaryFile

    failure = f"the kernel {request.kernel.__name__} cannot be compiled"
    try:
        with TemporaryFile() as request_file, TemporaryFile() as result_file, TemporaryFile() as log_file:
            pickle.dump(request, request_file)
            request_file.seek(0)

            exit_code = _run_compiler(request_file, result_file, log_file)
            if exit_code is None:
                raise DeviceUnavailable(f"{failure}: the compiler took too long")
            if exit_code < 0:
                raise DeviceUnavailable(f"{failure}: the compiler was killed")
            if exit_code > 0:
                raise DeviceError(f"{failure}: {_last_words(log_file)}")

            result_file.seek(0)
            compiled: CompiledKernel = pickle.load(result_file)
            return compiled
    except OSError as error:
        raise DeviceUnavailable(f"{failure}: {error}") from None


class CubinStore:
    """Holds the cubins that this process has used. Threads may share one, and no kernel is compiled twice.

    `on_compile` is called each time before the compiler is run.
    """

    def __init__(self, on_compile: Callable[[], None]) -> None:
        self._on_compile = on_compile
        self._kernels: dict[str, CompiledKernel] = {}  # by their names in the cache
        self._locks: dict[str, Lock] = {}  # by the same names

    def get(self, request: CompileRequest) -> CompiledKernel:
        """A kernel's cubin: from memory, the cache or the compiler. Raises `DeviceError` if it cannot be compiled."""
        major, minor = request.capability
        cache_name = f"{request.kernel.__name__}-sm_{major}{minor}-{code_digest()}.cubin"
        with self._locks.setdefault(cache_name, Lock()):
            if cache_name not in self._kernels:
                self._kernels[cache_name] = self._read_or_compile(cache_name, request)
        return self._kernels[cache_name]

    def prepare(self, requests: Sequence[CompileRequest], process_count: int) -> None:
        """Get many cubins ahead of their use, with up to `process_count` compilers at once."""
        from concurrent.futures import ThreadPoolExecutor

        from gpubake.kernels.run_all import run_all

        with ThreadPoolExecutor(process_count) as pool:
            run_all(pool, self.get, requests)

    def _read_or_compile(self, cache_name: str, request: CompileRequest) -> CompiledKernel:
        stored = read_cached(Path(__file__), cache_name)
        if stored is not None:
            symbol, _, cubin = stored.partition(b"\n")
            return CompiledKernel(symbol.decode(), cubin)

        self._on_compile()
        compiled = compile_kernel(request)
        write_cached(Path(__file__), cache_name, compiled.symbol.encode() + b"\n" + compiled.cubin)
        return compiled
