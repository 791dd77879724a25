"""Where a line from the origin meets four boxes, or four triangles, at once."""

from typing import Any

import numpy as np

from gpubake.kernels.dsl import Floats, device
from gpubake.kernels.maps.layout import BOX, GRID, SIZES
from gpubake.kernels.maps.space import ZERO, Vector, cross, dot, scale, sub
from gpubake.kernels.quads import Quad, greatest, least, load, load_halves, part, quad

_STEP = np.float32(GRID / 65536)


@device
def vectors_at(memory: Floats, index: int) -> Vector:
    """Four vectors, from three quads."""
    return load(memory, index), load(memory, index + 1), load(memory, index + 2)


@device
def boxes_from(node: Floats, origin: Vector) -> tuple[Vector, Vector]:
    (x0, x1), (y0, y1), (z0, z1) = load_halves(node, 0), load_halves(node, 1), load_halves(node, 2)
    return sub(scale((x0, y0, z0), _STEP), origin), sub(scale((x1, y1, z1), _STEP), origin)


@device
def box_gaps(low: Vector, high: Vector) -> Quad:
    """Their distances from the origin, squared."""
    gap = (
        greatest(low[0], least(high[0], ZERO)),
        greatest(low[1], least(high[1], ZERO)),
        greatest(low[2], least(high[2], ZERO)),
    )
    return dot(gap, gap)


@device
def box_spans(low: Vector, high: Vector, inverse: Vector) -> tuple[Quad, Quad]:
    """Where the line enters and leaves them, by 1 over each part of its direction. If it misses, it leaves first."""
    x0, y0, z0 = low[0] * inverse[0], low[1] * inverse[1], low[2] * inverse[2]
    x1, y1, z1 = high[0] * inverse[0], high[1] * inverse[1], high[2] * inverse[2]
    enters = greatest(greatest(least(x0, x1), least(y0, y1)), least(z0, z1))
    return enters, least(least(greatest(x0, x1), greatest(y0, y1)), greatest(z0, z1))


@device
def leaf_span(leaf: Floats, origin: Vector, inverse: Vector) -> tuple[Any, Any]:
    """What `box_spans` gives for the box of one leaf, to the last bit. Here a quad holds x, y and z."""
    low, high = load_halves(leaf, BOX)
    start = quad(origin[0], origin[1], origin[2], ZERO)
    factors = quad(inverse[0], inverse[1], inverse[2], ZERO)
    one, other = (low * _STEP - start) * factors, (high * _STEP - start) * factors
    enters, leaves = least(one, other), greatest(one, other)
    enters = greatest(greatest(enters, part(enters, 1)), part(enters, 2))
    leaves = least(least(leaves, part(leaves, 1)), part(leaves, 2))
    return part(enters, 0), part(leaves, 0)


@device
def triangles_from(leaf: Floats, origin: Vector) -> tuple[Vector, Vector]:
    """A corner of each, and the way that it faces."""
    return sub(vectors_at(leaf, 0), origin), scale(cross(vectors_at(leaf, 3), vectors_at(leaf, 6)), load(leaf, SIZES))


@device
def edge_planes(leaf: Floats, corner: Vector, facing: Vector) -> tuple[Vector, Vector, Vector]:
    """The normals of the planes through the origin and each edge of a leaf's triangles.

    Their products with a direction are the weights of the second, third and first corner where the line meets the
    triangle's plane, each times the direction's product with `facing`. That point lies at `corner . facing` over the
    same product. Negating both `corner` and `facing` negates all three.
    """
    second, third = cross(vectors_at(leaf, 6), corner), cross(corner, vectors_at(leaf, 3))
    return second, third, sub(sub(facing, second), third)
