"""Runs a kernel body on a CUDA GPU, a block an item. CuPy only allocates and copies.

With `NUMBA_ENABLE_CUDASIM=1` the same launcher drives Numba's simulator, on NumPy arrays.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import ConfigError
from gpubake.kernels import triples
from gpubake.kernels.device import Body
from gpubake.kernels.dsl import Team, barrier, lower, prefetch, register, source_digest, tail

vars(np).setdefault("row_stack", lambda rows: np.vstack(rows))  # numba-cuda 0.30 needs what NumPy 2.5 removed

from numba import config, cuda  # noqa: E402

LANES = 32
"""One warp."""

SIMULATED = bool(config.ENABLE_CUDASIM)

if not SIMULATED:
    from numba.cuda import extending
    from numba.cuda.core import event
    from numba.cuda.cudadrv import nvvm

    from gpubake.kernels.quad_code import register_quads

    # A fused multiply-add rounds once, the CPU twice. `cuda.jit` has no switch for it, and link-time optimisation
    # would fuse again, so that is turned off below.
    _compile_ir = nvvm.compile_ir
    nvvm.compile_ir = lambda ir, **options: _compile_ir(ir, **{**options, "fma": False})
    # A team is one warp. The block's barrier, `bar.sync`, needs all lanes at one instruction, and hangs once the
    # optimiser has copied it into the arms of a branch on the lane. The warp's barrier does not mind.
    lower(barrier, "cuda", lambda: cuda.syncwarp())
    for primitive in triples.PRIMITIVES:
        lower(primitive, "cuda", primitive)
    lower(prefetch, "cuda", prefetch)
    register_quads(extending, extending.lower_builtin)


@cache
def _kernel(body: Body) -> Any:
    def entry(items: int, memory: Any) -> None:
        scratch, args = memory  # in a tuple, arrays reach the simulator's threads as they are
        block, blocks = int(cuda.blockIdx.x), int(cuda.gridDim.x)
        board = cuda.shared.array(LANES, np.int64)
        own = tail(scratch, block * (len(scratch) // blocks))
        team = Team(cuda.threadIdx.x + 0, cuda.blockDim.x + 0, tail(board, 0), own)  # adding widens to 64 bits
        for item in range(block, items, blocks):
            body(item, team, args)
            barrier()

    if SIMULATED:
        return cuda.jit(entry)
    register()
    # Numba's cache looks only at the entry point's own file, so the digest goes into the name that it files it under.
    entry.__name__ = entry.__qualname__ = f"{body.__name__}_{source_digest()}"
    try:
        return cuda.jit(entry, lto=False, cache=True)
    except RuntimeError:  # no cache folder is writable
        return cuda.jit(entry, lto=False)


def _compiler_notice(on_compile: Callable[[], None]) -> Any:
    """While it is entered, `on_compile` is called whenever code is about to be compiled, not read from the cache."""
    methods = {"on_start": lambda *_: on_compile(), "on_end": lambda *_: None}
    return event.install_listener("numba-cuda:run_pass", type("Notice", (event.Listener,), methods)())


class Gpu:
    """A GPU as a `Device`. Threads may share it: it takes one batch at a time, on the default stream."""

    batch_pixels = 16 << 20

    def __init__(self, name: str, arrays: Any, lanes: int, teams: int, on_compile: Callable[[], None]) -> None:
        self.name, self.lanes, self.teams = name, lanes, teams
        self._arrays, self._on_compile, self._lock = arrays, on_compile, Lock()

    @contextmanager
    def reserve(self) -> Iterator[int]:
        with self._lock:
            if SIMULATED:
                yield 64 << 20
                return
            pool = self._arrays.get_default_memory_pool()
            try:
                # Half, since the pool rounds sizes up, and a workstation's other programs allocate too.
                yield (self._arrays.cuda.runtime.memGetInfo()[0] + pool.free_bytes()) // 2
            except MemoryError as error:
                raise ConfigError(f"{self.name} ran out of memory ({error}); free some, or use --device cpu") from None

    def upload(self, array: NDArray[Any]) -> Any:
        return self._arrays.asarray(array)

    def empty(self, size: int, dtype: type) -> Any:
        return self._arrays.empty(size, dtype)

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array if SIMULATED else array.get())

    def launch(self, body: Body, items: int, scratch: Any, teams: int, args: tuple[Any, ...]) -> None:
        with nullcontext() if SIMULATED else _compiler_notice(self._on_compile):
            _kernel(body)[teams, self.lanes](items, (scratch, args))

    def wait(self) -> None:
        cuda.synchronize()


def open_gpu(on_compile: Callable[[], None]) -> Gpu:
    """The first GPU that CUDA shows. Raises `ConfigError` with the reason if it cannot be used."""
    if SIMULATED:
        return Gpu("the CUDA simulator", np, lanes=4, teams=2, on_compile=on_compile)
    if getattr(cuda, "implementation", None) != "NVIDIA":
        raise ConfigError("Numba's own CUDA target hides numba-cuda; install numba-cuda with pip, not on PYTHONPATH")
    try:
        import cupy

        properties = cupy.cuda.runtime.getDeviceProperties(0)
    except ImportError as error:
        raise ConfigError(f"CuPy cannot be imported ({error}); install gpubake with its cuda extra") from None
    except RuntimeError as error:
        raise ConfigError(f"no NVIDIA GPU with a driver for this CUDA version was found ({error})") from None
    # Small batches are meant, and both libraries mean the same default stream by 0.
    warnings.filterwarnings("ignore", ".*(Grid size .* under-utilization|Stream 0 is passed)")
    teams = 16 * properties["multiProcessorCount"]  # about as many warps as its registers hold
    return Gpu(properties["name"].decode(), cupy, LANES, teams, on_compile)
