"""Fallout's FRM animations, whole or split into a file for each direction (FR0 to FR5). They are big-endian.

    header       u32 version, u16 frames a second, u16 action frame, u16 frames in a direction,
                 6 x i16 offset x, 6 x i16 offset y, 6 x u32 start of each direction's frames, u32 size of all frames
    each frame   u16 width, u16 height, u32 size, i16 step x, i16 step y, then width x height indices

A start counts from the end of the header. A step is how far the animation moves at that frame, in pixels. The version,
the action frame and the sizes are not read.

An FRM has no palette: it uses Fallout's standard one, or a `.pal` file beside it. So it is decoded in two stages. Each
direction is read as a `Track` of indices, and `assemble_sprite` then colours the tracks, from one file or from six.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.fallout_palette import STANDARD_PALETTE, PaletteAnimation, cycled_palette, find_palette_animation
from gpubake.formats.palette import RGB_PALETTE_BYTES, Palette, look_up_colours, palette_from_vga
from gpubake.formats.sprite import MAX_PIXELS, Frame, Sprite, check_size

DIRECTION_COUNT = 6
"""How many directions an FRM has, if it has more than one."""

_HEADER = struct.Struct(">4xH2xH6h6h6I4x")
_FRAME_HEADER = struct.Struct(">HH4xhh")
_TRACK_OF_SQUARE_GRID_DIRECTION = (0, 1, 2, 2, 3, 4, 5, 5)  # for each of a square grid's eight directions


class _FrmHeader(NamedTuple):
    frames_per_second: int
    frame_count: int
    offsets_x: tuple[int, ...]  # this and the next two have a value for each direction
    offsets_y: tuple[int, ...]
    starts: tuple[int, ...]


_FrmFrame = tuple[int, int, int, tuple[int, int]]
"""A frame's start in its track's `indices`, its width and height, and its step. A named tuple is too slow to make."""


class Track(NamedTuple):
    """One direction of an FRM, before its colours are looked up."""

    frames_per_second: int
    offset: tuple[int, int]  # x and y in pixels, for all its frames
    indices: NDArray[np.uint8]  # flat: all its frames with their headers, so that one look-up colours them all
    frames: list[_FrmFrame]


def read_tracks(data: bytes) -> list[Track]:
    """Read the one or six directions of a whole FRM. Raises `BakeError` for any other number, or for damage."""
    header = _read_header(data)
    later_starts = header.starts[1:]  # a direction that starts at 0, like the first, is absent
    direction_count = 1 + later_starts.index(0) if 0 in later_starts else DIRECTION_COUNT
    if direction_count not in (1, DIRECTION_COUNT):
        raise BakeError(f"has {direction_count} directions; it needs 1 or {DIRECTION_COUNT}")
    return [_read_frames(data, header, direction) for direction in range(direction_count)]


def read_track(data: bytes, direction: int) -> Track:
    """Read one direction, as from a file FR0 to FR5. Raises `BakeError` for damage."""
    return _read_frames(data, _read_header(data), direction)


def _read_header(data: bytes) -> _FrmHeader:
    if len(data) < _HEADER.size:
        raise BakeError(f"is cut short: an FRM header needs {_HEADER.size} bytes, but there are {len(data)}")
    fields = _HEADER.unpack_from(data)
    frames_per_second, frame_count = fields[:2]
    return _FrmHeader(frames_per_second, frame_count, offsets_x=fields[2:8], offsets_y=fields[8:14], starts=fields[14:])


def _read_frames(data: bytes, header: _FrmHeader, direction: int) -> Track:
    """Walk the frames of one direction, checking that the file holds each."""
    if header.frame_count == 0:
        raise BakeError("has a frame count of zero")

    body = memoryview(data)[_HEADER.size + header.starts[direction] :]
    position = 0
    frames = []
    for index in range(header.frame_count):
        if position + _FRAME_HEADER.size > len(body):
            raise BakeError(f"is cut short: it ends before frame {index} of direction {direction}")
        width, height, step_x, step_y = _FRAME_HEADER.unpack_from(body, position)
        position += _FRAME_HEADER.size

        if not 0 < width * height <= len(body) - position:
            raise BakeError(
                f"is cut short or damaged: frame {index} of direction {direction} is {width}x{height}, "
                f"and {len(body) - position} bytes remain for it"
            )
        frames.append((position, width, height, (step_x, step_y)))
        position += width * height

    offset = (header.offsets_x[direction], header.offsets_y[direction])
    return Track(header.frames_per_second, offset, np.frombuffer(body, np.uint8, position), frames)


def fit_to_directions(tracks: list[Track], direction_count: int) -> list[Track]:
    """Fit six tracks to an engine with eight directions, by using the third and the last twice.

    A single track, or six for an engine with six directions, are returned as they are.
    """
    if direction_count == 8 and len(tracks) > 1:
        return [tracks[index] for index in _TRACK_OF_SQUARE_GRID_DIRECTION]
    return tracks


def decode_pal(data: bytes) -> Palette:
    """Decode a `.pal` file, which starts with 256 colours of six bits a channel. Index 0 is clear."""
    if len(data) < RGB_PALETTE_BYTES:
        raise BakeError(f"has {len(data) // 3} colours, but a palette needs 256")
    palette = palette_from_vga(data)
    palette[0] = 0
    return palette


def assemble_sprite(tracks: Sequence[Track], palette: Palette | None) -> Sprite:
    """Colour the tracks, as the directions of one sprite. Raises `BakeError` if they differ in length or are too large.

    Without a palette the standard one is used, and a still picture with its cycling colours becomes an animation.
    """
    _check_tracks(tracks)
    first_track = tracks[0]
    frame_count = len(first_track.frames)

    if palette is None:
        palette = STANDARD_PALETTE
        if frame_count == 1:
            animation = find_palette_animation(first_track.indices[_FRAME_HEADER.size :])
            if animation:
                return _animate_still(tracks, animation)

    frame_ms = 1000 // first_track.frames_per_second if first_track.frames_per_second else 0
    return Sprite([_colour_track(track, palette) for track in tracks], frame_ms * frame_count)


def _check_tracks(tracks: Sequence[Track]) -> None:
    """Raise `BakeError` unless all tracks have as many frames as the first, and their pixels fit in a sprite."""
    frame_count = len(tracks[0].frames)
    pixel_count = 0
    for direction, track in enumerate(tracks):
        if len(track.frames) != frame_count:
            raise BakeError(
                f"has {frame_count} frames in direction 0, but {len(track.frames)} in direction {direction}"
            )
        pixel_count += len(track.indices) - frame_count * _FRAME_HEADER.size
    if pixel_count > MAX_PIXELS:
        raise BakeError(f"is past the limit of {MAX_PIXELS:,} pixels in a sprite")


def _animate_still(tracks: Sequence[Track], animation: PaletteAnimation) -> Sprite:
    """Colour the single frame of each track once for each state of the cycling palette."""
    for track in tracks:
        [(_, width, height, _)] = track.frames
        check_size(width, height, animation.frame_count * len(tracks))

    palettes = [cycled_palette(index) for index in range(animation.frame_count)]
    directions = [[_colour_track(track, palette)[0] for palette in palettes] for track in tracks]
    # The engine's baker does not cycle the palette for the very first frame, so its alarm red is two levels darker.
    directions[0][0] = _colour_track(tracks[0], STANDARD_PALETTE)[0]
    return Sprite(directions, animation.frame_count * animation.frame_ms)


def _colour_track(track: Track, palette: Palette) -> list[Frame | int]:
    """The frames of a track in the colours of a palette. Their pixels are views of one array."""
    colours = look_up_colours(palette, track.indices)
    return [
        Frame(np.ndarray((height, width, 4), np.uint8, colours, 4 * start), track.offset, step)
        for start, width, height, step in track.frames
    ]
