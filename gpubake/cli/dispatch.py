"""The command line, one module a command. A command imports what it needs only after its arguments are read."""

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

_COMMANDS = ("devices", "inspect", "mesh-maps", "pack", "preview", "verify")  # besides baking, which has no name


def main(arguments: Sequence[str]) -> int:
    """Exit codes: 0 done, 1 content failed, 2 wrong usage, configuration or device, 130 interrupted."""
    log, handler = logging.getLogger("gpubake"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        name, *rest = arguments if arguments and arguments[0] in _COMMANDS else ("bake", *arguments)
        return int(import_module(f"gpubake.cli.{name.replace('-', '_')}").run(rest))
    except (BakeError, ConfigError) as error:
        log.error("error: %s", error)
        return 2 if isinstance(error, ConfigError) else 1
    except MemoryError:
        log.error("error: there is not enough memory; close other programs, or try fewer --jobs or a smaller job")
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 130
    finally:
        log.removeHandler(handler)


class _Console(io.TextIOWrapper):
    """Standard output or error, whose failure must not stop a bake or hide how it ended. It drops what is left."""

    error: OSError | None = None

    def write(self, text: str) -> int:
        try:
            return len(text) if self.error else super().write(text)
        except OSError as error:
            self._give_up(error)
            return len(text)

    def flush(self) -> None:
        try:
            super().flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.error = error
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())


def _guarded(stream: TextIO | None) -> _Console:
    if not isinstance(stream, io.TextIOWrapper):  # it was closed before the start
        return _Console(io.FileIO(os.devnull, "w"), "utf-8", "backslashreplace")
    encoding, by_line, at_once = stream.encoding, stream.line_buffering, stream.write_through
    return _Console(stream.buffer, encoding, "backslashreplace", line_buffering=by_line, write_through=at_once)


def script() -> None:
    """`main` in a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread a core for algebra that is unused
    sys.stdout = output = _guarded(sys.stdout)
    sys.stderr = _guarded(sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Where Numba is loaded, to compile or for CUDA, its many objects make the collector's passes slow.
    gc.set_threshold(200_000)
    try:
        code: int | str | None = main(sys.argv[1:])
    except SystemExit as end:  # from argparse
        code = end.code
    except KeyboardInterrupt:  # in the moments before `main` has begun, or after it has ended
        code = 130
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    output.flush()
    if output.error and not isinstance(output.error, BrokenPipeError):  # which is as in `gpubake --explain | head`
        print(f"error: standard output cannot be written: {output.error.strerror}", file=sys.stderr)
    gc.freeze()
    sys.exit(code or int(output.error is not None))
