"""Answers what a `Reader` asks about the project beyond its own pack."""

from collections.abc import Callable

from gpubake.bakers.reader import ANY_SOURCE, EXISTS, LAST_OUTPUT
from gpubake.pipeline.plan import Plan


def subject_of(question: str) -> str:
    """For `--explain`."""
    path = question.lstrip(ANY_SOURCE + EXISTS + LAST_OUTPUT).rpartition("\n")[2]
    return path if question.startswith(ANY_SOURCE) else f"the output {path}"


class Resources:
    """As the game mounts them: where several packs have a path, the last counts."""

    def __init__(self, plan: Plan, is_made: Callable[[str], object], read_output: Callable[[str], bytes]) -> None:
        """Both functions take `<Pack>/<path>`. `is_made` says whether a baker of an earlier order has made it."""
        self._packs = list(zip(plan.roster.duties, plan.files, strict=True))[::-1]
        self._is_made, self._read_output = is_made, read_output

    def output_for(self, question: str) -> str | None:
        """The output whose content is the answer, if there is one."""
        paths = [f"{duty.pack.name}/{question[1:]}" for duty, _ in self._packs]
        return next(filter(self._is_made, paths if question[:1] == LAST_OUTPUT else [question]), None)

    def answer(self, question: str) -> bytes | None:
        mark, rest = question[:1], question[1:]
        if mark == ANY_SOURCE:
            return next((files.read(rest)[0] for _, files in self._packs if rest in files.stats), None)
        if mark == EXISTS:
            baker, source, path = rest.split("\n")
            # Whoever else runs a baker does so later, so its source must stand for its output.
            promised = any(baker in duty.handed + duty.idle and source in files.stats for duty, files in self._packs)
            return b"" if promised or self.output_for(LAST_OUTPUT + path) else None
        return self._read_output(output) if (output := self.output_for(question)) else None
