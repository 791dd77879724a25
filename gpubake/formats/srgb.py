"""Converts between linear light and sRGB, the curve by which pictures store colours (IEC 61966-2-1).

Both directions compute in 64 bits and round to 32, which hides that machines differ in the last bit of a power.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def srgb_to_linear(colors: ArrayLike) -> NDArray[np.float32]:
    """Decode sRGB values of any shape. They are first clamped to the range from 0 to 1."""
    encoded = np.clip(colors, 0, 1).astype(np.float64)
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4).astype(np.float32)


def linear_to_srgb(colors: ArrayLike) -> NDArray[np.float32]:
    """Encode linear values of any shape. They are first clamped to the range from 0 to 1."""
    linear = np.clip(colors, 0, 1).astype(np.float64)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055).astype(np.float32)
