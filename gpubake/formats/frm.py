"""Fallout's FRM animations, whole or split into a file a direction (FR0 to FR5)."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.fallout_palette import STANDARD, cycle_of, cycled
from gpubake.formats.palette import VGA_SIZE, Palette, from_vga, look_up
from gpubake.formats.sprite import MAX_PIXELS, Frame, Sprite, check_size

DIRECTIONS = 6

_HEADER = struct.Struct(">4xH2xH6h6h6I4x")
_FRAME = struct.Struct(">HH4xhh")


class Track(NamedTuple):
    """One direction, before its colours are looked up."""

    rate: int  # frames a second
    offset: tuple[int, int]
    indices: NDArray[np.uint8]  # all of its frames, with their headers between them
    frames: list[tuple[int, int, int, tuple[int, int]]]  # start in `indices`, width, height, step


def _header(data: bytes) -> tuple[int, ...]:
    if len(data) < _HEADER.size:
        raise BakeError(f"is cut short: an FRM header needs {_HEADER.size} bytes, but there are {len(data)}")
    return _HEADER.unpack_from(data)


def read_track(data: bytes, direction: int) -> Track:
    rate, count, *tables = _header(data)
    x, y, start = tables[direction::DIRECTIONS]
    if count == 0:
        raise BakeError("has a frame count of zero")
    body, at, frames = memoryview(data)[_HEADER.size + start :], 0, []
    for index in range(count):
        if at + _FRAME.size > len(body):
            raise BakeError(f"is cut short: it ends before frame {index} of direction {direction}")
        width, height, step_x, step_y = _FRAME.unpack_from(body, at)
        at += _FRAME.size
        if not 0 < width * height <= len(body) - at:
            raise BakeError(
                f"is cut short or damaged: frame {index} of direction {direction} is {width}x{height}, "
                f"and {len(body) - at} bytes remain for it"
            )
        frames.append((at, width, height, (step_x, step_y)))
        at += width * height
    return Track(rate, (x, y), np.frombuffer(body, np.uint8, at), frames)


def read_tracks(data: bytes) -> list[Track]:
    """Every direction of a whole FRM. One whose data starts at 0, like the first's, is absent."""
    starts = _header(data)[-DIRECTIONS + 1 :]
    if starts[0] and not all(starts):
        raise BakeError(f"has {1 + starts.index(0)} directions; it needs 1 or {DIRECTIONS}")
    return [read_track(data, direction) for direction in range(DIRECTIONS if starts[0] else 1)]


def spread(tracks: list[Track], directions: int) -> list[Track]:
    """On a square grid, the third and the last of the six directions each stand for two."""
    return [tracks[index] for index in (0, 1, 2, 2, 3, 4, 5, 5)] if directions == 8 and len(tracks) > 1 else tracks


def decode_pal(data: bytes) -> Palette:
    if len(data) < VGA_SIZE:
        raise BakeError(f"has {len(data) // 3} colours, but a palette needs 256")
    palette = from_vga(data)
    palette[0] = 0
    return palette


def _paint(track: Track, palette: Palette) -> list[Frame | int]:
    colours = look_up(palette, track.indices)
    return [
        Frame(colours[at : at + width * height].reshape(height, width, 4), track.offset, step)
        for at, width, height, step in track.frames
    ]


def assemble(tracks: Sequence[Track], palette: Palette | None) -> Sprite:
    """Colour the tracks. A still picture that uses cycling colours of the standard palette becomes an animation."""
    first = tracks[0]
    count = len(first.frames)
    for direction, track in enumerate(tracks):
        if len(track.frames) != count:
            raise BakeError(f"has {count} frames in direction 0, but {len(track.frames)} in direction {direction}")
    if sum(len(track.indices) - count * _FRAME.size for track in tracks) > MAX_PIXELS:
        raise BakeError(f"is past the limit of {MAX_PIXELS:,} pixels in a sprite")

    if palette is None and count == 1 and (cycle := cycle_of(first.indices[_FRAME.size :])):
        count, time = cycle
        for track in tracks:
            check_size(*track.frames[0][1:3], count * len(tracks))
        palettes = [cycled(frame) for frame in range(count)]
        directions = [[_paint(track, colours)[0] for colours in palettes] for track in tracks]
        directions[0][:1] = _paint(first, STANDARD)  # the engine's alarm red is two levels darker in this one frame
        return Sprite(directions, count * time)

    duration = 1000 // first.rate * count if first.rate else 0
    return Sprite([_paint(track, STANDARD if palette is None else palette) for track in tracks], duration)
