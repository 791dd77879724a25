"""Pads measured tiles, downloads their maps and encodes those on other threads, while the device measures on.

A *tile* is a unit square of UV space, and has a map for each usage. A *plane* has one float for each texel, and a map
has one or three. Each map is a chain of tasks in a thread pool. A map of height, curvature or thickness has a *scale*,
the value that white stands for. All tiles of a set share it, or they would not meet at their edges; and the settings
may have several sets share it. So those maps wait until the last such tile has been measured:

    most maps:        download -------------------------> encode

    with a scale:     download tile 1001 --+         +--> encode tile 1001
                                           +- scale -+
                      download tile 1002 --+         +--> encode tile 1002

A task waits only for tasks that were submitted before it, so a pool of any size gets through them all.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, wait_for
from gpubake.kernels.maps.layout import PLANE_COUNTS, MapPlanes
from gpubake.kernels.maps.tile import finish_planes
from gpubake.meshmaps.atlas import UvTile
from gpubake.meshmaps.diagnostics import TexelCounts, count_texels
from gpubake.meshmaps.encode import SCALED_USAGES, MapEncoding, encode_map, find_scale
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import USAGES, MeshMapSettings


class SetTile(NamedTuple):
    """One tile of one of a bake's sets."""

    set_index: int
    tile: UvTile


class EncodedMap(NamedTuple):
    """The file of one usage and one tile."""

    place: SetTile
    usage: str
    data: bytes
    scale: float  # what white stands for, where the unit of length is the high mesh's diagonal; 0 if it has no scale


class EncodedTiles(NamedTuple):
    """The files of some tiles, and the counts of their texels. A tile in which no texel is covered has no files."""

    maps: list[EncodedMap]
    texels: dict[SetTile, TexelCounts]


class ScaleGroup(NamedTuple):
    """The maps that share a scale."""

    usage: str
    set_index: int | None  # None for those of all sets


class _DownloadedMap(NamedTuple):
    """The measured values of one usage and one tile, in the host's memory."""

    planes: FloatArray  # (1 or 3, height, width)
    covered_values: FloatArray | None  # (covered texels,): those inside UV charts; None unless the map has a scale


def scale_group(usage: str, place: SetTile, settings: MeshMapSettings) -> ScaleGroup:
    """The group of a tile's map of one of the `SCALED_USAGES`."""
    is_shared = settings.shared_scale and usage != "height"
    return ScaleGroup(usage, None if is_shared else place.set_index)


class TileEncoder:
    """Makes the files of the tiles in `places`. Call `add_tile` for each of those in turn, and then `finish`."""

    def __init__(self, device: Device, pool: Executor, encoding: MapEncoding, places: Sequence[SetTile]) -> None:
        self._device = device
        self._pool = pool
        self._encoding = encoding
        self._last_places = {
            scale_group(usage, place, encoding.settings): place for place in places for usage in SCALED_USAGES
        }
        self._awaiting_scale: dict[ScaleGroup, dict[SetTile, Future[_DownloadedMap]]] = {}
        self._encoded_maps: list[Future[EncodedMap]] = []
        self._maps_on_their_way: list[Future[EncodedMap]] = []  # those that the last tile has started
        self._texels: dict[SetTile, TexelCounts] = {}

    def add_tile(self, place: SetTile, passes: Iterable[MapPlanes]) -> None:
        """Pad and start to encode a tile's maps. Each of `passes` has the planes of some of them, on the device.

        The maps of one pass are encoded while the next is asked for. Once this returns, all planes may be freed.
        """
        settings = self._encoding.settings
        first_new_map = len(self._encoded_maps)
        downloads = []
        is_covered = None
        for planes in passes:
            if is_covered is None:  # every pass covers and marks the same texels
                is_covered = self._device.download(planes.dilation_rounds) == 0
                self._texels[place] = count_texels(is_covered, self._device.download(planes.marks))
                if not self._texels[place].covered:
                    break
            finish_planes(self._device, planes, settings.gutter, fills_background=settings.background == "fill")
            downloads += [self._add_map(place, usage, planes, is_covered) for usage in usages_of(planes)]

        # Maps that have been encoded hold far less memory, so no more than two tiles are ever on their way.
        for download in downloads:
            wait_for(download)
        for earlier_map in self._maps_on_their_way:
            wait_for(earlier_map)
        self._maps_on_their_way = self._encoded_maps[first_new_map:]

    def finish(self) -> EncodedTiles:
        """Wait for all files."""
        for group in list(self._awaiting_scale):  # those whose last tile was empty
            self._start_scaled_maps(group)
        return EncodedTiles([wait_for(future) for future in self._encoded_maps], self._texels)

    def _add_map(
        self, place: SetTile, usage: str, planes: MapPlanes, is_covered: NDArray[np.bool_]
    ) -> Future[_DownloadedMap]:
        """Start to download one map, and to encode it unless it must wait for its scale. Return the download."""
        group = scale_group(usage, place, self._encoding.settings)
        must_wait = usage in SCALED_USAGES and self._last_places[group] != place
        download = self._pool.submit(self._download, planes, usage, is_covered, must_wait)
        if usage in SCALED_USAGES:
            self._awaiting_scale.setdefault(group, {})[place] = download
            if not must_wait:
                self._start_scaled_maps(group)
        else:
            self._encoded_maps.append(self._pool.submit(self._encode, place, usage, download, None))
        return download

    def _start_scaled_maps(self, group: ScaleGroup) -> None:
        """Start on the maps that have been waiting for one scale. All their tiles must have been added."""
        download_by_place = self._awaiting_scale.pop(group)
        scale = self._pool.submit(self._find_scale, group.usage, list(download_by_place.values()))
        for place, download in download_by_place.items():
            self._encoded_maps.append(self._pool.submit(self._encode, place, group.usage, download, scale))

    # The methods below are the tasks, and run on the pool's threads.

    def _download(
        self, planes: MapPlanes, usage: str, is_covered: NDArray[np.bool_], must_wait: bool
    ) -> _DownloadedMap:
        values = download_map(self._device, planes, usage)
        if must_wait:  # the CPU's download is a view, which would keep all of this tile's planes meanwhile
            values = values.copy()
        return _DownloadedMap(values, values.ravel()[is_covered] if usage in SCALED_USAGES else None)

    def _find_scale(self, usage: str, downloads: list[Future[_DownloadedMap]]) -> float:
        values_by_tile = [download.result().covered_values for download in downloads]
        return find_scale(usage, [values for values in values_by_tile if values is not None], self._encoding)

    def _encode(
        self, place: SetTile, usage: str, download: Future[_DownloadedMap], scale: Future[float] | None
    ) -> EncodedMap:
        white_value = 0.0 if scale is None else scale.result()
        return EncodedMap(
            place, usage, encode_map(usage, download.result().planes, self._encoding, white_value), white_value
        )


def usages_of(planes: MapPlanes) -> list[str]:
    """The maps that some planes hold."""
    return [usage for usage in USAGES if getattr(planes.first_planes, usage) >= 0]


def download_map(device: Device, planes: MapPlanes, usage: str) -> FloatArray:
    """Copy the planes of one map from the device, as (1 or 3, height, width)."""
    first_plane = getattr(planes.first_planes, usage)
    end_plane = first_plane + getattr(PLANE_COUNTS, usage)
    texel_count = planes.width * planes.height
    values = device.download(planes.values[first_plane * texel_count : end_plane * texel_count])
    return values.reshape(-1, planes.height, planes.width)
