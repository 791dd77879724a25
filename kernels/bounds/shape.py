"""Arranges skinned vertices for the bounds kernel, on the host: neighbours side by side, under a BVH of three levels.

A *shape* is some skinned vertices that get one AABB together, and a *node* is a bone or whatever else moves them.

The vertices are sorted by their heaviest node, and then along a Morton curve in that node's space. Vertices that are
close in this order mostly stay close in any pose. They are then grouped in runs of 8, so the BVH needs no pointers:

    large groups    [                  512 vertices                 ] [ ...
    medium groups   [        64         ] [        64         ] ...
    small groups    [ 8 ] [ 8 ] ...

A group has one box for each node that moves any of its vertices. That box is in the node's space, and holds all the
group's vertices that the node moves. A posed vertex is a weighted mean of points in those boxes, so the kernel
(`skin.py`) can skip a group whose posed boxes all lie within the AABB so far.

Vertices and groups are both *cells*, numbered from the vertices up to the large groups. A cell has an *entry* for each
node that moves it: a weighted point for a vertex, and a box for a group.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.bounds.layout import BRANCHING, ENTRY_FLOATS, ROUNDING_SLACK

BoundsFloats = NDArray[np.float32]
BoundsIndices = NDArray[np.intp]

_BVH_LEVELS = 3  # the kernel has a loop for each

_MORTON_BITS = 10  # for each axis
_MORTON_MAX = (1 << _MORTON_BITS) - 1
_SMALLEST_SPAN = 1e-20  # avoids a division by zero if all coordinates are equal

# For each coordinate of the Morton grid, its bits with two zeros between each pair: 0b111 becomes 0b1001001.
_SPREAD_BITS = np.sum([(np.arange(_MORTON_MAX + 1) >> bit & 1) << 3 * bit for bit in range(_MORTON_BITS)], axis=0)

# (8, 3): whether each corner of a box is at the high end of each axis.
_IS_HIGH_CORNER = (np.arange(8)[:, None] >> np.arange(3) & 1).astype(bool)


class Influences(NamedTuple):
    """Skinned vertices, with a row for each node that moves each vertex.

    The rows are sorted by vertex, and each vertex's heaviest comes first. A vertex's weights add up to 1.
    """

    vertices: BoundsIndices  # (influences,): numbered from 0, without gaps
    nodes: BoundsIndices  # (influences,)
    points: BoundsFloats  # (influences, 3): the vertex, in the node's space
    weights: BoundsFloats  # (influences,)


class BoundsShape(NamedTuple):
    """A shape as the kernel reads it. Its nodes are kept apart, as they are numbered anew when models are joined."""

    header: BoundsIndices  # the vertex count, 1 if it has a BVH, each cell's first entry, and the entry count
    nodes: BoundsIndices  # (entries,)
    entries: BoundsFloats  # (entries * ENTRY_FLOATS,)


class _KeyedBoxes(NamedTuple):
    """Boxes, each with an integer that says what it belongs to."""

    keys: BoundsIndices  # (boxes,)
    low: BoundsFloats  # (boxes, 3)
    high: BoundsFloats  # (boxes, 3)


def rigid_influences(nodes: BoundsIndices, points: BoundsFloats) -> Influences:
    """Vertices that each follow one node. `nodes` is (vertices,), and `points` is (vertices, 3) in their spaces."""
    return Influences(np.arange(len(nodes)), nodes, points, np.ones(len(nodes), np.float32))


def box_corners(low: BoundsFloats, high: BoundsFloats) -> BoundsFloats:
    """The (boxes * 8, 3) corners of boxes, box by box. `low` and `high` are (boxes, 3), or (3,) for one box."""
    return np.where(_IS_HIGH_CORNER, high.reshape(-1, 1, 3), low.reshape(-1, 1, 3)).reshape(-1, 3)


def envelope_corners(influences: Influences, slots: BoundsIndices) -> Influences:
    """Replace skinned vertices with the corners of their *envelopes*, which are far fewer.

    A *slot* is a place in a skin's list of bones, and `slots` is (influences,). An envelope is the box round all that
    one slot moves, fixed to that slot's node. In any pose, the box round the envelopes holds all the vertices.
    """
    node_count = int(influences.nodes.max()) + 1
    slot_and_node = slots * node_count + influences.nodes
    boxes = _merge_by_key(slot_and_node, influences.points, influences.points)
    slack = np.maximum(abs(boxes.low), abs(boxes.high)) * (ROUNDING_SLACK / 10)  # small, as it shows in the output
    corner_nodes = np.repeat(boxes.keys % node_count, 8)
    return rigid_influences(corner_nodes, box_corners(boxes.low - slack, boxes.high + slack))


def make_plain_shape(influences: Influences) -> BoundsShape:
    """Make a shape without a BVH. For a single pose, that is quicker than building one."""
    vertex_count = influences.vertices[-1] + 1
    header = _make_header(vertex_count, influences.vertices, has_bvh=False)
    return BoundsShape(header, influences.nodes, _vertex_entries(influences.points, influences.weights).ravel())


def make_bvh_shape(influences: Influences) -> BoundsShape:
    """Make a shape with a BVH, which pays off over many poses."""
    influences = _sort_by_place(influences)
    vertex_count = influences.vertices[-1] + 1
    node_count = int(influences.nodes.max()) + 1

    # These lists get an array for the vertices, and one for each level of groups. An array has a row for each entry.
    cells = [influences.vertices]
    nodes = [influences.nodes]
    entries = [_vertex_entries(influences.points, influences.weights)]

    # For each entry of the level below: the number of its cell within that level, and its box. A vertex is a point.
    members = influences.vertices
    low = influences.points
    high = influences.points
    for _ in range(_BVH_LEVELS):
        group_and_node = members // BRANCHING * node_count + nodes[-1]
        boxes = _merge_by_key(group_and_node, low, high)
        groups, group_nodes = np.divmod(boxes.keys, node_count)

        first_cell = cells[-1][-1] + 1
        cells.append(first_cell + groups)
        nodes.append(group_nodes)
        entries.append(_group_entries(boxes))

        members = groups
        low = boxes.low
        high = boxes.high

    header = _make_header(vertex_count, np.concatenate(cells), has_bvh=True)
    return BoundsShape(header, np.concatenate(nodes), np.concatenate(entries).ravel())


def _make_header(vertex_count: int, entry_cells: BoundsIndices, has_bvh: bool) -> BoundsIndices:
    """A shape's integers up to its nodes. `entry_cells` has the cell of each entry, in rising order."""
    return np.concatenate([[vertex_count, int(has_bvh)], _run_starts(entry_cells), [len(entry_cells)]])


def _vertex_entries(points: BoundsFloats, weights: BoundsFloats) -> BoundsFloats:
    """The (influences, ENTRY_FLOATS) entries of vertices: the point times the weight, and then the weight."""
    entries = np.repeat(weights[:, None], ENTRY_FLOATS, axis=1)
    entries[:, :3] *= points
    return entries


def _group_entries(boxes: _KeyedBoxes) -> BoundsFloats:
    """The (boxes, ENTRY_FLOATS) entries of groups: the centre, and then half the size, with slack for rounding."""
    centres = (boxes.low + boxes.high) / 2
    slack = np.maximum(abs(boxes.low), abs(boxes.high)) * ROUNDING_SLACK
    half_sizes = (boxes.high - boxes.low) / 2 + slack
    return np.concatenate([centres, half_sizes], axis=1)


def _sort_by_place(influences: Influences) -> Influences:
    """Number the vertices anew, by their heaviest node and then by their place in its space."""
    heaviest = _run_starts(influences.vertices)
    nodes = influences.nodes[heaviest]
    codes = _morton_codes(influences.points.take(heaviest, 0))  # `take` is much faster than indexing for whole rows
    vertex_order = np.argsort(nodes << 3 * _MORTON_BITS | codes, kind="stable")

    new_numbers = np.empty(len(heaviest), np.intp)
    new_numbers[vertex_order] = np.arange(len(heaviest))
    vertices = new_numbers[influences.vertices]

    order = np.argsort(vertices, kind="stable")  # stable, as a vertex's influences must be summed in the same order
    return Influences(
        vertices[order], influences.nodes[order], influences.points.take(order, 0), influences.weights[order]
    )


def _morton_codes(points: BoundsFloats) -> BoundsIndices:
    """The position of each of (points, 3) along a Morton curve, which runs through a cube round them all."""
    least = points.min()
    span = max(points.max() - least, _SMALLEST_SPAN)
    x, y, z = ((points - least) * (_MORTON_MAX / span)).astype(np.intp).clip(0, _MORTON_MAX).T
    codes: BoundsIndices = _SPREAD_BITS[x] << 2 | _SPREAD_BITS[y] << 1 | _SPREAD_BITS[z]
    return codes


def _merge_by_key(keys: BoundsIndices, low: BoundsFloats, high: BoundsFloats) -> _KeyedBoxes:
    """For each distinct key, in rising order, the box round all boxes that have it. `low` and `high` are (boxes, 3)."""
    order = np.argsort(keys, kind="stable")
    sorted_keys = keys[order]
    starts = _run_starts(sorted_keys)
    return _KeyedBoxes(
        keys=sorted_keys[starts],
        low=np.minimum.reduceat(low.take(order, 0), starts),
        high=np.maximum.reduceat(high.take(order, 0), starts),
    )


def _run_starts(values: BoundsIndices) -> BoundsIndices:
    """The index at which each run of equal values starts. There must be at least one value."""
    starts_run = np.empty(len(values), bool)
    starts_run[0] = True
    starts_run[1:] = values[1:] != values[:-1]
    return np.flatnonzero(starts_run)
