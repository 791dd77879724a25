"""What gpubake remembers of an output tree besides its journal, in `.gpubake/tree.json`.

Any of it may be missing or damaged. The loss can make gpubake *set aside* a file, which is to move it to `.displaced`,
but never delete one.

A *report* is a JSON file at the top of the tree that tells how a bake went. Both gpubake and the engine's baker write
reports, under the names `REPORT` and `FULL_REPORT`. Only gpubake's have the key "gpubake".
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from gpubake.project.mounts import REPORT, STATE_FOLDER

FULL_REPORT = "Baking.full.report.json"

_T = TypeVar("_T")
_MARK_OF_OUR_REPORT = b'\n  "gpubake": {'
_ENGINE_RUNS_KEPT = 16
_FLUSHED_WITHIN_SECONDS = 600  # systems write their caches to the disk far sooner
_SAME_BOOT_WITHIN_SECONDS = 2  # two values of `boot_time` that are this close stand for the same start


def read_json(path: Path) -> dict[str, Any]:
    """The JSON object in a file. Empty if there is none that can be read."""
    with suppress(OSError, ValueError, RecursionError):
        value = json.loads(path.read_text("utf-8", "surrogateescape"))
        if isinstance(value, dict):
            return value
    return {}


def _field(stored: dict[str, Any], key: str, default: _T) -> _T:
    """The stored value under a key, if it has the default's type. Else the default."""
    value = stored.get(key)
    return value if isinstance(value, type(default)) else default


def _read_engines_report(path: Path) -> dict[str, Any]:
    """A report, if the engine's baker wrote it; else empty. gpubake's own is not parsed, which would slow each bake."""
    with suppress(OSError):
        if _MARK_OF_OUR_REPORT not in path.read_bytes():
            report = read_json(path)
            if "schemaVersion" in report and "gpubake" not in report:
                return report
    return {}


def _is_time_span(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [int, int]


def boot_time() -> float:
    """When the system was started, in seconds since 1970. Sleep can move it too, which only costs a check."""
    return time.time() - time.monotonic()


class TreeState:
    """The content of `tree.json`. The `OutputTree` saves it."""

    def __init__(self, root: Path) -> None:
        """Read the state of the output tree at `root`, and take in what a report of the engine's baker there says."""
        self.path = root / STATE_FOLDER / "tree.json"
        stored = read_json(self.path)
        for name in (REPORT, FULL_REPORT):  # each has a copy of the `ownership`
            if "ownsPackFolders" not in stored:
                stored = _field(read_json(root / name), "gpubake", dict[str, Any]())

        self.owns_pack_folders = _field(stored, "ownsPackFolders", False) or os.listdir(root) == [STATE_FOLDER]
        """Whether the pack folders are for outputs alone, so that other files in them are set aside."""

        self.project_of_pack = _field(stored, "packs", dict[str, str]())
        """By pack, the file name of the config that baked it here. Several projects may share an output tree."""

        self.config_of_baker = _field(stored, "configs", dict[str, dict[str, str]]())
        """By baker, the digests of the config (`Project.fingerprint`) with which that baker last finished."""

        self._boot_time = _field(stored, "boot", 0.0)
        self._flushed_before = _field(stored, "flushedBefore", 0)  # in seconds since 1970

        # When the engine's baker began and ended each run that it made here by itself, in nanoseconds.
        self._engine_runs = list(filter(_is_time_span, _field(stored, "engineRuns", list[list[int]]())))
        if _read_engines_report(root / REPORT):
            self.owns_pack_folders = True
            for name in (FULL_REPORT, REPORT):
                self._note_engine_run(root / name)

    def _note_engine_run(self, report: Path) -> None:
        """Work out when the engine's baker ran, from its report, which is the last thing that it writes."""
        milliseconds = _field(_read_engines_report(report), "durationMs", 0)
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

        Otherwise the result is None. A date is returned only once after each restart. Every bake must call this, since
        the call also moves on the date before which all outputs are taken to be on the disk.
        """
        unflushed_since = None
        booted = boot_time()
        if abs(booted - self._boot_time) > _SAME_BOOT_WITHIN_SECONDS:
            unflushed_since = self._flushed_before * 10**9
            self._boot_time = booted

        # The date moves in large steps, so that an idle bake seldom has to save the state.
        flushed_before = int(time.time()) - _FLUSHED_WITHIN_SECONDS
        if not 0 <= flushed_before - self._flushed_before < _FLUSHED_WITHIN_SECONDS:
            self._flushed_before = flushed_before
        return unflushed_since

    def ownership(self) -> dict[str, Any]:
        """The part that says what may be swept. The report repeats it, in case the state is deleted."""
        return {"ownsPackFolders": self.owns_pack_folders, "packs": dict(sorted(self.project_of_pack.items()))}

    def encode(self) -> bytes:
        """The content of the file."""
        rest = {
            "configs": self.config_of_baker,
            "boot": self._boot_time,
            "flushedBefore": self._flushed_before,
            "engineRuns": self._engine_runs,
        }
        return json.dumps(self.ownership() | rest).encode()
