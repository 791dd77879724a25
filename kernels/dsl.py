"""The primitives that kernel bodies are written with. Imports Numba only when there is something to compile.

A body is `body(item, team, args)`. The lanes of a team work on one item together: a CUDA block, or one lane on the
CPU. Every lane must reach every barrier, so a function that takes a team is called by all of its lanes with the same
arguments. The Python bodies of the primitives are what the CUDA simulator runs.
"""

import math
import threading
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

_unregistered: list[Callable[..., Any]] = []


class Ints(Protocol):
    """A run of integers in device memory: a bare pointer once compiled. Indices are never negative."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


Floats = Any
"""The same, of 32-bit floats."""


class Team(NamedTuple):
    lane: int
    lanes: int
    board: Ints  # one cell a lane, for `share` and `total`
    scratch: Any  # this team's own; nothing in it outlives an item


def device(function: F) -> F:
    """Let kernels call `function`. It stays a plain Python function."""
    _unregistered.append(function)
    return function


def lower(primitive: Callable[..., Any], target: str, implementation: Callable[..., Any]) -> None:
    """Say what a primitive compiles to on `target`: "cpu", "cuda" or "generic"."""
    from numba.extending import overload

    overload(primitive, target=target, strict=False)(lambda *_: implementation)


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


@cache
def _lower_primitives() -> None:
    from llvmlite import ir
    from numba import types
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

    pointer = intrinsic(pointer_into)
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


def register() -> None:
    """Tell Numba of the primitives, and of every `@device` function so far. A launcher calls it before it compiles."""
    from numba.extending import register_jitable

    _lower_primitives()
    while _unregistered:
        register_jitable(error_model="numpy", no_cfunc_wrapper=True)(_unregistered.pop())


@device
def share(team: Team, value: int) -> int:
    """Give every lane the first lane's `value`, and all that it wrote before."""
    if team.lane == 0:
        team.board[0] = value
    barrier()
    shared = team.board[0]
    barrier()
    return shared


@device
def total(team: Team, value: int) -> int:
    """Give every lane the sum of all lanes' values."""
    team.board[team.lane] = value
    barrier()
    result = 0
    for lane in range(team.lanes):
        result += team.board[lane]
    barrier()
    return result


@cache
def source_digest() -> str:
    """Of all the source that compiled kernels depend on."""
    packages = Path(__file__).parent, Path(gpubake.cpu_fallback.__file__).parent
    return xxh3_64_hexdigest(b"".join(path.read_bytes() for root in packages for path in sorted(root.rglob("*.py"))))
