"""Stores a frame within its mesh's bounds, and keeps it in the same place on the screen."""

import numpy as np

from gpubake.bakers.image.meshing import MeshFit
from gpubake.formats.sprite import ATLAS_SIDES, EMPTY_MESH, MAX_SIDE, Frame
from gpubake.formats.sprite_geometry import root_shift, source_overlap


def _outgrows_atlas(source_side: int, stored_side: int) -> bool:
    return any(source_side <= limit < stored_side for limit in (*ATLAS_SIDES, MAX_SIDE))


def apply_fit(frame: Frame, fit: MeshFit) -> Frame:
    """The frame with its mesh; or as it is, if the size or offset would be too much for an atlas or the container."""
    mesh, pixels = fit.mesh, frame.pixels
    if mesh is None or mesh is EMPTY_MESH:
        return frame if mesh is None else frame._replace(mesh=mesh)
    size = fit.size[::-1]
    dx, dy = root_shift(mesh, size)
    x, y = frame.offset[0] + dx, frame.offset[1] + dy
    if max(size) > ATLAS_SIDES[0] and any(map(_outgrows_atlas, pixels.shape, size)):
        return frame
    if not -0x8000 <= min(x, y, *frame.offset) <= max(x, y, *frame.offset) < 0x8000:
        return frame

    (outer, inner), stored = source_overlap(mesh, size), np.zeros((*size, 4), np.uint8)
    stored[inner] = pixels[outer]
    return Frame(stored, (x, y), frame.step, mesh)
