"""Shares stale jobs out among workers, and records what comes back."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from gpubake.bakers.base import Job
from gpubake.devices import run_on_device
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT
from gpubake.kernels.device import Device
from gpubake.pipeline.account import Account
from gpubake.pipeline.activity import Task
from gpubake.pipeline.freshness import Earlier
from gpubake.pipeline.pool import KILLED, Pool, are_many, should_fork
from gpubake.pipeline.request import Request
from gpubake.pipeline.share import Outcome, run_share
from gpubake.pipeline.sweep import keep_as_last_good
from gpubake.pipeline.tree import Tree

_JOB_BYTES = 4096  # what handling a file costs, however small it is, in bytes of source
_KERNEL_BYTES_A_SECOND = 30e6  # of images: a GPU spares one core a second for so many


def _costs(task: Task) -> list[int]:
    stats = task.step.files.stats
    return [stats.get(job.source, ABSENT)[0] + _JOB_BYTES for job in task.jobs]


def _shares(task: Task, costs: list[int], most_bytes: int) -> Iterator[Task]:
    """For one worker each: the largest sources first, so that the workers finish together."""
    jobs, size = list[Job](), 0
    for cost, job in sorted(zip(costs, task.jobs, strict=True), key=lambda pair: -(pair[0] // _JOB_BYTES)):
        if size >= most_bytes and jobs and job.source != jobs[-1].source:  # one source's jobs may share their work
            yield task._replace(jobs=jobs)
            jobs, size = [], 0
        jobs.append(job)
        size += cost
    if jobs:
        yield task._replace(jobs=jobs)


class Workers:
    def __init__(self, tree: Tree, request: Request, account: Account) -> None:
        self._tree, self._request, self._account, self._workers = tree, request, account, account.threads
        self._done = self._total = 0
        self._clock = 0.0
        self._finished: defaultdict[tuple[str, str], set[Job]] = defaultdict(set)  # by pack and baker

    def run(self, tasks: Sequence[Task], earlier: Earlier) -> None:
        """The tasks of one order. What is finished is in the journal and in their activities, however this ends."""
        for group in ([task for task in tasks if task.step.baker.shares_memory == shares] for shares in (False, True)):
            if group:
                self._run_alike(group, earlier)

    def _run_alike(self, tasks: Sequence[Task], earlier: Earlier) -> None:
        kernel_bytes = sum(sum(_costs(task)) for task in tasks if task.step.baker.uses_kernels)
        self._total += sum(len(task.jobs) for task in tasks)
        self._finished.clear()
        name = self._request.device if kernel_bytes else "cpu"
        cpu_seconds = kernel_bytes / _KERNEL_BYTES_A_SECOND / self._workers
        run_on_device(name, "bakers", partial(self._run_unfinished, tasks, earlier), cpu_seconds)

    def _unfinished(self, task: Task) -> Task:
        finished = self._finished[task.step.pack, task.step.name]
        return task._replace(jobs=[job for job in task.jobs if job not in finished]) if finished else task

    def _run_unfinished(self, tasks: Sequence[Task], earlier: Earlier, device: Device) -> None:
        """After a GPU has failed, this is called again with the CPU."""
        tasks = [*map(self._unfinished, tasks)]
        costs = [_costs(task) for task in tasks]
        count = sum(len(task.jobs) for task in tasks)
        total = sum(map(sum, costs))
        size = min(device.batch_pixels, total // (4 * self._workers))
        shares = [share for task, own in zip(tasks, costs, strict=True) for share in _shares(task, own, size)]
        self._clock = time.perf_counter()

        def work(number: int, stopped: Callable[[], object]) -> Outcome:
            return run_share(shares[number].step, shares[number].jobs, self._tree, device, earlier, stopped)

        many = are_many(count, self._workers) and not tasks[0].step.baker.shares_memory
        fork = many and should_fork(count, self._workers)
        for task in {task.step.name: task for task in tasks}.values() if fork else ():
            task.step.baker.warm_up(device.host or device)  # a card is still opening
        # Where system calls are quick, small files are nearly all Python: two threads took a third longer than one.
        light = not any(task.step.baker.uses_kernels or task.step.baker.releases_gil for task in tasks)
        alone = many and not fork and light and total < 4 * _JOB_BYTES * count and sys.platform == "linux"
        self._run_pool(Pool(work, 1 if alone else self._workers, fork), shares)
        if device.name != "CPU":
            self._account.device = device.name

    def _run_pool(self, pool: Pool[Outcome], shares: list[Task]) -> None:
        running: dict[Future[Outcome], Task] = {}
        ended = SimpleQueue[Future[Outcome]]()
        try:
            for number, share in enumerate(shares):
                running[future := pool.submit(number)] = share
                future.add_done_callback(ended.put)
            while running:
                self._request.check_cancel()
                try:
                    future = ended.get(timeout=0.05)
                except Empty:
                    continue
                self._take(running[future], outcome := future.result())
                del running[future]
                if outcome.disk_full:
                    raise outcome.disk_full
                if self._request.progress:
                    self._request.progress(self._done, self._total)
        except BrokenExecutor:
            raise BakeError(KILLED) from None
        finally:
            pool.close()
            for future, share in running.items():
                if not future.cancelled() and not future.exception():
                    with suppress(OSError):
                        self._take(share, future.result())

    def _take(self, share: Task, outcome: Outcome) -> None:
        self._tree.journal.commit(outcome.records(share.step))
        self._tree.note(outcome.found)
        keep_as_last_good(self._tree, outcome.refused)
        self._finished[share.step.pack, share.step.name].update(outcome.finished)
        self._done += len(outcome.finished)
        before, self._clock = self._clock, time.perf_counter()
        share.activity.add(outcome.activity)
        share.activity.seconds += self._clock - before
