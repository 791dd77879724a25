"""The engine's 64-bit hash of names, which decides the order of entries in its files.

It is the variant of Wang Yi's wyhash in `ankerl::unordered_dense` 4.8.1; other versions give other values.
"""

import struct

_SECRETS = (0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3, 0x589965CC75374CC3)
_PAIR, _WORD = struct.Struct("<QQ"), struct.Struct("<I")


def _fold(left: int, right: int) -> int:
    product = left * right
    return product >> 64 ^ product & 0xFFFFFFFFFFFFFFFF


def _absorb(data: bytes) -> int:
    """The state after every 16-byte block but the last. Whole rounds of three blocks go to three lanes."""
    blocks = list(_PAIR.iter_unpack(data[: (len(data) - 1) // 16 * 16]))
    in_rounds, lanes = len(blocks) // 3 * 3, [_SECRETS[0]] * 3
    for index, (low, high) in enumerate(blocks[:in_rounds]):
        lanes[index % 3] = _fold(low ^ _SECRETS[1 + index % 3], high ^ lanes[index % 3])
    state = lanes[0] ^ lanes[1] ^ lanes[2]
    for low, high in blocks[in_rounds:]:
        state = _fold(low ^ _SECRETS[1], high ^ state)
    return state


def string_hash(data: bytes) -> int:
    """The empty name is 0."""
    size, state = len(data), _SECRETS[0]
    if size > 16:
        state, (left, right) = _absorb(data), _PAIR.unpack(data[-16:])
    elif size >= 4:
        inwards, word = size // 8 * 4, _WORD.unpack_from
        left = word(data)[0] << 32 | word(data, inwards)[0]
        right = word(data, size - 4)[0] << 32 | word(data, size - 4 - inwards)[0]
    elif size:
        left, right = data[0] << 16 | data[size // 2] << 8 | data[-1], 0
    else:
        return 0
    return _fold(_SECRETS[1] ^ size, _fold(left ^ _SECRETS[1], right ^ state))
