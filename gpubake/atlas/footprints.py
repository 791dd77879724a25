"""Works out which pixels of a page a picture owns.

That is its rectangle, or when interlocking every pixel that its mesh touches. Both are grown to the right and downwards
by a *margin*: the padding, and the extrusion of both sides. Footprints that do not overlap then leave that much room
between any two pictures, in every direction.

        # # .          # # + .        # a pixel that the mesh touches
        # . .   -->    # + + .        + the margin, here of one pixel
                       + + . .

A footprint is a list of *spans*, which are runs of pixels in one row.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.formats.atlas_records import QUAD_TRIANGLE_INDICES, AtlasMesh

# A span is one integer: `row << 32 | first column << 16 | length`. Compiled code is cached by the text of its own
# file, so `placing`, which reads spans, has these numbers too.
_ROW_SHIFT = 32
_COLUMN_SHIFT = 16
_FIELD_MASK = 0xFFFF


class Footprint(NamedTuple):
    """The pixels that a picture owns, counted from the top left corner of its extrusion."""

    width: int
    height: int
    area: int  # in pixels
    spans: NDArray[np.int64]  # (count,), from the top down


@lru_cache(maxsize=4096)
def rectangle_footprint(picture_width: int, picture_height: int, margin: int) -> Footprint:
    """The footprint of a picture that owns its whole rectangle."""
    width = picture_width + margin
    height = picture_height + margin
    return Footprint(width, height, width * height, np.arange(height, dtype=np.int64) << _ROW_SHIFT | width)


def mesh_footprint(mesh: AtlasMesh, picture_width: int, picture_height: int, margin: int) -> Footprint:
    """The footprint of a picture that owns only what its mesh touches."""
    if mesh.triangles is QUAD_TRIANGLE_INDICES:
        return rectangle_footprint(picture_width, picture_height, margin)

    width = picture_width + margin
    height = picture_height + margin
    corners = mesh.vertices[mesh.triangles]
    mask = np.zeros((height, width), np.uint8)
    _mark_touched_pixels(corners, len(corners), margin, mask, width)

    spans = np.empty(height * (width + 1) // 2, np.int64)  # at worst, every other pixel starts one
    spans = spans[: _list_spans(mask, height, width, spans)].copy()
    return Footprint(width, height, int((spans & _FIELD_MASK).sum()), spans)


@Loop
def _mark_touched_pixels(
    corners: Int64Pointer, triangle_count: int, margin: int, mask: Uint8Pointer, width: int
) -> int:
    """Set each pixel of `mask` that shares some area with a triangle, and the margin right of and below it. Returns 0.

    corners: (triangle_count, 3, 2), x and y. With the margin added, they lie inside the mask.
    mask:    (rows, width).

    A triangle's extent in a row is that of its edges at the row's top and bottom, as its corners are whole numbers.
    """
    for triangle in range(triangle_count):
        first = 6 * triangle
        top = min(corners[first + 1], corners[first + 3], corners[first + 5])
        bottom = max(corners[first + 1], corners[first + 3], corners[first + 5])
        for y in range(top, bottom + margin):
            # The margin brings down the rows above. Over those, the triangle is widest at an end or at a corner.
            band_top = max(y - margin, top)
            band_bottom = min(y + 1, bottom)
            left = width
            right = 0
            for edge in range(3):
                start_x = corners[first + 2 * edge]
                start_y = corners[first + 2 * edge + 1]
                run = corners[first + 2 * ((edge + 1) % 3)] - start_x
                rise = corners[first + 2 * ((edge + 1) % 3) + 1] - start_y
                edge_top = max(min(start_y, start_y + rise), band_top)
                edge_bottom = min(max(start_y, start_y + rise), band_bottom)
                if edge_top < edge_bottom:
                    top_shift = (edge_top - start_y) * run
                    bottom_shift = (edge_bottom - start_y) * run
                    left = min(left, start_x + top_shift // rise, start_x + bottom_shift // rise)
                    right = max(right, start_x - (-top_shift // rise), start_x - (-bottom_shift // rise))
            for x in range(left, right + margin):
                mask[y * width + x] = 1
    return 0


@Loop
def _list_spans(mask: Uint8Pointer, height: int, width: int, spans: Int64Pointer) -> int:
    """Write the runs of set pixels in a (height, width) mask to `spans`, and return how many there are."""
    count = 0
    for y in range(height):
        x = 0
        while x < width:
            while x < width and not mask[y * width + x]:
                x += 1
            start = x
            while x < width and mask[y * width + x]:
                x += 1
            if x > start:
                spans[count] = y << _ROW_SHIFT | start << _COLUMN_SHIFT | (x - start)
                count += 1
    return count
