"""The sample of instances that stands for a node, and the fixed numbers that choose it.

A node has `LANE_COUNT` instances, one to a lane, and each one's parent is in the same lane of the parent node. Arrays
end in the axes (ages, lanes): a number is (ages, lanes), a vector (3, ages, lanes), a matrix (3, 3, ages, lanes).
Either axis has length 1 where the value does not vary along it, so what is fixed costs almost nothing.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

LANE_COUNT = 256
FRAME_LIMIT = 600  # the engine measures this many frames of an effect
_POOL_ROWS = 251

Lanes = NDArray[np.float64]
LaneMask = NDArray[np.bool_]
OverAge = Callable[[Lanes], Lanes]  # from ages in frames to the values at them

ZERO: Lanes = np.zeros((1, 1))
NO_VECTOR: Lanes = np.zeros((3, 1, 1))


@cache
def _pool(gentle: bool) -> Lanes:
    """(rows, 1, lanes) numbers from 0 to 1. The later the lane, the more of them are exactly 0 or 1."""
    stream = hashlib.shake_128(b"effect bounds").digest(2 * _POOL_ROWS * LANE_COUNT)
    even = np.frombuffer(stream, "<u2").reshape(_POOL_ROWS, 1, LANE_COUNT) / 65535.0 - 0.5
    inside = np.linspace(1.0, 0.8 if gentle else 0.05, LANE_COUNT)
    pool: Lanes = np.clip(even / inside + 0.5, 0.0, 1.0)
    return pool


class LaneDraws:
    """Hands out the fixed numbers in order. A child goes on from its parent, so a node's siblings do not affect it."""

    def __init__(self, used: int = 0) -> None:
        self.used = used

    def fractions(self, count: int, *, gentle: bool = False) -> Lanes:
        """(count, 1, lanes) from 0 to 1, crowded at both ends. `gentle` is for angles, whose ends are not special."""
        start = self.used % (_POOL_ROWS - 8)
        self.used += count
        return _pool(gentle)[start : start + count]

    def fraction(self, *, gentle: bool = False) -> Lanes:
        """(1, lanes), as for `fractions`."""
        drawn: Lanes = self.fractions(1, gentle=gentle)[0]
        return drawn

    def between(self, low: Sequence[float], high: Sequence[float], *, gentle: bool = False) -> Lanes:
        """(components, 1, lanes), each component drawn apart from the others."""
        start = as_vector(low)
        if low == high:
            return start
        return start + (as_vector(high) - start) * self.fractions(len(low), gentle=gentle)

    def index(self, count: Lanes | int, *, gentle: bool = False) -> Lanes:
        """(1, lanes) whole numbers from 0 to `count` - 1."""
        return np.floor(self.fraction(gentle=gentle) * 0.999999 * count)


def as_vector(components: Sequence[float]) -> Lanes:
    """(components, 1, 1): the same in every lane and at every age."""
    return np.array(components, np.float64).reshape(-1, 1, 1)


def stack_lanes(*components: Lanes) -> Lanes:
    """A new first axis over arrays that broadcast together."""
    stacked = np.empty((len(components), *np.broadcast(*components).shape))
    for index, component in enumerate(components):
        stacked[index] = component
    return stacked


def length_of(vectors: Lanes) -> Lanes:
    """The length along the first axis, which for a matrix is that of each column."""
    lengths: Lanes = np.sqrt(np.add.reduce(vectors * vectors))
    return lengths


def look_up(table: Lanes, ages: Lanes) -> Lanes:
    """Vectors at these ages from a table (3, frames, lanes) of ages 0, 1, 2..., on straight lines between them."""
    last = table.shape[1] - 1
    lanes = np.arange(table.shape[2])
    rows = np.clip(ages, 0, last).astype(np.intp)
    found: Lanes = table[:, rows, lanes]
    rest = ages - rows
    if rest.any():
        found = found + (table[:, np.minimum(rows + 1, last), lanes] - found) * rest
    return found
