"""Works out all that the kernels read of a bake's meshes and settings: a `MapScene`, and the layout of each set.

Only what the wanted maps need is worked out. The rest gets a placeholder of the right type. This runs on the CPU even
for a GPU: the CPU is idle while a card opens, and no copies need go to and fro.

To *project* a texel is to find its point on the high mesh, along a ray from a *cage* round the low mesh. A `Pairing`
has the meshes of a bake, and says which high ones each low one is projected on. A *self-bake* has no high mesh, and
measures the low one. An *atlas* is the UV layout of one set, and a *root* is the top node of one of the hierarchies in
a BVH.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.device import Device
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.bvh_build import build_bvh, realigned
from gpubake.kernels.maps.layout import (
    FROM_AUTOMATIC_CAGE,
    FROM_GIVEN_CAGE,
    NO_PROJECTION,
    HighMesh,
    LowMesh,
    MapRules,
    MapScene,
    SetLengths,
)
from gpubake.kernels.maps.rays import ray_pattern, turn_table
from gpubake.meshmaps.bounds import SurfaceBounds
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.read.mesh import FloatArray, uv_areas
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.scene.cache import SceneCache
from gpubake.meshmaps.scene.cage import make_cage
from gpubake.meshmaps.scene.colors import UNUSED_COLORS, make_colors
from gpubake.meshmaps.scene.curvature import UNUSED_CURVATURE, make_curvature
from gpubake.meshmaps.scene.ids import TriangleIds, make_ids
from gpubake.meshmaps.scene.stacked_uvs import rank_by_openness
from gpubake.meshmaps.scene.surface import UNUSED_INDICES, Surface
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.topology import IndexArray

_FLAT_SIDE = 1e-6  # in diagonals. Along a side of the AABB that is this short, the position map is 0

# Curvature is spread over so many texels to each side. The limits are in diagonals, and the least is for hard edges.
_EDGE_RADIUS_TEXELS = 2
_MIN_EDGE_RADIUS = 0.005
_MAX_EDGE_RADIUS = 0.05


class SetLayout(NamedTuple):
    """How the low mesh covers the pictures of one set."""

    triangles: IndexArray  # where some overlap in UV, the first in this order wins
    lengths: SetLengths


class PreparedScene(NamedTuple):
    """A bake's meshes as the kernels need them, still in the host's memory."""

    scene: MapScene
    uvs: FloatArray  # (low triangles, 3, 2)
    set_layouts: list[SetLayout]  # for each atlas
    id_palette: FloatArray  # (3, ids)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_scene, tuple(self)


def _with_aligned_bvhs(record: Any) -> Any:
    """A copy of a named tuple in which each BVH, at any depth, is aligned for the kernels."""
    if isinstance(record, BVH):
        return realigned(record)
    return type(record)(*map(_with_aligned_bvhs, record)) if isinstance(record, tuple) else record


def _unpickle_scene(scene: MapScene, *other_fields: Any) -> PreparedScene:
    return PreparedScene(_with_aligned_bvhs(scene), *other_fields)


class _HighParts(NamedTuple):
    """The groups of high triangles that get a root in the BVH. The first has them all."""

    groups: list[IndexArray]
    part_roots: IndexArray  # (high triangles,): the root over each one's own part
    low_roots: IndexArray  # (low triangles,): the root that each one is projected on


def _divide_into_parts(pairing: Pairing, low: Surface, high: Surface, recipe: MeshMapRecipe) -> _HighParts:
    """The parts are the groups of high meshes that are matched by name or, if parts shade alone, else the meshes."""
    parts = _HighParts(
        groups=[np.arange(high.triangle_count, dtype=np.int32)],
        part_roots=np.zeros(high.triangle_count, np.int32),
        low_roots=np.zeros(low.triangle_count, np.int32),
    )
    names_of_parts = list(dict.fromkeys(pairing.high_names_by_low.values()))
    if not names_of_parts and recipe.occluders == "own" and len(high.meshes) > 1:
        names_of_parts = [(mesh.name,) for mesh in high.meshes]

    root_by_names = {}
    for names in names_of_parts:
        root_by_names[names] = len(parts.groups)
        parts.groups.append(high.triangle_indices(names))
        parts.part_roots[parts.groups[-1]] = root_by_names[names]
    for low_name, high_names in pairing.high_names_by_low.items():
        parts.low_roots[low.triangle_indices([low_name])] = root_by_names[high_names]
    return parts


def _make_low_mesh(
    pairing: Pairing, low: Surface, parts: _HighParts, bounds: SurfaceBounds, settings: MeshMapSettings
) -> LowMesh:
    # A mesh's own normal is the same in every tangent frame, so a self-bake needs tangents only for the bent normal.
    if settings.space == "tangent" and (pairing.high or "bent" in settings.maps):
        tangents, bitangent_signs = low.tangent_frames()
    else:
        tangents = np.zeros((low.triangle_count, 3, 3), np.float32)
        bitangent_signs = np.ones(low.triangle_count, np.float32)
    return LowMesh(low.welded, tangents, bitangent_signs, make_cage(pairing, low, bounds), parts.low_roots)


def _position_range(bounds: SurfaceBounds) -> FloatArray:
    """The (2, 3) low corner and inverse sides of the high mesh's AABB in kernel space. A flat side gives 0."""
    low_corner = bounds.to_kernel_space(bounds.low)
    sides = bounds.to_kernel_space(bounds.high) - low_corner
    inverse_sides = np.divide(1, sides, where=sides > _FLAT_SIDE, out=np.zeros(3, np.float32))
    return np.stack([low_corner, inverse_sides])


def _make_high_mesh(
    high: Surface,
    parts: _HighParts,
    ids: IndexArray,
    bevel_radius: float,
    bounds: SurfaceBounds,
    settings: MeshMapSettings,
    cache: SceneCache,
) -> HighMesh:
    curvature = UNUSED_CURVATURE
    if "curvature" in settings.maps:
        curvature = cache.get("curvature", lambda: make_curvature(high, bevel_radius), inputs=bevel_radius)
    return HighMesh(
        mesh=high.welded,
        bvh=cache.get("bvh", lambda: build_bvh(high.cpu, high.welded, parts.groups), inputs=len(parts.groups)),
        part_roots=parts.part_roots,
        shells=high.shells if "curvature" in settings.maps or "thickness" in settings.maps else UNUSED_INDICES,
        curvature=curvature,
        colors=cache.get("colors", lambda: make_colors(high.meshes)) if "color" in settings.maps else UNUSED_COLORS,
        ids=ids,
        position_range=_position_range(bounds),
    )


def _make_rules(pairing: Pairing, bounds: SurfaceBounds, recipe: MeshMapRecipe) -> MapRules:
    """Put a bake's settings into the form that the kernels read, with the tables of its rays."""
    if not pairing.high:
        projection = NO_PROJECTION
    else:
        projection = FROM_AUTOMATIC_CAGE if pairing.cage_corners is None else FROM_GIVEN_CAGE

    ground_plane = np.zeros(4, np.float32)
    if recipe.ground != "none":
        axis = "xyz".index(recipe.ground)
        ground_plane[axis] = 1
        ground_plane[3] = bounds.to_kernel_space(bounds.low)[axis]

    settings = recipe.settings
    thickness_ray_count = (settings.samples + 1) // 2
    return MapRules(
        projection=projection,
        search_radius=settings.search_radius,
        occlusion_radius=settings.occlusion_radius,
        occlusion_fades=int(settings.occlusion_falloff == "linear"),
        parts_are_alone=int(recipe.occluders == "own"),
        has_ground=int(recipe.ground != "none"),
        ground_plane=ground_plane,
        is_tangent_space=int(settings.space == "tangent"),
        supersampling=settings.supersampling,
        ray_count=settings.samples,
        thickness_ray_count=thickness_ray_count,
        occlusion_pattern=ray_pattern(settings.samples, settings.occlusion_cone),
        thickness_pattern=ray_pattern(thickness_ray_count),
        turns=turn_table(),
    )


def _set_lengths(low: Surface, triangles_by_set: Sequence[IndexArray], settings: MeshMapSettings) -> list[SetLengths]:
    """For each set, the size of its texels on the mesh, and how far its curvature map spreads an edge."""
    texel_counts = abs(uv_areas(low.uvs)).astype(float) / 2 * math.prod(settings.size)
    texel_sides = [math.sqrt(low.areas[ones].sum() / texel_counts[ones].sum()) for ones in triangles_by_set]
    radii = [min(_EDGE_RADIUS_TEXELS * side, _MAX_EDGE_RADIUS) for side in texel_sides]
    if settings.shared_scale:  # an edge's curvature depends on how far it is spread
        radii = [max(radii)] * len(radii)
    return [
        SetLengths(texel=side, edge_radius=max(radius, _MIN_EDGE_RADIUS), bevel_radius=radius)
        for side, radius in zip(texel_sides, radii, strict=True)
    ]


def prepare_scene(
    pairing: Pairing,
    recipe: MeshMapRecipe,
    triangles_by_set: Sequence[IndexArray],
    bounds: SurfaceBounds,
    cpu: Device,
    cache: SceneCache,
) -> PreparedScene:
    """Prepare a bake whose sets have these low triangles. `bounds` is the AABB of the high mesh.

    The recipe's `ids` must not be "auto". `cache` is new, or has been used only for this pairing.
    """
    settings = recipe.settings
    low = cache.get("low", lambda: Surface(pairing.low, bounds, cpu))
    high = cache.get("high", lambda: Surface(pairing.measured, bounds, cpu)) if pairing.high else low
    for surface in (low, high):
        surface.cpu = cpu  # the threads of an earlier bake have ended

    parts = _divide_into_parts(pairing, low, high, recipe)
    ids = TriangleIds(UNUSED_INDICES, np.zeros((3, 0), np.float32))
    if "id" in settings.maps:
        ids = cache.get("ids", lambda: make_ids(high, recipe.ids), inputs=recipe.ids)
    set_lengths = _set_lengths(low, triangles_by_set, settings)
    bevel_radius = max(lengths.bevel_radius for lengths in set_lengths)
    scene = MapScene(
        _make_low_mesh(pairing, low, parts, bounds, settings),
        _make_high_mesh(high, parts, ids.labels, bevel_radius, bounds, settings, cache),
        _make_rules(pairing, bounds, recipe),
    )

    ranks = rank_by_openness(low, scene)
    winners_first = [triangles[np.argsort(ranks[triangles], kind="stable")] for triangles in triangles_by_set]
    return PreparedScene(scene, low.uvs, list(map(SetLayout, winners_first, set_lengths)), ids.palette)
