"""What a worker does with one batch of jobs: it bakes or fetches them, and puts their outputs in place."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.dependencies import newest_source_date
from gpubake.bakers.reader import Reader
from gpubake.bakers.views import Views
from gpubake.devices import open_cpu
from gpubake.files.stamps import FileStats
from gpubake.kernels.device import Device, should_stop
from gpubake.pipeline.baking.result_fields import encode_result_fields
from gpubake.pipeline.output_tree.journal import Record, RecordTable
from gpubake.pipeline.output_tree.writer import OutputWriter, describe_write_error, is_disk_full
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import Activity
from gpubake.workers.shared import Shared


class JobBatch(NamedTuple):
    """Some jobs of one step, with all that a worker needs to run them. It can be pickled for a helper process."""

    step: Shared[Step]
    views: Shared[Views]
    jobs: Collection[Job]
    writer: OutputWriter  # for the outputs of these jobs
    paths_to_cache: Collection[str] = ()  # the `<Pack>/<path>` of those outputs that the shared cache lacks


class BatchOutcome:
    """All that a batch did, for the baking process to record. It is quick to pickle."""

    def __init__(self, step: Step) -> None:
        self.activity = Activity(step.pack, step.baker_name)  # the counts and failures, for the user
        self.records = RecordTable.of({})  # of the outputs that were made
        self.stats = FileStats()  # of each of those, by its `<Pack>/<path>`
        self.failed_outputs: list[str] = []  # the paths of the outputs of the jobs that failed
        self.finished_outputs: list[str] = []  # the `Job.output` of each job that was baked or failed
        self.fields_for_cache: dict[str, str] = {}  # by `<Pack>/<path>`, what the cache needs of an output to store it
        self.disk_full: OSError | None = None


ResultMaker = Callable[[Step, dict[Job, Reader]], Iterator[Baked | Failed]]
"""Yields results for some or all of the jobs in a dict. The caller takes each finished job out of that dict."""


def _bake_together_or_alone(step: Step, device: Device, readers: dict[Job, Reader]) -> Iterator[Baked | Failed]:
    """If the batch as a whole runs out of memory or stack, the jobs that are left are tried one by one."""
    try:
        yield from step.baker.bake_batch(list(readers.items()), device)
        return
    except (MemoryError, RecursionError):
        pass  # leaving the handler lets go of all that the batch held
    for job in list(readers):
        try:
            yield from step.baker.bake_batch([(job, readers[job])], device)
        except MemoryError:
            yield Failed(job, "there is not enough memory to bake it; close other programs, or try fewer --jobs")
        except RecursionError:
            yield Failed(job, "is nested too deeply")


def bake_jobs(device: Shared[Device], step: Step, readers: dict[Job, Reader]) -> Iterator[Baked | Failed]:
    """With a device, the `ResultMaker` that runs a step's baker. It gives a result for every job."""
    yield from _bake_together_or_alone(step, device.get(), readers)
    for job in list(readers):
        yield Failed(job, f"{step.baker_name} gave no result for it")


def prepare_for_steps(steps: Sequence[Shared[Step]]) -> None:
    """Get a helper process ready for batches of some steps. It warms up on the CPU, as a GPU may still be opening."""
    for step in steps:
        step.get().baker.warm_up(open_cpu())


def _store(
    result: Baked, reader: Reader, step: Step, tree: OutputWriter, views: Views, outcome: BatchOutcome
) -> Record:
    """Put one output in place, and note it in the outcome. Returns its record, which still lacks the recipe."""
    job = result.job
    path = step.path_of(job)
    dependencies = reader.dependencies()
    stored = tree.store(path, result.content, newest_source_date(dependencies, step.files, views))
    outcome.activity.note_baked(job.output, len(result.content), stored.was_written)
    outcome.stats[path] = tree.files[path]
    return Record(
        step.baker_name,
        step.order,
        stored.digest,
        stored.stamp,
        source=job.source,
        argument=job.argument,
        index_entry=result.entry,
        dependencies=dependencies,
    )


def run_batch(batch: JobBatch, make_results: ResultMaker) -> BatchOutcome:
    """Put the results of a batch's jobs in place, until there are no more, `should_stop`, or the disk is full.

    A job's failure is noted in the outcome, and is not raised. The caller adds the outcome's records to the journal.
    """
    step = batch.step.get()
    views = batch.views.get()
    is_stopped = should_stop.get()
    outcome = BatchOutcome(step)
    if is_stopped():
        return outcome
    failures = outcome.activity.failures
    readers = {job: Reader(step.pack, step.files, views) for job in batch.jobs}  # of the jobs that are not finished
    records = {}
    results_without_content = []

    for result in make_results(step, readers):
        job = result.job
        path = step.path_of(job)
        if isinstance(result, Failed):
            failures += result.messages or [f"{step.files.place(job.source)}: {result.cause}"]
            outcome.failed_outputs.append(path)
        else:
            try:
                records[path] = _store(result, readers[job], step, batch.writer, views, outcome)
                results_without_content.append(result.without_content())
                if path in batch.paths_to_cache:
                    outcome.fields_for_cache[path] = encode_result_fields(result, readers[job])
            except OSError as error:
                if is_disk_full(error):
                    outcome.disk_full = error
                    break
                failures.append(f"{step.files.place(job.source)}: {describe_write_error(error)}")
        outcome.finished_outputs.append(job.output)
        del result, readers[job]  # else the output would stay in memory while the next ones are baked
        if is_stopped():
            break

    # The recipe is added last, since only now does it have every setting that the jobs have read.
    outcome.records = RecordTable.of(records).with_recipe(step.recipe.text())
    outcome.activity.tally = step.baker.tally(step.pack, results_without_content)
    return outcome
