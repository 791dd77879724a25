"""Lets threads take turns at work that consists of many short NumPy calls.

Each such call gives up the GIL, and another thread that takes it gains nothing in so short a time. On two threads,
baking 32 character models took a fifth longer without turns.
"""

from contextlib import AbstractContextManager, nullcontext
from threading import RLock

_LARGE_ARRAY_ELEMENTS = 50_000  # from here on, the calls are long enough to gain from running side by side
_turn = RLock()


def in_turn(element_count: int) -> AbstractContextManager[object]:
    """A context for work on arrays of about so many elements. If they are small, one thread at a time may enter.

    The work must not wait for another thread, such as for a shared result that the other computes in its own turn.
    """
    return _turn if element_count < _LARGE_ARRAY_ELEMENTS else nullcontext()
