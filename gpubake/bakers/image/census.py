"""Counts the visible pixels of frames, and their 4-connected components, for the report."""

from collections.abc import Sequence

import numpy as np

from gpubake.cpu_fallback.loops import Loop, Uint32Pointer
from gpubake.formats.sprite import Pixels


@Loop
def _count(
    pixels: Uint32Pointer, height: int, width: int, hidden: int, edges: Uint32Pointer, parents: Uint32Pointer
) -> int:
    """The components times 2**32, plus the pixels above `hidden`. Runs are numbered, and joined to those above them.

    `edges` has room for the starts and ends of the runs of two rows, and `parents` for every run.
    """
    visible = runs = joins = runs_above = 0
    for y in range(height):
        own, above = y % 2 * (width + 2), (y + 1) % 2 * (width + 2)
        found, inside = 0, False
        for x in range(width):  # without a branch, which the edges of a mask would make unpredictable
            edges[own + found] = x
            shown = pixels[y * width + x] > hidden
            found, inside = found + (shown != inside), shown
        edges[own + found] = width

        first_above, other, runs_here = runs - runs_above, 0, (found + 1) // 2
        for run in range(runs_here):
            start, end, root = edges[own + 2 * run], edges[own + 2 * run + 1], runs + run
            visible, parents[root] = visible + end - start, root
            while other < runs_above and edges[above + 2 * other] < end:
                if edges[above + 2 * other + 1] > start:
                    rival = first_above + other
                    while parents[rival] != rival:
                        parents[rival] = parents[parents[rival]]
                        rival = parents[rival]
                    if rival != root:
                        parents[max(rival, root)] = min(rival, root)
                        root, joins = min(rival, root), joins + 1
                if edges[above + 2 * other + 1] > end:  # it may touch the next run too
                    break
                other += 1
        runs, runs_above = runs + runs_here, runs_here
    return (runs - joins) * 2**32 + visible


def take_census(frames: Sequence[Pixels], threshold: int) -> list[tuple[int, int]]:
    """Each frame's number of pixels with an alpha above `threshold`, and of components among them."""
    sizes = [frame.shape[:2] for frame in frames]
    edges = np.empty(2 * max((width + 2 for _, width in sizes), default=0), np.uint32)
    parents = np.empty(max((height * (width + 1) // 2 for height, width in sizes), default=0), np.uint32)
    hidden = threshold << 24 | 0xFFFFFF
    counts = (_count(frame, *size, hidden, edges, parents) for frame, size in zip(frames, sizes, strict=True))
    return [(both % 2**32, both // 2**32) for both in counts]
