"""What each output was made from: a log that is only added to, so that a kill or a full disk costs one entry at most.

An entry is the version, a size, a digest, and pickled plain data: paths, their records, and paths to forget. Later
entries win. The log ends at one that is torn, damaged or of another version, and what it then lacks is baked again.
"""

import io
import os
import pickle
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, NoReturn

from xxhash import xxh3_64_intdigest

_VERSION = 1
_HEAD = struct.Struct("<IQQ")
_RECORDS_AN_ENTRY = 4096

Read = tuple[str, int, str]
"""The name, stamp and digest of a file that was asked for."""


class Record(NamedTuple):
    baker: str  # for the engine's outputs, all the bakers that it ran on the pack
    order: int
    recipe: str  # empty for the engine's outputs
    source: str  # these two are the job's
    argument: str
    reads: Sequence[Read]
    digest: str = ""  # these two are the output's
    stamp: int = 0
    entry: str = ""


class _PlainData(pickle.Unpickler):
    """Can import nothing, and so can run nothing. JSON took three times as long to read."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(name)


def _encode(changes: Mapping[str, Record | None]) -> bytes:
    kept = {path: tuple(record) for path, record in changes.items() if record}
    body = pickle.dumps((list(kept), list(kept.values()), [path for path in changes if path not in kept]), 5)
    return _HEAD.pack(_VERSION, len(body), xxh3_64_intdigest(body)) + body


class Journal:
    def __init__(self, path: Path) -> None:
        self.records: dict[str, Record] = {}
        self._path, self._logged = path, 0
        with suppress(FileNotFoundError), path.open("rb") as file:
            sound, end = 0, os.fstat(file.fileno()).st_size
            while sound + _HEAD.size <= end:
                version, size, digest = _HEAD.unpack(file.read(_HEAD.size))
                if version != _VERSION or size > end or xxh3_64_intdigest(body := file.read(size)) != digest:
                    break
                try:
                    paths, rows, forgotten = _PlainData(io.BytesIO(body)).load()
                except pickle.UnpicklingError:
                    break
                self._apply(dict.fromkeys(forgotten))
                self.records.update(zip(paths, map(tuple.__new__, repeat(Record), rows), strict=True))
                self._logged, sound = self._logged + len(paths), file.tell()
            if sound < end:
                os.truncate(path, sound)

    def _apply(self, changes: Mapping[str, Record | None]) -> None:
        for path, record in changes.items():
            if record:
                self.records[path] = record
            else:
                self.records.pop(path, None)
        self._logged += len(changes)

    def commit(self, changes: Mapping[str, Record | None]) -> None:
        """All of them or none will be read back. None forgets an output."""
        if changes:
            self._apply(changes)
            try:
                with self._path.open("ab") as file:
                    file.write(_encode(changes))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self._path)) from None

    def compact(self, replace: Callable[[str, bytes], object]) -> None:
        """Write it anew, once a fifth of it is outdated."""
        if self._logged > len(self.records) * 5 // 4 + 64:
            items = list(self.records.items())
            parts = (dict(items[at : at + _RECORDS_AN_ENTRY]) for at in range(0, len(items), _RECORDS_AN_ENTRY))
            replace(str(self._path), b"".join(map(_encode, parts)))
            self._logged = len(items)
