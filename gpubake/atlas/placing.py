"""Places footprints on one page: each in turn at the topmost, and then leftmost, position where it is found to fit.

Rectangles and meshes are placed alike, to the pixel, so a small picture also finds the hole in a large one. The page is
kept as a sorted list of *gaps* for each row, which are its runs of free pixels. To try a footprint at some height, it
starts at the left. Whenever one of its spans is not inside a gap, it leaps right until that span is. It fits once all
spans agree. Nearly all heights fail at the first span, since each row also knows the length of its longest gap.

On a large page, searching from the top every time would take time in the square of its area. So a footprint starts a
little above its *guide*, the last one of about its size, which has found no room higher up.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.atlas.footprints import Footprint
from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint32Pointer

UNPLACED = -1
"""The x and y of a footprint that has found no room."""

# A span is `row << 32 | first column << 16 | length`, and a gap is `first column << 16 | end column`.
_ROW_SHIFT = 32
_COLUMN_SHIFT = 16
_FIELD_MASK = 0xFFFF

# Numba widens a uint32 to a uint64, and makes a float of a variable that is given both that and an int64.
_signed: Any = np.int64

_NO_GUIDE = -1
# On TLA's art, interlocked in pages of 4096, 4 million pixels take 3.6 s and 1 million 1.4 s, for 0.3% more area.
_LOOK_BACK_PIXELS = 2 << 20
_SIZE_CLASS_BITS = 3  # sizes are alike if they agree in so many leading bits


def _size_class(size: int) -> int:
    dropped_bits = max(size.bit_length() - _SIZE_CLASS_BITS, 0)
    return size >> dropped_bits << dropped_bits


def _find_guides(footprints: Sequence[Footprint]) -> NDArray[np.int64]:
    """For each footprint, the index of the last one before it of about the same size, or `_NO_GUIDE`."""
    guides = []
    last_by_class: dict[tuple[int, int, int], int] = {}
    for index, footprint in enumerate(footprints):
        size_class = (_size_class(footprint.width), _size_class(footprint.height), _size_class(footprint.area))
        guides.append(last_by_class.get(size_class, _NO_GUIDE))
        last_by_class[size_class] = index
    return np.array(guides, np.int64)


class FootprintQueue:
    """Footprints in the order in which they are placed, as flat arrays. It can be placed on pages of many sizes."""

    def __init__(self, footprints: Sequence[Footprint]) -> None:
        self.sizes = np.array([(footprint.width, footprint.height) for footprint in footprints], np.int64)  # (count, 2)
        self._spans = np.concatenate([footprint.spans for footprint in footprints])
        self._guides = _find_guides(footprints)
        # Equal rectangles are one object.
        self._equals_guide = np.array(
            [
                guide != _NO_GUIDE and footprints[guide] is own
                for guide, own in zip(self._guides.tolist(), footprints, strict=True)
            ]
        )
        self._span_starts = np.cumsum([0, *(len(footprint.spans) for footprint in footprints)], dtype=np.int64)

    def place(self, width: int, height: int) -> NDArray[np.int64]:
        """The (count, 2) x and y of each footprint on an empty page of this size, or `UNPLACED`."""
        # Each span that is placed adds one gap at most, and two gaps have at least the shortest span between them.
        shortest_span = int((self._spans & _FIELD_MASK).min())
        row_capacity = (width // (shortest_span + 1) + 2) | 1  # odd, or the rows would crowd a few lines of the cache
        gaps = np.empty((height, row_capacity), np.uint32)
        gaps[:, 0] = width
        gap_counts = np.ones(height, np.uint32)
        longest_gaps = np.full(height, width, np.uint32)
        look_backs = np.where(self._equals_guide, 0, _LOOK_BACK_PIXELS // width).astype(np.int64)
        positions = np.full(self.sizes.shape, UNPLACED, np.int64)
        _place_footprints(
            self.sizes, len(self.sizes), self._spans, self._span_starts, self._guides, look_backs, width, height,
            gaps, row_capacity, gap_counts, longest_gaps, positions,
        )  # fmt: skip
        return positions


@Loop
def _place_footprints(
    sizes: Int64Pointer,
    count: int,
    spans: Int64Pointer,
    span_starts: Int64Pointer,
    guides: Int64Pointer,
    look_backs: Int64Pointer,
    page_width: int,
    page_height: int,
    gaps: Uint32Pointer,
    row_capacity: int,
    gap_counts: Uint32Pointer,
    longest_gaps: Uint32Pointer,
    positions: Int64Pointer,
) -> int:
    """Place `count` footprints in order, and write the x and y of each that fits to `positions`. Returns 0.

    sizes:       (count, 2), the width and height of each.
    span_starts: (count + 1,), where the spans of each start in `spans`.
    guides:      (count,), an earlier footprint or `_NO_GUIDE`. The search starts `look_backs` rows above its guide.
    gaps:        (page_height, row_capacity). A row has `gap_counts[row]`, and the longest is `longest_gaps[row]`.

    The inner functions are compiled inline.
    """

    def first_gap_reaching(row: int, column: int) -> int:
        """The index in `gaps` of a row's first gap that ends at or after `column`, or else of the row's end."""
        low = row * row_capacity
        high = low + _signed(gap_counts[row])
        while low < high:
            middle = (low + high) >> 1
            if gaps[middle] & _FIELD_MASK < column:
                low = middle + 1
            else:
                high = middle
        return low

    def next_room(row: int, column: int, length: int) -> int:
        """The first column from `column` on at which a row has `length` free pixels, or else the page's width."""
        found = page_width
        if longest_gaps[row] >= length:
            for index in range(first_gap_reaching(row, column + length), row * row_capacity + _signed(gap_counts[row])):
                start = _signed(gaps[index]) >> _COLUMN_SHIFT
                if (_signed(gaps[index]) & _FIELD_MASK) - start >= length:
                    found = max(start, column)
                    break
        return found

    def occupy(row: int, start: int, end: int) -> None:
        """Take the pixels from `start` up to `end` out of the gap that holds them."""
        index = first_gap_reaching(row, end)
        row_end = row * row_capacity + _signed(gap_counts[row])
        gap_start = _signed(gaps[index]) >> _COLUMN_SHIFT
        gap_end = _signed(gaps[index]) & _FIELD_MASK
        if gap_start < start and end < gap_end:
            for later in range(row_end, index + 1, -1):
                gaps[later] = gaps[later - 1]
            gaps[index] = gap_start << _COLUMN_SHIFT | start
            gaps[index + 1] = end << _COLUMN_SHIFT | gap_end
            row_end += 1
        elif gap_start < start:
            gaps[index] = gap_start << _COLUMN_SHIFT | start
        elif end < gap_end:
            gaps[index] = end << _COLUMN_SHIFT | gap_end
        else:
            row_end -= 1
            for later in range(index, row_end):
                gaps[later] = gaps[later + 1]
        gap_counts[row] = row_end - row * row_capacity

        if gap_end - gap_start == longest_gaps[row]:
            longest = 0
            for other in range(row * row_capacity, row_end):
                longest = max(longest, (_signed(gaps[other]) & _FIELD_MASK) - (_signed(gaps[other]) >> _COLUMN_SHIFT))
            longest_gaps[row] = longest

    def scattering_stride(span_count: int) -> int:
        """A step that visits every span once, each far from the last few. Neighbours would mostly say the same."""
        stride = span_count * 38 // 100  # the golden section
        divisor = 0
        while divisor != 1:
            stride += 1
            divisor = span_count
            remainder = stride
            while remainder:
                divisor, remainder = remainder, divisor % remainder
        return stride

    for footprint in range(count):
        first_span = span_starts[footprint]
        span_count = span_starts[footprint + 1] - first_span
        stride = scattering_stride(span_count)
        last_x = page_width - sizes[2 * footprint]
        cursor = 0  # stays at the span that has failed last, which is the likeliest to fail one row lower too
        last_y = page_height - sizes[2 * footprint + 1]
        first_y = 0
        if guides[footprint] != _NO_GUIDE:
            guide_y = positions[2 * guides[footprint] + 1]
            first_y = max((last_y if guide_y == UNPLACED else guide_y) - look_backs[footprint], 0)
        for y in range(first_y, last_y + 1):
            x = 0
            agreed_count = 0
            while agreed_count < span_count:
                span = spans[first_span + cursor]
                column = span >> _COLUMN_SHIFT & _FIELD_MASK
                next_x = next_room(y + (span >> _ROW_SHIFT), x + column, span & _FIELD_MASK) - column
                if next_x > last_x:
                    break
                agreed_count = agreed_count + 1 if next_x == x else 1
                x = next_x
                cursor += stride
                if cursor >= span_count:
                    cursor -= span_count

            if agreed_count == span_count:
                positions[2 * footprint] = x
                positions[2 * footprint + 1] = y
                for index in range(first_span, first_span + span_count):
                    start = x + (spans[index] >> _COLUMN_SHIFT & _FIELD_MASK)
                    occupy(y + (spans[index] >> _ROW_SHIFT), start, start + (spans[index] & _FIELD_MASK))
                break
    return 0
