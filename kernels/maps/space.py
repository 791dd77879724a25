"""Vectors as tuples of x, y and z. Where only arithmetic is done, they may be float4s: four vectors at once."""

import math
from typing import Any

import numpy as np

from gpubake.kernels.dsl import FloatPointer, device_function, sqrt

Vector = tuple[Any, Any, Any]

# A constant of another type would widen the arithmetic, and differently in the simulator.
ZERO, HALF, ONE, TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-30)
NOWHERE, UP = (ZERO, ZERO, ZERO), (ZERO, ZERO, ONE)

_PI = np.float32(math.pi)
_A0, _A1, _A2, _A3 = map(np.float32, (1.5707963050, -0.2145988016, 0.0889789874, -0.0501743046))
_A4, _A5, _A6, _A7 = map(np.float32, (0.0308918810, -0.0170881256, 0.0066700901, -0.0012624911))


@device_function
def clamp(value: Any, low: Any, high: Any) -> Any:
    """NaN gives `low`."""
    return (high if value > high else value) if value > low else low


@device_function
def get(memory: FloatPointer, index: int) -> Vector:
    return memory[3 * index], memory[3 * index + 1], memory[3 * index + 2]


@device_function
def put(memory: FloatPointer, index: int, a: Vector) -> None:
    memory[3 * index], memory[3 * index + 1], memory[3 * index + 2] = a


@device_function
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@device_function
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device_function
def scale(a: Vector, factor: Any) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@device_function
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device_function
def apply_rows(rows: tuple[Vector, Vector, Vector], a: Vector) -> Vector:
    """The product of a matrix and a vector."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@device_function
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@device_function
def unit(a: Vector, otherwise: Vector) -> Vector:
    """`otherwise` is for a vector with no direction."""
    square = dot(a, a)
    if not square > TINY:
        return otherwise
    length = sqrt(square)
    return a[0] / length, a[1] / length, a[2] / length


@device_function
def angle(a: Vector, b: Vector) -> Any:
    """Between two vectors. The arc cosine is Abramowitz and Stegun's 4.4.46, as libraries differ in theirs."""
    cosine = dot(unit(a, NOWHERE), unit(b, NOWHERE))
    x = clamp(abs(cosine), ZERO, ONE)
    arc = sqrt(ONE - x) * (((((((_A7 * x + _A6) * x + _A5) * x + _A4) * x + _A3) * x + _A2) * x + _A1) * x + _A0)
    return _PI - arc if cosine < ZERO else arc


@device_function
def frame(normal: Vector) -> tuple[Vector, Vector]:
    """Two unit vectors that make a right-handed frame with a third (Duff et al., 2017)."""
    x, y, z = normal
    sign = -ONE if z < ZERO else ONE
    a = -ONE / (sign + z)
    b = x * y * a
    return (ONE + sign * x * x * a, sign * b, -sign * x), (b, sign + y * y * a, -y)


@device_function
def blend(a: Vector, b: Vector, c: Vector, u: Any, v: Any) -> Vector:
    """`u` and `v` are the weights of `b` and `c`. Where all three are equal, so is the result."""
    return add(a, add(scale(sub(b, a), u), scale(sub(c, a), v)))


@device_function
def blend_corners(memory: FloatPointer, triangle: int, u: Any, v: Any) -> Vector:
    return blend(get(memory, 3 * triangle), get(memory, 3 * triangle + 1), get(memory, 3 * triangle + 2), u, v)


@device_function
def _nearest_on_edge(a: Vector, b: Vector) -> tuple[Any, Any]:
    edge = sub(b, a)
    share = clamp(-dot(a, edge) / (dot(edge, edge) + TINY), ZERO, ONE)
    point = add(a, scale(edge, share))
    return dot(point, point), share


@device_function
def nearest_on_rim(a: Vector, b: Vector, c: Vector) -> tuple[Any, Any, Any]:
    """The point of a triangle's edges that is nearest the origin: its distance squared, and its `u` and `v`."""
    (first, u), (second, v), (third, share) = _nearest_on_edge(a, b), _nearest_on_edge(a, c), _nearest_on_edge(b, c)
    if third < first and third < second:
        return third, ONE - share, share
    return (second, ZERO, v) if second < first else (first, u, ZERO)
