"""Bakes the maps of a model into PNG files in memory. It writes nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64, xxh3_64_hexdigest

from gpubake import devices
from gpubake.errors import BakeError, Cancelled, ConfigError, within
from gpubake.kernels.device import Device
from gpubake.kernels.lanes import Runner
from gpubake.kernels.maps.layout import WIDTHS, Scene
from gpubake.kernels.maps.tile import Tiles
from gpubake.meshmaps import findings
from gpubake.meshmaps.atlas import Atlas, make_atlases
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
from gpubake.meshmaps.encode import SCALED, encode, range_of
from gpubake.meshmaps.pairing import Pairing, pair
from gpubake.meshmaps.read.mesh import Floats
from gpubake.meshmaps.settings import USAGES, MeshMapSettings
from gpubake.meshmaps.stage import RAY_MAPS, make_rules, make_source, make_target
from gpubake.meshmaps.surface import Surface, box_of

_SECONDS_A_RAY = {"ao": 1e-7, "thickness": 4e-7}  # on a core


class Request(NamedTuple):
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


def _digest_inputs(pairing: Pairing, request: Request) -> dict[str, str]:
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


class Bake:
    """Making one finds most faults of the meshes, and says which maps there will be. `run` does the work."""

    def __init__(self, request: Request, pairing: Pairing | None = None) -> None:
        self._request, self._settings, self._rows_done = request, request.settings, 0
        devices.check_device(request.device)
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
        self._rows = sum(len(atlas.tiles) for atlas in self._atlases) * self._settings.resolution
        self._threads = request.jobs or devices.usable_cores()

    def _check_cancel(self) -> None:
        if self._request.cancel and self._request.cancel.is_set():
            raise Cancelled

    def _advance(self, share_of_tile: float) -> None:
        if self._request.progress:
            self._request.progress(self._rows_done + int(share_of_tile * self._settings.resolution), self._rows)

    def _choose_device(self) -> Device:
        settings = self._settings
        a_ray = sum(seconds for usage, seconds in _SECONDS_A_RAY.items() if usage in settings.maps)
        seconds = self._rows * settings.resolution / 2 * settings.samples * a_ray / self._threads
        return devices.choose_device(self._request.device, int(seconds * devices.BYTES_A_SECOND), "mesh maps")

    def _bake_set(
        self, atlas: Atlas, low: Surface, tiles: Tiles, runner: Runner, texels: Counter[str]
    ) -> Iterator[MeshMap]:
        """Its tiles share their scales, or they would not meet."""
        settings, side, triangles = self._settings, self._settings.resolution, low.numbers(atlas.meshes)[atlas.drawn]
        files: dict[tuple[int, str], Future[bytes]] = {}
        waiting: dict[tuple[int, str], Floats] = {}
        covered: dict[str, list[Floats]] = {usage: [] for usage in SCALED if usage in settings.maps}
        for tile, corner in atlas.tiles.items():
            planes = tiles.bake(low.uvs, triangles, corner, settings.gutter, self._advance)
            self._rows_done += side
            texels += (counted := findings.count_texels(planes))
            for usage in settings.maps if counted["covered"] or not tile else ():
                place = getattr(planes.places, usage)
                own = planes.values.reshape(-1, side, side)[place : place + getattr(WIDTHS, usage)]
                if usage in covered:
                    covered[usage].append(own.ravel()[planes.rounds == 0])
                    waiting[tile, usage] = own.copy() if len(atlas.tiles) > 1 else own
                else:
                    files[tile, usage] = runner.pool.submit(encode, usage, own, settings)
        if not texels["covered"]:
            raise BakeError(f"{self._request.low}: the mesh {atlas.name!r}: its UVs cover no texel")
        ranges = {usage: range_of(usage, values) for usage, values in covered.items()}
        files |= {
            key: runner.pool.submit(encode, key[1], own, settings, ranges[key[1]]) for key, own in waiting.items()
        }
        for tile, usage in sorted(files, key=lambda key: (key[0], USAGES.index(key[1]))):
            scale = np.float32(ranges.get(usage, 0) * self._box.diagonal ** (1 if usage == "height" else -1))
            yield MeshMap(atlas.name, tile, usage, files[tile, usage].result(), float(str(scale)))
            self._check_cancel()

    def _set_stage(self, runner: Runner, warnings: list[str]) -> tuple[Surface, Scene]:
        pairing, box, settings = self._pairing, self._box, self._settings
        low = Surface(pairing.low, box, runner)
        high = Surface(pairing.high, box, runner) if pairing.high else low
        source = make_source(pairing, high, box, settings, runner._replace(device=devices.open_cpu()), warnings)
        return low, runner.upload(
            Scene(make_target(pairing, low, box, settings), source, make_rules(pairing, settings))
        )

    def run(self, device: Device | None = None) -> BakedMeshMaps:
        device = device or self._choose_device()
        maps, warnings, total, self._rows_done = list[MeshMap](), list(self._warnings), Counter[str](), 0
        pool = ThreadPoolExecutor(self._threads)
        try:
            with device.reserve() as memory:
                runner = Runner(device, memory, pool, self._check_cancel)
                low, scene = self._set_stage(runner, warnings)
                tiles = Tiles(runner, scene, self._settings.maps, self._settings.resolution)
                self._advance(0)
                for atlas in self._atlases:
                    maps += self._bake_set(atlas, low, tiles, runner, texels := Counter[str]())
                    warnings += findings.about_set(atlas.name, texels)
                    total += texels
        except MemoryError:
            raise BakeError(f"{self._request.low}: there is not enough memory; bake fewer maps at once") from None
        finally:
            pool.shutdown(cancel_futures=True)
        warnings[:0] = findings.about_meshes(self._pairing, self._box, self._settings, total)
        return self.outline._replace(maps=maps, warnings=warnings, device=device.name)
