"""Runs a plan on a pool of threads. Decoding, kernels and writing release the GIL, so they overlap."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gpubake.bakers.base import Failed, Job, Reader
from gpubake.devices import choose_device, usable_cores
from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.pipeline.plan import Step, make_plan
from gpubake.pipeline.writer import Writer
from gpubake.project.model import Project
from gpubake.project.sources import Mounts

_THREADS = 12  # the most by default: a quarter of a bake holds the GIL, so more would add memory and little speed
_JOB_BYTES = 4096  # what handling a file costs, however small it is, in bytes of source


@dataclass
class Summary:
    output: Path
    device: str
    threads: int
    counts: Counter[str] = field(default_factory=Counter)  # "files", and what the bakers count
    failures: list[str] = field(default_factory=list)


class _Outcome(NamedTuple):
    counts: Counter[str]
    entries: dict[str, bytes]
    failures: list[str]


def _chunks(step: Step, most_bytes: int) -> Iterator[list[Job]]:
    """A step's jobs in shares for one thread, the largest sources first, so that the threads finish together."""
    chunk, size = [], 0
    for job in sorted(step.jobs, key=lambda job: -step.files[job.source].size):
        chunk.append(job)
        size += step.files[job.source].size + _JOB_BYTES
        if size >= most_bytes:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _source_bytes(steps: Collection[Step]) -> int:
    return sum(step.files[job.source].size + _JOB_BYTES for step in steps for job in step.jobs)


def _run_chunk(step: Step, jobs: list[Job], device: Device, writer: Writer, stop: Event) -> _Outcome:
    outcome = _Outcome(Counter(), {}, [])
    for result in step.baker.bake([(job, Reader(step.files)) for job in jobs], device):
        if stop.is_set():
            break
        try:
            if isinstance(result, Failed):
                raise BakeError(result.cause)
            writer.write(step.pack, result.job.output, result.content)
        except BakeError as error:
            outcome.failures.append(f"{step.files[result.job.source]}: {error}")
        else:
            outcome.counts.update(result.counts)
            outcome.entries[result.job.output] = result.entry
        del result  # else its pixels would stay in memory all through the next batch
    return outcome


def _write_index(step: Step, entries: dict[str, bytes], writer: Writer, summary: Summary) -> None:
    """An index is written only when it is complete."""
    if entries and step.complete and len(entries) == len(step.jobs) and (name := step.baker.index_name(step.pack)):
        try:
            writer.write(step.pack, name, step.baker.index(entries))
        except BakeError as error:
            summary.failures.append(str(error))


def bake(
    project: Project,
    *,
    device: str = "auto",
    jobs: int | None = None,
    only: Collection[str] = (),
    skip: Collection[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Bake all that can be baked. What could not is in the summary's `failures`."""
    threads = jobs or (1 if project.settings.flag("Baking.SingleThreadBaking") else min(usable_cores(), _THREADS))
    with ExitStack() as stack:
        plan = make_plan(project, Mounts(stack), only, skip)
        kernel_bytes = _source_bytes([step for step in plan.steps if step.baker.uses_kernels])
        chosen = choose_device(device, kernel_bytes // threads)
        summary = Summary(project.output, chosen.name, threads, failures=plan.failures)
        writer, stop, pool = Writer(project.output), Event(), ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stop.set)

        done, total = 0, sum(len(step.jobs) for step in plan.steps)
        for _, group in groupby(plan.steps, lambda step: step.order):  # a later order may read what an earlier wrote
            steps = list(group)
            share = min(chosen.batch_pixels, _source_bytes(steps) // (4 * threads))
            entries: list[dict[str, bytes]] = [{} for _ in steps]
            running = {
                pool.submit(_run_chunk, step, chunk, chosen, writer, stop): number
                for number, step in enumerate(steps)
                for chunk in _chunks(step, share)
            }
            for future in as_completed(running):
                outcome = future.result()
                entries[running.pop(future)] |= outcome.entries
                summary.counts.update(outcome.counts, files=len(outcome.entries))
                summary.failures += outcome.failures
                done += len(outcome.entries) + len(outcome.failures)
                progress(done, total)
            for step, own in zip(steps, entries, strict=True):
                _write_index(step, own, writer, summary)
    summary.failures = sorted(set(summary.failures))
    return summary
