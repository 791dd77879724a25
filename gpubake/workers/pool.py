"""A pool of workers: threads, some of which pass their tasks to helper processes, where the GIL would be the limit.

A helper takes about a fifth of a second to start, and nobody waits for it. The workers without one begin at once, and a
helper takes its first task only when it has imported all that it needs. If it cannot, as when a baker's class has no
name to import it by, its worker runs the tasks itself.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gpubake.kernels.device import POLL_SECONDS, should_stop, wait_for
from gpubake.workers.helper import STACK_BYTES
from gpubake.workers.shared import Shared
from gpubake.workers.tuning import tune_allocator

if TYPE_CHECKING:
    from gpubake.workers.process import HelperProcess

_T = TypeVar("_T")
_Item = TypeVar("_Item")

_MIN_SECONDS_FOR_HELPERS = 0.15  # less Python is done before a helper has started
_SECONDS_PER_HELPER = 0.05  # so much Python repays one more helper
_WORKERS_WITH_A_PROCESS_EACH = 8
_BATCHES_PER_WORKER = 16  # for `map_batches`, so that the workers finish together
_MAX_BATCH_ITEMS = 256


def count_helpers(python_seconds: float, worker_count: int) -> int:
    """How many of some workers should have a helper, for tasks that would hold the GIL for so long."""
    if python_seconds < _MIN_SECONDS_FOR_HELPERS:
        return 0
    # A process takes 40 MB or more, and no task holds the GIL all the time. So of many workers a third go without.
    process_count = max(min(worker_count, _WORKERS_WITH_A_PROCESS_EACH), 2 * worker_count // 3)
    return min(process_count - 1, int(python_seconds / _SECONDS_PER_HELPER))


class Staffing(NamedTuple):
    """Who is to run some tasks."""

    worker_count: int
    helper_count: int = 0  # how many of those workers have a helper. With any, the tasks must be picklable
    prepare_helper: Callable[[], object] | None = None  # a task that imports and loads what the others need
    is_a_core_taken: Callable[[], bool] | None = None  # while this is true, the last of several workers does not begin


class _QueuedTask(NamedTuple):
    task: Callable[[], Any]
    future: Future[Any]


class _Worker:
    """A thread, with a helper once it has needed one."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)
        self.helper: HelperProcess | None = None
        self.is_stopped = False
        self._starting_lock = threading.Lock()  # so that `stop` misses no helper

    def wait_while(self, condition: Callable[[], bool], queue: deque[_QueuedTask]) -> None:
        """Do nothing as long as a condition holds and tasks are left."""
        while queue and condition() and not self.is_stopped:
            time.sleep(POLL_SECONDS)

    def work(self, queue: deque[_QueuedTask], prepare_helper: Callable[[], object] | None) -> None:
        """Run tasks until the queue is empty: with `prepare_helper` in the helper, and else on this thread."""
        should_stop.set(lambda: self.is_stopped)
        helper = self._prepared_helper(prepare_helper) if prepare_helper and queue else None
        while True:
            try:
                task, future = queue.popleft()
            except IndexError:
                return
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(helper.call(task) if helper else task())
                except BaseException as error:
                    future.set_exception(error)

    def _prepared_helper(self, prepare: Callable[[], object]) -> "HelperProcess | None":
        """The helper, once it has run `prepare`. None if it cannot be started, or if that fails."""
        from gpubake.workers.process import HelperProcess  # a small bake need not import `subprocess`

        try:
            with self._starting_lock:
                if self.is_stopped:
                    return None
                self.helper = self.helper or HelperProcess()
            self.helper.call(prepare)
        except Exception:  # if the tasks are at fault, they will fail on this thread too, and say why
            logging.getLogger("gpubake").debug("A worker goes on without its helper process.", exc_info=True)
            return None
        return self.helper

    def stop(self) -> None:
        """Have the task at hand end soon, if there is one."""
        with self._starting_lock:
            self.is_stopped = True
        if self.helper:
            self.helper.ask_to_stop()


class Pool:
    """Workers, which start when they are first needed. They keep their helpers until the pool is closed."""

    def __init__(self) -> None:
        tune_allocator()
        self._workers: list[_Worker] = []
        self._futures: list[Future[Any]] = []

    def submit(self, tasks: Sequence[Callable[[], _T]], staffing: Staffing) -> list[Future[_T]]:
        """Have some tasks begun in their order. A task should return soon once `should_stop` is true."""
        queue = deque(_QueuedTask(task, Future()) for task in tasks)
        futures = [queued.future for queued in queue]
        self._futures = [future for future in self._futures if not future.done()] + futures

        # The first worker has no helper as long as any has none, so it is never held up by one that is starting.
        local_count = staffing.worker_count - staffing.helper_count
        uses_helper = [False] * min(local_count, 1) + [True] * staffing.helper_count + [False] * (local_count - 1)
        usual_stack_bytes = threading.stack_size(STACK_BYTES)  # threads may start now
        try:
            for number, with_helper in enumerate(uses_helper[: len(tasks)]):
                if number == len(self._workers):
                    self._workers.append(_Worker())
                worker = self._workers[number]
                if staffing.is_a_core_taken and 0 < number == staffing.worker_count - 1:
                    worker.thread.submit(worker.wait_while, staffing.is_a_core_taken, queue)
                worker.thread.submit(worker.work, queue, staffing.prepare_helper if with_helper else None)
        finally:
            threading.stack_size(usual_stack_bytes)
        return futures

    def close(self) -> None:
        """Stop the workers, and wait until nothing runs any more. Tasks that have not begun are cancelled."""
        running = [future for future in self._futures if not future.cancel()]
        for worker in self._workers:
            worker.stop()
        try:
            wait(running)
        finally:
            helpers = [worker.helper for worker in self._workers if worker.helper]
            for helper in helpers:
                helper.kill()  # which also frees a worker whose helper is still starting
            for worker in self._workers:
                worker.thread.shutdown()
            for helper in helpers:
                helper.close()
            self._workers.clear()
            self._futures.clear()


def _call_with(work: Shared[Callable[[Sequence[_Item]], _T]], items: Sequence[_Item]) -> _T:
    return work.get()(items)


def map_batches(
    work: Callable[[Sequence[_Item]], _T], items: Sequence[_Item], worker_count: int, python_seconds: float = 0
) -> list[_T]:
    """Cut the items into batches, call `work` on each in a pool, and return the results in order.

    `python_seconds` guesses how long all that holds the GIL. With it, `work` must be picklable, and take no items too.
    """
    size = min(max(ceil(len(items) / (_BATCHES_PER_WORKER * worker_count)), 1), _MAX_BATCH_ITEMS)
    shared_work = Shared(work)
    tasks = [partial(_call_with, shared_work, items[start : start + size]) for start in range(0, len(items), size)]
    staffing = Staffing(worker_count, count_helpers(python_seconds, worker_count), partial(_call_with, shared_work, []))
    with closing(Pool()) as pool:
        return [wait_for(future) for future in pool.submit(tasks, staffing)]
