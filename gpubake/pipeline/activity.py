"""What one baker did for one pack."""

from collections.abc import Collection
from typing import NamedTuple

from gpubake.bakers.base import Baker, Job
from gpubake.bakers.tally import Tally
from gpubake.pipeline.plan import Step


class Activity:
    """Paths are inside the pack."""

    def __init__(self, pack: str, name: str, baker: Baker | None = None) -> None:
        self.pack, self.name, self.baker = pack, name, baker
        self.ran = False
        self.seconds = 0.0
        self.up_to_date: list[str] = []
        self.scheduled: dict[str, str] = {}  # with the reasons
        self.changed: dict[str, int] = {}  # with their sizes
        self.unchanged: dict[str, int] = {}
        self.failures: list[str] = []
        self.tally = Tally()

    def add(self, other: "Activity") -> None:
        """Take in what a share of the jobs did."""
        self.changed |= other.changed
        self.unchanged |= other.unchanged
        self.failures += other.failures
        self.tally.add(other.tally)


class Task(NamedTuple):
    """Some of a step's jobs, and where to note what comes of them."""

    step: Step
    jobs: Collection[Job]
    activity: Activity
