"""The text layer of the `.fo3d` language: turns a file into lines of words, and keeps track of nested includes.

Blanks separate words, and `#` or `;` starts a comment. An included file is a template: before it is cut into words,
each `%NAME%` in its text is replaced by the value that the `Include` line gives for that name.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

from gpubake.errors import BakeError, within
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.spelling import invisible_character_fault

MAX_INCLUDE_DEPTH = 64
MAX_BYTES = 8 << 20
"""The largest description, with every include written out. A few small files could otherwise expand without bound."""

# `MAX_BYTES` is a budget. Work that adds no text is charged to it as well, so that such work is bounded too.
_COST_OF_OPENING_A_FILE = 64  # in bytes
_SEARCHED_CHARACTERS_PER_BYTE = 64  # searching so many for one `%NAME%` costs a byte


class Fo3dSource:
    """The text of one model's *description*: its own `.fo3d` file, and those that it includes.

    `read` gives a file's bytes by path.
    """

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self._read = read
        self._budget_bytes = MAX_BYTES
        self._open_paths: list[str] = []  # the innermost last
        self.place = ""  # of the latest line, for messages, such as "line 3" or "TEMPLATE_a.fo3d, line 3"

    @property
    def main_path(self) -> str:
        """The path of the description's own file."""
        return self._open_paths[0]

    @property
    def current_path(self) -> str:
        """The path of the file whose line is being read."""
        return self._open_paths[-1]

    def lines(self, path: str, substitutions: Sequence[tuple[str, str]]) -> Iterator[deque[str]]:
        """Yield the words of each line of a file. `substitutions` are the name and the value for each `%NAME%`.

        To include a file, call this again before taking the next line. Raises `BakeError` if the file is no plain
        text, or if the includes are circular, too deep or too large.
        """
        self._check_nesting(path)
        text = self._substitute(self._load(path), substitutions)
        is_included = bool(self._open_paths)

        self._open_paths.append(path)
        # Split as bytes, since `str` would also take other Unicode characters for blanks and line breaks.
        for line_number, line in enumerate(text.encode("utf-8", "surrogateescape").splitlines(), 1):
            self.place = f"{path}, line {line_number}" if is_included else f"line {line_number}"
            before_comment = line.partition(b"#")[0].partition(b";")[0]
            words = deque(word.decode("utf-8", "surrogateescape") for word in before_comment.split())
            fault = invisible_character_fault(" ".join(words))
            if fault:
                raise BakeError(fault)
            yield words
        self._open_paths.pop()

    def _check_nesting(self, path: str) -> None:
        if path in self._open_paths:
            fault = "go round in a circle"
        elif len(self._open_paths) > MAX_INCLUDE_DEPTH:
            fault = f"are more than {MAX_INCLUDE_DEPTH} deep"
        else:
            return
        raise BakeError(f"the includes {fault}: {' > '.join([*self._open_paths, path])}")

    def _load(self, path: str) -> str:
        """Read, check and decode a file, and charge it to the budget."""
        data = self._read(path)
        if b"\0" in data:
            raise BakeError(f"{path} holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text")
        with within(path) if self._open_paths else nullcontext():  # the caller names the main file
            check_no_conflict(data)  # the markers of an unresolved merge

        text = data.decode("utf-8-sig", "surrogateescape")
        self._spend(len(text) + _COST_OF_OPENING_A_FILE)
        return text

    def _substitute(self, text: str, substitutions: Sequence[tuple[str, str]]) -> str:
        """Replace each `%NAME%`. The cost is charged first, so that a text that is too large is never built."""
        for name, value in substitutions:
            placeholder = f"%{name}%"
            self._spend(text.count(placeholder) * len(value) + len(text) // _SEARCHED_CHARACTERS_PER_BYTE)
            text = text.replace(placeholder, value)
        return text

    def _spend(self, cost_bytes: int) -> None:
        self._budget_bytes -= cost_bytes
        if self._budget_bytes < 0:
            raise BakeError(f"with its includes, it is past the limit of {MAX_BYTES >> 20} MB")
