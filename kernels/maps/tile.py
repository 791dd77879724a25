"""The host code that launches the kernels for a *tile*: one unit square of UV space, which becomes one set of images.

A texel has `supersampling` x `supersampling` *samples*. Rasterizing finds the low triangle under each sample, and
measuring projects that point on the high mesh and casts rays from there. The results go into *planes*, each of which
has one float for each texel: one channel of one map. Dilating then grows the UV charts into the empty texels.

The work is divided three times over:

    for each pass           some of the maps, so that the host can encode them while a GPU measures the next
        for each strip      some rows, so that the rasterized samples take little memory
            rasterize
            for each window     some of each texel's rays, so that no item keeps a GPU busy for long
                measure
        dilate

None of these divisions changes a result. The CPU has just one pass and one window.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Scratch
from gpubake.kernels.maps.bvh import stack_words
from gpubake.kernels.maps.dilation import DILATION_SCRATCH_WORDS, DilationRound, dilate_texel
from gpubake.kernels.maps.layout import NOT_WANTED, PLANE_COUNTS, MapPlanes, MapRules, MapScene, PerMap
from gpubake.kernels.maps.packet_traversal import packet_scratch_words
from gpubake.kernels.maps.rasterize import (
    RasterizeArgs,
    SampleStrip,
    TriangleBands,
    rasterize_row,
    row_scratch_words,
    sort_into_bands,
)
from gpubake.kernels.maps.rays import RayWindow
from gpubake.kernels.maps.texel import BLOCK_SIDE, SAMPLE_SCRATCH_WORDS, MeasureArgs, measure_texel

TileProgress = Callable[[float], None]
"""A callback that is told the fraction of some work that is done, from 0 to 1."""

# The maps that cast rays away from the surface (ambient occlusion and bent normals), and into the mesh.
_OUTWARD_RAY_MAPS = frozenset({"ao", "bent"})
_INWARD_RAY_MAPS = frozenset({"thickness"})

# Texels are measured in square *blocks* of BLOCK_SIDE x BLOCK_SIDE, so a strip is a whole number of rows of blocks.
_MAX_STRIP_SAMPLES = 4 << 20  # unless a single row of blocks has more
_GPU_WINDOW_RAYS = 256
_MIN_RAYS_FOR_PASSES = 16  # for each sample. From here on, it costs little that every pass projects the samples again

# Rough costs on the CPU, in outward rays. They only set the size of a thread's batch.
_INWARD_RAY_COST = 4
_SAMPLE_COST = 8
_MEASURE_BATCH_COST = 1 << 18

_RASTERIZE_BATCH_ROWS = 64
_DILATION_BATCH_TEXELS = 1 << 19

_PASS_BASE_WEIGHT = 0.01  # how much a pass without rays counts in the progress. One with rays counts 1 more


def _ray_cost(maps: Collection[str]) -> int:
    """What one direction of the ray pattern costs for these maps, in outward rays. It is 0 if they need no rays."""
    cost = 0
    if not _OUTWARD_RAY_MAPS.isdisjoint(maps):
        cost += 1
    if not _INWARD_RAY_MAPS.isdisjoint(maps):
        cost += _INWARD_RAY_COST
    return cost


def _divide_into_passes(maps: Collection[str], rules: MapRules, device: Device) -> list[set[str]]:
    """The maps of each pass. With many rays, a GPU takes those without rays, then occlusion, and then thickness."""
    wanted = set(maps)
    has_many_rays = rules.ray_count >= _MIN_RAYS_FOR_PASSES * rules.supersampling**2
    if not (device.is_gpu and has_many_rays):
        return [wanted]
    passes = [wanted - _OUTWARD_RAY_MAPS - _INWARD_RAY_MAPS, wanted & _OUTWARD_RAY_MAPS, wanted & _INWARD_RAY_MAPS]
    return [pass_maps for pass_maps in passes if pass_maps]


def _texel_scratch(scene: MapScene, device: Device) -> Scratch:
    """The working memory of `measure_texel`: some for a sample, and some to traverse a BVH.

    Projection and the CPU's ray tracer use the second part in turn. On a GPU, only projection uses it.
    """
    depth = max(scene.high.occlusion_bvh.depth, scene.high.projection_bvh.depth)
    traversal_words = stack_words(depth) if device.is_gpu else packet_scratch_words(depth)
    return Scratch(np.int64, SAMPLE_SCRATCH_WORDS + traversal_words)


def _round_up_to_blocks(texels: int) -> int:
    return (texels + BLOCK_SIDE - 1) // BLOCK_SIDE * BLOCK_SIDE


def _report_part(progress: TileProgress, done_before: float, weight: float, done_in_part: float) -> None:
    """Report the progress of one part of some work as progress of the whole."""
    progress(done_before + weight * done_in_part)


class TileMeasurer:
    """Measures the named `maps` of one scene, for any number of tiles that are `side` texels wide and high.

    The arrays of `scene` must be on the device already.
    """

    def __init__(self, device: Device, scene: MapScene, maps: Collection[str], side: int) -> None:
        self._device = device
        self._scene = scene
        self._side = side
        self._side_in_samples = side * scene.rules.supersampling
        self._passes = _divide_into_passes(maps, scene.rules, device)
        self._texel_scratch = _texel_scratch(scene, device)

        strip_samples = min(device.batch_pixels, _MAX_STRIP_SAMPLES)
        block_row_samples = side * BLOCK_SIDE * scene.rules.supersampling**2
        self._strip_rows = max(strip_samples // block_row_samples, 1) * BLOCK_SIDE  # of texels

    def measure(
        self,
        uvs: NDArray[np.float32],
        triangles: NDArray[np.int32],
        corner: tuple[int, int],
        gutter: int,
        progress: TileProgress,
    ) -> Iterator[MapPlanes]:
        """Measure one tile, and yield the finished planes of each pass. Their arrays are on the device.

        uvs:       (triangles of the low mesh, 3, 2).
        triangles: the indices of the low triangles to rasterize.
        corner:    the least u and v of the tile.
        gutter:    how many texels to dilate the charts by.
        """
        bands = self._device.upload_args(sort_into_bands(uvs, triangles, corner, self._side_in_samples))
        strip = self._allocate_strip()
        weights = [_PASS_BASE_WEIGHT + bool(_ray_cost(maps)) for maps in self._passes]
        for index, maps in enumerate(self._passes):
            planes = self._allocate_planes(maps)
            done_before = sum(weights[:index]) / sum(weights)
            pass_progress = partial(_report_part, progress, done_before, weights[index] / sum(weights))
            self._measure_pass(maps, bands, strip, planes, pass_progress)
            self._dilate(planes, gutter)
            yield planes

    def _allocate_strip(self) -> SampleStrip:
        """The arrays that every strip of a tile uses in turn."""
        rows = min(self._strip_rows, self._side) * self._scene.rules.supersampling
        sample_count = rows * self._side_in_samples
        return SampleStrip(
            width=self._side_in_samples,
            first_row=0,
            triangles=self._device.empty(sample_count, np.int32),
            distances=self._device.empty(sample_count, np.float32),
            barycentrics=self._device.empty(2 * sample_count, np.float32),
        )

    def _allocate_planes(self, maps: Collection[str]) -> MapPlanes:
        """Planes for these maps alone, which are not initialised."""
        first_planes = []
        plane_count = 0
        for name, map_planes in PLANE_COUNTS._asdict().items():
            if name in maps:
                first_planes.append(plane_count)
                plane_count += map_planes
            else:
                first_planes.append(NOT_WANTED)

        texel_count = self._side**2
        values = self._device.empty(plane_count * texel_count, np.float32)
        rounds = self._device.empty(texel_count, np.int16)
        marks = self._device.empty(texel_count, np.uint8)
        return MapPlanes(self._side, PerMap(*first_planes), plane_count, values, rounds, marks)

    def _ray_windows(self, maps: Collection[str]) -> list[RayWindow]:
        """Divide a texel's rays among launches."""
        ray_count = self._scene.rules.ray_count
        must_divide = self._device.needs_short_items and _ray_cost(maps) > 0
        window_rays = _GPU_WINDOW_RAYS if must_divide else ray_count
        return [RayWindow(first, first + window_rays) for first in range(0, ray_count, window_rays)]

    def _measure_pass(
        self, maps: Collection[str], bands: TriangleBands, strip: SampleStrip, planes: MapPlanes, progress: TileProgress
    ) -> None:
        """Write every texel of the planes, strip by strip. `strip` only lends its arrays."""
        rules = self._scene.rules
        texel_cost = _ray_cost(maps) * rules.ray_count + _SAMPLE_COST * rules.supersampling**2
        windows = self._ray_windows(maps)
        for first_row in range(0, self._side, self._strip_rows):
            row_count = min(self._strip_rows, self._side - first_row)
            strip = strip._replace(first_row=first_row * rules.supersampling)
            self._rasterize(bands, strip, row_count * rules.supersampling)

            item_count = _round_up_to_blocks(self._side) * _round_up_to_blocks(row_count)
            item_weight = row_count / len(windows) / self._side / item_count
            for index, window in enumerate(windows):
                done_before = (first_row + row_count * index / len(windows)) / self._side
                self._device.launch(
                    measure_texel,
                    item_count,
                    MeasureArgs(self._scene, strip, planes, window),
                    self._texel_scratch,
                    batch_size=_MEASURE_BATCH_COST // texel_cost,
                    on_progress=partial(_report_part, progress, done_before, item_weight),
                )

    def _rasterize(self, bands: TriangleBands, strip: SampleStrip, sample_rows: int) -> None:
        args = RasterizeArgs(bands, strip)
        scratch = Scratch(np.int64, row_scratch_words(strip.width))
        self._device.launch(rasterize_row, sample_rows, args, scratch, batch_size=_RASTERIZE_BATCH_ROWS)

    def _dilate(self, planes: MapPlanes, gutter: int) -> None:
        scratch = Scratch(np.int64, DILATION_SCRATCH_WORDS)
        for number in range(1, gutter + 1):
            args = DilationRound(planes, number)
            self._device.launch(dilate_texel, self._side**2, args, scratch, batch_size=_DILATION_BATCH_TEXELS)
