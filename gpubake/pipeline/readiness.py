"""For what reads a baked tree: holds it still, and refuses one whose bake failed, was cut short, or is out of date."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property

from gpubake.errors import BakeError
from gpubake.pipeline.disk import list_tree, pack_of, subfolders
from gpubake.pipeline.freshness import confirm_reads
from gpubake.pipeline.journal import Journal, Record
from gpubake.pipeline.lock import TreeLock
from gpubake.pipeline.plan import Plan, make_plan
from gpubake.pipeline.recipe import difference
from gpubake.pipeline.request import Request
from gpubake.pipeline.resources import Resources
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.tree import read_json
from gpubake.project.model import Project
from gpubake.project.sources import REPORT, STATE_FOLDER, Mounts
from gpubake.project.stamps import Stat


def hold_tree(project: Project, closing: ExitStack) -> None:
    """No bake can change it until `closing` closes."""
    if not project.output.is_dir():
        raise BakeError(f"{project.output} is not there; bake the project first")
    if (state := project.output / STATE_FOLDER).is_dir() and os.access(state, os.W_OK):
        closing.callback(TreeLock(state / "lock", lambda: None).release)


def require_success(project: Project) -> bool:
    """Returns whether the last bake was gpubake's."""
    report = read_json(project.output / REPORT)
    if report.get("status", "interrupted" if (project.output / STATE_FOLDER).is_dir() else "success") != "success":
        raise BakeError(f"the last bake of {project.output} failed or was cut short; bake it again first")
    return "gpubake" in report


def list_packs(project: Project) -> dict[str, Stat]:
    """The files in their folders."""
    root, names = str(project.output), {pack.name for pack in project.packs}
    try:
        return list_tree(root, [name for name in subfolders(root) if name in names])[0]
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}") from None


class Finished:
    """A tree as its journal has it."""

    def __init__(self, project: Project, closing: ExitStack) -> None:
        self.project, self.root, self._closing = project, project.output, closing
        packs, records = {pack.name for pack in project.packs}, Journal(self.root / STATE_FOLDER / "journal").records
        self.records = {path: record for path, record in records.items() if pack_of(path) in packs}
        self._made: dict[tuple[str, str], list[Record]] = {}  # by pack and native baker
        for path, record in self.records.items():
            if record.recipe:
                self._made.setdefault((pack_of(path), record.baker), []).append(record)

    @cached_property
    def found(self) -> dict[str, Stat]:
        return list_packs(self.project)

    @cached_property
    def plan(self) -> Plan:
        """Of the native bakers that have outputs here. Raises `ConfigError` without their sources."""
        others = {name for pack in self.project.packs for name in pack.bakers} - {baker for _, baker in self._made}
        return make_plan(self.project, make_roster(self.project, Request(skip=others)), Mounts(self._closing))

    def _changes(self, with_settings: bool) -> Iterator[str]:
        steps, views = self.plan.steps, Resources(self.plan).views
        for step in steps:
            sources = {job.source for job in step.jobs}
            # Two sections may have one name, and so share a folder.
            others = {job.source for other in steps if other.pack == step.pack for job in other.jobs} - sources
            records = [record for record in self._made.get((step.pack, step.name), ()) if record.source not in others]
            for recipe in {record.recipe for record in records if record.source} if with_settings else ():
                if recipe != step.recipe.text():
                    yield f"{difference(recipe, step.recipe.text())}, or it was baked with other options"
            for record in records:
                if isinstance(verdict := confirm_reads(record.reads, step.files, views, beyond_pack=False), str):
                    yield f"in the pack {step.pack}, {verdict}"
            for source in sorted(sources - {record.source for record in records}) if records else ():
                yield f"in the pack {step.pack}, {source} is new"

    def require_current(self, with_settings: bool) -> None:
        if change := next(self._changes(with_settings), None):
            raise BakeError(f"{self.root} is out of date: {change}; bake it again first")
