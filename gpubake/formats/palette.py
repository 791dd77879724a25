"""Colour tables, for the formats whose pixels are indices of one byte."""

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer, Uint32Pointer
from gpubake.formats.sprite import Pixels

Palette = NDArray[np.uint32]
"""(256,). An entry is the four bytes red, green, blue and alpha, held as one number so that one copy moves a pixel."""

COLOUR_COUNT = 256
RGB_PALETTE_BYTES = 3 * COLOUR_COUNT
BGRX_PALETTE_BYTES = 4 * COLOUR_COUNT


def channels_of(palette: Palette) -> NDArray[np.uint8]:
    """A view of a palette as (entries, 4): red, green, blue, alpha. Writing to the view changes the palette."""
    return palette.view(np.uint8).reshape(-1, 4)


def palette_from_rgb(colours: NDArray[np.uint8]) -> Palette:
    """An opaque palette from up to 256 rows of red, green and blue, or of one grey level. The rest are black."""
    channels = np.zeros((COLOUR_COUNT, 4), np.uint8)
    channels[:, 3] = 255
    channels[: len(colours), :3] = colours
    return channels.view(np.uint32).ravel()


def palette_from_bgrx(data: bytes) -> Palette:
    """An opaque palette from entries of blue, green, red and a spare byte.

    Fewer than 256 entries are filled up with black. More are all kept, so several palettes can be converted at once.
    """
    bgrx = data.ljust(BGRX_PALETTE_BYTES, b"\0")
    rgba = bytearray(bgrx)
    rgba[0::4] = bgrx[2::4]
    rgba[2::4] = bgrx[0::4]
    rgba[3::4] = b"\xff" * (len(bgrx) // 4)
    return np.frombuffer(rgba, np.uint32)


def palette_from_vga(data: bytes | memoryview) -> Palette:
    """An opaque palette from the first 768 bytes of `data`: red, green and blue, each of six bits as on a VGA card."""
    six_bit_colours = np.frombuffer(data, np.uint8, RGB_PALETTE_BYTES).reshape(COLOUR_COUNT, 3)
    return palette_from_rgb(six_bit_colours << np.uint8(2))


def look_up_colours(palette: Palette, indices: NDArray[np.uint8]) -> Pixels:
    """The colours of an array of indices. The result has the shape of `indices`, and one more axis for RGBA."""
    assert len(palette) >= COLOUR_COUNT
    colours = np.empty((*indices.shape, 4), np.uint8)
    _look_up(palette, indices.ravel(), indices.size, colours)
    return colours


@Loop
def _look_up(palette: Uint32Pointer, indices: Uint8Pointer, count: int, colours_out: Uint32Pointer) -> int:
    """Give each of `count` indices its colour. NumPy's `take` would first widen every index to eight bytes."""
    whole_groups_end = count - count % 4
    for first in range(0, whole_groups_end, 4):  # four are read before any is written, so that their reads overlap
        a = palette[indices[first]]
        b = palette[indices[first + 1]]
        c = palette[indices[first + 2]]
        d = palette[indices[first + 3]]
        colours_out[first] = a
        colours_out[first + 1] = b
        colours_out[first + 2] = c
        colours_out[first + 3] = d
    for index in range(whole_groups_end, count):
        colours_out[index] = palette[indices[index]]
    return 0
