"""The entry points of the command line. They choose the command, and turn the way it ends into an exit code."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from gpubake.errors import BakeError, ConfigError
from gpubake.workers.tuning import tune_process

_NAMED_COMMANDS = (
    "atlas",
    "cache",
    "devices",
    "init",
    "inspect",
    "mesh-maps",
    "pack",
    "prebake",
    "preview",
    "trust",
    "verify",
)

_EXIT_FAILED = 1
_EXIT_WRONG_USAGE = 2
_EXIT_INTERRUPTED = 130  # 128 + SIGINT, as a shell reports Ctrl-C


def _run_command(arguments: Sequence[str]) -> int:
    """Run the command that the first argument names, or else bake. Only that command's module is imported."""
    module_name = "bake"
    if arguments and arguments[0] in _NAMED_COMMANDS:
        module_name = arguments[0].replace("-", "_")
        arguments = arguments[1:]
    return int(import_module(f"gpubake.cli.{module_name}").run(list(arguments)))


def main(arguments: Sequence[str]) -> int:
    """Run a command line, given without the program's name. Notices, warnings and errors go to standard error.

    Returns the exit code: 0 done, 1 content failed, 2 wrong usage, configuration or device, 130 interrupted. For
    `--help`, `--version` and arguments that cannot be parsed, argparse raises `SystemExit`.
    """
    log = logging.getLogger("gpubake")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return _run_command(arguments)
    except BakeError as error:
        log.error("error: %s", error)
        return _EXIT_FAILED
    except ConfigError as error:
        log.error("error: %s", error)
        return _EXIT_WRONG_USAGE
    except MemoryError:
        log.error("error: there is not enough memory; close other programs, or try fewer --jobs or a smaller job")
        return _EXIT_FAILED
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return _EXIT_INTERRUPTED
    finally:
        log.removeHandler(handler)


class _GuardedStream(io.TextIOWrapper):
    """Standard output or error that never raises, since a closed pipe or a full disk must not stop a bake.

    The first failure is kept in `error`, and all text from then on is dropped.
    """

    error: OSError | None = None

    def write(self, text: str) -> int:
        """Write the text if the stream still works. It counts as written either way."""
        if not self.error:
            try:
                super().write(text)
            except OSError as error:
                self._give_up(error)
        return len(text)

    def flush(self) -> None:
        """Flush the stream, and note a failure in place of raising it."""
        try:
            super().flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.error = error
        # What is still buffered goes to the null device, or Python would fail on it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())


def _guard(stream: TextIO | None) -> _GuardedStream:
    """Wrap a standard stream, so that neither a failure nor a character that its encoding lacks raises an error."""
    if not isinstance(stream, io.TextIOWrapper):  # it was closed before the process started
        return _GuardedStream(io.FileIO(os.devnull, "w"), encoding="utf-8", errors="backslashreplace")
    return _GuardedStream(
        stream.buffer,
        encoding=stream.encoding,
        errors="backslashreplace",
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


def script() -> None:
    """The program `gpubake`: run `main` on the process's arguments, and exit.

    Unlike `main`, it changes the whole process: the standard streams, a signal handler and the handling of memory.
    """
    tune_process()
    stdout = _guard(sys.stdout)
    sys.stdout = stdout
    sys.stderr = _guard(sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` ends a bake as cleanly as Ctrl-C

    exit_code: int | str | None
    try:
        exit_code = main(sys.argv[1:])
    except SystemExit as argparse_exit:
        exit_code = argparse_exit.code
    except KeyboardInterrupt:  # in the moments before `main` has begun, or after it has ended
        exit_code = _EXIT_INTERRUPTED
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    stdout.flush()
    if stdout.error:
        exit_code = exit_code or _EXIT_FAILED
        if not isinstance(stdout.error, BrokenPipeError):  # `gpubake --explain | head` deserves no message
            print(f"error: standard output cannot be written: {stdout.error.strerror}", file=sys.stderr)

    gc.freeze()  # spares the collector's passes over every object as Python exits
    sys.exit(exit_code or 0)
