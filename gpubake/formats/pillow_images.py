"""The still and animated formats that gpubake leaves to Pillow, such as WebP, JPEG and GIF.

As with PNG, 16-bit samples keep their high byte, and colour profiles are ignored. A picture is turned as its EXIF data
says. Pillow and NumPy are imported on first use, since an atlas with nothing to do needs only the extensions.
"""

from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

from gpubake.errors import BakeError

if TYPE_CHECKING:
    from PIL.Image import Image

    from gpubake.formats.sprite import Pixels

# Pillow's name of each format, with its extensions. EPS is left out, since Pillow would start Ghostscript for it.
_EXTENSIONS_BY_FORMAT = {
    "PNG": "apng",
    "JPEG": "jpg jpeg jpe jfif mpo",
    "GIF": "gif",
    "BMP": "bmp",
    "DIB": "dib",
    "PPM": "ppm pgm pbm pnm",
    "WEBP": "webp",
    "AVIF": "avif avifs",
    "TIFF": "tif tiff",
    "PSD": "psd",
    "DDS": "dds",
    "QOI": "qoi",
    "ICO": "ico",
    "CUR": "cur",
    "ICNS": "icns",
    "JPEG2000": "jp2 j2k jpf jpx",
    "PCX": "pcx",
    "DCX": "dcx",
    "FLI": "fli flc",
    "BLP": "blp",
    "FTEX": "ftc ftu",
    "SGI": "sgi rgb rgba bw",
    "SUN": "ras",
    "XBM": "xbm",
    "XPM": "xpm",
}
_ONE_PICTURE_FORMATS = ("PSD", "MPO")  # their further frames are layers and thumbnails

PILLOW_EXTENSIONS = frozenset(" ".join(_EXTENSIONS_BY_FORMAT.values()).split())
"""In lower case, and without the dot."""


class TimedPicture(NamedTuple):
    """One frame of a file."""

    pixels: "Pixels"
    duration_ms: int | None  # None if the file does not say


def is_animated_or_turned_png(data: bytes) -> bool:
    """Whether a PNG has more frames or EXIF data, which `decode_png` ignores as the engine does."""
    before_pixels = data[: max(data.find(b"IDAT"), 0)]
    return b"\0\0\0\x08acTL" in before_pixels or b"eXIf" in before_pixels


def _to_rgba(image: "Image") -> "Pixels":
    import numpy as np

    if image.mode == "F":
        raise BakeError("has floating-point samples; save it with 8 or 16 bits a channel")
    if not image.mode.startswith("I"):
        return np.asarray(image.convert("RGBA"))

    # Pillow would clip 16-bit grey at 255.
    levels = np.asarray(image)
    grey = (np.clip(levels, 0, 0xFFFF) >> 8).astype(np.uint8)
    alpha = np.where(levels == image.info.get("transparency", -1), 0, 255).astype(np.uint8)
    return np.dstack([grey, grey, grey, alpha])


def decode_with_pillow(data: bytes) -> list[TimedPicture]:
    """Decode every frame of a file, whichever of the formats its content has. Raises `BakeError`."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    from gpubake.formats.sprite import PixelBudget, check_frame_count

    pictures = []
    budget = PixelBudget()
    try:
        with Image.open(BytesIO(data), formats=list(_EXTENSIONS_BY_FORMAT)) as image:
            frame_count = 1 if image.format in _ONE_PICTURE_FORMATS else getattr(image, "n_frames", 1)
            check_frame_count(frame_count)
            has_cover = frame_count > 1 and bool(image.info.get("default_image"))  # an APNG's stand-in for old viewers
            for index in range(has_cover, frame_count):
                if index:
                    image.seek(index)
                budget.spend(*image.size)
                pixels = _to_rgba(ImageOps.exif_transpose(image))
                pictures.append(TimedPicture(pixels, round(image.info.get("duration") or 0) or None))
    except (BakeError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise BakeError("is damaged, or is no image" if data else "is empty") from None
    except Exception as error:  # Pillow's decoders raise nearly every kind for a damaged file
        raise BakeError(f"cannot be decoded: {error}") from None
    return pictures
