"""`gpubake preview`: writes one HTML page that shows a bake."""

import argparse
import time
from collections.abc import Sequence

from gpubake.cli.options import add_device_option, add_project_options, open_project, parse


def run(arguments: Sequence[str]) -> int:
    started = time.perf_counter()
    description = "Writes one HTML page of a bake: its sprites and their meshes, its report, and the mesh maps."
    parser = argparse.ArgumentParser("gpubake preview", description=description, allow_abbrev=False)
    parser.add_argument("--to", metavar="FILE", help="the page (default: beside the bake, as Baking-preview.html)")
    parser.add_argument("--mesh-maps", metavar="DIR", help="the folder that has Assets (default: the project's)")
    add_project_options(parser)
    add_device_option(parser)
    options = parse(parser, arguments)
    from gpubake.api import preview

    chosen = {name: getattr(options, name) for name in ("to", "mesh_maps", "device", "jobs")}
    path = preview(open_project(options), **chosen)
    if not options.quiet:
        print(f"Wrote {path}, of {path.stat().st_size / 1e6:.1f} MB, in {time.perf_counter() - started:.2f} s.")
    return 0
