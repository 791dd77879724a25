"""Cuts the clear border off frames, and gives their invisible pixels one value, so that equal frames compare equal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.gather import join_arrays
from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint32Pointer
from gpubake.formats.sprite import Pixels

# A pixel's four bytes, read as a little-endian uint32, have the alpha on top.
_ALPHA_SHIFT = 24
_COLOUR_MASK = 0xFFFFFF

_BLANK_PICTURE = np.zeros((1, 1, 4), np.uint8)


class TrimmedPixels(NamedTuple):
    """The smallest rectangle round a frame's visible pixels. For a frame without any, it is one clear pixel."""

    pixels: Pixels
    left: int  # of that rectangle in the frame
    top: int
    is_blank: bool


def trim_frames(frames: Sequence[Pixels], threshold: int) -> list[TrimmedPixels]:
    """Trim one or more frames to the pixels whose alpha is above `threshold`. All others become 0, 0, 0, 0.

    The results are views of one new array. Frames are taken together, since each call of a loop gives the GIL away.
    """
    pixels = join_arrays([np.ascontiguousarray(frame) for frame in frames])
    boxes = np.array([(0, 0, frame.shape[1], frame.shape[0]) for frame in frames], np.int64)
    _trim_in_place(pixels, boxes, len(boxes), threshold << _ALPHA_SHIFT | _COLOUR_MASK)

    trimmed = []
    start = 0
    for left, top, width, height in boxes.tolist():
        if width:
            end = start + 4 * width * height
            trimmed.append(TrimmedPixels(pixels[start:end].reshape(height, width, 4), left, top, False))
            start = end
        else:
            trimmed.append(TrimmedPixels(_BLANK_PICTURE, 0, 0, True))
    return trimmed


@Loop
def _trim_in_place(pixels: Uint32Pointer, boxes: Int64Pointer, count: int, max_hidden_pixel: int) -> int:
    """Trim `count` frames that lie one after another in `pixels`, and close up the space that this frees. Returns 0.

    `boxes` is (count, 4): left, top, width and height. It has each frame's size, and gets its visible rectangle, which
    has no width if there is none. A pixel is visible if it is above `max_hidden_pixel`, and else becomes 0.
    """
    read_start = 0
    write_start = 0
    for frame in range(count):
        width = boxes[4 * frame + 2]
        height = boxes[4 * frame + 3]
        left = width
        top = height
        right = 0
        bottom = 0
        for y in range(height):
            row = read_start + y * width
            first = 0
            while first < width and pixels[row + first] <= max_hidden_pixel:
                first += 1
            if first < width:
                end = width
                while end > right and pixels[row + end - 1] <= max_hidden_pixel:
                    end -= 1
                left = min(left, first)
                top = min(top, y)
                right = end
                bottom = y + 1

        for y in range(top, bottom):
            for x in range(right - left):
                pixel = pixels[read_start + y * width + left + x]
                pixels[write_start + x] = pixel if pixel > max_hidden_pixel else 0
            write_start += right - left
        read_start += width * height

        boxes[4 * frame] = left
        boxes[4 * frame + 1] = top
        boxes[4 * frame + 2] = max(right - left, 0)
        boxes[4 * frame + 3] = max(bottom - top, 0)
    return 0
