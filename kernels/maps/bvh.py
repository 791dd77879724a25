"""How a BVH lies in memory, and how kernels read it. A node has up to four children, and a leaf up to four triangles.

Both are stored four abreast, so that one float4 operation tests all four. A node is one 64-byte cache line of int32:

              child 0     child 1     child 2     child 3
    x       high | low  high | low  high | low  high | low     the AABBs: two int16 a word, in units of GRID_STEP
    y       high | low  high | low  high | low  high | low
    z       high | low  high | low  high | low  high | low
    links      link        link        link        link

*High* and *low* are the greatest and the least coordinate of a child. The unit of length is the diagonal of the high
mesh's AABB, and the origin is its centre.

A *link* is a node's index, or `~index` for a leaf, which is negative. Node 0 is a root and so nobody's child, which
leaves 0 free to mean "no child". Children fill their slots from the first.

A leaf is three cache lines, or twelve float4s. In all but the last, each component belongs to one triangle, a b c:

    0 to 2    x, y and z of the corner a
    3 to 5    x, y and z of (b - a) / size
    6 to 8    x, y and z of (c - a) / size
    9         size: the length of the longer of those two edges; 0 for a spare slot or a triangle without area
    10        the triangle's index in the mesh, as int32. A spare slot repeats the last triangle
    11        the leaf's own AABB: copies of the x, y and z words in its parent, and then a 0

Dividing the edges by the size makes the edge tests come out as lengths, so one tolerance suits triangles of any size.

The invariant is that an AABB, as it is read back, contains all AABBs below it, and its triangles with AABB_PADDING to
spare. The exact layout is gpubake's own.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import FloatPointer, IntPointer, as_floats, as_ints, device_function, pointer_at, prefetch
from gpubake.kernels.float4 import Float4, load
from gpubake.kernels.maps.vector_math import Float32, Vector

NODE_FLOATS = 16
NODE_LINKS = 12  # where a node's links start, in int32
NO_CHILD = 0
_CACHE_LINE_FLOATS = 16

GRID_STEP = 2.0**-15
"""The unit of a node's bounds. An int16 of these spans -1 to 1, and the high mesh lies within -0.5 to 0.5."""

AABB_PADDING = np.float32(2e-6)
"""The margin round every AABB. It exceeds the tolerance of a ray's edge tests, so a ray that hits a triangle enters
all the AABBs round it."""

LEAF_FLOATS = 48
LEAF_TRIANGLE_COUNT = 4

# The parts of a leaf, in float4s.
LEAF_CORNERS = 0
LEAF_FIRST_EDGES = 3
LEAF_SECOND_EDGES = 6
LEAF_SIZES = 9
LEAF_INDICES = 10
LEAF_AABB = 11

MAX_DEPTH = 31
"""The most levels of nodes. A ray's stack grows by up to three entries a level, and must fit in `dsl.LOCAL_WORDS`."""


class BVH(NamedTuple):
    """One or more hierarchies over the triangles of a mesh. Their roots are the first nodes."""

    nodes: Any  # (nodes, NODE_FLOATS) int32, held as float32 so that float4s can be loaded from it
    leaves: Any  # (leaves, LEAF_FLOATS) float32
    depth: int  # in levels of nodes


@device_function
def node_at(bvh: BVH, link: int) -> FloatPointer:
    """The node that a link names. The link must not be negative."""
    return pointer_at(bvh.nodes, NODE_FLOATS * link)


@device_function
def leaf_at(bvh: BVH, link: int) -> FloatPointer:
    """The leaf that a negative link names."""
    return pointer_at(bvh.leaves, LEAF_FLOATS * ~link)


@device_function
def prefetch_link(bvh: BVH, link: int) -> None:
    """Start to load a leaf's three cache lines, or a node's one. Asking for that thrice is cheaper than a branch."""
    is_node = link >= 0
    memory = node_at(bvh, link) if is_node else leaf_at(bvh, link)
    prefetch(memory)
    prefetch(pointer_at(memory, 0 if is_node else _CACHE_LINE_FLOATS))
    prefetch(pointer_at(memory, 0 if is_node else 2 * _CACHE_LINE_FLOATS))


@device_function
def child_link(node: FloatPointer, slot: int) -> int:
    """The link in a node's slot, 0 to 3, or NO_CHILD."""
    return as_ints(node)[NODE_LINKS + slot]


@device_function
def child_links(node: FloatPointer) -> tuple[int, int, int, int]:
    """The links in all four slots. Reading them between writes to a stack would make each wait for the write before."""
    return child_link(node, 0), child_link(node, 1), child_link(node, 2), child_link(node, 3)


@device_function
def leaf_vectors(leaf: FloatPointer, part: int) -> Vector:
    """A vector for each of a leaf's triangles, as float4s: its LEAF_CORNERS, LEAF_FIRST_EDGES or LEAF_SECOND_EDGES."""
    return load(leaf, part), load(leaf, part + 1), load(leaf, part + 2)


@device_function
def leaf_sizes(leaf: FloatPointer) -> Float4:
    """What the edges of each of a leaf's triangles were divided by, or 0 for a triangle that no ray can hit."""
    return load(leaf, LEAF_SIZES)


@device_function
def leaf_triangle(leaf: FloatPointer, slot: int) -> int:
    """The mesh's index of the triangle in a leaf's slot, 0 to 3."""
    return as_ints(leaf)[4 * LEAF_INDICES + slot] + 0  # adding 0 makes Numba widen it to int64


@device_function
def filled_slot_count(leaf: FloatPointer) -> int:
    """How many triangles a leaf has. Its spare slots follow them."""
    count = 1
    while count < LEAF_TRIANGLE_COUNT and leaf_triangle(leaf, count) != leaf_triangle(leaf, count - 1):
        count += 1
    return count


# The stack of a traversal by one ray or point. An entry is one int64 word: a float32 distance, and an int32 link.


def stack_words(depth: int) -> int:
    """How many entries a stack needs for a BVH of this depth. Each level takes one off, and puts up to four on."""
    return 3 * depth + 1


@device_function
def set_stack_entry(stack: IntPointer, index: int, distance: Float32, link: int) -> None:
    """Write an entry: a node or leaf that is still to be visited, and a lower bound of the distance to its content."""
    as_floats(stack)[2 * index] = distance
    as_ints(stack)[2 * index + 1] = link


@device_function
def stack_distance(stack: IntPointer, index: int) -> Float32:
    """The distance in a stack's entry."""
    return as_floats(stack)[2 * index]


@device_function
def stack_link(stack: IntPointer, index: int) -> int:
    """The link in a stack's entry."""
    return as_ints(stack)[2 * index + 1] + 0  # adding 0 makes Numba widen it to int64
