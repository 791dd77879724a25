"""Decides how stale jobs are shared out: into which batches, and among how many threads and helper processes.

A *work* (`StepWork`) is some jobs of one step. A job's *cost* is guessed in bytes: those of its source, and some more
for handling a file however small.
"""

import sys
from collections.abc import Iterator, Sequence

from gpubake.bakers.base import Job
from gpubake.files.stamps import ABSENT
from gpubake.pipeline.reporting.activity import StepWork
from gpubake.workers.pool import Staffing, count_helpers

_COST_OF_A_FILE = 4096
_BATCHES_PER_WORKER = 4  # several, so that a worker that is done early finds more to do
_LAST_BATCHES_DIVISOR = 8  # how many times smaller than the first ones the last batches may be
_MANY_FILES = 500


def _source_sizes(work: StepWork) -> list[int]:
    stats = work.step.files.stats
    return [stats.get(job.source, ABSENT).size for job in work.jobs]


def job_costs(work: StepWork) -> list[int]:
    """The cost of each job."""
    return [size + _COST_OF_A_FILE for size in _source_sizes(work)]


def make_batches(works: Sequence[StepWork], worker_count: int, max_cost: int, tapers: bool) -> list[StepWork]:
    """Cut some works into batches of up to about `max_cost`, of which each worker gets several.

    A work's largest sources come first, and with `tapers` the last batches are small, so that the workers finish
    together. Jobs of about the same cost keep their order. Those with one source stay in one batch, as they may share
    their work.
    """
    costs_by_work = [job_costs(work) for work in works]
    cost_left = sum(map(sum, costs_by_work))
    batch_count = _BATCHES_PER_WORKER * worker_count
    first_limit = min(max_cost, cost_left // batch_count)
    last_limit = first_limit // _LAST_BATCHES_DIVISOR if tapers else first_limit

    def cut(work: StepWork, costs: list[int]) -> Iterator[StepWork]:
        nonlocal cost_left
        jobs: list[Job] = []
        batch_ends_at = 0  # a value of `cost_left`
        for cost, job in sorted(zip(costs, work.jobs, strict=True), key=lambda pair: -(pair[0] // _COST_OF_A_FILE)):
            if cost_left <= batch_ends_at and jobs and job.source != jobs[-1].source:
                yield work._replace(jobs=jobs)
                jobs = []
            if not jobs:
                batch_ends_at = cost_left - min(max(2 * cost_left // batch_count, last_limit), first_limit)
            jobs.append(job)
            cost_left -= cost
        if jobs:
            yield work._replace(jobs=jobs)

    return [batch for work, costs in zip(works, costs_by_work, strict=True) for batch in cut(work, costs)]


def guess_python_seconds(works: Sequence[StepWork]) -> float:
    """About how long some works hold the GIL."""
    seconds = 0.0
    for work in works:
        seconds += sum(map(work.step.baker.python_seconds, work.jobs, _source_sizes(work)))
    return seconds


def choose_staffing(works: Sequence[StepWork], worker_count: int) -> Staffing:
    """How many of `worker_count` workers to use for some works, and how many of those get a helper process."""
    helper_count = count_helpers(guess_python_seconds(works), worker_count)
    job_count = sum(len(work.jobs) for work in works)
    source_bytes = sum(sum(_source_sizes(work)) for work in works)

    # Where system calls are quick, small files are nearly all Python: two threads took a third longer than one.
    holds_gil = not any(work.step.baker.uses_kernels or work.step.baker.releases_gil for work in works)
    are_many_and_small = job_count >= _MANY_FILES and source_bytes < 3 * _COST_OF_A_FILE * job_count
    if holds_gil and are_many_and_small and sys.platform == "linux":
        return Staffing(helper_count + 1, helper_count)
    return Staffing(worker_count, helper_count)
