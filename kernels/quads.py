"""Primitives for four floats at once: one vector register on the CPU, and one wide load on a GPU.

A quad takes `+`, `-`, `*`, `/` and `abs`. Comparing gives four truths, which take `&` and `|`. The last of several
operands may be a 32-bit float. `quad_code` compiles them all; in the simulator a quad is a NumPy array.
"""

from typing import Any

import numpy as np

from gpubake.kernels.dsl import Floats, Ints

Quad = Any
Truths = Any


def quad(a: Any, b: Any, c: Any, d: Any) -> Quad:
    return np.array((a, b, c, d), np.float32)


def load(memory: Floats, index: int) -> Quad:
    """`index` counts quads. `memory` starts at a multiple of 16 bytes."""
    return memory[4 * index : 4 * index + 4].copy()


def load_halves(memory: Floats, index: int) -> tuple[Quad, Quad]:
    """Four 32-bit integers as floats: shifted up by 16 bits, and as they are."""
    words = load(memory, index).view(np.int32)
    return (words << 16).astype(np.float32), words.astype(np.float32)


def store(memory: Floats, index: int, a: Quad) -> None:
    memory[4 * index : 4 * index + 4] = a


def store_whole(memory: Ints, index: int, a: Quad) -> None:
    """Rounded towards 0, to 32-bit integers, which they must fit."""
    for place in range(4):
        memory[4 * index + place] = int(a[place])


def part(a: Quad, place: int) -> Any:
    return a[place]


def where(truths: Truths, a: Quad, b: Quad) -> Quad:
    return np.where(truths, a, b)


def least(a: Quad, b: Quad) -> Quad:
    """Neither may be NaN, and the sign of a zero result must not matter."""
    return np.minimum(a, b)


def greatest(a: Quad, b: Quad) -> Quad:
    """As `least`."""
    return np.maximum(a, b)


def bits(truths: Truths) -> int:
    """The first truth is the lowest bit."""
    return int(truths @ (1, 2, 4, 8))
