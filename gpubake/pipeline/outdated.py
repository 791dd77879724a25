"""Finds the ways in which a finished tree is not what a bake would make of the project now. Changes nothing."""

import json
from collections.abc import Collection, Iterator, Mapping

from gpubake.files.stamps import digest_of
from gpubake.pipeline.disk import pack_of
from gpubake.pipeline.foreign import has_work
from gpubake.pipeline.freshness import Earlier, confirm_reads
from gpubake.pipeline.handover import inputs
from gpubake.pipeline.index import join_entries
from gpubake.pipeline.journal import Record
from gpubake.pipeline.plan import Plan, Step
from gpubake.pipeline.recipe import FAILED, difference
from gpubake.pipeline.roster import Duty
from gpubake.pipeline.state import TreeState
from gpubake.project.model import Project


def _recipe_change(old: str, new: str) -> str:
    """Empty if there is none. A setting that a baker reads only while it bakes is not known now, and does not count."""
    known = json.loads(new)
    old = json.dumps({key: value for key, value in json.loads(old).items() if key in known}, sort_keys=True)
    return "" if old == new else f"{difference(old, new)}, or it was baked with other options"


class Comparison:
    """Of a journal with a plan.

    `absent` are the packs whose sources are not on this machine; the plan has no steps for them. In the `required`
    packs every baker must have run, but for the `excused` ones. Elsewhere, a baker without any output is passed over.
    """

    def __init__(
        self,
        project: Project,
        plan: Plan,
        records: Mapping[str, Record],
        absent: Collection[str],
        required: Collection[str],
        excused: Collection[str],
    ) -> None:
        self._project = project
        self._plan = plan
        self._records = records
        self._absent = absent
        self._required = required
        self._excused = excused
        self._configs = TreeState(project.output).configs
        self._fingerprint = project.fingerprint()
        self._outputs: dict[tuple[str, str], set[str]] = {}  # by pack and baker
        packs = {pack.name for pack in project.packs}
        for path, record in records.items():
            if (pack := pack_of(path)) in packs:
                self._outputs.setdefault((pack, record.baker), set()).add(path)

    def changes(self) -> Iterator[str]:
        yield from self._plan.failures
        for paths in self._outputs.values():
            yield from (f"the last bake of {path} failed" for path in paths if self._records[path].recipe == FAILED)
        for step in self._plan.steps:
            yield from self._changes_of_step(step, can_run=True)
        for step in self._plan.blocked:
            yield from self._changes_of_step(step, can_run=False)
        yield from self._leftovers()
        for number, duty in enumerate(self._plan.roster.duties):
            yield from self._changes_of_foreign_bakers(number, duty)

    def _is_required(self, pack: str, baker: str) -> bool:
        return pack in self._required and baker not in self._excused

    def _config_changes(self, baker: str) -> Iterator[str]:
        """For a baker that cannot say here which settings it reads. What is not on this machine does not count."""
        before = self._configs.get(baker)
        if not isinstance(before, dict):
            yield f"{baker} has not finished a whole bake"
            return
        for name, digest in self._fingerprint.items():
            if before.get(name) != digest:
                yield f"{name} changed"

    def _changes_of_step(self, step: Step, can_run: bool) -> Iterator[str]:
        if (step.pack, step.name) not in self._outputs and not self._is_required(step.pack, step.name):
            return
        yield from step.failures
        sees_all = bool(self._required) and not self._absent
        views = Earlier(self._plan, self._project.output, self._records, self._records, step.order).views
        recipes = set()
        for job in step.jobs:
            record = self._records.get(f"{step.pack}/{job.output}")
            if record is None or record.baker != step.name:
                is_new = (step.pack, step.name) in self._outputs
                yield f"in the pack {step.pack}, {job.source} {'is new' if is_new else 'has not been baked'}"
            elif isinstance(verdict := confirm_reads(record.reads, step.files, views, sees_all), str):
                yield f"in the pack {step.pack}, {verdict}"
            elif (record.source, record.argument) != (job.source, job.argument):
                yield f"in the pack {step.pack}, {job.output} is now made from other files"
            else:
                recipes.add(record.recipe)
        if can_run:
            yield from filter(None, (_recipe_change(recipe, step.recipe.text()) for recipe in recipes))
        else:
            yield from self._config_changes(step.name)

    def _is_index_current(self, step: Step) -> bool:
        paths = (f"{own.pack}/{job.output}" for own, job in step.indexed())
        entries = [self._records[path].entry for path in paths if path in self._records]
        index = self._records.get(f"{step.pack}/{step.index_name}")
        return index is not None and index.digest == digest_of(join_entries(entries))

    def _leftovers(self) -> Iterator[str]:
        """Outputs of gpubake's bakers that a bake would not make any more, and indexes that it would write anew."""
        steps = [*self._plan.steps, *self._plan.blocked]
        planned = {path for step in steps for path in step.outputs()}
        for (pack, baker), paths in self._outputs.items():
            if pack in self._absent:
                yield from (change for name in baker.split() for change in self._config_changes(name))
                continue
            for path in sorted(paths - planned):
                record = self._records[path]
                listers = (own for own in self._project.packs if own.name == pack)
                if not set(baker.split()) <= {name for own in listers for name in own.bakers}:
                    yield f"the pack {pack} does not list {baker} any more"
                elif record.recipe and baker in self._plan.roster.classes:
                    yield f"in the pack {pack}, {record.source or path} is gone, or is not baked any more"
                elif record.recipe:  # an added baker that is not installed here
                    yield from self._config_changes(baker)
        for step in steps:
            is_checked = step.index_name and (step.pack, step.name) in self._outputs and not self._absent
            if is_checked and not self._is_index_current(step):
                yield f"the index of the pack {step.pack} does not list it as it is"

    def _changes_of_foreign_bakers(self, number: int, duty: Duty) -> Iterator[str]:
        """Of those that the engine has run, or that nobody has."""
        pack = self._project.packs[number]
        if pack.name in self._absent:
            yield from (
                change
                for name in pack.bakers
                if self._is_required(pack.name, name)
                for change in self._config_changes(name)
            )
            return
        record = self._records.get(f"{inputs.SETUP}{number}")
        handed = [name for name in record.baker.split() if name in duty.idle] if record else []
        blocked = {step.name for step in self._plan.blocked if step.pack == pack.name}
        for name in duty.idle:
            if name in handed or name in blocked or (pack.name, name) in self._outputs:
                continue
            if self._is_required(pack.name, name) and has_work(name, self._plan.mounts.files_of(pack), self._project):
                yield f"{name} has not been run on the pack {pack.name} (--skip {name} packs without its outputs)"
        if record and handed:
            yield from (change for name in handed for change in self._config_changes(name))
            yield from self._changes_of_engine_inputs(duty._replace(handed=record.baker.split()), record)

    def _changes_of_engine_inputs(self, duty: Duty, record: Record) -> Iterator[str]:
        files, names = inputs.watched_files(duty, self._plan.mounts.files_of(duty.pack), self._project, "")
        now = record._replace(reads=list(inputs.current_reads(files, names, record)))

        def by_content(own: Record) -> Record:
            """Without dates, which a copy loses, and without the log that the engine leaves among the sources."""
            reads = [(name, 0, digest.partition(" ")[0]) for name, _, digest in own.reads if not name.endswith(".log")]
            return own._replace(reads=reads)

        if change := inputs.what_changed(by_content(record), by_content(now)):
            yield f"in the pack {duty.pack.name}, {change}"
