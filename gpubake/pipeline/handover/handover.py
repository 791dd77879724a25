"""The phase of a bake in which the engine's baker runs the bakers that are handed over.

1. Take a snapshot of all that the engine's baker could read, and compare it with the last one, in the `HandoverRecord`.
2. If any pack is stale, run the engine's baker in the *staging tree*, a folder of its own that it may sweep or wipe.
   If the shared cache has that very run, its outputs are put there instead. The scripts may have had a `head_start`.
3. Publish: copy its outputs from there into the output tree, and record them.

The engine's baker goes by dates alone, so a staged output that it must make again is *aged*: dated far in the past.
The outputs of other bakers that it needs are *shown* to it: put in the staging tree while it runs. A baker *opens*
outputs if it reads certain ones, such as the metadata, and *browses* if it may ask for any.
"""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import ABSENT, NO_STAMP, digest_of
from gpubake.pipeline.handover.config import settings_digest
from gpubake.pipeline.handover.report_entries import as_up_to_date, entries_of, only_orders
from gpubake.pipeline.handover.staging import StagingTree
from gpubake.pipeline.output_tree.build_hash import BUILD_HASH_FILE, read_build_hash
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.pipeline.output_tree.handover_record import (
    EngineInputs,
    HandoverRecord,
    PackInputs,
    handover_record_path,
    read_handover_record,
)
from gpubake.pipeline.output_tree.journal import Record
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.planning.assignments import PackAssignment
from gpubake.pipeline.planning.engine_bakers import SCRIPT_BAKER
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.reporting.activity import Activity
from gpubake.pipeline.request import BakeRequest
from gpubake.pipeline.staleness.engine_inputs import (
    VisibleOutputs,
    change_of_engine,
    change_of_pack,
    outputs_that_no_edit_reaches,
    readable_sources,
    snapshot_program,
    snapshot_sources,
)
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import Mounts, PackFiles

if TYPE_CHECKING:
    from gpubake.pipeline.baking.cache_use import CacheUse
    from gpubake.pipeline.handover.head_start import CompiledScripts

_MAX_RUNS = 3  # of the engine's baker in one bake; see `_bake_in_staging_tree`


class Handover:
    """Brings the outputs of the handed-over bakers up to date. After `run`, its attributes say what came of that."""

    def __init__(self, plan: Plan, request: BakeRequest, tree: OutputTree, activities: list[Activity]) -> None:
        """An activity is what one baker did in one pack, for the report.

        `activities` are those of all bakers that are not native. The ones of handed-over bakers are filled in.
        """
        self._plan = plan
        self._request = request
        self._tree = tree
        self._staging = StagingTree(tree)
        self._visible = VisibleOutputs(plan, tree)
        self._bakers_by_folder = self._visible.bakers_by_folder
        self._handed = {number: pack for number, pack in enumerate(plan.assignments.packs) if pack.handed}
        self._activities = [
            activity for activity in activities if activity.baker_name in self._bakers_by_folder.get(activity.pack, ())
        ]
        self._native_metadata = [
            path for step in plan.steps if step.baker_name == "Metadata" for path in step.outputs()
        ]
        self._newest_date_of_pack: dict[str, int] = {}  # of its inputs, in nanoseconds
        self._spared: set[str] = set()  # the outputs of stale packs that are not aged
        self._maker = "by the engine's baker"  # for `--explain`
        self._last = read_handover_record(tree.root)

        last_outputs = self._last.outputs if self._last else {}
        self.outputs = {
            path: digest for path, digest in last_outputs.items() if pack_of(path) in self._bakers_by_folder
        }
        """The digest of each output of the engine's baker, by its `<Pack>/<path>`."""
        self.report_entries = self._last.report_entries if self._last else {}
        self.build_hash = self._last.build_hash if self._last else None
        self.failures: list[str] = []

    def metadata_for_stale_scripts(self, why_forced: str | None) -> list[str] | None:
        """The paths of the metadata, which must be baked by now, if the scripts are sure to be compiled."""
        if not self._native_metadata or not self._has_metadata():
            return None
        before = self._last.inputs if self._last else None
        scripts = {number: pack for number, pack in self._handed.items() if pack.handed == [SCRIPT_BAKER]}
        if any(SCRIPT_BAKER in pack.handed for number, pack in self._handed.items() if number not in scripts):
            return None
        now = self._take_snapshot(before, scripts)
        changes = [change_of_pack(before and before.packs.get(number), now.packs[number]) for number in scripts]
        return self._native_metadata if why_forced or change_of_engine(before, now) or all(changes) else None

    def run(
        self,
        native_outputs: set[str],
        why_forced: str | None,
        use_cache: Callable[[], "CacheUse | None"],
        finish_head_start: "Callable[[], CompiledScripts] | None",
    ) -> None:
        """Go through the phase.

        `native_outputs` has the `<Pack>/<path>` of what gpubake makes itself. `why_forced` is a reason to bake every
        pack, stale or not. `use_cache` gives the shared cache, if the bake has one. `finish_head_start` waits for the
        scripts, if they are being compiled already.
        """
        if self._visible.opens_any and not self._has_metadata():
            self.failures = ["the engine's baker was not started, as it needs the metadata"]
            return
        started = time.perf_counter()
        before = self._last.inputs if self._last else None
        inputs = self._take_snapshot(before, self._handed)

        why_all_are_stale = why_forced or change_of_engine(before, inputs)
        if not why_all_are_stale and not native_outputs.isdisjoint(self.outputs):
            why_all_are_stale = "gpubake now makes one of its outputs"
        stale_packs = self._find_stale_packs(before, inputs, why_all_are_stale)

        if stale_packs:
            cache_use = use_cache()
            key = self._key_of_run(inputs) if cache_use else None
            was_fetched = cache_use and key and not why_forced and self._fetch(cache_use, key, native_outputs)
            if not was_fetched:
                if before and not why_all_are_stale:
                    self._spared = self._find_spared(before, inputs)
                self._prepare_staging_tree(set(stale_packs), wipe=bool(why_all_are_stale))
                self._bake_in_staging_tree(native_outputs, finish_head_start)
            if self.failures:
                return
            steady_inputs = self._inputs_to_record(inputs)
            record = HandoverRecord(steady_inputs, self.outputs, as_up_to_date(self.report_entries), self.build_hash)
            if was_fetched:
                self.report_entries = only_orders(self.report_entries)  # gpubake's own counts tell what happened here
            elif cache_use and key and steady_inputs.packs.keys() == inputs.packs.keys():
                self._offer_to_cache(cache_use, key, record)
        else:
            assert self._last  # since without a record every pack is stale
            record = self._last._replace(inputs=inputs._replace(packs=self._last.inputs.packs | inputs.packs))
        self._publish(stale_packs)
        if record != self._last:
            self._tree.write_file(handover_record_path(self._tree.root), record.encode())

        for activity in self._activities:
            activity.has_run = True
            activity.seconds = (time.perf_counter() - started) / len(self._activities)

    def _key_of_run(self, inputs: EngineInputs) -> str | None:
        from gpubake.pipeline.handover.cached_run import key_of_run

        return key_of_run(self._plan, inputs, self._visible)

    def _handed_pack_names(self) -> set[str]:
        return {assignment.pack.name for assignment in self._handed.values()}

    def _fetch(self, cache_use: "CacheUse", key: str, native_outputs: set[str]) -> bool:
        """Leave a run from the cache in the staging tree, as if it were made there. Returns whether there is one."""
        from gpubake.pipeline.handover.cached_run import fetch_run

        results = fetch_run(cache_use, key, self._handed_pack_names(), native_outputs)
        if results is None:
            return False
        hash_file = {BUILD_HASH_FILE: results.build_hash} if results.build_hash else {}
        self._staging.replace_all(results.contents | hash_file)
        self.outputs = {path: digest_of(content) for path, content in results.contents.items()}
        self.report_entries = results.report_entries
        self.build_hash = results.build_hash
        self._maker = "from the cache of the engine's baker"
        cache_use.fetched_count += len(self.outputs)
        return True

    def _offer_to_cache(self, cache_use: "CacheUse", key: str, record: HandoverRecord) -> None:
        """Have a run stored at the end of the bake, unless any of its outputs is private."""
        from gpubake.pipeline.handover.cached_run import EngineResults, store_run

        if all(map(cache_use.may_store, record.outputs)):
            contents = {path: (self._staging.root / path).read_bytes() for path in record.outputs}
            results = EngineResults(contents, record.report_entries, record.build_hash)
            cache_use.uploads.append(
                partial(store_run, cache_use, key, results, record.outputs, self._handed_pack_names())
            )

    def _has_metadata(self) -> bool:
        """Whether all metadata that gpubake was to bake is there, and is not just the last good one."""
        records = self._tree.journal.records
        has_failed = any(path in records and records[path].has_failed for path in self._native_metadata)
        return not has_failed and all(path in self._tree.files for path in self._native_metadata)

    def _take_snapshot(self, before: EngineInputs | None, handed: dict[int, PackAssignment]) -> EngineInputs:
        """The inputs of some packs, by number, as they are now. A file that has the stamp from `before` is not read."""
        project = self._plan.project
        program = Path(self._request.engine_baker or "")
        packs = {}
        for number, assignment in handed.items():
            logs = (f"{program.stem}.log", f"{program.stem}Lib.log")  # the baker and the baker library leave these
            sources = readable_sources(assignment.handed, self._plan.pack_files[number], project, logs)
            packs[number] = PackInputs(
                bakers=assignment.handed,
                mount_paths=[os.path.realpath(mount.path) for mount in sources.files.mounts],
                seen_outputs=self._visible.digest_seen_by(assignment, self.report_entries),
                sources=snapshot_sources(sources, before.packs.get(number) if before else None),
            )
            dates = [sources.files.stats[name].modified for name in sources.names]
            dates += [project.path.stat().st_mtime_ns, self._newest_date_of_pack.get(assignment.pack.name, 0)]
            self._newest_date_of_pack[assignment.pack.name] = max(dates)
        return EngineInputs(snapshot_program(program, before), settings_digest(self._plan), packs)

    def _is_staged_as_recorded(self, path: str) -> bool:
        return self._staging.digest(path) == self.outputs.get(path)

    def _find_stale_packs(self, before: EngineInputs | None, now: EngineInputs, why_all: str | None) -> dict[str, str]:
        """The packs that the engine's baker must bake, each with the reason."""
        reasons = {}
        for path, digest in self.outputs.items():  # one that is sound in either tree is published again
            if not self._tree.has_content(path, digest) and not self._is_staged_as_recorded(path):
                reasons[pack_of(path)] = "an output is damaged"
        for number, assignment in self._handed.items():
            reason = why_all or change_of_pack(before.packs.get(number) if before else None, now.packs[number])
            if reason:
                reasons[assignment.pack.name] = reason
        return reasons

    def _prepare_staging_tree(self, stale_packs: set[str], wipe: bool) -> None:
        """Leave only sound outputs in the staging tree, and age those that must be baked again."""
        staging = self._staging
        if wipe:
            staging.remove(os.listdir(staging.root))
        staging.remove_links()
        unsound = [path for path in staging.files() | self.outputs if not self._is_staged_as_recorded(path)]
        staging.remove(set(map(pack_of, unsound)))
        if unsound:
            self._spared = set()
        staging.age(stale_packs | self._visible.browsing_packs if unsound else stale_packs, self._spared)

    def _find_spared(self, before: EngineInputs, now: EngineInputs) -> set[str]:
        """The outputs that an edit does not reach, in the packs that have only a game's own bakers."""
        staged = self._staging.files()
        spared = set[str]()
        for number, assignment in self._handed.items():
            name = assignment.pack.name
            is_games_own = self._plan.project.profile.baker_orders.keys().isdisjoint(assignment.handed)
            if is_games_own and self._bakers_by_folder[name] == assignment.handed and number in before.packs:
                outputs = {path.partition("/")[2]: stat for path, stat in staged.items() if pack_of(path) == name}
                sources = self._plan.pack_files[number].stats
                unreached = outputs_that_no_edit_reaches(before.packs[number], now.packs[number], sources, outputs)
                spared.update(f"{name}/{output}" for output in unreached)
        return spared

    def _stage_scripts(self, scripts: "CompiledScripts") -> None:
        """Put the outputs of a head start into the staging tree, as if the next run had begun by making them."""
        staging = self._staging
        if read_build_hash(staging.root / BUILD_HASH_FILE) != scripts.build_hash:
            staging.remove(os.listdir(staging.root))
        if any(digest_of(content) != self.outputs.get(path) for path, content in scripts.contents.items()):
            self._spared = set()
            staging.age(self._bakers_by_folder)  # as the engine's baker redoes all later orders after any change
        staging.write(scripts.contents | ({BUILD_HASH_FILE: scripts.build_hash} if scripts.build_hash else {}))

    def _bake_in_staging_tree(
        self, native_outputs: set[str], finish_head_start: "Callable[[], CompiledScripts] | None"
    ) -> None:
        """Leave in the staging tree what the engine's baker would make from nothing, and note that in the attributes.

        One run is not always enough. The program sweeps last, so a baker may have found an output that has now gone.
        And for another build hash it wipes the tree, along with the outputs that it was shown.
        """
        from gpubake.pipeline.handover.process import EngineBaker  # an idle bake must not import `subprocess`

        scripts = finish_head_start() if finish_head_start else None
        if scripts and scripts.failure:
            self.report_entries = scripts.report_entries
            self.failures = [scripts.failure]
            return
        if scripts:
            self._stage_scripts(scripts)

        staging = self._staging
        engine = EngineBaker(self._plan, self._request, self._tree.state_folder)
        metadata = set(self._native_metadata)
        shown = [*self._visible.shown, *(metadata & self._tree.files.keys()).difference(self._visible.shown)]
        self.report_entries = {}
        for run_number in range(1, _MAX_RUNS + 1):
            files_before = staging.files()
            with staging.showing(shown, may_be_remade=metadata) as overwritten:
                report, failure = engine.run(staging.root)
            if failure or not self.report_entries:  # the first sound run has done the work
                self.report_entries = entries_of(report, self._bakers_by_folder)
            outdated = staging.still_aged()
            staging.remove(outdated)
            if failure:
                must_repeat = report.get("mode", {}).get("rebuildReason") == "build_hash_changed"
            else:
                may_be_missed = self._visible.browsing_packs and files_before.keys() - staging.files().keys()
                must_repeat = bool(outdated or may_be_missed)
            if not must_repeat or run_number == _MAX_RUNS:
                break
            if failure:
                self.report_entries = {}
            staging.age(self._visible.browsing_packs)

        self.report_entries |= scripts.report_entries if scripts else {}
        paths = sorted(path for path in staging.files() if pack_of(path) in self._bakers_by_folder)
        self.outputs = {path: staging.digest(path) for path in paths}
        self.build_hash = read_build_hash(staging.root / BUILD_HASH_FILE)
        lower_native = {path.lower() for path in native_outputs}
        clashes = [*overwritten, *(path for path in paths if path.lower() in lower_native)]
        self.failures = [failure] if failure else []
        self.failures += map(self._describe_clash, clashes)

    def _describe_clash(self, path: str) -> str:
        """The message for an output that both gpubake and the engine's baker have made."""
        if path in self._native_metadata:
            advice = "build it from the same sources, or --hand-over Metadata"
            return f"{path}: the engine's baker makes other bytes; {advice}"
        bakers = " or ".join(self._bakers_by_folder[pack_of(path)])
        return f"{path}: is made by both gpubake and the engine's {bakers} baker"

    def _has_changed_meanwhile(self, number: int, inputs: PackInputs, mounts: Mounts) -> bool:
        """Whether a source of a pack is not as in its snapshot any more. `mounts` must list the inputs anew."""
        try:
            stats_now = PackFiles(mounts.files_of(self._handed[number].pack).mounts).stats
        except (BakeError, ConfigError):
            stats_now = {}
        stats_before = PackFiles(self._plan.pack_files[number].mounts).stats
        for name, source in inputs.sources.items():
            now = stats_now.get(name, ABSENT)
            before = stats_before[name]
            if now.size != before.size or now.modified != before.modified or source.stamp not in (NO_STAMP, now.stamp):
                return True
        return False

    def _inputs_to_record(self, inputs: EngineInputs) -> EngineInputs:
        """The snapshot from before a run, as it is to be kept.

        A pack that was edited meanwhile is left out, since the engine's baker may have read other bytes. What the packs
        see is worked out again, since the run has told the orders of the game's own bakers.
        """
        packs = {}
        with ExitStack() as closing:
            mounts = Mounts(closing)
            for number, pack in inputs.packs.items():
                if not self._has_changed_meanwhile(number, pack, mounts):
                    seen_outputs = self._visible.digest_seen_by(self._handed[number], self.report_entries)
                    packs[number] = pack._replace(seen_outputs=seen_outputs)
        return inputs._replace(packs=packs)

    def _publish(self, stale_packs: dict[str, str]) -> None:
        """Bring the output tree's copies of the outputs up to date, with their dates and records."""
        tree = self._tree
        first_activities = {activity.pack: activity for activity in reversed(self._activities)}
        other_reason = "an earlier order changed" if stale_packs else "the output was damaged"
        records = {}
        for path, digest in self.outputs.items():
            pack, _, name = path.partition("/")
            activity = first_activities.get(pack) or Activity(pack, "")  # the engine's cache is no pack of the report
            newest_date = self._newest_date_of_pack.get(pack, 0)
            with tree.attempt():
                if (pack in stale_packs and path not in self._spared) or not tree.has_content(path, digest):
                    content = (self._staging.root / path).read_bytes()
                    stored = tree.store(path, content, newest_date)
                    activity.note_baked(name, len(content), stored.was_written)
                    activity.scheduled[name] = f"{self._maker}: {stale_packs.get(pack, other_reason)}"
                else:
                    activity.up_to_date.append(name)
                bakers = " ".join(self._bakers_by_folder[pack])
                records[path] = Record(bakers, LAST_ORDER, digest, tree.keep_newer(path, newest_date))
        tree.journal.commit(
            {path: record for path, record in records.items() if record != tree.journal.records.get(path)}
        )
