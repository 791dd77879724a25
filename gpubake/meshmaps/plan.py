"""Plans the mesh maps of a model, and bakes them into PNG files in memory, on any device. It writes nothing.

    making a `MeshMapPlan`    1. read the low and high meshes and the cage          pairing.py
                              2. divide the low meshes into sets and tiles          atlas.py
    `MeshMapPlan.bake`        3. on the CPU, weld the meshes and build their BVH    surface.py, scene.py
                              4. on the device, measure and encode each set         set_baker.py

An *atlas* is the UV layout of one set. A *tile* is a unit square of that layout, and gets one picture for each usage;
only with UDIM can a set have several. In a *self-bake* there is no high mesh, and the low meshes are measured.

The kernels see the meshes scaled so that the diagonal of the high mesh's AABB is 1.
"""

from collections.abc import Callable, Collection
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.cores import usable_cores
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, Cancelled, ConfigError, within
from gpubake.kernels.device import Device, should_stop
from gpubake.kernels.maps.layout import MapScene
from gpubake.meshmaps import diagnostics
from gpubake.meshmaps.atlas import Atlas, ModelAtlases, make_atlases
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
from gpubake.meshmaps.cost import estimate_cpu_seconds
from gpubake.meshmaps.input_digests import digest_inputs
from gpubake.meshmaps.pairing import Pairing, read_pairing
from gpubake.meshmaps.scene import make_high_mesh, make_low_mesh, make_rules
from gpubake.meshmaps.set_baker import BakedMapSet, RowProgress, SetBaker
from gpubake.meshmaps.set_encoder import EncodedMap
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.surface import Surface, bounds_of

MapMeasurer = Callable[[Device], BakedMeshMaps]
"""Does the rest of a bake, whose meshes are prepared, on the device that it is given."""


class MeshMapRequest(NamedTuple):
    """What one bake of mesh maps is asked to do: the arguments of `gpubake.bake_mesh_maps`."""

    low: Path  # the file of the low meshes
    high: Path | None  # the file of the high meshes
    settings: MeshMapSettings
    cage: Path | None = None  # the file of a blown-up copy of the low meshes, from which the rays start
    meshes: Collection[str] = ()  # the names of the low meshes to take; empty for all
    merge: bool = False  # bake one set for all low meshes, and not one for each
    name: str | None = None  # for the set, if there is only one
    match_names: bool = False  # project `lid_low` only on `lid_high`
    udim: bool = False  # bake every UDIM tile that the UVs reach, and not only the square from 0 to 1
    device: str = "auto"
    jobs: int | None = None  # threads; None for one a core
    progress: Callable[[int, int], None] | None = None  # is told how many rows of texels are done, and of how many
    cancel: Event | None = None  # once it is set, the bake soon raises `Cancelled`

    @property
    def thread_count(self) -> int:
        """How many threads the bake has."""
        return self.jobs or usable_cores()

    def cpu_seconds(self, tile_count: int) -> float:
        """About how long the CPU would take over the kernels, if the bake has so many tiles."""
        is_projected = self.high is not None or self.match_names
        return estimate_cpu_seconds(self.settings, is_projected, self.thread_count, tile_count)


class _PreparedMeshes(NamedTuple):
    """The meshes as the kernels need them, still in the host's memory."""

    low_surface: Surface
    scene: MapScene
    warnings: list[str]  # those that preparing them gave


class MeshMapPlan:
    """The maps that a request will give. Making a plan finds most faults of the meshes, and `bake` does the work.

    The meshes are read from the request's files, unless `pairing` has them already. Raises `BakeError` if they cannot
    be baked, `ConfigError` if an option does not fit them, and `Cancelled`.
    """

    outline: BakedMeshMaps
    """The result as far as it is known beforehand: every map is listed, but with an empty `png` and a `scale` of 0."""

    tile_count: int
    """How many tiles all sets have together."""

    def __init__(self, request: MeshMapRequest, pairing: Pairing | None = None) -> None:
        self._request = request
        self._check_cancelled()

        if pairing is None:
            pairing = read_pairing(request.low, request.high, request.cage, request.meshes, request.match_names)
        self._pairing = pairing
        self._high_box = bounds_of(pairing.high or pairing.low)  # in a self-bake, the low meshes are the high ones too
        with within(str(request.high or request.low)):
            diagnostics.check_sizes(pairing, self._high_box)

        self._atlases, self._uv_warnings = self._plan_atlases()
        self.tile_count = sum(len(atlas.tiles) for atlas in self._atlases)
        self.outline = self._make_outline()

    def bake_on(self, device: Device) -> BakedMeshMaps:
        """Bake the maps on this device, whichever the request names."""
        return self.bake(lambda measure: measure(device))

    def bake(self, run_on_device: Callable[[MapMeasurer], BakedMeshMaps]) -> BakedMeshMaps:
        """Prepare the meshes on the CPU, and then call `run_on_device(measure)`, which chooses the device.

        That calls `measure(device)`, and may do so again with another device if the first one fails. Raises
        `BakeError`, `DeviceError` or `Cancelled`.
        """
        # This thread stops waiting when the request is cancelled. The pool's threads stop when it has left the bake,
        # for that or any other reason.
        has_ended = Event()
        pool = ThreadPoolExecutor(self._request.thread_count, initializer=should_stop.set, initargs=(has_ended.is_set,))
        reset_token = should_stop.set(self._is_cancelled)
        try:
            prepared = self._prepare_meshes(Cpu().with_threads(pool))
            return run_on_device(partial(self._measure, prepared, pool))
        except MemoryError:
            raise BakeError(f"{self._request.low}: there is not enough memory; bake fewer maps at once") from None
        finally:
            should_stop.reset(reset_token)
            has_ended.set()
            pool.shutdown(cancel_futures=True)

    def _plan_atlases(self) -> ModelAtlases:
        """Make an atlas for each set, under the name that the request gives it."""
        request = self._request
        merged_name = request.low.stem if request.merge else None
        with within(str(request.low)):
            atlases, warnings = make_atlases(self._pairing.low, merged_name, request.udim)

        if request.name is not None:
            if len(atlases) > 1:
                raise ConfigError(
                    f"{request.low} gives {len(atlases)} sets of maps; to name one, add --mesh or --merge"
                )
            atlases = [atlases[0]._replace(name=request.name)]
        return ModelAtlases(atlases, warnings)

    def _make_outline(self) -> BakedMeshMaps:
        request = self._request
        empty_maps = [
            MeshMap(atlas.name, tile.number, usage, png=b"", scale=0)
            for atlas in self._atlases
            for tile in atlas.tiles
            for usage in request.settings.maps
        ]
        return BakedMeshMaps(
            model=request.low,
            settings=request.settings,
            maps=empty_maps,
            warnings=[],
            device="",
            meshes=self._pairing.all_low_names,
            inputs=digest_inputs(self._pairing, request.settings, request.match_names, request.udim),
        )

    def _prepare_meshes(self, cpu: Device) -> _PreparedMeshes:
        """Work out all that the kernels read of the meshes.

        This is done on the CPU even for a GPU: the CPU is idle while a card opens, and no copies need go to and fro.
        """
        pairing = self._pairing
        settings = self._request.settings
        low_surface = Surface(pairing.low, self._high_box, cpu)
        high_surface = Surface(pairing.high, self._high_box, cpu) if pairing.high else low_surface

        warnings: list[str] = []
        high_mesh = make_high_mesh(pairing, high_surface, self._high_box, settings, cpu, warnings)
        low_mesh = make_low_mesh(pairing, low_surface, self._high_box, settings)
        scene = MapScene(low_mesh, high_mesh, make_rules(pairing, settings))
        return _PreparedMeshes(low_surface, scene, warnings)

    def _measure(self, prepared: _PreparedMeshes, pool: Executor, device: Device) -> BakedMeshMaps:
        """Bake every set on `device`. This changes neither the plan nor `prepared`, so it can be tried again."""
        settings = self._request.settings
        device = device.with_threads(pool)
        progress = RowProgress(self._request.progress, self.tile_count, rows_per_tile=settings.resolution)

        with device.reserve():
            baker = SetBaker(device, pool, prepared.scene, prepared.low_surface, settings, progress)
            progress.report(0)
            baked_sets = [self._bake_set(baker, atlas) for atlas in self._atlases]

        all_texels = diagnostics.sum_texel_counts([baked_set.texels for baked_set in baked_sets])
        warnings = [
            *diagnostics.projection_warnings(self._pairing, self._high_box, settings, all_texels),
            *self._uv_warnings,
            *prepared.warnings,
        ]
        maps: list[MeshMap] = []
        for atlas, baked_set in zip(self._atlases, baked_sets, strict=True):
            maps += [self._to_mesh_map(atlas.name, encoded) for encoded in baked_set.maps]
            warnings += diagnostics.set_warnings(atlas.name, baked_set.texels)
        return self.outline._replace(maps=maps, warnings=warnings, device=device.name)

    def _bake_set(self, baker: SetBaker, atlas: Atlas) -> BakedMapSet:
        """Bake the set of one atlas. Raises `BakeError` if it comes out empty."""
        baked_set = baker.bake(atlas)
        if not baked_set.texels.covered:
            raise BakeError(f"{self._request.low}: the mesh {atlas.name!r}: its UVs cover no texel")
        self._check_cancelled()
        return baked_set

    def _to_mesh_map(self, set_name: str, encoded: EncodedMap) -> MeshMap:
        """An encoded map as the caller gets it, with its scale in the model's units and not in diagonals.

        The *scale* of a height or curvature map is the value that its brightest possible texel stands for.
        """
        power_of_length = 1 if encoded.usage == "height" else -1  # a curvature is 1 / a length; other scales are 0
        scale = np.float32(encoded.scale * self._high_box.diagonal**power_of_length)
        short_scale = float(str(scale))  # the fewest digits that give this float32: 0.05, not 0.05000000074505806
        return MeshMap(set_name, encoded.tile_number, encoded.usage, encoded.png, short_scale)

    def _is_cancelled(self) -> bool:
        return self._request.cancel is not None and self._request.cancel.is_set()

    def _check_cancelled(self) -> None:
        if self._is_cancelled():
            raise Cancelled
