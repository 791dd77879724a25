"""A program that compiles one kernel for CUDA. It needs neither a GPU nor a driver.

    Python --Numba--> LLVM code --NVVM--> PTX --nvJitLink--> cubin

It reads a pickled `cubins.CompileRequest` from its standard input, and writes a pickled `cubins.CompiledKernel`.

Kernels are written with *primitives*, such as `dsl.barrier`. A *lowering* tells Numba what one compiles to, and an
*intrinsic* is a lowering that emits LLVM code directly: from the arguments' types, it returns a signature and a
function that emits the code.

No other module may import this one. It patches numba-cuda and NumPy, which must not reach the kernels of a program that
uses gpubake as a library. And Numba's two targets share registries and caches, which would mix up their lowerings.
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

from gpubake.kernels import dsl, float3
from gpubake.kernels.cuda import entry
from gpubake.kernels.cuda.card import WARPS_PER_BLOCK
from gpubake.kernels.cuda.cubins import CompiledKernel, CompileRequest
from gpubake.kernels.device import GPU_WARP_SIZE
from gpubake.kernels.float4_lowering import register_float4
from gpubake.kernels.lowering import lower, numba_type, register_functions

vars(np).setdefault("row_stack", lambda rows: np.vstack(rows))  # numba-cuda 0.30 needs what NumPy 2.5 removed

from numba import cuda, types  # noqa: E402
from numba.extending import intrinsic  # noqa: E402

_ALL_LANES = 0xFFFFFFFF  # the mask of the lanes that take part in a warp instruction
_MAX_REGISTERS = 128  # for each lane. On an H100, anything from 64 to 168 takes within a tenth of the same time
_INT64 = ir.IntType(64)


def _read_global_timer(_: Any) -> Any:
    """The intrinsic of `dsl.clock`. The GPU's global timer counts nanoseconds."""

    def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
        return builder.asm(ir.FunctionType(_INT64, []), "mov.u64 $0, %globaltimer;", "=l", [], side_effect=True)

    return types.int64(), emit


def _atomic_increment(_: Any, pointer_type: Any) -> Any:
    """The intrinsic of `entry.atomic_increment`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], _INT64(1), "monotonic")

    return types.int64(pointer_type), emit


def _atomic_set_if_zero(_: Any, pointer_type: Any, value_type: Any) -> Any:
    """The intrinsic of `entry.atomic_set_if_zero`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        pointer, value = values
        old_value_and_success = builder.cmpxchg(pointer, _INT64(0), value, "monotonic", "monotonic")
        return builder.extract_value(old_value_and_success, 0)

    return types.int64(pointer_type, types.int64), emit


def _emit_min_max(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    """Emit `float4.minimum` for "<" and `float4.maximum` for ">", in one instruction for each component."""
    instruction = "min" if comparison == "<" else "max"
    # The tests refuse these instructions, which treat NaN and -0 unlike the CPU, unless they carry this comment.
    assembly = f"{instruction}.f32 $0, $1, $2; // of a float4"
    function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), ir.FloatType()])

    result = a
    for component in range(4):
        index = ir.IntType(32)(component)
        operands = [builder.extract_element(result, index), builder.extract_element(b, index)]
        chosen = builder.asm(function_type, assembly, "=f,f,f", operands, side_effect=False)
        result = builder.insert_element(result, chosen, index)
    return result


def _shuffle(warp: dsl.Warp, value: int, source_lane: int) -> Any:
    cuda.syncwarp()  # a shuffle alone does not order memory
    return cuda.shfl_sync(_ALL_LANES, np.int64(value), source_lane)


def _ballot(warp: dsl.Warp, flag: bool) -> Any:
    return np.int64(cuda.ballot_sync(_ALL_LANES, flag)) & _ALL_LANES  # the mask undoes the sign extension


def _lower_for_cuda() -> None:
    """Tell Numba what the primitives compile to on a GPU, where `lowering` has not."""
    from numba.cuda import extending

    # The block's barrier, `bar.sync`, needs all lanes at one instruction, and hangs once the optimiser has copied it
    # into the arms of a branch on the lane. The warp's barrier does not mind.
    lower(dsl.barrier, "cuda", lambda: cuda.syncwarp())
    lower(dsl.shuffle, "cuda", _shuffle)
    lower(dsl.ballot, "cuda", _ballot)
    lower(dsl.assume_int32, "cuda", lambda value: np.int64(np.int32(value)))

    read_global_timer = intrinsic(_read_global_timer)
    increment = intrinsic(_atomic_increment)
    set_if_zero = intrinsic(_atomic_set_if_zero)
    lower(dsl.clock, "cuda", lambda: read_global_timer())
    lower(entry.atomic_increment, "cuda", lambda cell: increment(cell))
    lower(entry.atomic_set_if_zero, "cuda", lambda cell, value: set_if_zero(cell, value))

    for primitive in (dsl.prefetch, *float3.PRIMITIVES):  # these compile from their own bodies
        lower(primitive, "cuda", primitive)
    register_float4(extending, _emit_min_max)


def _optimised_for_size(llvm_module: str) -> str:
    """Mark every function of an LLVM module as one to be kept small, which stops the unrolling of loops.

    Each warp is at another place in the sprite search, so waiting for instructions is most of its time.
    """
    return re.sub(r"^(define .*\))(.*)$", r"\1 optsize\2", llvm_module, flags=re.MULTILINE)


def _make_cuda_kernel(request: CompileRequest) -> Any:
    """The function that every thread of a launch starts in: it finds its warp and lane, and enters the item loop."""
    run_items = entry.make_item_loop(request.kernel)

    def cuda_kernel(queue: entry.LaunchQueue, args: Any) -> None:
        warp_index = cuda.blockIdx.x * WARPS_PER_BLOCK + cuda.threadIdx.x // GPU_WARP_SIZE
        lane = cuda.threadIdx.x & (GPU_WARP_SIZE - 1)
        shuffle_buffer = queue.counters  # any pointer will do, since a real warp shuffles in registers
        run_items(queue, args, warp_index, lane, GPU_WARP_SIZE, shuffle_buffer)

    cuda_kernel.__name__ = request.kernel.__name__
    cuda_kernel.__qualname__ = request.kernel.__name__
    return cuda_kernel


def _compile_to_ptx(request: CompileRequest) -> str:
    """Compile a kernel to NVIDIA's portable assembly, with fused multiply-add turned off."""
    from numba.cuda.cudadrv import nvvm

    original_compile_ir = nvvm.compile_ir

    def compile_ir_exactly(modules: list[str], **options: Any) -> Any:
        # A fused multiply-add rounds once, where the CPU rounds twice. numba-cuda has no switch for it.
        return original_compile_ir([_optimised_for_size(module) for module in modules], **options, fma=False)

    cuda_kernel = _make_cuda_kernel(request)
    _lower_for_cuda()
    register_functions()
    # Only the types of this queue's fields matter, not their values.
    sample_queue = entry.LaunchQueue(np.empty(0, np.int64), np.empty(0, request.scratch_dtype), 0, 0, 0, 0, 0)
    signature = numba_type(sample_queue), numba_type(request.args)

    absent_card = SimpleNamespace(compute_capability=request.capability)  # numba-cuda would ask the driver for it
    with (
        patch.object(nvvm, "compile_ir", compile_ir_exactly),
        patch("numba.cuda.dispatcher.get_current_device", lambda: absent_card),
    ):
        ptx: str = cuda.compile(cuda_kernel, signature, device=False, cc=request.capability, abi="numba")[0]

    # The assembler would unroll loops too.
    return ptx.replace(".address_size 64", '.address_size 64\n.pragma "nounroll";')


def _assemble_cubin(ptx: str, capability: tuple[int, int]) -> bytes:
    """Turn PTX into machine code. Link-time optimisation stays off, as it would fuse multiplications and additions."""
    major, minor = capability
    options = [f"-arch=sm_{major}{minor}", f"-maxrregcount={_MAX_REGISTERS}"]
    linker = nvjitlink.create(len(options), options)
    terminated_ptx = ptx.encode() + b"\0"
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, terminated_ptx, len(terminated_ptx), "kernel")
    nvjitlink.complete(linker)

    cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, cubin)
    return bytes(cubin)


def main() -> None:
    """Compile the kernel that the standard input asks for. A failure is a traceback on the standard error."""
    if getattr(cuda, "implementation", None) != "NVIDIA":
        sys.exit("Numba's own CUDA target hides numba-cuda; install numba-cuda with pip, not on PYTHONPATH")

    # Whatever a library prints must not get into the result, so from here on it goes to the standard error.
    result_file = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    request = pickle.load(sys.stdin.buffer)
    ptx = _compile_to_ptx(request)
    [symbol] = re.findall(r"\.entry (\S+)\(", ptx)
    with result_file:
        pickle.dump(CompiledKernel(symbol, _assemble_cubin(ptx, request.capability), ptx), result_file)


if __name__ == "__main__":
    main()
