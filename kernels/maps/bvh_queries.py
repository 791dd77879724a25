"""Two searches of a BVH from one point: for the first hit along a line, and for the closest point.

Both are the usual branch and bound: a depth-first traversal that visits the nearest child first, and skips any AABB
that is farther than the best point so far. One that is just as far is still visited, and of equally good triangles the
lowest index wins. So the shape of the BVH does not show in the result.

A node has up to four children and a leaf up to four triangles, each in a *slot*, so one float4 tests all four. A *link*
is a node's index, or a negative number for a leaf. An entry of the stack is a link with the distance to its AABB.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, lowest_set_bit, sqrt
from gpubake.kernels.float4 import Float4, component, mask_bits, maximum, minimum
from gpubake.kernels.maps.barycentric import NO_TRIANGLE, SurfacePoint, closest_on_triangle
from gpubake.kernels.maps.bvh import (
    BVH,
    NO_CHILD,
    child_link,
    filled_slot_count,
    leaf_at,
    leaf_sizes,
    leaf_triangle,
    node_at,
    set_stack_entry,
    stack_distance,
    stack_link,
)
from gpubake.kernels.maps.intersection import (
    EDGE_TOLERANCE,
    edge_planes,
    invert_direction,
    load_child_aabbs,
    load_triangles,
    slab_test,
    squared_distances,
)
from gpubake.kernels.maps.layout import WeldedMesh, triangle_positions
from gpubake.kernels.maps.vector_math import ONE, ZERO, Float32, Vector, clamp, cross, dot, length, sub

# The bits that say which sides of a triangle a line may hit. Seen from the front, its corners go anticlockwise.
FRONT = 1
BACK = 2

_DISTANCE_SLACK = np.float32(1.0001)  # far from the mesh, the rounding of a distance outgrows the padding of the AABBs
_MIN_FACING_COSINE = np.float32(0.1)  # above 0, so that a face at a right angle does not hang on rounding


class LineSegment(NamedTuple):
    """The part of a line from `start` to `end`. Those are distances from its origin, and are negative behind it."""

    origin: Vector
    direction: Vector  # of unit length
    start: Float32
    end: Float32


class SurfaceHit(NamedTuple):
    """The result of a search.

    If it found nothing, the triangle is NO_TRIANGLE and the distance is the search's limit.
    """

    point: SurfacePoint
    distance: Float32


@device_function
def push_children(stack: IntPointer, top: int, node: FloatPointer, distances: Float4, slot_bits: int) -> int:
    """Push those children of a node whose bits are set in `slot_bits`, with the nearest on top. Return the new top."""
    first_pushed = top
    while slot_bits:
        slot = lowest_set_bit(slot_bits)
        slot_bits &= slot_bits - 1  # clears that bit
        link = child_link(node, slot)
        distance = component(distances, slot)
        if link == NO_CHILD:
            continue

        # An insertion sort, among this node's children alone.
        index = top
        while index > first_pushed and stack_distance(stack, index - 1) < distance:
            stack[index] = stack[index - 1]
            index -= 1
        set_stack_entry(stack, index, distance, link)
        top += 1
    return top


@device_function
def _intersect_leaf(leaf: FloatPointer, line: LineSegment, sides: int, best: SurfaceHit) -> SurfaceHit:
    """The first of `best` and the line's hits on the wanted `sides` of a leaf's triangles."""
    corners, normals = load_triangles(leaf, line.origin)
    planes = edge_planes(leaf, corners, normals)
    slopes = dot(normals, line.direction)

    # The barycentric weights, times the slope. Inside a triangle all three have the slope's sign.
    us = dot(planes.u, line.direction)
    vs = dot(planes.v, line.direction)
    ws = dot(planes.w, line.direction)
    least_slopes = leaf_sizes(leaf) * EDGE_TOLERANCE
    slot_bits = 0
    if sides & FRONT:
        slot_bits |= mask_bits((maximum(maximum(us, vs), ws) <= EDGE_TOLERANCE) & (slopes + least_slopes < ZERO))
    if sides & BACK:
        slot_bits |= mask_bits((minimum(minimum(us, vs), ws) >= -EDGE_TOLERANCE) & (slopes > least_slopes))

    while slot_bits:
        slot = lowest_set_bit(slot_bits)
        slot_bits &= slot_bits - 1  # clears that bit
        slope = component(slopes, slot)
        triangle = leaf_triangle(leaf, slot)
        distance = component(dot(corners, normals), slot) / slope
        wins_tie = distance == best.distance and triangle < best.point.triangle
        if distance >= line.start and (distance < best.distance or wins_tie):
            u = clamp(component(us, slot) / slope, ZERO, ONE)
            v = clamp(component(vs, slot) / slope, ZERO, ONE - u)
            best = SurfaceHit(SurfacePoint(triangle, u, v), distance)
    return best


@device_function
def first_hit(bvh: BVH, root: int, line: LineSegment, sides: int, stack: IntPointer) -> SurfaceHit:
    """The first hit along a segment on the wanted `sides` of the triangles below `root`.

    `stack` is scratch with room for `stack_words(depth)` entries, where the depth is the BVH's.
    """
    inverse_direction = invert_direction(line.direction)
    best = SurfaceHit(SurfacePoint(NO_TRIANGLE, ZERO, ZERO), line.end)

    set_stack_entry(stack, 0, line.start, root)
    top = 1
    while top:
        top -= 1
        link = stack_link(stack, top)
        if stack_distance(stack, top) > best.distance:
            continue

        if link >= 0:
            node = node_at(bvh, link)
            entries, exits = slab_test(load_child_aabbs(node, line.origin), inverse_direction)
            entries = maximum(entries, line.start)
            top = push_children(stack, top, node, entries, mask_bits(entries <= minimum(exits, best.distance)))
        else:
            best = _intersect_leaf(leaf_at(bvh, link), line, sides, best)
    return best


@device_function
def faces_towards(mesh: WeldedMesh, triangle: int, direction: Vector) -> bool:
    """Whether a triangle's front looks roughly along a unit vector. Every triangle passes for the zero vector."""
    a, b, c = triangle_positions(mesh, triangle)
    normal = cross(sub(b, a), sub(c, a))
    return bool(dot(normal, direction) >= _MIN_FACING_COSINE * length(normal) * dot(direction, direction))


@device_function
def closest_point(
    bvh: BVH, root: int, mesh: WeldedMesh, origin: Vector, reach: Float32, facing: Vector, stack: IntPointer
) -> SurfaceHit:
    """The point closest to `origin` within `reach`, on those triangles below `root` that face towards `facing`.

    With the zero vector for `facing`, all triangles count. `stack` is as for `first_hit`.
    """
    best = SurfacePoint(NO_TRIANGLE, ZERO, ZERO)
    best_squared = reach * reach  # here all distances are squared, also those on the stack

    set_stack_entry(stack, 0, ZERO, root)
    top = 1
    while top:
        top -= 1
        link = stack_link(stack, top)
        if stack_distance(stack, top) > best_squared * _DISTANCE_SLACK:
            continue

        if link >= 0:
            node = node_at(bvh, link)
            distances = squared_distances(load_child_aabbs(node, origin))
            top = push_children(stack, top, node, distances, mask_bits(distances <= best_squared * _DISTANCE_SLACK))
            continue

        leaf = leaf_at(bvh, link)
        for slot in range(filled_slot_count(leaf)):
            triangle = leaf_triangle(leaf, slot)
            a, b, c = triangle_positions(mesh, triangle)
            squared, u, v = closest_on_triangle(a, b, c, origin)
            is_closer = squared < best_squared or (squared == best_squared and triangle < best.triangle)
            if is_closer and faces_towards(mesh, triangle, facing):
                best = SurfacePoint(triangle, u, v)
                best_squared = squared
    return SurfaceHit(best, sqrt(best_squared))
