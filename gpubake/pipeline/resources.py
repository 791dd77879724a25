"""Answers what a `Reader` asks about the project beyond its own pack."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from gpubake.bakers.reader import EXISTS, LAST_OUTPUT, LAST_SOURCE, MISSING, OVERRIDDEN
from gpubake.bakers.views import Views
from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import digest_of
from gpubake.pipeline.plan import Plan
from gpubake.pipeline.roster import Duty
from gpubake.project.sources import PackFiles


def subject_of(question: str) -> str:
    """For `--explain`."""
    mark, path = question[:1], question[1:].rpartition("\0")[2]
    subjects = {LAST_SOURCE: path, OVERRIDDEN: f"the pack that has {path}"}
    return subjects.get(mark, f"the output {path if mark in (LAST_OUTPUT, EXISTS) else question}")


class Resources:
    """As the game mounts them: where several packs have a path, the last counts."""

    def __init__(self, plan: Plan) -> None:
        self._duties, self._mounts = plan.roster.duties, plan.mounts
        self._listed = {at: files for at, files in enumerate(plan.files) if files.mounts}
        self.views = Views(self)

    def outputs(self) -> Iterable[str]:
        """Each `<Pack>/<path>` that a baker of an earlier order has made."""
        raise NotImplementedError

    def _is_made(self, path: str) -> object:
        raise NotImplementedError

    def _read_output(self, path: str) -> bytes:
        raise NotImplementedError

    def digest(self, question: str) -> str:
        """Of the answer."""
        return MISSING if (data := self.answer(question)) is None else digest_of(data)

    def packs_of(self, baker: str) -> list[tuple[str, PackFiles]]:
        return [(duty.pack.name, self._files(at)) for at, duty in enumerate(self._duties) if baker in duty.pack.bakers]

    def foreign_work(self) -> list[tuple[list[str], PackFiles]]:
        return [(d.handed + d.idle, self._files(at)) for at, d in enumerate(self._duties) if d.handed or d.idle]

    def _files(self, at: int) -> PackFiles:
        """The plan does not list a pack whose bakers are all left out, and its inputs need not be there."""
        if at not in self._listed:
            files = PackFiles([])
            with suppress(BakeError, ConfigError):
                files = self._mounts.files_of(self._duties[at].pack)
            self._listed[at] = files
        return self._listed[at]

    def _last_with(self, source: str, counts: Callable[[Duty], bool]) -> PackFiles | None:
        packs = (self._files(at) for at in reversed(range(len(self._duties))) if counts(self._duties[at]))
        return next((files for files in packs if source in files.stats), None)

    def output_for(self, question: str) -> str | None:
        """The output whose content is the answer, if there is one."""
        paths = (f"{duty.pack.name}/{question[1:]}" for duty in reversed(self._duties))
        return next(filter(self._is_made, paths if question[:1] == LAST_OUTPUT else [question]), None)

    def answer(self, question: str) -> bytes | None:
        mark, (baker, *words) = question[:1], question[1:].split("\0")
        if mark == EXISTS:  # whoever else runs a baker does so later, so a source must stand for its output
            source, path = words
            made = self.output_for(LAST_OUTPUT + path)
            return b"" if made or self._last_with(source, lambda duty: baker in duty.handed + duty.idle) else None
        if mark not in (LAST_SOURCE, OVERRIDDEN):
            return self._read_output(output) if (output := self.output_for(question)) else None
        if not (last := self._last_with(name := words[-1], lambda duty: baker in duty.pack.bakers)):
            return None
        if mark == LAST_SOURCE:
            return last.read(name)[0]
        own = self._last_with(name, lambda duty: duty.pack.name == words[0])
        return None if own and own.mount_of(name) is last.mount_of(name) else b""
