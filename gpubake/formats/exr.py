"""OpenEXR files of red, green and blue as 32-bit floats, through the format's own library."""

from io import BytesIO
from typing import Any

import numpy as np
import OpenEXR
from numpy.typing import NDArray

from gpubake.errors import BakeError


def encode_exr(pixels: NDArray[np.float32]) -> bytes:
    """Encode contiguous (height, width, 3) RGB samples, without loss."""
    file = BytesIO()
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, {"RGB": pixels}).write(file)
    return file.getvalue()


def decode_exr(data: bytes) -> NDArray[Any]:
    """The (height, width, 3 or 4) floats of an EXR in colour. Raises `BakeError` if it cannot be read."""
    try:
        channels = OpenEXR.File(BytesIO(data)).channels()
        samples: NDArray[Any] = channels["RGB" if "RGB" in channels else "RGBA"].pixels
    except Exception as error:  # the library raises several kinds for a damaged file
        raise BakeError(f"cannot be read as an EXR in colour: {error}") from None
    return samples
