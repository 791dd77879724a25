"""The host's side of one square of texels: sorts its triangles into bands, and launches the kernels strip by strip."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.lanes import Runner
from gpubake.kernels.maps.cover import Bands, Cover, cover_row
from gpubake.kernels.maps.gutter import Round, pad_texel
from gpubake.kernels.maps.hemisphere import scratch_words
from gpubake.kernels.maps.layout import WIDTHS, Places, Planes, Scene, Strip
from gpubake.kernels.maps.texel import BLOCK, OWN_WORDS, Measure, measure_texel

_STRIP_SAMPLES = 4 << 20  # at most, unless one row of blocks has more


def _bands(uvs: NDArray[np.float32], triangles: NDArray[np.int32], corner: tuple[int, int], side: int) -> Bands:
    corners = (uvs - np.array(corner, np.float32)) * np.float32(side)
    a, b, c = corners[triangles, :, 1].T
    first = (np.minimum(np.minimum(a, b), c) - 1).clip(0, side - 1).astype(np.int32)
    last = np.maximum(np.maximum(a, b), c).clip(0, side - 1).astype(np.int32)
    # With this height a triangle is in three bands on average, at most.
    height = int((last - first).sum() // max(len(triangles), 1)) + 1
    first, counts = first // height, last // height - first // height + 1
    bands = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    keys = np.sort(bands << 32 | np.repeat(triangles, counts))
    return Bands(height, np.searchsorted(keys, np.arange(side // height + 2) << 32), keys.astype(np.int32), corners)


def _places(wanted: Collection[str]) -> tuple[Places, int]:
    widths = np.array([width * (usage in wanted) for usage, width in zip(Places._fields, WIDTHS, strict=True)])
    return Places(*np.where(widths, np.cumsum(widths) - widths, -1).tolist()), int(widths.sum())


class Tiles:
    """Measures squares of `side` texels. `scene` is on the runner's device."""

    def __init__(self, runner: Runner, scene: Scene, wanted: Collection[str], side: int) -> None:
        self._runner, self._scene, self._side, (self._places, self._count) = runner, scene, side, _places(wanted)
        _, source, rules = scene
        passes = (self._places.ao >= 0 or self._places.bent >= 0) + 4 * (self._places.thickness >= 0)
        self._grain = (1 << 18) // (passes * rules.rays + 8 * rules.supersampling**2)
        self._words = OWN_WORDS + scratch_words(max(source.whole.depth, source.parts.depth))

    def _measure(self, bands: Bands, planes: Planes, progress: Callable[[float], None]) -> None:
        device, fine, side = self._runner.device, self._scene.rules.supersampling, self._side
        step = max(min(device.batch_pixels, _STRIP_SAMPLES) // (side * fine * fine * BLOCK), 1) * BLOCK
        size, across = min(step, side) * side * fine * fine, -(-side // BLOCK) * BLOCK
        arrays = device.empty(size, np.int32), device.empty(size, np.float32), device.empty(2 * size, np.float32)
        for first in range(0, side, step):
            strip, rows = Strip(side * fine, first * fine, *arrays), min(step, side - first)
            self._runner.run(cover_row, rows * fine, Cover(bands, strip), 64, side * fine // 2 + 1)
            count = across * -(-rows // BLOCK) * BLOCK
            done = partial(
                lambda first, rows, count, end: progress((first + rows * end / count) / side), first, rows, count
            )
            self._runner.run(measure_texel, count, Measure(self._scene, strip, planes), self._grain, self._words, done)

    def bake(
        self,
        uvs: NDArray[np.float32],
        triangles: NDArray[np.int32],
        corner: tuple[int, int],
        gutter: int,
        progress: Callable[[float], None],
    ) -> Planes:
        """The unit square of UVs from `corner`, as these triangles cover it. The result is on the host."""
        device, size = self._runner.device, self._side**2
        arrays = (
            device.empty(self._count * size, np.float32),
            device.empty(size, np.int16),
            device.empty(size, np.uint8),
        )
        planes = Planes(self._side, self._places, self._count, *arrays)
        bands = _bands(uvs, triangles, corner, self._side * self._scene.rules.supersampling)
        self._measure(self._runner.upload(bands), planes, progress)
        for number in range(1, gutter + 1):
            self._runner.run(pad_texel, size, Round(planes, number), 1 << 19, 4)
        return Planes(*planes[:3], *map(device.download, arrays))
