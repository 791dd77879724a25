"""Lets threads take turns at work that is many short NumPy calls.

Each such call gives up the GIL, and another thread that snatches it gains nothing: on two threads, 32 characters took
a fifth longer without turns.
"""

from contextlib import AbstractContextManager, nullcontext
from threading import RLock

_LONG = 50_000  # elements, from which the calls are long enough to run side by side
_turn = RLock()


def in_turn(elements: int) -> AbstractContextManager[object]:
    """For work on so many elements that waits for nothing else."""
    return _turn if elements < _LONG else nullcontext()
