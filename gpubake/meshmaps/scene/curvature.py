"""Prepares the high mesh's curvature: its smooth part at every corner, and its hard edges.

`kernels.maps.curvature` has the method. An edge is *hard* if the shading normals on its two sides differ. It is also
hard if it is *smoothed over*: shaded smoothly although it is nearly square, as on a box that was left with one normal
for each vertex. The normals there would make the whole box read as a ball, so its faces' own are taken instead.
"""

import numpy as np

from gpubake.kernels.maps.curvature import SmoothCurvatureArgs, blend_curvature, measure_triangle_curvature
from gpubake.kernels.maps.layout import Curvature
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.scene.segments import UNUSED_SEGMENTS, make_segments
from gpubake.meshmaps.scene.surface import BATCH_ITEMS, UNUSED_FLOATS, UNUSED_INDICES, Surface
from gpubake.meshmaps.scene.topology import IndexGroups, next_corners

UNUSED_CURVATURE = Curvature(UNUSED_FLOATS, 0, UNUSED_SEGMENTS, UNUSED_FLOATS, UNUSED_FLOATS, UNUSED_INDICES)

_SMOOTHED_OVER_BEND = np.radians(75)  # a tube of five sides is still round


def _smooth_part(high: Surface, normals: FloatArray, fans: IndexGroups) -> FloatArray:
    """The curvature that these (corners, 3) normals have at each corner, blended within each fan. (corners,)."""
    of_triangles, areas = np.empty((2, high.triangle_count), np.float32)
    at_corners = np.empty(3 * high.triangle_count, np.float32)
    mesh = high.welded._replace(normals=normals)
    args = SmoothCurvatureArgs(mesh, fans.starts, fans.members, of_triangles, areas, at_corners)
    high.cpu.launch(measure_triangle_curvature, high.triangle_count, args, batch_size=BATCH_ITEMS)
    high.cpu.launch(blend_curvature, len(fans.starts) - 1, args, batch_size=BATCH_ITEMS)
    return at_corners


def make_curvature(high: Surface) -> Curvature:
    """All that the kernels need for the curvature map."""
    twins, bends, splits = high.edges
    is_smoothed_over = (splits == 0) & (abs(bends) > _SMOOTHED_OVER_BEND)
    angles = np.where(is_smoothed_over, bends, splits)
    is_hard = angles != 0
    normals = high.welded.normals
    if not is_hard.any():
        return UNUSED_CURVATURE._replace(at_corners=_smooth_part(high, normals, high.vertex_fans))

    fans = high.fans(high.joined_corners(is_hard))
    if is_smoothed_over.any():
        vertices = high.welded.corner_vertices
        takes_face_normal = np.isin(vertices, vertices[is_smoothed_over], kind="table")
        normals = np.where(takes_face_normal[:, None], high.face_normals(fans), normals)

    curvature = UNUSED_CURVATURE._replace(at_corners=_smooth_part(high, normals, fans))
    corners = np.flatnonzero(is_hard & (np.arange(len(twins)) < twins)).astype(np.int32)  # each edge once
    if not len(corners):
        return curvature
    return curvature._replace(
        edge_count=len(corners),
        edges=make_segments(high, corners, next_corners(corners), [np.arange(len(corners), dtype=np.int32)]),
        edge_angles=angles[corners],
        edge_normals=normals[corners] + normals[twins[corners]],
        edge_shells=high.shells[corners // 3],
    )
