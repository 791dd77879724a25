"""PNG, of every colour type and depth, to RGBA; and RGBA to PNG. The W3C's PNG specification defines the format.

A file is a signature and then chunks, up to one named IEND. It is big-endian.

    chunk   u32 size of the body, four letters of name, the body, u32 CRC-32 of the name and the body
    IHDR    the fields of `_PngHeader`
    PLTE    red, green and blue of each index
    tRNS    the alpha of each index; or, for grey and RGB, the one colour that is clear, as a u16 for each channel
    IDAT    all of these together are one zlib stream of rows. A row is a byte that names its filter, then its samples

Pillow is not used. It checks neither the pixel data's checksum nor its length, and with libdeflate and a loop for the
row filters a small picture takes half the time.
"""

import struct
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

import deflate
import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer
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

_DEPTHS = {_GREY: (1, 2, 4, 8, 16), _RGB: (8, 16), _INDEXED: (1, 2, 4, 8), _GREY_ALPHA: (8, 16), _RGBA: (8, 16)}

# The row filters. Each byte is stored less a prediction from its neighbours in the same channel.
_NO_FILTER = 0
_SUB_FILTER = 1  # the one to the left
_UP_FILTER = 2  # the one above
_AVERAGE_FILTER = 3  # the mean of those two
_PAETH_FILTER = 4  # whichever of those and the one above left is nearest to left + above - above left

_SAMPLE_PERIOD = 128  # of so many rows, a few in a run are tried with and without the filter
_SAMPLE_ROWS = 4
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


_ADAM7_PASSES = (
    _PngPass(0, 0, 8, 8),
    _PngPass(4, 0, 8, 8),
    _PngPass(0, 4, 4, 8),
    _PngPass(2, 0, 4, 4),
    _PngPass(0, 2, 2, 4),
    _PngPass(1, 0, 2, 2),
    _PngPass(0, 1, 1, 2),
)


def decode_png(data: bytes) -> Pixels:
    """Decode a PNG, ignoring any colour profile. Raises `BakeError` for a damaged or oversized file."""
    chunks = _read_chunks(data)
    header = _parse_header(chunks.get(b"IHDR", b""))
    samples = _read_samples(chunks.pop(b"IDAT", b""), header)  # popped, to free its memory before the pixels are made
    if header.colour_type == _RGBA and header.depth == 8:
        return samples

    high_bytes = samples[..., ::2] if header.depth == 16 else samples
    transparency = chunks.get(b"tRNS", b"")
    if header.colour_type == _INDEXED:
        return look_up_colours(_parse_palette(chunks.get(b"PLTE", b""), transparency), samples[..., 0])
    if header.colour_type == _GREY:
        pixels = look_up_colours(_grey_palette(header.depth), high_bytes[..., 0])
    else:
        pixels = _as_rgba(high_bytes)

    lacks_alpha = header.colour_type in (_GREY, _RGB)
    if lacks_alpha and len(transparency) == 2 * _CHANNEL_COUNTS[header.colour_type]:
        clear_colour = np.frombuffer(transparency, np.uint8)  # it is compared at the full depth
        is_clear = (samples == (clear_colour if header.depth == 16 else clear_colour[1::2])).all(axis=2)
        pixels[is_clear, 3] = 0
    return pixels


def decode_png_low_bytes(data: bytes) -> Pixels | None:
    """The bytes that `decode_png` drops of a 16-bit PNG in colour. It is None for any other PNG. Raises `BakeError`."""
    chunks = _read_chunks(data)
    header = _parse_header(chunks.get(b"IHDR", b""))
    if header.depth != 16 or header.colour_type not in (_RGB, _RGBA):
        return None
    return _as_rgba(_read_samples(chunks.pop(b"IDAT", b""), header)[..., 1::2])


def _as_rgba(samples: NDArray[np.uint8]) -> Pixels:
    """RGBA from (height, width, channels) of grey and alpha, of RGB, or of RGBA."""
    height, width, channel_count = samples.shape
    pixels = np.empty((height, width, 4), np.uint8)
    # Channel by channel is several times as quick as NumPy's copy along a short last axis.
    for channel in range(3):
        pixels[..., channel] = samples[..., 0 if channel_count == 2 else channel]
    pixels[..., 3] = 255 if channel_count == 3 else samples[..., -1]
    return pixels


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
    if header.depth not in _DEPTHS.get(header.colour_type, ()) or not has_known_methods:
        raise BakeError(f"has a header that PNG does not allow (colour type {header.colour_type}, {header.depth} bits)")
    check_size(header.width, header.height)
    return header


def _read_samples(packed: bytes, header: _PngHeader) -> NDArray[np.uint8]:
    """The samples in the IDAT chunks, as (height, width, bytes of a pixel). One of fewer than 8 bits gets a byte."""
    if not header.interlace_method:
        rows = _inflate_rows(packed, header.height * (1 + _row_bytes(header.width, header)), header)
        return _unfilter_pass(rows, 0, header.width, header.height, header)

    # An empty pass does not even have the bytes of its rows' filters.
    grids = [grid for grid in _ADAM7_PASSES if grid.first_x < header.width and grid.first_y < header.height]
    widths = [len(range(grid.first_x, header.width, grid.x_step)) for grid in grids]
    heights = [len(range(grid.first_y, header.height, grid.y_step)) for grid in grids]
    sizes = [height * (1 + _row_bytes(width, header)) for width, height in zip(widths, heights, strict=True)]
    rows = _inflate_rows(packed, sum(sizes), header)

    samples = np.empty((header.height, header.width, _row_bytes(1, header)), np.uint8)
    for number, grid in enumerate(grids):
        of_pass = _unfilter_pass(rows, sum(sizes[:number]), widths[number], heights[number], header)
        samples[grid.first_y :: grid.y_step, grid.first_x :: grid.x_step] = of_pass
    return samples


def _row_bytes(width: int, header: _PngHeader) -> int:
    """The size of so many pixels, rounded up to whole bytes."""
    return (width * header.depth * _CHANNEL_COUNTS[header.colour_type] + 7) // 8


def _inflate_rows(packed: bytes, size: int, header: _PngHeader) -> bytes:
    """Inflate the filtered rows, which must have `size` bytes."""
    rows = b""
    if size <= MAX_DEFLATE_RATIO * len(packed):  # no memory is spent on a size that cannot be true
        try:
            rows = deflate.zlib_decompress(packed, size)
        except deflate.DeflateError:  # some programs write bytes after the last row, which libpng accepts too
            with suppress(zlib.error):
                rows = zlib.decompressobj().decompress(packed, size)
    if len(rows) != size:
        raise BakeError(f"claims {header.width}x{header.height} pixels, but its pixel data is damaged or too short")
    return rows


def _unfilter_pass(rows: bytes, start: int, width: int, height: int, header: _PngHeader) -> NDArray[np.uint8]:
    """The samples of a pass whose filtered rows begin at `rows[start]`, as (height, width, bytes of a pixel)."""
    row_bytes = _row_bytes(width, header)
    unfiltered = np.empty((1 + height, row_bytes), np.uint8)
    if _unfilter_rows(rows, start, height, row_bytes, _row_bytes(1, header), unfiltered) < height:
        raise BakeError("is damaged: a row has an unknown filter")
    if header.depth >= 8:
        return unfiltered[1:].reshape(height, width, -1)

    shifts = np.arange(8 - header.depth, -1, -header.depth, dtype=np.uint8)  # a byte's first pixel has its top bits
    samples: NDArray[np.uint8] = (unfiltered[1:, :, None] >> shifts) & np.uint8(2**header.depth - 1)
    return samples.reshape(height, -1, 1)[:, :width]


@Loop
def _unfilter_rows(
    rows: Uint8Pointer, start: int, height: int, row_bytes: int, pixel_bytes: int, out: Uint8Pointer
) -> int:
    """Undo the filters of `height` rows from `rows[start]` on. Returns how many rows came before any unknown filter.

    out: (1 + height, row_bytes) uint8. Its first row is made zeros, which stand above the picture.
    """

    def signed(offset: int) -> int:
        """A byte of `out`. The `&` makes Numba take it as signed, so that differences may be negative."""
        return int(out[offset] & 0xFF)

    def paeth(left: int, above: int, above_left: int) -> int:
        # This form of the specification's three comparisons has no branch, and little that waits for `left`.
        threshold = 3 * above_left - above - left
        lower = min(left, above)
        higher = max(left, above)
        inner = lower if higher <= threshold else above_left
        return higher if threshold <= lower else inner

    for x in range(row_bytes):
        out[x] = 0
    for y in range(height):
        source = start + y * (1 + row_bytes) + 1
        above = y * row_bytes
        target = above + row_bytes
        row_filter = rows[source - 1]

        if row_filter == _NO_FILTER:
            for x in range(row_bytes):
                out[target + x] = rows[source + x]
        elif row_filter == _UP_FILTER:
            for x in range(row_bytes):
                out[target + x] = (rows[source + x] + out[above + x]) & 0xFF
        elif row_filter > _PAETH_FILTER:
            return y
        else:
            # The first pixel has zeros to its left.
            for x in range(pixel_bytes):
                prediction = 0 if row_filter == _SUB_FILTER else signed(above + x)
                if row_filter == _AVERAGE_FILTER:
                    prediction >>= 1
                out[target + x] = (rows[source + x] + prediction) & 0xFF
            left = target - pixel_bytes
            if row_filter == _SUB_FILTER:
                for x in range(pixel_bytes, row_bytes):
                    out[target + x] = (rows[source + x] + out[left + x]) & 0xFF
            elif row_filter == _AVERAGE_FILTER:
                for x in range(pixel_bytes, row_bytes):
                    out[target + x] = (rows[source + x] + ((out[left + x] + out[above + x]) >> 1)) & 0xFF
            else:
                for x in range(pixel_bytes, row_bytes):
                    prediction = paeth(signed(left + x), signed(above + x), signed(above + x - pixel_bytes))
                    out[target + x] = (rows[source + x] + prediction) & 0xFF
    return height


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
