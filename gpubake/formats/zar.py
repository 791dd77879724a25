"""Fallout Tactics' ZAR pictures, and its TIL tiles, which are lists of them."""

import numpy as np

from gpubake.cpu_fallback.loops import Bytes, Loop, Words
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette, from_bgrx
from gpubake.formats.sprite import MAX_FRAMES, MAX_PIXELS, STILL_DURATION, Frame, Pixels, Sprite, take_room

# A run starts with a byte: its length times four, plus its kind. Each of its pixels then has
_CLEAR, _INDEX, _INDEX_ALPHA, _ALPHA = range(4)  # nothing; a colour; a colour and an alpha; an alpha alone

MISFIT = "is damaged: its runs of pixels do not fit their picture"


def read_palette(cursor: Cursor) -> Palette:
    if (count := cursor.count()) > 256:
        raise BakeError(f"is damaged: the palette before byte {cursor.at} claims {count} colours")
    return from_bgrx(cursor.take(4 * count))


@Loop
def paint_runs(
    data: Bytes, at: int, end: int, palette: Words, plain: int, clear: int, least: int,
    canvas: Words, place: int, stride: int, width: int, height: int,
) -> int:  # fmt: skip
    """Paint a picture from `place` on, but only its pixels with an alpha of `least` or more. False if the runs overrun.

    `plain` is the colour of the runs of alpha alone, and `clear` that of the runs of nothing.
    """
    room, x = width * height, 0
    while at < end:
        length, kind = data[at] // 4, data[at] % 4
        size = 2 if kind == _INDEX_ALPHA else int(kind != _CLEAR)
        at, room = at + 1, room - length
        if at + length * size > end or room < 0:
            return 0
        while length:
            part, start = min(length, width - x), place + x
            if kind == _INDEX:
                for step in range(part):
                    canvas[start + step] = palette[data[at + step]]
            elif kind != _CLEAR:
                for step in range(part):
                    colour = plain if kind == _ALPHA else palette[data[at + 2 * step]]
                    alpha = data[at + size * step + size - 1]
                    if alpha >= least:
                        canvas[start + step] = (colour & 0xFFFFFF) + alpha * 0x1000000
            elif not least:
                for step in range(part):
                    canvas[start + step] = clear
            at, length, x = at + part * size, length - part, x + part
            if x == width:
                place, x = place + stride, 0
    return 1


def _read_picture(cursor: Cursor, room: int) -> Pixels:
    cursor.expect(b"<zar>\0")
    version, width, height, has_palette = cursor.read("cxII?")
    take_room(room, width, height)
    palette = read_palette(cursor) if has_palette else from_bgrx(b"")
    plain = palette.item(cursor.data[cursor.skip(1)] if has_palette and version == b"4" else 0)
    start, pixels = cursor.skip(cursor.count()), np.zeros((height, width, 4), np.uint8)
    if not paint_runs(cursor.data, start, cursor.at, palette, plain, 0, 0, pixels, 0, width, width, height):
        raise BakeError(MISFIT)
    return pixels


def decode_zar(data: bytes) -> Pixels:
    return _read_picture(Cursor(data), MAX_PIXELS)


def decode_til(data: bytes) -> Sprite:
    cursor = Cursor(data)
    cursor.expect(b"<tile>\0")
    cursor.pass_over(b"<tiledata>")
    (count,) = cursor.read("3xI")
    if not 0 < count <= MAX_FRAMES:
        raise BakeError(f"has {count} frames; a tile needs from 1 to {MAX_FRAMES}")
    frames: list[Frame | int] = []
    room = MAX_PIXELS
    for _ in range(count):
        frames.append(Frame(pixels := _read_picture(cursor, room)))
        room -= pixels.size // 4
    return Sprite([frames], STILL_DURATION * count)
