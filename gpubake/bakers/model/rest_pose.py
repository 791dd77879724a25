"""Splits the rest matrices of a model's nodes into a translation, a rotation and a scale, as Ozz stores a pose.

A matrix's last column is the translation. The lengths of the other three are the scale, and their directions are the
axes of the rotation. That holds only if the axes are at right angles, so a sheared matrix is refused. The quaternion is
found by the method of Shepperd, "Quaternion from Rotation Matrix" (1978).
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.model.scene import Scene
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.formats.ozz import ROTATION, SCALE, TRANSLATION, normalized

_MAX_SHEAR = 1e-4  # the cosine of the angle between two axes


def rest_transforms(scene: Scene) -> Float32Array:
    """Each node's transform to its parent, (nodes, 3, 4): a translation, a quaternion (x, y, z, w) and a scale.

    A mirrored node gets a negative scale along x. Scenes may share the result, so it must not be changed. Raises
    `BakeError` if a node is sheared, or has a scale of zero.
    """
    return _decompose(tuple(scene.names), scene.local_matrices.tobytes())


@lru_cache(16)  # many models have the same few nodes
def _decompose(names: tuple[str, ...], matrix_bytes: bytes) -> Float32Array:
    """The work of `rest_transforms`, with arguments that can be hashed."""
    matrices = np.frombuffer(matrix_bytes, np.float32).reshape(-1, 4, 4)  # by node, column and row
    columns = matrices[:, :3, :3]
    with np.errstate(all="ignore"):
        x_squared, y_squared, z_squared = (columns**2).transpose(2, 0, 1)
        scales = np.sqrt(x_squared + y_squared + z_squared)
        axes = columns / scales[:, :, None]
        cosines = (axes * np.roll(axes, 1, axis=1)).sum(axis=2)  # between each axis and the one before

    has_usable_scale = ((scales > np.finfo(np.float32).eps) & (scales < np.inf)).all(axis=1)
    _refuse_nodes(names, ~has_usable_scale, "has a scale of zero")
    _refuse_nodes(names, abs(cosines).max(axis=1) > _MAX_SHEAR, "is sheared")

    is_mirrored = np.linalg.det(axes) < 0
    scales[is_mirrored, 0] *= -1
    axes[is_mirrored, 0] *= -1

    transforms = np.zeros((len(names), 3, 4), np.float32)
    transforms[:, TRANSLATION, :3] = matrices[:, 3, :3]
    transforms[:, ROTATION] = _quaternions(axes)
    transforms[:, SCALE, :3] = scales
    return transforms


def _refuse_nodes(names: tuple[str, ...], has_fault: NDArray[np.bool_], fault: str) -> None:
    if has_fault.any():
        raise BakeError(f"the node {names[has_fault.argmax()]!r} {fault} at rest")


def _quaternions(axes: Float32Array) -> Float32Array:
    """The quaternions (x, y, z, w), with w not negative, of rotations that are given by their axes, (count, 3, 3).

    For q = (w, x, y, z), each element of the matrix 4 q q^T is a simple sum of the axes' components, and each of its
    rows is a multiple of q. The row with the largest diagonal element is taken, as it loses the least precision.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes.transpose(1, 2, 0)  # `xy` is the y component of the x axis
    products = np.array([
        [xx + yy + zz + 1, yz - zy,          zx - xz,          xy - yx         ],
        [yz - zy,          xx - yy - zz + 1, xy + yx,          zx + xz         ],
        [zx - xz,          xy + yx,          yy - xx - zz + 1, yz + zy         ],
        [xy - yx,          zx + xz,          yz + zy,          zz - xx - yy + 1],
    ]).transpose(2, 0, 1)  # fmt: skip

    rotations = np.arange(len(axes))
    best_rows = products.diagonal(axis1=1, axis2=2).argmax(axis=1)
    largest_components = np.sqrt(products[rotations, best_rows, best_rows]) / 2
    wxyz = products[rotations, best_rows] * (0.25 / largest_components)[:, None]
    wxyz[rotations, best_rows] = largest_components

    xyzw = normalized(np.roll(wxyz, -1, axis=1))
    return np.where(xyzw[:, 3:] < 0, -xyzw, xyzw)
