"""Chooses where kernels run."""

import logging
import os
from functools import cache
from importlib.util import find_spec

from gpubake.errors import ConfigError
from gpubake.kernels.device import Device

GPU_WORTHWHILE = 128 << 20
"""Source bytes a thread from which `auto` tries the GPU: some 3 s of meshing, more than CUDA should need to start."""

BYTES_A_SECOND = GPU_WORTHWHILE // 3
"""For other work to be weighed by."""

_log = logging.getLogger("gpubake")


@cache
def _say_compiling(target: str) -> None:
    _log.info("Compiling the kernels for %s. This takes up to half a minute, and only the first time.", target)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    return min(usable_cores(), 12)  # more would take a bake with meshes past 500 MB, for little speed


def open_cpu() -> Device:
    from gpubake.cpu_fallback.launcher import Cpu

    return Cpu(lambda: _say_compiling("the CPU"))


def _find_cuda() -> None:
    """Raise `ConfigError` if the driver or the packages are missing. Imports none of them."""
    import ctypes

    if os.environ.get("NUMBA_ENABLE_CUDASIM") != "1":
        driver = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
        try:
            ctypes.CDLL(driver)  # asked first, as importing the CUDA packages takes a second and 50 MB
        except OSError:
            raise ConfigError(f"no NVIDIA driver is installed ({driver} cannot be loaded)") from None
    if find_spec("numba_cuda") is None:
        raise ConfigError("numba-cuda is not installed; install gpubake with its cuda extra")


@cache
def open_cuda(*subjects: str) -> Device:
    """The GPU, once it has passed `quick_test` for these. Raises `ConfigError` with the reason."""
    _find_cuda()
    try:
        from gpubake.kernels.cuda import open_gpu
    except ImportError as error:
        raise ConfigError(f"numba-cuda cannot be imported ({error}); install gpubake with its cuda extra") from None
    gpu = open_gpu(lambda: _say_compiling("CUDA"))
    from gpubake.selftest import quick_test

    quick_test(gpu, open_cpu(), subjects)
    return gpu


def check_device(name: str) -> None:
    """Refuse at once what `choose_device` is sure to refuse, so that a bake with nothing to do need not open a GPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise ConfigError(f"unknown device {name!r}; the devices are auto, cpu and cuda")
    if name == "cuda":
        try:
            _find_cuda()
        except ConfigError as error:
            raise ConfigError(f"CUDA cannot be used: {error}") from None


def choose_device(name: str, bytes_a_thread: int, subject: str = "bakers") -> Device:
    """`cuda` gives the GPU or an error. `auto` takes it only for enough work, and says so if it cannot."""
    if name == "cuda" or (name == "auto" and bytes_a_thread >= GPU_WORTHWHILE):
        try:
            return open_cuda(subject)
        except ConfigError as error:
            if name == "cuda":
                raise ConfigError(f"CUDA cannot be used: {error}") from None
            _log.info("Using the CPU, as CUDA cannot be used: %s", error)
    return open_cpu()
