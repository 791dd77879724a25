"""The record of an entity's properties, as baked prototypes and maps hold it.

Properties of a fixed size lie together in the *plain block*, which is mostly zeros and so is stored as runs. Each other
property, such as a string or a list, has a numbered *slot*. All numbers are little-endian.

    u32  the size of the plain block
    u8   0, which says that the record is complete, and not a difference from another
    for each run:   u32 offset in the block, u32 size, the bytes
    u32 0, u32 0    which ends the runs
    u32  the number of slots
    for each slot:  u32 size, the bytes

Records are written many at a time, as a list in the form that a map stores:

    u32  the number of rows
    for each row:   i64 id, 8 bytes of label (in a map, the hash of the prototype's name), u32 size, the record

Most entities of a map differ only in their id and position. So writing takes two steps: `make_record_template` turns
each distinct set of values into a *template*, and `encode_records` writes a row from a template, an id and a patch of
four bytes.
"""

import struct
from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require

MAX_PLAIN_BYTES = 1 << 22
"""The largest plain block that is read, in bytes. It keeps a damaged size from taking all memory."""

_U32_SIZE = 4
_ID_SIZE = 8
_LABEL_SIZE = 8
_PATCH_SIZE = 4
_RECORD_HEADER_SIZE = _U32_SIZE + 1
_RUN_HEADER = struct.Struct("<II")
_RUN_HEADER_SIZE = _RUN_HEADER.size
_RUN_STEP = 4  # a run grows by so many bytes at a time


class PropertyValues(NamedTuple):
    """The values of all the properties of one entity."""

    plain: bytes | bytearray
    slots: dict[int, bytes]  # by number; empty ones may be left out. Entities share the dict, so never change it
    slot_count: int


def with_size_prefix(data: bytes) -> bytes:
    """Put the size of some bytes before them, as a u32."""
    return len(data).to_bytes(_U32_SIZE, "little") + data


def make_record_template(values: PropertyValues, label: bytes = bytes(_LABEL_SIZE)) -> bytes:
    """Make a template for `encode_records`: the label of 8 bytes, the whole plain block, and the slots as stored."""
    parts = [label, values.plain, values.slot_count.to_bytes(_U32_SIZE, "little")]
    next_slot = 0
    for slot in sorted(values.slots):
        data = values.slots[slot]
        # Most slots are empty, and an empty slot is a size of 0. So padding this size in front writes all before it.
        sizes_length = _U32_SIZE * (slot + 1 - next_slot)
        parts += len(data).to_bytes(_U32_SIZE, "little").rjust(sizes_length, b"\0"), data
        next_slot = slot + 1
    parts.append(bytes(_U32_SIZE * (values.slot_count - next_slot)))
    return b"".join(parts)


def span_in_template(offset: int, size: int) -> slice:
    """Where a value with this offset in the plain block lies in a result of `make_record_template`."""
    return slice(_LABEL_SIZE + offset, _LABEL_SIZE + offset + size)


def encode_records(
    templates: Sequence[bytes],
    template_numbers: "array[int]",
    ids: "array[int]",
    patches: "array[int]",
    plain_size: int,
    patch_offset: int = 0,
) -> bytes:
    """Write a list of records. All `templates` have a plain block of `plain_size` bytes.

    The three arrays are int64, with an element for each row:

    template_numbers: an index into `templates`. A row whose template is empty is left out.
    ids:              the entity's id.
    patches:          a u32 to put at `patch_offset` in the plain block, or -1 to leave the block as it is.
    """
    if not any(templates):
        return bytes(_U32_SIZE)

    max_overhead = _max_row_overhead(plain_size)
    max_row_sizes = [len(template) + max_overhead if template else 0 for template in templates]
    out = bytearray(_U32_SIZE + sum(map(max_row_sizes.__getitem__, template_numbers)))

    pool = b"".join(templates)
    pool_offsets = array("q", accumulate(map(len, templates), initial=0))
    label_sizes = array("q", [_LABEL_SIZE]) * len(templates)
    block = bytearray(plain_size + 1)  # never empty, so that it is no null pointer
    rows = (template_numbers, ids, patches, len(ids))
    size = _write_records(pool, pool_offsets, label_sizes, *rows, _ID_SIZE, plain_size, patch_offset, block, out)
    return bytes(memoryview(out)[:size])


def encode_labelled_records(
    pool: bytearray, offsets: "array[int]", label_sizes: "array[int]", plain_size: int
) -> bytes:
    """Write a row for each of some templates: its label, u32 size, the record. There are no ids, and no count.

    Template `i` is `pool[offsets[i]:offsets[i + 1]]`, and its label has `label_sizes[i]` bytes. The arrays are int64.
    """
    count = len(label_sizes)
    out = bytearray(_U32_SIZE + offsets[count] + count * _max_row_overhead(plain_size))
    numbers = array("q", range(count))
    no_patches = array("q", [-1]) * count
    block = bytearray(plain_size + 1)
    size = _write_records(pool, offsets, label_sizes, numbers, numbers, no_patches, count, 0, plain_size, 0, block, out)
    return bytes(memoryview(out)[_U32_SIZE:size])


def _max_row_overhead(plain_size: int) -> int:
    """The most bytes by which a row can be longer than its template."""
    # Every run but the last takes at least a step and the zero that ends it. One more header ends the runs.
    max_run_headers = plain_size // (_RUN_STEP + 1) + 2
    return _ID_SIZE + _U32_SIZE + _RECORD_HEADER_SIZE + max_run_headers * _RUN_HEADER_SIZE


@Loop
def _write_records(
    pool: Uint8Pointer,
    pool_offsets: Int64Pointer,
    label_sizes: Int64Pointer,
    template_numbers: Int64Pointer,
    ids: Int64Pointer,
    patches: Int64Pointer,
    row_count: int,
    id_size: int,
    plain_size: int,
    patch_offset: int,
    block: Uint8Pointer,
    out: Uint8Pointer,
) -> int:
    """Write the list that `encode_records` describes into `out`, which must be all zeros. Returns its size in bytes.

    pool, pool_offsets: the templates, joined; and where each starts, followed by the end of the last.
    label_sizes:        how many bytes of each template are its label.
    id_size:            how many bytes of each id to write.
    block:              scratch space for one plain block.

    As in the engine, a run starts at a byte that is not 0, and grows in steps of four bytes until it lands on a 0.
    """

    def write_integer(offset: int, value: int, size: int) -> None:
        for byte in range(size):
            out[offset + byte] = (value >> (8 * byte)) & 0xFF

    offset = _U32_SIZE  # the count is filled in last
    written_count = 0
    for row in range(row_count):
        template_start = pool_offsets[template_numbers[row]]
        template_end = pool_offsets[template_numbers[row] + 1]
        if template_start == template_end:
            continue
        label_size = label_sizes[template_numbers[row]]
        plain_start = template_start + label_size
        slots_start = plain_start + plain_size

        # Copy the plain block, and patch it.
        for byte in range(plain_size):
            block[byte] = pool[plain_start + byte]
        patch = patches[row]
        if patch >= 0:
            for byte in range(_PATCH_SIZE):
                block[patch_offset + byte] = (patch >> (8 * byte)) & 0xFF

        # Write its runs, leaving room for the headers.
        row_start = offset
        record_start = row_start + id_size + label_size + _U32_SIZE
        offset = record_start + _RECORD_HEADER_SIZE
        run_start = 0
        while run_start < plain_size:
            run_end = run_start
            while run_end < plain_size and block[run_end]:
                run_end += _RUN_STEP
            if run_end > run_start:
                run_size = min(run_end, plain_size) - run_start
                write_integer(offset, run_start, _U32_SIZE)
                write_integer(offset + _U32_SIZE, run_size, _U32_SIZE)
                offset += _RUN_HEADER_SIZE
                for byte in range(run_size):
                    out[offset + byte] = block[run_start + byte]
                offset += run_size
            run_start = run_end + 1
        offset += _RUN_HEADER_SIZE  # of zeros, which ends the runs

        # The template has the slots as they are stored.
        for byte in range(template_end - slots_start):
            out[offset + byte] = pool[slots_start + byte]
        offset += template_end - slots_start

        # Now that the record's size is known, fill in the headers.
        write_integer(row_start, ids[row], id_size)
        for byte in range(label_size):
            out[row_start + id_size + byte] = pool[template_start + byte]
        write_integer(record_start - _U32_SIZE, offset - record_start, _U32_SIZE)
        write_integer(record_start, plain_size, _U32_SIZE)
        written_count += 1

    write_integer(0, written_count, _U32_SIZE)
    return offset


def decode_record(data: bytes) -> PropertyValues:
    """Read one record. Raises `BakeError` if it is damaged."""
    # A map has a record for every entity, so the runs are read without a `Cursor`, which would be slower.
    plain_size = int.from_bytes(data[:_U32_SIZE], "little")
    has_zero_byte = data[_U32_SIZE:_RECORD_HEADER_SIZE] == b"\0"
    require(plain_size <= MAX_PLAIN_BYTES and has_zero_byte, "a record of properties has a wrong header")

    plain = bytearray(plain_size)
    offset = _RECORD_HEADER_SIZE
    last_header_offset = len(data) - _RUN_HEADER_SIZE
    previous_run_end = 0
    while offset <= last_header_offset:
        run_start, run_size = _RUN_HEADER.unpack_from(data, offset)
        offset += _RUN_HEADER_SIZE
        if not (run_start or run_size):
            slots, slot_count = _read_slots(data[offset:])
            return PropertyValues(bytes(plain), slots, slot_count)

        run_end = run_start + run_size
        if not previous_run_end <= run_start < run_end <= plain_size:
            break
        plain[run_start:run_end] = data[offset : offset + run_size]
        offset += run_size
        previous_run_end = run_end
    raise BakeError("is damaged: a run of properties is cut short, outside its block, or out of order")


@lru_cache(256)  # most entities of a map have the slots of their prototype
def _read_slots(data: bytes) -> tuple[dict[int, bytes], int]:
    """Read the slots that end a record. Returns those that are not empty, by number, and the number of all slots."""
    cursor = Cursor(data)
    slot_count = cursor.read_u32()
    slots = {}
    slot = 0
    while slot < slot_count:
        # Most slots are empty, so a stretch of them is skipped at once, by counting zero bytes.
        ahead = data[cursor.offset : cursor.offset + _U32_SIZE * (slot_count - slot)]
        zero_count = len(ahead) - len(ahead.lstrip(b"\0"))
        empty_count = zero_count // _U32_SIZE
        cursor.skip(_U32_SIZE * empty_count)
        slot += empty_count

        if slot < slot_count:
            slots[slot] = cursor.take(cursor.read_u32())
            slot += 1
    cursor.expect_end()
    return slots, slot_count
