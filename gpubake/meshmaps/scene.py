"""Makes the three parts of a `MapScene`, which is all that the kernels read of the low and the high mesh.

Only what the wanted maps need is worked out. The rest gets a placeholder of the right type.

To *project* a texel is to find its point on the high mesh: along the low mesh's normal, or from a *cage*, which is an
inflated copy of the low mesh. A `Pairing` has the meshes of a bake, and says which high ones each low one is projected
on. A *self-bake* has no high mesh, and measures the low one. Kernels work in *kernel space*, whose origin is the centre
of the high mesh's AABB, and whose unit is that AABB's diagonal.
"""

import numpy as np

from gpubake.kernels.device import Device
from gpubake.kernels.maps.bvh_build import build_bvh
from gpubake.kernels.maps.layout import ALONG_NORMALS, FROM_CAGE, NO_PROJECTION, HighMesh, LowMesh, MapRules
from gpubake.kernels.maps.rays import ray_tables
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.surface import UNUSED_FLOATS, Surface, SurfaceBounds

RAY_MAPS = frozenset({"ao", "bent", "thickness"})
"""The maps that are measured by tracing a hemisphere of rays."""

_FLAT_SIDE = 1e-6  # in diagonals. Along a side of the AABB that is this short, the position map is 0


def _projection_roots(pairing: Pairing) -> dict[tuple[str, ...], int]:
    """Number the distinct groups of high meshes that low ones are matched with by name.

    The projection BVH has a tree for each group, and a group's number is the index of that tree's root.
    """
    distinct_groups = dict.fromkeys(pairing.high_names_by_low.values())
    return {names: root for root, names in enumerate(distinct_groups)}


def _projection_vectors(pairing: Pairing, low: Surface, bounds: SurfaceBounds) -> FloatArray:
    """For each low corner, the offset to the cage, or without a cage the averaged normal. (corners, 3)."""
    if pairing.cage_corners is not None:
        corner_positions = low.welded.positions[low.welded.corner_vertices]
        offsets: FloatArray = bounds.to_kernel_space(pairing.cage_corners).reshape(-1, 3) - corner_positions
        return offsets
    return low.averaged_normals() if pairing.high else UNUSED_FLOATS


def make_low_mesh(pairing: Pairing, low: Surface, bounds: SurfaceBounds, settings: MeshMapSettings) -> LowMesh:
    """Prepare the low mesh for the kernels. `bounds` is the AABB of the high mesh."""
    # A mesh's own normal is the same in every tangent frame, so a self-bake needs tangents only for the bent normal.
    if settings.space == "tangent" and (pairing.high or "bent" in settings.maps):
        tangents, bitangent_signs = low.tangent_frames()
    else:
        tangents = np.zeros((low.triangle_count, 3, 3), np.float32)
        bitangent_signs = np.ones(low.triangle_count, np.float32)

    root_of_group = _projection_roots(pairing)
    bvh_roots = np.zeros(low.triangle_count, np.int32)
    for low_name, high_names in pairing.high_names_by_low.items():
        bvh_roots[low.triangle_indices([low_name])] = root_of_group[high_names]

    return LowMesh(low.welded, tangents, bitangent_signs, _projection_vectors(pairing, low, bounds), bvh_roots)


def _position_range(bounds: SurfaceBounds) -> FloatArray:
    """The (2, 3) low corner and inverse sides of the high mesh's AABB in kernel space. A flat side gives 0."""
    low_corner = bounds.to_kernel_space(bounds.low)
    sides = bounds.to_kernel_space(bounds.high) - low_corner
    inverse_sides = np.divide(1, sides, where=sides > _FLAT_SIDE, out=np.zeros(3, np.float32))
    return np.stack([low_corner, inverse_sides])


def make_high_mesh(
    pairing: Pairing, high: Surface, bounds: SurfaceBounds, settings: MeshMapSettings, cpu: Device, warnings: list[str]
) -> HighMesh:
    """Prepare the high mesh for the kernels, and build its BVHs. In a self-bake, `high` is the low surface.

    Adds to `warnings` if no faces differ in material, so that the id map has to label *shells*: connected pieces.
    """
    all_triangles = np.arange(high.triangle_count, dtype=np.int32)
    placeholder = all_triangles[:1]
    matched_groups = [high.triangle_indices(names) for names in _projection_roots(pairing)]

    has_rays = not RAY_MAPS.isdisjoint(settings.maps)
    projects_on_all = bool(pairing.high) and not matched_groups
    occlusion_bvh = build_bvh(cpu, high.welded, [all_triangles if has_rays or projects_on_all else placeholder])
    projection_bvh = build_bvh(cpu, high.welded, matched_groups) if matched_groups else occlusion_bvh

    ids = placeholder
    if "id" in settings.maps:
        ids, are_shells = high.triangle_ids()
        if are_shells:
            warnings.append(
                f"no faces differ in material, so the id map labels connected shells: {ids.max() + 1:,} of them"
            )

    curvatures = high.curvatures() if "curvature" in settings.maps else UNUSED_FLOATS
    return HighMesh(high.welded, occlusion_bvh, projection_bvh, curvatures, ids, _position_range(bounds))


def make_rules(pairing: Pairing, settings: MeshMapSettings) -> MapRules:
    """Put a bake's settings into the form that the kernels read, with the tables of its rays."""
    if not pairing.high:
        projection = NO_PROJECTION
    elif pairing.cage_corners is None:
        projection = ALONG_NORMALS
    else:
        projection = FROM_CAGE

    tables = ray_tables(settings.samples)
    return MapRules(
        projection=projection,
        search_radius=settings.search_radius,
        occlusion_radius=settings.occlusion_radius,
        is_tangent_space=int(settings.space == "tangent"),
        supersampling=settings.supersampling,
        ray_count=settings.samples,
        ray_pattern=tables.pattern,
        turns=tables.turns,
    )
