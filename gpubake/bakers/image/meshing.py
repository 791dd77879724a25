"""Finds the meshes of frames: each distinct alpha once, in batches, on any device."""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from gpubake.bakers.image.facts import Candidate, MeshSettings
from gpubake.formats.sprite import Mesh, Pixels
from gpubake.kernels.device import Device

REMEMBERED = 1 << 14
"""How many of the latest distinct frames keep their result, so that memory does not grow with the project."""

_Key = tuple[int, bytes]


class MeshFit(NamedTuple):
    mesh: Mesh | None  # None keeps the quad
    size: tuple[int, int]  # of the mesh's bounds
    area: int  # doubled
    origin: str  # the mesh's family, or why there is none
    components: int | None  # of the mask with its guard band; None if that was too intricate to count
    rejected: Candidate | None = None  # the best mesh that lost to the quad


class Mesher:
    """Threads may share one. A frame that another thread is searching is waited for."""

    def __init__(self, settings: MeshSettings) -> None:
        self._settings = settings
        self._known: OrderedDict[_Key, MeshFit | tuple[Future[list[MeshFit]], int]] = OrderedDict()
        self._lock = Lock()

    def fit(self, frames: Sequence[Pixels], device: Device) -> list[MeshFit]:
        if not frames:
            return []
        from gpubake.bakers.image.search import search  # a bake without meshes never needs the kernels

        alphas = [np.ascontiguousarray(frame[..., 3]) for frame in frames]
        keys = [(len(alpha), xxh3_128_digest(alpha.data)) for alpha in alphas]
        searched: Future[list[MeshFit]] = Future()
        new: dict[_Key, NDArray[np.uint8]] = {}
        with self._lock:
            for key, alpha in zip(keys, alphas, strict=True):
                if key in self._known:
                    self._known.move_to_end(key)
                else:
                    self._known[key] = searched, len(new)
                    new[key] = alpha
            answers = [self._known[key] for key in keys]

        try:
            searched.set_result(search(list(new.values()), self._settings, device))
        except BaseException as error:
            searched.set_exception(error)
            with self._lock:
                for key in new:  # they may be asked for again, on another device
                    self._known.pop(key, None)
            raise
        with self._lock:
            self._known.update(zip(new, searched.result(), strict=True))
            while len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return [answer if isinstance(answer, MeshFit) else answer[0].result()[answer[1]] for answer in answers]
