"""Primitives for x, y and z at once. CUDA and the simulator run these bodies; on the CPU each is a vector instruction.

In memory a triple takes four floats, `step` apart, of which the last is spare. On the CPU `step` is always 1.
"""

from typing import Any

from gpubake.kernels.dsl import Floats

Triple = Any


def triple(x: Any, y: Any, z: Any) -> Triple:
    return x, y, z


def load(memory: Floats, index: int, step: int) -> Triple:
    at = 4 * index * step
    return memory[at], memory[at + step], memory[at + 2 * step]


def store(memory: Floats, index: int, step: int, a: Triple) -> None:
    at = 4 * index * step
    memory[at], memory[at + step], memory[at + 2 * step] = a


def plus(a: Triple, b: Triple) -> Triple:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def times(a: Triple, factor: Any) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


def absolute(a: Triple) -> Triple:
    return abs(a[0]), abs(a[1]), abs(a[2])


def least(a: Triple, b: Triple) -> Triple:
    """Where either is NaN, it is `b`."""
    return a[0] if a[0] < b[0] else b[0], a[1] if a[1] < b[1] else b[1], a[2] if a[2] < b[2] else b[2]


def greatest(a: Triple, b: Triple) -> Triple:
    """Where either is NaN, it is `b`."""
    return a[0] if a[0] > b[0] else b[0], a[1] if a[1] > b[1] else b[1], a[2] if a[2] > b[2] else b[2]


def both_at_most(a: Triple, b: Triple, c: Triple, d: Triple) -> Any:
    """Whether a <= b and c <= d on every axis."""
    return (a[0] <= b[0]) & (a[1] <= b[1]) & (a[2] <= b[2]) & (c[0] <= d[0]) & (c[1] <= d[1]) & (c[2] <= d[2])


PRIMITIVES = triple, load, store, plus, minus, times, absolute, least, greatest, both_at_most
