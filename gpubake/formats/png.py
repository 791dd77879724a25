"""PNG, of every colour type and depth, to RGBA; and RGBA to PNG. The W3C's PNG specification defines the format.

A file is a signature and then chunks, up to one named IEND. It is big-endian.

    chunk   u32 size of the body, four letters of name, the body, u32 CRC-32 of the name and the body
    IHDR    the fields of `_PngHeader`
    PLTE    red, green and blue of each index
    tRNS    the alpha of each index; or, for grey and RGB, the one colour that is clear, as a u16 for each channel
    IDAT    all of these together are one zlib stream of rows. A row is a byte that names its filter, then its samples

Pillow undoes the row filters. The chunks are read here, since Pillow checks neither the pixel data's checksum nor its
length, and libdeflate inflates in half the time.
"""

import struct
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.cursor import MAX_DEFLATE_RATIO
from gpubake.formats.palette import (
    COLOUR_COUNT,
    RGB_PALETTE_BYTES,
    Palette,
    channels_of,
    look_up_colours,
    palette_from_rgb,
)
from gpubake.formats.sprite import Pixels, check_size

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")

# The colour types.
_GREY = 0
_RGB = 2
_INDEXED = 3
_GREY_ALPHA = 4
_RGBA = 6
_CHANNEL_COUNTS = {_GREY: 1, _RGB: 3, _INDEXED: 1, _GREY_ALPHA: 2, _RGBA: 4}

_SAMPLE_PERIOD = 128  # of so many rows, a few in a run are tried with and without the filter
_SAMPLE_ROWS = 4
_NO_FILTER = 0
_UP_FILTER = 2  # each byte is stored less the byte above it
_COMPRESSION_LEVEL = 1  # on mesh maps, level 6 saves 5% and takes three times as long


class _PngHeader(NamedTuple):
    width: int  # u32
    height: int  # u32
    depth: int  # u8, like all below: the bits in a sample
    colour_type: int
    compression_method: int  # always 0
    filter_method: int  # always 0
    interlace_method: int  # 0 for none, 1 for Adam7


class _PngPass(NamedTuple):
    """A grid of pixels that is stored as a small picture of its own."""

    first_x: int
    first_y: int
    x_step: int
    y_step: int


_SINGLE_PASS = (_PngPass(0, 0, 1, 1),)
_ADAM7_PASSES = (
    _PngPass(0, 0, 8, 8),
    _PngPass(4, 0, 8, 8),
    _PngPass(0, 4, 4, 8),
    _PngPass(2, 0, 4, 4),
    _PngPass(0, 2, 2, 4),
    _PngPass(1, 0, 2, 2),
    _PngPass(0, 1, 1, 2),
)


class _PillowModes(NamedTuple):
    """Pillow's names for the pixels that it is to make, and for the way that they are stored."""

    mode: str
    raw_mode: str


# By colour type and depth, for all that PNG allows. Of 16 bits, the high byte is kept. Grey is read as if it were
# indices ("P"), so that Pillow leaves its values as they are for the comparison with a clear colour.
_PILLOW_MODES = {
    (_GREY, 1): _PillowModes("P", "P;1"),
    (_GREY, 2): _PillowModes("P", "P;2"),
    (_GREY, 4): _PillowModes("P", "P;4"),
    (_GREY, 8): _PillowModes("P", "P"),
    (_GREY, 16): _PillowModes("LA", "LA"),  # the two bytes as two channels
    (_INDEXED, 1): _PillowModes("P", "P;1"),
    (_INDEXED, 2): _PillowModes("P", "P;2"),
    (_INDEXED, 4): _PillowModes("P", "P;4"),
    (_INDEXED, 8): _PillowModes("P", "P"),
    (_GREY_ALPHA, 8): _PillowModes("RGBA", "LA"),
    (_GREY_ALPHA, 16): _PillowModes("RGBA", "LA;16B"),
    (_RGB, 8): _PillowModes("RGB", "RGB"),
    (_RGB, 16): _PillowModes("RGB", "RGB;16B"),
    (_RGBA, 8): _PillowModes("RGBA", "RGBA"),
    (_RGBA, 16): _PillowModes("RGBA", "RGBA;16B"),
}
_RGB_LOW_BYTES = _PillowModes("RGB", "RGB;16L")  # taken for little-endian, each sample gives its low byte
_RGBA_LOW_BYTES = _PillowModes("RGBA", "RGBA;16L")


def decode_png(data: bytes) -> Pixels:
    """Decode a PNG, ignoring any colour profile. Raises `BakeError` for a damaged or oversized file."""
    chunks = _read_chunks(data)
    header = _parse_header(chunks.get(b"IHDR", b""))
    stream = _inflate_rows(chunks.pop(b"IDAT", b""), header)  # popped, to free its memory before the pixels are made
    samples = _unfilter(stream, header, _PILLOW_MODES[header.colour_type, header.depth])
    transparency = chunks.get(b"tRNS", b"")

    if header.colour_type == _INDEXED:
        palette = _parse_palette(chunks.get(b"PLTE", b""), transparency)
        return look_up_colours(palette, samples[..., 0])

    pixels = samples
    if header.colour_type == _GREY:
        pixels = look_up_colours(_grey_palette(header.depth), samples[..., 0])

    lacks_alpha = header.colour_type in (_GREY, _RGB)
    if lacks_alpha and len(transparency) == 2 * _CHANNEL_COUNTS[header.colour_type]:
        is_clear = _find_clear_colour(samples, transparency, stream, header)
        pixels = pixels.copy()  # Pillow's bytes are read-only
        pixels[is_clear, 3] = 0
    return pixels


def decode_png_low_bytes(data: bytes) -> Pixels | None:
    """The bytes that `decode_png` drops of a 16-bit PNG in colour. It is None for any other PNG. Raises `BakeError`."""
    chunks = _read_chunks(data)
    header = _parse_header(chunks.get(b"IHDR", b""))
    if header.depth != 16 or header.colour_type not in (_RGB, _RGBA):
        return None
    stream = _inflate_rows(chunks.pop(b"IDAT", b""), header)
    return _unfilter(stream, header, _RGB_LOW_BYTES if header.colour_type == _RGB else _RGBA_LOW_BYTES)


def _read_chunks(data: bytes) -> dict[bytes, bytes]:
    """The bodies of the chunks that decide pixels, by name, with their checksums checked. Namesakes are joined."""
    if not data.startswith(_SIGNATURE):
        raise BakeError("does not start with the PNG signature" if data else "is empty")

    bodies: dict[bytes, list[memoryview]] = {}
    view = memoryview(data)
    start = len(_SIGNATURE)
    while True:
        name_start = start + 4
        body_start = start + 8
        body_end = body_start + int.from_bytes(view[start:name_start], "big")
        end = body_end + 4
        if end > len(data):
            raise BakeError(f"is cut short: it has {len(data)} bytes, and the chunk at byte {start} needs {end}")

        name = data[name_start:body_start]
        if name == b"IEND":
            return {name: b"".join(parts) for name, parts in bodies.items()}
        if name in _PIXEL_CHUNKS:
            if deflate.crc32(view[name_start:body_end]) != int.from_bytes(view[body_end:end], "big"):
                raise BakeError(f"is damaged: the {name.decode()} chunk at byte {start} has the wrong checksum")
            bodies.setdefault(name, []).append(view[body_start:body_end])
        elif not name.isalpha() or name[:1].isupper():  # a capital marks a chunk that no reader may ignore
            quoted_name = ascii(name).removeprefix("b")
            raise BakeError(f"has the unknown chunk {quoted_name} at byte {start}, so it is damaged or not standard")
        start = end


def _parse_header(body: bytes) -> _PngHeader:
    """Parse the IHDR chunk, and check that PNG allows its values and that a sprite can have its size."""
    if len(body) != _HEADER.size:
        raise BakeError("is damaged: it lacks a header chunk")
    header = _PngHeader._make(_HEADER.unpack(body))
    has_known_methods = header.compression_method == 0 and header.filter_method == 0 and header.interlace_method <= 1
    if (header.colour_type, header.depth) not in _PILLOW_MODES or not has_known_methods:
        raise BakeError(f"has a header that PNG does not allow (colour type {header.colour_type}, {header.depth} bits)")
    check_size(header.width, header.height)
    return header


def _size_of_rows(header: _PngHeader) -> int:
    """How many bytes the filtered rows of all passes have."""
    bits_per_pixel = header.depth * _CHANNEL_COUNTS[header.colour_type]
    passes = _ADAM7_PASSES if header.interlace_method else _SINGLE_PASS
    size = 0
    for grid in passes:
        column_count = len(range(grid.first_x, header.width, grid.x_step))
        row_count = len(range(grid.first_y, header.height, grid.y_step))
        if column_count:  # an empty row does not even have the byte of its filter
            size += row_count * (1 + (column_count * bits_per_pixel + 7) // 8)
    return size


def _inflate_rows(packed: bytes, header: _PngHeader) -> bytes:
    """Inflate the filtered rows, and check their length.

    They are returned as a zlib stream without compression, since Pillow undoes filters only as it reads a stream.
    """
    size = _size_of_rows(header)
    rows = b""
    if size <= MAX_DEFLATE_RATIO * len(packed):  # no memory is spent on a size that cannot be true
        try:
            rows = deflate.zlib_decompress(packed, size)
        except deflate.DeflateError:  # some programs write bytes after the last row, which libpng accepts too
            with suppress(zlib.error):
                rows = zlib.decompressobj().decompress(packed, size)
    if len(rows) != size:
        raise BakeError(f"claims {header.width}x{header.height} pixels, but its pixel data is damaged or too short")
    stream: bytes = deflate.zlib_compress(rows, 0)
    return stream


def _unfilter(stream: bytes, header: _PngHeader, modes: _PillowModes) -> NDArray[np.uint8]:
    """The samples in a zlib stream of filtered rows, as (height, width, channels). RGB gets a fourth channel of 255."""
    size = (header.width, header.height)
    try:
        image = Image.frombytes(modes.mode, size, stream, "zip", modes.raw_mode, header.interlace_method)
    except ValueError:
        raise BakeError("is damaged: a row has an unknown filter") from None
    samples = image.tobytes("raw", "RGBX" if modes.mode == "RGB" else modes.mode)
    return np.frombuffer(samples, np.uint8).reshape(header.height, header.width, -1)


def _parse_palette(colours: bytes, alphas: bytes) -> Palette:
    """The palette that the bodies of PLTE and tRNS give. An index without an alpha is opaque."""
    if not 0 < len(colours) <= RGB_PALETTE_BYTES or len(colours) % 3:
        raise BakeError("is damaged: its palette is missing, or of an impossible size")
    palette = palette_from_rgb(np.frombuffer(colours, np.uint8).reshape(-1, 3))
    channels_of(palette)[: len(alphas), 3] = np.frombuffer(alphas[:COLOUR_COUNT], np.uint8)
    return palette


def _grey_palette(depth: int) -> Palette:
    """A palette that spreads the grey levels of this depth evenly from black to white."""
    white_level = 2 ** min(depth, 8) - 1
    greys = np.arange(0, 256, 255 // white_level, dtype=np.uint8)
    return palette_from_rgb(greys[:, None])


def _find_clear_colour(samples: NDArray[np.uint8], colour: bytes, stream: bytes, header: _PngHeader) -> NDArray[Any]:
    """Where a grey or RGB picture has the `colour` of its tRNS chunk, as (height, width) bools.

    The comparison is at the full depth. For RGB of 16 bits, that takes a second reading of `stream`.
    """
    colour_bytes = np.frombuffer(colour, np.uint8)
    high_bytes = colour_bytes[0::2]
    low_bytes = colour_bytes[1::2]
    if header.colour_type == _GREY:
        matches = samples == (colour_bytes if header.depth == 16 else low_bytes)
    elif header.depth == 8:
        matches = samples[..., :3] == low_bytes
    else:
        low_samples = _unfilter(stream, header, _RGB_LOW_BYTES)
        matches = (samples[..., :3] == high_bytes) & (low_samples[..., :3] == low_bytes)
    is_clear: NDArray[Any] = matches.all(axis=2)
    return is_clear


def _is_smaller_unfiltered(rows: NDArray[np.uint8]) -> bool:
    """Whether a sample of the rows compresses better as it is than filtered, as art with a palette mostly does."""
    is_sampled = np.arange(1, len(rows)) % _SAMPLE_PERIOD < _SAMPLE_ROWS
    sampled_rows = 1 + np.flatnonzero(is_sampled)
    plain = rows[sampled_rows]
    filtered = plain - rows[sampled_rows - 1]
    plain_size = len(deflate.zlib_compress(plain.tobytes(), _COMPRESSION_LEVEL))
    return plain_size < len(deflate.zlib_compress(filtered.tobytes(), _COMPRESSION_LEVEL))


def encode_png(pixels: NDArray[Any], may_skip_filter: bool = False) -> bytes:
    """Encode (height, width, 4) RGBA samples of uint8, or of big-endian uint16, which Pillow cannot write.

    With `may_skip_filter`, the rows are stored unfiltered if that promises a smaller file.
    """
    height, width, _ = pixels.shape
    rows = pixels.view(np.uint8).reshape(height, -1)
    filtered_rows = np.empty((height, 1 + rows.shape[1]), np.uint8)
    if may_skip_filter and _is_smaller_unfiltered(rows):
        filtered_rows[:, 0] = _NO_FILTER
        filtered_rows[:, 1:] = rows
    else:
        filtered_rows[:, 0] = _UP_FILTER
        filtered_rows[0, 1:] = rows[0]
        np.subtract(rows[1:], rows[:-1], out=filtered_rows[1:, 1:])

    header = _PngHeader(
        width, height, 8 * pixels.itemsize, _RGBA, compression_method=0, filter_method=0, interlace_method=0
    )
    chunks = {
        b"IHDR": _HEADER.pack(*header),
        b"IDAT": deflate.zlib_compress(filtered_rows, _COMPRESSION_LEVEL),
        b"IEND": b"",
    }
    parts = [_SIGNATURE]
    for name, body in chunks.items():
        checksum = zlib.crc32(body, zlib.crc32(name))
        parts += [len(body).to_bytes(4, "big"), name, body, checksum.to_bytes(4, "big")]
    return b"".join(parts)
