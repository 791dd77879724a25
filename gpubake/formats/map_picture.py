"""Decodes a mesh map's file for looking at it, in whichever of PNG, TIFF and EXR it is."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.png import decode_png, decode_png_low_bytes
from gpubake.formats.sprite import Pixels

TIFF_SIGNATURE = b"II*\0"
EXR_SIGNATURE = b"v/1\x01"

_PNG_BIT_DEPTH_OFFSET = 24


class MapPicture(NamedTuple):
    """A decoded map."""

    format: str  # "PNG", "TIFF" or "EXR"
    bits: int  # in each channel of the file
    pixels: Pixels  # RGBA with 8 bits a channel


def is_8_bit_png(data: bytes) -> bool:
    """Whether a map's file starts like a PNG with 8 bits a channel. It may still be damaged."""
    return data[1:4] == b"PNG" and data[_PNG_BIT_DEPTH_OFFSET : _PNG_BIT_DEPTH_OFFSET + 1] == b"\x08"


def decode_map_picture(data: bytes) -> MapPicture:
    """Decode a file by its signature. Raises `BakeError` if it is damaged, or is not in colour."""
    if not data.startswith((TIFF_SIGNATURE, EXR_SIGNATURE)):
        pixels = decode_png(data)
        return MapPicture("PNG", data[_PNG_BIT_DEPTH_OFFSET], pixels)

    samples = _decode_tiff_or_exr(data)
    format_name = "TIFF" if data.startswith(TIFF_SIGNATURE) else "EXR"
    return MapPicture(format_name, 8 * samples.itemsize, _to_rgba(samples, np.uint8))


def decode_map_levels(data: bytes) -> NDArray[np.integer]:
    """Decode a file to (height, width, 4) RGBA: as uint8 if it has 8 bits a channel, and else as uint16.

    Raises `BakeError` if it is damaged, or is not in colour.
    """
    if data.startswith((TIFF_SIGNATURE, EXR_SIGNATURE)):
        samples = _decode_tiff_or_exr(data)
        return _to_rgba(samples, np.uint8 if samples.itemsize == 1 else np.uint16)

    high_bytes = decode_png(data)
    low_bytes = decode_png_low_bytes(data)
    return high_bytes if low_bytes is None else (high_bytes.astype(np.uint16) << 8) | low_bytes


def _decode_tiff_or_exr(data: bytes) -> NDArray[Any]:
    """The (height, width, 3 or 4) samples of a file. The library of a format is imported only when it is used."""
    if data.startswith(TIFF_SIGNATURE):
        from gpubake.formats.tiff import decode_tiff

        samples = decode_tiff(data)
    else:
        from gpubake.formats.exr import decode_exr

        samples = decode_exr(data)
    if samples.ndim != 3 or samples.shape[2] not in (3, 4):
        raise BakeError("is not a picture in RGB or RGBA")
    return samples


def _to_rgba(samples: NDArray[Any], level_type: type[np.uint8 | np.uint16]) -> NDArray[Any]:
    """Scale RGB or RGBA samples to the range of `level_type`. A missing alpha is opaque."""
    old_white = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
    new_white = np.iinfo(level_type).max
    levels: NDArray[Any] = np.full((*samples.shape[:2], 4), new_white, level_type)
    levels[..., : samples.shape[2]] = np.rint(np.nan_to_num(samples / np.float32(old_white)).clip(0, 1) * new_white)
    return levels
