"""`gpubake verify`: checks a finished bake against its sources."""

import argparse
import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpubake.cli.options import (
    add_device_option,
    add_project_options,
    format_count,
    open_project,
    parse_project_arguments,
)

if TYPE_CHECKING:
    from gpubake.verification.tree import Verified

_log = logging.getLogger("gpubake")

_DESCRIPTION = (
    "Decodes every file of a bake strictly, and checks every sprite's mesh against its source. "
    "Where CUDA can be used, it also checks that both devices give the tree's bytes. Give the options of the bake."
)


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpubake verify", description=_DESCRIPTION, allow_abbrev=False)
    add_project_options(parser)
    add_device_option(parser)
    return parse_project_arguments(parser, arguments)


def _print_summary(result: "Verified", seconds: float) -> None:
    """Say how much was checked, and whether the devices were compared."""
    print(
        f"Checked {format_count(result.files, 'file')} in {seconds:.2f} s: decoded {result.decoded:,}, "
        f"and compared {format_count(result.frames, 'frame')} with their sources."
    )
    if result.rebaked:
        print(f"Baked {format_count(result.rebaked, 'file')} again on {result.devices}.")
    else:
        print(f"Devices were not compared: {result.devices}.")  # `devices` then says why there was only one


def run(arguments: Sequence[str]) -> int:
    """Run the command. Returns 1 if any output has a fault, and else 0.

    Raises `BakeError` if the bake is unfinished or out of date.
    """
    start_time = time.perf_counter()
    options = _parse_options(arguments)
    from gpubake.api import verify

    result = verify(open_project(options), device=options.device, jobs=options.jobs)

    for fault in result.faults:
        _log.error("error: %s", fault)
    if not options.quiet:
        _print_summary(result, time.perf_counter() - start_time)
    if result.faults:
        fault_count = format_count(len(result.faults), "fault")
        _log.error("The tree is not sound: %s. `gpubake --force` bakes all of it again.", fault_count)
        return 1
    return 0
