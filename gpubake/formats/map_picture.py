"""Decodes a mesh map's file for looking at it, in whichever of PNG, TIFF and EXR it is."""

from typing import NamedTuple

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.png import decode_png
from gpubake.formats.sprite import Pixels

TIFF_SIGNATURE = b"II*\0"
EXR_SIGNATURE = b"v/1\x01"

_PNG_BIT_DEPTH_OFFSET = 24


class MapPicture(NamedTuple):
    """A decoded map."""

    format: str  # "PNG", "TIFF" or "EXR"
    bits: int  # in each channel of the file
    pixels: Pixels  # RGBA with 8 bits a channel


def decode_map_picture(data: bytes) -> MapPicture:
    """Decode a file by its signature. Raises `BakeError` if it is damaged, or is not in colour."""
    if data.startswith(TIFF_SIGNATURE):
        from gpubake.formats.tiff import decode_tiff

        format_name = "TIFF"
        samples = decode_tiff(data)
    elif data.startswith(EXR_SIGNATURE):
        from gpubake.formats.exr import decode_exr

        format_name = "EXR"
        samples = decode_exr(data)
    else:
        pixels = decode_png(data)
        return MapPicture("PNG", data[_PNG_BIT_DEPTH_OFFSET], pixels)

    if samples.ndim != 3 or samples.shape[2] not in (3, 4):
        raise BakeError("is not a picture in RGB or RGBA")
    white = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
    pixels = np.full((*samples.shape[:2], 4), 255, np.uint8)
    pixels[..., : samples.shape[2]] = np.rint(np.nan_to_num(samples / np.float32(white)).clip(0, 1) * 255)
    return MapPicture(format_name, 8 * samples.itemsize, pixels)
