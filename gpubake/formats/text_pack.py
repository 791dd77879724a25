"""`.fotxt-bin`, a baked text pack: the texts that a game shows, in one language.

    u32 count, and for each entry five strings:
        the text pack's name, the first key, the second key, the third key, the text

A string is a u32 size and its bytes, and all numbers are little-endian. Entries are sorted by the engine's hashes of
their three keys. Entries with the same keys are *variants* of one text, and keep the order of their source.

Only the reader needs `Cursor`, so it imports that itself and a bake does not pay for it.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer, Uint64Pointer
from gpubake.formats.string_hash import hash_spans

_KEYS_PER_ENTRY = 3
_SPANS_PER_ENTRY = 4  # the keys and the text
_STRINGS_PER_ENTRY = 5  # the text pack's name as well
_U32_SIZE = 4


class Texts(NamedTuple):
    """The entries of one source, as four spans of `data` each: three keys and the text.

    Span `i` is `data[starts[i]:ends[i]]`, and belongs to entry `i // 4`. The offsets are int64.
    """

    data: bytes
    starts: "array[int]"
    ends: "array[int]"


class TextPackEntry(NamedTuple):
    """One entry of a baked text pack."""

    text_pack: bytes
    first_key: bytes
    second_key: bytes
    third_key: bytes
    text: bytes


def encode_texts(name: bytes, layers: Sequence[Texts]) -> bytes:
    """Write the text pack `name` for one language, filling the gaps of its translation from the languages above it.

    `layers` run from the base language down to the wanted one. The result has exactly the keys of the first layer. Keys
    that the last layer has get all of its variants. As in the engine, other keys get only the first variant of the
    latest layer that has them.
    """
    # Number the entries of all layers in one row. Their offsets stay relative to their own layer's data.
    starts = array("q")
    ends = array("q")
    hashes = array("Q")
    for layer in layers:
        starts += layer.starts
        ends += layer.ends
        key_ends = layer.ends[:]
        key_ends[_KEYS_PER_ENTRY::_SPANS_PER_ENTRY] = layer.starts[
            _KEYS_PER_ENTRY::_SPANS_PER_ENTRY
        ]  # no text's is needed
        hashes += hash_spans(layer.data, layer.starts, key_ends)
    entry_count = len(starts) // _SPANS_PER_ENTRY
    if not entry_count:
        return bytes(_U32_SIZE)

    data = b"".join([name, *(layer.data for layer in layers)])
    entry_counts = [len(layer.starts) // _SPANS_PER_ENTRY for layer in layers]
    layer_entries = array("q", accumulate(entry_counts, initial=0))
    layer_offsets = array("q", accumulate([len(layer.data) for layer in layers], initial=len(name)))
    order = _order_by_keys(hashes, entry_count)

    entry_overhead = _STRINGS_PER_ENTRY * _U32_SIZE + len(name)
    out = bytearray(_U32_SIZE + len(data) + entry_count * entry_overhead)
    size = _write_entries(data, len(name), starts, ends, hashes, order, layer_entries, layer_offsets, len(layers), out)
    return bytes(memoryview(out)[:size])


def _order_by_keys(hashes: "array[int]", entry_count: int) -> "array[int]":
    """The numbers of the entries, sorted by their keys' hashes. Entries with equal keys keep their order."""
    halves = array("q", [0]) * (2 * entry_count)
    start = _sort_entries(hashes, entry_count, halves)
    return halves[start : start + entry_count]


@Loop
def _sort_entries(hashes: Uint64Pointer, count: int, halves: Int64Pointer) -> int:
    """Sort the numbers of `count` entries by the hashes of their keys, with a stable bottom-up merge sort.

    hashes: (count, 4), one for each span; the last, which is the text's, is ignored.
    halves: (2 * count,). Each pass merges from one half into the other.

    Returns the index at which the sorted half starts.
    """

    def precedes(entry: int, other: int) -> bool:
        """Whether the keys of `entry` sort strictly before those of `other`."""
        span = _SPANS_PER_ENTRY * entry
        other_span = _SPANS_PER_ENTRY * other
        key = 0
        while key < _KEYS_PER_ENTRY - 1 and hashes[span + key] == hashes[other_span + key]:
            key += 1
        is_less: bool = hashes[span + key] < hashes[other_span + key]
        return is_less

    for entry in range(count):
        halves[entry] = entry

    source = 0
    target = count
    run_length = 1
    while run_length < count:
        for start in range(0, count, 2 * run_length):
            middle = min(start + run_length, count)
            end = min(start + 2 * run_length, count)
            left = start
            right = middle
            for index in range(start, end):
                takes_right = left == middle
                if left < middle and right < end:
                    takes_right = precedes(halves[source + right], halves[source + left])
                # Which side wins is unpredictable, so these lines are written to compile without a branch.
                winner = right if takes_right else left
                halves[target + index] = halves[source + winner]
                left += not takes_right
                right += takes_right
        source, target = target, source
        run_length *= 2
    return source


@Loop
def _write_entries(
    data: Uint8Pointer,
    name_size: int,
    starts: Int64Pointer,
    ends: Int64Pointer,
    hashes: Uint64Pointer,
    order: Int64Pointer,
    layer_entries: Int64Pointer,
    layer_offsets: Int64Pointer,
    layer_count: int,
    out: Uint8Pointer,
) -> int:
    """Choose the entries for each key, as `encode_texts` describes, and write the file. Returns its size in bytes.

    data:                 the text pack's name, of `name_size` bytes, and then each layer's data.
    starts, ends, hashes: (entries, 4), of every span; the offsets count from the start of the span's own layer.
    order:                (entries,), sorted by keys, so that entries with equal keys lie together, layer by layer.
    layer_entries:        (layer_count + 1,), the number of each layer's first entry, and then the number of entries.
    layer_offsets:        where each layer starts in `data`.
    """

    def write_u32(offset: int, value: int) -> None:
        for byte in range(_U32_SIZE):
            out[offset + byte] = (value >> (8 * byte)) & 0xFF

    def write_string(offset: int, start: int, size: int) -> int:
        """Write `size` bytes of `data`, after their size. Returns the offset that follows them."""
        write_u32(offset, size)
        for byte in range(size):
            out[offset + _U32_SIZE + byte] = data[start + byte]
        return offset + _U32_SIZE + size

    def have_same_keys(entry: int, other: int) -> bool:
        key = 0
        while (
            key < _KEYS_PER_ENTRY and hashes[_SPANS_PER_ENTRY * entry + key] == hashes[_SPANS_PER_ENTRY * other + key]
        ):
            key += 1
        return key == _KEYS_PER_ENTRY

    entry_count = layer_entries[layer_count]
    offset = _U32_SIZE  # the count is filled in last
    written_count = 0
    group_end = 0
    while group_end < entry_count:
        # Find the next group of entries with equal keys, its latest layer, and where that layer's variants start.
        group_start = group_end
        layer = 0
        first_variant = group_start
        while group_end < entry_count:
            if not have_same_keys(order[group_start], order[group_end]):
                break
            while order[group_end] >= layer_entries[layer + 1]:
                layer += 1
                first_variant = group_end
            group_end += 1

        is_in_base_language = order[group_start] < layer_entries[1]
        if not is_in_base_language:
            continue

        is_inherited = layer < layer_count - 1
        variants_end = first_variant + 1 if is_inherited else group_end
        for variant in range(first_variant, variants_end):
            offset = write_string(offset, 0, name_size)
            first_span = _SPANS_PER_ENTRY * order[variant]
            for span in range(first_span, first_span + _SPANS_PER_ENTRY):
                offset = write_string(offset, layer_offsets[layer] + starts[span], ends[span] - starts[span])
            written_count += 1

    write_u32(0, written_count)
    return offset


def read_texts(data: bytes) -> list[TextPackEntry]:
    """Read the entries of a baked text pack. Raises `BakeError` if it is damaged."""
    from gpubake.formats.cursor import Cursor

    cursor = Cursor(data)
    string_count = _STRINGS_PER_ENTRY * cursor.read_u32()
    strings = [cursor.take(cursor.read_u32()) for _ in range(string_count)]
    cursor.expect_end()

    entry_starts = range(0, string_count, _STRINGS_PER_ENTRY)
    return [TextPackEntry._make(strings[start : start + _STRINGS_PER_ENTRY]) for start in entry_starts]
