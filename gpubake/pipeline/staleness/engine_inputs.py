"""Decides whether a pack that is handed over is stale.

The engine's baker does not say what it has read. So its inputs are all that it could read, as far as gpubake knows its
bakers. A snapshot of those is compared with the one that was saved at its last successful run.

A baker's *suppliers* are the bakers whose outputs it opens.
"""

import json
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.files.stamps import NO_STAMP, FileStat, digest_of, source_stat, status_of_path
from gpubake.pipeline.output_tree.disk import NOT_A_FILE, pack_of
from gpubake.pipeline.output_tree.handover_record import EngineInputs, PackInputs, WatchedSource
from gpubake.pipeline.output_tree.tree import ENGINE_CACHE, OutputTree
from gpubake.pipeline.planning.assignments import PackAssignment
from gpubake.pipeline.planning.engine_bakers import extensions_read_by, suppliers_of
from gpubake.pipeline.planning.plan import Plan
from gpubake.project.loading import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import PackFiles, StampedDigest, extension

_EXTENSIONS_OF_SUPPLIER = {  # those of its outputs
    "Metadata": (".fometa-server", ".fometa-client", ".fometa-mapper"),
    "Proto": (".fopro-bin-server", ".fopro-bin-client"),
    "ModelMesh": (".fbx", ".obj"),
}
_NAME_CHECKERS = {"ModelInfo", "Proto", "Map"}  # they check that the resources which they refer to are baked


class ReadableSources(NamedTuple):
    """The sources that the handed-over bakers of a pack can read."""

    files: PackFiles
    names: list[str]


def readable_sources(
    bakers: Collection[str], files: PackFiles, project: Project, logs: Collection[str] = ()
) -> ReadableSources:
    """The sources of a pack that some bakers can read, but for files with the names in `logs`."""
    if "Particle" in bakers:  # it goes to the disk for what an effect refers to, past the pack's patterns
        files = PackFiles(files.mounts)
    wanted = set[str]()
    for baker in bakers:
        extensions = extensions_read_by(baker, project)
        if extensions is None:
            return ReadableSources(files, [name for name in files.stats if name.rpartition("/")[2] not in logs])
        wanted |= extensions
    return ReadableSources(files, [name for name in files.stats if extension(name) in wanted])


def snapshot_sources(sources: ReadableSources, before: PackInputs | None) -> dict[str, WatchedSource]:
    """The state of each source now. A file is read only if its stamp is not the one that it had `before`."""
    known = before.sources if before else {}
    # The engine's notes on an Effekseer project hold the dates of its inputs.
    dates_count = any(extension(name) == "efkproj" for name in sources.names)
    snapshot = {}
    for name in sorted(sources.names):
        stat = sources.files.stats[name]
        if stat.stamp != NO_STAMP and name in known and known[name].stamp == stat.stamp:
            snapshot[name] = known[name]
        else:
            stamp, digest = sources.files.stamped_digest(name)
            snapshot[name] = WatchedSource(stamp, digest, stat.modified if dates_count else 0)
    return snapshot


def snapshot_program(program: Path, before: EngineInputs | None) -> StampedDigest:
    """The state of the engine's baker now. The file, which is large, is read only if it has another stamp."""
    stamp = source_stat(status_of_path(program), 0, time.time_ns()).stamp
    if stamp != NO_STAMP and before and before.program.stamp == stamp:
        return before.program

    from hashlib import file_digest  # slow to import

    from xxhash import xxh3_128

    with program.open("rb") as file:
        return StampedDigest(stamp, file_digest(file, xxh3_128).hexdigest())


def change_of_sources(before: Mapping[str, WatchedSource], now: Mapping[str, WatchedSource]) -> str | None:
    """The first difference between two snapshots of a pack's sources, as a phrase for the user. Stamps do not count."""
    for name, source in now.items():
        if name not in before:
            return f"{name} is new"
        if source.digest != before[name].digest or source.date != before[name].date:
            return f"{name} changed"
    return next((f"{name} is gone" for name in before if name not in now), None)


def change_of_engine(before: EngineInputs | None, now: EngineInputs) -> str | None:
    """Why every handed-over pack is stale. None if the program and the settings are as they were."""
    if before is None:
        return "it is new"
    if before.program.digest != now.program.digest:
        return "the engine's baker changed"
    return "the config changed" if before.settings != now.settings else None


def change_of_pack(before: PackInputs | None, now: PackInputs) -> str | None:
    """Why one handed-over pack is stale. None if its inputs are as they were."""
    if before is None:
        return "it is new"
    change = change_of_sources(before.sources, now.sources)
    if change:
        return change
    if before.bakers != now.bakers or before.mount_paths != now.mount_paths:
        return "the config changed"
    return "other bakers' outputs changed" if before.seen_outputs != now.seen_outputs else None


def outputs_that_no_edit_reaches(
    before: PackInputs, now: PackInputs, sources: Mapping[str, FileStat], outputs: Mapping[str, FileStat]
) -> set[str]:
    """The names of those of a pack's `outputs` that a game's own baker may keep, if it finds them up to date.

    They are the outputs that have the name of an unchanged source, as a dialog's has. There are none unless all else
    that has changed is sources with outputs of their own names, and with dates by which that baker notices the change.
    """
    if before._replace(sources={}) != now._replace(sources={}) or not before.sources.keys() <= now.sources.keys():
        return set()
    newest_output = max((stat.modified for stat in outputs.values()), default=0)
    unchanged = set()
    for name, source in now.sources.items():
        if name in before.sources and source.digest == before.sources[name].digest:
            unchanged.add(name)
        elif name not in outputs or sources[name].modified <= newest_output:
            return set()
    return unchanged & outputs.keys()


class VisibleOutputs:
    """The outputs in the tree that the handed-over bakers can see, and do not make themselves.

    Some bakers *open* the outputs of their suppliers, such as the metadata. Others *browse*: they ask for any output,
    as `Proto` does to check that a picture exists, and as a game's own baker may.
    """

    def __init__(self, plan: Plan, tree: OutputTree) -> None:
        self._plan = plan
        self._tree = tree
        handed = [assignment for assignment in plan.assignments.packs if assignment.handed]

        self.bakers_by_folder: dict[str, list[str]] = {}
        """The handed-over bakers that write each folder of the tree."""
        for assignment in handed:
            for folder in (assignment.pack.name, ENGINE_CACHE):
                self.bakers_by_folder.setdefault(folder, []).extend(assignment.handed)

        self.browsing_packs = {assignment.pack.name for assignment in handed if self._browses(assignment)}
        """The packs that have a baker which browses."""

        # Every handed-over baker is listed for ENGINE_CACHE, the folder in which the engine keeps its notes.
        opened_extensions = self._extensions_opened_by(self.bakers_by_folder.get(ENGINE_CACHE, ()))
        self.opens_any = bool(opened_extensions)
        """Whether any baker opens outputs. Each that does, opens the metadata."""

        others = self._outputs_of_other_bakers() if self.browsing_packs or self.opens_any else []
        self._opened = [path for path in others if path.lower().endswith(opened_extensions)]
        self.shown = others if self.browsing_packs else self._opened
        """The outputs that the engine's baker must be shown while it runs."""

    def _games_own_bakers(self, assignment: PackAssignment) -> list[str]:
        return [name for name in assignment.handed if name not in self._plan.project.profile.baker_orders]

    def _browses(self, assignment: PackAssignment) -> bool:
        return bool(self._games_own_bakers(assignment)) or not _NAME_CHECKERS.isdisjoint(assignment.handed)

    def _extensions_opened_by(self, bakers: Iterable[str]) -> tuple[str, ...]:
        suppliers = {supplier for name in bakers for supplier in suppliers_of(name, self._plan.project.profile)}
        return tuple(ending for supplier in suppliers for ending in _EXTENSIONS_OF_SUPPLIER[supplier])

    def _outputs_of_other_bakers(self) -> list[str]:
        """Every file in the project's packs whose bake did not fail, and that no handed-over baker makes."""
        packs = {assignment.pack.name for assignment in self._plan.assignments.packs}
        records = self._tree.journal.records
        outputs = []
        for path, stat in self._tree.files.items():
            pack = pack_of(path)
            record = records.get(path)
            if pack not in packs or stat is NOT_A_FILE or (record and record.has_failed):
                continue
            handed = self.bakers_by_folder.get(pack, ())
            if record and record.is_native:
                is_visible = record.order <= LAST_ORDER and record.baker not in handed
            else:
                is_visible = not handed
            if is_visible:
                outputs.append(path)
        return sorted(outputs)

    def _digest_of_content(self, paths: Iterable[str]) -> str:
        """One digest of some outputs. For a file that the journal lacks, its size and date stand for its content."""
        records = self._tree.journal.records
        states: list[object] = []
        for path in paths:
            stat = self._tree.files[path]
            states.append([path, records[path].digest if path in records else [stat.size, stat.modified]])
        return digest_of(json.dumps(states).encode())

    def digest_seen_by(self, assignment: PackAssignment, report_entries: Mapping[str, Any]) -> str:
        """A digest of all that a pack's handed-over bakers can learn of other bakers' outputs.

        `report_entries` are from the engine's report, which alone tells the orders of the game's own bakers.
        """
        extensions = self._extensions_opened_by(assignment.handed)
        parts = [self._digest_of_content(path for path in self._opened if path.lower().endswith(extensions))]
        if assignment.pack.name in self.browsing_packs:
            own_bakers = self._games_own_bakers(assignment)
            if own_bakers:  # they may open any output of a lower order
                order = max(report_entries.get(f"/{name}", {}).get("order", LAST_ORDER + 1) for name in own_bakers)
                records = self._tree.journal.records
                lower = (path for path in self.shown if path not in records or records[path].order < order)
                parts.append(self._digest_of_content(lower))
            if not _NAME_CHECKERS.isdisjoint(assignment.handed):
                parts.append(json.dumps(self.shown))
            parts.append(json.dumps(self.bakers_by_folder))
        return digest_of(" ".join(parts).encode())
