"""Which corners, edges and vertices of a mesh belong together: labels, groups and connected components.

Everything here works on arrays of indices, and knows nothing of geometry. Triangle t has the corners 3t, 3t + 1 and
3t + 2. Each corner also stands for the edge that goes from it to the next corner of its triangle.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Uint32Pointer
from gpubake.geometry.distinct_rows import distinct_rows

IndexArray = NDArray[np.int32]


class RowLabels(NamedTuple):
    """A label for each row of a table, which equal rows share. Labels count from 0, in order of first use."""

    labels: IndexArray  # (rows,)
    first_rows: IndexArray  # (labels,)


class IndexGroups(NamedTuple):
    """Indices that are sorted into groups. Group g is `members[starts[g] : starts[g + 1]]`, in rising order."""

    starts: IndexArray  # (groups + 1,)
    members: IndexArray


def label_rows(*columns: NDArray[Any]) -> RowLabels:
    """Label the rows of the table that these 32-bit arrays make side by side. Each is (rows,) or (rows, n)."""
    # Rows are compared bit for bit, and adding 0 turns a float's -0 into 0.
    groups = distinct_rows(np.column_stack([(column + 0).view(np.uint32) for column in columns]))
    return RowLabels(groups.group_of_row.view(np.int32), groups.first_rows.view(np.int32))


@Loop
def _scatter_by_label(labels: Uint32Pointer, count: int, next_slots: Uint32Pointer, members: Uint32Pointer) -> int:
    """Put each index below `count` into the next free slot of its label's group: the last step of a counting sort.

    labels:     (count,).
    next_slots: (groups,), where each group starts in `members`. It is overwritten.
    members:    (count,), written.
    """
    for index in range(count):
        members[next_slots[labels[index]]] = index
        next_slots[labels[index]] += 1
    return 0


def group_by_label(labels: IndexArray) -> IndexGroups:
    """Group the indices of `labels` by label. Each number up to the greatest label gets a group, even if empty."""
    starts = np.cumsum(np.append(0, np.bincount(labels)), dtype=np.int32)
    members = np.empty(len(labels), np.int32)
    _scatter_by_label(labels, len(labels), starts.copy(), members)
    return IndexGroups(starts, members)


@Loop
def _unite_linked_nodes(
    starts: Uint32Pointer, ends: Uint32Pointer, link_count: int, parents: Uint32Pointer, node_count: int
) -> int:
    """Join the two nodes of each link, by Rem's union-find algorithm with splicing.

    starts, ends: (link_count,), the nodes of each link.
    parents:      (node_count,). It starts as each node's own index, and ends as the lowest node of its component.

    The invariant is that no node's parent is higher than the node itself.
    """
    for link in range(link_count):
        node = starts[link]
        other = ends[link]
        while parents[node] != parents[other]:
            # Hang the node with the higher parent under the lower parent, and go on from its old one.
            if parents[node] < parents[other]:
                node, other = other, node
            old_parent = parents[node]
            parents[node] = parents[other]
            node = old_parent

    # In rising order, each node's parent already points at the root.
    for node in range(node_count):
        parents[node] = parents[parents[node]]
    return 0


def connected_components(node_count: int, starts: IndexArray, ends: IndexArray) -> IndexArray:
    """For each node of a graph, the lowest node that it is connected with. Link i joins `starts[i]` and `ends[i]`."""
    parents = np.arange(node_count, dtype=np.int32)
    _unite_linked_nodes(starts, ends, len(starts), parents, node_count)
    return parents


def at_next_corner(corner_values: NDArray[Any]) -> NDArray[Any]:
    """For each corner, the value at the next corner of its triangle, from a (corners,) or (triangles, 3) array."""
    return corner_values.reshape(-1, 3)[:, [1, 2, 0]].ravel()


def next_corners(corners: IndexArray) -> IndexArray:
    """For each of some corners, the next corner of its triangle."""
    return np.where(corners % 3 == 2, corners - 2, corners + 1)


def split_groups(groups: IndexGroups) -> list[IndexArray]:
    """An array for each group."""
    return np.split(groups.members, groups.starts[1:-1])
