"""Writes the old games' image formats, straight from their layouts. Pictures are arrays of indices; 0 is clear."""

import struct
import zlib
from itertools import groupby

import numpy as np

COLOURS = np.uint8([(index, 255 - index // 2, 200 - index % 7) for index in range(256)])  # red, green, blue


def bgrx(colours=COLOURS):
    return np.pad(np.uint8(colours)[:, ::-1], ((0, 0), (0, 1))).tobytes()


def painted(picture, colours=COLOURS, clear=0):
    picture = np.asarray(picture)
    return np.dstack([colours[picture], np.full(picture.shape, 255)]) * (picture != clear)[..., None]


def sized(data):
    return struct.pack("<I", len(data)) + data


def _runs(picture, longest):
    """Each as whether it is clear, and its indices."""
    for clear, run in groupby(np.uint8(picture).tobytes(), lambda index: index == 0):
        run = bytes(run)
        yield from ((clear, run[at : at + longest]) for at in range(0, len(run), longest))


def rix(picture):
    return (
        struct.pack("<4sHH2x", b"RIX3", *np.shape(picture)[::-1])
        + (COLOURS // 4).tobytes()
        + np.uint8(picture).tobytes()
    )


def art(rotations, rate=8, palettes=(COLOURS,), packed=True):
    """`rotations` holds a list of pictures for each. Every hot spot is (1, 2)."""
    table = blocks = b""
    for picture in (picture for pictures in rotations for picture in pictures):
        runs = (bytes([len(run), 0]) if clear else bytes([128 + len(run)]) + run for clear, run in _runs(picture, 127))
        block = b"".join(runs)
        block = block if packed and len(block) != np.size(picture) else np.uint8(picture).tobytes()
        table, blocks = table + struct.pack("<5i8x", *np.shape(picture)[::-1], len(block), 1, 2), blocks + block
    present = [index < len(palettes) for index in range(4)]
    still = len(rotations) == 1  # such a file counts eight rotations all the same
    header = struct.pack("<7I4xI96x", still, rate, 8 if still else len(rotations), *present, len(rotations[0]))
    return header + b"".join(map(bgrx, palettes)) + table + blocks


def compressed(data):
    """MOSC or BAMC."""
    return data[:3] + b"CV1  " + struct.pack("<I", len(data)) + zlib.compress(data)


def mos(picture, colours=lambda block: COLOURS):
    picture = np.uint8(picture)
    rows, columns = (range(0, side, 64) for side in picture.shape)
    blocks = [picture[y : y + 64, x : x + 64].tobytes() for y in rows for x in columns]
    starts = np.cumsum([0, *map(len, blocks[:-1])]).astype("<u4").tobytes()
    header = b"MOS V1  " + struct.pack("<4HII", *picture.shape[::-1], len(columns), len(rows), 64, 24)
    return header + b"".join(bgrx(colours(block)) for block in range(len(blocks))) + starts + b"".join(blocks)


def bam(pictures, cycles, colours=COLOURS, centre=(1, 2), packed=True):
    """`cycles` holds a list of frame numbers for each."""
    lists = [number for cycle in cycles for number in cycle]
    palette_at = 24 + 12 * len(pictures) + 4 * len(cycles)
    at, table, blocks = palette_at + 1024 + 2 * len(lists), b"", b""
    for picture in pictures:
        table += struct.pack("<HHhhI", *np.shape(picture)[::-1], *centre, at + len(blocks) + (not packed) * 2**31)
        blocks += b"".join(bytes([0, len(run) - 1]) if clear and packed else run for clear, run in _runs(picture, 256))
    table += b"".join(struct.pack("<HH", len(cycle), sum(map(len, cycles[:n]))) for n, cycle in enumerate(cycles))
    header = b"BAM V1  " + struct.pack("<HBB3I", len(pictures), len(cycles), 0, 24, palette_at, palette_at + 1024)
    return header + table + bgrx(colours) + struct.pack(f"<{len(lists)}H", *lists) + blocks


def zar_of(runs, size, palette=b"\0"):
    return b"<zar>\x004\0" + struct.pack("<II", *size) + palette + sized(runs)


def zar(picture, palette=b"\1" + struct.pack("<I", 256) + bgrx() + b"\0"):  # noqa: B008
    runs = (bytes([len(run) << 2]) if clear else bytes([len(run) << 2 | 1]) + run for clear, run in _runs(picture, 63))
    return zar_of(b"".join(runs), np.shape(picture)[::-1], palette)


def til(*zars):
    return b"<tile>\x0010\0" + bytes(20) + b"<tiledata>\x001\0" + struct.pack("<I", len(zars)) + b"".join(zars)


def spr(layer, frames, sequences, packed=True, palette=struct.pack("<I", 256) + bgrx()):  # noqa: B008
    """In eight facings. `layer(frame, facing, number)` gives a ZAR without a palette, which lies at (number, 0)."""
    slots = [(frame, facing, number) for frame in range(frames) for facing in range(8) for number in range(4)]
    layers = ((slot[2], layer(*slot)) for slot in sorted(slots, key=lambda slot: slot[::-1] if packed else slot))
    pictures = 4 * palette + b"".join(b"\1" + struct.pack("<II", x, 0) + data if data else b"\0" for x, data in layers)
    head = b"<sprite>\x004\0" + struct.pack("<3Bii3xI", 0, 0, 0, 5, 7, len(sequences))
    for name, items in sequences.items():
        head += struct.pack(f"<I{len(items)}h{4 * len(items)}x", len(items), *items) + sized(name) + bytes(2)
    table = sized(b"all") + struct.pack("<II", frames, 8) + struct.pack("<4i", 20, 30, 0, 0) * 8 * frames
    head += b"<spranim>\x001\0" + struct.pack("<I", len(head) + 16 + len(table)) + table
    block = b"2\0" + struct.pack("<I", len(pictures)) + zlib.compress(pictures) if packed else b"1\0" + pictures
    return head + b"<spranim_img>\0" + block
