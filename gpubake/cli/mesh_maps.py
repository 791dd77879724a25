"""`gpubake mesh-maps`: bakes a model's maps into a project, and lists them."""

import argparse
import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from gpubake.cli.options import MANY, add_device_option, counted, positive, printable
from gpubake.cli.progress import progress_bar
from gpubake.devices import start_early, usable_cores
from gpubake.errors import ConfigError
from gpubake.meshmaps.assets import stored_settings
from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
from gpubake.meshmaps.cost import cpu_seconds
from gpubake.meshmaps.settings import CHOICES, USAGES, MeshMapSettings, usage_of

_log = logging.getLogger("gpubake")


def _maps(text: str) -> Sequence[str]:
    return USAGES if text.strip().lower() == "all" else [name for name in text.split(",") if name.strip()]


def _add_settings(parser: argparse.ArgumentParser) -> None:
    title = "settings", "What you give is saved as the project's, and is the default from then on. At first:"
    add, first = parser.add_argument_group(*title).add_argument, MeshMapSettings()
    add("--resolution", type=int, metavar="N", help=f"texels a side ({first.resolution})")
    add("--samples", type=int, metavar="N", help=f"rays a texel for ao, bent and thickness ({first.samples})")
    add("--maps", type=_maps, metavar="A,B", help=f"besides normal and height: {', '.join(USAGES[2:])} (all)")
    add("--gutter", type=int, metavar="N", help=f"texels of padding ({first.gutter})")
    add(
        "--search-radius",
        type=float,
        metavar="R",
        help=f"how far HIGH is looked for, in its diagonals ({first.search_radius})",
    )
    add("--occlusion-radius", type=float, metavar="R", help=f"how far the rays go, likewise ({first.occlusion_radius})")
    add("--space", choices=CHOICES["space"], type=str.lower, help=f"of normal and bent ({first.space})")
    add("--green", choices=CHOICES["green"], type=str.lower, help=f"up or down, in tangent space ({first.green})")
    add("--bits", choices=CHOICES["bits"], type=int, help=f"a channel ({first.bits})")
    add("--supersampling", type=int, metavar="N", help=f"N by N samples a texel ({first.supersampling})")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gpubake mesh-maps", description="Mesh maps, kept as a project's assets.")
    commands = parser.add_subparsers(dest="command", required=True)
    baking = commands.add_parser("bake", allow_abbrev=False, help="bake a model's maps into Assets/MeshMaps")
    listing = commands.add_parser("list", allow_abbrev=False, help="print a line for each map in a project")
    for command in (baking, listing):
        command.add_argument("--project", type=Path, metavar="DIR", help="the folder with Assets (default: this one)")
    add = baking.add_argument
    add("low", type=Path, metavar="LOW", help="the mesh with the UVs: OBJ, FBX, glTF, GLB or PLY")
    add("--high", type=Path, metavar="HIGH", help="the detailed mesh, which may also be STL (default: LOW itself)")
    add("--cage", type=Path, metavar="FILE", help="a blown-up copy of LOW, from which the rays start")
    add("--mesh", **MANY, metavar="NAME", help="take only this mesh of LOW; may be repeated")
    add("--merge", action="store_true", help="one set for all meshes, which share an atlas (default: one each)")
    add("--name", help="the set's name (default: the mesh's)")
    add("--match-names", action="store_true", help="project x_low only on x_high")
    add("--udim", action="store_true", help="a set for each UDIM tile")
    add("--overwrite-painted", action="store_true", help="replace maps that were changed by hand; never saved")
    add_device_option(baking)
    add("--jobs", type=positive, metavar="N", help="threads (default: one a core)")
    add("--quiet", action="store_true", help="print only warnings and errors")
    _add_settings(baking)
    listing.add_argument("--set", metavar="NAME", help="only this set")
    listing.add_argument("--usage", metavar="MAP", help="only this kind of map, such as ao")
    return parser


def _project(given: Path | None) -> Path:
    """From inside a project's Assets, it is that project."""
    here = Path.cwd()
    if given is None and not (here / "Assets").is_dir():
        given = next((folder.parent for folder in (here, *here.parents) if folder.name == "Assets"), None)
    return given or Path()


def _show(assets: Sequence[MeshMapAsset]) -> None:
    for name, usage, guid, path, _, scale in assets:
        print(printable(name), usage, guid, printable(path), *[f"scale={scale}"] * (scale > 0), sep="  ")


def _bake(options: argparse.Namespace, project: Path) -> int:
    started = time.perf_counter()
    _log.setLevel(logging.WARNING if options.quiet else logging.INFO)
    given = {field.name: getattr(options, field.name) for field in dataclasses.fields(MeshMapSettings)}
    stored = stored_settings.load_mesh_map_settings(project)
    settings = dataclasses.replace(stored, **{name: value for name, value in given.items() if value is not None})
    is_projected = options.high is not None or options.match_names
    seconds = cpu_seconds(settings, is_projected, options.jobs or usable_cores())
    start_early(options.device, "mesh maps", seconds)  # before NumPy is imported
    from gpubake.mesh_map_bake import MeshMapBake
    from gpubake.meshmaps.assets.plan import AssetPlan
    from gpubake.meshmaps.assets.write import write_mesh_maps
    from gpubake.meshmaps.plan import MeshMapRequest

    passed = {
        name: getattr(options, name) for name in ("cage", "merge", "name", "match_names", "udim", "device", "jobs")
    }
    with progress_bar(" rows", options.quiet) as progress:
        bake = MeshMapBake(
            MeshMapRequest(options.low, options.high, settings, meshes=options.mesh, progress=progress, **passed)
        )
        AssetPlan(
            bake.outline, project, options.overwrite_painted, save_settings=False
        )  # refuses before the rays are cast
        baked = bake.run()
    written = write_mesh_maps(
        baked, project, overwrite_painted=options.overwrite_painted, save_settings=settings != stored
    )
    for warning in written.warnings:
        _log.warning("warning: %s", printable(warning))
    if not options.quiet:
        _show(written.maps)
        if written.saved_settings:
            print(f"Saved the settings in {project / stored_settings.PATH}; later bakes use them.")
        took = f"{time.perf_counter() - started:.2f} s"
        print(f"Baked {counted(len(written.maps), 'map')} of {settings.resolution} px in {took} on {baked.device}.")
    return 0


def _list(options: argparse.Namespace, project: Path) -> int:
    usage = None if options.usage is None else usage_of(options.usage)
    if not project.is_dir():
        raise ConfigError(f"the project {project} is not a folder")
    maps = MeshMapLibrary(project).maps
    in_set = [asset for asset in maps if options.set in (None, asset.set)]
    _show(found := [asset for asset in in_set if usage in (None, asset.usage)])
    if not maps:
        _log.error("There are no mesh maps under %s.", project / "Assets")
    elif not in_set:
        _log.error(
            "There is no set called %r. The sets are: %s.",
            options.set,
            ", ".join(dict.fromkeys(printable(a.set) for a in maps)),
        )
    elif not found:
        _log.error("The %s map was not baked%s.", usage, f" for {options.set}" if options.set else "")
    return int(not found)


def run(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    return (_bake if options.command == "bake" else _list)(options, _project(options.project))
