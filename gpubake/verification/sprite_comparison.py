"""Checks that a baked sprite looks like its source: the same frames, timing, pixels and place, all under its meshes."""

import numpy as np

from gpubake.errors import BakeError, within
from gpubake.formats.sprite import Frame, Mesh, Pixels, Sprite
from gpubake.formats.sprite_geometry import root_shift, source_overlap
from gpubake.verification.cover import check_mesh_cover


def check_sprite(source: Sprite, baked: Sprite, alpha_threshold: int) -> None:
    """Raise `BakeError` for the first way in which a baked sprite is untrue to its decoded source.

    A pixel is visible, and so must be drawn, if its alpha is above `alpha_threshold`.
    """
    if source.duration != baked.duration or _repeats(source) != _repeats(baked):
        raise BakeError("does not have its source's frames and duration")

    for direction, source_frames in enumerate(source.directions):
        for frame_index, source_frame in enumerate(source_frames):
            baked_frame = baked.directions[direction][frame_index]
            if isinstance(source_frame, int) or isinstance(baked_frame, int):
                continue  # the frame that it repeats has been checked
            with within(f"direction {direction}, frame {frame_index}"):
                _check_frame(source_frame, baked_frame, alpha_threshold)


def _repeats(sprite: Sprite) -> list[list[int | None]]:
    """For each frame of each direction, the index of the frame that it repeats, or None if it is a picture."""
    return [[frame if isinstance(frame, int) else None for frame in frames] for frames in sprite.directions]


def _check_frame(source: Frame, baked: Frame, alpha_threshold: int) -> None:
    """Raise `BakeError` unless a baked frame has its source's pixels and place, and its mesh, if any, covers them."""
    mesh = baked.mesh
    offset_x, offset_y = baked.offset
    if mesh is not None and len(mesh.indices) > 0:  # only a frame with triangles is cropped
        _check_cropped_pixels(source.pixels, baked.pixels, mesh)
        # A frame is placed by its root, the middle of its bottom edge. Cropping moves that, and adds to the offset.
        shift_x, shift_y = root_shift(mesh, baked.pixels.shape)
        offset_x -= shift_x
        offset_y -= shift_y
    else:
        _check_same_pixels(source.pixels, baked.pixels)

    if (offset_x, offset_y) != source.offset or baked.step != source.step:
        raise BakeError("it would be drawn in another place than its source")
    if mesh is not None:
        check_mesh_cover(source, baked, alpha_threshold)


def _check_cropped_pixels(source: Pixels, stored: Pixels, mesh: Mesh) -> None:
    """Raise `BakeError` unless pixels cropped to a mesh equal the source, and are clear where they reach past it."""
    source_height, source_width, _ = source.shape
    if mesh.source_size != (source_width, source_height):
        raise BakeError("its mesh is for a picture of another size")

    overlap = source_overlap(mesh, stored.shape)
    unpadded = stored[overlap.in_stored]
    is_padded = unpadded.size < stored.size
    if is_padded and np.count_nonzero(unpadded) != np.count_nonzero(stored):
        raise BakeError("its padding is not clear")
    _check_same_pixels(source[overlap.in_source], unpadded)


def _check_same_pixels(source: Pixels, stored: Pixels) -> None:
    if source.shape != stored.shape or source.tobytes() != stored.tobytes():
        raise BakeError("its pixels are not those of its source")
