"""Fetches a set's planes from the device and encodes them, on other threads, while the device measures the next."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, wait_for
from gpubake.kernels.maps.layout import WIDTHS, Planes
from gpubake.meshmaps.encode import SCALED, encode, range_of
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.settings import USAGES, MeshMapSettings


class EncodedMap(NamedTuple):
    tile: int
    usage: str
    png: bytes
    extent: float  # what white stands for in a map of SCALED, in the kernels' units; else 0


class _Fetched(NamedTuple):
    values: FloatArray  # (1 or 3, side, side)
    covered: FloatArray | None  # for a map of SCALED, the values in the charts


class SetFiles:
    """The PNG files of one set. Its tiles share their scales, or they would not meet.

    A task waits only for tasks that were submitted before it, so a pool of any size gets through them.
    """

    def __init__(self, device: Device, pool: Executor, settings: MeshMapSettings, tiles: int) -> None:
        self._device = device
        self._pool = pool
        self._settings = settings
        self._has_more_tiles = tiles > 1
        self._fetching: list[Future[_Fetched]] = []
        self._unscaled: dict[str, dict[int, Future[_Fetched]]] = {}  # by usage and tile
        self._files: list[Future[EncodedMap]] = []

    def add(self, tile: int, planes: Planes, is_covered: NDArray[np.bool_]) -> None:
        """Begin on the maps in `planes`, which are on the device. `is_covered` has an element for each texel."""
        for usage, place in planes.places._asdict().items():
            if place < 0:
                continue
            fetched = self._pool.submit(self._fetch, planes, usage, is_covered)
            self._fetching.append(fetched)
            if usage in SCALED:
                self._unscaled.setdefault(usage, {})[tile] = fetched
            else:
                self._files.append(self._pool.submit(self._encode, tile, usage, fetched, None))
        if not self._has_more_tiles:
            self._begin_scaled_maps()

    def wait_for_copies(self) -> None:
        """Return when the device's memory is no longer needed."""
        while self._fetching:
            wait_for(self._fetching.pop())

    def finish(self) -> Iterator[EncodedMap]:
        """By tile, and then in the order of USAGES."""
        self._begin_scaled_maps()
        return iter(sorted(map(wait_for, self._files), key=lambda file: (file.tile, USAGES.index(file.usage))))

    def _begin_scaled_maps(self) -> None:
        while self._unscaled:
            usage, tiles = self._unscaled.popitem()
            extent = self._pool.submit(self._find_extent, usage, list(tiles.values()))
            self._files += [self._pool.submit(self._encode, tile, usage, tiles[tile], extent) for tile in tiles]

    def _fetch(self, planes: Planes, usage: str, is_covered: NDArray[np.bool_]) -> _Fetched:
        size = planes.side * planes.side
        first = getattr(planes.places, usage) * size
        values = self._device.download(planes.values[first : first + getattr(WIDTHS, usage) * size])
        if usage in SCALED and self._has_more_tiles:
            values = values.copy()  # a view would keep all of the tile's planes in memory until the last tile
        return _Fetched(values.reshape(-1, planes.side, planes.side), values[is_covered] if usage in SCALED else None)

    def _find_extent(self, usage: str, tiles: list[Future[_Fetched]]) -> float:
        covered = (tile.result().covered for tile in tiles)
        return range_of(usage, [values for values in covered if values is not None])

    def _encode(self, tile: int, usage: str, fetched: Future[_Fetched], extent: Future[float] | None) -> EncodedMap:
        white = extent.result() if extent else 0.0
        return EncodedMap(tile, usage, encode(usage, fetched.result().values, self._settings, white), white)
