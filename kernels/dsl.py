"""The primitives that kernels are written with. docs/architecture.md has the rules, under "Writing a kernel".

A kernel is a function `kernel(item, warp, args)`. The lanes of a warp work on one item together: 32 lanes on a GPU,
and one on the CPU. Every lane must reach every barrier, so a function that takes a warp is called by all its lanes,
unless it is said to be for lane 0 alone.

A *primitive* is a function without a decorator. Its Python body says what it means, and is what the *simulator* runs,
which stands in for a GPU with a Python thread for each lane. `lowering` says what a primitive compiles to. A
`@device_function` is compiled from its own body.

This module does not import Numba, which is needed only when the cache lacks a kernel.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar, cast

_FUNCTION = TypeVar("_FUNCTION", bound=Callable[..., Any])
_POINTER = TypeVar("_POINTER")

INFINITE = 1 << 62
"""An integer above every real cost, distance and time, with room left in 64 bits to add a real one to it."""

LOCAL_WORDS = 128
"""How many int64 words `local_words` gives."""


class IntPointer(Protocol):
    """Integers in device memory. Compiled, it is a bare pointer: it has no length, and no negative indices."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


FloatPointer = Any
"""32-bit floats in device memory. Compiled, it is a bare pointer: it has no length, and no negative indices."""


class Warp(NamedTuple):
    """One lane's view of the warp that works on an item."""

    lane: int  # this lane's number, from 0
    size: int  # the number of lanes
    shuffle_buffer: IntPointer  # a cell for each lane. Only the simulator's `shuffle` uses it
    scratch: Any  # the warp's own memory, as the launch's `Scratch` describes it. Nothing in it outlives the item
    deadline: int = INFINITE  # the reading of `clock` after which the item is *overdue*, and left to the CPU


# Marking functions for the compiler


class TargetVariants(NamedTuple):
    """A function that `by_target` has made, and the two that it stands for."""

    function: Callable[..., Any]
    cpu: Callable[..., Any]
    cuda: Callable[..., Any]


unregistered_functions: list[Callable[..., Any]] = []
"""The device functions that Numba does not know of yet. `lowering.register_functions` empties the list."""

unregistered_variants: list[TargetVariants] = []
"""The results of `by_target` that Numba does not know of yet. `lowering.register_functions` empties the list."""


def device_function(function: _FUNCTION) -> _FUNCTION:
    """Mark a function as a kernel, or as one that kernels call. It stays a plain function that Python can call too."""
    unregistered_functions.append(function)
    return function


def by_target(cpu: Callable[..., Any], cuda: Callable[..., Any]) -> Callable[..., Any]:
    """Make a device function that is `cpu` when compiled for the CPU, and otherwise `cuda`.

    Both must give the same results, and differ only in speed.
    """

    def variant(*arguments: Any) -> Any:
        return cuda(*arguments)

    unregistered_variants.append(TargetVariants(variant, cpu, cuda))
    return variant


# Memory


def pointer_at(memory: _POINTER, offset: int) -> _POINTER:
    """A pointer to the element at `offset` of a flat array or of another pointer: C's `memory + offset`."""
    view = memoryview(cast(Any, memory))
    if view.format == "f":
        # Floats stay in a NumPy array, whose elements keep to 32 bits in arithmetic, as compiled floats do.
        return cast(_POINTER, cast(Any, memory)[offset:])
    # A view yields Python's integers, which cannot overflow, and it refuses to store one that does not fit.
    return cast(_POINTER, view[offset:])


def as_floats(pointer: Any) -> FloatPointer:
    """Reinterpret the memory at a pointer as 32-bit floats."""
    import numpy as np

    return np.frombuffer(pointer, np.float32)


def as_ints(pointer: Any) -> IntPointer:
    """Reinterpret the memory at a pointer as 32-bit integers."""
    return memoryview(pointer).cast("B").cast("i")


def local_words() -> IntPointer:
    """LOCAL_WORDS int64 words on this lane's stack, which last until the calling function returns.

    This is CUDA's local memory. A GPU interleaves the words of all lanes, so that a warp reads one cache line, not 32.
    """
    return memoryview(bytearray(8 * LOCAL_WORDS)).cast("q")


def prefetch(pointer: Any) -> None:
    """Hint that the memory at a pointer will soon be read. Only the CPU heeds it."""


# Arithmetic


def assume_int32(value: int) -> int:
    """Return `value`, and promise that it fits in 32 signed bits for every item that a GPU is given.

    Numba widens all integers to 64 bits, which take a GPU two to four instructions where 32 bits take one. The promise
    lets the compiler narrow the whole expression. The CPU ignores it, and so takes items of any size.
    """
    assert -(1 << 31) <= value < 1 << 31
    return value


def unsigned_divide(dividend: int, divisor: int) -> int:
    """`dividend // divisor` for numbers that are not negative, without the steps that `//` takes for signs."""
    assert dividend >= 0 and divisor > 0
    return dividend // divisor


def sqrt(value: Any) -> Any:
    """The square root of a 32-bit float, correctly rounded on every device."""
    return type(value)(math.sqrt(value))


def single_bit(position: int) -> int:
    """The int64 in which only the bit at `position` is set. For position 63 that is a negative number."""
    return 1 << position if position < 63 else -1 << 63


def lowest_set_bit(word: int) -> int:
    """The position of the lowest set bit of an int64, which must not be 0."""
    lowest_bit_alone = word & -word
    return lowest_bit_alone.bit_length() - 1


def popcount(word: int) -> int:
    """The number of set bits in an int64."""
    return (word & 0xFFFF_FFFF_FFFF_FFFF).bit_count()


# Cooperation between lanes


def barrier() -> None:
    """Wait for the warp's other lanes, and from then on see all that they have written."""
    wait_for_warp = getattr(threading.current_thread(), "wait_for_warp", None)  # only the simulator's lanes have it
    if wait_for_warp:
        wait_for_warp()


def shuffle(warp: Warp, value: int, source_lane: int) -> int:
    """The `value` that the lane `source_lane` has passed to this same call. It is also a barrier."""
    warp.shuffle_buffer[warp.lane] = value
    barrier()
    received = warp.shuffle_buffer[source_lane]
    barrier()
    return received


def ballot(warp: Warp, flag: bool) -> int:
    """A word with a bit for each lane of the warp, which is set if that lane's `flag` is. Lane 0 has the lowest bit."""
    return warp_sum(warp, int(flag) << warp.lane)


@device_function
def broadcast(warp: Warp, value: int) -> int:
    """Give every lane the `value` of lane 0. It is also a barrier, so they see all that lane 0 has written."""
    return shuffle(warp, value, 0)


@device_function
def warp_sum(warp: Warp, value: int) -> int:
    """Give every lane the sum of all lanes' values, by a butterfly reduction."""
    total = value + 0  # adding 0 makes Numba widen any integer to int64
    distance = 1
    while distance < warp.size:
        total += shuffle(warp, total, warp.lane ^ distance)
        distance *= 2
    return total


@device_function
def warp_prefix_sum(warp: Warp, value: int) -> tuple[int, int]:
    """Return the sum of the values of the lanes before this one, and the sum of all lanes' values.

    The values must not be negative, and their sum must fit in 32 bits. The scan is Hillis and Steele's.
    """
    inclusive_sum = assume_int32(value)
    distance = 1
    while distance < warp.size:
        earlier_sum = shuffle(warp, inclusive_sum, max(warp.lane - distance, 0))
        inclusive_sum = assume_int32(inclusive_sum + (earlier_sum if warp.lane >= distance else 0))
        distance *= 2
    return inclusive_sum - value, shuffle(warp, inclusive_sum, warp.size - 1)


# Time limits


def clock() -> int:
    """Nanoseconds since some moment, above 0. Compiled for the CPU it is always 0, so no item is overdue there."""
    return time.perf_counter_ns()


@device_function
def is_overdue_alone(warp: Warp) -> bool:
    """Whether the item's deadline has passed, for lane 0 to ask while it works by itself.

    If so, the lane may leave its work unfinished, provided that the warp asks `is_overdue` next: that will say yes too.
    """
    return clock() > warp.deadline


@device_function
def is_overdue(warp: Warp) -> bool:
    """Whether the item has had its time on a GPU, and should be left to the CPU. All lanes get the same answer."""
    return broadcast(warp, int(is_overdue_alone(warp))) != 0
