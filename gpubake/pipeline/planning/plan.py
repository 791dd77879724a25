"""The plan of a bake: which native baker does which jobs, for which pack, in which order.

`make_plan` in `listing` makes it. Every later phase takes the plan, which carries the project along.
A baker is *idle* in a pack if nobody runs it there, neither gpubake nor the engine's baker.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpubake.bakers.base import Baker, Job
from gpubake.pipeline.planning.assignments import Assignments
from gpubake.pipeline.planning.recipe import Recipe
from gpubake.project.loading import Project
from gpubake.project.sources import Mounts, PackFiles


class Step(NamedTuple):
    """All jobs of one native baker for one pack."""

    order: int
    pack: str
    baker_name: str
    baker: Baker
    recipe: Recipe
    files: PackFiles
    jobs: list[Job]
    index_name: str | None  # the path inside the pack of its index, if it has one
    failures: list[str]  # of jobs that could not be listed. With any, the baker's other outputs in the pack are kept
    # The steps of earlier packs whose index has the same name. The game reads only this step's, which lists theirs too.
    hidden_steps: Sequence["Step"] = ()

    def __reduce__(self) -> tuple[Callable[..., "Step"], tuple[object, ...]]:
        """A helper process gets only what it needs to run jobs, and not the list of them."""
        return _step_without_jobs, (self.order, self.pack, self.baker_name, self.recipe, self.files)

    def path_of(self, job: Job) -> str:
        """The `<Pack>/<path>` of a job's output."""
        return f"{self.pack}/{job.output}"

    @property
    def index_path(self) -> str | None:
        """The `<Pack>/<path>` of the index, if there is one."""
        return f"{self.pack}/{self.index_name}" if self.index_name else None

    def outputs(self) -> list[str]:
        """The `<Pack>/<path>` of each job's output in turn, and then that of the index."""
        prefix = f"{self.pack}/"
        paths = [prefix + job.output for job in self.jobs]
        if self.index_path:
            paths.append(self.index_path)
        return paths

    def indexed_outputs(self) -> list[str]:
        """The `<Pack>/<path>` of what the index lists, in order. Of two with one name the game loads the later one."""
        packs = {job.output: step.pack for step in (*self.hidden_steps, self) for job in step.jobs}
        return [f"{packs[name]}/{name}" for name in sorted(packs)]


def _step_without_jobs(order: int, pack: str, baker_name: str, recipe: Recipe, files: PackFiles) -> Step:
    return Step(order, pack, baker_name, recipe.baker, recipe, files, jobs=[], index_name=None, failures=[])


class Plan(NamedTuple):
    """All that a bake is to do."""

    project: Project
    assignments: Assignments  # who runs each baker. One that cannot run, or whose pack cannot be listed, is idle
    mounts: Mounts  # the folders and archives that the sources lie in
    pack_files: list[PackFiles]  # the sources of each pack. They are empty for a pack whose bakers are all idle
    steps: list[Step]  # by order
    blocked_steps: list[Step]  # of the native bakers that have jobs, but cannot run on this machine
    pack_failures: list[str]  # a message for each pack that cannot be listed
    unbaked: list[str]  # a message for each baker that has work, and nobody to do it

    @property
    def hands_over(self) -> bool:
        """Whether the engine's baker has any baker to run."""
        return any(assignment.handed for assignment in self.assignments.packs)

    def listing_failures(self) -> list[str]:
        """The messages of all jobs that could not be listed."""
        return [failure for step in self.steps for failure in step.failures]


def empty_plan(project: Project, assignments: Assignments, mounts: Mounts) -> Plan:
    """A plan in which every baker is idle. A bake that is refused still needs one for its report."""
    idle = assignments._replace(packs=[assignment.all_idle() for assignment in assignments.packs])
    no_files = [PackFiles([]) for _ in assignments.packs]
    return Plan(project, idle, mounts, no_files, steps=[], blocked_steps=[], pack_failures=[], unbaked=[])
