"""Decides which jobs must run, by comparing what each one read the last time with what is there now."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from gpubake.bakers.base import Job
from gpubake.bakers.reader import BAKED, MISSING, PRESENT, UNSTEADY
from gpubake.bakers.views import VIEWED, Views
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT
from gpubake.pipeline.journal import Read, Record
from gpubake.pipeline.plan import Plan, Step
from gpubake.pipeline.recipe import FAILED, difference
from gpubake.pipeline.resources import Resources, subject_of
from gpubake.pipeline.tree import Tree
from gpubake.project.sources import PackFiles

Reads = Sequence[Read]


class Earlier(Resources):
    """The outputs that a step may read: those that bakers of earlier orders are known to have made."""

    def __init__(
        self, plan: Plan, root: Path, records: Mapping[str, Record], found: Collection[str], order: int
    ) -> None:
        super().__init__(plan)
        self._root, self._records, self._found, self._order = root, records, found, order
        self._digests: dict[str, str] = {}

    def outputs(self) -> Iterable[str]:
        return filter(self._is_made, list(self._found))

    def _is_made(self, path: str) -> Record | None:
        record = self._records.get(path)
        is_made = record and record.order < self._order and record.recipe != FAILED and path in self._found
        return record if is_made else None

    def _read_output(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def digest(self, question: str) -> str:
        """An output is not read for it."""
        if question not in self._digests:
            try:
                record = self._is_made(self.output_for(question) or "")
                self._digests[question] = record.digest if record else super().digest(question)
            except BakeError:
                return UNSTEADY
        return self._digests[question]


def newest_of(reads: Reads, files: PackFiles, views: Views | None = None) -> int:
    newest = 0
    for name, _, _ in reads:
        date = views.newest(name, files) if views and name.startswith(VIEWED) else files.stats.get(name, ABSENT)[1]
        newest = max(newest, date)
    return newest


def confirm_reads(reads: Reads, files: PackFiles, views: Views, beyond_pack: bool = True) -> Reads | str:
    """The same reads with today's stamps; or, if one would now give something else, which."""
    confirmed = []
    for name, stamp, digest in reads:
        stat = files.stats.get(name, ABSENT)
        if name.startswith(VIEWED):
            if isinstance(verdict := views.confirm((name, stamp, digest), files, beyond_pack), str):
                return verdict
            stamp = verdict[1]
        elif name.startswith(BAKED):
            if beyond_pack and views.others.digest(name[1:]) != digest:
                return f"{subject_of(name[1:])} changed"
        elif stat is ABSENT or digest == MISSING:
            if (stat is ABSENT) != (digest == MISSING):
                return f"{name} {'is gone' if stat is ABSENT else 'is new'}"
        elif digest == PRESENT:
            stamp = stat[2]
        elif not stamp or stamp != stat[2]:
            stamp, now = files.digest(name)
            if now != digest:
                return f"{name} changed"
        confirmed.append((name, stamp, digest))
    return confirmed


def why_not_intact(tree: Tree, path: str, record: Record) -> str | None:
    if path not in tree.found:
        return "the output is missing"
    return None if tree.holds(path, record.digest) else "the output is not what gpubake wrote"


def _look_closely(step: Step, job: Job, recipe: str, tree: Tree, earlier: Earlier) -> Record | str:
    """Why a job must run; or else its record, brought up to date along with the output's date."""
    path = f"{step.pack}/{job.output}"
    if not (record := tree.journal.records.get(path)):
        return "the output is not known to be gpubake's" if path in tree.found else "it is new"
    if record.baker != step.name or not record.recipe:
        return "another baker made the output"
    if record.recipe != recipe:
        return difference(record.recipe, recipe)
    if (record.source, record.argument) != (job.source, job.argument):
        return "it is now made from other files"
    if isinstance(reads := confirm_reads(record.reads, step.files, earlier.views), str):
        return reads
    if damage := why_not_intact(tree, path, record):
        return damage
    with tree.attempt("given a new date"):
        return record._replace(reads=reads, stamp=tree.keep_newer(path, newest_of(reads, step.files, earlier.views)))
    return record


def stale_jobs(step: Step, jobs: Iterable[Job], tree: Tree, earlier: Earlier) -> dict[Job, str]:
    """Those that must run, each with the reason."""
    recipe, prefix = step.recipe.text() if step.jobs else "", f"{step.pack}/"
    records, found, stats = tree.journal.records, tree.found, step.files.stats
    stale, refreshed = {}, {}
    for job in jobs:
        path = prefix + job.output
        if record := records.get(path):
            baker, _, made_by, source, argument, reads, _, stamp, _ = record
            same_job = made_by == recipe and baker == step.name and source == job.source and argument == job.argument
            if same_job and stamp == found.get(path, ABSENT)[2]:
                for name, stamp, _ in reads:
                    if not stamp or stamp != stats.get(name, ABSENT)[2]:
                        break
                else:  # every stamp is as it was, which is all that most jobs cost
                    continue
        if isinstance(verdict := _look_closely(step, job, recipe, tree, earlier), str):
            stale[job] = verdict
        elif verdict != record:
            refreshed[path] = verdict
    tree.journal.commit(refreshed)
    return stale
