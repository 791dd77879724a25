"""Plans the maps of a model, and bakes them into PNG files in memory, on any device. It writes nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64, xxh3_64_hexdigest

from gpubake.cpu_fallback.cores import usable_cores
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, Cancelled, ConfigError, within
from gpubake.kernels.device import Device, should_stop
from gpubake.kernels.maps.layout import MapScene
from gpubake.kernels.maps.tile import Tiles
from gpubake.meshmaps import findings
from gpubake.meshmaps.atlas import Atlas, make_atlases
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
from gpubake.meshmaps.cost import cpu_seconds
from gpubake.meshmaps.pairing import Pairing, pair
from gpubake.meshmaps.set_files import SetFiles
from gpubake.meshmaps.settings import USAGES, MeshMapSettings
from gpubake.meshmaps.stage import RAY_MAPS, make_rules, make_source, make_target
from gpubake.meshmaps.surface import Surface, box_of


class MeshMapRequest(NamedTuple):
    """As `gpubake.bake_mesh_maps` takes them."""

    low: Path
    high: Path | None
    settings: MeshMapSettings
    cage: Path | None = None
    meshes: Collection[str] = ()
    merge: bool = False
    name: str | None = None
    match_names: bool = False
    udim: bool = False
    device: str = "auto"
    jobs: int | None = None
    progress: Callable[[int, int], None] | None = None
    cancel: Event | None = None

    @property
    def thread_count(self) -> int:
        """How many threads the bake has."""
        return self.jobs or usable_cores()

    def cpu_seconds(self, tiles: int) -> float:
        """How long the CPU would take over the kernels of so many tiles."""
        is_projected = self.high is not None or self.match_names
        return cpu_seconds(self.settings, is_projected, self.thread_count, tiles)


def _digest_inputs(pairing: Pairing, request: MeshMapRequest) -> dict[str, str]:
    """Settings that only make a map finer, such as the number of rays, do not outdate one."""
    settings, shared = request.settings, xxh3_64()
    for mesh in (*pairing.low, *(pairing.high or ()), ("", pairing.cage)):
        for array in mesh[1:7]:
            shared.update(b"none" if array is None else np.ascontiguousarray(array).data)
    shared.update(repr((settings.resolution, settings.search_radius, request.match_names, request.udim)).encode())
    own = {
        usage: (settings.occlusion_radius,) * (usage in RAY_MAPS) + (settings.space, settings.green) * (usage == "bent")
        for usage in USAGES
    }
    return {usage: xxh3_64_hexdigest(f"{shared.hexdigest()}{own[usage]}".encode()) for usage in USAGES}


class MeshMapPlan:
    """Making one finds most faults of the meshes, and says which maps there will be. `bake` does the work."""

    def __init__(self, request: MeshMapRequest, pairing: Pairing | None = None) -> None:
        self._request, self._settings, self._rows_done = request, request.settings, 0
        self._check_cancel()
        self._pairing = pairing or pair(request.low, request.high, request.cage, request.meshes, request.match_names)
        self._box, self._warnings = box_of(self._pairing.high or self._pairing.low), list[str]()
        with within(str(request.high or request.low)):
            findings.check_sizes(self._pairing, self._box)
        with within(str(request.low)):
            merged_name = request.low.stem if request.merge else None
            self._atlases = make_atlases(self._pairing.low, merged_name, request.udim, self._warnings)
        if request.name is not None:
            if len(self._atlases) > 1:
                raise ConfigError(
                    f"{request.low} gives {len(self._atlases)} sets of maps; to name one, add --mesh or --merge"
                )
            self._atlases = [self._atlases[0]._replace(name=request.name)]
        maps = [
            MeshMap(a.name, tile, u, b"", 0) for a in self._atlases for tile in a.tiles for u in self._settings.maps
        ]
        inputs = _digest_inputs(self._pairing, request)
        self.outline = BakedMeshMaps(request.low, self._settings, maps, [], "", self._pairing.names, inputs)
        self.tile_count = sum(len(atlas.tiles) for atlas in self._atlases)
        self._rows = self.tile_count * self._settings.resolution

    def _is_cancelled(self) -> bool:
        return self._request.cancel is not None and self._request.cancel.is_set()

    def _check_cancel(self) -> None:
        if self._is_cancelled():
            raise Cancelled

    def _advance(self, share_of_tile: float) -> None:
        if self._request.progress:
            rows = int(round(share_of_tile, 9) * self._settings.resolution)  # the shares add up to nearly 1
            self._request.progress(self._rows_done + rows, self._rows)

    def _bake_set(
        self, atlas: Atlas, low: Surface, tiles: Tiles, device: Device, pool: Executor, texels: Counter[str]
    ) -> Iterator[MeshMap]:
        """Adds what `findings.count_texels` finds to `texels`."""
        triangles = low.numbers(atlas.meshes)[atlas.drawn]
        files = SetFiles(device, pool, self._settings, len(atlas.tiles))
        for tile, corner in atlas.tiles.items():
            with device.reserve():
                is_covered = None
                for planes in tiles.bake(low.uvs, triangles, corner, self._settings.gutter, self._advance):
                    if is_covered is None:  # the same in every pass
                        is_covered = device.download(planes.rounds) == 0
                        texels += findings.count_texels(is_covered, device.download(planes.marks))
                    if not is_covered.any():
                        break
                    files.add(tile, planes, is_covered)
                files.wait_for_copies()
            self._rows_done += self._settings.resolution
        if not texels["covered"]:
            raise BakeError(f"{self._request.low}: the mesh {atlas.name!r}: its UVs cover no texel")
        for tile, usage, png, extent in files.finish():
            scale = np.float32(extent * self._box.diagonal ** (1 if usage == "height" else -1))
            yield MeshMap(atlas.name, tile, usage, png, float(str(scale)))
        self._check_cancel()

    def _set_stage(self, cpu: Device, warnings: list[str]) -> tuple[Surface, MapScene]:
        """All on the CPU, which has the time while a card opens, and would else wait for copies both ways."""
        pairing, box, settings = self._pairing, self._box, self._settings
        low = Surface(pairing.low, box, cpu)
        high = Surface(pairing.high, box, cpu) if pairing.high else low
        source = make_source(pairing, high, box, settings, cpu, warnings)
        return low, MapScene(make_target(pairing, low, box, settings), source, make_rules(pairing, settings))

    def _measure(
        self, low: Surface, scene: MapScene, pool: Executor, warnings: list[str], device: Device
    ) -> BakedMeshMaps:
        device = device.with_threads(pool)
        maps: list[MeshMap] = []
        warnings = list(warnings)
        total = Counter[str]()
        self._rows_done = 0
        with device.reserve():
            tiles = Tiles(device, device.upload_args(scene), self._settings.maps, self._settings.resolution)
            self._advance(0)
            for atlas in self._atlases:
                texels = Counter[str]()
                maps += self._bake_set(atlas, low, tiles, device, pool, texels)
                warnings += findings.about_set(atlas.name, texels)
                total += texels
        warnings[:0] = findings.about_meshes(self._pairing, self._box, self._settings, total)
        return self.outline._replace(maps=maps, warnings=warnings, device=device.name)

    def bake_on(self, device: Device) -> BakedMeshMaps:
        """Bake the maps on this device, whichever the request names."""
        return self.bake(lambda measure: measure(device))

    def bake(self, run_on_device: Callable[[Callable[[Device], BakedMeshMaps]], BakedMeshMaps]) -> BakedMeshMaps:
        """Prepare the meshes on the CPU, and then call `run_on_device(measure)`, which chooses the device.

        That may call `measure(device)` again with another device, if the first one fails.
        """
        warnings = list(self._warnings)
        has_ended = Event()
        pool = ThreadPoolExecutor(self._request.thread_count, initializer=should_stop.set, initargs=(has_ended.is_set,))
        outer = should_stop.set(self._is_cancelled)
        try:
            low, scene = self._set_stage(Cpu().with_threads(pool), warnings)
            return run_on_device(partial(self._measure, low, scene, pool, warnings))
        except MemoryError:
            raise BakeError(f"{self._request.low}: there is not enough memory; bake fewer maps at once") from None
        finally:
            should_stop.reset(outer)
            has_ended.set()
            pool.shutdown(cancel_futures=True)
