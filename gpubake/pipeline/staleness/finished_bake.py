"""Opens an output tree for `pack`, `verify` and `preview`.

Bakes are locked out meanwhile. A command can refuse a tree whose bake failed, was cut short, or is out of date.
"""

import os
from contextlib import ExitStack
from functools import cached_property

from gpubake.bakers.registry import BAKERS, added_names
from gpubake.errors import BakeError
from gpubake.files.lock import TreeLock
from gpubake.files.stamps import FileStat
from gpubake.pipeline.output_tree.disk import list_tree, pack_of, subfolders
from gpubake.pipeline.output_tree.handover_record import read_handover_record
from gpubake.pipeline.output_tree.journal import Journal
from gpubake.pipeline.output_tree.state import read_json
from gpubake.pipeline.planning.assignments import assign_bakers
from gpubake.pipeline.planning.listing import make_plan
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.request import BakeRequest
from gpubake.pipeline.staleness.whole_tree import Completeness, TreeComparison
from gpubake.project.loading import Project
from gpubake.project.mounts import REPORT, STATE_FOLDER
from gpubake.project.sources import Mounts


def lock_output_tree(project: Project, closing: ExitStack) -> None:
    """Wait for any bake of the project's output tree, and keep the next one out until `closing` closes.

    A tree that is read-only is not locked. Raises `BakeError` if there is no tree.
    """
    if not project.output.is_dir():
        raise BakeError(f"{project.output} is not there; bake the project first")
    state_folder = project.output / STATE_FOLDER
    if state_folder.is_dir() and os.access(state_folder, os.W_OK):
        lock = TreeLock(state_folder / "lock", lambda: None)
        closing.callback(lock.release)


def require_success(project: Project) -> None:
    """Raise `BakeError` if the last bake failed. A bake that was killed leaves its state, and no report."""
    was_baked = (project.output / STATE_FOLDER).is_dir()
    status = read_json(project.output / REPORT).get("status", "interrupted" if was_baked else "success")
    if status != "success":
        raise BakeError(f"the last bake of {project.output} failed or was cut short; bake it again first")


def list_pack_folders(project: Project) -> dict[str, FileStat]:
    """The files in the output folders of the project's packs, by `<Pack>/<path>`."""
    root = str(project.output)
    packs = {pack.name for pack in project.packs}
    try:
        return list_tree(root, [name for name in subfolders(root) if name in packs]).files
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}") from None


def _packs_without_sources(project: Project) -> set[str]:
    """The packs of which no input is on this machine."""
    inputs = {pack.name: list[os.PathLike[str]]() for pack in project.packs}
    for pack in project.packs:
        inputs[pack.name] += (*pack.folders, *pack.archives)
    return {name for name, paths in inputs.items() if paths and not any(map(os.path.lexists, paths))}


class FinishedBake:
    """An output tree as its journal has it. The caller has locked the tree."""

    def __init__(self, project: Project, closing: ExitStack, completeness: Completeness | None = None) -> None:
        """Read the journal. Raises `BakeError` if it has nothing of this project.

        `completeness` says in which packs every baker must have run, and which bakers are excused. Only the command
        `pack` gives it, and then a pack's sources need not be on this machine. Archives among the sources stay open
        until `closing` closes.
        """
        self.project = project
        self.root = project.output
        self._closing = closing
        self._completeness = completeness or Completeness()
        self._absent_packs = _packs_without_sources(project) if completeness else set()
        try:
            journal = Journal(self.root / STATE_FOLDER / "journal")
        except OSError as error:
            raise BakeError(f"{error.filename}: {error.strerror}") from None
        packs = {pack.name for pack in project.packs}
        self.records = {path: record for path, record in journal.records.items() if pack_of(path) in packs}
        if not self.records:
            raise BakeError(f"{self.root} has no record of a bake by gpubake; bake the project first")
        handover = read_handover_record(self.root)  # what the engine's baker was last given to do, if anything
        self._handed_packs = handover.inputs.packs if handover else {}

    @cached_property
    def files(self) -> dict[str, FileStat]:
        """What lies in the pack folders, by `<Pack>/<path>`."""
        return list_pack_folders(self.project)

    def _bakers_to_skip(self) -> set[str]:
        """The bakers that the plan is to be without: those that were handed over or left out, or are not installed."""
        listed = {name for pack in self.project.packs for name in pack.bakers}
        wanted = {record.baker for record in self.records.values() if record.is_native}
        if self._completeness.required_packs:
            handed = {name for inputs in self._handed_packs.values() for name in inputs.bakers}
            wanted |= listed.difference(handed, self._completeness.excused_bakers)
        installed = set(BAKERS)
        if not wanted <= self.project.profile.baker_orders.keys():  # searching other packages is slow
            installed.update(added_names())
        return listed - (wanted & installed)

    @cached_property
    def plan(self) -> Plan:
        """The plan of the native bakers that have outputs here, or should have.

        Raises `ConfigError` if an input is missing.
        """
        assignments = assign_bakers(self.project, BakeRequest(skip=self._bakers_to_skip()))
        packs = [
            assignment._replace(native=[]) if assignment.pack.name in self._absent_packs else assignment
            for assignment in assignments.packs
        ]
        return make_plan(self.project, assignments._replace(packs=packs), Mounts(self._closing))

    def first_change(self) -> str | None:
        """One reason why a bake would change an output, or None if it would change none."""
        comparison = TreeComparison(self.plan, self.records, self._handed_packs, self._completeness, self._absent_packs)
        return next(comparison.changes(), None)

    def require_current(self) -> None:
        """Raise `BakeError` if a bake would change any output."""
        change = self.first_change()
        if change:
            raise BakeError(f"{self.root} is out of date: {change}; bake it again first")
