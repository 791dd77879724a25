"""Builds a hierarchy of boxes, four to a node, by the binned surface area heuristic (Wald, 2007).

It grows a level at a time, a node an element, so the threads cannot change it. That is work for the CPU.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.dsl import Floats, Ints, as_floats, as_ints, device, root, tail
from gpubake.kernels.lanes import Runner, per_lane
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
from gpubake.kernels.quads import Quad, greatest, least, load, part, quad, store, store_whole

_BINS = 16
_STEPS = np.float32(1 / GRID)
_NO_AREA = np.float32(1e-14)  # of a triangle, squared, over its longest edge to the fourth

# A lane's scratch, in words. A child has four quads: its box, and the box of its triangles' doubled centres.
_CHILDREN, _BOXES, _COSTS, _INDICES, _COUNTS, _WORDS = 0, 32, 224, 232, 234, 282


class _BVHBuild(NamedTuple):
    shell: Shell
    order: Any  # int32: triangles, those of a node side by side
    boxes: Any  # float32: two quads for each of those
    spans: Any  # int32: first and end in `order`, for each node or leaf in hand
    children: Any  # int32: the same for each of a node's four children
    out: Any  # float32: nodes or leaves
    roomy: int = 0  # the most triangles that the levels below this one are sure to have room for


@device
def _as_quad(a: Vector) -> Quad:
    return quad(a[0], a[1], a[2], ZERO)


@per_lane
def box_triangle(at: int, _: Ints, build: _BVHBuild) -> None:
    first, second, third = corners_of(build.shell, build.order[at])
    a, b, c, boxes = _as_quad(first), _as_quad(second), _as_quad(third), tail(build.boxes, 8 * at)
    store(boxes, 0, least(least(a, b), c))
    store(boxes, 1, greatest(greatest(a, b), c))


@device
def _nothing() -> tuple[Quad, Quad]:
    return quad(FAR, FAR, FAR, ZERO), quad(-FAR, -FAR, -FAR, ZERO)


@device
def _area(low: Quad, high: Quad) -> Any:
    sides = high - low
    x, y, z = part(sides, 0), part(sides, 1), part(sides, 2)
    return x * y + y * z + z * x


@device
def _measure(boxes: Floats, first: int, end: int, child_out: Floats) -> None:
    (low, high), (least_centre, greatest_centre) = _nothing(), _nothing()
    for at in range(first, end):
        a, b = load(boxes, 2 * at), load(boxes, 2 * at + 1)
        low, high, centre = least(low, a), greatest(high, b), a + b
        least_centre, greatest_centre = least(least_centre, centre), greatest(greatest_centre, centre)
    store(child_out, 0, low)
    store(child_out, 1, high)
    store(child_out, 2, least_centre)
    store(child_out, 3, greatest_centre)


@device
def _fill_bins(boxes: Floats, first: int, end: int, origin: Quad, factor: Quad, bins: int, own: Ints) -> None:
    held, counts, indices = as_floats(tail(own, _BOXES)), tail(own, _COUNTS), as_ints(tail(own, _INDICES))
    low, high = _nothing()
    for place in range(3 * bins):
        store(held, 2 * place, low)
        store(held, 2 * place + 1, high)
        counts[place] = 0
    for at in range(first, end):
        a, b = load(boxes, 2 * at), load(boxes, 2 * at + 1)
        store_whole(indices, 0, (a + b - origin) * factor)
        for axis in range(3):
            place = axis * bins + indices[axis]
            store(held, 2 * place, least(load(held, 2 * place), a))
            store(held, 2 * place + 1, greatest(load(held, 2 * place + 1), b))
            counts[place] += 1


@device
def _cheapest_cut(total: int, bins: int, own: Ints) -> tuple[int, int]:
    """The axis, or -1, and the first bin beyond the cut. Triangles cost by the leaf, so that leaves come out full."""
    held, counts, costs = as_floats(tail(own, _BOXES)), tail(own, _COUNTS), as_floats(tail(own, _COSTS))
    best, best_axis, best_cut = FAR, -1, 0
    for axis in range(3):
        (low, high), count = _nothing(), 0
        for cut in range(bins - 1, 0, -1):
            place = axis * bins + cut
            low, high = least(low, load(held, 2 * place)), greatest(high, load(held, 2 * place + 1))
            count += counts[place]
            costs[cut] = _area(low, high) * np.float32(count + 3 >> 2)
        (low, high), count = _nothing(), 0
        for cut in range(1, bins):
            place = axis * bins + cut - 1
            low, high = least(low, load(held, 2 * place)), greatest(high, load(held, 2 * place + 1))
            count += counts[place]
            cost = _area(low, high) * np.float32(count + 3 >> 2) + costs[cut]
            if (cost < best) & (count > 0) & (count < total):
                best, best_axis, best_cut = cost, axis, cut
    return best_axis, best_cut


@device
def _divide(build: _BVHBuild, first: int, end: int, child: Floats, own: Ints) -> int:
    """Reorder a child's triangles into two parts. Gives where the second starts."""
    boxes, order, bins = tail(build.boxes, 0), tail(build.order, 0), min(_BINS, 2 + (end - first >> 1))
    origin, most = load(child, 2), np.float32(bins) - np.float32(0.01)
    factor = quad(most, most, most, ZERO) / (load(child, 3) - origin + TINY)
    _fill_bins(boxes, first, end, origin, factor, bins, own)
    axis, cut = _cheapest_cut(end - first, bins, own)
    if axis < 0:  # their centres are all the same
        return first + end >> 1
    middle, start, step, limit = first, part(origin, axis), part(factor, axis), np.float32(cut)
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
def split_node(node: int, own: Ints, build: _BVHBuild) -> None:
    """Divide the widest child that is more than a leaf, until there are four.

    Triangles of ever smaller sizes would make a chain. Where that could outgrow MAX_DEPTH, they are quartered instead.
    """
    boxes, children, spans = tail(build.boxes, 0), as_floats(tail(own, _CHILDREN)), tail(build.children, 8 * node)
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
        middle = first + end >> 1 if is_cramped else _divide(build, first, end, tail(children, 16 * chosen), own)
        spans[2 * chosen + 1], spans[2 * count], spans[2 * count + 1] = middle, middle, end
        _measure(boxes, first, middle, tail(children, 16 * chosen))
        _measure(boxes, middle, end, tail(children, 16 * count))
        count += 1
    out = as_ints(tail(build.out, NODE * node))
    for child in range(count):
        # A high bound is read with the low one as its fraction. One step more keeps a node's box round its leaves'.
        spare = int(spans[2 * child + 1] - spans[2 * child] > 4)
        for axis in range(3):
            low = int((children[16 * child + axis] - PADDING + ONE) * _STEPS) - int(_STEPS)
            high = int((children[16 * child + 4 + axis] + PADDING + ONE) * _STEPS) + 1 + spare - int(_STEPS)
            out[4 * axis + child] = high << 16 | low & 0xFFFF


@device
def _put_across(memory: Floats, a: Vector) -> None:
    memory[0], memory[4], memory[8] = a


@per_lane
def fill_leaf(leaf: int, _: Ints, build: _BVHBuild) -> None:
    first, end = build.spans[2 * leaf], build.spans[2 * leaf + 1]
    for place in range(4):
        out, triangle = tail(build.out, LEAF * leaf + place), build.order[min(first + place, end - 1)]
        a, b, c = corners_of(build.shell, triangle)
        one, other = sub(b, a), sub(c, a)
        size = root(dot(one, one) if dot(one, one) > dot(other, other) else dot(other, other)) + TINY
        one, other = scale(one, ONE / size), scale(other, ONE / size)
        facing = cross(one, other)
        is_there = first + place < end and dot(facing, facing) > _NO_AREA
        _put_across(out, a)
        _put_across(tail(out, 12), one)
        _put_across(tail(out, 24), other)
        out[4 * SIZES] = size if is_there else ZERO
        as_ints(out)[NUMBERS] = triangle


def _aligned(size: int) -> NDArray[np.float32]:
    """On a pair of cache lines."""
    memory = np.empty(size + 32, np.float32)
    return memory[-memory.ctypes.data % 128 // 4 :][:size]


def build_tree(cpu: Runner, shell: Shell, groups: Sequence[NDArray[np.int32]]) -> BVH:
    """With a root for each group of triangles. None is empty."""
    order, ends = np.concatenate(groups), np.cumsum([0, *map(len, groups)], dtype=np.int32)
    spans = np.column_stack([ends[:-1], ends[1:]])
    levels: list[NDArray[np.float32]] = []
    leaves = []
    build = _BVHBuild(shell, order, _aligned(8 * len(order)), order, order, _aligned(0))
    cpu.run(box_triangle, len(order), build, 1 << 19)
    node_count, leaf_count = len(spans), 0
    leaf_boxes = []
    while len(spans):
        children, nodes = np.zeros((len(spans), 4, 2), np.int32), np.zeros((len(spans), NODE), np.float32)
        roomy = min(4 ** (MAX_DEPTH - len(levels)), len(order))
        level = build._replace(spans=spans.ravel(), children=children.ravel(), out=nodes.ravel(), roomy=roomy)
        cpu.run(split_node, len(spans), level, (len(spans) << 16) // int(np.diff(spans).sum()), _WORDS)
        sizes, links = np.diff(children)[..., 0], nodes.view(np.int32)[:, LINKS : LINKS + 4]
        is_node, is_leaf = sizes > 4, (sizes > 0) & (sizes <= 4)
        spans, found = children[is_node], children[is_leaf]
        links[is_node] = np.arange(node_count, node_count := node_count + len(spans))
        links[is_leaf] = ~np.arange(leaf_count, leaf_count := leaf_count + len(found))
        levels.append(nodes.ravel())
        leaves.append(found.ravel())
        leaf_boxes.append(nodes.view(np.int32)[:, :LINKS].reshape(-1, 3, 4).transpose(0, 2, 1)[is_leaf])
    tree = BVH(np.concatenate(levels, out=_aligned(NODE * node_count)), _aligned(LEAF * leaf_count), len(levels))
    cpu.run(fill_leaf, leaf_count, build._replace(spans=np.concatenate(leaves), out=tree.leaves), 1 << 16)
    last_quads = tree.leaves.view(np.int32).reshape(-1, LEAF)[:, 4 * BOX :]
    last_quads[:, :3] = np.concatenate(leaf_boxes)
    last_quads[:, 3] = 0
    return tree
