"""Compares a bake with the one that made a set before, so that nothing of that one is dropped in silence."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubake.errors import BakeError
from gpubake.meshmaps.assets.library import ScannedMap, stored_recipe_of
from gpubake.meshmaps.assets.stored_recipe import stored_path
from gpubake.meshmaps.recipe import MeshMapRecipe

_REMEMBERED_OPTIONS = ("udim", "uv_set", "ids", "occluders", "ground", "match_names")


class HighMeshLeftOut(BakeError):
    """A bake without a high mesh would replace sets that were baked from one.

    `recipe` is that of those sets if all of them have the same high meshes and cage, and else None.
    """

    def __init__(self, message: str, recipe: MeshMapRecipe | None) -> None:
        super().__init__(message)
        self.recipe = recipe


def _earlier_recipe(maps: Sequence[ScannedMap], project: Path) -> MeshMapRecipe | None:
    """The recipe of a set's first map, or None if that has none that can be read."""
    try:
        return stored_recipe_of(maps[0], project) if maps else None
    except BakeError:
        return None


def check_high_mesh_is_kept(
    recipe: MeshMapRecipe, maps_by_set: Mapping[str, Sequence[ScannedMap]], project: Path
) -> None:
    """Raise `HighMeshLeftOut` if the recipe has no high mesh, but one of the sets that it replaces had."""
    if recipe.is_projected:
        return
    earlier_recipes = {name: _earlier_recipe(maps, project) for name, maps in maps_by_set.items() if maps}
    projected_sets = []
    for name, earlier in earlier_recipes.items():
        # Without a recipe, the height map tells: that of a mesh which was baked from itself is flat.
        has_heights = any(scanned.asset.usage == "height" and scanned.asset.scale for scanned in maps_by_set[name])
        was_projected = earlier.is_projected if earlier else has_heights
        if was_projected:
            projected_sets.append(name)
    if not projected_sets:
        return

    sources = {earlier and (earlier.high, earlier.cage, earlier.match_names) for earlier in earlier_recipes.values()}
    common_recipe = earlier_recipes[projected_sets[0]] if len(sources) == 1 else None
    raise HighMeshLeftOut(
        f"{recipe.low}: the set {projected_sets[0]} was baked from a high mesh, whose detail this bake would lose. "
        "Nothing was written; give --high, or --no-high to bake the mesh from itself",
        common_recipe,
    )


def dropped_option_warnings(
    recipe: MeshMapRecipe, set_name: str, maps: Sequence[ScannedMap], project: Path
) -> list[str]:
    """A warning if the set's last bake had files or options that `recipe` lacks."""
    earlier = _earlier_recipe(maps, project)
    if earlier is None:
        return []

    dropped = []
    if len(recipe.high) < len(earlier.high):
        kept_paths = {stored_path(path, project) for path in recipe.high}
        earlier_paths = [stored_path(path, project) for path in earlier.high]
        dropped += [f"--high {path}" for path in earlier_paths if path not in kept_paths]
    if earlier.cage and not recipe.cage:
        dropped.append(f"--cage {stored_path(earlier.cage, project)}")
    for name in _REMEMBERED_OPTIONS:
        value = getattr(earlier, name)
        default = MeshMapRecipe._field_defaults[name]
        if value != default and getattr(recipe, name) == default:
            option = f"--{name.replace('_', '-')}"
            dropped.append(option if value is True else f"{option} {value}")
    return [f"the set {set_name} was last baked with {' '.join(dropped)}, and now is without"] if dropped else []
