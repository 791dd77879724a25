"""`gpubake mesh-maps`: bakes a model's maps into a project, and lists them.

A project here is a folder that keeps its maps under `Assets`. A *painted* map is one that was changed by hand.

The modules that bake are imported late. They need NumPy, which `list` can do without, and which `bake` loads while a
GPU is already opening.
"""

import argparse
import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from gpubake.cli.options import REPEATABLE, add_device_option, format_count, positive_integer, printable
from gpubake.cli.progress import progress_bar
from gpubake.devices import start_early, usable_cores
from gpubake.errors import ConfigError
from gpubake.meshmaps.assets import stored_settings
from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.cost import estimate_cpu_seconds
from gpubake.meshmaps.settings import ALWAYS_BAKED_USAGES, CHOICES_BY_SETTING, USAGES, MeshMapSettings, parse_usage

_log = logging.getLogger("gpubake")


def run(arguments: Sequence[str]) -> int:
    """Run `gpubake mesh-maps` with the arguments that follow those words, and return the exit code."""
    options = _make_parser().parse_args(arguments)
    project = options.project or _default_project()
    if options.command == "bake":
        return _run_bake(options, project)
    return _run_list(options, project)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gpubake mesh-maps", description="Mesh maps, kept as a project's assets.")
    commands = parser.add_subparsers(dest="command", required=True)
    bake_parser = commands.add_parser("bake", allow_abbrev=False, help="bake a model's maps into Assets/MeshMaps")
    list_parser = commands.add_parser("list", allow_abbrev=False, help="print a line for each map in a project")
    for command in (bake_parser, list_parser):
        command.add_argument("--project", type=Path, metavar="DIR", help="the folder with Assets (default: this one)")

    _add_bake_options(bake_parser)
    _add_setting_options(bake_parser)

    list_parser.add_argument("--set", metavar="NAME", help="only this set")
    list_parser.add_argument("--usage", metavar="MAP", help="only this kind of map, such as ao")
    return parser


def _add_bake_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that hold for one bake only."""
    add = parser.add_argument
    add("low", type=Path, metavar="LOW", help="the mesh with the UVs: OBJ, FBX, glTF, GLB or PLY")
    add("--high", type=Path, metavar="HIGH", help="the detailed mesh, which may also be STL (default: LOW itself)")
    add("--cage", type=Path, metavar="FILE", help="a blown-up copy of LOW, from which the rays start")
    add("--mesh", **REPEATABLE, metavar="NAME", help="take only this mesh of LOW; may be repeated")
    add("--merge", action="store_true", help="one set for all meshes, which share an atlas (default: one each)")
    add("--name", help="the set's name (default: the mesh's)")
    add("--match-names", action="store_true", help="project x_low only on x_high")
    add("--udim", action="store_true", help="a set for each UDIM tile")
    add("--overwrite-painted", action="store_true", help="replace maps that were changed by hand; never saved")
    add_device_option(parser)
    add("--jobs", type=positive_integer, metavar="N", help="threads (default: one a core)")
    add("--quiet", action="store_true", help="print only warnings and errors")


def _add_setting_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of `MeshMapSettings`, under that field's name. One that is not given is None."""
    description = "What you give is saved as the project's, and is the default from then on. At first:"
    add = parser.add_argument_group("settings", description).add_argument
    defaults = MeshMapSettings()
    choices = CHOICES_BY_SETTING
    optional_usages = ", ".join(usage for usage in USAGES if usage not in ALWAYS_BAKED_USAGES)

    add("--resolution", type=int, metavar="N", help=f"texels a side ({defaults.resolution})")
    add("--samples", type=int, metavar="N", help=f"rays a texel for ao, bent and thickness ({defaults.samples})")
    add("--maps", type=_split_map_names, metavar="A,B", help=f"besides normal and height: {optional_usages} (all)")
    add("--gutter", type=int, metavar="N", help=f"texels of padding ({defaults.gutter})")
    add(
        "--search-radius",
        type=float,
        metavar="R",
        help=f"how far HIGH is looked for, in its diagonals ({defaults.search_radius})",
    )
    add(
        "--occlusion-radius",
        type=float,
        metavar="R",
        help=f"how far the rays go, likewise ({defaults.occlusion_radius})",
    )
    add("--space", choices=choices["space"], type=str.lower, help=f"of normal and bent ({defaults.space})")
    add("--green", choices=choices["green"], type=str.lower, help=f"up or down, in tangent space ({defaults.green})")
    add("--bits", choices=choices["bits"], type=int, help=f"a channel ({defaults.bits})")
    add("--supersampling", type=int, metavar="N", help=f"N by N samples a texel ({defaults.supersampling})")


def _split_map_names(text: str) -> Sequence[str]:
    """The names in the value of `--maps`, which is `all` or a list with commas. `MeshMapSettings` checks them."""
    if text.strip().lower() == "all":
        return USAGES
    return [name for name in text.split(",") if name.strip()]


def _default_project() -> Path:
    """The working folder; or, if that has no `Assets` but lies in one, the project that this `Assets` belongs to."""
    working_folder = Path.cwd()
    if not (working_folder / "Assets").is_dir():
        for folder in (working_folder, *working_folder.parents):
            if folder.name == "Assets":
                return folder.parent
    return Path()


def _run_bake(options: argparse.Namespace, project: Path) -> int:
    """Bake a model's maps, write them into the project together with any changed settings, and say what was done."""
    started = time.perf_counter()
    _log.setLevel(logging.WARNING if options.quiet else logging.INFO)

    project_settings = stored_settings.load_mesh_map_settings(project)
    settings = _override_settings(project_settings, options)
    _start_device_early(options, settings)
    baked = _bake_in_memory(options, settings, project)

    from gpubake.meshmaps.assets.write import write_mesh_maps

    written = write_mesh_maps(
        baked, project, overwrite_painted=options.overwrite_painted, save_settings=settings != project_settings
    )

    for warning in written.warnings:
        _log.warning("warning: %s", printable(warning))
    if not options.quiet:
        _print_maps(written.maps)
        if written.saved_settings:
            print(f"Saved the settings in {project / stored_settings.PATH}; later bakes use them.")
        map_count = format_count(len(written.maps), "map")
        seconds = time.perf_counter() - started
        print(f"Baked {map_count} of {settings.resolution} px in {seconds:.2f} s on {baked.device}.")
    return 0


def _override_settings(settings: MeshMapSettings, options: argparse.Namespace) -> MeshMapSettings:
    """`settings`, with the values that the command line gives. Raises `ConfigError` for one that is not allowed."""
    values = {field.name: getattr(options, field.name) for field in dataclasses.fields(MeshMapSettings)}
    given_values = {name: value for name, value in values.items() if value is not None}
    return dataclasses.replace(settings, **given_values)


def _start_device_early(options: argparse.Namespace, settings: MeshMapSettings) -> None:
    """If the bake is going to take a GPU, have the card opened in the background."""
    is_projected = options.high is not None or options.match_names
    cpu_seconds = estimate_cpu_seconds(settings, is_projected, thread_count=options.jobs or usable_cores())
    start_early(options.device, "mesh maps", cpu_seconds)


def _bake_in_memory(options: argparse.Namespace, settings: MeshMapSettings, project: Path) -> BakedMeshMaps:
    """Bake the maps, with a progress bar. If the project would refuse them, raise before any ray is cast."""
    from gpubake.mesh_map_bake import MeshMapBake
    from gpubake.meshmaps.assets.plan import AssetPlan
    from gpubake.meshmaps.plan import MeshMapRequest

    with progress_bar(" rows", options.quiet) as progress:
        request = MeshMapRequest(
            options.low,
            options.high,
            settings,
            cage=options.cage,
            meshes=options.mesh,
            merge=options.merge,
            name=options.name,
            match_names=options.match_names,
            udim=options.udim,
            device=options.device,
            jobs=options.jobs,
            progress=progress,
        )
        bake = MeshMapBake(request)
        # The plan is thrown away. Making it runs the project's guards, such as the one for painted maps.
        AssetPlan(bake.outline, project, options.overwrite_painted, save_settings=False)
        return bake.run()


def _run_list(options: argparse.Namespace, project: Path) -> int:
    """Print the project's maps that match `--set` and `--usage`. If none does, say why and return 1."""
    usage = None if options.usage is None else parse_usage(options.usage)
    if not project.is_dir():
        raise ConfigError(f"the project {project} is not a folder")

    all_maps = MeshMapLibrary(project).maps
    if not all_maps:
        _log.error("There are no mesh maps under %s.", project / "Assets")
        return 1

    maps_of_set = [asset for asset in all_maps if options.set is None or asset.set == options.set]
    if not maps_of_set:
        set_names = dict.fromkeys(printable(asset.set) for asset in all_maps)
        _log.error("There is no set called %r. The sets are: %s.", options.set, ", ".join(set_names))
        return 1

    matching_maps = [asset for asset in maps_of_set if usage is None or asset.usage == usage]
    if not matching_maps:
        _log.error("The %s map was not baked%s.", usage, f" for {options.set}" if options.set else "")
        return 1

    _print_maps(matching_maps)
    return 0


def _print_maps(assets: Sequence[MeshMapAsset]) -> None:
    """Print a line for each map. Where a map has a scale, its samples from 0 to 1 stand for -scale to +scale."""
    for asset in assets:
        columns = [printable(asset.set), asset.usage, asset.guid, printable(asset.path)]
        if asset.scale > 0:
            columns.append(f"scale={asset.scale}")
        print(*columns, sep="  ")
