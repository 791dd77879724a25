"""Exact integer predicates on rings."""

from gpubake.kernels.dsl import assume_int32, device_function, pointer_at, popcount
from gpubake.kernels.sprite.layout import FrameView, MeshView, Ring, ring_at


@device_function
def cross(ax: int, ay: int, bx: int, by: int) -> int:
    """Positive when the vector b points to the inner side of the vector a."""
    return assume_int32(ax * by - ay * bx)


@device_function
def turn(ax: int, ay: int, bx: int, by: int, cx: int, cy: int) -> int:
    """Twice the area of the triangle: positive when c is on the inner side of the line from a to b."""
    return cross(bx - ax, by - ay, cx - ax, cy - ay)


@device_function
def ring_area(ring: Ring) -> int:
    area, last = 0, ring.size - 1
    for i in range(ring.size):
        area += cross(ring.x[last], ring.y[last], ring.x[i], ring.y[i])
        last = i
    return area


@device_function
def ring_bounds(ring: Ring) -> tuple[int, int, int, int]:
    left, top, right, bottom = ring.x[0], ring.y[0], ring.x[0], ring.y[0]
    for i in range(1, ring.size):
        left, right = min(left, ring.x[i]), max(right, ring.x[i])
        top, bottom = min(top, ring.y[i]), max(bottom, ring.y[i])
    return left, top, right, bottom


@device_function
def measure(mesh: MeshView, rings: int) -> tuple[int, int]:
    """The area and the triangles of a mesh's first `rings` rings. A hole takes two more than its vertices."""
    area = triangles = 0
    for index in range(rings):
        ring = ring_at(mesh, index)
        signed = ring_area(ring)
        area += signed
        triangles += ring.size + (2 if signed < 0 else -2)
    return area, triangles


@device_function
def encloses(ring: Ring, x: int, y: int) -> bool:
    """Whether the ring goes round a point that is not on it. The point is in half pixels."""
    inside, ax, ay = False, 2 * ring.x[ring.size - 1], 2 * ring.y[ring.size - 1]
    for i in range(ring.size):
        bx, by = 2 * ring.x[i], 2 * ring.y[i]
        if (ay > y) != (by > y):
            inside ^= (turn(ax, ay, bx, by, x, y) > 0) == (by > y)
        ax, ay = bx, by
    return inside


@device_function
def holds(ring: Ring, other: Ring) -> bool:
    """Whether the ring goes round another, which it does not touch."""
    return encloses(ring, 2 * other.x[0], 2 * other.y[0])


@device_function
def edge_touches(ring: Ring, edge: int, other: Ring, first: int, last: int) -> bool:
    """Whether an edge shares a point with `other`'s edges from `first` up to `last`. Edge `i` ends at vertex `i`."""
    before = (edge if edge else ring.size) - 1
    ax, ay, bx, by = ring.x[before], ring.y[before], ring.x[edge], ring.y[edge]
    for i in range(first, last):
        before = (i if i else other.size) - 1
        cx, cy, dx, dy = other.x[before], other.y[before], other.x[i], other.y[i]
        if max(cx, dx) < min(ax, bx) or max(ax, bx) < min(cx, dx):
            continue
        if max(cy, dy) < min(ay, by) or max(ay, by) < min(cy, dy):
            continue
        c, d = turn(ax, ay, bx, by, cx, cy), turn(ax, ay, bx, by, dx, dy)
        a, b = turn(cx, cy, dx, dy, ax, ay), turn(cx, cy, dx, dy, bx, by)
        if min(c, d) <= 0 <= max(c, d) and min(a, b) <= 0 <= max(a, b):
            return True
    return False


@device_function
def rings_touch(ring: Ring, other: Ring) -> bool:
    edge = 0
    while edge < ring.size and not edge_touches(ring, edge, other, 0, other.size):
        edge += 1
    return edge < ring.size


@device_function
def _cells_between(frame: FrameView, y: int, left: int, right: int) -> int:
    """How many guarded cells row `y` has from `left` up to `right`."""
    left, right = max(assume_int32(left), 0), min(assume_int32(right), assume_int32(frame.width))
    row = pointer_at(frame.guard, y * frame.words)
    cells = 0
    while left < right:
        span = min(right - left, 32 - (left & 31))
        cells += popcount(row[left >> 5] >> (left & 31) & (1 << span) - 1)
        left = assume_int32(left + span)
    return cells


@device_function
def sweep_edge(frame: FrameView, ring: Ring, edge: int, origin: int) -> tuple[bool, int]:
    """Whether an edge is sound, and the guarded cells between it and the column `origin`, signed by its direction.

    A sound edge passes through no guarded cell, turns at its end, and touches no later edge but its neighbours. When
    all are sound, the counts add up to the cells inside the ring (Green's theorem).
    """
    before, after = (edge if edge else ring.size) - 1, edge + 1 if edge + 1 < ring.size else 0
    ax, ay, bx, by = ring.x[before], ring.y[before], ring.x[edge], ring.y[edge]
    if turn(ax, ay, bx, by, ring.x[after], ring.y[after]) == 0:
        return False, 0
    if edge_touches(ring, edge, ring, edge + 2, ring.size if edge else ring.size - 1):
        return False, 0
    sign = 1
    if by < ay:
        ax, ay, bx, by, sign = bx, by, ax, ay, -1
    first_row, end_row = max(ay, 0), min(by, frame.height)
    if first_row >= end_row:
        return True, 0

    # Where the edge enters each row is `whole + part / rise`, which is stepped as in Bresenham's line.
    rise = assume_int32(by - ay)
    whole_step, part_step = divmod(assume_int32(bx - ax), rise)
    whole, part = divmod(assume_int32((bx - ax) * (first_row - ay)), rise)
    whole += ax
    cells = 0
    for y in range(first_row, end_row):
        top_floor, top_ceiling = whole, whole + (part > 0)
        carry = int(part + part_step >= rise)
        whole = assume_int32(whole + whole_step + carry)
        part = assume_int32(part + part_step - carry * rise)
        left, right = min(top_floor, whole), max(top_ceiling, whole + (part > 0))
        if _cells_between(frame, y, left, right):
            return False, 0
        cells += _cells_between(frame, y, origin, left)
    return True, sign * cells
