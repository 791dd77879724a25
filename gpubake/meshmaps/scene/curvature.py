"""Prepares the high mesh's curvature: its smooth part at every corner, its hard edges and its tight bends.

`kernels.maps.curvature` has the method. An edge is *hard* if the shading normals on its two sides differ. It is also
hard if it is *smoothed over*: shaded smoothly although it is nearly square, as on a box that was left with one normal
for each vertex. The normals there would make the whole box read as a ball, so its faces' own are taken instead.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.maps.curvature import (
    TIGHT_CURVATURE,
    SmoothCurvatureArgs,
    blend_curvature,
    measure_triangle_curvature,
)
from gpubake.kernels.maps.layout import NO_ROOT, Curvature
from gpubake.kernels.maps.vector_math import FAR
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.scene.segments import UNUSED_SEGMENTS, make_segments
from gpubake.meshmaps.scene.surface import BATCH_ITEMS, UNUSED_FLOATS, UNUSED_INDICES, Surface
from gpubake.meshmaps.topology import IndexArray, IndexGroups, next_corners

UNUSED_CURVATURE = Curvature(
    UNUSED_FLOATS, UNUSED_SEGMENTS, NO_ROOT, NO_ROOT, UNUSED_FLOATS, UNUSED_FLOATS, UNUSED_FLOATS, UNUSED_INDICES
)

_SMOOTHED_OVER_BEND = np.radians(75)  # a tube of five sides is still round


class _SpreadEdges(NamedTuple):
    """Edges whose angles the kernels spread. The last three fields are those of `Curvature`."""

    triangles: IndexArray  # (edges,): one that each edge belongs to
    starts: FloatArray  # (edges, 3)
    ends: FloatArray
    angles: FloatArray
    tightness: FloatArray
    normals: FloatArray


def _measure_smooth_part(high: Surface, normals: FloatArray, fans: IndexGroups) -> SmoothCurvatureArgs:
    """The curvature that these (corners, 3) normals have on each triangle, and blended within each fan."""
    of_triangles, areas = np.empty((2, high.triangle_count), np.float32)
    at_corners = np.empty(3 * high.triangle_count, np.float32)
    mesh = high.welded._replace(normals=normals)
    args = SmoothCurvatureArgs(mesh, fans.starts, fans.members, of_triangles, areas, at_corners)
    high.cpu.launch(measure_triangle_curvature, high.triangle_count, args, batch_size=BATCH_ITEMS)
    high.cpu.launch(blend_curvature, len(fans.starts) - 1, args, batch_size=BATCH_ITEMS)
    return args


def _hard_edges(high: Surface, angles: FloatArray, normals: FloatArray) -> _SpreadEdges:
    """Each edge, once, whose angle among the (corners,) `angles` is not 0."""
    twins = high.edges.twins
    corners = np.flatnonzero(angles).astype(np.int32)
    corners = corners[corners < twins[corners]]
    return _SpreadEdges(
        triangles=corners // 3,
        starts=high.corner_positions(corners),
        ends=high.corner_positions(next_corners(corners)),
        angles=angles[corners],
        tightness=np.full(len(corners), FAR),
        normals=normals[corners] + normals[twins[corners]],
    )


def _tight_triangles(high: Surface, smooth: SmoothCurvatureArgs, bevel_radius: float) -> _SpreadEdges:
    """An edge for each triangle that is tightly curved for this radius, with an angle that holds all its curvature.

    The edge is the side of middle length, moved across to the centroid. In a strip of a bevel that side runs along the
    strip, whereas the longest is its diagonal.
    """
    first, second, third = smooth.at_corners.reshape(-1, 3).T
    tightness = abs(first + second + third) / np.float32(3)
    is_tight = tightness * np.float32(bevel_radius) > TIGHT_CURVATURE
    triangles = np.flatnonzero(is_tight & (smooth.areas > 0)).astype(np.int32)

    points = high.corner_positions((3 * triangles[:, None] + np.arange(3)).astype(np.int32))
    squared_sides = np.square(np.roll(points, -1, axis=1) - points).sum(axis=2)
    corners = (3 * triangles + squared_sides.argsort(axis=1, kind="stable")[:, 1]).astype(np.int32)
    starts = high.corner_positions(corners)
    sides = high.corner_positions(next_corners(corners)) - starts
    squared_lengths = np.square(sides).sum(axis=1)

    to_centroids = points.mean(axis=1) - starts
    starts = starts + to_centroids - sides * ((to_centroids * sides).sum(axis=1) / squared_lengths)[:, None]
    return _SpreadEdges(
        triangles=triangles,
        starts=starts,
        ends=starts + sides,
        angles=smooth.of_triangles[triangles] * smooth.areas[triangles] / np.sqrt(squared_lengths),
        tightness=tightness[triangles],
        normals=smooth.mesh.normals.reshape(-1, 3, 3)[triangles].sum(axis=1),
    )


def make_curvature(high: Surface, bevel_radius: float) -> Curvature:
    """All that the kernels need for the curvature map, if they spread bevels by at most `bevel_radius` diagonals."""
    _, bends, splits = high.edges
    is_smoothed_over = (splits == 0) & (abs(bends) > _SMOOTHED_OVER_BEND)
    angles = np.where(is_smoothed_over, bends, splits)
    fans = high.fans(high.joined_corners(angles != 0)) if angles.any() else high.vertex_fans

    normals = high.welded.normals
    if is_smoothed_over.any():
        vertices = high.welded.corner_vertices
        takes_face_normal = np.isin(vertices, vertices[is_smoothed_over], kind="table")
        normals = np.where(takes_face_normal[:, None], high.face_normals(fans), normals)

    smooth = _measure_smooth_part(high, normals, fans)
    hard = _hard_edges(high, angles, normals)
    both_kinds: Any = zip(hard, _tight_triangles(high, smooth, bevel_radius), strict=True)
    edges = _SpreadEdges._make(map(np.concatenate, both_kinds))
    if not len(edges.triangles):
        return UNUSED_CURVATURE._replace(at_corners=smooth.at_corners)

    hard_edges, bevel_edges = np.split(np.arange(len(edges.triangles), dtype=np.int32), [len(hard.triangles)])
    groups = [group for group in (hard_edges, bevel_edges) if len(group)]
    return Curvature(
        at_corners=smooth.at_corners,
        edges=make_segments(high.cpu, edges.starts, edges.ends, groups),
        hard_root=0 if len(hard_edges) else NO_ROOT,
        bevel_root=len(groups) - 1 if len(bevel_edges) else NO_ROOT,
        edge_angles=edges.angles,
        edge_tightness=edges.tightness,
        edge_normals=edges.normals,
        edge_shells=high.shells[edges.triangles],
    )
