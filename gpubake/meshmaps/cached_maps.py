"""Keeps the files of a mesh-map bake in the shared cache. An entry has all maps of one plan."""

import dataclasses
import sys
from platform import machine

from gpubake.cache.shared import MALFORMED_ENTRY, SharedCache, make_key
from gpubake.libraries import version_of
from gpubake.meshmaps.baked import FROM_CACHE, BakedMeshMaps
from gpubake.meshmaps.recipe import baker_identity

_LIBRARIES = (
    "numpy",
    "numba",
    "llvmlite",
    "PIL",
    "deflate",
    "ufbx",
    "trimesh",
    "DracoPy",
    "meshopt",
    "tifffile",
    "OpenEXR",
)


def _key_of(outline: BakedMeshMaps) -> str:
    """A digest of all that decides the maps of a plan. Of the files' paths, only their names count, which name sets."""
    recipe = outline.recipe
    options = recipe._asdict() | {
        "low": recipe.low.name,
        "high": [(path.name, outline.files.get(path)) for path in recipe.high],
        "cage": recipe.cage and outline.files[recipe.cage],
        "settings": dataclasses.asdict(recipe.settings),
    }
    # ufbx fuses multiplications and additions on some processors, which shows in an FBX's transforms.
    platform = [sys.platform, machine()] if any(path.suffix.lower() == ".fbx" for path in outline.files) else None
    wanted_maps = [(mesh_map.mesh, mesh_map.tile, mesh_map.usage) for mesh_map in outline.maps]
    versions = [baker_identity(), *map(version_of, _LIBRARIES)]
    return make_key("mesh maps", versions, platform, options, list(outline.files.values()), wanted_maps)


def fetch_maps(cache: SharedCache, outline: BakedMeshMaps) -> BakedMeshMaps | None:
    """The result of the plan with this `MeshMapPlan.outline`, if the cache has it."""
    entry = cache.get(_key_of(outline))
    if entry is None:
        return None
    try:
        # An entry names its maps by their places in the outline, so it can name no other file.
        maps = [
            outline.maps[index]._replace(data=bytes(content), scale=float(scale), depth=float(depth))
            for (index, scale, depth), content in zip(entry.fields["maps"], entry.contents(), strict=True)
        ]
        warnings_by_set = {name: list(map(str, warnings)) for name, warnings in entry.fields["warnings"].items()}
    except MALFORMED_ENTRY:
        cache.note_damage()
        return None
    return outline._replace(maps=maps, warnings_by_set=warnings_by_set, device=FROM_CACHE)


def store_maps(cache: SharedCache, outline: BakedMeshMaps, baked: BakedMeshMaps) -> None:
    """Store the result of the plan with this `MeshMapPlan.outline`. An empty UDIM tile has no maps in it."""
    index_by_name = {(one.mesh, one.tile, one.usage): index for index, one in enumerate(outline.maps)}
    fields = {
        "maps": [(index_by_name[one.mesh, one.tile, one.usage], one.scale, one.depth) for one in baked.maps],
        "warnings": baked.warnings_by_set,
    }
    cache.put(_key_of(outline), fields, [one.data for one in baked.maps])
