"""Turns a project into steps: which native baker does which jobs, for which pack, in which order."""

from collections.abc import Sequence
from typing import NamedTuple

from gpubake.bakers.base import Baker, Failed, Job
from gpubake.bakers.reader import Listing
from gpubake.errors import BakeError, ConfigError
from gpubake.pipeline.foreign import has_work
from gpubake.pipeline.recipe import Recipe
from gpubake.pipeline.roster import Duty, Roster
from gpubake.project.model import Project
from gpubake.project.sources import ESCAPES, Mounts, PackFiles


class Step(NamedTuple):
    """One baker's work on one pack."""

    order: int
    pack: str
    name: str
    baker: Baker
    recipe: Recipe
    files: PackFiles
    jobs: list[Job]
    index_name: str | None
    failures: list[str]  # of jobs that were dropped; with any, the baker's other outputs in the pack are kept
    shadowed: Sequence["Step"] = ()  # of the earlier packs whose index has this one's name, and so is not read

    def indexed(self) -> list[tuple["Step", Job]]:
        """What its index lists, in order. Of two outputs with one name the game loads the later pack's."""
        jobs = {job.output: (step, job) for step in (*self.shadowed, self) for job in step.jobs}
        return [jobs[output] for output in sorted(jobs)]

    def outputs(self) -> list[str]:
        """As paths in the tree."""
        prefix = f"{self.pack}/"
        return [prefix + job.output for job in self.jobs] + ([prefix + self.index_name] if self.index_name else [])


class Plan(NamedTuple):
    roster: Roster  # in which the bakers that cannot run, or whose pack cannot be listed, are idle
    files: list[PackFiles]  # for each of its duties
    steps: list[Step]
    failures: list[str]  # of whole packs
    mounts: Mounts
    unbaked: list[str]  # a message for each baker that has work, and nobody to do it
    blocked: list[Step]  # of the native bakers among those


def _list_jobs(step: Step) -> Step:
    for job in step.baker.jobs(step.pack, Listing(step.files)):
        if isinstance(job, Failed):
            step.failures.append(f"{step.files.place(job.job.source)}: {job.cause}")
        else:
            step.jobs.append(job)
    step = step._replace(index_name=step.baker.index_name(step.pack) if step.jobs else None)
    if not ESCAPES.search("/".join(["", *[job.output for job in step.jobs], step.index_name or "x", ""])):
        return step
    escaping = [
        job for job in (*step.jobs, Job(step.name, step.index_name or "x")) if ESCAPES.search(f"/{job.output}/")
    ]
    step.failures.extend(f"{step.files.place(job.source)}: {job.output!r} is no path inside a pack" for job in escaping)
    return step._replace(jobs=[job for job in step.jobs if not ESCAPES.search(f"/{job.output}/")], index_name=None)


def _drop_clashes(steps: list[Step]) -> list[Step]:
    """Fail the jobs whose outputs have one name. Letter case does not count, since Windows ignores it."""
    names = [[output.lower() for output in step.outputs()] for step in steps]
    if len(set().union(*names)) == sum(map(len, names)):
        return steps
    rivals: dict[str, list[str]] = {}
    for step, own in zip(steps, names, strict=True):
        sources = [step.files.place(job.source) for job in step.jobs] + [f"the index of {step.pack}"]
        for name, source in zip(own, sources, strict=False):
            rivals.setdefault(name, []).append(source)
    kept = []
    for step, own in zip(steps, names, strict=True):
        step.failures.extend(
            f"{' and '.join(sorted(rivals[name]))}: would be baked to one name, {name}; keep only one"
            for name in own
            if len(rivals[name]) > 1
        )
        kept.append(step._replace(jobs=[j for j, name in zip(step.jobs, own, strict=False) if len(rivals[name]) == 1]))
    return kept


def _with_shadowed(steps: list[Step], project: Project) -> list[Step]:
    """The game reads only the last pack's file of any name, so an index must also list what those that it hides do."""
    mounted: dict[str, set[str]] = {}  # by pack, the programs that read it
    for pack in project.packs:
        mounted.setdefault(pack.name, set()).update(pack.sides, ["mapper"] if "client" in pack.sides else [])

    def hides(later: Step, earlier: Step) -> bool:
        is_namesake = bool(later.index_name) and (later.name, later.index_name) == (earlier.name, earlier.index_name)
        return is_namesake and later.pack != earlier.pack and not mounted[later.pack].isdisjoint(mounted[earlier.pack])

    return [step._replace(shadowed=[s for s in steps[:at] if hides(step, s)]) for at, step in enumerate(steps)]


def _describe_unbaked(project: Project, name: str, reason: str, packs: list[str]) -> str:
    return (
        f"{project.path}: {reason}, so its files in {', '.join(packs)} are not baked; "
        f"give the engine's baker with --engine-baker EXE, or leave them out with --skip {name}"
    )


def _without_needless_orphans(duty: Duty, project: Project, roster: Roster, mounts: Mounts) -> Duty:
    """A baker that has no files in a pack needs nobody to run it there."""
    orphans = [name for name in duty.idle if name in roster.orphans]
    if not orphans:
        return duty
    try:
        files = mounts.files_of(duty.pack)
    except (BakeError, ConfigError):
        return duty
    needless = [name for name in orphans if not has_work(name, files, project)]
    return duty._replace(idle=[name for name in duty.idle if name not in needless])


def make_plan(project: Project, roster: Roster, mounts: Mounts) -> Plan:
    """Raises `ConfigError` for a wrong setting or a missing input. Writes nothing."""
    bakers = {}
    for name, make in roster.classes.items():
        settings = project.settings.copy(make.defaults)
        bakers[name] = (baker := make(settings)), Recipe(baker, settings)
    plan = Plan(roster._replace(duties=[]), [], [], [], mounts, [], [])
    for duty in roster.duties:
        duty = _without_needless_orphans(duty, project, roster, mounts)
        files = PackFiles([])
        try:
            files = mounts.files_of(duty.pack) if duty.native or duty.handed else files
        except BakeError as error:
            plan.failures.append(str(error))
            duty = duty._replace(native=[], handed=[], idle=duty.pack.bakers)
        for name in duty.native:
            step = _list_jobs(Step(roster.orders[name], duty.pack.name, name, *bakers[name], files, [], None, []))
            if (step.jobs or step.failures) and step.baker.obstacles():  # what it made before stays
                plan.blocked.append(step)
                duty = duty._replace(native=[own for own in duty.native if own != name], idle=[*duty.idle, name])
            else:
                plan.steps.append(step)
        plan.roster.duties.append(duty)
        plan.files.append(files)
    for name, reason in roster.orphans.items():
        packs = [duty.pack.name for duty in plan.roster.duties if name in duty.idle]
        if packs:
            plan.unbaked.append(_describe_unbaked(project, name, reason, packs))
    for name in dict.fromkeys(step.name for step in plan.blocked):
        packs = [step.pack for step in plan.blocked if step.name == name]
        obstacles = "".join(f"\n  {obstacle}" for obstacle in bakers[name][0].obstacles())
        plan.unbaked.append(_describe_unbaked(project, name, f"the {name} baker cannot run", packs) + obstacles)
    steps = _drop_clashes(sorted(plan.steps, key=lambda step: step.order))
    return plan._replace(steps=_with_shadowed(steps, project))
