"""Starts the engine's baker, and watches it until it ends.

That program ignores requests to stop, and can hang in three ways: on a pack whose bakers it lacks, after a crash, and
after its last work. It is killed in each case.

It is given a *derived config*: the project's, with only the bakers that are handed over. Its last output is its
*report*, a JSON file that lists the bakers that it has.
"""

import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import digest_of
from gpubake.formats.coded_text import to_bytes
from gpubake.pipeline.handover.arguments import engine_arguments
from gpubake.pipeline.handover.config import derive_config, engine_overrides
from gpubake.pipeline.output_tree.disk import remove_all
from gpubake.pipeline.output_tree.state import read_json
from gpubake.pipeline.planning.plan import Plan
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.pipeline.request import BakeRequest
from gpubake.project.mounts import REPORT

PATIENCE = 5.0
"""In seconds: how long a run goes before it is suspected of hanging for want of a baker, and also how long it may go on
after its last output."""

_POLL_SECONDS = 0.1
_ROUTINE_LINE = re.compile(r"(Start|Apply |Version: |Set \S+ to |Bake |Baking of |Baking report |Delete outdated |$)")
_LOG_LINES_SHOWN = 100

# If gpubake is killed, the engine's baker would go on writing beside the next bake. So a small process waits for its
# standard input to close, which happens then. It kills the process whose id it is given, and removes the given files.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 9); list(map(os.remove, sys.argv[2:]))"


class EngineOutcome(NamedTuple):
    """How one run of the engine's baker ended."""

    report: Json  # empty if it wrote none
    failure: str | None  # a message with the lines of its log that matter


class _RunningEngine(NamedTuple):
    process: subprocess.Popen[bytes]
    report: Path
    log: Path

    def has_finished_its_work(self) -> bool:
        """Whether it has written its last output: its report, or the notice of a crash."""
        return self.report.exists() or b"FATAL ERROR" in self.log.read_bytes()


class _ScratchFiles:
    """The files that one run needs in the project's folder, since the paths in a config start from there."""

    def __init__(self, config: Path, closing: ExitStack) -> None:
        """`config` is the path for the derived config. Every file is removed when `closing` closes."""
        self.paths: list[Path] = []
        self._closing = closing
        self.config = self._add(config)

    def _add(self, path: Path) -> Path:
        self.paths.append(path)
        self._closing.callback(path.unlink, missing_ok=True)
        return path

    def write_text(self, text: str) -> str:
        """Put a text into a new file, and return its name."""
        path = self._add(self.config.with_suffix(f".{len(self.paths)}"))
        path.write_bytes(to_bytes(text))
        return path.name

    def reachable_path(self, folder: Path) -> Path:
        """A path to a folder that has no backslash. POSIX allows one in a name, but the engine takes it for a slash."""
        if "\\" not in folder.as_posix():
            return folder
        link = self._add(self.config.with_suffix(".output"))
        link.unlink(missing_ok=True)
        link.symlink_to(folder.parent)  # not to the folder itself, which the engine may delete
        return Path(link.name, folder.name)


class EngineBaker:
    """The program that `BakeRequest.engine_baker` names, set up for the handed-over bakers of a plan."""

    def __init__(self, plan: Plan, request: BakeRequest, state_folder: Path) -> None:
        """Its log goes into `state_folder`."""
        self._plan = plan
        self._request = request
        self._program = request.engine_baker
        self._state_folder = state_folder

    @contextmanager
    def _started(self, output: Path, log: Path, is_probe: bool) -> Iterator[_RunningEngine]:
        """A context in which the program runs, and bakes into `output`. It is killed at the end."""
        project = self._plan.project
        folder = project.path.parent.absolute()
        output = output.absolute()
        (output / REPORT).unlink(missing_ok=True)
        with ExitStack() as closing:
            # The name differs for each output tree, as two bakes of one project may run at once.
            scratch = _ScratchFiles(folder / f".gpubake-{digest_of(os.fsencode(output))[:8]}.fomain", closing)
            arguments = engine_arguments(
                project,
                scratch.config,
                scratch.reachable_path(output),
                engine_overrides(self._plan),
                scratch.write_text,
            )
            scratch.config.write_bytes(derive_config(self._plan, is_probe))
            log_file = closing.enter_context(log.open("wb"))
            try:
                command = [str(self._program), *arguments]
                process = subprocess.Popen(command, cwd=folder, stdin=DEVNULL, stdout=log_file, stderr=log_file)
            except OSError as error:
                raise ConfigError(f"the engine's baker {self._program} cannot be run: {error.strerror}") from None
            closing.enter_context(process)
            closing.callback(process.kill)

            command = [sys.executable, "-IS", "-c", _WATCHDOG, str(process.pid), *map(str, scratch.paths)]
            watchdog = closing.enter_context(subprocess.Popen(command, stdin=PIPE, stderr=DEVNULL))
            closing.callback(watchdog.kill)
            yield _RunningEngine(process, output / REPORT, log)

    def _ends_within(self, run: _RunningEngine, seconds: float, give_up: Callable[[], bool] = lambda: False) -> bool:
        """Wait for the process to end, but no longer than `seconds`, or until `give_up()`. Returns whether it has."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not give_up():
            self._request.check_cancel()
            with suppress(subprocess.TimeoutExpired):
                run.process.wait(_POLL_SECONDS)
                return True
        return run.process.poll() is not None

    def _check_has_bakers(self, report: Json) -> None:
        """Raise `BakeError` if a report lacks a handed-over baker. The engine passes over a name that it lacks."""
        known = {baker.get("name") for baker in report.get("bakers", ())}
        lacking = {name for assignment in self._plan.assignments.packs for name in assignment.handed} - known
        if known and lacking:
            raise BakeError(f"has no {' or '.join(sorted(lacking))} baker; check the name, and how it was built")

    def _probe(self) -> Json:
        """Run the program a second time, without inputs, and return its report, which names the bakers that it has."""
        output = self._state_folder / "probe"
        with self._started(output, self._state_folder / "probe.log", is_probe=True) as run:
            self._ends_within(run, PATIENCE, run.has_finished_its_work)
            self._ends_within(run, _POLL_SECONDS)
        report = read_json(run.report)
        remove_all(str(output))
        return report

    def _wait_for_success(self, run: _RunningEngine) -> None:
        """Wait for a run to end. Raises `BakeError`, whose text follows the program's name, if it fails or hangs."""
        timeout = self._request.engine_timeout
        ended = self._ends_within(run, min(PATIENCE, timeout), run.has_finished_its_work)
        if not ended and not run.has_finished_its_work() and timeout > PATIENCE:
            self._check_has_bakers(self._probe())
            ended = self._ends_within(run, timeout - PATIENCE, run.has_finished_its_work)
        if not ended and not run.has_finished_its_work():
            raise BakeError(f"was stopped after {timeout:g} s; --engine-timeout gives it longer")
        if not ended and not self._ends_within(run, PATIENCE):
            raise BakeError("hung at its end, and was stopped")
        if run.process.returncode:
            raise BakeError(f"failed with exit code {run.process.returncode}")
        if not run.report.is_file():
            raise BakeError(f"ended without an error, but left no report in {run.report.parent}, so it baked elsewhere")
        self._check_has_bakers(read_json(run.report))

    def run(self, output: Path) -> EngineOutcome:
        """Have the program bake into a folder. If it succeeds, the warnings in its log are passed on to the user."""
        log = self._state_folder / "engine.log"
        failure = None
        try:
            with self._started(output, log, is_probe=False) as run:
                self._wait_for_success(run)
        except BakeError as error:
            failure = f"the engine's baker {self._program} {error}"

        lines = [line for line in log.read_text("utf-8", "replace").splitlines() if not _ROUTINE_LINE.match(line)]
        if failure is None:
            for line in lines:
                if "warning" in line.lower():
                    logging.getLogger("gpubake").warning("the engine's baker: %s", line)
        elif lines:
            failure = "\n  ".join([f"{failure}. From its log, {log}:", *lines[:_LOG_LINES_SHOWN]])
        return EngineOutcome(read_json(output / REPORT), failure)
