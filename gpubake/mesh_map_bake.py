"""Bakes a model's mesh maps on the device that the caller names.

`meshmaps.local_bake` does the work on whichever device it is given. The choice is made here, outside that package,
because choosing a GPU can run the self-test, and the self-test bakes mesh maps itself.
"""

from contextlib import closing
from functools import partial
from pathlib import Path

from gpubake import devices
from gpubake.cache.options import CacheOptions
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.cost import estimate_cpu_seconds
from gpubake.meshmaps.local_bake import BakeControls, bake_plan
from gpubake.meshmaps.pairing import read_pairing
from gpubake.meshmaps.plan import MeshMapPlan
from gpubake.meshmaps.recipe import MeshMapRecipe

SUBJECT = "mesh maps"
"""What `devices` calls this kind of work."""


def plan_bake(recipe: MeshMapRecipe, controls: BakeControls, inside: Path | None = None) -> MeshMapPlan:
    """Read a bake's meshes, and find most of their faults. Raises `BakeError`, `ConfigError` or `Cancelled`.

    With `inside`, a file that lies outside that folder is refused.
    """
    recipe.check()
    devices.check_device(controls.device)
    controls.check_cancelled()
    # If even one tile (a unit square of UV space) is worth a GPU, the card can open while the meshes are read.
    cpu_seconds = estimate_cpu_seconds(recipe.settings, recipe.is_projected, controls.thread_count)
    devices.start_early(controls.device, SUBJECT, cpu_seconds)
    return MeshMapPlan(recipe, pairing=read_pairing(recipe, inside))


def fetch_or_bake(plan: MeshMapPlan, controls: BakeControls, options: CacheOptions | None) -> BakedMeshMaps:
    """Take a plan's maps from a cache, or else bake and store them. It raises what `run_bake` does."""
    if options is None:
        return run_bake(plan, controls)
    from gpubake.cache.shared import SharedCache
    from gpubake.meshmaps.cached_maps import fetch_maps, store_maps

    with closing(SharedCache(options)) as cache:
        baked = fetch_maps(cache, plan.outline)
        if baked is None:
            baked = run_bake(plan, controls)
            store_maps(cache, plan.outline, baked)
        return baked


def run_bake(plan: MeshMapPlan, controls: BakeControls) -> BakedMeshMaps:
    """Bake a plan's maps into files in memory. Raises `BakeError`, `DeviceError` or `Cancelled`."""
    recipe = plan.recipe
    cpu_seconds = estimate_cpu_seconds(recipe.settings, recipe.is_projected, controls.thread_count, len(plan.places))
    # If only all tiles together are worth a GPU, the card can still open while the meshes are prepared.
    devices.start_early(controls.device, SUBJECT, cpu_seconds)
    return bake_plan(plan, controls, partial(devices.run_on_device, controls.device, SUBJECT, cpu_seconds=cpu_seconds))
