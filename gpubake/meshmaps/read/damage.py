"""Helps the readers of model files with input that is odd or damaged."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gpubake.errors import BakeError

_COMMA_BETWEEN_DIGITS = re.compile(rb"(?<=\d),(?=\d)")


def with_decimal_points(text: bytes) -> bytes:
    """The text with `1,5` turned into `1.5`, since programs write decimal commas under many European locales.

    This is safe only for a format that separates its numbers by blanks.
    """
    if b"," not in text:  # far faster than a search by the pattern
        return text
    return _COMMA_BETWEEN_DIGITS.sub(b".", text)


@contextmanager
def reporting_damage(format_name: str) -> Iterator[None]:
    """Turn whatever goes wrong while a file is parsed into a `BakeError` that names the file's format.

    A damaged file can make trimesh, NumPy or a look-up in a parsed header raise nearly any exception.
    """
    try:
        yield
    except (BakeError, MemoryError):
        raise
    except Exception as error:
        raise BakeError(f"cannot be read as {format_name} ({type(error).__name__}: {error}); export it again") from None
