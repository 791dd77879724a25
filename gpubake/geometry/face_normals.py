"""The normals of a mesh's faces, for a mesh that is shaded flat. A *corner* is one vertex of one face."""

import numpy as np
from numpy.typing import NDArray


def face_normals(corner_points: NDArray[np.float64], face_sizes: NDArray[np.intp]) -> NDArray[np.float64]:
    """The unit normal of each face, (faces, 3), or zeros for a face without area.

    corner_points: (corners, 3), face after face.
    face_sizes:    (faces,): how many corners each has, at least one.

    A face that is not plane gets the direction in which it looks largest, as by Newell's method.
    """
    first_corners = np.cumsum(face_sizes) - face_sizes
    spokes = corner_points - corner_points.take(first_corners, axis=0).repeat(face_sizes, axis=0)

    # Each spoke and the next span a triangle of the face's fan. The last one's next is the zero spoke of another face.
    x, y, z = spokes.T
    next_x, next_y, next_z = np.concatenate([spokes[1:], spokes[:1]]).T
    fan_areas = np.stack([y * next_z - z * next_y, z * next_x - x * next_z, x * next_y - y * next_x])
    areas = np.add.reduceat(fan_areas, first_corners, axis=1)

    lengths = np.sqrt(areas[0] * areas[0] + areas[1] * areas[1] + areas[2] * areas[2])
    normals: NDArray[np.float64] = areas / np.where(lengths > 0, lengths, 1)
    return normals.T
