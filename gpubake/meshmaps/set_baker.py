"""Bakes a set of maps on a device: has the kernels measure it tile by tile, and passes the results on to be encoded.

An *atlas* is the UV layout of one set, and a *tile* is a unit square of it, which gets a file for each map. The kernels
leave a tile's maps on the device as *planes*, each with one float for every texel. They also *mark* the texels whose
projection missed the high mesh, or where UV triangles overlap.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device
from gpubake.kernels.maps.layout import MapScene
from gpubake.kernels.maps.tile import TileMeasurer
from gpubake.meshmaps.atlas import Atlas, UvTile
from gpubake.meshmaps.diagnostics import TexelCounts, count_texels, sum_texel_counts
from gpubake.meshmaps.set_encoder import EncodedMap, SetEncoder
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.surface import Surface


class BakedMapSet(NamedTuple):
    """The files of one set, and the counts of its texels. A tile in which no texel is covered has no files."""

    maps: list[EncodedMap]
    texels: TexelCounts


class RowProgress:
    """Tells the caller of a bake how far it has come, as `callback(done, total)` in rows of texels over all tiles."""

    def __init__(self, callback: Callable[[int, int], None] | None, tile_count: int, rows_per_tile: int) -> None:
        self._callback = callback
        self._rows_per_tile = rows_per_tile
        self._total_rows = tile_count * rows_per_tile
        self._rows_of_finished_tiles = 0

    def report(self, tile_fraction: float) -> None:
        """Report that this fraction of the current tile is done."""
        if self._callback:
            # The fraction is a sum of floats. Without the rounding it could end just below 1, and lose the last row.
            rows = int(round(tile_fraction, 9) * self._rows_per_tile)
            self._callback(self._rows_of_finished_tiles + rows, self._total_rows)

    def finish_tile(self) -> None:
        """Count the current tile as done, so that later reports are about the next."""
        self._rows_of_finished_tiles += self._rows_per_tile


class SetBaker:
    """Bakes the sets of one model on one device.

    Making it uploads `scene`, so it must be made and used inside one `device.reserve()`, whose end frees the
    device's arrays. `low_surface` has the low meshes of that scene. The files are encoded on the threads of `pool`.
    """

    def __init__(
        self,
        device: Device,
        pool: Executor,
        scene: MapScene,
        low_surface: Surface,
        settings: MeshMapSettings,
        progress: RowProgress,
    ) -> None:
        self._device = device
        self._pool = pool
        self._low_surface = low_surface
        self._settings = settings
        self._progress = progress
        self._measurer = TileMeasurer(device, device.upload_args(scene), settings.maps, settings.resolution)

    def bake(self, atlas: Atlas) -> BakedMapSet:
        """Measure and encode every tile of an atlas. Raises `DeviceError` or `Cancelled`."""
        triangles = self._low_surface.triangle_indices(atlas.mesh_names)[atlas.has_uv_area]
        encoder = SetEncoder(self._device, self._pool, self._settings, len(atlas.tiles))

        texels_by_tile = []
        for tile in atlas.tiles:
            with self._device.reserve():
                texels_by_tile.append(self._measure_tile(tile, triangles, encoder))
                encoder.wait_for_downloads()  # the tile's planes live only until the end of this block
            self._progress.finish_tile()
        return BakedMapSet(encoder.finish(), sum_texel_counts(texels_by_tile))

    def _measure_tile(self, tile: UvTile, triangles: NDArray[np.int32], encoder: SetEncoder) -> TexelCounts:
        """Measure the part of a tile that these triangles of the low surface cover, and give its maps to `encoder`.

        The device takes one or more passes over the tile, each for some of the maps. A pass runs only when its planes
        are asked for, so the maps of one are encoded during the next.
        """
        passes = self._measurer.measure(
            self._low_surface.uvs, triangles, tile.origin, self._settings.gutter, self._progress.report
        )
        first_planes = next(passes)

        # Every pass covers and marks the same texels. Those of the UV charts are filled before any round of dilation.
        is_covered = self._device.download(first_planes.dilation_rounds) == 0
        texels = count_texels(is_covered, self._device.download(first_planes.marks))
        if texels.covered:
            encoder.add_planes(tile.number, first_planes, is_covered)
            for planes in passes:
                encoder.add_planes(tile.number, planes, is_covered)
        return texels
