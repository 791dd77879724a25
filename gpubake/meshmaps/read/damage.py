"""trimesh meets a damaged file with whatever Python raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpubake.errors import BakeError


@contextmanager
def reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (BakeError, MemoryError):
        raise
    except Exception as error:
        raise BakeError(f"cannot be read as {kind} ({type(error).__name__}: {error}); export it again") from None
