"""Answers what a job asks about the project beyond its own pack. `gpubake.bakers.resources` has the questions.

Packs are searched as the game mounts them: where several have a path, the last counts. A *resource* is an output
as the game finds it, by its path without the pack. A baker is *idle* in a pack if nobody runs it there.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from gpubake.bakers.resources import MISSING, ForeignWork, Resources
from gpubake.bakers.views import Views
from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import NO_STAMP
from gpubake.pipeline.output_tree.journal import Record, RecordTable
from gpubake.pipeline.planning.assignments import PackAssignment
from gpubake.pipeline.planning.plan import Plan
from gpubake.project.sources import PackFiles
from gpubake.workers.shared import Shared


class PlannedResources:
    """The half of `Resources` that the plan answers. A subclass says which outputs there are, and reads them."""

    def __init__(self, plan: Plan) -> None:
        self._assignments = plan.assignments.packs
        self._mounts = plan.mounts
        self._files_by_number = {number: files for number, files in enumerate(plan.pack_files) if files.mounts}
        self.views = Views(Shared[Resources](self))

    def has_output(self, path: str) -> bool:
        """Whether a baker of a lower order makes `<Pack>/<path>`."""
        raise NotImplementedError

    def outputs(self) -> Iterable[str]:
        """The `<Pack>/<path>` of every output of a lower order."""
        raise NotImplementedError

    def read_output(self, path: str) -> bytes | None:
        """The content of an output. None unless `has_output`."""
        raise NotImplementedError

    def output_digest(self, path: str) -> str:
        """The digest of an output. MISSING unless `has_output`."""
        raise NotImplementedError

    def _files_of(self, number: int) -> PackFiles:
        """The sources of the pack with a number.

        The plan does not list a pack whose bakers are all left out, and its inputs need not be there.
        """
        if number not in self._files_by_number:
            files = PackFiles([])
            with suppress(BakeError, ConfigError):
                files = self._mounts.files_of(self._assignments[number].pack)
            self._files_by_number[number] = files
        return self._files_by_number[number]

    def _last_with(self, source: str, is_candidate: Callable[[PackAssignment], bool]) -> PackFiles | None:
        """The sources of the last candidate pack that has a source."""
        for number in reversed(range(len(self._assignments))):
            if is_candidate(self._assignments[number]) and source in self._files_of(number).stats:
                return self._files_of(number)
        return None

    def find_resource(self, path: str) -> str:
        """The `<Pack>/<path>` of the last pack that has an output with a path. Empty if none has."""
        candidates = (f"{assignment.pack.name}/{path}" for assignment in reversed(self._assignments))
        return next(filter(self.has_output, candidates), "")

    def will_have_resource(self, path: str, baker: str, source: str) -> bool:
        """Whether the resource at `path` is baked, or is still to be made from `source` by `baker`.

        A baker that is handed over or idle runs later, if at all. So for such a baker it is enough that a pack has the
        source.
        """
        if self.find_resource(path):
            return True
        return self._last_with(source, lambda pack: baker in pack.handed or baker in pack.idle) is not None

    def last_pack_with(self, baker: str, source: str) -> PackFiles | None:
        """The files of the last pack that lists a baker and has a source."""
        return self._last_with(source, lambda assignment: baker in assignment.pack.bakers)

    def is_overridden(self, baker: str, pack: str, source: str) -> bool:
        """Whether `last_pack_with` takes a source from another folder or archive than the given pack does."""
        last_files = self.last_pack_with(baker, source)
        if last_files is None:
            return False
        own_files = self._last_with(source, lambda assignment: assignment.pack.name == pack)
        return own_files is None or own_files.mount_of(source) is not last_files.mount_of(source)

    def packs_of(self, baker: str) -> list[tuple[str, PackFiles]]:
        """The name and the files of each pack that lists a baker."""
        return [
            (assignment.pack.name, self._files_of(number))
            for number, assignment in enumerate(self._assignments)
            if baker in assignment.pack.bakers
        ]

    def foreign_work(self) -> list[ForeignWork]:
        """An entry for each pack with bakers that are handed over or idle."""
        return [
            ForeignWork(assignment.handed + assignment.idle, self._files_of(number))
            for number, assignment in enumerate(self._assignments)
            if assignment.handed or assignment.idle
        ]


class BakedResources(PlannedResources):
    """The `Resources` for the jobs of one order. Its outputs are those that the journal records of lower orders."""

    def __init__(self, plan: Plan, records: Mapping[str, Record], present: Collection[str], order: int) -> None:
        """`present` has the paths of the files that are in the output tree."""
        super().__init__(plan)
        self._root = plan.project.output
        self._records = records
        self._present = present
        self._order = order

    def __getstate__(self) -> dict[str, object]:
        """A helper process gets only the digests of the outputs that jobs can see."""
        records = {path: Record("", 0, self._records[path].digest, NO_STAMP) for path in self.outputs()}
        return vars(self) | {"_records": RecordTable.of(records), "_present": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        records = state["_records"].records()
        vars(self).update(state, _records=records, _present=records)

    def has_output(self, path: str) -> bool:
        """Whether `<Pack>/<path>` is there, of a lower order, and not just the last good output of a failed job."""
        record = self._records.get(path)
        return record is not None and record.order < self._order and not record.has_failed and path in self._present

    def outputs(self) -> Iterable[str]:
        """The `<Pack>/<path>` of every output of a lower order."""
        return filter(self.has_output, list(self._present))  # a copy, since it may grow meanwhile

    def read_output(self, path: str) -> bytes | None:
        """The content of an output, from the disk. None unless `has_output`."""
        return (self._root / path).read_bytes() if self.has_output(path) else None

    def output_digest(self, path: str) -> str:
        """The digest of an output, from the journal. MISSING unless `has_output`."""
        return self._records[path].digest if self.has_output(path) else MISSING
