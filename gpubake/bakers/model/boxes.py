"""Arithmetic on boxes and points, on the host. A box is six float32: the least x, y and z, and then the greatest."""

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array

_MAX_COORDINATE = 1e15  # far beyond any real model, and far enough below the largest float32 to compute with

# The margin that the engine's baker gives a box.
_RELATIVE_MARGIN = 0.001
_MIN_MARGIN = 0.01

_OUTWARDS = np.array([-1, -1, -1, 1, 1, 1], np.float32)  # the direction in which each side of a box grows


def union(boxes: Float32Array) -> Float32Array:
    """The box round several boxes. It is taken along the first axis: (boxes, ..., 6) gives (..., 6)."""
    if len(boxes) == 1:
        only: Float32Array = boxes[0]
        return only
    joined: Float32Array = (boxes * _OUTWARDS).max(axis=0) * _OUTWARDS
    return joined


def with_margin(boxes: Float32Array) -> Float32Array:
    """Grow each side of (..., 6) boxes by a thousandth of that box's largest coordinate, and by at least 0.01.

    Raises `BakeError` if a box is absurdly large, or not finite.
    """
    extents = abs(boxes).max(axis=-1, keepdims=True).astype(float)
    if not (extents < _MAX_COORDINATE).all():  # NaN fails this too
        raise BakeError(f"it has no bounds, as a vertex is moved more than {_MAX_COORDINATE:g} units away")
    margins = np.maximum(extents * _RELATIVE_MARGIN, _MIN_MARGIN).astype(np.float32)
    grown: Float32Array = boxes + margins * _OUTWARDS
    return grown


def transform_points(matrices: Float32Array, points: Float32Array) -> Float32Array:
    """Move (points, 3) by one (4, 4) matrix, or each by its own of (points, 4, 4), indexed by column and then row.

    Raises `BakeError` if a point ends up absurdly far away, or not finite.
    """
    # A matrix product would leave the order of the sums, and so the rounding, to the machine's BLAS.
    x_axis = matrices[..., 0, :3]
    y_axis = matrices[..., 1, :3]
    z_axis = matrices[..., 2, :3]
    translation = matrices[..., 3, :3]
    with np.errstate(all="ignore"):
        moved: Float32Array = x_axis * points[:, :1] + y_axis * points[:, 1:2] + z_axis * points[:, 2:] + translation
    if not abs(moved).max() < _MAX_COORDINATE:  # NaN fails this too
        raise BakeError(f"a vertex lies more than {_MAX_COORDINATE:g} units away")
    return moved
