"""`gpubake atlas`: packs a folder of images into texture pages, with a mesh for each frame."""

import argparse
import logging
import re
import time
from collections.abc import Sequence

from gpubake.atlas.make import make_atlas
from gpubake.atlas.settings import FORMATS, AtlasSettings, SheetGrid
from gpubake.cli.options import REPEATABLE, add_device_option, format_count, positive_integer

_DEFAULTS = AtlasSettings()


def _grid(text: str) -> SheetGrid:
    """The argparse `type` of `--grid`."""
    pattern, _, cell = text.rpartition("=")
    match = re.fullmatch(r"(\d+)[xX](\d+)(?:\+(\d+))?", cell)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 32x32, 32x32+1 or 'tiles/*.png=32x32'")
    return SheetGrid(int(match[1]), int(match[2]), int(match[3] or 0), pattern or "**")


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    description = "Packs a folder of images into texture pages for any engine, with a mesh for each frame."
    parser = argparse.ArgumentParser("gpubake atlas", description=description, allow_abbrev=False)
    add = parser.add_argument

    def add_number(name: str, meaning: str, kind: type = int) -> None:
        default = getattr(_DEFAULTS, name.replace("-", "_"))
        add(f"--{name}", type=kind, default=default, metavar="N", help=f"{meaning} (default: {default:g})")

    add("folder", metavar="FOLDER", help="the images, with those in its subfolders")
    add("--output", required=True, metavar="DIR", help="the folder for atlas-0.png, atlas-0.json and so on")
    add("--format", **REPEATABLE, choices=FORMATS, help="also write this; may be repeated. JSON is always written")
    add_number("max-size", "the longest side of a page, in pixels")
    add("--power-of-two", action="store_true", help="make each side of a page a power of two")
    add_number("padding", "pixels between two sprites")
    add_number("extrude", "repeat the pixels at each sprite's edge so often")
    add("--interlock", action="store_true", help="let rectangles overlap; only for renderers that draw the meshes")
    add(
        "--grid", **REPEATABLE, type=_grid, metavar="[PATTERN=]WxH[+GAP]", help="cut sheets into cells; may be repeated"
    )
    add_number("alpha-threshold", "a pixel with more alpha is visible")
    add_number("max-triangles", "the most triangles in a mesh")
    add_number("area-savings-weight", "how many triangles a sprite's whole area is worth", float)
    add_device_option(parser)
    add("--jobs", type=positive_integer, metavar="N", help="threads (default: one a core, up to 12)")
    add("--quiet", action="store_true", help="print only warnings and errors")
    return parser.parse_args(arguments)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. A failure is raised as `BakeError` or `ConfigError`."""
    start_time = time.perf_counter()
    options = _parse_options(arguments)
    if options.quiet:
        logging.getLogger("gpubake").setLevel(logging.WARNING)

    settings = AtlasSettings(
        max_size=options.max_size,
        power_of_two=options.power_of_two,
        padding=options.padding,
        extrude=options.extrude,
        interlock=options.interlock,
        formats=options.format,
        grids=options.grid,
        alpha_threshold=options.alpha_threshold,
        max_triangles=options.max_triangles,
        area_savings_weight=options.area_savings_weight,
    )
    atlas = make_atlas(options.folder, options.output, settings, device=options.device, jobs=options.jobs)

    if not options.quiet:
        for page in atlas.pages:
            print(f"{page.path}: {page.width} x {page.height}")
        frames = f"{format_count(atlas.frame_count, 'frame')} ({atlas.picture_count:,} distinct)"
        content = f"{frames} and {format_count(atlas.animation_count, 'animation')}"
        outcome = (
            f"Wrote {format_count(len(atlas.written), 'file')}" if atlas.written or atlas.removed else "Up to date"
        )
        if atlas.removed:
            outcome += f" and removed {len(atlas.removed):,}"
        seconds = time.perf_counter() - start_time
        print(f"{content} on {format_count(len(atlas.pages), 'page')}. {outcome}, in {seconds:.2f} s.")
    return 0
