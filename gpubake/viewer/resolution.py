"""Decides at what resolution the preview page shows each sprite, so that a browser can still load the page.

All sprites together get `MAX_PAGE_PIXELS`. If they have more, one *frame limit* is found for the whole page. Sprites
whose mean frame is below it stay as they are, and the others are shrunk to it. So the largest frames give way first.
Whatever the limit, a sprite is also shrunk if it is too large by itself.

A *repeat* is a frame that a sprite's file stores only as the index of an earlier one.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.formats.sprite import Frame, count_frames_with_repeats

MAX_PAGE_PIXELS = 96 << 20
"""The most pixels in all sprites of a page."""

_MAX_SPRITE_PIXELS = 8 << 20  # in all frames of one sprite
_MAX_FRAME_SIDE = 2048

_SPRITE_HEADER_BYTES = 7  # what `count_frames_with_repeats` needs


class _SpriteSize(NamedTuple):
    mean_frame_pixels: float
    frame_count: int  # with the repeats


def find_frame_limit(output_tree: Path, file_sizes: Mapping[str, int]) -> float:
    """The most pixels that any sprite's mean frame may have, for all to fit on the page. Infinite if they fit anyway.

    `file_sizes` has the bytes of each baked sprite, by `<Pack>/<path>`. Such a file is nearly all RGBA pixels, so its
    size tells their number without decoding it.
    """
    pixel_counts = {name: size // 4 for name, size in file_sizes.items()}
    if sum(pixel_counts.values()) <= MAX_PAGE_PIXELS:
        return math.inf

    sizes = _measure_sprites(output_tree, pixel_counts)
    pixels_left = float(MAX_PAGE_PIXELS)
    frames_left = sum(size.frame_count for size in sizes)
    for size in sorted(sizes):
        # The sprites still to come have frames at least this large. Once those cannot fit, they share what is left.
        if size.mean_frame_pixels * frames_left > pixels_left:
            return pixels_left / frames_left
        pixels_left -= size.mean_frame_pixels * size.frame_count
        frames_left -= size.frame_count
    return math.inf


def _measure_sprites(output_tree: Path, pixel_counts: Mapping[str, int]) -> list[_SpriteSize]:
    """Read the number of frames from each sprite's header. A file that cannot be read is left out."""
    sizes = []
    for name, pixel_count in pixel_counts.items():
        with suppress(OSError), (output_tree / name).open("rb", buffering=0) as file:
            frame_count = count_frames_with_repeats(file.read(_SPRITE_HEADER_BYTES))
            sizes.append(_SpriteSize(pixel_count / frame_count, frame_count))
    return sizes


def choose_stride(frames: Sequence[Frame], frame_count_with_repeats: int, frame_limit: float) -> int:
    """The `n` such that the page shows every n-th row and column of a sprite. It is 1 for the full resolution.

    `frames` are those that are not repeats, and `frame_limit` is the result of `find_frame_limit`.
    """
    pixel_count = sum(frame.pixels.size for frame in frames) / 4
    allowed_pixels = min(frame_limit * frame_count_with_repeats, _MAX_SPRITE_PIXELS)
    stride_for_area = math.sqrt(pixel_count / allowed_pixels)

    longest_side = max(max(frame.pixels.shape[:2]) for frame in frames)
    stride_for_side = longest_side / _MAX_FRAME_SIDE
    return math.ceil(max(stride_for_area, stride_for_side))
