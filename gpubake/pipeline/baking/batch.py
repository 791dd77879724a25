"""What a worker does with one batch of jobs: it bakes or fetches them, and puts their outputs in place."""

from collections.abc import Callable, Iterator

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.dependencies import newest_source_date
from gpubake.bakers.reader import Reader
from gpubake.bakers.views import Views
from gpubake.files.stamps import FileStat
from gpubake.kernels.device import Device
from gpubake.pipeline.output_tree.journal import Record, RecordTable
from gpubake.pipeline.output_tree.tree import OutputTree, describe_write_error, is_disk_full
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import Activity, StepWork


class BatchOutcome:
    """All that a batch did, for the main process to record. A forked worker changes only its copy of the `OutputTree`.

    A forked worker pickles its outcome, so the data of each job is in plain tuples. Named tuples take several times as
    long to pickle.
    """

    def __init__(self, step: Step) -> None:
        self.activity = Activity(step.pack, step.baker_name)  # the counts and failures, for the user
        self.records = RecordTable.of({})  # of the outputs that were made
        self.plain_stats: dict[str, tuple[int, ...]] = {}  # the `FileStat` of each of those, by its `<Pack>/<path>`
        self.failed_outputs: list[str] = []  # the paths of the outputs of the jobs that failed
        self.finished_outputs: list[str] = []  # the `Job.output` of each job that was baked or failed
        self.fields_for_cache: dict[str, str] = {}  # by `<Pack>/<path>`, what the cache needs of an output to store it
        self.disk_full: OSError | None = None

    def stats(self) -> dict[str, FileStat]:
        """The size, date and stamp of each output that was made, by its `<Pack>/<path>`."""
        return {path: FileStat._make(fields) for path, fields in self.plain_stats.items()}


ResultMaker = Callable[[dict[Job, Reader]], Iterator[Baked | Failed]]
"""Yields results for some or all of the jobs in a dict. The caller takes each finished job out of that dict."""

FieldEncoder = Callable[[str, Baked, Reader], str | None]
"""Gives what the cache needs of the output with a `<Pack>/<path>`, or None if it is not to be stored."""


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


def bake_jobs(step: Step, device: Device, readers: dict[Job, Reader]) -> Iterator[Baked | Failed]:
    """The `ResultMaker` that runs a step's baker. It gives a result for every job."""
    yield from _bake_together_or_alone(step, device, readers)
    for job in list(readers):
        yield Failed(job, f"{step.baker_name} gave no result for it")


def _store(result: Baked, reader: Reader, step: Step, tree: OutputTree, views: Views, outcome: BatchOutcome) -> Record:
    """Put one output in place, and note it in the outcome. Returns its record, which still lacks the recipe."""
    job = result.job
    path = step.path_of(job)
    dependencies = reader.dependencies()
    stored = tree.store(path, result.content, newest_source_date(dependencies, step.files, views))
    outcome.activity.note_baked(job.output, len(result.content), stored.was_written)
    outcome.plain_stats[path] = tuple(tree.files[path])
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


def run_batch(
    work: StepWork,
    make_results: ResultMaker,
    tree: OutputTree,
    views: Views,
    is_stopped: Callable[[], object],
    encode_for_cache: FieldEncoder | None = None,
) -> BatchOutcome:
    """Put the results of some of a step's jobs in place, until there are no more, `is_stopped()`, or the disk is full.

    A job's failure is noted in the outcome, and is not raised. The caller adds the outcome's records to the journal.
    """
    step = work.step
    outcome = BatchOutcome(step)
    if is_stopped():
        return outcome
    failures = outcome.activity.failures
    readers = {job: Reader(step.pack, step.files, views) for job in work.jobs}  # of the jobs that are not finished
    records = {}
    results_without_content = []

    for result in make_results(readers):
        job = result.job
        path = step.path_of(job)
        if isinstance(result, Failed):
            failures += result.messages or [f"{step.files.place(job.source)}: {result.cause}"]
            outcome.failed_outputs.append(path)
        else:
            try:
                records[path] = _store(result, readers[job], step, tree, views, outcome)
                results_without_content.append(result.without_content())
                fields = encode_for_cache and encode_for_cache(path, result, readers[job])
                if fields:
                    outcome.fields_for_cache[path] = fields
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
