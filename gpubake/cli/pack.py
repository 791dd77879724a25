"""`gpubake pack`: puts a finished bake into resource packs."""

import argparse
import time
from collections.abc import Sequence

from gpubake.cli.options import REPEATABLE, add_project_options, format_count, open_project, parse_project_arguments


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    description = "Puts a project's finished bake into the resource packs that one of the game's programs loads."
    parser = argparse.ArgumentParser("gpubake pack", description=description, allow_abbrev=False)
    parser.add_argument("--side", required=True, choices=("server", "client", "mapper"), help="the program")
    parser.add_argument("--to", metavar="DIR", help="the package's folder (default: beside the bake, as Baking-SIDE)")
    parser.add_argument("--build-hash", metavar="TEXT", help="refuse a bake that is not marked with this build hash")
    parser.add_argument(
        "--skip", **REPEATABLE, metavar="BAKER", help="accept that this baker has not run; may be repeated"
    )
    add_project_options(parser)
    return parse_project_arguments(parser, arguments)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. Raises `BakeError` if the bake is unfit to pack, or a pack cannot be written."""
    start_time = time.perf_counter()
    options = _parse_options(arguments)
    from gpubake.api import pack

    packs = pack(
        open_project(options),
        options.side,
        to=options.to,
        jobs=options.jobs,
        build_hash=options.build_hash,
        skip=options.skip,
    )

    if not options.quiet:
        for packed in packs:
            print(f"{packed.path}: {format_count(packed.files, 'file')}, {packed.content:,} bytes in {packed.size:,}")
        seconds = time.perf_counter() - start_time
        written_count = sum(packed.was_written for packed in packs)
        current = f"; {len(packs) - written_count} up to date" if written_count < len(packs) else ""
        print(f"Wrote and read back {format_count(written_count, 'pack')} in {seconds:.2f} s{current}.")
    return 0
