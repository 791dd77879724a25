"""Narrows the doubles of a parsed model file to the 32-bit floats that are baked, and refuses those that do not fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def fits_float32(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of the values are finite as 32-bit floats. A NaN is not."""
    return abs(values) <= _FLOAT32_MAX


def to_float32(values: NDArray[np.float64], subject: str, used: NDArray[Any] | None = None) -> Float32Array:
    """Convert (elements,) or (elements, components) values. Raises `BakeError` for one that does not fit.

    subject: what the message calls an element, such as "the position".
    used:    if given, the indices of the only elements that must fit. The others may come back as 0.
    """
    if abs(values).max(initial=0) <= _FLOAT32_MAX:  # nearly always, and quicker than looking at `used`
        return values.astype(np.float32)

    if used is not None:
        used_values = np.zeros_like(values)
        used_values[used] = values[used]
        values = used_values
    misfits = np.argwhere(~fits_float32(values))
    if len(misfits):
        index = tuple(misfits[0])
        place = ", component ".join(map(str, index))
        raise BakeError(f"{subject} {place} is {values[index]:g}, which is no finite 32-bit float")
    return values.astype(np.float32)


def to_matrices(affine: NDArray[np.float64], subject: str) -> Float32Array:
    """Convert ufbx's affine transforms, (count, 12), to (count, 4, 4) matrices that are indexed by column, then row.

    Raises `BakeError` for a number that does not fit, and calls its matrix `subject`.
    """
    matrices = np.zeros((len(affine), 4, 4), np.float32)
    matrices[:, :, :3] = to_float32(affine, subject).reshape(-1, 4, 3)
    matrices[:, 3, 3] = 1
    return matrices
