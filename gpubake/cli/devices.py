"""`gpubake devices`: what kernels can run on, and the check that CUDA gives the CPU's bytes."""

import argparse
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gpubake.cli.options import positive
from gpubake.errors import ConfigError
from gpubake.kernels.device import Device


def _seconds(stage: Callable[[Any, Device], None], items: Sequence[Any], device: Device, threads: int) -> float:
    started, size = time.perf_counter(), -(-len(items) // threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda first: stage(items[first : first + size], device), range(0, len(items), size)))
    return time.perf_counter() - started


def _time_maps(side: int, gpu: Device, cpu: Device) -> None:
    from gpubake.selftest import maps

    for device in (cpu, gpu):
        print(f"Occlusion: {maps.rays_a_second(side, device) / 1e6:,.1f} million rays a second on {device.name}")
    bake, started = maps.large_bake(side), time.perf_counter()
    rays = bake.run(gpu).settings.samples
    print(f"Nine mesh maps, {side} px, {rays} rays: {time.perf_counter() - started:.3f} s on {gpu.name}")


def _check(frames: int) -> int:
    from gpubake.devices import choose_device, open_cpu, usable_cores

    gpu, cpu, cores = choose_device("cuda", 0), open_cpu(), usable_cores()
    from gpubake.selftest import bounds, maps, sprites

    alphas, failed = sprites.sample_frames(frames), False
    tasks = bounds.sample_tasks(frames // 1000 + 1, min(50 * frames, 5000), min(2 * frames, 30), min(frames, 50), 1)
    results = [(*comparison, "frames") for comparison in sprites.compare_all(alphas, gpu, cpu)]
    results.append(("model bounds", len(tasks), bounds.count_differences(tasks, gpu, cpu), "clips"))
    side = min(max(frames // 400, 8), 256)
    for name, bake in maps.sample_bakes(side, side // 2):
        results.append((f"mesh maps, {name}", len(bake.outline.maps), maps.count_differences(bake, gpu, cpu), "maps"))
    for name, count, differing, unit in results:
        print(f"{name}: {f'{differing:,} DIFFER' if differing else 'the same bytes'} in {count:,} {unit}")
        failed |= differing > 0
    stages: dict[str, tuple[Callable[[Any, Device], None], Sequence[Any]]] = {
        f"Meshing stages, {frames:,} frames": (sprites.run_stages, alphas),
        f"Bounds stage, {len(tasks):,} clips": (bounds.run_stage, tasks),
    }
    for name, work in stages.items():
        on_cpu, on_gpu = _seconds(*work, cpu, cores), _seconds(*work, gpu, 1)
        print(f"{name}: {on_cpu:.3f} s on the CPU ({cores} threads)")
        print(f"{name}: {on_gpu:.3f} s on {gpu.name} ({on_cpu / on_gpu:.2f} times as fast)")
    _time_maps(min(max(frames // 48, 8), 2048), gpu, cpu)
    return int(failed)


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpubake devices", description="Says what kernels can run on, and why not.")
    parser.add_argument("--check", action="store_true", help="compare CUDA's bytes with the CPU's, and time both")
    parser.add_argument(
        "--frames", type=positive, default=100_000, metavar="N", help="the check's size (default: 100000)"
    )
    options = parser.parse_args(arguments)
    if options.check:
        return _check(options.frames)
    from gpubake.devices import open_cuda, usable_cores

    print(f"cpu:  usable, {usable_cores()} threads")
    try:
        print(f"cuda: usable, {open_cuda().name}; it gives the CPU's bytes in the self-test")
    except ConfigError as error:
        print(f"cuda: not usable: {error}")
    return 0
