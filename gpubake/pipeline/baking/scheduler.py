"""Has workers run the stale jobs in batches, and records what comes back.

A *work* (`StepWork`) is some jobs of one step, with the step's *activity*, which gathers their counts, failures and
time for the user.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from gpubake.bakers.views import Views
from gpubake.devices import run_on_device
from gpubake.kernels.device import Device
from gpubake.pipeline.baking.batch import BatchOutcome, JobBatch, ResultMaker, bake_jobs, prepare_for_steps, run_batch
from gpubake.pipeline.baking.sharing_out import choose_staffing, guess_python_seconds, job_costs, make_batches
from gpubake.pipeline.output_tree.sweep import keep_as_last_good
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import StepWork
from gpubake.pipeline.reporting.bake_log import BakeLog
from gpubake.pipeline.request import BakeRequest
from gpubake.workers.pool import Pool, Staffing
from gpubake.workers.shared import Shared

if TYPE_CHECKING:
    from gpubake.pipeline.baking.cached_jobs import CachedJobs

_KERNEL_BYTES_PER_SECOND = 30e6  # a GPU spares one core a second of work for so many bytes of images
_MAX_FETCH_BATCH_COST = 4 << 20
_LONG_WORK_SECONDS = 0.2
_POLL_SECONDS = 0.05  # how often a wait for the workers looks whether the bake is cancelled


def _part_worth_caching(work: StepWork) -> StepWork:
    stats = work.step.files.stats
    sizes = (stats[job.source].size if job.source in stats else 0 for job in work.jobs)
    is_worth_caching = work.step.baker.is_worth_caching
    return work._replace(jobs=[job for job, size in zip(work.jobs, sizes, strict=True) if is_worth_caching(job, size)])


class Scheduler:
    """Runs the stale jobs of one bake, an order at a time. Its workers stay until it is closed."""

    def __init__(
        self,
        tree: OutputTree,
        request: BakeRequest,
        log: BakeLog,
        cached_jobs: "CachedJobs | None",
        on_long_work: Callable[[int], None],
        is_engine_busy: Callable[[], bool],
    ) -> None:
        """`on_long_work` is told the order of jobs that will take a while, before they begin.

        `is_engine_busy` says whether the engine's baker is running, and so needs a core.
        """
        self._is_engine_busy = is_engine_busy
        self._on_long_work = on_long_work
        self._cached_jobs = cached_jobs
        self._tree = tree
        self._request = request
        self._log = log
        self._pool = Pool()
        self._shared_steps: dict[int, Shared[Step]] = {}  # by the `id` of the step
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
        # With a cache, jobs that it never has do not tell whether it lacks the handed-over outputs too.
        telling = list(map(_part_worth_caching, unfinished)) if self._cached_jobs else unfinished
        if guess_python_seconds(telling) >= _LONG_WORK_SECONDS:
            self._on_long_work(works[0].step.order)
        if unfinished:
            self._run_on_device(unfinished, views)

    def close(self) -> None:
        """End the workers."""
        self._pool.close()

    def _fetch(self, cached_jobs: "CachedJobs", works: Sequence[StepWork], views: Views) -> None:
        """Finish the jobs that the cache has. It needs no device, and none of the bakers' libraries."""
        works = [_part_worth_caching(work) for work in works]
        if not any(work.jobs for work in works):
            return
        threads = cached_jobs.use.cache.thread_count(self._log.threads)
        batches = make_batches(works, threads, _MAX_FETCH_BATCH_COST, tapers=False)
        try:
            self._run_batches(batches, views, partial(cached_jobs.fetch, views), Staffing(threads))
        finally:
            for work in works:
                for output in self._finished_outputs[work.step.pack, work.step.baker_name]:
                    work.activity.scheduled[output] += "; taken from the cache"
                    cached_jobs.use.fetched_count += 1

    def _run_on_device(self, works: Sequence[StepWork], views: Views) -> None:
        """Guess how long the kernels would take on the CPU, which helps to choose the device, and run the jobs."""
        kernel_cost = sum(sum(job_costs(work)) for work in works if work.step.baker.uses_kernels)
        device_name = self._request.device if kernel_cost else "cpu"
        cpu_seconds = kernel_cost / _KERNEL_BYTES_PER_SECOND / self._log.threads
        run_on_device(device_name, "bakers", partial(self._run_unfinished, works, views), cpu_seconds)

    def _unfinished_part(self, work: StepWork) -> StepWork:
        finished = self._finished_outputs[work.step.pack, work.step.baker_name]
        return work._replace(jobs=[job for job in work.jobs if job.output not in finished]) if finished else work

    def _run_unfinished(self, works: Sequence[StepWork], views: Views, device: Device) -> None:
        """Run the jobs that are not finished yet. After a GPU has failed, this is called again with the CPU."""
        works = [self._unfinished_part(work) for work in works]
        batches = make_batches(works, self._log.threads, device.batch_pixels, tapers=not device.is_gpu)
        prepare = partial(prepare_for_steps, [self._shared_step(work.step) for work in works if work.jobs])
        staffing = choose_staffing(works, self._log.threads)._replace(prepare_helper=prepare)
        if staffing.worker_count == self._log.threads:
            # The scripts take longest of all, so the bake ends soonest if their compiler has a core to itself.
            staffing = staffing._replace(is_a_core_taken=self._is_engine_busy)
        self._run_batches(batches, views, partial(bake_jobs, Shared(device)), staffing)
        if device.name != "CPU":
            self._log.device = device.name

    def _shared_step(self, step: Step) -> Shared[Step]:
        if id(step) not in self._shared_steps:
            self._shared_steps[id(step)] = Shared(step)
        return self._shared_steps[id(step)]

    def _task_of(self, batch: StepWork, views: Shared[Views], make_results: ResultMaker) -> Callable[[], BatchOutcome]:
        paths = list(map(batch.step.path_of, batch.jobs))
        paths_to_cache = self._cached_jobs.missed_among(paths) if self._cached_jobs else ()
        job_batch = JobBatch(
            self._shared_step(batch.step), views, batch.jobs, self._tree.writer_for(paths), paths_to_cache
        )
        return partial(run_batch, job_batch, make_results)

    def _run_batches(
        self, batches: list[StepWork], views: Views, make_results: ResultMaker, staffing: Staffing
    ) -> None:
        """Submit all batches, and take in each as it ends. After a failure, none is still running."""
        self._last_batch_time = time.perf_counter()
        shared_views = Shared(views)
        tasks = [self._task_of(batch, shared_views, make_results) for batch in batches]
        running: dict[Future[BatchOutcome], StepWork] = {}
        ended = SimpleQueue[Future[BatchOutcome]]()
        try:
            running = dict(zip(self._pool.submit(tasks, staffing), batches, strict=True))
            for future in running:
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
        except BaseException:
            self._pool.close()
            for future, batch in running.items():  # these may have finished some jobs
                if not future.cancelled() and not future.exception():
                    with suppress(OSError):
                        self._take_in(batch, future.result())
            raise

    def _take_in(self, batch: StepWork, outcome: BatchOutcome) -> None:
        """Put what a batch did into the journal, the tree's listing and the step's activity."""
        self._tree.journal.commit_table(outcome.records)
        self._tree.add_files(outcome.stats)
        if self._cached_jobs:
            self._cached_jobs.note_baked(outcome.fields_for_cache)
        keep_as_last_good(self._tree, outcome.failed_outputs)
        self._finished_outputs[batch.step.pack, batch.step.baker_name].update(outcome.finished_outputs)
        self._finished_count += len(outcome.finished_outputs)
        now = time.perf_counter()
        batch.activity.add_batch(outcome.activity)
        batch.activity.seconds += now - self._last_batch_time
        self._last_batch_time = now
