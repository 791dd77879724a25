"""What the host and the bounds kernel agree on."""

from typing import Any, NamedTuple

import numpy as np

# A constant of another type would widen the arithmetic, and differently in the simulator.
ZERO, ONE, TWO, INFINITY = np.float32(0), np.float32(1), np.float32(2), np.float32(np.inf)

SLACK = np.float32(1e-5)
"""The share by which a box is grown before it is trusted to hold its vertices: far more than rounding can move them."""

FAN = 8
"""Vertices in the smallest box, and boxes in each of the two larger sizes."""

# The columns of `BoundsBatch.items`. A pair is where something starts in `ints` and in `floats`.
STAGE, CLIP, SAMPLING, FIRST, END, OUT_AT, OVERSHOOT, ITEM_COLUMNS = 0, 2, 4, 6, 7, 8, 9, 10


class BoundsBatch(NamedTuple):
    """Flat device arrays. An item is one stage, posed by one clip at its samples from FIRST to before END.

                ints                                          floats
    stage       nodes, shapes, each node's parent,            each node's rest matrix, as 4 columns of 3
                a pair for each shape, from the stage's own
    shape       vertices, whether it has boxes,               six an entry. A vertex's: x, y, z and 1 times the
                where each cell's entries start and           weight, and two spare. A box's: centre, half size
                the last's end, each entry's node
    clip        keys, where each track's start and the        each key's time, then each key's four values
                last ends
    sampling    each node's first track, or -1                the times

    A shape's cells are its vertices, and then its boxes from the smallest size to the largest. A cell has an entry for
    each node that moves it, in that node's space.
    """

    items: Any  # int64
    ints: Any  # int32
    floats: Any  # float32
    out: Any  # float32: for each item and shape, the least x, y and z and then the greatest
