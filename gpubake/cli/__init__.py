"""The command line, one module a command. A command imports what it needs only after its arguments are read."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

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
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 130
    finally:
        log.removeHandler(handler)


def script() -> None:
    """`main` in a process of its own."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread a core for algebra that is unused
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Where Numba is loaded, to compile or for CUDA, its many objects make the collector's passes slow.
    gc.set_threshold(200_000)
    try:
        code = main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as in `gpubake --explain | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    gc.freeze()
    sys.exit(code)
