"""The primitives that kernel bodies are written with. Imports Numba only when there is something to compile.

A body is `body(item, team, args)`. The lanes of a team work on one item together: a CUDA block, or one lane on the
CPU. Every lane must reach every barrier, so a function that takes a team is called by all of its lanes with the same
arguments. The Python bodies of the primitives are what the CUDA simulator runs.
"""

import threading
from collections.abc import Callable
from functools import cache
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


def popcount(word: int) -> int:
    return word.bit_count()


def barrier() -> None:
    """Wait for the team's other lanes, and see what they wrote."""
    getattr(threading.current_thread(), "syncthreads", lambda: None)()


@cache
def _lower_primitives() -> None:
    from numba import types
    from numba.extending import intrinsic

    def pointer_into(_: Any, memory: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            base = values[0]
            if isinstance(memory, types.Array):
                base = context.make_array(memory)(context, builder, base).data
            return builder.gep(base, [values[1]], inbounds=True)

        return types.CPointer(memory.dtype)(memory, types.int64), emit

    def count_bits(_: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])

    pointer, ctpop = intrinsic(pointer_into), intrinsic(count_bits)
    lower(tail, "generic", lambda memory, start: pointer(memory, start))
    lower(popcount, "generic", lambda word: ctpop(word))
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
