"""Makes both a float4 and a float3 one vector register on the CPU. It imports Numba, so import it only to compile."""

from functools import cache
from typing import Any

import numpy as np
from numba import extending

from gpubake.kernels import float3, float4
from gpubake.kernels.float4_lowering import register_float4
from gpubake.kernels.lowering import lower

_XYZ_BITS = 0b0111  # a comparison gives a bit for each component; a float3's fourth is spare, and may hold anything


def _emit_min_max(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    """Emit `float4.minimum` for "<", and `float4.maximum` for ">"."""
    flags = "nnan", "nsz"  # told that NaN and the sign of zero do not matter, LLVM makes it a single instruction
    return builder.select(builder.fcmp_ordered(comparison, a, b, flags=flags), a, b, flags=flags)


def _both_at_most(a: Any, b: Any, c: Any, d: Any) -> bool:
    """Whether a <= b and c <= d in x, y and z."""
    return float4.mask_bits((a <= b) & (c <= d)) & _XYZ_BITS == _XYZ_BITS


@cache
def register_vectors() -> None:
    """Tell Numba's CPU target of the float4, and replace each float3 primitive with its float4 equivalent."""
    register_float4(extending, _emit_min_max)

    # `lower` gives a primitive another body on one device. The CPU has one lane, so its `stride` is always 1.
    lower(float3.make_float3, "cpu", lambda x, y, z: float4.make_float4(x, y, z, np.float32(0)))
    lower(float3.load, "cpu", lambda memory, index, stride: float4.load(memory, index))
    lower(float3.store, "cpu", lambda memory, index, stride, vector: float4.store(memory, index, vector))
    lower(float3.add, "cpu", lambda a, b: a + b)
    lower(float3.subtract, "cpu", lambda a, b: a - b)
    lower(float3.multiply, "cpu", lambda vector, factor: vector * factor)
    lower(float3.absolute, "cpu", lambda vector: abs(vector))
    lower(float3.both_at_most, "cpu", _both_at_most)
    # These two promise `b` where either is NaN, so they cannot use a float4's minimum and maximum, which allow no NaN.
    lower(float3.minimum, "cpu", lambda a, b: float4.where(a < b, a, b))
    lower(float3.maximum, "cpu", lambda a, b: float4.where(a > b, a, b))
