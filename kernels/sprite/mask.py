"""Kernel 1 of 4: a frame's *mask*, which is the set of pixels that its mesh must cover.

The mask has every visible pixel, and a guard band of all their eight neighbours that are in the frame. That is a
morphological dilation by a 3 x 3 square, which separates into a pass along the rows and one along the columns:

        . . . . .         . . . . .         . # # # .
        . . # . .   -->   . # # # .   -->   . # # # .
        . . . . .         . . . . .         . # # # .

The mask is a bitmap with 32 pixels in a word, the leftmost in the lowest bit. Bits past the frame's width are always
clear. A lane takes a row and writes only that row, so the number of lanes cannot change the result.
"""

from gpubake.kernels.dsl import IntPointer, Warp, barrier, device_function, pointer_at, popcount, warp_sum
from gpubake.kernels.sprite.layout import (
    ALPHA_OFFSET,
    FULL_WORD,
    MASK_PIXELS,
    FrameView,
    SpriteBatch,
    frame_at,
    plan_at,
)


@device_function
def _dilate_sideways(frame: FrameView, y: int, alpha_row: IntPointer, threshold: int) -> None:
    """Fill row `y` of the spare bitmap with the pixels whose alpha is above `threshold`, and those beside them."""
    row = pointer_at(frame.spare_bitmap, y * frame.row_words)
    carry = 0  # 1 if the last pixel of the word before is visible
    for word in range(frame.row_words):
        alpha = pointer_at(alpha_row, word * 32)
        pixels_left = frame.width - word * 32
        visible = 0
        for bit in range(min(pixels_left, 32)):
            visible |= int(alpha[bit] > threshold) << bit

        in_frame = FULL_WORD >> max(32 - pixels_left, 0)
        row[word] = (visible | (visible << 1) | (visible >> 1) | carry) & in_frame
        if word:
            row[word - 1] |= (visible & 1) << 31
        carry = visible >> 31


@device_function
def _dilate_vertically(frame: FrameView, y: int) -> int:
    """Fill row `y` of the mask with the union of three rows of the spare bitmap. Returns how many pixels it has."""
    above = max(y - 1, 0) * frame.row_words
    middle = y * frame.row_words
    below = min(y + 1, frame.height - 1) * frame.row_words
    widened = frame.spare_bitmap
    pixel_count = 0
    for word in range(frame.row_words):
        bits = widened[above + word] | widened[middle + word] | widened[below + word]
        frame.mask[middle + word] = bits
        pixel_count += popcount(bits)
    return pixel_count


@device_function
def mask_frame(frame_index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill a frame's mask from its alpha, and note the mask's pixel count in `facts`, its results for the host."""
    frame = frame_at(batch, frame_index)
    alpha_offset = plan_at(batch, frame_index)[ALPHA_OFFSET]

    for y in range(warp.lane, frame.height, warp.size):
        _dilate_sideways(frame, y, pointer_at(batch.alpha, alpha_offset + y * frame.width), batch.threshold)
    barrier()

    pixel_count = 0
    for y in range(warp.lane, frame.height, warp.size):
        pixel_count += _dilate_vertically(frame, y)
    pixel_count = warp_sum(warp, pixel_count)

    if warp.lane == 0:
        frame.facts[MASK_PIXELS] = pixel_count
