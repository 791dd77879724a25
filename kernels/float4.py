"""Primitives for four 32-bit floats at once: one vector register on the CPU, and one wide load on a GPU.

A float4 takes `+`, `-`, `*`, `/` and `abs`. Comparing with `<`, `<=`, `>` or `>=` gives a mask of four truth values,
which takes `&` and `|`. The last float4 operand of an operator, `where`, `minimum` or `maximum` may also be a single
float, which then stands for all four components.

The bodies here say what each function means, with a NumPy array for a float4. Only the CUDA simulator runs them. In a
compiled kernel, the module `float4_lowering` puts machine instructions in their place.
"""

from typing import Any

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer

Float4 = Any
Mask4 = Any


def make_float4(x: Any, y: Any, z: Any, w: Any) -> Float4:
    """A float4 of four 32-bit floats."""
    return np.array((x, y, z, w), np.float32)


def component(vector: Float4, index: int) -> Any:
    """One of a float4's floats, by its index from 0 to 3."""
    return vector[index]


def load(memory: FloatPointer, index: int) -> Float4:
    """Read the float4 at `index`, which counts float4s. `memory` must be 16-byte aligned."""
    return memory[4 * index : 4 * index + 4].copy()


def load_halves(memory: FloatPointer, index: int) -> tuple[Float4, Float4]:
    """Read four int32 words that each pack two int16, and return the low and the high halves as floats, times 65,536.

    The high halves are not masked, to save an instruction: each keeps its word's low half as a fraction, rounded to 32
    bits. `index` counts float4s, and `memory` must be 16-byte aligned.
    """
    words = load(memory, index).view(np.int32)
    return (words << 16).astype(np.float32), words.astype(np.float32)


def store(memory: FloatPointer, index: int, vector: Float4) -> None:
    """Write a float4 at `index`, which counts float4s. `memory` must be 16-byte aligned."""
    memory[4 * index : 4 * index + 4] = vector


def store_truncated(memory: IntPointer, index: int, vector: Float4) -> None:
    """Write a float4 as four int32, rounded towards 0, which they must fit. `index` counts groups of four."""
    for offset in range(4):
        memory[4 * index + offset] = int(vector[offset])


def where(mask: Mask4, if_true: Float4, if_false: Float4) -> Float4:
    """Take each component from one of two float4s, as the mask says."""
    return np.where(mask, if_true, if_false)


def minimum(a: Float4, b: Float4) -> Float4:
    """The lesser of each pair of components. None may be NaN, and the sign of a zero result must not matter."""
    return np.minimum(a, b)


def maximum(a: Float4, b: Float4) -> Float4:
    """The greater of each pair of components. None may be NaN, and the sign of a zero result must not matter."""
    return np.maximum(a, b)


def mask_bits(mask: Mask4) -> int:
    """A mask as an integer of four bits. Component 0 is the lowest bit."""
    return int(mask @ (1, 2, 4, 8))
