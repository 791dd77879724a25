"""The Infinity Engine's pictures (MOS) and animations (BAM), version 1. Both are little-endian.

A pixel is stored as a one-byte *index* into a palette, and is decoded to four uint8: red, green, blue and alpha.

A palette is 256 x (blue, green, red, spare), and pure green is clear. A compressed file is "MOSC" or "BAMC", four bytes
of version, the u32 size of the plain file, and the plain file as a zlib stream.

A MOS is cut into blocks of 64 x 64 pixels, row by row; those at the right and bottom edges may be smaller.

    header     "MOS V1  ", u16 width, height, columns and rows of blocks, u32 block side, u32 offset of the palettes
    palettes   one for each block
    starts     for each block, the u32 offset of its indices, counted from the end of this list
    indices    each block's, row by row

A BAM has a pool of frames, and *cycles*, each of which plays some of them.

    header         "BAM V1  ", u16 frames, u8 cycles, u8 the index that is stored in runs,
                   u32 offsets of the frame table, the palette and the frame list
    frame table    for each frame: u16 width and height, i16 x and y of its centre, u32 offset of its indices
    cycle table    straight after that, for each cycle: u16 length and u16 start of its part of the frame list
    frame list     u16 numbers of frames
"""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer, Uint32Pointer
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import (
    BGRX_PALETTE_BYTES,
    COLOUR_COUNT,
    Palette,
    look_up_colours,
    palette_from_bgrx,
)
from gpubake.formats.sprite import Frame, Pixels, Sprite, check_frame_sizes, check_size

_OPAQUE_GREEN = 0xFF00FF00  # as an entry of a `Palette`
_BLOCK_SIDE = 64

_FRAME_ROW = struct.Struct("<HHhhI")
_CYCLE_ROW = struct.Struct("<HH")
_PLAIN_INDICES_FLAG = 1 << 31  # set in a frame's offset if its indices have no runs
_CYCLE_OPTION = re.compile(r"\s*\+?(?P<cycle>[0-9]{1,9})(?:-(?P<frame>[0-9]{1,9}))?")


class _BamFrame(NamedTuple):
    width: int
    height: int
    centre_x: int
    centre_y: int
    flagged_offset: int  # of its indices, perhaps with `_PLAIN_INDICES_FLAG`


class _BamCycle(NamedTuple):
    length: int
    start: int  # an index into the frame list


def _open(data: bytes, format_name: bytes) -> Cursor:
    """A cursor on the plain form of a file of b"MOS" or b"BAM", just after its signature and version."""
    cursor = Cursor(data)
    cursor.expect(format_name)
    is_compressed = cursor.take(5).startswith(b"C")  # "C" or a blank, then the version
    if is_compressed:
        plain_size = cursor.read_u32()
        data = cursor.inflate(plain_size)

    cursor = Cursor(data)
    cursor.expect(format_name + b" ")
    version = cursor.take(4)
    if version.startswith(b"V2"):
        raise BakeError(
            f"is a {format_name.decode()} of version 2, whose pixels are in PVRZ files; save it as version 1"
        )
    return cursor


def decode_mos(data: bytes) -> Pixels:
    """Decode a MOS, plain or compressed. Raises `BakeError` for a damaged or oversized file, or one of version 2."""
    cursor = _open(data, b"MOS")
    header = cursor.read("4H4xI")
    width, height = header[:2]
    columns, rows, palettes_offset = header[2:]
    check_size(width, height)
    if (columns, rows) != (_blocks_along(width), _blocks_along(height)):
        raise BakeError(f"is damaged: {width}x{height} pixels are not {columns}x{rows} blocks of {_BLOCK_SIDE}")

    cursor.offset = palettes_offset
    palettes = palette_from_bgrx(cursor.take(BGRX_PALETTE_BYTES * columns * rows))
    palettes[palettes == _OPAQUE_GREEN] = 0
    block_starts = cursor.take(4 * columns * rows)

    pixels = np.empty((height, width, 4), np.uint8)
    if not _paint_blocks(cursor.data, cursor.offset, len(cursor.data), block_starts, palettes, pixels, width, height):
        raise BakeError("is cut short or damaged: a block's pixels lie past its end")
    return pixels


def _blocks_along(side: int) -> int:
    return (side + _BLOCK_SIDE - 1) // _BLOCK_SIDE


@Loop
def _paint_blocks(
    data: Uint8Pointer,
    base: int,
    end: int,
    block_starts: Uint32Pointer,
    palettes: Uint32Pointer,
    pixels: Uint32Pointer,
    width: int,
    height: int,
) -> int:
    """Paint the blocks of a MOS into `pixels`, which holds (height, width) colours.

    A block's indices are in `data` at `base` plus its entry of `block_starts`, and it has 256 entries of `palettes`.
    Returns 1, or 0 if a block passes the offset `end`.
    """
    block = 0
    for top in range(0, height, _BLOCK_SIDE):
        for left in range(0, width, _BLOCK_SIDE):
            block_width = min(_BLOCK_SIDE, width - left)
            block_height = min(_BLOCK_SIDE, height - top)
            start = base + block_starts[block]
            if start + block_width * block_height > end:
                return 0

            for y in range(block_height):
                for x in range(block_width):
                    index = data[start + y * block_width + x]
                    pixels[(top + y) * width + left + x] = palettes[COLOUR_COUNT * block + index]
            block += 1
    return 1


def decode_bam(data: bytes, options: str) -> Sprite:
    """Decode one cycle of a BAM, plain or compressed, as a sprite of one direction.

    `options` is "1" for cycle 1, or "1-3" for only its frame 3. A `.fofrm`, the text file that makes a sprite of other
    images, gives them in a file's name, between `$` and the extension.
    Raises `BakeError` for a damaged or oversized file, one of version 2, or a cycle without frames.
    """
    cursor = _open(data, b"BAM")
    header = cursor.read("HBB3I")
    frame_count, cycle_count, run_index = header[:3]
    frame_table_offset, palette_offset, frame_list_offset = header[3:]

    cursor.offset = frame_table_offset
    frame_table = list(_FRAME_ROW.iter_unpack(cursor.take(_FRAME_ROW.size * frame_count)))
    cycles = list(map(_BamCycle._make, _CYCLE_ROW.iter_unpack(cursor.take(_CYCLE_ROW.size * cycle_count))))

    cursor.offset = palette_offset
    palette = _convert_bam_palette(cursor.take(BGRX_PALETTE_BYTES))

    cursor.offset = frame_list_offset
    frames = [_BamFrame._make(frame_table[number]) for number in _choose_frames(cursor, cycles, options, frame_count)]
    check_frame_sizes(((frame.width, frame.height) for frame in frames if frame.width and frame.height), len(frames))

    decoded_frames: list[Frame | int] = []
    for frame in frames:
        pixels = _decode_bam_pixels(cursor, frame, run_index, palette)
        # The step is from the BAM's centre to the middle of the frame's bottom edge, by which the game places a frame.
        step = (frame.width // 2 - frame.centre_x, frame.height - frame.centre_y)
        decoded_frames.append(Frame(pixels, step=step))
    return Sprite([decoded_frames])


def _convert_bam_palette(stored: bytes) -> Palette:
    """Convert a BAM's palette, in which only the first green is clear, or the first colour if none is green."""
    palette = palette_from_bgrx(stored)
    clear_index = np.argmax(palette == _OPAQUE_GREEN)
    # The Enhanced Editions keep alpha in the spare byte. The older games leave 0 there, which means opaque.
    alphas = np.frombuffer(stored, np.uint8)[3::4]
    palette.view(np.uint8)[3::4] = np.where(alphas == 0, 255, alphas)
    palette[clear_index] = 0
    return palette


def _choose_frames(cursor: Cursor, cycles: list[_BamCycle], options: str, frame_count: int) -> Sequence[int]:
    """The numbers of the frames that the options ask for. `cursor` is at the start of the frame list."""
    option = _CYCLE_OPTION.match(options)
    cycle = _choose_cycle(cycles, int(option["cycle"]) if option else None)

    frame_numbers: Sequence[int] = range(frame_count)  # a font may have only empty cycles
    if cycle:
        cursor.offset += 2 * cycle.start
        frame_numbers = cursor.read(f"{cycle.length}H")

    if option and option["frame"]:
        position = int(option["frame"])
        if position >= len(frame_numbers):
            position = 0
        frame_numbers = frame_numbers[position : position + 1]

    if not frame_numbers or max(frame_numbers) >= frame_count:
        raise BakeError(f"is damaged: it has {frame_count} frames, which are too few for the cycle")
    return frame_numbers


def _choose_cycle(cycles: list[_BamCycle], wanted: int | None) -> _BamCycle | None:
    """The wanted cycle if it exists. Otherwise the first that has frames, as creatures often start with empty ones."""
    if wanted is None or wanted >= len(cycles):
        return next((cycle for cycle in cycles if cycle.length), None)
    if not cycles[wanted].length:
        raise BakeError(f"has no frames in cycle {wanted}")
    return cycles[wanted]


def _decode_bam_pixels(cursor: Cursor, frame: _BamFrame, run_index: int, palette: Palette) -> Pixels:
    """Colour a frame's indices. A frame without any is a pause in an animation, and gives one clear pixel."""
    pixel_count = frame.width * frame.height
    if pixel_count == 0:
        return np.zeros((1, 1, 4), np.uint8)

    start = frame.flagged_offset & ~_PLAIN_INDICES_FLAG
    if frame.flagged_offset & _PLAIN_INDICES_FLAG:
        cursor.offset = start
        indices = np.frombuffer(cursor.take(pixel_count), np.uint8)
        return look_up_colours(palette, indices.reshape(frame.height, frame.width))

    pixels = np.empty((frame.height, frame.width, 4), np.uint8)
    if not _unpack_bam(cursor.data, start, len(cursor.data), run_index, palette, pixels, pixel_count):
        raise BakeError(
            f"is cut short or damaged: the runs at byte {start} do not fill a frame of {frame.width}x{frame.height}"
        )
    return pixels


@Loop
def _unpack_bam(
    data: Uint8Pointer,
    offset: int,
    end: int,
    run_index: int,
    palette: Uint32Pointer,
    pixels: Uint32Pointer,
    pixel_count: int,
) -> int:
    """Paint `pixel_count` colours of the 256 in `palette` into `pixels`, from the indices in `data[offset:end]`.

    An index stands for one pixel, but `run_index` is followed by a byte that counts how many more of it there are.
    Returns 1, or 0 if the data ends before the pixels are full.
    """
    painted = 0
    while painted < pixel_count and offset < end:
        colour = palette[data[offset]]
        if data[offset] != run_index:
            pixels[painted] = colour
            offset += 1
            painted += 1
        else:
            has_count = offset + 1 < end  # a file's last pixel needs none
            length = min(1 + data[offset + 1], pixel_count - painted) if has_count else 1
            for step in range(length):
                pixels[painted + step] = colour
            offset += 2
            painted += length
    return int(painted == pixel_count)
