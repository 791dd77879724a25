"""Odd and damaged files, which trimesh meets with whatever Python raises."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gpubake.errors import BakeError


def with_decimal_points(text: bytes) -> bytes:
    """For a format whose numbers are apart by blanks. Programs write commas under many European locales."""
    return re.sub(rb"(?<=\d),(?=\d)", b".", text) if b"," in text else text


@contextmanager
def reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (BakeError, MemoryError):
        raise
    except Exception as error:
        raise BakeError(f"cannot be read as {kind} ({type(error).__name__}: {error}); export it again") from None
