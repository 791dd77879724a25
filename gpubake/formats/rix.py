"""ColoRIX pictures, which Fallout uses for splash screens."""

import struct

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.palette import VGA_SIZE, from_vga, look_up
from gpubake.formats.sprite import Pixels, check_size

_HEADER = struct.Struct("<4sHH2x")


def decode_rix(data: bytes) -> Pixels:
    pixels_at = _HEADER.size + VGA_SIZE
    if len(data) < pixels_at or not data.startswith(b"RIX3"):
        raise BakeError("does not start with a RIX header and palette")
    _, width, height = _HEADER.unpack_from(data)
    check_size(width, height)
    if len(data) - pixels_at < width * height:
        raise BakeError(f"is cut short: it is {width}x{height}, but has only {len(data) - pixels_at} pixels")
    indices = np.frombuffer(data, np.uint8, width * height, pixels_at).reshape(height, width)
    return look_up(from_vga(data[_HEADER.size : pixels_at]), indices)
