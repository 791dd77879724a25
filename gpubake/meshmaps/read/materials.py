"""The materials that readers of model files give: a name, a base colour, and perhaps a texture for that colour."""

import warnings
from io import BytesIO
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.formats.srgb import srgb_to_linear

MAX_TEXTURE_PIXELS = 8192 * 16384

Color = tuple[float, float, float]
"""Red, green and blue in linear light, from 0 to 1."""

IDENTITY_UV_TRANSFORM = np.eye(3, 2)


class Texture(NamedTuple):
    """A picture, and how a mesh's UVs look it up."""

    pixels: NDArray[np.uint8]  # (height, width, 4): sRGB and an unused byte, with the top row first
    wraps: tuple[str, str] = ("repeat", "repeat")  # beyond its edges along u and v: "repeat", "clamp" or "mirror"
    uv_transform: NDArray[np.float64] = IDENTITY_UV_TRANSFORM  # (3, 2): what the u and v axes become, then an offset


class Material(NamedTuple):
    """What a bake needs of a material. Colours and textures are read only when they are asked for."""

    name: str
    color: Color | None = None
    texture: Texture | None = None
    multiplies: bool = False  # colour, texture and vertex colours tint one another, as in glTF; else only one counts


def color_from_srgb(red: float, green: float, blue: float) -> Color:
    """A colour that a file states as a colour picker shows it, from 0 to 1."""
    linear = srgb_to_linear(np.nan_to_num([red, green, blue]))
    return float(linear[0]), float(linear[1]), float(linear[2])


def transform_uvs(uvs: NDArray[np.float32], uv_transform: NDArray[np.float64]) -> NDArray[np.float32]:
    """Apply a (3, 2) transform to (..., 2) UVs. It is spelt out, as the rounding of `@` depends on the CPU."""
    u_axis, v_axis, offset = uv_transform
    transformed: NDArray[np.float32] = (uvs[..., :1] * u_axis + uvs[..., 1:] * v_axis + offset).astype(np.float32)
    return transformed


def decode_texture(data: bytes) -> NDArray[np.uint8]:
    """The `Texture.pixels` of a picture in any format that Pillow decodes by itself. Raises `BakeError`."""
    check_not_lfs_pointer(data)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture: Image.Image = Image.open(
                BytesIO(data), formats=["PNG", "JPEG", "WEBP", "TIFF", "BMP", "DDS", "TGA"]
            )
        if picture.width * picture.height > MAX_TEXTURE_PIXELS:
            raise Image.DecompressionBombError
        if picture.mode.startswith("I;16"):  # Pillow would clip 16 bits of grey, and not scale them
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        return np.asarray(picture.convert("RGBA"))
    except Image.DecompressionBombError:
        raise BakeError(f"has more than the limit of {MAX_TEXTURE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise BakeError("is damaged, or is not a PNG, JPEG, WebP, TIFF, BMP, DDS or TGA picture") from None
