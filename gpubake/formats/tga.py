"""TGA to RGBA: true colour, colour-mapped and grey, plain or run-length coded, from any corner."""

import struct

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.sprite import Pixels, check_size

_HEADER = struct.Struct("<BBBHHB4xHHBB")
_MAPPED, _COLOUR, _GREY, _RUN_LENGTH = 1, 2, 3, 8
_DEPTHS = {_MAPPED: (8, 16), _COLOUR: (15, 16, 24, 32), _GREY: (8, 16)}
_ALPHA_KIND = 494  # its place in the extension area
_LONGEST_RUN = 128
_LONGEST_ROW = (1 << 28) - 16  # in bytes, for Pillow


def _unpack(data: memoryview, coded: int, width: int, height: int, size: int) -> NDArray[np.uint8]:
    """(height, width, bytes): RGBA from samples of three or four bytes, and smaller ones as they are stored."""
    # Runs may cross rows, which Pillow refuses; so it is given the picture as one row.
    shape = (width * height, 1) if width * height * 4 < _LONGEST_ROW else (width, height)
    mode = ("L", "LA", "RGB", "RGBA")[size - 1]
    layout = mode.replace("RGB", "BGR")
    try:
        image = Image.frombytes(mode, shape, data, *(("tga_rle", layout, 1, 8 * size) if coded else ("raw", layout)))
    except ValueError:
        raise BakeError(f"is cut short or damaged: its runs do not add up to {width}x{height} pixels") from None
    return np.frombuffer(image.tobytes("raw", "RGBX" if mode == "RGB" else mode), np.uint8).reshape(height, width, -1)


def _colours(samples: NDArray[np.uint8], has_alpha_bit: bool) -> Pixels:
    """RGBA from samples whose last axis holds two, three or four bytes of blue, green, red and alpha."""
    pixels = np.full((*samples.shape[:-1], 4), 255, np.uint8)
    if samples.shape[-1] > 2:
        for channel, source in enumerate((2, 1, 0, 3)[: samples.shape[-1]]):
            pixels[..., channel] = samples[..., source]
        return pixels
    packed = samples.view("<u2")[..., 0]
    for channel in range(3):
        pixels[..., channel] = ((packed >> 10 - 5 * channel & 31) * 255 + 15) // 31
    if has_alpha_bit and (packed >> 15).any():  # many programs declare the bit and never set it
        pixels[..., 3] = (packed >> 15) * 255
    return pixels


def _denies_alpha(data: bytes) -> bool:
    """Whether an extension area says that the fourth channel is absent or holds something else."""
    extension = int.from_bytes(data[-26:-22], "little") if data.endswith(b"TRUEVISION-XFILE.\0") else 0
    return extension > 0 and data[extension + _ALPHA_KIND : extension + _ALPHA_KIND + 1] in (b"\0", b"\1", b"\2")


def decode_tga(data: bytes) -> Pixels:
    if len(data) < _HEADER.size:
        raise BakeError(f"is cut short: a TGA header needs {_HEADER.size} bytes, but there are {len(data)}")
    id_size, has_map, coding, map_first, map_count, map_depth, width, height, depth, flags = _HEADER.unpack_from(data)
    kind = coding & ~_RUN_LENGTH
    bad_map = kind == _MAPPED and not (has_map and map_depth in _DEPTHS[_COLOUR])
    if depth not in _DEPTHS.get(kind, ()) or has_map > 1 or bad_map:
        raise BakeError(f"is not a TGA of a known kind (image type {coding}, {depth} bits)")
    check_size(width, height)

    size, map_size = (depth + 7) // 8, (map_depth + 7) // 8
    map_at = _HEADER.size + id_size
    body = memoryview(data)[map_at + has_map * map_count * map_size :]
    needed = -(-width * height // _LONGEST_RUN) * (1 + size) if coding & _RUN_LENGTH else width * height * size
    if len(body) < needed:
        raise BakeError(f"is cut short: {width}x{height} pixels need {needed} bytes, but only {len(body)} remain")
    samples = _unpack(body, coding & _RUN_LENGTH, width, height, size)

    if kind == _MAPPED:
        table = np.frombuffer(data, np.uint8, map_count * map_size, map_at).reshape(-1, map_size)
        indices = samples.view(f"<u{size}")[..., 0]
        if not map_first <= int(indices.min()) <= int(indices.max()) < map_first + map_count:
            raise BakeError("is damaged: a pixel refers to a colour outside its colour map")
        pixels = _colours(table, map_depth == 16 and flags & 15 > 0)[indices - map_first]
    elif kind == _GREY:
        pixels = _colours(samples[..., [0, 0, 0, 1][: 2 + size]], False)
    else:
        pixels = samples if size > 2 else _colours(samples, depth == 16 and flags & 15 > 0)
    # Many programs write true alpha and leave the header's count of its bits at 0, so only blank alpha is padding.
    is_padding = flags & 15 == 0 and not pixels[0, 0, 3] and not pixels[..., 3].any()
    if is_padding or _denies_alpha(data):
        pixels = pixels | np.array([0, 0, 0, 255], np.uint8)
    whole = pixels.view(np.uint32)[:: 1 if flags & 0x20 else -1, :: -1 if flags & 0x10 else 1]
    return np.ascontiguousarray(whole).view(np.uint8)
