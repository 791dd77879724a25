"""The part of a source that declares prototypes. In a map that is the first few lines, and the rest is placements."""

import re
from functools import lru_cache

from gpubake.errors import BakeError
from gpubake.formats.ini import ends_unfinished, has_idle_line, joined_text, read_entries, sections_in

ANCHOR = "ProtoMap"

_NESTED = re.compile(rb"\n\[[^/\]\n]*+/")
_TOP_LEVEL = re.compile(rb"\[[^/\]\r\n]*+(?!/)")
_LARGE = 4096

_known: dict[int, bytes] = {}  # by stamp, since several bakers read each map


def outline_of(data: bytes, stamp: int) -> bytes:
    """The start of a file, if all that follows is nested sections; or else all of it."""
    if len(data) < _LARGE or not stamp:
        return _outline(data)
    if (outline := _known.get(stamp)) is None:
        if len(_known) > 1 << 14:
            _known.clear()
        outline = _known[stamp] = _outline(data)
    return outline


def _outline(data: bytes) -> bytes:
    if not (nested := _NESTED.search(data)) or _TOP_LEVEL.search(data, nested.end()):
        return data
    head = data[: nested.start() + 1]
    return data if ends_unfinished(head) or b"<<<<<<<" in head else head  # a conflict may end among the placements


def stem_of(file: str) -> str:
    name = file.rpartition("/")[2]
    return name.rpartition(".")[0] or name


@lru_cache(1 << 15)
def top_sections(outline: bytes) -> list[tuple[int, str, dict[str, str]]]:
    """The number, header and entries of those that are not nested. Several bakers ask."""
    sections = enumerate(sections_in(joined_text(outline), outline), 1)
    return [(number, header, read_entries(body)) for number, (header, body) in sections if "/" not in header]


def has_idle_top_line(outline: bytes) -> bool:
    """Whether it may have a line that sets nothing. False if it cannot be read, which is told elsewhere."""
    try:
        return has_idle_line(joined_text(outline))
    except BakeError:
        return False


def maps_in(file: str, outline: bytes) -> list[str]:
    """Their names. One whose header is in another letter case counts, so that its job can say so."""
    sections = top_sections(outline) if ANCHOR.lower().encode() in outline.lower() or b"\0" in outline else ()
    anchors = (own for _, header, own in sections if header.lower() == ANCHOR.lower())
    return list(dict.fromkeys(own.get("$Name", stem_of(file)) for own in anchors))
