"""`gpubake pack`: puts a baked tree into resource packs."""

import argparse
import time
from collections.abc import Sequence

from gpubake.cli.options import MANY, add_project_options, counted, open_project, parse


def run(arguments: Sequence[str]) -> int:
    started = time.perf_counter()
    description = "Puts a project's finished bake into the resource packs that one of the game's programs loads."
    parser = argparse.ArgumentParser("gpubake pack", description=description, allow_abbrev=False)
    parser.add_argument("--side", required=True, choices=("server", "client", "mapper"), help="the program")
    parser.add_argument("--to", metavar="DIR", help="the package's folder (default: beside the bake, as Baking-SIDE)")
    parser.add_argument("--build-hash", metavar="TEXT", help="refuse a bake that is not marked with this build hash")
    parser.add_argument("--skip", **MANY, metavar="BAKER", help="accept that this baker has not run; may be repeated")
    add_project_options(parser)
    options = parse(parser, arguments)
    from gpubake.api import pack

    chosen = {name: getattr(options, name) for name in ("to", "jobs", "build_hash", "skip")}
    packs = pack(open_project(options), options.side, **chosen)
    if not options.quiet:
        for path, files, content, size in packs:
            print(f"{path}: {counted(files, 'file')}, {content:,} bytes in {size:,}")
        print(f"Wrote and read back {counted(len(packs), 'pack')} in {time.perf_counter() - started:.2f} s.")
    return 0
