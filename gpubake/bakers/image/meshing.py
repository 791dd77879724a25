"""Finds the meshes of frames, and remembers them, so that frames with the same alpha are searched only once.

`search_meshes` is imported where it is used, since a bake without meshes never needs the kernels.
"""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.formats.sprite import Pixels
from gpubake.kernels.device import Device

MAX_CACHED_FITS = 1 << 14
"""How many of the latest distinct frames keep their result, so that memory does not grow with the project."""

_AlphaKey = tuple[int, bytes]  # an alpha plane's height and digest. The same bytes in another shape are another frame


class _PendingFit(NamedTuple):
    """Stands in the cache for a frame that some thread is searching."""

    fits: Future[list[MeshFit]]  # of all frames in that thread's search
    position: int  # of this frame among them


class Mesher:
    """Meshes frames with fixed settings. Threads may share one: a frame that another is searching is waited for."""

    def __init__(self, settings: MeshSettings, may_overhang: bool = True) -> None:
        """Without `may_overhang`, no vertex lies outside its frame."""
        self._settings = settings
        self._may_overhang = may_overhang
        self._cache: OrderedDict[_AlphaKey, MeshFit | _PendingFit] = OrderedDict()  # the least recently used first
        self._lock = Lock()

    def fit(self, frames: Sequence[Pixels], device: Device) -> list[MeshFit]:
        """The best mesh for each (height, width, 4) RGBA frame. Raises `DeviceError` if a GPU fails."""
        if not frames:
            return []
        alphas = [np.ascontiguousarray(frame[..., 3]) for frame in frames]
        keys = [(len(alpha), xxh3_128_digest(alpha.data)) for alpha in alphas]

        new_alphas: dict[_AlphaKey, NDArray[np.uint8]] = {}
        new_fits: Future[list[MeshFit]] = Future()
        with self._lock:
            for key, alpha in zip(keys, alphas, strict=True):
                if key in self._cache:
                    self._cache.move_to_end(key)
                else:
                    self._cache[key] = _PendingFit(new_fits, len(new_alphas))
                    new_alphas[key] = alpha
            entries = [self._cache[key] for key in keys]

        # A thread ends its own search before it waits for another's, so no two can wait for each other.
        self._search_and_cache(new_alphas, new_fits, device)
        return [entry if isinstance(entry, MeshFit) else entry.fits.result()[entry.position] for entry in entries]

    def _search_and_cache(
        self, alphas: dict[_AlphaKey, NDArray[np.uint8]], fits: Future[list[MeshFit]], device: Device
    ) -> None:
        """Search the frames that this thread has marked as pending, and settle `fits` with the results or the error."""
        try:
            from gpubake.bakers.image.search import search_meshes

            fits.set_result(search_meshes(list(alphas.values()), self._settings, device, self._may_overhang))
        except BaseException as error:
            fits.set_exception(error)
            with self._lock:
                for key in alphas:  # they may be asked for again, on another device
                    self._cache.pop(key, None)
            raise

        with self._lock:
            self._cache.update(zip(alphas, fits.result(), strict=True))
            while len(self._cache) > MAX_CACHED_FITS:
                self._cache.popitem(last=False)
