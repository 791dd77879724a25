"""Runs the engine's baker, which ignores requests to stop and has several ways to hang."""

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
from typing import Any, NamedTuple

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import digest_of
from gpubake.formats.coded_text import to_bytes
from gpubake.pipeline.disk import remove_all
from gpubake.pipeline.handover.arguments import engine_arguments
from gpubake.pipeline.handover.config import derive_config, engine_overrides
from gpubake.pipeline.request import Request
from gpubake.pipeline.roster import Duty
from gpubake.pipeline.state import read_json
from gpubake.pipeline.tree import Tree
from gpubake.project.model import Project
from gpubake.project.sources import REPORT

PATIENCE = 5.0
"""Seconds before a run is suspected of hanging for want of a baker, and that one may go on after its last words."""

_ROUTINE = re.compile(r"(Start|Apply |Version: |Set \S+ to |Bake |Baking of |Baking report |Delete outdated |$)")
_LINES_SHOWN = 100


# If gpubake is killed, the engine would go on writing beside the next bake. This waits for that, and stops it.
_KEEPER = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 9); list(map(os.remove, sys.argv[2:]))"


class Outcome(NamedTuple):
    failure: str | None
    report: dict[str, Any]


class _Run(NamedTuple):
    process: subprocess.Popen[bytes]
    report: Path
    log: Path

    def has_said_all(self) -> bool:
        """Its last act is its report, or the notice of a crash."""
        return self.report.exists() or b"FATAL ERROR" in self.log.read_bytes()


class Engine:
    def __init__(self, project: Project, request: Request, duties: list[Duty], tree: Tree, program: Path) -> None:
        self._project, self._request, self._duties, self._tree = project, request, duties, tree
        self._program = program

    @contextmanager
    def _started(self, output: Path, log: Path, probe: bool) -> Iterator[_Run]:
        """The derived config must lie beside the project's, since its paths start from there."""
        folder, output = self._project.path.parent.absolute(), output.absolute()
        config = folder / f".gpubake-{digest_of(os.fsencode(output))[:8]}.fomain"
        (output / REPORT).unlink(missing_ok=True)
        with ExitStack() as closing:
            scratch_files = [config]
            closing.callback(config.unlink, missing_ok=True)

            def keep_in_file(text: str) -> str:
                path = config.with_suffix(f".{len(scratch_files)}")
                scratch_files.append(path)
                closing.callback(path.unlink, missing_ok=True)
                path.write_bytes(to_bytes(text))
                return path.name

            reachable = output
            if "\\" in output.as_posix():  # in a name on POSIX. The engine would take it for a separator
                link = config.with_suffix(".output")
                scratch_files.append(link)
                closing.callback(link.unlink, missing_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(output.parent)  # not to the folder itself, which the engine may delete
                reachable = Path(link.name, output.name)
            overrides = engine_overrides(self._project, self._duties)
            command = [str(self._program), *engine_arguments(self._project, config, reachable, overrides, keep_in_file)]
            config.write_bytes(derive_config(self._project, self._duties, probe))
            file = closing.enter_context(log.open("wb"))
            try:
                process = subprocess.Popen(command, cwd=folder, stdin=DEVNULL, stdout=file, stderr=file)
            except OSError as error:
                raise ConfigError(f"the engine's baker {self._program} cannot be run: {error.strerror}") from None
            closing.callback(closing.enter_context(process).kill)
            keeper = [sys.executable, "-IS", "-c", _KEEPER, str(process.pid), *map(str, scratch_files)]
            closing.callback(closing.enter_context(subprocess.Popen(keeper, stdin=PIPE, stderr=DEVNULL)).kill)
            yield _Run(process, output / REPORT, log)

    def _ends_within(self, run: _Run, seconds: float, give_up: Callable[[], bool] = bool) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not give_up():
            self._request.check_cancel()
            with suppress(subprocess.TimeoutExpired):
                run.process.wait(0.1)
                return True
        return run.process.poll() is not None

    def _check_bakers(self, report: dict[str, Any]) -> None:
        """The engine passes over a name that it does not know. If that leaves a pack without a baker, it spins."""
        if known := {baker.get("name") for baker in report.get("bakers", ())}:
            lacking = {name for duty in self._duties for name in duty.handed} - known
            if lacking:
                raise BakeError(f"has no {' or '.join(sorted(lacking))} baker; check the name, and how it was built")

    def _probe(self) -> dict[str, Any]:
        output = self._tree.state / "probe"
        with self._started(output, self._tree.state / "probe.log", probe=True) as run:
            self._ends_within(run, PATIENCE, run.has_said_all)
            self._ends_within(run, 0.1)
        report = read_json(run.report)
        remove_all(str(output))
        return report

    def _wait(self, run: _Run) -> None:
        limit = self._request.engine_timeout
        ended = self._ends_within(run, min(PATIENCE, limit), run.has_said_all)
        if not ended and not run.has_said_all() and limit > PATIENCE:
            self._check_bakers(self._probe())
            ended = self._ends_within(run, limit - PATIENCE, run.has_said_all)
        if not ended and not run.has_said_all():
            raise BakeError(f"was stopped after {limit:g} s; --engine-timeout gives it longer")
        if not ended and not self._ends_within(run, PATIENCE):
            raise BakeError("hung at its end, and was stopped")
        if run.process.returncode:
            raise BakeError(f"failed with exit code {run.process.returncode}")
        if not run.report.is_file():
            raise BakeError(f"ended without an error, but left no report in {run.report.parent}, so it baked elsewhere")
        self._check_bakers(read_json(run.report))

    def run(self, stage: Path) -> Outcome:
        log, failure = self._tree.state / "engine.log", None
        try:
            with self._started(stage, log, probe=False) as run:
                self._wait(run)
        except BakeError as error:
            failure = f"the engine's baker {self._program} {error}"
        lines = [line for line in log.read_text("utf-8", "replace").splitlines() if not _ROUTINE.match(line)]
        if failure and lines:
            failure = "\n  ".join([f"{failure}. From its log, {log}:", *lines[:_LINES_SHOWN]])
        for line in () if failure else lines:
            if "warning" in line.lower():
                logging.getLogger("gpubake").warning("the engine's baker: %s", line)
        return Outcome(failure, read_json(stage / REPORT))
