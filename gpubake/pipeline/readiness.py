"""For what reads a baked tree: holds it still, and refuses one whose bake failed, was cut short, or is out of date."""

import os
from collections.abc import Collection
from contextlib import ExitStack
from functools import cached_property

from gpubake.bakers.registry import BAKERS, added_names
from gpubake.errors import BakeError
from gpubake.files.lock import TreeLock
from gpubake.files.stamps import Stat
from gpubake.pipeline.disk import list_tree, pack_of, subfolders
from gpubake.pipeline.handover.inputs import SETUP
from gpubake.pipeline.journal import Journal
from gpubake.pipeline.outdated import Comparison
from gpubake.pipeline.plan import Plan, make_plan
from gpubake.pipeline.request import Request
from gpubake.pipeline.roster import make_roster
from gpubake.pipeline.state import read_json
from gpubake.project.model import Project
from gpubake.project.sources import REPORT, STATE_FOLDER, Mounts


def hold_tree(project: Project, closing: ExitStack) -> None:
    """No bake can change it until `closing` closes."""
    if not project.output.is_dir():
        raise BakeError(f"{project.output} is not there; bake the project first")
    if (state := project.output / STATE_FOLDER).is_dir() and os.access(state, os.W_OK):
        closing.callback(TreeLock(state / "lock", lambda: None).release)


def require_success(project: Project) -> None:
    report = read_json(project.output / REPORT)
    if report.get("status", "interrupted" if (project.output / STATE_FOLDER).is_dir() else "success") != "success":
        raise BakeError(f"the last bake of {project.output} failed or was cut short; bake it again first")


def list_packs(project: Project) -> dict[str, Stat]:
    """The files in their folders."""
    root, names = str(project.output), {pack.name for pack in project.packs}
    try:
        return list_tree(root, [name for name in subfolders(root) if name in names])[0]
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}") from None


def _packs_without_sources(project: Project) -> set[str]:
    """Those of which no input is on this machine."""
    inputs = {pack.name: list[os.PathLike[str]]() for pack in project.packs}
    for pack in project.packs:
        inputs[pack.name] += (*pack.folders, *pack.archives)
    return {name for name, paths in inputs.items() if paths and not any(map(os.path.lexists, paths))}


class Finished:
    """A tree as its journal has it. Raises `BakeError` if it has none.

    For a package, `required` names the packs that must be complete, but for the `excused` bakers. A machine that only
    packs need not have the sources.
    """

    def __init__(
        self, project: Project, closing: ExitStack, required: Collection[str] = (), excused: Collection[str] = ()
    ) -> None:
        self.project = project
        self.root = project.output
        self._closing = closing
        self._required = required
        self._excused = excused
        self._absent = _packs_without_sources(project) if required else set()
        try:
            self._journal = Journal(self.root / STATE_FOLDER / "journal").records
        except OSError as error:
            raise BakeError(f"{error.filename}: {error.strerror}") from None
        packs = {pack.name for pack in project.packs}
        self.records = {path: record for path, record in self._journal.items() if pack_of(path) in packs}
        if not self.records:
            raise BakeError(f"{self.root} has no record of a bake by gpubake; bake the project first")

    @cached_property
    def found(self) -> dict[str, Stat]:
        return list_packs(self.project)

    def _left_out(self) -> set[str]:
        """The bakers that the plan is to be without, as the bake was."""
        listed = {name for pack in self.project.packs for name in pack.bakers}
        native = {record.baker for record in self.records.values() if record.recipe}
        engines = (record for key, record in self._journal.items() if key.startswith(SETUP))
        handed = {name for record in engines for name in record.baker.split()}
        wanted = native.union(listed.difference(handed, self._excused) if self._required else ())
        added = added_names() if wanted - self.project.profile.baker_orders.keys() else []
        return listed - wanted.intersection([*BAKERS, *added])

    @cached_property
    def plan(self) -> Plan:
        """Of the native bakers that have outputs here, or should have. Raises `ConfigError` if an input is missing."""
        roster = make_roster(self.project, Request(skip=self._left_out()))
        duties = [duty._replace(native=[]) if duty.pack.name in self._absent else duty for duty in roster.duties]
        return make_plan(self.project, roster._replace(duties=duties), Mounts(self._closing))

    def require_current(self) -> None:
        """Raise `BakeError` if a bake would change any output."""
        comparison = Comparison(self.project, self.plan, self._journal, self._absent, self._required, self._excused)
        if change := next(comparison.changes(), None):
            raise BakeError(f"{self.root} is out of date: {change}; bake it again first")
