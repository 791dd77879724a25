"""What gpubake remembers of an output folder besides its journal, in `.gpubake/tree.json`.

Any of it may be missing or damaged. The loss can make gpubake set a file aside, but never delete one.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from gpubake.project.sources import REPORT, STATE_FOLDER

FULL_REPORT = "Baking.full.report.json"

_T = TypeVar("_T")
_OUR_REPORT = b'\n  "gpubake": {'
_ENGINE_RUNS_KEPT = 16
_FLUSHED_WITHIN = 600  # seconds. Systems write their caches to the disk far sooner
_SAME_BOOT_WITHIN = 2  # seconds


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds a JSON object. Empty if there is none that can be read."""
    with suppress(OSError, ValueError, RecursionError):
        report = json.loads(path.read_text("utf-8", "surrogateescape"))
        if isinstance(report, dict):
            return report
    return {}


def _field(stored: dict[str, Any], key: str, default: _T) -> _T:
    """The stored value, if it has the default's type."""
    value = stored.get(key)
    return value if isinstance(value, type(default)) else default


def _engines_report(path: Path) -> dict[str, Any]:
    """Empty unless the engine's baker wrote it. gpubake's own is not parsed, which would slow every bake."""
    with suppress(OSError):
        if _OUR_REPORT not in path.read_bytes():
            report = read_json(path)
            if "schemaVersion" in report and "gpubake" not in report:
                return report
    return {}


def boot_time() -> float:
    """When the system was started, in seconds since 1970. Sleep can move it too, which only costs a check."""
    return time.time() - time.monotonic()


class TreeState:
    def __init__(self, root: Path) -> None:
        self.path = root / STATE_FOLDER / "tree.json"
        stored = read_json(self.path)
        for name in (REPORT, FULL_REPORT):  # each has a copy of the `ownership`
            if "ownsPackFolders" not in stored:
                stored = _field(read_json(root / name), "gpubake", dict[str, Any]())

        self.is_bake_tree = _field(stored, "ownsPackFolders", False) or os.listdir(root) == [STATE_FOLDER]
        """Whether the pack folders are for outputs alone, so that other files in them are set aside."""

        self.projects = _field(stored, "packs", dict[str, str]())
        """By pack, the name of the config that baked it here."""

        self.configs = _field(stored, "configs", dict[str, dict[str, str]]())
        """By baker, the fingerprint of the config with which it last finished."""

        self._boot = _field(stored, "boot", 0.0)
        self._flushed_before = _field(stored, "flushedBefore", 0)  # seconds since 1970
        self._engine_runs = [  # when each began and ended, in nanoseconds
            run
            for run in _field(stored, "engineRuns", list[list[int]]())
            if isinstance(run, list) and [*map(type, run)] == [int, int]
        ]
        if _engines_report(root / REPORT):
            self.is_bake_tree = True
            for name in (FULL_REPORT, REPORT):
                self._note_engine_run(root / name)

    def _note_engine_run(self, report: Path) -> None:
        """The report is the last thing that the engine's baker writes."""
        milliseconds = _field(_engines_report(report), "durationMs", 0)
        if milliseconds > 0:
            ended = report.stat().st_mtime_ns
            run = [ended - milliseconds * 10**6, ended]
            if run not in self._engine_runs:
                self._engine_runs = [*self._engine_runs, run][-_ENGINE_RUNS_KEPT:]

    def was_engine_baking(self, date: int) -> bool:
        """Whether the engine's baker was writing this tree at a date, in nanoseconds."""
        return any(began <= date <= ended for began, ended in self._engine_runs)

    def take_unflushed_since(self) -> int | None:
        """If the system has been restarted, the date in nanoseconds from which a power cut may have spoilt outputs.

        It is told only once.
        """
        boot = boot_time()
        unflushed_since = self._flushed_before * 10**9 if abs(boot - self._boot) > _SAME_BOOT_WITHIN else None
        if unflushed_since is not None:
            self._boot = boot
        flushed_before = int(time.time()) - _FLUSHED_WITHIN
        if not 0 <= flushed_before - self._flushed_before < _FLUSHED_WITHIN:  # seldom, so that it is seldom saved
            self._flushed_before = flushed_before
        return unflushed_since

    def ownership(self) -> dict[str, Any]:
        """The part that the report repeats, in case the state is deleted."""
        return {"ownsPackFolders": self.is_bake_tree, "packs": dict(sorted(self.projects.items()))}

    def encode(self) -> bytes:
        rest = {
            "configs": self.configs,
            "boot": self._boot,
            "flushedBefore": self._flushed_before,
            "engineRuns": self._engine_runs,
        }
        return json.dumps(self.ownership() | rest).encode()
