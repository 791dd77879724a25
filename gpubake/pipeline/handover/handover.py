"""Has the engine's baker do the bakers that are handed over, and takes its outputs into the tree."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import ABSENT
from gpubake.pipeline.activity import Activity
from gpubake.pipeline.disk import pack_of
from gpubake.pipeline.handover import inputs
from gpubake.pipeline.handover.config import settings_digest
from gpubake.pipeline.handover.entries import as_idle, entries_of
from gpubake.pipeline.handover.inputs import SETUP
from gpubake.pipeline.handover.stage import Stage
from gpubake.pipeline.journal import Record
from gpubake.pipeline.marker import MARKER, read_marker
from gpubake.pipeline.plan import Plan
from gpubake.pipeline.recipe import FAILED
from gpubake.pipeline.request import Request
from gpubake.pipeline.roster import Duty, suppliers
from gpubake.pipeline.tree import ENGINE_CACHE, Tree
from gpubake.project.model import Project
from gpubake.project.profile import LAST_ORDER
from gpubake.project.sources import Mounts, PackFiles


class Handover:
    def __init__(self, project: Project, request: Request, plan: Plan, tree: Tree, activities: list[Activity]) -> None:
        self._project, self._request, self._tree, self._stage = project, request, tree, Stage(tree)
        self._program = Path(request.engine_baker or "")
        self._duties = plan.roster.duties
        pairs = enumerate(zip(self._duties, plan.files, strict=True))
        self._handed = {f"{SETUP}{index}": (duty, files) for index, (duty, files) in pairs if duty.handed}
        self._bakers: dict[str, list[str]] = {}  # by the folder that they write
        for duty, _ in self._handed.values():
            for folder in (duty.pack.name, ENGINE_CACHE):
                self._bakers.setdefault(folder, []).extend(duty.handed)
        self._activities = [activity for activity in activities if activity.name in self._bakers.get(activity.pack, ())]
        self._lookers = {d.pack.name for d, _ in self._handed.values() if inputs.looks_at_outputs(d, project)}
        self._names = {name for duty, _ in self._handed.values() for name in duty.handed}
        others = inputs.other_outputs(tree, self._duties) if self._lookers or self._opens_any() else []
        self._opened = inputs.opened_by(self._names, project, others)
        self._shown = others if self._lookers else self._opened
        metadata = (step for step in plan.steps if step.name == "Metadata")
        self._metadata = [path for step in metadata for path in step.outputs()]
        self._newest: dict[str, int] = {}  # of each pack's inputs

        last = json.loads(setup.entry) if (setup := tree.journal.records.get(SETUP)) else {}
        self.outputs: dict[str, str] = last.get("outputs", {})  # each with its digest
        self.overlays: dict[str, Any] = last.get("entries", {})
        self.build_hash = os.fsencode(last.get("hash", "")) or None
        self.failures: list[str] = []

    def _opens_any(self) -> bool:
        return any(suppliers(name, self._project.profile) for name in self._names)

    def _seen_by(self, duty: Duty) -> str:
        """A digest of what a pack's bakers can learn of other bakers' outputs."""
        project, tree = self._project, self._tree
        seen = inputs.outputs_digest(tree, inputs.opened_by(duty.handed, project, self._opened))
        if duty.pack.name in self._lookers:
            seen += inputs.seen_digest(duty, project, tree, self._shown, self.overlays) + json.dumps(self._bakers)
        return seen

    def _survey(self) -> dict[str, Record]:
        """The records for the journal's `SETUP` keys, as things are now."""
        project, old = self._project, self._tree.journal.records
        program = inputs.program_read(self._program, old.get(SETUP))
        records = {SETUP: Record("", LAST_ORDER, "", settings_digest(project, self._duties), "", [program])}
        for key, (duty, pack_files) in self._handed.items():
            files, names = inputs.watched_files(duty, pack_files, project, f"{self._program.stem}.log")
            dates = [files.stats[name][1] for name in names] + [project.path.stat().st_mtime_ns]
            self._newest[duty.pack.name] = max(self._newest.get(duty.pack.name, 0), *dates)
            places = json.dumps([os.path.realpath(mount.path) for mount in files.mounts])  # scripts embed their paths
            reads = list(inputs.current_reads(files, names, old.get(key)))
            records[key] = Record(" ".join(duty.handed), LAST_ORDER, "", places, self._seen_by(duty), reads)
        return records

    def _is_staged(self, path: str) -> bool:
        return self._stage.digest(path) == self.outputs.get(path)

    def run(self, native: set[str], forced: str | None) -> None:
        """`native` has the outputs of gpubake's own bakers."""
        records = self._tree.journal.records
        has_failed = any(path in records and records[path].recipe == FAILED for path in self._metadata)
        if self._opens_any() and (has_failed or not all(path in self._tree.found for path in self._metadata)):
            self.failures = ["the engine's baker was not started, as it needs the metadata"]
            return
        started, old, survey = time.perf_counter(), self._tree.journal.records, self._survey()
        self.outputs = {path: digest for path, digest in self.outputs.items() if pack_of(path) in self._bakers}
        everything = forced or inputs.what_changed(old.get(SETUP), survey[SETUP])
        if not everything and not native.isdisjoint(self.outputs):
            everything = "gpubake now makes one of its outputs"
        damaged = (path for path, digest in self.outputs.items() if not self._tree.holds(path, digest))
        reasons = {pack_of(path): "an output is damaged" for path in damaged if not self._is_staged(path)}
        for key, (duty, _) in self._handed.items():
            if reason := everything or inputs.what_changed(old.get(key), survey[key]):
                reasons[duty.pack.name] = reason

        changes: dict[str, Record | None] = dict(survey)
        if reasons:
            if not self._bake(native, set(reasons), bool(everything)):
                return
            for key, (duty, _) in self._handed.items():  # the engine has now told its bakers' orders
                changes[key] = survey[key]._replace(argument=self._seen_by(duty))
            changes = {key: None for key in old if key.startswith(SETUP)} | changes | self._changed_meanwhile(survey)
        changes |= self._publish(reasons)
        last = {"outputs": self.outputs, "entries": as_idle(self.overlays), "hash": os.fsdecode(self.build_hash or b"")}
        changes[SETUP] = survey[SETUP]._replace(entry=json.dumps(last) if reasons else old[SETUP].entry)
        self._tree.journal.commit({key: record for key, record in changes.items() if record != old.get(key)})
        for activity in self._activities:
            activity.ran, activity.seconds = True, (time.perf_counter() - started) / len(self._activities)

    def _prepare_stage(self, changed: set[str], wipe: bool) -> None:
        stage = self._stage
        stage.remove(os.listdir(stage.root) if wipe else ())
        stage.remove_links()
        unsound = {path for path in stage.files() | self.outputs if not self._is_staged(path)}
        stage.remove({pack_of(path) for path in unsound})
        stage.age(changed | (self._lookers if unsound else set()))

    def _bake(self, native: set[str], changed: set[str], wipe: bool) -> bool:
        """Leave in the stage what the engine's baker would make from nothing."""
        from gpubake.pipeline.handover.engine import Engine

        stage, engine = self._stage, Engine(self._project, self._request, self._duties, self._tree, self._program)
        self._prepare_stage(changed, wipe)
        self.overlays, remade = {}, set(self._metadata)
        shown = [*self._shown, *(remade & self._tree.found.keys()).difference(self._shown)]
        for last_chance in (False, False, True):
            before = stage.files()
            with stage.showing(shown, remade) as overwritten:
                failure, report = engine.run(stage.root)
            if failure or not self.overlays:
                self.overlays = entries_of(report, self._bakers)
            wiped = report.get("mode", {}).get("rebuildReason") == "build_hash_changed"  # and what was shown with it
            stage.remove(outdated := stage.still_old())
            # The engine sweeps last, so what referred to an output that has now gone has passed its check.
            unchecked = self._lookers and before.keys() - stage.files().keys()
            if last_chance or not (wiped if failure else outdated or unchecked):
                break
            self.overlays = {} if failure else self.overlays
            stage.age(self._lookers)

        self.outputs = {path: stage.digest(path) for path in sorted(stage.files()) if pack_of(path) in self._bakers}
        ours = {path.lower() for path in native}
        self.failures = [failure] if failure else []
        self.failures += (
            f"{path}: the engine's baker makes other bytes; build it from the same sources, or --hand-over Metadata"
            if path in remade
            else f"{path}: is made by both gpubake and the engine's {' or '.join(self._bakers[pack_of(path)])} baker"
            for path in (*overwritten, *(path for path in self.outputs if path.lower() in ours))
        )
        self.build_hash = read_marker(stage.root / MARKER)
        return not self.failures

    def _changed_meanwhile(self, survey: dict[str, Record]) -> dict[str, None]:
        """The packs that must not be recorded, since the engine may have read other bytes than the survey did."""
        unsteady: dict[str, None] = {}
        with ExitStack() as closing:
            mounts = Mounts(closing)
            for key, (duty, files) in self._handed.items():
                try:
                    stats = PackFiles(mounts.files_of(duty.pack).mounts).stats
                except (BakeError, ConfigError):
                    stats = {}
                before = PackFiles(files.mounts).stats
                for name, stamp, _ in survey[key].reads:
                    now = stats.get(name, ABSENT)
                    if now[:2] != before[name][:2] or (stamp and stamp != now[2]):
                        unsteady[key] = None
        return unsteady

    def _publish(self, reasons: dict[str, str]) -> dict[str, Record]:
        """Bring the tree's copies of the engine's outputs up to date, and their dates too."""
        tree, records = self._tree, {}
        activities = {activity.pack: activity for activity in reversed(self._activities)}
        for path, digest in self.outputs.items():
            pack, _, name = path.partition("/")
            activity, newest = activities.get(pack) or Activity(pack, ""), self._newest.get(pack, 0)
            with tree.attempt():
                if pack in reasons or not tree.holds(path, digest):
                    content = (self._stage.root / path).read_bytes()
                    _, _, changed = tree.put(path, content, newest)
                    (activity.changed if changed else activity.unchanged)[name] = len(content)
                    cause = reasons.get(pack, "an earlier order changed" if reasons else "the output was damaged")
                    activity.scheduled[name] = f"by the engine's baker: {cause}"
                else:
                    activity.up_to_date.append(name)
                bakers = " ".join(self._bakers[pack])
                records[path] = Record(bakers, LAST_ORDER, "", "", "", [], digest, tree.keep_newer(path, newest))
        return records
