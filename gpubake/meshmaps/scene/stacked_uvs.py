"""Decides which copy a texel shows where UV charts are stacked: the one that is most in the open.

Artists let a hidden face, such as the foot of a post, share its texels with one that can be seen. So every chart gets a
few *probes*, spread by area, at which a coarse ambient occlusion is measured. The rasterizer is then given the charts
in the order of their mean, and lets the first triangle win. A whole chart wins or loses, so no map becomes a patchwork.

A *chart* here is a piece of the UV layout that is connected on the mesh too, and is either mirrored or not.
"""

import numpy as np

from gpubake.kernels.maps.layout import MapScene
from gpubake.kernels.maps.rays import ray_pattern
from gpubake.kernels.maps.tile import measure_openness
from gpubake.meshmaps.read.mesh import uv_areas
from gpubake.meshmaps.scene.surface import Surface
from gpubake.meshmaps.topology import IndexArray, at_next_corner, group_by_label

_PROBE_RAYS = 16
_PROBE_REACH = 0.5  # in diagonals of the high mesh's AABB
_MAX_CHART_PROBES = 16
_MAX_PROBES = 1 << 16  # unless there are more charts than this
_OPENNESS_LEVELS = 12  # copies that are about equally open keep the order of their file

_PROBE_STEPS = np.array([0.7548776662, 0.5698402910])  # of the R2 sequence, which spreads any run of points evenly
_PROBE_INSET = 0.9  # draws the probes a little away from the edges


def _label_charts(low: Surface) -> IndexArray:
    """Label the triangles by their charts, from 0."""
    twins = low.edges.twins  # where there is none, the result of looking it up is not used
    uvs = np.ascontiguousarray(low.uvs).view(np.complex64).ravel()  # each UV as one number, to compare it at once
    next_uvs = at_next_corner(uvs)
    is_mirrored = (uv_areas(low.uvs) < 0).repeat(3)
    is_seam = (uvs != next_uvs[twins]) | (next_uvs != uvs[twins]) | (is_mirrored != is_mirrored[twins])
    return low.pieces(low.joined_corners(is_seam))


def _choose_probe_triangles(low: Surface, charts: IndexArray, probe_count: int) -> IndexArray:
    """So many triangles of each chart, at equal steps through its area. (charts, probe_count)."""
    groups = group_by_label(charts)
    area_before = np.append(0, np.cumsum(low.areas[groups.members]))
    starts = groups.starts[:-1, None]
    ends = groups.starts[1:, None]
    fractions = (np.arange(probe_count) + 0.5) / probe_count
    wanted_areas = area_before[starts] + fractions * (area_before[ends] - area_before[starts])
    triangles: IndexArray = groups.members[(np.searchsorted(area_before, wanted_areas) - 1).clip(starts, ends - 1)]
    return triangles


def rank_by_openness(low: Surface, scene: MapScene) -> IndexArray:
    """A rank for each low triangle. Where triangles overlap in UV, the one of the lowest rank is to win."""
    charts = _label_charts(low)
    chart_count = int(charts.max()) + 1
    if chart_count == 1:
        return charts

    probe_count = min(max(_MAX_PROBES // chart_count, 1), _MAX_CHART_PROBES)
    triangles = _choose_probe_triangles(low, charts, probe_count)
    in_square = (0.3 + np.arange(probe_count)[:, None] * _PROBE_STEPS) % 1
    in_triangle = np.where(in_square.sum(axis=1, keepdims=True) > 1, 1 - in_square, in_square)
    barycentrics = np.tile((in_triangle - 1 / 3) * _PROBE_INSET + 1 / 3, (chart_count, 1)).astype(np.float32)

    # No setting of the occlusion map counts here, or it would change all other maps too.
    rules = scene.rules._replace(
        occlusion_radius=_PROBE_REACH,
        occlusion_fades=0,
        parts_are_alone=0,
        has_ground=0,
        supersampling=1,
        ray_count=_PROBE_RAYS,
        occlusion_pattern=ray_pattern(_PROBE_RAYS),
    )
    openness = measure_openness(low.cpu, scene._replace(rules=rules), triangles.ravel(), barycentrics)
    levels: IndexArray = np.rint(_OPENNESS_LEVELS * openness.reshape(chart_count, -1).mean(axis=1)).astype(np.int32)
    return -levels[charts]
