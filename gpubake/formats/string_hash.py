"""The engine's 64-bit hash of names. It stands for a name in baked files, and decides the order of their entries.

It is the variant of Wang Yi's wyhash in `ankerl::unordered_dense` 4.8.1; other versions give other values. As an
exception, the empty name hashes to 0.

Its only mixing step multiplies two 64-bit words, and xors the halves of their 128-bit product. A name is mixed into a
state 48 and then 16 bytes at a time, until at most 16 are left. Two words from the name's end, and its size, come last.
"""

import struct
from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer, Uint64Pointer

_SECRETS = (0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3, 0x589965CC75374CC3)  # wyhash's defaults

# The loop reads even its small constants from memory, as unsigned words. Numba takes a literal for signed, and turns
# arithmetic that mixes signed and unsigned 64-bit integers into floats.
_SMALL_CONSTANTS = struct.pack("4Q", 0, 8, 32, 0xFFFFFFFF)
_PACKED_SECRETS = struct.pack("4Q", *_SECRETS)


class StringSpans(NamedTuple):
    """Many strings in one buffer: string `i` is `data[starts[i]:ends[i]]`. The offsets are int64."""

    data: bytes
    starts: "array[int]"
    ends: "array[int]"


def string_hash(data: bytes) -> int:
    """Hash one name. For many names, `hash_spans` is much faster."""
    return hash_spans(data, array("q", [0]), array("q", [len(data)]))[0]


def spans_of(strings: Sequence[bytes]) -> StringSpans:
    """Join strings into one buffer, in the form that `hash_spans` takes."""
    boundaries = array("q", accumulate(map(len, strings), initial=0))
    return StringSpans(b"".join(strings), boundaries[:-1], boundaries[1:])


def hash_spans(data: bytes, starts: "array[int]", ends: "array[int]") -> "array[int]":
    """Hash each `data[starts[i]:ends[i]]`. The offsets are int64, and the hashes uint64."""
    hashes = array("Q", [0]) * len(ends)
    if hashes:
        _hash_spans(data, starts, ends, len(ends), _PACKED_SECRETS, _SMALL_CONSTANTS, hashes)
    return hashes


@Loop
def _hash_spans(
    data: Uint8Pointer,
    starts: Int64Pointer,
    ends: Int64Pointer,
    count: int,
    secrets: Uint64Pointer,
    constants: Uint64Pointer,
    hashes_out: Uint64Pointer,
) -> int:
    """Hash `count` spans of `data`. `secrets` and `constants` are `_PACKED_SECRETS` and `_SMALL_CONSTANTS`.

    starts, ends: (count,) offsets into `data`.
    hashes_out:   (count,) the results.
    """
    zero = constants[0]
    byte_bits = constants[1]
    half_bits = constants[2]
    low_half = constants[3]

    def mix(left: int, right: int) -> int:
        """Xor the two halves of a 128-bit product, which is found by long multiplication of 32-bit digits."""
        left_high = left >> half_bits
        left_low = left & low_half
        right_high = right >> half_bits
        right_low = right & low_half

        lowest = left_low * right_low
        first_cross = left_high * right_low + (lowest >> half_bits)
        second_cross = left_low * right_high + (first_cross & low_half)
        product_high: int = left_high * right_high + (first_cross >> half_bits) + (second_cross >> half_bits)
        product_low: int = ((second_cross & low_half) << half_bits) | (lowest & low_half)
        return product_high ^ product_low

    def read(offset: int, size: int) -> int:
        """Read a little-endian number of `size` bytes."""
        value: int = zero
        for byte in range(size):
            value = (value << byte_bits) | data[offset + size - 1 - byte]
        return value

    for span in range(count):
        offset = starts[span]
        end = ends[span]
        size = end - offset
        state = secrets[0]

        # Reduce the name to the state and two last words. In a short name their bytes may overlap.
        first_word = zero
        second_word = zero
        if size > 16:
            second_state = state
            third_state = state
            while end - offset > 48:
                state = mix(read(offset, 8) ^ secrets[1], read(offset + 8, 8) ^ state)
                second_state = mix(read(offset + 16, 8) ^ secrets[2], read(offset + 24, 8) ^ second_state)
                third_state = mix(read(offset + 32, 8) ^ secrets[3], read(offset + 40, 8) ^ third_state)
                offset += 48
            state ^= second_state ^ third_state
            while end - offset > 16:
                state = mix(read(offset, 8) ^ secrets[1], read(offset + 8, 8) ^ state)
                offset += 16
            first_word = read(end - 16, 8)
            second_word = read(end - 8, 8)
        elif size >= 4:
            inset = size // 8 * 4
            first_word = (read(offset, 4) << half_bits) | read(offset + inset, 4)
            second_word = (read(end - 4, 4) << half_bits) | read(end - 4 - inset, 4)
        elif size:
            first_and_middle = (read(offset, 1) << byte_bits) | read(offset + size // 2, 1)
            first_word = (first_and_middle << byte_bits) | read(end - 1, 1)

        # Storing the size gives the empty name its hash of 0, and reading it back makes it unsigned.
        hashes_out[span] = size
        if size:
            unsigned_size = hashes_out[span]
            hashes_out[span] = mix(secrets[1] ^ unsigned_size, mix(first_word ^ secrets[1], second_word ^ state))
    return 0
