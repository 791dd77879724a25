"""Arcanum's ART: an animation of indexed frames, seen in one or eight rotations. It is little-endian.

    header     u32 flags, u32 frames a second, u32 rotations, 4 x u32 "this palette is present", 4 unused bytes,
               u32 frames in a rotation, 96 unused bytes
    palettes   for each that is present, 256 x (blue, green, red, spare). Index 0 is clear
    table      for each frame, rotation by rotation: u32 width, u32 height, u32 size of its pixels,
               i32 x and y of its hot spot, 8 unused bytes
    pixels     for each frame, in the same order: its indices, as they are if the size is width x height, else as runs

A FOFRM, which is a text that lists images as the frames of a sprite, can give options, as in `man$1thvf7-5.art`. They
come in any order and letter case:

    0 to 3     the palette
    t          translucent: a colour's alpha is its brightest channel
    h, v       mirrored horizontally, vertically
    f5, f7-5   only this frame, or these frames in this order
"""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer, Uint32Pointer
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import BGRX_PALETTE_BYTES, Palette, channels_of, look_up_colours, palette_from_bgrx
from gpubake.formats.sprite import Frame, Pixels, Sprite, check_frame_sizes

_TABLE_ROW = struct.Struct("<3I2i8x")
_SINGLE_ROTATION_FLAG = 1  # the file has one rotation, whatever its header counts
_LITERAL_BASE = 128  # a run whose first byte is above this lists its indices one by one

# By the engine's number of directions: which of a file's eight rotations each direction shows.
_ROTATION_OF_DIRECTION = {6: (1, 2, 3, 5, 6, 7), 8: (1, 2, 3, 4, 5, 6, 7, 0)}

# The groups are the first frame, the dash and the last frame. Any further digits and dashes mean nothing.
_FRAME_RANGE_OPTION = re.compile(r"f(?=[-0-9])([0-9]{0,9})(-?)([0-9]{0,9})[-0-9]*")


class _ArtFrame(NamedTuple):
    """A row of the table, and where that frame's pixels start in the file."""

    width: int
    height: int
    stored_size: int
    hot_spot_x: int
    hot_spot_y: int
    pixels_offset: int


class _ArtFile(NamedTuple):
    frames_per_second: int
    rotation_count: int
    frames_per_rotation: int
    palettes: list[bytes]  # as stored
    frames: list[_ArtFrame]  # rotation by rotation


class _ArtOptions(NamedTuple):
    palette_index: int
    is_translucent: bool
    x_sign: int  # -1 if mirrored horizontally, else 1
    y_sign: int  # -1 if mirrored vertically, else 1
    frame_indices: range


def decode_art(data: bytes, options: str, direction_count: int) -> Sprite:
    """Decode an ART for an engine with six or eight directions. A file without eight rotations gives one direction.

    `options` is what a FOFRM puts between `$` and the extension. Raises `BakeError` for a damaged or oversized file.
    """
    art = _read_art(data)
    chosen = _parse_options(options, art.frames_per_rotation)
    palette = _choose_palette(art.palettes, chosen)

    rotations = _ROTATION_OF_DIRECTION[direction_count] if art.rotation_count == 8 else (0,)
    directions = [
        [art.frames[rotation * art.frames_per_rotation + index] for index in chosen.frame_indices]
        for rotation in rotations
    ]
    frame_count = len(chosen.frame_indices)
    check_frame_sizes(((frame.width, frame.height) for frames in directions for frame in frames), frame_count)

    frame_ms = 1000 // art.frames_per_second if art.frames_per_second else 0
    return Sprite(
        [[_decode_frame(data, frame, palette, chosen) for frame in frames] for frames in directions],
        frame_ms * frame_count,
    )


def _read_art(data: bytes) -> _ArtFile:
    """Read the header, the palettes and the table, and check that the file holds every frame's bytes."""
    cursor = Cursor(data)
    header = cursor.read("7I4xI96x")
    flags, frames_per_second, rotation_count = header[:3]
    *palette_presence, frames_per_rotation = header[3:]
    if flags & _SINGLE_ROTATION_FLAG:
        rotation_count = 1

    palettes = []
    for is_present in palette_presence:
        if is_present:
            palettes.append(cursor.take(BGRX_PALETTE_BYTES))
    if not (palettes and frames_per_rotation and rotation_count):
        raise BakeError(
            f"is damaged: it has {len(palettes)} palettes, "
            f"and {frames_per_rotation} frames in {rotation_count} rotations"
        )

    table = cursor.take(_TABLE_ROW.size * rotation_count * frames_per_rotation)
    frames = []
    for row in _TABLE_ROW.iter_unpack(table):
        frame = _ArtFrame._make((*row, cursor.offset))
        cursor.skip(frame.stored_size)
        frames.append(frame)
    return _ArtFile(frames_per_second, rotation_count, frames_per_rotation, palettes, frames)


@lru_cache(256)
def _parse_options(options: str, frame_count: int) -> _ArtOptions:
    """Parse a FOFRM's options for an ART. Of several palettes or ranges of frames, the last counts."""
    options = options.lower()
    frame_ranges = _FRAME_RANGE_OPTION.findall(options)
    letters = _FRAME_RANGE_OPTION.sub("", options)
    palette_digits = re.findall("[0-3]", letters)

    frame_indices = range(frame_count)
    if frame_ranges:
        first_digits, dash, last_digits = frame_ranges[-1]
        first = min(int(first_digits or 0), frame_count - 1)
        last = min(int(last_digits or frame_count), frame_count - 1) if dash else first
        step = 1 if last >= first else -1
        frame_indices = range(first, last + step, step)

    return _ArtOptions(
        palette_index=int(palette_digits[-1]) if palette_digits else 0,
        is_translucent="t" in letters,
        x_sign=-1 if "h" in letters else 1,
        y_sign=-1 if "v" in letters else 1,
        frame_indices=frame_indices,
    )


def _choose_palette(palettes: list[bytes], options: _ArtOptions) -> Palette:
    """Convert the palette that the options ask for, or the first if the file lacks that one."""
    stored = palettes[options.palette_index if options.palette_index < len(palettes) else 0]
    palette = palette_from_bgrx(stored)
    if options.is_translucent:
        channels = channels_of(palette)
        spare_bytes = np.frombuffer(stored, np.uint8)[3::4]
        channels[:, 3] = channels[:, :3].max(axis=1) | spare_bytes
    palette[0] = 0
    return palette


def _decode_frame(data: bytes, frame: _ArtFrame, palette: Palette, options: _ArtOptions) -> Frame:
    """Decode and mirror one frame.

    The game places a frame by the middle of its bottom edge, and an ART by its hot spot. The frame's `step`, which is a
    move in pixels, makes up the difference.
    """
    pixels = _decode_pixels(data, frame, palette)
    if options.x_sign < 0 or options.y_sign < 0:
        whole_pixels = pixels.view(np.uint32)  # copied much faster than four channels each
        pixels = whole_pixels[:: options.y_sign, :: options.x_sign].copy().view(np.uint8)
    step_x = options.x_sign * (frame.width // 2 - frame.hot_spot_x)
    step_y = options.y_sign * (frame.height - frame.hot_spot_y)
    return Frame(pixels, step=(step_x, step_y))


def _decode_pixels(data: bytes, frame: _ArtFrame, palette: Palette) -> Pixels:
    """Colour a frame's indices, whether they are plain or in runs. What the runs do not reach stays clear."""
    start = frame.pixels_offset
    pixel_count = frame.width * frame.height
    if frame.stored_size == pixel_count:
        indices = np.frombuffer(data, np.uint8, pixel_count, start).reshape(frame.height, frame.width)
        return look_up_colours(palette, indices)

    pixels = np.zeros((frame.height, frame.width, 4), np.uint8)
    if not _unpack_art(data, start, start + frame.stored_size, palette, pixels, pixel_count):
        raise BakeError(f"is damaged: the runs at byte {start} do not fit their frame of {frame.width}x{frame.height}")
    return pixels


@Loop
def _unpack_art(
    data: Uint8Pointer, offset: int, end: int, palette: Uint32Pointer, pixels: Uint32Pointer, pixel_count: int
) -> int:
    """Paint the runs in `data[offset:end]` into `pixels`, which holds `pixel_count` colours of the 256 in `palette`.

    A run starts with a byte N. If N is above 128, N - 128 indices follow. Otherwise one follows, for N pixels.
    Returns 1, or 0 if a run passes the end of the data or of the pixels.
    """
    painted = 0
    while offset < end:
        is_literal = data[offset] > _LITERAL_BASE
        length = data[offset] - _LITERAL_BASE if is_literal else data[offset]
        index_count = length if is_literal else 1
        offset += 1
        if offset + index_count > end or painted + length > pixel_count:
            return 0

        if is_literal:
            for step in range(length):
                pixels[painted + step] = palette[data[offset + step]]
        else:
            colour = palette[data[offset]]
            for step in range(length):
                pixels[painted + step] = colour
        offset += index_count
        painted += length
    return 1
