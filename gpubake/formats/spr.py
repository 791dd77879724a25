"""Fallout Tactics' SPR: named sequences that play the frames of animations, each frame in four layers of ZAR runs."""

import math
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette
from gpubake.formats.sprite import MAX_FRAMES, MAX_PIXELS, STILL_DURATION, Frame, Pixels, Sprite, take_room
from gpubake.formats.zar import MISFIT, paint_runs, read_palette

_LAYERS = 4  # other, skin, hair, armour
_LAYER = struct.Struct("<II6scxII?I")
_FACINGS = {6: (2, 3, 4, 6, 7, 0), 8: (2, 3, 4, 5, 6, 7, 0, 1)}  # of the file's eight, for each of the engine's
_TINT = re.compile(r"\[[\s,]*" + r"[\s,]+".join([r"([-+]?\d{1,9})"] * 4) + r"[^]]*\]")
_EVENT_WITH_POINT = -43  # other events are one negative number in a sequence; three coordinates follow this one
_GRID_ANGLE, _PIXELS_A_UNIT = math.radians(63.5), 6.7


class _SprLayer(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    start: int  # of its runs
    end: int


class _SprAnimation(NamedTuple):
    data: bytes
    palettes: list[Palette]
    corners: NDArray[np.int32]  # (frames, facings, 2): where each picture lies
    layers: list[_SprLayer | None]
    order: NDArray[np.intp]  # (frames, facings, 4): indices into `layers`


def _read_options(options: str) -> tuple[NDArray[np.int64], str]:
    """`[layer,r,g,b]` as often as wanted, then a sequence's name. A layer that does not exist means all."""
    tints = np.zeros((_LAYERS, 3), np.int64)
    for match in _TINT.finditer(options):
        layer, *colour = map(int, match.groups())
        tints[layer if 0 <= layer < _LAYERS else slice(None)] = colour
    return tints, options.rpartition("]")[2]


def _shown_frames(items: bytes) -> Iterator[int]:
    numbers = struct.iter_unpack("<h", items)
    for (number,) in numbers:
        if number >= 0:
            yield number
        for _ in range(3 if number == _EVENT_WITH_POINT else 0):
            next(numbers, None)


def _find_sequence(cursor: Cursor, wanted: str) -> tuple[list[int], int]:
    """Its frames, and the number of its animation. Without a name, the first."""
    names = []
    for _ in range(cursor.count()):
        count = cursor.count()
        items = cursor.take(6 * count)[: 2 * count]
        names.append(cursor.take(cursor.count()).decode("utf-8", "replace"))
        (animation,) = cursor.read("H")
        if wanted.lower() in ("", names[-1].lower()):
            return list(_shown_frames(items)), animation
    raise BakeError(f"has no sequence {wanted!r}; it has {', '.join(names[:40]) or 'none'}")


def _read_layer(cursor: Cursor) -> _SprLayer | None:
    if cursor.at == len(cursor.data) or cursor.data[cursor.at] > 1 or not cursor.data[cursor.skip(1)]:
        return None
    x, y, signature, version, width, height, has_palette, size = _LAYER.unpack_from(
        cursor.data, cursor.skip(_LAYER.size)
    )
    if signature != b"<zar>\0" or version not in b"45" or has_palette:
        raise BakeError("is damaged: a layer is not a ZAR of version 4 or 5 without a palette")
    return _SprLayer(x, y, width, height, cursor.skip(size), cursor.at)


def _read_animation(data: bytes, number: int) -> _SprAnimation:
    cursor = Cursor(data)
    for _ in range(number + 1):
        cursor.pass_over(b"<spranim>")
    (pictures_at,) = cursor.read("3xI")
    cursor.skip(cursor.count())
    frames, facings = cursor.read("II")
    if not frames or not facings:
        raise BakeError(f"is damaged: animation {number} has {frames} frames in {facings} directions")
    boxes = np.frombuffer(cursor.take(16 * frames * facings), "<i4").reshape(frames, facings, 4)

    cursor.at, numbers = pictures_at, np.arange(frames * facings * _LAYERS)
    order = numbers.reshape(frames, facings, _LAYERS)
    cursor.expect(b"<spranim_img>\0")
    if cursor.read("cx") == (b"2",):  # deflated, and stored layer by layer
        cursor, order = Cursor(cursor.inflate(cursor.count())), numbers.reshape(_LAYERS, facings, frames).T
    palettes = [read_palette(cursor) for _ in range(_LAYERS)]
    layers = [_read_layer(cursor) for _ in range(order.size)]
    return _SprAnimation(cursor.data, palettes, boxes[..., :2], layers, order)


def _size(layers: list[_SprLayer | None]) -> tuple[int, int]:
    width = height = 1
    for layer in filter(None, layers):
        width, height = max(width, layer.x + layer.width), max(height, layer.y + layer.height)
    return width, height


def _tinted(palette: Palette, tint: NDArray[np.int64]) -> Palette:
    """With one more entry, for clear pixels, which take the tint too."""
    channels = np.append(palette, np.uint32(0)).view(np.uint8).reshape(-1, 4)
    channels[:, :3] = (channels[:, :3] + tint).clip(0, 255)
    return channels.view(np.uint32).ravel()


def _paint(data: bytes, layers: list[_SprLayer | None], palettes: list[Palette], width: int, height: int) -> Pixels:
    """A later layer replaces what is under it where its alpha is 128 or more."""
    canvas = np.zeros((height, width, 4), np.uint8)
    for number, (layer, palette) in enumerate(zip(layers, palettes, strict=True)):
        if layer:
            colours = palette, palette.item(0), palette.item(-1), 128 if number else 0
            place = canvas, layer.y * width + layer.x, width, layer.width, layer.height
            if not paint_runs(data, layer.start, layer.end, *colours, *place):
                raise BakeError(MISFIT)
    return canvas


def decode_spr(data: bytes, options: str, directions: int) -> Sprite:
    """`options` are what a FOFRM puts between `$` and the extension."""
    tints, name = _read_options(options)
    cursor = Cursor(data)
    cursor.expect(b"<sprite>\0")
    left, right, centre_x, centre_y = cursor.read("2xBxBii3x")
    sequence, number = _find_sequence(cursor, name)
    animation = _read_animation(data, number)
    count, facings = animation.order.shape[:2]
    sequence = [frame for frame in sequence if frame < count] or [0]
    if len(sequence) > MAX_FRAMES:
        raise BakeError(f"is past a sprite's limit of {MAX_FRAMES} frames")

    # The file's centre is a corner of the figure's footprint; the engine wants the middle of it.
    root_x = centre_x - round((right - left) * _PIXELS_A_UNIT * math.sin(_GRID_ANGLE) / 2)
    root_y = centre_y - round((right + left) * _PIXELS_A_UNIT * math.cos(_GRID_ANGLE) / 2)
    palettes, order = list(map(_tinted, animation.palettes, tints)), animation.order.tolist()
    sprite, room = Sprite([], STILL_DURATION * len(sequence)), MAX_PIXELS
    for eighth in _FACINGS[directions][: 1 if facings == 1 else None]:
        facing, first = eighth * (100 * facings // 8) // 100, dict[int, int]()
        sprite.directions.append([])
        for index, frame in enumerate(sequence):
            if first.setdefault(frame, index) != index:
                sprite.directions[-1].append(first[frame])
                continue
            layers = [animation.layers[at] for at in order[frame][facing]]
            (width, height), (x, y) = _size(layers), animation.corners[frame, facing].tolist()
            room = take_room(room, width, height)
            step = x + width // 2 - root_x, y + height - root_y
            sprite.directions[-1].append(Frame(_paint(animation.data, layers, palettes, width, height), step=step))
    return sprite
