"""Counts the visible pixels of frames, and their components, for the report.

A *component* is a set of visible pixels that hang together by their edges; a shared corner is not enough. They are
counted by the usual run-based labelling. A *run* is a stretch of visible pixels in one row. Each run starts as a
component of its own, and a union-find forest joins it to every run that it touches in the row above:

    0 0 . . 1 1 . 2      row 0 has the runs 0, 1 and 2
    . 3 3 3 3 . . .      run 3 touches 0 and 1, which makes two joins
    . . . . . 4 . .      run 4 meets 3 only at a corner

Only runs of different components are joined, so the components number the runs minus the joins: here 5 - 2 = 3.
"""

from array import array
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer, Uint32Pointer, Uint32Pointers
from gpubake.cpu_fallback.machine_code import address_of
from gpubake.formats.sprite import Pixels

_SPARE_EDGES = 2  # a row needs so many more cells for its edges than it has pixels, at most
_ALPHA_SHIFT = 24  # alpha is the highest byte of a pixel
_GROUP_PIXELS = 32  # as many as a word of the bitmap has bits
_STRETCH_PIXELS = 4096

# Multiplying eight bytes that are each 0 or 1 by this number gives, in bits 56 to 63, a bit for each.
_GATHER_BITS = 0x0102_0408_1020_4080

# Multiplying a power of two by this number gives, in bits 27 to 31, a pattern that tells which power it was.
_DE_BRUIJN = 0x077CB531
_EXPONENT_BY_PATTERN = bytes(sorted(range(32), key=lambda exponent: (_DE_BRUIJN << exponent >> 27) & 31))


class VisibleCounts(NamedTuple):
    """What is visible of some frames. Each list has a number for each frame."""

    pixel_counts: list[int]
    component_counts: list[int]


def count_visible_pixels(frames: Sequence[Pixels], threshold: int) -> VisibleCounts:
    """For each frame, count the pixels whose alpha is above `threshold`, and the components of those.

    A frame is a contiguous (height, width, 4) array of uint8 RGBA.
    """
    if not frames:
        return VisibleCounts([], [])
    heights, widths, _ = zip(*[frame.shape for frame in frames], strict=True)
    edges = np.empty(2 * (max(widths) + _SPARE_EDGES), np.uint32)
    most_pixels = max(map(mul, heights, widths))
    parents = np.empty((most_pixels + max(heights)) // 2, np.uint32)  # every other pixel of each row
    bitmap = np.zeros(most_pixels // _GROUP_PIXELS + 2, np.uint32)
    addresses = array("q", map(address_of, frames))
    sizes = (array("q", heights), array("q", widths))
    pixel_counts = array("q", [0]) * len(frames)
    component_counts = array("q", [0]) * len(frames)
    flags = bytearray(_STRETCH_PIXELS)
    scratch = (flags, flags, bitmap, edges, parents)
    _count_visible(
        addresses, *sizes, len(frames), threshold, _EXPONENT_BY_PATTERN, *scratch, pixel_counts, component_counts
    )
    return VisibleCounts(pixel_counts.tolist(), component_counts.tolist())


@Loop
def _count_visible(
    frames: Uint32Pointers,
    heights: Int64Pointer,
    widths: Int64Pointer,
    frame_count: int,
    threshold: int,
    exponents: Uint8Pointer,
    flags: Uint8Pointer,
    flags_by_eight: Int64Pointer,
    bitmap: Uint32Pointer,
    edges: Uint32Pointer,
    parents: Uint32Pointer,
    pixel_counts_out: Int64Pointer,
    component_counts_out: Int64Pointer,
) -> int:
    """Count the visible pixels and the components of each frame, which is (height, width, 4) uint8.

    exponents: `_EXPONENT_BY_PATTERN`.
    flags:     (`_STRETCH_PIXELS`,) uint8, all 0 or 1. Scratch: whether each pixel of a stretch is visible.
               `flags_by_eight` is the same memory.
    bitmap:    (pixels // 32 + 2,) uint32. Scratch: a bit for each pixel in reading order, set if it is visible.
    edges:     (2, width + `_SPARE_EDGES`) uint32. Scratch: for two rows, the x at which each run starts and the x just
               after its end. The rows of the frame take the two halves in turn.
    parents:   (runs,) uint32. Scratch: the forest. Runs are numbered in reading order, and a root is its own parent.

    The inner functions are compiled inline.
    """

    def fill_bitmap(pixels: Uint32Pointer, pixel_count: int) -> None:
        """It ignores the rows, which are often too short for vector instructions, and takes a stretch at a time."""
        last_invisible = np.uint32(((threshold + 1) << _ALPHA_SHIFT) - 1)  # without the cast, 64 bits would be compared
        for first_pixel in range(0, pixel_count, _STRETCH_PIXELS):
            stretch_size = min(pixel_count - first_pixel, _STRETCH_PIXELS)
            for pixel in range(stretch_size):
                flags[pixel] = pixels[first_pixel + pixel] > last_invisible

            for word in range((stretch_size + _GROUP_PIXELS - 1) // _GROUP_PIXELS):
                bits = 0
                for byte in range(4):
                    bits |= ((flags_by_eight[4 * word + byte] * _GATHER_BITS >> 56) & 0xFF) << 8 * byte
                bitmap[first_pixel // _GROUP_PIXELS + word] = bits

    def find_runs(first_pixel: int, width: int, first_edge: int) -> int:
        """Write the edges of a row's runs from `edges[first_edge]` on, and return the number of runs."""
        edge_count = 0
        was_visible = 0
        for group_x in range(0, width, _GROUP_PIXELS):
            group_size = min(width - group_x, _GROUP_PIXELS)
            in_group = (1 << group_size) - 1
            word, first_bit = divmod(first_pixel + group_x, _GROUP_PIXELS)
            two_words = bitmap[word] + bitmap[word + 1] * (1 << _GROUP_PIXELS)
            visible_bits = (two_words >> first_bit) & in_group

            edge_bits = (visible_bits ^ (2 * visible_bits + was_visible)) & in_group
            was_visible = visible_bits >> (group_size - 1)
            while edge_bits:
                lowest_bit = edge_bits & -edge_bits
                edge_bits ^= lowest_bit
                edges[first_edge + edge_count] = group_x + exponents[(lowest_bit * _DE_BRUIJN >> 27) & 31]
                edge_count += 1
        edges[first_edge + edge_count] = width  # ends a run that reaches the right side
        return (edge_count + 1) // 2

    def find_root(run: int) -> int:
        """The first run of a run's component. The path to it is halved on the way, to speed up later searches."""
        while parents[run] != run:
            parents[run] = parents[parents[run]]
            run = parents[run]
        return run

    for frame in range(frame_count):
        width = widths[frame]
        fill_bitmap(frames[frame], width * heights[frame])
        pixel_count = 0
        join_count = 0
        run_count = 0  # in all the rows above
        upper_run_count = 0  # in the row just above
        for y in range(heights[frame]):
            row_edges = y % 2 * (width + _SPARE_EDGES)
            upper_edges = (y + 1) % 2 * (width + _SPARE_EDGES)
            row_run_count = find_runs(y * width, width, row_edges)

            # Walk the runs of both rows from left to right. `index` and `upper_index` count within their rows.
            first_upper_run = run_count - upper_run_count
            upper_index = 0
            for index in range(row_run_count):
                start = edges[row_edges + 2 * index]
                end = edges[row_edges + 2 * index + 1]
                pixel_count += end - start
                root = run_count + index
                parents[root] = root

                while upper_index < upper_run_count:
                    upper_start = edges[upper_edges + 2 * upper_index]
                    upper_end = edges[upper_edges + 2 * upper_index + 1]
                    if upper_start >= end:
                        break
                    if upper_end > start:
                        upper_root = find_root(first_upper_run + upper_index)
                        if upper_root != root:
                            parents[max(upper_root, root)] = min(upper_root, root)
                            root = min(upper_root, root)
                            join_count += 1
                    if upper_end > end:  # it may touch this row's next run too
                        break
                    upper_index += 1

            run_count += row_run_count
            upper_run_count = row_run_count

        pixel_counts_out[frame] = pixel_count
        component_counts_out[frame] = run_count - join_count
    return 0
