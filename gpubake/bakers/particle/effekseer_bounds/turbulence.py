"""The two flows of a turbulence field. Both come from Perlin's improved noise (2002), and the seed fixes them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.particle.effekseer_bounds.lanes import Lanes, length_of

_GRID = 8
_STEP = np.arange(2).reshape(2, 1)
# Perlin's sixteen gradients, as (3, 16).
_GRADIENTS = np.array(
    [
        [1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0, 1, 0, -1, 0],
        [1, 1, -1, -1, 0, 0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1],
        [0, 0, 0, 0, 1, 1, -1, -1, 1, 1, -1, -1, 0, 1, 0, -1],
    ],
    np.float64,
)


def _random_fractions(seed: int, count: int) -> list[float]:
    """The first numbers, from 0 to 1, of the runtime's linear congruential generator."""
    fractions = []
    for _ in range(count):
        seed = (seed * 1103515245 + 12345) % 2**31
        fractions.append(seed % 32767 / 32766)
    return fractions


def _shuffle(seed: int) -> list[int]:
    order = list(range(256))
    for place, fraction in enumerate(_random_fractions(seed, 256)):
        other = int(fraction * 255 + 1e-6)
        order[place], order[other] = order[other], order[place]
    return order


@lru_cache(maxsize=16)
def _permutations(seed: int) -> NDArray[np.intp]:
    """Those of the X, Y and Z noises, each twice over so that a sum of two entries needs no wrap: (1536,)."""
    sign = -1 if seed < 0 else 1
    seeds = (seed, seed * (sign * (abs(seed) % 1949) + 5), seed * (sign * (abs(seed) % 3541) + 10))
    return np.array([_shuffle(each) * 2 for each in seeds], np.intp).ravel()


def _corners(seed: int, points: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The lattice cells of points (3, n): the points' places in them, and each noise's gradients and ramps.

    The shapes are (3, n), (3, noises, 2, 2, 2, n) and (noises, 2, 2, 2, n), with corners in the order X, Y, Z.
    """
    order = _permutations(seed)
    floor = np.floor(points)
    inside = points - floor
    cell = floor.astype(np.intp) & 255
    hashes = np.zeros((3, 1), np.intp)
    for axis in range(3):
        noise = np.arange(0, 1536, 512).reshape(3, *[1] * (axis + 2))
        hashes = order.take(hashes[..., None, :] + noise + (cell[axis] + _STEP))
    gradients = _GRADIENTS.take(hashes & 15, axis=1)
    x, y, z = inside[:, None] - _STEP
    return inside, gradients, gradients[0] * x[:, None, None] + gradients[1] * y[:, None] + gradients[2] * z


def _blend(corners: Lanes, weights: Lanes) -> Lanes:
    """Trilinear: (..., 2, 2, 2, n) by weights (3, n) to (..., n)."""
    for weight in weights[::-1]:
        corners = corners[..., 0, :] + (corners[..., 1, :] - corners[..., 0, :]) * weight
    return corners


def _fade(inside: Lanes) -> Lanes:
    return inside * inside * inside * (10.0 + inside * (6.0 * inside - 15.0))


def _curl(seed: int, points: Lanes) -> Lanes:
    """The curl (3, n) of the three noises at points (3, n), from their exact derivatives."""
    inside, gradients, ramps = _corners(seed, points)
    weights = _fade(inside)
    steepness = 30.0 * (inside * (1.0 - inside)) ** 2
    gradients[0] += (ramps[:, 1:] - ramps[:, :1]) * steepness[0]
    gradients[1] += (ramps[:, :, 1:] - ramps[:, :, :1]) * steepness[1]
    gradients[2] += (ramps[:, :, :, 1:] - ramps[:, :, :, :1]) * steepness[2]
    return _blend(gradients[[1, 2, 0], [2, 0, 1]] - gradients[[2, 0, 1], [1, 2, 0]], weights)


def curl_flow(seed: int, octaves: int) -> Callable[[Lanes], Lanes]:
    """The "complicated" kind: velocities at points (3, 1, lanes), for a strength and a field scale of 1."""
    frequencies = 2.0 ** np.arange(octaves).reshape(-1, 1)

    def flow(points: Lanes) -> Lanes:
        # An octave has half the height and twice the frequency of the last, so all are equally steep.
        curls = _curl(seed, (points * frequencies).reshape(3, -1)).reshape(3, octaves, points.shape[-1])
        velocities: Lanes = curls.sum(axis=1, keepdims=True) * 0.5
        return velocities

    return flow


@lru_cache(maxsize=16)
def _grid_cells(seed: int, octaves: int) -> Lanes:
    """(3, 2, 2, 2, 512): the velocities at the corners of each cell of the grid."""
    points = np.indices((_GRID,) * 3)[::-1].reshape(3, -1) / _GRID  # X varies fastest
    noise = np.zeros_like(points)
    for octave in range(min(octaves, 3)):  # a finer one is 0 at every point of the grid
        inside, _, ramps = _corners(seed, points * 2**octave)
        noise += _blend(ramps, _fade(inside)) / 2**octave
    # Where the noise is 0, as at the origin, the direction comes from the generator with the seed 0.
    is_still = length_of(noise) < 1e-5
    noise[:, is_still] = np.reshape(_random_fractions(0, 3 * int(is_still.sum())), (-1, 3)).T * 2 - 1
    stored = np.floor((noise / length_of(noise) + 2) * 63.75 + 1e-6)  # a byte for each component
    grid = (stored * 8 / 255 - 4).reshape(3, _GRID, _GRID, _GRID).transpose(0, 3, 2, 1)
    corners = [np.roll(grid, (-x, -y, -z), (1, 2, 3)) for x, y, z in np.ndindex(2, 2, 2)]
    return np.stack(corners, axis=1).reshape(3, 2, 2, 2, -1)


def grid_flow(seed: int, octaves: int) -> Callable[[Lanes], Lanes]:
    """The "simple" kind, a repeating grid of 8 x 8 x 8 directions. Shapes and units are those of `curl_flow`."""
    cells = _grid_cells(seed, octaves)

    def flow(points: Lanes) -> Lanes:
        scaled = points[:, 0] * _GRID
        floor = np.floor(scaled)
        x, y, z = floor.astype(np.intp) & (_GRID - 1)
        return _blend(cells.take((x * _GRID + y) * _GRID + z, axis=-1), scaled - floor)[:, None]

    return flow
