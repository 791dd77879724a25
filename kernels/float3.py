"""Primitives for x, y and z at once, as 32-bit floats.

CUDA and the simulator run the bodies here, in which a float3 is a tuple. On the CPU a float3 is a vector register, and
`cpu_fallback.vectors` replaces each body with the float4 instruction.

In memory a float3 takes four floats, of which the last is spare. They lie `stride` apart, so that the lanes of a warp
can interleave their float3s, and read one cache line between them. On the CPU the stride is always 1.

    stride 2:   x0 x1 y0 y1 z0 z1 .. ..     (the digit is the lane)
"""

from typing import Any

from gpubake.kernels.dsl import FloatPointer

Float3 = Any


def make_float3(x: Any, y: Any, z: Any) -> Float3:
    """A float3 of three 32-bit floats."""
    return x, y, z


def load(memory: FloatPointer, index: int, stride: int) -> Float3:
    """Read the float3 at `index`, which counts float3s. On the CPU `memory` must be 16-byte aligned."""
    offset = 4 * index * stride
    return memory[offset], memory[offset + stride], memory[offset + 2 * stride]


def store(memory: FloatPointer, index: int, stride: int, vector: Float3) -> None:
    """Write a float3 at `index`, which counts float3s. On the CPU this overwrites the spare float too."""
    offset = 4 * index * stride
    memory[offset], memory[offset + stride], memory[offset + 2 * stride] = vector


def add(a: Float3, b: Float3) -> Float3:
    """The vector a + b."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Float3, b: Float3) -> Float3:
    """The vector a - b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def multiply(vector: Float3, factor: Any) -> Float3:
    """A vector times a 32-bit float."""
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


def absolute(vector: Float3) -> Float3:
    """The absolute value of each component."""
    return abs(vector[0]), abs(vector[1]), abs(vector[2])


def minimum(a: Float3, b: Float3) -> Float3:
    """The lesser of each pair of components. Where either is NaN, the result is that of `b`."""
    x = a[0] if a[0] < b[0] else b[0]
    y = a[1] if a[1] < b[1] else b[1]
    z = a[2] if a[2] < b[2] else b[2]
    return x, y, z


def maximum(a: Float3, b: Float3) -> Float3:
    """The greater of each pair of components. Where either is NaN, the result is that of `b`."""
    x = a[0] if a[0] > b[0] else b[0]
    y = a[1] if a[1] > b[1] else b[1]
    z = a[2] if a[2] > b[2] else b[2]
    return x, y, z


def both_at_most(a: Float3, b: Float3, c: Float3, d: Float3) -> Any:
    """Whether a <= b and c <= d on every axis. It is one primitive so that the CPU tests a single mask."""
    return (a[0] <= b[0]) & (a[1] <= b[1]) & (a[2] <= b[2]) & (c[0] <= d[0]) & (c[1] <= d[1]) & (c[2] <= d[2])


PRIMITIVES = make_float3, load, store, add, subtract, multiply, absolute, minimum, maximum, both_at_most
