"""What one baker did for one pack, as the report needs it."""

from collections.abc import Collection
from typing import NamedTuple

from gpubake.bakers.base import Baker, Job
from gpubake.bakers.tally import Tally
from gpubake.pipeline.planning.plan import Step


class Activity:
    """The outcome of one baker's work on one pack. Outputs are named by their paths inside the pack."""

    def __init__(self, pack: str, baker_name: str, baker: Baker | None = None) -> None:
        """`baker` is None unless gpubake runs it."""
        self.pack = pack
        self.baker_name = baker_name
        self.baker = baker
        self.has_run = False
        self.seconds = 0.0
        self.up_to_date: list[str] = []  # the outputs that were not stale
        self.scheduled: dict[str, str] = {}  # those that were, each with the reason
        self.changed: dict[str, int] = {}  # those that were baked and written, each with its size in bytes
        self.unchanged: dict[str, int] = {}  # those that were baked to the bytes that they had, likewise
        self.failures: list[str] = []
        self.tally = Tally()

    def note_baked(self, output: str, size: int, was_written: bool) -> None:
        """Count an output that was baked, of `size` bytes."""
        sizes = self.changed if was_written else self.unchanged
        sizes[output] = size

    def add_batch(self, batch: "Activity") -> None:
        """Take in what a worker did with a batch of the jobs."""
        self.changed |= batch.changed
        self.unchanged |= batch.unchanged
        self.failures += batch.failures
        self.tally.add(batch.tally)


class StepWork(NamedTuple):
    """Some of a step's jobs, and the activity in which to note what comes of them."""

    step: Step
    jobs: Collection[Job]
    activity: Activity
