"""Finds a texel's point on the source: along a line, or else the closest. Among equals, the lowest triangle wins."""

from typing import Any

import numpy as np

from gpubake.kernels.dsl import (
    FloatPointer,
    IntPointer,
    as_floats,
    as_ints,
    device_function,
    lowest_set_bit,
    pointer_at,
)
from gpubake.kernels.float4 import Float4, component, load, mask_bits, maximum, minimum
from gpubake.kernels.maps.layout import BVH, FAR, LEAF, LINKS, NODE, NUMBERS, SIZES, TOLERANCE, Shell, corners_of
from gpubake.kernels.maps.meet import box_gaps, box_spans, boxes_from, edge_planes, triangles_from
from gpubake.kernels.maps.space import ONE, TINY, ZERO, Vector, clamp, cross, dot, nearest_on_rim, sub

Found = tuple[int, Any, Any]
"""A triangle, or -1, and the point's `u` and `v` in it."""

NUDGE = np.float32(1e-20)
"""Added to each part of a direction, so that none is 0."""

_SLACK = np.float32(1.0001)  # from far away, rounding outgrows the padding of boxes


def search_words(depth: int) -> int:
    """The stack of `along_line` and `closest`, for a tree of so many levels."""
    return 3 * depth + 1


@device_function
def _push(stack: IntPointer, top: int, node: FloatPointer, distances: Float4, chosen: int) -> int:
    """Add the children whose bits are in `chosen`, the nearest last. An entry is a link and a distance."""
    links, keys, first = as_ints(stack), as_floats(stack), top
    while chosen:
        child = lowest_set_bit(chosen)
        chosen &= chosen - 1
        link, distance, at = as_ints(node)[LINKS + child], component(distances, child), top
        if not link:
            continue
        while at > first and keys[2 * at - 1] < distance:
            stack[at] = stack[at - 1]
            at -= 1
        links[2 * at], keys[2 * at + 1] = link, distance
        top += 1
    return top


@device_function
def along_line(
    tree: BVH, root: int, origin: Vector, direction: Vector, behind: Any, ahead: Any, stack: IntPointer
) -> Found:
    """The hit nearest `origin`, on either side of it and of a face. Of two equally near, the one ahead."""
    inverse = ONE / (direction[0] + NUDGE), ONE / (direction[1] + NUDGE), ONE / (direction[2] + NUDGE)
    links, keys = as_ints(stack), as_floats(stack)
    links[0], keys[1], top = root, ZERO, 1
    best, best_is_behind, triangle, u, v = behind if behind > ahead else ahead, True, -1, ZERO, ZERO
    while top:
        top -= 1
        link = links[2 * top]
        if keys[2 * top + 1] > best:
            continue
        if link >= 0:
            node = pointer_at(tree.nodes, NODE * link)
            low, high = boxes_from(node, origin)
            enters, leaves = box_spans(low, high, inverse)
            enters, leaves = maximum(enters, -behind), minimum(leaves, ahead)
            top = _push(stack, top, node, abs(maximum(enters, minimum(leaves, ZERO))), mask_bits(enters <= leaves))
            continue
        leaf = pointer_at(tree.leaves, LEAF * ~link)
        corner, facing = triangles_from(leaf, origin)
        planes, slopes = edge_planes(leaf, corner, facing), dot(facing, direction)
        us, vs, ws = dot(planes[0], direction), dot(planes[1], direction), dot(planes[2], direction)
        inside = (minimum(minimum(us, vs), ws) >= -TOLERANCE) | (maximum(maximum(us, vs), ws) <= TOLERANCE)
        hits = mask_bits(inside & (abs(slopes) > load(leaf, SIZES) * TOLERANCE))
        while hits:
            place = lowest_set_bit(hits)
            hits &= hits - 1
            slope, number = component(slopes, place), as_ints(leaf)[NUMBERS + place]
            distance = component(dot(corner, facing), place) / slope
            is_behind = distance < ZERO
            if distance < -behind or distance > ahead or abs(distance) > best:
                continue
            wins_tie = best_is_behind if is_behind != best_is_behind else number < triangle
            if triangle < 0 or abs(distance) < best or wins_tie:
                best, best_is_behind, triangle = abs(distance), is_behind, number
                u = clamp(component(us, place) / slope, ZERO, ONE)
                v = clamp(component(vs, place) / slope, ZERO, ONE - u)
    return triangle, u, v


@device_function
def _nearest_on_triangle(shell: Shell, triangle: int, origin: Vector) -> tuple[Any, Any, Any]:
    a, b, c = corners_of(shell, triangle)
    one, other, corner = sub(b, a), sub(c, a), sub(a, origin)
    facing = cross(one, other)
    square = dot(facing, facing)
    if square > TINY:
        u, v = dot(cross(other, corner), facing) / square, dot(cross(corner, one), facing) / square
        if u >= ZERO and v >= ZERO and u + v <= ONE:
            height = dot(corner, facing)
            return height * height / square, u, v
    return nearest_on_rim(corner, sub(b, origin), sub(c, origin))


@device_function
def closest(tree: BVH, root: int, shell: Shell, origin: Vector, stack: IntPointer) -> Found:
    links, keys = as_ints(stack), as_floats(stack)
    links[0], keys[1], top = root, ZERO, 1
    best, triangle, u, v = FAR, -1, ZERO, ZERO
    while top:
        top -= 1
        link = links[2 * top]
        if keys[2 * top + 1] > best * _SLACK:
            continue
        if link >= 0:
            node = pointer_at(tree.nodes, NODE * link)
            low, high = boxes_from(node, origin)
            gaps = box_gaps(low, high)
            top = _push(stack, top, node, gaps, mask_bits(gaps <= best * _SLACK))
            continue
        numbers = pointer_at(as_ints(pointer_at(tree.leaves, LEAF * ~link)), NUMBERS)
        for place in range(4):
            gap, own_u, own_v = _nearest_on_triangle(shell, numbers[place], origin)
            if gap < best or (gap == best and numbers[place] < triangle):
                best, triangle, u, v = gap, numbers[place], own_u, own_v
    return triangle, u, v
