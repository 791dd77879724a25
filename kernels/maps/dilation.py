"""Dilates the charts into the gutter, so that texture filtering at a chart's edge does not mix in the background.

The *charts* are the texels that UV triangles cover, and the *gutter* is the margin round them. The maps are stored as
*planes*, each with one float for every texel, so a map of vectors has three. `dilation_rounds` holds the round that
filled each texel, or EMPTY, which is later than any round.

In each round, an empty texel takes the mean of those of its four neighbours that earlier rounds have filled. So a
texel's round is its Manhattan distance from the nearest chart, and a texel in a chart never changes:

    . . 2 2 . .
    . 2 1 1 2 .
    2 1 0 0 1 2        0 is a chart
    . 2 1 1 2 .
    . . 2 2 . .

A round works in place. A neighbour that is filled in the same round counts as empty both before and after, so lanes
need not wait for each other, and their order cannot change the result.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, device_function
from gpubake.kernels.maps.layout import EMPTY, MapPlanes, is_wanted, read_vector_map, write_vector_map
from gpubake.kernels.maps.vector_math import ZERO, ZERO_VECTOR, normalize
from gpubake.kernels.per_lane import per_lane

DILATION_SCRATCH_WORDS = 4  # the indices of a texel's filled neighbours


class DilationRound(NamedTuple):
    """The arguments of the kernel that dilates a texel."""

    planes: MapPlanes
    number: int  # of this round, from 1


@device_function
def _append_if_filled(args: DilationRound, texel: int, texels: IntPointer, count: int) -> int:
    """Append a texel to the `count` that `texels` has, if an earlier round has filled it. Return the new count."""
    if args.planes.dilation_rounds[texel] >= args.number:
        return count
    texels[count] = texel
    return count + 1


@device_function
def _find_filled_neighbours(args: DilationRound, texel: int, neighbours_out: IntPointer) -> int:
    """List the neighbours that earlier rounds have filled, in the order left, right, below, above. Return how many."""
    width = args.planes.width
    x = texel % width
    count = 0
    if x > 0:
        count = _append_if_filled(args, texel - 1, neighbours_out, count)
    if x < width - 1:
        count = _append_if_filled(args, texel + 1, neighbours_out, count)
    if texel >= width:
        count = _append_if_filled(args, texel - width, neighbours_out, count)
    if texel + width < width * args.planes.height:
        count = _append_if_filled(args, texel + width, neighbours_out, count)
    return count


@per_lane
def dilate_texel(texel: int, neighbours: IntPointer, args: DilationRound) -> None:
    """Fill one texel in all planes, if it is empty and has a filled neighbour. The scratch lists those neighbours."""
    planes = args.planes
    if planes.dilation_rounds[texel] != EMPTY:
        return
    neighbour_count = _find_filled_neighbours(args, texel, neighbours)
    if not neighbour_count:
        return

    planes.dilation_rounds[texel] = args.number
    plane_size = planes.width * planes.height
    for plane in range(planes.plane_count):
        # The id map copies the first neighbour, since the mean of two ids would be a third id.
        used_count = 1 if plane == planes.first_planes.id else neighbour_count
        total = ZERO
        for index in range(used_count):
            total += planes.values[plane * plane_size + neighbours[index]]
        planes.values[plane * plane_size + texel] = total / np.float32(used_count)

    # The mean of unit vectors is shorter than they are.
    for first_plane in (planes.first_planes.normal, planes.first_planes.bent, planes.first_planes.world):
        if is_wanted(first_plane):
            mean = read_vector_map(planes, first_plane, texel)
            write_vector_map(planes, first_plane, texel, normalize(mean, ZERO_VECTOR))
