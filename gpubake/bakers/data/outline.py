"""The *outline* of a prototype file: the part of it that declares prototypes.

    [ProtoMap]          a top-level section declares a prototype    |  the outline
    Size = 200 200                                                  |
    [$Name/Item]        a nested section, with a slash in its header, is a placement on a map
    $Proto = Lamp
    ...

Nearly all of a map's file is placements. A job that needs only prototypes reads, and depends on, the outline alone.
That is faster, and means that moving an item on a map bakes no prototype again.
"""

import re
from typing import NamedTuple

from gpubake.formats.ini import ends_in_continuation, joined_text, read_entries, split_sections

MAP_HEADER = "ProtoMap"
"""The header of a section that declares a map."""

_NESTED_HEADER = re.compile(rb"\n\[[^/\]\n]*+/")
_MAYBE_TOP_LEVEL_HEADER = re.compile(rb"\[[^/\]\r\n]*+(?!/)")  # anywhere in a line: a false match only costs time
_CONFLICT_START = b"<<<<<<<"  # as a failed merge leaves it

_MIN_CACHED_FILE_BYTES = 4096
_MAX_CACHED_OUTLINES = 1 << 14

_outline_by_stamp: dict[int, bytes] = {}  # several bakers ask for the outline of each map


class TopLevelSection(NamedTuple):
    """A section that is not nested."""

    number: int  # among all the sections of its file, counted from 1
    header: str  # without the brackets
    entries: dict[str, str]


def is_nested(header: str) -> bool:
    """Whether a section's header, such as `$Name/Item`, is that of a placement and not of a prototype."""
    return "/" in header


def outline_of(data: bytes, stamp: int) -> bytes:
    """A file up to its first nested section, if only nested sections follow; or else all of the file.

    The outline of a large file is cached by the file's `stamp`, unless that is 0, which stands for no stamp.
    """
    if len(data) < _MIN_CACHED_FILE_BYTES or not stamp:
        return _cut_off_placements(data)

    outline = _outline_by_stamp.get(stamp)
    if outline is None:
        if len(_outline_by_stamp) > _MAX_CACHED_OUTLINES:
            _outline_by_stamp.clear()
        outline = _cut_off_placements(data)
        _outline_by_stamp[stamp] = outline
    return outline


def _cut_off_placements(data: bytes) -> bytes:
    """The outline of a file. Wherever the cut is in doubt, that is the whole file, which is always right."""
    first_nested = _NESTED_HEADER.search(data)
    if not first_nested or _MAYBE_TOP_LEVEL_HEADER.search(data, first_nested.end()):
        return data

    head = data[: first_nested.start() + 1]
    if ends_in_continuation(head):  # what looks like a header is the rest of the line before it
        return data
    if _CONFLICT_START in head:  # the conflict may end among the placements, and is recognised only as a whole
        return data
    return head


def top_level_sections(outline: bytes) -> list[TopLevelSection]:
    """The sections of an outline that are not nested. Raises `BakeError` if its text cannot be read."""
    sections = split_sections(joined_text(outline), outline)
    return [
        TopLevelSection(number, header, read_entries(body))
        for number, (header, body) in enumerate(sections, 1)
        if not is_nested(header)
    ]


def prototype_name(file: str, entries: dict[str, str]) -> str:
    """The name that a top-level section declares: its `$Name`, or else the `default_name`."""
    return entries["$Name"] if "$Name" in entries else default_name(file)


def default_name(file: str) -> str:
    """The name of a prototype that has no `$Name`: its file's, without folder and extension."""
    file_name = file.rpartition("/")[2]
    return file_name.rpartition(".")[0] or file_name


def is_map_header(header: str) -> bool:
    """Whether a header declares a map. It does in any letter case, so that the map's job can report a wrong one."""
    return header.lower() == MAP_HEADER.lower()


def map_names_in(file: str, outline: bytes) -> list[str]:
    """The distinct names of the maps that a file declares. Raises `BakeError` if it may have one and is unreadable."""
    may_be_utf16 = b"\0" in outline  # then the search could not see a header, and parsing will refuse the file
    if MAP_HEADER.lower().encode() not in outline.lower() and not may_be_utf16:
        return []
    sections = top_level_sections(outline)
    names = [prototype_name(file, section.entries) for section in sections if is_map_header(section.header)]
    return list(dict.fromkeys(names))
