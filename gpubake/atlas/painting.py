"""Draws a page: its pictures, their extrusion, and the colour under the clear pixels.

A graphics card that filters a texture mixes each visible pixel with its neighbours, clear ones included. If those were
black, the sprite would get a dark fringe. So colour is *bled* outwards: a clear pixel near a visible one takes the
colour of the nearest, and stays clear.
"""

from collections.abc import Sequence

import numpy as np

from gpubake.atlas.paging import PageLayout
from gpubake.cpu_fallback.loops import Loop, Uint8Pointer, Uint32Pointer
from gpubake.formats.sprite import Pixels

_COLOUR_MASK = 0xFFFFFF  # of a pixel's four bytes, read as a little-endian uint32

# Distances are in the 2-3 chamfer metric, which is close to twice the true distance.
_STRAIGHT_STEP = 2
_DIAGONAL_STEP = 3
_OUT_OF_REACH = 4 * _STRAIGHT_STEP + 1  # four pixels are enough for two levels of mipmaps


def paint_page(layout: PageLayout, pictures: Sequence[Pixels], extrude: int) -> Pixels:
    """The pixels of a page. Every clear pixel of `pictures` must be 0, 0, 0, 0."""
    page = np.zeros((layout.height, layout.width, 4), np.uint8)
    for index, (x, y) in zip(layout.pictures, layout.positions.tolist(), strict=True):
        picture = pictures[index]
        if extrude:
            picture = np.pad(picture, ((extrude, extrude), (extrude, extrude), (0, 0)), mode="edge")
        height, width, _ = picture.shape
        _overlay(picture, height, width, page, (y - extrude) * layout.width + x - extrude, layout.width)

    distances = np.full((layout.height + 2, layout.width + 2), _OUT_OF_REACH, np.uint8)
    _bleed(page, layout.height, layout.width, distances)
    return page


@Loop
def _overlay(picture: Uint32Pointer, height: int, width: int, page: Uint32Pointer, first: int, page_width: int) -> int:
    """Add a (height, width) picture to a page, from the page's pixel number `first` on. Returns 0.

    A clear pixel changes nothing, since an interlocked neighbour may lie there.
    """
    for y in range(height):
        for x in range(width):
            page[first + y * page_width + x] |= picture[y * width + x]
    return 0


@Loop
def _bleed(page: Uint32Pointer, height: int, width: int, distances: Uint8Pointer) -> int:
    """Give the clear pixels of a (height, width) page the colour of the nearest visible one within reach. Returns 0.

    `distances` is (height + 2, width + 2): the page with a rim, all `_OUT_OF_REACH`.

    This is a chamfer distance transform: one sweep from the top left and one from the bottom right, in which each
    pixel asks the four neighbours that came before it.
    """
    stride = width + 2

    def take_nearest(x: int, y: int, back: int) -> None:
        """Update one clear pixel. `back` is -1 in the first sweep, and 1 in the second."""
        cell = (y + 1) * stride + x + 1
        pixel = y * width + x
        # The low two bits say which neighbour it is, so that one comparison picks both.
        nearest = min(
            (distances[cell + back] + _STRAIGHT_STEP) * 4 + 3,
            (distances[cell + back * stride] + _STRAIGHT_STEP) * 4 + 1,
            (distances[cell + back * stride - 1] + _DIAGONAL_STEP) * 4,
            (distances[cell + back * stride + 1] + _DIAGONAL_STEP) * 4 + 2,
        )
        if nearest >> 2 < distances[cell]:
            neighbour = back if nearest & 3 == 3 else back * width + (nearest & 3) - 1
            distances[cell] = nearest >> 2
            page[pixel] = page[pixel + neighbour] & _COLOUR_MASK

    for y in range(height):
        for x in range(width):
            if page[y * width + x] > _COLOUR_MASK:
                distances[(y + 1) * stride + x + 1] = 0
            else:
                take_nearest(x, y, -1)
    for y in range(height - 1, -1, -1):
        for x in range(width - 1, -1, -1):
            if distances[(y + 1) * stride + x + 1] > _STRAIGHT_STEP:
                take_nearest(x, y, 1)
    return 0
