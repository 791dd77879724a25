"""Stage 1: the alpha mask, and its dilation by the one-pixel guard band."""

from gpubake.kernels.dsl import Warp, barrier, device_function, pointer_at, popcount, warp_sum
from gpubake.kernels.sprite.layout import ALPHA_AT, GUARDED, PLAN_COLUMNS, SpriteBatch, frame_at

FULL_WORD = (1 << 32) - 1


@device_function
def mask_frame(index: int, warp: Warp, batch: SpriteBatch) -> None:
    """Fill `guard` with every cell that is visible or next to a visible one, corners included. A lane a row."""
    frame = frame_at(batch, index)
    width, height, words = frame.width, frame.height, frame.words
    first = pointer_at(batch.plan, index * PLAN_COLUMNS)[ALPHA_AT]

    # Threshold, and grow sideways.
    for y in range(warp.lane, height, warp.size):
        row = pointer_at(frame.marks, y * words)
        carry = 0
        for word in range(words):
            alpha = pointer_at(batch.alpha, first + y * width + word * 32)
            cells = width - word * 32
            bits = 0
            for cell in range(min(cells, 32)):
                bits |= int(alpha[cell] > batch.threshold) << cell
            row[word] = (bits | bits << 1 | bits >> 1 | carry) & (FULL_WORD >> max(32 - cells, 0))
            if word:
                row[word - 1] |= (bits & 1) << 31
            carry = bits >> 31
    barrier()

    # Grow up and down.
    guarded = 0
    for y in range(warp.lane, height, warp.size):
        above, below = max(y - 1, 0) * words, min(y + 1, height - 1) * words
        for word in range(words):
            bits = frame.marks[above + word] | frame.marks[y * words + word] | frame.marks[below + word]
            frame.guard[y * words + word] = bits
            guarded += popcount(bits)
    guarded = warp_sum(warp, guarded)

    if warp.lane == 0:
        frame.facts[GUARDED] = guarded
