"""Downloads the maps of one set from the device and encodes them, on other threads, while the device measures on.

A set has a map for each usage and each *tile*, which is a unit square of UV space. Each map is a chain of tasks in a
thread pool. A `height` or `curvature` map has a *scale*, the value that white stands for. All tiles must share it, or
they would not meet at their edges. So those maps wait until the last tile has been measured:

    most maps:            download -------------------------> encode

    height, curvature:    download tile 1001 --+         +--> encode tile 1001
                                               +- scale -+
                          download tile 1002 --+         +--> encode tile 1002

A task waits only for tasks that were submitted before it, so a pool of any size gets through them all.
"""

from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, wait_for
from gpubake.kernels.maps.layout import PLANE_COUNTS, MapPlanes
from gpubake.meshmaps.encode import SCALED_USAGES, encode_map, find_scale
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import USAGES, MeshMapSettings


class EncodedMap(NamedTuple):
    """The PNG file of one usage and one tile."""

    tile_number: int
    usage: str
    png: bytes
    scale: float  # what white stands for, where the unit of length is the high mesh's diagonal; 0 if it has no scale


class _DownloadedMap(NamedTuple):
    """The measured values of one usage and one tile, in the host's memory."""

    planes: FloatArray  # (1 or 3, resolution, resolution)
    covered_values: FloatArray | None  # (covered texels,): those inside UV charts; None unless the map has a scale


class SetEncoder:
    """Makes the PNG files of one set.

    For each tile, call `add_planes` as the device finishes its maps, and then `wait_for_downloads`. After the last
    tile, call `finish`.
    """

    def __init__(self, device: Device, pool: Executor, settings: MeshMapSettings, tile_count: int) -> None:
        self._device = device
        self._pool = pool
        self._settings = settings
        self._has_several_tiles = tile_count > 1
        self._pending_downloads: list[Future[_DownloadedMap]] = []
        self._awaiting_scale: dict[str, dict[int, Future[_DownloadedMap]]] = {}  # by usage, and then by tile number
        self._encoded_maps: list[Future[EncodedMap]] = []

    def add_planes(self, tile_number: int, planes: MapPlanes, is_covered: NDArray[np.bool_]) -> None:
        """Start to download and encode the maps in `planes`, which are some or all of a tile's, on the device.

        A *plane* has one float for each texel, and a map has one or three. `is_covered`, (texels,), says which texels
        lie in a UV chart.
        """
        measured_usages = [usage for usage in USAGES if getattr(planes.first_planes, usage) >= 0]
        for usage in measured_usages:
            download = self._pool.submit(self._download, planes, usage, is_covered)
            self._pending_downloads.append(download)
            if usage in SCALED_USAGES:
                self._awaiting_scale.setdefault(usage, {})[tile_number] = download
            else:
                self._start_encoding(tile_number, usage, download, scale=None)

        if not self._has_several_tiles:
            self._start_scaled_maps()

    def wait_for_downloads(self) -> None:
        """Wait until all planes that were added have left the device, so that their memory there can be freed."""
        while self._pending_downloads:
            wait_for(self._pending_downloads.pop())

    def finish(self) -> list[EncodedMap]:
        """Wait for all the set's files, and return them by tile, and then in the order of `USAGES`."""
        self._start_scaled_maps()
        encoded_maps = [wait_for(future) for future in self._encoded_maps]
        return sorted(encoded_maps, key=lambda encoded: (encoded.tile_number, USAGES.index(encoded.usage)))

    def _start_scaled_maps(self) -> None:
        """Start on the maps that have been waiting for their scale. All their tiles must have been added."""
        while self._awaiting_scale:
            usage, download_by_tile = self._awaiting_scale.popitem()
            scale = self._pool.submit(self._find_scale, usage, list(download_by_tile.values()))
            for tile_number, download in download_by_tile.items():
                self._start_encoding(tile_number, usage, download, scale)

    def _start_encoding(
        self, tile_number: int, usage: str, download: Future[_DownloadedMap], scale: Future[float] | None
    ) -> None:
        self._encoded_maps.append(self._pool.submit(self._encode, tile_number, usage, download, scale))

    # The methods below are the tasks, and run on the pool's threads.

    def _download(self, planes: MapPlanes, usage: str, is_covered: NDArray[np.bool_]) -> _DownloadedMap:
        """Copy the planes of one usage from the device."""
        first_plane = getattr(planes.first_planes, usage)
        end_plane = first_plane + getattr(PLANE_COUNTS, usage)
        texel_count = planes.side * planes.side
        values = self._device.download(planes.values[first_plane * texel_count : end_plane * texel_count])

        covered_values = None
        if usage in SCALED_USAGES:
            covered_values = values[is_covered]
            if self._has_several_tiles:
                # The CPU's download is a view, which would keep all of this tile's planes until the last tile is done.
                values = values.copy()
        return _DownloadedMap(values.reshape(-1, planes.side, planes.side), covered_values)

    def _find_scale(self, usage: str, downloads: list[Future[_DownloadedMap]]) -> float:
        values_by_tile = [download.result().covered_values for download in downloads]
        return find_scale(usage, [values for values in values_by_tile if values is not None])

    def _encode(
        self, tile_number: int, usage: str, download: Future[_DownloadedMap], scale: Future[float] | None
    ) -> EncodedMap:
        white_value = 0.0 if scale is None else scale.result()
        png = encode_map(usage, download.result().planes, self._settings, white_value)
        return EncodedMap(tile_number, usage, png, white_value)
