r"""Rasterizes the low mesh's UV triangles conservatively: finds the triangle and the barycentrics of each sample.

A *tile* is a unit square of UV space, and a *sample* is one of its texels or, with supersampling, a part of one.

A sample is a closed unit square. It belongs to the first triangle that contains its centre. Failing that, it belongs to
the nearest of the triangles that touch the square, and takes that triangle's point that is closest to the centre:

    +-------+-------+-------+
    |#######|\      |       |      a: its centre is inside the triangle, which is shaded
    |###a###|#\ b   |   c   |      b: it is only touched, and so takes a point on the slanted edge
    |#######|##\    |       |      c: it has no triangle
    +-------+-------+-------+

A lane takes one row of samples, and goes through the triangles in the order given, so that the first wins a tie. The
inside test uses edge functions (Pineda, "A Parallel Algorithm for Polygon Rasterization", 1988). Two triangles compute
their common edge's function from the same two products, so no centre falls between them.

Coordinates are in samples, from the corner of the tile.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_ints, device_function, pointer_at
from gpubake.kernels.maps.barycentric import NO_TRIANGLE, closest_on_boundary
from gpubake.kernels.maps.vector_math import FAR, HALF, ONE, TINY, ZERO, Float32, Vector, clamp
from gpubake.kernels.per_lane import per_lane

# The values of `SampleStrip.distances` for a sample whose centre is in a triangle. All real distances are greater.
INSIDE = ZERO
INSIDE_SEVERAL = -ONE  # it is also strictly inside a later triangle

_CLEARLY_NEARER = np.float32(0.999)  # or rounding would give the rim of a chart to a copy that is stacked under it


class TriangleBands(NamedTuple):
    """The UV triangles of a tile, sorted into bands of rows, so that a row need not look at all of them."""

    rows_per_band: int
    starts: Any  # (bands + 1,) int64: where each band starts in `triangles`, and where the last ends
    triangles: Any  # int32: for one band after another, the triangles that may reach it, in the order given
    corners: Any  # (triangles of the mesh, 3, 2) float32: x and y


class SampleStrip(NamedTuple):
    """The rasterized samples of some whole rows of a tile."""

    width: int  # in samples
    first_row: int  # among the tile's rows of samples
    triangles: Any  # (rows, width) int32: each sample's triangle, or NO_TRIANGLE
    distances: Any  # (rows, width) float32: from its centre to that triangle, squared; or INSIDE or INSIDE_SEVERAL
    barycentrics: Any  # (rows, width, 2) float32: u and v, the weights of that triangle's second and third corners


class RasterizeArgs(NamedTuple):
    """The arguments of the kernel that rasterizes a row."""

    bands: TriangleBands
    strip: SampleStrip  # is written


class _SampleRow(NamedTuple):
    """One row of a `SampleStrip`."""

    triangles: IntPointer
    distances: FloatPointer
    barycentrics: FloatPointer


def sort_into_bands(
    uvs: NDArray[np.float32], triangles: NDArray[np.int32], tile_corner: tuple[int, int], width: int, height: int
) -> TriangleBands:
    """Sort some triangles into the bands of a tile that has `width` by `height` samples. This runs on the host.

    `uvs` is (triangles of the mesh, 3, 2), and `triangles` has the indices of those to rasterize. `tile_corner` is
    the tile's lowest u and v.
    """
    corners = (uvs - np.array(tile_corner, np.float32)) * np.array([width, height], np.float32)
    a_y, b_y, c_y = corners[triangles, :, 1].T
    lowest_y = np.minimum(np.minimum(a_y, b_y), c_y)
    highest_y = np.maximum(np.maximum(a_y, b_y), c_y)
    first_rows = (lowest_y - 1).clip(0, height - 1).astype(np.int32)  # a corner on a row's border touches the row below
    last_rows = highest_y.clip(0, height - 1).astype(np.int32)

    # Bands as high as the mean triangle put a triangle in at most three on average.
    rows_per_band = int((last_rows - first_rows).sum() // max(len(triangles), 1)) + 1
    first_bands = first_rows // rows_per_band
    band_counts = last_rows // rows_per_band - first_bands + 1

    # Make an entry for each band of each triangle, and sort them as keys with the band above its place in line.
    first_entries = np.cumsum(band_counts) - band_counts
    entry_bands = np.repeat(first_bands - first_entries, band_counts) + np.arange(band_counts.sum())
    keys = np.sort((entry_bands << 32) | np.repeat(np.arange(len(triangles)), band_counts))
    band_count = height // rows_per_band + 1
    starts = np.searchsorted(keys, np.arange(band_count + 1) << 32)
    return TriangleBands(rows_per_band, starts, triangles[keys.astype(np.int32)], corners)


def row_scratch_words(width: int) -> int:
    """The int64 words of scratch that rasterizing a row of `width` samples needs: an int32 for each, and one more."""
    return width // 2 + 1


@device_function
def _corner_xy(corners: FloatPointer, corner: int) -> tuple[Float32, Float32]:
    """The x and y of one of a triangle's (3, 2) corners."""
    return corners[2 * corner], corners[2 * corner + 1]


@device_function
def _touched_samples(corners: FloatPointer, bottom: Float32, width: int) -> tuple[int, int]:
    """Return the first and the last sample that a triangle touches in the row above `bottom`, or (0, -1) for none."""
    top = bottom + ONE
    left = FAR
    right = -FAR
    for corner in range(3):
        x0, y0 = _corner_xy(corners, corner)
        x1, y1 = _corner_xy(corners, (corner + 1) % 3)
        if (y0 < bottom and y1 < bottom) or (y0 > top and y1 > top):
            continue
        for end in range(2):
            x, y = (x1, y1) if end else (x0, y0)
            if y < bottom or y > top:  # clip the edge to the row
                x = x0 + (x1 - x0) * ((clamp(y, bottom, top) - y0) / (y1 - y0))
            left = x if x < left else left
            right = x if x > right else right

    row_end = np.float32(width)
    if right < ZERO or left > row_end:
        return 0, -1
    first = int(clamp(left, ZERO, row_end))
    touches_previous = np.float32(first) == left  # the squares are closed
    last = int(clamp(right, ZERO, row_end))
    return max(first - int(touches_previous), 0), min(last, width - 1)


@device_function
def _next_open_sample(skips: IntPointer, x: int) -> int:
    """The first sample from `x` on that a further triangle could still change, or the row's width if there is none.

    `skips[x]` is x for such a sample, and else points further right. The search halves its path, as in a union-find.
    Without it, many charts that are stacked on one another would take very long.
    """
    while skips[x] != x:
        skips[x] = skips[skips[x]]
        x = skips[x]
    return x


@device_function
def _edge_functions(a: Vector, b: Vector, c: Vector) -> tuple[Float32, Float32, Float32]:
    """The origin's barycentric weights u, v and w of the corners b, c and a, each times twice the signed area."""
    return c[0] * a[1] - c[1] * a[0], a[0] * b[1] - a[1] * b[0], b[0] * c[1] - b[1] * c[0]


@device_function
def _assign_sample(row: _SampleRow, x: int, triangle: int, distance: Float32, u: Float32, v: Float32) -> None:
    """Give the sample at `x` to a triangle."""
    row.triangles[x] = triangle
    row.distances[x] = distance
    row.barycentrics[2 * x] = u
    row.barycentrics[2 * x + 1] = v


@device_function
def _rasterize_triangle(
    row: _SampleRow, width: int, bottom: Float32, triangle: int, corners: FloatPointer, skips: IntPointer
) -> None:
    """Give a triangle the samples of a row to which it has a better claim than the triangles before it."""
    first, last = _touched_samples(corners, bottom, width)
    centre_y = bottom + HALF
    a_y = corners[1] - centre_y
    b_y = corners[3] - centre_y
    c_y = corners[5] - centre_y

    x = _next_open_sample(skips, first)
    while x <= last:
        # The corners, as seen from the sample's centre.
        centre_x = np.float32(x) + HALF
        a = corners[0] - centre_x, a_y, ZERO
        b = corners[2] - centre_x, b_y, ZERO
        c = corners[4] - centre_x, c_y, ZERO

        u, v, w = _edge_functions(a, b, c)
        total = u + v + w
        if total < ZERO:  # the triangle is mirrored
            u = -u
            v = -v
            w = -w
            total = -total

        if u >= ZERO and v >= ZERO and w >= ZERO and total > ZERO:
            if row.distances[x] > INSIDE:
                _assign_sample(row, x, triangle, INSIDE, u / total, v / total)
            elif u > ZERO and v > ZERO and w > ZERO:  # on an edge, it would only be a neighbour
                row.distances[x] = INSIDE_SEVERAL
                skips[x] = x + 1
        elif row.distances[x] > INSIDE:
            closest = closest_on_boundary(a, b, c)
            distance = closest.distance_squared + TINY  # never INSIDE
            if distance < row.distances[x] * _CLEARLY_NEARER:
                _assign_sample(row, x, triangle, distance, closest.u, closest.v)
        x = _next_open_sample(skips, x + 1)


@per_lane
def rasterize_row(row_in_strip: int, scratch: IntPointer, args: RasterizeArgs) -> None:
    """Rasterize one row of a strip. The scratch has `row_scratch_words`."""
    bands, strip = args
    width = strip.width
    row = _SampleRow(
        triangles=pointer_at(strip.triangles, row_in_strip * width),
        distances=pointer_at(strip.distances, row_in_strip * width),
        barycentrics=pointer_at(strip.barycentrics, 2 * row_in_strip * width),
    )
    skips = as_ints(scratch)
    for x in range(width):
        row.triangles[x] = NO_TRIANGLE
        row.distances[x] = FAR
        skips[x] = x
    skips[width] = width

    row_in_tile = strip.first_row + row_in_strip
    band = row_in_tile // bands.rows_per_band
    bottom = np.float32(row_in_tile)
    for entry in range(bands.starts[band], bands.starts[band + 1]):
        triangle = int(bands.triangles[entry])
        _rasterize_triangle(row, width, bottom, triangle, pointer_at(bands.corners, 3 * 2 * triangle), skips)
