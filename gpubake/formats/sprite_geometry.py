"""How a baked frame lies on the source picture that it was cropped from.

A frame with a mesh stores only the pixels inside the mesh's bounds. Those bounds may reach outside the source, and the
stored pixels are then padded with clear ones.

    (0, 0) +------------------+
           | source           |
           |  origin +--------+---+
           |         |overlap |   | stored pixels
           |         +-----*--+---+
           +--------*---------+         * the root of each: the middle of its bottom edge

The game places a frame by its *root*, which the frame's *offset* moves. x runs to the right and y down, in pixels.
A `stored_shape` here is the NumPy shape of the stored pixels, so it starts with their height and width.
"""

from typing import NamedTuple

import numpy as np

from gpubake.formats.sprite import Frame, Mesh, check_size, doubled_triangle_areas


class SourceOverlap(NamedTuple):
    """The pixels that a cropped frame shares with its source, as slices of rows and columns in each."""

    in_source: tuple[slice, slice]
    in_stored: tuple[slice, slice]


def drawn_area(frame: Frame) -> float:
    """The area that the game draws for a frame, in pixels: that of its mesh, or else of its quad."""
    if frame.mesh is None:
        return frame.pixels.size / 4  # a pixel has four channels
    doubled_area = int(doubled_triangle_areas(frame.mesh.vertices, frame.mesh.indices).sum())
    return abs(doubled_area) / 2


def source_overlap(mesh: Mesh, stored_shape: tuple[int, ...]) -> SourceOverlap:
    """Where the stored pixels of a frame with this mesh overlap its source."""
    origin_x, origin_y = mesh.origin
    source_width, source_height = mesh.source_size
    stored_height, stored_width = stored_shape[:2]

    left = max(origin_x, 0)
    top = max(origin_y, 0)
    right = min(origin_x + stored_width, source_width)
    bottom = min(origin_y + stored_height, source_height)
    in_source = (slice(top, bottom), slice(left, right))
    in_stored = (slice(top - origin_y, bottom - origin_y), slice(left - origin_x, right - origin_x))
    return SourceOverlap(in_source, in_stored)


def root_shift(mesh: Mesh, stored_shape: tuple[int, ...]) -> tuple[int, int]:
    """The x and y from the source's root to that of the stored pixels. Cropping adds this to a frame's offset."""
    origin_x, origin_y = mesh.origin
    source_width, source_height = mesh.source_size
    stored_height, stored_width = stored_shape[:2]
    return origin_x + stored_width // 2 - source_width // 2, origin_y + stored_height - source_height


def uncropped(frame: Frame) -> Frame:
    """A baked frame at the size and offset of its source, and without a mesh. What was cropped away is clear.

    Raises `BakeError` if the mesh claims a source that is too large for a sprite.
    """
    mesh = frame.mesh
    if mesh is None or len(mesh.indices) == 0:
        return Frame(frame.pixels, frame.offset, frame.step)

    source_width, source_height = mesh.source_size
    check_size(source_width, source_height)
    overlap = source_overlap(mesh, frame.pixels.shape)
    pixels = np.zeros((source_height, source_width, 4), np.uint8)
    pixels[overlap.in_source] = frame.pixels[overlap.in_stored]

    offset_x, offset_y = frame.offset
    shift_x, shift_y = root_shift(mesh, frame.pixels.shape)
    return Frame(pixels, (offset_x - shift_x, offset_y - shift_y), frame.step)
