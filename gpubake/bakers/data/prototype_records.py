"""Writes the records of a family's prototypes, as one side lays them out.

A *family* is all of a pack's prototypes of one type. A prototype's *record* is the binary form of its values: those of
a fixed size in a *plain block*, and each other in a numbered *slot*. `formats.property_record` describes it, and the
*templates* that it is written from. A loop fills those from the entries, a few hundred at a time, so that they stay in
the processor's cache.
"""

from array import array
from itertools import accumulate, compress
from typing import NamedTuple

from gpubake.bakers.data.family_values import FamilyValues
from gpubake.bakers.data.heritage import EntryLists
from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.formats.distinct_spans import LEFT_OUT, int64s
from gpubake.formats.ini_columns import IniColumns
from gpubake.formats.property_record import encode_labelled_records
from gpubake.formats.string_hash import StringSpans
from gpubake.properties.hashes import has_listed_hashes, hashes_in
from gpubake.properties.layout import Owner

_TEMPLATE_BYTES = 1 << 17  # for the templates of one round, unless a single one needs more
_MAX_ROUND_ROWS = 2048
_NAME_SIZE_BYTES = 2
_U32_SIZE = 4
_NONE = -1


class FamilyRows(NamedTuple):
    """A family's prototypes in the order of the output, with all that the sides have in common."""

    columns: IniColumns
    values: FamilyValues
    names: StringSpans
    chosen: EntryLists  # for each prototype, the entries that give its properties their values


class FamilyRecords(NamedTuple):
    """What one side gets of a family."""

    parts: list[bytes]  # when joined, each prototype's name and record, as `formats.fopro` has them
    string_hashes: set[int]  # of the strings that the records hold as hashes


def write_records(rows: FamilyRows, owner: Owner) -> FamilyRecords:
    """The records of a family, for the side that lays its type out as `owner`."""
    columns, values, names, chosen = rows
    stored = {prop.name: prop for prop in owner.stored_properties}
    plain_offsets = int64s(len(columns.key_names), _NONE)
    slots = int64s(len(columns.key_names), _NONE)
    for key, name in values.property_of_key.items():
        if name in stored:
            places = plain_offsets if stored[name].shape.is_plain else slots
            places[key] = stored[name].place

    change_data = [change.data if change else b"" for change in values.changes]
    changes = (values.change_of_entry, b"".join(change_data), array("q", accumulate(map(len, change_data), initial=0)))
    is_change_used = bytearray(len(change_data))
    entry_of_slot = int64s(owner.slot_count, _NONE)
    template_offsets = int64s(_MAX_ROUND_ROWS + 1)
    label_sizes = int64s(_MAX_ROUND_ROWS)
    capacity = _TEMPLATE_BYTES

    parts = []
    first_row = 0
    while first_row < len(names.starts):
        templates = bytearray(capacity)
        row_count = _fill_templates(
            first_row,
            min(len(names.starts), first_row + _MAX_ROUND_ROWS),
            *names,
            *chosen,
            columns.keys,
            columns.text,
            columns.value_starts,
            columns.value_ends,
            *changes,
            plain_offsets,
            slots,
            owner.plain_size,
            owner.slot_count,
            entry_of_slot,
            is_change_used,
            templates,
            capacity,
            template_offsets,
            label_sizes,
        )
        if row_count:
            parts.append(
                encode_labelled_records(templates, template_offsets, label_sizes[:row_count], owner.plain_size)
            )
            first_row += row_count
        else:
            capacity *= 2

    hashed_shapes = {name: prop.shape for name, prop in stored.items() if has_listed_hashes(prop.shape)}
    string_hashes: set[int] = set()
    for change in compress(values.changes, is_change_used):
        if change and change.name in hashed_shapes:
            string_hashes.update(*hashes_in(hashed_shapes[change.name], change.data))
    return FamilyRecords(parts, string_hashes)


@Loop
def _fill_templates(
    first_row: int,
    end_row: int,
    names: Uint8Pointer,
    name_starts: Int64Pointer,
    name_ends: Int64Pointer,
    chosen_firsts: Int64Pointer,
    chosen_entries: Int64Pointer,
    keys: Int64Pointer,
    text: Uint8Pointer,
    value_starts: Int64Pointer,
    value_ends: Int64Pointer,
    change_of_entry: Int64Pointer,
    change_data: Uint8Pointer,
    change_offsets: Int64Pointer,
    plain_offsets: Int64Pointer,
    slots: Int64Pointer,
    plain_size: int,
    slot_count: int,
    entry_of_slot: Int64Pointer,
    is_change_used_out: Uint8Pointer,
    out: Uint8Pointer,
    capacity: int,
    offsets_out: Int64Pointer,
    label_sizes_out: Int64Pointer,
) -> int:
    """Write the templates of some rows into `out`, which is `capacity` zeros, as far as they fit. Returns how many.

    A template's label is its prototype's name, after the u16 size of that. Up to `change_of_entry` the arrays are those
    of `FamilyRows`.

    change_data, change_offsets: the bytes of all changes; and where each starts, followed by the end of the last.
    plain_offsets, slots:        (keys,): where the side stores each key's property, or -1 if it is not there.
    entry_of_slot:               (slot_count,), all -1, as it is left. Scratch.
    offsets_out:                 where each template starts, followed by the end of the last.
    """

    def value_size(entry: int) -> int:
        change = change_of_entry[entry]
        if change == LEFT_OUT:
            return int(value_ends[entry] - value_starts[entry])
        return int(change_offsets[change + 1] - change_offsets[change])

    def copy(source: Uint8Pointer, start: int, size: int, offset: int) -> None:
        for byte in range(size):
            out[offset + byte] = source[start + byte]

    def copy_value(entry: int, size: int, offset: int) -> None:
        change = change_of_entry[entry]
        if change == LEFT_OUT:
            copy(text, value_starts[entry], size, offset)
        else:
            copy(change_data, change_offsets[change], size, offset)
            is_change_used_out[change] = 1

    def write_integer(offset: int, value: int, size: int) -> None:
        for byte in range(size):
            out[offset + byte] = (value >> (8 * byte)) & 0xFF

    offset = 0
    for row in range(first_row, end_row):
        name_size = name_ends[row] - name_starts[row]
        plain_start = offset + _NAME_SIZE_BYTES + name_size
        end = plain_start + plain_size + _U32_SIZE * (1 + slot_count)
        for index in range(chosen_firsts[row], chosen_firsts[row + 1]):
            if slots[keys[chosen_entries[index]]] != _NONE:
                end += value_size(chosen_entries[index])
        if end > capacity:
            return row - first_row

        write_integer(offset, name_size, _NAME_SIZE_BYTES)
        copy(names, name_starts[row], name_size, offset + _NAME_SIZE_BYTES)
        for index in range(chosen_firsts[row], chosen_firsts[row + 1]):
            entry = chosen_entries[index]
            place = plain_offsets[keys[entry]]
            if place != _NONE:
                copy_value(entry, min(value_size(entry), plain_size - place), plain_start + place)
            elif slots[keys[entry]] != _NONE:
                entry_of_slot[slots[keys[entry]]] = entry

        offset = plain_start + plain_size
        write_integer(offset, slot_count, _U32_SIZE)
        offset += _U32_SIZE
        for slot in range(slot_count):
            entry = entry_of_slot[slot]
            offset += _U32_SIZE  # the size of an empty slot is the zeros that are there
            if entry != _NONE:
                size = value_size(entry)
                write_integer(offset - _U32_SIZE, size, _U32_SIZE)
                copy_value(entry, size, offset)
                offset += size
                entry_of_slot[slot] = _NONE

        label_sizes_out[row - first_row] = _NAME_SIZE_BYTES + name_size
        offsets_out[row - first_row + 1] = offset
    return end_row - first_row
