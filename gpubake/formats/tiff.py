"""TIFF files of RGBA with 8 or 16 bits a channel, through tifffile. Pillow has no such pictures of 16 bits."""

from io import BytesIO
from typing import Any

import tifffile
from numpy.typing import NDArray

from gpubake.errors import BakeError


def encode_tiff(pixels: NDArray[Any]) -> bytes:
    """Encode (height, width, 4) RGBA samples of uint8 or uint16, without loss."""
    file = BytesIO()
    tifffile.imwrite(
        file,
        pixels.astype(pixels.dtype.newbyteorder("<")),
        photometric="rgb",
        extrasamples=["unassalpha"],
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        software="gpubake",
        metadata=None,
    )
    return file.getvalue()


def decode_tiff(data: bytes) -> NDArray[Any]:
    """The samples of a TIFF's first picture, as it stores them. Raises `BakeError` if it cannot be read."""
    try:
        samples: NDArray[Any] = tifffile.imread(BytesIO(data), key=0)
    except Exception as error:  # each of tifffile's codecs has errors of its own
        raise BakeError(f"cannot be read as TIFF: {error}") from None
    return samples
