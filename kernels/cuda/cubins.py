"""Gets each kernel's machine code for a card: from the cache, or else from the compiler."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Event, Lock
from typing import IO, Any, NamedTuple

from xxhash import xxh3_64_hexdigest

import gpubake
from gpubake.errors import DeviceError, DeviceUnavailable
from gpubake.kernels.cache import read_cached, write_cached
from gpubake.kernels.device import POLL_SECONDS, Body, check_stop, should_stop, wait_for
from gpubake.kernels.dsl import source_digest

_PATIENCE = 900  # seconds for one kernel, which usually takes a few
_TOOLS = ("numba", "llvmlite", "nvidia_nvvm", "nvidia_nvjitlink", "nvidia_cuda_nvcc")  # as their names start


class CompileRequest(NamedTuple):
    """All that the compiler needs to know of a kernel."""

    body: Body
    scratch_dtype: type
    args: Any  # those of some launch, with empty arrays for the device's
    capability: tuple[int, int]


class CompiledKernel(NamedTuple):
    symbol: str  # the kernel's name in the cubin
    cubin: bytes
    ptx: str = ""  # only if it comes straight from the compiler


@cache
def tool_versions() -> list[str]:
    """The installed compilers, such as "numba-0.68.0". `importlib.metadata` would take 40 ms longer to say."""
    names = []
    for folder in sys.path:
        with suppress(OSError):
            names += [name for name in os.listdir(folder) if name.startswith(_TOOLS) and name.endswith(".dist-info")]
    return [*dict.fromkeys(sorted(name.removesuffix(".dist-info") for name in names))]


@cache
def code_digest() -> str:
    """Of all that decides the cubins, but for the card."""
    return xxh3_64_hexdigest(" ".join([source_digest(), *tool_versions()]).encode())


def _run_compiler(request: IO[bytes], answer: IO[bytes], log: IO[bytes]) -> int | None:
    """Returns its exit code, or None if it took too long."""
    folders = [os.path.dirname(gpubake.__path__[0]), *filter(None, sys.path)]
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "gpubake.kernels.cuda.compiler"],
        stdin=request,
        stdout=answer,
        stderr=log,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders), "NUMBA_DISABLE_JIT": "0"},
        start_new_session=True,  # so that Ctrl-C is not taken for a failure of the compiler
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        for _ in range(round(_PATIENCE / POLL_SECONDS)):
            with suppress(subprocess.TimeoutExpired):
                return process.wait(POLL_SECONDS)
            check_stop()
        return None
    finally:
        process.kill()
        process.wait()


def compile_kernel(recipe: CompileRequest) -> CompiledKernel:
    """Run the compiler. Raises `DeviceError` with its last words if it fails."""
    from tempfile import TemporaryFile

    failure = f"the kernel {recipe.body.__name__} cannot be compiled"
    try:
        with TemporaryFile() as request, TemporaryFile() as answer, TemporaryFile() as log:
            pickle.dump(recipe, request)
            request.seek(0)
            code = _run_compiler(request, answer, log)
            if code is None or code < 0:
                raise DeviceUnavailable(f"{failure}: the compiler {'took too long' if code is None else 'was killed'}")
            if code:
                log.seek(0)
                raise DeviceError(f"{failure}: {' '.join(log.read().decode(errors='replace').split())[-300:]}")
            answer.seek(0)
            compiled: CompiledKernel = pickle.load(answer)
            return compiled
    except OSError as error:
        raise DeviceUnavailable(f"{failure}: {error}") from None


class Cubins:
    """Threads may share one. `on_compile` is called before the compiler is run."""

    def __init__(self, on_compile: Callable[[], None]) -> None:
        self._on_compile = on_compile
        self._known: dict[str, CompiledKernel] = {}
        self._locks: dict[str, Lock] = {}

    def get(self, recipe: CompileRequest) -> CompiledKernel:
        major, minor = recipe.capability
        name = f"{recipe.body.__name__}-sm_{major}{minor}-{code_digest()}.cubin"
        with self._locks.setdefault(name, Lock()):
            if name not in self._known:
                self._known[name] = self._read_or_compile(name, recipe)
        return self._known[name]

    def prepare(self, recipes: Sequence[CompileRequest], processes: int) -> None:
        """Compile those that are not cached, side by side."""
        from concurrent.futures import ThreadPoolExecutor

        stop = Event()
        with ThreadPoolExecutor(processes, initializer=should_stop.set, initargs=(stop.is_set,)) as pool:
            try:
                for future in [pool.submit(self.get, recipe) for recipe in recipes]:
                    wait_for(future)
            finally:
                stop.set()

    def _read_or_compile(self, name: str, recipe: CompileRequest) -> CompiledKernel:
        stored = read_cached(Path(__file__), name)
        if stored is not None:
            symbol, _, cubin = stored.partition(b"\n")
            return CompiledKernel(symbol.decode(), cubin)
        self._on_compile()
        compiled = compile_kernel(recipe)
        write_cached(Path(__file__), name, compiled.symbol.encode() + b"\n" + compiled.cubin)
        return compiled
