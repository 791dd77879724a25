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
from gpubake.meshmaps.scene import RAY_MAPS
from gpubake.meshmaps.settings import USAGES, MeshMapSettings


def digest_inputs(pairing: Pairing, settings: MeshMapSettings, match_names: bool, udim: bool) -> dict[str, str]:
    """A digest in hexadecimal for every usage, whether `settings` ask for it or not.

    `pairing` has the meshes of the bake. `match_names` and `udim` are the options `--match-names` and `--udim`.
    """
    hasher = xxh3_64()
    for array in _mesh_arrays(pairing):
        hasher.update(b"none" if array is None else np.ascontiguousarray(array).data)
    common_options = (settings.resolution, settings.search_radius, match_names, udim)
    hasher.update(repr(common_options).encode())
    common_digest = hasher.hexdigest()

    return {
        usage: xxh3_64_hexdigest(f"{common_digest}{_settings_of_usage(usage, settings)!r}".encode()) for usage in USAGES
    }


def _mesh_arrays(pairing: Pairing) -> Iterator[NDArray[Any] | None]:
    """Yield every array of the low meshes, the high meshes and the cage, or None in the place of a missing one."""
    for mesh in pairing.low + (pairing.high or []):
        yield from (mesh.points, mesh.triangles, mesh.materials, mesh.normals, mesh.uvs, mesh.tangents)
    yield pairing.cage_corners


def _settings_of_usage(usage: str, settings: MeshMapSettings) -> tuple[object, ...]:
    """The values of the settings that matter to this usage, but not to all."""
    values: list[object] = []
    if usage in RAY_MAPS:
        values.append(settings.occlusion_radius)
    if usage == "bent":  # `normal` depends on these too, but no bake leaves it out
        values += [settings.space, settings.green]
    return tuple(values)
