"""The GPU check: compares a GPU with the CPU on large made-up jobs, and times both."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, NamedTuple

from gpubake.bakers.image.facts import MeshSettings
from gpubake.kernels.bounds.batch import BoundsTask
from gpubake.kernels.device import Device, should_stop, wait_for
from gpubake.selftest import bounds, maps, sprites

_RUNS = 3  # of each stage, of which the quickest counts
_FEEDING_THREADS = 4  # that pack and copy a GPU's batches; more would only wait for each other's Python


class DeviceComparison(NamedTuple):
    name: str
    unit: str  # what was compared
    compared: int
    differing: int


class Timing(NamedTuple):
    name: str
    cpu_seconds: float
    gpu_seconds: float
    rays: int = 0  # that were traced in that time, if it is a timing of rays


def _stage_seconds(stage: Callable[[Any, Device], None], items: Sequence[Any], threads: int, device: Device) -> float:
    """With the items divided among threads, as they are among a bake's workers."""
    size = -(-len(items) // threads)
    shares = [items[first : first + size] for first in range(0, len(items), size)]
    has_ended = Event()
    seconds = []
    with ThreadPoolExecutor(threads, initializer=should_stop.set, initargs=(has_ended.is_set,)) as pool:
        try:
            for _ in range(_RUNS):
                started = time.perf_counter()
                for future in [pool.submit(stage, share, device) for share in shares]:
                    wait_for(future)
                seconds.append(time.perf_counter() - started)
        finally:
            has_ended.set()
    return min(seconds)


class Check:
    """`size` is the number of sprite frames. All other jobs are scaled with it."""

    def __init__(self, size: int, gpu: Device, cpu: Device) -> None:
        self._size = size
        self._gpu = gpu
        self._cpu = cpu
        self._alphas = sprites.sample_frames(size)
        self._tasks: list[BoundsTask] = bounds.sample_tasks(
            models=size // 1000 + 1,
            vertices=min(50 * size, 5000),
            nodes=min(2 * size, 30),
            clips=min(size, 50),
            seconds=1,
        )

    def comparisons(self) -> Iterator[DeviceComparison]:
        """Each is yielded as soon as it is known."""
        devices = self._gpu, self._cpu
        few = self._alphas[: self._size // 50 + 1]
        large = sprites.sample_frames(self._size // 2000, side=380)  # as large as a GPU is given
        for name, frames, settings in (
            ("sprite meshes", self._alphas, MeshSettings()),
            ("sprite meshes, 3 triangles at most", few, MeshSettings(max_triangles=3)),
            ("sprite meshes, weight 500, threshold 100", few, MeshSettings(threshold=100, weight=500)),
            ("sprite meshes, large frames", large, MeshSettings(weight=100)),
        ):
            if frames:
                yield DeviceComparison(
                    name, "frames", len(frames), sprites.count_differences(frames, settings, *devices)
                )
        yield DeviceComparison(
            "model bounds", "clips", len(self._tasks), bounds.count_differences(self._tasks, *devices)
        )
        side = min(max(self._size // 400, 8), 256)
        for name, bake in maps.sample_bakes(side, side // 2):
            yield DeviceComparison(
                f"mesh maps, {name}", "maps", len(bake.outline.maps), maps.count_differences(bake, *devices)
            )

    def timings(self, threads: int) -> Iterator[Timing]:
        """Of the CPU with so many threads, and of the GPU with its copies."""
        stages = {
            f"Meshing stages, {len(self._alphas):,} frames": partial(_stage_seconds, sprites.run_stages, self._alphas),
            f"Bounds stage, {len(self._tasks):,} clips": partial(_stage_seconds, bounds.run_stage, self._tasks),
        }
        for name, seconds in stages.items():
            yield Timing(name, seconds(threads, self._cpu), seconds(min(threads, _FEEDING_THREADS), self._gpu))
        side = min(max(self._size // 48, 8), 2048)
        on_cpu, on_gpu = (maps.occlusion_seconds(side, device) for device in (self._cpu, self._gpu))
        yield Timing(f"Occlusion, {side} px", on_cpu, on_gpu, maps.occlusion_rays(side))
