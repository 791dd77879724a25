"""Exact measures of rings, and tests between them.

All coordinates are integers, and every test comes down to the sign of a cross product, so no rounding can make two
devices disagree. The methods are the textbook ones (O'Rourke, "Computational Geometry in C").

With y pointing down, the *inner side* of a direction is its right-hand side on the screen:

              outer side: turn(a, b, c) < 0
        a ------------------------------------> b
              inner side: turn(a, b, c) > 0

An outer ring runs clockwise and has a positive area, and a hole has a negative one. Areas are doubled, which keeps them
integers. Edge `i` of a ring is the one that ends at vertex `i`.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import assume_int32, device_function
from gpubake.kernels.sprite.layout import MeshView, Ring, ring_at


class RingBounds(NamedTuple):
    """The AABB of a ring's vertices."""

    left: int
    top: int
    right: int
    bottom: int


class MeshMeasure(NamedTuple):
    """The two figures by which meshes are compared: less area is better, and so are fewer triangles."""

    area: int  # doubled, without the holes
    triangle_count: int


@device_function
def cross(ax: int, ay: int, bx: int, by: int) -> int:
    """The cross product of the vectors a and b. It is positive when b points to the inner side of a."""
    return assume_int32(ax * by - ay * bx)


@device_function
def turn(ax: int, ay: int, bx: int, by: int, cx: int, cy: int) -> int:
    """The doubled area of the triangle abc. It is positive when c is on the inner side of the line from a to b."""
    return cross(bx - ax, by - ay, cx - ax, cy - ay)


@device_function
def index_before(index: int, count: int) -> int:
    """The index before this one in a circle of `count`."""
    return (index if index else count) - 1


@device_function
def index_after(index: int, count: int) -> int:
    """The index after this one in a circle of `count`."""
    return index + 1 if index + 1 < count else 0


@device_function
def ring_area(ring: Ring) -> int:
    """A ring's doubled area, by the shoelace formula. It is negative for a hole, and 0 for a ring without vertices."""
    area = 0
    previous = ring.size - 1
    for i in range(ring.size):
        area += cross(ring.x[previous], ring.y[previous], ring.x[i], ring.y[i])
        previous = i
    return area


@device_function
def ring_bounds(ring: Ring) -> RingBounds:
    """The AABB of a ring, which must have a vertex."""
    left = ring.x[0]
    top = ring.y[0]
    right = left
    bottom = top
    for i in range(1, ring.size):
        left = min(left, ring.x[i])
        right = max(right, ring.x[i])
        top = min(top, ring.y[i])
        bottom = max(bottom, ring.y[i])
    return RingBounds(left, top, right, bottom)


@device_function
def ring_triangles(vertex_count: int, area: int) -> int:
    """How many triangles a ring adds to a mesh: two fewer than its vertices, or two more if its area is negative."""
    return vertex_count + (2 if area < 0 else -2)


@device_function
def measure_mesh(mesh: MeshView) -> MeshMeasure:
    """A mesh's area, and the number of triangles that any triangulation of it has."""
    total_area = 0
    triangle_count = 0
    for index in range(mesh.ring_count[0]):
        ring = ring_at(mesh, index)
        area = ring_area(ring)
        total_area += area
        triangle_count += ring_triangles(ring.size, area)
    return MeshMeasure(total_area, triangle_count)


@device_function
def _encloses_point(ring: Ring, doubled_x: int, doubled_y: int) -> bool:
    """Whether a ring goes round a point that is not on it: whether a level ray from there crosses it an odd number of
    times. The point's coordinates are doubled, so that it can be the centre of a pixel."""
    is_inside = False
    ax = 2 * ring.x[ring.size - 1]
    ay = 2 * ring.y[ring.size - 1]
    for i in range(ring.size):
        bx = 2 * ring.x[i]
        by = 2 * ring.y[i]
        starts_below = ay > doubled_y
        ends_below = by > doubled_y
        if starts_below != ends_below:
            passes_to_the_right = (turn(ax, ay, bx, by, doubled_x, doubled_y) > 0) == ends_below
            is_inside ^= passes_to_the_right
        ax = bx
        ay = by
    return is_inside


@device_function
def encloses_pixel(ring: Ring, x: int, y: int) -> bool:
    """Whether a ring, of either direction, goes round the centre of a pixel. It must not pass through that centre."""
    return _encloses_point(ring, 2 * x + 1, 2 * y + 1)


@device_function
def encloses_ring(ring: Ring, other: Ring) -> bool:
    """Whether a ring, of either direction, goes round another. The answer means nothing if the two touch."""
    return _encloses_point(ring, 2 * other.x[0], 2 * other.y[0])


@device_function
def edge_touches(ring: Ring, edge: int, other: Ring, first_edge: int, end_edge: int) -> bool:
    """Whether an edge of `ring` shares a point with any edge of `other` from `first_edge` up to `end_edge`."""
    ax = ring.x[index_before(edge, ring.size)]
    ay = ring.y[index_before(edge, ring.size)]
    bx = ring.x[edge]
    by = ring.y[edge]
    for other_edge in range(first_edge, end_edge):
        cx = other.x[index_before(other_edge, other.size)]
        cy = other.y[index_before(other_edge, other.size)]
        dx = other.x[other_edge]
        dy = other.y[other_edge]

        # The segments ab and cd touch if their boxes do, and neither lies wholly on one side of the other.
        if max(cx, dx) < min(ax, bx) or max(ax, bx) < min(cx, dx):
            continue
        if max(cy, dy) < min(ay, by) or max(ay, by) < min(cy, dy):
            continue
        c_side = turn(ax, ay, bx, by, cx, cy)
        d_side = turn(ax, ay, bx, by, dx, dy)
        a_side = turn(cx, cy, dx, dy, ax, ay)
        b_side = turn(cx, cy, dx, dy, bx, by)
        if min(c_side, d_side) <= 0 <= max(c_side, d_side) and min(a_side, b_side) <= 0 <= max(a_side, b_side):
            return True
    return False


@device_function
def rings_touch(ring: Ring, other: Ring) -> bool:
    """Whether the edges of two rings share any point."""
    edge = 0
    while edge < ring.size and not edge_touches(ring, edge, other, 0, other.size):
        edge += 1
    return edge < ring.size
