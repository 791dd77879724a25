"""A job's only way to its inputs, so that no dependency can be forgotten."""

import logging
from collections.abc import Collection, Iterator, KeysView
from typing import TypeVar

from gpubake.bakers.views import View, Views
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT, digest_of
from gpubake.project.sources import PackFiles

_V = TypeVar("_V", bound=View)

# In place of a digest: the file was not there; it was only looked for; it changed between two readings.
MISSING, PRESENT, UNSTEADY = "", "present", "unsteady"

BAKED = "/"
"""Starts the name under which the reading of an earlier output is noted. No source's name starts so."""

# After that, in place of `<Pack>/<path>`, these start a question about all packs. No pack's name starts so.
LAST_OUTPUT, LAST_SOURCE, OVERRIDDEN, EXISTS = "\1", "\2", "\3", "\4"


class Listing(KeysView[str]):
    """The names of a pack's files. They are listed for every bake, so what is read here needs no note."""

    def __init__(self, files: PackFiles) -> None:
        super().__init__(files.stats)
        self._files = files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files.stats)

    def read(self, name: str) -> bytes:
        """For a file whose content decides which outputs it has."""
        return self._files.read(name)[0]

    def read_stamped(self, name: str) -> tuple[bytes, int]:
        return self._files.read(name)

    def of_kind(self, extension: str) -> list[str]:
        """The names that have it, in order. It is in lower case, without the dot."""
        return self._files.of_kind(extension).names


class Reader:
    """Notes in `reads` each path asked for, with the stamp and digest of what was there."""

    __slots__ = ("_files", "_pack", "_views", "reads")

    def __init__(self, pack: str, files: PackFiles, views: Views) -> None:
        self._pack, self._files, self._views = pack, files, views
        self.reads: dict[str, tuple[str, int, str]] = {}

    def find(self, *names: str) -> str | None:
        """The first of `names` that the pack has."""
        for name in names:
            stat = self._files.stats.get(name, ABSENT)
            self.reads.setdefault(name, (name, stat[2], MISSING if stat is ABSENT else PRESENT))
            if stat is not ABSENT:
                return name
        return None

    def read(self, name: str) -> bytes:
        """A file of the pack."""
        if name not in self._files.stats:
            self.find(name)
            raise BakeError(f"the pack has no {name}")
        data, stamp = self._files.read(name)
        self._note(name, stamp, digest_of(data))
        return data

    def digest(self, name: str) -> str:
        """Of a file that the pack has. It counts as read, but is read only once for all the jobs that ask."""
        stamp, digest = self._files.digest(name)
        self._note(name, stamp, digest)
        return digest

    def _note(self, name: str, stamp: int, digest: str) -> None:
        before = self.reads.get(name)
        steady = digest and (not before or before[2] in (PRESENT, digest))
        self.reads[name] = (name, stamp, digest) if steady else (name, 0, UNSTEADY)

    def place(self, name: str) -> str:
        """Where a file of the pack lies, for messages."""
        return self._files.place(name)

    def warn(self, name: str, text: str) -> None:
        """Tell the user of something doubtful in a file of the pack."""
        logging.getLogger("gpubake").warning("warning: %s: %s", self.place(name), text)

    def consult(self, kind: type[_V], keys: Collection[str]) -> _V:
        """The view, which may be asked about these keys and no others."""
        view = self._views.get(kind, self._files)
        if keys:
            note = self._views.note(view, keys)
            self.reads[note[0]] = note
        return view

    def read_last(self, baker: str, name: str) -> bytes | None:
        """A source file of the last pack that has it and lists this baker."""
        return self.read_baked(f"{LAST_SOURCE}{baker}\0{name}")

    def is_overridden(self, baker: str, name: str) -> bool:
        """Whether `read_last` would find a file other than this pack's. Unlike it, this reads nothing."""
        return self.read_baked(f"{OVERRIDDEN}{baker}\0{self._pack}\0{name}") is not None

    def read_resource(self, path: str) -> bytes | None:
        """What the game would load for a path without a pack, if a baker of an earlier order makes it."""
        return self.read_baked(LAST_OUTPUT + path)

    def is_resource(self, path: str, baker: str, source: str) -> bool:
        """Whether `read_resource` would find it; or some pack has its source, for a baker that is left to others."""
        return self.read_baked(f"{EXISTS}{baker}\0{source}\0{path}") is not None

    def read_baked(self, path: str) -> bytes | None:
        """The output `<Pack>/<path>`, if a baker of an earlier order makes it."""
        data = self._views.others.answer(path)
        self.reads[BAKED + path] = BAKED + path, 0, MISSING if data is None else digest_of(data)
        return data
