"""TGA to RGBA: true colour, colour-mapped and grey, plain or run-length coded, from any corner.

The layout is that of Truevision's TGA File Format Specification 2.0. It is little-endian.

    header       18 bytes: the fields of `_TgaHeader`
    image ID     free text, which is skipped
    colour map   if there is one: its entries, each stored like a pixel of true colour
    pixels       row by row, plain or in runs. A run is a byte that counts up to 128 pixels, then one or all of them
    footer       optional, 26 bytes: u32 offset of an extension area, 4 more bytes, and "TRUEVISION-XFILE.\\0"

A pixel of true colour is the bytes blue, green, red and perhaps alpha; or a u16 with the bits ARRRRRGG GGGBBBBB.
A grey pixel is a level and perhaps alpha.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.sprite import Pixels, check_size

_HEADER = struct.Struct("<BBBHHB4xHHBB")

# An image type is one of three colour models, perhaps with a flag.
_COLOUR_MAPPED = 1
_TRUE_COLOUR = 2
_GREY = 3
_RUN_LENGTH_FLAG = 8
_PIXEL_BITS_OF_MODEL = {_COLOUR_MAPPED: (8, 16), _TRUE_COLOUR: (15, 16, 24, 32), _GREY: (8, 16)}

# The parts of the header's descriptor.
_ALPHA_BITS_MASK = 0x0F
_RIGHT_TO_LEFT_FLAG = 0x10
_TOP_TO_BOTTOM_FLAG = 0x20

_FOOTER_BYTES = 26
_FOOTER_SIGNATURE = b"TRUEVISION-XFILE.\0"
_ATTRIBUTES_TYPE_OFFSET = 494  # in the extension area: a byte that says what the fourth channel holds
_TYPES_WITHOUT_ALPHA = (0, 1, 2)  # nothing, undefined data to ignore, and undefined data to keep

_MAX_RUN_PIXELS = 128
_MAX_PILLOW_ROW_BYTES = (1 << 28) - 16
_PILLOW_MODE_OF_PIXEL_BYTES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # "L" and "LA" leave the bytes as they are


class _TgaHeader(NamedTuple):
    """The first 18 bytes of a TGA, in their stored order."""

    id_size: int  # u8
    has_map: int  # u8, 0 or 1
    image_type: int  # u8
    map_first_index: int  # u16
    map_entry_count: int  # u16
    map_entry_bits: int  # u8. The picture's place on a screen follows, in four bytes that are not read
    width: int  # u16
    height: int  # u16
    pixel_bits: int  # u8
    descriptor: int  # u8

    @property
    def colour_model(self) -> int:
        """The image type without its flag for runs."""
        return self.image_type & ~_RUN_LENGTH_FLAG

    @property
    def declares_alpha(self) -> bool:
        """Whether the descriptor counts any bits of alpha in a pixel."""
        return self.descriptor & _ALPHA_BITS_MASK > 0


def decode_tga(data: bytes) -> Pixels:
    """Decode a TGA into (height, width, 4) uint8 RGBA, with the top row first.

    Raises `BakeError` for a damaged or oversized file, or one of an unknown image type.
    """
    header = _read_header(data)
    map_offset = _HEADER.size + header.id_size
    map_size = header.map_entry_count * _whole_bytes(header.map_entry_bits) if header.has_map else 0
    pixels_offset = map_offset + map_size
    samples = _read_samples(memoryview(data)[pixels_offset:], header)

    if header.colour_model == _COLOUR_MAPPED:
        pixels = _apply_colour_map(samples, data[map_offset:pixels_offset], header)
    elif header.colour_model == _GREY:
        pixels = _convert_grey(samples)
    elif header.pixel_bits <= 16:
        pixels = _convert_16_bit(samples, has_alpha_bit=header.pixel_bits == 16 and header.declares_alpha)
    else:
        pixels = samples

    if _has_blank_undeclared_alpha(pixels, header) or _extension_denies_alpha(data):
        pixels = pixels | np.array([0, 0, 0, 255], np.uint8)
    return _turn_upright(pixels, header)


def _whole_bytes(bits: int) -> int:
    return (bits + 7) // 8


def _read_header(data: bytes) -> _TgaHeader:
    """Read the header. A TGA has no signature, so only sound values here show that a file is one."""
    if len(data) < _HEADER.size:
        raise BakeError(f"is cut short: a TGA header needs {_HEADER.size} bytes, but there are {len(data)}")
    header = _TgaHeader._make(_HEADER.unpack_from(data))

    has_known_pixels = header.pixel_bits in _PIXEL_BITS_OF_MODEL.get(header.colour_model, ())
    has_usable_map = header.has_map and header.map_entry_bits in _PIXEL_BITS_OF_MODEL[_TRUE_COLOUR]
    lacks_needed_map = header.colour_model == _COLOUR_MAPPED and not has_usable_map
    if not has_known_pixels or header.has_map > 1 or lacks_needed_map:
        raise BakeError(f"is not a TGA of a known kind (image type {header.image_type}, {header.pixel_bits} bits)")
    check_size(header.width, header.height)
    return header


def _read_samples(body: memoryview, header: _TgaHeader) -> NDArray[np.uint8]:
    """Unpack the pixels in their stored order, as (height, width, bytes).

    Those of three or four bytes become RGBA. Those of one or two stay as they are stored.
    """
    width = header.width
    height = header.height
    pixel_count = width * height
    pixel_bytes = _whole_bytes(header.pixel_bits)
    from PIL import Image  # which no other sprite format needs

    mode = _PILLOW_MODE_OF_PIXEL_BYTES[pixel_bytes]
    raw_mode = mode.replace("RGB", "BGR")

    decoder: tuple[str, *tuple[str | int, ...]]
    if header.image_type & _RUN_LENGTH_FLAG:
        min_run_count = (pixel_count + _MAX_RUN_PIXELS - 1) // _MAX_RUN_PIXELS
        min_size = min_run_count * (1 + pixel_bytes)
        decoder = ("tga_rle", raw_mode, 1, 8 * pixel_bytes)  # the 1 keeps the rows in their stored order
    else:
        min_size = pixel_count * pixel_bytes
        decoder = ("raw", raw_mode)
    if len(body) < min_size:
        raise BakeError(f"is cut short: {width}x{height} pixels need {min_size} bytes, but only {len(body)} remain")

    # Runs may cross rows, which Pillow refuses. So it is given the picture as one row, if it can take one that long.
    shape = (pixel_count, 1) if pixel_count * 4 < _MAX_PILLOW_ROW_BYTES else (width, height)
    try:
        image = Image.frombytes(mode, shape, body, *decoder)
    except ValueError:
        raise BakeError(f"is cut short or damaged: its runs do not add up to {width}x{height} pixels") from None
    samples = image.tobytes("raw", "RGBX" if mode == "RGB" else mode)
    return np.frombuffer(samples, np.uint8).reshape(height, width, -1)


def _apply_colour_map(samples: NDArray[np.uint8], colour_map: bytes, header: _TgaHeader) -> Pixels:
    """Look up the colours of (height, width, bytes) samples, which are indices of one or two bytes."""
    indices = samples.view(f"<u{samples.shape[-1]}")[..., 0]
    map_end_index = header.map_first_index + header.map_entry_count
    if int(indices.min()) < header.map_first_index or int(indices.max()) >= map_end_index:
        raise BakeError("is damaged: a pixel refers to a colour outside its colour map")

    entries = np.frombuffer(colour_map, np.uint8).reshape(header.map_entry_count, -1)
    if header.map_entry_bits <= 16:
        colours = _convert_16_bit(entries, has_alpha_bit=header.map_entry_bits == 16 and header.declares_alpha)
    else:
        colours = _gather_channels(entries, (2, 1, 0, 3) if header.map_entry_bits == 32 else (2, 1, 0))
    pixels: Pixels = colours[indices - header.map_first_index]
    return pixels


def _convert_grey(samples: NDArray[np.uint8]) -> Pixels:
    has_alpha = samples.shape[-1] == 2
    return _gather_channels(samples, (0, 0, 0, 1) if has_alpha else (0, 0, 0))


def _gather_channels(samples: NDArray[np.uint8], source_bytes: tuple[int, ...]) -> Pixels:
    """RGBA whose channels are these bytes of each sample's last axis. With only three named, it is opaque."""
    pixels = np.full((*samples.shape[:-1], 4), 255, np.uint8)
    for channel, source_byte in enumerate(source_bytes):
        pixels[..., channel] = samples[..., source_byte]
    return pixels


def _convert_16_bit(samples: NDArray[np.uint8], has_alpha_bit: bool) -> Pixels:
    """RGBA from samples whose last axis holds the two bytes of ARRRRRGG GGGBBBBB."""
    pixels = np.full((*samples.shape[:-1], 4), 255, np.uint8)
    packed = samples.view("<u2")[..., 0]
    for channel, shift in enumerate((10, 5, 0)):
        five_bits = (packed >> shift) & 31
        pixels[..., channel] = (five_bits * 255 + 15) // 31  # scaled to eight bits, and rounded

    if has_alpha_bit:
        alpha_bits = packed >> 15
        if alpha_bits.any():  # many programs declare the bit and never set it
            pixels[..., 3] = alpha_bits * 255
    return pixels


def _has_blank_undeclared_alpha(pixels: Pixels, header: _TgaHeader) -> bool:
    """Whether the fourth channel is mere padding. Since many programs write alpha undeclared, it must be all 0."""
    if header.declares_alpha or pixels[0, 0, 3]:  # the first pixel often spares a look at all the others
        return False
    return not pixels[..., 3].any()


def _extension_denies_alpha(data: bytes) -> bool:
    """Whether the file has an extension area which says that the fourth channel is absent or is not alpha."""
    if not data.endswith(_FOOTER_SIGNATURE):
        return False
    extension_offset = int.from_bytes(data[-_FOOTER_BYTES : -_FOOTER_BYTES + 4], "little")
    type_offset = extension_offset + _ATTRIBUTES_TYPE_OFFSET
    return extension_offset > 0 and type_offset < len(data) and data[type_offset] in _TYPES_WITHOUT_ALPHA


def _turn_upright(pixels: Pixels, header: _TgaHeader) -> Pixels:
    """Flip pixels from their stored order, so that the first is the top left one."""
    row_step = 1 if header.descriptor & _TOP_TO_BOTTOM_FLAG else -1
    column_step = -1 if header.descriptor & _RIGHT_TO_LEFT_FLAG else 1
    whole_pixels = pixels.view(np.uint32)  # copied much faster than four channels each
    return np.ascontiguousarray(whole_pixels[::row_step, ::column_step]).view(np.uint8)
