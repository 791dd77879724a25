"""Opening the shared libraries that compile shaders. gpubake calls them through ctypes, in its own process."""

import ctypes


class MissingCompiler(Exception):
    """A shader compiler is not installed or cannot be used. The message says why; `compilers` adds the remedy."""


def open_library(title: str, path: str) -> ctypes.CDLL:
    """Load a library by its path, or by a file name that the system looks for.

    Raises `MissingCompiler`, whose message calls the library `title`.
    """
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise MissingCompiler(f"{title} cannot be loaded ({error})") from None
