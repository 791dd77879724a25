"""Finds the `///@` tags in a script or a native source, and splits them into words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpubake.errors import BakeError

_SYMBOLS = r"""`~!@#$%^&*()+\-=|\\/.,';\[\]{}:><\""""

NAME = rf"[^ \t\r\n{_SYMBOLS}]++"
"""A pattern for a word that is no symbol. Each symbol is a word by itself."""

_MARK = b"///@"
_WORD = re.compile(f"{NAME}|[{_SYMBOLS}]")
_JOINT = rb"\\[ \t]*+(?:\r\n?|\n)"
_TAG = re.compile(rb"///@((?:[^\r\n\\/]++|/(?!/)|%s|\\)*+)(?://(?:\\\r?\n|[^\r\n])*+)?" % _JOINT)


class Tag(NamedTuple):
    file: str
    line: int
    kind: str  # its first word; empty if it has none
    words: list[str]  # the others
    start: int  # these two are offsets in the file
    end: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def read_tags(file: str, data: bytes) -> Iterator[Tag]:
    """A tag runs from `///@` to a comment or the end of the line. A backslash there continues it."""
    if b"\0" in data and b"/\0/\0/\0@" in data:
        raise BakeError("is UTF-16, in which the engine finds no tags; save it as UTF-8")
    line, counted, start = 1, 0, data.find(_MARK)
    while start >= 0 and (tag := _TAG.match(data, start)):
        line, counted = line + data.count(b"\n", counted, start), start
        text = re.sub(_JOINT, b" ", tag[1]) if b"\\" in tag[1] else tag[1]
        kind, *words = _WORD.findall(text.decode("utf-8", "surrogateescape")) or [""]
        yield Tag(file, line, kind, words, start, tag.end())
        start = data.find(_MARK, tag.end())
