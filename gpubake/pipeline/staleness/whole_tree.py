"""Finds the ways in which a finished output tree is not what a bake would make of the project now.

`pack` and `verify` refuse such a tree. Unlike a bake, this changes nothing, and runs no baker. So it must also cope
with a machine that lacks some sources, a shader compiler, or the engine's baker.

The *plan* has the steps that a bake would run now. A step is *blocked* if its native baker cannot run on this machine,
and a baker is *idle* if the plan has nobody to run it. The project's *fingerprint* is a few digests of its config.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from gpubake.files.stamps import digest_of
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.handover_record import PackInputs, WatchedSource
from gpubake.pipeline.output_tree.journal import Record, join_index_entries
from gpubake.pipeline.output_tree.state import TreeState
from gpubake.pipeline.planning.assignments import PackAssignment
from gpubake.pipeline.planning.engine_bakers import has_work
from gpubake.pipeline.planning.plan import Plan, Step
from gpubake.pipeline.planning.recipe import describe_recipe_change
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.engine_inputs import change_of_sources, readable_sources, snapshot_sources
from gpubake.pipeline.staleness.jobs import change_of_inputs


class Completeness(NamedTuple):
    """How much of the project must have been baked. Elsewhere, a baker without any output is passed over."""

    required_packs: Collection[str] = ()  # in these, every baker must have run
    excused_bakers: Collection[str] = ()  # but these need not have

    def requires(self, pack: str, baker: str) -> bool:
        """Whether a baker must have run on a pack."""
        return pack in self.required_packs and baker not in self.excused_bakers


def _change_of_recipe(old: str, new: str) -> str | None:
    """How two recipes differ. A setting that a baker reads only while it bakes is not known now, and does not count."""
    known_keys = json.loads(new).keys()
    old = json.dumps({key: value for key, value in json.loads(old).items() if key in known_keys}, sort_keys=True)
    return None if old == new else f"{describe_recipe_change(old, new)}, or it was baked with other options"


def _by_content(sources: Mapping[str, WatchedSource]) -> dict[str, WatchedSource]:
    """These sources without their dates, which a copy loses, and without the log that the engine leaves among them."""
    return {name: source._replace(date=0) for name, source in sources.items() if not name.endswith(".log")}


class TreeComparison:
    """Compares what was recorded of an output tree with a plan. Each difference is a phrase for the user."""

    def __init__(
        self,
        plan: Plan,
        records: Mapping[str, Record],
        handed_packs: Mapping[int, PackInputs],
        completeness: Completeness,
        absent_packs: Collection[str],
    ) -> None:
        """`records` are the journal's records of the project's packs, by `<Pack>/<path>`.

        `handed_packs` has what the engine's baker could read at its last run, by the pack's number in the project.
        The sources of the `absent_packs` are not on this machine, so the plan has no steps for them.
        """
        self._plan = plan
        self._project = plan.project
        self._records = records
        self._handed_packs = handed_packs
        self._completeness = completeness
        self._absent_packs = absent_packs
        self._config_of_baker = TreeState(plan.project.output).config_of_baker
        self._fingerprint = plan.project.fingerprint()
        self._outputs: dict[tuple[str, str], set[str]] = {}  # by pack and `Record.baker`
        for path, record in records.items():
            self._outputs.setdefault((pack_of(path), record.baker), set()).add(path)

    def changes(self) -> Iterator[str]:
        """Yield every difference. The work is done lazily, so a caller may stop at the first."""
        yield from self._plan.pack_failures
        yield from (f"the last bake of {path} failed" for path, record in self._records.items() if record.has_failed)
        for step in self._plan.steps:
            yield from self._changes_of_step(step, can_run=True)
        for step in self._plan.blocked_steps:
            yield from self._changes_of_step(step, can_run=False)
        yield from self._unplanned_outputs()
        yield from self._outdated_indexes()
        for number, assignment in enumerate(self._plan.assignments.packs):
            yield from self._changes_of_foreign_bakers(number, assignment)

    def _changes_of_config(self, baker: str) -> Iterator[str]:
        """Compare the whole config, for a baker that cannot say here which settings it reads.

        A file or an environment variable that the config refers to does not count if it is not on this machine.
        """
        before = self._config_of_baker.get(baker)
        if not isinstance(before, dict):
            yield f"{baker} has not finished a whole bake"
            return
        for name, digest in self._fingerprint.items():
            if before.get(name) != digest:
                yield f"{name} changed"

    def _changes_of_step(self, step: Step, can_run: bool) -> Iterator[str]:
        """Compare each job of a native baker with its record. Only a baker that `can_run` here knows its recipe."""
        has_run = (step.pack, step.baker_name) in self._outputs
        if not has_run and not self._completeness.requires(step.pack, step.baker_name):
            return
        yield from step.failures

        sees_all_packs = bool(self._completeness.required_packs) and not self._absent_packs
        views = BakedResources(self._plan, self._records, self._records, step.order).views
        recipes = set()
        for job in step.jobs:
            record = self._records.get(step.path_of(job))
            if record is None or record.baker != step.baker_name:
                yield f"in the pack {step.pack}, {job.source} {'is new' if has_run else 'has not been baked'}"
                continue
            change = change_of_inputs(record, job, step.files, views, sees_all_packs)
            if change:
                yield f"in the pack {step.pack}, {change}"
            else:
                recipes.add(record.recipe)

        if can_run:
            yield from filter(None, (_change_of_recipe(recipe, step.recipe.text()) for recipe in recipes))
        else:
            yield from self._changes_of_config(step.baker_name)

    def _unplanned_outputs(self) -> Iterator[str]:
        """Find the recorded outputs that a bake would not make any more."""
        planned = {path for step in (*self._plan.steps, *self._plan.blocked_steps) for path in step.outputs()}
        for (pack, bakers), paths in self._outputs.items():
            if pack in self._absent_packs:
                for baker in bakers.split():
                    yield from self._changes_of_config(baker)
                continue
            listed = {name for namesake in self._project.packs if namesake.name == pack for name in namesake.bakers}
            for path in sorted(paths - planned):
                record = self._records[path]
                if not listed.issuperset(record.bakers):
                    yield f"the pack {pack} does not list {record.baker} any more"
                elif record.is_native and record.baker in self._plan.assignments.native_classes:
                    yield f"in the pack {pack}, {record.source or path} is gone, or is not baked any more"
                elif record.is_native:  # its baker comes from a Python package that is not installed here
                    yield from self._changes_of_config(record.baker)

    def _outdated_indexes(self) -> Iterator[str]:
        """Find the indexes that a bake would write anew. One may list other packs too, so all must be at hand."""
        if self._absent_packs:
            return
        for step in (*self._plan.steps, *self._plan.blocked_steps):
            if step.index_path and (step.pack, step.baker_name) in self._outputs:
                listed = [self._records[path] for path in step.indexed_outputs() if path in self._records]
                index = self._records.get(step.index_path)
                if index is None or index.digest != digest_of(join_index_entries(listed)):
                    yield f"the index of the pack {step.pack} does not list it as it is"

    def _changes_of_foreign_bakers(self, number: int, assignment: PackAssignment) -> Iterator[str]:
        """Check the bakers of pack `number` that are not in the plan: those that the engine has run, or nobody has."""
        pack = assignment.pack
        if pack.name in self._absent_packs:
            for baker in pack.bakers:
                if self._completeness.requires(pack.name, baker):
                    yield from self._changes_of_config(baker)
            return

        inputs = self._handed_packs.get(number)
        handed = [baker for baker in inputs.bakers if baker in assignment.idle] if inputs else []
        blocked = {step.baker_name for step in self._plan.blocked_steps if step.pack == pack.name}
        for baker in assignment.idle:
            is_checked_elsewhere = baker in handed or baker in blocked or (pack.name, baker) in self._outputs
            if is_checked_elsewhere or not self._completeness.requires(pack.name, baker):
                continue
            if has_work(baker, self._plan.mounts.files_of(pack), self._project):
                yield f"{baker} has not been run on the pack {pack.name} (--skip {baker} packs without its outputs)"

        if inputs and handed:
            for baker in handed:
                yield from self._changes_of_config(baker)
            sources = readable_sources(inputs.bakers, self._plan.mounts.files_of(pack), self._project)
            change = change_of_sources(_by_content(inputs.sources), _by_content(snapshot_sources(sources, inputs)))
            if change:
                yield f"in the pack {pack.name}, {change}"
