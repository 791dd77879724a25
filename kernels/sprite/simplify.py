r"""Two ways to give an outline fewer points before a ring is fitted to it.

An *outline* is a closed polygon with the pixels to cover on its inner (right-hand) side. A *dent* is a point at which
it is concave. Dropping a dent adds a triangle to the inner side:

        a         c            a ------- c
         \       /     -->       # # # #
        # \     / #              # # # #
        # #  b  # #              # # # #

Both functions only ever add area in this way, so a ring round the simpler outline also goes round the original. They
work in place on the points' integer coordinates, `x` and `y`, and one lane calls them. Filling dents is the stack pass
of Graham's scan (1972), with a limit on the area of each step. The convex hull is found by gift wrapping (Jarvis,
1973).

`turn(a, b, c)` is twice the area of the triangle abc, and is positive if c is on the inner side of the line from a to
b. A `tolerance` is such a doubled area, in square pixels.
"""

from gpubake.kernels.dsl import IntPointer, device_function
from gpubake.kernels.sprite.geometry import turn


@device_function
def _is_small_dent(x: IntPointer, y: IntPointer, before: int, point: int, after: int, tolerance: int) -> bool:
    """Whether a point is straight or concave between two others, and dropping it adds at most `tolerance`."""
    return -tolerance <= turn(x[before], y[before], x[point], y[point], x[after], y[after]) <= 0


@device_function
def fill_dents(x: IntPointer, y: IntPointer, point_count: int, tolerance: int) -> int:
    """Drop each dent that adds at most `tolerance` of doubled area, until none is left. Returns the new point count."""
    end = 0  # the points before this index are those kept so far
    for point in range(point_count):
        while end > 1 and _is_small_dent(x, y, end - 2, end - 1, point, tolerance):
            end -= 1
        x[end] = x[point]
        y[end] = y[point]
        end += 1

    # That pass has not looked at the place where the last point joins the first.
    first = 0
    while end - first > 3:
        last = end - 1
        if _is_small_dent(x, y, last - 1, last, first, tolerance):
            end -= 1
        elif _is_small_dent(x, y, last, first, first + 1, tolerance):
            first += 1
        else:
            break

    for point in range(first, end):
        x[point - first] = x[point]
        y[point - first] = y[point]
    return end - first


@device_function
def _next_hull_point(x: IntPointer, y: IntPointer, point_count: int, current: int) -> int:
    """The point that is farthest to the outer side as seen from a point of the hull; of several, the most distant."""
    best = current
    for point in range(point_count):
        side = turn(x[current], y[current], x[best], y[best], x[point], y[point])
        distance = abs(x[point] - x[current]) + abs(y[point] - y[current])
        best_distance = abs(x[best] - x[current]) + abs(y[best] - y[current])
        if side < 0 or (side == 0 and distance > best_distance):
            best = point
    return best


@device_function
def replace_with_hull(x: IntPointer, y: IntPointer, point_count: int) -> int:
    """Replace an outline by its convex hull. Returns the new point count. The arrays need room for twice the points."""
    top_left = 0
    for point in range(point_count):
        if y[point] < y[top_left] or (y[point] == y[top_left] and x[point] < x[top_left]):
            top_left = point

    # The hull is collected after the outline's points. An outline can visit a place twice, so compare places.
    current = top_left
    hull_size = 0
    while hull_size == 0 or x[current] != x[top_left] or y[current] != y[top_left]:
        x[point_count + hull_size] = x[current]
        y[point_count + hull_size] = y[current]
        hull_size += 1
        current = _next_hull_point(x, y, point_count, current)

    for point in range(hull_size):
        x[point] = x[point_count + point]
        y[point] = y[point_count + point]
    return hull_size
