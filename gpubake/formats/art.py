"""Arcanum's ART: up to four palettes, a table of frames in one or eight rotations, then each frame's pixels."""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Bytes, Loop, Words
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette, from_bgrx, look_up
from gpubake.formats.sprite import Frame, Pixels, Sprite, check_frames

_ENTRY = struct.Struct("<3I2i8x")  # a frame's width, height and bytes, and its hot spot
_STILL = 1  # the flag of a file with one rotation, whatever its header counts
_ROTATIONS = {6: (1, 2, 3, 5, 6, 7), 8: (1, 2, 3, 4, 5, 6, 7, 0)}  # of the file's eight, for each of the engine's
_RANGE = re.compile(r"f(?=[-0-9])([0-9]{0,9})(-?)([0-9]{0,9})[-0-9]*")


class _Options(NamedTuple):
    palette: int
    glowing: bool  # a colour's alpha is its brightest channel
    x_sign: int  # -1 for a mirror image
    y_sign: int
    frames: range


@lru_cache(256)
def _read_options(options: str, count: int) -> _Options:
    """Of several palettes or ranges, the last counts."""
    start, dash, end = [("0", "-", ""), *_RANGE.findall(options.lower())][-1]
    first = min(int(start or 0), count - 1)
    last = min(int(end or count), count - 1) if dash else first
    letters, step = _RANGE.sub("", options.lower()), 1 if last >= first else -1
    palette = int(["0", *re.findall("[0-3]", letters)][-1])
    x_sign, y_sign = (-1 if letter in letters else 1 for letter in "hv")
    return _Options(palette, "t" in letters, x_sign, y_sign, range(first, last + step, step))


def _read_palette(entries: bytes, glowing: bool) -> Palette:
    palette = from_bgrx(entries)
    if glowing:
        channels = palette.view(np.uint8).reshape(256, 4)
        channels[:, 3] = channels[:, :3].max(axis=1) | np.frombuffer(entries, np.uint8)[3::4]
    palette[0] = 0
    return palette


@Loop
def _unpack_art(data: Bytes, at: int, end: int, palette: Words, pixels: Words, room: int) -> int:
    """A byte above 128 starts that many, less 128, indices; any other repeats the next index. False if they overrun."""
    done = 0
    while at < end:
        listed = data[at] > 128
        length = data[at] - 128 * listed
        size = length if listed else 1
        if at + size >= end or done + length > room:
            return 0
        if listed:
            for step in range(length):
                pixels[done + step] = palette[data[at + 1 + step]]
        else:
            colour = palette[data[at + 1]]
            for step in range(length):
                pixels[done + step] = colour
        at, done = at + 1 + size, done + length
    return 1


def _decode_pixels(data: bytes, at: int, size: int, width: int, height: int, palette: Palette) -> Pixels:
    if size == width * height:
        return look_up(palette, np.frombuffer(data, np.uint8, size, at).reshape(height, width))
    pixels = np.zeros((height, width, 4), np.uint8)
    if not _unpack_art(data, at, at + size, palette, pixels, width * height):
        raise BakeError(f"is damaged: the runs at byte {at} do not fit their frame of {width}x{height}")
    return pixels


def decode_art(data: bytes, options: str, directions: int) -> Sprite:
    """`options` are what a FOFRM puts between `$` and the extension."""
    cursor = Cursor(data)
    flags, rate, rotations, *has_palette, count = cursor.read("7I4xI96x")
    palettes = [cursor.take(1024) for present in has_palette if present]
    rotations = 1 if flags & _STILL else rotations
    if not (palettes and count and rotations):
        raise BakeError(f"is damaged: it has {len(palettes)} palettes, and {count} frames in {rotations} rotations")
    table = list(_ENTRY.iter_unpack(cursor.take(_ENTRY.size * rotations * count)))
    starts = [cursor.skip(size) for _, _, size, _, _ in table]

    chosen = _read_options(options, count)
    palette = _read_palette(palettes[chosen.palette if chosen.palette < len(palettes) else 0], chosen.glowing)
    turns = _ROTATIONS[directions] if rotations == 8 else (0,)
    check_frames((table[turn * count + frame][:2] for turn in turns for frame in chosen.frames), len(chosen.frames))
    sprite = Sprite([], 1000 // rate * len(chosen.frames) if rate else 0)
    for turn in turns:
        sprite.directions.append([])
        for row in (turn * count + frame for frame in chosen.frames):
            width, height, size, x, y = table[row]
            pixels = _decode_pixels(data, starts[row], size, width, height, palette)
            if chosen.x_sign < 0 or chosen.y_sign < 0:
                pixels = pixels.view(np.uint32)[:: chosen.y_sign, :: chosen.x_sign].copy().view(np.uint8)
            step = chosen.x_sign * (width // 2 - x), chosen.y_sign * (height - y)
            sprite.directions[-1].append(Frame(pixels, step=step))
    return sprite
