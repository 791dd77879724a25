"""Repeatable random numbers for a cohort of particles, and arithmetic on its vectors.

The particle is the last axis of every array: a number for each is (COHORT,), and a vector for each is (3, COHORT).
"""

import hashlib
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

COHORT = 384
_TABLE_SIZE = 32749  # a prime, so that successive passes over the table do not line up


@cache
def _uniform_table() -> Floats:
    """Numbers strictly between 0 and 1 that are the same on every machine, with one cohort's worth of overlap."""
    words = np.frombuffer(hashlib.shake_128(b"spark bounds").digest(2 * (_TABLE_SIZE + COHORT)), "<u2")
    table: Floats = (words + 0.5) / 65536
    return table


class CohortDice:
    """Deals one random number to each particle of a cohort at a time, always in the same sequence."""

    def __init__(self) -> None:
        self._offset = 0

    def uniform(self) -> Floats:
        """Evenly spread between 0 and 1."""
        self._offset = (self._offset + COHORT) % _TABLE_SIZE
        return _uniform_table()[self._offset : self._offset + COHORT]

    def between(self, low: float | Floats, high: float | Floats, high_share: float = 0.25) -> Floats:
        """Values in a range, favouring its ends, where bounds are set: a quarter are `low`, `high_share` are `high`."""
        ratio = (self.uniform() - 0.25) / (0.75 - high_share)
        return low + (high - low) * np.minimum(np.maximum(ratio, 0.0), 1.0)

    def around(self, axis: Floats) -> Floats:
        """Unit vectors at right angles to the unit vector `axis`, which is (3, 1)."""
        x, y, z = axis[:, 0].tolist()
        first = unit(column((0.0, z, -y) if abs(x) < 0.7 else (-z, 0.0, x)))
        angle = self.uniform() * math.tau
        return first * np.cos(angle) + cross(axis, first) * np.sin(angle)

    def directions(self) -> Floats:
        """Unit vectors spread evenly over the sphere."""
        height = self.uniform() * 2 - 1
        angle = self.uniform() * math.tau
        radius = np.sqrt(1 - height * height)
        return np.array([radius * np.cos(angle), radius * np.sin(angle), height])


def column(vector: tuple[float, ...]) -> Floats:
    """One vector as (3, 1), which broadcasts over a cohort."""
    return np.array(vector).reshape(3, 1)


def dot(a: Floats, b: Floats) -> Floats:
    """The dot product for each particle."""
    product = a * b
    result: Floats = product[0] + product[1] + product[2]
    return result


def cross(a: Floats, b: Floats) -> Floats:
    """The cross product for each particle."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def unit(vectors: Floats) -> Floats:
    """Each vector at length 1; a zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-30)
