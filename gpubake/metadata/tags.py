r"""Finds the `///@` tags in a script or a C++ source, and splits them into words.

A *tag* is a comment that declares something to the engine, such as a property or an enum:

    ///@ Property Item Common int32[] Marks \
        Mutable NoSync                          // a comment

A tag runs from `///@` to a `//` comment or the end of the line. A backslash at the end of a line continues it. A word
is a run of characters that are neither blanks nor symbols, or else one symbol: `int32[]` is `int32`, `[` and `]`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpubake.errors import BakeError

_SYMBOLS = r"""`~!@#$%^&*()+\-=|\\/.,';\[\]{}:><\""""  # escaped for use inside [...]

NAME = rf"[^ \t\r\n{_SYMBOLS}]++"
"""A pattern for a word that is not a symbol: an identifier or a number."""

_WORD = re.compile(f"{NAME}|[{_SYMBOLS}]")

_MARK = b"///@"
_MARK_IN_UTF16 = b"/\0/\0/\0@"  # in either byte order
_CONTINUATION = rb"\\[ \t]*+(?:\r\n?|\n)"
_TAG_TEXT = rb"(?:[^\r\n\\/]++|/(?!/)|%s|\\)*+" % _CONTINUATION
_COMMENT = rb"//(?:\\\r?\n|[^\r\n])*+"
_TAG = re.compile(rb"%s(%s)(?:%s)?" % (_MARK, _TAG_TEXT, _COMMENT))


class Tag(NamedTuple):
    """One tag, split into words but not yet checked."""

    file: str
    line: int  # where it starts, counted from 1
    kind: str  # its first word; empty if it has no words
    words: list[str]  # those after the first
    start: int  # the byte offset of its `///@` in the file
    end: int  # the byte offset after it, and after its comment if it has one

    @property
    def place(self) -> str:
        """The tag's file and line, as an error message starts with them."""
        return f"{self.file}:{self.line}"


def read_tags(file: str, data: bytes) -> Iterator[Tag]:
    """Yield the tags in a file's content, in order. Raises `BakeError` if it has tags in UTF-16."""
    if b"\0" in data and _MARK_IN_UTF16 in data:  # the first test is only there because it is faster
        raise BakeError("is UTF-16, in which the engine finds no tags; save it as UTF-8")

    line = 1
    previous_start = 0
    start = data.find(_MARK)
    while start >= 0 and (match := _TAG.match(data, start)):
        line += data.count(b"\n", previous_start, start)

        text = match[1]
        if b"\\" in text:
            text = re.sub(_CONTINUATION, b" ", text)
        kind, *words = _WORD.findall(text.decode("utf-8", "surrogateescape")) or [""]
        yield Tag(file, line, kind, words, start, match.end())

        previous_start = start
        start = data.find(_MARK, match.end())
