"""Cuts the clear border off a frame, and gives its invisible pixels one value, so that equal frames compare equal."""

from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint32Pointer
from gpubake.formats.sprite import Pixels

# A pixel's four bytes, read as a little-endian uint32, have the alpha on top.
_ALPHA_SHIFT = 24
_COLOUR_MASK = 0xFFFFFF


class TrimmedPixels(NamedTuple):
    """The smallest rectangle round a frame's visible pixels. For a frame without any, it is one clear pixel."""

    pixels: Pixels
    left: int  # of that rectangle in the frame
    top: int
    is_blank: bool


def trim(pixels: Pixels, threshold: int) -> TrimmedPixels:
    """Trim a frame to the pixels whose alpha is above `threshold`. All others become 0, 0, 0, 0."""
    pixels = np.ascontiguousarray(pixels)
    height, width, _ = pixels.shape
    max_hidden_pixel = (threshold << _ALPHA_SHIFT) | _COLOUR_MASK
    bounds = np.empty(4, np.int64)
    if not _find_visible_bounds(pixels, height, width, max_hidden_pixel, bounds):
        return TrimmedPixels(np.zeros((1, 1, 4), np.uint8), 0, 0, is_blank=True)

    left, top, right, bottom = bounds.tolist()
    trimmed = np.empty((bottom - top, right - left, 4), np.uint8)
    _copy_visible(pixels, width, max_hidden_pixel, bounds, trimmed)
    return TrimmedPixels(trimmed, left, top, is_blank=False)


@Loop
def _find_visible_bounds(
    pixels: Uint32Pointer, height: int, width: int, max_hidden_pixel: int, bounds: Int64Pointer
) -> int:
    """Write the left, top, right and bottom of the visible pixels to `bounds`. Returns 0 if there are none.

    `pixels` is (height, width). A pixel is visible if it is above `max_hidden_pixel`.
    """
    left = width
    top = height
    right = 0
    bottom = 0
    for y in range(height):
        row = y * width
        first = 0
        while first < width and pixels[row + first] <= max_hidden_pixel:
            first += 1
        if first == width:
            continue
        end = width
        while end > right and pixels[row + end - 1] <= max_hidden_pixel:
            end -= 1
        left = min(left, first)
        top = min(top, y)
        right = end
        bottom = y + 1
    bounds[0] = left
    bounds[1] = top
    bounds[2] = right
    bounds[3] = bottom
    return bottom


@Loop
def _copy_visible(
    pixels: Uint32Pointer, width: int, max_hidden_pixel: int, bounds: Int64Pointer, out: Uint32Pointer
) -> int:
    """Copy the rectangle `bounds` of a frame of this width to `out`, with 0 for each hidden pixel. Returns 0."""
    left = bounds[0]
    top = bounds[1]
    out_width = bounds[2] - left
    for y in range(bounds[3] - top):
        for x in range(out_width):
            pixel = pixels[(top + y) * width + left + x]
            out[y * out_width + x] = pixel if pixel > max_hidden_pixel else 0
    return 0
