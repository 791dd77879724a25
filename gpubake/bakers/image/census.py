"""Counts the visible pixels of frames, and their 4-connected components.

The report needs both even with meshes off, when importing Numba would take longer than all of this. So it is NumPy, on
the runs of visible pixels of many frames at once.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.sprite import Pixels

_Runs = NDArray[np.intp]


def _flatten(parent: _Runs, nodes: _Runs | slice) -> None:
    """Point `nodes` straight at their roots."""
    above = parent[nodes]
    while not np.array_equal(higher := parent.take(above), above):
        parent[nodes] = above = higher


def _roots(starts: _Runs, ends: _Runs, strides: _Runs) -> NDArray[np.bool_]:
    """Whether each run is the first of its component."""
    own = np.arange(len(starts))
    first = np.searchsorted(ends, starts - strides, "right")
    touching = np.searchsorted(starts, ends - strides) - first  # runs of the row above, from `first` on
    parent = np.where(touching > 0, first, own)
    _flatten(parent, slice(None))

    # A run that touches several joins each of them to the next.
    joining = np.flatnonzero(touching > 1)
    joints = touching[joining] - 1
    left = np.repeat(first[joining] - (np.cumsum(joints) - joints), joints) + np.arange(joints.sum())
    one, other = parent[left], parent[left + 1]
    while (apart := one != other).any():
        one, other = np.minimum(one, other)[apart], np.maximum(one, other)[apart]
        np.minimum.at(parent, other, one)
        _flatten(parent, other)
        one, other = parent[one], parent[other]
    roots: NDArray[np.bool_] = parent == own
    return roots


def take_census(frames: Sequence[Pixels], threshold: int) -> list[tuple[int, int]]:
    """Each frame's number of pixels with an alpha above `threshold`, and of components among them."""
    # One after another in one line, each frame with a blank row above it and a blank column to its right.
    bounds = [0, *accumulate((len(frame) + 1) * (frame.shape[1] + 1) for frame in frames)]
    mask, hidden = np.zeros(bounds[-1], bool), np.uint32(threshold << 24 | 0xFFFFFF)
    for frame, start, end in zip(frames, bounds, bounds[1:], strict=False):
        np.greater(frame.view("<u4"), hidden, mask[start:end].reshape(len(frame) + 1, -1, 1)[1:, :-1])

    starts, ends = np.flatnonzero(mask[1:] != mask[:-1]).reshape(-1, 2).T.copy()
    firsts = np.searchsorted(starts, bounds)
    strides = np.repeat(np.array([frame.shape[1] + 1 for frame in frames], np.intp), np.diff(firsts))
    visible = np.diff(np.append(0, np.cumsum(ends - starts))[firsts])
    components = np.diff(np.searchsorted(np.flatnonzero(_roots(starts, ends, strides)), firsts))
    return list(zip(visible.tolist(), components.tolist(), strict=True))
