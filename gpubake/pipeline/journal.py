"""What each output was made from: a log that is only added to, so that a kill or a full disk costs one line at most.

A line is a digest, a blank, and JSON: `[version, [[baker, order, recipe], ...], {path: record or null}]`. Later lines
win. One that is torn, damaged or of another version is passed over, and its outputs are checked by baking them again.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.project.stamps import digest_of

_VERSION = 1
_RECORDS_A_LINE = 4096


class Record(NamedTuple):
    baker: str  # for the engine's outputs, all the bakers that it ran on the pack
    order: int
    recipe: str  # empty for the engine's outputs
    source: str  # these two are the job's
    argument: str
    reads: Sequence[Sequence[Any]]  # name, stamp and digest of each file that was asked for
    digest: str = ""  # these two are the output's
    stamp: int = 0
    entry: str = ""


def _encode(records: Mapping[str, Record | None]) -> bytes:
    makers: dict[tuple[object, ...], int] = {}
    rows = {path: row and (makers.setdefault(row[:3], len(makers)), *row[3:]) for path, row in records.items()}
    body = json.dumps([_VERSION, list(makers), rows], separators=(",", ":"), check_circular=False).encode()
    return b"\n%b %b" % (digest_of(body).encode(), body)


class Journal:
    def __init__(self, path: Path) -> None:
        self.records: dict[str, Record] = {}
        self._path = path
        self._logged = 0
        with suppress(FileNotFoundError), path.open("rb", buffering=1 << 20) as file:
            for line in file:
                digest, _, body = line.removesuffix(b"\n").partition(b" ")
                if digest == digest_of(body).encode() and body.startswith(b"[%d," % _VERSION):
                    self._load(*json.loads(body)[1:])
                else:
                    self._logged += len(line) // 256

    def _load(self, makers: list[list[Any]], rows: dict[str, list[Any] | None]) -> None:
        make, records = Record._make, self.records
        for path, row in rows.items():
            if row:
                row[:1] = makers[row[0]]
                records[path] = make(row)
            else:
                records.pop(path, None)
        self._logged += len(rows)

    def commit(self, changes: Mapping[str, Record | None]) -> None:
        """All of them or none will be read back. None forgets an output."""
        if not changes:
            return
        for path, record in changes.items():
            if record:
                self.records[path] = record
            else:
                self.records.pop(path, None)
        self._logged += len(changes)
        try:
            with self._path.open("ab") as file:
                file.write(_encode(changes))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def compact(self, replace: Callable[[str, bytes], object]) -> None:
        """Write it anew, once a fifth of it is outdated."""
        if self._logged > len(self.records) * 5 // 4 + 64:
            items = list(self.records.items())
            lines = (_encode(dict(items[at : at + _RECORDS_A_LINE])) for at in range(0, len(items), _RECORDS_A_LINE))
            replace(str(self._path), b"".join(lines))
            self._logged = len(items)
