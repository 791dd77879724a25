"""Colour tables: 256 entries of four bytes, each held as one number."""

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.sprite import Pixels

Palette = NDArray[np.uint32]

VGA_SIZE = 768


def from_rgb(colours: NDArray[np.uint8]) -> Palette:
    """Opaque entries from up to 256 rows of red, green, blue. The rest are black."""
    table = np.zeros((256, 4), np.uint8)
    table[:, 3] = 255
    table[: len(colours), :3] = colours
    return table.view(np.uint32).ravel()


def from_bgrx(data: bytes) -> Palette:
    """Opaque entries from blue, green, red and a spare byte each. Fewer than 256 are filled up with black."""
    entries = bytearray(data := data.ljust(1024, b"\0"))
    entries[::4], entries[2::4], entries[3::4] = data[2::4], data[::4], b"\xff" * (len(data) // 4)
    return np.frombuffer(entries, np.uint32)


def from_vga(data: bytes | memoryview) -> Palette:
    """Opaque entries from channels of six bits."""
    return from_rgb(np.frombuffer(data, np.uint8, VGA_SIZE).reshape(256, 3) << np.uint8(2))


def look_up(palette: Palette, indices: NDArray[np.uint8]) -> Pixels:
    """The colours of an array of indices, with one more axis for the channels."""
    flat, colours = indices.ravel(), np.empty(indices.size, np.uint32)
    for at in range(0, len(flat), 1 << 18):  # `take` widens its indices to eight bytes; a part stays in the cache
        palette.take(flat[at : at + (1 << 18)], out=colours[at : at + (1 << 18)], mode="wrap")
    return colours.view(np.uint8).reshape(*indices.shape, 4)
