"""The host code that launches the kernels for a *tile*: one unit square of UV space, which becomes one set of images.

A texel has `supersampling` x `supersampling` *samples*. Rasterizing finds the low triangle under each sample, and
measuring projects that point on the high mesh and casts rays from there. The results go into *planes*, each of which
has one float for each texel: one channel of one map. Padding then grows the UV charts into the empty texels.

The work is divided three times over:

    for each pass           some of the maps, so that the host can encode them while a GPU measures the next
        for each strip      some rows, so that the rasterized samples take little memory
            rasterize
            for each window     some of each texel's rays, so that no item keeps a GPU busy for long
                measure
        smooth and pad

None of these divisions changes a result. The CPU has just one pass and one window.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Scratch
from gpubake.kernels.maps.background import (
    BackgroundArgs,
    envelope_scratch_words,
    fill_from_nearest,
    find_nearest_rows,
    find_nearest_texels,
)
from gpubake.kernels.maps.barycentric import NO_TRIANGLE
from gpubake.kernels.maps.bvh import stack_words
from gpubake.kernels.maps.dilation import DILATION_SCRATCH_WORDS, DilationRound, dilate_texel
from gpubake.kernels.maps.layout import (
    MISSED,
    NOT_WANTED,
    PLANE_COUNTS,
    MapPlanes,
    MapRules,
    MapScene,
    PerMap,
    SetLengths,
)
from gpubake.kernels.maps.packet_traversal import packet_scratch_words
from gpubake.kernels.maps.projection import CagePointArgs, find_cage_point
from gpubake.kernels.maps.rasterize import (
    INSIDE,
    RasterizeArgs,
    SampleStrip,
    TriangleBands,
    rasterize_row,
    row_scratch_words,
    sort_into_bands,
)
from gpubake.kernels.maps.rays import RayWindow
from gpubake.kernels.maps.texel import BLOCK_SIDE, SAMPLE_SCRATCH_WORDS, MeasureArgs, measure_texel
from gpubake.kernels.maps.thickness import (
    THICKNESS_SCRATCH_WORDS,
    SmoothingArgs,
    smooth_thickness,
    store_smoothed_thickness,
)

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
_INWARD_RAY_COST = 3
_SAMPLE_COST = 8
_MEASURE_BATCH_COST = 1 << 18

_BATCH_ROWS = 64
_PADDING_BATCH_TEXELS = 1 << 19

_PASS_BASE_WEIGHT = 0.01  # how much a pass without rays counts in the progress. One with rays counts 1 more


class TileLayout(NamedTuple):
    """Where the low mesh lies in one tile."""

    uvs: NDArray[np.float32]  # (triangles of the low mesh, 3, 2)
    triangles: NDArray[np.int32]  # those to rasterize. Where some overlap, the first in this order wins
    corner: tuple[int, int]  # the least u and v of the tile
    width: int  # in texels
    height: int
    lengths: SetLengths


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
    """The working memory of `measure_texel`: some for its samples, and some that searches and rays use in turn."""
    bvhs = scene.high.bvh, scene.high.curvature.edges.bvh, scene.low.cage.low_bvh, scene.low.cage.creases.bvh
    search_words = stack_words(max(bvh.depth for bvh in bvhs))
    tracer_words = 0 if device.is_gpu else packet_scratch_words(scene.high.bvh.depth)  # a GPU's works in local memory
    return Scratch(np.int64, SAMPLE_SCRATCH_WORDS + max(search_words, THICKNESS_SCRATCH_WORDS + tracer_words))


def _round_up_to_blocks(texels: int) -> int:
    return (texels + BLOCK_SIDE - 1) // BLOCK_SIDE * BLOCK_SIDE


def _report_part(progress: TileProgress, done_before: float, weight: float, done_in_part: float) -> None:
    """Report the progress of one part of some work as progress of the whole."""
    progress(done_before + weight * done_in_part)


def allocate_planes(device: Device, maps: Collection[str], width: int, rows: range) -> MapPlanes:
    """Planes for these maps and these rows of a tile. They are not initialised."""
    first_planes = []
    plane_count = 0
    for name, map_planes in PLANE_COUNTS._asdict().items():
        if name in maps:
            first_planes.append(plane_count)
            plane_count += map_planes
        else:
            first_planes.append(NOT_WANTED)

    texel_count = width * len(rows)
    values = device.empty(plane_count * texel_count, np.float32)
    rounds = device.empty(texel_count, np.int16)
    marks = device.empty(texel_count, np.uint8)
    return MapPlanes(width, len(rows), rows.start, PerMap(*first_planes), plane_count, values, rounds, marks)


def allocate_strip(device: Device, width: int, row_count: int) -> SampleStrip:
    """The arrays for so many rows of `width` samples. They are not initialised."""
    return SampleStrip(
        width=width,
        first_row=0,
        triangles=device.empty(row_count * width, np.int32),
        distances=device.empty(row_count * width, np.float32),
        barycentrics=device.empty(2 * row_count * width, np.float32),
    )


def rasterize_strip(device: Device, bands: TriangleBands, strip: SampleStrip, row_count: int) -> None:
    """Rasterize the first so many rows of a strip."""
    scratch = Scratch(np.int64, row_scratch_words(strip.width))
    device.launch(rasterize_row, row_count, RasterizeArgs(bands, strip), scratch, batch_size=_BATCH_ROWS)


def finish_planes(device: Device, planes: MapPlanes, gutter: int, fills_background: bool) -> None:
    """Smooth a whole tile's thickness, grow its charts by `gutter` texels, and perhaps fill all that is still empty."""
    texel_count = planes.width * planes.height
    if planes.first_planes.thickness != NOT_WANTED:
        smoothing = SmoothingArgs(planes, device.empty(texel_count, np.float32))
        for kernel in (smooth_thickness, store_smoothed_thickness):
            device.launch(kernel, texel_count, smoothing, batch_size=_PADDING_BATCH_TEXELS)

    scratch = Scratch(np.int64, DILATION_SCRATCH_WORDS)
    for number in range(1, gutter + 1):
        device.launch(
            dilate_texel, texel_count, DilationRound(planes, number), scratch, batch_size=_PADDING_BATCH_TEXELS
        )

    if fills_background:
        args = BackgroundArgs(planes, device.empty(texel_count, np.int32))
        scratch = Scratch(np.int64, envelope_scratch_words(planes.width))
        device.launch(find_nearest_rows, planes.width, args, batch_size=_BATCH_ROWS)
        device.launch(find_nearest_texels, planes.height, args, scratch, batch_size=_BATCH_ROWS)
        device.launch(fill_from_nearest, texel_count, args, batch_size=_PADDING_BATCH_TEXELS)


def measure_openness(
    cpu: Device, scene: MapScene, triangles: NDArray[np.int32], barycentrics: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The ambient occlusion at some points of the low mesh, (points,). It is 0 where projection misses the high mesh.

    `barycentrics` is (points, 2). The points take the place of a tile's samples, so `scene` must not supersample.
    """
    point_count = len(triangles)
    row_count = _round_up_to_blocks(point_count) // BLOCK_SIDE
    strip = allocate_strip(cpu, BLOCK_SIDE, row_count)
    strip.triangles[:] = NO_TRIANGLE
    strip.triangles[:point_count] = triangles
    strip.distances[:] = INSIDE
    strip.barycentrics[: 2 * point_count] = barycentrics.ravel()

    planes = allocate_planes(cpu, ["ao"], BLOCK_SIDE, range(row_count))
    no_lengths = SetLengths(0.0, 0.0, 0.0)
    args = MeasureArgs(cpu.upload_args(scene), strip, planes, RayWindow(0, scene.rules.ray_count), no_lengths)
    item_count = BLOCK_SIDE * _round_up_to_blocks(row_count)
    cpu.launch(measure_texel, item_count, args, _texel_scratch(scene, cpu), batch_size=BLOCK_SIDE**2)
    openness: NDArray[np.float32] = planes.values * ((planes.marks & MISSED) == 0)
    return openness[:point_count]


def find_cage_points(cpu: Device, scene: MapScene) -> NDArray[np.float32]:
    """For each corner of the low mesh, where its ray starts: (corners, 3). The scene must have a high mesh."""
    corner_count = len(scene.low.mesh.corner_vertices)
    points = np.empty((corner_count, 3), np.float32)
    args = CagePointArgs(cpu.upload_args(scene), points.ravel())
    cpu.launch(find_cage_point, corner_count, args, _texel_scratch(scene, cpu), batch_size=BLOCK_SIDE**2)
    return points


class TileMeasurer:
    """Measures the named `maps` of one scene, for any number of tiles. The scene's arrays must be on the device."""

    def __init__(self, device: Device, scene: MapScene, maps: Collection[str]) -> None:
        self._device = device
        self._scene = scene
        self._passes = _divide_into_passes(maps, scene.rules, device)
        self._texel_scratch = _texel_scratch(scene, device)

    def measure(self, layout: TileLayout, rows: range, progress: TileProgress) -> Iterator[MapPlanes]:
        """Measure some rows of a tile, and yield the planes of each pass.

        They are on the device, and are not padded.
        """
        supersampling = self._scene.rules.supersampling
        sample_width = layout.width * supersampling
        bands = sort_into_bands(
            layout.uvs, layout.triangles, layout.corner, sample_width, layout.height * supersampling
        )
        bands = self._device.upload_args(bands)
        strip = allocate_strip(self._device, sample_width, min(self._strip_rows(layout), len(rows)) * supersampling)

        weights = [_PASS_BASE_WEIGHT + bool(_ray_cost(maps)) for maps in self._passes]
        for index, maps in enumerate(self._passes):
            planes = allocate_planes(self._device, maps, layout.width, rows)
            done_before = sum(weights[:index]) / sum(weights)
            pass_progress = partial(_report_part, progress, done_before, weights[index] / sum(weights))
            self._measure_pass(maps, layout, bands, strip, planes, pass_progress)
            yield planes

    def _strip_rows(self, layout: TileLayout) -> int:
        """How many rows of texels a strip has."""
        strip_samples = min(self._device.batch_pixels, _MAX_STRIP_SAMPLES)
        block_row_samples = layout.width * BLOCK_SIDE * self._scene.rules.supersampling**2
        return max(strip_samples // block_row_samples, 1) * BLOCK_SIDE

    def _ray_windows(self, maps: Collection[str]) -> list[RayWindow]:
        """Divide a texel's rays among launches."""
        ray_count = self._scene.rules.ray_count
        must_divide = self._device.needs_short_items and _ray_cost(maps) > 0
        window_rays = _GPU_WINDOW_RAYS if must_divide else ray_count
        return [RayWindow(first, first + window_rays) for first in range(0, ray_count, window_rays)]

    def _measure_pass(
        self,
        maps: Collection[str],
        layout: TileLayout,
        bands: TriangleBands,
        strip: SampleStrip,
        planes: MapPlanes,
        progress: TileProgress,
    ) -> None:
        """Write every texel of the planes, strip by strip. `strip` only lends its arrays."""
        rules = self._scene.rules
        texel_cost = _ray_cost(maps) * rules.ray_count + _SAMPLE_COST * rules.supersampling**2
        windows = self._ray_windows(maps)
        strip_rows = self._strip_rows(layout)
        for rows_done in range(0, planes.height, strip_rows):
            row_count = min(strip_rows, planes.height - rows_done)
            strip = strip._replace(first_row=(planes.first_row + rows_done) * rules.supersampling)
            rasterize_strip(self._device, bands, strip, row_count * rules.supersampling)

            item_count = _round_up_to_blocks(planes.width) * _round_up_to_blocks(row_count)
            item_weight = row_count / len(windows) / planes.height / item_count
            for index, window in enumerate(windows):
                done_before = (rows_done + row_count * index / len(windows)) / planes.height
                self._device.launch(
                    measure_texel,
                    item_count,
                    MeasureArgs(self._scene, strip, planes, window, layout.lengths),
                    self._texel_scratch,
                    batch_size=_MEASURE_BATCH_COST // texel_cost,
                    on_progress=partial(_report_part, progress, done_before, item_weight),
                )
