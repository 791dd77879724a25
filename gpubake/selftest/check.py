"""The GPU check, `gpubake devices --check`: compares a GPU with the CPU on large made-up jobs, and times both.

A *job* here is a workload for one family of kernels: sprite meshes, model bounds or mesh maps.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.kernels.device import Device, should_stop, wait_for
from gpubake.selftest import bounds, maps, sprites

_TIMED_RUNS = 3  # of each job, of which the quickest counts
_GPU_FEEDING_THREADS = 4  # that pack and copy a GPU's batches; more would only wait for each other's Python
_LARGE_FRAME_SIDE = 380  # pixels: frames are then about as large as a GPU is given

_TimedJob = Callable[[Any, Device], None]  # runs kernels on a batch of items


class DeviceComparison(NamedTuple):
    """How the two devices' results for one job compare. The fields are also keys of the JSON report."""

    name: str
    unit: str  # what was compared, such as "frames"
    compared: int
    differing: int


class DeviceTiming(NamedTuple):
    """How long one job took on the two devices. The fields are also keys of the JSON report."""

    name: str
    cpu_seconds: float
    gpu_seconds: float
    rays: int = 0  # how many were traced in that time, if the job traces any


def _best_seconds(job: _TimedJob, items: Sequence[Any], device: Device, thread_count: int) -> float:
    """The shortest of several runs of a job, with its items divided among threads as among a bake's workers."""
    batch_size = math.ceil(len(items) / thread_count)
    batches = [items[first : first + batch_size] for first in range(0, len(items), batch_size)]

    seconds = []
    has_ended = Event()  # after a failure or Ctrl-C, it stops the threads that wait for the GPU
    with ThreadPoolExecutor(thread_count, initializer=should_stop.set, initargs=(has_ended.is_set,)) as pool:
        try:
            for _ in range(_TIMED_RUNS):
                start_time = time.perf_counter()
                futures = [pool.submit(job, batch, device) for batch in batches]
                for future in futures:
                    wait_for(future)
                seconds.append(time.perf_counter() - start_time)
        finally:
            has_ended.set()
    return min(seconds)


def _clamp(value: int, lowest: int, highest: int) -> int:
    return min(max(value, lowest), highest)


class GpuCheck:
    """The jobs of one check. `frame_count` is the number of sprite frames, and all other jobs are scaled with it.

    The ratios and limits of that scaling only decide how long the check takes. No result relies on them.
    """

    def __init__(self, frame_count: int, gpu: Device, cpu: Device) -> None:
        self._frame_count = frame_count
        self._gpu = gpu
        self._cpu = cpu
        self._frames = sprites.sample_frames(frame_count)
        self._bounds_tasks = bounds.sample_tasks(
            model_count=frame_count // 1000 + 1,
            vertex_count=min(50 * frame_count, 5000),
            node_count=min(2 * frame_count, 30),
            clip_count=min(frame_count, 50),
            seconds=1,
        )

    def comparisons(self) -> Iterator[DeviceComparison]:
        """Run every family of kernels on both devices, and yield each comparison as soon as it is known."""
        yield from self._compare_sprite_meshes()

        differing = bounds.count_differences(self._bounds_tasks, self._gpu, self._cpu)
        yield DeviceComparison("model bounds", "clips", len(self._bounds_tasks), differing)

        resolution = _clamp(self._frame_count // 400, 8, 256)
        for name, plan in maps.sample_bakes(resolution, ray_count=resolution // 2):
            differing = maps.count_differences(plan, self._gpu, self._cpu)
            yield DeviceComparison(f"mesh maps, {name}", "maps", len(plan.outline.maps), differing)

    def _compare_sprite_meshes(self) -> Iterator[DeviceComparison]:
        few_frames = self._frames[: self._frame_count // 50 + 1]
        large_frames = sprites.sample_frames(self._frame_count // 2000, side=_LARGE_FRAME_SIDE)
        cases = (
            ("sprite meshes", self._frames, MeshSettings()),
            ("sprite meshes, 3 triangles at most", few_frames, MeshSettings(max_triangles=3)),
            (
                "sprite meshes, weight 500, threshold 100",
                few_frames,
                MeshSettings(alpha_threshold=100, area_savings_weight=500),
            ),
            ("sprite meshes, large frames", large_frames, MeshSettings(area_savings_weight=100)),
        )
        for name, frames, settings in cases:
            if frames:
                differing = sprites.count_differences(frames, settings, self._gpu, self._cpu)
                yield DeviceComparison(name, "frames", len(frames), differing)

    def timings(self, thread_count: int) -> Iterator[DeviceTiming]:
        """Time every family of kernels: on the CPU with so many threads, and on the GPU with its copies."""
        frames = self._frames
        yield self._time_job(f"Meshing stages, {len(frames):,} frames", sprites.run_kernels, frames, thread_count)

        tasks = self._bounds_tasks
        yield self._time_job(f"Bounds stage, {len(tasks):,} clips", bounds.run_kernel, tasks, thread_count)

        resolution = _clamp(self._frame_count // 48, 8, 2048)
        yield DeviceTiming(
            f"Occlusion, {resolution} px",
            cpu_seconds=maps.time_occlusion(resolution, self._cpu),
            gpu_seconds=maps.time_occlusion(resolution, self._gpu),
            rays=maps.occlusion_ray_count(resolution),
        )

    def _time_job(self, name: str, job: _TimedJob, items: Sequence[Any], thread_count: int) -> DeviceTiming:
        cpu_seconds = _best_seconds(job, items, self._cpu, thread_count)
        gpu_seconds = _best_seconds(job, items, self._gpu, min(thread_count, _GPU_FEEDING_THREADS))
        return DeviceTiming(name, cpu_seconds, gpu_seconds)
