"""Compiles every kernel for CUDA without a GPU, through the launcher's own path. Prints the PTX of each as JSON.

Run by test_cuda.py in a process of its own, with an empty cache: `cuda_compile.py MAJOR MINOR`.
"""

import json
import sys
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.bounds import batch as bounds
from gpubake.kernels.cuda import LANES, Gpu
from gpubake.kernels.dsl import device
from gpubake.kernels.sprite.batch import STAGES, plan_frames, upload
from gpubake.selftest.bounds import sample_tasks
from gpubake.selftest.maps import sample_bakes
from gpubake.selftest.sprites import sample_frames


@device
def approximate_control(index, team, batch):
    """Uses a library function that the check must object to."""
    batch.facts[index] = int(batch.weight**batch.weight)


def mesh_map_launches():
    """As a bake on the CPU makes them."""
    launches = {}

    class Recorder(Cpu):
        def launch(self, body, *launch):
            launches[body] = launch
            super().launch(body, *launch)

    next(sample_bakes(6, 8))[1].run(Recorder())
    return launches


def in_the_real_order(launches):
    """A first bake compiles for CUDA, then builds the tree on the CPU, and then compiles for CUDA again."""
    yield from launches.items()
    yield from mesh_map_launches().items()


def main():
    compiled, notices, kernels = {}, [], []
    gpu = Gpu("no GPU", np, LANES, 2, lambda: notices.append(1))
    alphas = sample_frames(2)
    launch = upload(gpu, 1 << 24, alphas, plan_frames(alphas, 8, 32.0), 0, 32.0)
    launches = dict.fromkeys((*STAGES, approximate_control), launch)
    launches[bounds.bound_samples], _ = bounds.upload(gpu, 1 << 24, sample_tasks(1, 9, 2, 1, 0.1))
    card = SimpleNamespace(compute_capability=tuple(map(int, sys.argv[1:])), id=0)
    with (
        patch("numba.cuda.dispatcher.get_current_device", lambda: card),
        patch("numba.cuda.cudadrv.devices.get_context", lambda *_: SimpleNamespace(device=card)),
        patch("numba.cuda.dispatcher._Kernel.bind", lambda kernel: kernel.library.get_cubin()),
        patch("numba.cuda.dispatcher._Kernel.launch", lambda kernel, *_: kernels.append(kernel)),
    ):
        for body, launch in in_the_real_order(launches):
            notices.clear()
            gpu.launch(body, *launch)
            library = kernels.pop().library
            compiled[body.__name__] = {
                "ptx": library.get_asm_str(),
                "cubin": bytes(library.get_cubin().code)[:4].hex(),
                "lto": library._lto,
                "has_cpu_flags": "nnan" in library.get_llvm_str(),
                "announced": bool(notices),
            }
    json.dump(compiled, sys.stdout)


if __name__ == "__main__":
    main()
