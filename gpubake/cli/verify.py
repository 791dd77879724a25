"""`gpubake verify`: checks a baked tree against its sources."""

import argparse
import logging
import time
from collections.abc import Sequence

from gpubake.cli.options import add_device_option, add_project_options, counted, open_project, parse


def run(arguments: Sequence[str]) -> int:
    started, log = time.perf_counter(), logging.getLogger("gpubake")
    description = (
        "Decodes every file of a bake strictly, and checks every sprite's mesh against its source. "
        "Where CUDA can be used, it also checks that both devices give the tree's bytes. Give the options of the bake."
    )
    parser = argparse.ArgumentParser("gpubake verify", description=description, allow_abbrev=False)
    add_project_options(parser)
    add_device_option(parser)
    options = parse(parser, arguments)
    from gpubake.api import verify

    result = verify(open_project(options), device=options.device, jobs=options.jobs)
    for fault in result.faults:
        log.error("error: %s", fault)
    if not options.quiet:
        print(
            f"Checked {counted(result.files, 'file')} in {time.perf_counter() - started:.2f} s: decoded "
            f"{result.decoded:,}, and compared {counted(result.frames, 'frame')} with their sources."
        )
        both = f"Baked {counted(result.rebaked, 'file')} again on {result.devices}."
        print(both if result.rebaked else f"Devices were not compared: {result.devices}.")
    if result.faults:
        log.error(
            "The tree is not sound: %s. `gpubake --force` bakes all of it again.", counted(len(result.faults), "fault")
        )
    return 1 if result.faults else 0
