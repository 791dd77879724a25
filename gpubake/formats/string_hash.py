"""The engine's 64-bit hash of names, which decides the order of entries in its files.

It is the variant of Wang Yi's wyhash in `ankerl::unordered_dense` 4.8.1; other versions give other values.
"""

import struct
from array import array
from collections.abc import Sequence
from itertools import accumulate

from gpubake.cpu_fallback.loops import Bytes, Hashes, Longs, Loop

# They reach the loop from memory, since a literal would be signed, and make the result of any sum a float.
_SECRETS = (0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3, 0x589965CC75374CC3)
_CONSTANTS = struct.pack("8Q", *_SECRETS, 0, 8, 32, 0xFFFFFFFF)


@Loop
def _hash_spans(data: Bytes, starts: Longs, ends: Longs, count: int, constants: Hashes, out: Hashes) -> int:
    zero, eight, half, low_half = constants[4], constants[5], constants[6], constants[7]

    def fold(left: int, right: int) -> int:
        """The two halves of their 128-bit product, xored."""
        a, b, c, d = left >> half, left & low_half, right >> half, right & low_half
        middle = a * d + (b * d >> half)
        cross = b * c + (middle & low_half)
        return (a * c + (middle >> half) + (cross >> half)) ^ ((cross & low_half) << half | b * d & low_half)  # type: ignore[no-any-return]

    def read(at: int, size: int) -> int:
        value: int = zero
        for byte in range(size):
            value = value << eight | data[at + size - 1 - byte]
        return value

    for span in range(count):
        at, end = starts[span], ends[span]
        size, state, left, right = end - at, constants[0], zero, zero
        if size > 16:
            second = third = state
            while end - at > 48:  # three lanes
                state = fold(read(at, 8) ^ constants[1], read(at + 8, 8) ^ state)
                second = fold(read(at + 16, 8) ^ constants[2], read(at + 24, 8) ^ second)
                third = fold(read(at + 32, 8) ^ constants[3], read(at + 40, 8) ^ third)
                at += 48
            state ^= second ^ third
            while end - at > 16:
                state, at = fold(read(at, 8) ^ constants[1], read(at + 8, 8) ^ state), at + 16
            left, right = read(end - 16, 8), read(end - 8, 8)
        elif size >= 4:
            inwards = size // 8 * 4
            left, right = (
                read(at, 4) << half | read(at + inwards, 4),
                read(end - 4, 4) << half | read(end - 4 - inwards, 4),
            )
        elif size:
            left = (read(at, 1) << eight | read(at + size // 2, 1)) << eight | read(end - 1, 1)
        out[span] = size  # which makes it unsigned
        if size:
            out[span] = fold(constants[1] ^ out[span], fold(left ^ constants[1], right ^ state))
    return 0


def hash_spans(data: bytes, starts: "array[int]", ends: "array[int]") -> "array[int]":
    """The empty name is 0."""
    hashes = array("Q", bytes(8 * len(ends)))
    if hashes:
        _hash_spans(data, starts, ends, len(ends), _CONSTANTS, hashes)
    return hashes


def spans_of(strings: Sequence[bytes]) -> tuple[bytes, "array[int]", "array[int]"]:
    """Joined, with where each starts and ends."""
    bounds = array("q", accumulate(map(len, strings), initial=0))
    return b"".join(strings), bounds[:-1], bounds[1:]


def string_hash(data: bytes) -> int:
    return hash_spans(data, array("q", [0]), array("q", [len(data)]))[0]
