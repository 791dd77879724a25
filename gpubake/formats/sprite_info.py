"""`SpriteInfo/<Pack>.foinfo`, version 1: an index of the sizes and timing of a pack's sprites, without their pixels.

It is an INI text with an entry for each sprite, in the order of their names. A blank line ends each entry.

    [art/door.frm]
    SourcePath = art/door.frm
    InfoVersion = 1
    FrameCount = 2                in each direction
    DurationMs = 200
    DirectionCount = 1
    SharedFrameIndices = -1 0     the earlier frame that each one repeats, or -1
    OffsetsX = 3 3                and likewise OffsetsY, Widths, Heights, NextOffsetsX and NextOffsetsY

A sprite has its frames once for each *direction* in which it can face. Each list has a number for every frame,
direction by direction. A repeat has the numbers of the frame that it repeats. Sizes and offsets are in pixels: an
offset shifts the frame where it is drawn, and a next offset is how far the animation moves at that frame.
"""

import re
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.ini import header_fault, value_fault
from gpubake.formats.sprite import Sprite

_LIST_KEYS = ("SharedFrameIndices", "OffsetsX", "OffsetsY", "Widths", "Heights", "NextOffsetsX", "NextOffsetsY")
_NOT_A_REPEAT = -1

_ENTRY = re.compile(
    r"\[(?P<name>.+)\]\n"
    r"SourcePath = (?P<source>.+)\n"
    r"InfoVersion = 1\n"
    r"FrameCount = (?P<frames>\d{1,5})\n"
    r"DurationMs = (?P<milliseconds>\d{1,5})\n"
    r"DirectionCount = (?P<directions>\d{1,3})\n"
    + "".join(rf"{key} =(?P<{key}>(?: -?[0-9]++)++)\n" for key in _LIST_KEYS)
    + r"\n"
)


class SpriteIndexEntry(NamedTuple):
    """What the index says of one sprite, without its lists. `gpubake inspect` prints these fields by their names."""

    name: str  # the sprite's path in the pack
    source: str  # the path of the image that it was baked from
    frames: int  # in each direction
    milliseconds: int  # the duration of the whole animation
    directions: int


def encode_entry(source: str, output: str, sprite: Sprite) -> str:
    """The index's entry for a sprite that was baked from the path `source` to the path `output`.

    Raises `BakeError` if either path has a character that the game would misread in an INI text.
    """
    fault = header_fault(output) or value_fault(source)
    if fault:
        raise BakeError(f"its path has {fault}, and the game would misread that in the sprite index; rename it")

    head = (
        f"[{output}]\n"
        f"SourcePath = {source}\n"
        "InfoVersion = 1\n"
        f"FrameCount = {len(sprite.directions[0])}\n"
        f"DurationMs = {sprite.duration}\n"
        f"DirectionCount = {len(sprite.directions)}\n"
    )
    rows = _tabulate_frames(sprite)
    columns = zip(*rows, strict=True)
    list_template = " %d" * len(rows)  # formats a whole list in one operation
    lists = [f"{key} ={list_template % column}\n" for key, column in zip(_LIST_KEYS, columns, strict=True)]
    return "".join([head, *lists, "\n"])


def _tabulate_frames(sprite: Sprite) -> list[tuple[int, ...]]:
    """A row for each frame of each direction, with its number for each of `_LIST_KEYS`."""
    rows: list[tuple[int, ...]] = []
    for frames in sprite.directions:
        direction_start = len(rows)
        for frame in frames:
            if isinstance(frame, int):  # a repeat, given as the index of an earlier frame of its direction
                _, *repeated_numbers = rows[direction_start + frame]
                rows.append((frame, *repeated_numbers))
            else:
                height, width, _ = frame.pixels.shape
                rows.append((_NOT_A_REPEAT, *frame.offset, width, height, *frame.step))
    return rows


def read_index(data: bytes) -> list[SpriteIndexEntry]:
    """Read a whole index. Raises `BakeError` unless it is laid out exactly as a baker writes it."""
    text = data.decode("utf-8", "surrogateescape")
    entries: list[SpriteIndexEntry] = []
    position = 0
    while position < len(text):
        match = _ENTRY.match(text, position)
        if not match:
            raise BakeError(f"is cut short or damaged: its entry {len(entries) + 1} cannot be read")
        entry = SpriteIndexEntry(
            match["name"], match["source"], int(match["frames"]), int(match["milliseconds"]), int(match["directions"])
        )

        list_lengths = {numbers.count(" ") for numbers in match.group(*_LIST_KEYS)}  # a blank precedes each number
        require(
            list_lengths == {entry.frames * entry.directions}, f"a list of {entry.name} does not have each frame once"
        )
        entries.append(entry)
        position = match.end()
    return entries
