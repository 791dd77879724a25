"""A project's outputs, listed without baking and baked on demand, for tools that stay running.

The listing comes from a *plan*: the steps and jobs that a whole bake would run.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple, Self

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.bakers.resources import MISSING
from gpubake.devices import check_device, run_on_device
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.pipeline.planning.assignments import assign_bakers
from gpubake.pipeline.planning.listing import make_plan
from gpubake.pipeline.planning.plan import Plan, Step
from gpubake.pipeline.planning.resources import PlannedResources
from gpubake.pipeline.request import BakeRequest
from gpubake.project.loading import Project
from gpubake.project.sources import Mounts


class _Maker(NamedTuple):
    """What makes one output."""

    step: Step
    job: Job | None  # None for the step's index


class _UncachedReader(Reader):
    """A reader for sources that may change while the plan stays."""

    def digest(self, name: str) -> str:
        """The digest of a source as it is now, whatever another job has found before."""
        return digest_of(self.read(name))


class _OnDemandResources(PlannedResources):
    """What one job sees of the project's outputs. One of a lower order is baked when the job first reads it."""

    def __init__(self, plan: Plan, makers: Mapping[str, _Maker], order: int, bake: Callable[[str], bytes]) -> None:
        super().__init__(plan)
        self._makers = makers
        self._order = order
        self._bake = cache(bake)

    def has_output(self, path: str) -> bool:
        """Whether a baker of a lower order makes `<Pack>/<path>`."""
        return path in self._makers and self._makers[path].step.order < self._order

    def outputs(self) -> Iterable[str]:
        """The `<Pack>/<path>` of every output of a lower order."""
        return filter(self.has_output, self._makers)

    def read_output(self, path: str) -> bytes | None:
        """The content of an output, baked in memory. None unless `has_output`."""
        return self._bake(path) if self.has_output(path) else None

    def output_digest(self, path: str) -> str:
        """The digest of an output, baked in memory. MISSING unless `has_output`."""
        return digest_of(self._bake(path)) if self.has_output(path) else MISSING


class Catalog:
    """The outputs of a project's native bakers. It writes nothing, and holds archives open until it is closed."""

    def __init__(self, project: Project, *, device: str = "cpu", skip: Collection[str] = ()) -> None:
        """List the project's inputs. `skip` names the bakers to leave out, such as a game's own C++ ones."""
        check_device(device)
        self._project = project
        self._device_name = device
        # *Orphans* are bakers that nobody can run, which would fail a bake. A catalog just leaves their outputs out.
        self._assignments = assign_bakers(project, BakeRequest(skip=skip))._replace(orphans={})
        self._closing = ExitStack()
        self._makers: dict[str, _Maker] = {}
        self._last_listing: object = None
        self.failures: list[str] = []
        """Why some sources give no output, such as two with one output name."""
        self.reindex()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the archives among the inputs, and end the processes that parse models."""
        self._closing.close()

    def reindex(self) -> bool:
        """List the inputs again. True if the outputs, or the size or date of any input, are not as they were."""
        with ExitStack() as opening:
            plan = make_plan(self._project, self._assignments, Mounts(opening))
            self.close()
            self._closing = opening.pop_all()
        self._plan = plan
        self.failures = sorted({*plan.unbaked, *plan.pack_failures, *plan.listing_failures()})
        self._makers = {}
        for step in plan.steps:
            self._makers |= {step.path_of(job): _Maker(step, job) for job in step.jobs}
            if step.index_path and not step.failures:  # else the index would be incomplete
                self._makers[step.index_path] = _Maker(step, None)

        sources = [
            {name: (stat.size, stat.modified) for name, stat in files.stats.items()} for files in plan.pack_files
        ]
        listing = (set(self._makers), sources)
        has_changed = listing != self._last_listing
        self._last_listing = listing
        return has_changed

    def outputs(self) -> list[str]:
        """The `<Pack>/<path>` of every output, sorted."""
        return sorted(self._makers)

    def find(self, path: str) -> str | None:
        """The output that the game would load for a path without a pack: that of the last pack to have one."""
        candidates = (f"{pack.name}/{path}" for pack in reversed(self._project.packs))
        return next((candidate for candidate in candidates if candidate in self._makers), None)

    def bake(self, output: str) -> bytes:
        """An output's content, from its sources as they are now. Raises `KeyError` if it is not one of `outputs()`."""
        maker = self._makers[output]
        if maker.job:
            return self._run_job(maker).content
        # The output is an index, which joins the entry that each of its jobs gives.
        entries = [self._run_job(self._makers[path]).entry for path in maker.step.indexed_outputs()]
        return "".join(entries).encode("utf-8", "surrogateescape")

    def _run_job(self, maker: _Maker) -> Baked:
        """Bake one job in memory. Raises `BakeError` if it fails."""
        step, job = maker
        assert job
        resources = _OnDemandResources(self._plan, self._makers, step.order, self.bake)
        work = [(job, _UncachedReader(step.pack, step.files, resources.views))]
        device_name = self._device_name if step.baker.uses_kernels else "cpu"
        [result] = run_on_device(device_name, "bakers", lambda device: list(step.baker.bake_batch(work, device)))
        if isinstance(result, Failed):
            raise BakeError("\n".join(result.messages) or f"{step.files.place(job.source)}: {result.cause}")
        return result
