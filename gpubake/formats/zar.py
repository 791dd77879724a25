"""Fallout Tactics' ZAR pictures, and its TIL tiles, which are lists of them."""

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette, from_rgb
from gpubake.formats.sprite import MAX_FRAMES, MAX_PIXELS, STILL_DURATION, Frame, Pixels, Sprite, check_size

# A run starts with a byte: its length times four, plus its kind. Each of its pixels then has
_CLEAR, _INDEX, _INDEX_ALPHA, _ALPHA = range(4)  # nothing; a colour; a colour and an alpha; an alpha alone
_PIXEL_BYTES = (0, 1, 2, 1)
_RUN_BYTES = [1 + (control >> 2) * _PIXEL_BYTES[control & 3] for control in range(256)]


def read_palette(cursor: Cursor) -> Palette:
    """A count, then blue, green, red and a spare byte for each."""
    if (count := cursor.count()) > 256:
        raise BakeError(f"is damaged: the palette before byte {cursor.at} claims {count} colours")
    return from_rgb(np.frombuffer(cursor.take(4 * count), np.uint8).reshape(-1, 4)[:, 2::-1])


def decode_runs(runs: bytes, palette: Palette, default: int, most: int) -> NDArray[np.uint8]:
    """(pixels, 4). There may be fewer than `most`. Runs of alpha alone have the palette's colour `default`."""
    starts, at = [], 0
    while at < len(runs):
        starts.append(at)
        at += _RUN_BYTES[runs[at]]
    data, heads = np.frombuffer(runs + bytes(2), np.uint8), np.array(starts, np.intp)
    lengths, kinds = (data[heads] >> 2).astype(np.intp), data[heads] & 3
    if at > len(runs) or lengths.sum() > most:
        raise BakeError("is damaged: its runs of pixels do not fit their picture")

    strides = np.take(_PIXEL_BYTES, kinds)
    offsets = np.repeat(heads + 1 - strides * (np.cumsum(lengths) - lengths), lengths)
    offsets += np.repeat(strides, lengths) * np.arange(len(offsets))
    kind, first = np.repeat(kinds, lengths), data[offsets]
    colours = palette[np.where(kind == _ALPHA, np.uint8(default), first)]
    colours[kind == _CLEAR] = 0
    pixels = colours.view(np.uint8).reshape(-1, 4)
    pixels[:, 3] = np.choose(kind, [np.uint8(0), np.uint8(255), data[offsets + 1], first])
    return pixels


def _read_picture(cursor: Cursor, room: int) -> Pixels:
    cursor.expect(b"<zar>\0")
    version, width, height, has_palette = cursor.read("cxII?")
    check_size(width, height)
    if width * height > room:
        raise BakeError(f"is past the limit of {MAX_PIXELS:,} pixels in a sprite")
    palette = read_palette(cursor) if has_palette else np.zeros(256, np.uint32)
    default = cursor.take(1)[0] if has_palette and version == b"4" else 0
    decoded = decode_runs(cursor.take(cursor.count()), palette, default, width * height)
    pixels = np.zeros((height * width, 4), np.uint8)
    pixels[: len(decoded)] = decoded
    return pixels.reshape(height, width, 4)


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
