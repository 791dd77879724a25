"""Turns the values that the kernels have measured into a picture file.

    usage                      a value v is stored as
    normal, bent, world        0.5 + 0.5 v
    height, curvature          0.5 + 0.5 v / scale
    thickness                  v / scale
    ao, position               v
    id                         a colour from a palette
    color                      sRGB; in an EXR, linear light

`bent` is the bent normal, `world` is the normal in the meshes' own space, and `id` labels the parts of the high mesh.
A map with one value a texel is grey. A PNG or TIFF is RGBA and opaque, and an EXR is RGB.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.png import encode_png
from gpubake.formats.srgb import linear_to_srgb
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import MeshMapSettings

SCALED_USAGES = ("height", "curvature", "thickness")
"""The maps whose values have no natural range. Each is divided by a *scale*, the value that white stands for."""

_DIRECTION_USAGES = ("normal", "bent", "world")

_MAX_FLAT_CURVATURE = 0.01  # in 1 / the diagonal of the high mesh's AABB; rounding can give a flat mesh this much

# The fractions of the curved texels, and of those with any thickness, that stay within the scale. With the largest
# value as the scale, a few sharp corners or long views through the model would leave all the rest without contrast.
_CURVATURE_QUANTILE = 0.98
_THICKNESS_QUANTILE = 0.99

# Zero is stored halfway between two levels, so the least rounding error would speckle a flat map. Signed values up to
# this, which is a third of a 16-bit level, count as zero.
_MAX_ROUNDING_ERROR = np.float32(1e-5)

_BAND_ROWS = 32  # a map is converted in bands of so many rows, which stay in the CPU's cache

_BAYER_MATRIX = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])
_DITHER_OFFSETS = ((_BAYER_MATRIX + 0.5) / _BAYER_MATRIX.size - 0.5).astype(np.float32)  # in levels


class MapEncoding(NamedTuple):
    """All that encoding needs besides a map's values."""

    settings: MeshMapSettings
    id_palette: FloatArray  # (3, ids): red, green and blue from 0 to 1
    diagonal: float  # of the high mesh's AABB, in the model's units. It is the unit of length of the values


def find_scale(usage: str, covered_values: Sequence[FloatArray], encoding: MapEncoding) -> float:
    """The value that white stands for in some maps of one of the `SCALED_USAGES`, or 0 if they are flat.

    `covered_values` has a flat array for each picture, with the values of the texels that the low mesh covers. The
    scale is in their unit.
    """
    settings = encoding.settings
    if usage == "curvature" and settings.curvature_scale:
        return settings.curvature_scale * encoding.diagonal
    if usage == "thickness" and settings.thickness_scale:
        return settings.thickness_scale / encoding.diagonal

    magnitudes = abs(np.concatenate(covered_values))
    if usage == "height":
        return float(magnitudes.max(initial=0))
    significant = magnitudes[magnitudes > (_MAX_FLAT_CURVATURE if usage == "curvature" else 0)]
    if len(significant) == 0:
        return 0.0
    quantile = _CURVATURE_QUANTILE if usage == "curvature" else _THICKNESS_QUANTILE
    return float(np.quantile(significant, quantile, method="lower"))


def encode_map(usage: str, planes: FloatArray, encoding: MapEncoding, scale: float) -> bytes:
    """Make the file of one map. `scale` is from `find_scale`, and counts only for `SCALED_USAGES`.

    `planes` is (1 or 3, height, width), with the row at v = 0 first. In an `id` map, a value is a texel's id plus 1, or
    0 where there is none.
    """
    settings = encoding.settings
    _, height, width = planes.shape
    max_level = (1 << settings.bits) - 1
    pixels: NDArray[Any]
    if settings.format == "exr":
        pixels = np.empty((height, width, 3), np.float32)
    else:
        pixels = np.full((height, width, 4), max_level, f">u{settings.bits // 8}")  # alpha keeps this level
    bottom_up_pixels = pixels[::-1]  # a file starts with its top row

    is_dithered = usage == "normal" and settings.dither and settings.bits == 8
    dither = np.tile(_DITHER_OFFSETS, (_BAND_ROWS // 4, width // 4 + 1))[:, :width]
    for first_row in range(0, height, _BAND_ROWS):
        band = slice(first_row, first_row + _BAND_ROWS)
        samples = _stored_values(usage, planes[:, band], encoding, scale).clip(0, 1)
        if settings.format != "exr":
            levels = samples * np.float32(max_level)
            if is_dithered:
                levels += dither[: samples.shape[1]] * (samples != 0.5)  # a flat normal stays one colour
            samples = np.rint(levels).astype(pixels.dtype)
        is_grey = len(samples) == 1
        for channel in range(3):
            bottom_up_pixels[band, :, channel] = samples[0 if is_grey else channel]
    return _encode_file(pixels, settings.format)


def _encode_file(pixels: NDArray[Any], format_name: str) -> bytes:
    """Encode (height, width, channels) samples. The library of a format is imported only when it is used."""
    if format_name == "tiff":
        from gpubake.formats.tiff import encode_tiff

        return encode_tiff(pixels)
    if format_name == "exr":
        from gpubake.formats.exr import encode_exr

        return encode_exr(pixels)
    return encode_png(pixels)


def _stored_values(usage: str, values: FloatArray, encoding: MapEncoding, scale: float) -> FloatArray:
    """Some (1 or 3, rows, width) values of a map as its file has them, where 0 is black and 1 is white."""
    settings = encoding.settings
    if usage == "id":
        ids = values[0].astype(np.intp) - 1
        colors: FloatArray = encoding.id_palette.take(ids, axis=1) * (ids >= 0)
        return colors
    if usage == "color":
        return values if settings.format == "exr" else linear_to_srgb(values)
    if usage in SCALED_USAGES:
        values = values * np.float32(min(1 / scale, 1e30) if scale else 0)
        return values if usage == "thickness" else _signed_to_unsigned(values)
    if usage in _DIRECTION_USAGES:
        is_in_tangent_space = settings.space == "tangent" and usage != "world"
        is_green_flipped = is_in_tangent_space and settings.green == "directx"
        return _signed_to_unsigned(values * np.array([1, -1 if is_green_flipped else 1, 1], np.float32)[:, None, None])
    return values


def _signed_to_unsigned(values: FloatArray) -> FloatArray:
    """Map the range -1 to 1 onto 0 to 1. A value that is nearly zero becomes exactly 0.5."""
    is_significant = abs(values) > _MAX_ROUNDING_ERROR
    return (values * is_significant + np.float32(1)) / np.float32(2)
