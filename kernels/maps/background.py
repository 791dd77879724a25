"""Fills every texel that is still empty with the values of the nearest one that is not.

A small mip of a map averages large blocks of texels. With the whole background filled, a block at a chart's edge holds
only that chart's values, or those of a neighbour that is nearer. Values are copied, so ids are never mixed.

The nearest texel is found exactly and in linear time, by the two passes of Meijster et al., "A General Algorithm for
Computing Distance Transforms in Linear Time" (2000). The first finds the nearest filled row in each column. Along a
row, the squared distance to each column's find is then a parabola, and the second pass takes their lower envelope.

A *plane* has one float for every texel: one channel of one map.
"""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import IntPointer, as_ints, device_function, pointer_at, unsigned_divide
from gpubake.kernels.maps.layout import EMPTY, MapPlanes
from gpubake.kernels.per_lane import per_lane

_NONE = -1
_PARABOLA_FIELDS = 3  # int32: its column, the row of its texel, and the first column at which it is the lowest


class BackgroundArgs(NamedTuple):
    """The arguments of the three kernels here, which run in the order in which they are written."""

    planes: MapPlanes
    nearest: Any  # (height, width) int32: after the first kernel a row, and after the second a texel; or else _NONE


def envelope_scratch_words(width: int) -> int:
    """The int64 words of scratch that `find_nearest_texels` needs for a row of `width` texels."""
    return _PARABOLA_FIELDS * width // 2 + 1


@per_lane
def find_nearest_rows(column: int, _: IntPointer, args: BackgroundArgs) -> None:
    """For each texel of one column, write the nearest row in which that column is filled."""
    width = args.planes.width
    filled_row = _NONE
    for row in range(args.planes.height):
        if args.planes.dilation_rounds[row * width + column] != EMPTY:
            # The rows in the upper half of the gap are nearer to this one. Going back only for those saves a sweep.
            first_nearer = 0 if filled_row == _NONE else (filled_row + row) // 2 + 1
            for earlier_row in range(first_nearer, row):
                args.nearest[earlier_row * width + column] = row
            filled_row = row
        args.nearest[row * width + column] = filled_row


@device_function
def _first_column_won(column: int, rise: int, earlier_column: int, earlier_rise: int) -> int:
    """The first column, from 0 on, that is nearer to a texel than to one further left. A *rise* is a number of rows."""
    difference = column * column + rise * rise - earlier_column * earlier_column - earlier_rise * earlier_rise
    return 0 if difference < 0 else unsigned_divide(difference, 2 * (column - earlier_column)) + 1


@per_lane
def find_nearest_texels(row: int, scratch: IntPointer, args: BackgroundArgs) -> None:
    """For each texel of one row, write the nearest filled texel. The scratch has `envelope_scratch_words`."""
    width = args.planes.width
    nearest = pointer_at(args.nearest, row * width)
    envelope = as_ints(scratch)
    count = 0
    for column in range(width):
        filled_row = nearest[column]
        if filled_row == _NONE:
            continue
        first_column = 0
        while count:
            last = pointer_at(envelope, _PARABOLA_FIELDS * (count - 1))
            first_column = _first_column_won(column, filled_row - row, last[0] + 0, last[1] - row)
            if first_column > last[2]:
                break
            count -= 1  # the last parabola is nowhere the lowest
            first_column = 0
        if first_column < width:
            added = pointer_at(envelope, _PARABOLA_FIELDS * count)
            added[0] = column
            added[1] = filled_row
            added[2] = first_column
            count += 1

    end_column = width
    for index in range(count - 1, -1, -1):
        parabola = pointer_at(envelope, _PARABOLA_FIELDS * index)
        for column in range(parabola[2] + 0, end_column):  # adding 0 makes Numba widen it to int64
            nearest[column] = parabola[1] * width + parabola[0]
        end_column = parabola[2] + 0


@per_lane
def fill_from_nearest(texel: int, _: IntPointer, args: BackgroundArgs) -> None:
    """Give one texel, if it is empty, the values of its nearest filled texel in all planes."""
    planes = args.planes
    source = args.nearest[texel]
    if source != texel and source != _NONE:
        plane_size = planes.width * planes.height
        for plane in range(planes.plane_count):
            planes.values[plane * plane_size + texel] = planes.values[plane * plane_size + source]
