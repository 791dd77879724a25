"""The 64-bit FNV-1a hash (Fowler, Noll and Vo), by which `.fores` packs and rigs know their parts.

The state starts as `FNV_BASIS`. Each byte is XORed into it, and it is then multiplied by a prime, modulo 2 ** 64. The
last state is the hash, so a long input can be hashed in pieces.
"""

from array import array
from collections.abc import Sequence

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer

FNV_BASIS = 0xCBF29CE484222325
_PRIME = 0x100000001B3

_LARGE_INPUT_BYTES = 16384  # a smaller input does not repay the work of grouping it with others
_GROUP_SIZE = 4  # the inputs that `_hash_four_inputs` takes


def fnv(data: bytes, state: int = FNV_BASIS, start: int = 0) -> int:
    """Hash `data[start:]`. To go on from earlier bytes, give their hash as `state`."""
    if not data:
        return state
    return _hash_bytes(data, start, len(data), state) % 2**64  # a loop's result is signed


def fnv_each(inputs: Sequence[bytes]) -> list[int]:
    """Hash each input by itself. This beats calling `fnv` on each, since large ones are hashed side by side."""
    states = [FNV_BASIS] * len(inputs)
    offsets = [0] * len(inputs)  # how far each input has been hashed
    unfinished = [index for index, data in enumerate(inputs) if len(data) > _LARGE_INPUT_BYTES]
    unfinished.sort(key=lambda index: len(inputs[index]))

    # The four largest go on together until one of them ends, and the next largest takes its place.
    while len(unfinished) > 1:
        group = unfinished[-_GROUP_SIZE:]
        byte_count = min(len(inputs[index]) - offsets[index] for index in group)
        padded_group = (group + group)[:_GROUP_SIZE]  # two or three inputs are made four by repeats
        group_offsets = array("q", [offsets[index] for index in padded_group])
        group_states = array("Q", [states[index] for index in padded_group])
        _hash_four_inputs(*(inputs[index] for index in padded_group), group_offsets, group_states, byte_count)

        for position, index in enumerate(group):
            states[index] = group_states[position]
            offsets[index] += byte_count
        unfinished[-_GROUP_SIZE:] = [index for index in group if offsets[index] < len(inputs[index])]

    # The small inputs are left, and the end of one large one.
    return list(map(fnv, inputs, states, offsets))


@Loop
def _hash_bytes(data: Uint8Pointer, start: int, end: int, state: int) -> int:
    """Hash `data[start:end]` into `state`, and return the new state."""
    for offset in range(start, end):
        state = (state ^ data[offset]) * _PRIME
    return state


@Loop
def _hash_four_inputs(
    a: Uint8Pointer,
    b: Uint8Pointer,
    c: Uint8Pointer,
    d: Uint8Pointer,
    starts: Int64Pointer,
    states: Int64Pointer,
    byte_count: int,
) -> int:
    """Hash `byte_count` bytes of each of four inputs, from its offset in `starts`, into its entry of `states`.

    Within one input each byte must wait for the product before it. The processor fills that wait with the other three
    inputs, so four take little longer than one. The values are held in locals so that they stay in registers.
    """
    start_a = starts[0]
    start_b = starts[1]
    start_c = starts[2]
    start_d = starts[3]
    state_a = states[0]
    state_b = states[1]
    state_c = states[2]
    state_d = states[3]

    for step in range(byte_count):
        state_a = (state_a ^ a[start_a + step]) * _PRIME
        state_b = (state_b ^ b[start_b + step]) * _PRIME
        state_c = (state_c ^ c[start_c + step]) * _PRIME
        state_d = (state_d ^ d[start_d + step]) * _PRIME

    states[0] = state_a
    states[1] = state_b
    states[2] = state_c
    states[3] = state_d
    return 0
