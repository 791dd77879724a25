"""Stores a frame within its mesh's bounds, and keeps it in the same place on the screen."""

import numpy as np

from gpubake.bakers.image.meshing import Fit
from gpubake.formats.sprite import EMPTY_MESH, MAX_SIDE, Frame


def apply_fit(frame: Frame, fit: Fit) -> Frame:
    """The frame with its mesh; or as it is, if the container cannot hold the size or offset that would take."""
    mesh, pixels = fit.mesh, frame.pixels
    if mesh is None or mesh is EMPTY_MESH:
        return frame if mesh is None else frame._replace(mesh=mesh)
    (left, top), (width, height), (source_width, source_height) = mesh.origin, fit.size, mesh.source_size

    # A sprite's root is the middle of its bottom edge.
    x = frame.offset[0] + left + width // 2 - source_width // 2
    y = frame.offset[1] + top + height - source_height
    if max(width, height) > MAX_SIDE or not -0x8000 <= min(x, y, *frame.offset) <= max(x, y, *frame.offset) < 0x8000:
        return frame

    kept = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    stored = np.zeros((height, width, 4), np.uint8)
    row, column = max(-top, 0), max(-left, 0)
    stored[row : row + kept.shape[0], column : column + kept.shape[1]] = kept
    return Frame(stored, (x, y), frame.step, mesh)
