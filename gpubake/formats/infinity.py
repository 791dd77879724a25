"""The Infinity Engine's pictures (MOS) and animations (BAM), version 1, plain or compressed."""

import re
import struct
from collections.abc import Sequence

import numpy as np

from gpubake.cpu_fallback.loops import Bytes, Loop, Words
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor
from gpubake.formats.palette import Palette, from_bgrx, look_up
from gpubake.formats.sprite import Frame, Pixels, Sprite, check_frames, check_size

_BLOCK = 64
_GREEN = 0xFF00FF00  # opaque, as a palette has it
_FRAME = struct.Struct("<HHhhI")  # size, centre and start
_UNPACKED = 1 << 31  # in a frame's start
_SELECTOR = re.compile(r"\s*\+?([0-9]{1,9})(?:-([0-9]{1,9}))?")


def _open(data: bytes, kind: bytes) -> Cursor:
    """A cursor just after the signature of the uncompressed file."""
    cursor = Cursor(data)
    cursor.expect(kind)
    if cursor.take(5).startswith(b"C"):
        return _open_plain(cursor.inflate(cursor.count()), kind)
    return _open_plain(data, kind)


def _open_plain(data: bytes, kind: bytes) -> Cursor:
    cursor = Cursor(data)
    cursor.expect(kind + b" ")
    if cursor.take(4).startswith(b"V2"):
        raise BakeError(f"is a {kind.decode()} of version 2, whose pixels are in PVRZ files; save it as version 1")
    return cursor


@Loop
def _paint_blocks(
    data: Bytes, at: int, end: int, starts: Words, colours: Words, pixels: Words, width: int, height: int
) -> int:
    """Blocks of indices, row by row, each with 256 `colours` and a start from `at`. False if one passes `end`."""
    block = 0
    for top in range(0, height, _BLOCK):
        for left in range(0, width, _BLOCK):
            columns, rows, start = min(_BLOCK, width - left), min(_BLOCK, height - top), at + starts[block]
            if start + columns * rows > end:
                return 0
            for y in range(rows):
                for x in range(columns):
                    pixels[(top + y) * width + left + x] = colours[256 * block + data[start + y * columns + x]]
            block += 1
    return 1


def decode_mos(data: bytes) -> Pixels:
    cursor = _open(data, b"MOS")
    width, height, columns, rows, cursor.at = cursor.read("4H4xI")
    check_size(width, height)
    if (columns, rows) != (-(-width // _BLOCK), -(-height // _BLOCK)):
        raise BakeError(f"is damaged: {width}x{height} pixels are not {columns}x{rows} blocks of {_BLOCK}")
    colours, starts = from_bgrx(cursor.take(1024 * columns * rows)), cursor.take(4 * columns * rows)
    colours[colours == _GREEN] = 0
    pixels = np.empty((height, width, 4), np.uint8)
    if not _paint_blocks(cursor.data, cursor.at, len(cursor.data), starts, colours, pixels, width, height):
        raise BakeError("is cut short or damaged: a block's pixels lie past its end")
    return pixels


@Loop
def _unpack_bam(data: Bytes, at: int, end: int, key: int, palette: Words, pixels: Words, count: int) -> int:
    """Indices, of which `key` is followed by how many more of it there are. False if they end too soon."""
    done = 0
    while done < count and at < end:
        colour = palette[data[at]]
        if data[at] != key:
            pixels[done] = colour
            at, done = at + 1, done + 1
        else:
            length = min(1 + data[at + 1], count - done) if at + 1 < end else 1  # a file's last pixel needs no count
            for step in range(length):
                pixels[done + step] = colour
            at, done = at + 2, done + length
    return int(done == count)


def _decode_frame(cursor: Cursor, start: int, width: int, height: int, key: int, palette: Palette) -> Pixels:
    if not width * height:  # a pause in an animation
        return np.zeros((1, 1, 4), np.uint8)
    if start & _UNPACKED:
        cursor.at = start - _UNPACKED
        return look_up(palette, np.frombuffer(cursor.take(width * height), np.uint8).reshape(height, width))
    pixels = np.empty((height, width, 4), np.uint8)
    if not _unpack_bam(cursor.data, start, len(cursor.data), key, palette, pixels, width * height):
        raise BakeError(f"is cut short or damaged: the runs at byte {start} do not fill a frame of {width}x{height}")
    return pixels


def _choose_frames(cursor: Cursor, cycles: list[tuple[int, int]], options: str, count: int) -> Sequence[int]:
    """The numbers of the frames to show. `cursor` is at the list that the cycles are parts of.

    Creatures' files often start with empty cycles, and fonts may have no other. So the default is the first cycle with
    frames, or else all `count` frames.
    """
    selector = _SELECTOR.match(options)
    if selector and int(selector[1]) < len(cycles):
        length, first = cycles[int(selector[1])]
        if not length:
            raise BakeError(f"has no frames in cycle {int(selector[1])}")
    else:
        length, first = next((cycle for cycle in cycles if cycle[0]), (0, 0))
    cursor.at += 2 * first
    numbers = cursor.read(f"{length}H") if length else range(count)
    if selector and selector[2]:
        numbers = numbers[int(selector[2]) if int(selector[2]) < len(numbers) else 0 :][:1]
    if not numbers or max(numbers) >= count:
        raise BakeError(f"is damaged: it has {count} frames, which are too few for the cycle")
    return numbers


def decode_bam(data: bytes, options: str) -> Sprite:
    """`options` are what a FOFRM puts between `$` and the extension: a cycle, or a cycle, a dash and a frame."""
    cursor = _open(data, b"BAM")
    count, cycle_count, key, cursor.at, palette_at, lists_at = cursor.read("HBB3I")
    table = list(_FRAME.iter_unpack(cursor.take(_FRAME.size * count)))
    cycles = list(struct.iter_unpack("<HH", cursor.take(4 * cycle_count)))
    cursor.at = palette_at
    colours = cursor.take(1024)
    palette = from_bgrx(colours)
    clear = np.argmax(palette == _GREEN)  # the first green, or else the first colour
    alphas = np.frombuffer(colours, np.uint8)[3::4]  # as in the Enhanced Editions. The older games leave 0 there
    palette.view(np.uint8)[3::4] = np.where(alphas == 0, 255, alphas)
    palette[clear] = 0
    cursor.at = lists_at
    entries = [table[number] for number in _choose_frames(cursor, cycles, options, count)]
    check_frames((entry[:2] for entry in entries if entry[0] * entry[1]), len(entries))

    frames: list[Frame | int] = []
    for width, height, x, y, start in entries:
        pixels = _decode_frame(cursor, start, width, height, key, palette)
        frames.append(Frame(pixels, step=(width // 2 - x, height - y)))
    return Sprite([frames])
