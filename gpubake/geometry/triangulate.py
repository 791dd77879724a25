r"""Splits a mesh's faces into triangles that keep their winding. Points and lines give none.

A *corner* is one vertex of one face, and a mesh numbers its corners face by face. All faces with the same number of
corners are split at once. One of four corners is cut along the shorter of the diagonals that lie inside it:

    d-----c      d-----c             c
    |   / |      | \   |           / | \        Here b-d lies outside,
    | /   |      |   \ |          /  a  \       so a-c is taken,
    a-----b      a-----b         / /   \ \      whichever is shorter.
      a-c          b-d           d       b

A larger face is projected onto a plane, and split by the ear clipping of Mapbox's earcut library. That library is
imported only when such a face is met, as most meshes have none.
"""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Corners = NDArray[np.intp]

_NO_CORNER = -1

# The two triangles of a quadrilateral that is cut along a-c, and along b-d.
_QUADRILATERAL_SPLITS = np.array([[0, 1, 2, 2, 3, 0], [1, 2, 3, 3, 0, 1]])

# For x, y and z, the other two axes in right-handed order.
_OTHER_AXES = np.array([[1, 2], [2, 0], [0, 1]])


def triangulate(faces: Corners, positions: Points, position_of_corner: NDArray[np.uint32]) -> Corners:
    """Split faces into triangles. Returns (3 * triangles,): the corners of each triangle, in the order of the faces.

    faces:              (faces, 2): the first corner of each face, and its number of corners.
    positions:          (positions, 3).
    position_of_corner: (corners,) indices into `positions`.
    """
    first_corners, sizes = faces.T
    if (sizes == 3).all():
        return np.ravel(first_corners[:, None] + np.arange(3))

    # A face of n corners gets room for n - 2 triangles, which a degenerate one does not fill.
    room = 3 * np.maximum(sizes - 2, 0)
    offsets = np.cumsum(room) - room
    corners = np.full(room.sum(), _NO_CORNER)

    for size in np.unique(sizes[sizes >= 3]).tolist():
        has_size = sizes == size
        first_corner = first_corners[has_size, None]
        if size == 3:
            splits = np.arange(3)
        else:
            points = positions[position_of_corner[first_corner + np.arange(size)]]
            splits = _split_quadrilaterals(points) if size == 4 else _split_polygons(points)
        targets = offsets[has_size, None] + np.arange(3 * (size - 2))
        corners[targets] = np.where(splits == _NO_CORNER, _NO_CORNER, first_corner + splits)
    return corners[corners >= 0]


def _dot(a: Points, b: Points) -> Points:
    """Dot products along the last axis, added in an order that is the same on every machine."""
    x, y, z = np.moveaxis(a * b, -1, 0)
    products: Points = x + y + z
    return products


def _split_quadrilaterals(points: Points) -> Corners:
    """Split faces of (faces, 4, 3) points. Returns (faces, 6): corners counted from each face's first."""
    a, b, c, d = points.transpose(1, 0, 2)
    ac = c - a
    bd = d - b

    # A diagonal lies outside if the two triangles that it makes face opposite ways.
    ac_is_outside = _dot(np.cross(b - a, ac), np.cross(ac, d - a)) <= 0
    bd_is_outside = _dot(np.cross(c - b, bd), np.cross(bd, a - b)) <= 0
    bd_is_shorter = _dot(bd, bd) < _dot(ac, ac)
    takes_bd = np.where(ac_is_outside == bd_is_outside, bd_is_shorter, ac_is_outside)
    return _QUADRILATERAL_SPLITS[takes_bd.astype(np.intp)]


def _flatten(points: Points) -> Points:
    """Project faces of (faces, size, 3) points to anticlockwise outlines, (faces, size, 2).

    Each face loses the axis along which its normal is longest, so that its outline keeps as much area as it can.
    """
    points = points - points[:, :1]
    normals = np.cross(points, np.roll(points, -1, axis=1)).sum(axis=1)  # Newell's method
    dropped_axes = abs(normals).argmax(axis=1)
    is_clockwise = np.take_along_axis(normals, dropped_axes[:, None], axis=1) < 0

    kept_axes = _OTHER_AXES[dropped_axes]
    kept_axes = np.where(is_clockwise, kept_axes[:, ::-1], kept_axes)
    return np.take_along_axis(points, kept_axes[:, None], axis=2)


def _split_polygons(points: Points) -> Corners:
    """Split faces of (faces, size, 3) points. Returns (faces, 3 * (size - 2)): corners counted from each face's first.

    A face whose corners lie on a line may give fewer triangles, and then its row ends in `_NO_CORNER`.
    """
    from mapbox_earcut import triangulate_float64

    face_count, size, _ = points.shape
    ring_ends = np.array([size], np.uint32)  # one ring, as a face has no holes
    splits = np.full((face_count, 3 * (size - 2)), _NO_CORNER)
    for split, outline in zip(splits, _flatten(points), strict=True):
        corners = triangulate_float64(outline, ring_ends)[: len(split)]
        split[: len(corners)] = corners
    return splits
