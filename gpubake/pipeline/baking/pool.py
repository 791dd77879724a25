"""Runs numbered pieces of work side by side: on threads, or in forked processes where the GIL would be the limit.

Work is passed by its number, so that a forked worker finds it in the memory that it has inherited. Only results are
pickled.
"""

import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from math import ceil
from typing import Any, Generic, TypeVar

from gpubake.errors import BakeError
from gpubake.kernels.device import should_stop, wait_for

WORKER_KILLED = "a worker process was killed, perhaps for want of memory; try fewer --jobs"

_T = TypeVar("_T")
_Item = TypeVar("_Item")

_MANY = 500  # the number of files from which forking gains more than it costs
_STACK_BYTES = 16 << 20  # shader compilers recurse deeply, and Windows would give a thread an eighth of this
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_BATCHES_PER_WORKER = 16  # for `map_batches`, so that the workers finish together
_MAX_BATCH_ITEMS = 256

# From Linux's prctl.h, and glibc's malloc.h.
_PR_SET_PDEATHSIG = 1
_SIGKILL = 9
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_inherited_work: list[Callable[[int], Any]] = []  # in a forked worker, what it is to run


def are_many(item_count: int, workers: int) -> bool:
    """Whether there are enough files for processes to gain over threads."""
    return item_count >= _MANY and workers > 1


def should_fork(item_count: int, workers: int) -> bool:
    """Whether to use forked workers. Never beside another thread: a lock that it holds would stay held in them."""
    return are_many(item_count, workers) and sys.platform == "linux" and threading.active_count() == 1


def _set_up_forked_worker(work: Callable[[int], Any], parent_id: int) -> None:
    """Make a new worker obey its parent alone, and die with it."""
    import ctypes

    for number in _STOP_SIGNALS:  # the parent says when to stop, and takes in what was finished
        signal.signal(number, signal.SIG_IGN)
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL)
    if os.getppid() != parent_id:  # it died before that call
        os._exit(1)
    if hasattr(libc, "mallopt"):  # else glibc gives each batch's memory back, to fault it in again for the next
        libc.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
    _inherited_work.append(work)


def _run_inherited_work(number: int) -> Any:
    return _inherited_work[-1](number)


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """A context for while workers start. A signal then would kill a new process, or leave the pool half built."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Pool(Generic[_T]):
    """Workers that all run one function."""

    def __init__(self, work: Callable[[int, Callable[[], object]], _T], workers: int, fork: bool) -> None:
        """Make a pool of `workers` threads, or with `fork` of as many processes.

        `work(number, is_stopped)` does one piece, and should return soon once `is_stopped()` is true.
        """
        stop_flag = mmap.mmap(-1, 1)  # one byte that forked processes share
        self._stop_flag = stop_flag

        def is_stopped() -> int:
            return stop_flag[0]

        def run(number: int) -> _T:
            should_stop.set(is_stopped)  # which ends a wait for a GPU
            return work(number, is_stopped)

        self._executor: Executor
        self._run: Callable[[int], _T]
        if fork:
            from concurrent.futures import ProcessPoolExecutor  # slow to import
            from multiprocessing import get_context

            self._executor = ProcessPoolExecutor(
                workers, get_context("fork"), initializer=_set_up_forked_worker, initargs=(run, os.getpid())
            )
            self._run = _run_inherited_work
        else:
            self._executor = ThreadPoolExecutor(workers)
            self._run = run

    def submit(self, number: int) -> Future[_T]:
        """Queue the piece of work with a number."""
        usual_size = threading.stack_size(_STACK_BYTES)  # a thread may start now
        try:
            with _stop_signals_held():
                return self._executor.submit(self._run, number)
        finally:
            threading.stack_size(usual_size)

    def close(self) -> None:
        """Stop the workers, and wait until nothing runs any more. Work that has not begun is dropped."""
        self._stop_flag[0] = 1
        self._executor.shutdown(cancel_futures=True)


def map_batches(work: Callable[[Sequence[_Item]], _T], items: Sequence[_Item], workers: int, fork: bool) -> list[_T]:
    """Cut the items into batches, call `work` on each in a pool, and return the results in order."""
    size = min(max(ceil(len(items) / (_BATCHES_PER_WORKER * workers)), 1), _MAX_BATCH_ITEMS)
    pool = Pool(lambda start, _: work(items[start : start + size]), workers, fork)
    try:
        futures = [pool.submit(start) for start in range(0, len(items), size)]
        return [wait_for(future) for future in futures]
    except BrokenExecutor:
        raise BakeError(WORKER_KILLED) from None
    finally:
        pool.close()
