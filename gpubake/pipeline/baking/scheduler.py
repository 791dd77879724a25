"""Cuts the stale jobs into batches, has workers run those, and records what comes back.

A *work* (`StepWork`) is some jobs of one step, with the step's *activity*, which gathers their counts, failures and
time for the user. Workers are threads, or forked processes where there are many jobs. A baker that `shares_memory` is
never forked, since its jobs gain from what other jobs have left in memory.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from gpubake.bakers.base import Job
from gpubake.bakers.views import Views
from gpubake.devices import open_cpu, run_on_device
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT
from gpubake.kernels.device import Device
from gpubake.pipeline.baking.batch import BatchOutcome, run_batch
from gpubake.pipeline.baking.pool import WORKER_KILLED, Pool, are_many, should_fork
from gpubake.pipeline.output_tree.sweep import keep_as_last_good
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import StepWork
from gpubake.pipeline.reporting.bake_log import BakeLog
from gpubake.pipeline.request import BakeRequest

# A job's cost is guessed in bytes: those of its source, and these for handling a file however small.
_COST_OF_A_FILE = 4096
_KERNEL_BYTES_PER_SECOND = 30e6  # a GPU spares one core a second of work for so many bytes of images
_BATCHES_PER_WORKER = 4  # several, so that a worker that is done early finds more to do
_POLL_SECONDS = 0.05  # how often a wait for the workers looks whether the bake is cancelled


def _job_costs(work: StepWork) -> list[int]:
    stats = work.step.files.stats
    return [stats.get(job.source, ABSENT).size + _COST_OF_A_FILE for job in work.jobs]


def _cut_into_batches(work: StepWork, costs: list[int], batch_cost: int) -> Iterator[StepWork]:
    """Yield batches of about `batch_cost`. The largest sources come first, so that the workers finish together.

    Jobs of about the same cost keep their order. Those with one source stay in one batch, as they may share their work.
    """
    by_cost = sorted(zip(costs, work.jobs, strict=True), key=lambda pair: -(pair[0] // _COST_OF_A_FILE))
    jobs: list[Job] = []
    cost_so_far = 0
    for cost, job in by_cost:
        if cost_so_far >= batch_cost and jobs and job.source != jobs[-1].source:
            yield work._replace(jobs=jobs)
            jobs = []
            cost_so_far = 0
        jobs.append(job)
        cost_so_far += cost
    if jobs:
        yield work._replace(jobs=jobs)


class _PoolShape(NamedTuple):
    workers: int
    fork: bool


def _choose_pool(steps: Sequence[Step], job_count: int, total_cost: int, workers: int) -> _PoolShape:
    """How many workers to use, and whether to fork them. The bakers of `steps` must all agree on `shares_memory`."""
    if not are_many(job_count, workers) or steps[0].baker.shares_memory:
        return _PoolShape(workers, fork=False)
    if should_fork(job_count, workers):
        return _PoolShape(workers, fork=True)
    # Where system calls are quick, small files are nearly all Python: two threads took a third longer than one.
    holds_gil = not any(step.baker.uses_kernels or step.baker.releases_gil for step in steps)
    are_small = total_cost < 4 * _COST_OF_A_FILE * job_count
    return _PoolShape(1 if holds_gil and are_small and sys.platform == "linux" else workers, fork=False)


class Scheduler:
    """Runs the stale jobs of one bake, an order at a time."""

    def __init__(self, tree: OutputTree, request: BakeRequest, log: BakeLog) -> None:
        self._tree = tree
        self._request = request
        self._log = log
        self._finished_count = 0  # these two are for the progress
        self._stale_count = 0
        self._finished_outputs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by pack and baker
        self._last_batch_time = 0.0  # each batch's activity gets the time since the one before it came back

    def run(self, works: Sequence[StepWork], views: Views) -> None:
        """Run the stale jobs of one order. However it ends, what was finished is in the journal and the activities."""
        for shares_memory in (False, True):  # only the first group may be forked
            group = [work for work in works if work.step.baker.shares_memory == shares_memory]
            if group:
                self._run_on_device(group, views)

    def _run_on_device(self, works: Sequence[StepWork], views: Views) -> None:
        """Guess how long the kernels would take on the CPU, which helps to choose the device, and run the jobs."""
        self._stale_count += sum(len(work.jobs) for work in works)
        self._finished_outputs.clear()
        kernel_cost = sum(sum(_job_costs(work)) for work in works if work.step.baker.uses_kernels)
        device_name = self._request.device if kernel_cost else "cpu"
        cpu_seconds = kernel_cost / _KERNEL_BYTES_PER_SECOND / self._log.threads
        run_on_device(device_name, "bakers", partial(self._run_unfinished, works, views), cpu_seconds)

    def _unfinished_part(self, work: StepWork) -> StepWork:
        finished = self._finished_outputs[work.step.pack, work.step.baker_name]
        return work._replace(jobs=[job for job in work.jobs if job.output not in finished]) if finished else work

    def _run_unfinished(self, works: Sequence[StepWork], views: Views, device: Device) -> None:
        """Run the jobs that are not finished yet. After a GPU has failed, this is called again with the CPU."""
        works = [self._unfinished_part(work) for work in works]
        costs_by_work = [_job_costs(work) for work in works]
        total_cost = sum(map(sum, costs_by_work))
        batch_cost = min(device.batch_pixels, total_cost // (_BATCHES_PER_WORKER * self._log.threads))
        batches = [
            batch
            for work, costs in zip(works, costs_by_work, strict=True)
            for batch in _cut_into_batches(work, costs, batch_cost)
        ]
        self._last_batch_time = time.perf_counter()

        def run(number: int, is_stopped: Callable[[], object]) -> BatchOutcome:
            return run_batch(batches[number].step, batches[number].jobs, self._tree, device, views, is_stopped)

        steps = [work.step for work in works]
        shape = _choose_pool(steps, sum(len(work.jobs) for work in works), total_cost, self._log.threads)
        if shape.fork:
            for baker in dict.fromkeys(step.baker for step in steps):
                baker.warm_up(open_cpu())  # once for all workers; on the CPU, since a GPU may still be opening
        self._run_pool(Pool(run, shape.workers, shape.fork), batches)
        if device.name != "CPU":
            self._log.device = device.name

    def _run_pool(self, pool: Pool[BatchOutcome], batches: list[StepWork]) -> None:
        """Submit all batches, take in each as it ends, and close the pool."""
        running: dict[Future[BatchOutcome], StepWork] = {}
        ended = SimpleQueue[Future[BatchOutcome]]()
        try:
            for number, batch in enumerate(batches):
                future = pool.submit(number)
                running[future] = batch
                future.add_done_callback(ended.put)
            while running:
                self._request.check_cancel()
                try:
                    future = ended.get(timeout=_POLL_SECONDS)
                except Empty:
                    continue
                outcome = future.result()
                self._take_in(running[future], outcome)
                del running[future]
                if outcome.disk_full:
                    raise outcome.disk_full
                if self._request.progress:
                    self._request.progress(self._finished_count, self._stale_count)
        except BrokenExecutor:
            raise BakeError(WORKER_KILLED) from None
        finally:
            pool.close()
            for future, batch in running.items():  # after an interruption, these may have finished some jobs
                if not future.cancelled() and not future.exception():
                    with suppress(OSError):
                        self._take_in(batch, future.result())

    def _take_in(self, batch: StepWork, outcome: BatchOutcome) -> None:
        """Put what a batch did into the journal, the tree's listing and the step's activity."""
        self._tree.journal.commit_table(outcome.records)
        self._tree.add_files(outcome.stats())
        keep_as_last_good(self._tree, outcome.failed_outputs)
        self._finished_outputs[batch.step.pack, batch.step.baker_name].update(outcome.finished_outputs)
        self._finished_count += len(outcome.finished_outputs)
        now = time.perf_counter()
        batch.activity.add_batch(outcome.activity)
        batch.activity.seconds += now - self._last_batch_time
        self._last_batch_time = now
