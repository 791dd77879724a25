"""Views: how a job depends on part of something large, such as a few of all prototypes, with one note in its record."""

from collections.abc import Collection, Iterable, Sequence
from threading import Lock
from typing import ClassVar, Protocol, TypeVar

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.project.sources import PackFiles

VIEWED = "/\5"
"""Starts the name under which a view's keys are noted. No source's name starts so, and no pack's follows the slash."""

_V = TypeVar("_V", bound="View")
Note = tuple[str, int, str]


class Others(Protocol):
    """The project beyond a job's own pack."""

    def answer(self, question: str) -> bytes | None:
        """The output `<Pack>/<path>` of an earlier order, or what one of `reader`'s marks asks for."""

    def digest(self, question: str) -> str: ...

    def outputs(self) -> Iterable[str]:
        """All of the earlier orders."""

    def packs_of(self, baker: str) -> list[tuple[str, PackFiles]]:
        """The names and files of those that list it."""

    def foreign_work(self) -> list[tuple[list[str], PackFiles]]:
        """For each pack with bakers that gpubake does not run, those and its files."""


class View:
    """One serves all the jobs of an order, on several threads. It must keep what it has read."""

    kinds: ClassVar[dict[str, type["View"]]] = {}
    is_of_pack = False  # it looks only at the job's own files

    def __init_subclass__(cls) -> None:
        View.kinds[cls.__name__] = cls

    def __init__(self, files: PackFiles, others: Others) -> None:
        self.files, self.others = files, others

    def stamp(self, keys: Sequence[str]) -> int:
        """While it is the same, so is all that they stand for. 0 says nothing."""
        return 0

    def content(self, key: str) -> bytes:
        """All that a job may learn about a key."""
        raise NotImplementedError

    def newest(self, keys: Sequence[str]) -> int:
        """The date that the engine wants an output to have."""
        return 0

    def subject(self, keys: Sequence[str]) -> str:
        """For `--explain`."""
        raise NotImplementedError


class Views:
    def __init__(self, others: Others) -> None:
        self.others, self._lock = others, Lock()
        self._made: dict[tuple[type[View], PackFiles | None], View] = {}
        self._digests: dict[tuple[View, str], str] = {}

    def get(self, kind: type[_V], files: PackFiles) -> _V:
        with self._lock:
            if (key := (kind, files if kind.is_of_pack else None)) not in self._made:
                self._made[key] = kind(files, self.others)
            view = self._made[key]
        assert isinstance(view, kind)
        return view

    def _open(self, name: str, files: PackFiles) -> tuple[View, list[str]]:
        kind, *keys = name.removeprefix(VIEWED).split("\0")
        return self.get(View.kinds[kind], files), keys

    def _note(self, name: str, view: View, keys: Sequence[str]) -> Note:
        stamp = view.stamp(keys)
        if (view, name) not in self._digests:
            contents = [*map(view.content, keys)]
            self._digests[view, name] = digest_of(b"%a%s" % ([*map(len, contents)], b"".join(contents)))
        return name, stamp, self._digests[view, name]

    def note(self, view: View, keys: Collection[str]) -> Note:
        return self._note("\0".join([VIEWED + type(view).__name__, *sorted(keys)]), view, sorted(keys))

    def confirm(self, note: Note, files: PackFiles, beyond_pack: bool = True) -> Note | str:
        """With today's stamp; or what has changed."""
        view, keys = self._open(note[0], files)
        try:
            if not (beyond_pack or view.is_of_pack) or (note[1] and note[1] == view.stamp(keys)):
                return note
            if (now := self._note(note[0], view, keys))[2] == note[2]:
                return now
        except BakeError:
            pass  # the job will tell
        return f"{view.subject(keys)} changed"

    def newest(self, name: str, files: PackFiles) -> int:
        if not View.kinds[name.removeprefix(VIEWED).partition("\0")[0]].is_of_pack:
            return 0
        view, keys = self._open(name, files)
        return view.newest(keys)
