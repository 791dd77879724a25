"""The two BVH queries that take a point of the low mesh to the high mesh: along a line, and to the closest point.

                 ahead
                   ^
    ~~~~~~~~~~~~~~~x~~~~~~~~~~    high mesh; x is the nearest hit
    ---------------o----------    low mesh; o is the origin
                   |
    ~~~~~~~~~~~~~~~+~~~~~~~~~~    a hit that is farther away
                   v
                 behind

Both are the usual branch and bound: a depth-first traversal that visits the nearest child first, and skips any AABB
that is farther than the best point so far. One that is just as far is still visited, and of equally good triangles the
lowest index wins. So the shape of the BVH does not show in the result.

A node has up to four children and a leaf up to four triangles, each in a *slot*, so one float4 tests all four. A *link*
is a node's index, or a negative number for a leaf. An entry of the stack is a link with the distance to its AABB.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, lowest_set_bit
from gpubake.kernels.float4 import Float4, component, mask_bits, maximum, minimum
from gpubake.kernels.maps.barycentric import NO_TRIANGLE, SurfacePoint, closest_on_triangle
from gpubake.kernels.maps.bvh import (
    BVH,
    LEAF_TRIANGLE_COUNT,
    NO_CHILD,
    child_link,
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
from gpubake.kernels.maps.vector_math import FAR, ONE, ZERO, Float32, Vector, clamp, dot

_DISTANCE_SLACK = np.float32(1.0001)  # far from the mesh, the rounding of a distance outgrows the padding of the AABBs


class ProjectionLine(NamedTuple):
    """A line segment that reaches both ways from its origin."""

    origin: Vector
    direction: Vector  # of unit length
    reach_behind: Float32  # not negative
    reach_ahead: Float32


class _LineHit(NamedTuple):
    point: SurfacePoint
    distance: Float32  # from the line's origin, not negative
    is_behind: bool


@device_function
def _push_children(stack: IntPointer, top: int, node: FloatPointer, distances: Float4, slot_bits: int) -> int:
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
def _intersect_leaf(leaf: FloatPointer, line: ProjectionLine, best: _LineHit) -> _LineHit:
    """The best of `best` and the line's hits on a leaf's triangles."""
    corners, normals = load_triangles(leaf, line.origin)
    planes = edge_planes(leaf, corners, normals)
    slopes = dot(normals, line.direction)

    # The barycentric weights, times the slope. Inside a triangle all three have one sign, which tells its face.
    us = dot(planes.u, line.direction)
    vs = dot(planes.v, line.direction)
    ws = dot(planes.w, line.direction)
    through_back = minimum(minimum(us, vs), ws) >= -EDGE_TOLERANCE
    through_front = maximum(maximum(us, vs), ws) <= EDGE_TOLERANCE
    not_parallel = abs(slopes) > leaf_sizes(leaf) * EDGE_TOLERANCE

    slot_bits = mask_bits((through_back | through_front) & not_parallel)
    while slot_bits:
        slot = lowest_set_bit(slot_bits)
        slot_bits &= slot_bits - 1  # clears that bit
        slope = component(slopes, slot)
        triangle = leaf_triangle(leaf, slot)
        signed_distance = component(dot(corners, normals), slot) / slope
        distance = abs(signed_distance)
        is_behind = signed_distance < ZERO
        if signed_distance < -line.reach_behind or signed_distance > line.reach_ahead or distance > best.distance:
            continue

        wins_tie = best.is_behind if is_behind != best.is_behind else triangle < best.point.triangle
        if best.point.triangle == NO_TRIANGLE or distance < best.distance or wins_tie:
            u = clamp(component(us, slot) / slope, ZERO, ONE)
            v = clamp(component(vs, slot) / slope, ZERO, ONE - u)
            best = _LineHit(SurfacePoint(triangle, u, v), distance, is_behind)
    return best


@device_function
def nearest_hit(bvh: BVH, root: int, line: ProjectionLine, stack: IntPointer) -> SurfacePoint:
    """The hit nearest to a line's origin, either way along it and on either face, among the triangles below `root`.

    Of two that are equally near, the one ahead wins. Without a hit, the triangle is NO_TRIANGLE. `stack` is scratch
    with room for `stack_words(depth)` entries, where the depth is the BVH's.
    """
    inverse_direction = invert_direction(line.direction)
    longer_reach = line.reach_behind if line.reach_behind > line.reach_ahead else line.reach_ahead
    best = _LineHit(SurfacePoint(NO_TRIANGLE, ZERO, ZERO), longer_reach, True)

    set_stack_entry(stack, 0, ZERO, root)
    top = 1
    while top:
        top -= 1
        link = stack_link(stack, top)
        if stack_distance(stack, top) > best.distance:
            continue

        if link >= 0:
            node = node_at(bvh, link)
            entries, exits = slab_test(load_child_aabbs(node, line.origin), inverse_direction)
            entries = maximum(entries, -line.reach_behind)
            exits = minimum(exits, line.reach_ahead)
            distances = abs(maximum(entries, minimum(exits, ZERO)))  # to the nearest point between entry and exit
            top = _push_children(stack, top, node, distances, mask_bits(entries <= exits))
        else:
            best = _intersect_leaf(leaf_at(bvh, link), line, best)
    return best.point


@device_function
def closest_point(bvh: BVH, root: int, mesh: WeldedMesh, origin: Vector, stack: IntPointer) -> SurfacePoint:
    """The point closest to `origin` on the triangles below `root`, however far. `stack` is as for `nearest_hit`."""
    best = SurfacePoint(NO_TRIANGLE, ZERO, ZERO)
    best_squared = FAR  # here all distances are squared, also those on the stack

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
            top = _push_children(stack, top, node, distances, mask_bits(distances <= best_squared * _DISTANCE_SLACK))
            continue

        leaf = leaf_at(bvh, link)
        for slot in range(LEAF_TRIANGLE_COUNT):
            triangle = leaf_triangle(leaf, slot)
            a, b, c = triangle_positions(mesh, triangle)
            squared, u, v = closest_on_triangle(a, b, c, origin)
            if squared < best_squared or (squared == best_squared and triangle < best.triangle):
                best = SurfacePoint(triangle, u, v)
                best_squared = squared
    return best
