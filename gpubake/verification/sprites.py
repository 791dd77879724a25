"""Judges a baked sprite by its source. It shares nothing with the kernels, which check outlines, not triangles."""

import numpy as np

from gpubake.cpu_fallback.loops import Float64Pointer, Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError, within
from gpubake.formats.sprite import Frame, Sprite
from gpubake.formats.sprite_geometry import root_shift, source_overlap

_FAULTS = "no triangle covers all of the pixel {}, {}, which is visible or next to one", "triangles overlap at {}, {}"
_SLACK = 1e-9  # of a pixel's area


@Loop
def _first_fault(
    pixels: Uint8Pointer,
    width: int,
    height: int,
    threshold: int,
    corners: Int64Pointer,
    count: int,
    box: Int64Pointer,
    steps: Float64Pointer,
) -> int:
    """Adds up each pixel's area under the triangles. Gives -1; or twice its number in `box`, plus 1 for an overlap.

    An edge adds the area to its right, or takes it away, by its direction. `steps` has that as differences along a row.
    """
    left, top, columns, rows = box[0], box[1], box[2], box[3]
    for y in range(top, top + rows):
        for column in range(columns + 2):
            steps[column] = 0.0
        for start in range(count):
            end = start - start % 3 + (start + 1) % 3
            x0, y0, x1, y1 = (
                corners[2 * start] - left,
                corners[2 * start + 1],
                corners[2 * end] - left,
                corners[2 * end + 1],
            )
            if min(y0, y1) <= y < max(y0, y1):
                upper, lower = x0 + (x1 - x0) * (y - y0) / (y1 - y0), x0 + (x1 - x0) * (y + 1 - y0) / (y1 - y0)
                low, high, sign = min(upper, lower), max(upper, lower), 1.0 if y1 > y0 else -1.0
                area = before = 0.0
                for column in range(int(low), min(int(high), columns) + 2):
                    right = column + 1
                    total = right - (low + high) / 2 if right >= high else (right - low) ** 2 / (2 * (high - low))
                    steps[column] += sign * (total - area - before)
                    area, before = total, total - area
        cover, near, inside = 0.0, 0, 0 <= y < height
        for x in range(left - 1, left + columns):
            near = near << 1 & 7  # a bit for each of three columns
            if inside and 0 <= x + 1 < width:
                for row in range(max(y - 1, 0), min(y + 2, height)):
                    near |= pixels[4 * (row * width + x + 1) + 3] > threshold
            cover += steps[x - left] if x >= left else 0.0
            overlaps = abs(cover) > 1 + _SLACK
            if overlaps or (near and 0 <= x < width and abs(cover) < 1 - _SLACK):
                return int(2 * ((y - top) * columns + x - left) + overlaps)
    return -1


def check_cover(source: Frame, baked: Frame, threshold: int) -> None:
    """For a frame with a mesh, which may be empty."""
    (height, width, _), (rows, columns, _), mesh = source.pixels.shape, baked.pixels.shape, baked.mesh
    corners = mesh.vertices[mesh.indices].astype(np.int64) + mesh.origin if mesh else np.empty((0, 2), np.int64)
    x, y = mesh.origin if mesh else (0, 0)
    left, top = min(x, 0), min(y, 0)
    box = np.array([left, top, max(x + columns, width) - left, max(y + rows, height) - top], np.int64)
    pixels, steps = np.ascontiguousarray(source.pixels), np.empty(box[2] + 2)
    if (fault := _first_fault(pixels, width, height, threshold, corners, len(corners), box, steps)) >= 0:
        row, column = divmod(fault // 2, int(box[2]))
        raise BakeError(_FAULTS[fault % 2].format(column + left, row + top))


def _check_frame(source: Frame, baked: Frame, threshold: int) -> None:
    wanted, stored, (dx, dy) = source.pixels, baked.pixels, (0, 0)
    if (mesh := baked.mesh) and len(mesh.indices):
        if mesh.source_size != wanted.shape[1::-1]:
            raise BakeError("its mesh is for a picture of another size")
        (outer, inner), (dx, dy) = source_overlap(mesh, stored.shape), root_shift(mesh, stored.shape)
        wanted, stored = wanted[outer], stored[inner]
        if stored.size < baked.pixels.size and np.count_nonzero(stored) != np.count_nonzero(baked.pixels):
            raise BakeError("its padding is not clear")
    if wanted.shape != stored.shape or wanted.tobytes() != stored.tobytes():
        raise BakeError("its pixels are not those of its source")
    if ((baked.offset[0] - dx, baked.offset[1] - dy), baked.step) != (source.offset, source.step):
        raise BakeError("it would be drawn in another place than its source")
    if mesh:
        check_cover(source, baked, threshold)


def _outline(sprite: Sprite) -> object:
    return sprite.duration, [[f if isinstance(f, int) else None for f in frames] for frames in sprite.directions]


def check_sprite(source: Sprite, baked: Sprite, threshold: int) -> int:
    """Returns the number of its frames."""
    if _outline(source) != _outline(baked):
        raise BakeError("does not have its source's frames and duration")
    for direction, pair in enumerate(zip(source.directions, baked.directions, strict=True)):
        for number, (drawn, stored) in enumerate(zip(*pair, strict=True)):
            if not (isinstance(drawn, int) or isinstance(stored, int)):
                with within(f"direction {direction}, frame {number}"):
                    _check_frame(drawn, stored, threshold)
    return len(source.frames())
