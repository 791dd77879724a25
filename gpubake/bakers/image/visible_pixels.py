"""Counts the visible pixels of frames, and their components, for the report.

A *component* is a set of visible pixels that hang together by their edges; a shared corner is not enough. They are
counted by the usual run-based labelling. A *run* is a stretch of visible pixels in one row. Each run starts as a
component of its own, and a union-find forest joins it to every run that it touches in the row above:

    0 0 . . 1 1 . 2      row 0 has the runs 0, 1 and 2
    . 3 3 3 3 . . .      run 3 touches 0 and 1, which makes two joins
    . . . . . 4 . .      run 4 meets 3 only at a corner

Only runs of different components are joined, so the components number the runs minus the joins: here 5 - 2 = 3.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Loop, Uint32Pointer
from gpubake.formats.sprite import Pixels

# A pixel's four bytes, read as a little-endian uint32, have the alpha on top.
_ALPHA_SHIFT = 24
_COLOUR_MASK = 0xFFFFFF

_SPARE_EDGES = 2  # a row needs so many more cells for its edges than it has pixels, at most
_COMPONENT_UNIT = 2**32  # a loop returns one integer, so it puts the components above any count of pixels


class VisibleCounts(NamedTuple):
    """What is visible of one frame."""

    pixel_count: int
    component_count: int


def count_visible_pixels(frames: Sequence[Pixels], threshold: int) -> list[VisibleCounts]:
    """For each frame, count the pixels whose alpha is above `threshold`, and the components of those.

    A frame is a contiguous (height, width, 4) array of uint8 RGBA.
    """
    shapes = [frame.shape[:2] for frame in frames]
    max_row_edges = max((width + _SPARE_EDGES for _, width in shapes), default=0)
    max_runs = max((height * (width + 1) // 2 for height, width in shapes), default=0)  # every other pixel of each row
    edges = np.empty(2 * max_row_edges, np.uint32)
    parents = np.empty(max_runs, np.uint32)
    max_hidden_pixel = (threshold << _ALPHA_SHIFT) | _COLOUR_MASK

    counts = []
    for frame, (height, width) in zip(frames, shapes, strict=True):
        packed = _count_visible(frame, height, width, max_hidden_pixel, edges, parents)
        component_count, pixel_count = divmod(packed, _COMPONENT_UNIT)
        counts.append(VisibleCounts(pixel_count, component_count))
    return counts


@Loop
def _count_visible(
    pixels: Uint32Pointer, height: int, width: int, max_hidden_pixel: int, edges: Uint32Pointer, parents: Uint32Pointer
) -> int:
    """Count a frame's components and visible pixels. Returns the first times `_COMPONENT_UNIT`, plus the second.

    pixels:  (height, width) uint32. A pixel is visible if it is above `max_hidden_pixel`.
    edges:   (2, width + `_SPARE_EDGES`) uint32. Scratch: for two rows, the x at which each run starts and the x just
             after its end. The rows of the frame take the two halves in turn.
    parents: (runs,) uint32. Scratch: the forest. Runs are numbered in reading order, and a root is its own parent.

    The inner functions are compiled inline.
    """

    def find_runs(y: int, first_edge: int) -> int:
        """Write the edges of a row's runs from `edges[first_edge]` on, and return the number of runs."""
        # A branch would be mispredicted at every edge. So each x is written, and overwritten unless it is an edge.
        edge_count = 0
        was_visible = False
        for x in range(width):
            edges[first_edge + edge_count] = x
            is_visible = pixels[y * width + x] > max_hidden_pixel
            edge_count += is_visible != was_visible
            was_visible = is_visible
        edges[first_edge + edge_count] = width  # ends a run that reaches the right side
        return (edge_count + 1) // 2

    def find_root(run: int) -> int:
        """The first run of a run's component. The path to it is halved on the way, to speed up later searches."""
        while parents[run] != run:
            parents[run] = parents[parents[run]]
            run = parents[run]
        return run

    pixel_count = 0
    join_count = 0
    run_count = 0  # in all the rows above
    upper_run_count = 0  # in the row just above
    for y in range(height):
        row_edges = y % 2 * (width + _SPARE_EDGES)
        upper_edges = (y + 1) % 2 * (width + _SPARE_EDGES)
        row_run_count = find_runs(y, row_edges)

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

    return (run_count - join_count) * _COMPONENT_UNIT + pixel_count
