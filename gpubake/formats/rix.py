"""ColoRIX pictures, which Fallout uses for splash screens. They are little-endian, and opaque.

header    "RIX3", u16 width, u16 height, 2 bytes that are not read
palette   256 x (red, green, blue), of six bits a channel
pixels    width x height indices, row by row
"""

import struct

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.palette import RGB_PALETTE_BYTES, look_up_colours, palette_from_vga
from gpubake.formats.sprite import Pixels, check_size

_SIGNATURE = b"RIX3"
_HEADER = struct.Struct("<4xHH2x")
_PIXELS_OFFSET = _HEADER.size + RGB_PALETTE_BYTES


def decode_rix(data: bytes) -> Pixels:
    """Decode a RIX. Raises `BakeError` for a damaged or oversized file."""
    if len(data) < _PIXELS_OFFSET or not data.startswith(_SIGNATURE):
        raise BakeError("does not start with a RIX header and palette")
    width, height = _HEADER.unpack_from(data)
    check_size(width, height)
    stored_count = len(data) - _PIXELS_OFFSET
    if stored_count < width * height:
        raise BakeError(f"is cut short: it is {width}x{height}, but has only {stored_count} pixels")

    palette = palette_from_vga(data[_HEADER.size : _PIXELS_OFFSET])
    indices = np.frombuffer(data, np.uint8, width * height, _PIXELS_OFFSET).reshape(height, width)
    return look_up_colours(palette, indices)
