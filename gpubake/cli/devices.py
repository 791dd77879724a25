"""`gpubake devices`: what kernels can run on, and the check that CUDA gives the CPU's bytes."""

import argparse
from collections.abc import Sequence

from gpubake.cli.options import positive
from gpubake.errors import ConfigError


def _check(frames: int) -> int:
    from gpubake.devices import choose_device, open_cpu, usable_cores

    gpu, cpu, cores = choose_device("cuda", 0), open_cpu(), usable_cores()
    from gpubake.selftest import compare_all, sample_frames, time_stages

    alphas, failed = sample_frames(frames), False
    for name, count, differing in compare_all(alphas, gpu, cpu):
        print(f"{name}: {f'{differing:,} DIFFER' if differing else 'the same bytes'} in {count:,} frames")
        failed |= differing > 0
    on_cpu, on_gpu = time_stages(alphas, cpu, cores), time_stages(alphas, gpu, 1)
    print(f"Meshing stages, {frames:,} frames: {on_cpu:.3f} s on the CPU ({cores} threads)")
    print(f"Meshing stages, {frames:,} frames: {on_gpu:.3f} s on {gpu.name} ({on_cpu / on_gpu:.2f} times as fast)")
    return int(failed)


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpubake devices", description="Says what kernels can run on, and why not.")
    parser.add_argument("--check", action="store_true", help="compare CUDA's bytes with the CPU's, and time both")
    parser.add_argument("--frames", type=positive, default=100_000, metavar="N", help="for --check (default: 100000)")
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
