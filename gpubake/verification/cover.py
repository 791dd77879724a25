r"""Checks that a mesh covers each visible pixel of its frame, and the guard band of one pixel round it, exactly once.

The kernels that make meshes validate their rings. This check shares nothing with them: it works from the triangles as
they are stored, by summing how much of each pixel lies under a triangle. That sum must be 1 for a pixel that is visible
or next to a visible one, and never more than 1 for any pixel. So an overlap is found where it overfills a pixel.

The sums come from signed areas, as in the rasterizers of fonts. In a row of pixels, an edge that runs down adds all the
area to its right, and an edge that runs up takes all of it away. What is left is the area between the two:

         down                up
    +---\-+-----+-----+---/-+-----+
    |    \|#####|#####|##/  |     |
    |     \#####|#####|#/   |     |
    +-----+\----+-----+/----+-----+

With triangles that are wound the other way, only the sign changes. An edge's area is stored as the change from each
pixel to the next, which is zero but near the edge. A running sum along the row then gives the areas back.
"""

import numpy as np

from gpubake.cpu_fallback.loops import Float64Pointer, Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.formats.sprite import EMPTY_MESH, Frame

_AREA_TOLERANCE = 1e-9  # in pixels; it allows for rounding

# The results of `_find_gap_or_overlap`.
_NO_FAULT = 0
_GAP = 1
_OVERLAP = 2

_SPARE_COLUMNS = 2  # an edge on the right side of the scanned box changes the areas of this many pixels past it
_THREE_COLUMNS = 0b111  # a bit each for a column and its two neighbours


@Loop
def _find_gap_or_overlap(
    source_pixels: Uint8Pointer,
    source_width: int,
    source_height: int,
    alpha_threshold: int,
    corners: Int64Pointer,
    corner_count: int,
    left: int,
    top: int,
    column_count: int,
    row_count: int,
    area_changes: Float64Pointer,
    fault_position_out: Int64Pointer,
) -> int:
    """Scan a box row by row for a pixel that is not covered as it should be. Returns _GAP, _OVERLAP or _NO_FAULT.

    All coordinates are those of the source. The box is given by `left`, `top` and the two counts, and must hold both
    the source and all triangles.

    source_pixels:      (source_height, source_width, 4); a pixel is visible if its alpha is above `alpha_threshold`.
    corners:            (corner_count, 2), x and y; each three in turn are a triangle.
    area_changes:       (column_count + _SPARE_COLUMNS,), scratch.
    fault_position_out: (2,), gets x and y of the faulty pixel.
    """
    for y in range(top, top + row_count):
        for column in range(column_count + _SPARE_COLUMNS):
            area_changes[column] = 0.0

        # Add the signed area to the right of each edge that crosses this row. Here x counts from the box's left side.
        for start in range(corner_count):
            triangle_start = start - start % 3
            end = triangle_start + (start + 1) % 3
            x0 = corners[2 * start] - left
            y0 = corners[2 * start + 1]
            x1 = corners[2 * end] - left
            y1 = corners[2 * end + 1]
            if not min(y0, y1) <= y < max(y0, y1):
                continue

            x_at_row_top = x0 + (x1 - x0) * (y - y0) / (y1 - y0)
            x_at_row_bottom = x0 + (x1 - x0) * (y + 1 - y0) / (y1 - y0)
            min_x = min(x_at_row_top, x_at_row_bottom)
            max_x = max(x_at_row_top, x_at_row_bottom)
            sign = 1.0 if y1 > y0 else -1.0

            # `reach` is the row's area from the edge to a pixel's right side. It grows by that pixel's own area.
            previous_reach = 0.0
            previous_area = 0.0
            for column in range(int(min_x), min(int(max_x), column_count) + _SPARE_COLUMNS):
                pixel_right = column + 1
                if pixel_right >= max_x:
                    reach = pixel_right - (min_x + max_x) / 2  # a trapezium
                else:
                    reach = (pixel_right - min_x) ** 2 / (2 * (max_x - min_x))  # a triangle
                area = reach - previous_reach
                area_changes[column] += sign * (area - previous_area)
                previous_reach = reach
                previous_area = area

        # Walk along the row. It starts a pixel early, because visibility is looked up one column ahead.
        row_is_in_source = 0 <= y < source_height
        signed_cover = 0.0
        visible_columns = 0  # for the columns x - 1, x and x + 1: whether a pixel is visible in the rows y - 1 to y + 1
        for x in range(left - 1, left + column_count):
            visible_columns = (visible_columns << 1) & _THREE_COLUMNS
            if row_is_in_source and 0 <= x + 1 < source_width:
                for row in range(max(y - 1, 0), min(y + 2, source_height)):
                    alpha = source_pixels[4 * (row * source_width + x + 1) + 3]
                    visible_columns |= alpha > alpha_threshold

            if x >= left:
                signed_cover += area_changes[x - left]
            cover = abs(signed_cover)
            must_be_covered = visible_columns != 0 and 0 <= x < source_width
            is_overlap = cover > 1 + _AREA_TOLERANCE
            is_gap = must_be_covered and cover < 1 - _AREA_TOLERANCE
            if is_overlap or is_gap:
                fault_position_out[0] = x
                fault_position_out[1] = y
                return _OVERLAP if is_overlap else _GAP
    return _NO_FAULT


def check_mesh_cover(source: Frame, baked: Frame, alpha_threshold: int) -> None:
    """Raise `BakeError`, naming the first such pixel, if the mesh of `baked` has a gap or an overlap over `source`.

    A pixel is visible if its alpha is above `alpha_threshold`. Here a frame without a mesh counts as covering nothing.
    """
    mesh = baked.mesh or EMPTY_MESH
    corners = mesh.vertices[mesh.indices].astype(np.int64) + mesh.origin

    # The box round the source and the stored pixels, which may reach outside it.
    source_height, source_width, _ = source.pixels.shape
    stored_height, stored_width, _ = baked.pixels.shape
    origin_x, origin_y = mesh.origin
    left = min(origin_x, 0)
    top = min(origin_y, 0)
    column_count = max(origin_x + stored_width, source_width) - left
    row_count = max(origin_y + stored_height, source_height) - top

    fault_position = np.zeros(2, np.int64)
    fault = _find_gap_or_overlap(
        np.ascontiguousarray(source.pixels),
        source_width,
        source_height,
        alpha_threshold,
        corners,
        len(corners),
        left,
        top,
        column_count,
        row_count,
        np.empty(column_count + _SPARE_COLUMNS),
        fault_position,
    )
    if fault == _NO_FAULT:
        return
    x, y = fault_position
    if fault == _OVERLAP:
        raise BakeError(f"triangles overlap at {x}, {y}")
    raise BakeError(f"no triangle covers all of the pixel {x}, {y}, which is visible or next to one")
