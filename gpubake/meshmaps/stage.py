"""Works out all that the kernels read of a low and a high mesh, as far as the wanted maps need it."""

import numpy as np

from gpubake.kernels.device import Device
from gpubake.kernels.maps.layout import CAGE, LINES, SELF, HighMesh, MapRules, Target
from gpubake.kernels.maps.rays import ray_tables
from gpubake.kernels.maps.tree import build_tree
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.surface import NOTHING, Surface, SurfaceBounds

RAY_MAPS = frozenset({"ao", "bent", "thickness"})


def _groups(pairing: Pairing) -> dict[tuple[str, ...], int]:
    """The root in `HighMesh.parts` of each group of high meshes."""
    return {names: root for root, names in enumerate(dict.fromkeys(pairing.partners.values()))}


def make_target(pairing: Pairing, low: Surface, box: SurfaceBounds, settings: MeshMapSettings) -> Target:
    count, roots_of = len(low.shell.vertices) // 3, _groups(pairing)
    if settings.space == "tangent" and (pairing.high or "bent" in settings.maps):
        tangents, signs = low.tangents()
    else:  # a mesh's own normal is the same in any frame about it
        tangents, signs = np.zeros(9 * count, np.float32), np.ones(count, np.float32)
    if pairing.cage is not None:
        aims = box.scaled(pairing.cage).reshape(-1, 3) - low.shell.points[low.shell.vertices]
    else:
        aims = low.averaged_normals() if pairing.high else NOTHING
    roots = np.zeros(count, np.int32)
    for name, partners in pairing.partners.items():
        roots[low.numbers([name])] = roots_of[partners]
    return Target(low.shell, tangents, signs, aims, roots)


def make_source(
    pairing: Pairing, high: Surface, box: SurfaceBounds, settings: MeshMapSettings, cpu: Device, warnings: list[str]
) -> HighMesh:
    everything, groups = high.numbers(list(high.spans)), [*map(high.numbers, _groups(pairing))]
    is_traced = RAY_MAPS.intersection(settings.maps) or (pairing.high and not groups)
    whole = build_tree(cpu, high.shell, [everything if is_traced else everything[:1]])
    parts = build_tree(cpu, high.shell, groups) if groups else whole
    ids, are_shells = high.ids() if "id" in settings.maps else (everything[:1], False)
    if are_shells:
        warnings.append(
            f"no faces differ in material, so the id map labels connected shells: {ids.max() + 1:,} of them"
        )
    low, top = box.scaled(box.low), box.scaled(box.high)
    frame = np.append(low, np.divide(1, top - low, where=top - low > 1e-6, out=np.zeros(3, np.float32)))
    return HighMesh(
        high.shell, whole, parts, high.curvatures() if "curvature" in settings.maps else NOTHING, ids, frame
    )


def make_rules(pairing: Pairing, settings: MeshMapSettings) -> MapRules:
    projection = SELF if not pairing.high else LINES if pairing.cage is None else CAGE
    radii, is_tangent_space = (settings.search_radius, settings.occlusion_radius), int(settings.space == "tangent")
    return MapRules(
        projection, *radii, is_tangent_space, settings.supersampling, settings.samples, *ray_tables(settings.samples)
    )
