"""The AABB of a bake's meshes. That of the high mesh sets *kernel space*: its centre is 0, and its diagonal is 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.meshmaps.read.mesh import FloatArray, InputMesh


class SurfaceBounds(NamedTuple):
    """The AABB of some meshes, in the units of their file."""

    low: NDArray[np.float64]  # (3,): the least x, y and z
    high: NDArray[np.float64]  # (3,): the greatest

    @property
    def centre(self) -> NDArray[np.float64]:
        """The point halfway between the two corners."""
        return (self.low + self.high) / 2

    @property
    def diagonal(self) -> float:
        """The distance between the two corners."""
        return float(np.sqrt(np.square(self.high - self.low).sum()))

    def to_kernel_space(self, points: NDArray[np.float64]) -> FloatArray:
        """Express (..., 3) points in diagonals from the centre, where 32 bits suit a model of any size and place."""
        return ((points - self.centre) / self.diagonal).astype(np.float32)


def bounds_of(meshes: Sequence[InputMesh]) -> SurfaceBounds:
    """The AABB of all points of the meshes."""
    # NumPy reduces one column at a time much faster than it does `points.min(axis=0)`.
    lows = np.array([[column.min() for column in mesh.points.T] for mesh in meshes])
    highs = np.array([[column.max() for column in mesh.points.T] for mesh in meshes])
    return SurfaceBounds(lows.min(axis=0), highs.max(axis=0))
