"""Gives a frame its mesh: its pixels are cropped or padded to the mesh's bounds, and it stays in place on the screen.

The engine places a frame by its *root*, the middle of its bottom edge, plus an offset. Cropping moves the root, so the
offset changes to make up for that. `gpubake.formats.sprite_geometry` has a drawing.

The *container* is the file format of a baked sprite, and an *atlas* is a texture in which the game keeps frames.
"""

import numpy as np

from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.formats.sprite import ATLAS_SIDES, EMPTY_MESH, MAX_SIDE, Frame
from gpubake.formats.sprite_geometry import root_shift, source_overlap

_SIDE_LIMITS = (*ATLAS_SIDES, MAX_SIDE)  # in pixels, in rising order

# The container has an i16 for each coordinate of an offset.
_MIN_OFFSET = -0x8000
_MAX_OFFSET = 0x7FFF


def crop_to_mesh(frame: Frame, fit: MeshFit) -> Frame:
    """The frame as it is stored with the mesh that was found for it. One with an empty mesh keeps its pixels.

    The frame is returned as it is, and so keeps its quad, if the fit has no mesh, if padding would make it too large
    for an atlas or the container, or if the container cannot hold its offset.
    """
    mesh = fit.mesh
    if mesh is None:
        return frame
    if mesh is EMPTY_MESH:
        return frame._replace(mesh=mesh)

    source_height, source_width = frame.pixels.shape[:2]
    stored_width, stored_height = fit.size
    if _outgrows_limit(source_width, stored_width) or _outgrows_limit(source_height, stored_height):
        return frame

    stored_shape = (stored_height, stored_width, 4)
    source_x, source_y = frame.offset
    shift_x, shift_y = root_shift(mesh, stored_shape)
    offset = (source_x + shift_x, source_y + shift_y)

    # The source's offset counts too. If that is out of range, encoding must refuse it, with meshes as without.
    coordinates = (*frame.offset, *offset)
    if min(coordinates) < _MIN_OFFSET or max(coordinates) > _MAX_OFFSET:
        return frame

    overlap = source_overlap(mesh, stored_shape)
    pixels = np.zeros(stored_shape, np.uint8)
    pixels[overlap.in_stored] = frame.pixels[overlap.in_source]
    return Frame(pixels, offset, frame.step, mesh)


def _outgrows_limit(source_side: int, stored_side: int) -> bool:
    """Whether an atlas, or the container, has room for a side as it was, but not as it would be stored."""
    if stored_side <= _SIDE_LIMITS[0]:  # a shortcut for nearly every frame
        return False
    return any(source_side <= limit < stored_side for limit in _SIDE_LIMITS)
