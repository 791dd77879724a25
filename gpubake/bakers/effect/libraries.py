"""Opening the shared libraries that compile shaders."""

import ctypes


class Missing(Exception):
    """A compiler cannot be used. The message says why, and what to install."""


def open_library(title: str, path: str, advice: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise Missing(f"{title} cannot be loaded ({error}): {advice}") from None
