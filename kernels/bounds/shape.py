"""Arranges skinned vertices for the kernel: neighbours side by side, under three sizes of boxes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.bounds.layout import FAN, SLACK

BoundsFloats = NDArray[np.float32]
VertexIndices = NDArray[np.intp]

_SPREAD = np.sum([(np.arange(1024) >> bit & 1) << 3 * bit for bit in range(10)], axis=0)  # for Morton's order
_CORNERS = (np.arange(8)[:, None] >> np.arange(3) & 1).astype(bool)


class Influences(NamedTuple):
    """Sorted by vertex, each vertex's heaviest first. A vertex's weights add up to 1."""

    vertices: VertexIndices  # counted from 0, without gaps
    nodes: VertexIndices
    points: BoundsFloats  # (influences, 3): the vertex, in the node's space
    weights: BoundsFloats


class BoundsShape(NamedTuple):
    """As in `layout.Batch`."""

    head: VertexIndices  # all its integers but the nodes
    nodes: VertexIndices
    entries: BoundsFloats


def _starts(keys: VertexIndices) -> VertexIndices:
    """Of each run of equal keys."""
    changes = np.empty(len(keys), bool)
    changes[0], changes[1:] = True, keys[1:] != keys[:-1]
    return np.flatnonzero(changes)


def _merge(
    keys: VertexIndices, low: BoundsFloats, high: BoundsFloats
) -> tuple[VertexIndices, BoundsFloats, BoundsFloats]:
    """One box for each key, in the keys' order."""
    order = np.argsort(keys, kind="stable")
    starts = _starts(keys := keys[order])
    return (
        keys[starts],
        np.minimum.reduceat(low.take(order, 0), starts),
        np.maximum.reduceat(high.take(order, 0), starts),
    )


def rigid(nodes: VertexIndices, points: BoundsFloats) -> Influences:
    return Influences(np.arange(len(nodes)), nodes, points, np.ones(len(nodes), np.float32))


def corners(low: BoundsFloats, high: BoundsFloats) -> BoundsFloats:
    """Eight rows for each box."""
    return np.where(_CORNERS, high.reshape(-1, 1, 3), low.reshape(-1, 1, 3)).reshape(-1, 3)


def envelopes(influences: Influences, slots: VertexIndices) -> Influences:
    """The corners of a box for each skin slot. In any pose, the box round them holds all of the vertices."""
    width = int(influences.nodes.max()) + 1
    keys, low, high = _merge(slots * width + influences.nodes, influences.points, influences.points)
    slack = np.maximum(abs(low), abs(high)) * (SLACK / 10)  # against rounding
    return rigid(np.repeat(keys % width, 8), corners(low - slack, high + slack))


def _neighbourly_order(nodes: VertexIndices, points: BoundsFloats) -> VertexIndices:
    least = points.min()
    x, y, z = ((points - least) * (1023 / max(points.max() - least, 1e-20))).astype(np.intp).clip(0, 1023).T
    order: VertexIndices = np.argsort(nodes << 30 | _SPREAD[x] << 2 | _SPREAD[y] << 1 | _SPREAD[z], kind="stable")
    return order


def _vertex_entries(points: BoundsFloats, weights: BoundsFloats) -> BoundsFloats:
    entries = np.repeat(weights[:, None], 6, axis=1)
    entries[:, :3] *= points
    return entries


def make_plain_shape(influences: Influences) -> BoundsShape:
    """Without boxes, which would not pay for a single sample."""
    vertices, nodes, points, weights = influences
    head = np.concatenate([[vertices[-1] + 1, 0], _starts(vertices), [len(vertices)]])
    return BoundsShape(head, nodes, _vertex_entries(points, weights).ravel())


def make_shape(influences: Influences) -> BoundsShape:
    heaviest = _starts(influences.vertices)
    count, width = len(heaviest), int(influences.nodes.max()) + 1
    places = np.empty(count, np.intp)
    places[_neighbourly_order(influences.nodes[heaviest], influences.points.take(heaviest, 0))] = np.arange(count)
    order = np.argsort(cells := places[influences.vertices], kind="stable")
    cells, nodes, weights = cells[order], influences.nodes[order], influences.weights[order]
    low = high = influences.points.take(order, 0)
    levels = [(cells, nodes, _vertex_entries(low, weights))]
    for _ in range(3):
        keys, low, high = _merge(cells // FAN * width + nodes, low, high)
        cells, nodes = np.divmod(keys, width)
        half = (high - low) / 2 + np.maximum(abs(low), abs(high)) * SLACK
        levels.append((cells + levels[-1][0][-1] + 1, nodes, np.concatenate([(low + high) / 2, half], axis=1)))
    cells, nodes, entries = map(np.concatenate, zip(*levels, strict=True))
    return BoundsShape(np.concatenate([[count, 1], _starts(cells), [len(cells)]]), nodes, entries.ravel())
