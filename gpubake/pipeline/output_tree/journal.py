"""The journal, which has a record of what each output was made from.

It is a log of *blocks*, each a pickle with a version and a checksum. The log is only added to, so a kill or a full disk
costs one block at most. A block has records by their outputs' paths, and paths to forget; a later block wins. The log
ends at a block that is damaged or of an unknown version. Each record is true by itself, so one that is lost only makes
its job run again.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.bakers.dependencies import DEPENDENCY_TYPES, Dependency
from gpubake.files.stamps import NO_STAMP
from gpubake.pipeline.output_tree.blocks import encode_block, read_blocks

_VERSION = 2  # raise it when `Record` or any `Dependency` gets other fields
_RECORDS_PER_BLOCK = 4096


class Record(NamedTuple):
    """How one output was made."""

    baker: str  # for an output of the engine's baker, all the bakers that it ran on the pack, with spaces between
    order: int
    digest: str  # of the output
    stamp: int  # of the output

    # The rest is for native outputs alone.
    recipe: str = ""
    source: str = ""  # the job's main source, as a path inside the pack
    argument: str = ""  # whatever else the baker decided for the job when it listed it
    index_entry: str = ""  # its part of the pack's index
    has_failed: bool = False  # its job has failed since, so the output is only the last good one
    dependencies: Sequence[Dependency] = ()

    @property
    def bakers(self) -> list[str]:
        """The names in `baker`."""
        return self.baker.split()

    @property
    def is_native(self) -> bool:
        """Whether gpubake has made the output, and not the engine's baker."""
        return bool(self.recipe)


def join_index_entries(records: Iterable[Record]) -> bytes:
    """The content of the index that lists some outputs, in the given order."""
    return "".join([record.index_entry for record in records]).encode("utf-8", "surrogateescape")


class RecordTable(NamedTuple):
    """Records as plain columns. Those are pickled, and turned back into records, without any Python for each one."""

    paths: list[str]
    columns: list[tuple[Any, ...]]  # one for each field of `Record`, but for its last, the dependencies
    dependency_counts: list[int]  # one for each record
    dependency_types: list[str]  # one for each dependency, of all records in turn
    dependency_fields: list[tuple[Any, ...]]

    @classmethod
    def of(cls, records: Mapping[str, Record]) -> "RecordTable":
        """The table of some records, by their outputs' paths."""
        *columns, dependency_lists = zip(*records.values(), strict=True) if records else [()] * len(Record._fields)
        dependencies = list(chain.from_iterable(dependency_lists))
        return cls(
            paths=list(records),
            columns=columns,
            dependency_counts=list(map(len, dependency_lists)),
            dependency_types=[type(dependency).__name__ for dependency in dependencies],
            dependency_fields=list(map(tuple, dependencies)),
        )

    def with_recipe(self, recipe: str) -> "RecordTable":
        """The same records, all with one recipe."""
        columns = list(self.columns)
        columns[Record._fields.index("recipe")] = (recipe,) * len(self.paths)
        return self._replace(columns=columns)

    def records(self) -> dict[str, Record]:
        """The records, by their outputs' paths."""
        make = tuple.__new__  # which builds a named tuple from its type and its fields, in C
        types = map(DEPENDENCY_TYPES.__getitem__, self.dependency_types)
        dependencies = tuple(map(make, types, self.dependency_fields))
        ends = list(accumulate(self.dependency_counts))
        dependency_lists = map(dependencies.__getitem__, map(slice, [0, *ends], ends))
        rows = zip(*self.columns, dependency_lists, strict=True)
        return dict(zip(self.paths, map(make, repeat(Record), rows), strict=True))


def _records_of_version_1(paths: list[str], rows: list[tuple[Any, ...]]) -> dict[str, Record]:
    """What a journal of gpubake 0.5 says of who wrote each output. Without that, an upgrade would set outputs aside."""
    fields = ("baker", "order", "recipe", "source", "argument", "reads", "digest", "stamp", "entry")
    records = {}
    for path, row in zip(paths, rows, strict=True):
        old = dict(zip(fields, row, strict=True))
        if not path.startswith(".engine/"):  # such keys were no outputs
            recipe = "{}" if old["recipe"] else ""  # which equals no baker's, so a native output is stale
            records[path] = Record(old["baker"], old["order"], old["digest"], NO_STAMP, recipe)
    return records


def _encode(table: RecordTable, forgotten: Sequence[str] = ()) -> bytes:
    return encode_block(_VERSION, (tuple(table), list(forgotten)))


class Journal:
    """The journal in one file. `records` always has all of it, by the outputs' `<Pack>/<path>`."""

    def __init__(self, path: Path) -> None:
        """Read the file, if it is there, and cut off whatever follows its last sound block."""
        self.records: dict[str, Record] = {}
        self._path = path
        self._logged = 0  # how many records and forgotten paths the file has, outdated ones included
        with suppress(FileNotFoundError):
            self._load(path.read_bytes())

    def _load(self, content: bytes) -> None:
        sound_size = 0
        for block in read_blocks(content):
            if block.version == _VERSION:
                table, forgotten = block.data
                self._apply(RecordTable(*table).records(), forgotten)
            elif block.version == 1 and len(block.data) == 3:
                paths, rows, forgotten = block.data
                self._apply(_records_of_version_1(paths, rows), forgotten)
            else:
                break
            sound_size = block.end
        if sound_size < len(content):
            os.truncate(self._path, sound_size)

    def _apply(self, records: Mapping[str, Record], forgotten: Sequence[str]) -> None:
        for path in forgotten:
            self.records.pop(path, None)
        self.records.update(records)
        self._logged += len(records) + len(forgotten)

    def _append(self, block: bytes) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(block)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def commit(self, records: Mapping[str, Record], forget: Sequence[str] = ()) -> None:
        """Add or replace some records, and forget some paths. Either all of that will be read back, or none."""
        if records or forget:
            self._apply(records, forget)
            self._append(_encode(RecordTable.of(records), forget))

    def commit_table(self, table: RecordTable) -> None:
        """Add or replace the records of a table, which a worker has made."""
        if table.paths:
            self._apply(table.records(), ())
            self._append(_encode(table))

    def compact(self, replace_file: Callable[[str, bytes], object]) -> None:
        """Write the file anew, by `replace_file(path, content)`, once a fifth of it is outdated."""
        if self._logged <= len(self.records) * 5 // 4 + 64:  # the 64 spares a small journal frequent rewrites
            return
        items = list(self.records.items())
        starts = range(0, len(items), _RECORDS_PER_BLOCK)
        blocks = [_encode(RecordTable.of(dict(items[start : start + _RECORDS_PER_BLOCK]))) for start in starts]
        replace_file(str(self._path), b"".join(blocks))
        self._logged = len(items)
