"""What a worker does with one batch of jobs: it bakes them, and puts their outputs in place."""

from collections.abc import Callable, Collection, Iterator

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.dependencies import newest_source_date
from gpubake.bakers.reader import Reader
from gpubake.bakers.views import Views
from gpubake.files.stamps import FileStat
from gpubake.kernels.device import Device
from gpubake.pipeline.output_tree.journal import Record, RecordTable
from gpubake.pipeline.output_tree.tree import OutputTree, describe_write_error, is_disk_full
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.reporting.activity import Activity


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
        self.disk_full: OSError | None = None

    def stats(self) -> dict[str, FileStat]:
        """The size, date and stamp of each output that was made, by its `<Pack>/<path>`."""
        return {path: FileStat._make(fields) for path, fields in self.plain_stats.items()}


def _bake_jobs(step: Step, readers: dict[Job, Reader], device: Device) -> Iterator[Baked | Failed]:
    """Yield a result for each job in `readers`. The caller takes each finished job out of that dict.

    If the batch as a whole runs out of memory or stack, the jobs that are left are tried one by one.
    """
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
    step: Step, jobs: Collection[Job], tree: OutputTree, device: Device, views: Views, is_stopped: Callable[[], object]
) -> BatchOutcome:
    """Bake some of a step's jobs, until all are finished, `is_stopped()` is true, or the disk is full.

    A job's failure is noted in the outcome, and is not raised. The caller adds the outcome's records to the journal.
    """
    outcome = BatchOutcome(step)
    if is_stopped():
        return outcome
    failures = outcome.activity.failures
    readers = {job: Reader(step.pack, step.files, views) for job in jobs}  # of the jobs that are not finished
    records = {}
    results_without_content = []

    for result in _bake_jobs(step, readers, device):
        job = result.job
        if isinstance(result, Failed):
            failures += result.messages or [f"{step.files.place(job.source)}: {result.cause}"]
            outcome.failed_outputs.append(step.path_of(job))
        else:
            try:
                records[step.path_of(job)] = _store(result, readers[job], step, tree, views, outcome)
                results_without_content.append(result.without_content())
            except OSError as error:
                if is_disk_full(error):
                    outcome.disk_full = error
                    break
                failures.append(f"{step.files.place(job.source)}: {describe_write_error(error)}")
        outcome.finished_outputs.append(job.output)
        del result, readers[job]  # else the output would stay in memory while the next ones are baked
        if is_stopped():
            break

    if not is_stopped() and not outcome.disk_full:
        failures += (f"{step.files.place(job.source)}: {step.baker_name} gave no result for it" for job in readers)
    # The recipe is added last, since only now does it have every setting that the jobs have read.
    outcome.records = RecordTable.of(records).with_recipe(step.recipe.text())
    outcome.activity.tally = step.baker.tally(step.pack, results_without_content)
    return outcome
