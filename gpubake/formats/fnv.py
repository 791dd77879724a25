"""The 64-bit FNV-1a hash, by which `.fores` packs and rigs know their parts."""

from array import array
from collections.abc import Sequence

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop

BASIS, _PRIME = 0xCBF29CE484222325, 0x100000001B3


@Loop
def _fold(data: Bytes, at: int, end: int, state: int) -> int:
    for place in range(at, end):
        state = (state ^ data[place]) * _PRIME
    return state


@Loop
def _fold_four(a: Bytes, b: Bytes, c: Bytes, d: Bytes, starts: Longs, states: Longs, count: int) -> int:
    """Each byte must wait for the product before it, so four inputs take little longer than one."""
    at_a, at_b, at_c, at_d = starts[0], starts[1], starts[2], starts[3]
    of_a, of_b, of_c, of_d = states[0], states[1], states[2], states[3]
    for step in range(count):
        of_a, of_b = (of_a ^ a[at_a + step]) * _PRIME, (of_b ^ b[at_b + step]) * _PRIME
        of_c, of_d = (of_c ^ c[at_c + step]) * _PRIME, (of_d ^ d[at_d + step]) * _PRIME
    states[0], states[1], states[2], states[3] = of_a, of_b, of_c, of_d
    return 0


def fnv(data: bytes, state: int = BASIS, start: int = 0) -> int:
    """`state` is the hash of what came before `data[start:]`."""
    return _fold(data, start, len(data), state) % 2**64 if data else state


def fnv_each(inputs: Sequence[bytes]) -> list[int]:
    """The same as `fnv` of each, but the large ones are hashed side by side."""
    states, starts = [BASIS] * len(inputs), [0] * len(inputs)
    large = sorted((at for at, data in enumerate(inputs) if len(data) > 16384), key=lambda at: len(inputs[at]))
    while len(large) > 1:
        lanes = (large[-4:] * 2)[:4]
        count, folded = min(len(inputs[at]) - starts[at] for at in lanes), array("Q", [states[at] for at in lanes])
        _fold_four(*(inputs[at] for at in lanes), array("q", [starts[at] for at in lanes]), folded, count)
        for at, state in dict(zip(lanes, folded, strict=True)).items():
            states[at], starts[at] = state, starts[at] + count
        large[-4:] = [at for at in large[-4:] if starts[at] < len(inputs[at])]
    return list(map(fnv, inputs, states, starts))
