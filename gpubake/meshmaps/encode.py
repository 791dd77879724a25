"""Turns measured planes into PNG files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.png import encode_png
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import MeshMapSettings

SCALED = ("height", "curvature")

_DIRECTIONS = ("normal", "bent", "world")
_STRAIGHT = 0.01  # a curvature, in diagonals, that the rounding of a flat mesh's positions can give
_SHARE_IN_RANGE = 0.98
_ROWS = 32  # at once, which stay in the cache

# Half of the range falls between two steps, so the least rounding would speckle a flat map. This is a third of a step.
_NEARLY_ZERO = np.float32(1e-5)


def range_of(usage: str, covered: Sequence[FloatArray]) -> float:
    """What white stands for, from the values in the charts of all tiles. A few sharp corners do not set it."""
    sizes = abs(np.concatenate(covered))
    if usage == "height":
        return float(sizes.max(initial=0))
    sizes = sizes[sizes > _STRAIGHT]
    return float(np.quantile(sizes, _SHARE_IN_RANGE, method="lower")) if len(sizes) else 0.0


def _palette(count: int) -> FloatArray:
    """(3, count + 1): black for no id, and then hues a golden angle apart."""
    hues = np.arange(count, dtype=np.float32) * np.float32(0.6180339887) % 1
    sectors = (np.array([[5], [3], [1]], np.float32) + 6 * hues) % 6
    colours = np.float32(0.95) * (1 - np.float32(0.65) * np.minimum(sectors, 4 - sectors).clip(0, 1))
    return np.hstack([np.zeros((3, 1), np.float32), colours])


def _gains(usage: str, settings: MeshMapSettings, extent: float) -> list[float] | None:
    """For each plane of a signed map."""
    if usage in SCALED:
        return [1 / extent if extent else 0]
    is_flipped = settings.green == "directx" and settings.space == "tangent" and usage != "world"
    return [1, -1 if is_flipped else 1, 1] if usage in _DIRECTIONS else None


def encode(usage: str, planes: FloatArray, settings: MeshMapSettings, extent: float = 0) -> bytes:
    """`planes` is (1 or 3, side, side), from v = 0 upwards. `extent` is from `range_of`."""
    top, gains = (1 << settings.bits) - 1, _gains(usage, settings, extent)
    palette = _palette(int(planes.max())) if usage == "id" else None
    pixels = np.full((*planes.shape[1:], 4), top, f">u{settings.bits // 8}")
    for row in range(0, len(pixels), _ROWS):
        values: NDArray[Any] = planes[:, row : row + _ROWS]
        if palette is not None:
            values = palette.take(values[0].astype(np.intp), axis=1)
        elif gains is not None:
            values = values * np.array(gains, np.float32)[:, None, None]
            values = (values * (abs(values) > _NEARLY_ZERO) + 1) / 2
        steps = np.rint(values.clip(0, 1) * np.float32(top)).astype(pixels.dtype)
        for channel in range(3):
            pixels[::-1][row : row + _ROWS, :, channel] = steps[channel % len(steps)]
    return encode_png(pixels)
