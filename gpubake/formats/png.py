"""PNG, of every colour type and depth, to RGBA; and RGBA to PNG.

Pillow undoes the row filters. The chunks are read here, since Pillow checks neither the pixel data's checksum nor its
length, and libdeflate inflates in half the time.
"""

import struct
import zlib
from contextlib import suppress
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.cursor import DEFLATE_RATIO
from gpubake.formats.palette import from_rgb, look_up
from gpubake.formats.sprite import Pixels, check_size

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _INDEXED, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _INDEXED: 1, _GREY_ALPHA: 2, _RGBA: 4}
_UP_FILTER = 2
_LEVEL = 1  # on mesh maps, level 6 saves 5% and takes three times as long
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))

# Colour type and depth: Pillow's mode, and its name for the stored layout. Of 16 bits, the high byte is kept.
_MODES = {
    **{(kind, depth): ("P", f"P;{depth}") for kind in (_GREY, _INDEXED) for depth in (1, 2, 4)},
    (_GREY, 8): ("P", "P"),
    (_GREY, 16): ("LA", "LA"),  # the two bytes as two channels
    (_INDEXED, 8): ("P", "P"),
    (_GREY_ALPHA, 8): ("RGBA", "LA"),
    (_GREY_ALPHA, 16): ("RGBA", "LA;16B"),
    (_RGB, 8): ("RGB", "RGB"),
    (_RGB, 16): ("RGB", "RGB;16B"),
    (_RGBA, 8): ("RGBA", "RGBA"),
    (_RGBA, 16): ("RGBA", "RGBA;16B"),
}


def _read_chunks(data: bytes) -> dict[bytes, bytes]:
    """The chunks that decide pixels, checked. Those of one name are joined."""
    if not data.startswith(_SIGNATURE):
        raise BakeError("does not start with the PNG signature" if data else "is empty")
    chunks: dict[bytes, list[memoryview]] = {}
    view, at, name = memoryview(data), len(_SIGNATURE), b""
    while name != b"IEND":
        end = at + 8 + int.from_bytes(view[at : at + 4])
        if end + 4 > len(data):
            raise BakeError(f"is cut short: it has {len(data)} bytes, and the chunk at byte {at} needs {end + 4}")
        name = data[at + 4 : at + 8]
        if name in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
            if deflate.crc32(view[at + 4 : end]) != int.from_bytes(view[end : end + 4]):
                raise BakeError(f"is damaged: the {name.decode()} chunk at byte {at} has the wrong checksum")
            chunks.setdefault(name, []).append(view[at + 8 : end])
        elif not name.isalpha() or (name[:1].isupper() and name != b"IEND"):
            raise BakeError(f"has the unknown chunk {ascii(name)[1:]} at byte {at}, so it is damaged or not standard")
        at = end + 4
    return {name: b"".join(parts) for name, parts in chunks.items()}


def _inflate(packed: bytes, width: int, height: int, bits: int, interlaced: int) -> bytes:
    """The filtered rows, as a zlib stream without compression."""
    passes = _ADAM7 if interlaced else ((0, 0, 1, 1),)
    sizes = [(len(range(x, width, dx)), len(range(y, height, dy))) for x, y, dx, dy in passes]
    size = sum(rows * (1 + (columns * bits + 7) // 8) for columns, rows in sizes if columns)
    rows = b""
    if size <= DEFLATE_RATIO * len(packed):
        try:
            rows = deflate.zlib_decompress(packed, size)
        except deflate.DeflateError:  # some programs write bytes after the last row, which libpng accepts too
            with suppress(zlib.error):
                rows = zlib.decompressobj().decompress(packed, size)
    if len(rows) != size:
        raise BakeError(f"claims {width}x{height} pixels, but its pixel data is damaged or too short")
    stream: bytes = deflate.zlib_compress(rows, 0)
    return stream


def _unfilter(stream: bytes, size: tuple[int, int], mode: str, layout: str, interlaced: int) -> NDArray[np.uint8]:
    """(height, width, channels). RGB comes with a fourth channel of 255."""
    try:
        image = Image.frombytes(mode, size, stream, "zip", layout, interlaced)
    except ValueError:
        raise BakeError("is damaged: a row has an unknown filter") from None
    return np.frombuffer(image.tobytes("raw", "RGBX" if mode == "RGB" else mode), np.uint8).reshape(*size[::-1], -1)


def decode_png(data: bytes) -> Pixels:
    chunks = _read_chunks(data)
    if len(chunks.get(b"IHDR", b"")) != 13:
        raise BakeError("is damaged: it lacks a header chunk")
    width, height, depth, kind, compression, filtering, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    if (kind, depth) not in _MODES or compression or filtering or interlaced > 1:
        raise BakeError(f"has a header that PNG does not allow (colour type {kind}, {depth} bits)")
    check_size(width, height)
    stream = _inflate(chunks.pop(b"IDAT", b""), width, height, depth * _CHANNELS[kind], interlaced)
    samples = _unfilter(stream, (width, height), *_MODES[kind, depth], interlaced)
    clear = chunks.get(b"tRNS", b"")

    if kind == _INDEXED:
        colours = chunks.get(b"PLTE", b"")
        if not 0 < len(colours) <= 768 or len(colours) % 3:
            raise BakeError("is damaged: its palette is missing, or of an impossible size")
        palette = from_rgb(np.frombuffer(colours, np.uint8).reshape(-1, 3))
        palette.view(np.uint8)[3::4][: len(clear)] = np.frombuffer(clear[:256], np.uint8)
        return look_up(palette, samples[..., 0])

    pixels = samples
    if kind == _GREY:
        levels = np.arange(0, 256, 255 // (2 ** min(depth, 8) - 1), dtype=np.uint8)
        pixels = look_up(from_rgb(levels[:, None]), samples[..., 0])
    if kind in (_GREY, _RGB) and len(clear) == 2 * _CHANNELS[kind]:  # a colour key, compared at the full depth
        key = np.frombuffer(clear, np.uint8)
        if kind == _GREY:
            keyed = (samples == (key if depth == 16 else key[1])).all(axis=2)
        elif depth == 8:
            keyed = (samples[..., :3] == key[1::2]).all(axis=2)
        else:
            low = _unfilter(stream, (width, height), "RGB", "RGB;16L", interlaced)
            keyed = ((samples[..., :3] == key[::2]) & (low[..., :3] == key[1::2])).all(axis=2)
        pixels = pixels.copy()
        pixels[keyed, 3] = 0
    return pixels


def encode_png(pixels: NDArray[Any]) -> bytes:
    """From (height, width, 4) of 8 bits, or of 16 in big-endian order. Pillow cannot write the latter."""
    height, width, _ = pixels.shape
    rows = pixels.view(np.uint8).reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _RGBA)
    parts = [_SIGNATURE]
    for kind, body in ((b"IHDR", header), (b"IDAT", deflate.zlib_compress(filtered, _LEVEL)), (b"IEND", b"")):
        parts += [len(body).to_bytes(4), kind, body, zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)]
    return b"".join(parts)
