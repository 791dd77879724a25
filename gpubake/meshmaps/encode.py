"""Turns the values that the kernels have measured into the colours of a PNG file.

    usage                      a value v is stored as
    normal, bent, world        0.5 + 0.5 v
    height, curvature          0.5 + 0.5 v / scale
    ao, thickness, position    v
    id                         a colour from a palette

`bent` is the bent normal, `world` is the normal in the meshes' own space, and `id` labels the parts of the high mesh.
A map with one value a texel is grey. Every file is RGBA and opaque, with 8 or 16 bits a channel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.png import encode_png
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import MeshMapSettings

SCALED_USAGES = ("height", "curvature")
"""The maps whose values have no natural range. Each is divided by a *scale*, the value that white stands for."""

_DIRECTION_USAGES = ("normal", "bent", "world")

_MAX_FLAT_CURVATURE = 0.01  # in 1 / the diagonal of the high mesh's AABB; rounding can give a flat mesh this much
_CURVATURE_QUANTILE = 0.98  # the fraction of the curved texels that stay within the scale

# Zero is stored halfway between two levels, so the least rounding error would speckle a flat map. Signed values up to
# this, which is a third of a 16-bit level, count as zero.
_MAX_ROUNDING_ERROR = np.float32(1e-5)

_BAND_ROWS = 32  # a map is converted in bands of so many rows, which stay in the CPU's cache

_ID_HUE_STEP = np.float32(0.6180339887)  # in turns; steps of the golden ratio keep any number of hues well apart
_ID_SATURATION = np.float32(0.65)
_ID_BRIGHTNESS = np.float32(0.95)


def find_scale(usage: str, covered_values: Sequence[FloatArray]) -> float:
    """The value that white stands for in a set's `height` or `curvature` maps, or 0 if they are flat.

    `covered_values` has a flat array for each *tile*, the unit square of UV space that one picture shows. It holds the
    values of the texels that the low mesh covers. The scale is in their unit.
    """
    magnitudes = abs(np.concatenate(covered_values))
    if usage == "height":
        return float(magnitudes.max(initial=0))

    # With the largest curvature as the scale, a few sharp corners would leave all the rest mid-grey.
    curved = magnitudes[magnitudes > _MAX_FLAT_CURVATURE]
    if len(curved) == 0:
        return 0.0
    return float(np.quantile(curved, _CURVATURE_QUANTILE, method="lower"))


def encode_map(usage: str, planes: FloatArray, settings: MeshMapSettings, scale: float) -> bytes:
    """Make the PNG file of one map. `scale` is from `find_scale`, and counts only for `SCALED_USAGES`.

    `planes` is (1 or 3, resolution, resolution), with the row at v = 0 first. In an `id` map, a value is a texel's id
    plus 1, or 0 where there is none.
    """
    palette = _id_palette(int(planes.max())) if usage == "id" else None
    gains = _signed_gains(usage, settings, scale)

    _, height, width = planes.shape
    max_level = (1 << settings.bits) - 1
    pixels = np.full((height, width, 4), max_level, f">u{settings.bits // 8}")  # alpha keeps this level
    bottom_up_pixels = pixels[::-1]  # a PNG file starts with its top row

    for first_row in range(0, height, _BAND_ROWS):
        band = slice(first_row, first_row + _BAND_ROWS)
        values: NDArray[Any] = planes[:, band]
        if palette is not None:
            ids = values[0].astype(np.intp)
            values = palette.take(ids, axis=1)
        elif gains is not None:
            values = _signed_to_unsigned(values * np.array(gains, np.float32)[:, None, None])

        levels = np.rint(values.clip(0, 1) * np.float32(max_level)).astype(pixels.dtype)
        is_grey = len(levels) == 1
        for channel in range(3):
            bottom_up_pixels[band, :, channel] = levels[0 if is_grey else channel]
    return encode_png(pixels)


def _signed_gains(usage: str, settings: MeshMapSettings, scale: float) -> list[float] | None:
    """The factor for each plane of a signed map, which brings it into the range -1 to 1. None for an unsigned map."""
    if usage in SCALED_USAGES:
        return [1 / scale if scale else 0]
    if usage in _DIRECTION_USAGES:
        is_in_tangent_space = settings.space == "tangent" and usage != "world"
        is_green_flipped = is_in_tangent_space and settings.green == "directx"
        return [1, -1 if is_green_flipped else 1, 1]
    return None


def _signed_to_unsigned(values: FloatArray) -> FloatArray:
    """Map the range -1 to 1 onto 0 to 1. A value that is nearly zero becomes exactly 0.5."""
    is_significant = abs(values) > _MAX_ROUNDING_ERROR
    return (values * is_significant + np.float32(1)) / np.float32(2)


def _id_palette(id_count: int) -> FloatArray:
    """Red, green and blue from 0 to 1, as (3, id_count + 1): black for no id, and then a hue for each id."""
    hues = np.arange(id_count, dtype=np.float32) * _ID_HUE_STEP % 1

    # HSV to RGB. Round the six sectors of the hue circle, each channel fades out for one, stays dim for two, fades in
    # for one and stays bright for two. The offsets say where red, green and blue are in that cycle at the hue 0.
    channel_offsets = np.array([[5], [3], [1]], np.float32)
    sectors = (channel_offsets + 6 * hues) % 6
    dimming = np.minimum(sectors, 4 - sectors).clip(0, 1)
    colours = _ID_BRIGHTNESS * (1 - _ID_SATURATION * dimming)

    black = np.zeros((3, 1), np.float32)
    return np.hstack([black, colours])
