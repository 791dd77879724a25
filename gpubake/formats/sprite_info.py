"""`SpriteInfo/<Pack>.foinfo`, version 1: the sizes and timing of a pack's sprites, without their pixels."""

import re
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.ini import header_fault, value_fault
from gpubake.formats.sprite import Sprite

_LISTS = ("SharedFrameIndices", "OffsetsX", "OffsetsY", "Widths", "Heights", "NextOffsetsX", "NextOffsetsY")
_ENTRY = re.compile(
    r"\[(.+)\]\nSourcePath = (.+)\nInfoVersion = 1\nFrameCount = (\d{1,5})\nDurationMs = (\d{1,5})\n"
    r"DirectionCount = (\d{1,3})\n" + "".join(f"{name} =((?: -?[0-9]++)++)\n" for name in _LISTS) + "\n"
)


class SpriteIndexEntry(NamedTuple):
    name: str
    source: str
    frames: int
    milliseconds: int
    directions: int


def encode_entry(source: str, output: str, sprite: Sprite) -> str:
    """The index is these, in the order of their outputs' names."""
    if fault := header_fault(output) or value_fault(source):
        raise BakeError(f"its path has {fault}, and the game would misread that in the sprite index; rename it")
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


def read_index(data: bytes) -> list[SpriteIndexEntry]:
    text, at, entries = data.decode("utf-8", "surrogateescape"), 0, list[SpriteIndexEntry]()
    while at < len(text):
        if not (match := _ENTRY.match(text, at)):
            raise BakeError(f"is cut short or damaged: its entry {len(entries) + 1} cannot be read")
        entries.append(entry := SpriteIndexEntry(match[1], match[2], int(match[3]), int(match[4]), int(match[5])))
        counts, at = {own.count(" ") for own in match.groups()[5:]}, match.end()
        require(counts == {entry.frames * entry.directions}, f"a list of {entry.name} does not have each frame once")
    return entries
