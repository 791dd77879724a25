r"""The exact test of one edge of a ring against the mask, which is the bitmap of the pixels that a mesh must cover.

If no edge passes through a pixel of the mask, each such pixel is wholly inside the ring or wholly outside. Those inside
can then be counted edge by edge, as the shoelace formula does for area (Green's theorem). An edge counts the mask's
pixels between itself and a fixed column on the left: positively if it runs down, and negatively if it runs up.

        |          +------>+
        | # #     /  # # #  \        The right edge runs down, and counts 2 + 7.
        |        /  # # # #  \       The left edge runs up, and counts -2.
        |       +<------------+      So the ring has 7 pixels of the mask inside it.

Edges need nothing from one another, so each lane can take its own.
"""

from typing import NamedTuple

from gpubake.kernels.dsl import assume_int32, device_function, pointer_at, popcount
from gpubake.kernels.sprite.geometry import edge_touches, index_after, index_before, turn
from gpubake.kernels.sprite.layout import FrameView, Ring


class EdgeCheck(NamedTuple):
    """What `check_edge` has found."""

    is_sound: bool
    pixel_count: int  # the edge's signed term in the count of the mask's pixels inside its ring; 0 if it is not sound


@device_function
def _count_mask_pixels(frame: FrameView, y: int, left: int, right: int) -> int:
    """Count the mask's pixels in row `y`, from column `left` up to `right`. The columns may be outside the frame.

    A row of the mask has 32 pixels in each word, the leftmost in the lowest bit.
    """
    x = max(assume_int32(left), 0)
    end = min(assume_int32(right), assume_int32(frame.width))
    row = pointer_at(frame.mask, y * frame.row_words)
    count = 0
    while x < end:
        first_bit = x & 31
        bit_count = min(end - x, 32 - first_bit)
        wanted_bits = (1 << bit_count) - 1
        count += popcount((row[x >> 5] >> first_bit) & wanted_bits)
        x = assume_int32(x + bit_count)
    return count


@device_function
def _scan_rows(frame: FrameView, top_x: int, top_y: int, bottom_x: int, bottom_y: int, left_column: int) -> EdgeCheck:
    """Check that a segment passes through no pixel of the mask, and count those between `left_column` and it."""
    first_row = max(top_y, 0)
    end_row = min(bottom_y, frame.height)
    if first_row >= end_row:
        return EdgeCheck(True, 0)

    # The segment enters a row at `x + remainder / rise`. That is stepped without division, as in Bresenham's line.
    rise = assume_int32(bottom_y - top_y)
    x_step, remainder_step = divmod(assume_int32(bottom_x - top_x), rise)
    x, remainder = divmod(assume_int32((bottom_x - top_x) * (first_row - top_y)), rise)
    x += top_x

    pixel_count = 0
    for y in range(first_row, end_row):
        entry_floor = x
        entry_ceiling = x + (remainder > 0)
        carry = int(remainder + remainder_step >= rise)
        x = assume_int32(x + x_step + carry)
        remainder = assume_int32(remainder + remainder_step - carry * rise)

        first_crossed = min(entry_floor, x)
        end_crossed = max(entry_ceiling, x + (remainder > 0))
        if _count_mask_pixels(frame, y, first_crossed, end_crossed):
            return EdgeCheck(False, 0)
        pixel_count += _count_mask_pixels(frame, y, left_column, first_crossed)
    return EdgeCheck(True, pixel_count)


@device_function
def check_edge(frame: FrameView, ring: Ring, edge: int, left_column: int) -> EdgeCheck:
    """Test the edge of a ring that ends at vertex `edge`, and count the mask's pixels between `left_column` and it.

    An edge is *sound* if the ring turns at its end, it touches no later edge but its neighbours, and it passes through
    no pixel of the mask. If all edges are sound and `left_column` is not right of any vertex, their counts add up to
    the mask's pixels inside the ring, negated for a hole.
    """
    previous = index_before(edge, ring.size)
    following = index_after(edge, ring.size)
    ax = ring.x[previous]
    ay = ring.y[previous]
    bx = ring.x[edge]
    by = ring.y[edge]
    if turn(ax, ay, bx, by, ring.x[following], ring.y[following]) == 0:
        return EdgeCheck(False, 0)

    end_edge = ring.size if edge else ring.size - 1  # the last edge is a neighbour of edge 0
    if edge_touches(ring, edge, ring, edge + 2, end_edge):
        return EdgeCheck(False, 0)

    sign = 1
    if by < ay:
        ax, bx = bx, ax
        ay, by = by, ay
        sign = -1
    scan = _scan_rows(frame, ax, ay, bx, by, left_column)
    return EdgeCheck(scan.is_sound, sign * scan.pixel_count)
