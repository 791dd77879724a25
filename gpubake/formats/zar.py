"""Fallout Tactics' ZAR pictures, and its TIL tiles, which are lists of them. Both are little-endian.

    ZAR       "<zar>\\0", a digit of version and a 0, u32 width, u32 height, u8 "has a palette",
              the palette if so, u32 size of the runs, the runs
    palette   u32 count, then that many of (blue, green, red, spare). In version 4, a u8 index of the default colour
    TIL       "<tile>\\0", fields that are not read, "<tiledata>", 3 more bytes, u32 count, that many ZARs

The runs fill the picture row by row, and may cross from one row to the next. A run starts with a byte that is its
length times 4, plus its type. The type says what follows for each of its pixels:

    0   nothing; the pixels are clear
    1   an index; they are opaque
    2   an index and an alpha
    3   an alpha; they have the default colour
"""

import numpy as np

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer, Uint32Pointer
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import COLOUR_COUNT, Palette, palette_from_bgrx
from gpubake.formats.sprite import DEFAULT_FRAME_MS, MAX_FRAMES, Frame, PixelBudget, Pixels, Sprite

ZAR_SIGNATURE = b"<zar>\0"
RUNS_DO_NOT_FIT = "is damaged: its runs of pixels do not fit their picture"
"""The message for a failure of `paint_runs`."""

_CLEAR_RUN = 0
_INDEX_RUN = 1
_INDEX_ALPHA_RUN = 2
_ALPHA_RUN = 3
_RUN_TYPE_COUNT = 4

# The parts of a colour, which is a u32 with red in its lowest byte, then green, blue and alpha.
_RGB_MASK = 0x00FFFFFF
_ALPHA_UNIT = 0x01000000


def decode_zar(data: bytes) -> Pixels:
    """Decode a ZAR. Raises `BakeError` for a damaged or oversized file."""
    return _read_picture(Cursor(data), PixelBudget())


def decode_til(data: bytes) -> Sprite:
    """Decode a TIL as a sprite of one direction. Raises `BakeError` for a damaged or oversized file."""
    cursor = Cursor(data)
    cursor.expect(b"<tile>\0")
    cursor.seek_past(b"<tiledata>")
    (frame_count,) = cursor.read("3xI")
    if not 0 < frame_count <= MAX_FRAMES:
        raise BakeError(f"has {frame_count} frames; a tile needs from 1 to {MAX_FRAMES}")

    budget = PixelBudget()
    frames: list[Frame | int] = []
    for _ in range(frame_count):
        frames.append(Frame(_read_picture(cursor, budget)))
    return Sprite([frames], DEFAULT_FRAME_MS * frame_count)


def read_palette(cursor: Cursor) -> Palette:
    """Read a u32 count and that many colours, as an opaque palette that is filled up with black."""
    colour_count = cursor.read_u32()
    if colour_count > COLOUR_COUNT:
        raise BakeError(f"is damaged: the palette before byte {cursor.offset} claims {colour_count} colours")
    return palette_from_bgrx(cursor.take(4 * colour_count))


def _read_picture(cursor: Cursor, budget: PixelBudget) -> Pixels:
    """Read the ZAR at the cursor, and charge its pixels to `budget`. One without a palette is all black."""
    cursor.expect(ZAR_SIGNATURE)
    header = cursor.read("cxII?")
    version, width, height = header[:3]
    has_palette = header[3]
    budget.spend(width, height)

    palette = read_palette(cursor) if has_palette else palette_from_bgrx(b"")
    default_index = 0
    if has_palette and version == b"4":
        (default_index,) = cursor.take(1)

    runs_size = cursor.read_u32()
    runs_start = cursor.skip(runs_size)
    pixels = np.zeros((height, width, 4), np.uint8)
    runs_fit = paint_runs(
        cursor.data,
        runs_start,
        runs_start + runs_size,
        palette,
        palette.item(default_index),
        0,  # clear_colour
        0,  # min_alpha
        pixels,
        0,  # row_start
        width,  # canvas_width
        width,
        height,
    )
    if not runs_fit:
        raise BakeError(RUNS_DO_NOT_FIT)
    return pixels


@Loop
def paint_runs(
    data: Uint8Pointer,
    offset: int,
    end: int,
    palette: Uint32Pointer,
    default_colour: int,
    clear_colour: int,
    min_alpha: int,
    canvas: Uint32Pointer,
    row_start: int,
    canvas_width: int,
    width: int,
    height: int,
) -> int:
    """Paint the ZAR runs in `data[offset:end]`, a picture of `width` x `height`, onto a canvas that may be larger.

    palette:         256 opaque colours
    default_colour:  for the runs that have only alphas
    clear_colour:    for the clear runs
    min_alpha:       a pixel with less alpha leaves the canvas as it is
    canvas:          rows of `canvas_width` colours. The caller sees to it that the picture lies inside
    row_start:       the index in `canvas` of the picture's top left pixel

    Returns 1, or 0 if a run passes the end of the data or of the picture.
    """
    pixels_left = width * height
    x = 0
    while offset < end:
        length = data[offset] // _RUN_TYPE_COUNT
        run_type = data[offset] % _RUN_TYPE_COUNT
        pixel_bytes = 2 if run_type == _INDEX_ALPHA_RUN else int(run_type != _CLEAR_RUN)
        offset += 1
        pixels_left -= length
        if offset + length * pixel_bytes > end or pixels_left < 0:
            return 0

        # A run is painted in spans, one for each row that it touches.
        while length:
            span_length = min(length, width - x)
            span_start = row_start + x
            if run_type == _INDEX_RUN:
                for step in range(span_length):
                    canvas[span_start + step] = palette[data[offset + step]]
            elif run_type != _CLEAR_RUN:
                for step in range(span_length):
                    colour = default_colour if run_type == _ALPHA_RUN else palette[data[offset + 2 * step]]
                    alpha = data[offset + pixel_bytes * step + pixel_bytes - 1]  # the pixel's last byte
                    if alpha >= min_alpha:
                        canvas[span_start + step] = (colour & _RGB_MASK) + alpha * _ALPHA_UNIT
            elif min_alpha == 0:
                for step in range(span_length):
                    canvas[span_start + step] = clear_colour

            offset += span_length * pixel_bytes
            length -= span_length
            x += span_length
            if x == width:
                row_start += canvas_width
                x = 0
    return 1
