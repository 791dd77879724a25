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
from typing import TYPE_CHECKING, NamedTuple

from gpubake.bakers.base import Job
from gpubake.bakers.views import Views
from gpubake.devices import open_cpu, run_on_device
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT
from gpubake.kernels.device import Device
from gpubake.pipeline.baking.batch import BatchOutcome, bake_jobs, run_batch
from gpubake.pipeline.baking.pool import WORKER_KILLED, Pool, are_many, should_fork
from gpubake.pipeline.output_tree.sweep import keep_as_last_good
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import StepWork
from gpubake.pipeline.reporting.bake_log import BakeLog
from gpubake.pipeline.request import BakeRequest

if TYPE_CHECKING:
    from gpubake.pipeline.baking.cached_jobs import CachedJobs

# A job's cost is guessed in bytes: those of its source, and these for handling a file however small.
_COST_OF_A_FILE = 4096
_KERNEL_BYTES_PER_SECOND = 30e6  # a GPU spares one core a second of work for so many bytes of images
_BATCHES_PER_WORKER = 4  # several, so that a worker that is done early finds more to do
_MAX_FETCH_BATCH_COST = 4 << 20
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


def _make_batches(works: Sequence[StepWork], workers: int, max_batch_cost: int) -> list[StepWork]:
    """Cut some works into batches, of which each worker gets several."""
    costs_by_work = [_job_costs(work) for work in works]
    batch_cost = min(max_batch_cost, sum(map(sum, costs_by_work)) // (_BATCHES_PER_WORKER * workers))
    return [
        batch
        for work, costs in zip(works, costs_by_work, strict=True)
        for batch in _cut_into_batches(work, costs, batch_cost)
    ]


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


def _part_worth_caching(work: StepWork) -> StepWork:
    stats = work.step.files.stats
    sizes = (stats[job.source].size if job.source in stats else 0 for job in work.jobs)
    is_worth_caching = work.step.baker.is_worth_caching
    return work._replace(jobs=[job for job, size in zip(work.jobs, sizes, strict=True) if is_worth_caching(job, size)])


class Scheduler:
    """Runs the stale jobs of one bake, an order at a time."""

    def __init__(self, tree: OutputTree, request: BakeRequest, log: BakeLog, cached_jobs: "CachedJobs | None") -> None:
        self._cached_jobs = cached_jobs
        self._tree = tree
        self._request = request
        self._log = log
        self._finished_count = 0  # these two are for the progress
        self._stale_count = 0
        self._finished_outputs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by pack and baker
        self._last_batch_time = 0.0  # each batch's activity gets the time since the one before it came back

    def run(self, works: Sequence[StepWork], views: Views) -> None:
        """Run the stale jobs of one order. However it ends, what was finished is in the journal and the activities."""
        self._stale_count += sum(len(work.jobs) for work in works)
        self._finished_outputs.clear()
        if self._cached_jobs:
            self._fetch(self._cached_jobs, works, views)
        unfinished = [work for work in map(self._unfinished_part, works) if work.jobs]
        for shares_memory in (False, True):  # only the first group may be forked
            group = [work for work in unfinished if work.step.baker.shares_memory == shares_memory]
            if group:
                self._run_on_device(group, views)

    def _fetch(self, cached_jobs: "CachedJobs", works: Sequence[StepWork], views: Views) -> None:
        """Finish the jobs that the cache has. It needs no device, and none of the bakers' libraries."""
        works = [_part_worth_caching(work) for work in works]
        if not any(work.jobs for work in works):
            return
        threads = cached_jobs.use.cache.thread_count(self._log.threads)
        batches = _make_batches(works, threads, _MAX_FETCH_BATCH_COST)

        def run(number: int, is_stopped: Callable[[], object]) -> BatchOutcome:
            fetch = partial(cached_jobs.fetch, batches[number].step, views)
            return run_batch(batches[number], fetch, self._tree, views, is_stopped)

        try:
            self._run_pool(Pool(run, threads, fork=False), batches)
        finally:
            for work in works:
                for output in self._finished_outputs[work.step.pack, work.step.baker_name]:
                    work.activity.scheduled[output] += "; taken from the cache"
                    cached_jobs.use.fetched_count += 1

    def _run_on_device(self, works: Sequence[StepWork], views: Views) -> None:
        """Guess how long the kernels would take on the CPU, which helps to choose the device, and run the jobs."""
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
        batches = _make_batches(works, self._log.threads, device.batch_pixels)
        encode_for_cache = self._cached_jobs.encode_fields if self._cached_jobs else None

        def run(number: int, is_stopped: Callable[[], object]) -> BatchOutcome:
            bake = partial(bake_jobs, batches[number].step, device)
            return run_batch(batches[number], bake, self._tree, views, is_stopped, encode_for_cache)

        steps = [work.step for work in works]
        total_cost = sum(sum(_job_costs(work)) for work in works)
        job_count = sum(len(work.jobs) * work.step.baker.job_weight for work in works)
        shape = _choose_pool(steps, job_count, total_cost, self._log.threads)
        if shape.fork:
            for baker in dict.fromkeys(step.baker for step in steps):
                baker.warm_up(open_cpu())  # once for all workers; on the CPU, since a GPU may still be opening
        self._run_pool(Pool(run, shape.workers, shape.fork), batches)
        if device.name != "CPU":
            self._log.device = device.name

    def _run_pool(self, pool: Pool[BatchOutcome], batches: list[StepWork]) -> None:
        """Submit all batches, take in each as it ends, and close the pool."""
        self._last_batch_time = time.perf_counter()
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
        if self._cached_jobs:
            self._cached_jobs.note_baked(outcome.fields_for_cache)
        keep_as_last_good(self._tree, outcome.failed_outputs)
        self._finished_outputs[batch.step.pack, batch.step.baker_name].update(outcome.finished_outputs)
        self._finished_count += len(outcome.finished_outputs)
        now = time.perf_counter()
        batch.activity.add_batch(outcome.activity)
        batch.activity.seconds += now - self._last_batch_time
        self._last_batch_time = now
