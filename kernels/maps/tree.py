"""Builds a hierarchy of boxes, four to a node, by the binned surface area heuristic (Wald, 2007).

It grows a level at a time, a node an item, so the threads cannot change it. That is work for the CPU.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Scratch
from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, as_ints, device_function, pointer_at, sqrt
from gpubake.kernels.float4 import Float4, component, load, make_float4, maximum, minimum, store, store_truncated
from gpubake.kernels.maps.layout import (
    BOX,
    BVH,
    FAR,
    GRID,
    LEAF,
    LINKS,
    MAX_DEPTH,
    NODE,
    NUMBERS,
    PADDING,
    SIZES,
    Shell,
    corners_of,
)
from gpubake.kernels.maps.space import ONE, TINY, ZERO, Vector, cross, dot, scale, sub
from gpubake.kernels.per_lane import per_lane

_BINS = 16
_STEPS = np.float32(1 / GRID)
_NO_AREA = np.float32(1e-14)  # of a triangle, squared, over its longest edge to the fourth

# A lane's scratch, in words. A child has four float4s: its box, and the box of its triangles' doubled centres.
_CHILDREN, _BOXES, _COSTS, _INDICES, _COUNTS, _WORDS = 0, 32, 224, 232, 234, 282


class _BVHBuild(NamedTuple):
    shell: Shell
    order: Any  # int32: triangles, those of a node side by side
    boxes: Any  # float32: two float4s for each of those
    spans: Any  # int32: first and end in `order`, for each node or leaf in hand
    children: Any  # int32: the same for each of a node's four children
    out: Any  # float32: nodes or leaves
    roomy: int = 0  # the most triangles that the levels below this one are sure to have room for


@device_function
def _as_float4(a: Vector) -> Float4:
    return make_float4(a[0], a[1], a[2], ZERO)


@per_lane
def box_triangle(at: int, _: IntPointer, build: _BVHBuild) -> None:
    first, second, third = corners_of(build.shell, build.order[at])
    a, b, c, boxes = _as_float4(first), _as_float4(second), _as_float4(third), pointer_at(build.boxes, 8 * at)
    store(boxes, 0, minimum(minimum(a, b), c))
    store(boxes, 1, maximum(maximum(a, b), c))


@device_function
def _nothing() -> tuple[Float4, Float4]:
    return make_float4(FAR, FAR, FAR, ZERO), make_float4(-FAR, -FAR, -FAR, ZERO)


@device_function
def _area(low: Float4, high: Float4) -> Any:
    sides = high - low
    x, y, z = component(sides, 0), component(sides, 1), component(sides, 2)
    return x * y + y * z + z * x


@device_function
def _measure(boxes: FloatPointer, first: int, end: int, child_out: FloatPointer) -> None:
    (low, high), (least_centre, greatest_centre) = _nothing(), _nothing()
    for at in range(first, end):
        a, b = load(boxes, 2 * at), load(boxes, 2 * at + 1)
        low, high, centre = minimum(low, a), maximum(high, b), a + b
        least_centre, greatest_centre = minimum(least_centre, centre), maximum(greatest_centre, centre)
    store(child_out, 0, low)
    store(child_out, 1, high)
    store(child_out, 2, least_centre)
    store(child_out, 3, greatest_centre)


@device_function
def _fill_bins(
    boxes: FloatPointer, first: int, end: int, origin: Float4, factor: Float4, bins: int, own: IntPointer
) -> None:
    held, counts, indices = (
        as_floats(pointer_at(own, _BOXES)),
        pointer_at(own, _COUNTS),
        as_ints(pointer_at(own, _INDICES)),
    )
    low, high = _nothing()
    for place in range(3 * bins):
        store(held, 2 * place, low)
        store(held, 2 * place + 1, high)
        counts[place] = 0
    for at in range(first, end):
        a, b = load(boxes, 2 * at), load(boxes, 2 * at + 1)
        store_truncated(indices, 0, (a + b - origin) * factor)
        for axis in range(3):
            place = axis * bins + indices[axis]
            store(held, 2 * place, minimum(load(held, 2 * place), a))
            store(held, 2 * place + 1, maximum(load(held, 2 * place + 1), b))
            counts[place] += 1


@device_function
def _cheapest_cut(total: int, bins: int, own: IntPointer) -> tuple[int, int]:
    """The axis, or -1, and the first bin beyond the cut. Triangles cost by the leaf, so that leaves come out full."""
    held, counts, costs = (
        as_floats(pointer_at(own, _BOXES)),
        pointer_at(own, _COUNTS),
        as_floats(pointer_at(own, _COSTS)),
    )
    best, best_axis, best_cut = FAR, -1, 0
    for axis in range(3):
        (low, high), count = _nothing(), 0
        for cut in range(bins - 1, 0, -1):
            place = axis * bins + cut
            low, high = minimum(low, load(held, 2 * place)), maximum(high, load(held, 2 * place + 1))
            count += counts[place]
            costs[cut] = _area(low, high) * np.float32(count + 3 >> 2)
        (low, high), count = _nothing(), 0
        for cut in range(1, bins):
            place = axis * bins + cut - 1
            low, high = minimum(low, load(held, 2 * place)), maximum(high, load(held, 2 * place + 1))
            count += counts[place]
            cost = _area(low, high) * np.float32(count + 3 >> 2) + costs[cut]
            if (cost < best) & (count > 0) & (count < total):
                best, best_axis, best_cut = cost, axis, cut
    return best_axis, best_cut


@device_function
def _divide(build: _BVHBuild, first: int, end: int, child: FloatPointer, own: IntPointer) -> int:
    """Reorder a child's triangles into two parts. Gives where the second starts."""
    boxes, order, bins = pointer_at(build.boxes, 0), pointer_at(build.order, 0), min(_BINS, 2 + (end - first >> 1))
    origin, most = load(child, 2), np.float32(bins) - np.float32(0.01)
    factor = make_float4(most, most, most, ZERO) / (load(child, 3) - origin + TINY)
    _fill_bins(boxes, first, end, origin, factor, bins, own)
    axis, cut = _cheapest_cut(end - first, bins, own)
    if axis < 0:  # their centres are all the same
        return first + end >> 1
    middle, start, step, limit = first, component(origin, axis), component(factor, axis), np.float32(cut)
    for at in range(first, end):  # always swapped, as a branch would be mispredicted half the time
        is_before = (boxes[8 * at + axis] + boxes[8 * at + 4 + axis] - start) * step < limit
        for half in range(2):
            moved = load(boxes, 2 * at + half)
            store(boxes, 2 * at + half, load(boxes, 2 * middle + half))
            store(boxes, 2 * middle + half, moved)
        order[at], order[middle] = order[middle], order[at]
        middle += int(is_before)
    return middle


@per_lane
def split_node(node: int, own: IntPointer, build: _BVHBuild) -> None:
    """Divide the widest child that is more than a leaf, until there are four.

    Triangles of ever smaller sizes would make a chain. Where that could outgrow MAX_DEPTH, they are quartered instead.
    """
    boxes, children, spans = (
        pointer_at(build.boxes, 0),
        as_floats(pointer_at(own, _CHILDREN)),
        pointer_at(build.children, 8 * node),
    )
    spans[0], spans[1], count = build.spans[2 * node], build.spans[2 * node + 1], 1
    _measure(boxes, spans[0], spans[1], children)
    is_cramped = spans[1] - spans[0] > build.roomy
    while count < 4:
        widest, chosen = -ONE, -1
        for child in range(count):
            area = _area(load(children, 4 * child), load(children, 4 * child + 1))
            size = spans[2 * child + 1] - spans[2 * child]
            if is_cramped:
                area = np.float32(size)
            if size > 4 and area > widest:
                widest, chosen = area, child
        if chosen < 0:
            break
        first, end = spans[2 * chosen] + 0, spans[2 * chosen + 1] + 0
        middle = first + end >> 1 if is_cramped else _divide(build, first, end, pointer_at(children, 16 * chosen), own)
        spans[2 * chosen + 1], spans[2 * count], spans[2 * count + 1] = middle, middle, end
        _measure(boxes, first, middle, pointer_at(children, 16 * chosen))
        _measure(boxes, middle, end, pointer_at(children, 16 * count))
        count += 1
    out = as_ints(pointer_at(build.out, NODE * node))
    for child in range(count):
        # A high bound is read with the low one as its fraction. One step more keeps a node's box round its leaves'.
        spare = int(spans[2 * child + 1] - spans[2 * child] > 4)
        for axis in range(3):
            low = int((children[16 * child + axis] - PADDING + ONE) * _STEPS) - int(_STEPS)
            high = int((children[16 * child + 4 + axis] + PADDING + ONE) * _STEPS) + 1 + spare - int(_STEPS)
            out[4 * axis + child] = high << 16 | low & 0xFFFF


@device_function
def _put_across(memory: FloatPointer, a: Vector) -> None:
    memory[0], memory[4], memory[8] = a


@per_lane
def fill_leaf(leaf: int, _: IntPointer, build: _BVHBuild) -> None:
    first, end = build.spans[2 * leaf], build.spans[2 * leaf + 1]
    for place in range(4):
        out, triangle = pointer_at(build.out, LEAF * leaf + place), build.order[min(first + place, end - 1)]
        a, b, c = corners_of(build.shell, triangle)
        one, other = sub(b, a), sub(c, a)
        size = sqrt(dot(one, one) if dot(one, one) > dot(other, other) else dot(other, other)) + TINY
        one, other = scale(one, ONE / size), scale(other, ONE / size)
        facing = cross(one, other)
        is_there = first + place < end and dot(facing, facing) > _NO_AREA
        _put_across(out, a)
        _put_across(pointer_at(out, 12), one)
        _put_across(pointer_at(out, 24), other)
        out[4 * SIZES] = size if is_there else ZERO
        as_ints(out)[NUMBERS] = triangle


def _aligned(size: int) -> NDArray[np.float32]:
    """On a pair of cache lines."""
    memory = np.empty(size + 32, np.float32)
    return memory[-memory.ctypes.data % 128 // 4 :][:size]


def build_tree(cpu: Device, shell: Shell, groups: Sequence[NDArray[np.int32]]) -> BVH:
    """With a root for each group of triangles. None is empty."""
    order, ends = np.concatenate(groups), np.cumsum([0, *map(len, groups)], dtype=np.int32)
    spans = np.column_stack([ends[:-1], ends[1:]])
    levels: list[NDArray[np.float32]] = []
    leaves = []
    build = _BVHBuild(shell, order, _aligned(8 * len(order)), order, order, _aligned(0))
    cpu.launch(box_triangle, len(order), build, batch_size=1 << 19)
    node_count, leaf_count = len(spans), 0
    leaf_boxes = []
    while len(spans):
        children, nodes = np.zeros((len(spans), 4, 2), np.int32), np.zeros((len(spans), NODE), np.float32)
        roomy = min(4 ** (MAX_DEPTH - len(levels)), len(order))
        level = build._replace(spans=spans.ravel(), children=children.ravel(), out=nodes.ravel(), roomy=roomy)
        batch_size = (len(spans) << 16) // int(np.diff(spans).sum())
        cpu.launch(split_node, len(spans), level, Scratch(np.int64, _WORDS), batch_size=batch_size)
        sizes, links = np.diff(children)[..., 0], nodes.view(np.int32)[:, LINKS : LINKS + 4]
        is_node, is_leaf = sizes > 4, (sizes > 0) & (sizes <= 4)
        spans, found = children[is_node], children[is_leaf]
        links[is_node] = np.arange(node_count, node_count := node_count + len(spans))
        links[is_leaf] = ~np.arange(leaf_count, leaf_count := leaf_count + len(found))
        levels.append(nodes.ravel())
        leaves.append(found.ravel())
        leaf_boxes.append(nodes.view(np.int32)[:, :LINKS].reshape(-1, 3, 4).transpose(0, 2, 1)[is_leaf])
    tree = BVH(np.concatenate(levels, out=_aligned(NODE * node_count)), _aligned(LEAF * leaf_count), len(levels))
    cpu.launch(fill_leaf, leaf_count, build._replace(spans=np.concatenate(leaves), out=tree.leaves), batch_size=1 << 16)
    last_float4s = tree.leaves.view(np.int32).reshape(-1, LEAF)[:, 4 * BOX :]
    last_float4s[:, :3] = np.concatenate(leaf_boxes)
    last_float4s[:, 3] = 0
    return tree
