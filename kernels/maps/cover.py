"""Finds the UV triangle of each sample. One that holds its centre beats a touch, and else the nearest wins.

A lane takes a row of samples. Among equals the first triangle wins.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_ints, device_function, pointer_at
from gpubake.kernels.maps.layout import FAR, Strip
from gpubake.kernels.maps.space import HALF, ONE, TINY, ZERO, clamp, nearest_on_rim
from gpubake.kernels.per_lane import per_lane


class Bands(NamedTuple):
    """For each band of `height` rows, the triangles that reach it, in order."""

    height: int
    starts: Any  # int64
    triangles: Any  # int32
    corners: Any  # float32: u and v, counted in samples from the tile's corner


class Cover(NamedTuple):
    bands: Bands
    strip: Strip


@device_function
def _span(corners: FloatPointer, bottom: Any, width: int) -> tuple[int, int]:
    """The first and the last square in a row that a triangle touches."""
    left, right, top = FAR, -FAR, bottom + ONE
    for corner in range(3):
        other = (corner + 1) % 3
        x0, y0, x1, y1 = corners[2 * corner], corners[2 * corner + 1], corners[2 * other], corners[2 * other + 1]
        if (y0 < bottom and y1 < bottom) or (y0 > top and y1 > top):
            continue
        for end in range(2):
            y, x = (y1, x1) if end else (y0, x0)
            if y < bottom or y > top:
                x = x0 + (x1 - x0) * ((clamp(y, bottom, top) - y0) / (y1 - y0))
            left, right = x if x < left else left, x if x > right else right
    edge = np.float32(width)
    if right < ZERO or left > edge:
        return 0, -1
    first = int(clamp(left, ZERO, edge))
    return max(first - int(np.float32(first) == left), 0), min(int(clamp(right, ZERO, edge)), width - 1)


@device_function
def _unsettled(ahead: IntPointer, x: int) -> int:
    """The first from `x` on that no triangle can still change. Without this, stacked charts would take very long."""
    while ahead[x] != x:
        ahead[x] = ahead[ahead[x]]
        x = ahead[x]
    return x


@per_lane
def cover_row(row: int, own: IntPointer, cover: Cover) -> None:
    """The scratch has an integer for each sample in a row, and one more."""
    bands, strip, ahead, width = cover.bands, cover.strip, as_ints(own), cover.strip.width
    owners, gaps, weights = (
        pointer_at(strip.owners, row * width),
        pointer_at(strip.gaps, row * width),
        pointer_at(strip.weights, 2 * row * width),
    )
    for x in range(width):
        owners[x], gaps[x], ahead[x] = -1, FAR, x
    ahead[width], band, bottom = width, (strip.first_row + row) // bands.height, np.float32(strip.first_row + row)
    for at in range(bands.starts[band], bands.starts[band + 1]):
        triangle = int(bands.triangles[at])
        corners = pointer_at(bands.corners, 6 * triangle)
        first, last = _span(corners, bottom, width)
        ay, by, cy = corners[1] - (bottom + HALF), corners[3] - (bottom + HALF), corners[5] - (bottom + HALF)
        x = _unsettled(ahead, first)
        while x <= last:
            centre = np.float32(x) + HALF
            ax, bx, cx = corners[0] - centre, corners[2] - centre, corners[4] - centre
            u, v, w = cx * ay - cy * ax, ax * by - ay * bx, bx * cy - by * cx  # negated for the triangle across an edge
            total = u + v + w
            if total < ZERO:
                u, v, w, total = -u, -v, -w, -total
            if u >= ZERO and v >= ZERO and w >= ZERO and total > ZERO:
                if gaps[x] > ZERO:
                    owners[x], gaps[x], weights[2 * x], weights[2 * x + 1] = triangle, ZERO, u / total, v / total
                elif u > ZERO and v > ZERO and w > ZERO:
                    gaps[x], ahead[x] = -ONE, x + 1
            elif gaps[x] > ZERO:
                gap, u, v = nearest_on_rim((ax, ay, ZERO), (bx, by, ZERO), (cx, cy, ZERO))
                if gap + TINY < gaps[x]:
                    owners[x], gaps[x], weights[2 * x], weights[2 * x + 1] = triangle, gap + TINY, u, v
            x = _unsettled(ahead, x + 1)
