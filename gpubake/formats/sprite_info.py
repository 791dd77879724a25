"""`SpriteInfo/<Pack>.foinfo`, version 1: the sizes and timing of a pack's sprites, without their pixels."""

from gpubake.errors import BakeError
from gpubake.formats.sprite import Sprite

_LISTS = ("SharedFrameIndices", "OffsetsX", "OffsetsY", "Widths", "Heights", "NextOffsetsX", "NextOffsetsY")


def encode_entry(source: str, output: str, sprite: Sprite) -> str:
    """The index is these, in the order of their outputs' names."""
    if "\n" in source or "\r" in source:
        raise BakeError("has a line break in its name, which the sprite index cannot hold; rename it")
    rows: list[tuple[int, ...]] = []
    for frames in sprite.directions:
        first = len(rows)
        for frame in frames:
            if isinstance(frame, int):
                rows.append((frame, *rows[first + frame][1:]))
            else:
                rows.append((-1, *frame.offset, frame.pixels.shape[1], frame.pixels.shape[0], *frame.step))
    head = (
        f"[{output}]\nSourcePath = {source}\nInfoVersion = 1\nFrameCount = {len(sprite.directions[0])}\n"
        f"DurationMs = {sprite.duration}\nDirectionCount = {len(sprite.directions)}\n"
    )
    form = " %d" * len(rows)
    lists = [f"{name} ={form % column}\n" for name, column in zip(_LISTS, zip(*rows, strict=True), strict=True)]
    return "".join([head, *lists, "\n"])
