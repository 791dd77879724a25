"""Splits faces into triangles that keep their winding. Points and lines give none."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Corners = NDArray[np.intp]

_SPLITS = np.array([[0, 1, 2, 2, 3, 0], [1, 2, 3, 3, 0, 1]])  # along a quad's first and second diagonal


def _dot(a: Points, b: Points) -> Points:
    x, y, z = np.moveaxis(a * b, -1, 0)
    total: Points = x + y + z
    return total


def _split_quads(points: Points) -> Corners:
    """Along the shorter diagonal, unless only the other lies inside. `points` is (quads, 4, 3)."""
    a, b, c, d = points.transpose(1, 0, 2)
    first, second = c - a, d - b
    first_folds = _dot(np.cross(b - a, first), np.cross(first, d - a)) <= 0
    second_folds = _dot(np.cross(c - b, second), np.cross(second, a - b)) <= 0
    takes_second = np.where(first_folds == second_folds, _dot(second, second) < _dot(first, first), first_folds)
    return _SPLITS[takes_second.astype(np.intp)]


def _split_polygons(points: Points) -> Corners:
    """By ear clipping, seen along the axis that each faces most. `points` is (polygons, corners, 3)."""
    from mapbox_earcut import triangulate_float64

    (count, size, _), points = points.shape, points - points[:, :1]
    normals = np.cross(points, np.roll(points, -1, axis=1)).sum(axis=1)
    axes = abs(normals).argmax(axis=1)[:, None]
    plane = np.where(np.take_along_axis(normals, axes, 1) < 0, (axes + [2, 1]) % 3, (axes + [1, 2]) % 3)  # noqa: RUF005
    flat, ends = np.take_along_axis(points, plane[:, None], 2), np.array([size], np.uint32)  # now anticlockwise
    split = np.full((count, 3 * size - 6), -1)  # corners that lie on a line make fewer triangles
    for row, outline in zip(split, flat, strict=True):
        found = triangulate_float64(outline, ends)[: len(row)]
        row[: len(found)] = found
    return split


def triangulate(faces: Corners, positions: Points, position_of: NDArray[np.uint32]) -> Corners:
    """Three corners for each triangle, in the faces' order. A face is its first corner and its number of corners."""
    first, sizes = faces.T
    if (sizes == 3).all():
        return np.ravel(first[:, None] + np.arange(3))
    room = 3 * np.maximum(sizes - 2, 0)
    starts, corners = np.cumsum(room) - room, np.full(room.sum(), -1)
    for size in np.unique(sizes[sizes >= 3]).tolist():
        chosen, split = sizes == size, np.arange(3)
        if size > 3:
            points = positions[position_of[first[chosen, None] + np.arange(size)]]
            split = _split_quads(points) if size == 4 else _split_polygons(points)
        corners[starts[chosen, None] + np.arange(3 * size - 6)] = np.where(split < 0, -1, first[chosen, None] + split)
    return corners[corners >= 0]
