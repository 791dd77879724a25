"""The host's side of one square of texels: sorts its triangles into bands, and launches the kernels strip by strip."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Scratch
from gpubake.kernels.maps.cover import Bands, Cover, cover_row
from gpubake.kernels.maps.gutter import Round, pad_texel
from gpubake.kernels.maps.hemisphere import scratch_words
from gpubake.kernels.maps.layout import WIDTHS, MapScene, Places, Planes, Strip
from gpubake.kernels.maps.rays import Window
from gpubake.kernels.maps.search import search_words
from gpubake.kernels.maps.texel import BLOCK, OWN_WORDS, Measure, measure_texel

_STRIP_SAMPLES = 4 << 20  # at most, unless one row of blocks has more
_GPU_WINDOW = 256  # rays of a texel in one item, so that no item keeps a warp busy for long
_PASS_WORTHWHILE = 16  # rays for each sample, from which projecting the samples again for each pass costs little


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


def _whole_blocks(texels: int) -> int:
    return -(-texels // BLOCK) * BLOCK


def _report_part(progress: Callable[[float], None], before: float, weight: float, done: float) -> None:
    progress(before + weight * done)


def _ray_sets(wanted: Collection[str]) -> int:
    """What a texel's rays cost the CPU for these maps, where those of occlusion cost 1."""
    return ("ao" in wanted or "bent" in wanted) + 4 * ("thickness" in wanted)


class Tiles:
    """Measures squares of `side` texels. `scene` is on the device.

    The CPU measures all maps in one pass. A GPU takes a pass for the maps without rays, one for occlusion and one for
    thickness, so that the host can encode each pass's maps during the next.
    """

    def __init__(self, device: Device, scene: MapScene, wanted: Collection[str], side: int) -> None:
        self._device = device
        self._scene = scene
        self._side = side
        _, source, rules = scene
        self._passes = [set(wanted)]
        if device.is_gpu and rules.rays >= _PASS_WORTHWHILE * rules.supersampling**2:
            groups = set(wanted) - {"ao", "bent", "thickness"}, {"ao", "bent"}, {"thickness"}
            self._passes = [group & set(wanted) for group in groups if not group.isdisjoint(wanted)]
        self._window = _GPU_WINDOW if device.needs_short_items else rules.rays
        depth = max(source.whole.depth, source.parts.depth)
        tracer_words = search_words(depth) if device.is_gpu else scratch_words(depth)
        self._texel_scratch = Scratch(np.int64, OWN_WORDS + tracer_words)

    def _measure(
        self, bands: Bands, strips: Strip, planes: Planes, wanted: Collection[str], progress: Callable[[float], None]
    ) -> None:
        """`strips` has the arrays for each strip in turn. `progress` is told the share of the tile that is done."""
        rules = self._scene.rules
        fine = rules.supersampling
        side = self._side
        batch_size = (1 << 18) // (_ray_sets(wanted) * rules.rays + 8 * fine * fine)
        step = self._window if _ray_sets(wanted) else rules.rays
        windows = [Window(first, first + step) for first in range(0, rules.rays, step)]
        for first_row in range(0, side, self._strip_rows()):
            rows = min(self._strip_rows(), side - first_row)
            strip = strips._replace(first_row=first_row * fine)
            row_scratch = Scratch(np.int64, side * fine // 2 + 1)
            self._device.launch(cover_row, rows * fine, Cover(bands, strip), row_scratch, batch_size=64)
            texels = _whole_blocks(side) * _whole_blocks(rows)
            for number, window in enumerate(windows):
                before = (first_row + rows * number / len(windows)) / side
                done = partial(_report_part, progress, before, rows / len(windows) / side / texels)
                work = Measure(self._scene, strip, planes, window)
                self._device.launch(
                    measure_texel, texels, work, self._texel_scratch, batch_size=batch_size, on_progress=done
                )

    def _strip_rows(self) -> int:
        """In texels."""
        samples = min(self._device.batch_pixels, _STRIP_SAMPLES)
        return max(samples // (self._side * self._scene.rules.supersampling**2 * BLOCK), 1) * BLOCK

    def bake(
        self,
        uvs: NDArray[np.float32],
        triangles: NDArray[np.int32],
        corner: tuple[int, int],
        gutter: int,
        progress: Callable[[float], None],
    ) -> Iterator[Planes]:
        """The unit square of UVs from `corner`, as these triangles cover it. Yields each pass's planes, on the device.

        `progress` is told the share of the tile that is done, which ends at 1.
        """
        device = self._device
        texels = self._side**2
        width = self._side * self._scene.rules.supersampling
        bands = device.upload_args(_bands(uvs, triangles, corner, width))
        samples = min(self._strip_rows(), self._side) * self._scene.rules.supersampling * width
        owners = device.empty(samples, np.int32)
        strips = Strip(width, 0, owners, device.empty(samples, np.float32), device.empty(2 * samples, np.float32))
        costs = [0.01 + bool(_ray_sets(wanted)) for wanted in self._passes]
        for number, wanted in enumerate(self._passes):
            places, layers = _places(wanted)
            values = device.empty(layers * texels, np.float32)
            planes = Planes(
                self._side, places, layers, values, device.empty(texels, np.int16), device.empty(texels, np.uint8)
            )
            done = partial(_report_part, progress, sum(costs[:number]) / sum(costs), costs[number] / sum(costs))
            self._measure(bands, strips, planes, wanted, done)
            for padding in range(1, gutter + 1):
                device.launch(pad_texel, texels, Round(planes, padding), Scratch(np.int64, 4), batch_size=1 << 19)
            yield planes
