"""`.fotxt-bin`: a count, then five sized strings an entry: the text pack's name, three keys and the text."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Bytes, Hashes, Longs, Loop
from gpubake.formats.string_hash import hash_spans


class Texts(NamedTuple):
    """Four spans of `data` an entry: its keys and its text. Entries with the same keys are variants."""

    data: bytes
    starts: "array[int]"
    ends: "array[int]"


@Loop
def _sort(hashes: Hashes, count: int, order: Longs) -> int:
    """A stable merge sort of entries by the first three of their four hashes. Gives where in `order` the result is."""
    source, target, width = 0, count, 1
    for entry in range(count):
        order[entry] = entry
    while width < count:
        for first in range(0, count, 2 * width):
            left, right, middle, end = first, first + width, min(first + width, count), min(first + 2 * width, count)
            for at in range(first, end):
                takes_right = left == middle
                if left < middle and right < end:
                    a, b, key = 4 * order[source + left], 4 * order[source + right], 0
                    while key < 2 and hashes[a + key] == hashes[b + key]:
                        key += 1
                    takes_right = hashes[b + key] < hashes[a + key]
                order[target + at] = order[source + (right if takes_right else left)]
                left, right = left + (not takes_right), right + takes_right
        source, target, width = target, source, 2 * width
    return source


@Loop
def _write(
    data: Bytes, starts: Longs, ends: Longs, hashes: Hashes, order: Longs, count: int, layers: Longs, out: Bytes
) -> int:
    """`layers`: the size of the name, which starts `data`; each one's first entry and byte; the same of the end; -1."""
    at, written, last = 4, 0, 0
    while last < count:
        first, layer = last, 1
        chosen = first  # the first of the latest layer that has these keys
        while last < count:
            a, b = 4 * order[first], 4 * order[last]
            if hashes[a] != hashes[b] or hashes[a + 1] != hashes[b + 1] or hashes[a + 2] != hashes[b + 2]:
                break
            while order[last] >= layers[layer + 2]:
                layer, chosen = layer + 2, last
            last += 1
        is_own = layers[layer + 4] < 0
        for place in range(chosen, chosen if order[first] >= layers[3] else last if is_own else chosen + 1):
            written += 1
            for span in range(4 * order[place] - 1, 4 * order[place] + 4):
                is_name = span < 4 * order[place]
                start = 0 if is_name else layers[layer + 1] + starts[span]
                size = layers[0] if is_name else ends[span] - starts[span]
                for byte in range(4):
                    out[at + byte] = size >> 8 * byte & 255
                for byte in range(size):
                    out[at + 4 + byte] = data[start + byte]
                at += 4 + size
    for byte in range(4):
        out[byte] = written >> 8 * byte & 255
    return at


def encode_texts(name: bytes, layers: Sequence[Texts]) -> bytes:
    """A language, from its line of descent. It has the keys of the first, in the order of their hashes.

    As in the engine, keys that the last lacks get only the first variant of the latest that has them.
    """
    starts, ends, hashes = array("q"), array("q"), array("Q")
    for layer in layers:
        starts, ends, hashes = starts + layer.starts, ends + layer.ends, hashes + hash_spans(*layer)
    if not (count := len(starts) // 4):
        return bytes(4)
    entries = accumulate((len(layer.starts) // 4 for layer in layers), initial=0)
    offsets = accumulate((len(layer.data) for layer in layers), initial=len(name))
    table = array("q", [len(name), *(n for pair in zip(entries, offsets, strict=True) for n in pair), -1])
    data, order = b"".join([name, *(layer.data for layer in layers)]), array("q", bytes(16 * count))
    first, out = _sort(hashes, count, order), bytearray(4 + len(data) + count * (20 + len(name)))
    return bytes(memoryview(out)[: _write(data, starts, ends, hashes, order[first:], count, table, out)])


def read_texts(data: bytes) -> list[list[bytes]]:
    """The five strings of each entry."""
    from gpubake.formats.cursor import Cursor

    cursor = Cursor(data)
    entries = [[cursor.take(cursor.count()) for _ in range(5)] for _ in range(cursor.count())]
    cursor.finish()
    return entries
