"""Where a line from the origin meets four boxes, or four triangles, at once."""

from typing import Any

import numpy as np

from gpubake.kernels.dsl import FloatPointer, device_function
from gpubake.kernels.float4 import Float4, component, load, load_halves, make_float4, maximum, minimum
from gpubake.kernels.maps.layout import BOX, GRID, SIZES
from gpubake.kernels.maps.space import ZERO, Vector, cross, dot, scale, sub

_STEP = np.float32(GRID / 65536)


@device_function
def vectors_at(memory: FloatPointer, index: int) -> Vector:
    """Four vectors, from three float4s."""
    return load(memory, index), load(memory, index + 1), load(memory, index + 2)


@device_function
def boxes_from(node: FloatPointer, origin: Vector) -> tuple[Vector, Vector]:
    (x0, x1), (y0, y1), (z0, z1) = load_halves(node, 0), load_halves(node, 1), load_halves(node, 2)
    return sub(scale((x0, y0, z0), _STEP), origin), sub(scale((x1, y1, z1), _STEP), origin)


@device_function
def box_gaps(low: Vector, high: Vector) -> Float4:
    """Their distances from the origin, squared."""
    gap = (
        maximum(low[0], minimum(high[0], ZERO)),
        maximum(low[1], minimum(high[1], ZERO)),
        maximum(low[2], minimum(high[2], ZERO)),
    )
    return dot(gap, gap)


@device_function
def box_spans(low: Vector, high: Vector, inverse: Vector) -> tuple[Float4, Float4]:
    """Where the line enters and leaves them, by 1 over each part of its direction. If it misses, it leaves first."""
    x0, y0, z0 = low[0] * inverse[0], low[1] * inverse[1], low[2] * inverse[2]
    x1, y1, z1 = high[0] * inverse[0], high[1] * inverse[1], high[2] * inverse[2]
    enters = maximum(maximum(minimum(x0, x1), minimum(y0, y1)), minimum(z0, z1))
    return enters, minimum(minimum(maximum(x0, x1), maximum(y0, y1)), maximum(z0, z1))


@device_function
def leaf_span(leaf: FloatPointer, origin: Vector, inverse: Vector) -> tuple[Any, Any]:
    """What `box_spans` gives for the box of one leaf, to the last bit. Here a float4 holds x, y and z."""
    low, high = load_halves(leaf, BOX)
    start = make_float4(origin[0], origin[1], origin[2], ZERO)
    factors = make_float4(inverse[0], inverse[1], inverse[2], ZERO)
    one, other = (low * _STEP - start) * factors, (high * _STEP - start) * factors
    enters, leaves = minimum(one, other), maximum(one, other)
    enters = maximum(maximum(enters, component(enters, 1)), component(enters, 2))
    leaves = minimum(minimum(leaves, component(leaves, 1)), component(leaves, 2))
    return component(enters, 0), component(leaves, 0)


@device_function
def triangles_from(leaf: FloatPointer, origin: Vector) -> tuple[Vector, Vector]:
    """A corner of each, and the way that it faces."""
    return sub(vectors_at(leaf, 0), origin), scale(cross(vectors_at(leaf, 3), vectors_at(leaf, 6)), load(leaf, SIZES))


@device_function
def edge_planes(leaf: FloatPointer, corner: Vector, facing: Vector) -> tuple[Vector, Vector, Vector]:
    """The normals of the planes through the origin and each edge of a leaf's triangles.

    Their products with a direction are the weights of the second, third and first corner where the line meets the
    triangle's plane, each times the direction's product with `facing`. That point lies at `corner . facing` over the
    same product. Negating both `corner` and `facing` negates all three.
    """
    second, third = cross(vectors_at(leaf, 6), corner), cross(corner, vectors_at(leaf, 3))
    return second, third, sub(sub(facing, second), third)
