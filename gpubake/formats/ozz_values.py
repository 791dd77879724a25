"""How ozz-animation 0.16 compresses the value of an animation's key into three u16.

A translation or a scale is three half floats. A rotation is a unit quaternion (x, y, z, w), stored as its "smallest
three" components. The largest is left out, since it follows from the others and the length of 1. Those others lie
within the square root of 1/2 on either side of 0, and that range is divided into 15 bits:

    bits 0-1                  which component is the largest
    bit  2                    1 if that one is negative
    bits 3-17, 18-32, 33-47   the other three, in order
"""

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.model_mesh import Float32Array

_LARGEST_INDEX_MASK = 0b11
_SIGN_SHIFT = 2
_COMPONENT_SHIFTS = (3, 18, 33)
_COMPONENT_MASK = 0x7FFF

_SMALL_COMPONENTS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # by the index of the largest
_MAX_SMALL_COMPONENT = np.float32(0.5**0.5)
_STEPS_PER_UNIT = np.float32(_COMPONENT_MASK) / np.float32(2**0.5)


def pack_half_floats(values: Float32Array) -> NDArray[np.uint16]:
    """Round floats to half floats as Ozz does, and return their bits in an array of the same shape."""
    # Ozz rounds a tie away from zero, and NumPy to even. Setting the lowest bit moves a tie just away from zero.
    without_ties = (values.view(np.uint32) | 1).view(np.float32)
    return without_ties.astype(np.float16).view(np.uint16)


def pack_rotations(quaternions: Float32Array) -> NDArray[np.uint16]:
    """Compress (n, 4) unit quaternions into (n, 4) u16, of which the last column is 0.

    That column gives the result the shape of the other packed keys. It is dropped before they are stored.
    """
    rows = np.arange(len(quaternions))
    largest_index = abs(quaternions).argmax(axis=1)
    is_negative = quaternions[rows, largest_index] < 0
    small_components = quaternions[rows[:, None], _SMALL_COMPONENTS[largest_index]]
    steps = (small_components + _MAX_SMALL_COMPONENT) * _STEPS_PER_UNIT + 0.5  # the half makes the cast round
    quantized = np.minimum(steps.astype(np.int64), _COMPONENT_MASK)

    bits: NDArray[np.int64] = largest_index | (is_negative << _SIGN_SHIFT)
    for component, shift in zip(quantized.T, _COMPONENT_SHIFTS, strict=True):
        bits = bits | (component << shift)
    return bits.view(np.uint16).reshape(-1, 4)


def unpack_rotations(packed: NDArray[np.uint16]) -> Float32Array:
    """Expand (n, 3) u16 into (n, 4) quaternions."""
    bits = (packed.astype(np.int64) << (0, 16, 32)).sum(axis=1)
    largest_index = bits & _LARGEST_INDEX_MASK
    largest_sign = np.where(bits & (1 << _SIGN_SHIFT), -1, 1)
    quantized = (bits[:, None] >> _COMPONENT_SHIFTS) & _COMPONENT_MASK

    small_components = quantized / _STEPS_PER_UNIT - _MAX_SMALL_COMPONENT
    largest_squared = np.maximum(1 - (small_components**2).sum(axis=1), 0)

    rows = np.arange(len(bits))
    quaternions = np.empty((len(bits), 4), np.float32)
    quaternions[rows[:, None], _SMALL_COMPONENTS[largest_index]] = small_components
    quaternions[rows, largest_index] = np.sqrt(largest_squared) * largest_sign
    return quaternions
