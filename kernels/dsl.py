"""The primitives that kernel bodies are written with. Never imports `numba.cuda`.

A body is `body(item, team, args)`. The lanes of a team work on one item together: a CUDA block, or one lane on the
CPU. Every lane must reach every barrier, so a function that takes a team is called by all of its lanes with the same
arguments. The Python bodies of the primitives are what the CUDA simulator runs.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from numba import types
from numba.extending import intrinsic, overload, register_jitable

import gpubake.cpu_fallback

F = TypeVar("F", bound=Callable[..., Any])

NEVER = 1 << 62
"""The cost of what cannot be done."""


class Ints(Protocol):
    """A run of integers in device memory: a bare pointer once compiled. Indices are never negative."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


class Team(NamedTuple):
    lane: int
    lanes: int
    board: Ints  # one cell a lane, for `share` and `total`
    scratch: Ints  # this team's own; nothing in it outlives an item


def device(function: F) -> F:
    """Let kernels call `function`. It stays a plain Python function."""
    register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)
    return function


def lower(primitive: Callable[..., Any], target: str, implementation: Callable[..., Any]) -> None:
    """Say what a primitive compiles to on `target`: "cpu", "cuda" or "generic"."""
    overload(primitive, target=target, strict=False)(lambda *_: implementation)


def tail(memory: Any, start: int) -> Ints:
    """The elements of a flat array, or of other `Ints`, from `start` on."""
    return cast(Ints, memoryview(memory)[start:])  # yields Python integers, and refuses what would not fit


def popcount(word: int) -> int:
    return word.bit_count()


def barrier() -> None:
    """Wait for the team's other lanes, and see what they wrote."""
    getattr(threading.current_thread(), "syncthreads", lambda: None)()


def _pointer_into(_: Any, memory: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        base = values[0]
        if isinstance(memory, types.Array):
            base = context.make_array(memory)(context, builder, base).data
        return builder.gep(base, [values[1]], inbounds=True)

    return types.CPointer(memory.dtype)(memory, types.int64), emit


def _count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


_pointer, _ctpop = intrinsic(_pointer_into), intrinsic(_count_bits)
lower(tail, "generic", lambda memory, start: _pointer(memory, start))
lower(popcount, "generic", lambda word: _ctpop(word))
lower(barrier, "cpu", lambda: None)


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
def _source_digest() -> str:
    digest = hashlib.sha256()
    for package in (Path(__file__).parent, Path(gpubake.cpu_fallback.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def compile_cached(jit: Callable[..., Any], entry: Callable[..., None], body: Callable[..., None]) -> Any:
    """Apply `jit` to a launcher's entry point, with a disk cache that any change to kernel source invalidates.

    Numba looks only at the entry point's own file, so the digest goes into the name that it files the code under.
    """
    entry.__name__ = entry.__qualname__ = f"{body.__name__}_{_source_digest()}"
    try:
        return jit(entry, cache=True)
    except RuntimeError:  # no cache folder is writable
        return jit(entry)


@contextmanager
def compiler_notice(event: Any, kind: str, on_compile: Callable[[], None]) -> Iterator[None]:
    """Call `on_compile` whenever code is about to be compiled, rather than read from the cache.

    Each target has its own `event` module, and its own `kind` of event for this.
    """
    methods = {"on_start": lambda *_: on_compile(), "on_end": lambda *_: None}
    with event.install_listener(kind, type("Notice", (event.Listener,), methods)()):
        yield
