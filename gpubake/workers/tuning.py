"""Sets a process up for baking. It is for gpubake's own processes, and never for a program that uses the library."""

import gc
import os
import sys

# How many new objects start a pass of the garbage collector. Python's own threshold is far lower, and jobs make many
# objects and few cycles.
_GC_THRESHOLD = 200_000

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3

_is_own_process = False


def tune_process() -> None:
    """Call this before NumPy is imported."""
    global _is_own_process
    _is_own_process = True
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread a core for algebra that is unused
    gc.set_threshold(_GC_THRESHOLD)


def tune_allocator() -> None:
    """After `tune_process`, keep glibc from giving each batch's memory back, only to fault it in again for the next."""
    if not _is_own_process or sys.platform != "linux":
        return
    import ctypes  # which a bake with nothing to do does not need

    set_malloc_option = getattr(ctypes.CDLL(None), "mallopt", None)
    if set_malloc_option:
        set_malloc_option(_M_TRIM_THRESHOLD, 64 << 20)
        set_malloc_option(_M_TOP_PAD, 4 << 20)
        set_malloc_option(_M_MMAP_THRESHOLD, 32 << 20)
