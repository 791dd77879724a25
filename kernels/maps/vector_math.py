"""Vector arithmetic for kernels. A vector is a tuple of x, y and z.

`add`, `sub`, `scale`, `dot` and `cross` also take vectors whose x, y and z are float4s, and then work on four vectors
at once. Every function gives the same bits on every device, so the order of its operations must not change.
"""

import math
from typing import Any

import numpy as np

from gpubake.kernels.dsl import FloatPointer, device_function, sqrt

Float32 = Any
"""A single float, as opposed to a float4."""

Vector = tuple[Any, Any, Any]
VectorTriple = tuple[Vector, Vector, Vector]

# A constant of another type would widen the arithmetic, and differently in the simulator.
ZERO = np.float32(0)
HALF = np.float32(0.5)
ONE = np.float32(1)

TINY = np.float32(1e-30)
"""Below every length that matters, squared or not. It is added to a divisor that might be 0."""

FAR = np.float32(1e18)
"""Beyond every distance, squared or not. Its own square still fits in a float."""

ZERO_VECTOR = (ZERO, ZERO, ZERO)
Z_AXIS = (ZERO, ZERO, ONE)

_PI = np.float32(math.pi)

# From 0 to 1, arccos(x) is sqrt(1 - x) times the polynomial with these coefficients (Abramowitz and Stegun, 4.4.46).
_A0 = np.float32(1.5707963050)
_A1 = np.float32(-0.2145988016)
_A2 = np.float32(0.0889789874)
_A3 = np.float32(-0.0501743046)
_A4 = np.float32(0.0308918810)
_A5 = np.float32(-0.0170881256)
_A6 = np.float32(0.0066700901)
_A7 = np.float32(-0.0012624911)


@device_function
def clamp(value: Float32, low: Float32, high: Float32) -> Float32:
    """The number from `low` to `high` that is nearest to `value`. NaN gives `low`."""
    capped = high if value > high else value
    return capped if value > low else low


@device_function
def load_vector(memory: FloatPointer, index: int) -> Vector:
    """Read row `index` of a (rows, 3) array."""
    return memory[3 * index], memory[3 * index + 1], memory[3 * index + 2]


@device_function
def store_vector(memory: FloatPointer, index: int, vector: Vector) -> None:
    """Write row `index` of a (rows, 3) array."""
    memory[3 * index], memory[3 * index + 1], memory[3 * index + 2] = vector


@device_function
def add(a: Vector, b: Vector) -> Vector:
    """The sum a + b."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@device_function
def sub(a: Vector, b: Vector) -> Vector:
    """The difference a - b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device_function
def scale(vector: Vector, factor: Any) -> Vector:
    """The product of a vector and a number."""
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@device_function
def dot(a: Vector, b: Vector) -> Any:
    """The dot product, summed from x to z."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device_function
def cross(a: Vector, b: Vector) -> Vector:
    """The right-handed cross product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@device_function
def transform(rows: VectorTriple, vector: Vector) -> Vector:
    """The product of a 3 by 3 matrix and a column vector."""
    return dot(rows[0], vector), dot(rows[1], vector), dot(rows[2], vector)


@device_function
def length(vector: Vector) -> Float32:
    """The Euclidean length."""
    return sqrt(dot(vector, vector))


@device_function
def normalize(vector: Vector, fallback: Vector) -> Vector:
    """The unit vector in the direction of `vector`, or `fallback` if it is too short to have a direction."""
    length_squared = dot(vector, vector)
    if not length_squared > TINY:
        return fallback
    divisor = sqrt(length_squared)
    return vector[0] / divisor, vector[1] / divisor, vector[2] / divisor


@device_function
def angle_between(a: Vector, b: Vector) -> Float32:
    """The angle between two vectors of any length, in radians. A zero vector is at a right angle to everything.

    The arc cosine is written out, since the devices' libraries round theirs differently.
    """
    cosine = dot(normalize(a, ZERO_VECTOR), normalize(b, ZERO_VECTOR))
    x = clamp(abs(cosine), ZERO, ONE)
    acute = sqrt(ONE - x) * (((((((_A7 * x + _A6) * x + _A5) * x + _A4) * x + _A3) * x + _A2) * x + _A1) * x + _A0)
    return _PI - acute if cosine < ZERO else acute


@device_function
def orthonormal_basis(normal: Vector) -> tuple[Vector, Vector]:
    """The x and y axes of a right-handed orthonormal basis whose z axis is the unit vector `normal`.

    The formula is from Duff et al., "Building an Orthonormal Basis, Revisited" (2017).
    """
    x, y, z = normal
    sign = -ONE if z < ZERO else ONE
    a = -ONE / (sign + z)
    b = x * y * a
    return (ONE + sign * x * x * a, sign * b, -sign * x), (b, sign + y * y * a, -y)
