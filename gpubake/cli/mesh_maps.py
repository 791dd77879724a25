"""`gpubake mesh-maps`: bakes a model's maps into a project, bakes stale ones again, lists them, and opens the panel.

A project here is a folder that keeps its maps under `Assets`. A *painted* map is one that was changed by hand.

The modules that bake are imported late. They need NumPy, which `list` can do without, and which `bake` loads while a
GPU is already opening.
"""

import argparse
import dataclasses
import logging
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from threading import Thread
from typing import NoReturn

from gpubake.cli.cache_options import chosen_cache
from gpubake.cli.mesh_map_options import given_settings, make_parser
from gpubake.cli.options import format_count, printable
from gpubake.cli.progress import progress_bar
from gpubake.devices import start_early, usable_cores
from gpubake.errors import BakeError, ConfigError
from gpubake.meshmaps.assets import stored_settings
from gpubake.meshmaps.assets.earlier_bake import HighMeshLeftOut
from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
from gpubake.meshmaps.assets.plan import AssetPlan, WriteOptions
from gpubake.meshmaps.assets.stored_recipe import stored_path
from gpubake.meshmaps.assets.write import save_mesh_map_settings, write_mesh_maps
from gpubake.meshmaps.baked import FROM_CACHE, BakedMeshMaps
from gpubake.meshmaps.cost import estimate_cpu_seconds
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import MeshMapSettings, parse_usage
from gpubake.project.options import read_options

_log = logging.getLogger("gpubake")


def run(arguments: Sequence[str]) -> int:
    """Run `gpubake mesh-maps` with the arguments that follow those words, and return the exit code."""
    options = make_parser().parse_args(arguments)
    runners = {
        "bake": _run_bake,
        "rebake": _run_rebake,
        "list": _run_list,
        "settings": _run_settings,
        "panel": _run_panel,
    }
    return runners[options.command](options, options.project or _default_project())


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
    settings = dataclasses.replace(project_settings, **given_settings(options))
    baked = _bake_in_memory(options, _make_recipe(options, settings), project)
    written = write_mesh_maps(
        baked,
        project,
        overwrite_painted=options.overwrite_painted,
        save_settings=settings != project_settings,
        drop_high=options.no_high,
    )

    for warning in written.warnings:
        _log.warning("warning: %s", printable(warning))
    if not options.quiet:
        _print_maps(written.maps)
        if written.saved_settings:
            print(f"Saved the settings in {project / stored_settings.PATH}; later bakes use them.")
        map_count = format_count(len(written.maps), "map")
        seconds = time.perf_counter() - started
        size = f"{settings.resolution} x {settings.resolution_y}" if settings.resolution_y else settings.resolution
        place = "from" if baked.device == FROM_CACHE else "on"
        print(f"Baked {map_count} of {size} px in {seconds:.2f} s {place} {baked.device}.")
    return 0


def _make_recipe(options: argparse.Namespace, settings: MeshMapSettings) -> MeshMapRecipe:
    return MeshMapRecipe(
        low=options.low,
        high=tuple(options.high),
        settings=settings,
        cage=options.cage,
        meshes=tuple(options.mesh),
        merge=options.merge,
        name=options.name,
        match_names=options.match_names,
        udim=options.udim,
        uv_set=options.uv_set,
        sets=options.sets,
        ids=options.ids,
        occluders=options.occluders,
        ground=options.ground,
    )


def _with_earlier_high_mesh(recipe: MeshMapRecipe, refusal: HighMeshLeftOut) -> MeshMapRecipe:
    """The recipe with the high meshes and the cage that its sets remember. Raises the refusal if they remember none."""
    earlier = refusal.recipe
    if earlier is None:
        raise refusal
    for path in earlier.high:
        if not path.is_file():
            raise BakeError(f"{path}: the set's high mesh is missing; give --high, or --no-high to bake without one")

    arguments = [f"--high {path}" for path in earlier.high]
    if earlier.cage:
        arguments.append(f"--cage {earlier.cage}")
    if earlier.match_names:
        arguments.append("--match-names")
    _log.info("Baking with %s, as the last time. To do without, give --no-high.", printable(" ".join(arguments)))
    return recipe._replace(high=earlier.high, cage=earlier.cage, match_names=earlier.match_names)


def _bake_in_memory(options: argparse.Namespace, recipe: MeshMapRecipe, project: Path) -> BakedMeshMaps:
    """Bake the maps, with a progress bar. If the project would refuse them, raise before any ray is cast."""
    cache = chosen_cache(options, read_options(project))
    cpu_seconds = estimate_cpu_seconds(recipe.settings, recipe.is_projected, options.jobs or usable_cores())
    start_early(options.device, "mesh maps", cpu_seconds)  # a card opens while NumPy is imported

    from gpubake.mesh_map_bake import fetch_or_bake, plan_bake
    from gpubake.meshmaps.local_bake import BakeControls

    with progress_bar(" rows", options.quiet) as progress:
        controls = BakeControls(options.device, options.jobs, progress)
        write_options = WriteOptions(options.overwrite_painted, drop_high=options.no_high)
        # Each plan of the assets is thrown away. Making it runs the project's guards, such as the one for painted maps.
        try:
            plan = plan_bake(recipe, controls)
            AssetPlan(plan.outline, project, write_options)
        except HighMeshLeftOut as refusal:
            plan = plan_bake(_with_earlier_high_mesh(recipe, refusal), controls)
            AssetPlan(plan.outline, project, write_options)
        return fetch_or_bake(plan, controls, cache or None)


def _run_rebake(options: argparse.Namespace, project: Path) -> int:
    """Bake the project's stale sets, and say why each was. Return 1 if any could not be baked."""
    from gpubake.mesh_map_rebake import rebake_mesh_maps

    started = time.perf_counter()
    _log.setLevel(logging.WARNING if options.quiet else logging.INFO)

    def print_reasons(set_name: str, reasons: Sequence[str]) -> None:
        if not options.quiet:
            print(printable(f"{set_name}: {'; '.join(reasons)}"), flush=True)

    result = rebake_mesh_maps(
        project,
        sets=options.sets,
        settings=given_settings(options),
        force=options.force,
        dry_run=options.dry_run,
        overwrite_painted=options.overwrite_painted,
        scheduler=options.scheduler,
        device=options.device,
        jobs=options.jobs,
        cache=chosen_cache(options, read_options(project)),
        on_start=print_reasons,
    )
    if options.dry_run:
        for set_name, reasons in result.baked.items():
            print_reasons(set_name, reasons)
    for set_name in result.without_recipe:
        message = "warning: %s has no recipe, and is left as it is; bake it once with `gpubake mesh-maps bake`"
        _log.warning(message, printable(set_name))
    for warning in result.warnings:
        _log.warning("warning: %s", printable(warning))
    for set_name, failure in result.failures.items():
        _log.error("error: %s", printable(f"the set {set_name}: {failure}"))

    if not options.quiet:
        baked_count = format_count(len(result.baked), "set")
        done = (
            f"Would bake {baked_count}"
            if options.dry_run
            else f"Baked {baked_count} in {time.perf_counter() - started:.2f} s"
        )
        failed = f", {len(result.failures):,} failed" if result.failures else ""
        print(f"{done}; {len(result.up_to_date):,} up to date{failed}.")
    return 1 if result.failures else 0


def _run_settings(options: argparse.Namespace, project: Path) -> int:
    """Save the given settings as the project's, and print all that it has."""
    changes = given_settings(options)
    settings = save_mesh_map_settings(project, **changes)
    if not options.quiet:
        for field in dataclasses.fields(settings):
            text = stored_settings.setting_text(settings, field.name)
            if field.name == "resolution" and settings.resolution_y:
                text += f"x{settings.resolution_y}"
            if field.name != "resolution_y":
                print(f"{field.name.replace('_', '-')}  {text}")
        if changes:
            print(f"Saved the settings in {project / stored_settings.PATH}; `rebake` applies them to every set.")
    return 0


def _run_panel(options: argparse.Namespace, project: Path) -> NoReturn:
    """Serve the panel until the user interrupts."""
    from gpubake.panel.server import serve_panel

    def announce(address: str) -> None:
        _log.info("The panel is at the address below. Ctrl-C closes it.")
        print(address, flush=True)
        if not options.no_browser:
            import webbrowser

            # Opening may not return before the browser ends.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve_panel(project, options.port, options.device, options.jobs, announce)


def _run_list(options: argparse.Namespace, project: Path) -> int:
    """Print the project's maps that match `--set` and `--usage`. If none does, say why and return 1."""
    usage = None if options.usage is None else parse_usage(options.usage)
    if not project.is_dir():
        raise ConfigError(f"the project {project} is not a folder")

    library = MeshMapLibrary(project)
    all_maps = library.maps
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

    for set_name, assets in groupby(matching_maps, key=lambda asset: asset.set):
        _print_maps(list(assets))
        if options.details:
            for line in _describe_last_bake(library, set_name, project):
                print(printable(f"  {line}"))
    return 0


def _describe_last_bake(library: MeshMapLibrary, set_name: str, project: Path) -> Iterator[str]:
    """Yield lines about the meshes and the warnings of a set's last bake."""
    try:
        recipe = library.recipe(set_name)
    except BakeError as error:
        yield str(error)
        return
    if recipe is None:
        yield "no recipe"
        return
    yield f"low: {stored_path(recipe.low, project)}"
    yield from (f"high: {stored_path(path, project)}" for path in recipe.high)
    if recipe.cage:
        yield f"cage: {stored_path(recipe.cage, project)}"
    yield from (f"warning: {warning}" for warning in library.warnings(set_name))


def _print_maps(assets: Sequence[MeshMapAsset]) -> None:
    """Print a line for each map. Where a map has a scale, its samples from 0 to 1 stand for -scale to +scale."""
    for asset in assets:
        columns = [printable(asset.set), asset.usage, asset.guid, printable(asset.path)]
        if asset.scale > 0:
            columns.append(f"scale={asset.scale}")
        print(*columns, sep="  ")
