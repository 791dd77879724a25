"""Compiles every kernel for CUDA without a GPU, in the order of a first bake. Prints the PTX of each as JSON.

Run by test_cuda.py in a process of its own, with an empty cache: `cuda_compile.py MAJOR.MINOR ...`.
"""

import json
import sys

from gpubake.kernels.cuda.cubins import CompileRequest, CubinStore
from gpubake.kernels.dsl import device_function
from gpubake.selftest.quick import JOBS, RecordingCpu


def block_barrier():
    """A primitive that no kernel may have."""


if "numba.cuda" in sys.modules:  # in the compiler
    from numba import cuda

    from gpubake.kernels.lowering import lower

    lower(block_barrier, "cuda", lambda: cuda.syncthreads())


@device_function
def control(index, warp, batch):
    """Has a library function and a barrier that the test must object to."""
    batch.facts[index] = int(batch.weight**batch.weight)
    block_barrier()


@device_function
def untypable(index, warp, args):
    warp.scratch[0] = args.missing


def main(capabilities):
    notices = []
    cubins = CubinStore(lambda: notices.append(1))
    compiled = {capability: {} for capability in capabilities}
    for subject, job in JOBS.items():
        cpu = RecordingCpu()
        job(cpu)
        for capability, kernels in compiled.items():
            requests = cpu.compile_requests(tuple(map(int, capability.split("."))))
            if subject == "bakers":
                requests.append(CompileRequest(control, *requests[0][1:]))
            cubins.prepare(requests, 2)
            for request in requests:
                _, cubin, ptx = cubins.get(request)
                kernels[request.kernel.__name__] = {"cubin": cubin[:4].hex(), "ptx": ptx}
                assert CubinStore(None).get(request).cubin == cubin  # from the cache
    assert len(notices) == sum(map(len, compiled.values()))
    assert "numba.cuda" not in sys.modules
    json.dump(compiled, sys.stdout)


if __name__ == "__main__":
    from tests.support import cuda_compile  # so that `control` is pickled under a name that the compiler can import

    cuda_compile.main(sys.argv[1:])
