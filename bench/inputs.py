"""Alpha planes to time, by name."""

from functools import cache

import numpy as np

from gpubake.selftest.sprites import sample_frames

SIDE = 4096


def _islands():
    alpha = np.zeros((SIDE, SIDE), np.uint8)
    corners = np.random.default_rng(0).integers(0, SIDE - 64, (1000, 2))
    for (y, x), island in zip(corners, sample_frames(1000, side=32), strict=True):
        alpha[y : y + island.shape[0], x : x + island.shape[1]] |= island
    return [alpha]


INPUTS = {
    "20 frames": lambda: sample_frames(20),
    "10000 frames": lambda: sample_frames(10_000),
    "40 large frames": lambda: sample_frames(40, side=1000),
    "4096 noise": lambda: [(np.random.default_rng(0).random((SIDE, SIDE)) < 0.05).astype(np.uint8) * 255],
    "4096 islands": _islands,
}


@cache
def alphas(name):
    return INPUTS[name]()
