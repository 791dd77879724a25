"""Decides whether a job is stale, by comparing its record with what is there now.

A job is stale if its output has no record, if its recipe, its *definition* (its source and argument) or any dependency
has changed, or if the output is missing or damaged.
"""

from collections.abc import Iterable

from gpubake.bakers.base import Job
from gpubake.bakers.dependencies import OWN_FILE_DEPENDENCIES, is_within_pack, newest_source_date, with_current_stamp
from gpubake.bakers.views import Views
from gpubake.files.stamps import ABSENT, NO_STAMP
from gpubake.pipeline.output_tree.journal import Record
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.planning.recipe import describe_recipe_change
from gpubake.project.sources import PackFiles


def change_of_inputs(record: Record, job: Job, files: PackFiles, views: Views, all_packs: bool = True) -> str | None:
    """How a job's inputs differ from those in its record, as a phrase for the user. None if they are the same.

    `files` are the sources of the job's pack. Without `all_packs`, dependencies beyond that pack are not looked at.
    """
    if record.source != job.source or record.argument != job.argument:
        return f"{job.output} is now made from other files, or with other options"
    for dependency in record.dependencies:
        if all_packs or is_within_pack(dependency):
            change = dependency.change_since_bake(files, views)
            if change:
                return change
    return None


class StalenessCheck:
    """Checks the jobs of one step against an output tree."""

    def __init__(self, step: Step, tree: OutputTree, views: Views) -> None:
        self._step = step
        self._tree = tree
        self._views = views
        self._recipe = step.recipe.text() if step.jobs else ""  # which reads all of gpubake's code, so only if needed

    def _jobs_with_other_stamps(self, jobs: Iterable[Job]) -> list[Job]:
        """Leave out the jobs whose definition, recipe and stamps are all as recorded, which cannot be stale.

        This loop is all that most jobs cost, so it calls no function.
        """
        prefix = f"{self._step.pack}/"
        baker_name = self._step.baker_name
        records = self._tree.journal.records
        outputs = self._tree.files
        sources = self._step.files.stats
        doubtful = []
        for job in jobs:
            path = prefix + job.output
            record = records.get(path)
            if (
                record is None
                or record.has_failed
                or record.recipe != self._recipe
                or record.baker != baker_name
                or record.source != job.source
                or record.argument != job.argument
                or record.stamp != outputs.get(path, ABSENT).stamp
            ):
                doubtful.append(job)
                continue
            for dependency in record.dependencies:
                if (
                    not isinstance(dependency, OWN_FILE_DEPENDENCIES)
                    or dependency.stamp == NO_STAMP
                    or dependency.stamp != sources.get(dependency.name, ABSENT).stamp
                ):
                    doubtful.append(job)
                    break
        return doubtful

    def _why_stale(self, job: Job) -> str | None:
        """Why a job must run, as a phrase for `--explain`. None if it need not."""
        path = self._step.path_of(job)
        record = self._tree.journal.records.get(path)
        if record is None:
            return "the output is not known to be gpubake's" if path in self._tree.files else "it is new"
        if record.baker != self._step.baker_name or not record.is_native:
            return "another baker made the output"
        if record.has_failed:
            return "its last bake failed"
        if record.recipe != self._recipe:
            return describe_recipe_change(record.recipe, self._recipe)
        change = change_of_inputs(record, job, self._step.files, self._views)
        if change:
            return change
        if path not in self._tree.files:
            return "the output is missing"
        if not self._tree.has_content(path, record.digest):
            return "the output is not what gpubake wrote"
        return None

    def _restamp(self, path: str, record: Record) -> Record:
        """Keep an output that is not stale as new as its sources, and return its record with the current stamps.

        The engine judges by dates. If the date cannot be set, the tree notes the failure and the record stays as it is.
        """
        files = self._step.files
        dependencies = tuple(with_current_stamp(dependency, files, self._views) for dependency in record.dependencies)
        with self._tree.attempt("given a new date"):
            stamp = self._tree.keep_newer(path, newest_source_date(dependencies, files, self._views))
            return record._replace(dependencies=dependencies, stamp=stamp)
        return record

    def stale_jobs(self, jobs: Iterable[Job]) -> dict[Job, str]:
        """The jobs that must run, each with the reason. The records of the others get the current stamps."""
        stale = {}
        restamped = {}
        for job in self._jobs_with_other_stamps(jobs):
            reason = self._why_stale(job)
            if reason:
                stale[job] = reason
                continue
            path = self._step.path_of(job)
            record = self._tree.journal.records[path]
            current = self._restamp(path, record)
            if current != record:
                restamped[path] = current
        self._tree.journal.commit(restamped)
        return stale
