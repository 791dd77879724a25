"""One worker's share of the jobs: bakes them and puts their outputs in place."""

from collections.abc import Callable, Collection, Iterator

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.files.stamps import Stat
from gpubake.kernels.device import Device
from gpubake.pipeline.activity import Activity
from gpubake.pipeline.freshness import Earlier, newest_of
from gpubake.pipeline.journal import Record
from gpubake.pipeline.plan import Step
from gpubake.pipeline.tree import Tree, describe, is_disk_full


class Outcome:
    """All that a share did. It may have run in another process, whose `Tree` is only a copy."""

    def __init__(self, step: Step) -> None:
        self.activity = Activity(step.pack, step.name)
        self.recipe = ""
        self.made: dict[str, tuple[object, ...]] = {}  # by path, the fields of its `Record` from `source` on
        self.found: dict[str, Stat] = {}
        self.refused: list[str] = []  # the outputs of the jobs that failed
        self.disk_full: OSError | None = None
        self.finished: list[Job] = []  # baked or failed; all of the share, unless it was stopped

    def records(self, step: Step) -> dict[str, Record]:
        maker = step.name, step.order, self.recipe
        return {path: Record._make(maker + made) for path, made in self.made.items()}


def _results(step: Step, readers: dict[Job, Reader], device: Device) -> Iterator[Baked | Failed]:
    """The caller takes each finished job out of `readers`. If a batch is too much, its jobs are tried alone."""
    try:
        yield from step.baker.bake_batch(list(readers.items()), device)
        return
    except (MemoryError, RecursionError):
        pass  # and so lets go of all that the batch held
    for job in list(readers):
        try:
            yield from step.baker.bake_batch([(job, readers[job])], device)
        except MemoryError:
            yield Failed(job, "there is not enough memory to bake it; close other programs, or try fewer --jobs")
        except RecursionError:
            yield Failed(job, "is nested too deeply")


def run_share(
    step: Step, jobs: Collection[Job], tree: Tree, device: Device, earlier: Earlier, stopped: Callable[[], object]
) -> Outcome:
    outcome, readers = Outcome(step), {job: Reader(step.pack, step.files, earlier.views) for job in jobs}
    done, results = outcome.activity, []

    def store(job: Job, content: bytes, entry: str) -> None:
        path, reads = f"{step.pack}/{job.output}", list(readers[job].reads.values())
        digest, stamp, changed = tree.put(path, content, newest_of(reads, step.files, earlier.views))
        (done.changed if changed else done.unchanged)[job.output] = len(content)
        outcome.made[path] = job.source, job.argument, reads, digest, stamp, entry
        outcome.found[path] = tree.found[path]

    for result in () if stopped() else _results(step, readers, device):
        job = result.job
        if isinstance(result, Failed):
            done.failures += result.messages or [f"{step.files.place(job.source)}: {result.cause}"]
            outcome.refused.append(f"{step.pack}/{job.output}")
        else:
            try:
                store(job, result.content, result.entry)
                results.append(Baked(job, b"", *result[2:]))
            except OSError as error:
                if is_disk_full(error):
                    outcome.disk_full = error
                    break
                done.failures.append(f"{step.files.place(job.source)}: {describe(error)}")
        outcome.finished.append(job)
        del result, readers[job]  # else its pixels would stay in memory all through the next batch
        if stopped():
            break
    if not (stopped() or outcome.disk_full):
        done.failures += (f"{step.files.place(job.source)}: {step.name} gave no result for it" for job in readers)
    outcome.recipe, done.tally = step.recipe.text(), step.baker.tally(step.pack, results)
    return outcome
