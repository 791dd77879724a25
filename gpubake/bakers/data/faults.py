"""Gathers what is wrong with prototypes and placements, so that one run reports it all, each fault with its line.

The fast readers of those files do not count lines. So a fault is noted by its section and key, and only a file that has
faults is parsed again, slowly, for their lines.
"""

from typing import NamedTuple

from gpubake.bakers.reader import Reader
from gpubake.formats.ini import Section, parse_ini

MAX_MESSAGES = 200
"""How many faults are shown for one output, and how many warnings for one file."""

WHOLE_FILE = 0
"""The section number of a fault that lies in no one section."""


class FaultSite(NamedTuple):
    """The place in a source file that a fault is about. Sites sort by file and section."""

    file: str  # its name in the pack
    section_number: int  # counted from 1, or `WHOLE_FILE`
    subject: str = ""  # what the section declares or places, such as "Item Knife"
    key: str = ""  # of the entry; empty for the whole section

    def at_key(self, key: str) -> "FaultSite":
        """The site of one entry of this site's section."""
        return FaultSite(self.file, self.section_number, self.subject, key)


class FaultLog:
    """The faults that were found while one group of jobs was compiled. It is false while there are none."""

    def __init__(self) -> None:
        self._faults: set[tuple[FaultSite, str]] = set()

    def __len__(self) -> int:
        return len(self._faults)

    def add(self, site: FaultSite, cause: str | Exception) -> None:
        """Note a fault. The same cause at the same site counts once."""
        self._faults.add((site, str(cause)))

    def messages(self, source: str, reader: Reader) -> list[str]:
        """The first `MAX_MESSAGES` faults by site, each as `file:line: subject: key: cause`.

        If there are more, a last message counts them under the name of the job's `source`.
        """
        sections_by_file: dict[str, list[Section]] = {}
        messages = []
        for site, cause in sorted(self._faults)[:MAX_MESSAGES]:
            place = reader.place(site.file)
            if site.section_number != WHOLE_FILE:
                if site.file not in sections_by_file:
                    sections_by_file[site.file] = parse_ini(reader.read(site.file))
                line = _line_of(site, sections_by_file[site.file])
                if line is not None:
                    place = f"{place}:{line}"
            messages.append(": ".join(part for part in (place, site.subject, site.key, cause) if part))

        if len(self) > MAX_MESSAGES:
            messages.append(f"{reader.place(source)}: and {len(self) - MAX_MESSAGES:,} more faults")
        return messages


def _line_of(site: FaultSite, sections: list[Section]) -> int | None:
    """The line of a site's entry, or else of its header. None if the file has lost the section since it was read."""
    if site.section_number >= len(sections):
        return None
    section = sections[site.section_number]  # the first of them is the nameless one, so numbers count from 1
    return section.entries[site.key].line if site.key in section.entries else section.line
