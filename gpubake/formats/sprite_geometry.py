"""How a baked frame lies on the picture that it was cropped from."""

import numpy as np

from gpubake.formats.sprite import Frame, Mesh, check_size, triangle_areas


def drawn_area(frame: Frame) -> float:
    """In pixels."""
    return frame.pixels.size / 4 if frame.mesh is None else abs(int(triangle_areas(*frame.mesh[:2]).sum())) / 2


def window(mesh: Mesh, size: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """What a frame's stored pixels, of this height and width, share with its source: in the source, and in them."""
    (left, top), (width, height) = mesh.origin, mesh.source_size
    x, y, right, bottom = max(left, 0), max(top, 0), min(left + size[1], width), min(top + size[0], height)
    return (slice(y, bottom), slice(x, right)), (slice(y - top, bottom - top), slice(x - left, right - left))


def root_shift(mesh: Mesh, size: tuple[int, ...]) -> tuple[int, int]:
    """What cropping to this height and width adds to an offset. A sprite's root is the middle of its bottom edge."""
    (left, top), (width, height) = mesh.origin, mesh.source_size
    return left + size[1] // 2 - width // 2, top + size[0] - height


def uncropped(frame: Frame) -> Frame:
    """At the size and offset that it was drawn with, and without a mesh. What was cropped away is clear."""
    pixels, (x, y), step, mesh = frame
    if not mesh or not len(mesh.indices):
        return Frame(pixels, (x, y), step)
    check_size(*mesh.source_size)
    (outer, inner), (dx, dy) = window(mesh, pixels.shape), root_shift(mesh, pixels.shape)
    whole = np.zeros((*mesh.source_size[::-1], 4), np.uint8)
    whole[outer] = pixels[inner]
    return Frame(whole, (x - dx, y - dy), step)
