"""Carries out a plan of mesh maps in this process, on any device.

A *tile* is a unit square of UV space, which gets one picture for each usage. The tiles are measured one after another,
and each is encoded on other threads meanwhile.
"""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import NamedTuple

from gpubake.cpu_fallback.cores import usable_cores
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, Cancelled
from gpubake.kernels.device import Device, should_stop
from gpubake.kernels.maps.tile import TileMeasurer
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.plan import MeshMapPlan, PreparedBake
from gpubake.meshmaps.tile_encoder import TileEncoder

MapMeasurer = Callable[[Device], BakedMeshMaps]
"""Does the rest of a bake, whose meshes are prepared, on the device that it is given."""


class BakeControls(NamedTuple):
    """How a bake is run. None of this changes its maps."""

    device: str = "auto"
    jobs: int | None = None  # threads; None for one a core
    progress: Callable[[int, int], None] | None = None  # is told how many rows of texels are done, and of how many
    cancel: Event | None = None  # once it is set, the bake soon raises `Cancelled`

    @property
    def thread_count(self) -> int:
        """How many threads the bake has."""
        return self.jobs or usable_cores()

    def is_cancelled(self) -> bool:
        """Whether the caller has asked the bake to stop."""
        return self.cancel is not None and self.cancel.is_set()

    def check_cancelled(self) -> None:
        """Raise `Cancelled` if the caller has asked the bake to stop."""
        if self.is_cancelled():
            raise Cancelled


def _report_rows(controls: BakeControls, plan: MeshMapPlan, finished_tiles: int, tile_fraction: float) -> None:
    """Tell the caller that so many tiles are done, and this fraction of the next."""
    if controls.progress:
        _, height = plan.recipe.settings.size
        # The fraction is a sum of floats. Without the rounding it could end just below 1, and lose the last row.
        rows = int(round(tile_fraction, 9) * height)
        controls.progress(finished_tiles * height + rows, len(plan.places) * height)


def _measure(
    plan: MeshMapPlan, prepared: PreparedBake, controls: BakeControls, pool: Executor, device: Device
) -> BakedMeshMaps:
    """Bake every tile on `device`. This changes neither the plan nor `prepared`, so it can be tried again."""
    device = device.with_threads(pool)
    with device.reserve():
        measurer = TileMeasurer(device, device.upload_args(prepared.meshes.scene), plan.recipe.settings.maps)
        encoder = TileEncoder(device, pool, prepared.encoding, plan.places)
        _report_rows(controls, plan, 0, 0)
        for finished_tiles, place in enumerate(plan.places):
            layout = prepared.tile_layout(place)
            progress = partial(_report_rows, controls, plan, finished_tiles)
            with device.reserve():  # its end frees the tile's planes
                encoder.add_tile(place, measurer.measure(layout, range(layout.height), progress))
            controls.check_cancelled()
        encoded = encoder.finish()
    return plan.finish([encoded], prepared.encoding.id_palette.shape[1], device.name)


def bake_plan(
    plan: MeshMapPlan, controls: BakeControls, run_on_device: Callable[[MapMeasurer], BakedMeshMaps]
) -> BakedMeshMaps:
    """Prepare the meshes on the CPU, and then call `run_on_device(measure)`, which chooses the device.

    That calls `measure(device)`, and may do so again with another device if the first one fails. Raises `BakeError`,
    `DeviceError` or `Cancelled`.
    """
    # This thread stops waiting when the bake is cancelled. The pool's threads stop when it has left the bake, for that
    # or any other reason.
    has_ended = Event()
    pool = ThreadPoolExecutor(controls.thread_count, initializer=should_stop.set, initargs=(has_ended.is_set,))
    reset_token = should_stop.set(controls.is_cancelled)
    try:
        prepared = plan.prepare(Cpu().with_threads(pool))
        return run_on_device(partial(_measure, plan, prepared, controls, pool))
    except MemoryError:
        raise BakeError(f"{plan.recipe.low}: there is not enough memory; bake fewer maps at once") from None
    finally:
        should_stop.reset(reset_token)
        has_ended.set()
        pool.shutdown(cancel_futures=True)


def bake_plan_on(
    plan: MeshMapPlan, device: Device, progress: Callable[[int, int], None] | None = None
) -> BakedMeshMaps:
    """Bake the maps on this very device."""
    return bake_plan(plan, BakeControls(progress=progress), lambda measure: measure(device))
