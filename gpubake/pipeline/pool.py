"""Runs numbered pieces of work side by side: on threads, or in forked processes where the GIL would be the limit."""

import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from gpubake.errors import BakeError
from gpubake.kernels.device import should_stop, wait_for

_MANY = 500
"""Files from which forking gains more than it costs."""

KILLED = "a worker process was killed, perhaps for want of memory; try fewer --jobs"

_T = TypeVar("_T")
_Item = TypeVar("_Item")
_STACK = 16 << 20  # shader compilers recurse deeply, and Windows would give an eighth of this
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
_inherited: list[Callable[[int], Any]] = []  # in a forked process, the work


def are_many(items: int, workers: int) -> bool:
    return items >= _MANY and workers > 1


def should_fork(items: int, workers: int) -> bool:
    """Never beside another thread: a lock that it holds would stay held in the child for good."""
    return are_many(items, workers) and sys.platform == "linux" and threading.active_count() == 1


def _start_child(work: Callable[[int], Any], parent: int) -> None:
    import ctypes

    for number in _STOP_SIGNALS:  # the parent says when to stop, and takes in what was finished
        signal.signal(number, signal.SIG_IGN)
    libc = ctypes.CDLL(None)
    libc.prctl(1, 9)  # PR_SET_PDEATHSIG, SIGKILL: never outlive it
    if hasattr(libc, "mallopt"):  # else glibc gives each batch's memory back, to fault it in again for the next
        libc.mallopt(-1, 16 << 20)  # M_TRIM_THRESHOLD
        libc.mallopt(-3, 8 << 20)  # M_MMAP_THRESHOLD
    if os.getppid() != parent:
        os._exit(1)
    _inherited.append(work)


@contextmanager
def _signals_held() -> Iterator[None]:
    """While workers start. A signal then would kill a new process, or leave the pool half built."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_inherited(number: int) -> Any:
    return _inherited[-1](number)


class Pool(Generic[_T]):
    """`work(number, stopped)` should return soon once `stopped()` is true."""

    def __init__(self, work: Callable[[int, Callable[[], object]], _T], workers: int, fork: bool) -> None:
        self._flag = flag = mmap.mmap(-1, 1)  # shared with forked processes

        def run(number: int) -> _T:
            should_stop.set(lambda: flag[0])  # for a wait for a GPU
            return work(number, should_stop.get())

        self._executor: Executor
        if fork:
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            self._executor = ProcessPoolExecutor(workers, get_context("fork"), _start_child, (run, os.getpid()))
        else:
            self._executor = ThreadPoolExecutor(workers)
        self._run: Callable[[int], _T] = _run_inherited if fork else run

    def submit(self, number: int) -> Future[_T]:
        usual = threading.stack_size(_STACK)  # a thread may start now
        try:
            with _signals_held():
                return self._executor.submit(self._run, number)
        finally:
            threading.stack_size(usual)

    def close(self) -> None:
        """Returns when nothing runs any more. Work that has not begun is dropped."""
        self._flag[0] = 1
        self._executor.shutdown(cancel_futures=True)


def map_shares(work: Callable[[Sequence[_Item]], _T], items: Sequence[_Item], workers: int, fork: bool) -> list[_T]:
    """The results of `work` on runs of the items, in order."""
    size = min(-(-len(items) // (16 * workers)) or 1, 256)
    pool = Pool(lambda start, _: work(items[start : start + size]), workers, fork)
    try:
        return [wait_for(future) for future in [*map(pool.submit, range(0, len(items), size))]]
    except BrokenExecutor:
        raise BakeError(KILLED) from None
    finally:
        pool.close()
