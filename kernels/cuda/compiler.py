"""A program that compiles one kernel for CUDA. It needs no card and no driver.

It reads a pickled `cubins.Recipe` from its standard input, and writes a pickled `cubins.Compiled`. It is a process of
its own since it patches numba-cuda, and since Numba's two targets share registries and caches that mix them up.
"""

import os
import pickle
import re
import sys
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from cuda.bindings import nvjitlink
from llvmlite import ir

from gpubake.kernels import dsl, triples
from gpubake.kernels.cuda import entry
from gpubake.kernels.cuda.card import LANES, TEAMS_A_BLOCK
from gpubake.kernels.cuda.cubins import CompiledKernel, CompileRequest
from gpubake.kernels.quad_code import register_quads

vars(np).setdefault("row_stack", lambda rows: np.vstack(rows))  # numba-cuda 0.30 needs what NumPy 2.5 removed

from numba import cuda, types  # noqa: E402
from numba.extending import intrinsic  # noqa: E402

_ALL_LANES = 0xFFFFFFFF
_REGISTERS = 128  # for each lane. On an H100, anything from 64 to 168 takes within a tenth of the same time


def _global_timer(_: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
        return builder.asm(ir.FunctionType(ir.IntType(64), []), "mov.u64 $0, %globaltimer;", "=l", [], side_effect=True)

    return types.int64(), emit


def _atomic_increment(_: Any, pointer: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "monotonic")

    return types.int64(pointer), emit


def _swap_if_zero(_: Any, pointer: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(values[0], ir.IntType(64)(0), values[1], "monotonic", "monotonic")
        return builder.extract_value(outcome, 0)

    return types.int64(pointer, types.int64), emit


def _choose(sign: str, builder: Any, a: Any, b: Any) -> Any:
    """`quads.least` or `greatest`, in one instruction for each float. The remark tells the tests that it is meant."""
    code = f"{'min' if sign == '<' else 'max'}.f32 $0, $1, $2; // of quads"
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
    for place in map(ir.IntType(32), range(4)):
        pair = [builder.extract_element(a, place), builder.extract_element(b, place)]
        a = builder.insert_element(a, builder.asm(kind, code, "=f,f,f", pair, side_effect=False), place)
    return a


def _shuffle(team: dsl.Team, value: int, lane: int) -> Any:
    cuda.syncwarp()  # a shuffle alone does not order memory
    return cuda.shfl_sync(_ALL_LANES, np.int64(value), lane)


def _lower_for_cuda() -> None:
    from numba.cuda import extending

    timer, increment, swap_if_zero = map(intrinsic, (_global_timer, _atomic_increment, _swap_if_zero))
    # A team is one warp. The block's barrier, `bar.sync`, needs all lanes at one instruction, and hangs once the
    # optimiser has copied it into the arms of a branch on the lane. The warp's barrier does not mind.
    dsl.lower(dsl.barrier, "cuda", lambda: cuda.syncwarp())
    dsl.lower(dsl.from_lane, "cuda", _shuffle)
    dsl.lower(dsl.vote, "cuda", lambda team, flag: np.int64(cuda.ballot_sync(_ALL_LANES, flag)) & _ALL_LANES)
    dsl.lower(dsl.clock, "cuda", lambda: timer())
    dsl.lower(dsl.narrow, "cuda", lambda value: np.int64(np.int32(value)))
    dsl.lower(entry.take_ticket, "cuda", lambda counter: increment(counter))
    dsl.lower(entry.set_once, "cuda", lambda cell, value: swap_if_zero(cell, value))
    for primitive in (dsl.prefetch, *triples.PRIMITIVES):
        dsl.lower(primitive, "cuda", primitive)
    register_quads(extending, _choose)


def _without_unrolling(module: str) -> str:
    """Mark every function of an LLVM module as to be kept small.

    Each warp is at another place in the sprite search, so waiting for instructions is most of its time.
    """
    return re.sub(r"^(define .*\))(.*)$", r"\1 optsize\2", module, flags=re.M)


def _to_ptx(recipe: CompileRequest) -> str:
    from numba.cuda.cudadrv import nvvm

    run_items = entry.make_worker(recipe.body)

    def kernel(work: entry.LaunchQueue, args: Any) -> None:
        number = cuda.blockIdx.x * TEAMS_A_BLOCK + cuda.threadIdx.x // LANES
        lane = cuda.threadIdx.x & LANES - 1
        board = work.queue  # any pointer will do, since a warp exchanges values by shuffles
        run_items(work, args, number, lane, LANES, board)

    def compile_ir(modules: list[str], compile_ir: Any = nvvm.compile_ir, **options: Any) -> Any:
        # A fused multiply-add rounds once, and the CPU twice. numba-cuda has no switch for it.
        return compile_ir([*map(_without_unrolling, modules)], **options, fma=False)

    kernel.__name__ = kernel.__qualname__ = recipe.body.__name__
    _lower_for_cuda()
    dsl.register()
    work = entry.LaunchQueue(np.empty(0, np.int64), np.empty(0, recipe.scratch_dtype), 0, 0, 0, 0, 0)
    signature = dsl.numba_type(work), dsl.numba_type(recipe.args)
    card = SimpleNamespace(compute_capability=recipe.capability)
    with patch.object(nvvm, "compile_ir", compile_ir), patch("numba.cuda.dispatcher.get_current_device", lambda: card):
        ptx: str = cuda.compile(kernel, signature, device=False, cc=recipe.capability, abi="numba")[0]
    return ptx.replace(".address_size 64", '.address_size 64\n.pragma "nounroll";')  # the same, for the assembler


def _to_cubin(ptx: str, capability: tuple[int, int]) -> bytes:
    """Without link-time optimisation, which would fuse multiplications and additions again."""
    options = [f"-arch=sm_{capability[0]}{capability[1]}", f"-maxrregcount={_REGISTERS}"]
    linker = nvjitlink.create(len(options), options)
    text = ptx.encode() + b"\0"
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), "kernel")
    nvjitlink.complete(linker)
    cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, cubin)
    return bytes(cubin)


def main() -> None:
    if getattr(cuda, "implementation", None) != "NVIDIA":
        sys.exit("Numba's own CUDA target hides numba-cuda; install numba-cuda with pip, not on PYTHONPATH")
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get into the answer
    recipe = pickle.load(sys.stdin.buffer)
    ptx = _to_ptx(recipe)
    [symbol] = re.findall(r"\.entry (\S+)\(", ptx)
    with answer:
        pickle.dump(CompiledKernel(symbol, _to_cubin(ptx, recipe.capability), ptx), answer)


if __name__ == "__main__":
    main()
