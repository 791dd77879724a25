"""Fallout Tactics' SPR: named *sequences*, each of which plays frames of one of the file's *animations*.

An animation has a picture for each frame and *facing*, which is a way that the figure can be turned. A picture is four
layers (other, skin, hair, armour). Each is stored as a ZAR, that game's picture of run-length coded palette indices
(see `zar`). The file is little-endian:

    header       "<sprite>\\0", 2 bytes, 3 x u8 size of the figure's box (along the ground, up, and along the ground),
                 i32 x and y of its centre, 3 bytes
    sequences    u32 count. For each: u32 N, N x i16 frame numbers and events, 4 N bytes, u32 length and name,
                 u16 number of its animation
    animations   for each: "<spranim>", 3 bytes, u32 offset of its pictures, u32 length and name, u32 frames,
                 u32 facings, and for each frame and facing a rectangle of 4 x i32 that starts with its left and top
    pictures     "<spranim_img>\\0", a digit of version and a 0, four palettes as in a ZAR, then the layers.
                 In version 2, all from the palettes on is a u32 size and a zlib stream
    a layer      u8 0 if it is absent. Else u8 1, u32 x and y in the picture, and a ZAR without a palette

A FOFRM, the engine's text file that makes a sprite from other files, can name an SPR with options, as in
`man$[1,12,0,0][3,0,-8,4]Walk.spr`. They are any number of `[layer,red,green,blue]`, which are added to a layer's
colours, and then the name of a sequence.
"""

import math
import re
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette, channels_of
from gpubake.formats.sprite import DEFAULT_FRAME_MS, Frame, PixelBudget, Pixels, Sprite, check_frame_count
from gpubake.formats.zar import RUNS_DO_NOT_FIT, ZAR_SIGNATURE, paint_runs, read_palette

_LAYER_COUNT = 4
_LAYER_HEADER = struct.Struct("<II6scxII?I")
_MIN_COVERING_ALPHA = 128  # from this alpha on, a layer's pixel replaces what is under it
_DEFLATED_VERSION = b"2"

_EVENT_WITH_POINT = -43  # any other event is one negative number in a sequence; three coordinates follow this one
_MAX_NAMES_IN_MESSAGE = 40

# By the engine's number of directions: how many eighths of a turn each direction is from a file's first facing.
_EIGHTHS_OF_DIRECTION = {6: (2, 3, 4, 6, 7, 0), 8: (2, 3, 4, 5, 6, 7, 0, 1)}

# How the ground is drawn: the angle of its axes from the vertical, and the length of a unit along them.
_GRID_ANGLE = math.radians(63.5)
_PIXELS_PER_UNIT = 6.7

# Four numbers in brackets, parted by commas or blanks. Whatever follows the fourth is ignored.
_TINT_OPTION = re.compile(r"\[[\s,]*" + r"[\s,]+".join([r"([-+]?\d{1,9})"] * 4) + r"[^]]*\]")


class _SprOptions(NamedTuple):
    tints: NDArray[np.int64]  # (layers, 3): what to add to red, green and blue
    sequence_name: str  # empty for the first sequence


class _SprSequence(NamedTuple):
    frame_numbers: list[int]
    animation_number: int


class _SprLayer(NamedTuple):
    """A layer's header, which ends in that of a ZAR, and where its runs start."""

    x: int
    y: int
    signature: bytes
    version: bytes
    width: int
    height: int
    has_palette: bool
    runs_size: int
    runs_start: int


class _SprAnimation(NamedTuple):
    data: bytes  # what the layers' runs lie in: the file, or the inflated pictures
    palettes: list[Palette]  # one for each of the four layers
    corners: NDArray[np.int32]  # (frames, facings, 2): the left and top of each picture
    layers: list[_SprLayer | None]  # of all pictures, in their stored order
    layer_indices: list[list[list[int]]]  # by frame and facing: the four indices into `layers`


def decode_spr(data: bytes, options: str, direction_count: int) -> Sprite:
    """Decode one sequence of an SPR for an engine with six or eight directions. A single facing gives one direction.

    `options` is what a FOFRM puts between `$` and the extension. Raises `BakeError` for a damaged or oversized file, or
    one that lacks the sequence.
    """
    chosen = _parse_options(options)
    cursor = Cursor(data)
    root = _read_root(cursor)
    sequence = _find_sequence(cursor, chosen.sequence_name)
    animation = _read_animation(data, sequence.animation_number, chosen.tints)

    frame_count, facing_count = animation.corners.shape[:2]
    frame_numbers = [number for number in sequence.frame_numbers if number < frame_count] or [0]
    check_frame_count(len(frame_numbers))

    budget = PixelBudget()
    directions = []
    for facing in _choose_facings(facing_count, direction_count):
        directions.append(_paint_direction(animation, frame_numbers, facing, root, budget))
    return Sprite(directions, DEFAULT_FRAME_MS * len(frame_numbers))


def _parse_options(options: str) -> _SprOptions:
    """Parse a FOFRM's options for an SPR. A tint for a layer that does not exist is for all layers."""
    tints = np.zeros((_LAYER_COUNT, 3), np.int64)
    for match in _TINT_OPTION.finditer(options):
        layer, *tint = map(int, match.groups())
        if 0 <= layer < _LAYER_COUNT:
            tints[layer] = tint
        else:
            tints[:] = tint
    _, _, sequence_name = options.rpartition("]")
    return _SprOptions(tints, sequence_name)


def _read_root(cursor: Cursor) -> tuple[int, int]:
    r"""Read the file's header, and return the x and y of the point that the figure stands on, in pixels.

    The header's centre is the lowest corner of the figure's footprint. The engine wants the middle of it:

                  /\
                /    \
                \ root \
    leftward side \    /
                    \/ rightward side
                  centre
    """
    cursor.expect(b"<sprite>\0")
    header = cursor.read("2xBxBii3x")
    rightward_side, leftward_side = header[:2]
    centre_x, centre_y = header[2:]
    root_x = centre_x - round((leftward_side - rightward_side) * _PIXELS_PER_UNIT * math.sin(_GRID_ANGLE) / 2)
    root_y = centre_y - round((leftward_side + rightward_side) * _PIXELS_PER_UNIT * math.cos(_GRID_ANGLE) / 2)
    return root_x, root_y


def _find_sequence(cursor: Cursor, wanted_name: str) -> _SprSequence:
    """Read sequences up to the one of this name, in any letter case. An empty name finds the first."""
    names = []
    sequence_count = cursor.read_u32()
    for _ in range(sequence_count):
        item_count = cursor.read_u32()
        items = cursor.take(6 * item_count)[: 2 * item_count]  # without the four unread bytes for each
        name_length = cursor.read_u32()
        name = cursor.take(name_length).decode("utf-8", "replace")
        (animation_number,) = cursor.read("H")
        if not wanted_name or wanted_name.lower() == name.lower():
            return _SprSequence(_drop_events(items), animation_number)
        names.append(name)

    listed_names = ", ".join(names[:_MAX_NAMES_IN_MESSAGE]) or "none"
    raise BakeError(f"has no sequence {wanted_name!r}; it has {listed_names}")


def _drop_events(items: bytes) -> list[int]:
    """The frame numbers among the i16 items of a sequence."""
    frame_numbers = []
    coordinates_to_skip = 0
    for (item,) in struct.iter_unpack("<h", items):
        if coordinates_to_skip:
            coordinates_to_skip -= 1
        elif item == _EVENT_WITH_POINT:
            coordinates_to_skip = 3
        elif item >= 0:
            frame_numbers.append(item)
    return frame_numbers


def _read_animation(data: bytes, number: int, tints: NDArray[np.int64]) -> _SprAnimation:
    """Read an animation's rectangles, its palettes with `tints` added, and the headers of all its layers."""
    cursor = Cursor(data)
    for _ in range(number + 1):
        cursor.seek_past(b"<spranim>")
    (pictures_offset,) = cursor.read("3xI")
    name_length = cursor.read_u32()
    cursor.skip(name_length)
    frame_count, facing_count = cursor.read("II")
    if not frame_count or not facing_count:
        raise BakeError(f"is damaged: animation {number} has {frame_count} frames in {facing_count} directions")
    rectangles = cursor.read_array("<i4", 4 * frame_count * facing_count).reshape(frame_count, facing_count, 4)

    cursor.offset = pictures_offset
    cursor.expect(b"<spranim_img>\0")
    (version,) = cursor.read("cx")
    stored_order = np.arange(frame_count * facing_count * _LAYER_COUNT)
    if version == _DEFLATED_VERSION:  # its layers are also stored in the opposite nesting
        inflated_size = cursor.read_u32()
        cursor = Cursor(cursor.inflate(inflated_size))
        layer_indices = stored_order.reshape(_LAYER_COUNT, facing_count, frame_count).T
    else:
        layer_indices = stored_order.reshape(frame_count, facing_count, _LAYER_COUNT)

    palettes = [_tint_palette(read_palette(cursor), tint) for tint in tints]
    layers = [_read_layer(cursor) for _ in range(layer_indices.size)]
    return _SprAnimation(cursor.data, palettes, rectangles[..., :2], layers, layer_indices.tolist())


def _tint_palette(palette: Palette, tint: NDArray[np.int64]) -> Palette:
    """Add red, green and blue to a palette. It gets a 257th entry for clear pixels, which take the tint too."""
    tinted = np.append(palette, np.uint32(0))
    channels = channels_of(tinted)
    channels[:, :3] = (channels[:, :3] + tint).clip(0, 255)
    return tinted


def _read_layer(cursor: Cursor) -> _SprLayer | None:
    """Read a layer's header, and move past its runs. Returns None for a layer that is absent.

    The layers may stop early, at the end of the data or at a byte above 1. The cursor then stays where it is.
    """
    if cursor.offset == len(cursor.data) or cursor.data[cursor.offset] > 1:
        return None
    is_present = cursor.data[cursor.skip(1)]
    if not is_present:
        return None

    header = _LAYER_HEADER.unpack_from(cursor.data, cursor.skip(_LAYER_HEADER.size))
    layer = _SprLayer._make((*header, cursor.offset))
    if layer.signature != ZAR_SIGNATURE or layer.version not in (b"4", b"5") or layer.has_palette:
        raise BakeError("is damaged: a layer is not a ZAR of version 4 or 5 without a palette")
    cursor.skip(layer.runs_size)
    return layer


def _choose_facings(facing_count: int, direction_count: int) -> list[int]:
    """The facing that each direction of the sprite shows. A file's facings are spread evenly round a full turn."""
    if facing_count == 1:
        return [0]
    facings_per_100_eighths = 100 * facing_count // 8  # rounded down here, as in the engine's baker
    return [eighths * facings_per_100_eighths // 100 for eighths in _EIGHTHS_OF_DIRECTION[direction_count]]


def _paint_direction(
    animation: _SprAnimation, frame_numbers: list[int], facing: int, root: tuple[int, int], budget: PixelBudget
) -> list[Frame | int]:
    """Paint a sequence's frames in one facing, and charge them to `budget`.

    A frame that comes again is not painted again. In its place is the index at which it first came.
    """
    root_x, root_y = root
    frames: list[Frame | int] = []
    first_index_of_number: dict[int, int] = {}
    for index, number in enumerate(frame_numbers):
        if number in first_index_of_number:
            frames.append(first_index_of_number[number])
            continue
        first_index_of_number[number] = index

        layers = [animation.layers[layer_index] for layer_index in animation.layer_indices[number][facing]]
        width, height = _picture_size(layers)
        budget.spend(width, height)
        pixels = _paint_picture(animation, layers, width, height)

        left, top = animation.corners[number, facing].tolist()
        step = (left + width // 2 - root_x, top + height - root_y)  # from the root to the middle of the bottom edge
        frames.append(Frame(pixels, step=step))
    return frames


def _picture_size(layers: list[_SprLayer | None]) -> tuple[int, int]:
    """The width and height that hold all these layers, and at least one pixel."""
    width = 1
    height = 1
    for layer in layers:
        if layer:
            width = max(width, layer.x + layer.width)
            height = max(height, layer.y + layer.height)
    return width, height


def _paint_picture(animation: _SprAnimation, layers: list[_SprLayer | None], width: int, height: int) -> Pixels:
    """Paint a picture's four layers in order. Nothing is blended: a pixel replaces the one below, or is dropped."""
    canvas = np.zeros((height, width, 4), np.uint8)
    for layer_number, layer in enumerate(layers):
        if layer is None:
            continue
        palette = animation.palettes[layer_number]
        default_colour = palette.item(0)
        clear_colour = palette.item(-1)
        min_alpha = _MIN_COVERING_ALPHA if layer_number > 0 else 0
        top_left = layer.y * width + layer.x
        runs_fit = paint_runs(
            animation.data,
            layer.runs_start,
            layer.runs_start + layer.runs_size,
            palette,
            default_colour,
            clear_colour,
            min_alpha,
            canvas,
            top_left,
            width,
            layer.width,
            layer.height,
        )
        if not runs_fit:
            raise BakeError(RUNS_DO_NOT_FIT)
    return canvas
