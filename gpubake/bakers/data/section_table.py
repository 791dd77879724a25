"""The sections of all of a pack's prototype files, as one table of columns. `formats.ini_columns` describes those.

They come from the files' *outlines*: a view that leaves out a map's placements, wherever that is quick to do.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import compress

from gpubake.bakers.data.faults import WHOLE_FILE, FaultLog, FaultSite
from gpubake.bakers.data.views import Outlines
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.ini import parse_ini
from gpubake.formats.ini_columns import plain_text, read_columns


class SectionTable:
    """Sections are numbered through all the files. A file that cannot be read has none, and is added to `faults`."""

    def __init__(self, reader: Reader, extensions: Sequence[str], faults: FaultLog) -> None:
        outlines: dict[str, bytes] = {}
        for extension in extensions:
            outlines |= reader.consult(Outlines, [extension]).outlines(extension)
        texts = {}
        for file, outline in outlines.items():
            try:
                texts[file] = plain_text(outline)
            except BakeError as error:
                faults.add(FaultSite(file, WHOLE_FILE), error)
        self._read(texts)

        if not all(self.columns.header_names):
            has_no_name = (not self.columns.header_names[header] for header in self.columns.headers)
            for file in {self.file_of(section) for section in compress(range(len(self)), has_no_name)}:
                del texts[file]
                try:
                    parse_ini(outlines[file])  # which finds the malformed header's line
                except BakeError as error:
                    faults.add(FaultSite(file, WHOLE_FILE), error)
            self._read(texts)

    def _read(self, texts: dict[str, bytes]) -> None:
        self._files = list(texts)
        self.columns = read_columns(list(texts.values()))

    def __len__(self) -> int:
        return len(self.columns.headers)

    def _file_number(self, section: int) -> int:
        return bisect_right(self.columns.first_sections, section) - 1

    def file_of(self, section: int) -> str:
        """The name of the file that has a section."""
        return self._files[self._file_number(section)]

    def site_of(self, section: int, subject: str = "") -> FaultSite:
        """Where a section is, for a fault. `subject` says what it declares."""
        file = self._file_number(section)
        return FaultSite(self._files[file], section - self.columns.first_sections[file] + 1, subject)

    def files_that_may_have_idle_lines(self) -> list[str]:
        """An *idle line* is no comment, and yet sets nothing."""
        return list(compress(self._files, self.columns.may_have_idle_line))
