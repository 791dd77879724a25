"""Which corners, edges and vertices belong together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Uint32Pointer
from gpubake.geometry.distinct_rows import distinct_rows

IndexArray = NDArray[np.int32]


def kinds(*columns: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """For each row of 32-bit values the number of its kind, and for each kind its first row."""
    numbers, firsts = distinct_rows(np.column_stack([(column + 0).view(np.uint32) for column in columns]))  # -0 is 0
    return numbers.view(np.int32), firsts.view(np.int32)


@Loop
def _deal(groups: Uint32Pointer, count: int, places: Uint32Pointer, members: Uint32Pointer) -> int:
    for member in range(count):
        members[places[groups[member]]] = member
        places[groups[member]] += 1
    return 0


def sort_into(groups: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Where each group starts, with the last's end, and the members of all."""
    starts, members = np.cumsum(np.append(0, np.bincount(groups)), dtype=np.int32), np.empty(len(groups), np.int32)
    _deal(groups, len(groups), starts.copy(), members)
    return starts, members


@Loop
def _unite(ones: Uint32Pointer, others: Uint32Pointer, links: int, labels: Uint32Pointer, count: int) -> int:
    """`labels` starts as each member's own number. A parent is always the lower of two."""
    for link in range(links):
        one, other = ones[link], others[link]
        while labels[one] != labels[other]:  # Rem's algorithm
            if labels[one] < labels[other]:
                one, other = other, one
            above = labels[one]
            labels[one] = labels[other]
            one = above
    for member in range(count):
        labels[member] = labels[labels[member]]
    return 0


def components(count: int, ones: IndexArray, others: IndexArray) -> IndexArray:
    """For each of `count` members, the lowest that links connect it with."""
    labels = np.arange(count, dtype=np.int32)
    _unite(ones, others, len(ones), labels, count)
    return labels


def following(corners: NDArray[Any]) -> NDArray[Any]:
    """For each corner, what the next of its triangle has."""
    return corners.reshape(-1, 3)[:, [1, 2, 0]].ravel()


def rim_vertices(vertices: IndexArray) -> NDArray[np.int64]:
    """Those on an edge that does not have exactly two triangles. A triangle with a vertex twice does not count."""
    a, b, c = vertices.reshape(-1, 3).T
    ones = vertices.reshape(-1, 3)[(a != b) & (b != c) & (c != a)].ravel()
    others = following(ones)
    edges = np.minimum(ones, others).astype(np.int64) << 32 | np.maximum(ones, others)
    edges.sort()
    same = np.concatenate([[False], edges[1:] == edges[:-1], [False, False]])
    odd = edges[~same[:-2] & (~same[1:-1] | same[2:])] if len(edges) else edges
    return np.append(odd >> 32, odd & 0xFFFFFFFF)
