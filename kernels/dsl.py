"""The primitives that kernel bodies are written with. Imports Numba only when there is something to compile.

A body is `body(item, team, args)`. The lanes of a team work on one item together: a warp on CUDA, or one lane on the
CPU. Every lane must reach every barrier, so a function that takes a team is called by all of its lanes with the same
arguments. The Python bodies of the primitives are what the CUDA simulator runs.
"""

import math
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from xxhash import xxh3_64_hexdigest

import gpubake.cpu_fallback

F = TypeVar("F", bound=Callable[..., Any])
_Memory = TypeVar("_Memory")

NEVER = 1 << 62
"""The cost of what cannot be done."""

PRIVATE_WORDS = 128
"""How many words `private_words` gives."""

_unregistered: list[Callable[[], None]] = []  # each tells Numba of one function


class Ints(Protocol):
    """A run of integers in device memory: a bare pointer once compiled. Indices are never negative."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


Floats = Any
"""The same, of 32-bit floats."""


class Team(NamedTuple):
    lane: int
    lanes: int
    board: Ints  # one cell a lane, through which the simulator's lanes exchange values
    scratch: Any  # this team's own; nothing in it outlives an item
    deadline: int = NEVER  # by the `clock`, for `is_overdue`


def device(function: F) -> F:
    """Let kernels call `function`. It stays a plain Python function."""

    def tell_numba() -> None:
        from numba.extending import register_jitable

        register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)

    _unregistered.append(tell_numba)
    return function


def lower(primitive: Callable[..., Any], target: str, implementation: Callable[..., Any], **options: Any) -> None:
    """Say what a primitive compiles to on `target`: "cpu", "cuda" or "generic". `options` are Numba's `overload`'s."""
    from numba.extending import overload

    overload(primitive, target=target, strict=False, **options)(lambda *_: implementation)


def by_target(cpu: Callable[..., Any], cuda: Callable[..., Any]) -> Callable[..., Any]:
    """A device function that is one of two others. Both must give the same results; they differ only in speed."""

    def chosen(*arguments: Any) -> Any:
        return cuda(*arguments)

    _unregistered.append(partial(lower, chosen, "cpu", lambda *arguments: cpu(*arguments)))
    _unregistered.append(partial(lower, chosen, "cuda", lambda *arguments: cuda(*arguments)))
    return chosen


def tail(memory: _Memory, start: int) -> _Memory:
    """The elements of a flat array, or of other `Ints` or `Floats`, from `start` on."""
    # NumPy's floats keep to 32 bits, as compiled ones do. A view yields Python integers, and refuses what won't fit.
    view = memoryview(cast(Any, memory))
    return cast(_Memory, (cast(Any, memory) if view.format == "f" else view)[start:])


def as_floats(memory: Any) -> Floats:
    """The memory from a `tail`, taken for 32-bit floats."""
    import numpy as np

    return np.frombuffer(memory, np.float32)


def as_ints(memory: Any) -> Ints:
    """The same for 32-bit integers."""
    return memoryview(memory).cast("B").cast("i")


def private_words() -> Ints:
    """PRIVATE_WORDS integers of 64 bits that are this lane's own until the calling function returns.

    A GPU interleaves them with those of the other lanes, so that a warp reads one cache line and not 32.
    """
    return memoryview(bytearray(8 * PRIVATE_WORDS)).cast("q")


def narrow(value: int) -> int:
    """`value`, with the promise that it fits in 32 bits for any item that a GPU is given.

    Numba widens all integers to 64 bits, which take a GPU two to four instructions where 32 take one. The promise
    lets the compiler narrow the whole expression. The CPU ignores it, and so takes items of any size.
    """
    assert -(1 << 31) <= value < 1 << 31
    return value


def quotient(dividend: int, divisor: int) -> int:
    """Of two numbers that are not negative, which spares the steps that `//` takes for signs."""
    assert dividend >= 0 and divisor > 0
    return dividend // divisor


def clock() -> int:
    """Nanoseconds since some moment, above 0. Compiled for the CPU it stands still at 0."""
    return time.perf_counter_ns()


def prefetch(memory: Any) -> None:
    """A hint that the memory from a `tail` will soon be read."""


def root(value: Any) -> Any:
    """The square root of a 32-bit float."""
    return type(value)(math.sqrt(value))


def bit(place: int) -> int:
    """In a signed word of 64 bits."""
    return 1 << place if place < 63 else -1 << 63


def lowest_bit(word: int) -> int:
    """Its place. `word` is not 0."""
    return (word & -word).bit_length() - 1


def popcount(word: int) -> int:
    return (word & (1 << 64) - 1).bit_count()


def barrier() -> None:
    """Wait for the team's other lanes, and see what they wrote."""
    getattr(threading.current_thread(), "syncthreads", lambda: None)()


def from_lane(team: Team, value: int, lane: int) -> int:
    """The `value` that another lane of the team has given. It is also a barrier."""
    team.board[team.lane] = value
    barrier()
    theirs = team.board[lane]
    barrier()
    return theirs


def vote(team: Team, flag: bool) -> int:
    """A word with a bit for each lane of the team, which is set if that lane's `flag` is."""
    return total(team, int(flag) << team.lane)


@cache
def _lower_primitives() -> None:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic

    def pointer_into(_: Any, memory: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            base = values[0]
            if isinstance(memory, types.Array):
                base = context.make_array(memory)(context, builder, base).data
            return builder.gep(base, [values[1]], inbounds=True)

        return types.CPointer(memory.dtype)(memory, types.int64), emit

    def instruction(result: Any, emit: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
        """`emit` takes an LLVM builder and the one argument, of which an integer has 64 bits."""

        def typed(_: Any, kind: Any) -> Any:
            kind = types.int64 if isinstance(kind, types.Integer) else kind
            return result(kind), lambda _, builder, __, values: emit(builder, values[0])

        call = intrinsic(typed)
        return lambda value: call(value)

    def fetch(builder: Any, memory: Any) -> Any:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind)
        builder.call(function, [builder.bitcast(memory, byte), word(0), word(3), word(1)])
        return word(0)

    def square_root(builder: Any, value: Any) -> Any:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [ir.FloatType()]), [value])

    def on_the_stack(_: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
            return cgutils.alloca_once(builder, ir.IntType(64), size=PRIVATE_WORDS)

        return types.CPointer(types.int64)(), emit

    def unsigned_division(_: Any, dividend: Any, divisor: Any) -> Any:
        return types.int64(types.int64, types.int64), lambda _, builder, __, values: builder.udiv(*values)

    allocate = intrinsic(on_the_stack)
    divide = intrinsic(unsigned_division)
    lower(quotient, "generic", lambda dividend, divisor: divide(dividend, divisor))
    pointer = intrinsic(pointer_into)
    lower(private_words, "generic", lambda: allocate(), inline="always")  # so that it is the caller's stack
    lower(tail, "generic", lambda memory, start: pointer(memory, start))
    for view, kind, element in ((as_floats, types.float32, ir.FloatType()), (as_ints, types.int32, ir.IntType(32))):
        recast = partial(lambda to, builder, memory: builder.bitcast(memory, to.as_pointer()), element)
        lower(view, "generic", instruction(types.CPointer(kind), recast))
    lower(bit, "generic", lambda place: 1 << place)
    lower(lowest_bit, "generic", instruction(types.int64, lambda builder, word: builder.cttz(word, ir.IntType(1)(1))))
    lower(popcount, "generic", instruction(types.int64, ir.IRBuilder.ctpop))
    lower(root, "cuda", lambda value: math.sqrt(value))
    lower(root, "cpu", instruction(types.float32, square_root))  # Numba's own would need the C library
    lower(prefetch, "cpu", instruction(types.int32, fetch))
    lower(barrier, "cpu", lambda: None)
    lower(from_lane, "cpu", lambda team, value, lane: value + 0)
    lower(vote, "cpu", lambda team, flag: int(flag))
    lower(narrow, "cpu", lambda value: value + 0)
    lower(clock, "cpu", lambda: 0)


def register() -> None:
    """Tell Numba of the primitives, and of every `@device` function so far. A launcher calls it before it compiles."""
    _lower_primitives()
    while _unregistered:
        _unregistered.pop()()


def numba_type(field: Any) -> Any:
    """The type that compiled code gives a launch's arguments, in which each array is a bare pointer."""
    from numba import typeof, types

    if isinstance(field, tuple):
        return types.BaseTuple.from_types([*map(numba_type, field)], type(field))
    kind = typeof(field)
    return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind


@device
def share(team: Team, value: int) -> int:
    """Give every lane the first lane's `value`, and all that it wrote before."""
    return from_lane(team, value, 0)


@device
def total(team: Team, value: int) -> int:
    """Give every lane the sum of all lanes' values."""
    result = value + 0
    distance = 1
    while distance < team.lanes:
        result += from_lane(team, result, team.lane ^ distance)
        distance *= 2
    return result


@device
def running_total(team: Team, value: int) -> tuple[int, int]:
    """The sum of the values of the lanes before this one, and that of all. They are small, and not negative."""
    inclusive = narrow(value)
    distance = 1
    while distance < team.lanes:
        earlier = from_lane(team, inclusive, max(team.lane - distance, 0))
        inclusive = narrow(inclusive + (earlier if team.lane >= distance else 0))
        distance *= 2
    return inclusive - value, from_lane(team, inclusive, team.lanes - 1)


@device
def is_overdue_alone(team: Team) -> bool:
    """As `is_overdue`, for the first lane while it works by itself.

    It may then leave that work unfinished, if the team asks `is_overdue` next: the answer cannot go back to no.
    """
    return clock() > team.deadline


@device
def is_overdue(team: Team) -> bool:
    """Whether the item has had its time on a GPU, and should be left to the CPU. All lanes get the same answer."""
    return share(team, int(is_overdue_alone(team))) != 0


@cache
def source_digest() -> str:
    """Of all the source that compiled kernels depend on."""
    packages = Path(__file__).parent, Path(gpubake.cpu_fallback.__file__).parent
    return xxh3_64_hexdigest(b"".join(path.read_bytes() for root in packages for path in sorted(root.rglob("*.py"))))
