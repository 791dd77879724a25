"""Digests the meshes and settings that a map depends on, so that a later bake can tell whether the map is out of date.

A bake may leave out some usages. An older map of such a usage stays in the project as long as its digest is the same.
Settings that only make a map finer, such as the number of rays or bits, are left out of the digest on purpose.

The digests are stored in sidecars, as `meshMap.inputs`. Any change to the bytes that are hashed here makes every
existing map count as out of date.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_hexdigest

from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import USAGES

# These are hashed only where they differ from their defaults, so that the digests of stored maps stay the same.
_OCCLUSION_OPTIONS = ("occlusion_falloff", "occlusion_cone", "occluders", "ground")
_OPTIONS_BY_USAGE = {
    "ao": _OCCLUSION_OPTIONS,
    "bent": _OCCLUSION_OPTIONS,
    "curvature": ("shared_scale", "curvature_scale"),
    "thickness": ("shared_scale", "thickness_scale", "occluders"),
    "id": ("ids",),
}


def digest_inputs(pairing: Pairing, recipe: MeshMapRecipe) -> dict[str, str]:
    """A digest in hexadecimal for every usage, whether the recipe asks for it or not. `pairing` has its meshes."""
    hasher = xxh3_64()
    for array in _mesh_arrays(pairing):
        hasher.update(b"none" if array is None else np.ascontiguousarray(array).data)
    common_options = (recipe.settings.resolution, recipe.settings.search_radius, recipe.match_names, recipe.udim)
    hasher.update(repr(common_options).encode())
    common_digest = hasher.hexdigest()

    return {
        usage: xxh3_64_hexdigest(f"{common_digest}{_options_of_usage(usage, recipe)!r}".encode()) for usage in USAGES
    }


def _mesh_arrays(pairing: Pairing) -> Iterator[NDArray[Any] | None]:
    """Yield every array of the low meshes, the high meshes and the cage, or None in the place of a missing one."""
    for mesh in pairing.low + (pairing.high or []):
        yield from (mesh.points, mesh.triangles, mesh.materials, mesh.normals, mesh.uvs, mesh.tangents)
    yield pairing.cage_corners


def _options_of_usage(usage: str, recipe: MeshMapRecipe) -> tuple[object, ...]:
    """The values of the further options that matter to this usage."""
    settings = recipe.settings
    values: list[object] = []
    if usage in ("ao", "bent", "thickness"):
        values.append(settings.occlusion_radius)
    if usage == "bent":  # `normal` depends on these too, but no bake leaves it out
        values += [settings.space, settings.green]

    defaults = MeshMapRecipe(recipe.low)
    for name in ("resolution_y", *_OPTIONS_BY_USAGE.get(usage, ())):
        given, default = (recipe, defaults) if name in MeshMapRecipe._fields else (settings, defaults.settings)
        if getattr(given, name) != getattr(default, name):
            values.append((name, getattr(given, name)))
    return tuple(values)
