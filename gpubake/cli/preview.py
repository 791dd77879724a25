"""`gpubake preview`: writes one HTML page that shows a bake."""

import argparse
import time
from collections.abc import Sequence

from gpubake.cli.options import add_device_option, add_project_options, open_project, parse_project_arguments


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    description = "Writes one HTML page of a bake: its sprites and their meshes, its report, and the mesh maps."
    description += " Given the output folder of `gpubake atlas`, it shows that atlas."
    parser = argparse.ArgumentParser("gpubake preview", description=description, allow_abbrev=False)
    parser.add_argument("--to", metavar="FILE", help="the page (default: beside the bake, as Baking-preview.html)")
    parser.add_argument("--mesh-maps", metavar="DIR", help="the folder that has Assets (default: the project's)")
    add_project_options(parser)
    add_device_option(parser)
    return parse_project_arguments(parser, arguments)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. A failure is raised as `BakeError` or `ConfigError`."""
    start_time = time.perf_counter()
    options = _parse_options(arguments)
    from gpubake.api import preview

    page_path = preview(
        open_project(options), to=options.to, mesh_maps=options.mesh_maps, device=options.device, jobs=options.jobs
    )

    if not options.quiet:
        megabytes = page_path.stat().st_size / 1e6
        seconds = time.perf_counter() - start_time
        print(f"Wrote {page_path}, of {megabytes:.1f} MB, in {seconds:.2f} s.")
    return 0
