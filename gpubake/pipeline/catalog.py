"""A project's outputs, listed without baking and baked on demand, for tools that stay running."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from typing import Self

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.devices import check_device, run_on_device
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.pipeline.index import join_entries
from gpubake.pipeline.plan import Plan, Step, make_plan
from gpubake.pipeline.request import Request
from gpubake.pipeline.resources import Resources
from gpubake.pipeline.roster import make_roster
from gpubake.project.model import Project
from gpubake.project.sources import Mounts


class _FreshReader(Reader):
    def digest(self, name: str) -> str:
        """The file may have changed since another job asked."""
        return digest_of(self.read(name))


class _OnDemand(Resources):
    """For one job. It bakes what that reads, once."""

    def __init__(
        self, plan: Plan, makers: Mapping[str, tuple[Step, object]], order: int, bake: Callable[[str], bytes]
    ) -> None:
        super().__init__(plan)
        self._makers, self._order, self._bake = makers, order, cache(bake)

    def outputs(self) -> Iterable[str]:
        return filter(self._is_made, self._makers)

    def _is_made(self, path: str) -> bool:
        return path in self._makers and self._makers[path][0].order < self._order

    def _read_output(self, path: str) -> bytes:
        return self._bake(path)


class Catalog:
    """Covers the bakers that gpubake runs itself. It writes nothing, and holds archives open until it is closed."""

    def __init__(self, project: Project, *, device: str = "cpu", skip: Collection[str] = ()) -> None:
        check_device(device)
        self._project, self._device_name = project, device
        self._roster = make_roster(project, Request(skip=skip))._replace(orphans={})  # they are not covered
        self._closing = ExitStack()
        self._makers: dict[str, tuple[Step, Job | None]] = {}  # None for an index
        self._seen: object = None
        self.failures: list[str] = []
        """Why some sources give no output, such as two with one output name."""
        self.reindex()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    def reindex(self) -> bool:
        """List the inputs again. True if the outputs, or the size or date of any input, are not as they were."""
        with ExitStack() as closing:
            plan = make_plan(self._project, self._roster, Mounts(closing))
            self.close()
            self._plan, self._closing = plan, closing.pop_all()
        self.failures = sorted(
            {*plan.unbaked, *plan.failures, *(failure for step in plan.steps for failure in step.failures)}
        )
        self._makers = {
            path: (step, job)
            for step in plan.steps
            for path, job in zip(step.outputs(), [*step.jobs, None], strict=False)
            if job or not step.failures  # an index would be incomplete
        }
        before = self._seen
        self._seen = set(self._makers), [{name: stat[:2] for name, stat in files.stats.items()} for files in plan.files]
        return self._seen != before

    def outputs(self) -> list[str]:
        """As `<Pack>/<path>`."""
        return sorted(self._makers)

    def find(self, path: str) -> str | None:
        """The output that the game would load for a path without a pack: that of the last pack to have one."""
        paths = (f"{pack.name}/{path}" for pack in reversed(self._project.packs))
        return next((path for path in paths if path in self._makers), None)

    def bake(self, output: str) -> bytes:
        """An output's content, from its sources as they are now. Raises `KeyError` if it is not one of `outputs()`."""
        step, job = self._makers[output]
        if job:
            return self._run(step, job).content
        return join_entries([self._run(*pair).entry for pair in step.indexed()])

    def _run(self, step: Step, job: Job) -> Baked:
        earlier = _OnDemand(self._plan, self._makers, step.order, self.bake)
        work = [(job, _FreshReader(step.pack, step.files, earlier.views))]
        name = self._device_name if step.baker.uses_kernels else "cpu"
        [result] = run_on_device(name, "bakers", lambda device: [*step.baker.bake_batch(work, device)])
        if isinstance(result, Failed):
            raise BakeError("\n".join(result.messages) or f"{step.files.place(job.source)}: {result.cause}")
        return result
