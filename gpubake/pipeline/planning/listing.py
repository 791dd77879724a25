"""Makes the plan: lists each pack's sources, asks its native bakers for their jobs, and checks the outputs' names.

The *plan* is all that a bake is to do. A pack's *assignment* says of each of its bakers whether it is native, handed
over, or *idle*: run by nobody. An *orphan* is a baker that is wanted, but that neither gpubake nor the engine's baker
is there to run. A native baker is *blocked* if it has work, but also *obstacles*, such as a missing library.
"""

import os
import re

from gpubake.bakers.base import Failed, Job
from gpubake.bakers.reader import Listing
from gpubake.errors import BakeError, ConfigError
from gpubake.pipeline.planning.assignments import Assignments, PackAssignment
from gpubake.pipeline.planning.engine_bakers import has_work
from gpubake.pipeline.planning.plan import Plan, Step
from gpubake.pipeline.planning.recipe import Recipe
from gpubake.project.loading import Project
from gpubake.project.sources import Mounts, PackFiles

# Finds, in a path with a slash put at each end, what could lead out of its folder.
_LEADS_OUT = re.compile(r"/[. ]*/" + (r"|[:\\]" if os.name == "nt" else ""))


def _without_escaping_outputs(step: Step) -> Step:
    """Fail the jobs whose outputs would lie outside the pack. An added baker, or a name in a source, could give one."""
    jobs = list(step.jobs)
    if step.index_name:
        jobs.append(Job(source=step.baker_name, output=step.index_name))
    all_names = "/".join(["", *[job.output for job in jobs], ""])  # one search is far quicker than one for each job
    if not _LEADS_OUT.search(all_names):
        return step
    escaping = [job for job in jobs if _LEADS_OUT.search(f"/{job.output}/")]
    step.failures.extend(f"{step.files.place(job.source)}: {job.output!r} is no path inside a pack" for job in escaping)
    return step._replace(jobs=[job for job in step.jobs if not _LEADS_OUT.search(f"/{job.output}/")], index_name=None)


def _list_step(order: int, pack: str, baker_name: str, recipe: Recipe, files: PackFiles) -> Step:
    """Ask a baker for its jobs in one pack."""
    baker = recipe.baker
    jobs = []
    failures = []
    for job in baker.jobs(pack, Listing(files)):
        if isinstance(job, Failed):
            failures.append(f"{files.place(job.job.source)}: {job.cause}")
        else:
            jobs.append(job)
    index_name = baker.index_name(pack) if jobs else None
    if baker.reads_past_patterns and jobs:
        files = PackFiles(files.mounts)
    return _without_escaping_outputs(Step(order, pack, baker_name, baker, recipe, files, jobs, index_name, failures))


def _without_clashes(steps: list[Step]) -> list[Step]:
    """Fail the jobs whose outputs have one name. Letter case does not count, since Windows ignores it."""
    paths_by_step = [[path.lower() for path in step.outputs()] for step in steps]
    if len(set().union(*paths_by_step)) == sum(map(len, paths_by_step)):
        return steps

    sources_by_path: dict[str, list[str]] = {}
    for step, paths in zip(steps, paths_by_step, strict=True):
        sources = [step.files.place(job.source) for job in step.jobs] + [f"the index of {step.pack}"]
        for path, source in zip(paths, sources, strict=False):  # a step without an index has one path less
            sources_by_path.setdefault(path, []).append(source)
    clashes = {path: " and ".join(sorted(sources)) for path, sources in sources_by_path.items() if len(sources) > 1}

    kept = []
    for step, paths in zip(steps, paths_by_step, strict=True):
        for path in filter(clashes.__contains__, paths):
            step.failures.append(f"{clashes[path]}: would be baked to one name, {path}; keep only one")
        kept.append(step._replace(jobs=[job for job in step.jobs if step.path_of(job).lower() not in clashes]))
    return kept


def _with_hidden_steps(steps: list[Step], project: Project) -> list[Step]:
    """Give each step the earlier steps whose indexes its own index hides.

    Of the files with one name, a side reads only that of the last pack that it loads.
    """
    sides_of_pack: dict[str, set[str]] = {}
    for pack in project.packs:
        sides = sides_of_pack.setdefault(pack.name, set())
        sides.update(pack.sides)
        if "client" in pack.sides:  # the mapper loads the client's packs too
            sides.add("mapper")

    def hides(later: Step, earlier: Step) -> bool:
        if not later.index_name or later.pack == earlier.pack:
            return False
        is_namesake = later.baker_name == earlier.baker_name and later.index_name == earlier.index_name
        return is_namesake and not sides_of_pack[later.pack].isdisjoint(sides_of_pack[earlier.pack])

    return [
        step._replace(hidden_steps=[earlier for earlier in steps[:number] if hides(step, earlier)])
        for number, step in enumerate(steps)
    ]


def _without_needless_orphans(assignment: PackAssignment, plan: Plan) -> PackAssignment:
    """Drop from a pack's idle bakers the orphans that have no sources in it, so that they are not reported."""
    orphans = [name for name in assignment.idle if name in plan.assignments.orphans]
    if not orphans:
        return assignment
    try:
        files = plan.mounts.files_of(assignment.pack)
    except (BakeError, ConfigError):
        return assignment
    needless = [name for name in orphans if not has_work(name, files, plan.project)]
    return assignment._replace(idle=[name for name in assignment.idle if name not in needless])


def _add_pack(plan: Plan, assignment: PackAssignment, recipes: dict[str, Recipe]) -> None:
    """List one pack, and add its assignment, its sources and its steps to the plan."""
    assignment = _without_needless_orphans(assignment, plan)
    files = PackFiles([])
    if assignment.native or assignment.handed:
        try:
            files = plan.mounts.files_of(assignment.pack)
        except BakeError as error:
            plan.pack_failures.append(str(error))
            assignment = assignment.all_idle()

    blocked = []
    for name in assignment.native:
        step = _list_step(plan.assignments.orders[name], assignment.pack.name, name, recipes[name], files)
        if (step.jobs or step.failures) and step.baker.obstacles():
            plan.blocked_steps.append(step)
            blocked.append(name)  # as an idle baker, it keeps what it has made before
        else:
            plan.steps.append(step)
    native = [name for name in assignment.native if name not in blocked]
    plan.assignments.packs.append(assignment._replace(native=native, idle=[*assignment.idle, *blocked]))
    plan.pack_files.append(files)


def _describe_unbaked(plan: Plan, recipes: dict[str, Recipe]) -> list[str]:
    """A message for each baker that has work, and nobody to do it."""

    def describe(name: str, reason: str, packs: list[str]) -> str:
        return (
            f"{plan.project.path}: {reason}, so its files in {', '.join(packs)} are not baked; "
            f"{plan.assignments.engine_advice}, or leave them out with --skip {name}"
        )

    messages = []
    for name, reason in plan.assignments.orphans.items():
        packs = [assignment.pack.name for assignment in plan.assignments.packs if name in assignment.idle]
        if packs:
            messages.append(describe(name, reason, packs))
    for name in dict.fromkeys(step.baker_name for step in plan.blocked_steps):
        packs = [step.pack for step in plan.blocked_steps if step.baker_name == name]
        obstacles = "".join(f"\n  {obstacle}" for obstacle in recipes[name].baker.obstacles())
        messages.append(describe(name, f"the {name} baker cannot run", packs) + obstacles)
    return messages


def make_recipes(project: Project, assignments: Assignments) -> dict[str, Recipe]:
    """By name, a new baker with its recipe for each native one. Raises `ConfigError` for a wrong setting."""
    recipes = {}
    for name, baker_class in assignments.native_classes.items():
        settings = project.settings.copy(baker_class.defaults)
        recipes[name] = Recipe(baker_class(settings), settings)
    return recipes


def make_plan(project: Project, assignments: Assignments, mounts: Mounts) -> Plan:
    """Make new bakers, which are closed together with `mounts`, and list their jobs.

    Raises `ConfigError` for a wrong setting or a missing input.
    """
    recipes = make_recipes(project, assignments)
    for recipe in recipes.values():
        mounts.closing.callback(recipe.baker.close)
    unlisted = assignments._replace(packs=[])
    plan = Plan(project, unlisted, mounts, pack_files=[], steps=[], blocked_steps=[], pack_failures=[], unbaked=[])
    for assignment in assignments.packs:
        _add_pack(plan, assignment, recipes)

    steps = _without_clashes(sorted(plan.steps, key=lambda step: step.order))
    return plan._replace(steps=_with_hidden_steps(steps, project), unbaked=_describe_unbaked(plan, recipes))
